//! What a batch does while it holds the index's lock.

use std::sync::Arc;

use runcore::hash::OrderedSet;
use runcore::json::{Chunk, ToJson};
use runcore::recorder::{
    Counters, End, Ending, Limit, Ownerless, Record, followed_to, inherited_limits, is_end_unlogged, is_open_in_log,
    missing_ancestor, take_from_log,
};
use runcore::registry::{Index, Liveness, Row, check_concurrency};
use runcore::spend::RunTotal;
use runcore::{Error, Result, Text};

use crate::backend::Save;
use crate::now;
use crate::recorder::Begun;
use crate::recorder::follow::{Reached, SHORT_READ_BYTES, read_after};
use crate::recorder::open_run::{OpenRun, Storage};
use crate::registry::Transaction;

use super::{BeginRequest, LONG_BACKLOG_BYTES, LogBatch, Request};

impl LogBatch<'_> {
    /// Changes the index, and gives the lines that go with that. `None` means that it lacks something.
    pub(super) fn change_runs(&mut self, transaction: &mut Transaction) -> Result<Option<Vec<u8>>> {
        let Transaction { index, owners, .. } = transaction;
        let mut watched = OrderedSet::from_iter(index.running().map(|row| row.id.clone()));
        if !self.catch_up(index)? || !self.restore_rows(index) {
            return Ok(None);
        }

        let recovers = self.recovers();
        let open = self.open.iter().map(|run| &run.record.id);
        let in_hand = OrderedSet::from_iter(open.chain(self.begins().map(|request| &request.row.id)));
        let is_abandoned = |row: &&Row| {
            if !row.is_running() || !row.is_recorded() {
                return is_end_unlogged(row);
            }
            // A restored backup can bring back a run that we have ended. Nobody else would end it while we live.
            let is_forgotten = self.engine.owns(row) && !in_hand.contains(&row.id);
            is_forgotten || (recovers && owners.liveness(row) == Liveness::Dead)
        };
        let abandoned = Vec::from_iter(index.rows().filter(is_abandoned).map(|row| row.id.clone()));
        self.confirm_in_log(index, &abandoned);
        self.lacks.totals = abandoned.iter().filter(|id| !self.known.totals.contains_key(*id)).cloned().collect();
        let mut counters = Counters::stored(index);
        self.note_what_begins_lack(index, &counters)?;
        if !self.lacks.is_empty() {
            return Ok(None);
        }

        let mut lines = Vec::new();
        for id in &abandoned {
            lines.extend(end_abandoned(index, id, &self.known.totals[id])?);
        }
        watched.extend(abandoned);
        let recovered = Vec::from_iter(watched.iter().filter_map(|id| index.get(id)).filter(|row| !row.is_running()));
        for request in self.waiting() {
            if let Request::Recover { reply, .. } = request {
                reply.draft(Ok(recovered.iter().copied().cloned().collect()));
            }
        }
        self.end_own_runs(index, &mut lines)?;

        let mut begun = Vec::new();
        for request in self.begins() {
            match self.refusal(request, transaction) {
                Some(refusal) => request.reply.answer(Err(refusal)),
                None => begun.push(self.begin(request, transaction, &mut counters, &mut lines)?),
            }
        }
        if !begun.is_empty() {
            counters.store(transaction.index);
        }
        self.begun = begun;
        self.forget(transaction.index);
        Ok(Some(lines))
    }

    fn forget(&mut self, index: &mut Index) {
        for request in &self.requests {
            if let Request::Forget { ids, reply } = &**request {
                index.drop_ended(ids);
                reply.draft(Ok(()));
                self.save = Save::Durably;
            }
        }
    }

    /// Brings the index up to date with the log, unless that would take long.
    fn catch_up(&mut self, index: &mut Index) -> Result<bool> {
        let follower = &self.journal.follower;
        let mut backlog = follower.backlog(index, self.known.backlog.take());
        let is_complete = follower.read_on(&mut backlog, index, SHORT_READ_BYTES)?;
        if is_complete {
            let is_alone = self.is_opening() && !self.engine.store.has_owners();
            if followed_to(index).is_none() || backlog.bytes >= LONG_BACKLOG_BYTES {
                self.save = Save::Atomically;
            }
            backlog.apply(index, if is_alone { Ownerless::Adopt } else { Ownerless::Leave });
        } else {
            self.lacks.backlog_of = Some(index.clone());
        }
        self.known.backlog = Some(backlog);
        Ok(is_complete)
    }

    /// Puts back the rows that the index has lost or dropped: our own, and the ancestors of new runs. Says whether all
    /// of them are known.
    fn restore_rows(&mut self, index: &mut Index) -> bool {
        let own = Vec::from_iter(self.open.iter().filter(|run| run.progress().storage != Storage::Doubtful));
        let ancestors = self.begins().filter_map(|request| missing_ancestor(&request.row, index));
        let needed = own.iter().map(|run| &run.record.id).chain(ancestors);
        let lacking = needed.filter(|id| index.get(id).is_none() && !self.known.rows.contains_key(*id));
        self.lacks.rows = OrderedSet::from_iter(lacking.cloned()).into_iter().collect();
        if !self.lacks.rows.is_empty() {
            self.lacks.index = index.clone();
            return false;
        }
        for row in self.known.rows.values().flatten().filter(|row| !row.is_running()) {
            if index.get(&row.id).is_none() {
                index.put(row.clone());
            }
        }
        for run in own {
            if index.get(&run.record.id).is_none() {
                index.put(self.known.rows[&run.record.id].clone().unwrap_or_else(|| run.row.clone()));
            }
        }
        true
    }

    /// Asks the log about the abandoned runs whose start no replay has seen. An earlier version began them, and it may
    /// have died before their start or after their end. It also asks before an end is logged again, since the run may
    /// have been pruned, or the replay may have missed a file.
    fn confirm_in_log(&mut self, index: &mut Index, abandoned: &[Text]) {
        for id in abandoned {
            if index.get(id).is_some_and(|row| row.is_running() && is_open_in_log(row)) {
                continue;
            }
            match self.known.rows.get(id) {
                None => self.lacks.rows.push(id.clone()),
                Some(logged) => {
                    index.edit(id, |row| take_from_log(row, logged.as_ref()));
                }
            }
        }
        if !self.lacks.rows.is_empty() {
            self.lacks.index = index.clone();
        }
    }

    fn note_what_begins_lack(&mut self, index: &Index, counters: &Counters) -> Result<()> {
        let limits = self.begins().flat_map(|request| inherited_limits(&request.row, index));
        self.lacks.limits = limits.filter(|limit| !self.known.checked_limits.contains(limit)).collect();
        if self.begins().any(|request| counters.highest(&request.row.kind).is_none()) {
            self.lacks.numbers = !self.read_numbers(SHORT_READ_BYTES)?;
        }
        Ok(())
    }

    /// Fencing: an end that the log has already stands, whoever logged it.
    pub(super) fn end_own_runs(&self, index: &mut Index, lines: &mut Vec<u8>) -> Result<()> {
        let mut stops = self.engine.stops(index);
        let mut ended = Vec::new();
        for run in &self.ending {
            let Some(row) = index.get(&run.record.id).filter(|row| row.is_running()) else { continue };
            let stop = stops.of(row);
            let mut progress = run.progress();
            let (Some(end), Some(spent)) = (&progress.end, &progress.spent) else { continue };
            let mut row = row.clone();
            lines.extend(run.record.end_lines(&mut row, &End { stop: end.stop.or(stop), ..end.clone() }, spent)?);
            progress.storage = Storage::EndTried;
            ended.push(row);
        }
        drop(stops);
        for row in ended {
            index.put(row);
        }
        Ok(())
    }

    /// Why a run may not begin, if it may not.
    fn refusal(&self, request: &BeginRequest, transaction: &mut Transaction) -> Option<Error> {
        let Transaction { index, owners, .. } = transaction;
        let inherited = inherited_limits(&request.row, index);
        let covers = |limit: &&Limit| limit.is_daily() || inherited.contains(limit);
        if let Some(spent) = self.known.spent_limits.iter().find(covers) {
            return Some(spent.refusal());
        }
        check_concurrency(&request.row, request.begin.max_concurrent?, index.rows(), |row| owners.liveness(row)).err()
    }

    fn begin(
        &self,
        request: &BeginRequest,
        transaction: &mut Transaction,
        counters: &mut Counters,
        lines: &mut Vec<u8>,
    ) -> Result<Arc<OpenRun>> {
        let Transaction { stored, index, .. } = transaction;
        self.engine.admit(&request.watch, stored)?;
        // An attempt that lost the lock has logged its start already.
        let logged = index.get(&request.row.id).and_then(|row| Some((Record::of(row)?, row.clone())));
        let (record, mut row) = match logged {
            Some(logged) => logged,
            None => {
                let role = &request.row.kind;
                let in_log = || self.known.numbers.as_ref()?.replay.counters().highest(role);
                // A restored backup may know nothing of the runs that we have open.
                let in_hand =
                    self.open.iter().filter(|run| run.record.role == *role).map(|run| run.record.number).max();
                let number = counters.highest(role).or_else(in_log).max(in_hand).unwrap_or(0) + 1;
                counters.note_begin(role, number);
                let mut row = request.row.clone();
                let record = request.begin.admit(&mut row, number, self.journal.host(), index);
                lines.extend(record.start_line(&row)?);
                (record, row)
            }
        };
        let run = Arc::new(OpenRun::new(record, row.clone(), request.watch.clone(), self.known.ledger_end));
        if self.is_closing && row.is_running() {
            run.decide(Ending::closed());
            let end = End { ending: Some(Ending::closed()), stop: None, at: now() };
            lines.extend(run.record.end_lines_after_start(&mut row, &end, &Default::default())?);
            run.progress().storage = Storage::EndTried;
        }
        index.put(row);
        request.reply.draft(Ok(Begun(run.clone())));
        Ok(run)
    }

    /// Whether no line about these merges has been logged since they were looked up.
    pub(super) fn are_merges_current(&mut self) -> Result<bool> {
        let ids = Vec::from_iter(self.merge_ids().iter().map(ToJson::to_json_bytes));
        if ids.is_empty() {
            return Ok(true);
        }
        let mentions = |chunk: Chunk| ids.iter().any(|id| memchr::memmem::find(chunk.bytes, id).is_some());
        let mut is_mentioned = false;
        let note = |found| is_mentioned |= found;
        let reached = read_after(&self.journal.log.log, &mut self.known.merges_at, SHORT_READ_BYTES, mentions, note)?;
        self.lacks.merges = is_mentioned || !matches!(reached, Reached::End(_));
        Ok(!self.lacks.merges)
    }

    pub(super) fn update_merges(&self, lines: &mut Vec<u8>) {
        for request in self.waiting() {
            let Request::Merge { run_id, update, reply } = request else { continue };
            match update.lines(run_id, self.known.merges[run_id].clone(), now()) {
                Ok((news, merge)) => {
                    lines.extend(news);
                    reply.draft(Ok(merge));
                }
                Err(error) => reply.answer(Err(error)),
            }
        }
    }
}

/// Ends a run whose owner will not, and gives the lines for that.
fn end_abandoned(index: &mut Index, id: &Text, total: &RunTotal) -> Result<Vec<u8>> {
    let end = |row: &mut Row| {
        let is_unlogged = row.is_running() || is_end_unlogged(row);
        let Some(record) = Record::of(row).filter(|_| is_unlogged) else { return Ok(Vec::new()) };
        record.end_lines(row, &End::of_abandoned(row, total.last_ts, now()), &total.sums)
    };
    index.edit(id, end).unwrap_or(Ok(Vec::new()))
}
