//! A row for each run as it ends.

use runcore::Result;
use runcore::history::{Evidence, EvidenceReader, Found, Query, Row, RowFeed};
use runcore::json::Skipped;
use runcore::scan::{Flow, FnReducer, Route};
use runcore::time::Clock;
use serde::{Deserialize, Serialize};

use crate::backend::{Segment, Stream, Tail, again_if_cut, was_cut};

/// What one poll of a [`RowFollower`] found.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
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

runcore::prints_as_serialized!(Ended);

/// The runs that end after a place in a log.
#[derive(Debug)]
pub(crate) struct NewRuns {
    pub log: Stream,
    pub feed: RowFeed,
    pub tail: Tail,
}

impl NewRuns {
    /// The next runs, and an [`Ended`] that lacks only their rows. After an error, it is where it was.
    pub fn poll(&mut self) -> Result<(Vec<Found>, Ended)> {
        const BYTES_AT_ONCE: u64 = 256 << 10;
        let mut tail = self.tail;
        let Some(news) = tail.advance(self.log.live("follow")?, BYTES_AT_ONCE)? else {
            self.tail = tail;
            return Ok(Default::default());
        };
        if news.reset {
            self.feed.reset();
        }
        let mut ended = Ended { reset: news.reset, more: news.more, ..Ended::default() };
        let policy = self.feed.policy();
        let mut blocks = Vec::new();
        self.log.driver.for_each_block(
            &news.lines,
            |chunk| Evidence::read(chunk, policy),
            |evidence, place| {
                evidence.report(&mut ended.skipped, place);
                blocks.push((evidence, place.offset));
            },
        )?;
        let mut runs = Vec::new();
        for (evidence, offset) in blocks {
            let earlier = news.lines.part(news.file_start..offset);
            runs.extend(self.feed.take(&evidence, &mut |take| {
                let mut flow = Flow::Continue(());
                let mut reducer = FnReducer::new(EvidenceReader(policy), Route::Recent, |evidence, _| {
                    flow = take(&evidence);
                    flow
                });
                self.log.drive_to(Some(&earlier), &mut reducer)?;
                Ok(flow)
            })?);
        }
        self.tail = tail;
        Ok((runs, ended))
    }
}

/// The query for the runs that had ended when following began, with the time and the newest file as they were then.
struct Past {
    query: Query,
    clock: Clock,
    newest: Option<Segment>,
}

/// Gives a row for each run as it ends. It never waits.
pub struct RowFollower {
    past: Option<Past>,
    new_runs: NewRuns,
}

impl std::fmt::Debug for RowFollower {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("RowFollower").field("log", &self.new_runs.log).finish_non_exhaustive()
    }
}

impl RowFollower {
    pub(super) fn new(log: Stream, query: &Query, clock: Clock) -> Result<Self> {
        let feed = RowFeed::new(query.search_for_rows(&clock)?);
        let newest = log.live("follow")?.newest()?.map(|live| live.whole_records()).transpose()?;
        let tail = log.cursor_after(newest.as_ref())?.into();
        let past = query.has_past().then(|| Past { query: query.clone(), clock, newest });
        Ok(Self { past, new_runs: NewRuns { log, feed, tail } })
    }

    /// The runs that have ended since the last call.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16. The follower is then where it was.
    pub fn poll(&mut self) -> Result<Ended> {
        let (runs, ended) = self.poll_found()?;
        let rows = runs.into_iter().flat_map(|found| found.into_rows().rows.into_iter().rev());
        Ok(Ended { rows: rows.collect(), ..ended })
    }

    /// The same, with the runs not yet made into rows. Each [`Found`] has its own runs newest first.
    #[doc(hidden)]
    pub fn poll_found(&mut self) -> Result<(Vec<Found>, Ended)> {
        if let Some(past) = &self.past {
            let mut search = past.query.search_for_rows(&past.clock)?;
            match self.new_runs.log.drive_to(past.newest.as_ref(), &mut search) {
                // The past is gone, and the tail will find the cut.
                Err(error) if was_cut(&error) => self.past = None,
                Err(error) => return Err(error),
                Ok(()) => {
                    self.past = None;
                    let found = search.finish();
                    let ended = Ended { skipped: found.skipped.clone(), more: true, ..Ended::default() };
                    return Ok((vec![found], ended));
                }
            }
        }
        again_if_cut(|| self.new_runs.poll())
    }
}
