//! tumwater's rows, which hold display text, and the functions that take rows or events from the caller.
//!
//! The caller's objects arrive as flat lists of values, so many for each object.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use super::DayWindow;
use crate::event::Flow;
use crate::history::{
    Class, Counted, EventKind, Evidence, FIELDS, Filter, Found, Group, GroupBy, Plan, Presenter, RowTable, RunView,
    Search, Shown, Tallies, Tally, summary_table,
};
use crate::json::{Field, Place, Printer, ToJson};
use crate::table::Colour;
use crate::time::{Clock, HOUR, Window, Zone};
use crate::{Error, Result, Text};

/// How long before a window tumwater looks for the starts and pins of its runs.
const EVIDENCE_MS: f64 = 6.0 * HOUR;

/// How many items a limit asks for. One with a fraction acts as the next whole number.
pub fn count(limit: f64) -> usize {
    limit.ceil() as usize
}

/// A search for tumwater's rows.
#[derive(Debug)]
pub struct RowSearch {
    /// The general search beneath it.
    pub search: Search,
    /// The window and its cutoff, unless the rows are the last so many.
    window: Option<(DayWindow, f64)>,
}

impl RowSearch {
    fn plan(roles: Option<Vec<Text>>, zone: &Zone) -> Plan {
        let (window, filter) = (Window::default(), Filter::default());
        Plan { rules: super::POLICY, roles, window, filter, last: None, texts: true, zone: zone.clone() }
    }

    /// For the newest rows.
    pub fn last(limit: f64, roles: Option<Vec<Text>>, zone: &Zone) -> Self {
        let plan = Plan { last: Some(count(limit)), ..Self::plan(roles, zone) };
        Self { search: Search::new(plan), window: None }
    }

    /// For the rows of the last `since_ms`, less those of the last `until_ms`.
    pub fn since(since_ms: f64, until_ms: Option<f64>, roles: Option<Vec<Text>>, clock: &Clock) -> Self {
        let cutoff = clock.now - since_ms;
        let window = Window { since: Some(cutoff), until: until_ms.map(|ms| clock.now - ms) };
        Self {
            search: Search::new(Plan { window, ..Self::plan(roles, &clock.zone) }),
            window: Some((DayWindow::from_time(cutoff - EVIDENCE_MS, &clock.zone), cutoff)),
        }
    }

    /// Whether a last line of the live file that lacks its line feed counts.
    pub fn takes_unterminated_line(&self) -> bool {
        self.window.is_some()
    }

    /// Takes the chunk before those taken so far.
    pub fn take(&mut self, evidence: &Evidence) -> Flow {
        let Some((window, _)) = &mut self.window else { return self.search.take(evidence, Place::default()) };
        let stop = window.pass_chunk(evidence);
        let _ = self.search.take_lines(evidence, stop.unwrap_or(0)..evidence.lines().len(), Place::default(), |ts| {
            window.contains(ts)
        });
        if stop.is_some() { Flow::Break(()) } else { Flow::Continue(()) }
    }

    /// Ends a file, and says whether to go on to the archive before it.
    pub fn end_file(&self) -> Flow {
        if self.window.is_some_and(|(window, _)| window.covers()) { Flow::Break(()) } else { Flow::Continue(()) }
    }

    /// The runs, and whether the log reaches back to the start of the window.
    pub fn finish(self) -> (Found, bool) {
        (self.search.finish(), self.window.is_none_or(|(window, cutoff)| window.reaches(cutoff)))
    }
}

/// The caller's events, which come in batches.
#[derive(Debug, Default)]
pub struct GivenEvents(Vec<Evidence>);

impl GivenEvents {
    /// Adds events, each as its code from [`event_types`](super::event_types) and then its fields.
    pub fn add(&mut self, mut values: &[Field]) {
        let slot = |name: &&str| FIELDS.iter().position(|field| field == name).expect("history reads that field");
        let slots = EventKind::NAMES.map(|(_, kind)| kind.fields().iter().map(slot).collect::<Vec<_>>());
        let mut evidence = Evidence::default();
        while let Some(code) = values.split_off_first().map(|code| code.js_number() as usize)
            && let Some(slots) = slots.get(code)
        {
            let mut fields = [Field::Missing; FIELDS.len()];
            for (&slot, &value) in slots.iter().zip(values.split_off(..slots.len()).unwrap_or_default()) {
                fields[slot] = value;
            }
            evidence.add_parsed(EventKind::NAMES[code].1, &fields, super::POLICY);
        }
        self.0.push(evidence);
    }

