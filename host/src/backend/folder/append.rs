//! Appending lines while other processes do the same.
//!
//! An appender locks the live file first. Only then can it trust what it sees: that the file still has the log's name,
//! whether its last line is whole, and whether it is due to rotate.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};

use runcore::json::first_line_offset;
use runcore::{Error, Result};

use super::lineage::Note;
use super::lock::{Locked, Patience, forgive};
use super::rotate::{Rotation, Shift};
use super::{LineFile, TRIES};
use crate::backend::Durability;
use crate::disk::{
    Access, File, Stat, folder_of, follow_links, if_present, is_in_use, sync_ancestors, sync_dir, uninterrupted,
};

/// The choices that differ between the programs whose files runcore appends to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AppendPolicy {
    /// Whether a missing folder is made, or is an error.
    pub creates_folder: bool,
    pub shift: Shift,
    /// Whether a file is synced before it is rotated, so that a later sync covers all that was appended before it.
    pub syncs_archives: bool,
    /// Whether a rotation that fails is an error. One that only has to wait for another program never is.
    pub reports_failed_rotation: bool,
}

impl AppendPolicy {
    pub const GENERAL: Self =
        Self { creates_folder: true, shift: Shift::UpToGap, syncs_archives: true, reports_failed_rotation: true };
    pub const IN_EXISTING_FOLDER: Self = Self { creates_folder: false, ..Self::GENERAL };
}

pub(crate) struct Appender {
    pub file: LineFile,
    rotation: Option<Rotation>,
    pub(super) policy: AppendPolicy,
    pub(super) note: Note,
    /// The file whose name is known to be on the disk.
    name_synced: AtomicU64,
}

impl Appender {
    pub fn new(file: LineFile, rotation: Option<Rotation>, policy: AppendPolicy) -> Self {
        Self { note: Note::of(&file.path), file, rotation, policy, name_synced: AtomicU64::new(0) }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::io("append to", &self.file.path, error)
    }

    /// Appends whole lines in one write.
    pub fn append(&self, lines: &[u8], durability: Durability) -> Result<()> {
        let mut rotation = self.rotation;
        loop {
            let (live, stat) = self.lock_live(Patience::Append).map_err(|error| self.failed(error))?;
            let is_torn = self.is_torn(&*live.file, stat.size)?;
            if let Some(due) = rotation.filter(|rotation| stat.size > rotation.bytes && live.is_held()) {
                if !self.rotate(&*live.file, due)? {
                    rotation = None;
                }
                continue;
            }
            // Without the lock, another writer may be halfway through a line.
            let bytes = if is_torn || !live.is_held() { &[b"\n", lines].concat() } else { lines };
            live.file.write_all(bytes).map_err(|error| self.failed(error))?;
            self.note.carry(&*self.file.context.disk, &*live.file, &stat, bytes.len());
            return match durability {
                Durability::Crash => Ok(()),
                Durability::PowerLoss => self.make_durable(live, stat),
            };
        }
    }

    /// Makes what has been appended so far survive a power loss.
    pub fn sync(&self) -> Result<()> {
        let failed = |error| Error::io("sync", &self.file.path, error);
        let file = self.open().map_err(failed)?;
        let stat = uninterrupted(|| file.stat()).and_then(Stat::regular).map_err(failed)?;
        self.make_durable(Locked::without_lock(file), stat)
    }

    fn make_durable(&self, mut live: Locked, stat: Stat) -> Result<()> {
        let failed = |error| Error::io("sync", &self.file.path, error);
        live.unlock();
        uninterrupted(|| live.file.sync()).map_err(failed)?;
        let name = (stat.id.number ^ stat.id.born).wrapping_add(1);
        if stat.size == 0 || self.name_synced.load(Ordering::Relaxed) != name {
            let disk = &*self.file.context.disk;
            let target = follow_links(disk, &self.file.path).map_err(failed)?;
            sync_dir(disk, folder_of(&target)).map_err(failed)?;
            sync_ancestors(disk, folder_of(&target))?;
            self.name_synced.store(name, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Opens the live file, making it if need be.
    fn open(&self) -> io::Result<Box<dyn File>> {
        let disk = &*self.file.context.disk;
        let open = || uninterrupted(|| disk.open(&self.file.path, Access::AppendExisting));
        for _ in 0..TRIES {
            match open() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                opened => return opened,
            }
            match self.file.create_live() {
                Err(error) if error.kind() == ErrorKind::NotFound && self.policy.creates_folder => {
                    uninterrupted(|| disk.create_dirs(folder_of(&self.file.path)))?;
                    self.file.create_live()?;
                }
                created => created?,
            }
        }
        Err(io::Error::other("it is removed faster than it can be opened"))
    }

    /// The file that has the log's name, with its lock if that could be had.
    pub(super) fn lock_live(&self, patience: Patience) -> io::Result<(Locked, Stat)> {
        for _ in 0..TRIES {
            let live = Locked::wait_for(self.open()?, patience)?;
            let stat = uninterrupted(|| live.file.stat())?.regular()?;
            if live.is_held() {
                forgive(stat.id);
            }
            let named = if_present(uninterrupted(|| self.file.context.disk.stat(&self.file.path)))?;
            if named.is_some_and(|named| named.id.is(stat.id)) {
                return Ok((live, stat));
            }
        }
        Err(io::Error::other("it is replaced faster than it can be locked"))
    }

    /// Whether the last line lacks its line feed. It fails if the file is UTF-16, which no line of ours may go into.
    fn is_torn(&self, file: &dyn File, size: u64) -> Result<bool> {
        let read = |buffer: &mut [u8], offset| file.fill_at(buffer, offset).map_err(|error| self.failed(error));
        let last = &mut [0; 2][..size.min(2) as usize];
        read(last, size - last.len() as u64)?;
        if !matches!(last, [] | [1..=0xff, b'\n']) {
            let mut head = [0; 4];
            let length = read(&mut head, 0)?;
            first_line_offset(&head[..length], Some(&self.file.path))?;
        }
        Ok(last.last().is_some_and(|&byte| byte != b'\n'))
    }

    /// Rotates the live file, whose lock is held, and says whether that was done. If not, the next append tries again.
    fn rotate(&self, live: &dyn File, rotation: Rotation) -> Result<bool> {
        let synced = if self.policy.syncs_archives { uninterrupted(|| live.sync()) } else { Ok(()) };
        match synced.and_then(|()| self.file.rotate(rotation.keep, self.policy.shift)) {
            Err(error) if self.policy.reports_failed_rotation && !is_in_use(&error) => {
                Err(Error::io("rotate", &self.file.path, error))
            }
            rotated => Ok(rotated.is_ok()),
        }
    }
}
