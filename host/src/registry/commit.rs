//! The one write cycle. Every call that writes queues a request, and a commit serves all that are waiting:
//!
//! 1. The journal does what needs no lock, such as long scans.
//! 2. In the store's exclusive section, the journal brings the index up to date and logs its changes, this registry's
//!    own rows are laid over it, the requests are applied, orphans are ended and the cap is applied.
//! 3. Once that is stored, memory follows and the callers get their answers.
//!
//! An attempt waits only briefly for the lock. Whoever made it sleeps and tries again, so no thread of a host's pool
//! is held by another process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use runcore::registry::{CancelAnswer, Index, Outcome, Row, Selection, check_concurrency};
use runcore::{Error, Result, Text};

use super::{Applied, Batch, Engine, LockWait, Reply, Transaction, Watch};
use crate::backend::{Edit, Save};
use crate::clock::now;

/// A call that waits for a commit.
pub(super) enum Request {
    Begin {
        row: Box<Row>,
        max_concurrent: Option<usize>,
        watch: Arc<Watch>,
        reply: Reply<()>,
    },
    /// For a change that has been made in memory.
    Save(Reply<()>),
    Cancel {
        id: Text,
        reply: Reply<CancelAnswer>,
    },
    Supersede {
        selection: Selection,
        reply: Reply<usize>,
    },
    Close(Reply<()>),
}

impl Request {
    fn is_answered(&self) -> bool {
        match self {
            Self::Begin { reply, .. } | Self::Save(reply) | Self::Close(reply) => reply.is_answered(),
            Self::Cancel { reply, .. } => reply.is_answered(),
            Self::Supersede { reply, .. } => reply.is_answered(),
        }
    }

    fn conclude(&self, outcome: &Result<Option<Index>>) {
        match self {
            Self::Begin { reply, .. } | Self::Save(reply) | Self::Close(reply) => reply.conclude(outcome),
            Self::Cancel { reply, .. } => reply.conclude(outcome),
            Self::Supersede { reply, .. } => reply.conclude(outcome),
        }
    }
}

/// One attempt at a commit.
struct Commit<'a> {
    engine: &'a Engine,
    requests: Vec<Arc<Request>>,
    batch: Option<Box<dyn Batch + 'a>>,
    is_closing: bool,
    /// The new rows that it has put into the index.
    begun: Vec<Row>,
    /// The memory's count of changes, and the rows that it can do without, when it was laid over the index.
    carries: u64,
    superfluous: Vec<Text>,
}

impl Engine {
    /// Makes one attempt to serve every waiting call. If the lock is taken, this says when to try again.
    pub(super) fn commit(&self, wait: &mut LockWait) -> Option<Duration> {
        let patience = wait.patience(self.patience);
        let mut commit = Commit::new(self);
        let outcome = catch_unwind(AssertUnwindSafe(|| commit.write(patience)))
            .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        if let Some(pause) = wait.pause_after(outcome.as_ref().err(), self.patience) {
            if let Some(batch) = commit.batch {
                batch.postpone();
            }
            return Some(pause);
        }
        commit.conclude(&outcome);
        None
    }

    /// Makes one attempt, unless another thread is making one.
    pub(super) fn commit_if_idle(&self) {
        if let Ok(mut turn) = self.turn.try_lock() {
            self.commit(&mut turn);
        }
    }
}

impl<'a> Commit<'a> {
    fn new(engine: &'a Engine) -> Self {
        let mut memory = engine.memory();
        memory.requests.retain(|request| !request.is_answered());
        let requests = memory.requests.clone();
        let is_closing = requests.iter().any(|request| matches!(**request, Request::Close(_)));
        if is_closing {
            memory.cancel_owned_runs();
        }
        let carries = memory.saved;
        drop(memory);
        Self { engine, requests, batch: None, is_closing, begun: Vec::new(), carries, superfluous: Vec::new() }
    }

    /// Gives the index as it was before the cap was applied, unless there was no need to read it.
    fn write(&mut self, patience: Duration) -> Result<Option<Index>> {
        let engine = self.engine;
        let has_requests = self.prepare_requests();
        self.batch = engine.journal.as_ref().map(|journal| journal.batch(engine, self.is_closing));
        loop {
            let has_batch = self.batch.as_mut().map_or(Ok(false), |batch| batch.prepare())?;
            if !has_requests && !has_batch {
                return Ok(None);
            }
            let mut edited = None;
            engine.store.update(patience, &mut |index| {
                edited = None;
                let stored = index.clone();
                let Applied::Done(mut edit) = self.edit(&stored, index, has_requests)? else {
                    return Ok(Save::No.into());
                };
                edited = Some(index.clone());
                // Whoever only looks must not drop what an owner's larger cap keeps.
                if edit.save != Save::No && engine.restore_lease(&stored)? {
                    edit.lines.extend(self.apply_cap(&stored, index));
                }
                Ok(edit)
            })?;
            if edited.is_some() {
                return Ok(edited);
            }
        }
    }

    /// Gives the lines that the journal has for the rows that go.
    fn apply_cap(&self, stored: &Index, index: &mut Index) -> Vec<u8> {
        let engine = self.engine;
        let untrimmed = index.clone();
        let dropped = index.trim(engine.cap, now(), || engine.store.awaited());
        // An owner lays its rows over the index again, but they leave the stored one only once.
        let evicted = dropped.iter().filter(|id| stored.get(id).is_some());
        let rows = Vec::from_iter(evicted.filter_map(|id| untrimmed.get(id)));
        engine.journal.as_ref().map_or_else(Vec::new, |journal| journal.eviction_lines(index, &rows))
    }

