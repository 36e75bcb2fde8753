//! A row for each run as it ends.

use super::evidence::{Detail, Record};
use super::plan::Filter;
use super::reach::{Depth, Horizon};
use super::{Evidence, Found, Plan, Search};
use crate::Result;
use crate::event::Policy;
use crate::hash::{Digest, Map};
use crate::json::Place;
use crate::scan::Flow;
use crate::time::Window;

/// Gives the chunks before the present one to a function, last first, and says whether that broke off.
pub type ReadEarlier<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&Evidence) -> Flow) -> Result<Flow>;

/// Makes rows from the new chunks of a log. Each row is as the log stood at its run's end.
#[derive(Debug)]
pub struct RowFeed {
    plan: Plan,
    /// It is made once a row has cost a read of the whole log, as one with no start does, so that no other will.
    first_seen: Option<FirstSeen>,
}

/// A shorter log is as quick to read again as to remember.
const WORTH_REMEMBERING: Depth = 128 << 10;

impl RowFeed {
    /// For the runs that would pass a search's filters.
    pub fn new(like: Search) -> Self {
        Self { plan: like.plan, first_seen: None }
    }

    /// The policy that its [`Evidence`] must be read by.
    pub fn policy(&self) -> Policy {
        self.plan.policy.events
    }

    /// Forgets the log, which has been cut or replaced.
    pub fn reset(&mut self) {
        self.first_seen = None;
    }

    /// Takes the chunk after those taken so far, and gives each run that ended in it and passes the filters.
    ///
    /// # Errors
    ///
    /// Those of `read_earlier`. The same chunk may then be given again.
    pub fn take(&mut self, evidence: &Evidence, read_earlier: ReadEarlier) -> Result<Vec<Found>> {
        if let Some(first_seen) = &mut self.first_seen {
            first_seen.add_later(evidence);
        }
        let mut rows = Vec::new();
        for record in &evidence.records {
            let source = evidence.names.get(record.source).map(|source| &**source);
            let is_end = matches!(record.detail, Detail::End { .. });
            if is_end && self.plan.wants_source(source) && self.plan.window.contains(record.ts) {
                let mut found = self.row_of(record, evidence, read_earlier)?;
                found.retain(|row| self.plan.filter.accepts(row));
                rows.push(found);
            }
        }
        Ok(rows)
    }

    fn row_of(&mut self, end: &Record, evidence: &Evidence, read_earlier: ReadEarlier) -> Result<Found> {
        let horizon = self.first_seen.as_ref().map_or(Horizon::UNKNOWN, |seen| seen.horizon(end, evidence));
        let plan =
            Plan { last: Some(1), filter: Filter::default(), window: Window::default(), horizon, ..self.plan.clone() };
        let mut search = Search::new(plan);
        let mut flow = search.take_lines(evidence, 0..end.line as usize + 1, Place::default(), |_| true);
        if flow.is_continue() {
            flow = read_earlier(&mut |earlier| search.take(earlier, Place::default()))?;
        }
        if flow.is_continue() && self.first_seen.is_none() && search.depth > WORTH_REMEMBERING {
            let mut first_seen = FirstSeen::default();
            first_seen.add_earlier(evidence);
            let _ = read_earlier(&mut |earlier| {
                first_seen.add_earlier(earlier);
                Flow::Continue(())
            })?;
            self.first_seen = Some(first_seen);
        }
        Ok(search.finish())
    }
}

/// What a run may be looking for, by a short hash. A collision only makes a search longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Clue {
    StartWithKey(u64),
    StartOrPinWithId(u64),
    PinOfSource(u64),
}

impl Clue {
    fn pin_of_source(record: &Record, evidence: &Evidence) -> Self {
        let source = evidence.names.get(record.source).map_or(&[][..], |source| source);
        Self::PinOfSource(Digest::of(source).short())
    }

    fn id(record: &Record, evidence: &Evidence) -> Option<Self> {
        evidence.digest_of(record.run_id).map(|id| Self::StartOrPinWithId(id.short()))
    }
}

/// Where each clue first occurs in a log. Places are counted in bytes from where the log ended when this was made.
#[derive(Debug, Default)]
struct FirstSeen {
    places: Map<Clue, i64>,
    /// Where the earliest chunk taken starts.
    start: i64,
    /// Where the latest chunk taken ends.
    end: i64,
}

impl FirstSeen {
    fn add_earlier(&mut self, evidence: &Evidence) {
        self.start -= i64::from(evidence.bytes);
        self.add(evidence, self.start);
    }

    fn add_later(&mut self, evidence: &Evidence) {
        self.add(evidence, self.end);
        self.end += i64::from(evidence.bytes);
    }

    fn add(&mut self, evidence: &Evidence, chunk_start: i64) {
        for record in &evidence.records {
            let clue = match record.detail {
                Detail::Start { .. } => Clue::StartWithKey(record.key.short()),
                Detail::Pin { .. } => Clue::pin_of_source(record, evidence),
                Detail::End { .. } | Detail::Outcome { .. } => continue,
            };
            let place = chunk_start + i64::from(record.bytes_before);
            for clue in [Some(clue), Clue::id(record, evidence)].into_iter().flatten() {
                let first = self.places.entry(clue).or_insert(place);
                *first = place.min(*first);
            }
        }
    }

    /// The horizon of a search that begins with an end in the latest chunk.
    fn horizon(&self, end: &Record, evidence: &Evidence) -> Horizon {
        let chunk_start = self.end - i64::from(evidence.bytes);
        let line_end = chunk_start + i64::from(end.bytes_before + evidence.lines[end.line as usize].bytes);
        let depth = |clue| self.places.get(&clue).map_or(0, |&place| Depth::try_from(line_end - place).unwrap_or(0));
        let by_id = Clue::id(end, evidence).map_or(0, depth);
        Horizon {
            own_events: depth(Clue::StartWithKey(end.key.short())).max(by_id),
            pins: depth(Clue::pin_of_source(end, evidence)),
        }
    }
}
