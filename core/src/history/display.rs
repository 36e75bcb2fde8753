//! Rows and summaries as text.

use super::{Class, Group, GroupBy, Row, RunView, Summary, Tally};
use crate::event::Policy;
use crate::json::Field;
use crate::table::{self, Align, Colour, DASH, Grid, Paint};
use crate::text;
use crate::time::{Calendar, MINUTE, SECOND, Zone};

/// The columns of a row's line that are padded, by the names that tumwater gives their widths.
pub(crate) const WIDTH_COLUMNS: [&str; 6] = ["role", "run", "result", "model", "duration", "usage"];

/// A run in words, before its cells are labelled and padded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shown<'a> {
    pub time: &'a [u8],
    pub role: &'a [u8],
    pub run: Field<'a>,
    pub result: &'a [u8],
    pub model: Option<&'a [u8]>,
    pub duration_ms: Option<f64>,
    pub usage: &'a [u8],
    pub detail: &'a [u8],
}

/// Puts runs into words.
pub(crate) struct Presenter<'z> {
    calendar: Calendar<'z>,
    words: Vec<u8>,
}

impl<'z> Presenter<'z> {
    pub fn new(zone: &'z Zone) -> Self {
        Self { calendar: Calendar::new(zone), words: Vec::new() }
    }

    #[inline]
    pub fn show<'a>(&'a mut self, run: &RunView<'a>) -> Shown<'a> {
        let words = &mut self.words;
        words.clear();
        self.calendar.push_time(words, run.ms());
        let time_end = words.len();
        if let Some(tokens) = run.tokens.filter(|&tokens| tokens > 0.0) {
            table::push_tokens(words, tokens);
            words.extend_from_slice(b" tok");
        }
        if let Some(cost) = run.cost_usd.filter(|&cost| cost > 0.0) {
            words.extend_from_slice(if words.len() > time_end { " · ".as_bytes() } else { b"" });
            table::push_dollars(words, cost, 2);
        }
        let usage_end = words.len();
        table::push_one_line(words, &run.summary.string().or_else(|| run.error.string()).unwrap_or_default());
        Shown {
            time: &words[..time_end],
            role: run.shown_role(),
            run: Field::Number(run.run.unwrap_or(0.0)),
            result: run.result.map_or(b"?", |result| result),
            model: run.model.map(|model| &**model),
            duration_ms: run.duration_ms,
            usage: &words[time_end..usage_end],
            detail: &words[usage_end..],
        }
    }

    /// The lower-case text in which `grep` looks.
    pub fn searchable(&mut self, run: &RunView, rules: Policy) -> Vec<u8> {
        let shown = self.show(run);
        let mut line = if !rules.run_ids { b"run_end ".to_vec() } else { Vec::new() };
        let mut table = RowTable::bare();
        table.push(&shown);
        table.flush(&mut line);
        line.pop();
        line.extend([b" ", shown.role, b" ", shown.result].into_iter().flatten());
        if rules.run_ids {
            for text in [run.summary, run.error, run.commit, run.run_id].into_iter().filter_map(Field::string) {
                line.push(b'\n');
                line.extend_from_slice(&text);
            }
        }
        text::lowercase(&line)
    }
}

/// Appends the name that people know a role by.
fn role_label(out: &mut Vec<u8>, role: &[u8]) {
    let is_second_or_later =
        |number: &[u8]| matches!(number, [b'2'..=b'9', ..] | [b'1', _, ..]) && number.iter().all(u8::is_ascii_digit);
    let numbered = [&b"feature-"[..], b"bugfix-"].into_iter().find_map(|prefix| role.strip_prefix(prefix));
    match numbered.filter(|number| is_second_or_later(number)) {
        Some(number) => out.extend([&role[..role.len() - number.len() - 1], b" #", number].into_iter().flatten()),
        None if role == b"ci" => out.extend_from_slice(b"CI"),
        None => table::push_clean(out, role),
    }
}

fn result_label(out: &mut Vec<u8>, result: &[u8]) {
    let start = out.len();
    let label: &[u8] = match result {
        b"changed" => b"merged",
        b"queued" => b"waiting to merge",
        b"rejected" => b"rejected in review",
        b"review_error" => b"review failed",
        b"aborted" => b"interrupted",
        b"quiet_killed" => b"stalled, resumed",
        b"user_aborted" => b"stopped by you",
        other => other,
    };
    table::push_clean(out, label);
    out[start..].iter_mut().filter(|byte| **byte == b'_').for_each(|byte| *byte = b' ');
}

/// Rows in columns. Its columns only ever widen, so it can print rows as they come.
#[derive(Debug)]
pub struct RowTable {
    grid: Grid<8>,
    colour: Colour,
}

