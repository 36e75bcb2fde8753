//! `History`.

use std::mem::MaybeUninit;

use runcore::history::SummaryQuery;
use runcore_host::History;

use crate::answer::hand_out;
use crate::answer::history::{runcore_rows, runcore_summary};
use crate::argument::{Bytes, Utf8, fill};
use crate::error::{guard, runcore_status};
use crate::handle::{self, get, get_mut, runcore_history, runcore_row_follower};

/// The finished runs in a log file and its archives. A missing file has none.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_history_new(
    file: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_history>>,
) -> runcore_status {
    guard(|| fill(out, || History::new(file.required("file")?).map(handle::new)))
}

/// The finished runs in the bytes of a log, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_history_from_bytes(
    bytes: Bytes,
    len: usize,
    out: Option<&mut MaybeUninit<*mut runcore_history>>,
) -> runcore_status {
    // SAFETY: the length came with the pointer.
    guard(|| fill(out, || Ok(handle::new(History::from_bytes(unsafe { bytes.slice(len) }?)))))
}

/// One row for each finished run, with its merge verdict.
///
/// query: {last, since, until, roles, classes, models, grep, timeZone}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_history_rows(
    history: Option<&runcore_history>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_rows>>,
) -> runcore_status {
    guard(|| fill(out, || get("history", history)?.rows(&query.options("query")?).map(hand_out)))
}

/// Counts and sums of runs.
///
/// query: {by: "role" | "model" | "day" | "month" | "host" | "stage", or a list of those},
/// and the keys of runcore_history_rows
#[unsafe(no_mangle)]
pub extern "C" fn runcore_history_summary(
    history: Option<&runcore_history>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_summary>>,
) -> runcore_status {
    guard(|| {
        let SummaryQuery { by, runs } = SummaryQuery::from_json(query.object("query")?)?;
        fill(out, || get("history", history)?.summary(by, &runs).map(hand_out))
    })
}

/// Starts to follow the runs that end from now on. With `last` or `since`, those runs of the past come first.
///
/// query: as for runcore_history_rows
#[unsafe(no_mangle)]
pub extern "C" fn runcore_history_follow(
    history: Option<&runcore_history>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_row_follower>>,
) -> runcore_status {
    guard(|| fill(out, || get("history", history)?.follow(&query.options("query")?).map(handle::new)))
}

/// Frees a history.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_history_free(history: Option<Box<runcore_history>>) {
    handle::free(history);
}

/// The runs that have ended since the last poll, each with the verdict that it had then. It does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_row_follower_poll(
    follower: Option<&mut runcore_row_follower>,
    out: Option<&mut MaybeUninit<*mut runcore_rows>>,
) -> runcore_status {
    guard(|| fill(out, || get_mut("follower", follower)?.poll().map(hand_out)))
}

/// Frees a follower of runs.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_row_follower_free(follower: Option<Box<runcore_row_follower>>) {
    handle::free(follower);
}
