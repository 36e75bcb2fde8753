//! The rule for keys, with its memory in the index.
//!
//! There is an entry for nearly every row, so it is small: a short hash of the key leads to the key's latest row, which
//! is read again to see if it really has that key. While only one run uses a key, each row just replaces the last, and
//! the replaced ones form a chain. The first row of a second run walks that chain, once, to fill in [`Repeats`].

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::layout::{Key, Kind};
use super::read_rows;
use crate::Result;
use crate::hash::{Digest, Map};
use crate::index::{Changes, Entries, Input, Placed, Position, damaged, decode, encode};
use crate::json::Chunk;
use crate::spend::Rows;
use crate::spend::keys::{Effect, Identity, Keyed, Repeats};
use crate::spend::runs::RunKey;

const SHORT_HASH_BYTES: usize = 5;

/// The latest row of a key, and who uses the key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Latest {
    Only(Position),
    /// One run has it on several rows. The second position starts the chain of those that were replaced.
    InOneRun(Position, Position),
    InSeveralRuns(Position),
}

/// A block that is in the batch, or one line that was read again.
pub(super) enum Held<'a> {
    InBatch(&'a Rows),
    ReadAgain(Box<Rows>),
}

impl Deref for Held<'_> {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        match self {
            Self::InBatch(block) => block,
            Self::ReadAgain(block) => block,
        }
    }
}

/// The keys of the rows so far: those in the index, and those of one batch.
pub(super) struct Keys<'a> {
    batch: &'a [Placed<Rows>],
    known: &'a dyn Entries,
    /// By short hash. A list has several items only where keys collide.
    latest: Map<u64, SmallVec<[Latest; 1]>>,
    /// The other entries that this batch has put.
    written: Map<Key, Vec<u8>>,
}

impl<'a> Keys<'a> {
    pub fn new(batch: &'a [Placed<Rows>], known: &'a dyn Entries) -> Self {
        let mut latest = Map::default();
        latest.reserve(batch.iter().map(|placed| placed.block.keyed.len()).sum());
        Self { batch, known, latest, written: Map::default() }
    }

    /// Takes the next row that has a key.
    pub fn take(&mut self, keyed: &Keyed, position: Position) -> Result<Effect> {
        let hash = keyed.key.short() >> (64 - 8 * SHORT_HASH_BYTES);
        let mut candidates = match self.latest.get(&hash) {
            Some(candidates) => candidates.clone(),
            None => self.known.get(&latest_key(hash))?.map_or(Ok(SmallVec::new()), |bytes| decode_list(&bytes))?,
        };
        let effect = self.take_among(&mut candidates, keyed, position)?;
        self.latest.insert(hash, candidates);
        Ok(effect)
    }

    fn take_among(&mut self, all: &mut SmallVec<[Latest; 1]>, keyed: &Keyed, position: Position) -> Result<Effect> {
        for latest in all.iter_mut() {
            let (Latest::Only(at) | Latest::InOneRun(at, _) | Latest::InSeveralRuns(at)) = *latest;
            let earlier = self.keyed_at(at)?;
            if earlier.key != keyed.key {
                continue;
            }
            let chain = if let Latest::InOneRun(_, replaced) = *latest { Some(replaced) } else { None };
            if !matches!(latest, Latest::InSeveralRuns(_)) {
                if earlier.identity.run == keyed.identity.run {
                    self.mark_duplicate(at, chain);
                    *latest = Latest::InOneRun(position, at);
                    return Ok(Effect { replaces: Some(at), is_replay: false });
                }
                self.note_chain(chain)?;
                self.apply_rule(keyed.key, earlier.identity, at)?;
            }
            *latest = Latest::InSeveralRuns(position);
            let effect = self.apply_rule(keyed.key, keyed.identity, position)?;
            for duplicate in effect.duplicates(position) {
                self.mark_duplicate(duplicate, None);
            }
            return Ok(effect);
        }
        all.push(Latest::Only(position));
        Ok(Effect::default())
    }

