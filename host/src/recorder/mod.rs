//! One record of each run, from its start to its verdict and cost: a registry, a log and a ledger in one folder.
//!
//! ```
//! use runcore_host::recorder::{Begin, Ending, Options, Recorder};
//! use serde_json::json;
//!
//! # let home = tempfile::tempdir()?;
//! let recorder = Recorder::open(&home, Options::default())?;
//! let run = recorder.begin(&Begin::of("feature"))?;
//! run.spend(&json!({ "model": "large", "tokens": { "input": 1200 }, "cost": 0.25 }))?;
//! if let Some(merge) = run.end(Ending::with_commit("c0ffee"))? {
//!     recorder.merge_done(&merge.run_id)?;
//! }
//! let row = &recorder.history().rows(&Default::default())?.rows[0];
//! assert_eq!((row.result.clone(), row.cost_usd), (Some("changed".into()), Some(0.25)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod budgets;
mod describe;
mod follow;
mod indexing;
mod journal;
mod open;
mod open_run;
mod queued;
mod run;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use run::{Attached, RecordedRun};
#[doc(hidden)]
pub use run::{Begun, OwnedRecord};
pub use runcore::history::Merge;
#[doc(hidden)]
pub use runcore::recorder::MergeUpdate;
pub use runcore::recorder::{Begin, Description, Ending, Failure, MergeAttempt, Retry, RunSpend, RunSummary, Stage};
use runcore::recorder::{Record, checked_budget};
use runcore::{ErrorCode, Result, Text};
use serde::Deserialize;

use crate::log::Rotation;
use crate::registry::{Engine, Pending, RegistryOptions, Reply, Row, new_id};
use crate::spend::{PriceList, Prices};
use crate::{EventLog, History, Ledger, Registry, now};
use batch::{BeginRequest, Request};
pub(crate) use journal::Role;
use journal::RunJournal;
pub(crate) use open::backend_of;

/// The settings of a [`Recorder`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Options {
    /// Prices for the calls that are recorded with no amount.
    pub prices: Prices,
    /// The list that prices a `usage`, in place of the built-in one.
    pub price_list: Option<PriceList>,
    /// The dollars that all calls of one day may cost. Once they are spent, this recorder's runs are asked to stop and
    /// it begins no more.
    pub daily_budget_usd: Option<f64>,
    /// The IANA name of the zone in which that day is cut. The default is the local zone.
    pub time_zone: Option<String>,
    /// When to rotate the log. By default it only grows.
    pub rotate: Option<Rotation>,
    /// How many ended runs of each role the index keeps. The default is 50. History is not affected.
    pub max_records: Option<usize>,
    /// How long a write waits for one holder of the index's lock. The default is 10 seconds.
    #[serde(rename = "lockTimeoutMs", deserialize_with = "runcore::registry::milliseconds")]
    pub lock_timeout: Option<Duration>,
    /// On a database, how long an owner may be without a connection before it is taken for dead. By default this
    /// recorder asks for 30 seconds, and gives other owners what they asked for.
    #[serde(rename = "graceMs", deserialize_with = "runcore::registry::milliseconds")]
    pub grace: Option<Duration>,
}

impl Options {
    fn registry(&self) -> RegistryOptions {
        RegistryOptions { max_records: self.max_records, lock_timeout: self.lock_timeout }
    }

    /// Refuses a wrong limit before any file is made.
    fn check(&self) -> Result<()> {
        self.registry().cap()?;
        self.time_zone.as_deref().map(crate::zone).transpose()?;
        checked_budget("dailyBudgetUsd", self.daily_budget_usd).map(drop)
    }
}

/// The records of a harness, which any number of processes may share. A clone is the same recorder.
///
/// Its calls can fail as those of a [`Registry`] do. Those that write also fail with [`ErrorCode::Closed`] after
/// [`Recorder::close`].
#[derive(Clone)]
pub struct Recorder {
    registry: Registry,
    journal: Arc<RunJournal>,
    recovered: Arc<[Row]>,
}

impl Recorder {
    /// Its registry.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Its log, which may take the harness's own events too.
    pub fn log(&self) -> &EventLog {
        &self.journal.log
    }

    /// The history in its log.
    pub fn history(&self) -> &History {
        &self.journal.history
    }

    /// Its ledger.
    pub fn ledger(&self) -> &Ledger {
        &self.journal.ledger
    }

    /// The runs of dead owners that opening it ended.
    pub fn recovered(&self) -> &[Row] {
        &self.recovered
    }

    /// Starts a run, with the next number of its role.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::OverBudget`] if the daily budget or an ancestor's is spent, and [`ErrorCode::Busy`] if
    /// `max_concurrent` runs of the role are alive. Neither leaves a trace. [`ErrorCode::InvalidArgument`] names an
    /// option that is out of range.
    pub fn begin(&self, begin: &Begin) -> Result<RecordedRun> {
        let begun = self.queue_begin(begin.clone())?.wait()?;
        Ok(RecordedRun(OwnedRecord::new(self, begun)))
    }

