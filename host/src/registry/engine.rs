//! What a registry and its runs share: their memory, their lease, and their view of the index.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use runcore::hash::OrderedMap;
use runcore::registry::{Index, Liveness, Owned, ProcessIdentity, RegistryOptions, Row, RunInfo, StopReason, Stops};
use runcore::{Error, ErrorCode, Result, Text};

use super::LockWait;
use super::commit::Request;
use super::watch::Phase;
use super::{Journal, LivenessCache, Watch};
use crate::backend::{Lease, RunStore};
use crate::clock::now;
use crate::mutex::locked;
use crate::process;

pub(crate) struct Engine {
    /// The process that made it. In a forked child, its mutexes may be held by threads that no longer exist.
    pid: u32,
    identity: OnceLock<ProcessIdentity>,
    owner_name: String,
    pub(super) cap: usize,
    /// How long a write waits for one holder of the index's lock.
    pub(super) patience: Duration,
    pub(crate) store: Arc<dyn RunStore>,
    pub(super) journal: Option<Arc<dyn Journal>>,
    /// Held for one attempt at a commit.
    pub(super) turn: Mutex<LockWait>,
    /// Never held across I/O.
    memory: Mutex<Memory>,
    /// From the first run until the registry is closed.
    lease: Mutex<Option<Box<dyn Lease>>>,
    interrupts: AtomicU64,
}

#[derive(Default)]
pub(super) struct Memory {
    /// The rows of its runs that no log has. For these, memory is the truth.
    pub owned: Owned,
    /// How many changes `owned` has had.
    pub changes: u64,
    /// How many of them are durable.
    pub saved: u64,
    /// Every run of this registry's whose end has not been stored, with or without a log.
    pub watches: OrderedMap<Text, Arc<Watch>>,
    /// The calls that wait for a commit.
    pub requests: Vec<Arc<Request>>,
    pub is_closed: bool,
    pub warnings: Vec<Error>,
    /// What the last read had to say about rows that it left out, so that it is said once.
    unread_rows: Option<String>,
}

impl Memory {
    pub(super) fn cancel_owned_runs(&mut self) {
        for watch in self.watches.values().filter(|watch| self.owned.get(&watch.id).is_some()) {
            watch.note_ending();
        }
        self.changes += self.owned.close(now());
    }
}

impl Engine {
    pub(super) fn new(
        store: Arc<dyn RunStore>,
        options: &RegistryOptions,
        journal: Option<Arc<dyn Journal>>,
    ) -> Result<Self> {
        Ok(Self {
            pid: std::process::id(),
            identity: OnceLock::new(),
            owner_name: uuid::Uuid::new_v4().simple().to_string(),
            cap: options.cap()?,
            patience: options.patience(),
            store,
            journal,
            turn: Mutex::default(),
            memory: Mutex::default(),
            lease: Mutex::default(),
            interrupts: AtomicU64::new(0),
        })
    }

    fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Every call passes this before it takes a mutex.
    pub(crate) fn check_process(&self) -> Result<()> {
        if self.is_inherited() {
            return Err(self.error(ErrorCode::Closed, "this registry belongs to the process that this one forked from"));
        }
        Ok(())
    }

    /// The same, for a call that a closed registry refuses.
    pub(crate) fn check_open(&self) -> Result<()> {
        self.while_open(|| ())
    }

    /// Queues a write, which thus either precedes a close or is refused. `queue` must not use the memory.
    pub(crate) fn while_open<T>(&self, queue: impl FnOnce() -> T) -> Result<T> {
        self.open_memory().map(|_held| queue())
    }

