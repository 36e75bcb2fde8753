//! The lines of the log and the ledger.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use runcore::{Error, ErrorCode, Result};

use crate::chunks::{Chunk, Source};
use crate::connection::{ANSWER_TIME, Connection, Parameters};
use crate::database::Shared;
use crate::failure::{Attempt, Kind};
use crate::queue::{MOST_QUEUED_BYTES, Pushed, Queue};
use crate::runs::first;
use crate::{Database, locked};

/// A look at a stream brings the lines that are new since the last, if they take no more than this.
const MOST_NEW_BYTES: i64 = 128 << 10;

/// Otherwise it brings this much of the end, which a cursor is made from.
const END_BYTES: i64 = 1 << 10;

pub(crate) const FLUSH: &str = "CALL runcore.flush($1, $2)";

/// One of the two sequences of lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// The events.
    Log,
    /// The calls to models.
    Ledger,
}

impl Stream {
    /// What the tables call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Ledger => "ledger",
        }
    }
}

/// The extent of a stream at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// It changes when the lines are rewritten. Within one generation, bytes are only added.
    pub generation: i64,
    /// How many bytes it has.
    pub length: u64,
}

impl Head {
    /// The head in a row with the columns `generation` and `length`.
    pub(crate) fn of(row: &tokio_postgres::Row) -> Self {
        Self { generation: row.get("generation"), length: row.get::<_, i64>("length").cast_unsigned() }
    }

    fn falls_short_of(self, other: Self) -> bool {
        self.generation == other.generation && self.length < other.length
    }

    fn advance_to(&mut self, other: Self) {
        if !other.falls_short_of(*self) {
            *self = other;
        }
    }
}

/// What a handle keeps for one stream.
pub(crate) struct StreamState {
    pub queue: Queue,
    seen: Mutex<Seen>,
    /// The ids of the side index's tables, when its manifest was last read.
    pub index_tables: Mutex<Vec<i64>>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    /// How far it is known to be on disk.
    head: Head,
    /// How far the cache was filled by looks, including those at lines that were not on disk yet.
    fetched: Head,
    /// What the stream had when the runs were last read. It may not have been on disk yet.
    expected: Head,
}

impl StreamState {
    pub fn new(stream: Stream) -> Self {
        Self { queue: Queue::new(stream), seen: Mutex::default(), index_tables: Mutex::default() }
    }

    /// Makes the next look reach this far, so that whoever has seen a run's row finds the lines that went with it.
    pub fn expect(&self, head: Head) {
        locked(&self.seen).expected.advance_to(head);
    }

    pub fn forget(&self) {
        *locked(&self.seen) = Seen::default();
    }
}

/// One look at the head of a stream, which puts the latest lines into the cache.
pub(crate) struct Look<'a> {
    shared: &'a Shared,
    stream: Stream,
}

impl<'a> Look<'a> {
    pub const SQL: &'static str = "
        SELECT head.tables, head.generation, head.length, chunk.start, chunk.bytes
        FROM (
          SELECT pg_relation_filenode(tableoid) AS tables, generation, CASE WHEN $6 THEN length ELSE (
            SELECT coalesce(max(length), 0) FROM runcore.flushes WHERE stream = $1 AND generation = streams.generation
          ) END AS length
          FROM runcore.streams WHERE name = $1 OFFSET 0
        ) AS head
        LEFT JOIN LATERAL (
          SELECT start, bytes FROM runcore.lines
          WHERE generation = head.generation AND start < head.length AND start >= CASE
            WHEN head.generation = $2 AND head.length - $3 <= $4 THEN $3
            ELSE (SELECT coalesce(max(start), 0) FROM runcore.lines
                  WHERE generation = head.generation AND start <= head.length - $5) END
          OFFSET 0
        ) AS chunk ON true";

    pub fn new(shared: &'a Shared, stream: Stream) -> Self {
        Self { shared, stream }
    }

    pub async fn with_unflushed_lines(&self, connection: &Connection) -> Attempt<Head> {
        self.through(connection, true).await
    }

    pub async fn flushed_lines(&self, connection: &Connection) -> Attempt<Head> {
        self.shared.epoch();
        let head = self.through(connection, false).await?;
        locked(&self.shared.stream(self.stream).seen).head.advance_to(head);
        Ok(head)
    }

    /// How far the stream is on disk.
    async fn flushed(&self) -> Attempt<Head> {
        let pool = &self.shared.pool;
        let look = async || {
            let connection = pool.lease().await?;
            let head = self.flushed_lines(&connection).await?;
            connection.release();
            Ok(head)
        };
        let mut retries = pool.retries();
        loop {
            match look().await {
                Ok(head) => return Ok(head),
                Err(failure) => retries.after(failure).await?,
            }
        }
    }

