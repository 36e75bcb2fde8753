//! The scan engine: a file is cut into blocks, which are read on several threads and handed over in order.

mod cache;
mod pipeline;
mod placement;
mod segment;

pub(crate) use cache::Cache;
pub use pipeline::in_batches;
pub(crate) use segment::{Segment, was_cut};

use runcore::Result;
use runcore::event::Flow;
use runcore::json::{Chunk, Place};

use crate::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forwards,
    Backwards,
}

/// How a segment is gone through.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub direction: Direction,
    pub block_bytes: usize,
    /// How many blocks are read before other threads are started. A scan that ends within them is spared the cost.
    pub blocks_alone: usize,
}

impl Route {
    /// From the start to the end.
    pub const FORWARDS: Self = Self { direction: Direction::Forwards, block_bytes: 256 << 10, blocks_alone: 0 };
    /// From the end, and probably a long way.
    pub const BACKWARDS: Self = Self { direction: Direction::Backwards, ..Self::FORWARDS };
    /// From the end, and probably not far.
    pub const RECENT: Self = Self { block_bytes: 64 << 10, blocks_alone: 12, ..Self::BACKWARDS };
    /// The same, for blocks that are not cached.
    pub const TAIL: Self = Self { block_bytes: 16 << 10, blocks_alone: 32, ..Self::BACKWARDS };

    fn block_bytes(&self, context: &Context) -> usize {
        context.block_bytes.unwrap_or(self.block_bytes).max(1)
    }
}

/// Gives each block of a segment to `read`, on any thread, and what that makes to `take`, in order on this one.
/// `read` also gets the number of the block, which an append does not change.
pub(crate) fn scan<T: Send>(
    context: &Context,
    segment: &Segment,
    route: Route,
    read: impl Fn(Chunk, u64) -> T + Sync,
    mut take: impl FnMut(T, Place) -> Flow,
) -> Result<Flow> {
    let block_bytes = route.block_bytes(context);
    let blocks = segment.blocks(block_bytes);
    let count = (blocks.end - blocks.start) as usize;
    let work = |step: usize, buffer: &mut Vec<u8>| {
        let forwards = route.direction == Direction::Forwards;
        let number = if forwards { blocks.start + step as u64 } else { blocks.end - 1 - step as u64 };
        Ok(segment.block(number, block_bytes, buffer)?.map(|(chunk, offset)| (read(chunk, number), offset)))
    };
    let mut failure = None;
    let flow = pipeline::run(count, route.blocks_alone, context.threads, work, |made: Result<_>| match made {
        Ok(Some((block, offset))) => take(block, Place { file: segment.path(), offset }),
        Ok(None) => Flow::Continue(()),
        Err(error) => {
            failure = Some(error);
            Flow::Break(())
        }
    });
    failure.map_or(Ok(flow), Err)
}

/// The same from start to end, with no way to stop.
pub(crate) fn scan_all<T: Send>(
    context: &Context,
    segment: &Segment,
    read: impl Fn(Chunk) -> T + Sync,
    mut take: impl FnMut(T, Place),
) -> Result<()> {
    let take = |block, place: Place| {
        take(block, place);
        Flow::Continue(())
    };
    scan(context, segment, Route::FORWARDS, |chunk, _| read(chunk), take).map(drop)
}
