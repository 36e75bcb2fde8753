//! The side index of a ledger and the log beside it.
//!
//! It holds subtotals by time, and the places of the rows of each run and each quarter of an hour. A query adds up
//! subtotals where it can, and reads the few rows that they cannot stand for. [`layout`] lists the entries.
//!
//! Two things change what an indexed row counts for: a later row with its key, and the end of its run. Either way the
//! row is read again, and taken out of its subtotals or moved to others.

mod answer;
mod extents;
mod keys;
mod layout;
mod subtotals;
mod update;

use super::{Pricing, Reader, Rows, RunFacts, RunsReader};
use crate::Result;
use crate::index::{Changes, Entries, Indexer, Input, Placed};
use crate::json::Chunk;
use crate::scan::BlockReader;

/// The rules of a ledger's side index.
#[derive(Debug)]
pub struct SpendIndexer;

/// A parsed block of either input.
#[derive(Debug)]
pub enum Block {
    /// Of the log.
    Log(RunFacts),
    /// Of the ledger.
    Ledger(Box<Rows>),
}

impl Indexer for SpendIndexer {
    const VERSION: u32 = 3;

    /// With the log first, a build knows how each run ended before it meets its rows, and never has to move them.
    const INPUTS: &[Input] = &[Input::Log, Input::Ledger];

    type Block = Block;

    fn read(input: Input, chunk: Chunk) -> Block {
        match input {
            Input::Log => Block::Log(RunsReader.read(chunk)),
            Input::Ledger => Block::Ledger(Box::new(read_rows(chunk))),
        }
    }

    fn add(_: Input, blocks: Vec<Placed<Block>>, known: &dyn Entries, changes: &mut Changes) -> Result<()> {
        let mut facts = Vec::new();
        let mut rows = Vec::new();
        for Placed { position, end, block } in blocks {
            match block {
                Block::Log(block) => facts.push(block),
                Block::Ledger(block) => rows.push(Placed { position, end, block: *block }),
            }
        }
        if rows.is_empty() {
            update::add_facts(&facts, known, changes)
        } else {
            update::add_rows(&rows, known, changes)
        }
    }
}

/// Reads rows with all that the index keeps of them. It is the same for every caller, so it has nobody's prices.
fn read_rows(chunk: Chunk) -> Rows {
    Reader { links: true, ..Reader::checked(subtotals::COLUMNS, &Pricing::default()) }.read(chunk)
}
