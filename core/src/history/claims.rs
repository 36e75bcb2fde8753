//! Giving each queued run its pin, and so its verdict.

use super::join::{Need, is_within_reach};
use super::runs::{Depth, Run, Start};
use super::texts::TextRef;
use crate::event::Policy;
use crate::hash::{Digest, Map};
use crate::names::{Key, Keys, Name};
use crate::verdict::{Merges, Outcome, Pin, Stamps, Timelines, Verdict, Walks};

/// A number for each source that has pins. The default is for all that have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lane(u32);

#[derive(Debug)]
pub(super) struct PinPlace {
    pub depth: Depth,
    pub lane: Lane,
    pub run: Option<Key>,
    pub commit: Option<TextRef>,
}

#[derive(Debug)]
pub(super) struct OutcomePlace {
    pub depth: Depth,
    pub run: Option<Key>,
    pub verdict: Name,
}

/// The pins and outcomes of a log, newest first, and where each stands in it.
#[derive(Debug, Default)]
pub(super) struct MergeLog {
    /// Commits and run ids, each together with its source.
    keys: Keys,
    lanes: u32,
    merges: Merges,
    pins: Vec<PinPlace>,
    outcomes: Vec<OutcomePlace>,
}

impl MergeLog {
    pub fn reserve(&mut self, merges: usize) {
        self.keys.reserve(merges);
        self.merges.pins.reserve(merges);
        self.merges.outcomes.reserve(merges);
        self.pins.reserve(merges);
        self.outcomes.reserve(merges);
    }

    pub fn len(&self) -> usize {
        self.pins.len() + self.outcomes.len()
    }

    /// Gives a source a lane of its own, unless it has one.
    #[inline]
    pub fn assign(&mut self, lane: &mut Lane) -> Lane {
        if *lane == Lane::default() {
            self.lanes += 1;
            *lane = Lane(self.lanes);
        }
        *lane
    }

    #[inline]
    pub fn key(&mut self, source: Name, commit_or_id: Digest) -> Key {
        self.keys.add(commit_or_id.and(source.index() as u64))
    }

    #[inline]
    pub fn run_key(&mut self, source: Name, id: Option<Digest>) -> Option<Key> {
        id.map(|id| self.key(source, id))
    }

    #[inline]
    pub fn add_pin(&mut self, pin: Pin, place: PinPlace) {
        self.merges.pins.push(pin);
        self.pins.push(place);
    }

    #[inline]
    pub fn add_outcome(&mut self, outcome: Outcome, place: OutcomePlace) {
        self.merges.outcomes.push(outcome);
        self.outcomes.push(place);
    }
}

/// Which pins the runs have claimed so far.
pub(super) struct Claims<'a> {
    log: &'a MergeLog,
    rules: Policy,
    by_lane: Timelines,
    /// For each lane, how many of its pins are still free.
    free: Vec<u32>,
    by_commit: Timelines,
    walks: Walks,
    /// The pins that have a run id, again. Between these and their outcomes the order in the log stands for the time,
    /// so that no clock can part them. Each recovery pin begins a stretch.
    by_run: Timelines,
    /// If there are such pins, the last outcome under each commit and run id, or lack of one.
    last_outcomes: Map<(Key, Option<Key>), u32>,
    walks_by_run: Walks,
    pub need: Need,
}

/// The commit that a run's verdict is about, and that verdict if there is one yet.
pub(super) type Claim = (Option<TextRef>, Option<Name>);

