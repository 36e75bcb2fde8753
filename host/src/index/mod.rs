//! The side index: a log-structured merge tree that holds what an [`Indexer`] in `core` makes of the records.
//!
//! The stored index is a stack of immutable tables, each of which takes it a little further through the records. A
//! query opens the stack, makes sure that the records are still what was indexed, indexes the remaining lines in memory
//! and asks its question. It writes nothing and takes no lock. If anything goes wrong, the caller scans instead.

mod block_check;
mod filter;
mod manifest;
mod page;
mod records;
mod table;
mod table_writer;
#[cfg(test)]
mod tests;
mod upkeep;
mod view;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use runcore::index::Indexer;
use runcore::{Error, ErrorCode, Result};
pub(crate) use upkeep::Effort;
pub use upkeep::{IndexProgress, Indexed};
pub(crate) use view::View;

use crate::backend::{Content, IndexStore, Stream};
use crate::mutex::lock_briefly;
use manifest::{Layer, Manifest};
use records::Records;
use view::OpenLayer;

/// How many bytes of records a query indexes at a time. The allocator keeps about as much for each thread that does.
const QUERY_BATCH_BYTES: u64 = 2 << 20;

/// A query scans instead if the index lacks more than this, or lacks more than it has.
const MOST_LAG_BYTES: u64 = 512 << 20;

/// What a handle's last query found out, so that the next neither hashes nor indexes the same lines again.
#[derive(Clone)]
struct Checked {
    manifest: Manifest,
    /// The lineages and the epoch for which this holds.
    lineages: Vec<u64>,
    epoch: u64,
    /// How many of the manifest's layers match the records.
    sound_layers: usize,
    in_memory: Vec<(Layer, Arc<dyn Content>)>,
}

#[derive(Default)]
struct Memo {
    checked: Option<Arc<Checked>>,
    /// Whether a query has met damage, so that the next upkeep must look for it.
    suspects_damage: bool,
}

/// Whether the records may be hashed to find out if the index still matches them.
#[derive(Clone, Copy)]
enum Hashing {
    Allowed,
    UpTo(u64),
}

/// The inputs that an answer depends on.
#[derive(Clone, Copy)]
enum Inputs {
    All,
    /// Only the one that the index is stored beside. The others are not opened, and may be indexed out of date.
    Home,
}

/// One side index. A clone shares its memory.
pub(crate) struct SideIndex<I> {
    /// In the order of the indexer's inputs.
    inputs: Vec<Stream>,
    memo: Arc<Mutex<Memo>>,
    indexer: PhantomData<fn() -> I>,
}

impl<I: Indexer> SideIndex<I> {
    /// The index of these streams, which are given in the order of [`Indexer::INPUTS`].
    pub fn new(inputs: Vec<Stream>) -> Self {
        assert_eq!(inputs.len(), I::INPUTS.len(), "an index has a stream for each of its inputs");
        Self { inputs, memo: Arc::default(), indexer: PhantomData }
    }

    /// The stream beside which it is stored.
    fn home(&self) -> &Stream {
        self.inputs.last().expect("an indexer has an input")
    }

    fn store(&self) -> &dyn IndexStore {
        self.home().lines.index_store()
    }

    /// Answers a question from the index, as of now. `None` means that the records must be scanned: there is no
    /// usable index, or the question gave `None` or failed.
    pub fn ask<T>(&self, question: impl FnOnce(&View) -> Result<Option<T>>) -> Option<T> {
        self.answer(Inputs::All, |_| Ok(None), question)
    }

    /// The same for a question that depends only on the records beside which the index is stored.
    pub fn ask_about_home<T>(&self, question: impl FnOnce(&View) -> Result<Option<T>>) -> Option<T> {
        self.answer(Inputs::Home, |_| Ok(None), question)
    }

    /// As [`Self::ask`], but `early` is asked first, before the latest lines are indexed. It must read those itself.
    pub fn ask_twice<T>(
        &self,
        early: impl FnOnce(&View) -> Result<Option<T>>,
        question: impl FnOnce(&View) -> Result<Option<T>>,
    ) -> Option<T> {
        self.answer(Inputs::All, early, question)
    }

    fn answer<T>(
        &self,
        inputs: Inputs,
        early: impl FnOnce(&View) -> Result<Option<T>>,
        question: impl FnOnce(&View) -> Result<Option<T>>,
    ) -> Option<T> {
        let answer = || {
            let Some((manifest, view)) = self.lagging_view(inputs)? else { return Ok(None) };
            if let Some(answer) = early(&view)? {
                self.remember(manifest, &view);
                return Ok(Some(answer));
            }
            self.brought_up_to_date(manifest, view)?.map_or(Ok(None), |view| question(&view))
        };
        answer().unwrap_or_else(|error: Error| {
            if error.code() == ErrorCode::Corrupt
                && let Some(mut memo) = lock_briefly(&self.memo)
            {
                memo.suspects_damage = true;
            }
            None
        })
    }

