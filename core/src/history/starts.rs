//! Finding each run's start, among records that come newest first.

use std::collections::hash_map::Entry;

use crate::hash::{Digest, DigestMap, Map};

/// The indexes of runs, by a key. Nearly every key has one run, which needs no list.
#[derive(Debug, Default)]
struct RunsByKey {
    first: DigestMap<u32>,
    /// For a run that shares its key, the next that has it.
    next: Map<u32, u32>,
}

impl RunsByKey {
    #[inline]
    fn add(&mut self, key: Digest, run: u32) {
        if let Some(next) = self.first.insert(key, run) {
            self.next.insert(run, next);
        }
    }

    /// Removes the runs that have a key, and gives each to `visit`.
    #[inline]
    fn drain(&mut self, key: Digest, mut visit: impl FnMut(u32)) {
        let mut waiting = self.first.remove(&key);
        while let Some(run) = waiting {
            visit(run);
            waiting = self.next.remove(&run);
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

/// The runs that wait for their start. A start and an end pair by their ids if both have one, else by `source#run`.
#[derive(Debug, Default)]
pub(super) struct AwaitingStart {
    /// Runs with no id, by `source#run`.
    anonymous: RunsByKey,
    /// Runs with an id, by that id.
    by_id: RunsByKey,
    /// The same runs, by `source#run`.
    identified: RunsByKey,
}

impl AwaitingStart {
    #[inline]
    pub fn add(&mut self, key: Digest, id: Option<Digest>, run: u32) {
        match id {
            None => self.anonymous.add(key, run),
            Some(id) => {
                self.by_id.add(id, run);
                self.identified.add(key, run);
            }
        }
    }

    /// Gives `visit` the runs that pair with a start. One with an id may come again for an earlier start.
    #[inline]
    pub fn pair(&mut self, key: Digest, id: Option<Digest>, mut visit: impl FnMut(u32)) {
        self.anonymous.drain(key, &mut visit);
        match id {
            None => self.identified.drain(key, visit),
            Some(id) => self.by_id.drain(id, |run| {
                visit(run);
                self.identified.forget(key, run);
            }),
        }
    }
}
