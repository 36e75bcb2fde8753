//! A stretch of whole lines, and how it is cut into blocks.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use runcore::event::{Policy, Reader};
use runcore::json::{Chunk, MAX_LINE_BYTES, UNREAD_ARCHIVE, first_line_offset};
use runcore::{Error, Result};

use crate::disk::FileId;

/// How far past its nominal end a block is read, in the hope of finding its last line feed there.
const OVERHANG: usize = 4096;

/// Bytes that can be read at any offset, from any thread.
pub trait Content: Send + Sync {
    /// Fills the buffer, or fails. If the bytes are no longer there, the error is [`cut_short`].
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()>;

    /// What reports of damage call it.
    fn path(&self) -> Option<&Path>;

    /// Gives up a descriptor that it can get back when it is read again.
    fn release(&self) {}
}

/// Part of one file, or of what stands for a file in another backend.
#[derive(Clone)]
pub struct Segment {
    content: Arc<dyn Content>,
    /// What cursors and caches know the file by.
    pub id: FileId,
    /// The offset of its first line.
    pub start: u64,
    /// The offset after its last byte.
    pub end: u64,
}

impl Segment {
    /// The lines in the first `size` bytes, after any byte order mark. It fails for UTF-16.
    pub fn new(content: Arc<dyn Content>, id: FileId, size: u64) -> Result<Self> {
        Self { content, id, start: 0, end: size }.past_mark()
    }

    pub(crate) fn with_content(&self, content: Arc<dyn Content>) -> Self {
        Self { content, ..*self }
    }

    pub(crate) fn release(&self) {
        self.content.release();
    }

    fn past_mark(self) -> Result<Self> {
        let head = &mut [0; 4][..self.end.min(4) as usize];
        self.read(head, 0)?;
        Ok(Self { start: first_line_offset(head, self.path())? as u64, ..self })
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.content.path()
    }

