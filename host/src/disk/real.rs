use std::ffi::OsString;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Access, Disk, File, FileId, Kind, Lock, Owner, Stat, system};
use crate::clock::epoch_ms;

/// The operating system's file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        match access {
            Access::Read => options.read(true),
            Access::Append => options.read(true).append(true).create(true),
            Access::AppendExisting => options.read(true).append(true),
            Access::Update => options.read(true).write(true),
            Access::CreateNew { .. } => options.read(true).write(true).create_new(true),
        };
        system::adjust(&mut options, access);
        Ok(Box::new(options.open(path)?))
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        system::stat_path(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        if fs::symlink_metadata(path)?.is_symlink() { fs::read_link(path).map(Some) } else { Ok(None) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        system::rename(from, to)
    }

    fn check_movable(&self, path: &Path) -> io::Result<()> {
        system::check_movable(path)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dirs(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        system::sync_dir(dir)
    }
}

impl File for fs::File {
    fn stat(&self) -> io::Result<Stat> {
        system::stat_file(self)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        system::read_at(self, buffer, offset)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        Write::write(&mut &*self, bytes)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        system::write_at(self, bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        system::sync(self)
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        system::try_lock(self, lock)
    }

    fn unlock(&self) -> io::Result<()> {
        system::unlock(self)
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        system::set_mode(self, mode)
    }

    fn set_owner(&self, owner: Owner) -> io::Result<()> {
        system::set_owner(self, owner)
    }
}

/// A time in epoch nanoseconds, or 0 if it is unknown or earlier.
pub(super) fn epoch_ns(time: io::Result<SystemTime>) -> u64 {
    let since_epoch = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_epoch.map_or(0, |since| since.as_nanos() as u64)
}

/// The parts of a [`Stat`] that every system gives alike. The caller fills in the rest.
pub(super) fn portable_stat(metadata: &Metadata) -> Stat {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Folder,
        _ => Kind::Other,
    };
    Stat {
        id: FileId::default(),
        kind,
        size: metadata.len(),
        modified: metadata.modified().map_or(0.0, epoch_ms),
        modified_ns: epoch_ns(metadata.modified()),
        changed_ns: 0,
        mode: 0o666,
        owner: Owner::default(),
    }
}
