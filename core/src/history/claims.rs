//! Giving each queued run its pin, and so its verdict.

use super::Plan;
use super::reach::{Depth, Need};
use super::runs::Run;
use super::texts::TextRef;
use crate::hash::{Digest, Map, OrderedSet};
use crate::names::Name;
use crate::verdict::{Chains, Finality, Judgement, Outcome, Pin, Timelines, Walks};

/// What a pin has besides its part in a chain.
#[derive(Debug)]
pub(super) struct PinDetails {
    pub depth: Depth,
    pub source: Name,
    /// The number of its run's id, from [`MergeLog::number`].
    pub run: Option<u32>,
    pub commit: Option<TextRef>,
}

/// The same for an outcome.
#[derive(Debug)]
pub(super) struct OutcomeDetails {
    pub depth: Depth,
    pub run: Option<u32>,
    pub verdict: Name,
}

/// The pins and outcomes of a log, newest first.
#[derive(Debug, Default)]
pub(super) struct MergeLog {
    /// Commits and run ids, each together with its source.
    numbers: OrderedSet<(Name, Digest)>,
    chains: Chains,
    pins: Vec<PinDetails>,
    outcomes: Vec<OutcomeDetails>,
}

impl MergeLog {
    pub fn len(&self) -> usize {
        self.pins.len() + self.outcomes.len()
    }

    /// A small number that stands for one of a source's commits or run ids.
    #[inline]
    pub fn number(&mut self, source: Name, commit_or_id: Digest) -> u32 {
        self.numbers.insert_full((source, commit_or_id)).0 as u32
    }

    pub fn add_pin(&mut self, pin: Pin, details: PinDetails) {
        self.chains.pins.push(pin);
        self.pins.push(details);
    }

    pub fn add_outcome(&mut self, outcome: Outcome, details: OutcomeDetails) {
        self.chains.outcomes.push(outcome);
        self.outcomes.push(details);
    }

    fn pin(&self, id: u32) -> &PinDetails {
        &self.pins[id as usize]
    }

    fn outcome(&self, id: u32) -> &OutcomeDetails {
        &self.outcomes[id as usize]
    }
}

/// What a queued run has claimed.
pub(super) struct Claim {
    /// The commit that its verdict is about.
    pub commit: Option<TextRef>,
    pub verdict: Option<Name>,
    /// It has this if its pins carry its id.
    pub merge: Option<MergeFacts>,
}

/// How the merge of a run with an id stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct MergeFacts {
    /// The commit of the latest attempt.
    pub commit: Option<TextRef>,
    pub attempts: u32,
    /// The run's verdict or, while an attempt is open, the latest that there has been.
    pub last_verdict: Name,
    /// Whether the latest attempt has a verdict.
    pub is_judged: bool,
    /// The depth of the latest pin, or of its outcome.
    pub latest_news: Depth,
}

/// The pins and outcomes of a [`MergeLog`], sorted for look-up, and which pins the runs have claimed so far.
pub(super) struct Claims<'a> {
    log: &'a MergeLog,
    plan: &'a Plan,
    pins_by_source: Timelines,
    /// For each source, how many of its pins are still free.
    free_pins: Vec<usize>,
    outcomes_by_commit: Timelines,
    walks_by_source: Walks,
    pins_by_run: Timelines,
    /// If any pin has a run id, the last outcome under each commit and run id, or lack of one.
    last_outcomes: Map<(u32, Option<u32>), u32>,
    walks_by_run: Walks,
    /// How far back a line could change the claims made so far.
    pub need: Need,
}

impl<'a> Claims<'a> {
    /// `names` is how many names there are, the sources among them.
    pub fn new(log: &'a MergeLog, plan: &'a Plan, names: usize) -> Self {
        let mut claims = Self {
            log,
            plan,
            pins_by_source: Timelines::default(),
            free_pins: vec![usize::MAX; names],
            outcomes_by_commit: Timelines::default(),
            walks_by_source: Walks::default(),
            pins_by_run: Timelines::default(),
            last_outcomes: Map::default(),
            walks_by_run: Walks::default(),
            need: Need::NOTHING,
        };
        let pin_time = |id| log.chains.pin(id).ts;
        let mut has_ids = false;
        for id in (0..log.pins.len() as u32).rev() {
            claims.pins_by_source.push(log.pin(id).source.index() as u32, id, pin_time);
            if let Some(run) = log.pin(id).run {
                claims.pins_by_run.push(run, id, pin_time);
                has_ids = true;
            }
        }
        for id in (0..log.outcomes.len() as u32).rev() {
            let commit = log.chains.outcome(id).commit;
            claims.outcomes_by_commit.push(commit, id, |id| log.chains.outcome(id).ts);
            if has_ids {
                claims.last_outcomes.insert((commit, log.outcome(id).run), id);
            }
        }
        claims
    }

