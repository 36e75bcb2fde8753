//! What a plane's write does to the index, and to the plane once it has landed.

use super::{Findings, Plane};
use crate::registry::{Index, Liveness, Outcome, Row, Selection, State, check_concurrency};
use crate::{Result, Text};

/// Why a plane writes.
pub enum Purpose {
    /// To save its runs and put right the others, among them those that a load has found wrong.
    Save(Findings),
    /// To save its runs and mark every run of this kind.
    SupersedeKind(Text),
    /// To add the run that it has claimed under this id, unless another of its kind is alive.
    StoreClaim(Text),
    /// To give a dead owner's run its real result.
    Recover {
        /// The run.
        id: Text,
        /// Its result.
        outcome: Outcome,
    },
}

/// One write, which may take several attempts.
pub struct Write {
    purpose: Purpose,
    now: f64,
    latest: Attempt,
}

/// What one attempt did. The plane's memory follows it only if it is stored.
#[derive(Default)]
struct Attempt {
    /// The rows that it superseded or recovered.
    changed: Vec<Text>,
    /// The owned rows that it left out because of the cap.
    evicted: Vec<Text>,
    /// The failed claims that it took out of the index.
    erased: Vec<Text>,
}

impl Write {
    /// A write that records `now` wherever it needs a time.
    pub fn new(purpose: Purpose, now: f64) -> Self {
        Self { purpose, now, latest: Attempt::default() }
    }

    /// What the load that asked for it found, less what the write disproved.
    pub fn findings(&self) -> Option<&Findings> {
        match &self.purpose {
            Purpose::Save(findings) => Some(findings),
            _ => None,
        }
    }

    /// Whether it has anything to store when the index is damaged, and so starts afresh.
    pub fn starts_afresh(&self) -> bool {
        !matches!(self.purpose, Purpose::Recover { .. })
    }

    /// How many rows it superseded or recovered.
    pub fn changed_rows(&self) -> usize {
        self.latest.changed.len()
    }
}

impl Plane {
    /// One attempt at a write. It turns the file's index into the one to store, and says whether to store it.
    ///
    /// # Errors
    ///
    /// `Busy` if it is to store a claim, and another run of that kind is alive.
    pub fn apply(
        &mut self,
        write: &mut Write,
        index: &mut Index,
        mut liveness: impl FnMut(&Row) -> Liveness,
    ) -> Result<bool> {
        let now = write.now;
        write.latest = Attempt { erased: self.erase_failed_claims(index), ..Attempt::default() };
        match &mut write.purpose {
            Purpose::Save(findings) => {
                write.latest.evicted = self.lay_over(index);
                self.take_late_results(findings, index);
                self.restore_results(index);
                let orphans = index.orphans(|row| self.liveness_of(row, &mut liveness));
                index.end_orphans(&orphans, now);
            }
            Purpose::SupersedeKind(kind) => {
                write.latest.evicted = self.lay_over(index);
                write.latest.changed = index.supersede(&Selection { kind: Some(kind.clone()), ids: None }, now);
            }
            Purpose::StoreClaim(id) => {
                let Some(claim) = self.claims.get(id) else { return Ok(false) };
                let rows = self.owned.rows().chain(index.rows());
                check_concurrency(claim, 1, rows, |row| self.liveness_of(row, &mut liveness))?;
                index.put(claim.clone());
                self.drafted_claims.insert(id.clone());
            }
            Purpose::Recover { id, outcome } => {
                let Some(row) = index.get(id).and_then(|row| recovered(row, outcome, liveness, now)) else {
                    write.latest = Attempt::default();
                    return Ok(false);
                };
                index.put(row);
                write.latest.changed.push(id.clone());
            }
        }
        Ok(true)
    }

    /// Makes memory follow the write's latest attempt, which has been stored.
    pub fn committed(&mut self, write: &Write) {
        let Attempt { changed, evicted, erased } = &write.latest;
        if let Purpose::SupersedeKind(_) = write.purpose {
            self.supersede(changed, write.now);
        }
        self.owned.forget(evicted);
        for id in evicted {
            self.mirror.dropped(id);
        }
        for id in erased {
            self.drafted_claims.shift_remove(id);
        }
    }

    fn liveness_of(&self, row: &Row, mut ask: impl FnMut(&Row) -> Liveness) -> Liveness {
        if self.owns(&row.id) { Liveness::Alive } else { ask(row) }
    }

    /// Puts the owned rows into the index, and gives the ids of those that the cap will leave out.
    fn lay_over(&mut self, index: &mut Index) -> Vec<Text> {
        for id in self.owned.lay_over(index) {
            self.owned_changed(&id);
        }
        self.owned.spent(self.cap)
    }

    /// A write can fail after it has landed, as when a fence cannot be released. Its row would block the kind for as
    /// long as this process lives.
    fn erase_failed_claims(&self, index: &mut Index) -> Vec<Text> {
        let failed = self.drafted_claims.iter().filter(|id| !self.claims.contains_key(*id));
        let failed: Vec<Text> = failed.cloned().collect();
        for id in &failed {
            index.remove(id);
        }
        failed
    }

    /// An owner may have settled and exited between a load's read and its look at the pid.
    fn take_late_results(&mut self, findings: &mut Findings, index: &Index) {
        findings.orphans.retain(|id| {
            let Some(stored) = index.entries.get(id).filter(|stored| !stored.is_running()) else { return true };
            self.set_copy(stored.clone(), false);
            stored.failure == Outcome::orphan().failure
        });
    }

    /// A stale writer may have put `running` back over a result that this plane has seen.
    fn restore_results(&self, index: &mut Index) {
        let restored = |stored: &Row| {
            let copy = &self.foreign.get(&stored.id).filter(|copy| copy.is_settled())?.row;
            let superseded_at = stored.superseded_at.or(copy.superseded_at);
            Some(Row { superseded_at, other: stored.other.clone(), ..Row::clone(copy) })
        };
        for row in Vec::from_iter(index.running().filter_map(restored)) {
            index.put(row);
        }
    }
}

/// The row with its real result, if it is an orphan's, whether or not it has had that verdict yet.
fn recovered(stored: &Row, outcome: &Outcome, liveness: impl FnOnce(&Row) -> Liveness, now: f64) -> Option<Row> {
    let has_verdict = stored.failure == Outcome::orphan().failure;
    let is_orphan = match stored.state {
        State::Running => liveness(stored) == Liveness::Dead,
        State::Failed => has_verdict,
        _ => false,
    };
    // A Recorder's log decides how its runs ended, and the index must agree with it.
    if !is_orphan || stored.is_recorded() {
        return None;
    }
    let mut row = stored.clone();
    row.state = State::Running;
    if has_verdict {
        row.failure = None;
    }
    row.end(outcome, now);
    Some(row)
}
