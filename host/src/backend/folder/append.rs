//! Appending lines, and rotating, while other processes do the same.
//!
//! An appender locks the live file first. Only then can it trust what it sees: that the file still has the log's name,
//! whether its last line is whole, and whether it is due to rotate.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use runcore::json::first_line_offset;
use runcore::{Error, Result};
use serde::Deserialize;

use super::{LineFile, TRIES};
use crate::backend::Durability;
use crate::disk::{Access, File, Lock, Stat, folder_of, if_present, sync_ancestors, sync_dir, uninterrupted};

/// After this long, a line is appended without the lock.
const PATIENCE: Duration = Duration::from_secs(1);

/// When a log is moved aside, and how many such archives are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Rotation {
    /// The live file becomes `.1` once it is larger than this.
    pub bytes: u64,
    /// The most archives to keep. Without it, none is ever deleted.
    pub keep: Option<u64>,
}

/// Whose rules an append follows, where they differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manner {
    /// The folder is made. A rotation syncs the file, moves no archive that it need not, and its failure is an error.
    General,
    /// A rotation moves every archive, and its failure is ignored.
    Tumwater,
    /// The folder is not made.
    InExistingFolder,
}

pub(crate) struct Appender {
    pub file: LineFile,
    rotation: Option<Rotation>,
    manner: Manner,
    /// The file whose name is known to be on the disk.
    name_synced: AtomicU64,
}

/// The live file. Its lock, if it has one, is given up when this is dropped.
struct Live {
    file: Box<dyn File>,
    locked: bool,
}

impl Live {
    /// Closing the file would not release the lock, had the process forked meanwhile.
    fn unlock(&mut self) {
        let _ = std::mem::take(&mut self.locked).then(|| self.file.unlock());
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Appender {
    pub fn new(file: LineFile, rotation: Option<Rotation>, manner: Manner) -> Self {
        Self { file, rotation, manner, name_synced: AtomicU64::new(0) }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::io("append to", &self.file.path, error)
    }

    /// Appends whole lines in one write.
    pub fn append(&self, lines: &[u8], durability: Durability) -> Result<()> {
        let mut may_rotate = true;
        loop {
            let (live, stat) = self.lock_live().map_err(|error| self.failed(error))?;
            let is_torn = self.is_torn(&*live.file, stat.size)?;
            if let Some(rotation) =
                self.rotation.filter(|rotation| stat.size > rotation.bytes && live.locked && may_rotate)
            {
                match self.rotate(&*live.file, rotation.keep) {
                    Err(error) if self.manner == Manner::General => {
                        return Err(Error::io("rotate", &self.file.path, error));
                    }
                    rotated => may_rotate = rotated.is_ok(),
                }
                continue;
            }
            // Without the lock, another writer may be halfway through a line.
            let written = match is_torn || !live.locked {
                true => live.file.write_all(&[b"\n", lines].concat()),
                false => live.file.write_all(lines),
            };
            written.map_err(|error| self.failed(error))?;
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
        self.make_durable(Live { file, locked: false }, stat)
    }

    fn make_durable(&self, mut live: Live, stat: Stat) -> Result<()> {
        let failed = |error| Error::io("sync", &self.file.path, error);
        live.unlock();
        uninterrupted(|| live.file.sync()).map_err(failed)?;
        let name = (stat.id.number ^ stat.id.born).wrapping_add(1);
        if stat.size == 0 || self.name_synced.load(Ordering::Relaxed) != name {
            let (disk, folder) = (&*self.file.context.disk, folder_of(&self.file.path));
            sync_dir(disk, folder).map_err(failed)?;
            sync_ancestors(disk, folder)?;
            self.name_synced.store(name, Ordering::Relaxed);
        }
        Ok(())
    }

    fn open(&self) -> io::Result<Box<dyn File>> {
        let LineFile { context, path, .. } = &self.file;
        let open = || uninterrupted(|| context.disk.open(path, Access::Append));
        match open() {
            Err(error) if error.kind() == ErrorKind::NotFound && self.manner != Manner::InExistingFolder => {
                uninterrupted(|| context.disk.create_dirs(folder_of(path))).and_then(|()| open())
            }
            opened => opened,
        }
    }

    fn lock_live(&self) -> io::Result<(Live, Stat)> {
        for _ in 0..TRIES {
            let file = self.open()?;
            let live = Live { locked: wait_for_lock(&*file)?, file };
            let stat = uninterrupted(|| live.file.stat())?.regular()?;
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

    fn rotate(&self, live: &dyn File, keep: Option<u64>) -> io::Result<()> {
        let (disk, path_of) = (&self.file.context.disk, |number| self.file.path_of(number));
        let keep = keep.unwrap_or(u64::MAX);
        let mut oldest = keep;
        if self.manner == Manner::General {
            // A later sync reaches only the new file, and must still cover all that was appended before it.
            uninterrupted(|| live.sync())?;
            // Going only up to the first gap means that a rotation which failed halfway costs no archive when repeated.
            oldest = 0;
            while if_present(uninterrupted(|| disk.stat(&path_of(oldest + 1))))?.is_some() {
                oldest += 1;
            }
        }
        (0..=oldest).rev().try_for_each(|number| {
            let path = path_of(number);
            let shift = || if number < keep { disk.rename(&path, &path_of(number + 1)) } else { disk.remove(&path) };
            if_present(uninterrupted(shift)).map(drop)
        })
    }
}

/// Says whether the lock was had in time. A file system that has no locks is treated like one that is too busy.
fn wait_for_lock(file: &dyn File) -> io::Result<bool> {
    let mut since = None;
    loop {
        match uninterrupted(|| file.try_lock(Lock::Exclusive)) {
            Ok(false) => {}
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(false),
            locked => return locked,
        }
        match since.get_or_insert_with(Instant::now).elapsed() {
            waited if waited >= PATIENCE => return Ok(false),
            waited if waited < Duration::from_micros(50) => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 8).min(Duration::from_micros(500))),
        }
    }
}
