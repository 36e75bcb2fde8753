//! Answering a query from the index.

use std::ops::Range;

use super::extents::Extents;
use super::layout::{self, Header, Kind, PERIOD_BYTES};
use super::subtotals::{
    BEYOND_ALL_TIMES, COLUMNS, Cell, NO_TIME, QUARTER_MS, QUARTERS_IN_A_SPAN, decode_totals, quarter_of, start_of,
};
use super::update::Endings;
use crate::Result;
use crate::hash::OrderedMap;
use crate::index::{Entries, Input, damaged, decode};
use crate::json::{Skipped, SkippedLine};
use crate::scan::BlockReader;
use crate::spend::runs::{self, RunKey};
use crate::spend::sums::Totals;
use crate::spend::tally::{Plan, Tally, Want};
use crate::spend::{Grouping, Labels, Summing};
use crate::time::{Calendar, Window};

/// A scan reads on all cores, so it wins when a query needs more than half of a ledger, unless that is small.
const SMALL_BYTES: u64 = 1 << 20;

impl Summing {
    /// Answers from a side index, in place of any pass. If it says `false` or fails, nothing has changed, and the
    /// ledger must be scanned.
    #[doc(hidden)]
    pub fn take_index(&mut self, entries: &dyn Entries) -> Result<bool> {
        let header = Header::read(entries)?;
        let Some(tally) = answer(self.plan(), entries, &header)? else { return Ok(false) };
        let line = |(position, reason)| {
            let place = entries.place(Input::Ledger, position);
            let file = place.file.map(|file| file.to_string_lossy().into_owned());
            SkippedLine { file, offset: place.offset, reason }
        };
        let skipped = Skipped { count: header.fault_count, lines: header.faults.into_iter().map(line).collect() };
        self.set_answer(tally, header.duplicates, skipped);
        Ok(true)
    }
}

fn answer(plan: &Plan, entries: &dyn Entries, header: &Header) -> Result<Option<Tally>> {
    let tree = plan.tree.map(|root| runs::tree(root, |run| children(entries, run))).transpose()?;
    let mut tally = Tally::new(plan.clone(), plan.members(tree));
    let window = plan.selection.window;

    if let Some(members) = &tally.members {
        let extents = Extents::of_runs(entries, members.iter().copied())?;
        add_rows(&mut tally, entries, header, &extents, |_| true)?;
    } else if matches!(plan.want, Want::Rollup { .. }) && plan.columns().all(|column| COLUMNS.contains(&column)) {
        let Some(left_out) = add_subtotals(&mut tally, entries)? else { return Ok(None) };
        let extents = Extents::of_quarters(entries, left_out.iter().map(|&quarter| quarter..quarter + 1))?;
        add_rows(&mut tally, entries, header, &extents, |time| left_out.binary_search(&quarter_of(time)).is_ok())?;
    } else if window.is_bounded() {
        let (since, until) = ends(window);
        let extents = Extents::of_quarters(entries, std::iter::once(quarter_of(since)..quarter_of(until) + 1))?;
        if extents.bytes() > SMALL_BYTES.max(entries.end(Input::Ledger) / 2) {
            return Ok(None);
        }
        add_rows(&mut tally, entries, header, &extents, |_| true)?;
    } else {
        return Ok(None);
    }
    Ok(Some(tally))
}

fn children(entries: &dyn Entries, parent: RunKey) -> Result<Vec<RunKey>> {
    let mut children = Vec::new();
    layout::visit(entries, layout::of_run(Kind::Child, parent), |runs, _| {
        children.push(RunKey(layout::number_in(runs.get(size_of::<RunKey>()..).ok_or_else(damaged)?)));
        Ok(())
    })?;
    Ok(children)
}

/// The ends of a window, with a time beyond all valid ones for an end that it lacks.
fn ends(window: Window) -> (f64, f64) {
    let clamp = |time: f64| time.clamp(-BEYOND_ALL_TIMES, BEYOND_ALL_TIMES);
    (window.since.map_or(-BEYOND_ALL_TIMES, clamp), window.until.map_or(BEYOND_ALL_TIMES, clamp))
}

/// Adds the rows of some extents, as far as their times are wanted.
fn add_rows(
    tally: &mut Tally,
    entries: &dyn Entries,
    header: &Header,
    extents: &Extents,
    is_wanted: impl Fn(f64) -> bool,
) -> Result<()> {
    let mut reader = tally.plan.reader();
    reader.links = false;
    let needs_wasted = tally.plan.only_wasted || matches!(tally.plan.want, Want::Rollup { .. });
    let mut endings = Endings::new(entries, header);
    extents.for_each(
        entries,
        |chunk| reader.read(chunk),
        |block, mut rows| {
            rows.retain(|&row| is_wanted(block.labels.times[row]));
            tally.retain(&block.labels, &mut rows);
            let wasted = if needs_wasted { endings.wasted(block, &rows)? } else { vec![false; rows.len()] };
            tally.add_rows(block, rows, &wasted);
            Ok(())
        },
    )
}