impl<'a> Claims<'a> {
    pub fn new(log: &'a MergeLog, rules: Policy) -> Self {
        let (mut by_lane, mut by_run, mut has_ids) = (Timelines::default(), Timelines::default(), false);
        let pinned = |id| log.merges.pin(id).ts;
        for (id, pin) in (0..log.pins.len() as u32).zip(&log.pins).rev() {
            by_lane.push(pin.lane.0 as usize, id, pinned);
            if let Some(run) = pin.run {
                by_run.push_or_break(run.index(), id, |_| log.merges.pin(id).recovery);
                has_ids = true;
            }
        }
        let (mut by_commit, mut last_outcomes) = (Timelines::with_keys(log.keys.len()), Map::default());
        last_outcomes.reserve(if has_ids { log.outcomes.len() } else { 0 });
        for (id, place) in (0..log.outcomes.len() as u32).zip(&log.outcomes).rev() {
            let commit = log.merges.outcome(id).commit;
            by_commit.push(commit.index(), id, |id| log.merges.outcome(id).ts);
            if has_ids {
                last_outcomes.insert((commit, place.run), id);
            }
        }
        let (free, walks, walks_by_run) = (vec![u32::MAX; log.lanes as usize + 1], Walks::default(), Walks::default());
        Self { log, rules, by_lane, free, by_commit, walks, by_run, last_outcomes, walks_by_run, need: Need::NOTHING }
    }

    #[inline]
    pub fn claim(&mut self, run: &Run, lane: Lane, id: Option<Key>, stamps: &Stamps) -> Option<Claim> {
        let started = if let Start::Found { depth, .. } = run.start { Some(depth) } else { None };
        let by_id = id.and_then(|id| self.claim_by_id(id, started));
        let (claimed, verdict) = by_id.or_else(|| self.claim_by_time(run, lane, id, started, stamps))?;
        let pin = &self.log.pins[verdict.map_or(claimed, |verdict| verdict.pin) as usize];
        Some((pin.commit, verdict.map(|verdict| self.log.outcomes[verdict.outcome as usize].verdict)))
    }

    /// A run with an id takes its first pin that has the same, and the verdict at the end of that chain.
    fn claim_by_id(&mut self, id: Key, started: Option<Depth>) -> Option<(u32, Option<Verdict>)> {
        let (log, pins) = (self.log, self.by_run.get(id.index()));
        let depth = |pin: u32| log.pins[pin as usize].depth;
        let since_start = pins.ids.partition_point(|&pin| started.is_some_and(|started| depth(pin) > started));
        // An end that had to be written twice leaves a pin too many.
        let pins = &pins.ids[pins.last_of_stretch(since_start)?..];
        let verdict = log.merges.end_of_chain(pins, &mut self.walks_by_run, |pin| {
            let under = |run| self.last_outcomes.get(&(log.merges.pin(pin).commit, run)).copied();
            let last = under(Some(id)).into_iter().chain(under(None)).min();
            last.filter(|&outcome| log.outcomes[outcome as usize].depth <= depth(pin))
        });
        Some((pins[0], verdict))
    }

    /// Any other takes the latest free pin of its source that is not later than its end.
    #[inline]
    fn claim_by_time(
        &mut self,
        run: &Run,
        Lane(lane): Lane,
        id: Option<Key>,
        started: Option<Depth>,
        stamps: &Stamps,
    ) -> Option<(u32, Option<Verdict>)> {
        let Self { log, rules, by_commit, walks, need, .. } = self;
        let (pins, free) = (self.by_lane.get(lane as usize), &mut self.free[lane as usize]);
        let claimed = log.merges.claimable(pins, *free as usize, run.ts, stamps);
        if started.is_none() && claimed.is_none() {
            *need = Need::EVERYTHING;
        }
        let (claimed, pin) = claimed.map(|index| (index, pins.ids[index]))?;
        let place = &log.pins[pin as usize];
        // If the run's own pin was lost, taking another run's would shift every older verdict by one.
        if started.is_some_and(|started| place.depth > started) || (id.is_some() && place.run.is_some()) {
            return None;
        }
        if claimed == 0 && log.merges.pin(pin).recovery {
            *need = Need::EVERYTHING;
        }
        *free = claimed as u32;
        let verdict = log.merges.verdict(pins.ids, claimed, walks, |pin, up_to| {
            let depth = log.pins[pin as usize].depth;
            let counts =
                |&outcome: &u32| !rules.run_ids || is_within_reach(log.outcomes[outcome as usize].depth, depth);
            let found = log.merges.outcome_of(pin, up_to, by_commit, stamps).filter(counts);
            if found.is_none() {
                need.a_little_before(log.merges.pin(pin).ts.ms(), depth, *rules);
            }
            found
        });
        Some((pin, verdict))
    }
}
