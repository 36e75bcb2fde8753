//! Replacing a stream's lines by a new generation, while others go on appending.

use std::time::Duration;

use runcore::Result;

use crate::connection::{ANSWER_TIME, Parameters, time_for};
use crate::lines::{Head, Stream};
use crate::pool::Lease;
use crate::queue::chunks_of;
use crate::worker::Worker;
use crate::{Database, random_id};

/// How much is sent at a time.
const WRITE_BYTES: usize = 1 << 20;

/// How long the old lines stay, for the queries that are reading them.
const LINGER: Duration = Duration::from_secs(1);

/// Removing a year of lines takes far longer than any other statement.
const REMOVAL_TIME: Duration = Duration::from_secs(600);

/// The sole right to rewrite lines, and the new generation so far. Until it is committed, nobody else sees that.
pub struct Rewrite<'a> {
    database: &'a Database,
    stream: Stream,
    /// Its session holds the lock, so it is never given back.
    connection: Lease<'a>,
    worker: std::sync::Arc<Worker>,
    written: Head,
    unsent: Vec<u8>,
}

impl Database {
    /// Waits for the right to rewrite a stream.
    pub fn start_rewrite(&self, stream: Stream) -> Result<Rewrite<'_>> {
        let worker = self.worker()?;
        let connection = self.call("write to", self.shared.pool.lease())?;
        let written = Head { generation: random_id(), length: 0 };
        let rewrite = Rewrite { database: self, stream, connection, worker, written, unsent: Vec::new() };
        rewrite.execute(ANSWER_TIME, "SELECT pg_advisory_lock(runcore.lock_key('rewrite'))", &[])?;
        rewrite.remove_unused_lines()?;
        Ok(rewrite)
    }

    /// What each rewrite of a stream has noted, oldest first.
    pub fn relocations(&self, stream: Stream) -> Result<Vec<Vec<u8>>> {
        const RELOCATIONS: &str = "SELECT bytes FROM runcore.relocations WHERE stream = $1 ORDER BY number";
        let rows = self.call("read", self.shared.pool.query(ANSWER_TIME, RELOCATIONS, &[&stream.name()]))?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}

impl Rewrite<'_> {
    fn execute(&self, time: Duration, sql: &'static str, parameters: Parameters) -> Result<()> {
        let done = self.worker.block_on(self.connection.query_within(time, sql, parameters));
        done.map(drop).map_err(|failure| self.database.error("write to", failure))
    }

    fn remove_unused_lines(&self) -> Result<()> {
        const REMOVE: &str =
            "DELETE FROM runcore.lines WHERE generation NOT IN (SELECT generation FROM runcore.streams)";
        self.execute(REMOVAL_TIME, REMOVE, &[])
    }

    /// Adds bytes to the new generation. They may end in the middle of a line.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let earlier = self.unsent.len();
        self.unsent.extend_from_slice(bytes);
        match memchr::memrchr(b'\n', bytes) {
            Some(at) if self.unsent.len() >= WRITE_BYTES => self.send(earlier + at + 1),
            _ => Ok(()),
        }
    }

    /// Sends what is left, and gives the new generation, which can then be read.
    pub fn finish(&mut self) -> Result<Head> {
        self.send(self.unsent.len()).map(|()| self.written)
    }

    fn send(&mut self, length: usize) -> Result<()> {
        let Head { generation, length: start } = self.written;
        let chunks = chunks_of(&self.unsent[..length]);
        const STAGE: &str = "SELECT runcore.stage_lines($1, $2, $3)";
        self.execute(time_for(length), STAGE, &[&generation, &start.cast_signed(), &chunks])?;
        self.unsent.drain(..length);
        self.written.length += length as u64;
        Ok(())
    }

    /// Puts the new generation in the place of `old`, followed by whatever has been appended after that.
    pub fn commit(self, old: Head, relocation: &[u8]) -> Result<()> {
        let Head { generation, length } = self.written;
        self.execute(
            REMOVAL_TIME,
            "SELECT runcore.replace_lines($1, $2, $3, $4, $5)",
            &[&self.stream.name(), &old.length.cast_signed(), &generation, &length.cast_signed(), &relocation],
        )?;
        std::thread::sleep(LINGER);
        self.remove_unused_lines()
    }
}
