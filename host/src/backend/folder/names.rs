//! The names of a log's files: those that runcore gives, and those that logrotate does.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::disk::with_suffix;

const GZIP: &str = ".gz";
const OTHER_COMPRESSIONS: [&str; 8] = [".zst", ".xz", ".bz2", ".lz4", ".lzma", ".br", ".zip", ".Z"];

/// What one of a log's files is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Live,
    /// `.1`, `.2` and so on, newest first.
    Numbered(u64),
    /// The same with `.gz` after it.
    Compressed(u64),
    /// A suffix that starts with the year, such as `-20270131` or `.2027-01-31.gz`.
    Dated(String),
    /// The suffix of what looks like an archive, and cannot be read as one.
    Unread(String),
}

impl Name {
    /// What a name in the live file's folder is to it, if it is an archive's.
    pub fn of_archive(live: &Path, name: &OsStr) -> Option<Self> {
        let suffix = name.as_encoded_bytes().strip_prefix(live.file_name()?.as_encoded_bytes())?;
        let suffix = str::from_utf8(suffix).ok()?;
        let other_compression = OTHER_COMPRESSIONS.iter().find_map(|ending| suffix.strip_suffix(ending));
        let stem = other_compression.or(suffix.strip_suffix(GZIP)).unwrap_or(suffix);
        let unread = Some(Self::Unread(suffix.to_owned()));
        // This is the live file itself, or a compressed copy of it.
        if stem.is_empty() {
            return if suffix.is_empty() { None } else { unread };
        }
        let label = stem.strip_prefix(['.', '-', '_'])?;
        if !label.starts_with(|c: char| c.is_ascii_digit())
            || !label.chars().all(|c| c.is_ascii_digit() || "-_.:TZ".contains(c))
        {
            return None;
        }
        if other_compression.is_some() {
            return unread;
        }
        if starts_with_date(&digits_of(label)) {
            return Some(Self::Dated(suffix.to_owned()));
        }
        // A longer number is a time in a form that is not known.
        match label.parse::<u64>() {
            Ok(number @ 1..10_000_000) if stem == format!(".{number}") => {
                Some(if stem == suffix { Self::Numbered(number) } else { Self::Compressed(number) })
            }
            _ => unread,
        }
    }

    pub fn suffix(&self) -> String {
        match self {
            Self::Live => String::new(),
            Self::Numbered(number) => format!(".{number}"),
            Self::Compressed(number) => format!(".{number}{GZIP}"),
            Self::Dated(suffix) | Self::Unread(suffix) => suffix.clone(),
        }
    }

    /// Its path, given the live file's.
    pub fn path(&self, live: &Path) -> PathBuf {
        with_suffix(live, &self.suffix())
    }

    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Live => Some(0),
            Self::Numbered(number) | Self::Compressed(number) => Some(*number),
            Self::Dated(_) | Self::Unread(_) => None,
        }
    }

    /// The name that its file has after this many rotations.
    pub fn rotated(&self, times: u64) -> Self {
        match self {
            Self::Numbered(number) => Self::Numbered(number + times),
            Self::Compressed(number) => Self::Compressed(number + times),
            other => other.clone(),
        }
    }

    pub fn is_gzip(&self) -> bool {
        match self {
            Self::Compressed(_) => true,
            Self::Dated(suffix) => suffix.ends_with(GZIP),
            Self::Live | Self::Numbered(_) | Self::Unread(_) => false,
        }
    }

    /// The names that an archive has before and after it is compressed.
    pub fn plain_and_gzip(&self) -> [Self; 2] {
        match self {
            Self::Numbered(number) | Self::Compressed(number) => [Self::Numbered(*number), Self::Compressed(*number)],
            other => {
                let suffix = other.suffix();
                let stem = suffix.strip_suffix(GZIP).unwrap_or(&suffix);
                [Self::Dated(stem.to_owned()), Self::Dated(format!("{stem}{GZIP}"))]
            }
        }
    }

    /// What dated names are put in order by.
    pub fn date(&self) -> String {
        digits_of(&self.suffix())
    }
}

fn digits_of(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// Whether these digits start with a year, a month and a day.
fn starts_with_date(digits: &str) -> bool {
    let number = |range| digits.get(range).and_then(|part: &str| part.parse::<u32>().ok()).unwrap_or(0);
    (1970..2200).contains(&number(0..4)) && (1..=12).contains(&number(4..6)) && (1..=31).contains(&number(6..8))
}

/// `.NAME.PURPOSE`: a file of our own that no pattern for the log's archives matches.
pub(super) fn hidden_beside(live: &Path, purpose: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(live.file_name().unwrap_or_default());
    name.push(format!(".{purpose}"));
    live.with_file_name(name)
}
