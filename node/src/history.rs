//! `History`.

use std::sync::{Arc, Mutex};

use napi_derive::napi;
use runcore::history::{Group, RowView, SummaryQuery};
use runcore::json::{Skipped, from_slice};
use runcore_host::history::RowFollower;
use runcore_host::{History, Present};

use crate::bridge::{Answer, Promise, Str, answer, guarded, locked, promise};
use crate::columns::Columns;

/// `makeRows` in `lib/history.js` reads the values in this order.
fn pack<'a>(rows: impl Iterator<Item = RowView<'a>>) -> Vec<Columns> {
    let name = |name: Option<&'a runcore::Text>| name.map(|name| &**name);
    Columns::batches(rows, |batch, row| {
        batch
            .number(Some(row.ts))
            .name(name(row.role))
            .count(row.run)
            .text(row.run_id)
            .name(name(row.model))
            .name(name(row.result))
            .name(Some(row.class().as_str().as_bytes()))
            .count(row.duration_ms)
            .count(row.tokens)
            .number(row.cost_usd)
            .count(row.unpriced_calls)
            .text(row.summary)
            .text(row.error)
            .text(row.commit);
    })
}

/// `summaryGroup` in `lib/groups.js` reads the values in this order.
fn pack_group(batch: &mut Columns, Group { key, keys, tally, .. }: &Group) {
    batch
        .group_key(key, keys)
        .counts(&[tally.runs, tally.changes, tally.merged, tally.pending, tally.none, tally.refused, tally.problems])
        .counts(&[tally.tokens])
        .number(Some(tally.cost_usd))
        .counts(&[tally.unpriced_calls])
        .number(tally.last_change_ts)
        .count(tally.duration_ms);
}

#[napi]
pub struct NativeHistory(pub(crate) History);

#[napi]
pub fn open_history(file: String) -> Answer<NativeHistory> {
    answer(|| History::new(file).map(NativeHistory))
}

#[napi]
pub fn history_of_bytes(bytes: &[u8]) -> Answer<NativeHistory> {
    guarded(|| NativeHistory(History::from_bytes(bytes)))
}

#[napi]
impl NativeHistory {
    /// The rows, `covered`, and `skipped` as JSON.
    #[napi]
    pub fn rows(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Vec<Columns>, bool, Str)> {
        let history = self.0.clone();
        promise(move || {
            let found = history.find_at(&from_slice("query", &query)?, &Present { now, tz })?;
            Ok((pack(found.views()), found.covered, Str::json(&found.skipped)))
        })
    }

    /// The summary as JSON, and apart from it its groups if they are many.
    #[napi]
    pub fn summary(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Str, Vec<Columns>)> {
        let history = self.0.clone();
        promise(move || {
            let SummaryQuery { by, runs } = SummaryQuery::from_json(&query)?;
            let mut summary = history.summary_at(by, &runs, &Present { now, tz })?;
            let groups = Columns::take_groups(&mut summary.groups, pack_group);
            Ok((Str::json(&summary), groups))
        })
    }

    #[napi]
    pub fn follow(&self, query: Str, now: f64, tz: Option<String>) -> Answer<NativeRowFollower> {
        answer(|| {
            let follower = self.0.follow_at(&from_slice("query", &query)?, &Present { now, tz })?;
            Ok(NativeRowFollower(Arc::new(Mutex::new(Following { follower, skipped: Skipped::default() }))))
        })
    }
}

struct Following {
    follower: RowFollower,
    /// All that it has skipped so far.
    skipped: Skipped,
}

/// Only Node's thread pool takes this lock, since a poll holds it for a whole scan.
#[napi]
pub struct NativeRowFollower(Arc<Mutex<Following>>);

#[napi]
impl NativeRowFollower {
    /// The rows, all that it has skipped so far as JSON, and whether there are more.
    #[napi]
    pub fn poll(&self) -> Promise<(Vec<Columns>, Str, bool)> {
        let following = Arc::clone(&self.0);
        promise(move || {
            let mut following = locked(&following);
            let (runs, ended) = following.follower.poll_found()?;
            following.skipped.append(ended.skipped);
            let rows = pack(runs.iter().flat_map(|found| found.views().rev()));
            Ok((rows, Str::json(&following.skipped), ended.more))
        })
    }
}
