//! A Recorder's part in one commit.
//!
//! No scan of unbounded length may hold the index's lock. So the batch first tries with what it knows. If it finds that
//! it lacks something, it notes all that it lacks, lets go of the lock, looks that up, and tries again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use runcore::hash::{Map, OrderedSet};
use runcore::history::{Merge, MergeState};
use runcore::json::{Chunk, ToJson};
use runcore::recorder::{
    Begin, Counters, End, Ending, Limit, MergeUpdate, Ownerless, Record, followed_to, inherited_limits, is_end_unlogged,
};
use runcore::registry::{Index, Liveness, Row, State, check_concurrency};
use runcore::spend::RunTotal;
use runcore::{Error, ErrorCode, Result, Text};

use super::Begun;
use super::follow::{Backlog, Reached, SHORT_READ_BYTES, read_after};
use super::journal::RunJournal;
use super::open_run::{OpenRun, Storage};
use crate::backend::{Cursor, Durability, Edit, Save, Tail};
use crate::now;
use crate::registry::{Applied, Batch, Engine, Journal, Reply, Transaction, Watch};

/// A backlog of this length is worth a write of the index, even if it changes no row.
const LONG_BACKLOG_BYTES: u64 = 64 << 10;

/// A call that waits for a commit.
pub(super) enum Request {
    Begin(Box<BeginRequest>),
    Stage(Reply<()>),
    End { run: Arc<OpenRun>, reply: Reply<Option<Merge>> },
    Merge { run_id: Text, update: MergeUpdate, reply: Reply<Merge> },
    Recover { is_opening: bool, reply: Reply<Vec<Row>> },
}

pub(super) struct BeginRequest {
    pub begin: Begin,
    /// It has its owner, but no number yet.
    pub row: Row,
    pub watch: Arc<Watch>,
    pub reply: Reply<Begun>,
}

impl Request {
    fn is_answered(&self) -> bool {
        match self {
            Self::Begin(request) => request.reply.is_answered(),
            Self::Stage(reply) => reply.is_answered(),
            Self::End { reply, .. } => reply.is_answered(),
            Self::Merge { reply, .. } => reply.is_answered(),
            Self::Recover { reply, .. } => reply.is_answered(),
        }
    }

    fn conclude(&self, outcome: &Result<Option<Index>>) {
        match self {
            Self::Begin(request) => request.reply.conclude(outcome),
            Self::Stage(reply) => reply.conclude(outcome),
            Self::End { reply, .. } => reply.conclude(outcome),
            Self::Merge { reply, .. } => reply.conclude(outcome),
            Self::Recover { reply, .. } => reply.conclude(outcome),
        }
    }
}

/// What an attempt found that it lacks.
#[derive(Default)]
struct Lacks {
    /// The index as stored, whose backlog is too long to read under the lock.
    backlog_of: Option<Index>,
    /// Runs that the index lacks, and the index, at which a walk up from them can stop.
    rows: Vec<Text>,
    index: Index,
    /// The sums of runs whose owners will not end them.
    totals: Vec<Text>,
    limits: Vec<Limit>,
    numbers: bool,
    merges: bool,
}

/// What has been looked up outside the lock.
#[derive(Default)]
struct Known {
    backlog: Option<Backlog>,
    /// The whole log's run numbers.
    numbers: Option<Backlog>,
    rows: Map<Text, Option<Row>>,
    totals: Map<Text, RunTotal>,
    checked_limits: Vec<Limit>,
    spent_limits: Vec<Limit>,
    merges: Map<Text, Option<MergeState>>,
    /// Where the log ended before the merges were looked up.
    merges_at: Tail,
    /// A place in the ledger before any call of a new run.
    ledger_end: Cursor,
}

pub(super) struct LogBatch<'a> {
    journal: &'a RunJournal,
    engine: &'a Engine,
    is_closing: bool,
    requests: Vec<Arc<Request>>,
    /// This process's runs, and those of them that are to end.
    open: Vec<Arc<OpenRun>>,
    ending: Vec<Arc<OpenRun>>,
    is_prepared: bool,
    /// Whether the index is to be stored for the sake of its stages.
    is_index_stale: bool,
    lacks: Lacks,
    known: Known,
    /// The runs that it has given a number.
    begun: Vec<Arc<OpenRun>>,
    /// Whether it has brought the index up to date, and whether that is worth storing even if no row has changed.
    has_followed: bool,
    is_saving: bool,
}

