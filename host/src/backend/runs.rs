//! Where the run index is kept, and who is alive.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use runcore::registry::{Index, Liveness, Row};
use runcore::{Error, Result, Text};

use super::Subscription;

/// The changes to the index that a subscriber wants to hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// All of them.
    AnyChange,
    /// Requests to cancel a run.
    Requests,
}

/// Whether and how a changed index is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Save {
    /// It is left as it was.
    No,
    /// All of the change is stored, but a power loss may undo all of it. The log has it too.
    Atomically,
    /// The change survives a power loss.
    Durably,
}

/// What an update is to store.
#[derive(Debug)]
pub struct Edit {
    /// What becomes of the changed index.
    pub save: Save,
    /// Lines for the log, which may be none. They survive a power loss, and are stored before the index or together
    /// with it, while the exclusive section is still held.
    pub lines: Vec<u8>,
}

impl From<Save> for Edit {
    fn from(save: Save) -> Self {
        Self { save, lines: Vec::new() }
    }
}

/// The rows of the run index, which any number of processes share. A store knows no rule: it is told which rows to
/// keep. One that keeps each row by itself finds what to write with [`Index::changed_since`] and
/// [`Index::removed_since`], and keeps [`Index::other`] beside them.
pub trait RunStore: Debug + Send + Sync {
    /// What errors call it. This never holds a password.
    fn name(&self) -> &Path;

    /// The index as the last finished update left it. This never writes or waits for a writer.
    fn read(&self) -> Result<Arc<Index>>;

    /// Takes the exclusive section, gives the index to `edit`, and stores what that asks for.
    ///
    /// `edit` may read and sync the log and the ledger, and call any method here but this one. If it fails, nothing is
    /// stored. If the exclusive section was lost meanwhile, `edit` is called again on a fresh index.
    ///
    /// # Errors
    ///
    /// `lock-timeout`, without a call of `edit`, if one holder keeps the section for `patience`. That is a few
    /// milliseconds at most: the registry tries again for as long as its caller wants, and starts counting anew
    /// whenever the error's message names another holder. After any other error the change
    /// may or may not have been stored.
    fn update(&self, patience: Duration, edit: &mut dyn FnMut(&mut Index) -> Result<Edit>) -> Result<()>;

    /// Shows that the owner with this name is alive, for as long as the lease is held. It is called within an update,
    /// with the index as that found it.
    fn enrol(&self, owner: &str, index: &Index) -> Result<Box<dyn Lease>>;

    /// Whether the owner of a running row lives. It goes by [`Row::owner_lock`], and a row that names no owner at all
    /// is dead. A store that cannot be sure yet, as during a grace period, answers [`Liveness::Unknown`].
    fn liveness(&self, row: &Row) -> Liveness;

    /// Whether anybody may hold a lease.
    fn has_owners(&self) -> bool;

    /// Tells every process that these runs are being waited for, until the answer is dropped. It is a favour that a
    /// reader may be unable to ask, so it cannot fail.
    fn announce_waits(&self, ids: &[Text]) -> Option<Box<dyn Send + Sync>>;

    /// The runs that are being waited for.
    fn awaited(&self) -> Vec<Text>;

    /// Whether it is reached over a network, where a lease can be lost before its owner finds out.
    fn is_remote(&self) -> bool {
        false
    }

    /// Wakes a waker when the index may have changed, if the store can tell. The waker must not block.
    fn subscribe(&self, _interest: Interest, _waker: Waker) -> Option<Subscription> {
        None
    }

    /// Says that the process is exiting, so that no call may go on waiting for a server.
    fn abandon(&self) {}

    /// Sleeps, but may wake as soon as the index has changed.
    fn pause(&self, at_most: Duration) {
        std::thread::sleep(at_most);
    }

    /// The damage that updates have put right since the last call.
    fn take_warnings(&self) -> Vec<Error> {
        Vec::new()
    }

    /// Frees what it has cached. It can still be used.
    fn release_memory(&self) {}
}

/// An owner's proof of life. Dropping it without [`Lease::release`], as a forked child does, takes nothing from the
/// process that it was given to.
pub trait Lease: Send + Sync {
    /// Whether others can still see it, after mending what can be mended. If not, the owner enrols again.
    fn renew(&mut self) -> Result<bool>;

    /// Gives it up. If rows of its owner may still be running, they are dead from now on.
    fn release(self: Box<Self>, has_running_rows: bool);
}
