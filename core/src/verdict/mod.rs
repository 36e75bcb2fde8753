//! What became of a run's change.
//!
//! A run that has a change logs a **pin** (`merge_queued`) that names a commit. The merge logs an **outcome**
//! (`merge_done` or `merge_failed`) for that commit, whose result is the **verdict**. A merge that is tried again
//! logs a **recovery pin**, so one change can be a chain of pins, and its author's run takes the last verdict.

mod stamp;
mod timeline;

use std::borrow::Cow;
use std::cmp::Ordering;

pub(crate) use stamp::{Stamp, Stamps};
pub(crate) use timeline::{Timeline, Timelines};

use crate::hash::Map;
use crate::json::Field;
use crate::names::Key;

/// How the summary of a recovery pin starts.
pub(crate) const RECOVERY_PREFIX: &str = "recovered leftover work from ";

/// What a pin or outcome is matched by: its commit as text, where a missing one is empty.
#[inline]
pub(crate) fn sha(commit: Field<'_>) -> Cow<'_, [u8]> {
    commit.text().unwrap_or_default()
}

#[inline]
pub(crate) fn is_recovery(summary: Field) -> bool {
    let may_be = |raw: &[u8]| matches!(raw.first(), Some(b'r' | b'\\'));
    matches!(summary, Field::Text(raw) | Field::Escaped(raw) if may_be(raw))
        && summary.string().is_some_and(|text| text.starts_with(RECOVERY_PREFIX.as_bytes()))
}

/// The verdict of an outcome, given whether it is a `merge_done`.
#[inline]
pub(crate) fn verdict_of(result: Field<'_>, done: bool) -> Option<Cow<'_, [u8]>> {
    result.text().or(done.then_some(Cow::Borrowed(b"changed"))).filter(|verdict| !verdict.is_empty())
}

/// What an outcome means for its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finality {
    NoVerdict,
    MayBeRetried,
    Final,
}

impl Finality {
    #[inline]
    pub fn of(verdict: Option<&[u8]>) -> Self {
        match verdict {
            None => Self::NoVerdict,
            Some(b"changed" | b"rejected") => Self::Final,
            Some(_) => Self::MayBeRetried,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pin {
    pub ts: Stamp,
    pub commit: Key,
    pub recovery: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub ts: Stamp,
    pub commit: Key,
    pub finality: Finality,
}

/// The pin and the outcome that give a run its verdict, by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub pin: u32,
    pub outcome: u32,
}

/// Where a walk along a chain led, by the pin it began at. Runs are resolved last first, so the next walk often
/// joins one. It holds only until there is a new pin or outcome.
pub(crate) type Walks = Map<u32, Option<Verdict>>;

/// Pins and outcomes, in any order. The id of each is its index here.
#[derive(Debug, Default)]
pub(crate) struct Merges {
    pub pins: Vec<Pin>,
    pub outcomes: Vec<Outcome>,
}

impl Merges {
    #[inline]
    pub fn pin(&self, id: u32) -> &Pin {
        &self.pins[id as usize]
    }

    #[inline]
    pub fn outcome(&self, id: u32) -> &Outcome {
        &self.outcomes[id as usize]
    }

    /// Of a source's first `free` pins, the index of the one that a run would claim: the last not later than its end.
    #[inline]
    pub fn claimable(&self, pins: Timeline, free: usize, end: Stamp, stamps: &Stamps) -> Option<usize> {
        pins.last(free, |id| stamps.compare(self.pin(id).ts, end) != Some(Ordering::Greater), |_| true)
    }

    /// The last outcome of a pin's commit that is not earlier than the pin, nor later than `up_to`.
    #[inline(always)]
    pub fn outcome_of(&self, pin: u32, up_to: Option<Stamp>, by_commit: &Timelines, stamps: &Stamps) -> Option<u32> {
        let Pin { ts: pinned, commit, .. } = *self.pin(pin);
        let (outcomes, ts) = (by_commit.get(commit.index()), |id| self.outcome(id).ts);
        let in_order = |earlier, later| stamps.compare(earlier, later).is_some_and(Ordering::is_le);
        let in_time = |id| up_to.is_none_or(|up_to| in_order(ts(id), up_to));
        outcomes.last(usize::MAX, in_time, |id| in_order(pinned, ts(id))).map(|index| outcomes.ids[index])
    }

    /// The verdict of the run that claimed one of a source's pins. `outcome_of` finds a pin's last outcome, up to a
    /// time if given one.
    #[inline]
    pub fn verdict(
        &self,
        pins: &[u32],
        claimed: usize,
        walks: &mut Walks,
        mut outcome_of: impl FnMut(u32, Option<Stamp>) -> Option<u32>,
    ) -> Option<Verdict> {
        // A retry's own run shows the failure that made it retry.
        if let [.., failed, retry] = pins[..=claimed]
            && self.pin(retry).recovery
            && let Some(outcome) = outcome_of(failed, Some(self.pin(retry).ts))
            && self.outcome(outcome).finality == Finality::MayBeRetried
        {
            return Some(Verdict { pin: failed, outcome });
        }
        self.end_of_chain(&pins[claimed..], walks, |pin| outcome_of(pin, None))
    }

    /// The last verdict of the chain that goes on from the first of these pins.
    #[inline]
    pub fn end_of_chain(
        &self,
        pins: &[u32],
        walks: &mut Walks,
        mut outcome_of: impl FnMut(u32) -> Option<u32>,
    ) -> Option<Verdict> {
        /// A shorter walk is quicker to repeat than to remember.
        const LONG: usize = 4;
        let (mut verdict, mut steps) = (None, 0);
        while let Some(&pin) = pins.get(steps) {
            if let Some(&known) = walks.get(&pin) {
                verdict = known;
                break;
            }
            steps += 1;
            match outcome_of(pin).map(|outcome| (outcome, self.outcome(outcome).finality)) {
                None => verdict = None,
                Some((_, Finality::NoVerdict)) => {}
                Some((outcome, finality)) => {
                    verdict = Some(Verdict { pin, outcome });
                    if pins.get(steps).is_some_and(|&next| self.pin(next).recovery) && finality != Finality::Final {
                        continue;
                    }
                }
            }
            break;
        }
        if steps >= LONG {
            walks.insert(pins[0], verdict);
        }
        verdict
    }
}
