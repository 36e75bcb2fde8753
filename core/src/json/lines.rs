//! Cutting bytes into lines.

use std::ops::Range;
use std::path::Path;

use super::{Field, Raw, Reason, Scanner};
use crate::{Error, ErrorCode, Result, text};

/// A longer line is skipped when read and refused when appended.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// Zeros can cut one line into millions of pieces, and a report on each would take gigabytes.
const MOST_FAULTS_IN_A_LINE: usize = 16;

/// The line that a host gives in place of an archive that it cannot read, so that every answer reports it.
pub const UNREAD_ARCHIVE: &[u8] = b"\x1funread archive\n";

/// UTF-8's byte order mark.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Whether a file that starts with these bytes is UTF-16, with a byte order mark or without.
pub fn is_utf16(head: &[u8]) -> bool {
    matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, 1..=0xff, 0, ..] | [0, b'{', 0, 1..=0xff, ..])
}

/// Whole lines of a file. The last one may lack its line feed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chunk<'a> {
    /// The lines.
    pub bytes: &'a [u8],
    /// Whether a line over [`MAX_LINE_BYTES`] comes next, and was left unread.
    pub then_overlong: bool,
}

impl<'a> Chunk<'a> {
    /// Lines from anywhere in a file.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, then_overlong: false }
    }

    /// A whole file. It fails if that is UTF-16, or too long for the offsets within a chunk.
    pub(crate) fn whole(bytes: &'a [u8]) -> Result<Self> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::new(ErrorCode::TooLarge, "4 GiB or more must be given in chunks"));
        }
        first_line_offset(bytes, None).map(|_| Self::new(bytes))
    }
}

/// Where the first line of a file starts, given its first four bytes. It fails if the file is UTF-16.
pub fn first_line_offset(head: &[u8], file: Option<&Path>) -> Result<usize> {
    const PROBLEM: &str = "the text is UTF-16; save it as UTF-8";
    match file {
        _ if !is_utf16(head) => Ok(if head.starts_with(BOM) { BOM.len() } else { 0 }),
        Some(file) => Err(Error::in_file(ErrorCode::Encoding, file, PROBLEM)),
        None => Err(Error::new(ErrorCode::Encoding, PROBLEM)),
    }
}

/// How much may surround the object on a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Framing {
    /// Only what `JSON.parse` allows.
    Strict,
    /// Also what JavaScript's `trim` removes, which takes in a byte order mark.
    Trimmed,
    /// Also the zeros that a crash leaves, which are reported.
    Salvage,
}

/// One line of a [`Chunk`] that is not blank.
pub struct Line<'s, 'a, const N: usize> {
    /// Where its text lies in the chunk.
    pub span: Range<usize>,
    /// Its fields, or why it has none.
    pub fields: Result<&'s [Field<'a>; N], Reason>,
}

impl<const N: usize> Scanner<N> {
    /// Visits each line of a chunk in order.
    #[inline]
    pub fn lines<'a>(&mut self, chunk: Chunk<'a>, framing: Framing, mut visit: impl FnMut(Line<'_, 'a, N>)) {
        let bytes = chunk.bytes;
        let mut fields = [Field::Missing; N];
        let mut at = 0;
        while at < bytes.len() {
            match self.scan(&bytes[at..], &mut fields).map(|rest| bytes.len() - rest.len()) {
                Some(end) if matches!(bytes.get(end), None | Some(b'\n')) && end - at <= MAX_LINE_BYTES => {
                    visit(Line { span: at..end, fields: Ok(&fields) });
                    at = end + 1;
                }
                _ => at = self.unusual_line(bytes, at, framing, &mut visit) + 1,
            }
        }
        if chunk.then_overlong {
            visit(Line { span: bytes.len()..bytes.len(), fields: Err(Reason::TooLong) });
        }
    }

    /// Visits what can be found on a line that is more than a bare object, and gives its end.
    #[cold]
    fn unusual_line<'a>(
        &mut self,
        bytes: &'a [u8],
        mut at: usize,
        framing: Framing,
        visit: &mut dyn FnMut(Line<'_, 'a, N>),
    ) -> usize {
        let end = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length);
        if end - at > MAX_LINE_BYTES {
            // Its span is empty, as it is when such a line is left unread, so that both count for the same distance.
            visit(Line { span: at..at, fields: Err(Reason::TooLong) });
            return end;
        }
        let mut faults = 0;
        let mut visit = |line: Line<'_, 'a, N>| {
            faults += usize::from(line.fields.is_err());
            if line.fields.is_ok() || faults <= MOST_FAULTS_IN_A_LINE {
                visit(line);
            }
        };
        while at < end {
            let rest = &bytes[at..end];
            let zero = memchr::memchr(0, rest).filter(|_| framing == Framing::Salvage);
            let mut span = at..at + zero.unwrap_or(rest.len());
            if span.is_empty() {
                span.end += rest.iter().take_while(|&&byte| byte == 0).count();
                at = span.end;
                visit(Line { span, fields: Err(Reason::Zeros) });
                continue;
            }
            at = span.end;
            if framing != Framing::Strict {
                span.start = span.end - text::trim_start(&bytes[span.clone()]).len();
                span.end = span.start + text::trim_end(&bytes[span.clone()]).len();
            }
            let piece = &bytes[span.clone()];
            let reason = || match Raw::parse(piece) {
                Some(_) => Reason::NotAnObject,
                None if piece == UNREAD_ARCHIVE.trim_ascii_end() => Reason::UnreadArchive,
                None if piece.contains(&b'\r') && memchr::memmem::find(piece, b"}\r{").is_some() => {
                    Reason::CarriageReturns
                }
                None if at == bytes.len() && piece.starts_with(b"{") => Reason::Torn,
                None if matches!(piece, b"[" | b"{") => Reason::OpeningBracket,
                None => Reason::InvalidJson,
            };
            if !piece.is_empty() {
                visit(Line { span, fields: self.fields(piece).as_ref().ok_or_else(reason) });
            }
        }
        end
    }
}
