//! One row for each finished run in an event log, with its merge verdict.

mod follower;
mod lookups;

use std::path::Path;
use std::sync::Arc;

use runcore::Result;
use runcore::history::{Found, LogIndex, LogIndexer, Search};
use runcore::index::Input;
use runcore::scan::{Flow, FnReducer, Reducer, Route};

pub(crate) use follower::NewRuns;
pub use follower::{Ended, RowFollower};
pub use runcore::history::{
    Class, Group, GroupBy, Grouping, Merge, MergeState, Query, Row, Rows, RunResult, Summary, Tally, Verdict,
};

use crate::backend::Stream;
use crate::backend::folder::FileLines;
use crate::index::{Effort, IndexProgress, Indexed, SideIndex, View};
use crate::scan::Driver;
use crate::{Context, Present};

/// The finished runs of a log and its archives. Keep it, or a clone: a repeated query parses only what has changed.
/// It uses the log's side index if there is one.
///
/// ```
/// use runcore_host::history::{History, Query};
///
/// let log = br#"{"ts":1000,"source":"qa","type":"run_end","run":1,"result":"no_change"}"#;
/// let answer = History::from_bytes(&log[..]).rows(&Query { last: Some(20), ..Query::default() })?;
/// assert_eq!(answer.rows[0].role, Some("qa".into()));
/// # Ok::<(), runcore_host::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct History {
    pub(crate) log: Stream,
    index: SideIndex<LogIndexer>,
}

impl History {
    /// The history in a log file, which is not touched yet. A missing file has no runs.
    ///
    /// # Errors
    ///
    /// The path is empty, or cannot be made absolute.
    pub fn new(log: impl AsRef<Path>) -> Result<Self> {
        Self::with_context(log, Context::default())
    }

    /// The same, on another disk or with other tuning.
    ///
    /// # Errors
    ///
    /// As for [`History::new`].
    pub fn with_context(log: impl AsRef<Path>, context: Context) -> Result<Self> {
        let lines = FileLines::log(log.as_ref(), None, &context)?;
        Ok(Self::on(Stream::new(Arc::new(lines), Driver::new(context))))
    }

    /// The history in the bytes of a log.
    pub fn from_bytes(log: impl Into<Vec<u8>>) -> Self {
        Self::on(Stream::of_bytes(log.into()))
    }

    pub(crate) fn on(log: Stream) -> Self {
        Self { index: SideIndex::new(vec![log.clone()]), log }
    }

    /// Frees what it has cached. It can still be used.
    pub fn release_memory(&self) {
        self.log.release_memory();
        self.index.release_memory();
    }

    /// Builds the log's side index, or brings it up to date. A Recorder does that by itself.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or the index cannot be written.
    pub fn build_index(&self, mut progress: impl FnMut(IndexProgress)) -> Result<Indexed> {
        self.index.build(&mut progress)
    }

    pub(crate) fn keep_index(&self, effort: Effort) {
        self.index.keep_up(effort);
    }

    /// The runs that a query asks for, last in the log first.
    ///
    /// # Errors
    ///
    /// A time or the zone in the query is not one, or the log cannot be read or is UTF-16. Damaged lines are no error:
    /// the answer lists them.
    pub fn rows(&self, query: &Query) -> Result<Rows> {
        self.rows_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// As for [`History::rows`].
    pub fn rows_at(&self, query: &Query, present: &Present) -> Result<Rows> {
        self.find_at(query, present).map(Found::into_rows)
    }

    /// The same, with the runs not yet made into rows.
    #[doc(hidden)]
    pub fn find_at(&self, query: &Query, present: &Present) -> Result<Found> {
        let clock = present.clock(query.time_zone.as_deref())?;
        self.find(|| query.search_for_rows(&clock))
    }

    /// Counts and sums of the runs that a query asks for, by one [`GroupBy`] or by a list of them.
    ///
    /// # Errors
    ///
    /// As [`History::rows`].
    pub fn summary(&self, by: impl Into<Grouping>, query: &Query) -> Result<Summary> {
        self.summary_at(by, query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// As for [`History::summary`].
    pub fn summary_at(&self, by: impl Into<Grouping>, query: &Query, present: &Present) -> Result<Summary> {
        let by = by.into();
        let clock = present.clock(query.time_zone.as_deref())?;
        let search = query.search_for_summary(&clock)?;
        if query.last.is_none()
            && let Some(summary) = self.ask(|index| index.summary(&search, &by))
        {
            return Ok(summary);
        }
        Ok(self.find(|| query.search_for_summary(&clock))?.into_summary(by))
    }

    /// Starts to follow the runs that end from now on and pass the query's filters. If the query has `last` or
    /// `since`, the first poll begins with those runs of the past.
    ///
    /// # Errors
    ///
    /// As [`History::rows`], or this was made from bytes.
    pub fn follow(&self, query: &Query) -> Result<RowFollower> {
        self.follow_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// As for [`History::follow`].
    pub fn follow_at(&self, query: &Query, present: &Present) -> Result<RowFollower> {
        RowFollower::new(self.log.clone(), query, present.clock(query.time_zone.as_deref())?)
    }

    fn ask<T>(&self, question: impl FnOnce(&LogIndex) -> Result<Option<T>>) -> Option<T> {
        self.index.ask(|view| question(&LogIndex::open(view)?))
    }

    /// What a search finds, by the quickest way.
    fn find(&self, new_search: impl Fn() -> Result<Search>) -> Result<Found> {
        let mut search = new_search()?;
        if search.route() != Route::Recent {
            return self.find_in_index(&search).map_or_else(|| self.scan(search), Ok);
        }
        // The last few rows are usually near the end of the log, and then no index is as quick as reading it.
        const NEAR_BLOCKS: usize = 32;
        let mut blocks = 0;
        let mut from_index = None;
        let fresh = new_search()?;
        self.log.drive(&mut FnReducer::new(search.reader(), Route::Recent, |evidence, place| {
            search.take(&evidence, place)?;
            blocks += 1;
            if blocks == NEAR_BLOCKS {
                from_index = self.find_in_index(&fresh);
            }
            if from_index.is_some() { Flow::Break(()) } else { Flow::Continue(()) }
        }))?;
        Ok(from_index.unwrap_or_else(|| search.finish()))
    }

    fn find_in_index(&self, search: &Search) -> Option<Found> {
        let read_end_of_log = |view: &View, index: &LogIndex, bounded: Option<Search>| {
            let Some(mut bounded) = bounded else { return Ok(None) };
            self.log.drive_to(view.newest(Input::Log), &mut bounded)?;
            index.finish(bounded)
        };
        let recent = |view: &View| {
            let index = LogIndex::lagging(view, view.unindexed_bytes())?;
            read_end_of_log(view, &index, index.recent(search)?)
        };
        self.index.ask_twice(recent, |view| {
            let index = LogIndex::open(view)?;
            match index.find(search)? {
                Some(found) => Ok(Some(found)),
                None => read_end_of_log(view, &index, index.bounded(search)?),
            }
        })
    }

    fn scan(&self, mut search: Search) -> Result<Found> {
        self.log.drive(&mut search)?;
        Ok(search.finish())
    }
}
