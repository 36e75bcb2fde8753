//! Finding each run's start, among records that come newest first.

use std::collections::hash_map::Entry;

use super::join::is_within_reach;
use super::runs::{Depth, Run, Start};
use crate::event::Policy;
use crate::hash::{Digest, DigestMap, Map};
use crate::names::Name;

/// The indexes of runs, by a key.
#[derive(Debug, Default)]
struct Waiting {
    first: DigestMap<u32>,
    /// For a run that shares its key, the next that has it.
    next: Map<u32, u32>,
}

impl Waiting {
    #[inline(always)]
    fn add(&mut self, key: Digest, run: u32) {
        if let Some(next) = self.first.insert(key, run) {
            self.next.insert(run, next);
        }
    }

    #[inline(always)]
    fn take(&mut self, key: Digest, mut each: impl FnMut(u32)) {
        let mut waiting = if self.first.is_empty() { None } else { self.first.remove(&key) };
        while let Some(run) = waiting {
            each(run);
            waiting = if self.next.is_empty() { None } else { self.next.remove(&run) };
        }
    }

    /// Drops a run that has found its start by another key. That only saves memory, so a shared key is left.
    fn forget(&mut self, key: Digest, run: u32) {
        if let Entry::Occupied(first) = self.first.entry(key)
            && *first.get() == run
            && !self.next.contains_key(&run)
        {
            first.remove();
        }
    }
}

/// The runs that wait for their start. One with an id takes a start with that id, or one that has none.
#[derive(Debug, Default)]
pub(super) struct Starts {
    /// Runs with no id, by `source#run`.
    anonymous: Waiting,
    by_id: Waiting,
    /// Runs with an id, by `source#run`.
    identified: Waiting,
}

impl Starts {
    #[inline(always)]
    pub fn seek(&mut self, key: Digest, id: Option<Digest>, run: u32) {
        let Some(id) = id else { return self.anonymous.add(key, run) };
        self.by_id.add(id, run);
        self.identified.add(key, run);
    }

    /// Gives a start to the runs that wait for it.
    #[inline(always)]
    pub fn offer(
        &mut self,
        key: Digest,
        id: Option<Digest>,
        (ts, depth, model): (f64, Depth, Name),
        runs: &mut [Run],
        rules: Policy,
    ) {
        let mut give = |run: u32| match &mut runs[run as usize].start {
            Start::Found { .. } => {}
            // Whether a search had ended by here depends on the query, and a row must not.
            Start::Sought { previous: Some((_, previous)), may_be_absent: true }
                if rules.run_ids && !is_within_reach(depth, previous.get()) => {}
            sought => *sought = Start::Found { ts, depth, model },
        };
        self.anonymous.take(key, &mut give);
        match id {
            None => self.identified.take(key, give),
            Some(id) => self.by_id.take(id, |run| {
                give(run);
                self.identified.forget(key, run);
            }),
        }
    }
}
