//! `Ledger`.

use std::mem::take;

use napi_derive::napi;
use runcore::json::{Field, from_slice};
use runcore_host::spend::Group;
use runcore_host::{Ledger, Present};

use crate::bridge::{Answer, Promise, Str, answer, promise};
use crate::columns::Columns;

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

    /// The answer without its groups, and the groups.
    #[napi]
    pub fn rollup(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Str, Vec<Columns>)> {
        let ledger = self.0.clone();
        promise(move || {
            let mut rollup = ledger.rollup_at(&from_slice("query", &query)?, &Present { now, tz })?;
            let groups = Columns::of(&take(&mut rollup.groups), |batch, Group { key, sums }| {
                let counts = sums.tokens.counts().into_iter().chain([sums.calls as f64, sums.unpriced_calls as f64]);
                counts
                    .map(Field::Number)
                    .fold(batch.text(key.into()), Columns::whole)
                    .double(Field::Number(sums.amount));
            });
            Ok((Str::json(&rollup), groups))
        })
    }
}