    /// A way to record stages and calls for a run that some other handle or process owns.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::UnknownRun`] if no Recorder began a run with this id.
    pub fn attach(&self, run_id: impl Into<Text>) -> Result<Attached> {
        let id = run_id.into();
        let engine = self.engine();
        let record = engine.row(&*engine.read()?, &id)?.as_ref().and_then(Record::of);
        Ok(Attached { recorder: self.clone(), record: record.ok_or_else(|| self.unknown_run(&id))? })
    }

    /// Ends the runs whose owners have died, as their log says or else as `aborted`, and gives their rows.
    ///
    /// # Errors
    ///
    /// If the records cannot be read or written.
    pub fn reconcile(&self) -> Result<Vec<Row>> {
        self.queue_reconcile()?.wait()
    }

    /// The merges that have no final verdict, so that a restarted harness can go on with them.
    ///
    /// # Errors
    ///
    /// If the log cannot be read.
    pub fn pending_merges(&self) -> Result<Vec<Merge>> {
        self.journal.warn_of_unread_archives(self.engine())?;
        self.history().pending_merges()
    }

    /// Logs that a run's change has merged. Like the next two, it changes nothing after a final verdict.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::UnknownRun`] if the log has no merge of this run.
    pub fn merge_done(&self, run_id: impl Into<Text>) -> Result<Merge> {
        self.queue_merge_update(run_id.into(), MergeUpdate::Done)?.wait()
    }

    /// Logs that the latest attempt to merge a run's change has failed.
    ///
    /// # Errors
    ///
    /// As [`Recorder::merge_done`], and [`ErrorCode::InvalidArgument`] if a failure that is not final has no reason.
    pub fn merge_failed(&self, run_id: impl Into<Text>, failure: Failure) -> Result<Merge> {
        self.queue_merge_update(run_id.into(), MergeUpdate::Failed(failure))?.wait()
    }

    /// Logs that a run's change is queued again.
    ///
    /// # Errors
    ///
    /// As [`Recorder::merge_done`].
    pub fn retry_merge(&self, run_id: impl Into<Text>, retry: Retry) -> Result<Merge> {
        self.queue_merge_update(run_id.into(), MergeUpdate::Retried(retry))?.wait()
    }

    /// Ends its running runs as cancelled, and frees its caches and descriptors. Later runs and verdicts are refused.
    ///
    /// # Errors
    ///
    /// If the ends cannot be stored. It can then be called again.
    pub fn close(&self) -> Result<()> {
        self.registry.close()
    }

    /// Brings the index up to date with the log, and drops those of these runs that have ended.
    pub(crate) fn forget_runs(&self, ids: &[Text]) -> Result<()> {
        self.queue(|reply| Request::Forget { ids: ids.to_vec(), reply })?.wait()
    }

    fn engine(&self) -> &Arc<Engine> {
        &self.registry.0
    }

    fn unknown_run(&self, id: &Text) -> runcore::Error {
        self.engine().error(ErrorCode::UnknownRun, format!("there is no recorded run {id}"))
    }

    fn queue<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<Pending<T>> {
        let reply = Reply::new();
        self.engine().while_open(|| self.journal.request(request(reply.clone())))?;
        Ok(Pending::new(self.engine(), reply))
    }

    fn queue_stage_line(&self, line: &[u8]) -> Pending<()> {
        let reply = Reply::new();
        let mut queue = self.journal.queue();
        queue.stages.extend_from_slice(line);
        queue.requests.push(Arc::new(Request::Stage(reply.clone())));
        Pending::new(self.engine(), reply)
    }
}

/// The same calls without their waiting, for a host with an event loop.
#[doc(hidden)]
impl Recorder {
    /// The reconciling that [`Recorder::open`] does.
    pub fn queue_opening(&self) -> Result<Pending<Vec<Row>>> {
        self.queue(|reply| Request::Recover { is_opening: true, reply })
    }

    /// See [`Recorder::reconcile`].
    pub fn queue_reconcile(&self) -> Result<Pending<Vec<Row>>> {
        self.queue(|reply| Request::Recover { is_opening: false, reply })
    }

    /// See [`Recorder::begin`].
    pub fn queue_begin(&self, begin: Begin) -> Result<Pending<Begun>> {
        let mut row = begin.row(new_id(), now())?;
        let watch = self.engine().claim(&mut row, begin.timeout)?;
        self.queue(|reply| Request::Begin(Box::new(BeginRequest { begin, row, watch, reply })))
    }

    /// See [`Recorder::merge_done`].
    pub fn queue_merge_update(&self, run_id: Text, update: MergeUpdate) -> Result<Pending<Merge>> {
        self.queue(|reply| Request::Merge { run_id, update, reply })
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Recorder").field(&self.engine().store).finish()
    }
}
