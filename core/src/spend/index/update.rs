//! Taking a batch of the log or the ledger into the index.

use super::extents::Extents;
use super::keys::Keys;
use super::layout::{Header, Key, Kind};
use super::read_rows;
use super::subtotals::{Differences, NO_TIME, Sign, quarter_of};
use crate::Result;
use crate::hash::Map;
use crate::index::{Changes, Entries, Placed, encode};
use crate::json::Skipped;
use crate::names::PerName;
use crate::spend::runs::{Link, RunKey};
use crate::spend::{Column, Rows, RunFacts};

/// Looks up how runs ended, once for each.
pub(super) struct Endings<'a> {
    entries: &'a dyn Entries,
    /// Unless some row has a status, a run that ended well is as good as one that has not ended, and is not looked up.
    has_statuses: bool,
    known: Map<RunKey, Option<bool>>,
}

impl<'a> Endings<'a> {
    pub fn new(entries: &'a dyn Entries, header: &Header) -> Self {
        Self { entries, has_statuses: header.has_statuses, known: Map::default() }
    }

    /// For each of these rows, whether it was wasted.
    pub fn wasted(&mut self, block: &Rows, rows: &[usize]) -> Result<Vec<bool>> {
        let mut failure = Ok(());
        let wasted = block.wasted(rows, |run| self.in_vain(run).map_err(|error| failure = Err(error)).ok()?);
        failure.map(|()| wasted)
    }

    fn in_vain(&mut self, run: RunKey) -> Result<Option<bool>> {
        if let Some(&known) = self.known.get(&run) {
            return Ok(known);
        }
        let has = |kind| self.entries.get(&Key::new(kind).run(run)).map(|value| value.is_some());
        let in_vain = if has(Kind::EndedInVain)? {
            Some(true)
        } else {
            (self.has_statuses && has(Kind::EndedWell)?).then_some(false)
        };
        self.known.insert(run, in_vain);
        Ok(in_vain)
    }
}

fn put_links(links: &[Link], changes: &mut Changes) {
    for link in links {
        changes.put(&Key::new(Kind::Child).run(link.parent).run(link.child), &[]);
    }
}

/// Takes blocks of the log.
pub(super) fn add_facts(batch: &[RunFacts], known: &dyn Entries, changes: &mut Changes) -> Result<()> {
    let header = Header::read(known)?;
    let mut before = Endings::new(known, &header);
    let mut last_ends = Map::default();
    for facts in batch {
        put_links(&facts.links, changes);
        last_ends.extend(facts.endings.iter().copied());
    }

    let mut changed = Map::default();
    for (run, in_vain) in last_ends {
        let was_in_vain = before.in_vain(run)?;
        // The entry for an end in vain is the one that is looked at first, so only that one needs deleting.
        changes.put(&Key::new(if in_vain { Kind::EndedInVain } else { Kind::EndedWell }).run(run), &[]);
        if was_in_vain == Some(true) && !in_vain {
            changes.delete(&Key::new(Kind::EndedInVain).run(run));
        }
        let changes_nothing =
            was_in_vain == Some(in_vain) || (was_in_vain.is_none() && !in_vain && !header.has_statuses);
        if header.has_runs && !changes_nothing {
            changed.insert(run, in_vain);
        }
    }

    let mut differences = Differences::default();
    let extents = Extents::of_runs(known, changed.keys().copied())?;
    extents.for_each(known, read_rows, |block, rows| {
        let mut moves = Vec::new();
        for (&row, was_wasted) in rows.iter().zip(before.wasted(block, &rows)?) {
            let run = block.labels.text(Column::Run, row).map(|id| RunKey::of(id));
            if run.and_then(|run| changed.get(&run)) == Some(&!was_wasted) {
                moves.push((row, was_wasted));
            }
        }
        differences.take(Sign::Subtract, block, moves.iter().copied());
        differences.take(Sign::Add, block, moves.iter().map(|&(row, was_wasted)| (row, !was_wasted)));
        Ok(())
    })?;
    differences.apply(known, changes)
}

/// Takes blocks of the ledger.
pub(super) fn add_rows(batch: &[Placed<Rows>], known: &dyn Entries, changes: &mut Changes) -> Result<()> {
    let old_header = Header::read(known)?;
    let mut header = old_header.clone();
    for placed in batch {
        note_in_header(&mut header, placed);
        put_links(&placed.block.links, changes);
    }
    put_extents(batch, changes);

    let mut endings = Endings::new(known, &header);
    let mut differences = Differences::default();
    let mut keys = Keys::new(batch, known);
    for Placed { position: start, block, .. } in batch {
        let rows: Vec<usize> = (0..block.rows.len()).collect();
        differences.take(Sign::Add, block, endings.wasted(block, &rows)?.into_iter().enumerate());
        for keyed in &block.keyed {
            let position = start + u64::from(block.rows[keyed.row].span.start);
            for duplicate in keys.take(keyed, position)?.duplicates(position) {
                let (held, row) = keys.row_at(duplicate)?;
                differences.take(Sign::Subtract, &held, [row].into_iter().zip(endings.wasted(&held, &[row])?));
                header.duplicates += 1;
            }
        }
    }
    keys.apply(changes);
    if header != old_header {
        changes.put(&Key::new(Kind::Header), &encode(&header));
    }
    differences.apply(known, changes)
}

fn note_in_header(header: &mut Header, Placed { position, block, .. }: &Placed<Rows>) {
    header.has_runs |= block.labels.has(Column::Run);
    header.has_statuses |= block.labels.has(Column::Status);
    header.fault_count += block.faults.len() as u64;
    let room = Skipped::LISTED.saturating_sub(header.faults.len());
    let listed = block.faults.iter().take(room).map(|(offset, reason)| (position + *offset as u64, reason.to_string()));
    header.faults.extend(listed);
}

fn put_extents(batch: &[Placed<Rows>], changes: &mut Changes) {
    let mut of_runs = Map::<RunKey, Extents>::default();
    let mut of_quarters = Map::<u64, Extents>::default();
    for Placed { position, block, .. } in batch {
        let mut runs = PerName::new(&block.labels.names);
        for (index, row) in block.rows.iter().enumerate() {
            let place = position + u64::from(row.span.start)..position + u64::from(row.span.end);
            if let Some(run) = runs.get(block.labels.name(Column::Run, index), |id| id.map(|id| RunKey::of(id))) {
                of_runs.entry(run).or_default().push(place.clone());
            }
            let quarter = quarter_of(block.labels.times[index]);
            if quarter != NO_TIME {
                of_quarters.entry(quarter).or_default().push(place);
            }
        }
    }
    for (run, extents) in of_runs {
        extents.put(Key::new(Kind::RowsOfRun).run(run), changes);
    }
    for (quarter, extents) in of_quarters {
        extents.put(Key::new(Kind::RowsOfQuarter).period(quarter), changes);
    }
}
