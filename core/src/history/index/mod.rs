//! The side index of a log.
//!
//! For any log it has the faults, and the times of each span of lines, so that a window reads only what it needs. It
//! also leads from a run's id to the lines that name it.
//!
//! If every event that history reads has a run id, as a Recorder's do, a row depends only on the lines of its own run.
//! The index then also has each run's end in the order of time, sums for each day and each 32 days, and the pending
//! merges. When a run gets a new line, its lines go through the usual join again, so there is no second set of rules.

mod answer;
mod layout;
mod totals;
mod update;

pub use answer::LogIndex;

use super::Evidence;
use crate::Result;
use crate::event::Policy;
use crate::index::{Changes, Entries, Indexer, Input, Placed};
use crate::json::Chunk;

/// Keeps a [`LogIndex`] up.
#[derive(Debug)]
pub struct LogIndexer;

impl Indexer for LogIndexer {
    const VERSION: u32 = 2;
    const INPUTS: &[Input] = &[Input::Log];

    type Block = Evidence;

    fn read(_: Input, chunk: Chunk) -> Evidence {
        Evidence::read(chunk, Policy::GENERAL)
    }

    fn add(_: Input, blocks: Vec<Placed<Evidence>>, known: &dyn Entries, changes: &mut Changes) -> Result<()> {
        update::add(&blocks, known, changes)
    }
}
