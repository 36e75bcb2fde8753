//! Building a stored index and keeping it up.

use runcore::index::Indexer;
use runcore::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::table::Table;
use super::view::{OpenLayer, View};
use super::{Hashing, Inputs, SideIndex};
use crate::backend::IndexWriter;
use crate::mutex::lock_briefly;

/// How many bytes of records a build indexes at a time.
const BATCH_BYTES: u64 = 32 << 20;

/// The most records that brief upkeep indexes, and the most that it hashes to trust an index again.
const BRIEF_INDEXING_BYTES: u64 = 1 << 20;
const BRIEF_HASHING_BYTES: u64 = 32 << 20;

/// The largest table that brief upkeep makes, unless there are too many tables.
const BRIEF_MERGING_BYTES: u64 = 1 << 20;

/// A query opens every table, so past this many even brief upkeep merges large ones.
const MOST_TABLES: usize = 24;

/// A build stores what it has made once that takes this much memory. One that is killed goes on from there.
const STORE_AFTER_BYTES: u64 = 4 << 20;

/// How much work a round of upkeep may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// A few milliseconds, in the middle of a harness's work.
    Brief,
    /// Whatever brings the index up to date.
    Thorough,
    /// The same after checking every page and block, and however few lines are new.
    Exhaustive,
}

/// How far the building of an index has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IndexProgress {
    /// How many bytes of records are indexed.
    pub done_bytes: u64,
    /// How many there are.
    pub total_bytes: u64,
}

/// An index that is up to date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Indexed {
    /// How many bytes the log or ledger has, with its archives.
    pub record_bytes: u64,
    /// How many the index has.
    pub index_bytes: u64,
}

runcore::prints_as_serialized!(Indexed);

/// How readily tables are merged.
#[derive(Clone, Copy)]
pub(super) enum Merging {
    /// Keeps them few, for the sake of queries.
    Eager,
    /// Copies each entry fewer times, for the sake of a build.
    Lazy,
}

/// The first of the tables that are due to become one. It is the last table if none is due.
pub(super) fn first_to_merge(sizes: &[u64], merging: Merging) -> usize {
    let mut first = sizes.len().saturating_sub(1);
    let mut newer = 0;
    for (number, &size) in sizes.iter().enumerate().rev() {
        let is_due = match merging {
            Merging::Eager => size <= 2 * newer,
            Merging::Lazy => 3 * size <= newer,
        };
        if is_due {
            first = number;
        }
        newer += size;
    }
    first
}

/// The same, as far as the effort allows.
fn first_to_merge_with(sizes: &[u64], effort: Effort) -> usize {
    let mut first = first_to_merge(sizes, Merging::Eager);
    if effort == Effort::Brief && sizes.len() <= MOST_TABLES {
        while first + 1 < sizes.len() && sizes[first..].iter().sum::<u64>() > BRIEF_MERGING_BYTES {
            first += 1 + first_to_merge(&sizes[first + 1..], Merging::Eager);
        }
    }
    first
}

impl<I: Indexer> SideIndex<I> {
    /// Brings the index up to date, as far as the effort allows. The index is only a cache, so a failure is dropped.
    pub fn keep_up(&self, effort: Effort) {
        let suspects_damage =
            lock_briefly(&self.memo).is_some_and(|mut memo| std::mem::take(&mut memo.suspects_damage));
        let effort = if suspects_damage { Effort::Exhaustive } else { effort };
        if effort == Effort::Exhaustive || self.is_due(effort).unwrap_or(true) {
            let _ = self.update(effort, &mut |_| {});
        }
    }

    /// Builds the index, or checks it and brings it up to date.
    pub fn build(&self, progress: &mut dyn FnMut(IndexProgress)) -> Result<Indexed> {
        let busy = || Error::new(ErrorCode::Busy, "another process is writing the index; try again in a moment");
        self.home().live("index")?;
        self.update(Effort::Exhaustive, progress)?.ok_or_else(busy)
    }

    /// Whether there is enough to do to be worth the writer's lock. Small records get no index at all.
    fn is_due(&self, effort: Effort) -> Result<bool> {
        let (manifest, layers) = self.open_stored()?.unwrap_or_default();
        let Some(mut view) = self.checked_view(&manifest, layers, Inputs::All, Hashing::UpTo(0))? else {
            return Ok(true);
        };
        // What this handle's queries have indexed in memory has yet to be stored.
        view.truncate(view.stored);
        if view.lag() >= self.home().driver.context.index_step_bytes {
            return Ok(true);
        }
        if manifest.layers.is_empty() {
            return Ok(false);
        }
        if effort == Effort::Thorough {
            view.layers.iter().try_for_each(|layer| layer.table.check_last_page())?;
        }
        let sizes = view.sizes();
        Ok(manifest.lineages != view.lineages() || first_to_merge_with(&sizes, effort) + 1 < sizes.len())
    }

