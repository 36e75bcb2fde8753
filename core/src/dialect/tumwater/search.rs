//! Which runs tumwater's rows are made from.

use super::{DayWindow, JOIN_POLICY, Rows};
use crate::Text;
use crate::history::{Evidence, EvidenceReader, Keep, Plan, RowFeed, Search};
use crate::json::Place;
use crate::scan::{BlockOf, Flow, Reducer, Route};
use crate::time::{Clock, HOUR, Window, Zone};

/// How long before a window tumwater looks for the starts and pins of its runs.
const EVIDENCE_MS: f64 = 6.0 * HOUR;

/// How many items a limit asks for. One with a fraction acts as the next whole number.
pub fn count(limit: f64) -> usize {
    limit.ceil() as usize
}

/// A search for tumwater's rows. It takes one file at a time.
#[derive(Debug)]
pub struct RowSearch {
    search: Search,
    /// The lines that count, unless the rows are the last so many.
    window: Option<DayWindow>,
    has_stopped: bool,
}

impl RowSearch {
    /// For the newest rows.
    pub fn last(limit: f64, roles: Option<Vec<Text>>, zone: &Zone) -> Self {
        let plan = Plan::new(JOIN_POLICY, Keep::Everything);
        let search = Search::new(Plan { roles, last: Some(count(limit)), zone: zone.clone(), ..plan });
        Self { search, window: None, has_stopped: false }
    }

    /// For the rows of the last `since_ms`, less those of the last `until_ms`.
    pub fn since(since_ms: f64, until_ms: Option<f64>, roles: Option<Vec<Text>>, clock: &Clock) -> Self {
        let cutoff = clock.now - since_ms;
        let window = Window { since: Some(cutoff), until: until_ms.map(|ms| clock.now - ms) };
        let plan = Plan::new(JOIN_POLICY, Keep::Everything);
        let search = Search::new(Plan { roles, window, zone: clock.zone.clone(), ..plan });
        Self { search, window: Some(DayWindow::from_time(cutoff - EVIDENCE_MS, &clock.zone)), has_stopped: false }
    }

    pub(super) fn plan_mut(&mut self) -> &mut Plan {
        &mut self.search.plan
    }

    /// What gives a row for each later run of the same roles.
    pub fn into_feed(self) -> RowFeed {
        RowFeed::new(self.search)
    }

    /// Whether a last line of the live file that lacks its line feed counts.
    pub fn takes_unterminated_line(&self) -> bool {
        self.window.is_some()
    }

    /// Takes the chunk before those taken so far.
    pub fn take(&mut self, evidence: &Evidence) -> Flow {
        self.has_stopped = match &mut self.window {
            None => self.search.take(evidence, Place::default()).is_break(),
            Some(window) => {
                let stop = window.pass_chunk(evidence);
                let lines = stop.unwrap_or(0)..evidence.lines.len();
                let _ = self.search.take_lines(evidence, lines, Place::default(), |ts| window.contains(ts));
                stop.is_some()
            }
        };
        if self.has_stopped { Flow::Break(()) } else { Flow::Continue(()) }
    }

    /// At the end of a file, whether to go on to the archive before it.
    pub fn wants_older_file(&self) -> bool {
        !self.has_stopped && !self.window.is_some_and(|window| window.covers())
    }

    /// The rows, once it wants no older file or there is none.
    pub fn finish(self) -> Rows {
        let cutoff = self.search.plan.window.since;
        let covered = self.window.zip(cutoff).is_none_or(|(window, cutoff)| window.reaches(cutoff));
        Rows { covered, ..self.search.finish().into() }
    }
}

impl Reducer for RowSearch {
    type Reader = EvidenceReader;

    fn reader(&self) -> EvidenceReader {
        self.search.reader()
    }

    fn route(&self) -> Route {
        self.search.route()
    }

    fn reduce(&mut self, evidence: BlockOf<Self>, _: Place) -> Flow {
        self.take(&evidence)
    }
}
