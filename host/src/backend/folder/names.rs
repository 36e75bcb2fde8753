//! The names of a log's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::disk::with_suffix;

/// What one of a log's files is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Name {
    /// `.1`, `.2` and so on, newest first.
    Numbered(u64),
    /// The same with `.gz` after it.
    Compressed(u64),
}

impl Name {
    /// Its path, given the live file's.
    pub fn path(&self, live: &Path) -> PathBuf {
        match self {
            Self::Numbered(number) => with_suffix(live, &format!(".{number}")),
            Self::Compressed(number) => with_suffix(live, &format!(".{number}.gz")),
        }
    }
}

/// `.NAME.PURPOSE`: a file of our own that no pattern for the log's archives matches.
pub(super) fn hidden_beside(live: &Path, purpose: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(live.file_name().unwrap_or_default());
    name.push(format!(".{purpose}"));
    live.with_file_name(name)
}
