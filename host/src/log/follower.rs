use std::collections::VecDeque;
use std::str::FromStr;

use runcore::event::{Event, Reader};
use runcore::json::{Chunk, Skipped};
use runcore::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::backend::{Cursor, Segment, Stream, Tail, again_if_cut};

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

impl From<Cursor> for Start {
    fn from(cursor: Cursor) -> Self {
        Self::At(cursor)
    }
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
#[derive(Clone, Debug)]
pub struct Follower {
    log: Stream,
    reader: Reader,
    /// The end of what has been read.
    tail: Tail,
    /// Whether the last read stopped at its limit.
    is_behind: bool,
    /// The end of what has been handed out.
    cursor: Cursor,
    /// Read and not yet handed out, each with the place after it.
    waiting: VecDeque<(Event, Cursor)>,
    skipped: Skipped,
    resets: u64,
}

/// Whether a read notes the place after each event, or only after all of them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cursors {
    PerEvent,
    AtEnd,
}

/// What one read found. The follower takes it over only once the read has succeeded.
struct Reading {
    batch: Batch,
    tail: Tail,
    cursors: Vec<Cursor>,
}

impl Follower {
    /// How much a poll reads unless it is given a limit.
    pub const POLL_BYTES: u64 = 64 << 20;

    const READ_AHEAD_BYTES: u64 = 256 << 10;

    pub(super) fn new(log: Stream, reader: Reader, cursor: Cursor) -> Self {
        Self {
            log,
            reader,
            tail: cursor.into(),
            is_behind: false,
            cursor,
            waiting: VecDeque::new(),
            skipped: Skipped::default(),
            resets: 0,
        }
    }

    /// The place after the last event that was handed out.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// The events whose lines have been completed since the last call. It reads at most `max_bytes`, unless a single
    /// line is longer.
    ///
    /// # Errors
    ///
    /// A file is UTF-16 or cannot be read. The follower is then where it was.
    pub fn poll(&mut self, max_bytes: Option<u64>) -> Result<Batch> {
        let from = if self.waiting.is_empty() { self.tail } else { self.cursor.into() };
        let reading = again_if_cut(|| self.read(from, max_bytes.unwrap_or(Self::POLL_BYTES), Cursors::AtEnd))?;
        self.waiting.clear();
        self.tail = reading.tail;
        self.cursor = reading.tail.cursor;
        Ok(reading.batch)
    }

    /// The next event, if there is one yet. What it passes over adds to [`skipped`](Self::skipped) and
    /// [`resets`](Self::resets).
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            let event = self.next_event_nearby()?;
            if event.is_some() || !self.is_behind {
                return Ok(event);
            }
        }
    }

    /// The same, for an event loop: it reads only a little, so `None` may come while it [is behind](Self::is_behind).
    #[doc(hidden)]
    pub fn next_event_nearby(&mut self) -> Result<Option<Event>> {
        self.read_ahead()?;
        let Some((event, after_event)) = self.waiting.pop_front() else { return Ok(None) };
        // After the last event, the cursor also passes the lines that were skipped or filtered out.
        self.cursor = if self.waiting.is_empty() { self.tail.cursor } else { after_event };
        Ok(Some(event))
    }

    /// Whether the next event has been read already.
    #[doc(hidden)]
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Reads a little, unless events are waiting.
    #[doc(hidden)]
    pub fn read_ahead(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            let Reading { batch, tail, cursors } =
                again_if_cut(|| self.read(self.tail, Self::READ_AHEAD_BYTES, Cursors::PerEvent))?;
            self.tail = tail;
            self.is_behind = batch.more;
            self.resets += u64::from(batch.reset);
            self.skipped.append(batch.skipped);
            self.waiting.extend(batch.events.into_iter().zip(cursors));
        }
        if self.waiting.is_empty() {
            self.cursor = self.tail.cursor;
        }
        Ok(())
    }

    /// Whether there are lines that [`next_event_nearby`](Self::next_event_nearby) has not looked at yet.
    #[doc(hidden)]
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// All that [`next_event`](Self::next_event) could not use.
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    /// How often [`next_event`](Self::next_event) found the log cut or replaced.
    pub fn resets(&self) -> u64 {
        self.resets
    }

    fn read(&self, from: Tail, mut max_bytes: u64, cursors: Cursors) -> Result<Reading> {
        let mut reading = Reading { batch: Batch::default(), tail: from, cursors: Vec::new() };
        let mut is_first = true;
        loop {
            let mut tail = reading.tail;
            let Some(news) = tail.advance(&*self.log.lines, max_bytes)? else {
                reading.batch.more = false;
                return Ok(reading);
            };
            let length = news.lines.end - news.lines.start;
            // A reset comes first in its batch, and only the first line may pass the limit.
            if !is_first && (news.reset || length > max_bytes) {
                return Ok(reading);
            }
            reading.tail = tail;
            reading.batch.reset |= news.reset;
            reading.batch.more = news.more;
            self.parse(&news.lines, cursors, &mut reading)?;
            if !news.more {
                return Ok(reading);
            }
            max_bytes = max_bytes.saturating_sub(length);
            is_first = false;
        }
    }

    /// Adds the events of some lines, which are in the file that the reading's tail is in.
    fn parse(&self, lines: &Segment, cursors: Cursors, reading: &mut Reading) -> Result<()> {
        let in_file = reading.tail.cursor;
        let read = |chunk: Chunk| {
            let block = self.reader.read(chunk);
            let after = |end: usize| in_file.after(&chunk.bytes[..end], end as u64);
            let ends: Vec<Cursor> = match cursors {
                Cursors::PerEvent => block.event_ends().map(after).collect(),
                Cursors::AtEnd => Vec::new(),
            };
            (block, ends)
        };
        self.log.driver.for_each_block(lines, read, |(block, ends), place| {
            block.report(&mut reading.batch.skipped, place);
            reading.batch.events.extend(block.into_events());
            reading.cursors.extend(ends.into_iter().map(|end| end.shifted(place.offset)));
        })
    }
}
