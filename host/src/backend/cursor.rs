use std::fmt;
use std::str::FromStr;

use runcore::hash::Digest;
use runcore::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Segment;
use crate::disk::FileId;

/// How many of the bytes before a cursor are hashed.
const WITNESS_BYTES: usize = 1024;

const FORMAT: &str = "c1";

/// A place in a log. It can be saved as text and used in another process, after any number of rotations.
///
/// It names the file itself, and notices if what lay before it there has changed. The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// `None` is before the oldest file.
    pub(super) file: Option<FileId>,
    /// The archive before that file, which tells where to go on should the file vanish.
    pub(super) previous: Option<FileId>,
    pub(super) offset: u64,
    witness_bytes: u64,
    witness: u64,
}

impl Cursor {
    /// The start of a file.
    pub(super) fn start_of(file: FileId, previous: Option<FileId>) -> Self {
        Self { file: Some(file), previous, ..Self::default() }.after(&[], 0)
    }

    /// Another offset in the same file, given some of the bytes before it.
    pub(crate) fn after(self, bytes: &[u8], offset: u64) -> Self {
        let witness = &bytes[bytes.len().saturating_sub(WITNESS_BYTES)..];
        Self { offset, witness_bytes: witness.len() as u64, witness: Digest::of(witness).short(), ..self }
    }

    pub(crate) fn shifted(self, by: u64) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    /// Another offset in the same file.
    pub(super) fn moved_to(self, offset: u64, file: &Segment) -> Result<Self> {
        self.read_witness(offset, offset.min(WITNESS_BYTES as u64), file)
    }

    /// Whether the file still has what was before the cursor.
    pub(super) fn fits(self, file: &Segment) -> Result<bool> {
        Ok(self.offset <= file.end && self.read_witness(self.offset, self.witness_bytes, file)? == self)
    }

    fn read_witness(self, offset: u64, length: u64, file: &Segment) -> Result<Self> {
        let bytes = &mut [0; WITNESS_BYTES][..length as usize];
        file.read(bytes, offset - length)?;
        Ok(self.after(bytes, offset))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{FORMAT}-{:x}-{:x}-{:x}", self.offset, self.witness_bytes, self.witness)?;
        let mut files = self.file.iter().chain(&self.previous);
        files.try_for_each(|file| write!(f, "-{:x}-{:x}-{:x}", file.device, file.number, file.born))
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let fields = text.trim().strip_prefix(FORMAT)?.strip_prefix('-')?.split('-');
            let numbers: Vec<u64> = fields.map(|hex| u64::from_str_radix(hex, 16).ok()).collect::<Option<_>>()?;
            let (&[[offset, witness_bytes, witness], ref files @ ..], []) = numbers.as_chunks() else { return None };
            let file = |index: usize| files.get(index).map(|&[device, number, born]| FileId { device, number, born });
            let is_sound = files.len() <= 2 && witness_bytes <= offset.min(WITNESS_BYTES as u64);
            is_sound.then(|| Self { file: file(0), previous: file(1), offset, witness_bytes, witness })
        };
        parse().ok_or_else(|| Error::invalid(format!("from: {text:.80} is not start, end or a cursor")))
    }
}
