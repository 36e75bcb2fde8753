//! What an owner knows of one of its runs: whether it should stop, and its stage.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use runcore::Text;
use runcore::json::Value;
use runcore::registry::{Row, StopReason};

use crate::mutex::locked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// No commit has stored its row yet.
    Beginning,
    Running,
    /// Its owner has ended it. Its time budget runs no further.
    Ending,
}

#[derive(Debug)]
pub(crate) struct Watch {
    pub id: Text,
    /// By the monotonic clock, so that a step of the wall clock changes nothing.
    deadline: Option<Instant>,
    phase: Mutex<Phase>,
    /// The first reason stands.
    stop: OnceLock<StopReason>,
    /// Its latest stage and when it entered that. A process that works for the run may have logged it.
    stage: Mutex<Option<(Text, f64)>>,
}

impl Watch {
    pub(super) fn new(id: Text, timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { id, deadline, phase: Mutex::new(Phase::Beginning), stop: OnceLock::new(), stage: Mutex::default() }
    }

    pub(super) fn phase(&self) -> Phase {
        *locked(&self.phase)
    }

    pub(super) fn note_stored(&self) {
        let mut phase = locked(&self.phase);
        if *phase == Phase::Beginning {
            *phase = Phase::Running;
        }
    }

    pub fn stage(&self) -> Option<Text> {
        locked(&self.stage).as_ref().map(|(name, _)| name.clone())
    }

    pub fn enter_stage(&self, name: Text, now: f64) {
        *locked(&self.stage) = Some((name, now));
    }

    /// Takes the stage in its row, unless that may be from before the one that is known.
    pub(super) fn follow_stage(&self, row: &Row) {
        let mut known = locked(&self.stage);
        if let Some(name) = row.stage.as_ref().and_then(Value::as_text)
            && known.as_ref().is_none_or(|&(_, since)| row.active_at() > since)
        {
            *known = Some((name.clone(), row.active_at()));
        }
    }

    /// Notes that its owner ends it, and says why it had been asked to stop.
    pub fn note_ending(&self) -> Option<StopReason> {
        let reason = self.stop_reason();
        *locked(&self.phase) = Phase::Ending;
        reason
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now()) && self.phase() != Phase::Ending
    }

    /// Asks it to stop, unless it has been asked or is ending.
    pub fn stop(&self, reason: StopReason) {
        if self.phase() != Phase::Ending {
            self.stop.get_or_init(|| reason);
        }
    }

    /// Why it should stop, going by the clock and what has been found so far.
    pub fn stop_reason(&self) -> Option<StopReason> {
        if self.is_overdue() {
            self.stop(StopReason::TimedOut);
        }
        self.stop.get().copied()
    }
}
