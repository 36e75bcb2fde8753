//! Places in a log that outlast its files' names and identities.

use std::fmt;
use std::str::FromStr;

use runcore::hash::Digest;
use runcore::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Segment;
use crate::disk::FileId;

/// How many of the bytes before a spot are hashed.
pub(super) const WITNESS_BYTES: usize = 1024;

const FORMAT: &str = "c1";

/// An offset in one file, with a hash of the bytes before it: its witness. The file's identity says where to look
/// first. The witness decides, since identities are reused and a copy has another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spot {
    pub file: FileId,
    pub offset: u64,
    witness_bytes: u64,
    witness: u64,
}

impl Spot {
    pub fn start_of(file: FileId) -> Self {
        Self { file, ..Self::default() }.after(&[], 0)
    }

    pub fn at(file: &Segment, offset: u64) -> Result<Self> {
        Self::start_of(file.id).read_witness(file, offset, offset.min(WITNESS_BYTES as u64))
    }

    pub fn end_of(file: &Segment) -> Result<Self> {
        Self::at(file, file.end)
    }

    /// At the start of a file there is none, and only its identity tells it from another.
    pub fn has_witness(self) -> bool {
        self.witness_bytes > 0
    }

    /// Whether there is room for the witness before the offset.
    fn is_sound(self) -> bool {
        self.witness_bytes <= self.offset.min(WITNESS_BYTES as u64)
    }

    /// Whether a file has the same bytes before this offset.
    pub fn fits(self, file: &Segment) -> Result<bool> {
        Ok(self.offset <= file.end && self.read_witness(file, self.offset, self.witness_bytes)? == self)
    }

    /// Whether a file has the same bytes before another offset.
    pub fn fits_at(self, file: &Segment, offset: u64) -> Result<bool> {
        let moved = Self { offset, ..self };
        Ok(moved.is_sound() && moved.fits(file)?)
    }

    /// A short hash of its offset and witness, which is the same in a copy of its file.
    pub fn fingerprint(self) -> u32 {
        (self.witness ^ self.offset) as u32
    }

    /// Whether this is the very file, and it still has those bytes.
    pub fn is_in(self, file: &Segment) -> Result<bool> {
        Ok(self.file.is(file.id) && self.fits(file)?)
    }

    fn after(self, bytes: &[u8], offset: u64) -> Self {
        let witness = &bytes[bytes.len().saturating_sub(WITNESS_BYTES)..];
        Self { file: self.file, offset, witness_bytes: witness.len() as u64, witness: Digest::of(witness).short() }
    }

    fn read_witness(self, file: &Segment, offset: u64, length: u64) -> Result<Self> {
        let bytes = &mut [0; WITNESS_BYTES][..length as usize];
        file.read(bytes, offset - length)?;
        Ok(self.after(bytes, offset))
    }

    fn write_place(self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "-{:x}-{:x}-{:x}", self.offset, self.witness_bytes, self.witness)
    }

    fn write_file(self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "-{:x}-{:x}-{:x}", self.file.device, self.file.number, self.file.born)
    }

    /// The reverse of the two above.
    fn from_numbers(file: [u64; 3], place: Option<[u64; 3]>) -> Option<Self> {
        let [device, number, born] = file;
        let file = FileId { device, number, born };
        let Some([offset, witness_bytes, witness]) = place else { return Some(Self::start_of(file)) };
        Some(Self { file, offset, witness_bytes, witness }).filter(|spot| spot.is_sound())
    }
}

/// A place in a log. It can be saved as text and used in another process: after any number of rotations and prunes,
/// and in a copy of the log. It notices if what lay before it has changed. The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// `None` is before the oldest file.
    pub(super) here: Option<Spot>,
    /// A spot in an archive before that file, which tells where to go on should the file vanish.
    pub(super) previous: Option<Spot>,
}

impl From<Spot> for Cursor {
    fn from(here: Spot) -> Self {
        Self { here: Some(here), previous: None }
    }
}

impl Cursor {
    /// Another offset in the same file, given some of the bytes before it.
    pub(crate) fn after(self, bytes: &[u8], offset: u64) -> Self {
        Self { here: self.here.map(|here| here.after(bytes, offset)), ..self }
    }

    pub(crate) fn shifted(self, by: u64) -> Self {
        Self { here: self.here.map(|here| Spot { offset: here.offset + by, ..here }), ..self }
    }

    /// Its offset in its file.
    #[doc(hidden)]
    pub fn offset(self) -> u64 {
        self.here.map_or(0, |here| here.offset)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(FORMAT)?;
        self.here.unwrap_or_default().write_place(f)?;
        for spot in self.here.iter().chain(&self.previous) {
            spot.write_file(f)?;
        }
        match self.previous {
            Some(previous) if previous.has_witness() => previous.write_place(f),
            _ => Ok(()),
        }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text).ok_or_else(|| Error::invalid(format!("from: {text:.80} is not start, end or a cursor")))
    }
}

fn parse(text: &str) -> Option<Cursor> {
    let fields = text.trim().strip_prefix(FORMAT)?.strip_prefix('-')?.split('-');
    let numbers: Vec<u64> = fields.map(|hex| u64::from_str_radix(hex, 16).ok()).collect::<Option<_>>()?;
    let (triples, []) = numbers.as_chunks() else { return None };
    let (place, file, previous) = match *triples {
        [[0, 0, _]] => return Some(Cursor::default()),
        [place, file] => (place, file, None),
        // A place with no witness is not printed, so it must not count when it is read.
        [place, file, previous] | [place, file, previous, [_, 0, _]] => {
            (place, file, Some(Spot::from_numbers(previous, None)?))
        }
        [place, file, previous, its_place] => (place, file, Some(Spot::from_numbers(previous, Some(its_place))?)),
        _ => return None,
    };
    Some(Cursor { here: Some(Spot::from_numbers(file, Some(place))?), previous })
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
