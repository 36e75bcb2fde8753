//! Replacing a file so that a crash leaves the old contents or the new, whole.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use runcore::registry::lock::rename_pause_ms;
use runcore::{Error, Result};

use super::{Guard, discard, random, read, sleep, temporary_for};
use crate::disk::{
    Access, folder_of, give_to_folder_owner, if_present, is_in_use, sync_dir, uninterrupted, with_suffix,
};

/// What came of a commit that did not fail outright.
#[derive(Debug)]
#[must_use]
pub enum Commit {
    /// The file is as asked, and as durable as was asked.
    Stored,
    /// The file is as asked, but its folder could not be synced.
    Unsynced(Error),
    /// Somebody took the lock. Nothing was written, and the work has to be done again.
    LockLost,
}

impl Guard {
    /// Replaces the file, or removes it for `None`, and gives up the lock.
    pub fn commit(self, bytes: Option<&[u8]>) -> Result<Commit> {
        let done = match bytes {
            Some(bytes) => self.put(&self.target, bytes).map_err(|cause| Error::io("write", &self.target, cause))?,
            None => self.delete().map_err(|cause| Error::io("remove", &self.target, cause))?,
        };
        Ok(if done { self.finish() } else { Commit::LockLost })
    }

    /// Replaces the file and gives up the lock, without syncing the folder. A power loss may bring the old file back.
    pub(crate) fn commit_unsynced(self, bytes: &[u8]) -> Result<Commit> {
        let done = self.put(&self.target, bytes).map_err(|cause| Error::io("write", &self.target, cause))?;
        Ok(if done { Commit::Stored } else { Commit::LockLost })
    }

    /// Gives up the lock, then makes the file's name durable. The next writer need not wait for that: it builds on
    /// what it reads, and syncs the same folder before it answers.
    pub(crate) fn finish(self) -> Commit {
        let store = self.store.clone();
        let folder = folder_of(&self.target).to_owned();
        drop(self);
        match sync_dir(&*store.disk, &folder) {
            Ok(()) => Commit::Stored,
            Err(cause) => Commit::Unsynced(Error::io("sync", &folder, cause)),
        }
    }

    /// Stores a damaged file's bytes beside it, under a name that no different copy has.
    pub(crate) fn keep_copy(&self, bytes: &[u8]) -> Result<PathBuf> {
        let disk = &*self.store.disk;
        let mut path = with_suffix(&self.target, ".corrupt");
        for number in 1.. {
            if if_present(disk.stat(&path)).map_err(|cause| Error::io("look at", &path, cause))?.is_none() {
                let put =
                    self.put(&path, bytes).and_then(|done| done.then_some(()).ok_or(ErrorKind::ResourceBusy.into()));
                put.map_err(|cause| Error::io("write", &path, cause))?;
                break;
            }
            if read(disk, &path, bytes.len(), Vec::new()).is_ok_and(|copy| copy.is_some_and(|copy| copy.bytes == bytes))
            {
                break;
            }
            path = with_suffix(&self.target, &format!(".corrupt.{number}"));
        }
        sync_dir(disk, folder_of(&path)).map_err(|cause| Error::io("sync", folder_of(&path), cause))?;
        Ok(path)
    }

    /// Says whether it was done, which it is not if the lock has been lost.
    fn delete(&self) -> io::Result<bool> {
        Ok(self.is_ours()? && if_present(self.store.disk.remove(&self.target)).map(|_| true)?)
    }

    /// Says whether it was done, which it is not if the lock has been lost.
    fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<bool> {
        let disk = &*self.store.disk;
        let old = if_present(disk.stat(&self.target))?;
        let mode = old.map_or(0o666, |old| old.mode);
        let temporary = temporary_for(&self.target);
        let file = uninterrupted(|| disk.open(&temporary, Access::CreateNew { mode }))?;
        let fill = move || {
            match old {
                Some(old) => file.inherit(&old)?,
                None => give_to_folder_owner(disk, &*file, folder_of(path))?,
            }
            file.write_all(bytes)?;
            uninterrupted(|| file.sync())
        };
        let renamed = fill().and_then(|()| self.rename(&temporary, path));
        if !matches!(renamed, Ok(true)) {
            discard(disk, &temporary);
        }
        renamed
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<bool> {
        let started = Instant::now();
        while self.is_ours()? {
            let Err(error) = self.store.disk.rename(from, to) else { return Ok(true) };
            match rename_pause_ms(started.elapsed().as_secs_f64() * 1000.0, random() as u8) {
                Some(pause) if is_in_use(&error) => sleep(pause),
                _ => return Err(error),
            }
        }
        Ok(false)
    }
}
