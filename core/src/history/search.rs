//! Reading a log backwards, for just as long as that can change the answer.

use std::ops::Range;

use super::evidence::Record;
use super::join::{Join, Need};
use super::runs::Runs;
use super::{Evidence, Filter, Group, GroupBy, Presenter, Rows, RunView, Summary, Tallies, Tally};
use crate::Text;
use crate::event::{Flow, Mark, OlderStretch, Policy};
use crate::json::{Place, Skipped};
use crate::time::{Window, Zone};

/// What a [`Search`] looks for.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub rules: Policy,
    pub roles: Option<Vec<Text>>,
    pub window: Window,
    pub filter: Filter,
    pub last: Option<usize>,
    /// Whether summaries, errors and commits are kept.
    pub texts: bool,
    pub zone: Zone,
}

impl Plan {
    /// Whether a queued run that is not listed still takes its pin. tumwater forgets those before its window.
    pub(super) fn claims_outside_window(&self, ended: f64) -> bool {
        self.rules.run_ids || self.window.since.is_none_or(|since| ended >= since)
    }

    /// tumwater shows no duration for a run that began before its window.
    pub(super) fn shows_duration(&self, started: f64) -> bool {
        self.claims_outside_window(started)
    }
}

/// A history query under way.
#[derive(Debug)]
pub struct Search {
    plan: Plan,
    join: Join,
    /// How many bytes have been taken.
    depth: u64,
    need: Need,
    stretch: OlderStretch,
    /// Looking whether the answer is settled costs as much as the join is large, so it waits for as many lines.
    lines_until_look: usize,
    oldest_ts: f64,
    settled: bool,
    skipped: Skipped,
}

impl Search {
    pub(crate) fn new(plan: Plan) -> Self {
        Self {
            settled: plan.last == Some(0),
            plan,
            join: Join::default(),
            depth: 0,
            need: Need::EVERYTHING,
            stretch: OlderStretch::default(),
            lines_until_look: 0,
            oldest_ts: f64::NAN,
            skipped: Skipped::default(),
        }
    }

    pub(crate) fn drop_texts(&mut self) {
        self.plan.texts = false;
    }

    /// The rules that its [`Evidence`] must be read by.
    pub fn rules(&self) -> Policy {
        self.plan.rules
    }

    /// Whether it may well end near the end of the log.
    pub fn may_end_early(&self) -> bool {
        self.plan.last.is_some()
    }

    /// Tells it that about this many bytes are to come. That is only a hint.
    pub fn expect(&mut self, bytes: u64) {
        if !self.may_end_early() {
            self.join.expect(bytes, &self.plan);
        }
    }

    /// Takes the chunk before those taken so far.
    pub fn take(&mut self, evidence: &Evidence, place: Place) -> Flow {
        self.take_lines(evidence, 0..evidence.lines().len(), place, |_| true)
    }

