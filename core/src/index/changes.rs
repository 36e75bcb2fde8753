//! The entries that one batch of records puts or deletes.

use std::ops::Range;

#[derive(Debug)]
struct Change {
    /// The key's first bytes, which settle most comparisons.
    head: u64,
    key: Range<usize>,
    /// `None` deletes the key.
    value: Option<Range<usize>>,
}

/// Changes to an index. Of several for one key, the last stands. Keys that start with a zero byte are the host's.
#[derive(Debug, Default)]
pub struct Changes {
    bytes: Vec<u8>,
    changes: Vec<Change>,
}

impl Changes {
    /// Sets a key.
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        let value = self.keep(value);
        self.change(key, Some(value));
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &[u8]) {
        self.change(key, None);
    }

    fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len()
    }

    fn change(&mut self, key: &[u8], value: Option<Range<usize>>) {
        let mut head = [0; 8];
        let length = key.len().min(head.len());
        head[..length].copy_from_slice(&key[..length]);
        let key = self.keep(key);
        self.changes.push(Change { head: u64::from_be_bytes(head), key, value });
    }

    /// Each key once, in ascending order, with its value unless it is deleted.
    pub fn sorted(&mut self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> {
        let bytes = &self.bytes;
        let key = |change: &Change| &bytes[change.key.clone()];
        // The latest change to a key sorts first, so it is the one that `dedup` keeps.
        self.changes.sort_unstable_by(|a, b| {
            a.head.cmp(&b.head).then_with(|| key(a).cmp(key(b))).then(b.key.start.cmp(&a.key.start))
        });
        self.changes.dedup_by(|a, b| a.head == b.head && key(a) == key(b));
        self.changes.iter().map(move |change| (key(change), change.value.clone().map(|value| &bytes[value])))
    }
}