    /// It is `None` if another writer is at work, or if the effort does not allow for checking the records.
    fn update(&self, effort: Effort, progress: &mut dyn FnMut(IndexProgress)) -> Result<Option<Indexed>> {
        if self.home().lines.newest()?.is_none() {
            return Ok(Some(Indexed::default()));
        }
        let Some(mut writer) = self.store().writer()? else { return Ok(None) };
        for stream in &self.inputs {
            stream.lines.track_lineage();
        }
        let mut attempt = |stored: (Manifest, Vec<OpenLayer>), writer: &mut dyn IndexWriter| {
            let Some(mut view) = self.sound_view(stored, effort)? else { return Ok(None) };
            self.catch_up(&mut view, effort, writer, progress).map(Some)
        };
        let mut updated = attempt(self.open_stored().ok().flatten().unwrap_or_default(), &mut *writer);
        if updated.as_ref().is_err_and(|error: &Error| error.code() == ErrorCode::Corrupt) {
            updated = attempt(Default::default(), &mut *writer);
        }
        // This also clears away the half-written table of a failure, which matters most on a full disk.
        writer.retain(&Manifest::read(self.store(), I::VERSION)?.unwrap_or_default().table_ids())?;
        updated
    }

    /// The layers that are intact and match the records.
    fn sound_view(&self, stored: (Manifest, Vec<OpenLayer>), effort: Effort) -> Result<Option<View>> {
        let (mut manifest, mut layers) = stored;
        let is_intact = |layer: &&OpenLayer| match effort {
            Effort::Brief | Effort::Thorough => layer.table.check_last_page().is_ok(),
            Effort::Exhaustive => layer.table.check_every_page().is_ok(),
        };
        layers.truncate(layers.iter().take_while(is_intact).count());
        manifest.layers.truncate(layers.len());
        if effort == Effort::Exhaustive {
            manifest.lineages.clear();
        }
        let hashing = if effort == Effort::Brief { Hashing::UpTo(BRIEF_HASHING_BYTES) } else { Hashing::Allowed };
        self.checked_view(&manifest, layers, Inputs::All, hashing)
    }

    fn catch_up(
        &self,
        view: &mut View,
        effort: Effort,
        writer: &mut dyn IndexWriter,
        progress: &mut dyn FnMut(IndexProgress),
    ) -> Result<Indexed> {
        let driver = &self.home().driver;
        if effort == Effort::Brief {
            view.extend::<I>(driver, BRIEF_INDEXING_BYTES)?;
        }
        while effort != Effort::Brief && view.lag() > 0 {
            view.extend::<I>(driver, BATCH_BYTES)?;
            let done_bytes = view.covered_bytes();
            progress(IndexProgress { done_bytes, total_bytes: done_bytes + view.lag() });
            if view.lag() > 0 && view.sizes()[view.stored..].iter().sum::<u64>() >= STORE_AFTER_BYTES {
                self.store_from(first_to_merge(&sizes_once_stored(view), Merging::Lazy), view, writer)?;
            }
        }
        self.store_from(first_to_merge_with(&sizes_once_stored(view), effort), view, writer)?;
        let record_bytes = view.inputs.last().map_or(0, |records| records.end);
        Ok(Indexed { record_bytes, index_bytes: view.sizes().iter().sum() })
    }

    /// Stores the layers from this one on as one table, and publishes the index.
    fn store_from(&self, first: usize, view: &mut View, writer: &mut dyn IndexWriter) -> Result<()> {
        if view.stored < view.layers.len() || first + 1 < view.layers.len() {
            let info = view.write_merged(first, &mut |table, bytes| writer.append(table, bytes))?;
            view.replace(first, Table::new(info, self.store().table(info.id)?));
            view.stored = view.layers.len();
        }
        let manifest =
            Manifest { lineages: view.lineages(), layers: view.layers.iter().map(OpenLayer::layer).collect() };
        writer.publish(&manifest.to_bytes(I::VERSION))
    }
}

/// The sizes of the stored tables, and then of all those in memory together.
fn sizes_once_stored(view: &View) -> Vec<u64> {
    let mut sizes = view.sizes();
    let in_memory: u64 = sizes.drain(view.stored..).sum();
    sizes.extend((in_memory > 0).then_some(in_memory));
    sizes
}
