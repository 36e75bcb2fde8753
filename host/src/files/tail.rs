//! Following a file through appends, rotations and truncations. No file stays open between two looks.

use runcore::Result;
use runcore::event::{Policy, Reader};

use super::generations::Generation;
use super::{Archives, Cursor, LineFile, TRIES};
use crate::disk::{FileId, Kind};
use crate::scan::{Segment, scan_all, was_cut};

/// Where a follower stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tail {
    pub cursor: Cursor,
    /// How far the file is known to have no line feed after the cursor, so that a long line is not searched again.
    searched: u64,
    /// The number that the cursor's file had when it was last seen.
    number: u64,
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
struct Whereabouts {
    file: Segment,
    next: Option<Generation>,
}

impl From<Cursor> for Tail {
    fn from(cursor: Cursor) -> Self {
        Self { cursor, searched: 0, number: 0 }
    }
}

impl LineFile {
    /// The place at the end of part of the newest file. With no file, it is the start.
    pub fn cursor_after(&self, newest: Option<&Segment>) -> Result<Cursor> {
        let Some(file) = newest else { return Ok(Cursor::default()) };
        let previous = match self.id_at(&self.path_of(1))? {
            Some(id) if id.is(file.id) => self.id_at(&self.path_of(2))?.filter(|id| !id.is(file.id)),
            other => other,
        };
        Cursor::start_of(file.id, previous).moved_to(file.end, file)
    }

    /// A file with the one after it, if it is still the archive with this number. That needs no list of them all.
    fn archive_at(&self, number: u64, id: FileId) -> Result<Option<Whereabouts>> {
        let Some(newer) = number.checked_sub(1) else { return Ok(None) };
        let path = self.path_of(number);
        let file = Segment::open(&*self.context.disk, &path)?.filter(|file| file.id.is(id));
        let next = self.id_at(&self.path_of(newer))?.map(|id| Generation { number: newer, id });
        // Files only move up. So if it is there before and after that look, the two were neighbours.
        let has_stayed = self.id_at(&path)?.is_some_and(|now| now.is(id));
        Ok(file.filter(|_| has_stayed && next.is_some()).map(|file| Whereabouts { file, next }))
    }

    /// The live file up to the end of its last record, which may lack a line feed. A torn one may yet be completed.
    pub fn whole_records(&self, live: &Segment) -> Result<Segment> {
        let (reader, mut end) = (Reader::new(Policy::GENERAL), live.end);
        let unterminated = live.part(live.whole_lines()?.end..live.end);
        scan_all(
            &self.context,
            &unterminated,
            |chunk| reader.read(chunk).torn_at(),
            |torn, place| {
                end = torn.map_or(end, |at| place.offset + at as u64);
            },
        )?;
        Ok(live.part(live.start..end))
    }
}

/// Takes a follower's step again if a file was cut short in the middle of it. To a follower, a cut is no failure.
pub(crate) fn again_if_cut<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    (1..TRIES).map(|_| step()).find(|taken| !taken.as_ref().is_err_and(was_cut)).unwrap_or_else(step)
}

impl Tail {
    fn start_of(file: Generation, previous: Option<FileId>) -> Self {
        Self { number: file.number, ..Cursor::start_of(file.id, previous).into() }
    }

    /// Whether one look at its name shows that the file has not grown. This takes the size on trust, until it changes.
    pub fn looks_idle(&self, file: &LineFile) -> bool {
        file.context.disk.stat(&file.path).ok().is_none_or(|stat| {
            let is_same = self.cursor.file.is_some_and(|id| id.is(stat.id));
            stat.kind != Kind::File || (is_same && stat.size == self.searched.max(self.cursor.offset))
        })
    }

    /// Moves past the next whole lines of one file: at most `max_bytes` of them, unless a single one is longer.
    pub fn advance(&mut self, log: &LineFile, max_bytes: u64) -> Result<Option<News>> {
        self.step(log, max_bytes, false)
    }

    /// Moves to the end of one file, past a last line that lacks its line feed too.
    pub fn advance_to_end(&mut self, log: &LineFile) -> Result<Option<News>> {
        self.step(log, u64::MAX, true)
    }

    fn step(&mut self, log: &LineFile, max_bytes: u64, takes_unterminated: bool) -> Result<Option<News>> {
        let mut reset = false;
        loop {
            let Some(Whereabouts { file, next }) = self.find(log, &mut reset)? else { return Ok(None) };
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

    fn find(&mut self, log: &LineFile, reset: &mut bool) -> Result<Option<Whereabouts>> {
        loop {
            let Cursor { file: own, previous, .. } = self.cursor;
            if let Some(own) = own
                && let Some(found) = log.archive_at(self.number, own)?
            {
                return Ok(Some(found));
            }
            if let Some(file) = log.open_live()?.filter(|live| own.is_some_and(|own| own.is(live.id))) {
                return Ok(Some(Whereabouts { file, next: None }));
            }
            let generations = log.generations()?;
            let position = |id: Option<FileId>| generations.iter().position(|file| id.is_some_and(|id| id.is(file.id)));
            let newer_than = |position: usize| position.checked_sub(1).map(|newer| generations[newer]);
            if let Some(position) = position(own) {
                let mut own = generations[position];
                let Some(file) = log.open(&mut own)? else { continue };
                self.number = own.number;
                return Ok(Some(Whereabouts { file, next: newer_than(position) }));
            }
            let next = newer_than(position(previous).unwrap_or(generations.len()));
            if let Some(own) = own.filter(|_| log.archives != Archives::None)
                && let Some(file) = log.open_renamed(own)?
            {
                return Ok(Some(Whereabouts { file, next }));
            }
            let Some(next) = next else { return Ok(None) };
            *reset |= own.is_some();
            *self = Self::start_of(next, previous);
        }
    }
}
