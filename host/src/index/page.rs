//! A page of a table: sorted entries, each key stored as its difference from the one before.

use std::ops::Range;
use std::rc::Rc;

use runcore::Result;
use runcore::hash::Digest;
use runcore::index::damaged;
use serde::{Deserialize, Serialize};

use crate::backend::Content;

pub(super) const CHECKSUM_BYTES: usize = 8;

/// Where a page is in its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PageRef {
    pub offset: u64,
    /// Without the checksum that follows it.
    pub length: u64,
}

/// It covers the table and the offset too, so that a page in the wrong place does not pass.
pub(super) fn checksum(page: &[u8], table: u64, offset: u64) -> [u8; CHECKSUM_BYTES] {
    (Digest::of(page).short() ^ table ^ offset).to_le_bytes()
}

/// Reads a page and checks it.
pub(super) fn read_page(content: &dyn Content, table: u64, page: PageRef) -> Result<Vec<u8>> {
    let mut bytes = vec![0; page.length as usize + CHECKSUM_BYTES];
    content.read(&mut bytes, page.offset).map_err(|_| damaged())?;
    let (body, stored) = bytes.split_at(page.length as usize);
    if *stored != checksum(body, table, page.offset) {
        return Err(damaged());
    }
    bytes.truncate(page.length as usize);
    Ok(bytes)
}

/// What comes before the bytes of an entry.
#[derive(Serialize, Deserialize)]
struct Header {
    /// How many bytes its key shares with the one before.
    shared: u32,
    /// How many more its key has.
    suffix: u32,
    /// The length of its value plus one, or 0 if the key is deleted.
    value: u32,
}

/// A page in the making.
#[derive(Default)]
pub(super) struct PageBuilder {
    pub bytes: Vec<u8>,
    pub last_key: Vec<u8>,
}

impl PageBuilder {
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        let shared = key.iter().zip(&self.last_key).take_while(|(new, old)| new == old).count();
        let suffix = &key[shared..];
        let header = Header {
            shared: shared as u32,
            suffix: suffix.len() as u32,
            value: value.map_or(0, |value| value.len() as u32 + 1),
        };
        let mut room = [0; 16];
        self.bytes.extend_from_slice(postcard::to_slice(&header, &mut room).expect("three varints take 15 bytes"));
        self.bytes.extend_from_slice(suffix);
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(suffix);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.last_key.clear();
    }
}

/// Goes through the entries of a page. It starts before the first.
pub(super) struct PageCursor {
    page: Rc<Vec<u8>>,
    next: usize,
    pub key: Vec<u8>,
    value: Option<Range<usize>>,
}

impl PageCursor {
    pub fn new(page: Rc<Vec<u8>>) -> Self {
        Self { page, next: 0, key: Vec::new(), value: None }
    }

    /// Moves to the next entry, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if self.next == self.page.len() {
            return Ok(false);
        }
        let (header, rest) = postcard::take_from_bytes::<Header>(&self.page[self.next..]).map_err(|_| damaged())?;
        let suffix = rest.get(..header.suffix as usize).ok_or_else(damaged)?;
        self.key.truncate(header.shared as usize);
        self.key.extend_from_slice(suffix);
        let value_start = self.page.len() - rest.len() + suffix.len();
        self.value = (header.value as usize).checked_sub(1).map(|length| value_start..value_start + length);
        self.next = self.value.as_ref().map_or(value_start, |value| value.end);
        if self.next > self.page.len() { Err(damaged()) } else { Ok(true) }
    }

    /// Moves to the first entry whose key is not below this one, and says whether there is one.
    pub fn seek(&mut self, key: &[u8]) -> Result<bool> {
        while self.advance()? {
            if *self.key >= *key {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the key is deleted.
    pub fn value(&self) -> Option<&[u8]> {
        self.value.clone().map(|value| &self.page[value])
    }
}
