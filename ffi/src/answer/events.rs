//! What a log answers.

use std::mem::MaybeUninit;

use runcore::json::{Skipped, has_lone_surrogate};
use runcore_host::log::{Batch, Event, Events};

use super::{Arena, View, free, json, or_nan, runcore_skipped};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// One event, whichever envelope it was stored in.
#[repr(C)]
pub struct runcore_event {
    /// When it happened.
    ts: f64,
    /// Who logged it.
    source: runcore_str,
    /// What happened.
    r#type: runcore_str,
    /// All of it, as a JSON object.
    json: runcore_str,
}

/// The answer to a read or a poll.
#[repr(C)]
pub struct runcore_events {
    /// The events, oldest first.
    items: *const *const runcore_event,
    /// How many items there are.
    count: usize,
    /// What could not be used.
    skipped: *const runcore_skipped,
    /// Where a read ended: a follower that starts here misses and repeats nothing. After a poll, ask the follower.
    cursor: runcore_str,
    /// Whether a poll found the log cut or replaced, so that these events do not follow on from the last ones.
    reset: bool,
    /// Whether a poll stopped at its limit, so that the next need not wait.
    more: bool,
}

/// The answer holds on to its events, so their text is copied only if it must be changed.
fn json_of(event: &Event, arena: &Arena) -> runcore_str {
    let json = event.exact_json();
    if has_lone_surrogate(json) {
        return arena.json(json);
    }
    runcore_str { data: event.terminated_json().as_ptr().cast(), len: json.len() }
}

impl runcore_events {
    fn new(events: &[Event], skipped: &Skipped, arena: &Arena) -> Self {
        let items = arena.list(events.iter().map(|event| {
            let [ts, source, kind] = event.head();
            runcore_event {
                ts: or_nan(ts.finite()),
                source: arena.text(source.string().as_deref()),
                r#type: arena.text(kind.string().as_deref()),
                json: json_of(event, arena),
            }
        }));
        let skipped = arena.view(skipped);
        Self { items, count: events.len(), skipped, cursor: runcore_str::UNKNOWN, reset: false, more: false }
    }
}

impl View<Events> for runcore_events {
    fn of(read: &Events, arena: &Arena) -> Self {
        Self { cursor: arena.str(&read.cursor.to_string()), ..Self::new(&read.events, &read.skipped, arena) }
    }
}

impl View<Batch> for runcore_events {
    fn of(batch: &Batch, arena: &Arena) -> Self {
        Self { reset: batch.reset, more: batch.more, ..Self::new(&batch.events, &batch.skipped, arena) }
    }
}

/// The whole answer as JSON: {events, cursor, skipped} of a read, or {events, skipped, reset, more} of a poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_events_json(
    events: *const runcore_events,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("events", events, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_events_free(events: *mut runcore_events) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(events) }
}
