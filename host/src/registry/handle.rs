//! The registry's public calls.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runcore::registry::{
    BeginOptions, CancelAnswer, Filter, RegistryOptions, Row, RunInfo, Selection, WaitOptions, Waited,
};
use runcore::{Error, ErrorCode, Result, Text};

use super::commit::Request;
use super::{Engine, Journal, OwnedRun, Pending, Reply, Run, Wait, Waiter, new_id};
use crate::backend::RunStore;
use crate::clock::now;

/// The runs of one home. Calls block, and a write is durable when it returns. A clone is the same registry.
///
/// Any call can fail with [`ErrorCode::Io`] or, if the index cannot be read as one, with [`ErrorCode::Corrupt`],
/// [`ErrorCode::Encoding`] or [`ErrorCode::TooLarge`]. A write can also fail with [`ErrorCode::LockTimeout`].
///
/// In a forked child every call fails with [`ErrorCode::Closed`], and dropping the handles leaves the parent's runs
/// alone.
#[derive(Clone)]
pub struct Registry(pub(crate) Arc<Engine>);

impl Registry {
    pub(crate) fn on_store(
        store: Arc<dyn RunStore>,
        options: &RegistryOptions,
        journal: Option<Arc<dyn Journal>>,
    ) -> Result<Self> {
        Engine::new(store, options, journal).map(Arc::new).map(Self)
    }

    /// Starts a run that this registry owns. If this fails, there is no run.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::Busy`] if `max_concurrent` runs of the kind are alive, [`ErrorCode::InvalidArgument`] for an option
    /// that is out of range, and [`ErrorCode::Closed`] after [`Registry::close`].
    pub fn begin(&self, kind: impl Into<Text>, options: &BeginOptions) -> Result<Run> {
        let (run, stored) = self.queue_begin(kind.into(), options)?;
        stored.wait().map(|()| Run(run))
    }

    /// The runs in the index, newest start first. This never writes or waits for a lock.
    ///
    /// # Errors
    ///
    /// If the index cannot be read.
    pub fn list(&self, filter: &Filter) -> Result<Vec<RunInfo>> {
        let (index, mut owners) = self.0.survey(|_| true)?;
        let mut runs = index.list(filter, |row| owners.liveness(row), now());
        self.0.note_last_calls(&mut runs);
        Ok(runs)
    }

    /// The run with this id. A recorded run is found however old it is. This never writes or waits for a lock.
    ///
    /// # Errors
    ///
    /// If the index or the log cannot be read.
    pub fn find(&self, id: impl Into<Text>) -> Result<Option<RunInfo>> {
        let mut found = self.0.find(&id.into())?;
        self.0.note_last_calls(&mut found);
        Ok(found)
    }

    /// Waits until anybody's run has ended or its owner has died.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::UnknownRun`] if there is no such run, and [`ErrorCode::Interrupted`] on [`Registry::interrupt`].
    pub fn wait(&self, id: impl Into<Text>, options: &WaitOptions) -> Result<Waited> {
        let id = id.into();
        let started = Instant::now();
        let interrupts = self.0.interrupts();
        let mut waiter = self.waiter();
        loop {
            let pause = options.pause(started.elapsed());
            let wait = Wait { id: id.clone(), is_due: pause.is_none() };
            if let Some(answer) = waiter.look(&[wait])?.pop().flatten() {
                return answer;
            }
            self.0.store.pause(pause.unwrap_or_default());
            if self.0.interrupts() != interrupts {
                return Err(self.0.error(ErrorCode::Interrupted, format!("the wait for run {id} was interrupted")));
            }
        }
    }

    /// Asks the owner of a run, in whatever process, to stop it. The request reaches its descendants too, unless they
    /// are detached.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::Closed`] after [`Registry::close`].
    pub fn cancel(&self, id: impl Into<Text>) -> Result<CancelAnswer> {
        self.queue_cancel(id.into())?.wait()
    }

