//! The Node addon. It converts between JavaScript's values and runcore's, and decides nothing.
// napi registers its exports only outside tests, where they would all look unused.
#![cfg(not(test))]

mod amicus;
mod bridge;
mod cells;
mod columns;
mod dsh;
mod errors;
mod history;
mod log;
mod recorder;
mod registry;
mod spend;
mod tumwater;

use std::path::Path;

use bridge::{Answer, Str, answer, guarded};
use napi_derive::napi;
use runcore_host::Records;

/// The file that a person means by a path: a `log`, a `ledger` or an `index`.
#[napi]
pub fn locate(path: String, records: String) -> Answer<String> {
    answer(|| {
        let records = match &*records {
            "log" => Records::Log,
            "ledger" => Records::Ledger,
            "index" => Records::Index,
            other => unreachable!("the command asked for a {other}"),
        };
        Ok(runcore_host::locate(Path::new(&path), records)?.to_string_lossy().into_owned())
    })
}

/// The milliseconds in a duration such as `1h30m`.
#[napi]
pub fn parse_duration(text: Str) -> Answer<Option<f64>> {
    guarded(|| runcore::time::parse_duration(&text, 0.0))
}
