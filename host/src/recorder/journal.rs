//! A Recorder's log and ledger, and its open runs: what stands behind a registry's recorded rows.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use runcore::hash::OrderedMap;
use runcore::json::Raw;
use runcore::recorder::{
    Counters, Ending, Limit, Ownerless, Record, checked_budget, eviction_lines, followed_to, link_lines, row_in_log,
};
use runcore::registry::{Index, Row, StopReason};
use runcore::{Error, ErrorCode, Result, Text};

use super::Options;
use super::batch::{LogBatch, Request};
use super::budgets::{Budgets, DailyBudget};
use super::follow::LogFollower;
use super::indexing::Indexing;
use super::open_run::OpenRun;
use super::queued::Unstaged;
use crate::backend::{Backend, Cursor, Durability, Stream};
use crate::mutex::locked;
use crate::registry::{Batch, Engine, Journal, Reply};
use crate::scan::Driver;
use crate::{Context, EventLog, History, Ledger, Present, now, process, spend};

/// A stage is in the log at once, where runcore's readers find it. Other readers see it in the index after this long.
const STAGE_DELAY: Duration = Duration::from_millis(250);

/// Runs that begin within this time of each other share one look at the end of the ledger.
const LEDGER_END_AGE: Duration = Duration::from_secs(1);

/// Whether the log is taken for the truth about an index that has never followed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It is: this is a Recorder that writes.
    Keeper,
    /// It is not. The index may have nothing to do with the log beside it.
    Visitor,
}

pub(super) struct RunJournal {
    pub log: EventLog,
    pub history: History,
    pub ledger: Ledger,
    pub indexing: Indexing,
    role: Role,
    pub follower: LogFollower,
    /// Follows the whole log, for the run numbers that the index has no room for.
    pub numbers: LogFollower,
    budgets: Mutex<Budgets>,
    pub has_daily_budget: bool,
    queue: Mutex<Queue>,
    pub unstaged: Mutex<Unstaged>,
    /// The end of the ledger, and when it was looked up.
    ledger_end: Mutex<Option<(Cursor, Instant)>>,
    host: OnceLock<Option<Text>>,
    /// The warnings about archives that the last look gave, so that each is given once.
    unread_archives: Mutex<Vec<String>>,
}

/// What waits for a commit. It is never held across I/O.
#[derive(Default)]
pub(super) struct Queue {
    /// The runs whose ends are not stored, in the order in which they began.
    pub open: OrderedMap<Text, Arc<OpenRun>>,
    pub requests: Vec<Arc<Request>>,
    /// The lines of stages that are not in the log yet.
    pub stages: Vec<u8>,
    /// When this process last stored the index.
    pub saved_at: Option<Instant>,
    /// Whether it has logged a stage since.
    pub has_unsaved_stage: bool,
    /// On a database, the queued lines that a budget would have counted if they had a price.
    pub unpriced: Vec<(Record, Vec<u8>)>,
}

impl Queue {
    pub fn is_index_stale(&self) -> bool {
        self.has_unsaved_stage && self.saved_at.is_none_or(|saved_at| saved_at.elapsed() >= STAGE_DELAY)
    }
}

impl RunJournal {
    pub fn new(backend: &dyn Backend, options: &Options, context: &Context, role: Role) -> Result<Self> {
        let log = Stream::new(backend.log(), Driver::new(context.clone()));
        let history = History::on(log.clone());
        let pricing = spend::Options { prices: options.prices.clone(), price_list: options.price_list.clone() };
        let ledger = Stream::new(backend.ledger(), Driver::new(context.clone()));
        let ledger = Ledger::on(ledger, Some(history.clone()), pricing)?;
        Ok(Self {
            follower: LogFollower::new(log.clone(), options.registry().cap()?),
            numbers: LogFollower::new(log.clone(), 0),
            budgets: Mutex::new(Budgets::new(ledger.clone(), daily_budget(options)?)),
            indexing: Indexing::new(history.clone(), ledger.clone(), context),
            has_daily_budget: options.daily_budget_usd.is_some(),
            log: EventLog::on(log),
            history,
            ledger,
            role,
            queue: Mutex::default(),
            unstaged: Mutex::default(),
            ledger_end: Mutex::default(),
            host: OnceLock::new(),
            unread_archives: Mutex::default(),
        })
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        locked(&self.queue)
    }

