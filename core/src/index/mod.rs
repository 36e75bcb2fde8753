//! The rules of the side index, which lets a question cost what it asks.
//!
//! An index is an ordered map of bytes. An [`Indexer`] takes the records in batches, oldest first, and puts entries
//! that sum them up. A later record may change what an earlier one meant, so the indexer can look up its earlier
//! entries and read earlier lines again. A query first has the same indexer take the few lines that the stored index
//! lacks, in memory, and then answers from the [`Entries`].
//!
//! The index is only a cache. Any error here makes the host scan the records instead.

mod changes;

use std::ops::Range;

pub use changes::Changes;
use serde::de::Deserialize;
use serde::ser::Serialize;

use crate::json::{Chunk, Place};
use crate::{Error, ErrorCode, Result};

/// One of the two kinds of records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The event log.
    Log,
    /// The spend ledger.
    Ledger,
}

/// A count of bytes from the start of an input, through all of its archives. A rotation does not change it.
pub type Position = u64;

/// A parsed block, and where its chunk starts.
#[derive(Debug)]
pub struct Placed<T> {
    /// The position of the chunk's first byte.
    pub position: Position,
    /// The position at which the next chunk starts.
    pub end: Position,
    /// What the indexer made of the chunk.
    pub block: T,
}

/// What is given each entry of a range.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<crate::scan::Flow>;

/// An index, and the records that it sums up. A call fails if the index is damaged or the records cannot be read.
pub trait Entries {
    /// The value of a key. A key that is not there costs almost nothing.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// Visits the keys and values in a range of keys, in ascending order, until `visit` breaks.
    fn range(&self, keys: Range<&[u8]>, visit: Visit) -> Result<()>;

    /// The position after the last byte of an input.
    fn end(&self, input: Input) -> Position;

    /// The bytes of an input between two positions.
    fn read(&self, input: Input, positions: Range<Position>) -> Result<Vec<u8>>;

    /// The bytes from a position to the end of its line, without the line feed.
    fn line_at(&self, input: Input, position: Position) -> Result<Vec<u8>>;

    /// The file and offset of a position, for reports of damage.
    fn place(&self, input: Input, position: Position) -> Place<'_>;
}

/// The rules of one index. Its answers must not depend on how the records were cut into blocks and batches, nor on
/// the order in which the batches of two inputs came.
pub trait Indexer {
    /// Changes whenever the entries would, so that an index from another version is built anew.
    const VERSION: u32;

    /// What it takes, in the order that suits a build from nothing. The index is stored beside the last.
    const INPUTS: &[Input];

    /// A parsed block.
    type Block: Send;

    /// Parses a block, on any thread.
    fn read(input: Input, chunk: Chunk) -> Self::Block;

    /// Takes the next blocks of one input: a few lines, or tens of megabytes. `known` is the index without them, and
    /// does not show the `changes`, but it can read their lines.
    fn add(input: Input, blocks: Vec<Placed<Self::Block>>, known: &dyn Entries, changes: &mut Changes) -> Result<()>;
}

/// A value as the bytes of an entry. Small numbers take little room.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("an entry has no sequence of unknown length")
}

/// The value in the bytes of an entry.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| damaged())
}

/// The error for an index that does not hold what it should.
pub fn damaged() -> Error {
    Error::new(ErrorCode::Corrupt, "the side index is damaged")
}
