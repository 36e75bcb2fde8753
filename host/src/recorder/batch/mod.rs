//! A Recorder's part in one commit.
//!
//! No scan of unbounded length may hold the index's lock. So the batch first tries with what it knows. If it finds that
//! it lacks something, it notes all that it lacks, lets go of the lock, looks that up, and tries again.

mod after;
mod locked;
mod unlocked;

use std::sync::Arc;
use std::time::{Duration, Instant};

use runcore::hash::{Map, OrderedSet};
use runcore::history::{Merge, MergeState};
use runcore::recorder::{Begin, Limit, MergeUpdate, followed_to};
use runcore::registry::{Index, Row};
use runcore::spend::RunTotal;
use runcore::{Result, Text};

use super::Begun;
use super::follow::Backlog;
use super::journal::RunJournal;
use super::open_run::OpenRun;
use crate::backend::{Cursor, Edit, Save, Tail};
use crate::registry::{Applied, Batch, Engine, Reply, Transaction, Watch};

/// A backlog of this length is worth a write of the index, even if it changes no row.
const LONG_BACKLOG_BYTES: u64 = 64 << 10;

/// A call that waits for a commit.
pub(super) enum Request {
    Begin(Box<BeginRequest>),
    Stage(Reply<()>),
    End { run: Arc<OpenRun>, reply: Reply<Option<Merge>> },
    Merge { run_id: Text, update: MergeUpdate, reply: Reply<Merge> },
    Recover { is_opening: bool, reply: Reply<Vec<Row>> },
    Forget { ids: Vec<Text>, reply: Reply<()> },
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
            Self::Stage(reply) | Self::Forget { reply, .. } => reply.is_answered(),
            Self::End { reply, .. } => reply.is_answered(),
            Self::Merge { reply, .. } => reply.is_answered(),
            Self::Recover { reply, .. } => reply.is_answered(),
        }
    }

    fn conclude(&self, outcome: &Result<Option<Index>>) {
        match self {
            Self::Begin(request) => request.reply.conclude(outcome),
            Self::Stage(reply) | Self::Forget { reply, .. } => reply.conclude(outcome),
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

impl Lacks {
    fn is_empty(&self) -> bool {
        let Self { backlog_of, rows, totals, limits, numbers, merges, index: _ } = self;
        backlog_of.is_none() && rows.is_empty() && totals.is_empty() && limits.is_empty() && !numbers && !merges
    }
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
    /// Whether it has brought the index up to date.
    has_followed: bool,
    /// How well the index is to be stored, even if no row has changed.
    save: Save,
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
            save: Save::No,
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
        self.waiting()
            .any(|request| matches!(request, Request::Begin(_) | Request::Recover { .. } | Request::Forget { .. }))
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
        // A missing index is not made anew for the sake of a stage: its folder may be in the middle of a restore.
        let stores_stages = self.is_index_stale && followed_to(transaction.index).is_some();
        let is_about_runs = self.recovers() || !self.ending.is_empty();
        let mut lines = Vec::new();
        if is_about_runs || stores_stages || (is_shared && self.journal.follows(transaction.index)) {
            let Some(logged) = self.change_runs(transaction)? else { return Ok(Applied::Unprepared) };
            lines = logged;
            self.has_followed = true;
        }
        self.update_merges(&mut lines);
        // What an earlier attempt logged may not have been synced.
        if lines.is_empty() && (is_about_runs || !self.merge_ids().is_empty()) {
            self.journal.log.log.lines.sync()?;
        }
        Ok(Applied::Done(Edit { save: self.save, lines }))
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
        self.journal.indexing.after_commit(self.requests.len());
    }
}
