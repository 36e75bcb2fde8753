//! The storage seam. A [`Backend`] keeps bytes and knows no rule: every handle works on any backend.

mod cursor;
#[cfg(feature = "postgres")]
mod database;
pub(crate) mod folder;
mod index_store;
mod memory;
mod memory_index;
mod memory_runs;
mod relocation;
mod rewrite;
mod runs;
mod segment;
mod stream;
mod tail;
mod url;

use std::fmt::Debug;
use std::sync::Arc;
use std::task::Waker;

pub use cursor::Cursor;
use cursor::Spot;
#[cfg(feature = "postgres")]
pub use database::Postgres;
pub use folder::Folder;
pub use index_store::{IndexStore, IndexWriter};
pub use memory::Memory;
pub(crate) use memory::MemoryLines;
use relocation::Moved;
pub use relocation::Relocation;
pub use rewrite::{Cuts, Editor};
use runcore::Result;
pub use runs::{Edit, Interest, Lease, RunStore, Save};
pub(crate) use segment::was_cut;
pub use segment::{Content, Segment, cut_short};
pub(crate) use stream::Stream;
pub(crate) use tail::again_if_cut;
pub use tail::{Tail, Whereabouts};
pub use url::{Connecting, check_home, is_url, redacted};
pub(crate) use url::{connect, refuse_url};

/// How often a step is taken again because the records moved meanwhile.
const TRIES: usize = 1000;

/// Where a harness's records are kept.
pub trait Backend: Debug + Send + Sync {
    /// The lines of the event log.
    fn log(&self) -> Arc<dyn Lines>;

    /// The lines of the spend ledger.
    fn ledger(&self) -> Arc<dyn Lines>;

    /// The run index.
    fn runs(&self) -> Arc<dyn RunStore>;
}

/// What an append must survive once it has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The death of the process.
    Crash,
    /// A power loss as well. That goes for all earlier appends too.
    PowerLoss,
}

/// An answer that may need the network, which only the call of this function waits for.
pub type Later<T> = Box<dyn FnOnce() -> Result<T> + Send>;

/// Asks for wake-ups until it is dropped.
pub type Subscription = Box<dyn Send + Sync>;

/// Segments that are opened one at a time.
pub type Segments<'a> = Box<dyn Iterator<Item = Result<Segment>> + 'a>;

/// Lines that any number of writers append to. They are one segment, or several if they are rotated: the provided
/// methods suit a backend with one. Reading never writes or waits for a writer.
pub trait Lines: Debug + Send + Sync {
    /// Appends whole lines, together.
    fn append(&self, lines: &[u8], durability: Durability) -> Result<()>;

    /// Makes all that has been appended survive a power loss.
    fn sync(&self) -> Result<()>;

    /// The newest segment as it is now, without a line that is still being written. Later appends do not change it.
    fn newest(&self) -> Result<Option<Segment>>;

    /// Whether an append that need only survive a crash is queued, and is stored by the time a read or `sync` returns.
    /// See [`Context::queues_appends`](crate::Context::queues_appends).
    fn queues_appends(&self) -> bool {
        false
    }

    /// The newest segment as it is before the next append of this handle's.
    fn newest_later(&self) -> Result<Later<Option<Segment>>> {
        let newest = self.newest()?;
        Ok(Box::new(|| Ok(newest)))
    }

    /// Wakes a waker when there may be new lines, if the backend can tell. The waker must not block.
    fn subscribe(&self, _waker: Waker) -> Option<Subscription> {
        None
    }

    /// Where the side index of these lines is kept.
    fn index_store(&self) -> &dyn IndexStore;

    /// A number that stays the same only for as long as these segments, oldest first, are known to have changed by
    /// nothing but appends. The provided method suits a backend that gives rewritten lines a new id.
    fn lineage(&self, segments: &[Segment]) -> Result<u64> {
        Ok(segments.last().map_or(0, |newest| newest.id.number))
    }

    /// A number that changes when lines may have been taken back together with their index, as by a restore, and the
    /// lineage does not show it.
    fn epoch(&self) -> Result<u64> {
        Ok(0)
    }

    /// Says that an index will rely on the lineage, so that it is worth carrying across appends.
    fn track_lineage(&self) {}

    /// The size of the newest segment, which tells cheaply that nobody has appended.
    fn size(&self) -> Result<u64> {
        Ok(self.newest()?.map_or(0, |newest| newest.end))
    }

    /// The segments before this one, newest first.
    fn before(&self, _newer: &Segment) -> Segments<'_> {
        Box::new(std::iter::empty())
    }

    /// The cursor at the end of a part of the newest segment.
    fn cursor_after(&self, newest: &Segment) -> Result<Cursor> {
        Spot::end_of(newest).map(Cursor::from)
    }

    /// Finds the segment that a follower is in. If that is gone, this moves the follower to the start of what came
    /// after it, and sets `reset`.
    fn locate(&self, tail: &mut Tail, reset: &mut bool) -> Result<Option<Whereabouts>> {
        let Some(segment) = self.newest()? else { return Ok(None) };
        match tail.cursor.here {
            Some(here) if here.is_in(&segment)? => {}
            Some(here) => {
                let mut find = |end: Spot, _| Ok(end.is_in(&segment)?.then(|| segment.clone()));
                let moved = relocation::relocate(&self.relocations()?, here, &mut find)?;
                *reset |= moved.is_none();
                let offset = if let Some(Moved::To(_, offset)) = moved { offset } else { 0 };
                *tail = Cursor::from(Spot::at(&segment, offset)?).into();
            }
            None => tail.move_to(Spot::start_of(segment.id)),
        }
        Ok(Some(Whereabouts { file: segment, next: None }))
    }

    /// Shows an editor the lines that are there now, oldest first, and makes its changes. Appends go on meanwhile, and
    /// none is lost. If this stops halfway, the changes have been made up to some line and not after it.
    ///
    /// A backend finds the [`Cuts`] of a segment, applies them to make one with another id, and stores their
    /// [`Relocation`] before that takes the old one's place.
    fn rewrite(&self, editor: &mut dyn Editor) -> Result<()>;

    /// What every rewrite has stored, oldest first, so that [`Lines::locate`] can move the cursors from before it.
    fn relocations(&self) -> Result<Vec<Relocation>>;
}
