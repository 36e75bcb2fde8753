//! The lines that wait to be stored. Those that wait together share a commit, and each is stored once and in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::connection::time_for;
use crate::database::Shared;
use crate::failure::{Attempt, Failure, Kind};
use crate::lines::{Head, Look, Stream};
use crate::pool::Lease;
use crate::{locked, random_id};

/// A line that would take the queue past this is refused, unless it is the only one.
pub(crate) const MOST_QUEUED_BYTES: usize = 64 << 20;

/// A commit takes no more lines once it has this many bytes.
const BATCH_BYTES: usize = 1 << 20;

/// A row takes no more lines once it has this many bytes. Reading one line fetches all of its row.
const CHUNK_BYTES: usize = 16 << 10;

/// How long a line that nobody waits for waits for company.
const LINGER: Duration = Duration::from_millis(2);

/// Numbers the writes of one writer, who sends one at a time.
pub(crate) struct Receipts {
    writer: i64,
    number: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct Receipt {
    pub writer: i64,
    pub number: i64,
}

impl Default for Receipts {
    fn default() -> Self {
        Self { writer: random_id(), number: 0 }
    }
}

impl Receipts {
    pub fn next(&mut self) -> Receipt {
        self.number += 1;
        Receipt { writer: self.writer, number: self.number }
    }
}

/// Cuts lines into the rows that store them.
pub(crate) fn chunks_of(mut lines: &[u8]) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while !lines.is_empty() {
        let least = CHUNK_BYTES.min(lines.len() - 1);
        let length = memchr::memchr(b'\n', &lines[least..]).map_or(lines.len(), |at| least + at + 1);
        let (chunk, rest) = lines.split_at(length);
        chunks.push(chunk);
        lines = rest;
    }
    chunks
}

/// Where a caller who waits learns that the server has refused its lines.
type Refusal = Arc<OnceLock<Failure>>;

/// The head of a stream at one point in the order of a handle's writes, once that is known.
pub(crate) type Mark = Arc<OnceLock<Head>>;

struct Entry {
    ticket: u64,
    lines: Vec<u8>,
    refusal: Option<Refusal>,
    /// An entry with a mark has no lines, and is a batch by itself.
    mark: Option<Mark>,
}

impl Entry {
    fn is_awaited(&self) -> bool {
        self.refusal.is_some() || self.mark.is_some()
    }
}

/// Entries that have been sent. They are sent again under the same receipt, so none can join them.
struct Batch {
    entries: Vec<Entry>,
    receipt: Receipt,
}

#[derive(Default)]
struct Waiting {
    entries: VecDeque<Entry>,
    /// With those of the batch.
    bytes: usize,
    last_ticket: u64,
    /// Every entry up to this one has been stored, refused or withdrawn.
    settled_ticket: u64,
}

#[derive(Default)]
struct Sender {
    receipts: Receipts,
    batch: Option<Batch>,
}

pub(crate) struct Queue {
    stream: Stream,
    waiting: Mutex<Waiting>,
    /// Held during a write, so that callers who arrive meanwhile share the next one.
    sender: tokio::sync::Mutex<Sender>,
    /// Held by the one task that stores in the background, so that a server which refuses is not asked by many.
    background: tokio::sync::Mutex<()>,
}

/// What became of lines that were offered to the queue.
pub(crate) enum Pushed {
    /// They are alone in it, so nothing is storing them yet.
    First,
    Behind,
    Full,
}

impl Queue {
    pub fn new(stream: Stream) -> Self {
        Self { stream, waiting: Mutex::default(), sender: Default::default(), background: Default::default() }
    }

    pub fn push(&self, lines: &[u8]) -> Pushed {
        let mut waiting = locked(&self.waiting);
        if waiting.bytes > 0 && waiting.bytes + lines.len() > MOST_QUEUED_BYTES {
            return Pushed::Full;
        }
        // A caller who waits may give up, and then stores nothing that came later.
        let is_first = waiting.entries.back().is_none_or(Entry::is_awaited);
        waiting.add(lines, None);
        if is_first { Pushed::First } else { Pushed::Behind }
    }

    /// Asks for the head as it is after the lines that wait now, and before any later ones.
    pub fn push_mark(&self) -> Mark {
        let mark = Mark::default();
        let mut waiting = locked(&self.waiting);
        waiting.last_ticket += 1;
        let ticket = waiting.last_ticket;
        waiting.entries.push_back(Entry { ticket, lines: Vec::new(), refusal: None, mark: Some(Arc::clone(&mark)) });
        mark
    }

    /// Stores lines after all those that wait. If the server cannot be reached they are withdrawn, unless they have
    /// been sent already.
    pub async fn append(&self, shared: &Shared, lines: &[u8]) -> Attempt<()> {
        let refusal = Refusal::default();
        let ticket = locked(&self.waiting).add(lines, Some(Arc::clone(&refusal)));
        self.store_up_to(ticket, shared).await.inspect_err(|_| locked(&self.waiting).withdraw(ticket))?;
        refusal.get().cloned().map_or(Ok(()), Err)
    }

