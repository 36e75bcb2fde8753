//! A ledger of calls to models, and what they cost.

use std::path::Path;
use std::sync::Arc;

use runcore::Result;
use runcore::spend::{Entry, Pass, Pricing, Runs, SpendIndexer, Summing};
use serde::{Deserialize, Serialize};

pub use runcore::spend::{
    Budget, Call, Calls, Dimension, Group, Money, NewCall, Price, PriceList, Prices, Query, Rollup, RunTotal, Sums,
    Tokens, Where,
};

use crate::backend::folder::FileLines;
use crate::backend::{Cursor, Durability, Stream, Tail};
use crate::index::{Effort, SideIndex, View};
use crate::scan::Driver;
use crate::{Context, History, IndexProgress, Indexed, Present, Text, log, now};

/// Records this small may have no index, and are read whole even for one run.
const SMALL_LEDGER_BYTES: u64 = 1 << 20;

/// How a [`Ledger`] prices calls.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Options {
    /// Prices for the calls that have no amount. They go before any list.
    pub prices: Prices,
    /// The list that prices a `usage`, in place of the built-in one.
    pub price_list: Option<PriceList>,
}

/// A file with a row for each call to a model. Keep it, or a clone: a repeated query parses only what has changed.
///
/// ```
/// use runcore_host::spend::{Ledger, Options, Query};
/// use serde_json::json;
///
/// # let folder = tempfile::tempdir()?;
/// let ledger = Ledger::new(folder.path().join("spend-ledger.jsonl"), Options::default())?;
/// ledger.append(&json!({ "model": "small", "tokens": { "input": 1200 }, "cost": 0.25 }))?;
/// let today = ledger.rollup(&Query { since: Some("today".into()), budget: Some(1.0), ..Query::default() })?;
/// assert_eq!(today.budget.map(|budget| budget.remaining), Some(0.75));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ledger {
    pub(crate) ledger: Stream,
    /// The log beside the ledger, which tells how the runs of its rows ended.
    pub(crate) history: Option<History>,
    pub(crate) pricing: Pricing,
    index: SideIndex<SpendIndexer>,
}

impl Ledger {
    /// The ledger in a file, which is not touched yet. The file and its folder are made by the first append.
    ///
    /// # Errors
    ///
    /// Fails if the path is empty or a price is wrong.
    pub fn new(file: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::with_context(file, options, Context::default())
    }

    /// The same, on another disk or with other tuning.
    ///
    /// # Errors
    ///
    /// Fails as [`Ledger::new`] does.
    pub fn with_context(file: impl AsRef<Path>, options: Options, context: Context) -> Result<Self> {
        let lines = FileLines::ledger(file.as_ref(), &context)?;
        let history = History::with_context(lines.file().path.with_file_name(runcore::LOG_FILE), context.clone())?;
        Self::on(Stream::new(Arc::new(lines), Driver::new(context)), Some(history), options)
    }