impl<'a> LogBatch<'a> {
    pub fn new(journal: &'a RunJournal, engine: &'a Engine, is_closing: bool) -> Self {
        let mut queue = journal.queue();
        queue.requests.retain(|request| !request.is_answered());
        // News of a merge depends on its run's end and on earlier news, and waits for the commit after those.
        let mut merges = OrderedSet::default();
        let is_due = |request: &&Arc<Request>| match &***request {
            Request::Merge { run_id, .. } => merges.insert(run_id.clone()),
            Request::End { run, .. } => {
                merges.insert(run.record.id.clone());
                true
            }
            _ => true,
        };
        let requests = queue.requests.iter().filter(is_due).cloned().collect();
        let open = Vec::from_iter(queue.open.values().cloned());
        drop(queue);
        Self {
            ending: open.iter().filter(|run| run.is_ending()).cloned().collect(),
            journal,
            engine,
            is_closing,
            requests,
            open,
            is_prepared: false,
            is_index_stale: false,
            lacks: Lacks::default(),
            known: Known::default(),
            begun: Vec::new(),
            has_followed: false,
            is_saving: false,
        }
    }

    fn waiting(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().map(|request| &**request).filter(|request| !request.is_answered())
    }

    fn begins(&self) -> impl Iterator<Item = &BeginRequest> {
        self.waiting().filter_map(|request| if let Request::Begin(begin) = request { Some(&**begin) } else { None })
    }

    fn merge_ids(&self) -> Vec<Text> {
        let id_of =
            |request: &Request| if let Request::Merge { run_id, .. } = request { Some(run_id.clone()) } else { None };
        self.waiting().filter_map(id_of).collect()
    }

    fn is_opening(&self) -> bool {
        self.waiting().any(|request| matches!(request, Request::Recover { is_opening: true, .. }))
    }

    /// Whether the runs of dead owners are to be ended.
    fn recovers(&self) -> bool {
        self.waiting().any(|request| matches!(request, Request::Begin(_) | Request::Recover { .. }))
    }
}

