//! A blocked Bloom filter, which tells from one small page that a table lacks a key.
//!
//! Every call in a ledger has a key that is almost always new, so most lookups end here.

use runcore::hash::Digest;

/// The size of one page of the filter.
pub(super) const PAGE_BYTES: usize = 512;

/// All bits of a key lie in one block, which is a line of the processor's cache.
const BLOCK_BYTES: usize = 64;

/// With these, about one absent key in a thousand passes.
const BYTES_PER_KEY: u64 = 2;
const BITS_SET_PER_KEY: u32 = 7;

/// How many pages a filter for this many keys has.
pub(super) fn pages_for(keys: u64) -> u64 {
    (keys * BYTES_PER_KEY).div_ceil(PAGE_BYTES as u64).max(1)
}

/// The hash of a key, which serves every table.
#[derive(Clone, Copy)]
pub(super) struct KeyHash(u64);

impl KeyHash {
    pub fn of(key: &[u8]) -> Self {
        Self(Digest::of(key).short())
    }

    /// Which page of a filter has its bits.
    pub fn page(self, pages: u64) -> usize {
        (((self.0 >> 32) * pages) >> 32) as usize
    }

    /// The offset in that page and the mask of each of its bits.
    fn bits(self) -> impl Iterator<Item = (usize, u8)> {
        let block = self.0 as usize % (PAGE_BYTES / BLOCK_BYTES) * BLOCK_BYTES;
        let mixed = (self.0 >> 3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (1..=BITS_SET_PER_KEY).map(move |number| {
            let bit = mixed.rotate_left(9 * number) as usize % (8 * BLOCK_BYTES);
            (block + bit / 8, 1 << (bit % 8))
        })
    }

    pub fn add_to(self, page: &mut [u8]) {
        for (offset, mask) in self.bits() {
            page[offset] |= mask;
        }
    }

    pub fn may_be_in(self, page: &[u8]) -> bool {
        self.bits().fold(true, |all, (offset, mask)| all & (page[offset] & mask != 0))
    }
}