    /// A ledger in memory, which can only be summed.
    ///
    /// # Errors
    ///
    /// Fails if a price is wrong.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>, options: Options) -> Result<Self> {
        Self::on(Stream::of_bytes(bytes.into()), None, options)
    }

    pub(crate) fn on(ledger: Stream, history: Option<History>, options: Options) -> Result<Self> {
        let pricing = Pricing::new(&options.prices, options.price_list)?;
        let log = history.as_ref().map_or_else(|| Stream::of_bytes(Vec::new()), |history| history.log.clone());
        Ok(Self { index: SideIndex::new(vec![log, ledger.clone()]), ledger, history, pricing })
    }

    /// Frees what it has cached. It can still be used.
    pub fn release_memory(&self) {
        self.ledger.release_memory();
        self.index.release_memory();
        if let Some(history) = &self.history {
            history.release_memory();
        }
    }

    /// Builds the side index, or checks it and brings it up to date. From then on, a query costs what it asks.
    ///
    /// # Errors
    ///
    /// Fails if the records cannot be read, the index cannot be written, or another process is writing it.
    pub fn build_index(&self, mut progress: impl FnMut(IndexProgress)) -> Result<Indexed> {
        self.index.build(&mut progress)
    }

    pub(crate) fn keep_index(&self, effort: Effort) {
        self.index.keep_up(effort);
    }

    /// Appends a call: a [`NewCall`], or anything that serialises as one does.
    ///
    /// # Errors
    ///
    /// Fails if a field is wrong, which it names, or if the line cannot be written.
    pub fn append(&self, row: &impl Serialize) -> Result<()> {
        self.append_json(&log::to_json("row", row)?, now())
    }

    /// Appends a call given as JSON text. It is stamped `now` unless it has a `ts`.
    ///
    /// # Errors
    ///
    /// Fails as [`Ledger::append`] does.
    pub fn append_json(&self, row: &[u8], now: f64) -> Result<()> {
        let lines = self.ledger.live("append")?;
        let mut entry = Entry::parse(row)?;
        entry.price_usage(&self.pricing);
        lines.append(&entry.line(now)?, Durability::Crash)
    }

    /// Sums the calls that a query asks for. A missing file has none.
    ///
    /// # Errors
    ///
    /// Fails if a field of the query is wrong, or if the ledger or its log cannot be read or is UTF-16.
    pub fn rollup(&self, query: &Query) -> Result<Rollup> {
        self.rollup_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// Fails as [`Ledger::rollup`] does.
    pub fn rollup_at(&self, query: &Query, present: &Present) -> Result<Rollup> {
        let summing = query.summing(&self.pricing, &present.clock(query.time_zone.as_deref())?)?;
        Ok(self.answer(summing)?.into_rollup())
    }

    /// The rows that [`Ledger::rollup`] would sum, in the order of the ledger.
    ///
    /// # Errors
    ///
    /// Fails as [`Ledger::rollup`] does.
    pub fn calls(&self, query: &Query) -> Result<Calls> {
        self.calls_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// Fails as [`Ledger::rollup`] does.
    pub fn calls_at(&self, query: &Query, present: &Present) -> Result<Calls> {
        let listing = query.listing(&self.pricing, &present.clock(query.time_zone.as_deref())?)?;
        Ok(self.answer(listing)?.into_calls())
    }

    /// What each of these runs spent itself. They have no rows before `not_before`, so with no index a large ledger is
    /// read from there, and whole only if one of their calls could be a replay.
    pub(crate) fn run_totals(&self, ids: &[Text], not_before: Option<&Cursor>) -> Result<Vec<RunTotal>> {
        let mut summing = Summing::of_runs(ids, &self.pricing);
        if self.index.ask_about_home(|view| answer_from(view, &mut summing)).is_some() {
            return Ok(summing.into_run_totals());
        }
        if let Some(&start) = not_before
            && self.ledger.lines.size()? > SMALL_LEDGER_BYTES
        {
            self.scan_after(start, &mut summing)?;
            match summing.for_earlier_keys() {
                Some(whole) => summing = whole,
                None => return Ok(summing.into_run_totals()),
            }
        }
        self.scan(&mut summing)?;
        Ok(summing.into_run_totals())
    }

    fn answer(&self, mut summing: Summing) -> Result<Summing> {
        if self.index.ask(|view| answer_from(view, &mut summing)).is_none() {
            self.scan(&mut summing)?;
        }
        Ok(summing)
    }

    /// Gives a query that needs no log the rows after a cursor, as often as it needs them.
    fn scan_after(&self, start: Cursor, summing: &mut Summing) -> Result<()> {
        let mut segments = Vec::new();
        let mut tail = Tail::from(start);
        while let Some(news) = tail.advance_to_end(&*self.ledger.lines)? {
            segments.push(news.lines);
            if !news.more {
                break;
            }
        }
        loop {
            self.ledger.driver.uncached().drive(segments.iter().cloned().map(Ok), summing)?;
            if summing.end_pass() == Pass::Done {
                return Ok(());
            }
        }
    }

    /// Gives a query the rows that are there now, as often as it needs them.
    fn scan(&self, summing: &mut Summing) -> Result<()> {
        let newest = self.ledger.lines.newest()?;
        loop {
            self.ledger.drive_to(newest.as_ref(), summing)?;
            match summing.end_pass() {
                Pass::Done => return Ok(()),
                Pass::Again => {}
                Pass::NeedsRuns => summing.set_runs(self.runs()?),
            }
        }
    }

    fn runs(&self) -> Result<Runs> {
        let mut runs = Runs::default();
        if let Some(history) = &self.history {
            history.log.drive(&mut runs)?;
        }
        Ok(runs)
    }
}

/// It is `None` if the index cannot answer.
fn answer_from(view: &View, summing: &mut Summing) -> Result<Option<()>> {
    Ok(summing.take_index(view)?.then_some(()))
}
