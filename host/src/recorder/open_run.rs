//! What a Recorder remembers of one of its runs until the end is stored.

use std::sync::{Arc, Mutex, MutexGuard};

use runcore::history::Merge;
use runcore::recorder::{End, Ending, Limit, Record};
use runcore::registry::{Row, StopReason};
use runcore::spend::Sums;

use crate::backend::Cursor;
use crate::mutex::locked;
use crate::now;
use crate::registry::Watch;

pub(super) struct OpenRun {
    pub record: Record,
    /// Its row as it began.
    pub row: Row,
    pub watch: Arc<Watch>,
    /// The budgets that can stop it, but for the daily one.
    pub limits: Vec<Limit>,
    /// A place in the ledger before all of its calls.
    pub ledger_start: Cursor,
    /// Held while a call is recorded, so that none can slip past the sum at its end.
    pub recording: Mutex<()>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// The first end that its owner gave.
    pub end: Option<End>,
    /// The sum of its calls, once they are durable and it takes no more.
    pub spent: Option<Sums>,
    pub storage: Storage,
}

/// How much of a run is known to be stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Storage {
    /// Its `begin` failed, and may have reached the log all the same.
    Doubtful,
    #[default]
    Started,
    /// There has been an attempt to log its end, which may have succeeded.
    EndTried,
    /// Its end is in the log, but not in the index.
    EndLogged,
    /// Its end is stored, with the merge that it queued.
    Ended(Option<Merge>),
}

impl OpenRun {
    pub fn new(record: Record, row: Row, watch: Arc<Watch>, ledger_start: Cursor) -> Self {
        let limits = record.limits();
        Self { record, row, watch, limits, ledger_start, recording: Mutex::default(), progress: Mutex::default() }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        locked(&self.progress)
    }

    /// Fixes how it ends, unless that is fixed. This writes nothing.
    pub fn decide(&self, ending: Ending) {
        let _no_call_under_way = locked(&self.recording);
        let stop = self.watch.note_ending();
        self.progress().end.get_or_insert(End { ending: Some(ending), stop, at: now() });
    }

    /// What `end` gives, once its end is stored.
    pub fn answer_to_end(&self) -> Option<Option<Merge>> {
        match &self.progress().storage {
            Storage::Ended(merge) => Some(merge.clone()),
            _ => None,
        }
    }

    pub fn is_ending(&self) -> bool {
        self.progress().end.is_some()
    }

    /// Whether a budget of its tree may yet stop it.
    pub fn is_metered(&self) -> bool {
        !self.limits.is_empty() && self.stop_reason().is_none()
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        let at_its_end = self.progress().end.as_ref().and_then(|end| end.stop);
        at_its_end.or(self.watch.stop_reason())
    }

    /// Asks it to stop. If its owner is ending it without having looked, the reason still goes into the log.
    pub fn stop(&self, reason: StopReason) {
        self.watch.stop(reason);
        if let Some(end) = &mut self.progress().end {
            end.stop.get_or_insert(reason);
        }
    }
}
