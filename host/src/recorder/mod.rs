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

mod books;
mod run;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use runcore::recorder::{Counters, MergeUpdate, Record};
use runcore::{Result, Text};
use serde::Deserialize;

#[doc(hidden)]
pub use run::OpenRun;
pub use run::RecordedRun;
pub use runcore::recorder::{Begin, Ending, Failure, Merge, Retry};

use crate::log::Rotation;
use crate::registry::{Recovery, RegistryOptions, Row, Transaction, locked};
use crate::spend::{PriceList, Prices};
use crate::{Context, EventLog, History, Ledger, Registry, now};
use books::Books;
pub(crate) use books::recovery_beside;

/// The settings of a [`Recorder`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Options {
    /// Prices for the calls that are recorded with no amount.
    pub prices: Prices,
    /// The list that prices a `usage`, in place of the built-in one.
    pub price_list: Option<PriceList>,
    /// When to rotate the log. By default it only grows.
    pub rotate: Option<Rotation>,
    /// How many ended runs of each role the index keeps. The default is 50. History is not affected.
    pub max_records: Option<usize>,
}

/// The records of a harness, which any number of processes may share. A clone is the same recorder.
#[derive(Clone)]
pub struct Recorder {
    registry: Registry,
    books: Arc<Books>,
    /// The runs that `close` may have to end.
    runs: Arc<Mutex<Vec<Arc<OpenRun>>>>,
    /// Shared by each `begin` and held alone by `close`, which thus meets no run that is half begun.
    gate: Arc<RwLock<()>>,
    recovered: Arc<[Row]>,
}

impl Recorder {
    /// Opens the records in a folder, making it if need be, and ends the runs whose owners have died.
    pub fn open(home: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::with_context(home, options, Context::default())
    }

    /// The same, on another disk or with other tuning.
    pub fn with_context(home: impl AsRef<Path>, options: Options, context: Context) -> Result<Self> {
        let registry_options = RegistryOptions { max_records: options.max_records, ..RegistryOptions::default() };
        let books = Arc::new(Books::new(home.as_ref(), options, &context)?);
        let shared = Arc::clone(&books);
        let recovery: Recovery = Arc::new(move |all, row| shared.recover(all, row));
        let registry = Registry::with_recovery(home.as_ref(), &registry_options, &context, recovery)?;
        books.create()?;
        let recorder = Self { registry, books, runs: Arc::default(), gate: Arc::default(), recovered: Arc::default() };
        Ok(Self { recovered: recorder.with_counters(|all, _| all.recover())?.into(), ..recorder })
    }

    /// Its registry.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Its log, which may take the harness's own events too.
    pub fn log(&self) -> &EventLog {
        &self.books.log
    }

    /// The history in its log.
    pub fn history(&self) -> &History {
        &self.books.history
    }

    /// Its ledger.
    pub fn ledger(&self) -> &Ledger {
        &self.books.ledger
    }

    /// The runs of dead owners that opening it ended.
    pub fn recovered(&self) -> &[Row] {
        &self.recovered
    }

    /// Starts a run, with the next number of its role.
    pub fn begin(&self, begin: &Begin) -> Result<RecordedRun> {
        self.begin_detached(begin).map(RecordedRun)
    }

    /// The same, for a host whose handles may be collected while their runs go on.
    #[doc(hidden)]
    pub fn begin_detached(&self, begin: &Begin) -> Result<Arc<OpenRun>> {
        self.registry.deferred().check_process()?;
        let _shared = self.gate.read().unwrap_or_else(PoisonError::into_inner);
        let (options, places) = (begin.options()?, self.books.places()?);
        let row = self.with_counters(|all, counters| {
            all.recover()?;
            all.begin(begin.role.clone(), &options, begin.notes(all.index(), counters, &places))
        })?;
        let record = Record::of(&row).expect("the row has just been given its notes");
        let run = Arc::new(OpenRun::start(record, self.registry.clone(), Arc::clone(&self.books))?);
        let mut runs = locked(&self.runs);
        runs.retain(|run| !run.is_over());
        runs.push(Arc::clone(&run));
        Ok(run)
    }

    /// One transaction on the index, with its counters. Lost ones are rebuilt from the log, outside the lock.
    fn with_counters<T>(&self, mut body: impl FnMut(&mut Transaction, &mut Counters) -> Result<T>) -> Result<T> {
        let mut rebuilt = None;
        loop {
            let done = self.registry.transact(|all| {
                let Some(mut counters) = Counters::of(all.index(), || rebuilt.clone()) else {
                    return Ok(None);
                };
                let answer = body(all, &mut counters)?;
                all.set_key(Counters::KEY, counters.to_value());
                Ok(Some(answer))
            })?;
            match done {
                Some(answer) => return Ok(answer),
                None => rebuilt = Some(self.books.counters()?),
            }
        }
    }

    /// Ends the runs whose owners have died, as their log says or else as `aborted`, and gives their rows.
    pub fn reconcile(&self) -> Result<Vec<Row>> {
        self.registry.transact(|all| all.recover())
    }

    /// The merges that have no final verdict, so that a restarted harness can go on with them.
    pub fn pending_merges(&self) -> Result<Vec<Merge>> {
        self.books.history.pending_merges()
    }

    /// Logs that a run's change has merged. Like the next two, it changes nothing after a final verdict.
    pub fn merge_done(&self, run_id: &Text) -> Result<Merge> {
        self.update_merge(run_id, &MergeUpdate::Done)
    }

    /// Logs that the latest attempt to merge a run's change has failed.
    pub fn merge_failed(&self, run_id: &Text, failure: Failure) -> Result<Merge> {
        self.update_merge(run_id, &MergeUpdate::Failed(failure))
    }

    /// Logs that a run's change is queued again.
    pub fn retry_merge(&self, run_id: &Text, retry: Retry) -> Result<Merge> {
        let merge = self.update_merge(run_id, &MergeUpdate::Retried(retry))?;
        // The retry is stamped a millisecond ahead, and its outcome must not be earlier.
        std::thread::sleep(Duration::from_millis(1));
        Ok(merge)
    }

    fn update_merge(&self, run_id: &Text, update: &MergeUpdate) -> Result<Merge> {
        // Under the lock, no other verdict can come between the look at the log and the line that follows from it.
        self.registry.exclusively(|| {
            let (lines, merge) = update.lines(run_id, self.books.history.merge_of(run_id)?, now())?;
            self.books.log_durably(&lines).map(|()| merge)
        })
    }

    /// Ends its running runs as cancelled, and closes its registry. Afterwards it can only be read.
    /// If this fails it can be called again.
    pub fn close(&self) -> Result<()> {
        self.registry.deferred().check_process()?;
        let _alone = self.gate.write().unwrap_or_else(PoisonError::into_inner);
        if self.registry.deferred().check_open().is_ok() {
            let runs = locked(&self.runs).clone();
            runs.iter().try_for_each(|run| run.end(Ending::closed()).map(drop))?;
        }
        self.registry.close()
    }
}
