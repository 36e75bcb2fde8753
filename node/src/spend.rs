//! `Ledger`.

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::spend::Call;
use runcore_host::{Ledger, Present};

use crate::bridge::{Answer, Promise, Str, answer, promise};

/// A batch of calls stays far below the longest string that JavaScript has.
const BATCH_BYTES: usize = 1 << 20;

#[napi]
pub struct NativeLedger(pub(crate) Ledger);

#[napi]
pub fn open_ledger(file: String, options: Str) -> Answer<NativeLedger> {
    answer(|| Ledger::new(file, from_slice("options", &options)?).map(NativeLedger))
}

#[napi]
pub fn ledger_of_bytes(bytes: &[u8], options: Str) -> Answer<NativeLedger> {
    answer(|| Ledger::from_bytes(bytes, from_slice("options", &options)?).map(NativeLedger))
}

#[napi]
impl NativeLedger {
    #[napi]
    pub fn append(&self, row: String, now: f64) -> Answer<()> {
        answer(|| self.0.append_json(row.as_bytes(), now))
    }

    #[napi]
    pub fn rollup(&self, query: Str, now: f64, tz: Option<String>) -> Promise<Str> {
        let ledger = self.0.clone();
        promise(move || Ok(Str::json(&ledger.rollup_at(&from_slice("query", &query)?, &Present { now, tz })?)))
    }

    /// The calls as JSON arrays, and what was skipped.
    #[napi]
    pub fn calls(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Vec<Str>, Str)> {
        let ledger = self.0.clone();
        promise(move || {
            let answer = ledger.calls_at(&from_slice("query", &query)?, &Present { now, tz })?;
            Ok((batches(&answer.calls), Str::json(&answer.skipped)))
        })
    }
}

fn batches(calls: &[Call]) -> Vec<Str> {
    let mut bytes = 0;
    let is_batch_full = |call: &Call| {
        bytes += call.json().len();
        let is_full = bytes >= BATCH_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    };
    calls.split_inclusive(is_batch_full).map(|batch| Str::json(&batch)).collect()
}
