//! What became of a run's change.
//!
//! A run that has a change logs a **pin** (`merge_queued`) that names a commit. The merge logs an **outcome**
//! (`merge_done` or `merge_failed`) for that commit, whose result is the **verdict**. A merge that is tried again
//! logs a **recovery pin**, so one change can be a chain of pins, and its author's run takes the last verdict.

mod chain;
mod timeline;

use std::borrow::Cow;

pub(crate) use chain::{Chains, Judgement, Outcome, Pin, Walks};
pub(crate) use timeline::{Timeline, Timelines};

use crate::json::Field;

/// How the summary of a recovery pin starts.
pub(crate) const RECOVERY_PREFIX: &str = "recovered leftover work from ";

/// What a pin or outcome is matched by: its commit as text, where a missing one is empty.
#[inline]
pub(crate) fn sha(commit: Field<'_>) -> Cow<'_, [u8]> {
    commit.text().unwrap_or_default()
}

/// Whether a pin with this summary is a recovery pin.
#[inline]
pub(crate) fn is_recovery(summary: Field) -> bool {
    summary.string().is_some_and(|text| text.starts_with(RECOVERY_PREFIX.as_bytes()))
}

/// The verdict of an outcome, given its `result` and whether it is a `merge_done`.
#[inline]
pub(crate) fn verdict_of(result: Field<'_>, is_done: bool) -> Option<Cow<'_, [u8]>> {
    match result.text() {
        Some(verdict) if verdict.is_empty() => None,
        None if is_done => Some(Cow::Borrowed(b"changed")),
        verdict => verdict,
    }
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
