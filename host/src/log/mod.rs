//! Appending events, reading them, and following them as they come.

mod follower;

use std::path::Path;
use std::sync::Arc;

use runcore::history::{LogIndex, LogIndexer};
use runcore::index::Input;
use runcore::json::Skipped;
use runcore::scan::{FnReducer, Route};
use runcore::time::Clock;
use runcore::{Error, Result};
use serde::{Deserialize, Serialize};

pub use follower::{Batch, Follower, Start};
pub use runcore::event::{Envelope, Event, Query};

pub use crate::backend::Cursor;
pub use crate::backend::folder::Rotation;

use crate::backend::folder::FileLines;
use crate::backend::{Durability, Stream};
use crate::index::{SideIndex, View};
use crate::scan::Driver;
use crate::{Context, Present, now};

/// How an [`EventLog`] writes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Options {
    /// The form of each line. Both forms are always read.
    pub envelope: Envelope,
    /// When to rotate. By default the file only grows.
    pub rotate: Option<Rotation>,
    /// Whether each append waits for the disk, so that it survives a power loss as well as the death of the process.
    pub sync: bool,
}

/// The answer to [`EventLog::read`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Events {
    /// The events, oldest first.
    pub events: Vec<Event>,
    /// The end of what was read. A follower that starts here misses and repeats nothing.
    pub cursor: Cursor,
    /// What could not be used.
    pub skipped: Skipped,
}

runcore::prints_as_serialized!(Events, Batch);

/// A file of events that any number of processes append to. It holds no file open, and clones are cheap.
///
/// ```
/// use runcore_host::log::{EventLog, Options, Query};
/// use serde_json::json;
///
/// # let folder = tempfile::tempdir()?;
/// let log = EventLog::new(folder.path().join("events.jsonl"), Options::default())?;
/// log.append(&json!({ "source": "qa", "type": "wake" }))?;
/// let read = log.read(&Query::default())?;
/// assert_eq!(read.events[0].kind(), Some("wake".into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct EventLog {
    pub(crate) log: Stream,
    index: SideIndex<LogIndexer>,
    options: Options,
}

impl EventLog {
    /// The log in a file, which is not touched yet. The file and its folder are made by the first append.
    ///
    /// # Errors
    ///
    /// The path is empty, or `rotate.bytes` is 0.
    pub fn new(file: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::with_context(file, options, Context::default())
    }

    /// The same, on another disk or with other tuning.
    ///
    /// # Errors
    ///
    /// As for [`EventLog::new`].
    pub fn with_context(file: impl AsRef<Path>, options: Options, context: Context) -> Result<Self> {
        let lines = FileLines::log(file.as_ref(), options.rotate, &context)?;
        Ok(Self { options, ..Self::on(Stream::new(Arc::new(lines), Driver::new(context))) })
    }