    /// Answers the requests that need no write, and says whether there is anything to write.
    fn prepare_requests(&self) -> bool {
        let memory = self.engine.memory();
        let mut is_needed = memory.saved < memory.changes;
        drop(memory);
        for request in &self.requests {
            is_needed |= match &**request {
                Request::Begin { .. } | Request::Supersede { .. } => true,
                Request::Save(_) | Request::Close(_) => false,
                Request::Cancel { id, reply } => {
                    match self.answer_without_write(id) {
                        Ok(CancelAnswer::Requested) => {}
                        answer => reply.answer(answer),
                    }
                    !reply.is_answered()
                }
            };
        }
        is_needed
    }

    /// The answer to a cancel, going by a read. A recorded run whose owner is dead is recovered by this commit.
    fn answer_without_write(&self, id: &Text) -> Result<CancelAnswer> {
        let found = self.engine.find(id)?;
        if let Some(journal) = &self.engine.journal
            && found.as_ref().is_some_and(|run| run.awaits_recovery())
        {
            journal.request_recovery();
            return Ok(CancelAnswer::Requested);
        }
        Ok(CancelAnswer::for_row(found.as_ref().map(|run| &run.row)))
    }

    fn edit(&mut self, stored: &Index, index: &mut Index, has_requests: bool) -> Result<Applied> {
        let engine = self.engine;
        let mut transaction = Transaction { stored, index, owners: engine.owners() };
        let mut save = self.lay_over(transaction.index);
        let logged = match &mut self.batch {
            Some(batch) => batch.apply(&mut transaction, has_requests)?,
            None => Applied::Done(Save::No.into()),
        };
        let Applied::Done(logged) = logged else { return Ok(Applied::Unprepared) };
        let orphans = transaction.index.orphans(|row| transaction.owners.liveness(row));
        transaction.index.end_orphans(&orphans, now());
        self.begun.clear();
        for request in self.requests.clone().iter().filter(|request| !request.is_answered()) {
            save = save.max(self.apply(request, &mut transaction)?);
        }
        if transaction.index.changed_since(stored).next().is_some() {
            save = save.max(Save::Atomically);
        }
        let mut lines = logged.lines;
        if let Some(journal) = &engine.journal {
            lines.extend(journal.link_lines(transaction.index, &Vec::from_iter(&self.begun)));
        }
        Ok(Applied::Done(Edit { save: save.max(logged.save), lines }))
    }

    fn lay_over(&mut self, index: &mut Index) -> Save {
        let mut guard = self.engine.memory();
        let memory = &mut *guard;
        for id in memory.watches.keys() {
            memory.owned.accept_stored_end(id, index);
        }
        memory.owned.lay_over(index);
        self.carries = memory.changes;
        self.superfluous = memory.owned.spent(self.engine.cap);
        if memory.saved < memory.changes { Save::Durably } else { Save::No }
    }

    fn apply(&mut self, request: &Request, transaction: &mut Transaction) -> Result<Save> {
        let Transaction { stored, index, owners } = transaction;
        match request {
            Request::Save(_) | Request::Close(_) => return Ok(Save::No),
            Request::Begin { row, max_concurrent, watch, reply } => {
                if let Some(limit) = *max_concurrent
                    && let Err(busy) = check_concurrency(row, limit, index.rows(), |row| owners.liveness(row))
                {
                    reply.answer(Err(busy));
                    return Ok(Save::No);
                }
                self.engine.admit(watch, stored)?;
                let mut row = Row::clone(row);
                if self.is_closing {
                    watch.note_ending();
                    row.end(&Outcome::closed(), now());
                }
                index.put(row.clone());
                self.begun.push(row);
            }
            Request::Cancel { id, reply } => reply.draft(Ok(index.request_cancel(id, now()))),
            Request::Supersede { selection, reply } => reply.draft(Ok(index.supersede(selection, now()).len())),
        }
        Ok(Save::Durably)
    }

    fn conclude(mut self, outcome: &Result<Option<Index>>) {
        let engine = self.engine;
        match outcome {
            Ok(Some(index)) => self.follow(index),
            Ok(None) => {}
            Err(_) => self.withdraw_begun(),
        }
        if let Some(batch) = self.batch {
            batch.conclude(outcome);
        }
        if self.is_closing && outcome.is_ok() {
            engine.release_lease();
            engine.store.release_memory();
            if let Some(journal) = &engine.journal {
                journal.release_memory();
            }
        }
        for request in &self.requests {
            request.conclude(outcome);
        }
        engine.memory().requests.retain(|request| !request.is_answered());
    }

    /// Brings memory up to date with what was stored.
    fn follow(&mut self, index: &Index) {
        self.engine.note_stops(index);
        let mut memory = self.engine.memory();
        for row in self.begun.drain(..) {
            memory.owned.begin(row);
        }
        memory.saved = self.carries;
        memory.owned.forget(&self.superfluous);
        memory.watches.retain(|id, _| index.get(id).is_none_or(Row::is_running));
    }

    /// A write that failed may have been stored all the same. The next one removes the rows that it began.
    fn withdraw_begun(&self) {
        let mut memory = self.engine.memory();
        for row in &self.begun {
            memory.owned.withdraw(&row.id);
            memory.watches.swap_remove(&row.id);
            memory.changes += 1;
        }
    }
}
