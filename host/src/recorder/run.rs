//! The handles to one recorded run: its owner's, and that of a process which works for it.

use std::fmt;
use std::sync::Arc;

use runcore::history::Merge;
use runcore::recorder::{Ending, Record};
use runcore::registry::Index;
use runcore::{Error, ErrorCode, Result, Text};
use serde::Serialize;

use super::Recorder;
use super::batch::Request;
use super::open_run::OpenRun;
use crate::mutex::locked;
use crate::registry::{Pending, Reply, Steps, StopReason};
use crate::{log, now};

/// A run that has just begun, on its way to a handle.
pub struct Begun(pub(super) Arc<OpenRun>);

/// A [`RecordedRun`] whose calls do not wait, and which stays as it is when dropped.
pub struct OwnedRecord {
    recorder: Recorder,
    run: Arc<OpenRun>,
}

impl OwnedRecord {
    /// The handle to a run that this recorder began.
    pub fn new(recorder: &Recorder, begun: Begun) -> Self {
        Self { recorder: recorder.clone(), run: begun.0 }
    }

    /// What is fixed about it.
    pub fn record(&self) -> &Record {
        &self.run.record
    }

    /// See [`RecordedRun::stage`].
    pub fn queue_stage(&self, name: Text, steps: Option<Steps>) -> Result<Pending<()>> {
        self.recorder.engine().check_process()?;
        let now = now();
        let line = self.run.record.stage_line(&name, steps, now)?;
        let is_open = !self.run.is_ending() && self.run.watch.stop_reason() != Some(StopReason::Fenced);
        if is_open {
            self.run.watch.enter_stage(name, now);
        }
        Ok(self.recorder.queue_stage_line(if is_open { &line } else { &[] }))
    }

    /// See [`RecordedRun::spend_json`]. Says whether there is a stop or a warning to pass on.
    pub fn spend(&self, row: &[u8], now: f64) -> Result<bool> {
        let journal = &self.recorder.journal;
        let engine = self.recorder.engine();
        engine.check_process()?;
        let record = &self.run.record;
        let stage = self.run.watch.stage();
        let line = record.spend_line(row, stage.as_ref(), &journal.ledger.pricing, now)?;
        let _recording = locked(&self.run.recording);
        if self.run.is_ending() {
            return Err(Error::new(ErrorCode::Closed, format!("run {} has ended, and takes no more spend", record.id)));
        }
        journal.append_metered(engine, record, &line)
    }

    /// See [`RecordedRun::end`].
    pub fn queue_end(&self, ending: Ending) -> Result<Pending<Option<Merge>>> {
        ending.check()?;
        self.recorder.engine().check_process()?;
        self.run.decide(ending);
        let reply = Reply::new();
        match self.run.answer_to_end() {
            Some(merge) => reply.answer(Ok(merge)),
            None => self.recorder.journal.request(Request::End { run: self.run.clone(), reply: reply.clone() }),
        }
        Ok(Pending::new(self.recorder.engine(), reply))
    }

    /// Why it should stop, going by the clock and what has been found so far.
    pub fn known_stop(&self) -> Result<Option<StopReason>> {
        self.recorder.engine().known_stop(&self.run.watch)
    }
}

/// A recorded run that this process owns. If it is dropped before it has ended, it fails.
#[must_use = "a run that is dropped fails"]
pub struct RecordedRun(pub(super) OwnedRecord);

impl RecordedRun {
    /// Its id in the registry, which its events and spend rows carry as `runId`.
    pub fn id(&self) -> &Text {
        &self.0.record().id
    }

    /// Its number among its role's runs.
    pub fn number(&self) -> u64 {
        self.0.record().number
    }

    /// Logs the stage that it has reached and, if given, its progress. Its later calls carry that stage.
    ///
    /// # Errors
    ///
    /// If the steps are out of range, the name is over 1 MiB, or the log cannot be written.
    pub fn stage(&self, name: impl Into<Text>, steps: Option<Steps>) -> Result<()> {
        self.0.queue_stage(name.into(), steps)?.wait()
    }

    /// Whether it should stop, for any [`StopReason`].
    ///
    /// # Errors
    ///
    /// If the records cannot be read.
    pub fn cancel_requested(&self) -> Result<bool> {
        self.stop_reason().map(|reason| reason.is_some())
    }

    /// Why it should stop, if it should. This reads the index, unless a reason is already known.
    ///
    /// # Errors
    ///
    /// If the records cannot be read.
    pub fn stop_reason(&self) -> Result<Option<StopReason>> {
        self.0.recorder.engine().stop_reason(&self.0.run.watch)
    }

