use std::collections::VecDeque;
use std::str::FromStr;

use runcore::event::{Event, Policy, Reader};
use runcore::json::{Chunk, Printer, Skipped, ToJson};
use runcore::{Error, Result};

use crate::backend::{Cursor, Stream, Tail, again_if_cut};

/// Where following starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// With the oldest event that is kept.
    #[default]
    Beginning,
    /// With the next event to be appended.
    End,
    /// Where an earlier read or follower left off.
    At(Cursor),
}

impl FromStr for Start {
    type Err = Error;

    /// Reads `start`, `end` or a cursor.
    fn from_str(text: &str) -> Result<Self> {
        match text {
            "start" => Ok(Self::Beginning),
            "end" => Ok(Self::End),
            cursor => cursor.parse().map(Self::At),
        }
    }
}

/// What one poll found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// The new events, oldest first.
    pub events: Vec<Event>,
    /// What could not be used.
    pub skipped: Skipped,
    /// Whether the log was cut or replaced, so that these events do not follow on from the last ones.
    pub reset: bool,
    /// Whether the poll stopped at its limit, so that the next need not wait.
    pub more: bool,
}

impl ToJson for Batch {
    fn write_json(&self, out: &mut Printer) {
        out.object(|batch| {
            batch.field("events", &self.events).field("skipped", &self.skipped);
            batch.field("reset", &self.reset).field("more", &self.more);
        });
    }
}

/// Gives each event of a log once and in order, through rotations. It never waits, and holds no file open.
///
/// ```
/// use runcore_host::log::{EventLog, Options, Start};
/// use serde_json::json;
///
/// # let folder = tempfile::tempdir()?;
/// let log = EventLog::new(folder.path().join("events.jsonl"), Options::default())?;
/// log.append(&json!({ "type": "first" }))?;
/// let mut follower = log.follow(Start::Beginning)?;
/// assert_eq!(follower.poll(None)?.events.len(), 1);
///
/// let saved = follower.cursor().to_string();
/// log.append(&json!({ "type": "second" }))?;
/// let resumed = log.follow(saved.parse()?)?.poll(None)?;
/// assert_eq!(resumed.events[0].kind(), Some("second".into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Follower {
    log: Stream,
    /// The end of what has been read.
    tail: Tail,
    /// The end of what has been handed out.
    cursor: Cursor,
    /// Read and not yet handed out, each with the place after it.
    waiting: VecDeque<(Event, Cursor)>,
    skipped: Skipped,
    resets: u64,
}

impl Follower {
    /// How much a poll reads unless it is given a limit.
    pub const POLL_BYTES: u64 = 64 << 20;

    const READ_AHEAD_BYTES: u64 = 256 << 10;

    pub(super) fn new(log: Stream, cursor: Cursor) -> Self {
        Self { log, tail: cursor.into(), cursor, waiting: VecDeque::new(), skipped: Skipped::default(), resets: 0 }
    }

    /// The place after the last event that was handed out.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// The events whose lines have been completed since the last call. It reads at most `max_bytes`, unless a single
    /// line is longer. After an error, the follower is where it was.
    pub fn poll(&mut self, max_bytes: Option<u64>) -> Result<Batch> {
        let (tail, batch) = again_if_cut(|| {
            let mut tail = if self.waiting.is_empty() { self.tail } else { self.cursor.into() };
            self.read(&mut tail, max_bytes.unwrap_or(Self::POLL_BYTES), None).map(|batch| (tail, batch))
        })?;
        self.waiting.clear();
        (self.tail, self.cursor) = (tail, tail.cursor);
        Ok(batch)
    }

    /// The next event, if there is one yet. What it passes over adds to [`skipped`](Self::skipped) and
    /// [`resets`](Self::resets).
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        let mut more = self.waiting.is_empty();
        while more {
            let (tail, batch, cursors) = again_if_cut(|| {
                let (mut tail, mut cursors) = (self.tail, Vec::new());
                self.read(&mut tail, Self::READ_AHEAD_BYTES, Some(&mut cursors)).map(|batch| (tail, batch, cursors))
            })?;
            self.tail = tail;
            self.resets += u64::from(batch.reset);
            self.skipped.append(batch.skipped);
            self.waiting.extend(batch.events.into_iter().zip(cursors));
            more = batch.more && self.waiting.is_empty();
        }
        let (event, cursor) = self.waiting.pop_front().unzip();
        self.cursor = cursor.filter(|_| !self.waiting.is_empty()).unwrap_or(self.tail.cursor);
        Ok(event)
    }

    /// All that [`next_event`](Self::next_event) could not use.
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    /// How often [`next_event`](Self::next_event) found the log cut or replaced.
    pub fn resets(&self) -> u64 {
        self.resets
    }

    fn read(&self, tail: &mut Tail, mut max_bytes: u64, mut cursors: Option<&mut Vec<Cursor>>) -> Result<Batch> {
        let (reader, wants_cursors, mut batch) = (Reader::new(Policy::GENERAL), cursors.is_some(), Batch::default());
        let mut is_first = true;
        loop {
            let before = *tail;
            let Some(news) = tail.advance(&*self.log.lines, max_bytes)? else {
                return Ok(Batch { more: false, ..batch });
            };
            let length = news.lines.end - news.lines.start;
            // A reset comes first in its batch, and only the first line may pass the limit.
            if !is_first && (news.reset || length > max_bytes) {
                *tail = before;
                return Ok(batch);
            }
            let cursor = tail.cursor;
            let read = |chunk: Chunk| {
                let block = reader.read(chunk);
                let ends = block.event_ends().take_while(|_| wants_cursors);
                (ends.map(|end| cursor.after(&chunk.bytes[..end], end as u64)).collect::<Vec<_>>(), block)
            };
            self.log.driver.for_each_block(&news.lines, read, |(ends, block), place| {
                block.report(&mut batch.skipped, place);
                batch.events.extend(block.into_events());
                if let Some(cursors) = &mut cursors {
                    cursors.extend(ends.into_iter().map(|end| end.shifted(place.offset)));
                }
            })?;
            (batch.reset, batch.more) = (batch.reset || news.reset, news.more);
            (max_bytes, is_first) = (max_bytes.saturating_sub(length), false);
            if !news.more {
                return Ok(batch);
            }
        }
    }
}