    /// Their runs.
    pub fn runs(self, mut search: RowSearch) -> Found {
        let _ = self.0.into_iter().rev().try_for_each(|evidence| search.take(&evidence));
        search.finish().0
    }
}

/// The keys of a row, in order.
pub const ROW_FIELDS: [&str; 11] =
    ["ts", "time", "tokens", "costUsd", "role", "run", "result", "model", "durationMs", "usage", "detail"];

#[inline]
fn row_values<'a>(run: &RunView<'a>, shown: &Shown<'a>) -> [Field<'a>; ROW_FIELDS.len()] {
    let Counted { tokens, cost_usd, .. } = run.into();
    [
        run.ts,
        Field::Text(shown.time),
        Field::Number(tokens),
        Field::Number(cost_usd),
        Field::Text(shown.role),
        shown.run,
        Field::Text(shown.result),
        shown.model.map_or(Field::Null, Field::Text),
        shown.duration_ms.map_or(Field::Null, Field::Number),
        Field::Text(shown.usage),
        Field::Text(shown.detail),
    ]
}

/// Gives the values of each row in a range, newest first.
#[inline]
pub fn each_row(found: &Found, range: Range<usize>, mut visit: impl FnMut([Field; ROW_FIELDS.len()])) {
    let mut presenter = Presenter::new(found.zone());
    for run in found.views_in(range) {
        visit(row_values(&run, &presenter.show(&run)));
    }
}

/// One row, as it prints.
pub(super) struct JsonRow<'a>(pub RunView<'a>, pub &'a RefCell<Presenter<'a>>);

impl ToJson for JsonRow<'_> {
    fn write_json(&self, out: &mut Printer) {
        let mut presenter = self.1.borrow_mut();
        out.object(|row| _ = row.present(ROW_FIELDS, row_values(&self.0, &presenter.show(&self.0))));
    }
}

/// The keys of a summary's group, after its name. The last is left out if it is missing.
pub const GROUP_FIELDS: [&str; 9] = Tally::KEYS;

/// A summary of the caller's rows, which come in batches.
#[derive(Debug, Default)]
pub struct GivenRows(Tallies);

impl GivenRows {
    /// Adds rows, each as its group, `result`, `ts`, `tokens`, `costUsd` and `durationMs`.
    pub fn add(&mut self, values: &[Field]) {
        for &[key, result, ts, tokens, cost_usd, duration_ms] in values.as_chunks().0 {
            let counted = Counted {
                class: Class::of(result.string().as_deref()),
                ts: ts.number().unwrap_or(f64::NAN),
                tokens: tokens.js_number(),
                cost_usd: cost_usd.js_number(),
                duration_ms: duration_ms.number(),
            };
            let group = self.0.group(optional_text(key).as_deref());
            self.0.add(group, &counted);
        }
    }

    /// Gives the name and the [`GROUP_FIELDS`] of each group, and last those of the total.
    pub fn summarize(self, mut visit: impl FnMut(Field, [Field; GROUP_FIELDS.len()])) {
        let (groups, total) = self.0.finish();
        let named = groups.iter().map(|group| (group.key.as_deref().map_or(Field::Null, Field::Text), &group.tally));
        for (name, tally) in named.chain([(Field::Text(b"total"), &total)]) {
            visit(name, tally_values(tally));
        }
    }
}

fn tally_values(tally: &Tally) -> [Field<'static>; GROUP_FIELDS.len()] {
    let mut values = tally.values();
    values[GROUP_FIELDS.len() - 1] = tally.duration_ms.map_or(Field::Missing, Field::Number);
    values
}

