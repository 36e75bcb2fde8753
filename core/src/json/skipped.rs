//! Saying what a read could not use, and where it is.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::MAX_LINE_BYTES;

/// Why a line, or a value in it, could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The line is not JSON.
    InvalidJson,
    /// The line is JSON, but no object.
    NotAnObject,
    /// The line is a lone `[` or `{`, as in JSON that was printed with indentation.
    OpeningBracket,
    /// The line holds several records, with only a carriage return between them.
    CarriageReturns,
    /// The file ends in the middle of a record.
    Torn,
    /// A span of NUL bytes.
    Zeros,
    /// The line is over [`MAX_LINE_BYTES`].
    TooLong,
    /// The whole file looks like an archive, and is damaged, too large, compressed in another way than with gzip, a
    /// copy of the live file, or of unknown age.
    UnreadArchive,
    /// This field should be a finite number. The rest of its line is used.
    NotANumber(&'static str),
    /// This field should be a whole number, and not negative. The rest of its line is used.
    NotACount(&'static str),
    /// This field should be an object. The rest of its line is used.
    FieldNotAnObject(&'static str),
    /// This field is below 0. The rest of its line is used.
    Negative(&'static str),
    /// This field is far larger than any real one. The rest of its line is used.
    TooLarge(&'static str),
    /// This field names a currency other than US dollars. The call is unpriced.
    NotDollars(&'static str),
    /// `tokens` has a key that is none of the five counts. The rest of its line is used.
    UnknownCount,
    /// A row has no `tokens`, and a `usage` that cannot be read. The rest of its line is used.
    UnknownUsage,
    /// `ts` is neither epoch milliseconds nor an ISO time with an offset. The rest of its line is used.
    NotATime,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InvalidJson => f.write_str("not valid JSON"),
            Self::NotAnObject => f.write_str("not a JSON object"),
            Self::OpeningBracket => f.write_str("only an opening bracket; each record must be an object on one line"),
            Self::CarriageReturns => f.write_str("records end in CR alone; save the file with LF or CRLF"),
            Self::Torn => f.write_str("torn last line"),
            Self::Zeros => f.write_str("NUL bytes"),
            Self::UnreadArchive => {
                f.write_str("archive not read: it is damaged, too large, not gzip, a copy, or of unknown age")
            }
            Self::TooLong => write!(f, "line longer than {} MiB", MAX_LINE_BYTES >> 20),
            Self::NotANumber(field) => write!(f, "{field} is not a number"),
            Self::NotACount(field) => write!(f, "{field} is not a count"),
            Self::FieldNotAnObject(field) => write!(f, "{field} is not an object"),
            Self::Negative(field) => write!(f, "{field} is negative"),
            Self::TooLarge(field) => write!(f, "{field} is too large"),
            Self::NotDollars(field) => write!(f, "{field} is not USD"),
            Self::UnknownCount => {
                f.write_str("tokens has a key other than input, output, reasoning, cacheRead and cacheWrite")
            }
            Self::UnknownUsage => f.write_str("usage has no known shape, or a wrong count"),
            Self::NotATime => f.write_str("ts is not epoch milliseconds or an ISO time with an offset"),
        }
    }
}

/// What could not be used in one chunk: offsets in it, ascending, with their reasons.
pub(crate) type Faults = Vec<(usize, Reason)>;

/// Where a chunk comes from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    /// The file, or `None` for bytes in memory.
    pub file: Option<&'a Path>,
    /// Where the chunk starts in it.
    pub offset: u64,
}

/// What a read could not use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// How many faults there were.
    pub count: u64,
    /// The first 100, in the order of the log.
    pub lines: Vec<SkippedLine>,
}

/// One fault and its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedLine {
    /// The file, or `None` for bytes in memory.
    pub file: Option<String>,
    /// Where the line or the damaged span starts, in bytes.
    pub offset: u64,
    /// What is wrong, in words.
    pub reason: String,
}

impl Skipped {
    /// How many faults are listed.
    pub const LISTED: usize = 100;

    /// Adds what a later read could not use.
    pub fn append(&mut self, later: Self) {
        self.count += later.count;
        self.lines.extend(later.lines.into_iter().take(Self::LISTED.saturating_sub(self.lines.len())));
    }

    /// Adds the faults of a chunk that comes after those added so far.
    pub(crate) fn push_back(&mut self, faults: &[(usize, Reason)], place: Place) {
        self.insert(self.lines.len(), faults, place);
    }

    /// Adds the faults, from an offset on, of a chunk that comes before those added so far.
    pub(crate) fn push_front(&mut self, faults: &[(usize, Reason)], from: usize, place: Place) {
        self.insert(0, &faults[faults.partition_point(|&(at, _)| at < from)..], place);
    }

    fn insert(&mut self, index: usize, faults: &[(usize, Reason)], place: Place) {
        self.count += faults.len() as u64;
        let file = place.file.filter(|_| !faults.is_empty()).map(|file| file.to_string_lossy().into_owned());
        let placed = faults.iter().take(Self::LISTED.saturating_sub(index)).map(|&(at, reason)| SkippedLine {
            file: file.clone(),
            offset: place.offset + at as u64,
            reason: reason.to_string(),
        });
        self.lines.splice(index..index, placed);
        self.lines.truncate(Self::LISTED);
    }
}

crate::prints_as_serialized!(Skipped);
