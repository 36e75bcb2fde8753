//! Following a file through appends, rotations and truncations. No file stays open between two looks.

use runcore::Result;

use super::{Cursor, Lines, Segment, TRIES, was_cut};
use crate::disk::FileId;

/// The live file, which is number 0, or an archive.
#[derive(Clone, Copy, Debug)]
pub struct Generation {
    pub(super) number: u64,
    pub(super) id: FileId,
}

/// Where a follower stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    /// The end of what it has read.
    pub cursor: Cursor,
    /// How far the file is known to have no line feed after the cursor, so that a long line is not searched again.
    pub(super) searched: u64,
    /// The number that the cursor's file had when it was last seen.
    pub(super) number: u64,
}

/// Lines that a follower has not seen.
pub(crate) struct News {
    /// They may be none.
    pub lines: Segment,
    /// Where the first line of their file starts.
    pub file_start: u64,
    /// Whether what had been read was cut or replaced, so that these lines do not follow on from it.
    pub reset: bool,
    /// Whether there is more to read at once.
    pub more: bool,
}

/// The file that a cursor is in, and the one to go on to.
pub struct Whereabouts {
    /// All of that file.
    pub file: Segment,
    /// The file after it, unless it is the newest.
    pub next: Option<Generation>,
}

impl From<Cursor> for Tail {
    fn from(cursor: Cursor) -> Self {
        Self { cursor, searched: 0, number: 0 }
    }
}

/// Takes a follower's step again if a file was cut short in the middle of it. To a follower, a cut is no failure.
pub(crate) fn again_if_cut<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    (1..TRIES).map(|_| step()).find(|taken| !taken.as_ref().is_err_and(was_cut)).unwrap_or_else(step)
}

impl Tail {
    pub(super) fn start_of(file: Generation, previous: Option<FileId>) -> Self {
        Self { number: file.number, ..Cursor::start_of(file.id, previous).into() }
    }

    /// Moves past the next whole lines of one file: at most `max_bytes` of them, unless a single one is longer.
    pub(crate) fn advance(&mut self, log: &dyn Lines, max_bytes: u64) -> Result<Option<News>> {
        self.step(log, max_bytes, false)
    }

    /// Moves to the end of one file, past a last line that lacks its line feed too.
    pub(crate) fn advance_to_end(&mut self, log: &dyn Lines) -> Result<Option<News>> {
        self.step(log, u64::MAX, true)
    }

    fn step(&mut self, log: &dyn Lines, max_bytes: u64, takes_unterminated: bool) -> Result<Option<News>> {
        let mut reset = false;
        loop {
            let Some(Whereabouts { file, next }) = log.locate(self, &mut reset)? else { return Ok(None) };
            if file.end < self.searched || !self.cursor.fits(&file)? {
                (*self, reset) = (Cursor::start_of(file.id, self.cursor.previous).into(), true);
            }
            let start = self.cursor.offset.max(file.start);
            let end = match next {
                // Nothing more will come to an archive, so its last line needs no line feed.
                Some(next) if start >= file.end => {
                    *self = Self::start_of(next, Some(file.id));
                    continue;
                }
                None if !takes_unterminated => {
                    file.part(start.max(self.searched)..file.end).line_end()?.unwrap_or(start)
                }
                _ => file.end,
            };
            let mut lines = file.part(start..end);
            if end - start > max_bytes {
                let fitting = file.part(start..start + max_bytes).line_end()?;
                lines.end = fitting.map_or_else(|| lines.next_line_start(start + max_bytes), Ok)?;
            }
            self.searched = if lines.end == end { file.end } else { 0 };
            if !lines.is_empty() {
                self.cursor = self.cursor.moved_to(lines.end, &file)?;
            }
            return Ok(Some(News { more: lines.end < end || next.is_some(), lines, file_start: file.start, reset }));
        }
    }
}
