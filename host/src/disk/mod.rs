//! The one way from this crate to the file system. Tests put a disk with faults in its place.

mod existing;
mod real;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(crate) use existing::ExistingFolder;
pub use real::RealDisk;
use runcore::{Error, Result};

/// A file system. Each method is about one system call.
pub trait Disk: Send + Sync {
    /// Opens a file. This never waits, not even for a named pipe.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    /// Looks at what a path leads to.
    fn stat(&self, path: &Path) -> io::Result<Stat>;
    /// What a symbolic link says, or `None` if the path is not one.
    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>>;
    /// Moves a file, replacing any that is there.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Fails if another program keeps a file from being moved, as one that has it open can on Windows.
    fn check_movable(&self, path: &Path) -> io::Result<()>;
    /// Gives a file a second name, which must be free.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a folder and its parents.
    fn create_dirs(&self, dir: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    /// Makes a folder's names survive a power loss.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
}

/// An open file.
pub trait File: Send + Sync {
    /// Looks at the file, whatever its name is by now.
    fn stat(&self) -> io::Result<Stat>;
    /// Reads at an offset. It may give fewer bytes than there are.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Writes at the end. It may take fewer bytes than it is given.
    fn write(&self, bytes: &[u8]) -> io::Result<usize>;
    /// Writes at an offset, in a file opened for [`Access::Update`]. It may take fewer bytes than it is given.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;
    /// Makes the contents survive a power loss.
    fn sync(&self) -> io::Result<()>;
    /// Takes the operating system's lock, if that is possible at once. Readers are not shut out by it.
    fn try_lock(&self, lock: Lock) -> io::Result<bool>;
    /// Gives the lock up, also for a forked child that shares the file.
    fn unlock(&self) -> io::Result<()>;
    /// Sets the permission bits.
    fn set_mode(&self, mode: u32) -> io::Result<()>;
    /// Gives the file to a user and a group.
    fn set_owner(&self, owner: Owner) -> io::Result<()>;
}

/// What a file is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading a file that exists.
    Read,
    /// Reading and appending. A missing file is made.
    Append,
    /// The same for a file that exists.
    AppendExisting,
    /// Reading a file that exists, and writing it in place.
    Update,
    /// Reading and writing a file that must not exist yet.
    CreateNew {
        /// Its permission bits, before the umask.
        mode: u32,
    },
}

/// A kind of lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// One that many can hold: the way to ask whether anyone holds the other kind.
    Shared,
    /// One that only one can hold.
    Exclusive,
}

/// What kind of thing a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A pipe, socket or device.
    Other,
}

/// What a file is like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    /// Which file it is.
    pub id: FileId,
    /// What it is.
    pub kind: Kind,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written, in epoch milliseconds.
    pub modified: f64,
    /// The same time exactly, in epoch nanoseconds.
    pub modified_ns: u64,
    /// When its contents, name or attributes last changed, in epoch nanoseconds. No program can set this time.
    pub changed_ns: u64,
    /// Its permission bits.
    pub mode: u32,
    /// Whose it is.
    pub owner: Owner,
}

/// The user and group that a file belongs to. On Windows, where files inherit their folder's rights, both are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// The user's id.
    pub user: u32,
    /// The group's id.
    pub group: u32,
}

/// Tells one file from another, through renames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileId {
    /// The device or volume.
    pub device: u64,
    /// The inode or file index.
    pub number: u64,
    /// When it was made, in epoch nanoseconds, or 0 if that is not known. A deleted file's number is soon reused.
    pub born: u64,
}

impl FileId {
    /// Whether both name one file. A device's number can change at a reboot, so it counts only for want of an age.
    pub fn is(self, other: Self) -> bool {
        let ages_known = self.born != 0 && other.born != 0;
        self.number == other.number && if ages_known { self.born == other.born } else { self.device == other.device }
    }
}

impl Stat {
    /// Fails for anything but a regular file.
    pub fn regular(self) -> io::Result<Self> {
        match self.kind {
            Kind::File => Ok(self),
            Kind::Folder => Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder, not a file")),
            Kind::Other => Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")),
        }
    }
}

/// Whether Node would call this EPERM, which Windows reports for a file that is open elsewhere or being deleted.
#[doc(hidden)]
pub fn is_eperm(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && (cfg!(windows) || error.raw_os_error() == Some(1))
}

