//! Following lines through appends, rotations, prunes and truncations. No file stays open between two looks.

use runcore::Result;

use super::cursor::Spot;
use super::{Cursor, Lines, Segment, TRIES, was_cut};

/// Where a follower stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    /// The end of what it has read.
    pub cursor: Cursor,
    /// How far the file is known to have no line feed after the cursor, so that a long line is not searched again.
    pub(super) searched: u64,
    /// The number that the cursor's file had when it was last seen, if it was a numbered archive.
    pub(super) archive_number: Option<u64>,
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
    /// The start of the file after it, unless it is the newest.
    pub next: Option<Tail>,
}

impl From<Cursor> for Tail {
    fn from(cursor: Cursor) -> Self {
        Self { cursor, ..Self::default() }
    }
}

/// Takes a follower's step again if a file was cut short in the middle of it. To a follower, a cut is no failure.
pub(crate) fn again_if_cut<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..TRIES {
        match step() {
            Err(error) if was_cut(&error) => {}
            taken => return taken,
        }
    }
    step()
}

impl Tail {
    pub(super) fn move_to(&mut self, here: Spot) {
        if self.cursor.here != Some(here) {
            *self = Cursor { here: Some(here), ..self.cursor }.into();
        }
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
            if file.end < self.searched {
                self.move_to(Spot::start_of(file.id));
                self.searched = 0;
                reset = true;
            }
            let start = self.cursor.offset().max(file.start);
            let end = match next {
                Some(mut next) if start >= file.end => {
                    if file.is_empty() {
                        next.cursor.previous = self.cursor.previous;
                    }
                    *self = next;
                    continue;
                }
                None if !takes_unterminated => {
                    file.part(start.max(self.searched)..file.end).line_end()?.unwrap_or(start)
                }
                // Nothing more will come to an archive, so its last line needs no line feed.
                _ => file.end,
            };
            let mut lines = file.part(start..end);
            if end - start > max_bytes {
                lines.end = match file.part(start..start + max_bytes).line_end()? {
                    Some(end_of_whole_lines) => end_of_whole_lines,
                    None => lines.next_line_start(start + max_bytes)?,
                };
            }
            self.searched = if lines.end == end { file.end } else { 0 };
            if !lines.is_empty() {
                self.cursor.here = Some(Spot::end_of(&lines)?);
            }
            return Ok(Some(News { more: lines.end < end || next.is_some(), lines, file_start: file.start, reset }));
        }
    }
}
