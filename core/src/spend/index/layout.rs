//! The entries of the index.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Result;
use crate::index::{Entries, Position, damaged, decode};
use crate::scan::Flow;
use crate::spend::runs::RunKey;

/// The first byte of an entry's key. Each line says what follows it, and then what the value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing: the [`Header`].
    Header = 1,
    /// A run: nothing. Its last end was in vain.
    EndedInVain,
    /// A run: nothing. It has had an end that was not in vain.
    EndedWell,
    /// A run and its child: nothing.
    Child,
    /// A run and a position: extents that hold its rows, from that position on.
    RowsOfRun,
    /// A quarter and a position: extents that hold its rows, from that position on.
    RowsOfQuarter,
    /// A position: the row there does not count. The value leads to the row that it replaced in its turn.
    Duplicate,
    /// A short hash of a row's `key`: the latest row of each key with that hash.
    LatestRows,
    /// A `key` that several runs use, and a content: the run that had that content first.
    FirstRun,
    /// A `key` that several runs use, and a run: the row that counts.
    CountingRow,
    /// A quarter and a cell: its totals.
    Subtotal,
    /// The same for a span of quarters, for queries that reach far.
    SpanSubtotal,
    /// The same for a quarter with no text fields, for queries by day or month alone.
    BareSubtotal,
}

/// The key of an entry. Numbers in it are big-endian, so that it sorts by them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(SmallVec<[u8; 32]>);

pub(super) const POSITION_BYTES: usize = 6;
pub(super) const PERIOD_BYTES: usize = 5;

impl Key {
    pub fn new(kind: Kind) -> Self {
        Self(SmallVec::from_slice(&[kind as u8]))
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Adds the last bytes of a number.
    pub fn number(self, number: u64, bytes: usize) -> Self {
        self.bytes(&number.to_be_bytes()[8 - bytes..])
    }

    pub fn run(self, run: RunKey) -> Self {
        self.number(run.0, 8)
    }

    pub fn position(self, position: Position) -> Self {
        self.number(position, POSITION_BYTES)
    }

    pub fn period(self, period: u64) -> Self {
        self.number(period, PERIOD_BYTES)
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// The number in a part of a key.
pub(super) fn number_in(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Visits the entries in a range. `visit` gets each key without its kind, and its value.
pub(super) fn visit(
    entries: &dyn Entries,
    keys: Range<Key>,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    if *keys.start >= *keys.end {
        return Ok(());
    }
    entries.range(&keys.start[..]..&keys.end[..], &mut |key, value| {
        visit(key.get(1..).ok_or_else(damaged)?, value)?;
        Ok(Flow::Continue(()))
    })
}

/// The keys of one kind that go on with this run and one number.
pub(super) fn of_run(kind: Kind, run: RunKey) -> Range<Key> {
    let start = Key::new(kind).run(run);
    start.clone()..start.bytes(&[u8::MAX; 9])
}

/// The keys of one kind that go on with one of these periods.
pub(super) fn of_periods(kind: Kind, periods: Range<u64>) -> Range<Key> {
    Key::new(kind).period(periods.start)..Key::new(kind).period(periods.end)
}

/// What holds for the whole ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    /// Whether any row belongs to a run.
    pub has_runs: bool,
    /// Whether any row has a `status`.
    pub has_statuses: bool,
    pub duplicates: u64,
    pub fault_count: u64,
    /// The first faults, as many as an answer lists.
    pub faults: Vec<(Position, String)>,
}

impl Header {
    pub fn read(entries: &dyn Entries) -> Result<Self> {
        entries.get(&Key::new(Kind::Header))?.map_or_else(|| Ok(Self::default()), |bytes| decode(&bytes))
    }
}
