//! Stretches of the ledger that hold certain rows, among others.

use std::ops::Range;

use super::layout::{self, Key, Kind, POSITION_BYTES};
use crate::Result;
use crate::index::{Changes, Entries, Input, Position, damaged, decode, encode};
use crate::json::Chunk;
use crate::spend::Rows;
use crate::spend::runs::RunKey;

/// Rows that lie closer than this are read together, since a read costs about as much as parsing what is between them.
const MOST_GAP_BYTES: u64 = 8 << 10;
/// An extent is not made longer than this, so that memory stays bounded however many rows are asked for.
const MOST_BYTES: u64 = 256 << 10;

/// Each extent starts where a row starts and ends where a row ends.
#[derive(Debug, Default)]
pub(super) struct Extents(Vec<Range<Position>>);

impl Extents {
    /// Adds a stretch that starts no earlier than the last one.
    pub fn push(&mut self, more: Range<Position>) {
        match self.0.last_mut() {
            Some(last) if more.end <= last.end => {}
            Some(last) if more.start <= last.end + MOST_GAP_BYTES && more.end - last.start <= MOST_BYTES => {
                last.end = more.end;
            }
            Some(&mut Range { end, .. }) => self.0.push(more.start.max(end)..more.end),
            None => self.0.push(more),
        }
    }

    /// Puts them under a key, to which their first position is added. The value has each one's gap and length.
    pub fn put(&self, key: Key, changes: &mut Changes) {
        let first = self.0.first().map_or(0, |extent| extent.start);
        let mut end = first;
        let mut steps = Vec::new();
        for extent in &self.0 {
            steps.push((extent.start - end, extent.end - extent.start));
            end = extent.end;
        }
        changes.put(&key.position(first), &encode(&steps));
    }

    pub fn of_runs(entries: &dyn Entries, runs: impl Iterator<Item = RunKey>) -> Result<Self> {
        Self::read(entries, runs.map(|run| layout::of_run(Kind::RowsOfRun, run)))
    }

    pub fn of_quarters(entries: &dyn Entries, quarters: impl Iterator<Item = Range<u64>>) -> Result<Self> {
        Self::read(entries, quarters.map(|quarters| layout::of_periods(Kind::RowsOfQuarter, quarters)))
    }

    fn read(entries: &dyn Entries, ranges: impl Iterator<Item = Range<Key>>) -> Result<Self> {
        let mut all = Vec::new();
        for keys in ranges {
            layout::visit(entries, keys, |key, value| {
                let mut end = layout::number_in(key.last_chunk::<POSITION_BYTES>().ok_or_else(damaged)?);
                for (gap, length) in decode::<Vec<(u64, u64)>>(value)? {
                    all.push(end + gap..end + gap + length);
                    end += gap + length;
                }
                Ok(())
            })?;
        }
        all.sort_unstable_by_key(|extent| extent.start);
        let mut extents = Self::default();
        for extent in all {
            extents.push(extent);
        }
        Ok(extents)
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|extent| extent.end - extent.start).sum()
    }

    /// Parses each extent in turn. `take` also gets the indexes of the rows that count by the rule for keys.
    pub fn for_each(
        &self,
        entries: &dyn Entries,
        parse: impl Fn(Chunk) -> Rows,
        mut take: impl FnMut(&Rows, Vec<usize>) -> Result<()>,
    ) -> Result<()> {
        for extent in self.0.iter().flat_map(|extent| cut_at_files(entries, extent.clone())) {
            let block = parse(Chunk::new(&entries.read(Input::Ledger, extent.clone())?));
            let mut duplicates = Vec::new();
            if !block.keyed.is_empty() {
                let [start, end] = [extent.start, extent.end].map(|at| Key::new(Kind::Duplicate).position(at));
                layout::visit(entries, start..end, |position, _| {
                    duplicates.push(layout::number_in(position) - extent.start);
                    Ok(())
                })?;
            }
            let counts = |&row: &usize| duplicates.binary_search(&block.rows[row].span.start.into()).is_err();
            take(&block, (0..block.rows.len()).filter(counts).collect())?;
        }
        Ok(())
    }
}

/// The parts of an extent that lie in one file each. An archive may end in a torn line, which must not be joined to
/// the first line of the next.
fn cut_at_files(entries: &dyn Entries, mut rest: Range<Position>) -> impl Iterator<Item = Range<Position>> {
    std::iter::from_fn(move || {
        let start = rest.clone().next()?;
        let first = entries.place(Input::Ledger, start);
        let is_in_first = |position| {
            let place = entries.place(Input::Ledger, position);
            place.file == first.file && place.offset == first.offset + (position - start)
        };
        // A binary search, which tries the last byte first.
        let mut inside = start;
        let mut end = rest.end;
        let mut probe = end - 1;
        while inside + 1 < end {
            if is_in_first(probe) {
                inside = probe;
            } else {
                end = probe;
            }
            probe = inside.midpoint(end);
        }
        rest.start = end;
        Some(start..end)
    })
}
