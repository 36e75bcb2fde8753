//! A disk on which one folder of records must be there.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::{INDEX_FILE, LEDGER_FILE, LOG_FILE};

use super::{Access, Disk, File, Stat};

/// For an open Recorder. If its folder has vanished, it must neither start afresh nor answer that there are no records.
pub(crate) struct ExistingFolder {
    pub disk: Arc<dyn Disk>,
    pub folder: PathBuf,
}

impl ExistingFolder {
    /// The folder alone is not enough: `git stash -u` leaves it behind, for the sake of the ignored side index.
    fn check(&self) -> io::Result<()> {
        let is_missing =
            |name| self.disk.stat(&self.folder.join(name)).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if [LEDGER_FILE, LOG_FILE, INDEX_FILE].into_iter().all(is_missing) {
            return Err(io::Error::other("the recorder's files have vanished since it was opened"));
        }
        Ok(())
    }

    /// A missing file is only that while the others are there.
    fn explained<T>(&self, result: io::Result<T>) -> io::Result<T> {
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.check()?;
        }
        result
    }
}

impl Disk for ExistingFolder {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        match access {
            Access::Read | Access::Update | Access::AppendExisting => self.explained(self.disk.open(path, access)),
            // These make a file that is missing, so they would not notice.
            Access::Append | Access::CreateNew { .. } => self.check().and_then(|()| self.disk.open(path, access)),
        }
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.disk.stat(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        self.disk.read_link(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.disk.rename(from, to)
    }

    fn check_movable(&self, path: &Path) -> io::Result<()> {
        self.disk.check_movable(path)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.disk.link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.disk.remove(path)
    }

    fn create_dirs(&self, dir: &Path) -> io::Result<()> {
        self.check()?;
        self.disk.create_dirs(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.disk.list(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.disk.sync_dir(dir)
    }
}