    /// Marks runs as made obsolete by something later, and counts those that had no mark. It stops none of them.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::InvalidArgument`] if the selection has neither ids nor a kind, and [`ErrorCode::Closed`] after
    /// [`Registry::close`].
    pub fn supersede(&self, selection: &Selection) -> Result<usize> {
        self.queue_supersede(selection.clone())?.wait()
    }

    /// Ends this registry's running runs as cancelled, and frees its caches and descriptors. Afterwards it can only
    /// read. Closing a Recorder's registry closes the Recorder.
    ///
    /// # Errors
    ///
    /// If the ends cannot be stored. It can then be called again.
    pub fn close(&self) -> Result<()> {
        self.queue_close()?.wait()
    }

    /// Makes every call that is now waiting, for a run or for the lock, fail with [`ErrorCode::Interrupted`]. It is
    /// safe in a signal handler.
    pub fn interrupt(&self) {
        self.0.interrupt();
    }

    /// What has gone wrong since the last call without failing a call: a damaged index that a write set aside, rows
    /// that a read left out, a run that somebody else had ended, or a call with no price under a budget.
    pub fn take_warnings(&self) -> Vec<Error> {
        if self.0.check_process().is_err() {
            return Vec::new();
        }
        let mut warnings = self.0.store.take_warnings();
        warnings.append(&mut self.0.memory().warnings);
        warnings
    }
}

/// The same calls without their waiting, for a host with an event loop.
#[doc(hidden)]
impl Registry {
    /// See [`Registry::begin`]. The run exists once the write has succeeded.
    pub fn queue_begin(&self, kind: Text, options: &BeginOptions) -> Result<(OwnedRun, Pending<()>)> {
        let mut row = Box::new(Row::begin(new_id(), kind, options, now())?);
        let watch = self.0.claim(&mut row, options.timeout)?;
        let run = OwnedRun { engine: self.0.clone(), watch: watch.clone() };
        let max_concurrent = options.max_concurrent;
        let stored = self.queue(Reply::drafted(()), |reply| Request::Begin { row, max_concurrent, watch, reply })?;
        Ok((run, stored))
    }

    /// See [`Registry::cancel`].
    pub fn queue_cancel(&self, id: Text) -> Result<Pending<CancelAnswer>> {
        self.queue(Reply::new(), |reply| Request::Cancel { id, reply })
    }

    /// See [`Registry::supersede`].
    pub fn queue_supersede(&self, selection: Selection) -> Result<Pending<usize>> {
        selection.check()?;
        self.queue(Reply::new(), |reply| Request::Supersede { selection, reply })
    }

    fn queue<T>(&self, reply: Reply<T>, request: impl FnOnce(Reply<T>) -> Request) -> Result<Pending<T>> {
        self.0.open_memory()?.requests.push(Arc::new(request(reply.clone())));
        Ok(Pending::new(&self.0, reply))
    }

    /// Refuses new runs, and asks the open ones to stop. A recorded run takes spend until the close is queued.
    pub fn start_closing(&self) -> Result<()> {
        self.0.check_process()?;
        let mut memory = self.0.memory();
        memory.is_closed = true;
        memory.cancel_owned_runs();
        Ok(())
    }

    /// See [`Registry::close`].
    pub fn queue_close(&self) -> Result<Pending<()>> {
        self.start_closing()?;
        let reply = Reply::drafted(());
        self.0.memory().requests.push(Arc::new(Request::Close(reply.clone())));
        Ok(Pending::new(&self.0, reply))
    }

    /// Makes one attempt to serve the queued writes. If the lock is taken, this says when to try again.
    pub fn commit(&self) -> Result<Option<Duration>> {
        self.0.check_process()?;
        Ok(self.0.commit(&mut self.0.turn()))
    }

    /// Finds out which of this registry's runs should stop.
    pub fn look_for_stops(&self) -> Result<()> {
        self.0.look_for_stops()
    }

    /// A way to wait for many runs with one look.
    pub fn waiter(&self) -> Waiter {
        Waiter::new(self.0.clone())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.0.store).finish()
    }
}
