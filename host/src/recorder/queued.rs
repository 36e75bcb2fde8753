//! A Recorder on a database, for a host whose event loop must not wait for the network.
//!
//! With [`Context::queues_appends`](crate::Context::queues_appends), a spend only queues its line. What would need the
//! network is put off until the host calls [`Recorder::store_queued_calls`] on another thread.

use std::task::Waker;

use runcore::json::Chunk;
use runcore::recorder::Record;
use runcore::spend::charges;
use runcore::{Error, ErrorCode, Result};

use super::journal::RunJournal;
use super::{Attached, Recorder};
use crate::backend::{Cursor, Interest, Later, Subscription};
use crate::registry::Journal;

/// How many bytes of attached runs' calls may wait for their stage.
const MOST_UNSTAGED_BYTES: usize = 64 << 20;

/// What has been put off.
#[derive(Default)]
pub(super) struct Deferred {
    /// The calls of attached runs, whose stage only the index knows.
    unstaged: Vec<UnstagedCall>,
    unstaged_bytes: usize,
    /// The lines that a budget would have counted if they had a price.
    unpriced: Vec<(Record, Vec<u8>)>,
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
            self.queue().deferred.unpriced.push((record.clone(), line.to_vec()));
        }
        Ok(())
    }
}

impl Attached {
    /// Checks a call, and keeps it until its stage has been looked up.
    pub(super) fn defer_spend(&self, row: &[u8], now: f64) -> Result<()> {
        let journal = &self.recorder.journal;
        self.record.spend_line(row, None, &journal.ledger.pricing, now)?;
        let deferred = &mut journal.queue().deferred;
        if deferred.unstaged_bytes > MOST_UNSTAGED_BYTES {
            return Err(Error::new(ErrorCode::TooLarge, "the queue is full; wait for the earlier calls to be stored"));
        }
        deferred.unstaged_bytes += row.len();
        deferred.unstaged.push(UnstagedCall { record: self.record.clone(), row: row.to_vec(), now });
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
        let staged = self.queue_unstaged_calls();
        journal.ledger.ledger.lines.sync()?;
        let unpriced = std::mem::take(&mut journal.queue().deferred.unpriced);
        for (record, line) in unpriced {
            journal.warn_of_unpriced(self.engine(), &mut journal.budgets(), &record, &line);
        }
        // The calls are recorded. If the ledger cannot be read, the owner's next look reports that.
        let _ = journal.check_budgets();
        staged
    }

    fn queue_unstaged_calls(&self) -> Result<()> {
        let journal = &self.journal;
        let mut queue = journal.queue();
        let calls = std::mem::take(&mut queue.deferred.unstaged);
        queue.deferred.unstaged_bytes = 0;
        drop(queue);
        if calls.is_empty() {
            return Ok(());
        }
        // A call is not lost for want of its stage.
        let index = self.engine().read().unwrap_or_default();
        for UnstagedCall { record, row, now } in calls {
            let stage = super::run::stage_in(&index, &record.id);
            journal.queue_call(&record, &record.spend_line(&row, stage, &journal.ledger.pricing, now)?)?;
        }
        Ok(())
    }

    /// Stores what it can at once, and fails the calls that still wait for the server. The process is exiting.
    pub fn abandon(&self) {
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
