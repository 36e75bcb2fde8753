//! Remembering what was made of each block, so that a repeated query parses only what changed.
//!
//! Every block is read and hashed again. A file can change and keep its size and its time, so those tell nothing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use runcore::Result;
use runcore::event::{Flow, Policy};
use runcore::hash::{Digest, Map};
use runcore::history::Evidence;
use runcore::json::{Chunk, Place};
use runcore::spend::{self, Calls};

use super::{Route, Segment, scan};
use crate::Context;
use crate::disk::FileId;

/// A block that this many queries have not used is forgotten, so that watching the end of a log does not fill the cache.
const QUERIES_UNTIL_STALE: u64 = 1024;

/// A way of reading blocks whose results are worth keeping.
pub(crate) trait Cacheable: Sync {
    type Block: Send + Sync;

    /// Tells apart the ways that make different things of the same bytes.
    fn kind(&self) -> Digest;
    fn read(&self, chunk: Chunk) -> Self::Block;
    fn weight(block: &Self::Block) -> usize;
}

impl Cacheable for Policy {
    type Block = Evidence;

    fn kind(&self) -> Digest {
        self.digest()
    }

    fn read(&self, chunk: Chunk) -> Evidence {
        Evidence::read(chunk, *self)
    }

    fn weight(block: &Evidence) -> usize {
        block.weight()
    }
}

impl Cacheable for spend::Reader {
    type Block = Calls;

    fn kind(&self) -> Digest {
        self.kind()
    }

    fn read(&self, chunk: Chunk) -> Calls {
        self.read(chunk)
    }

    fn weight(block: &Calls) -> usize {
        block.weight()
    }
}

struct Entry<T> {
    content: (Digest, bool),
    block: Arc<T>,
    weight: usize,
    last_query: AtomicU64,
}

/// The blocks of one file, read in one way, by their numbers. A block that changes takes its old self's place.
struct Shelf<T> {
    entries: Arc<Map<u64, Arc<Entry<T>>>>,
    weight: usize,
    last_query: u64,
}

/// The kind of reader, the size of a block, and the file.
type ShelfKey = (Digest, usize, FileId);
type Shelves<T> = Map<ShelfKey, Shelf<T>>;

pub(crate) struct Cache<R: Cacheable> {
    shelves: Mutex<Shelves<R::Block>>,
    queries: AtomicU64,
}

impl<R: Cacheable> Default for Cache<R> {
    fn default() -> Self {
        Self { shelves: Mutex::default(), queries: AtomicU64::new(0) }
    }
}

/// One query's use of a cache.
pub(crate) struct Visit<'a, R: Cacheable> {
    cache: &'a Cache<R>,
    context: &'a Context,
    reader: R,
    query: u64,
}

impl<R: Cacheable> Cache<R> {
    pub fn visit<'a>(&'a self, context: &'a Context, reader: R) -> Visit<'a, R> {
        let query = self.queries.fetch_add(1, Ordering::Relaxed);
        if query.is_multiple_of(QUERIES_UNTIL_STALE) {
            self.forget_unused_since(query.saturating_sub(QUERIES_UNTIL_STALE));
        }
        Visit { cache: self, context, reader, query }
    }

    fn forget_unused_since(&self, query: u64) {
        let Some(mut shelves) = self.shelves() else { return };
        shelves.retain(|_, shelf| {
            Arc::make_mut(&mut shelf.entries).retain(|_, entry| entry.last_query.load(Ordering::Relaxed) >= query);
            shelf.weight = shelf.entries.values().map(|entry| entry.weight).sum();
            !shelf.entries.is_empty()
        });
    }

    /// A query does without the cache sooner than wait for it: after a fork, the lock's holder may not exist.
    fn shelves(&self) -> Option<MutexGuard<'_, Shelves<R::Block>>> {
        (0..100).find_map(|_| self.shelves.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
    }
}

impl<R: Cacheable> Visit<'_, R> {
    /// What this query or the one before it used is never evicted, so a scan larger than the cache does not churn it.
    fn is_recent(&self, shelf: &Shelf<R::Block>) -> bool {
        shelf.last_query + 1 >= self.query
    }

    /// Like [`scan`], but a block whose bytes are unchanged is not parsed again.
    pub fn scan(
        &self,
        segment: &Segment,
        route: Route,
        mut take: impl FnMut(&R::Block, Place) -> Flow,
    ) -> Result<Flow> {
        let key = (self.reader.kind(), route.block_bytes(self.context), segment.id);
        let (mut known, mut room) = Default::default();
        if let Some(mut shelves) = self.cache.shelves() {
            if let Some(shelf) = shelves.get_mut(&key) {
                (known, shelf.last_query) = (Arc::clone(&shelf.entries), self.query);
            }
            let in_use: usize = shelves.values().filter(|shelf| self.is_recent(shelf)).map(|shelf| shelf.weight).sum();
            room = self.context.cache_bytes.saturating_sub(in_use);
        }
        let read = |chunk: Chunk, number: u64| {
            let content = (Digest::of(chunk.bytes), chunk.then_overlong);
            match known.get(&number) {
                Some(entry) if entry.content == content => {
                    entry.last_query.store(self.query, Ordering::Relaxed);
                    (Arc::clone(&entry.block), None)
                }
                old => (Arc::new(self.reader.read(chunk)), Some((number, content, old.map_or(0, |old| old.weight)))),
            }
        };
        let mut fresh = Vec::new();
        let flow = scan(self.context, segment, route, read, |(block, news), place| {
            let flow = take(&block, place);
            if let Some((number, content, freed)) = news {
                let weight = R::weight(&block) + size_of::<R::Block>() + 128;
                if let Some(left) = (room + freed).checked_sub(weight) {
                    room = left;
                    fresh.push((number, Entry { content, block, weight, last_query: self.query.into() }));
                }
            }
            flow
        });
        drop(known);
        self.keep(key, fresh);
        flow
    }

    fn keep(&self, key: ShelfKey, fresh: Vec<(u64, Entry<R::Block>)>) {
        let Some(mut shelves) = self.cache.shelves().filter(|_| !fresh.is_empty()) else { return };
        let shelf = shelves.entry(key).or_insert(Shelf { entries: Arc::default(), weight: 0, last_query: self.query });
        for (number, entry) in fresh {
            shelf.weight += entry.weight;
            shelf.weight -=
                Arc::make_mut(&mut shelf.entries).insert(number, Arc::new(entry)).map_or(0, |old| old.weight);
        }
        while shelves.values().map(|shelf| shelf.weight).sum::<usize>() > self.context.cache_bytes
            && let Some((&oldest, _)) = shelves.iter().min_by_key(|(_, shelf)| shelf.last_query)
        {
            shelves.remove(&oldest);
        }
    }
}
