//! What a prune answers.

use std::mem::MaybeUninit;

use runcore_host::prune::Pruned;

use super::{Arena, View, free, json};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// What a prune removed or, in a dry run, would remove.
#[repr(C)]
pub struct runcore_pruned {
    /// How many runs.
    runs: u64,
    /// How many lines of the log.
    events: u64,
    /// How many lines of the ledger.
    calls: u64,
    /// The size of those lines.
    bytes: u64,
    /// How many runs were old enough and stayed, for a pending merge, a recent call or the sums of runs that stay.
    spared: u64,
    /// Whether everything was left as it was.
    dry_run: bool,
}

impl View<Pruned> for runcore_pruned {
    fn of(pruned: &Pruned, _: &Arena) -> Self {
        let Pruned { runs, events, calls, bytes, spared, dry_run, .. } = *pruned;
        Self { runs, events, calls, bytes, spared, dry_run }
    }
}

/// The whole answer as JSON: {runs, events, calls, bytes, spared, dryRun}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_pruned_json(
    pruned: *const runcore_pruned,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("pruned", pruned, out) }
}

/// Frees the answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_pruned_free(pruned: *mut runcore_pruned) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(pruned) }
}
