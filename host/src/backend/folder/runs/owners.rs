//! The locked files in `owners/`: one for each owner of runs, and one for each process that waits for runs.
//!
//! An owner's file holds its own inode number. A copy of it has another, so a free lock on a copy is not taken for the
//! owner's death.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use runcore::json::{ToJson, from_slice};
use runcore::registry::{Evidence, Index, OwnerLock, ProcessIdentity, Row, Sighting, is_lock_name};
use runcore::{Error, Result, Text};

use super::store::{self, discard, hold};
use crate::backend::Lease;
use crate::clock::now;
use crate::disk::{Access, Disk, File, FileId, folder_of, give_to_folder_owner, if_present, sync_dir, uninterrupted};
use crate::process;

const WAITS_SUFFIX: &str = ".waits";
const MAX_WAITS_BYTES: usize = 64 << 20;

/// The owners of one home's runs.
pub(crate) struct Owners {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    identity: OnceLock<ProcessIdentity>,
}

impl Owners {
    pub(crate) fn new(disk: Arc<dyn Disk>, home: &Path) -> Self {
        Self { disk, folder: home.join("owners"), identity: OnceLock::new() }
    }

    /// Makes an owner's file and locks it. The caller holds the index's lock, so no sweep finds it unlocked.
    pub(super) fn enrol(&self, name: &str) -> Result<FileLease> {
        let path = self.folder.join(name);
        let enrol = || {
            self.make_folder()?;
            let made = uninterrupted(|| self.disk.open(&path, Access::Append))?;
            give_to_folder_owner(&*self.disk, &*made, &self.folder)?;
            let lease = FileLease::take(self.disk.clone(), path.clone())?;
            uninterrupted(|| lease.file.sync())?;
            sync_dir(&*self.disk, &self.folder)?;
            Ok(lease)
        };
        enrol().inspect_err(|_| discard(&*self.disk, &path)).map_err(|cause| Error::io("lock", &path, cause))
    }

    fn make_folder(&self) -> io::Result<()> {
        if if_present(self.disk.stat(&self.folder))?.is_some() {
            return Ok(());
        }
        self.disk.create_dirs(&self.folder)?;
        // Not every system can open a folder, and those have no root to take it from its user.
        match self.disk.open(&self.folder, Access::Read) {
            Ok(folder) => give_to_folder_owner(&*self.disk, &*folder, folder_of(&self.folder)),
            Err(_) => Ok(()),
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.disk.list(&self.folder).unwrap_or_default().into_iter().filter_map(|name| name.into_string().ok())
    }

    /// Removes the files of dead owners, except those that are still the evidence against a running row.
    pub(super) fn sweep(&self, index: &Index) {
        let needed = Vec::from_iter(index.running().filter_map(Row::owner_lock));
        for name in self.names() {
            if name.ends_with(WAITS_SUFFIX) {
                self.waits_in(&name);
            } else if is_lock_name(&name)
                && !needed.contains(&&*name)
                && matches!(self.owner_lock(&name), OwnerLock::Released | OwnerLock::Copied { .. })
            {
                discard(&*self.disk, &self.folder.join(name));
            }
        }
    }

    pub(super) fn is_any_held(&self) -> bool {
        self.names().any(|name| is_lock_name(&name) && self.owner_lock(&name) == OwnerLock::Held)
    }

    pub(super) fn announce_waits(&self, ids: &[Text]) -> io::Result<Announcement> {
        let path = self.folder.join(format!("{}{WAITS_SUFFIX}", uuid::Uuid::new_v4().simple()));
        let file = self.disk.open(&path, Access::CreateNew { mode: 0o666 })?;
        let announcement = Announcement { disk: self.disk.clone(), path, file };
        give_to_folder_owner(&*self.disk, &*announcement.file, &self.folder)?;
        hold(&*announcement.file)?;
        announcement.file.write_all(&ids.to_json_bytes())?;
        Ok(announcement)
    }

    pub(super) fn awaited(&self) -> Vec<Text> {
        let files = self.names().filter(|name| name.ends_with(WAITS_SUFFIX));
        files.filter_map(|name| self.waits_in(&name)).flatten().collect()
    }

    /// The ids in a waiter's file. The file of a dead waiter is removed.
    fn waits_in(&self, name: &str) -> Option<Vec<Text>> {
        let path = self.folder.join(name);
        let contents = store::read(&*self.disk, &path, MAX_WAITS_BYTES, Vec::new()).ok()??;
        // It is locked before it is filled, so an empty one may be about to be locked.
        if contents.bytes.is_empty() || contents.file.is_held().ok()? {
            return from_slice("waits", &contents.bytes).ok();
        }
        discard(&*self.disk, &path);
        None
    }

    fn inspect(&self, name: &str) -> io::Result<OwnerLock> {
        let file = uninterrupted(|| self.disk.open(&self.folder.join(name), Access::Read))?;
        if file.is_held()? {
            return Ok(OwnerLock::Held);
        }
        let stat = uninterrupted(|| file.stat())?;
        let expected = mark_of(stat.id);
        let mut mark = vec![0; expected.len()];
        file.fill_at(&mut mark, 0)?;
        if mark != expected {
            return Ok(OwnerLock::Copied { age_ms: now() - stat.changed_ns as f64 / 1e6 });
        }
        // Its owner may have locked and marked a copy since our first question.
        Ok(if file.is_held()? { OwnerLock::Held } else { OwnerLock::Released })
    }
}

impl Evidence for Owners {
    fn owner_lock(&self, name: &str) -> OwnerLock {
        self.inspect(name).unwrap_or(OwnerLock::Missing)
    }

