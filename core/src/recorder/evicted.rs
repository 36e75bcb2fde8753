//! Keeping a plain registry's run in its tree once it has left the run index.
//!
//! Such a run is in no log, and so only its row links its parent to the children that it may yet get.

use super::followed_to;
use super::record::event_line;
use crate::event::Event;
use crate::json::Field;
use crate::registry::{Index, Row};

/// The type of the event that holds an evicted row.
pub(crate) const EVICTED_EVENT: &str = "run_evicted";

/// The lines that keep those of these rows which have a parent, if the index that they are leaving has a log.
pub fn eviction_lines(index: &Index, rows: &[&Row], now: f64) -> Vec<u8> {
    if followed_to(index).is_none() {
        return Vec::new();
    }
    let line = |row: &&Row| {
        let parent = row.parent_run_id.as_ref().filter(|_| !row.is_recorded())?;
        // A row that is too large for a line must not fail every later write.
        event_line(now, &row.kind, EVICTED_EVENT, &row.id, |event| {
            event.field("parentRunId", parent).field("row", *row);
        })
        .ok()
    };
    rows.iter().filter_map(line).flatten().collect()
}

/// The row that such an event holds.
pub(super) fn evicted_row(event: &Event) -> Option<Row> {
    let Field::Nested(json) = event.get("row") else { return None };
    Row::from_json(json).filter(|row| !row.is_running())
}
