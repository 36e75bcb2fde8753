//! The hash of each indexed block, by which an index outlives a change of lineage that left the bytes as they were.

use runcore::Result;
use runcore::hash::Digest;
use runcore::index::{Changes, Entries, Input, Position, decode, encode};
use runcore::json::Chunk;
use runcore::scan::Flow;
use serde::{Deserialize, Serialize};

use super::records::Records;
use crate::scan::in_batches;

/// How many blocks a thread hashes as one piece of work.
const BLOCKS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct BlockCheck {
    pub start: Position,
    /// Where the next block starts. A line that is too long to read lies between the hashed bytes and this.
    pub end: Position,
    hashed_bytes: u64,
    hash: u64,
}

/// The keys of the checks start with a zero byte, which no indexer's do.
fn key(input: Input, position: Position) -> Vec<u8> {
    [&[0, input as u8][..], &position.to_be_bytes()].concat()
}

impl BlockCheck {
    /// The check of a chunk whose place is yet to be filled in.
    pub fn of(chunk: Chunk) -> Self {
        Self { start: 0, end: 0, hashed_bytes: chunk.bytes.len() as u64, hash: Digest::of(chunk.bytes).short() }
    }

    pub fn put(&self, input: Input, changes: &mut Changes) {
        if self.start < self.end {
            changes.put(&key(input, self.start), &encode(self));
        }
    }

    /// Whether the records still have this block, with the same lines.
    fn holds(&self, records: &Records) -> Result<bool> {
        if self.end > records.sealed_end {
            return Ok(false);
        }
        let rest = records.rest_of_segment(self.start)?;
        let segment_end = self.start + (rest.end - rest.start);
        if self.end > segment_end {
            return Ok(false);
        }
        let hashed_end = self.start + self.hashed_bytes;
        let bytes = records.read(self.start..hashed_end)?;
        let ends_its_line = match hashed_end < self.end {
            true => records.next_line_start(hashed_end)? == self.end,
            false => bytes.ends_with(b"\n") || self.end == segment_end,
        };
        Ok(ends_its_line && Digest::of(&bytes).short() == self.hash)
    }
}

/// Hashes the blocks of an input again, and gives the position up to which they are what was indexed.
pub(super) fn unchanged_until(index: &dyn Entries, records: &Records) -> Result<Position> {
    let mut checks: Vec<BlockCheck> = Vec::new();
    index.range(&key(records.input, 0)..&key(records.input, Position::MAX), &mut |_, value| {
        checks.push(decode(value)?);
        Ok(Flow::Continue(()))
    })?;
    let first_changed = |some: &[BlockCheck]| some.iter().find(|check| !check.holds(records).unwrap_or(false)).copied();
    let mut until = checks.last().map_or(0, |last| last.end);
    let _ = in_batches(
        checks.len(),
        BLOCKS_AT_ONCE,
        |some| first_changed(&checks[some]),
        |changed| match changed {
            Some(check) => {
                until = check.start;
                Flow::Break(())
            }
            None => Flow::Continue(()),
        },
    );
    Ok(until)
}