/// Whether a file could not be moved or removed only because it is in use for now, as by a viewer or a virus scanner.
pub(crate) fn is_in_use(error: &io::Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    const ERROR_LOCK_VIOLATION: i32 = 33;
    let is_shared = matches!(error.raw_os_error(), Some(ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION));
    error.kind() == ErrorKind::ResourceBusy || is_eperm(error) || (cfg!(windows) && is_shared)
}

impl dyn File + '_ {
    /// Whether somebody else holds the operating system's lock on it.
    pub(crate) fn is_held(&self) -> io::Result<bool> {
        let is_free = uninterrupted(|| self.try_lock(Lock::Shared))?;
        if is_free {
            uninterrupted(|| self.unlock())?;
        }
        Ok(!is_free)
    }

    /// Whether a read failed because the file is locked. On an SMB mount, only the lock's own descriptor can read it.
    pub(crate) fn is_locked_out(&self, error: &io::Error) -> bool {
        error.kind() == ErrorKind::PermissionDenied && self.is_held().unwrap_or(false)
    }

    /// Reads until the buffer is full or the file ends, and says how much was read.
    pub fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match uninterrupted(|| self.read_at(&mut buffer[filled..], offset + filled as u64))? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }

    /// Writes all of the bytes.
    pub fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match uninterrupted(|| self.write(bytes))? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        Ok(())
    }

    /// Writes all of the bytes at an offset.
    pub fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut written = 0;
        while written < bytes.len() {
            match uninterrupted(|| self.write_at(&bytes[written..], offset + written as u64))? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => written += count,
            }
        }
        Ok(())
    }

    /// Gives a new file the owner and the mode of the one that it replaces.
    pub fn inherit(&self, old: &Stat) -> io::Result<()> {
        self.give_to(old.owner)?;
        unless_refused(uninterrupted(|| self.set_mode(old.mode)))
    }

    /// Sets the owner as far as this process may: only root can give a file away, but a member can keep its group.
    pub fn give_to(&self, owner: Owner) -> io::Result<()> {
        let present = uninterrupted(|| self.stat())?.owner;
        if present == owner {
            return Ok(());
        }
        match uninterrupted(|| self.set_owner(owner)) {
            Err(error) if is_refusal(&error) => {
                unless_refused(uninterrupted(|| self.set_owner(Owner { user: present.user, group: owner.group })))
            }
            given => given,
        }
    }
}

/// Gives a file that root has made in a user's folder to that user, who might otherwise be locked out by it.
pub(crate) fn give_to_folder_owner(disk: &dyn Disk, file: &dyn File, folder: &Path) -> io::Result<()> {
    const ROOT: u32 = 0;
    if uninterrupted(|| file.stat())?.owner.user != ROOT {
        return Ok(());
    }
    let owner = uninterrupted(|| disk.stat(folder))?.owner;
    if owner.user == ROOT { Ok(()) } else { file.give_to(owner) }
}

/// Whether an attribute is not ours to set, or does not exist here. An id outside a user namespace is invalid input.
fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::InvalidInput)
}

fn unless_refused(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if is_refusal(&error) => Ok(()),
        result => result,
    }
}

/// Follows symbolic links in the path's last name, to the file that is to be replaced. That file need not exist.
pub fn follow_links(disk: &dyn Disk, path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match if_present(uninterrupted(|| disk.read_link(&path)))?.flatten() {
            Some(target) => path = folder_of(&path).join(target),
            None => return Ok(path),
        }
    }
    Err(io::Error::other("it is a loop of symbolic links"))
}

/// Repeats a call that a signal interrupted.
pub(crate) fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Turns "there is no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Makes the way to a folder survive a power loss. Whoever made the folder may have died before doing so.
pub(crate) fn sync_ancestors(disk: &dyn Disk, dir: &Path) -> Result<()> {
    for parent in dir.ancestors().filter(|dir| dir.file_name().is_some()).map(folder_of) {
        // A folder that we may only pass through cannot be synced, and is not one that we have added to.
        let is_closed_to_us = || disk.list(parent).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        match sync_dir(disk, parent) {
            Err(cause) if cause.kind() != ErrorKind::ReadOnlyFilesystem && !is_closed_to_us() => {
                return Err(Error::io("sync", parent, cause));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Syncs a folder, on a file system that can.
pub(crate) fn sync_dir(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
    match uninterrupted(|| disk.sync_dir(dir)) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// The folder that a file is in.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path with more added to its last name.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
