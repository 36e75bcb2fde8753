//! Which runs a prune removes, and which lines go with them.
//!
//! A run goes if it ended before the given time, unless
//!
//! - its merge is pending, or the index still has it as running;
//! - it has a call from that time or later, so that no sum since then changes;
//! - it counts towards the budget of a tree in which a run is still going;
//! - it links a run that stays to an ancestor that stays;
//! - a row that stays is a replay of one of its calls, and would start to count without it.
//!
//! The events and calls with its `runId` go with it. Every other line stays. A [`Survey`] of the log makes a [`Plan`],
//! which then gives the [`Splice`]s for each block of the ledger and the log, oldest first. In that order a prune can
//! stop anywhere: the log shows a run as ended until its last line has gone, so the next prune finishes the work.

mod late_calls;
mod plan;
mod survey;

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use late_calls::LateCalls;
pub use plan::{Plan, Removal};
pub use survey::Survey;

use crate::time::{Clock, Moment};
use crate::{Error, Result};

/// The type of the event that keeps a role's highest run number in the log, once that run has been removed.
pub const RUN_NUMBER_EVENT: &str = "runs_pruned";

/// What to prune.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Prune {
    /// Runs that ended before this time go. It must be given.
    pub before: Option<Moment>,
    /// A folder to whose log and ledger the removed lines are added. Without one they are deleted.
    pub archive: Option<PathBuf>,
    /// Whether only to count what would go.
    pub dry_run: bool,
}

impl Prune {
    /// Deletes the runs that ended before a time.
    pub fn before(time: impl Into<Moment>) -> Self {
        Self { before: Some(time.into()), ..Self::default() }
    }

    /// The first step.
    ///
    /// # Errors
    ///
    /// `before` is missing or is not a time, or `archive` is empty.
    #[doc(hidden)]
    pub fn survey(&self, clock: &Clock) -> Result<Survey> {
        if self.archive.as_ref().is_some_and(|folder| folder.as_os_str().is_empty()) {
            return Err(Error::invalid("archive: expected the path of a folder"));
        }
        let before = self.before.as_ref().ok_or_else(|| Error::invalid("before: expected a time, such as 90d"))?;
        Ok(Survey::new(before.resolve("before", clock)?))
    }
}

/// What a prune removed or, in a dry run, would remove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pruned {
    /// How many runs.
    pub runs: u64,
    /// How many lines of the log.
    pub events: u64,
    /// How many lines of the ledger.
    pub calls: u64,
    /// The size of those lines.
    pub bytes: u64,
    /// How many runs were old enough and stayed, for a pending merge, a recent call or the sums of runs that stay.
    pub spared: u64,
    /// Whether everything was left as it was.
    pub dry_run: bool,
}

crate::prints_as_serialized!(Pruned);

/// Some bytes of a block, and what takes their place.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    /// Whole lines, or one record of a damaged line.
    pub range: Range<usize>,
    /// Usually nothing. It is never longer than one line.
    pub replacement: Vec<u8>,
}