    /// A log in memory, which can only be read.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::on(Stream::of_bytes(bytes.into()))
    }

    pub(crate) fn on(log: Stream) -> Self {
        Self { index: SideIndex::new(vec![log.clone()]), log, options: Options::default() }
    }

    /// Appends an event: anything that serialises as an object. It is stamped with the time unless it has a `ts`.
    ///
    /// # Errors
    ///
    /// The event is no object, has a `ts` that is no time, or is over 64 MiB; or the file is UTF-16 or cannot be
    /// written. After an I/O error the line may be in the file all the same.
    pub fn append(&self, event: &impl Serialize) -> Result<()> {
        self.append_json(&to_json("event", event)?, now())
    }

    /// Appends an event given as JSON text. It is stamped `now` unless it has a `ts`.
    ///
    /// # Errors
    ///
    /// As for [`EventLog::append`].
    pub fn append_json(&self, event: &[u8], now: f64) -> Result<()> {
        let durability = if self.options.sync { Durability::PowerLoss } else { Durability::Crash };
        self.log.live("append")?.append(&self.options.envelope.line(event, now)?, durability)
    }

    /// Reads events, from the archives too. A missing file has none.
    ///
    /// # Errors
    ///
    /// `since` or `until` is not a time, or a file is UTF-16 or cannot be read. A damaged line is no error.
    pub fn read(&self, query: &Query) -> Result<Events> {
        self.read_at(query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// As for [`EventLog::read`].
    pub fn read_at(&self, query: &Query, present: &Present) -> Result<Events> {
        let clock = present.local();
        let (reader, mut gathering) = query.plan(&clock)?;
        let is_narrow = query.run_id.is_some() || query.since.is_some() || query.until.is_some();
        if is_narrow && let Some(events) = self.index.ask(|view| self.read_parts(view, query, &clock)) {
            return Ok(events);
        }
        let route = if query.last.is_some() { Route::Recent } else { Route::Backwards };
        let newest = self.log.lines.newest()?;
        let cursor = self.log.cursor_after(newest.as_ref())?;
        let mut reducer =
            FnReducer::new(reader, route, |block, place| gathering.take(Arc::unwrap_or_clone(block), place));
        self.log.drive_to(newest.as_ref(), &mut reducer)?;
        let (events, skipped) = gathering.finish();
        Ok(Events { events, cursor, skipped })
    }

    /// Reads only the parts of the log that its side index names.
    fn read_parts(&self, view: &View, query: &Query, clock: &Clock) -> Result<Option<Events>> {
        let index = LogIndex::open(view)?;
        let (reader, mut gathering) = query.plan(clock)?;
        let Some(parts) = index.parts_for(&reader)? else { return Ok(None) };
        let mut segments = Vec::new();
        for part in parts {
            segments.extend(view.segments(Input::Log, part)?);
        }
        let route = if query.last.is_some() { Route::Recent } else { Route::Backwards };
        let mut reducer =
            FnReducer::new(reader, route, |block, place| gathering.take(Arc::unwrap_or_clone(block), place));
        self.log.driver.drive(segments.into_iter().rev().map(Ok), &mut reducer)?;
        let (events, _) = gathering.finish();
        let cursor = self.log.cursor_after(view.newest(Input::Log))?;
        let skipped = index.skipped_events(query.last == Some(events.len()))?;
        Ok(skipped.map(|skipped| Events { events, cursor, skipped }))
    }

    /// Starts to follow the log.
    ///
    /// # Errors
    ///
    /// The log was made from bytes, or its end is asked for and cannot be read.
    pub fn follow(&self, from: Start) -> Result<Follower> {
        self.follow_query(from, &Query::default())
    }

    /// Starts to follow the events that a query asks for. From the cursor of a read with the same query, the follower
    /// goes on with that read, and `last` holds back nothing that comes after it.
    ///
    /// # Errors
    ///
    /// As for [`EventLog::follow`]; or `since` or `until` is not a time; or there is a `last` and no cursor.
    pub fn follow_query(&self, from: Start, query: &Query) -> Result<Follower> {
        self.follow_query_at(from, query, &Present::system())
    }

    /// The same, for a caller with a clock of its own.
    ///
    /// # Errors
    ///
    /// As for [`EventLog::follow_query`].
    pub fn follow_query_at(&self, from: Start, query: &Query, present: &Present) -> Result<Follower> {
        self.log.live("follow")?;
        if query.last.is_some() && !matches!(from, Start::At(_)) {
            return Err(Error::invalid("last: read the last events first, and follow from the cursor of that read"));
        }
        let reader = query.reader(&present.local())?;
        let cursor = match from {
            Start::Beginning => Cursor::default(),
            Start::End => self.log.end()?,
            Start::At(cursor) => cursor,
        };
        Ok(Follower::new(self.log.clone(), reader, cursor))
    }
}

pub(crate) fn to_json(argument: &str, value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::invalid(format!("{argument}: {error}")))
}