/// Adds the subtotals within the window. It gives the quarters whose rows must be read instead, in order: those that
/// an end of the window or the start of a day cuts through. It is `None` if subtotals cannot be priced exactly.
fn add_subtotals(tally: &mut Tally, entries: &dyn Entries) -> Result<Option<Vec<u64>>> {
    let plan = &tally.plan;
    let window = plan.selection.window;
    let (since, until) = ends(window);
    let mut whole = quarter_of(since)..quarter_of(until);
    let mut left_out = Vec::new();
    if window.since.is_some() && start_of(whole.start) < since {
        left_out.push(whole.start);
        whole.start += 1;
    }
    if window.until.is_some() && start_of(whole.end) < until {
        left_out.push(whole.end);
    }
    if !window.is_bounded() {
        whole.start = NO_TIME;
    }

    let mut cells = Cells::default();
    if plan.groupings().iter().any(|grouping| matches!(grouping, Grouping::Day | Grouping::Month)) {
        let kind = if plan.columns().next().is_none() { Kind::BareSubtotal } else { Kind::Subtotal };
        cells.add_by_day(entries, kind, whole, &mut Calendar::new(&plan.zone), &mut left_out)?;
    } else {
        cells.add_together(entries, whole)?;
    }
    left_out.sort_unstable();
    left_out.dedup();

    let mut labels = Labels::default();
    let mut items = Vec::new();
    for (time, cell, totals) in &cells.finished {
        let cell: Cell = decode(cell)?;
        labels.push(*time);
        for (column, text) in COLUMNS.into_iter().zip(cell.texts) {
            if !text.is_empty() {
                let name = labels.names.add(text);
                labels.set(column, name);
            }
        }
        items.push(cell.item(*totals));
    }
    Ok(tally.add_subtotals(&labels, &items).then_some(left_out))
}

/// Subtotals with their periods added together, as far as the query does not tell those apart.
#[derive(Default)]
struct Cells {
    /// The totals so far, by the bytes of each cell.
    open: OrderedMap<Vec<u8>, Totals>,
    /// Each with a time within the window that has the right day.
    finished: Vec<(f64, Vec<u8>, Totals)>,
}

impl Cells {
    fn add(&mut self, cell: &[u8], value: &[u8]) -> Result<()> {
        let more = decode_totals(value)?;
        match self.open.get_mut(cell) {
            Some(totals) => totals.add(&more),
            None => drop(self.open.insert(cell.to_vec(), more)),
        }
        Ok(())
    }

    fn finish(&mut self, time: f64) {
        self.finished.extend(self.open.drain(..).map(|(cell, totals)| (time, cell, totals)));
    }

    /// Takes whole spans where they fit, and quarters at either end.
    fn add_together(&mut self, entries: &dyn Entries, quarters: Range<u64>) -> Result<()> {
        let spans = quarters.start.div_ceil(QUARTERS_IN_A_SPAN)..quarters.end / QUARTERS_IN_A_SPAN;
        let mut add = |kind, periods| visit_subtotals(entries, kind, periods, |_, cell, value| self.add(cell, value));
        if spans.is_empty() {
            add(Kind::Subtotal, quarters.clone())?;
        } else {
            add(Kind::Subtotal, quarters.start..spans.start * QUARTERS_IN_A_SPAN)?;
            add(Kind::Subtotal, spans.end * QUARTERS_IN_A_SPAN..quarters.end)?;
            add(Kind::SpanSubtotal, spans)?;
        }
        self.finish(start_of(quarters.start));
        Ok(())
    }

    fn add_by_day(
        &mut self,
        entries: &dyn Entries,
        kind: Kind,
        quarters: Range<u64>,
        calendar: &mut Calendar,
        left_out: &mut Vec<u64>,
    ) -> Result<()> {
        let mut last_quarter = None;
        let mut open_day = None;
        let mut open_time = f64::NAN;
        visit_subtotals(entries, kind, quarters, |quarter, cell, value| {
            if last_quarter != Some(quarter) {
                last_quarter = Some(quarter);
                let start = start_of(quarter);
                let day = calendar.day(start);
                if day != calendar.day((start + QUARTER_MS).next_down()) {
                    left_out.push(quarter);
                } else if day != open_day {
                    self.finish(open_time);
                    open_day = day;
                    open_time = start;
                }
            }
            if left_out.last() == Some(&quarter) { Ok(()) } else { self.add(cell, value) }
        })?;
        self.finish(open_time);
        Ok(())
    }
}

/// `visit` gets the period, the bytes of the cell and those of its totals.
fn visit_subtotals(
    entries: &dyn Entries,
    kind: Kind,
    periods: Range<u64>,
    mut visit: impl FnMut(u64, &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    layout::visit(entries, layout::of_periods(kind, periods), |key, value| {
        let (period, cell) = key.split_at_checked(PERIOD_BYTES).ok_or_else(damaged)?;
        visit(layout::number_in(period), cell, value)
    })
}
