//! `Ledger`.

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::spend::{Call, Group};
use runcore_host::{Ledger, Present};

use crate::bridge::{Answer, Promise, Str, answer, promise};
use crate::columns::Columns;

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

    /// The rollup as JSON, and apart from it its groups if they are many.
    #[napi]
    pub fn rollup(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Str, Vec<Columns>)> {
        let ledger = self.0.clone();
        promise(move || {
            let mut rollup = ledger.rollup_at(&from_slice("query", &query)?, &Present { now, tz })?;
            let groups = Columns::take_groups(&mut rollup.groups, pack_group);
            Ok((Str::json(&rollup), groups))
        })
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

/// `rollupGroup` in `lib/groups.js` reads the values in this order.
fn pack_group(batch: &mut Columns, Group { key, keys, sums, .. }: &Group) {
    batch
        .group_key(key, keys)
        .number(Some(sums.amount))
        .counts(&sums.tokens.counts())
        .counts(&[sums.calls, sums.unpriced_calls]);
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
