//! What every handle holds of a log or ledger: its lines, and the means to scan them.

use std::fmt;
use std::sync::Arc;

use runcore::json::Reason;
use runcore::scan::{Reducer, Route};
use runcore::{Error, ErrorCode, Result};

use super::{Cursor, Lines, MemoryLines, Segment};
use crate::Context;
use crate::scan::Driver;

/// Whether there can be new lines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Growth {
    Live,
    /// A caller's bytes, which can be neither appended to nor followed.
    Fixed,
}

/// A log or a ledger. A clone shares its cache.
#[derive(Clone)]
pub(crate) struct Stream {
    pub lines: Arc<dyn Lines>,
    pub driver: Driver,
    growth: Growth,
}

impl Stream {
    pub fn new(lines: Arc<dyn Lines>, driver: Driver) -> Self {
        Self { lines, driver, growth: Growth::Live }
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        let lines = Arc::new(MemoryLines::new(bytes));
        Self { lines, driver: Driver::new(Context::default()), growth: Growth::Fixed }
    }

    /// The lines, for a purpose that a caller's bytes cannot serve.
    pub fn live(&self, purpose: &str) -> Result<&dyn Lines> {
        match self.growth {
            Growth::Live => Ok(&*self.lines),
            Growth::Fixed => Err(Error::invalid(format!("{purpose}: this was made from bytes, and has no file"))),
        }
    }

    /// Gives a reducer the lines that are there now, for as long as it wants them.
    pub fn drive(&self, reducer: &mut impl Reducer) -> Result<()> {
        self.drive_to(self.lines.newest()?.as_ref(), reducer)
    }

    /// The same for the lines up to the end of a segment. Every call with that segment gives the same lines.
    pub fn drive_to(&self, newest: Option<&Segment>, reducer: &mut impl Reducer) -> Result<()> {
        match reducer.route() {
            Route::Forwards => self.driver.drive(self.oldest_first(newest)?.into_iter().map(Ok), reducer),
            Route::Backwards | Route::Recent => self.driver.drive(self.newest_first(newest), reducer),
        }
    }

    /// A segment, then every one before it. No archive is looked at until it is asked for.
    pub fn newest_first<'a>(&'a self, newest: Option<&'a Segment>) -> impl Iterator<Item = Result<Segment>> + 'a {
        let archives = newest.into_iter().flat_map(|newest| self.lines.before(newest));
        newest.cloned().map(Ok).into_iter().chain(archives)
    }

    /// The segments up to this one. There may be thousands, so no archive is left open.
    pub fn oldest_first(&self, newest: Option<&Segment>) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for segment in self.newest_first(newest) {
            let segment = segment?;
            segment.release();
            segments.push(segment);
        }
        segments.reverse();
        Ok(segments)
    }

    /// A warning for each archive that cannot be read.
    pub fn unread_archives(&self) -> Result<Vec<Error>> {
        let mut warnings = Vec::new();
        for segment in self.oldest_first(self.lines.newest()?.as_ref())? {
            if let Some(path) = segment.path()
                && segment.is_unread_archive()?
            {
                warnings.push(Error::in_file(ErrorCode::Encoding, path, Reason::UnreadArchive.to_string()));
            }
        }
        Ok(warnings)
    }

    /// The place after the last whole record of the newest segment. A caller's bytes have no such place.
    pub fn cursor_after(&self, newest: Option<&Segment>) -> Result<Cursor> {
        match newest {
            Some(newest) if self.growth == Growth::Live => self.lines.cursor_after(&newest.whole_records()?),
            _ => Ok(Cursor::default()),
        }
    }

    /// The place after the last whole record that is there now.
    pub fn end(&self) -> Result<Cursor> {
        self.cursor_after(self.lines.newest()?.as_ref())
    }

    /// Forgets what it has cached.
    pub fn release_memory(&self) {
        self.driver.release_memory();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines.fmt(f)
    }
}
