//! Hashing without randomness.

use std::hash::{BuildHasherDefault, Hash, Hasher};

use foldhash::fast::FixedState;

/// A map that keeps the order of insertion.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, FixedState>;

/// A set that keeps the order of insertion, and so numbers its members.
pub type OrderedSet<T> = indexmap::IndexSet<T, FixedState>;

/// A map in no order.
#[expect(clippy::disallowed_types, reason = "the hasher is fixed")]
pub type Map<K, V> = std::collections::HashMap<K, V, FixedState>;

/// A map whose keys are already hashed.
#[expect(clippy::disallowed_types, reason = "the hasher is fixed")]
pub type DigestMap<V> = std::collections::HashMap<Digest, V, BuildHasherDefault<Prehashed>>;

/// A set of digests, which numbers them.
pub(crate) type DigestSet = indexmap::IndexSet<Digest, BuildHasherDefault<Prehashed>>;

/// A poor hash that takes no branch on the length: enough to choose what to try first.
#[inline(always)]
pub(crate) fn sample(text: &[u8]) -> u8 {
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    let sample = [text.len() as u8, byte(0), byte(text.len() / 2), byte(text.len().wrapping_sub(1))];
    (u32::from_le_bytes(sample).wrapping_mul(0x9e37_79b1) >> 24) as u8
}

/// A 128-bit hash, wide enough to stand for the bytes it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u64; 2]);

impl Digest {
    /// The digest of some bytes.
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        let hash = twox_hash::XxHash3_128::oneshot(bytes);
        Self([hash as u64, (hash >> 64) as u64])
    }

    /// Half of it, for where a collision is harmless.
    pub fn short(self) -> u64 {
        self.0[0]
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.short());
    }
}

/// The hasher of a [`DigestMap`].
#[derive(Default)]
pub struct Prehashed(u64);

impl Hasher for Prehashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = Digest::of(bytes).short();
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}
