//! `EventLog` and `Follower`.

use std::mem::MaybeUninit;

use runcore_host::log::Query;
use runcore_host::{EventLog, Result, now};

use crate::answer::events::runcore_events;
use crate::answer::hand_out;
use crate::argument::{Bytes, Utf8, fill};
use crate::error::{guard, runcore_status};
use crate::handle::{self, Labelled, get, get_mut, runcore_follower, runcore_log};
use crate::text::{Terminated, runcore_str};

/// The log in a file. The file and its folder are made by the first append.
///
/// options: {envelope: "flat" | "versioned", rotate: {bytes, keep}, sync}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_new(
    file: Utf8,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_log>>,
) -> runcore_status {
    guard(|| fill(out, || EventLog::new(file.required("file")?, options.options("options")?).map(handle::new)))
}

/// A copy of a log in memory, which can only be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_log_from_bytes(
    bytes: Bytes,
    len: usize,
    out: Option<&mut MaybeUninit<*mut runcore_log>>,
) -> runcore_status {
    // SAFETY: the length came with the pointer.
    guard(|| fill(out, || Ok(handle::new(EventLog::from_bytes(unsafe { bytes.slice(len) }?)))))
}

/// Appends an event, which is any JSON object. It is stamped with the time unless it has a `ts`.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_append(log: Option<&runcore_log>, event: Utf8) -> runcore_status {
    guard(|| get("log", log)?.append_json(event.required("event")?.as_bytes(), now()))
}

/// Reads events, from the archives too. A missing file has none.
///
/// query: {last, since, until, types, sources, runId, fields}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_read(
    log: Option<&runcore_log>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_events>>,
) -> runcore_status {
    guard(|| fill(out, || get("log", log)?.read(&query.options("query")?).map(hand_out)))
}

/// Starts to follow the log `from` "start", "end" or a cursor. NULL is "start".
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_follow(
    log: Option<&runcore_log>,
    from: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_follower>>,
) -> runcore_status {
    guard(|| fill(out, || follow(log, from, &Query::default())))
}

/// The same for the events that a query asks for. From the cursor of a read, it goes on with that read.
///
/// query: {since, until, types, sources, runId, fields}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_follow_query(
    log: Option<&runcore_log>,
    from: Utf8,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_follower>>,
) -> runcore_status {
    guard(|| fill(out, || follow(log, from, &query.options("query")?)))
}

fn follow(log: Option<&runcore_log>, from: Utf8, query: &Query) -> Result<*mut runcore_follower> {
    let from = from.optional("from")?.map(str::parse).transpose()?.unwrap_or_default();
    let follower = get("log", log)?.follow_query(from, query)?;
    Ok(handle::new(Labelled { value: follower, label: Terminated::new("") }))
}

/// Frees a log. Its file stays.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_log_free(log: Option<Box<runcore_log>>) {
    handle::free(log);
}

/// The events that have come since the last poll, without waiting. It reads at most `max_bytes`, or 64 MiB if that is
/// 0, unless a single line is longer. After a failure the follower is where it was.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_follower_poll(
    follower: Option<&mut runcore_follower>,
    max_bytes: u64,
    out: Option<&mut MaybeUninit<*mut runcore_events>>,
) -> runcore_status {
    let max_bytes = (max_bytes > 0).then_some(max_bytes);
    guard(|| fill(out, || get_mut("follower", follower)?.value.poll(max_bytes).map(hand_out)))
}

/// The place after the last event that was handed out, which any process can follow from. The string is valid until
/// this is called again or the follower is freed.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_follower_cursor(
    follower: Option<&mut runcore_follower>,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    guard(|| {
        let follower = get_mut("follower", follower)?;
        fill(out, || {
            follower.label = Terminated::new(follower.value.cursor().to_string());
            Ok(follower.label.lend())
        })
    })
}

/// Frees a follower.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_follower_free(follower: Option<Box<runcore_follower>>) {
    handle::free(follower);
}