    /// Records a call, as [`Ledger::append`](crate::Ledger::append) does. The model, project and tag default to the
    /// run's. A call is recorded even if it is over a budget.
    ///
    /// # Errors
    ///
    /// As [`Ledger::append`](crate::Ledger::append), and [`ErrorCode::Closed`] once the run has ended.
    pub fn spend(&self, row: &impl Serialize) -> Result<()> {
        self.spend_json(&log::to_json("row", row)?, now())
    }

    /// Records a call given as JSON text.
    ///
    /// # Errors
    ///
    /// As [`RecordedRun::spend`].
    pub fn spend_json(&self, row: &[u8], now: f64) -> Result<()> {
        self.0.spend(row, now).map(drop)
    }

    /// Ends it durably, and gives its merge if it queued one. The first ending stands, even if it is the verdict of
    /// somebody who took this process for dead.
    ///
    /// # Errors
    ///
    /// If the ending is not a valid one, or a write fails. After a failed write this can be called again, and any
    /// later write of this recorder's ends the run too. It is logged once.
    pub fn end(&self, ending: impl Into<Ending>) -> Result<Option<Merge>> {
        self.0.queue_end(ending.into())?.wait()
    }
}

impl Drop for RecordedRun {
    fn drop(&mut self) {
        // If this fails, the recorder's next write tries again, and after that whoever reconciles.
        let _ = self.end(Ending::dropped());
    }
}

impl fmt::Debug for RecordedRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("RecordedRun").field(self.id()).finish()
    }
}

/// A run that this process works for and does not own. Dropping it changes nothing.
#[derive(Clone, Debug)]
pub struct Attached {
    pub(super) recorder: Recorder,
    pub(super) record: Record,
}

impl Attached {
    /// The run's id.
    pub fn id(&self) -> &Text {
        &self.record.id
    }

    /// As [`RecordedRun::stage`]. An ended run stays as it is.
    ///
    /// # Errors
    ///
    /// As [`RecordedRun::stage`], and [`ErrorCode::Closed`] once the recorder has been closed.
    pub fn stage(&self, name: impl Into<Text>, steps: Option<Steps>) -> Result<()> {
        self.queue_stage(&name.into(), steps)?.wait()
    }

    /// As [`RecordedRun::spend`]. A call that comes after the run's end still counts in the ledger and for budgets.
    ///
    /// # Errors
    ///
    /// As [`Ledger::append`](crate::Ledger::append), and [`ErrorCode::Closed`] once the recorder has been closed.
    pub fn spend(&self, row: &impl Serialize) -> Result<()> {
        self.spend_json(&log::to_json("row", row)?, now())
    }

    /// Records a call given as JSON text.
    ///
    /// # Errors
    ///
    /// As [`Attached::spend`].
    pub fn spend_json(&self, row: &[u8], now: f64) -> Result<()> {
        self.spend_metered(row, now).map(drop)
    }
}

#[doc(hidden)]
impl Attached {
    /// See [`Attached::stage`].
    pub fn queue_stage(&self, name: &Text, steps: Option<Steps>) -> Result<Pending<()>> {
        self.recorder.engine().check_open()?;
        let now = now();
        let line = self.record.stage_line(name, steps, now)?;
        if let Some(own) = self.recorder.journal.queue().open.get(self.id()) {
            own.watch.enter_stage(name.clone(), now);
        }
        Ok(self.recorder.queue_stage_line(&line))
    }

    /// See [`OwnedRecord::spend`].
    pub fn spend_metered(&self, row: &[u8], now: f64) -> Result<bool> {
        let engine = self.recorder.engine();
        engine.check_open()?;
        if self.recorder.queues_appends() {
            return self.defer_spend(row, now).map(|()| false);
        }
        // Its owner or another helper may have moved it on. A call is not lost for want of its stage.
        let index = engine.read().unwrap_or_default();
        let stage = stage_in(&index, self.id());
        let journal = &self.recorder.journal;
        let line = self.record.spend_line(row, stage, &journal.ledger.pricing, now)?;
        journal.append_metered(engine, &self.record, &line)
    }
}

/// The stage that a run is at, unless it has ended.
pub(super) fn stage_in<'a>(index: &'a Index, id: &Text) -> Option<&'a Text> {
    index.get(id).filter(|row| row.is_running())?.stage.as_ref()?.as_text()
}
