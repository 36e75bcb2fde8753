//! The verdict join over lists that the caller keeps.

use crate::Text;
use crate::hash::{Digest, Map};
use crate::history::EventKind;
use crate::json::Field;
use crate::names::Keys;
use crate::verdict::{self, Finality, Merges, Outcome, Pin, Stamps, Timelines, Walks};

/// Which of `bucketMergeEvents`' two maps an event belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The pins.
    Pins,
    /// The outcomes.
    Outcomes,
}

/// Each type of event that history reads, in the order of their codes, with its fields and its side of the join.
pub fn event_types() -> impl Iterator<Item = (&'static str, &'static [&'static str], Option<Side>)> {
    EventKind::NAMES.into_iter().map(|(name, kind)| {
        let side = match kind {
            EventKind::Start | EventKind::End => None,
            EventKind::Pin => Some(Side::Pins),
            EventKind::Done | EventKind::Failed => Some(Side::Outcomes),
        };
        (name, kind.fields(), side)
    })
}

/// One source's pins and outcomes, which only grow.
#[derive(Debug, Default)]
pub struct MergeIndex {
    merges: Merges,
    stamps: Stamps,
    commits: Keys,
    /// The one timeline of its pins.
    pins: Timelines,
    by_commit: Timelines,
    walks: Walks,
    /// By index, the sha of each pin whose `commit` is no string.
    pub odd_shas: Map<u32, Text>,
    /// By index, the verdict of each outcome whose `result` is no string.
    pub odd_verdicts: Map<u32, Text>,
}

/// What became of a queued run that claimed a pin.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    /// How many of the source's pins are still free.
    pub free: usize,
    /// The indexes of the pin and the outcome that give it its verdict.
    pub verdict: Option<(u32, u32)>,
}

impl MergeIndex {
    /// How the summary of a recovery pin starts. The rest of a summary does not matter.
    pub const RECOVERY_PREFIX: &str = verdict::RECOVERY_PREFIX;

    /// Adds pins, each as its `ts`, `commit` and `summary`.
    pub fn add_pins(&mut self, values: &[Field]) {
        self.walks = Walks::default();
        self.merges.pins.reserve(values.len() / 3);
        self.commits.reserve(values.len() / 3);
        for &[ts, commit, summary] in values.as_chunks().0 {
            let (sha, id) = (verdict::sha(commit), self.merges.pins.len() as u32);
            let (ts, recovery) = (self.stamps.add(ts), verdict::is_recovery(summary));
            self.merges.pins.push(Pin { ts, commit: self.commits.add(Digest::of(&sha)), recovery });
            self.pins.push(0, id, |id| self.merges.pin(id).ts);
            if !commit.is_string() {
                self.odd_shas.insert(id, Text::from_wtf8(&sha));
            }
        }
    }

    /// Adds outcomes, each as its `ts`, `commit`, `result` and the code of its type from [`event_types`].
    pub fn add_outcomes(&mut self, values: &[Field]) {
        self.walks = Walks::default();
        for &[ts, commit, result, code] in values.as_chunks().0 {
            let verdict = verdict::verdict_of(result, code == Field::Number((EventKind::Done as u8).into()));
            let (commit, id) = (self.commits.add(Digest::of(&verdict::sha(commit))), self.merges.outcomes.len() as u32);
            let (ts, finality) = (self.stamps.add(ts), Finality::of(verdict.as_deref()));
            self.merges.outcomes.push(Outcome { ts, commit, finality });
            self.by_commit.push(commit.index(), id, |id| self.merges.outcome(id).ts);
            if let Some(verdict) = verdict.filter(|_| !result.is_string()) {
                self.odd_verdicts.insert(id, Text::from_wtf8(&verdict));
            }
        }
    }

    /// Resolves a run, given its `ts` and `heldOnBranch`, its start time and the floor for that, and the index of the
    /// highest pin that is still free. It gives `None` if the run claims nothing.
    pub fn resolve(&mut self, [ts, held, started, floor, top]: [Field; 5]) -> Option<Resolution> {
        if held == Field::Bool(true) || (floor != Field::Null && started.js_number() < floor.js_number()) {
            return None;
        }
        let free = if top.is_nullish() { usize::MAX } else { (top.js_number() + 1.0) as usize };
        let Self { merges, stamps, by_commit, walks, .. } = self;
        let pins = self.pins.get(0);
        let claimed = stamps.with(ts, |end, stamps| merges.claimable(pins, free, end, stamps))?;
        let outcome_of = |pin, up_to| merges.outcome_of(pin, up_to, by_commit, stamps);
        let verdict = merges.verdict(pins.ids, claimed, walks, outcome_of);
        Some(Resolution { free: claimed, verdict: verdict.map(|found| (found.pin, found.outcome)) })
    }
}
