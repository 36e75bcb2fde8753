//! What `tumwater history` reads and prints.

use std::cell::RefCell;
use std::ops::Range;

use super::RowSearch;
use super::flags::echo;
use super::rows::{JsonRow, JsonSummary};
use crate::Text;
use crate::history::{Class, Filter, Found, GroupBy, NO_ROLE, Presenter, RowTable, RunView, summary_table};
use crate::json::{Printer, ToJson};
use crate::table::{self, Colour};
use crate::time::Clock;

const NOT_COVERED: &[u8] =
    b"note: the log's oldest retained event lies inside this window; older events may have rotated out\n";

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Last(f64),
    Window { since: f64, until: Option<f64> },
}

/// A `tumwater history` whose flags are in order.
#[derive(Clone, Debug)]
pub struct Command {
    /// Whether it goes on to print runs as they end.
    pub follow: bool,
    pub(super) shape: Shape,
    pub(super) json: bool,
    pub(super) summary: Option<GroupBy>,
    pub(super) roles: Option<Vec<Text>>,
    pub(super) grep: Option<Text>,
    pub(super) classes: Option<Vec<Class>>,
    pub(super) models: Option<Vec<Text>>,
}

pub(super) fn without_controls(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    table::push_without_controls(&mut out, text, |spacing| spacing);
    out
}

impl Command {
    /// The search for its rows. They are filtered only afterwards, so `-n` bounds what is searched.
    pub fn search(&self, clock: &Clock) -> RowSearch {
        let mut rows = match self.shape {
            Shape::Last(limit) => RowSearch::last(limit, self.roles.clone(), &clock.zone),
            Shape::Window { since, until } => RowSearch::since(since, until, self.roles.clone(), clock),
        };
        if self.summary.is_some() && self.grep.is_none() {
            rows.search.drop_texts();
        }
        rows
    }

    /// Applies the filters in turn, and gives what to say should no row be left.
    fn filter(&self, found: &mut Found) -> Vec<u8> {
        let mut if_empty = match self.shape {
            Shape::Last(_) => "no runs yet".into(),
            Shape::Window { since, until: None } => format!("no runs in {}", echo(since)),
            Shape::Window { since, until: Some(until) } => {
                format!("no runs between {} and {} ago", echo(since), echo(until))
            }
        }
        .into_bytes();
        let blame = |filter: &str, value: &[u8]| [b"no runs ", filter.as_bytes(), b" \"", value, b"\""].concat();
        if let Some(pattern) = &self.grep {
            if_empty = blame("matching", pattern);
            found.retain(&Filter { grep: Some(Filter::pattern(pattern)), ..Filter::default() });
        }
        if let Some(classes) = self.classes.as_ref().filter(|_| !found.is_empty()) {
            if_empty =
                blame("with result", Vec::from_iter(classes.iter().map(|class| class.as_str())).join(",").as_bytes());
            found.retain(&Filter { classes: self.classes.clone(), ..Filter::default() });
        }
        if let Some(models) = self.models.as_ref().filter(|_| !found.is_empty()) {
            if_empty = blame("on model", &models.join(&b','));
            found.retain(&Filter { models: self.models.clone(), ..Filter::default() });
        }
        if_empty
    }

    /// All that it prints, unless it follows.
    pub fn output(&self, mut found: Found, covered: bool) -> Output {
        let if_empty = self.filter(&mut found);
        let summary = self.summary.filter(|_| !found.is_empty()).map(|by| (by, found.tally(by, Some(NO_ROLE))));
        let note = if covered { b"" } else { NOT_COVERED };
        let (table, text) = match &summary {
            _ if self.json => {
                let (presenter, mut out) = (RefCell::new(Presenter::new(found.zone())), Printer::indented(0));
                match &summary {
                    Some((by, (groups, total))) => JsonSummary(*by, groups, total).write_json(&mut out),
                    None => out.object(|doc| doc.key(b"rows").array(found.views().map(|run| JsonRow(run, &presenter)))),
                }
                out.verbatim(b"\n");
                (None, out.finish())
            }
            _ if found.is_empty() => (None, without_controls(&[&if_empty, &b"\n"[..]].concat())),
            Some((by, (groups, total))) => {
                (None, [&summary_table(groups, total, *by, found.zone(), Colour::Off), note].concat())
            }
            None => (Some(found), note.to_vec()),
        };
        Output { table, text }
    }
}

/// What a command prints.
#[derive(Debug)]
pub struct Output {
    /// First these runs, if any, as one table. It can be made in [parts](TablePart), on several threads.
    pub table: Option<Found>,
    /// Then this.
    pub text: Vec<u8>,
}

/// Some lines of a table, not yet padded.
#[derive(Debug)]
pub struct TablePart(RowTable);

impl TablePart {
    /// The cells of some runs.
    pub fn new(found: &Found, runs: Range<usize>) -> Self {
        let mut table = RowTable::bare();
        push_runs(&mut table, found, found.views_in(runs));
        Self(table)
    }

    /// The lines of each part, with columns as wide as all of them need.
    pub fn join(parts: Vec<Self>) -> impl Iterator<Item = Vec<u8>> {
        let widest = |column: usize| parts.iter().map(|part| part.0.widths()[column]).max().unwrap_or(0);
        let widths = std::array::from_fn(widest);
        parts.into_iter().map(move |Self(mut table)| {
            table.set_widths(widths);
            lines(&mut table)
        })
    }
}

fn push_runs<'a>(table: &mut RowTable, found: &Found, runs: impl Iterator<Item = RunView<'a>>) {
    let mut presenter = Presenter::new(found.zone());
    runs.for_each(|run| table.push(&presenter.show(&run)));
}

fn lines(table: &mut RowTable) -> Vec<u8> {
    let mut text = Vec::new();
    table.flush(&mut text);
    without_controls(&text)
}

/// The output of a `tumwater history` that follows.
#[derive(Debug)]
pub struct LiveTable {
    command: Command,
    table: RowTable,
}

impl LiveTable {
    /// Nothing has been printed yet.
    pub fn new(command: Command) -> Self {
        Self { command, table: RowTable::bare() }
    }

    /// The lines for some more runs, oldest first.
    pub fn lines(&mut self, mut found: Found) -> Vec<u8> {
        self.command.filter(&mut found);
        if !self.command.json {
            push_runs(&mut self.table, &found, found.views().rev());
            return lines(&mut self.table);
        }
        let presenter = RefCell::new(Presenter::new(found.zone()));
        found
            .views()
            .rev()
            .flat_map(|run| JsonRow(run, &presenter).to_json_bytes().into_iter().chain([b'\n']))
            .collect()
    }
}
