//! Which of the rows that share a `key` count.
//!
//! - Among the rows of one run, or of no run, the last with a key takes the place of the others.
//! - A row with the key, model and counts that another run had first is a replay, and adds nothing.
//! - Any other row is a call of its own, since providers reuse their ids.

use std::collections::hash_map::Entry;
use std::convert::Infallible;

use super::Tokens;
use super::runs::RunKey;
use crate::hash::{Digest, DigestMap, Map};

/// What the rule needs to know of a row that has a key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keyed {
    /// Its index in its block.
    pub row: usize,
    pub key: Digest,
    pub identity: Identity,
}

/// What tells the rows of one key apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub run: RunKey,
    /// A hash of the model and the counts.
    pub content: u64,
}

impl Keyed {
    /// `model` is a hash of its name.
    #[inline]
    pub fn new(row: usize, key: &[u8], run: RunKey, model: u64, tokens: Tokens, amount: Option<f64>) -> Self {
        let mut words = [model; 7];
        words[..5].copy_from_slice(&tokens.counts());
        // Two rows with no counts have only their amounts to tell them apart.
        if tokens == Tokens::default() {
            words[5] = amount.map_or(u64::MAX, f64::to_bits);
        }
        let content = Digest::of(words.map(u64::to_le_bytes).as_flattened()).short();
        Self { row, key: Digest::of(key), identity: Identity { run, content } }
    }
}

/// What a row means for itself and for an earlier one. Rows are known by any number that the caller gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Effect {
    /// The row that counted until now, and no longer does.
    pub replaces: Option<u64>,
    pub is_replay: bool,
}

impl Effect {
    /// The rows that do not count from now on, given the number of the row itself.
    pub fn duplicates(self, row: u64) -> impl Iterator<Item = u64> {
        self.replaces.into_iter().chain(self.is_replay.then_some(row))
    }
}

/// What is remembered of the keys that are on several rows: by a scan in memory, and by the index in its entries.
pub(super) trait Repeats {
    type Error;

    /// The run that had this content under this key first. If none has had it, the given run is noted as that run.
    fn first_run(&mut self, key: Digest, identity: Identity) -> Result<RunKey, Self::Error>;

    /// Notes which row counts for a key in a run, if any does, and gives the one that did before.
    fn set_counting(&mut self, key: Digest, run: RunKey, row: Option<u64>) -> Result<Option<u64>, Self::Error>;

    /// Applies the rule to the next row of a key.
    fn apply_rule(&mut self, key: Digest, identity: Identity, row: u64) -> Result<Effect, Self::Error> {
        let is_replay = self.first_run(key, identity)? != identity.run;
        let counting = (!is_replay).then_some(row);
        Ok(Effect { replaces: self.set_counting(key, identity.run, counting)?, is_replay })
    }
}

#[derive(Debug, Default)]
struct RepeatsInMemory {
    first_runs: Map<(Digest, u64), RunKey>,
    counting: Map<(Digest, RunKey), Option<u64>>,
}

impl Repeats for RepeatsInMemory {
    type Error = Infallible;

    fn first_run(&mut self, key: Digest, identity: Identity) -> Result<RunKey, Infallible> {
        Ok(*self.first_runs.entry((key, identity.content)).or_insert(identity.run))
    }

    fn set_counting(&mut self, key: Digest, run: RunKey, row: Option<u64>) -> Result<Option<u64>, Infallible> {
        Ok(self.counting.insert((key, run), row).flatten())
    }
}

/// The keys of all rows so far.
#[derive(Debug, Default)]
pub(super) struct Keys {
    /// Most keys are on one row, and need only this one entry. Its row is [`REPEATED`] once there is a second.
    first_rows: DigestMap<(Identity, u64)>,
    repeats: RepeatsInMemory,
}

const REPEATED: u64 = u64::MAX;

impl Keys {
    #[inline]
    pub fn take(&mut self, keyed: &Keyed, row: u64) -> Effect {
        match self.first_rows.entry(keyed.key) {
            Entry::Vacant(vacant) => {
                vacant.insert((keyed.identity, row));
                Effect::default()
            }
            Entry::Occupied(mut occupied) => {
                let (identity, first_row) = occupied.get_mut();
                if *first_row != REPEATED {
                    let Ok(_) = self.repeats.apply_rule(keyed.key, *identity, *first_row);
                    *first_row = REPEATED;
                }
                let Ok(effect) = self.repeats.apply_rule(keyed.key, keyed.identity, row);
                effect
            }
        }
    }
}