    pub fn budgets(&self) -> MutexGuard<'_, Budgets> {
        locked(&self.budgets)
    }

    pub fn host(&self) -> Option<Text> {
        self.host.get_or_init(process::host_name).clone()
    }

    pub fn request(&self, request: Request) {
        self.queue().requests.push(Arc::new(request));
    }

    /// Whether this index's rows are to follow the log.
    pub fn follows(&self, index: &Index) -> bool {
        self.role == Role::Keeper || followed_to(index).is_some()
    }

    /// The row that the log gives each of these runs, from one pass over it.
    pub fn rows_in_log(&self, ids: &[Text]) -> Result<Vec<Option<Row>>> {
        let mut events = OrderedMap::<Text, Vec<_>>::default();
        for event in self.history.events_of(ids)? {
            let id = event.get("runId").string().map(|id| Text::from_wtf8(&id));
            events.entry(id.unwrap_or_default()).or_default().push(event);
        }
        Ok(ids.iter().map(|id| row_in_log(id, events.get(id)?.iter().cloned())).collect())
    }

    /// Names the archives that cannot be read, for an answer that has no `skipped` to do so.
    pub fn warn_of_unread_archives(&self, engine: &Engine) -> Result<()> {
        if engine.store.is_remote() {
            return Ok(());
        }
        let mut warnings = self.history.unread_archives()?;
        warnings.extend(self.ledger.ledger.unread_archives()?);
        let messages = warnings.iter().map(Error::to_string).collect();
        let given = std::mem::replace(&mut *locked(&self.unread_archives), messages);
        for warning in warnings.into_iter().filter(|warning| !given.contains(&warning.to_string())) {
            engine.warn(warning);
        }
        Ok(())
    }

    /// A place at the end of the ledger, or shortly before it.
    pub fn recent_ledger_end(&self) -> Result<Cursor> {
        let mut known = locked(&self.ledger_end);
        if let Some((end, _)) = known.filter(|(_, found_at)| found_at.elapsed() < LEDGER_END_AGE) {
            return Ok(end);
        }
        let end = self.ledger.ledger.end()?;
        *known = Some((end, Instant::now()));
        Ok(end)
    }

    /// Appends one of a run's calls.
    pub fn append_call(&self, line: &[u8]) -> Result<()> {
        self.indexing.note_call(line);
        self.ledger.ledger.lines.append(line, Durability::Crash)
    }

    /// The same with the meter running. Says whether that has stopped a run of this process's, or given a warning.
    pub fn append_metered(&self, engine: &Engine, record: &Record, line: &[u8]) -> Result<bool> {
        if self.queues_calls() {
            return self.queue_call(record, line).map(|()| false);
        }
        let mut budgets = self.budgets();
        let is_covered = budgets.daily_limit().is_some() || record.has_budget();
        if !is_covered && !budgets.is_watching() {
            drop(budgets);
            return self.append_call(line).map(|()| false);
        }
        self.append_call(line)?;
        let is_priced = budgets.charge(line);
        let has_warned = is_covered && !is_priced && self.warn_of_unpriced(engine, &mut budgets, record, line);
        // The call is recorded. If the ledger cannot be read, the owner's next look reports that.
        Ok(self.check_if_alarmed(&mut budgets).unwrap_or(false) || has_warned)
    }

    /// Gives a warning for the first unpriced call of each model, and says whether this was one.
    pub fn warn_of_unpriced(&self, engine: &Engine, budgets: &mut Budgets, record: &Record, line: &[u8]) -> bool {
        let model = Raw::member(line, "model").and_then(|model| model.field().string());
        let model = model.map_or("(none)".into(), |model| Text::from_wtf8(&model));
        let is_first = budgets.note_unpriced(&model);
        if is_first {
            let id = &record.id;
            let problem = format!("a call of run {id} is unpriced, so no budget counts it; its model is {model}");
            engine.warn(Error::new(ErrorCode::Unpriced, problem));
        }
        is_first
    }

    fn check_if_alarmed(&self, budgets: &mut Budgets) -> Result<bool> {
        if !budgets.is_alarmed()? {
            return Ok(false);
        }
        Ok(!self.check_limits(budgets, &[])?.is_empty())
    }

    /// Says which are spent among the budgets of the open runs and these others, and stops the runs under them.
    pub fn check_limits(&self, budgets: &mut Budgets, others: &[Limit]) -> Result<Vec<Limit>> {
        let daily = budgets.daily_limit();
        let runs = Vec::from_iter(self.queue().open.values().filter(|run| run.stop_reason().is_none()).cloned());
        let mut limits = Vec::from_iter(runs.iter().flat_map(|run| &run.limits).chain(others).cloned());
        limits.extend(daily.clone());
        let spent = budgets.check(&limits)?;
        if !spent.is_empty() {
            for run in runs.iter().filter(|run| run.limits.iter().chain(&daily).any(|limit| spent.contains(limit))) {
                run.stop(StopReason::OverBudget);
            }
        }
        Ok(spent)
    }
}

