//! The one scan loop: segments are cut into blocks, which are parsed on several threads and reduced in order.

mod cache;
mod pipeline;
mod placement;

use std::sync::Arc;

pub use pipeline::in_batches;
use runcore::Result;
use runcore::json::{Chunk, Place};
use runcore::scan::{BlockReader, Flow, Reducer, Route};

use crate::Context;
use crate::backend::Segment;
use cache::Cache;

/// How a segment is cut and shared among threads.
#[derive(Clone, Copy, Debug)]
struct Layout {
    is_backwards: bool,
    block_bytes: usize,
    /// How many blocks are read before other threads are started. A scan that ends within them is spared the cost.
    blocks_alone: usize,
}

/// Drives reducers. A clone shares its cache.
#[derive(Clone)]
pub(crate) struct Driver {
    pub context: Context,
    cache: Option<Arc<Cache>>,
}

impl Driver {
    pub fn new(context: Context) -> Self {
        Self { cache: Some(Arc::new(Cache::new(context.cache_bytes))), context }
    }

    /// A driver for lines that will not be read again.
    pub fn uncached(&self) -> Self {
        Self { context: self.context.clone(), cache: None }
    }

    pub fn release_memory(&self) {
        if let Some(cache) = &self.cache {
            cache.clear();
        }
    }

    /// Gives a reducer the blocks of these segments, which come in the order of its route, until it has enough.
    pub fn drive<R: Reducer>(
        &self,
        segments: impl IntoIterator<Item = Result<Segment>>,
        reducer: &mut R,
    ) -> Result<()> {
        let reader = reducer.reader();
        let cache_key = reader.cache_key();
        let layout = self.layout(reducer.route(), cache_key.is_some());
        let visit = self.cache.as_deref().zip(cache_key).map(|(cache, key)| cache.visit(key, layout.block_bytes));
        // Many handles serve one short query, for which fresh memory would cost more than reading the lines again does.
        let visit = visit.filter(|visit| !visit.is_first() || reducer.route() != Route::Recent);
        for segment in segments {
            let segment = segment?;
            let mut reduce = |block, place: Place| reducer.reduce(block, place);
            let flow = match &visit {
                None => self.scan(&segment, layout, |chunk, _| Arc::new(reader.read(chunk)), reduce)?,
                Some(visit) => {
                    let (known, mut fresh) = visit.open(segment.id);
                    let read = |chunk: Chunk, number| known.read(&reader, chunk, number);
                    let flow = self.scan(&segment, layout, read, |read, place| reduce(fresh.note(read), place));
                    drop(known);
                    visit.keep(segment.id, fresh);
                    flow?
                }
            };
            segment.release();
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Gives each block of one segment to `read`, on any thread, and what that makes to `take`, first block first.
    pub fn for_each_block<T: Send>(
        &self,
        segment: &Segment,
        read: impl Fn(Chunk) -> T + Sync,
        mut take: impl FnMut(T, Place),
    ) -> Result<()> {
        let take = |block, place: Place| {
            take(block, place);
            Flow::Continue(())
        };
        self.scan(segment, self.layout(Route::Forwards, false), |chunk, _| read(chunk), take).map(drop)
    }

    fn layout(&self, route: Route, is_cacheable: bool) -> Layout {
        // A short scan wastes less of a small block, but each cached block has a fixed cost.
        let (block_bytes, blocks_alone) = match route {
            Route::Forwards | Route::Backwards => (256 << 10, 0),
            Route::Recent if is_cacheable => (64 << 10, 12),
            Route::Recent => (16 << 10, 32),
        };
        let block_bytes = self.context.block_bytes.unwrap_or(block_bytes).max(1);
        Layout { is_backwards: route != Route::Forwards, block_bytes, blocks_alone }
    }

    /// `read` also gets the number of the block, which an append does not change.
    fn scan<T: Send>(
        &self,
        segment: &Segment,
        layout: Layout,
        read: impl Fn(Chunk, u64) -> T + Sync,
        mut take: impl FnMut(T, Place) -> Flow,
    ) -> Result<Flow> {
        let numbers = segment.blocks(layout.block_bytes);
        let work = |step: usize, buffer: &mut Vec<u8>| -> Result<Option<(T, u64)>> {
            let number = if layout.is_backwards { numbers.end - 1 - step as u64 } else { numbers.start + step as u64 };
            let block = segment.block(number, layout.block_bytes, buffer)?;
            Ok(block.map(|(chunk, offset)| (read(chunk, number), offset)))
        };
        let mut failure = None;
        let count = (numbers.end - numbers.start) as usize;
        let flow = pipeline::run(count, layout.blocks_alone, self.context.threads, work, |made| match made {
            Ok(Some((block, offset))) => take(block, Place { file: segment.path(), offset }),
            Ok(None) => Flow::Continue(()),
            Err(error) => {
                failure = Some(error);
                Flow::Break(())
            }
        });
        failure.map_or(Ok(flow), Err)
    }
}

impl Default for Driver {
    fn default() -> Self {
        Self::new(Context::default())
    }
}
