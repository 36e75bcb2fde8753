//! `runs.json` on disk: reading it, and one read, change and replace under its lock.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use runcore::registry::{Index, MAX_INDEX_BYTES, Unreadable};
use runcore::{Error, Result};

use super::store::{self, Commit, Contents, Guard, Store};
use crate::backend::Save;
use crate::disk::{Disk, folder_of, follow_links, if_present, sync_ancestors};
use crate::mutex::locked;

/// The index of one home.
pub(crate) struct IndexFile {
    pub(crate) path: PathBuf,
    /// The index as it was last seen. It only saves parsing: a row is reused if the file has the very same bytes.
    latest: Mutex<Arc<Index>>,
    /// At most the two buffers of one write. Fresh pages for a large index cost as much as syncing it.
    spare: Mutex<Vec<Vec<u8>>>,
}

/// What a writer brings to [`IndexFile::update`].
pub(crate) trait Update {
    /// The file is unreadable. Keeps its bytes, so that the write can start from nothing, or else fails.
    fn rescue(&mut self, fault: Unreadable, bytes: &[u8], guard: &Guard) -> Result<()>;

    /// Changes the index, and says whether to store it. It is called again if the lock was lost.
    fn edit(&mut self, index: &mut Index) -> Result<Save>;

    /// How long to wait for one holder of the lock.
    fn patience_ms(&self) -> f64;
}

/// The file to lock and replace: the one at `path`, or what that is a link to. A dangling link counts as a missing file.
pub(crate) fn file_to_replace(disk: &dyn Disk, path: &Path) -> Result<PathBuf> {
    let failed = |cause| Error::io("read", path, cause);
    let target = follow_links(disk, path).map_err(failed)?;
    let is_dangling = target != path && if_present(disk.stat(&target)).map_err(failed)?.is_none();
    Ok(if is_dangling { path.to_owned() } else { target })
}

impl IndexFile {
    pub(crate) fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), latest: Mutex::default(), spare: Mutex::default() }
    }

    fn buffer(&self) -> Vec<u8> {
        locked(&self.spare).pop().unwrap_or_default()
    }

    fn recycle(&self, buffers: impl IntoIterator<Item = Vec<u8>>) {
        let mut spare = locked(&self.spare);
        spare.extend(buffers);
        spare.truncate(2);
    }

    /// Forgets what it has cached.
    pub(super) fn release_memory(&self) {
        self.remember(Index::default());
        locked(&self.spare).clear();
    }

    /// The index as it was last seen, which may be out of date.
    pub(crate) fn latest(&self) -> Arc<Index> {
        locked(&self.latest).clone()
    }

    /// Parses the file's bytes. A missing file is an empty index.
    pub(crate) fn parse(&self, bytes: Option<&[u8]>) -> Result<Index, Unreadable> {
        bytes.map_or_else(|| Ok(Index::default()), |bytes| self.latest().reparse(bytes))
    }

    pub(crate) fn remember(&self, index: Index) -> Arc<Index> {
        let index = Arc::new(index);
        let _freed_after_the_mutex = std::mem::replace(&mut *locked(&self.latest), index.clone());
        index
    }

    /// Reads the index without a lock.
    pub(crate) fn read(&self, disk: &dyn Disk) -> Result<Result<Arc<Index>, Unreadable>> {
        let stored = store::read(disk, &self.path, MAX_INDEX_BYTES, self.buffer())?;
        let parsed = self.parse(stored.as_ref().map(|stored| &*stored.bytes));
        self.recycle(stored.map(|stored| stored.bytes));
        Ok(parsed.map(|index| self.remember(index)))
    }

    /// Changes the index under its lock. Gives `None` if the writer chose not to store it, and never a lost lock.
    pub(crate) fn update(&self, store: &Arc<Store>, cap: usize, writer: &mut impl Update) -> Result<Option<Commit>> {
        loop {
            let target = file_to_replace(&*store.disk, &self.path)?;
            let mut guard = store.lock_within(&target, writer.patience_ms())?;
            let stored = store::read(&*store.disk, &self.path, MAX_INDEX_BYTES, self.buffer())?;
            let before = stored.map(|Contents { bytes, file }| {
                guard.close_later(file);
                bytes
            });
            let mut index = self.parse(before.as_deref()).or_else(|fault| {
                writer.rescue(fault, before.as_deref().unwrap_or_default(), &guard).map(|()| Index::default())
            })?;
            let save = writer.edit(&mut index)?;
            if save == Save::No {
                self.remember(index);
                self.recycle(before);
                return Ok(None);
            }
            if before.is_none() {
                sync_ancestors(&*store.disk, folder_of(&self.path))?;
            }
            let after = index.print_reusing(self.buffer(), cap).map_err(|fault| fault.in_file(&self.path))?;
            let commit = match save {
                // The same bytes still need the folder synced: whoever wrote them may not have got that far.
                _ if before.as_ref() == Some(&after) => guard.finish(),
                Save::Atomically if before.is_some() => guard.commit_unsynced(&after)?,
                _ => guard.commit(Some(&after))?,
            };
            self.remember(index);
            self.recycle([after].into_iter().chain(before));
            if !matches!(commit, Commit::LockLost) {
                return Ok(Some(commit));
            }
        }
    }
}
