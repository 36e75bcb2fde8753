//! What `tumwater history` reads and prints.

use std::cell::RefCell;

use super::flags::echo;
use super::format::without_controls;
use super::rows::{RowMaker, result_of};
use super::{By, RowSearch, Rows, Summary, Widths, class_of};
use crate::Text;
use crate::history::{Class, Found, Keep, Pattern, RowView};
use crate::json::{Printer, ToJson};
use crate::time::Clock;

pub(super) const NOT_COVERED: &str =
    "note: the log's oldest retained event lies inside this window; older events may have rotated out";

/// For how long a command prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It prints its answer and ends.
    Once,
    /// It goes on to print runs as they end.
    Follow,
    /// It prints its summary again and again.
    LiveSummary,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Last(u64),
    Window { since: f64, until: Option<f64> },
}

/// A `tumwater history` whose flags are in order.
#[derive(Clone, Debug)]
pub struct Command {
    /// For how long it prints.
    pub mode: Mode,
    pub(super) shape: Shape,
    pub(super) json: bool,
    pub(super) summary: Option<By>,
    pub(super) roles: Option<Vec<Text>>,
    pub(super) grep: Option<Text>,
    pub(super) classes: Option<Vec<Class>>,
    pub(super) models: Option<Vec<Text>>,
}

impl Command {
    /// The search for its rows. They are filtered only afterwards, so `-n` bounds what is searched.
    pub fn search(&self, clock: &Clock) -> RowSearch {
        let mut search = match self.shape {
            Shape::Last(limit) => RowSearch::last(limit as f64, self.roles.clone(), &clock.zone),
            Shape::Window { since, until } => RowSearch::since(since, until, self.roles.clone(), clock),
        };
        if self.summary.is_some() && self.grep.is_none() {
            search.plan_mut().keep = Keep::Figures;
        }
        search
    }

    /// Applies the filters in turn, and gives what to say should no row be left.
    fn filter(&self, found: &mut Found) -> Vec<u8> {
        let if_empty = match self.shape {
            Shape::Last(_) => "no runs yet".into(),
            Shape::Window { since, until: None } => format!("no runs in {}", echo(since)),
            Shape::Window { since, until: Some(until) } => {
                format!("no runs between {} and {} ago", echo(since), echo(until))
            }
        };
        let mut if_empty = if_empty.into_bytes();
        let no_runs = |filter: &str, value: &[u8]| [b"no runs ", filter.as_bytes(), b" \"", value, b"\""].concat();
        if let Some(grep) = &self.grep {
            if_empty = no_runs("matching", grep);
            let pattern = Pattern::new(grep);
            let zone = found.zone().clone();
            let mut maker = RowMaker::new(&zone);
            found.retain(|run| maker.row(run).shown.matches(&pattern));
        }
        if let Some(classes) = self.classes.as_ref().filter(|_| !found.is_empty()) {
            let names: Vec<&str> = classes.iter().map(|class| class.as_str()).collect();
            if_empty = no_runs("with result", names.join(",").as_bytes());
            found.retain(|run| classes.contains(&class_of(result_of(run))));
        }
        if let Some(models) = self.models.as_ref().filter(|_| !found.is_empty()) {
            if_empty = no_runs("on model", &models.join(&b','));
            found.retain(|run| run.model.is_some_and(|model| models.contains(model)));
        }
        if_empty
    }

    /// All that it prints, if it does not follow.
    pub fn output(&self, mut rows: Rows) -> Output {
        let if_empty = self.filter(&mut rows.found);
        let found = &rows.found;
        let summary = self.summary.filter(|_| !found.is_empty()).map(|by| Summary::of(found, by));
        if self.json {
            return Output { table: None, text: json_document(found, summary) };
        }
        if found.is_empty() {
            return Output { table: None, text: without_controls(&[&if_empty, &b"\n"[..]].concat()) };
        }
        let note = if rows.covered { Vec::new() } else { format!("{NOT_COVERED}\n").into_bytes() };
        match summary {
            Some(summary) => Output { table: None, text: [summary.table(found.zone()), note].join(&b'\n') },
            None => Output { table: Some(rows), text: note },
        }
    }

    /// One frame of a live summary. On a terminal it replaces the last one.
    pub fn frame(&self, rows: Rows, is_terminal: bool) -> Vec<u8> {
        const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
        let Output { text, .. } = self.output(rows);
        if is_terminal { [CLEAR_SCREEN, &text].concat() } else { [&text, &b"\n"[..]].concat() }
    }
}

/// What a command prints.
#[derive(Debug)]
pub struct Output {
    /// First these rows, if any, in columns as wide as all of them need. They may be many, so the caller asks for
    /// their lines a few at a time.
    pub table: Option<Rows>,
    /// Then this.
    pub text: Vec<u8>,
}

fn json_document(found: &Found, summary: Option<Summary>) -> Vec<u8> {
    let maker = RefCell::new(RowMaker::new(found.zone()));
    let mut out = Printer::indented(0);
    match summary {
        Some(summary) => summary.write_json(&mut out),
        None => out.object(|document| {
            document.key(b"rows").array(found.views().map(|run| UnmadeRow { run, maker: &maker }));
        }),
    }
    out.verbatim(b"\n");
    out.finish()
}

/// A row that is made only as it is printed, since a maker holds one at a time.
struct UnmadeRow<'a, 'z> {
    run: RowView<'a>,
    maker: &'a RefCell<RowMaker<'z>>,
}

impl ToJson for UnmadeRow<'_, '_> {
    fn write_json(&self, out: &mut Printer) {
        self.maker.borrow_mut().row(&self.run).write_json(out);
    }
}

/// The output of a `tumwater history` that follows.
#[derive(Debug)]
pub struct LiveTable {
    command: Command,
    /// Its columns only ever widen.
    widths: Widths,
}

impl LiveTable {
    /// Nothing has been printed yet.
    pub fn new(command: Command) -> Self {
        Self { command, widths: Widths::default() }
    }

    /// The lines for some more runs, oldest first.
    pub fn lines(&mut self, mut rows: Rows) -> Vec<u8> {
        self.command.filter(&mut rows.found);
        rows.found.reverse();
        let all = 0..rows.count();
        if !self.command.json {
            rows.widen(all.clone(), &mut self.widths);
            return rows.lines(all, &self.widths);
        }
        let mut text = Vec::new();
        rows.for_each(all, |row| {
            text.extend(row.to_json_bytes());
            text.push(b'\n');
        });
        text
    }
}
