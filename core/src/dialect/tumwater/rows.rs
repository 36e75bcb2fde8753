//! tumwater's rows, which hold display text.

use std::ops::Range;

use super::format::{self, without_controls};
use super::{Shown, Widths};
use crate::Text;
use crate::history::{Found, RowView};
use crate::json::{Field, Printer, ToJson};
use crate::time::{Calendar, Zone};

/// One finished run.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// Its `ts` as it was written: a number, nothing, or the JSON text of any other value.
    pub ts: Field<'a>,
    /// The tokens it used, or 0.
    pub tokens: f64,
    /// What it cost, or 0.
    pub cost_usd: f64,
    /// The most tokens that its context held, if that is above 0.
    pub peak_context_tokens: Option<f64>,
    /// What its line is made from.
    pub shown: Shown<'a>,
}

impl ToJson for Row<'_> {
    fn write_json(&self, out: &mut Printer) {
        let shown = &self.shown;
        out.object(|row| {
            row.optional("ts", &Some(self.ts).filter(|ts| !ts.is_missing()))
                .field("time", &Field::Text(shown.time))
                .field("tokens", &self.tokens)
                .field("costUsd", &self.cost_usd)
                .optional("peakContextTokens", &self.peak_context_tokens)
                .field("role", &Field::Text(shown.role))
                .field("run", &shown.run)
                .field("result", &Field::Text(shown.result))
                .field("model", &shown.model.map(Field::Text))
                .field("durationMs", &shown.duration_ms)
                .field("usage", &Field::Text(shown.usage))
                .field("detail", &Field::Text(shown.detail));
        });
    }
}

/// What stands for a role or a result that is not known.
const UNKNOWN: &[u8] = b"?";

pub(super) fn role_of<'a>(run: &RowView<'a>) -> &'a [u8] {
    run.role.map_or(UNKNOWN, |role| role)
}

pub(super) fn result_of<'a>(run: &RowView<'a>) -> &'a [u8] {
    run.result.map_or(UNKNOWN, |result| result)
}

pub(super) fn peak_of(run: &RowView) -> Option<f64> {
    run.peak_context_tokens.filter(|&peak| peak > 0.0)
}

/// Makes rows, with their text in one buffer that it uses again for each.
pub(super) struct RowMaker<'z> {
    calendar: Calendar<'z>,
    text: Vec<u8>,
}

impl<'z> RowMaker<'z> {
    pub fn new(zone: &'z Zone) -> Self {
        Self { calendar: Calendar::new(zone), text: Vec::new() }
    }

    #[inline]
    pub fn row<'a>(&'a mut self, run: &RowView<'a>) -> Row<'a> {
        let tokens = run.tokens.unwrap_or(0.0);
        let cost_usd = run.cost_usd.unwrap_or(0.0);
        let text = &mut self.text;
        text.clear();
        self.calendar.push_time(text, run.ts);
        let time_end = text.len();
        push_usage(text, tokens, cost_usd);
        let usage_end = text.len();
        format::push_detail(text, &run.summary.string().or_else(|| run.error.string()).unwrap_or_default());
        let shown = Shown {
            time: &text[..time_end],
            detail: &text[usage_end..],
            ..middle_cells(run, &text[time_end..usage_end])
        };
        let ts = match run.odd_ts {
            Field::Text([]) => Field::Missing,
            Field::Text(json) => Field::Nested(json),
            _ => Field::Number(run.ts),
        };
        Row { ts, tokens, cost_usd, peak_context_tokens: peak_of(run), shown }
    }
}

/// What a run shows between its time and its detail.
#[inline]
fn middle_cells<'a>(run: &RowView<'a>, usage: &'a [u8]) -> Shown<'a> {
    Shown {
        time: b"",
        role: role_of(run),
        run: Field::Number(run.run.unwrap_or(0.0)),
        result: result_of(run),
        model: run.model.map(|model| &**model),
        duration_ms: run.duration_ms,
        usage,
        detail: b"",
    }
}

fn push_usage(out: &mut Vec<u8>, tokens: f64, cost_usd: f64) {
    if tokens > 0.0 {
        format::push_tokens(out, tokens);
        out.extend_from_slice(b" tok");
    }
    if tokens > 0.0 && cost_usd > 0.0 {
        out.extend_from_slice(" · ".as_bytes());
    }
    if cost_usd > 0.0 {
        format::push_cost(out, cost_usd);
    }
}

/// What a run takes from another list of events than its own.
#[derive(Debug)]
pub(super) struct Joined {
    pub model: Option<Text>,
    pub verdict: Option<Text>,
}

/// Some runs, newest first.
#[derive(Debug)]
pub struct Rows {
    pub(super) found: Found,
    /// One for each run, or none at all.
    pub(super) joined: Vec<Joined>,
    /// Whether the log reaches back to the start of their window.
    pub covered: bool,
}

impl From<Found> for Rows {
    fn from(found: Found) -> Self {
        Self { found, joined: Vec::new(), covered: true }
    }
}

impl Rows {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.found.len()
    }

    /// Gives each row in a range to a function.
    #[inline]
    pub fn for_each(&self, range: Range<usize>, mut visit: impl FnMut(&Row)) {
        let mut maker = RowMaker::new(self.found.zone());
        for index in range {
            let mut run = self.found.view(index);
            if let Some(joined) = self.joined.get(index) {
                run.model = joined.model.as_ref();
                run.result = joined.verdict.as_ref().or(run.result);
            }
            visit(&maker.row(&run));
        }
    }

    /// Widens the columns that are too narrow for the rows in a range.
    pub fn widen(&self, range: Range<usize>, widths: &mut Widths) {
        let mut usage = Vec::new();
        let mut buffer = Vec::new();
        for run in range.map(|index| self.found.view(index)) {
            usage.clear();
            push_usage(&mut usage, run.tokens.unwrap_or(0.0), run.cost_usd.unwrap_or(0.0));
            middle_cells(&run, &usage).widen(widths, &mut buffer);
        }
    }

    /// The lines of the rows in a range, for a terminal.
    pub fn lines(&self, range: Range<usize>, widths: &Widths) -> Vec<u8> {
        let mut text = Vec::with_capacity(range.len() * 192);
        self.for_each(range, |row| {
            row.shown.push_padded_line(&mut text, widths);
            text.push(b'\n');
        });
        without_controls(&text)
    }
}