    async fn through(&self, connection: &Connection, includes_unflushed: bool) -> Attempt<Head> {
        let seen = &self.shared.stream(self.stream).seen;
        let Head { generation, length } = locked(seen).fetched;
        let name = self.stream.name();
        let parameters: Parameters =
            &[&name, &generation, &length.cast_signed(), &MOST_NEW_BYTES, &END_BYTES, &includes_unflushed];
        let rows = connection.query(Self::SQL, parameters).await?;
        self.shared.notice_restore(first(&rows)?);
        let head = Head::of(first(&rows)?);
        for chunk in rows.iter().filter_map(Chunk::of) {
            self.shared.chunks.insert(Source::Lines { generation: head.generation }, chunk);
        }
        locked(seen).fetched.advance_to(head);
        Ok(head)
    }
}

impl Database {
    /// Stores whole lines durably, after those that are queued.
    pub fn append(&self, stream: Stream, lines: &[u8]) -> Result<()> {
        self.call("write to", self.shared.stream(stream).queue.append(&self.shared, lines))
    }

    /// Queues whole lines, and does not wait for the network. They are stored in the background.
    ///
    /// # Errors
    ///
    /// The queue is full.
    pub fn enqueue(&self, stream: Stream, lines: &[u8]) -> Result<()> {
        let worker = self.worker()?;
        match self.shared.stream(stream).queue.push(lines) {
            Pushed::First => {
                let shared = Arc::clone(&self.shared);
                worker.spawn(async move { shared.stream(stream).queue.store_in_background(&shared).await });
                Ok(())
            }
            Pushed::Behind => Ok(()),
            Pushed::Full => {
                let problem = format!(
                    "the queue is full: {} MiB of lines wait to be stored; wait for them before adding more",
                    MOST_QUEUED_BYTES >> 20
                );
                Err(Error::in_file(ErrorCode::TooLarge, self.name(), problem))
            }
        }
    }

    /// Makes all that this handle has queued or seen durable.
    ///
    /// # Errors
    ///
    /// The server cannot be reached, or refuses the lines. They stay in the queue.
    pub fn sync(&self, stream: Stream) -> Result<()> {
        self.call("write to", self.shared.stream(stream).queue.store_all(&self.shared))?;
        let seen = *locked(&self.shared.stream(stream).seen);
        if seen.expected.length > 0 && seen.head != seen.expected && !seen.expected.falls_short_of(seen.head) {
            self.call("write to", self.reach_expected(stream))?;
        }
        Ok(())
    }

    /// How far a stream can be read. That includes all that this handle has queued.
    pub fn head(&self, stream: Stream) -> Result<Head> {
        self.check_process()?;
        if stream == Stream::Log
            && let Some(head) = self.shared.runs.in_section(|section| section.log)
        {
            return Ok(head);
        }
        self.call("read", async {
            self.shared.stream(stream).queue.store_all(&self.shared).await?;
            self.reach_expected(stream).await
        })
    }

    /// The head as it is before the lines that this handle queues next. Only the function that this gives waits for the
    /// network.
    pub fn head_later(self: &Arc<Self>, stream: Stream) -> Result<impl FnOnce() -> Result<Head> + Send + use<>> {
        self.check_process()?;
        let mark = self.shared.stream(stream).queue.push_mark();
        let database = Arc::clone(self);
        Ok(move || {
            let shared = &database.shared;
            database.call("read", shared.stream(stream).queue.store_all(shared))?;
            mark.get().copied().map_or_else(|| database.head(stream), Ok)
        })
    }

    /// Looks at a stream once the lines that this handle knows of are on disk.
    async fn reach_expected(&self, stream: Stream) -> Attempt<Head> {
        let look = Look::new(&self.shared, stream);
        let expected = locked(&self.shared.stream(stream).seen).expected;
        // Their writer is usually waiting for the disk right now.
        for pause_ms in [1, 2, 4, 8, 16] {
            let head = look.flushed().await?;
            if !head.falls_short_of(expected) {
                return Ok(head);
            }
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
        }
        let topics = [stream.name()];
        match self.shared.pool.query(ANSWER_TIME, FLUSH, &[&stream.name(), &topics.as_slice()]).await {
            Err(failure) if failure.kind != Kind::ReadOnly => Err(failure),
            _ => look.flushed().await,
        }
    }

    /// Fills a buffer from below a [`Head`]'s length. It gives `false` if the lines have been rewritten since.
    pub fn read_lines(&self, generation: i64, buffer: &mut [u8], offset: u64) -> Result<bool> {
        self.read(Source::Lines { generation }, buffer, offset)
    }
}
