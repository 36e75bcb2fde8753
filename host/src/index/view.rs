//! An index that is open: its tables, some stored and some in memory, together with the records.

use std::ops::Range;
use std::sync::Arc;

use runcore::Result;
use runcore::index::{Changes, Entries, Indexer, Input, Placed, Position, Visit, damaged};
use runcore::json::{Chunk, Place};

use super::block_check::{BlockCheck, unchanged_until};
use super::filter::KeyHash;
use super::manifest::Layer;
use super::records::Records;
use super::table::{Table, TableInfo, merge};
use super::table_writer::{Output, TableWriter};
use crate::backend::{Content, Segment};
use crate::scan::Driver;

/// A table with the positions that the index reaches by it.
pub(super) struct OpenLayer {
    pub table: Table,
    pub covers: Vec<Position>,
}

impl OpenLayer {
    pub fn new(layer: &Layer, content: Arc<dyn Content>) -> Self {
        Self { table: Table::new(layer.table, content), covers: layer.covers.clone() }
    }

    pub fn layer(&self) -> Layer {
        Layer { table: self.table.info, covers: self.covers.clone() }
    }
}

pub(crate) struct View {
    /// In the order of the indexer's inputs.
    pub(super) inputs: Vec<Records>,
    /// Oldest first.
    pub(super) layers: Vec<OpenLayer>,
    /// How many of the layers are stored. The others are in memory.
    pub(super) stored: usize,
    /// The [epoch](crate::backend::Lines::epoch) in which the records were opened.
    pub(super) epoch: u64,
}

impl View {
    fn records(&self, input: Input) -> Result<&Records> {
        self.inputs.iter().find(|records| records.input == input).ok_or_else(damaged)
    }

    /// The parts of segments between two positions, oldest first, for a reducer to be driven over.
    pub fn segments(&self, input: Input, positions: Range<Position>) -> Result<Vec<Segment>> {
        self.records(input)?.parts(positions)
    }

    /// The newest segment of an input, as far as this view has it.
    pub fn newest(&self, input: Input) -> Option<&Segment> {
        self.records(input).ok()?.newest()
    }

    pub(super) fn lineages(&self) -> Vec<u64> {
        self.inputs.iter().map(|records| records.lineage).collect()
    }

    /// How far each input is indexed.
    pub(super) fn covers(&self) -> Vec<Position> {
        self.layers.last().map_or_else(|| vec![0; self.inputs.len()], |last| last.covers.clone())
    }

    /// How many bytes of records are indexed.
    pub(super) fn covered_bytes(&self) -> u64 {
        self.covers().iter().sum()
    }

    /// How many bytes of records are not indexed, with any last line that lacks its line feed.
    pub fn unindexed_bytes(&self) -> u64 {
        self.inputs.iter().zip(self.covers()).map(|(records, covered)| records.end.saturating_sub(covered)).sum()
    }

    /// How many bytes of whole lines are not indexed.
    pub(super) fn lag(&self) -> u64 {
        self.inputs.iter().zip(self.covers()).map(|(records, covered)| records.sealed_end.saturating_sub(covered)).sum()
    }

    /// Keeps only the first layers.
    pub(super) fn truncate(&mut self, layers: usize) {
        self.layers.truncate(layers);
        self.stored = self.stored.min(layers);
    }

    /// Hashes one input again, and drops the layers that have taken in a block that has changed since.
    pub(super) fn drop_stale_layers(&mut self, input: usize) -> Result<()> {
        let until = unchanged_until(self, &self.inputs[input])?;
        self.truncate(self.layers.partition_point(|layer| layer.covers[input] <= until));
        Ok(())
    }

    /// Indexes about this many more bytes of whole lines, in memory.
    pub(super) fn extend<I: Indexer>(&mut self, driver: &Driver, mut bytes: u64) -> Result<()> {
        for (input, from) in self.covers().into_iter().enumerate() {
            let records = &self.inputs[input];
            let to = match from + bytes {
                _ if bytes == 0 => break,
                limit if limit < records.sealed_end => records.next_line_start(limit)?,
                _ => records.sealed_end,
            };
            self.add_batch::<I>(driver, input, from..to)?;
            bytes = bytes.saturating_sub(to.saturating_sub(from));
        }
        Ok(())
    }

    /// Indexes the last line of each input, if that lacks its line feed. Such a line may yet grow.
    pub(super) fn add_unterminated_lines<I: Indexer>(&mut self, driver: &Driver) -> Result<()> {
        for (input, from) in self.covers().into_iter().enumerate() {
            self.add_batch::<I>(driver, input, from..self.inputs[input].end)?;
        }
        Ok(())
    }