    /// Lets a run claim its pin. The newest run comes first. `id` is the number of the run's id.
    #[inline]
    pub fn claim(&mut self, run: &Run, id: Option<u32>) -> Option<Claim> {
        id.and_then(|id| self.claim_by_id(run, id)).or_else(|| self.claim_by_time(run, id.is_some()))
    }

    /// A run with an id takes its own pins. Their order in the log stands for the time, so no clock can part them.
    fn claim_by_id(&mut self, run: &Run, id: u32) -> Option<Claim> {
        let log = self.log;
        let pins = self.pins_by_run.get(id).ids;
        let is_before_start = |&pin: &u32| run.start_depth().is_some_and(|start| log.pin(pin).depth > start);
        let pins = &pins[pins.partition_point(is_before_start)..];
        // An end that had to be written twice leaves a pin too many, so the last before any retry is the first attempt.
        let repeats = pins.get(1..)?.iter().take_while(|&&pin| !log.chains.pin(pin).is_recovery).count();
        let attempts = &pins[repeats..];
        let latest = *attempts.last()?;

        let outcome_of = |pin: u32| {
            let last_under = |run| self.last_outcomes.get(&(log.chains.pin(pin).commit, run)).copied();
            // The lower id is the later in the log.
            let last = last_under(Some(id)).into_iter().chain(last_under(None)).min();
            last.filter(|&outcome| log.outcome(outcome).depth <= log.pin(pin).depth)
        };
        let judgement = log.chains.end_of_chain(attempts, &mut self.walks_by_run, outcome_of);

        let has_verdict = |&outcome: &u32| log.chains.outcome(outcome).finality != Finality::NoVerdict;
        let judged = |pin: u32| outcome_of(pin).filter(has_verdict);
        let last_outcome = match judgement {
            Some(judgement) => Some(judgement.outcome),
            None => attempts.iter().rev().find_map(|&pin| judged(pin)),
        };
        let latest_outcome = judged(latest);
        let merge = MergeFacts {
            commit: log.pin(latest).commit,
            attempts: attempts.len() as u32,
            last_verdict: last_outcome.map_or(Name::NONE, |outcome| log.outcome(outcome).verdict),
            is_judged: latest_outcome.is_some(),
            latest_news: latest_outcome.map_or(log.pin(latest).depth, |outcome| log.outcome(outcome).depth),
        };
        Some(self.claim_of(attempts[0], judgement, Some(merge)))
    }

    /// Any other takes the latest free pin of its source that is neither after its end nor before its start.
    #[inline]
    fn claim_by_time(&mut self, run: &Run, has_id: bool) -> Option<Claim> {
        let log = self.log;
        let plan = self.plan;
        let pins = self.pins_by_source.get(run.source.index() as u32);
        let free = &mut self.free_pins[run.source.index()];
        let Some(claimed) = log.chains.claimable(pins, *free, run.ts) else {
            if run.start_depth().is_none() {
                self.need.extend_to(plan.horizon.pins);
            }
            return None;
        };
        let pin = pins.ids[claimed];
        // If the run's own pin was lost, taking another run's would shift every older verdict by one.
        let is_before_start = run.start_depth().is_some_and(|start| log.pin(pin).depth > start);
        let has_another_id = has_id && log.pin(pin).run.is_some();
        if is_before_start || has_another_id {
            return None;
        }
        *free = claimed;
        if claimed == 0 && log.chains.pin(pin).is_recovery {
            self.need.extend_to(plan.horizon.pins);
        }
        let judgement = log.chains.judgement(pins.ids, claimed, &mut self.walks_by_source, |pin, up_to| {
            let depth = log.pin(pin).depth;
            let is_in_reach = |&outcome: &u32| plan.policy.reach.admits(log.outcome(outcome).depth, depth);
            let outcome = log.chains.outcome_of(pin, up_to, &self.outcomes_by_commit).filter(is_in_reach);
            if outcome.is_none() {
                self.need.extend_past(log.chains.pin(pin).ts, depth, plan.policy.reach);
            }
            outcome
        });
        Some(self.claim_of(pin, judgement, None))
    }

    fn claim_of(&self, claimed: u32, judgement: Option<Judgement>, merge: Option<MergeFacts>) -> Claim {
        let pin = judgement.map_or(claimed, |judgement| judgement.pin);
        let verdict = judgement.map(|judgement| self.log.outcome(judgement.outcome).verdict);
        Claim { commit: self.log.pin(pin).commit, verdict, merge }
    }
}