/// A summary, as it prints.
pub(super) struct JsonSummary<'a>(pub GroupBy, pub &'a [Group], pub &'a Tally);

struct JsonGroup<'a>(GroupBy, Option<&'a Text>, &'a Tally);

impl ToJson for JsonSummary<'_> {
    fn write_json(&self, out: &mut Printer) {
        let Self(by, groups, total) = *self;
        let groups: Vec<_> = groups.iter().map(|group| JsonGroup(by, group.key.as_ref(), &group.tally)).collect();
        out.object(|summary| {
            summary.field(if by == GroupBy::Model { "models" } else { "roles" }, &groups);
            summary.field("total", &JsonGroup(GroupBy::Role, Some(&"total".into()), total));
        });
    }
}

impl ToJson for JsonGroup<'_> {
    fn write_json(&self, out: &mut Printer) {
        out.object(|group| _ = group.field(self.0.as_str(), &self.1).present(GROUP_FIELDS, tally_values(self.2)));
    }
}

/// The table for the caller's summary: a name and the [`GROUP_FIELDS`] for each group, and last for the total.
pub fn render_summary(values: &[Field], by: GroupBy, zone: &Zone) -> Vec<u8> {
    let group = |&[key, runs, changes, none, refused, problems, tokens, cost, last, duration]: &[Field; 10]| {
        let [runs, changes, none, refused, problems] =
            [runs, changes, none, refused, problems].map(|count| count.js_number() as u64);
        let (tokens, cost_usd, last_change_ts) = (tokens.js_number(), cost.js_number(), last.number());
        let duration_ms = (duration != Field::Missing).then(|| duration.js_number());
        let tally = Tally { runs, changes, none, refused, problems, tokens, cost_usd, last_change_ts, duration_ms };
        Group { key: optional_text(key).map(|key| Text::from_wtf8(&key)), tally }
    };
    let mut groups: Vec<Group> = values.as_chunks().0.iter().map(group).collect();
    let total = groups.pop().map(|total| total.tally).unwrap_or_default();
    let mut table = summary_table(&groups, &total, by, zone, Colour::Off);
    table.pop();
    table
}

fn optional_text(field: Field<'_>) -> Option<Cow<'_, [u8]>> {
    (!field.is_nullish()).then(|| field.js_string())
}

fn push_row(table: &mut RowTable, [role, run, result, model, duration, usage]: [Field; 6], ends: [Field; 2]) {
    let [role, result, model, usage, time, detail] =
        [role, result, model, usage, ends[0], ends[1]].map(|field| optional_text(field).unwrap_or_default());
    let (model, duration_ms) = (Some(&*model), (duration != Field::Null).then(|| duration.js_number()));
    table.push(&Shown {
        time: &time,
        role: &role,
        run,
        result: &result,
        model,
        duration_ms,
        usage: &usage,
        detail: &detail,
    });
}

/// The widest cell of each column, given `role`, `run`, `result`, `model`, `durationMs` and `usage` for each row.
pub fn widest_widths(values: &[Field]) -> [usize; 6] {
    let mut table = RowTable::bare();
    values.as_chunks().0.iter().for_each(|&padded| push_row(&mut table, padded, [Field::Missing; 2]));
    table.widths()
}

/// The line for a row, given the same six values, `time`, `detail` and the six widths.
pub fn render_row(values: &[Field]) -> Result<Vec<u8>> {
    const WIDEST: usize = crate::json::MAX_LINE_BYTES;
    let &[role, run, result, model, duration, usage, time, detail, ref widths @ ..] = values else { return Ok(vec![]) };
    let widths: [usize; 6] =
        std::array::from_fn(|column| widths.get(column).map_or(0, |width| width.js_number() as usize));
    if widths.iter().any(|&width| width > WIDEST) {
        return Err(Error::invalid(format!("widths: a column is at most {WIDEST} wide")));
    }
    let (mut table, mut line) = (RowTable::bare(), Vec::new());
    table.set_widths(widths);
    push_row(&mut table, [role, run, result, model, duration, usage], [time, detail]);
    table.flush(&mut line);
    line.pop();
    Ok(line)
}
