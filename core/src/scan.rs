//! How a query takes its input. A log or ledger is a list of blocks of whole lines. A [`BlockReader`] parses each
//! block, on any thread, and a [`Reducer`] takes the results in order until it has its answer.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::hash::Digest;
use crate::json::{Chunk, Place};

/// Whether a reducer wants another block.
pub type Flow = ControlFlow<()>;

/// The order in which a reducer takes blocks, and how many it expects to need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the start to the end.
    Forwards,
    /// From the end, and probably a long way.
    Backwards,
    /// From the end, and probably not far.
    Recent,
}

/// Parses blocks. What it makes of one depends on the bytes of that block alone.
pub trait BlockReader: Sync {
    /// A parsed block.
    type Block: Send + Sync + 'static;

    /// Parses a block.
    fn read(&self, chunk: Chunk) -> Self::Block;

    /// What tells this reader from others that make something else of the same bytes, if its blocks are worth caching.
    fn cache_key(&self) -> Option<Digest> {
        None
    }

    /// Roughly the memory that a cached block takes.
    fn weight(_block: &Self::Block) -> usize {
        0
    }
}

/// The block that a reducer takes. A cache may share it.
pub type BlockOf<R> = Arc<<<R as Reducer>::Reader as BlockReader>::Block>;

/// A query under way.
pub trait Reducer {
    /// What parses its blocks.
    type Reader: BlockReader;

    /// The reader that its blocks must go through.
    fn reader(&self) -> Self::Reader;

    /// The order in which it takes them.
    fn route(&self) -> Route;

    /// Takes the next block, and says whether more could change the answer.
    fn reduce(&mut self, block: BlockOf<Self>, place: Place) -> Flow;
}

/// A reducer that is only a function of each block.
pub struct FnReducer<R, F> {
    reader: R,
    route: Route,
    reduce: F,
}

impl<R: BlockReader, F: FnMut(Arc<R::Block>, Place) -> Flow> FnReducer<R, F> {
    /// A reducer that gives each block to `reduce`.
    pub fn new(reader: R, route: Route, reduce: F) -> Self {
        Self { reader, route, reduce }
    }
}

impl<R: BlockReader + Clone, F: FnMut(Arc<R::Block>, Place) -> Flow> Reducer for FnReducer<R, F> {
    type Reader = R;

    fn reader(&self) -> R {
        self.reader.clone()
    }

    fn route(&self) -> Route {
        self.route
    }

    fn reduce(&mut self, block: Arc<R::Block>, place: Place) -> Flow {
        (self.reduce)(block, place)
    }
}
