//! One dsh registry's memory: the runs it owns, its copy of everyone else's, and the reads that they answer.

use std::sync::Arc;

use super::mirror::Mirror;
use crate::hash::{OrderedMap, OrderedSet};
use crate::json::Value;
use crate::registry::{
    DEFAULT_MAX_RECORDS, Entry, Liveness, Outcome, Owned, Progress, Row, State, check_concurrency, newest_first, retain,
};
use crate::{Error, Result, Text};

/// The states in which a run can be settled.
pub const END_STATES: [State; 4] = [State::Succeeded, State::Failed, State::Cancelled, State::Interrupted];

/// A running row with no owner yet. `seed` may have `command`, `total` and `parentRunId`.
pub fn new_row(id: Text, kind: Text, seed: &Value, now: f64) -> Row {
    let mut row = Row::running(id, kind, now);
    row.command = seed.get("command").cloned();
    row.progress = seed.get("total").cloned().map(Progress::starting);
    row.parent_run_id = text_of(seed, "parentRunId");
    row
}

/// Reads the argument of `settle`. A `resultRef` or `failure` that is not a string counts as absent.
///
/// # Errors
///
/// `InvalidArgument` unless its state is one of [`END_STATES`].
pub fn outcome_of(result: &Value) -> Result<Outcome> {
    let state = text_of(result, "state").and_then(|word| State::from_word(&word));
    let state = state.filter(|state| END_STATES.contains(state));
    let state = state.ok_or_else(|| Error::invalid("state: must be one that ends a run"))?;
    Ok(Outcome { state, result_ref: text_of(result, "resultRef"), failure: text_of(result, "failure") })
}

/// Somebody else's run, as of the last load.
pub(super) struct Foreign {
    pub(super) row: Arc<Entry>,
    /// The row is a Recorder's and is shown as failed since its owner is dead. That is never written.
    pub(super) is_presumed_dead: bool,
}

impl Foreign {
    /// Whether it has a result that a `running` in the file must not undo.
    pub(super) fn is_settled(&self) -> bool {
        !self.row.is_running() && !self.is_presumed_dead
    }
}

/// A registry instance. Reads answer with serial numbers, and [`Plane::take_updates`] gives the rows behind them.
pub struct Plane {
    pub(super) cap: usize,
    pub(super) owned: Owned,
    /// In order of first sight.
    pub(super) foreign: OrderedMap<Text, Foreign>,
    /// The rows of exclusive `begin`s under way. They are neither owned nor foreign.
    pub(super) claims: OrderedMap<Text, Row>,
    /// The claims, under way or failed, that the file may hold.
    pub(super) drafted_claims: OrderedSet<Text>,
    pub(super) mirror: Mirror,
}

impl Plane {
    /// An empty plane. A cap that is out of range gives the default.
    pub fn new(max_records: f64) -> Self {
        let valid = super::is_within(max_records, Some(1.0), None);
        let cap = if valid { max_records.ceil() as usize } else { DEFAULT_MAX_RECORDS };
        Self {
            cap,
            owned: Owned::default(),
            foreign: OrderedMap::default(),
            claims: OrderedMap::default(),
            drafted_claims: OrderedSet::default(),
            mirror: Mirror::default(),
        }
    }

    /// How many ended runs of each kind are kept.
    pub fn cap(&self) -> usize {
        self.cap
    }

    /// Takes on a new run.
    pub fn begin(&mut self, row: Row) {
        self.owned.begin(row);
    }

    /// Starts an exclusive `begin`. The run is not owned until it has been stored and confirmed.
    ///
    /// # Errors
    ///
    /// `Busy` if this plane has a running run of the kind.
    pub fn claim(&mut self, row: Row) -> Result<()> {
        check_concurrency(&row, 1, self.owned.rows(), |_| Liveness::Alive)?;
        self.claims.insert(row.id.clone(), row);
        Ok(())
    }

    /// Takes on a claimed run that has been stored.
    pub fn confirm_claim(&mut self, id: &[u8]) {
        self.drafted_claims.shift_remove(id);
        if let Some(row) = self.claims.shift_remove(id) {
            self.begin(row);
        }
    }

