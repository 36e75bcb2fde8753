//! Runs as a table.

use super::{Liveness, Row, RunInfo, State};
use crate::Text;
use crate::hash::Map;
use crate::json::Value;
use crate::table::{self, Align, Colour, Grid, Paint};
use crate::text;
use crate::time::{Calendar, Clock};

const ID_UNITS: usize = 8;
const BAR_CELLS: usize = 10;
const DEEPEST_INDENT: usize = 8;

/// Runs as a table, in the order given, but with children under their parent.
pub fn runs_table(runs: &[RunInfo], clock: &Clock, colour: Colour) -> Vec<u8> {
    let mut aligns = [Align::Left; 10];
    (aligns[6], aligns[8], aligns[9]) = (Align::Right, Align::Right, Align::Unpadded);
    let (mut grid, mut calendar) = (Grid::new(aligns), Calendar::new(&clock.zone));
    grid.header(["id", "kind", "state", "stage", "progress", "owner", "idle", "started", "took", "detail"]);
    for (RunInfo { row, owner, idle_ms }, depth) in as_tree(runs) {
        grid.cell(Paint::Plain, |out| {
            if let Some(above) = depth.min(DEEPEST_INDENT).checked_sub(1) {
                out.extend_from_slice(format!("{}└ ", "  ".repeat(above)).as_bytes());
            }
            table::push_clean(out, &text::first_units(row.id[..].into(), ID_UNITS));
        });
        grid.text(Paint::Plain, &row.kind);
        let state_paint = match row.state {
            State::Running => Paint::Accent,
            State::Succeeded => Paint::Good,
            State::Failed => Paint::Bad,
            State::Cancelled | State::Interrupted => Paint::Warning,
        };
        grid.text(state_paint, row.state.as_str().as_bytes());
        grid.text(Paint::Plain, &row.stage.as_ref().and_then(|stage| stage.as_field().text()).unwrap_or_default());
        grid.cell(if row.is_running() { Paint::Accent } else { Paint::Faint }, |out| push_progress(out, row));
        let owner_paint = if *owner == Some(Liveness::Dead) { Paint::Bad } else { Paint::Plain };
        grid.text(owner_paint, owner.map_or("", Liveness::as_str).as_bytes());
        grid.cell(Paint::Plain, |out| idle_ms.iter().for_each(|&ms| table::push_span(out, Some(ms))));
        grid.cell(Paint::Faint, |out| calendar.push_time(out, row.started_at));
        // When a dead owner's run really stopped is not known.
        let ended = if row.is_running() { Some(clock.now) } else { row.ended_at.filter(|_| owner.is_none()) };
        grid.cell(Paint::Plain, |out| table::push_span(out, ended.map(|ended| (ended - row.started_at).max(0.0))));
        grid.text(Paint::Plain, &detail(row));
    }
    let mut out = Vec::new();
    grid.flush(&mut out, colour);
    out
}

/// Each run with its depth. One whose parent is not listed, or that is its own ancestor, is a root.
fn as_tree(runs: &[RunInfo]) -> Vec<(&RunInfo, usize)> {
    let mut children: Map<&Text, Vec<usize>> = runs.iter().map(|run| (&run.row.id, Vec::new())).collect();
    let mut roots = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        run.row.parent_run_id.as_ref().and_then(|parent| children.get_mut(parent)).unwrap_or(&mut roots).push(index);
    }
    let mut stack: Vec<_> = roots.into_iter().chain(0..runs.len()).rev().map(|index| (index, 0)).collect();
    let mut tree = Vec::new();
    while let Some((index, depth)) = stack.pop() {
        if let Some(own) = children.remove(&runs[index].row.id) {
            tree.push((&runs[index], depth));
            stack.extend(own.into_iter().rev().map(|child| (child, depth + 1)));
        }
    }
    tree
}

fn push_progress(out: &mut Vec<u8>, row: &Row) {
    let count = |count: &Option<Value>| count.as_ref()?.as_number();
    if let Some((done, total)) = row.progress.as_ref().and_then(|steps| count(&steps.done).zip(count(&steps.total))) {
        table::push_bar(out, done / total, BAR_CELLS);
        out.extend_from_slice(format!(" {done}/{total}").as_bytes());
    }
}

fn detail(row: &Row) -> Vec<u8> {
    let asked_to_stop = (row.is_running() && row.cancel_requested_at().is_some()).then_some(&b"cancel requested"[..]);
    let said = row.failure.as_deref().or(row.result_ref.as_deref());
    let parts = [row.superseded_at.map(|_| &b"superseded"[..]), asked_to_stop, said];
    let mut line = Vec::new();
    table::push_one_line(&mut line, &Vec::from_iter(parts.into_iter().flatten()).join(&b"; "[..]));
    line
}