impl RowTable {
    /// A table with a header line.
    pub fn new(colour: Colour) -> Self {
        let mut grid = Grid::new(Self::aligns(Align::Left));
        grid.header(["time", "role", "run", "result", "model", "took", "usage", "detail"]);
        grid.widths[0] = "2027-01-31 12:00:00".len();
        Self { grid, colour }
    }

    /// A table as tumwater lays it out.
    pub(crate) fn bare() -> Self {
        Self { grid: Grid::new(Self::aligns(Align::Unpadded)), colour: Colour::Off }
    }

    fn aligns(time: Align) -> [Align; 8] {
        [time, Align::Left, Align::Left, Align::Left, Align::Left, Align::Left, Align::Left, Align::Unpadded]
    }

    /// The lines for these rows, after the header if that has not been given yet. They hold no control character
    /// from the log.
    pub fn lines(&mut self, rows: &[Row], zone: &Zone) -> Vec<u8> {
        let (mut presenter, mut detail, mut out) = (Presenter::new(zone), Vec::new(), Vec::new());
        for row in rows {
            let shown = presenter.show(&row.view());
            detail.clear();
            table::push_clean(&mut detail, shown.detail);
            self.push(&Shown { detail: &detail, ..shown });
        }
        self.flush(&mut out);
        out
    }

    #[inline]
    pub(crate) fn push(&mut self, row: &Shown) {
        let result_paint = match Class::of(Some(row.result)) {
            Class::Changes if row.result == b"queued" => Paint::Accent,
            Class::Changes => Paint::Good,
            Class::None => Paint::Faint,
            Class::Refused => Paint::Warning,
            Class::Problems => Paint::Bad,
        };
        let grid = &mut self.grid;
        grid.cell(Paint::Faint, |out| out.extend_from_slice(row.time));
        grid.cell(Paint::Plain, |out| role_label(out, row.role));
        grid.cell(Paint::Plain, |out| {
            out.push(b'#');
            row.run.push_js_string(out);
        });
        grid.cell(result_paint, |out| result_label(out, row.result));
        grid.text(Paint::Plain, row.model.unwrap_or_default());
        grid.cell(Paint::Plain, |out| match row.duration_ms {
            None => out.extend_from_slice(DASH),
            Some(ms) if ms < 2.0 * MINUTE => table::push_rounded(out, ms, SECOND, b's'),
            Some(ms) => table::push_rounded(out, ms, MINUTE, b'm'),
        });
        grid.cell(Paint::Plain, |out| out.extend_from_slice(row.usage));
        grid.cell(Paint::Plain, |out| out.extend_from_slice(row.detail));
    }

    pub(crate) fn flush(&mut self, out: &mut Vec<u8>) {
        self.grid.flush(out, self.colour);
    }

    /// The widths of the [`WIDTH_COLUMNS`]. That of the run leaves out its `#`.
    pub(crate) fn widths(&self) -> [usize; 6] {
        std::array::from_fn(|column| self.grid.widths[column + 1].saturating_sub(usize::from(column == 1)))
    }

    pub(crate) fn set_widths(&mut self, widths: [usize; 6]) {
        self.grid.widths[1..7].copy_from_slice(&widths);
        self.grid.widths[2] += 1;
    }
}

pub(crate) fn summary_table(groups: &[Group], total: &Tally, by: GroupBy, zone: &Zone, colour: Colour) -> Vec<u8> {
    let mut aligns = [Align::Right; 10];
    (aligns[0], aligns[9]) = (Align::Left, Align::Unpadded);
    let mut grid = Grid::new(aligns);
    grid.header([
        by.as_str(),
        "runs",
        "changes",
        "none",
        "refused",
        "problems",
        "tokens",
        "cost",
        "time",
        "last change",
    ]);
    let mut calendar = Calendar::new(zone);
    let labelled =
        groups.iter().map(|group| (group.key.as_deref().unwrap_or(b"(unknown)"), &group.tally, Paint::Plain));
    for (label, tally, paint) in labelled.chain([(&b"total"[..], total, Paint::Heading)]) {
        grid.cell(
            paint,
            |out| if by == GroupBy::Role { role_label(out, label) } else { table::push_clean(out, label) },
        );
        for count in [tally.runs, tally.changes, tally.none, tally.refused, tally.problems] {
            grid.count(paint, count as f64);
        }
        grid.cell(paint, |out| table::push_tokens(out, tally.tokens));
        grid.cell(paint, |out| table::push_dollars(out, tally.cost_usd, 2));
        grid.cell(paint, |out| table::push_span(out, tally.duration_ms));
        grid.cell(paint, |out| calendar.push_time(out, tally.last_change_ts.unwrap_or(f64::NAN)));
    }
    let mut out = Vec::new();
    grid.flush(&mut out, colour);
    out
}

impl Summary {
    /// The summary as a table, with a header and a total.
    pub fn table(&self, by: GroupBy, zone: &Zone, colour: Colour) -> Vec<u8> {
        summary_table(&self.groups, &self.total, by, zone, colour)
    }
}
