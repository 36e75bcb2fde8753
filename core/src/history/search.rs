//! Reading a log backwards, for just as long as that can change the answer. [`super::reach`] has the stopping rule.

use std::ops::Range;

use super::join::Join;
use super::reach::{Depth, Need};
use super::{Evidence, Found, Plan};
use crate::event::{Mark, OlderStretch, Policy};
use crate::hash::Digest;
use crate::json::{Chunk, Place, Skipped};
use crate::scan::{BlockOf, BlockReader, Flow, Reducer, Route};

/// Reads chunks as [`Evidence`].
#[derive(Clone, Copy, Debug)]
pub struct EvidenceReader(pub Policy);

impl BlockReader for EvidenceReader {
    type Block = Evidence;

    fn read(&self, chunk: Chunk) -> Evidence {
        Evidence::read(chunk, self.0)
    }

    fn cache_key(&self) -> Option<Digest> {
        Some(self.0.digest())
    }

    fn weight(evidence: &Evidence) -> usize {
        evidence.weight()
    }
}

/// A history query under way.
#[derive(Debug)]
pub struct Search {
    pub(crate) plan: Plan,
    join: Join,
    /// How many bytes have been taken.
    pub(super) depth: Depth,
    /// The depth beyond which no run is in the window, if a side index has said so.
    pub(super) rows_end_at: Depth,
    /// The depth beyond which a side index has a quicker way to the answer.
    pub(super) gives_up_at: Depth,
    /// What the rows needed at the last check.
    need: Need,
    /// The latest lines that are all older than `need.time`.
    stretch: OlderStretch,
    lines_until_check: usize,
    /// The time of the earliest line taken that has one.
    first_ts: f64,
    is_settled: bool,
    skipped: Skipped,
}

impl Search {
    pub(crate) fn new(plan: Plan) -> Self {
        Self {
            is_settled: plan.last == Some(0),
            plan,
            join: Join::default(),
            depth: 0,
            rows_end_at: Depth::MAX,
            gives_up_at: Depth::MAX,
            need: Need::EVERYTHING,
            stretch: OlderStretch::default(),
            lines_until_check: 0,
            first_ts: f64::NAN,
            skipped: Skipped::default(),
        }
    }

    /// Makes room for this many runs.
    pub(super) fn reserve(&mut self, runs: usize) {
        self.join.reserve(runs, &self.plan);
    }

    /// The policy that its [`Evidence`] must be read by.
    pub fn rules(&self) -> Policy {
        self.plan.policy.events
    }

    /// Takes the chunk before those taken so far, and says whether it needs the one before that.
    pub fn take(&mut self, evidence: &Evidence, place: Place) -> Flow {
        self.take_lines(evidence, 0..evidence.lines.len(), place, |_| true)
    }

    /// Takes some lines of a chunk, last line first. Of their records, only those at a time that `counts` are used.
    #[inline]
    pub(crate) fn take_lines(
        &mut self,
        evidence: &Evidence,
        lines: Range<usize>,
        place: Place,
        counts: impl Fn(f64) -> bool,
    ) -> Flow {
        let chunk = self.join.adopt(evidence, &self.plan);
        let first_record_from = |line| evidence.records.partition_point(|record| (record.line as usize) < line);
        let records = &evidence.records[first_record_from(lines.start)..first_record_from(lines.end)];
        let mut records = records.iter().rev().filter(|record| counts(record.ts)).peekable();
        let mut first_taken = lines.end;
        if self.plan.last.is_some() || self.depth + Depth::from(evidence.bytes) >= self.rows_end_at {
            while first_taken > lines.start && !self.is_settled {
                first_taken -= 1;
                let line = evidence.lines[first_taken];
                self.depth += Depth::from(line.bytes);
                if let Some(record) = records.next_if(|record| record.line as usize == first_taken) {
                    self.join.take(record, self.depth, &chunk, &self.plan);
                }
                self.is_settled = self.may_stop_at(line);
            }
        } else {
            // No line can end the search, so the lines that hold no record need no visit.
            for record in records {
                self.join.take(record, evidence.depth_of(record, self.depth), &chunk, &self.plan);
            }
            self.depth += Depth::from(evidence.bytes);
            first_taken = lines.start;
        }

        let taken = &evidence.lines[first_taken..lines.end];
        if let Some(first_dated) = taken.iter().find(|line| !line.ts.is_nan()) {
            self.first_ts = first_dated.ts;
        }
        if let Some(first) = taken.first() {
            self.skipped.push_front(&evidence.faults, first.start as usize, place);
        }
        if self.is_settled || self.has_given_up() { Flow::Break(()) } else { Flow::Continue(()) }
    }

