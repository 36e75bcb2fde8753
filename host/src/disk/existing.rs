//! A disk on which one folder must be there.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Access, Disk, File, Stat};

/// For an open Recorder. If its folder has vanished, it must neither start afresh nor answer that there are no records.
pub(crate) struct ExistingFolder {
    pub disk: Arc<dyn Disk>,
    pub folder: PathBuf,
}

impl ExistingFolder {
    fn check(&self) -> io::Result<()> {
        match self.disk.stat(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(io::Error::other("the recorder's folder has vanished since it was opened"))
            }
            _ => Ok(()),
        }
    }

    /// A missing file is only that while the folder is there.
    fn explained<T>(&self, result: io::Result<T>) -> io::Result<T> {
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.check()?;
        }
        result
    }
}

impl Disk for ExistingFolder {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        self.explained(self.disk.open(path, access))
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
