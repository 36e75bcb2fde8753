//! The Node addon. It converts between JavaScript's values and runcore's, and decides nothing.
// napi registers its exports only outside tests, where they would all look unused.
#![cfg(not(test))]

mod amicus;
mod bridge;
mod cells;
mod columns;
mod database;
mod dsh;
mod errors;
mod history;
mod log;
mod memory;
mod recorder;
mod registry;
mod spend;
mod tumwater;

use bridge::{Answer, guarded};
use napi_derive::napi;

/// Runs the `runcore` command to its end, and gives its exit status.
#[napi(js_name = "main")]
pub fn run_command(arguments: Vec<String>) -> Answer<u8> {
    guarded(|| runcore_cli::run(arguments.into_iter().map(Into::into)))
}