    /// Notes that the one run which has used a key so far had the content of each replaced row first.
    fn note_chain(&mut self, mut chain: Option<Position>) -> Result<()> {
        while let Some(position) = chain {
            let Keyed { key, identity, .. } = self.keyed_at(position)?;
            self.first_run(key, identity)?;
            chain = self.get(&Key::new(Kind::Duplicate).position(position))?.ok_or_else(damaged)?;
            if chain.is_some_and(|next| next >= position) {
                return Err(damaged());
            }
        }
        Ok(())
    }

    fn mark_duplicate(&mut self, position: Position, replaced: Option<Position>) {
        self.written.insert(Key::new(Kind::Duplicate).position(position), encode(&replaced));
    }

    fn get<T: for<'de> Deserialize<'de>>(&self, key: &Key) -> Result<Option<T>> {
        match self.written.get(key) {
            Some(value) => decode(value).map(Some),
            None => self.known.get(key)?.map(|value| decode(&value)).transpose(),
        }
    }

    /// The row at a position: its block, and its index there.
    pub fn row_at(&self, position: Position) -> Result<(Held<'a>, usize)> {
        let Some(placed) = self.batch[..self.batch.partition_point(|placed| placed.position <= position)].last() else {
            let block = read_rows(Chunk::new(&self.known.line_at(Input::Ledger, position)?));
            return if block.rows.is_empty() { Err(damaged()) } else { Ok((Held::ReadAgain(Box::new(block)), 0)) };
        };
        let offset = (position - placed.position) as u32;
        let row = placed.block.rows.binary_search_by_key(&offset, |row| row.span.start).map_err(|_| damaged())?;
        Ok((Held::InBatch(&placed.block), row))
    }

    fn keyed_at(&self, position: Position) -> Result<Keyed> {
        let (block, row) = self.row_at(position)?;
        let index = block.keyed.binary_search_by_key(&row, |keyed| keyed.row).map_err(|_| damaged())?;
        Ok(block.keyed[index])
    }

    pub fn apply(self, changes: &mut Changes) {
        let mut value = Vec::new();
        for (hash, list) in self.latest {
            value.clear();
            for latest in list {
                value = postcard::to_extend(&latest, value).expect("a vector has room");
            }
            changes.put(&latest_key(hash), &value);
        }
        for (key, value) in self.written {
            changes.put(&key, &value);
        }
    }
}

impl Repeats for Keys<'_> {
    type Error = crate::Error;

    fn first_run(&mut self, key: Digest, identity: Identity) -> Result<RunKey> {
        let entry = Key::new(Kind::FirstRun).number(key.short(), 8).number(identity.content, 8);
        if let Some(run) = self.get(&entry)? {
            return Ok(RunKey(run));
        }
        self.written.insert(entry, encode(&identity.run.0));
        Ok(identity.run)
    }

    fn set_counting(&mut self, key: Digest, run: RunKey, row: Option<Position>) -> Result<Option<Position>> {
        let entry = Key::new(Kind::CountingRow).number(key.short(), 8).run(run);
        let before = self.get(&entry)?.flatten();
        if row != before {
            self.written.insert(entry, encode(&row));
        }
        Ok(before)
    }
}

/// There is one for each row, so it is built without a [`Key`].
fn latest_key(hash: u64) -> [u8; 1 + SHORT_HASH_BYTES] {
    let number = (Kind::LatestRows as u64) << (8 * SHORT_HASH_BYTES) | hash;
    *number.to_be_bytes().last_chunk().expect("a key is shorter than a number")
}

/// The items follow each other with no count before them, which saves a byte in nearly every entry.
fn decode_list(mut bytes: &[u8]) -> Result<SmallVec<[Latest; 1]>> {
    let mut list = SmallVec::new();
    while !bytes.is_empty() {
        let (latest, rest) = postcard::take_from_bytes(bytes).map_err(|_| damaged())?;
        list.push(latest);
        bytes = rest;
    }
    Ok(list)
}