    pub(super) fn open_memory(&self) -> Result<MutexGuard<'_, Memory>> {
        self.check_process()?;
        let memory = self.memory();
        if memory.is_closed { Err(self.error(ErrorCode::Closed, "this registry has been closed")) } else { Ok(memory) }
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.memory)
    }

    pub(super) fn turn(&self) -> MutexGuard<'_, LockWait> {
        locked(&self.turn)
    }

    pub(crate) fn error(&self, code: ErrorCode, problem: impl AsRef<str>) -> Error {
        Error::in_file(code, self.store.name(), problem)
    }

    pub(crate) fn warn(&self, warning: Error) {
        /// A host that never takes its warnings must not leak them.
        const MOST_WARNINGS: usize = 1000;
        let mut memory = self.memory();
        if memory.warnings.len() < MOST_WARNINGS {
            memory.warnings.push(warning);
        }
    }

    pub(super) fn interrupt(&self) {
        self.interrupts.fetch_add(1, Ordering::Relaxed);
    }

    /// A wait is interrupted if this has changed since it began.
    pub(super) fn interrupts(&self) -> u64 {
        self.interrupts.load(Ordering::Relaxed)
    }

    /// Makes a new row ours, and starts its time budget.
    pub(crate) fn claim(&self, row: &mut Row, timeout: Option<Duration>) -> Result<Arc<Watch>> {
        self.check_process()?;
        row.set_owner(self.pid, self.identity.get_or_init(process::own_identity), Some(&self.owner_name));
        Ok(Arc::new(Watch::new(row.id.clone(), timeout)))
    }

    /// Whether this registry began a row.
    pub(crate) fn owns(&self, row: &Row) -> bool {
        row.owner_lock() == Some(&self.owner_name)
    }

    /// Starts to look out for a run that a commit is about to store, and shows that its owner is alive.
    pub(crate) fn admit(&self, watch: &Arc<Watch>, index: &Index) -> Result<()> {
        let mut lease = locked(&self.lease);
        if lease.is_none() {
            *lease = Some(self.store.enrol(&self.owner_name, index)?);
        }
        self.memory().watches.insert(watch.id.clone(), watch.clone());
        Ok(())
    }

    /// Stops looking out for a run.
    pub(crate) fn forget(&self, id: &Text) {
        self.memory().watches.swap_remove(id);
    }

    /// Whether we have a lease that others can see, so that nobody takes us for dead.
    pub(crate) fn renew_lease(&self) -> Result<bool> {
        locked(&self.lease).as_mut().map_or(Ok(false), |lease| lease.renew())
    }

    /// Within an update, replaces a lease that has been lost. Says whether this registry has ever begun a run.
    pub(super) fn restore_lease(&self, index: &Index) -> Result<bool> {
        let mut held = locked(&self.lease);
        let Some(lease) = held.as_mut() else { return Ok(false) };
        if !lease.renew()? {
            *lease = self.store.enrol(&self.owner_name, index)?;
        }
        Ok(true)
    }

    pub(super) fn release_lease(&self) {
        let Some(lease) = locked(&self.lease).take() else { return };
        let memory = self.memory();
        let has_running_rows = memory.saved < memory.changes || !memory.watches.is_empty();
        drop(memory);
        lease.release(has_running_rows);
    }

    /// A round of questions about owners. This registry knows that it is alive itself.
    pub(crate) fn owners(&self) -> LivenessCache<'_> {
        let is_enrolled = locked(&self.lease).is_some();
        LivenessCache::new(move |row| match row.owner_lock() {
            Some(name) if is_enrolled && name == self.owner_name => Liveness::Alive,
            _ => self.store.liveness(row),
        })
    }

    /// The index, with what the log has said since it was stored.
    pub(crate) fn read(&self) -> Result<Arc<Index>> {
        self.check_process()?;
        let stored = self.store.read()?;
        let note = stored.note_on_unread_rows();
        if std::mem::replace(&mut self.memory().unread_rows, note.clone()) != note
            && let Some(note) = note
        {
            self.warn(self.error(ErrorCode::Corrupt, note));
        }
        match &self.journal {
            Some(journal) => journal.view(stored),
            None => Ok(stored),
        }
    }

    /// The index, and what became of the owners of the running rows that `matter`.
    pub(super) fn survey(&self, matter: impl Fn(&Row) -> bool) -> Result<(Arc<Index>, LivenessCache<'_>)> {
        self.check_process()?;
        let mut owners = self.owners();
        loop {
            // An owner may settle and exit between our read and our look at it, so a death calls for a new read.
            let index = self.read()?;
            if !owners.finds_a_new_death(index.running().filter(|row| matter(row))) {
                return Ok((index, owners));
            }
        }
    }

    /// A run's row: from this index, or else from the log.
    pub(crate) fn row(&self, index: &Index, id: &Text) -> Result<Option<Row>> {
        match (index.get(id), &self.journal) {
            (None, Some(journal)) => journal.find(index, id),
            (row, _) => Ok(row.cloned()),
        }
    }

    /// Counts their last calls as signs of life, for those of these runs that are recorded and stored as running.
    pub(super) fn note_last_calls<'a>(&self, runs: impl IntoIterator<Item = &'a mut RunInfo>) {
        let runs = Vec::from_iter(runs.into_iter().filter(|run| run.owner.is_some() && run.row.is_recorded()));
        let Some(journal) = self.journal.as_ref().filter(|_| !runs.is_empty()) else { return };
        let ids = Vec::from_iter(runs.iter().map(|run| run.row.id.clone()));
        // A ledger that cannot be read is no reason to hide the runs.
        for (run, time) in runs.into_iter().zip(journal.last_calls(&ids).unwrap_or_default()) {
            run.note_last_call(time, now());
        }
    }

    pub(super) fn find(&self, id: &Text) -> Result<Option<RunInfo>> {
        let (index, mut owners) = self.survey(|row| row.id == *id)?;
        Ok(self.row(&index, id)?.map(|row| RunInfo::new(&row, |row| owners.liveness(row), now())))
    }

    /// Why runs of this index should stop. Our own time budgets go by the time that has passed, not by the clock.
    pub(crate) fn stops<'a>(&self, index: &'a Index) -> Stops<'a, impl Fn(&Row) -> bool + use<>> {
        let watches = self.memory().watches.clone();
        let now = now();
        Stops::new(index, move |row: &Row| match watches.get(&row.id) {
            Some(watch) => watch.is_overdue() || watch.stop_reason() == Some(StopReason::TimedOut),
            None => row.is_overdue(now),
        })
    }

    /// Tells our runs what an index says about them. Gives those that it lacks although they were stored.
    pub(super) fn note_stops(&self, index: &Index) -> Vec<Arc<Watch>> {
        let watches = Vec::from_iter(self.memory().watches.values().cloned());
        let mut stops = self.stops(index);
        let mut missing = Vec::new();
        for watch in watches {
            match index.get(&watch.id) {
                Some(row) if row.is_running() => {
                    watch.note_stored();
                    watch.follow_stage(row);
                    if let Some(reason) = stops.of(row) {
                        watch.stop(reason);
                    }
                }
                Some(_) => watch.stop(StopReason::Fenced),
                None if watch.phase() == Phase::Running => missing.push(watch),
                None => {}
            }
        }
        missing
    }

    /// An owner's regular look: for cancel requests, stopped ancestors, spent budgets and verdicts against it.
    pub(crate) fn look_for_stops(&self) -> Result<()> {
        let index = self.read()?;
        for watch in self.note_stops(&index) {
            if watch.stop_reason().is_none() && self.row(&index, &watch.id)?.is_some_and(|row| !row.is_running()) {
                watch.stop(StopReason::Fenced);
            }
        }
        if let Some(journal) = &self.journal {
            journal.check_budgets()?;
            if journal.is_index_stale() {
                self.commit_if_idle();
            }
        }
        self.renew_lease().map(drop)
    }

    /// Why a run should stop, going by the clock and what has been found so far.
    pub(crate) fn known_stop(&self, watch: &Watch) -> Result<Option<StopReason>> {
        self.check_process()?;
        Ok(watch.stop_reason().or_else(|| self.memory().is_closed.then_some(StopReason::Cancelled)))
    }

    /// The same after a look, unless a reason is already known.
    pub(crate) fn stop_reason(&self, watch: &Watch) -> Result<Option<StopReason>> {
        if self.known_stop(watch)?.is_none() {
            self.look_for_stops()?;
        }
        self.known_stop(watch)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if !self.is_inherited() {
            return self.release_lease();
        }
        // A forked child only closes its copy of the lease. All else may have been copied in the middle of a change.
        std::mem::forget(std::mem::take(&mut self.memory));
        std::mem::forget(self.store.clone());
        std::mem::forget(self.journal.clone());
    }
}