fn daily_budget(options: &Options) -> Result<Option<DailyBudget>> {
    let amount = checked_budget("dailyBudgetUsd", options.daily_budget_usd)?;
    let named_zone = options.time_zone.as_deref().map(crate::zone).transpose()?;
    Ok(amount.map(|amount| DailyBudget { amount, zone: named_zone.unwrap_or_else(|| Present::system().local().zone) }))
}

impl Journal for RunJournal {
    fn view(&self, mut stored: Arc<Index>) -> Result<Arc<Index>> {
        if !self.follows(&stored) {
            return Ok(stored);
        }
        let mut backlog = self.follower.backlog(&stored, None);
        self.follower.read_on(&mut backlog, &stored, u64::MAX)?;
        if backlog.replay.has_news() {
            backlog.apply(Arc::make_mut(&mut stored), Ownerless::Leave);
        }
        self.follower.keep(Some(backlog));
        Ok(stored)
    }

    fn find(&self, index: &Index, id: &Text) -> Result<Option<Row>> {
        if !self.follows(index) && !Counters::are_in(index) {
            return Ok(None);
        }
        Ok(self.rows_in_log(std::slice::from_ref(id))?.pop().flatten())
    }

    fn link_lines(&self, index: &Index, rows: &[&Row]) -> Vec<u8> {
        link_lines(index, rows, now())
    }

    fn eviction_lines(&self, index: &Index, rows: &[&Row]) -> Vec<u8> {
        eviction_lines(index, rows, now())
    }

    fn last_calls(&self, ids: &[Text]) -> Result<Vec<Option<f64>>> {
        Ok(self.ledger.run_totals(ids, None)?.into_iter().map(|total| total.last_ts).collect())
    }

    fn check_budgets(&self) -> Result<()> {
        let mut budgets = self.budgets();
        if budgets.is_watching() || self.queue().open.values().any(|run| run.is_metered()) {
            self.check_if_alarmed(&mut budgets)?;
        }
        Ok(())
    }

    fn is_index_stale(&self) -> bool {
        self.queue().is_index_stale()
    }

    fn request_recovery(&self) -> Reply<Vec<Row>> {
        let reply = Reply::new();
        self.request(Request::Recover { is_opening: false, reply: reply.clone() });
        reply
    }

    fn batch<'a>(&'a self, engine: &'a Engine, is_closing: bool) -> Box<dyn Batch + 'a> {
        if is_closing {
            let open = Vec::from_iter(self.queue().open.values().cloned());
            for run in open {
                run.decide(Ending::closed());
            }
        }
        Box::new(LogBatch::new(self, engine, is_closing))
    }

    fn release_memory(&self) {
        self.follower.keep(None);
        self.numbers.keep(None);
        self.ledger.release_memory();
    }
}