    fn add_batch<I: Indexer>(&mut self, driver: &Driver, input: usize, positions: Range<Position>) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let records = &self.inputs[input];
        let mut changes = Changes::default();
        let blocks = parse::<I>(driver, records, positions.clone(), &mut changes)?;
        I::add(records.input, blocks, self, &mut changes)?;

        let entries = changes.sorted();
        let table = table_in_memory(|output| {
            let mut writer = TableWriter::new(entries.len() as u64, output);
            for (key, value) in entries {
                writer.push(key, value)?;
            }
            writer.finish()
        })?;
        let mut covers = self.covers();
        covers[input] = positions.end;
        self.layers.push(OpenLayer { table, covers });
        Ok(())
    }

    /// The size of each table.
    pub(super) fn sizes(&self) -> Vec<u64> {
        self.layers.iter().map(|layer| layer.table.info.bytes()).collect()
    }

    /// Writes the layers from this one on as one table.
    pub(super) fn write_merged(&self, first: usize, output: Output) -> Result<TableInfo> {
        let tables = || self.layers[first..].iter().map(|layer| &layer.table);
        let mut writer = TableWriter::new(tables().map(|table| table.info.keys).sum(), output);
        merge(tables(), &[], |key, value| {
            // A deletion is needed only while an older table may have the key.
            if value.is_some() || first > 0 {
                writer.push(key, value)?;
            }
            Ok(true)
        })?;
        writer.finish()
    }

    /// Puts one table in the place of the layers from this one on.
    pub(super) fn replace(&mut self, first: usize, table: Table) {
        let covers = self.covers();
        self.truncate(first);
        self.layers.push(OpenLayer { table, covers });
    }

    /// Merges the layers from this one on, which must all be in memory.
    pub(super) fn merge_in_memory(&mut self, first: usize) -> Result<()> {
        if first + 1 < self.layers.len() {
            let table = table_in_memory(|output| self.write_merged(first, output))?;
            self.replace(first, table);
        }
        Ok(())
    }
}

/// Parses the blocks between two positions, and puts the check of each.
fn parse<I: Indexer>(
    driver: &Driver,
    records: &Records,
    positions: Range<Position>,
    changes: &mut Changes,
) -> Result<Vec<Placed<I::Block>>> {
    let input = records.input;
    let mut parsed = Vec::new();
    let mut part_start = positions.start;
    for part in records.parts(positions.clone())? {
        let read = |chunk: Chunk| (BlockCheck::of(chunk), I::read(input, chunk));
        driver.for_each_block(&part, read, |(mut check, block), place| {
            check.start = part_start + (place.offset - part.start);
            parsed.push((check, block));
        })?;
        records.done_with(&part);
        part_start += part.end - part.start;
    }
    let mut blocks = Vec::with_capacity(parsed.len());
    let mut parsed = parsed.into_iter().peekable();
    while let Some((mut check, block)) = parsed.next() {
        check.end = parsed.peek().map_or(positions.end, |(next, _)| next.start);
        check.put(input, changes);
        blocks.push(Placed { position: check.start, end: check.end, block });
    }
    Ok(blocks)
}

fn table_in_memory(write: impl FnOnce(Output) -> Result<TableInfo>) -> Result<Table> {
    let mut bytes = Vec::new();
    let info = write(&mut |_, more| {
        bytes.extend_from_slice(more);
        Ok(())
    })?;
    Ok(Table::new(info, Arc::new(bytes)))
}

impl Entries for View {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let hash = KeyHash::of(key);
        for OpenLayer { table, .. } in self.layers.iter().rev() {
            if table.may_have(hash)?
                && let Some(found) = table.seek(key)?.filter(|found| found.key() == key)
            {
                return Ok(found.value().map(Vec::from));
            }
        }
        Ok(None)
    }

    fn range(&self, keys: Range<&[u8]>, visit: Visit) -> Result<()> {
        merge(self.layers.iter().map(|layer| &layer.table), keys.start, |key, value| match value {
            _ if key >= keys.end => Ok(false),
            Some(value) => Ok(visit(key, value)?.is_continue()),
            None => Ok(true),
        })
    }

    fn end(&self, input: Input) -> Position {
        self.records(input).map_or(0, |records| records.end)
    }

    fn read(&self, input: Input, positions: Range<Position>) -> Result<Vec<u8>> {
        self.records(input)?.read(positions)
    }

    fn line_at(&self, input: Input, position: Position) -> Result<Vec<u8>> {
        self.records(input)?.line_at(position)
    }

    fn place(&self, input: Input, position: Position) -> Place<'_> {
        self.records(input).map_or(Place::default(), |records| records.place(position))
    }
}
