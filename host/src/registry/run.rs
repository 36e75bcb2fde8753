//! The owner's handle to one run.

use std::fmt;
use std::sync::Arc;

use runcore::registry::{Outcome, Owned, Steps, StopReason};
use runcore::{Result, Text};

use super::commit::Request;
use super::{Engine, Pending, Reply, Watch};
use crate::clock::now;

/// A [`Run`] whose calls do not wait, and which stays as it is when dropped.
pub struct OwnedRun {
    pub(super) engine: Arc<Engine>,
    pub(super) watch: Arc<Watch>,
}

impl OwnedRun {
    /// See [`Run::id`].
    pub fn id(&self) -> &Text {
        &self.watch.id
    }

    /// See [`Run::stage`].
    pub fn queue_stage(&self, name: Text, steps: Option<Steps>) -> Result<Pending<()>> {
        self.change(|owned| owned.stage(self.id(), name, steps, now()))
    }

    /// See [`Run::settle`].
    pub fn queue_settle(&self, outcome: &Outcome) -> Result<Pending<()>> {
        self.change(|owned| {
            let ended = owned.end(self.id(), outcome, self.watch.stop_reason(), now())?;
            self.watch.note_ending();
            Ok(ended)
        })
    }

    /// Why it should stop, going by the clock and what has been found so far.
    pub fn known_stop(&self) -> Result<Option<StopReason>> {
        self.engine.known_stop(&self.watch)
    }

    /// Changes its row in memory, where the change stays until some write has stored it.
    fn change(&self, change: impl FnOnce(&mut Owned) -> Result<bool>) -> Result<Pending<()>> {
        self.engine.check_process()?;
        let reply = Reply::drafted(());
        let mut memory = self.engine.memory();
        if change(&mut memory.owned)? {
            memory.changes += 1;
        }
        memory.requests.push(Arc::new(Request::Save(reply.clone())));
        Ok(Pending::new(&self.engine, reply))
    }
}

/// A run that this process owns. If it is dropped before it has ended, it fails.
///
/// When a write fails the change is still remembered: any later write stores it, as does repeating the call.
#[must_use = "a run that is dropped fails"]
pub struct Run(pub(super) OwnedRun);

impl Run {
    /// Its id, by which any process can find, await or cancel it.
    pub fn id(&self) -> &Text {
        self.0.id()
    }

    /// Records the stage that it has reached and, if given, its progress. An ended run stays as it is.
    ///
    /// # Errors
    ///
    /// If the steps are out of range, the name is over 1 MiB, or the write fails.
    pub fn stage(&self, name: impl Into<Text>, steps: Option<Steps>) -> Result<()> {
        self.0.queue_stage(name.into(), steps)?.wait()
    }

    /// Ends it. The first outcome stands.
    ///
    /// # Errors
    ///
    /// If the state is `Running`, or the write fails.
    pub fn settle(&self, outcome: &Outcome) -> Result<()> {
        self.0.queue_settle(outcome)?.wait()
    }

    /// Whether it should stop, for any [`StopReason`].
    ///
    /// # Errors
    ///
    /// If the index cannot be read.
    pub fn cancel_requested(&self) -> Result<bool> {
        self.stop_reason().map(|reason| reason.is_some())
    }

    /// Why it should stop, if it should. This reads the index, unless a reason is already known.
    ///
    /// # Errors
    ///
    /// If the index cannot be read.
    pub fn stop_reason(&self) -> Result<Option<StopReason>> {
        self.0.engine.stop_reason(&self.0.watch)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let engine = &self.0.engine;
        if engine.check_process().is_ok() && engine.memory().watches.contains_key(self.id()) {
            // If this fails, the next write carries it, or else the run becomes an orphan with the registry's end.
            let _ = self.settle(&Outcome::dropped());
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Run").field(self.id()).finish()
    }
}