    fn own_identity(&self) -> &ProcessIdentity {
        self.identity.get_or_init(process::own_identity)
    }

    fn pid_exists(&self, pid: u32) -> bool {
        process::pid_exists(pid)
    }

    fn sight(&self, pid: u32) -> Sighting {
        process::sight(pid)
    }
}

/// What an owner writes in its file. The width is fixed, so that a new mark covers an old one.
fn mark_of(file: FileId) -> Vec<u8> {
    format!("{:032x}\n", file.number).into_bytes()
}

/// An owner's locked file.
pub(super) struct FileLease {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Box<dyn File>,
    id: FileId,
}

impl FileLease {
    /// Locks and marks a file that exists.
    fn take(disk: Arc<dyn Disk>, path: PathBuf) -> io::Result<Self> {
        let file = uninterrupted(|| disk.open(&path, Access::Update))?;
        hold(&*file)?;
        let id = uninterrupted(|| file.stat())?.id;
        file.write_all_at(&mark_of(id), 0)?;
        Ok(Self { disk, path, file, id })
    }
}

impl Lease for FileLease {
    /// This moves to a copy that has taken the file's place. It makes no file, since a folder that is being put back
    /// is about to bring one.
    fn renew(&mut self) -> Result<bool> {
        let renewed = uninterrupted(|| self.disk.stat(&self.path)).and_then(|named| {
            if named.id.number != self.id.number || named.id.device != self.id.device {
                *self = Self::take(self.disk.clone(), self.path.clone())?;
            }
            Ok(())
        });
        match renewed {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::io("lock", &self.path, cause)),
        }
    }

    fn release(mut self: Box<Self>, has_running_rows: bool) {
        // Keep the unlocked file while a row names it: it is how readers know that the owner is gone.
        if has_running_rows {
            let _ = self.renew();
        }
        let Self { disk, path, file, .. } = *self;
        // Closing is not enough if a forked child shares the file.
        let _ = file.unlock();
        drop(file);
        if !has_running_rows {
            discard(&*disk, &path);
        }
    }
}

/// A waiter's locked file, which goes when this is dropped.
pub(super) struct Announcement {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Box<dyn File>,
}

impl Drop for Announcement {
    fn drop(&mut self) {
        discard(&*self.disk, &self.path);
    }
}
