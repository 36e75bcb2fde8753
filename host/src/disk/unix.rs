use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::real::{epoch_ns, portable_stat};
use super::{Access, FileId, Lock, Owner, Stat};

pub(super) fn adjust(options: &mut OpenOptions, access: Access) {
    // Without this, opening a named pipe waits for its other end.
    options.custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32);
    if let Access::CreateNew { mode } = access {
        options.mode(mode);
    }
}

fn stat(metadata: Metadata) -> Stat {
    let changed_ns = i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec());
    Stat {
        id: FileId { device: metadata.dev(), number: metadata.ino(), born: epoch_ns(metadata.created()) },
        changed_ns: changed_ns.try_into().unwrap_or(0),
        mode: metadata.mode() & 0o777,
        owner: Owner { user: metadata.uid(), group: metadata.gid() },
        ..portable_stat(&metadata)
    }
}

pub(super) fn stat_path(path: &Path) -> io::Result<Stat> {
    fs::metadata(path).map(stat)
}

pub(super) fn stat_file(file: &File) -> io::Result<Stat> {
    file.metadata().map(stat)
}

pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Here an open file can always be moved.
pub(super) fn check_movable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(super) fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| match Errno::from_io_error(&error) {
        // On macOS std asks for F_FULLFSYNC, which shares and some drives refuse in these ways, though they have fsync.
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => Ok(rustix::fs::fsync(file)?),
        _ => Err(error),
    })
}

pub(super) fn sync_dir(dir: &Path) -> io::Result<()> {
    sync(&File::open(dir)?)
}

pub(super) fn try_lock(file: &File, lock: Lock) -> io::Result<bool> {
    match if lock == Lock::Shared { file.try_lock_shared() } else { file.try_lock() } {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        // How NFS without a lock service, and macOS, say that there are no locks here.
        Err(TryLockError::Error(error))
            if matches!(Errno::from_io_error(&error), Some(Errno::NOLCK | Errno::NOTSUP)) =>
        {
            Err(io::Error::new(io::ErrorKind::Unsupported, error))
        }
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub(super) fn unlock(file: &File) -> io::Result<()> {
    file.unlock()
}

pub(super) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub(super) fn set_owner(file: &File, owner: Owner) -> io::Result<()> {
    fchown(file, Some(owner.user), Some(owner.group))
}
