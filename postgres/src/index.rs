//! The storage of a stream's side index: a manifest, and tables that never change.

use std::collections::HashMap;
use std::sync::Arc;

use runcore::Result;

use crate::chunks::{Chunk, Source};
use crate::connection::{ANSWER_TIME, Parameters};
use crate::lines::Stream;
use crate::pool::Lease;
use crate::worker::Worker;
use crate::{Database, locked};

/// Reading one page of a table fetches all of its row.
const CHUNK_BYTES: usize = 32 << 10;

const MANIFEST: &str = "
    SELECT (SELECT bytes FROM runcore.index_manifests WHERE stream = $1) AS bytes,
           ARRAY(SELECT id FROM runcore.index_tables WHERE stream = $1 AND retired_at IS NULL) AS tables";

/// The sole right to change a side index. It lasts as long as one session, through which every change goes.
pub struct IndexLock<'a> {
    database: &'a Database,
    stream: Stream,
    /// `None` only while it is dropped.
    connection: Option<Lease<'a>>,
    worker: Arc<Worker>,
    /// The lengths of the tables that it has written.
    lengths: HashMap<i64, u64>,
    has_failed: bool,
}

impl Database {
    /// The bytes that were last published.
    pub fn index_manifest(&self, stream: Stream) -> Result<Option<Vec<u8>>> {
        let rows = self.call("read", self.shared.pool.query(ANSWER_TIME, MANIFEST, &[&stream.name()]))?;
        *locked(&self.shared.stream(stream).index_tables) = rows[0].get("tables");
        Ok(rows[0].get("bytes"))
    }

    /// Whether a table is in use.
    pub fn has_index_table(&self, stream: Stream, id: i64) -> Result<bool> {
        self.check_process()?;
        let is_known = || locked(&self.shared.stream(stream).index_tables).contains(&id);
        if !is_known() {
            self.index_manifest(stream)?;
        }
        Ok(is_known())
    }

    /// Fills a buffer from a table, and says whether all of its bytes were there.
    pub fn read_index_table(&self, id: i64, buffer: &mut [u8], offset: u64) -> Result<bool> {
        self.read(Source::Table { id }, buffer, offset)
    }

    /// The right to change a side index, unless somebody else has it.
    pub fn try_lock_index(&self, stream: Stream) -> Result<Option<IndexLock<'_>>> {
        const LOCK: &str = "SELECT pg_try_advisory_lock(runcore.lock_key('index ' || $1))";
        let worker = self.worker()?;
        let connection = self.call("write to", async {
            let connection = self.shared.pool.lease().await?;
            if connection.query(LOCK, &[&stream.name()]).await?[0].get(0) {
                return Ok(Some(connection));
            }
            connection.release();
            Ok(None)
        })?;
        let lengths = HashMap::new();
        Ok(connection.is_some().then(|| IndexLock {
            database: self,
            stream,
            connection,
            worker,
            lengths,
            has_failed: false,
        }))
    }
}

impl IndexLock<'_> {
    fn execute(&mut self, sql: &'static str, parameters: Parameters) -> Result<()> {
        let connection = self.connection.as_ref().expect("it has its connection until it is dropped");
        let done = self.worker.block_on(connection.query(sql, parameters));
        self.has_failed |= done.is_err();
        done.map(drop).map_err(|failure| self.database.error("write to", failure))
    }

    /// Adds bytes to the end of a table. The first call with an id makes the table.
    pub fn append(&mut self, id: i64, bytes: &[u8]) -> Result<()> {
        let first_start = self.lengths.get(&id).copied().unwrap_or(0);
        let chunks = Vec::from_iter(bytes.chunks(CHUNK_BYTES));
        self.execute(
            "SELECT runcore.add_index_chunks($1, $2, $3, $4)",
            &[&self.stream.name(), &id, &first_start.cast_signed(), &chunks],
        )?;
        let shared = &self.database.shared;
        let mut start = first_start;
        for chunk in chunks {
            shared.chunks.insert(Source::Table { id }, Chunk { start, bytes: chunk.into() });
            start += chunk.len() as u64;
        }
        if self.lengths.insert(id, start).is_none() {
            locked(&shared.stream(self.stream).index_tables).push(id);
        }
        Ok(())
    }

    /// Replaces the manifest.
    pub fn publish(&mut self, manifest: &[u8]) -> Result<()> {
        self.execute("SELECT runcore.publish_index($1, $2)", &[&self.stream.name(), &manifest])
    }

    /// Takes every table but these out of use.
    pub fn retain(&mut self, ids: &[i64]) -> Result<()> {
        self.execute("SELECT runcore.retain_index_tables($1, $2)", &[&self.stream.name(), &ids])?;
        locked(&self.database.shared.stream(self.stream).index_tables).retain(|id| ids.contains(id));
        Ok(())
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        // After a failure the connection is closed instead, which frees the lock as well.
        if !self.has_failed
            && self.execute("SELECT pg_advisory_unlock_all()", &[]).is_ok()
            && let Some(connection) = self.connection.take()
        {
            connection.release();
        }
    }
}
