//! The owner's handle to one recorded run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use runcore::recorder::{Ending, Merge, Record, Trail};
use runcore::{Error, ErrorCode, Result, Text};
use serde::Serialize;

use super::books::Books;
use crate::backend::Durability;
use crate::registry::{Outcome, Run, State, Steps, StopReason, locked};
use crate::{Registry, log, now};

/// How far the end of a run has come.
enum Progress {
    Untried,
    /// An attempt failed, and may have reached the log all the same.
    Doubtful,
    Done(Option<Merge>),
}

/// A run that this process owns, and that stays as it is when dropped.
pub struct OpenRun {
    record: Record,
    run: Run,
    registry: Registry,
    books: Arc<Books>,
    /// The first ending given. Held while a call is recorded, so that none can slip past the sum.
    ending: Mutex<Option<Ending>>,
    progress: Mutex<Progress>,
    is_over: AtomicBool,
}

impl OpenRun {
    /// Logs the start of a run whose row is stored.
    pub(super) fn start(record: Record, registry: Registry, books: Arc<Books>) -> Result<Self> {
        let run = registry.attach(record.id.clone());
        if let Err(error) = record.start_line().and_then(|line| books.log.log.lines.append(&line, Durability::Crash)) {
            // Should this fail too, the registry's next write carries it.
            let _ = run.settle(&Outcome::because(State::Failed, &error.to_string()));
            return Err(error);
        }
        Ok(Self {
            record,
            run,
            registry,
            books,
            ending: Mutex::default(),
            progress: Mutex::new(Progress::Untried),
            is_over: false.into(),
        })
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// What its row says about it.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// See [`RecordedRun::spend_json`].
    pub fn spend(&self, row: &[u8], now: f64) -> Result<()> {
        self.registry.deferred().check_open()?;
        let line = self.record.spend_line(row, &self.books.ledger.pricing, now)?;
        match *locked(&self.ending) {
            None => self.books.ledger.ledger.lines.append(&line, Durability::Crash),
            Some(_) => {
                Err(Error::new(ErrorCode::Closed, format!("run {} has ended, and takes no more spend", self.record.id)))
            }
        }
    }

    /// Decides how it ends, unless that is decided. This writes nothing.
    pub fn decide(&self, ending: Ending) -> Result<Ending> {
        ending.check()?;
        self.registry.deferred().check_process()?;
        Ok(locked(&self.ending).get_or_insert(ending).clone())
    }

    /// See [`RecordedRun::end`].
    pub fn end(&self, ending: Ending) -> Result<Option<Merge>> {
        let ending = self.decide(ending)?;
        let mut progress = locked(&self.progress);
        let trail = match &*progress {
            Progress::Done(merge) => return Ok(merge.clone()),
            Progress::Untried => Trail::STARTED,
            Progress::Doubtful => self.books.trail(&self.record)?,
        };
        // Once the registry is closed this process counts as dead, and another may be ending the run.
        self.registry.deferred().check_open()?;
        *progress = Progress::Doubtful;
        let closing = self.books.close(&self.record, Some(&ending), trail)?;
        self.registry.transact(|all| all.settle(&self.record.id, &closing.outcome, closing.ended_at))?;
        *progress = Progress::Done(closing.merge.clone());
        self.is_over.store(true, Ordering::Relaxed);
        Ok(closing.merge)
    }
}

/// A recorded run that this process owns. If it is dropped before it has ended, it fails.
#[must_use = "a run that is dropped fails"]
pub struct RecordedRun(pub(super) Arc<OpenRun>);

impl RecordedRun {
    /// Its id in the registry, which its events and spend rows carry as `runId`.
    pub fn id(&self) -> &Text {
        &self.0.record.id
    }

    /// Its number among its role's runs.
    pub fn number(&self) -> f64 {
        self.0.record.number
    }

    /// Records the stage that it has reached and, if given, its progress.
    pub fn stage(&self, name: impl Into<Text>, steps: Option<Steps>) -> Result<()> {
        self.0.run.stage(name, steps)
    }

    /// Whether it should stop: somebody has cancelled it, its time is up, or its recorder has been closed.
    pub fn cancel_requested(&self) -> Result<bool> {
        self.0.run.cancel_requested()
    }

    /// Why it should stop, if it should.
    pub fn stop_reason(&self) -> Result<Option<StopReason>> {
        self.0.run.stop_reason()
    }

    /// Records a call, as [`Ledger::append`](crate::Ledger::append) does. The model defaults to the run's.
    pub fn spend(&self, row: &impl Serialize) -> Result<()> {
        self.spend_json(&log::to_json("row", row)?, now())
    }

    /// Records a call given as JSON text. It fails with [`ErrorCode::Closed`] once the run has ended.
    pub fn spend_json(&self, row: &[u8], now: f64) -> Result<()> {
        self.0.spend(row, now)
    }

    /// Ends it durably, and gives its merge if it queued one. The first ending stands. After a failure this can be
    /// called again, and the run is still logged once.
    pub fn end(&self, ending: impl Into<Ending>) -> Result<Option<Merge>> {
        self.0.end(ending.into())
    }
}

impl Drop for RecordedRun {
    fn drop(&mut self) {
        // If this fails, closing the recorder tries again, and after that whoever reconciles.
        let _ = self.end(Ending::dropped());
    }
}
