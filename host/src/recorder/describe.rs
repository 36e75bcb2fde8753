//! Gathering the account of one run.

use runcore::recorder::{Description, Record, RunSpend, RunSummary, row_in_log};
use runcore::registry::{Index, Liveness, Row, RunInfo};
use runcore::{Result, Text};

use super::Recorder;
use crate::spend::{Query, Sums, Where};
use crate::{history, now};

impl Recorder {
    /// The account of any run, running or however old: its stages, its spend, its children and its merge attempts.
    /// This never writes or waits for a lock.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::UnknownRun`](crate::ErrorCode::UnknownRun) if neither the index nor the log has the run.
    pub fn describe(&self, run_id: impl Into<Text>) -> Result<Description> {
        let id = run_id.into();
        let index = self.engine().read()?;
        self.journal.warn_of_unread_archives(self.engine())?;
        let events = self.history().events_of(std::slice::from_ref(&id))?;
        // The log is read last, so it has the newer word on a recorded run.
        let logged = row_in_log(&id, events.iter().cloned());
        let row = newer_of(index.get(&id), logged).ok_or_else(|| self.unknown_run(&id))?;

        let own_calls = Where { runs: Some(vec![id.clone()]), ..Where::default() };
        let calls = self.ledger().calls(&query(own_calls, None))?.calls;
        let own = Sums::of_calls(&calls);
        let last_call = calls.iter().filter_map(|call| call.ts).reduce(f64::max);
        let budget = Record::of(&row).and_then(|record| record.budget_usd);
        let tree = self.ledger().rollup(&query(Where { run: Some(id.clone()), ..Where::default() }, budget))?;

        let ended = if row.is_running() { None } else { self.history().row_of(&id)? };
        let run = self.summary(&row, ended, &own, last_call);
        let spend = RunSpend::new(own, tree.total, tree.budget);
        Ok(Description::new(&row, run, &events, &calls, spend, self.children(&id, &index)?))
    }

    fn children(&self, parent: &Text, index: &Index) -> Result<Vec<RunSummary>> {
        let mut ids = self.history().children_of(parent)?;
        let unlogged = index.rows().filter(|row| !row.is_recorded() && row.parent_run_id.as_ref() == Some(parent));
        ids.extend(unlogged.map(|row| row.id.clone()));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let logged = self.journal.rows_in_log(&ids)?;
        let totals = self.ledger().run_totals(&ids, None)?;
        let ended = self.history().rows_of(&ids)?;
        let mut children = Vec::new();
        for (((id, logged), total), ended) in ids.iter().zip(logged).zip(totals).zip(ended) {
            if let Some(row) = newer_of(index.get(id), logged) {
                let ended = ended.filter(|_| !row.is_running());
                children.push(self.summary(&row, ended, &total.sums, total.last_ts));
            }
        }
        Ok(children)
    }

    fn summary(&self, row: &Row, ended: Option<history::Row>, own: &Sums, last_call: Option<f64>) -> RunSummary {
        let now = now();
        // A start that an earlier version logged names no owner, so nothing is known of it.
        let liveness = |row: &Row| match row.pid() {
            Some(_) => self.engine().store.liveness(row),
            None => Liveness::Unknown,
        };
        let mut info = RunInfo::new(row, liveness, now);
        info.note_last_call(last_call, now);
        RunSummary::new(&info, ended, own, now)
    }
}

/// The index's row, which has what an earlier version did not log, unless the log has an end that it lacks.
fn newer_of(stored: Option<&Row>, logged: Option<Row>) -> Option<Row> {
    match (stored, logged) {
        (Some(stored), Some(logged)) if stored.is_running() && !logged.is_running() => Some(logged),
        (stored, logged) => stored.cloned().or(logged),
    }
}

/// No day is cut, so the local zone need not be looked up.
pub(super) fn query(filter: Where, budget: Option<f64>) -> Query {
    Query { filter, budget, time_zone: Some("UTC".into()), ..Query::default() }
}
