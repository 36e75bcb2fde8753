//! Remembering what was made of each block, so that a repeated query parses only what changed.
//!
//! Every block is read and hashed again. A file can change and keep its size and its time, so those tell nothing.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use runcore::hash::{Digest, Map};
use runcore::json::Chunk;
use runcore::scan::BlockReader;

use crate::disk::FileId;
use crate::mutex::lock_briefly;

/// A block that this many queries have not used is forgotten, so that watching the end of a log does not fill the cache.
const QUERIES_UNTIL_STALE: u64 = 1024;

/// How many of the latest queries are safe from eviction, so that a scan larger than the cache does not churn it.
const RECENT_QUERIES: u64 = 2;

/// What a block's bytes were.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fingerprint {
    digest: Digest,
    then_overlong: bool,
}

struct Entry {
    fingerprint: Fingerprint,
    block: Arc<dyn Any + Send + Sync>,
    weight: usize,
    last_query: AtomicU64,
}

/// One file as one kind of reader has parsed it, with blocks of one size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileKey {
    reader: Digest,
    block_bytes: usize,
    file: FileId,
}

/// Blocks by their numbers. A block that changes takes its old self's place.
#[derive(Default)]
struct CachedFile {
    entries: Arc<Map<u64, Arc<Entry>>>,
    weight: usize,
    last_query: u64,
}

pub(super) struct Cache {
    capacity: usize,
    files: Mutex<Map<FileKey, CachedFile>>,
    queries: AtomicU64,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, files: Mutex::default(), queries: AtomicU64::new(0) }
    }

    pub fn clear(&self) {
        if let Some(mut files) = lock_briefly(&self.files) {
            *files = Map::default();
        }
    }

    pub fn visit(&self, reader: Digest, block_bytes: usize) -> Visit<'_> {
        let query = self.queries.fetch_add(1, Ordering::Relaxed);
        if query.is_multiple_of(QUERIES_UNTIL_STALE) {
            self.forget_unused_since(query.saturating_sub(QUERIES_UNTIL_STALE));
        }
        Visit { cache: self, reader, block_bytes, query }
    }

    fn forget_unused_since(&self, query: u64) {
        let Some(mut files) = lock_briefly(&self.files) else { return };
        files.retain(|_, file| {
            Arc::make_mut(&mut file.entries).retain(|_, entry| entry.last_query.load(Ordering::Relaxed) >= query);
            file.weight = file.entries.values().map(|entry| entry.weight).sum();
            !file.entries.is_empty()
        });
    }
}

/// One query's use of a cache.
pub(super) struct Visit<'a> {
    cache: &'a Cache,
    reader: Digest,
    block_bytes: usize,
    query: u64,
}

/// The cached blocks of one file, for any thread to look at.
pub(super) struct Known {
    entries: Arc<Map<u64, Arc<Entry>>>,
    query: u64,
}

/// A block, from the cache or newly parsed.
pub(super) struct Read<T> {
    block: Arc<T>,
    miss: Option<Miss>,
}

struct Miss {
    number: u64,
    entry: Entry,
    /// The weight of the block that it replaces.
    freed: usize,
}

/// The newly parsed blocks of one file, as far as the cache has room for them.
pub(super) struct Fresh {
    room: usize,
    misses: Vec<Miss>,
}

impl Known {
    pub fn read<R: BlockReader>(&self, reader: &R, chunk: Chunk, number: u64) -> Read<R::Block> {
        let fingerprint = Fingerprint { digest: Digest::of(chunk.bytes), then_overlong: chunk.then_overlong };
        let old = self.entries.get(&number);
        if let Some(entry) = old.filter(|entry| entry.fingerprint == fingerprint)
            && let Ok(block) = Arc::clone(&entry.block).downcast()
        {
            entry.last_query.store(self.query, Ordering::Relaxed);
            return Read { block, miss: None };
        }
        let block = Arc::new(reader.read(chunk));
        let weight = R::weight(&block) + size_of::<R::Block>() + 2 * size_of::<Entry>();
        let entry = Entry { fingerprint, block: block.clone(), weight, last_query: self.query.into() };
        Read { block, miss: Some(Miss { number, entry, freed: old.map_or(0, |old| old.weight) }) }
    }
}

impl Fresh {
    pub fn note<T>(&mut self, read: Read<T>) -> Arc<T> {
        if let Some(miss) = read.miss
            && let Some(room) = (self.room + miss.freed).checked_sub(miss.entry.weight)
        {
            self.room = room;
            self.misses.push(miss);
        }
        read.block
    }
}

impl Visit<'_> {
    /// Whether no query has used the cache before.
    pub fn is_first(&self) -> bool {
        self.query == 0
    }

    fn key(&self, file: FileId) -> FileKey {
        FileKey { reader: self.reader, block_bytes: self.block_bytes, file }
    }

    /// Starts on a file.
    pub fn open(&self, file: FileId) -> (Known, Fresh) {
        let mut known = Known { entries: Arc::default(), query: self.query };
        let mut fresh = Fresh { room: 0, misses: Vec::new() };
        if let Some(mut files) = lock_briefly(&self.cache.files) {
            if let Some(cached) = files.get_mut(&self.key(file)) {
                cached.last_query = self.query;
                known.entries = Arc::clone(&cached.entries);
            }
            let recent = files.values().filter(|file| file.last_query + RECENT_QUERIES > self.query);
            fresh.room = self.cache.capacity.saturating_sub(recent.map(|file| file.weight).sum());
        }
        (known, fresh)
    }

    /// Ends a file, and evicts the files that were used longest ago.
    pub fn keep(&self, file: FileId, fresh: Fresh) {
        if fresh.misses.is_empty() {
            return;
        }
        let Some(mut files) = lock_briefly(&self.cache.files) else { return };
        let cached = files.entry(self.key(file)).or_default();
        cached.last_query = self.query;
        for Miss { number, entry, .. } in fresh.misses {
            cached.weight += entry.weight;
            let replaced = Arc::make_mut(&mut cached.entries).insert(number, Arc::new(entry));
            cached.weight -= replaced.map_or(0, |old| old.weight);
        }
        while files.values().map(|file| file.weight).sum::<usize>() > self.cache.capacity
            && let Some((&oldest, _)) = files.iter().min_by_key(|(_, file)| file.last_query)
        {
            files.remove(&oldest);
        }
    }
}
