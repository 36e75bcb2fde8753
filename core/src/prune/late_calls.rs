//! Which runs ended before the time of a prune, and have a call that is not that old.

use super::survey::digest_of;
use crate::event::Policy;
use crate::hash::{Digest, DigestSet};
use crate::json::{Chunk, Place, Scanner};
use crate::scan::{BlockOf, BlockReader, Flow, Reducer, Route};

/// Takes a whole ledger, and finds the old runs that have such a call.
#[doc(hidden)]
#[derive(Debug)]
pub struct LateCalls {
    old_runs: DigestSet,
    before: f64,
    found: DigestSet,
}

impl LateCalls {
    pub(super) fn new(old_runs: DigestSet, before: f64) -> Self {
        Self { old_runs, before, found: DigestSet::default() }
    }

    pub(super) fn has_one_of(&self, run: &Digest) -> bool {
        self.found.contains(run)
    }
}

/// Finds the runs of the calls from some time on.
#[derive(Debug)]
pub struct RecentCallsReader {
    since: f64,
}

impl BlockReader for RecentCallsReader {
    type Block = DigestSet;

    fn read(&self, chunk: Chunk) -> DigestSet {
        let policy = Policy::GENERAL;
        let mut runs = DigestSet::default();
        Scanner::new(["ts", "runId"]).lines(chunk, policy.framing, |line| {
            if let Ok([ts, run_id]) = line.fields
                && policy.time(*ts) >= self.since
            {
                runs.extend(digest_of(*run_id));
            }
        });
        runs
    }
}

impl Reducer for LateCalls {
    type Reader = RecentCallsReader;

    fn reader(&self) -> RecentCallsReader {
        RecentCallsReader { since: self.before }
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, runs: BlockOf<Self>, _: Place) -> Flow {
        self.found.extend(runs.intersection(&self.old_runs));
        Flow::Continue(())
    }
}