    /// For each run that ends in a chunk, a search for its row as of its end, which has taken the chunk up to there.
    /// It says whether the search needs the chunks before this one too.
    pub fn each_end<'a>(&'a self, evidence: &'a Evidence) -> impl Iterator<Item = (Self, Flow)> {
        evidence.lines_to_each_end(self.plan.roles.as_deref()).into_iter().map(|lines| {
            let plain =
                Plan { last: Some(1), filter: Filter::default(), window: Window::default(), ..self.plan.clone() };
            let mut search = Self::new(plain);
            let flow = search.take_lines(evidence, 0..lines, Place::default(), |_| true);
            (search, flow)
        })
    }

    /// Ends a search from [`Search::each_end`]. It has no row if that does not pass this search's filters.
    pub fn narrow(&self, search: Self) -> Found {
        let mut found = search.finish();
        found.retain(&self.plan.filter);
        found.listed.retain(|&run| self.plan.window.contains(found.runs.all[run as usize].ts.ms()));
        found
    }

    /// Takes some lines of a chunk, last line first. Of their records, only those whose time is `admitted` count.
    #[inline]
    pub(crate) fn take_lines(
        &mut self,
        evidence: &Evidence,
        lines: Range<usize>,
        place: Place,
        admitted: impl Fn(f64) -> bool,
    ) -> Flow {
        let met = self.join.meet(evidence, &self.plan);
        let first_record_from = |line| evidence.records.partition_point(|record| (record.line as usize) < line);
        let mut records = &evidence.records[first_record_from(lines.start)..first_record_from(lines.end)];
        let take = |search: &mut Self, record: &Record, depth| {
            if admitted(record.ts.ms()) {
                search.join.take(record, depth, &met, &search.plan);
            }
        };
        let mut first = lines.end;
        if let Some(last) = self.plan.last {
            while first > lines.start && !self.settled {
                first -= 1;
                self.depth += u64::from(evidence.lines[first].bytes);
                if let [earlier @ .., record] = records
                    && record.line as usize == first
                {
                    take(self, record, self.depth);
                    records = earlier;
                }
                self.settled = self.has_settled(evidence.lines[first], last);
            }
        } else {
            // No line can end the search, so the lines that hold no record need no visit.
            first = lines.start;
            let chunk_start = self.depth + u64::from(evidence.bytes);
            records.iter().rev().for_each(|record| take(self, record, chunk_start - u64::from(record.bytes_before)));
            self.depth = chunk_start;
        }
        let taken = &evidence.lines[first..lines.end];
        self.oldest_ts = taken.iter().map(|line| line.ts).find(|ts| !ts.is_nan()).unwrap_or(self.oldest_ts);
        self.skipped.push_front(&evidence.faults, taken.first().map_or(usize::MAX, |line| line.start as usize), place);
        if self.settled { Flow::Break(()) } else { Flow::Continue(()) }
    }

    #[inline]
    fn has_settled(&mut self, line: Mark, last: usize) -> bool {
        let (convincing, depth) = (self.stretch.extend(line, self.need.time), self.depth);
        let is_met = |need: Need| depth >= need.depth && (convincing || need.time == f64::INFINITY);
        self.lines_until_look = self.lines_until_look.saturating_sub(1);
        if self.join.listed < last || (self.lines_until_look > 0 && !is_met(self.need)) {
            return false;
        }
        let (resolved, need) = self.resolve();
        let need = if resolved.len() < last { Need::EVERYTHING } else { need };
        let goes_further_back = need.time < self.need.time;
        if goes_further_back {
            self.stretch = OlderStretch::default();
        }
        self.need = need;
        self.lines_until_look = 2 * self.join.size() + 32;
        !goes_further_back && is_met(need)
    }

    fn resolve(&mut self) -> (Vec<u32>, Need) {
        let Self { plan, join, .. } = self;
        let limit = plan.last.unwrap_or(usize::MAX);
        let mut resolved = Vec::with_capacity(limit.min(join.listed));
        let mut presenter = Presenter::new(&plan.zone);
        let need = join.resolve(plan, |runs, run| {
            if plan.filter.is_empty() || plan.filter.accepts(&runs.view(run, plan), plan.rules, &mut presenter) {
                resolved.push(run);
            }
            resolved.len() < limit
        });
        (resolved, need)
    }

    /// The runs, once the search has asked to stop or the log has no more.
    pub fn finish(mut self) -> Found {
        let (resolved, _) = self.resolve();
        let is_full = self.plan.last == Some(resolved.len());
        let starts_inside = self.plan.window.since.is_some_and(|since| self.oldest_ts > since);
        let (covered, runs) = (is_full || !starts_inside, self.join.runs);
        Found { listed: resolved, covered, skipped: self.skipped, runs, plan: self.plan }
    }
}

/// The runs that a [`Search`] found, newest first.
#[derive(Debug)]
pub struct Found {
    plan: Plan,
    runs: Runs,
    /// The indexes of those that are part of the answer.
    listed: Vec<u32>,
    covered: bool,
    skipped: Skipped,
}

impl Found {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.listed.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub(crate) fn views(&self) -> impl DoubleEndedIterator<Item = RunView<'_>> {
        self.views_in(0..self.len())
    }

    pub(crate) fn views_in(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = RunView<'_>> {
        self.listed[range].iter().map(|&run| self.runs.view(run, &self.plan))
    }

    pub(crate) fn zone(&self) -> &Zone {
        &self.plan.zone
    }

    /// Drops the runs that do not pass a filter.
    pub(crate) fn retain(&mut self, filter: &Filter) {
        let Self { plan, runs, listed, .. } = self;
        let mut presenter = Presenter::new(&plan.zone);
        listed.retain(|&run| filter.is_empty() || filter.accepts(&runs.view(run, plan), plan.rules, &mut presenter));
    }

    /// The groups and their total. Runs with no role go under `no_role`, if that is given.
    pub(crate) fn tally(&self, by: GroupBy, no_role: Option<&[u8]>) -> (Vec<Group>, Tally) {
        Tallies::of_runs(&self.runs, &self.listed, by, no_role, &self.plan).finish()
    }

    /// The runs as rows.
    pub fn into_rows(self) -> Rows {
        Rows { rows: self.views().map(|run| run.to_row()).collect(), covered: self.covered, skipped: self.skipped }
    }

    /// The runs, counted by group.
    pub fn into_summary(self, by: GroupBy) -> Summary {
        let (groups, total) = self.tally(by, None);
        Summary { groups, total, covered: self.covered, skipped: self.skipped }
    }
}
