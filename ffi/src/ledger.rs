//! `Ledger`.

use std::mem::MaybeUninit;

use runcore_host::{Ledger, now};

use crate::answer::hand_out;
use crate::answer::spend::{runcore_calls, runcore_rollup};
use crate::argument::{Bytes, Utf8, fill};
use crate::error::{guard, runcore_status};
use crate::handle::{self, get, runcore_ledger};

/// The ledger in a file. The file and its folder are made by the first append.
///
/// options: {prices: {MODEL: {input, output, cacheRead, cacheWrite, cacheWrite1h, webSearch}}, priceList}, in dollars
#[unsafe(no_mangle)]
pub extern "C" fn runcore_ledger_new(
    file: Utf8,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_ledger>>,
) -> runcore_status {
    guard(|| fill(out, || Ledger::new(file.required("file")?, options.options("options")?).map(handle::new)))
}

/// A copy of a ledger in memory, which can only be summed.
///
/// options: as for runcore_ledger_new
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_ledger_from_bytes(
    bytes: Bytes,
    len: usize,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_ledger>>,
) -> runcore_status {
    guard(|| {
        // SAFETY: the length came with the pointer.
        let bytes = unsafe { bytes.slice(len) }?;
        fill(out, || Ledger::from_bytes(bytes, options.options("options")?).map(handle::new))
    })
}

/// Appends a call to a model.
///
/// row: {model, usage, provider, cost, key, tag, ts, ...}, where usage is the object that the provider returned.
/// In its place you may give tokens: {input, output, reasoning, cacheRead, cacheWrite}.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_ledger_append(ledger: Option<&runcore_ledger>, row: Utf8) -> runcore_status {
    guard(|| get("ledger", ledger)?.append_json(row.required("row")?.as_bytes(), now()))
}

/// Sums calls. A missing file has none.
///
/// query: {by, since, until, where, timeZone, budget}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_ledger_rollup(
    ledger: Option<&runcore_ledger>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_rollup>>,
) -> runcore_status {
    guard(|| fill(out, || get("ledger", ledger)?.rollup(&query.options("query")?).map(hand_out)))
}

/// Lists the calls that runcore_ledger_rollup would sum.
///
/// query: {since, until, where, timeZone}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_ledger_calls(
    ledger: Option<&runcore_ledger>,
    query: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_calls>>,
) -> runcore_status {
    guard(|| fill(out, || get("ledger", ledger)?.calls(&query.options("query")?).map(hand_out)))
}

/// Frees a ledger. Its file stays.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_ledger_free(ledger: Option<Box<runcore_ledger>>) {
    handle::free(ledger);
}
