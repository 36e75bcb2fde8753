//! `History`.

use std::mem::take;
use std::sync::{Arc, Mutex};

use napi_derive::napi;
use runcore::history::{RowTable, SummaryQuery};
use runcore::json::{Field, Skipped, from_slice};
use runcore::time::Zone;
use runcore_host::history::{Group, Query, Row, RowFollower};
use runcore_host::{History, Present};

use crate::bridge::{Answer, Promise, Str, answer, colour, guarded, locked, promise};
use crate::columns::Columns;

/// Text for a terminal, how many lines were skipped, and the answer's one flag: `covered`, or a poll's `more`.
type Report = (Str, f64, bool);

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

fn report(text: Vec<u8>, skipped: &Skipped, covered: bool) -> Report {
    (Str(text), skipped.count as f64, covered)
}

fn zone(query: &Query, present: &Present) -> runcore::Result<Zone> {
    Ok(present.clock(query.time_zone.as_deref())?.zone)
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
    pub fn rows_table(&self, query: Str, now: f64, tz: Option<String>, coloured: bool) -> Answer<Report> {
        answer(|| {
            let (query, present) = (from_slice("query", &query)?, Present { now, tz });
            let (answer, zone) = (self.0.rows_at(&query, &present)?, zone(&query, &present)?);
            let text = (!answer.rows.is_empty()).then(|| RowTable::new(colour(coloured)).lines(&answer.rows, &zone));
            Ok(report(text.unwrap_or_default(), &answer.skipped, answer.covered))
        })
    }

    #[napi]
    pub fn summary_table(&self, query: Str, now: f64, tz: Option<String>, coloured: bool) -> Answer<Report> {
        answer(|| {
            let (SummaryQuery { by, runs }, present) = (SummaryQuery::from_json(&query)?, Present { now, tz });
            let (answer, zone) = (self.0.summary_at(by, &runs, &present)?, zone(&runs, &present)?);
            let text = (answer.total.runs > 0).then(|| answer.table(by, &zone, colour(coloured)));
            Ok(report(text.unwrap_or_default(), &answer.skipped, answer.covered))
        })
    }

    #[napi]
    pub fn follow(&self, query: Str, now: f64, tz: Option<String>, coloured: bool) -> Answer<NativeRowFollower> {
        answer(|| {
            let (query, present) = (from_slice("query", &query)?, Present { now, tz });
            let following = Arc::new(Mutex::new(Following(self.0.follow_at(&query, &present)?, Skipped::default())));
            Ok(NativeRowFollower { following, table: RowTable::new(colour(coloured)), zone: zone(&query, &present)? })
        })
    }
}

/// A follower, and all that it has skipped.
struct Following(RowFollower, Skipped);

#[napi]
pub struct NativeRowFollower {
    following: Arc<Mutex<Following>>,
    table: RowTable,
    zone: Zone,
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

    /// The lines for the rows, how many lines were skipped, and whether there are more.
    #[napi]
    pub fn poll_table(&mut self) -> Answer<Report> {
        answer(|| {
            let ended = locked(&self.following).0.poll()?;
            Ok(report(self.table.lines(&ended.rows, &self.zone), &ended.skipped, ended.more))
        })
    }

    #[napi]
    pub fn skipped(&self) -> Answer<Str> {
        guarded(|| Str::json(&locked(&self.following).1))
    }
}