    /// Gives up a claim. If it reached the file after all, the next write erases it.
    pub fn drop_claim(&mut self, id: &[u8]) {
        self.claims.shift_remove(id);
    }

    /// Whether this plane began the run, and still remembers it.
    pub fn owns(&self, id: &[u8]) -> bool {
        self.owned.get(id).is_some()
    }

    /// Whether a stored row with this id is somebody else's.
    pub(super) fn is_foreign(&self, id: &[u8]) -> bool {
        !self.owns(id) && !self.drafted_claims.contains(id)
    }

    /// Sets the `stage` and any `progress` of `change`, if the run is owned and running.
    pub fn stage(&mut self, id: &[u8], change: &Value) {
        let progress = change.get("progress").and_then(Progress::copied_from);
        if let Some(row) = self.owned.enter_stage(id, change.get("stage").cloned(), progress) {
            self.mirror.changed(row);
        }
    }

    /// Ends a run, if it is owned and running.
    pub fn settle(&mut self, id: &[u8], outcome: &Outcome, now: f64) {
        if self.owned.settle(id, outcome, now) {
            // Every write carries every row, and this is a fifth of one.
            self.owned.edit(id, Row::forget_owner_process);
            self.owned_changed(id);
        }
    }

    /// Ends a run as cancelled, if it is owned and running.
    pub fn cancel(&mut self, id: &[u8], now: f64) {
        self.settle(id, &Outcome::because(State::Cancelled, "cancelled by operator"), now);
    }

    /// Marks the owned rows among these, and says whether any had no mark.
    pub fn supersede(&mut self, ids: &[Text], now: f64) -> bool {
        let mut changed = false;
        for id in ids {
            if self.owned.get(id).is_some_and(|row| row.superseded_at.is_none()) {
                self.owned.edit(id, |row| row.supersede(now));
                self.owned_changed(id);
                changed = true;
            }
        }
        changed
    }

    pub(super) fn owned_changed(&mut self, id: &[u8]) {
        if let Some(row) = self.owned.get(id) {
            self.mirror.changed(row);
        }
    }

    /// The owned row with this id, else the foreign one.
    pub fn find(&mut self, id: &[u8]) -> Option<u32> {
        let row = self.owned.get(id).or_else(|| self.foreign.get(id).map(|copy| &**copy.row))?;
        Some(self.mirror.hand_out(row))
    }

    /// The running row that started last.
    pub fn in_flight(&mut self, kind: Option<&[u8]>) -> Option<u32> {
        let running = known(&self.owned, &self.foreign, kind).filter(|row| row.is_running());
        running.min_by(|a, b| newest_first(a.started_at, b.started_at)).map(|row| self.mirror.hand_out(row))
    }

    /// The latest end.
    pub fn last_settled_at(&self, kind: Option<&[u8]>) -> Option<f64> {
        let ended = known(&self.owned, &self.foreign, kind).filter(|row| !row.is_running());
        ended.filter_map(|row| row.ended_at).min_by(|&a, &b| newest_first(a, b))
    }

    /// The rows within the cap, newest start first.
    pub fn runs(&mut self, kind: Option<&[u8]>) -> Vec<u32> {
        let mut view = Vec::from_iter(known(&self.owned, &self.foreign, kind));
        view.sort_by(|a, b| newest_first(a.started_at, b.started_at));
        retain(view.iter(), self.cap).into_iter().map(|row| self.mirror.hand_out(row)).collect()
    }

    /// What has happened since the last call to rows that were handed out: a JSON array with `[serial, row]` for one
    /// that is new or changed, and `[serial]` for one that is no longer known.
    pub fn take_updates(&mut self) -> Option<Vec<u8>> {
        self.mirror.take_updates()
    }
}

fn known<'a>(
    owned: &'a Owned,
    foreign: &'a OrderedMap<Text, Foreign>,
    kind: Option<&'a [u8]>,
) -> impl Iterator<Item = &'a Row> {
    let all = owned.rows().chain(foreign.values().map(|copy| &**copy.row));
    all.filter(move |row| kind.is_none_or(|kind| *kind == *row.kind))
}

fn text_of(object: &Value, key: &str) -> Option<Text> {
    object.get(key)?.as_text().cloned()
}
