//! One row for each finished run in an event log, with its merge verdict.

use std::path::Path;
use std::sync::Arc;

use runcore::Result;
use runcore::history::{Evidence, Found, Search};
use runcore::json::{Printer, Skipped, ToJson};
use runcore::time::Clock;

pub use runcore::history::{Class, Group, GroupBy, Query, Row, Rows, Summary, Tally};

use crate::backend::folder::FileLines;
use crate::backend::{Segment, Stream, Tail, again_if_cut, was_cut};
use crate::scan::Driver;
use crate::{Context, Present};

/// The finished runs of a log and its archives. Keep it, or a clone: a repeated query parses only what has changed.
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
}

impl History {
    /// The history in a log file, which is not touched yet. A missing file has no runs.
    pub fn new(log: impl AsRef<Path>) -> Result<Self> {
        Self::with_context(log, Context::default())
    }

    /// The same, on another disk or with other tuning.
    pub fn with_context(log: impl AsRef<Path>, context: Context) -> Result<Self> {
        let lines = FileLines::log(log.as_ref(), None, &context)?;
        Ok(Self { log: Stream::new(Arc::new(lines), Driver::new(context)) })
    }

    /// The history in the bytes of a log.
    pub fn from_bytes(log: impl Into<Vec<u8>>) -> Self {
        Self { log: Stream::of_bytes(log.into()) }
    }

    /// Roughly the memory that it keeps between calls.
    pub fn memory_bytes(&self) -> usize {
        self.log.memory_bytes()
    }

    /// Frees what it has cached. It can still be used.
    pub fn release_memory(&self) {
        self.log.release_memory();
    }

    /// The runs that a query asks for, last in the log first.
    pub fn rows(&self, query: &Query) -> Result<Rows> {
        self.rows_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    pub fn rows_at(&self, query: &Query, present: &Present) -> Result<Rows> {
        let search = query.search_for_rows(&present.clock(query.time_zone.as_deref())?)?;
        Ok(self.find(search, self.log.lines.newest()?)?.into_rows())
    }

    /// Counts and sums of the runs that a query asks for.
    pub fn summary(&self, by: GroupBy, query: &Query) -> Result<Summary> {
        self.summary_at(by, query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    pub fn summary_at(&self, by: GroupBy, query: &Query, present: &Present) -> Result<Summary> {
        let search = query.search_for_summary(&present.clock(query.time_zone.as_deref())?)?;
        Ok(self.find(search, self.log.lines.newest()?)?.into_summary(by))
    }

    /// Starts to follow the runs that end from now on and pass the query's filters. If the query has `last` or
    /// `since`, the first poll begins with those runs of the past.
    pub fn follow(&self, query: &Query) -> Result<RowFollower> {
        self.follow_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    pub fn follow_at(&self, query: &Query, present: &Present) -> Result<RowFollower> {
        let clock = present.clock(query.time_zone.as_deref())?;
        let live = self.log.live("follow")?.newest()?.map(|live| live.whole_records()).transpose()?;
        let tail = self.log.cursor_after(live.as_ref())?.into();
        let past = query.has_past().then(|| (query.clone(), clock.clone(), live));
        Ok(RowFollower { history: self.clone(), filters: query.search_for_rows(&clock)?, past, tail })
    }

    fn find(&self, mut search: Search, from: Option<Segment>) -> Result<Found> {
        search.expect(from.as_ref().map_or(0, |segment| segment.end));
        self.log.drive_to(from.as_ref(), &mut search)?;
        Ok(search.finish())
    }

    /// Moves a tail on, and gives each run that ended meanwhile to `found`, as the log stood at its end.
    pub(crate) fn ended_since(&self, tail: &mut Tail, filters: &Search, mut found: impl FnMut(Found)) -> Result<Ended> {
        const BYTES_AT_ONCE: u64 = 256 << 10;
        let file = self.log.live("follow")?;
        let Some(news) = tail.advance(file, BYTES_AT_ONCE)? else { return Ok(Ended::default()) };
        let mut ended = Ended { reset: news.reset, more: news.more, ..Ended::default() };
        let (rules, mut blocks) = (filters.rules(), Vec::new());
        self.log.driver.for_each_block(
            &news.lines,
            |chunk| Evidence::read(chunk, rules),
            |evidence, place| {
                evidence.report(&mut ended.skipped, place);
                blocks.push((evidence, place.offset));
            },
        )?;
        for (evidence, offset) in &blocks {
            for (mut search, flow) in filters.each_end(evidence) {
                if flow.is_continue() {
                    let earlier = news.lines.part(news.file_start..*offset);
                    self.log.drive_to(Some(&earlier), &mut search)?;
                }
                found(filters.narrow(search));
            }
        }
        Ok(ended)
    }
}

/// What one poll of a [`RowFollower`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ended {
    /// The runs that have ended, oldest first, each with the verdict that it had then.
    pub rows: Vec<Row>,
    /// What could not be used.
    pub skipped: Skipped,
    /// Whether the log was cut or replaced, so that these runs do not follow on from the last ones.
    pub reset: bool,
    /// Whether the next poll need not wait.
    pub more: bool,
}

impl ToJson for Ended {
    fn write_json(&self, out: &mut Printer) {
        out.object(|batch| {
            batch.field("rows", &self.rows).field("skipped", &self.skipped);
            batch.field("reset", &self.reset).field("more", &self.more);
        });
    }
}

/// Gives a row for each run as it ends. It never waits.
pub struct RowFollower {
    history: History,
    filters: Search,
    /// The query for earlier runs, with the time and the newest file as they were when following began.
    past: Option<(Query, Clock, Option<Segment>)>,
    tail: Tail,
}

impl RowFollower {
    /// The runs that have ended since the last call. After an error, the follower is where it was.
    pub fn poll(&mut self) -> Result<Ended> {
        if let Some((query, clock, newest)) = &self.past {
            let found = self.history.find(query.search_for_rows(clock)?, newest.clone());
            if !found.as_ref().is_err_and(was_cut) {
                let Rows { mut rows, skipped, .. } = found?.into_rows();
                rows.reverse();
                self.past = None;
                return Ok(Ended { rows, skipped, reset: false, more: true });
            }
            // The past is gone, and the tail will find the cut.
            self.past = None;
        }
        let (tail, ended) = again_if_cut(|| {
            let (mut tail, mut rows) = (self.tail, Vec::new());
            let ended =
                self.history.ended_since(&mut tail, &self.filters, |found| rows.extend(found.into_rows().rows))?;
            Ok((tail, Ended { rows, ..ended }))
        })?;
        self.tail = tail;
        Ok(ended)
    }
}
