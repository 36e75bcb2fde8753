//! `History`.

use std::mem::take;
use std::sync::{Arc, Mutex};

use napi_derive::napi;
use runcore::history::SummaryQuery;
use runcore::json::{Field, Skipped, from_slice};
use runcore_host::history::{Group, Row, RowFollower};
use runcore_host::{History, Present};

use crate::bridge::{Answer, Promise, Str, answer, guarded, locked, promise};
use crate::columns::Columns;

fn pack(rows: &[Row]) -> Vec<Columns> {
    Columns::of(rows, |batch, row| {
        let [ts, role, run, run_id, model, result, class, duration, tokens, cost, summary, error, commit] =
            row.values();
        batch.double(ts).name(role).whole(run).text(run_id).name(model).name(result).name(class);
        batch.whole(duration).whole(tokens).double(cost).text(summary).text(error).text(commit);
    })
}

pub(crate) fn pack_tally(batch: &mut Columns, [counts @ .., cost, last_change, duration]: [Field; 9]) {
    // The sum of a caller's durations can be any double, so no value can stand for its absence.
    let is_timed = Field::Number(u8::from(!duration.is_nullish()).into());
    counts.into_iter().fold(batch, Columns::whole).whole(is_timed).double(cost).double(last_change).double(duration);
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
    #[napi]
    pub fn rows(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Vec<Columns>, bool, Str)> {
        let history = self.0.clone();
        promise(move || {
            let answer = history.rows_at(&from_slice("query", &query)?, &Present { now, tz })?;
            Ok((pack(&answer.rows), answer.covered, Str::json(&answer.skipped)))
        })
    }

    /// The answer without its groups, and the groups.
    #[napi]
    pub fn summary(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Str, Vec<Columns>)> {
        let history = self.0.clone();
        promise(move || {
            let SummaryQuery { by, runs } = SummaryQuery::from_json(&query)?;
            let mut summary = history.summary_at(by, &runs, &Present { now, tz })?;
            let groups = Columns::of(&take(&mut summary.groups), |batch, Group { key, tally }| {
                pack_tally(batch.text(key.into()), tally.values());
            });
            Ok((Str::json(&summary), groups))
        })
    }

    #[napi]
    pub fn follow(&self, query: Str, now: f64, tz: Option<String>) -> Answer<NativeRowFollower> {
        answer(|| {
            let (query, present) = (from_slice("query", &query)?, Present { now, tz });
            let following = Arc::new(Mutex::new(Following(self.0.follow_at(&query, &present)?, Skipped::default())));
            Ok(NativeRowFollower { following })
        })
    }
}

/// A follower, and all that it has skipped.
struct Following(RowFollower, Skipped);

#[napi]
pub struct NativeRowFollower {
    following: Arc<Mutex<Following>>,
}

#[napi]
impl NativeRowFollower {
    /// The rows, and whether there are more.
    #[napi]
    pub fn poll(&self) -> Promise<(Vec<Columns>, bool)> {
        let following = Arc::clone(&self.following);
        promise(move || {
            let mut following = locked(&following);
            let ended = following.0.poll()?;
            following.1.append(ended.skipped);
            Ok((pack(&ended.rows), ended.more))
        })
    }

    #[napi]
    pub fn skipped(&self) -> Answer<Str> {
        guarded(|| Str::json(&locked(&self.following).1))
    }
}
