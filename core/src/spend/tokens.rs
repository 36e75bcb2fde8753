//! Counts of tokens.

use serde::{Deserialize, Serialize};

/// The largest count that one call may have. It keeps every sum far from overflow.
pub(super) const MAX_COUNT: f64 = 1e12;

/// Counts of tokens. No token is in two of them, so they add up to the provider's total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    /// Sent to the model, and neither read from its cache nor written to it.
    pub input: u64,
    /// Written by the model, without its reasoning.
    pub output: u64,
    /// Spent on reasoning. They cost as output does.
    pub reasoning: u64,
    /// Read from the provider's cache.
    pub cache_read: u64,
    /// Written to the provider's cache.
    pub cache_write: u64,
}

crate::prints_as_serialized!(Tokens);

impl Tokens {
    /// The keys in JSON, in order.
    pub const KEYS: [&str; 5] = ["input", "output", "reasoning", "cacheRead", "cacheWrite"];

    /// The counts that go with [`Tokens::KEYS`].
    #[inline]
    pub fn counts(&self) -> [u64; 5] {
        [self.input, self.output, self.reasoning, self.cache_read, self.cache_write]
    }

    /// All five together.
    pub fn total(&self) -> u64 {
        self.counts().into_iter().fold(0, u64::saturating_add)
    }

    /// From numbers between 0 and [`MAX_COUNT`], each rounded to the nearest whole one.
    #[inline]
    pub(super) fn rounded(counts: [f64; 5]) -> Self {
        counts.map(|count| (count + 0.5) as i64 as u64).into()
    }

    /// Combines each count with its like.
    #[inline]
    pub(super) fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            reasoning: combine(self.reasoning, other.reasoning),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
        }
    }
}

impl From<[u64; 5]> for Tokens {
    #[inline]
    fn from([input, output, reasoning, cache_read, cache_write]: [u64; 5]) -> Self {
        Self { input, output, reasoning, cache_read, cache_write }
    }
}
