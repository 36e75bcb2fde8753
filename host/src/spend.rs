//! A ledger of calls to models, and what they cost.

use std::path::Path;
use std::sync::Arc;

use runcore::Result;
use runcore::scan::{Flow, FnReducer, Route};
use runcore::spend::{Endings, Entry, Pass, Summing};
use serde::{Deserialize, Serialize};

pub use runcore::spend::{Budget, Dimension, Group, Price, Prices, Query, Rollup, Sums, Tokens, Where};

use crate::backend::folder::FileLines;
use crate::backend::{Durability, Segment, Stream};
use crate::scan::Driver;
use crate::{Context, History, Present, log, now};

/// How a [`Ledger`] sums.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Options {
    /// Prices for the rows that have no amount.
    pub prices: Prices,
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
    pub(crate) prices: Arc<Prices>,
}

impl Ledger {
    /// The ledger in a file, which is not touched yet. The file and its folder are made by the first append.
    pub fn new(file: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::with_context(file, options, Context::default())
    }

    /// The same, on another disk or with other tuning.
    pub fn with_context(file: impl AsRef<Path>, options: Options, context: Context) -> Result<Self> {
        let lines = FileLines::ledger(file.as_ref(), &context)?;
        let history = History::with_context(lines.file().path.with_file_name(runcore::LOG_FILE), context.clone())?;
        Self::on(Stream::new(Arc::new(lines), Driver::new(context)), Some(history), options)
    }

    /// A ledger in memory, which can only be summed.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>, options: Options) -> Result<Self> {
        Self::on(Stream::of_bytes(bytes.into()), None, options)
    }

    pub(crate) fn on(ledger: Stream, history: Option<History>, options: Options) -> Result<Self> {
        options.prices.check()?;
        Ok(Self { ledger, history, prices: Arc::new(options.prices) })
    }

    /// Roughly the memory that it keeps between calls.
    pub fn memory_bytes(&self) -> usize {
        self.ledger.memory_bytes() + self.history.as_ref().map_or(0, History::memory_bytes)
    }

    /// Frees what it has cached. It can still be used.
    pub fn release_memory(&self) {
        self.ledger.release_memory();
        if let Some(history) = &self.history {
            history.release_memory();
        }
    }

    /// Appends a call: anything that serialises as the object that [`Entry`] describes.
    pub fn append(&self, row: &impl Serialize) -> Result<()> {
        self.append_json(&log::to_json("row", row)?, now())
    }

    /// Appends a call given as JSON text. It is stamped `now` unless it has a `ts`.
    pub fn append_json(&self, row: &[u8], now: f64) -> Result<()> {
        self.ledger.live("append")?.append(&Entry::parse(row)?.line(now)?, Durability::Crash)
    }

    /// Sums the calls that a query asks for. A missing file has none.
    pub fn rollup(&self, query: &Query) -> Result<Rollup> {
        self.rollup_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    pub fn rollup_at(&self, query: &Query, present: &Present) -> Result<Rollup> {
        let mut summing = query.summing(&self.prices, &present.clock(query.time_zone.as_deref())?)?;
        if let Some(ledger) = self.ledger.lines.newest()? {
            let endings = || self.history.as_ref().map_or_else(|| Ok(Endings::default()), History::endings);
            sum(&mut summing, &ledger, &self.ledger.driver, endings)?;
        }
        Ok(summing.into_rollup(query.budget))
    }
}

/// Gives a ledger's rows to a sum, as often as that needs them.
pub(crate) fn sum(
    summing: &mut Summing,
    ledger: &Segment,
    driver: &Driver,
    endings: impl Fn() -> Result<Endings>,
) -> Result<()> {
    loop {
        let mut failure = None;
        let mut reducer = FnReducer::new(summing.reader(), Route::Forwards, |calls, place| {
            if summing.needs_endings(&calls) {
                failure = endings().map(|endings| summing.set_endings(endings)).err();
            }
            summing.take(&calls, place);
            if failure.is_some() { Flow::Break(()) } else { Flow::Continue(()) }
        });
        driver.drive([Ok(ledger.clone())], &mut reducer)?;
        failure.map_or(Ok(()), Err)?;
        if summing.end_pass() == Pass::Done {
            return Ok(());
        }
    }
}
