//! Following a change from the pin that its run claims, through any retries, to its verdict.

use super::{Finality, Timeline, Timelines};
use crate::hash::Map;

/// A `merge_queued`. Its time is NaN if it is not known, so that no comparison with it holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pin {
    pub ts: f64,
    /// A number that stands for its source and commit.
    pub commit: u32,
    pub is_recovery: bool,
}

/// A `merge_done` or `merge_failed`, with a time and a commit like those of a [`Pin`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub ts: f64,
    pub commit: u32,
    pub finality: Finality,
}

/// The pin and the outcome that give a run its verdict, by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Judgement {
    pub pin: u32,
    pub outcome: u32,
}

/// Where each long walk along a chain led, by the pin that it began at. Every run of a chain walks the rest of it,
/// which would be quadratic without this. It is valid until there is a new pin or outcome.
pub(crate) type Walks = Map<u32, Option<Judgement>>;

/// Pins and outcomes, in any order. The id of each is its index here.
#[derive(Debug, Default)]
pub(crate) struct Chains {
    pub pins: Vec<Pin>,
    pub outcomes: Vec<Outcome>,
}

impl Chains {
    pub fn pin(&self, id: u32) -> &Pin {
        &self.pins[id as usize]
    }

    pub fn outcome(&self, id: u32) -> &Outcome {
        &self.outcomes[id as usize]
    }

    /// Of a source's first `free` pins, the index of the one that a run would claim: the last not later than its end.
    #[inline]
    pub fn claimable(&self, pins: Timeline, free: usize, ended: f64) -> Option<usize> {
        let is_too_late = |id| self.pin(id).ts > ended;
        pins.last(free, |id| !is_too_late(id), |_| true)
    }

    /// The last outcome of a pin's commit that is not earlier than the pin, nor later than `up_to`.
    #[inline]
    pub fn outcome_of(&self, pin: u32, up_to: Option<f64>, by_commit: &Timelines) -> Option<u32> {
        let pin = self.pin(pin);
        let outcomes = by_commit.get(pin.commit);
        let is_early_enough = |id| up_to.is_none_or(|up_to| self.outcome(id).ts <= up_to);
        let is_late_enough = |id| self.outcome(id).ts >= pin.ts;
        outcomes.last(usize::MAX, is_early_enough, is_late_enough).map(|index| outcomes.ids[index])
    }

    /// The verdict of the run that claimed one of a source's pins. `outcome_of` finds a pin's last outcome, up to a
    /// time if given one.
    #[inline]
    pub fn judgement(
        &self,
        pins: &[u32],
        claimed: usize,
        walks: &mut Walks,
        mut outcome_of: impl FnMut(u32, Option<f64>) -> Option<u32>,
    ) -> Option<Judgement> {
        // A retry's own run shows the failure that made it retry.
        if let [.., failed, retry] = pins[..=claimed]
            && self.pin(retry).is_recovery
            && let Some(outcome) = outcome_of(failed, Some(self.pin(retry).ts))
            && self.outcome(outcome).finality == Finality::MayBeRetried
        {
            return Some(Judgement { pin: failed, outcome });
        }
        self.end_of_chain(&pins[claimed..], walks, |pin| outcome_of(pin, None))
    }

    /// The last verdict of the chain that goes on from the first of these pins. It has none while an attempt is open.
    #[inline]
    pub fn end_of_chain(
        &self,
        pins: &[u32],
        walks: &mut Walks,
        mut outcome_of: impl FnMut(u32) -> Option<u32>,
    ) -> Option<Judgement> {
        /// A shorter walk is quicker to repeat than to remember.
        const LONG: usize = 4;
        let mut judgement = None;
        let mut steps = 0;
        while let Some(&pin) = pins.get(steps) {
            if let Some(&known) = walks.get(&pin) {
                judgement = known;
                break;
            }
            steps += 1;
            let Some(outcome) = outcome_of(pin) else {
                judgement = None;
                break;
            };
            let finality = self.outcome(outcome).finality;
            if finality != Finality::NoVerdict {
                judgement = Some(Judgement { pin, outcome });
            }
            let is_retried = pins.get(steps).is_some_and(|&next| self.pin(next).is_recovery);
            if finality != Finality::MayBeRetried || !is_retried {
                break;
            }
        }
        if steps >= LONG {
            walks.insert(pins[0], judgement);
        }
        judgement
    }
}
