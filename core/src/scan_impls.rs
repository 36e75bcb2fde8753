//! Each query as a reducer.

use crate::event;
use crate::json::Chunk;
use crate::scan::BlockReader;

impl BlockReader for event::Reader {
    type Block = event::Block;

    fn read(&self, chunk: Chunk) -> event::Block {
        self.read(chunk)
    }
}
