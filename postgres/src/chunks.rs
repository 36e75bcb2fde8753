//! Reading bytes that are stored as rows of chunks. A chunk never changes, so a handle keeps those that it has used.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use runcore::Result;
use tokio_postgres::Row;

use crate::connection::time_for;
use crate::{Database, locked};

/// The cache has two halves of this size. When the newer is full, the older is dropped.
const HALF_BYTES: usize = 4 << 20;

/// What a chunk is taken to cost beside its bytes.
const OVERHEAD_BYTES: usize = 96;

/// A run of bytes that only grows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Lines { generation: i64 },
    Table { id: i64 },
}

#[derive(Clone)]
pub(crate) struct Chunk {
    pub start: u64,
    pub bytes: Arc<[u8]>,
}

impl Chunk {
    /// The chunk in a row with the columns `start` and `bytes`, unless they are NULL.
    pub fn of(row: &Row) -> Option<Self> {
        let start = row.get::<_, Option<i64>>("start")?.cast_unsigned();
        Some(Self { start, bytes: row.get::<_, &[u8]>("bytes").into() })
    }

    /// Copies its bytes from an offset on to the start of a buffer, and says how many they were.
    fn copy_to(&self, buffer: &mut [u8], offset: u64) -> usize {
        let skipped = offset.checked_sub(self.start);
        let bytes = skipped.and_then(|skipped| self.bytes.get(skipped as usize..)).unwrap_or_default();
        let length = bytes.len().min(buffer.len());
        buffer[..length].copy_from_slice(&bytes[..length]);
        length
    }
}

#[derive(Default)]
struct Half {
    chunks: BTreeMap<(Source, u64), Chunk>,
    bytes: usize,
}

impl Half {
    fn find(&self, source: Source, offset: u64) -> Option<Chunk> {
        let (_, chunk) = self.chunks.range((source, 0)..=(source, offset)).next_back()?;
        (offset < chunk.start + chunk.bytes.len() as u64).then(|| chunk.clone())
    }
}

#[derive(Default)]
struct Halves {
    newer: Half,
    older: Half,
}

impl Halves {
    fn insert(&mut self, source: Source, chunk: Chunk) {
        if self.newer.bytes >= HALF_BYTES {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.bytes += chunk.bytes.len() + OVERHEAD_BYTES;
        self.newer.chunks.insert((source, chunk.start), chunk);
    }
}

#[derive(Default)]
pub(crate) struct ChunkCache(Mutex<Halves>);

impl ChunkCache {
    pub fn insert(&self, source: Source, chunk: Chunk) {
        locked(&self.0).insert(source, chunk);
    }

    pub fn clear(&self) {
        *locked(&self.0) = Halves::default();
    }

    fn find(&self, source: Source, offset: u64) -> Option<Chunk> {
        let mut halves = locked(&self.0);
        if let Some(chunk) = halves.newer.find(source, offset) {
            return Some(chunk);
        }
        let chunk = halves.older.find(source, offset)?;
        halves.insert(source, chunk.clone());
        Some(chunk)
    }
}

const LINES_BETWEEN: &str = "
    SELECT start, bytes FROM runcore.lines WHERE generation = $1 AND start < $3
      AND start >= (SELECT max(start) FROM runcore.lines WHERE generation = $1 AND start <= $2) ORDER BY start";

const TABLE_BETWEEN: &str = "
    SELECT start, bytes FROM runcore.index_chunks WHERE table_id = $1 AND start < $3
      AND start >= (SELECT max(start) FROM runcore.index_chunks WHERE table_id = $1 AND start <= $2) ORDER BY start";

impl Database {
    /// Fills a buffer, and says whether all of its bytes were there.
    pub(crate) fn read(&self, source: Source, buffer: &mut [u8], offset: u64) -> Result<bool> {
        self.check_process()?;
        let cache = &self.shared.chunks;
        let mut filled = 0;
        while filled < buffer.len() {
            let next = offset + filled as u64;
            let Some(chunk) = cache.find(source, next) else { break };
            filled += chunk.copy_to(&mut buffer[filled..], next);
        }
        if filled == buffer.len() {
            return Ok(true);
        }

        let (sql, id) = match source {
            Source::Lines { generation } => (LINES_BETWEEN, generation),
            Source::Table { id } => (TABLE_BETWEEN, id),
        };
        let from = (offset + filled as u64).cast_signed();
        let to = (offset + buffer.len() as u64).cast_signed();
        let rows = self.call("read", self.shared.pool.query(time_for(buffer.len()), sql, &[&id, &from, &to]))?;
        for chunk in rows.iter().filter_map(Chunk::of) {
            filled += chunk.copy_to(&mut buffer[filled..], offset + filled as u64);
            cache.insert(source, chunk);
        }
        Ok(filled == buffer.len())
    }
}
