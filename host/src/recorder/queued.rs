//! A Recorder on a database, for a host whose event loop must not wait for the network.
//!
//! With [`Context::queues_appends`](crate::Context::queues_appends), a spend only queues its line. What would need the
//! network is put off until the host calls [`Recorder::store_queued_calls`] on another thread.

use std::sync::Arc;
use std::task::Waker;

use runcore::json::Chunk;
use runcore::recorder::Record;
use runcore::registry::Index;
use runcore::spend::charges;
use runcore::{Error, ErrorCode, Result};

use super::journal::RunJournal;
use super::run::stage_in;
use super::{Attached, Recorder};
use crate::backend::{Cursor, Interest, Later, Subscription};
use crate::mutex::locked;
use crate::registry::Journal;

/// How many bytes of attached runs' calls may wait for their stage.
const MOST_UNSTAGED_BYTES: usize = 64 << 20;

/// The calls of attached runs, whose stage only the index knows.
#[derive(Default)]
pub(super) struct Unstaged {
    calls: Vec<UnstagedCall>,
    bytes: usize,
}

struct UnstagedCall {
    record: Record,
    row: Vec<u8>,
    now: f64,
}

impl RunJournal {
    pub fn queues_calls(&self) -> bool {
        self.ledger.ledger.lines.queues_appends()
    }

    /// Queues a call. This leaves the budgets alone, since their mutex is held while they read the ledger.
    pub fn queue_call(&self, record: &Record, line: &[u8]) -> Result<()> {
        self.append_call(line)?;
        let is_covered = self.has_daily_budget || record.has_budget();
        if is_covered && charges(Chunk::new(line), &self.ledger.pricing).contains(&None) {
            self.queue().unpriced.push((record.clone(), line.to_vec()));
        }
        Ok(())
    }
}

impl Attached {
    /// Checks a call, and keeps it until its stage has been looked up.
    pub(super) fn defer_spend(&self, row: &[u8], now: f64) -> Result<()> {
        let journal = &self.recorder.journal;
        self.record.spend_line(row, None, &journal.ledger.pricing, now)?;
        let mut unstaged = locked(&journal.unstaged);
        if unstaged.bytes > MOST_UNSTAGED_BYTES {
            return Err(Error::new(ErrorCode::TooLarge, "the queue is full; wait for the earlier calls to be stored"));
        }
        unstaged.bytes += row.len();
        unstaged.calls.push(UnstagedCall { record: self.record.clone(), row: row.to_vec(), now });
        Ok(())
    }
}

#[doc(hidden)]
impl Recorder {
    /// Whether its appends and spends are only queued.
    pub fn queues_appends(&self) -> bool {
        self.journal.queues_calls()
    }

    /// Waits until the events that have been appended are stored.
    pub fn store_queued_events(&self) -> Result<()> {
        self.log().log.lines.sync()
    }

    /// Waits until the calls that have been recorded are stored, and stops the runs whose budgets they have spent.
    pub fn store_queued_calls(&self) -> Result<()> {
        let journal = &self.journal;
        let waiting = locked(&journal.unstaged).calls.len();
        // A call is not lost for want of its stage.
        let index = if waiting > 0 { self.engine().read().unwrap_or_default() } else { Arc::default() };
        let staged = self.queue_unstaged_calls(waiting, &index);
        journal.ledger.ledger.lines.sync()?;
        let unpriced = std::mem::take(&mut journal.queue().unpriced);
        for (record, line) in unpriced {
            journal.warn_of_unpriced(self.engine(), &mut journal.budgets(), &record, &line);
        }
        // The calls are recorded. If the ledger cannot be read, the owner's next look reports that.
        let _ = journal.check_budgets();
        staged
    }

    /// Queues the first of the calls that wait for their stage. The mutex is held until they are in the queue, so that
    /// an exit finds each in one place or the other.
    fn queue_unstaged_calls(&self, most: usize, index: &Index) -> Result<()> {
        let journal = &self.journal;
        let Unstaged { calls, bytes } = &mut *locked(&journal.unstaged);
        let mut outcome = Ok(());
        for UnstagedCall { record, row, now } in calls.drain(..most.min(calls.len())) {
            *bytes -= row.len();
            let line = record.spend_line(&row, stage_in(index, &record.id), &journal.ledger.pricing, now);
            outcome = outcome.and(line.and_then(|line| journal.queue_call(&record, &line)));
        }
        outcome
    }

    /// Stores what it can at once, and fails the calls that still wait for the server. The process is exiting.
    pub fn abandon(&self) {
        let _ = self.queue_unstaged_calls(usize::MAX, &Index::default());
        self.engine().store.abandon();
    }

    /// The end of the log as it is before this recorder's next append.
    pub fn end_of_log_later(&self) -> Result<Later<Cursor>> {
        let log = self.log().log.clone();
        let newest = log.lines.newest_later()?;
        Ok(Box::new(move || log.cursor_after(newest()?.as_ref())))
    }

    /// Wakes a waker when the log may have new events.
    pub fn subscribe_to_log(&self, waker: Waker) -> Option<Subscription> {
        self.log().log.lines.subscribe(waker)
    }

    /// Wakes a waker when the runs may have changed.
    pub fn subscribe_to_runs(&self, interest: Interest, waker: Waker) -> Option<Subscription> {
        self.engine().store.subscribe(interest, waker)
    }
}