    fn lagging_view(&self, inputs: Inputs) -> Result<Option<(Manifest, View)>> {
        let Some((manifest, layers)) = self.open_stored()? else { return Ok(None) };
        Ok(self.checked_view(&manifest, layers, inputs, Hashing::Allowed)?.map(|view| (manifest, view)))
    }

    /// Indexes the latest lines in memory, unless they are too many.
    fn brought_up_to_date(&self, manifest: Manifest, mut view: View) -> Result<Option<View>> {
        let driver = &self.home().driver;
        let is_usable = view.lag() <= view.covered_bytes().min(MOST_LAG_BYTES);
        while is_usable && view.lag() > 0 {
            view.extend::<I>(driver, QUERY_BATCH_BYTES)?;
            let in_memory = &view.sizes()[view.stored..];
            view.merge_in_memory(view.stored + upkeep::first_to_merge(in_memory, upkeep::Merging::Eager))?;
        }
        self.remember(manifest, &view);
        if !is_usable {
            return Ok(None);
        }
        view.add_unterminated_lines::<I>(driver)?;
        Ok(Some(view))
    }

    /// The manifest and its tables, if there is an index.
    fn open_stored(&self) -> Result<Option<(Manifest, Vec<OpenLayer>)>> {
        let store = self.store();
        let mut stored = Manifest::read(store, I::VERSION)?;
        while let Some(manifest) = stored {
            if manifest.lineages.len() != I::INPUTS.len() {
                break;
            }
            let open = |layer: &Layer| Ok(OpenLayer::new(layer, store.table(layer.table.id)?));
            let failure = match manifest.layers.iter().map(open).collect() {
                Ok(layers) => return Ok(Some((manifest, layers))),
                Err(error) => error,
            };
            // A writer may just have merged the missing table away.
            stored = Manifest::read(store, I::VERSION)?;
            if stored.as_ref() == Some(&manifest) {
                return Err(failure);
            }
        }
        Ok(None)
    }

    /// The records as they are now, with those of the layers that match them. It is `None` if finding that out would
    /// take more hashing than is allowed.
    fn checked_view(
        &self,
        manifest: &Manifest,
        layers: Vec<OpenLayer>,
        inputs: Inputs,
        hashing: Hashing,
    ) -> Result<Option<View>> {
        // The records are opened last, so that no layer reaches past their end.
        let checked = lock_briefly(&self.memo).and_then(|memo| memo.checked.clone());
        let unopened = match inputs {
            Inputs::All => 0,
            Inputs::Home => I::INPUTS.len() - 1,
        };
        let mut inputs = Vec::from_iter(I::INPUTS[..unopened].iter().copied().map(Records::unopened));
        for (&input, stream) in I::INPUTS.iter().zip(&self.inputs).skip(unopened) {
            inputs.push(Records::open(input, stream)?);
        }
        let mut view = View { inputs, stored: layers.len(), layers, epoch: self.home().lines.epoch()? };
        let still_holds = |checked: &Arc<Checked>| {
            checked.epoch == view.epoch && checked.lineages[unopened..] == view.lineages()[unopened..]
        };
        let checked = checked.filter(|checked| checked.manifest == *manifest).filter(still_holds);
        let known_lineages = checked.as_ref().map_or(&manifest.lineages, |checked| &checked.lineages);
        for (records, &lineage) in view.inputs[..unopened].iter_mut().zip(known_lineages) {
            records.lineage = lineage;
        }
        if let Some(checked) = checked {
            view.truncate(checked.sound_layers);
            view.layers.extend(checked.in_memory.iter().map(|(layer, bytes)| OpenLayer::new(layer, bytes.clone())));
            return Ok(Some(view));
        }
        for (input, lineage) in view.lineages().iter().enumerate() {
            if manifest.lineages.get(input) == Some(lineage) {
                continue;
            }
            if matches!(hashing, Hashing::UpTo(bytes) if view.covers()[input] > bytes) {
                return Ok(None);
            }
            view.drop_stale_layers(input)?;
        }
        Ok(Some(view))
    }

    fn remember(&self, manifest: Manifest, view: &View) {
        let in_memory = view.layers[view.stored..].iter().map(|open| (open.layer(), open.table.content.clone()));
        let checked = Checked {
            manifest,
            lineages: view.lineages(),
            epoch: view.epoch,
            sound_layers: view.stored,
            in_memory: in_memory.collect(),
        };
        if let Some(mut memo) = lock_briefly(&self.memo) {
            memo.checked = Some(Arc::new(checked));
        }
    }

    /// Forgets the lines that it has indexed in memory.
    pub fn release_memory(&self) {
        if let Some(mut memo) = lock_briefly(&self.memo) {
            memo.checked = None;
        }
    }
}

impl<I> Clone for SideIndex<I> {
    fn clone(&self) -> Self {
        Self { inputs: self.inputs.clone(), memo: Arc::clone(&self.memo), indexer: PhantomData }
    }
}

impl<I> fmt::Debug for SideIndex<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("SideIndex").field(&self.inputs).finish()
    }
}
