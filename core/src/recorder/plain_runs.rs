//! Keeping a plain registry's run in its tree.
//!
//! Such a run logs no start or end. So the log is told of its parent when it begins, for the sake of the tree's spend,
//! and gets its row when that leaves the run index, for the sake of the children that it may yet get.

use super::followed_to;
use super::record::event_line;
use crate::event::Event;
use crate::json::{Field, Members};
use crate::registry::{Index, Row};

/// The type of the event that names a new run's parent.
pub(crate) const LINKED_EVENT: &str = "run_linked";

/// The type of the event that holds an evicted row.
pub(crate) const EVICTED_EVENT: &str = "run_evicted";

/// The lines that link those of these new rows which have a parent, if their index has a log.
pub fn link_lines(index: &Index, rows: &[&Row], now: f64) -> Vec<u8> {
    lines_of_children(index, rows, now, LINKED_EVENT, |_, _| {})
}

/// The lines that keep those of these rows which have a parent, if the index that they are leaving has a log.
pub fn eviction_lines(index: &Index, rows: &[&Row], now: f64) -> Vec<u8> {
    lines_of_children(index, rows, now, EVICTED_EVENT, |event, row| {
        event.field("row", row);
    })
}

fn lines_of_children(index: &Index, rows: &[&Row], now: f64, kind: &str, fill: impl Fn(&mut Members, &Row)) -> Vec<u8> {
    if followed_to(index).is_none() {
        return Vec::new();
    }
    let line = |row: &&Row| {
        let parent = row.parent_run_id.as_ref().filter(|_| !row.is_recorded())?;
        // A row that is too large for a line must not fail every later write.
        event_line(now, &row.kind, kind, &row.id, |event| fill(event.field("parentRunId", parent), row)).ok()
    };
    rows.iter().filter_map(line).flatten().collect()
}

/// The row that an event of eviction holds.
pub(super) fn evicted_row(event: &Event) -> Option<Row> {
    let Field::Nested(json) = event.get("row") else { return None };
    Row::from_json(json).filter(|row| !row.is_running())
}
