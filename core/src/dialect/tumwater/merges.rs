//! The verdict join over one source's pins and outcomes, as the caller keeps them.

use crate::Text;
use crate::hash::{Digest, DigestSet, Map};
use crate::json::Field;
use crate::names::{Name, Names};
use crate::verdict::{self, Chains, Finality, Judgement, Outcome, Pin, Timelines, Walks};

/// One source's pins and outcomes, which only grow. The id of each is its index in the caller's list.
#[derive(Debug, Default)]
pub struct MergeIndex {
    chains: Chains,
    commits: DigestSet,
    /// It has one timeline, under [`ALL_PINS`].
    pins: Timelines,
    outcomes_by_commit: Timelines,
    walks: Walks,
    /// The verdict of each outcome.
    verdicts: Vec<Name>,
    names: Names,
    /// The sha of each pin whose `commit` is no string.
    odd_shas: Map<u32, Text>,
}

const ALL_PINS: u32 = 0;

/// A queued run, as `resolveQueuedResult` is given it. A time that is not known is NaN.
#[derive(Clone, Copy, Debug)]
pub struct QueuedRun {
    /// When it ended.
    pub ended: f64,
    /// Whether its change was held on a branch.
    pub is_held: bool,
    /// When it began.
    pub started: f64,
    /// If it began before this, it claims nothing.
    pub floor: f64,
    /// The index of the highest pin that is still free, unless all are.
    pub top: Option<f64>,
}

/// What became of a queued run that claimed a pin.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    /// The index of the pin that it claimed.
    pub claimed: usize,
    /// The indexes of the pin and the outcome that give it its verdict.
    pub verdict: Option<(u32, u32)>,
}

impl MergeIndex {
    fn commit(&mut self, sha: &[u8]) -> u32 {
        self.commits.insert_full(Digest::of(sha)).0 as u32
    }

    fn forget_walks(&mut self) {
        if !self.walks.is_empty() {
            self.walks = Walks::default();
        }
    }

    /// Adds the next pin.
    pub fn add_pin(&mut self, ts: Field, commit: Field, summary: Field) {
        self.forget_walks();
        let id = self.chains.pins.len() as u32;
        let sha = verdict::sha(commit);
        let ts = ts.number().unwrap_or(f64::NAN);
        let pin = Pin { ts, commit: self.commit(&sha), is_recovery: verdict::is_recovery(summary) };
        self.chains.pins.push(pin);
        self.pins.push(ALL_PINS, id, |id| self.chains.pin(id).ts);
        if !commit.is_string() {
            self.odd_shas.insert(id, Text::from_wtf8(&sha));
        }
    }

    /// Adds the next outcome, given whether it is a `merge_done`.
    pub fn add_outcome(&mut self, ts: Field, commit: Field, result: Field, is_done: bool) {
        self.forget_walks();
        let id = self.chains.outcomes.len() as u32;
        let verdict = verdict::verdict_of(result, is_done);
        let commit = self.commit(&verdict::sha(commit));
        let ts = ts.number().unwrap_or(f64::NAN);
        self.chains.outcomes.push(Outcome { ts, commit, finality: Finality::of(verdict.as_deref()) });
        self.outcomes_by_commit.push(commit, id, |id| self.chains.outcome(id).ts);
        self.verdicts.push(self.names.add_some(verdict));
    }

    /// The sha of a pin whose `commit` is no string.
    pub fn odd_sha(&self, pin: u32) -> Option<&Text> {
        self.odd_shas.get(&pin)
    }

    /// The verdict of an outcome.
    pub fn verdict(&self, outcome: u32) -> Option<&Text> {
        self.names.get(*self.verdicts.get(outcome as usize)?)
    }

    /// Resolves a run. It gives `None` if the run claims nothing.
    pub fn resolve(&mut self, run: QueuedRun) -> Option<Resolution> {
        if run.is_held || run.started < run.floor {
            return None;
        }
        let free = run.top.map_or(usize::MAX, |top| (top + 1.0) as usize);
        let pins = self.pins.get(ALL_PINS);
        let claimed = self.chains.claimable(pins, free, run.ended)?;
        let outcome_of = |pin, up_to| self.chains.outcome_of(pin, up_to, &self.outcomes_by_commit);
        let judgement = self.chains.judgement(pins.ids, claimed, &mut self.walks, outcome_of);
        Some(Resolution { claimed, verdict: judgement.map(|Judgement { pin, outcome }| (pin, outcome)) })
    }
}
