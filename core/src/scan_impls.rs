//! Each query as a reducer.

use std::sync::Arc;

use crate::hash::Digest;
use crate::json::{Chunk, Place};
use crate::scan::{BlockReader, Flow, Reducer, Route};
use crate::{event, history};

impl BlockReader for event::Policy {
    type Block = history::Evidence;

    fn read(&self, chunk: Chunk) -> history::Evidence {
        history::Evidence::read(chunk, *self)
    }

    fn cache_key(&self) -> Option<Digest> {
        Some(self.digest())
    }

    fn weight(block: &history::Evidence) -> usize {
        block.weight()
    }
}

impl Reducer for history::Search {
    type Reader = event::Policy;

    fn reader(&self) -> event::Policy {
        self.rules()
    }

    fn route(&self) -> Route {
        if self.may_end_early() { Route::Recent } else { Route::Backwards }
    }

    fn reduce(&mut self, block: Arc<history::Evidence>, place: Place) -> Flow {
        self.take(&block, place)
    }
}

impl BlockReader for event::Reader {
    type Block = event::Block;

    fn read(&self, chunk: Chunk) -> event::Block {
        self.read(chunk)
    }
}
