//! What a batch does outside the lock: its stages, its syncs, and every scan that may be long.

use std::sync::Arc;

use runcore::hash::OrderedSet;
use runcore::recorder::{Limit, Ownerless, followed_to, is_end_unlogged};
use runcore::registry::{Index, Liveness, Row};
use runcore::spend::RunTotal;
use runcore::{Result, Text};

use crate::backend::{Cursor, Durability};
use crate::recorder::follow::Backlog;
use crate::recorder::open_run::Storage;
use crate::registry::Journal;

use super::{LONG_BACKLOG_BYTES, Lacks, LogBatch, Request};

impl LogBatch<'_> {
    pub(super) fn prepare_first(&mut self) -> Result<()> {
        self.log_stages()?;
        self.sum_ending_runs()?;
        if self.begins().next().is_some() {
            self.known.ledger_end = self.journal.recent_ledger_end()?;
            self.lacks.limits = self.foreseen_limits();
        }
        self.lacks.merges = !self.merge_ids().is_empty();
        // Opening only to look takes no lock.
        if self.is_opening() && self.is_index_in_order().unwrap_or(false) {
            for request in self.waiting() {
                if let Request::Recover { reply, .. } = request {
                    reply.answer(Ok(Vec::new()));
                }
            }
        }
        Ok(())
    }

    /// A stage conflicts with nothing, so it needs no lock.
    fn log_stages(&mut self) -> Result<()> {
        let lines = self.journal.queue().stages.clone();
        if !lines.is_empty() {
            self.journal.log.log.lines.append(&lines, Durability::PowerLoss)?;
        }
        let mut queue = self.journal.queue();
        queue.stages.drain(..lines.len());
        queue.has_unsaved_stage |= !lines.is_empty();
        self.is_index_stale = queue.is_index_stale();
        drop(queue);
        for request in self.waiting() {
            if let Request::Stage(reply) = request {
                reply.answer(Ok(()));
            }
        }
        Ok(())
    }

    /// Makes the calls of the ending runs durable, and sums them in one pass.
    fn sum_ending_runs(&self) -> Result<()> {
        let runs = Vec::from_iter(self.ending.iter().filter(|run| run.progress().spent.is_none()));
        let Some(first) = runs.first() else { return Ok(()) };
        self.journal.check_budgets()?;
        let ids = Vec::from_iter(runs.iter().map(|run| run.record.id.clone()));
        let totals = self.durable_totals(&ids, Some(&first.ledger_start))?;
        for (run, total) in runs.iter().zip(totals) {
            run.progress().spent = Some(total.sums);
        }
        Ok(())
    }

    fn durable_totals(&self, ids: &[Text], not_before: Option<&Cursor>) -> Result<Vec<RunTotal>> {
        let ledger = &self.journal.ledger;
        let totals = ledger.run_totals(ids, not_before)?;
        if totals.iter().any(|total| total.sums.calls > 0) {
            ledger.ledger.lines.sync()?;
        }
        Ok(totals)
    }

    /// The budgets that the new runs will be under, as far as this process knows without the index.
    fn foreseen_limits(&self) -> Vec<Limit> {
        let mut limits = Vec::from_iter(self.journal.budgets().daily_limit());
        let queue = self.journal.queue();
        let parents = self.begins().filter_map(|request| queue.open.get(request.begin.parent_run_id.as_ref()?));
        limits.extend(parents.flat_map(|parent| parent.limits.iter().cloned()));
        limits
    }

    /// Whether a write at opening would change nothing that matters.
    fn is_index_in_order(&mut self) -> Result<bool> {
        let stored = self.engine.store.read()?;
        if followed_to(&stored).is_none() {
            return Ok(false);
        }
        let backlog = self.read_backlog(&stored)?;
        let mut index = Index::clone(&stored);
        backlog.apply(&mut index, Ownerless::Adopt);
        let is_short = backlog.bytes < LONG_BACKLOG_BYTES;
        let mut owners = self.engine.owners();
        let is_as_stored = |row: &Row| stored.get(&row.id).is_some_and(|stored| stored.state == row.state);
        let needs_end =
            |row: &Row| is_end_unlogged(row) || (row.is_running() && owners.liveness(row) == Liveness::Dead);
        Ok(is_short && index.rows().all(is_as_stored) && !index.rows().any(needs_end))
    }

    fn read_backlog(&mut self, index: &Index) -> Result<&Backlog> {
        let follower = &self.journal.follower;
        let mut backlog = follower.backlog(index, self.known.backlog.take());
        follower.read_on(&mut backlog, index, u64::MAX)?;
        Ok(self.known.backlog.insert(backlog))
    }

    pub(super) fn look_up(&mut self, lacks: Lacks) -> Result<()> {
        let journal = self.journal;
        if let Some(index) = &lacks.backlog_of {
            self.read_backlog(index)?;
        }
        self.look_up_rows(lacks.rows, &lacks.index)?;
        if !lacks.totals.is_empty() {
            let totals = self.durable_totals(&lacks.totals, None)?;
            self.known.totals.extend(lacks.totals.into_iter().zip(totals));
        }
        if lacks.numbers {
            self.read_numbers(u64::MAX)?;
        }
        if !lacks.limits.is_empty() {
            journal.warn_of_unread_archives(self.engine)?;
            self.known.checked_limits.extend(lacks.limits);
            self.known.spent_limits = journal.check_limits(&mut journal.budgets(), &self.known.checked_limits)?;
        }
        if lacks.merges {
            self.known.merges_at = journal.log.log.end()?.into();
            for id in self.merge_ids() {
                let state = journal.history.recent_merge_of(&id)?;
                self.known.merges.insert(id, state);
            }
        }
        Ok(())
    }

    /// Finds runs in the log, and their ancestors up to the first that the index has.
    fn look_up_rows(&mut self, mut ids: Vec<Text>, index: &Index) -> Result<()> {
        while !ids.is_empty() {
            let rows = self.journal.rows_in_log(&ids)?;
            let parents = OrderedSet::from_iter(rows.iter().flatten().filter_map(|row| row.parent_run_id.clone()));
            self.known.rows.extend(ids.into_iter().zip(rows));
            ids =
                parents.into_iter().filter(|id| index.get(id).is_none() && !self.known.rows.contains_key(id)).collect();
        }
        Ok(())
    }

    /// Reads the log for the run numbers that the index has dropped, and says whether that was within the limit.
    pub(super) fn read_numbers(&mut self, limit: u64) -> Result<bool> {
        let follower = &self.journal.numbers;
        let nothing = Index::default();
        let numbers = follower.backlog(&nothing, self.known.numbers.take());
        follower.read_on(self.known.numbers.insert(numbers), &nothing, limit)
    }

    /// While the lock is taken, an owner whom nobody can take for dead logs its ends without it.
    pub(super) fn log_ends_without_lock(&mut self) -> Result<()> {
        self.ending.retain(|run| run.progress().storage != Storage::EndLogged);
        if self.ending.is_empty() || self.engine.store.is_remote() || !self.engine.renew_lease()? {
            return Ok(());
        }
        let mut index = Arc::unwrap_or_clone(self.engine.read()?);
        let mut lines = Vec::new();
        self.end_own_runs(&mut index, &mut lines)?;
        if !lines.is_empty() {
            self.journal.log.log.lines.append(&lines, Durability::PowerLoss)?;
        }
        for run in &self.ending {
            let mut progress = run.progress();
            if progress.storage == Storage::EndTried {
                progress.storage = Storage::EndLogged;
            }
        }
        Ok(())
    }

    pub(super) fn keep_backlogs(&mut self) {
        if let Some(backlog) = self.known.backlog.take() {
            self.journal.follower.keep(Some(backlog));
        }
        if let Some(numbers) = self.known.numbers.take() {
            self.journal.numbers.keep(Some(numbers));
        }
    }
}