/// Outside the lock.
impl LogBatch<'_> {
    fn prepare_first(&mut self) -> Result<()> {
        self.log_stages()?;
        self.sum_ending_runs()?;
        if self.begins().next().is_some() {
            self.known.ledger_end = self.journal.ledger.ledger.end()?;
            self.lacks.limits = self.foreseen_limits();
        }
        self.lacks.merges = !self.merge_ids().is_empty();
        // Opening only to look takes no lock, and works in a folder that cannot be written.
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

    fn look_up(&mut self, lacks: Lacks) -> Result<()> {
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
            self.known.checked_limits.extend(lacks.limits);
            self.known.spent_limits = journal.check_limits(&mut journal.budgets(), &self.known.checked_limits)?;
        }
        if lacks.merges {
            self.known.merges_at = journal.log.log.end()?.into();
            for id in self.merge_ids() {
                let state = journal.history.merge_of(&id)?;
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
    fn read_numbers(&mut self, limit: u64) -> Result<bool> {
        let follower = &self.journal.numbers;
        let nothing = Index::default();
        let numbers = follower.backlog(&nothing, self.known.numbers.take());
        follower.read_on(self.known.numbers.insert(numbers), &nothing, limit)
    }

    /// While the lock is taken, an owner whom nobody can take for dead logs its ends without it.
    fn log_ends_without_lock(&mut self) -> Result<()> {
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

    fn keep_backlogs(&mut self) {
        if let Some(backlog) = self.known.backlog.take() {
            self.journal.follower.keep(Some(backlog));
        }
        if let Some(numbers) = self.known.numbers.take() {
            self.journal.numbers.keep(Some(numbers));
        }
    }
}

/// Under the lock.
impl LogBatch<'_> {
    /// Changes the index, and gives the lines that go with that. `None` means that it lacks something.
    fn change_runs(&mut self, transaction: &mut Transaction) -> Result<Option<Vec<u8>>> {
        let Transaction { index, owners } = transaction;
        let mut watched = OrderedSet::from_iter(index.running().map(|row| row.id.clone()));
        if !self.catch_up(index)? || !self.restore_rows(index) {
            return Ok(None);
        }

        let recovers = self.recovers();
        let is_abandoned = |row: &&Row| {
            let may_be_dead = recovers && row.is_running() && row.is_recorded();
            is_end_unlogged(row) || (may_be_dead && owners.liveness(row) == Liveness::Dead)
        };
        let abandoned = Vec::from_iter(index.rows().filter(is_abandoned).map(|row| row.id.clone()));
        self.lacks.totals = abandoned.iter().filter(|id| !self.known.totals.contains_key(*id)).cloned().collect();
        let mut counters = Counters::stored(index);
        self.note_what_begins_lack(index, &counters)?;
        if !self.lacks.totals.is_empty() || !self.lacks.limits.is_empty() || self.lacks.numbers {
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
                None => begun.push(self.begin(request, transaction.index, &mut counters, &mut lines)?),
            }
        }
        if !begun.is_empty() {
            counters.store(transaction.index);
        }
        self.begun = begun;
        Ok(Some(lines))
    }

    /// Brings the index up to date with the log, unless that would take long.
    fn catch_up(&mut self, index: &mut Index) -> Result<bool> {
        let follower = &self.journal.follower;
        let mut backlog = follower.backlog(index, self.known.backlog.take());
        let is_complete = follower.read_on(&mut backlog, index, SHORT_READ_BYTES)?;
        if is_complete {
            let is_alone = self.is_opening() && !self.engine.store.has_owners();
            self.is_saving = followed_to(index).is_none() || backlog.bytes >= LONG_BACKLOG_BYTES;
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
        let parents = self.begins().filter_map(|request| request.row.parent_run_id.as_ref());
        let needed = own.iter().map(|run| &run.record.id).chain(parents);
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

    fn note_what_begins_lack(&mut self, index: &Index, counters: &Counters) -> Result<()> {
        let limits = self.begins().flat_map(|request| inherited_limits(&request.row, index));
        self.lacks.limits = limits.filter(|limit| !self.known.checked_limits.contains(limit)).collect();
        if self.begins().any(|request| counters.highest(&request.row.kind).is_none()) {
            self.lacks.numbers = !self.read_numbers(SHORT_READ_BYTES)?;
        }
        Ok(())
    }

    /// Fencing: an end that the log has already stands, whoever logged it.
    fn end_own_runs(&self, index: &mut Index, lines: &mut Vec<u8>) -> Result<()> {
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
        let Transaction { index, owners } = transaction;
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
        index: &mut Index,
        counters: &mut Counters,
        lines: &mut Vec<u8>,
    ) -> Result<Arc<OpenRun>> {
        self.engine.admit(&request.watch, index)?;
        // An attempt that lost the lock has logged its start already.
        let logged = index.get(&request.row.id).and_then(|row| Some((Record::of(row)?, row.clone())));
        let (record, mut row) = match logged {
            Some(logged) => logged,
            None => {
                let role = &request.row.kind;
                let in_log = || self.known.numbers.as_ref()?.replay.counters().highest(role);
                let number = counters.highest(role).or_else(in_log).unwrap_or(0) + 1;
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
    fn are_merges_current(&mut self) -> Result<bool> {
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

    fn update_merges(&self, lines: &mut Vec<u8>) {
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
        let Some(record) = Record::of(row) else { return Ok(Vec::new()) };
        if let Some(time) = total.last_ts.filter(|_| row.is_running()) {
            row.note_call(time, now());
        }
        record.end_lines(row, &End::of_abandoned(row), &total.sums)
    };
    index.edit(id, end).unwrap_or(Ok(Vec::new()))
}

/// After the commit.
impl LogBatch<'_> {
    fn follow(&self, index: &Index) {
        let engine = self.engine;
        for run in self.open.iter().chain(&self.begun) {
            let id = &run.record.id;
            let storage = run.progress().storage.clone();
            let merge = match index.get(id) {
                Some(row) if row.is_running() => continue,
                Some(row) => run.record.merge(row),
                // Its start never reached the log.
                None => None,
            };
            if storage == Storage::Started {
                let problem =
                    format!("run {id} was ended by somebody who took its owner for dead, and that end stands");
                engine.warn(Error::new(ErrorCode::Closed, problem));
            }
            run.progress().storage = Storage::Ended(merge);
            engine.forget(id);
        }
        let mut queue = self.journal.queue();
        queue.open.extend(self.begun.iter().map(|run| (run.record.id.clone(), run.clone())));
        queue.open.retain(|_, run| run.answer_to_end().is_none());
        drop(queue);
        if self.begun.iter().any(|run| !run.limits.is_empty()) {
            self.start_metering();
        }
    }

    fn start_metering(&self) {
        let mut budgets = self.journal.budgets();
        for run in self.begun.iter().filter(|run| run.record.budget_usd.is_some()) {
            // Without this head start, the first check sums the ledger.
            let _ = budgets.open(&run.record.id);
        }
        budgets.note_new_run();
    }

    /// A run whose `begin` failed may be in the log. If the next commit finds it there, it ends it.
    fn disown_begun(&self, error: &Error) {
        for run in &self.begun {
            run.decide(Ending::because(State::Failed, format!("it could not begin: {error}")));
            run.progress().storage = Storage::Doubtful;
            self.journal.queue().open.insert(run.record.id.clone(), run.clone());
        }
    }
}

impl Batch for LogBatch<'_> {
    fn prepare(&mut self) -> Result<bool> {
        if !std::mem::replace(&mut self.is_prepared, true) {
            self.prepare_first()?;
        }
        let lacks = std::mem::take(&mut self.lacks);
        self.look_up(lacks)?;
        let needs_lock = |request: &Request| !matches!(request, Request::End { .. });
        Ok(self.is_index_stale || !self.ending.is_empty() || self.waiting().any(needs_lock))
    }

    fn apply(&mut self, transaction: &mut Transaction, is_shared: bool) -> Result<Applied> {
        if !self.are_merges_current()? {
            return Ok(Applied::Unprepared);
        }
        let is_about_runs = self.recovers() || self.is_index_stale || !self.ending.is_empty();
        let mut lines = Vec::new();
        if is_about_runs || (is_shared && self.journal.follows(transaction.index)) {
            let Some(logged) = self.change_runs(transaction)? else { return Ok(Applied::Unprepared) };
            lines = logged;
            self.has_followed = true;
        }
        self.update_merges(&mut lines);
        // What an earlier attempt logged may not have been synced.
        if lines.is_empty() && (is_about_runs || !self.merge_ids().is_empty()) {
            self.journal.log.log.lines.sync()?;
        }
        let save = if self.is_saving { Save::Atomically } else { Save::No };
        Ok(Applied::Done(Edit { save, lines }))
    }

    fn postpone(mut self: Box<Self>) {
        self.keep_backlogs();
        // If this fails, the attempt that gets the lock tries again and reports it.
        let _ = self.log_ends_without_lock();
    }

    fn conclude(mut self: Box<Self>, outcome: &Result<Option<Index>>) {
        self.keep_backlogs();
        match outcome {
            Ok(Some(index)) if self.has_followed => self.follow(index),
            Ok(_) => {}
            Err(error) => self.disown_begun(error),
        }
        if self.has_followed || self.is_index_stale {
            let mut queue = self.journal.queue();
            queue.saved_at = Some(Instant::now());
            queue.has_unsaved_stage = false;
        }
        if self.waiting().any(|request| matches!(request, Request::Merge { update: MergeUpdate::Retried(_), .. })) {
            // A retry is stamped a millisecond ahead, and its outcome must not be earlier.
            std::thread::sleep(Duration::from_millis(1));
        }
        for request in self.waiting() {
            if let Request::End { run, reply } = request
                && let Some(merge) = run.answer_to_end()
            {
                reply.answer(Ok(merge));
            }
            request.conclude(outcome);
        }
        self.journal.queue().requests.retain(|request| !request.is_answered());
    }
}