    pub(super) fn has_given_up(&self) -> bool {
        !self.is_settled && self.depth > self.gives_up_at
    }

    /// Applies the stopping rule at the line that was just taken.
    #[inline]
    fn may_stop_at(&mut self, line: Mark) -> bool {
        let wanted = self.plan.last.unwrap_or(usize::MAX);
        let is_past_window = self.depth >= self.rows_end_at;
        let has_all_rows = |rows: usize| rows >= wanted || is_past_window;
        let is_convincing = self.stretch.extend(line, self.need.time);
        self.lines_until_check = self.lines_until_check.saturating_sub(1);
        // A check costs as much as the join is large. So it waits for about as many lines, or until the last need is met.
        let is_due = self.lines_until_check == 0 || self.need.is_met(self.depth, is_convincing);
        if !has_all_rows(self.join.listed) || !is_due {
            return false;
        }
        self.lines_until_check = 2 * self.join.size() + 32;
        if is_past_window {
            // The missing starts are likely to be near, so the wait begins short and grows with the distance.
            let lines_past_window = (self.depth - self.rows_end_at) as usize / 128;
            self.lines_until_check = self.lines_until_check.min(lines_past_window + 32);
        }

        let (rows, need) = self.resolve();
        let need = if has_all_rows(rows.len()) { need } else { Need::EVERYTHING };
        // Lines that were older than the last time need not be older than an earlier one.
        let needs_a_new_stretch = need.time < self.need.time;
        if needs_a_new_stretch {
            self.stretch = OlderStretch::default();
        }
        self.need = need;
        !needs_a_new_stretch && need.is_met(self.depth, is_convincing)
    }

    /// The runs that would be the answer if the log began here, and how far back a line could change them.
    fn resolve(&mut self) -> (Vec<u32>, Need) {
        let plan = &self.plan;
        let wanted = plan.last.unwrap_or(usize::MAX);
        let mut rows = Vec::with_capacity(wanted.min(self.join.listed));
        let need = self.join.resolve(plan, |runs, run| {
            if plan.filter.is_empty() || plan.filter.accepts(&runs.view(run, plan)) {
                rows.push(run);
            }
            rows.len() < wanted
        });
        (rows, need)
    }

    /// The runs, once the search has asked to stop or the log has no more.
    pub fn finish(mut self) -> Found {
        let (listed, _) = self.resolve();
        let covered = self.plan.is_covered(listed.len(), self.first_ts);
        Found { plan: self.plan, runs: self.join.runs, listed, covered, skipped: self.skipped }
    }
}

impl Plan {
    /// Whether an answer of so many rows is whole, given the first time in the log.
    pub(super) fn is_covered(&self, rows: usize, first_ts: f64) -> bool {
        let begins_inside_window = self.window.since.is_some_and(|since| first_ts > since);
        self.last == Some(rows) || !begins_inside_window
    }
}

impl Reducer for Search {
    type Reader = EvidenceReader;

    fn reader(&self) -> EvidenceReader {
        EvidenceReader(self.rules())
    }

    fn route(&self) -> Route {
        const NOT_FAR: Depth = 1 << 20;
        if self.plan.last.is_some() || self.rows_end_at < NOT_FAR { Route::Recent } else { Route::Backwards }
    }

    fn reduce(&mut self, evidence: BlockOf<Self>, place: Place) -> Flow {
        self.take(&evidence, place)
    }
}
