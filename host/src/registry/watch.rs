//! What an owner knows of whether one of its runs should stop.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use runcore::Text;
use runcore::registry::StopReason;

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
}

impl Watch {
    pub(super) fn new(id: Text, timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { id, deadline, phase: Mutex::new(Phase::Beginning), stop: OnceLock::new() }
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