    pub(crate) fn part(&self, range: Range<u64>) -> Self {
        Self { start: range.start, end: range.end, ..self.clone() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    /// Whether it only stands in for an archive that cannot be read.
    pub(crate) fn is_unread_archive(&self) -> Result<bool> {
        if self.end != UNREAD_ARCHIVE.len() as u64 {
            return Ok(false);
        }
        let mut bytes = vec![0; UNREAD_ARCHIVE.len()];
        self.read(&mut bytes, 0)?;
        Ok(bytes == UNREAD_ARCHIVE)
    }

    /// Fills the buffer, or fails.
    pub fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.content.read(buffer, offset)
    }

    /// The offset just past the first line feed at or after `from`, or else the end.
    pub(crate) fn next_line_start(&self, mut from: u64) -> Result<u64> {
        let mut buffer = vec![0; 8 * OVERHANG];
        while from < self.end {
            let piece = &mut buffer[..(self.end - from).min(8 * OVERHANG as u64) as usize];
            self.read(piece, from)?;
            match memchr::memchr(b'\n', piece) {
                Some(at) => return Ok(from + at as u64 + 1),
                None => from += piece.len() as u64,
            }
        }
        Ok(self.end)
    }

    /// The offset just past the last line feed.
    pub(crate) fn line_end(&self) -> Result<Option<u64>> {
        let mut end = self.end;
        // The last byte is usually the one, so it is read alone.
        let mut buffer = vec![0; 1];
        while end > self.start {
            let from = end.saturating_sub(buffer.len() as u64).max(self.start);
            let piece = &mut buffer[..(end - from) as usize];
            self.read(piece, from)?;
            if let Some(at) = memchr::memrchr(b'\n', piece) {
                return Ok(Some(from + at as u64 + 1));
            }
            end = from;
            buffer.resize(8 * OVERHANG, 0);
        }
        Ok(None)
    }

    /// Without a last line that lacks its line feed.
    pub(crate) fn whole_lines(&self) -> Result<Self> {
        Ok(self.part(self.start..self.line_end()?.unwrap_or(self.start)))
    }

    /// Whether its last line lacks a line feed.
    pub(crate) fn is_unterminated(&self) -> Result<bool> {
        let last_byte = self.part(self.end.saturating_sub(1).max(self.start)..self.end);
        Ok(!last_byte.is_empty() && last_byte.line_end()?.is_none())
    }

    /// Whether an offset has bytes of one line on both sides, not counting the line's end.
    pub(crate) fn is_within_line(&self, offset: u64) -> Result<bool> {
        if offset <= self.start || offset >= self.end {
            return Ok(false);
        }
        let mut around = [0; 2];
        self.read(&mut around, offset - 1)?;
        Ok(!matches!(around, [b'\n', _] | [_, b'\r' | b'\n']))
    }

    /// Up to the end of its last record, which may lack a line feed. A torn one is left out: it may yet be completed.
    pub(crate) fn whole_records(&self) -> Result<Self> {
        let start = self.whole_lines()?.end;
        if start == self.end || self.end - start > MAX_LINE_BYTES as u64 {
            return Ok(self.clone());
        }
        let mut line = vec![0; (self.end - start) as usize];
        self.read(&mut line, start)?;
        let torn_at = Reader::new(Policy::GENERAL).read(Chunk::new(&line)).torn_at();
        Ok(self.part(self.start..torn_at.map_or(self.end, |at| start + at as u64)))
    }

    /// The numbers of its blocks. Block `n` starts after the first line feed at or past `n * size`.
    pub(crate) fn blocks(&self, size: usize) -> Range<u64> {
        if self.is_empty() { 0..0 } else { self.start / size as u64..self.end.div_ceil(size as u64) }
    }

    /// Reads a block and gives its offset. There is none where a long line spans the whole of its place.
    pub(crate) fn block<'b>(
        &self,
        number: u64,
        size: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<(Chunk<'b>, u64)>> {
        let from = (number * size as u64).max(self.start);
        let nominal = (((number + 1) * size as u64).min(self.end) - from) as usize;
        let mut length = (self.end - from).min((nominal + OVERHANG) as u64) as usize;
        // The last block is short and often read first. Growing the buffer after it would move it to fresh memory.
        let longest = (self.end - self.start).min((size + OVERHANG) as u64) as usize;
        buffer.reserve_exact(longest.saturating_sub(buffer.len()));
        self.read(room(buffer, 0..length), from)?;
        let first_line = match memchr::memchr(b'\n', &buffer[..nominal]) {
            _ if number == self.start / size as u64 => 0,
            Some(at) => at + 1,
            None => return Ok(None),
        };
        let mut then_overlong = false;
        if let Some(at) = memchr::memchr(b'\n', &buffer[nominal..length]) {
            length = nominal + at + 1;
        } else if from + (length as u64) < self.end {
            let last_line = memchr::memrchr(b'\n', &buffer[..length]).map_or(0, |at| at + 1);
            let end = self.next_line_start(from + length as u64)? - from;
            then_overlong = end - last_line as u64 > MAX_LINE_BYTES as u64 + 1;
            if !then_overlong {
                self.read(room(buffer, length..end as usize), from + length as u64)?;
            }
            length = if then_overlong { last_line } else { end as usize };
        }
        Ok(Some((Chunk { bytes: &buffer[first_line..length], then_overlong }, from + first_line as u64)))
    }
}

/// The error for bytes that were there when their segment was opened, and are not now.
pub fn cut_short(path: &Path) -> Error {
    Error::io("read", path, io::Error::new(ErrorKind::UnexpectedEof, "it was cut short while it was being read"))
}

/// Whether a read failed because its file was cut short meanwhile.
pub(crate) fn was_cut(error: &Error) -> bool {
    error.cause().is_some_and(|cause| cause.kind() == ErrorKind::UnexpectedEof)
}

/// Part of a buffer, which grows if it must.
fn room(buffer: &mut Vec<u8>, range: Range<usize>) -> &mut [u8] {
    if buffer.len() < range.end {
        buffer.reserve_exact(range.end - buffer.len());
        buffer.resize(range.end, 0);
    }
    &mut buffer[range]
}