    /// Stores all that waits now. If the server cannot be reached or refuses them, the lines go on waiting.
    pub async fn store_all(&self, shared: &Shared) -> Attempt<()> {
        let ticket = locked(&self.waiting).last_ticket;
        self.store_up_to(ticket, shared).await.map_err(|failure| Failure {
            words: format!("{}; the lines stay queued, and are stored once the server takes them", failure.words),
            ..failure
        })
    }

    /// The same, however long that takes.
    pub async fn store_in_background(&self, shared: &Shared) {
        let Ok(_alone) = self.background.try_lock() else { return };
        tokio::time::sleep(LINGER).await;
        while locked(&self.waiting).bytes > 0 {
            if self.store_all(shared).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn store_up_to(&self, ticket: u64, shared: &Shared) -> Attempt<()> {
        let is_settled = || locked(&self.waiting).settled_ticket >= ticket;
        let mut retries = shared.pool.retries();
        while !is_settled() {
            let turn = tokio::time::timeout_at(retries.deadline, self.sender.lock()).await;
            let mut sender = turn.map_err(|_| Failure::stalled())?;
            if is_settled() {
                break;
            }
            let sent = match shared.pool.lease().await {
                Ok(connection) => self.send(&mut sender, connection, shared).await,
                Err(failure) => Err(failure),
            };
            drop(sender);
            match sent {
                Ok(()) => retries = shared.pool.retries(),
                Err(failure) => retries.after(failure).await?,
            }
        }
        Ok(())
    }

    /// Settles one batch, or fails and keeps it.
    async fn send(&self, sender: &mut Sender, connection: Lease<'_>, shared: &Shared) -> Attempt<()> {
        let batch = sender.batch.get_or_insert_with(|| Batch {
            entries: locked(&self.waiting).take_batch(),
            receipt: sender.receipts.next(),
        });
        let sent = match batch.entries.first().and_then(|entry| entry.mark.as_ref()) {
            Some(mark) => self.look(mark, &connection, shared).await,
            None => self.write(batch, &connection).await,
        };
        match sent {
            Ok(()) => connection.release(),
            Err(failure) if matches!(failure.kind, Kind::Lost | Kind::Locked) => return Err(failure),
            Err(failure) => {
                locked(&self.waiting).refuse_awaited(&mut batch.entries, &failure);
                // A server that only reads, or is being restored, will take the others later. Nobody could repeat them.
                if !batch.entries.is_empty() {
                    return Err(failure);
                }
            }
        }
        locked(&self.waiting).settle(&batch.entries);
        sender.batch = None;
        Ok(())
    }

    async fn look(&self, mark: &Mark, connection: &Lease<'_>, shared: &Shared) -> Attempt<()> {
        let head = Look::new(shared, self.stream).flushed_lines(connection).await?;
        mark.get_or_init(|| head);
        Ok(())
    }

    async fn write(&self, batch: &Batch, connection: &Lease<'_>) -> Attempt<()> {
        const APPEND: &str = "CALL runcore.append($1, $2, $3, $4)";
        let lines = Vec::from_iter(batch.entries.iter().map(|entry| &entry.lines[..])).concat();
        let Receipt { writer, number } = batch.receipt;
        let time = time_for(lines.len());
        connection.query_within(time, APPEND, &[&self.stream.name(), &chunks_of(&lines), &writer, &number]).await?;
        Ok(())
    }
}

impl Waiting {
    fn add(&mut self, lines: &[u8], refusal: Option<Refusal>) -> u64 {
        self.last_ticket += 1;
        self.bytes += lines.len();
        self.entries.push_back(Entry { ticket: self.last_ticket, lines: lines.to_vec(), refusal, mark: None });
        self.last_ticket
    }

    fn withdraw(&mut self, ticket: u64) {
        let place = self.entries.iter().position(|entry| entry.ticket == ticket);
        if let Some(entry) = place.and_then(|place| self.entries.remove(place)) {
            self.bytes -= entry.lines.len();
        }
    }

    fn take_batch(&mut self) -> Vec<Entry> {
        if self.entries.front().is_some_and(|entry| entry.mark.is_some()) {
            return Vec::from_iter(self.entries.pop_front());
        }
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES && self.entries.front().is_some_and(|entry| entry.mark.is_none()) {
            batch.extend(self.entries.pop_front());
            bytes += batch.last().map_or(0, |entry| entry.lines.len());
        }
        batch
    }

    /// Takes the entries that a caller waits for out of a batch, and tells those callers why.
    fn refuse_awaited(&mut self, batch: &mut Vec<Entry>, failure: &Failure) {
        for entry in batch.extract_if(.., |entry| entry.is_awaited()) {
            self.bytes -= entry.lines.len();
            if let Some(refusal) = entry.refusal {
                refusal.get_or_init(|| failure.clone());
            }
        }
    }

    fn settle(&mut self, batch: &[Entry]) {
        self.settled_ticket = self.entries.front().map_or(self.last_ticket, |next| next.ticket - 1);
        self.bytes -= batch.iter().map(|entry| entry.lines.len()).sum::<usize>();
    }
}
