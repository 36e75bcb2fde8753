//! The bytes of a file, as the content of a segment.
//!
//! Nothing is mapped: somebody cutting a mapped file short would raise SIGBUS in the host.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runcore::json::UNREAD_ARCHIVE;
use runcore::{Error, Result};

use super::listing::Generation;
use super::{LineFile, TRIES};
use crate::backend::{Content, Segment, cut_short};
use crate::disk::{Access, Disk, File, FileId, Stat, uninterrupted};
use crate::mutex::locked;

/// A file that stays open for as long as a segment of it is kept.
pub(super) struct OpenFile {
    pub file: Box<dyn File>,
    pub path: PathBuf,
}

impl OpenFile {
    /// Opens a regular file for reading, unless there is none.
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Option<(Self, Stat)>> {
        let failed = |error| Error::io("read", path, error);
        let file = match uninterrupted(|| disk.open(path, Access::Read)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failed)?,
        };
        let stat = uninterrupted(|| file.stat()).and_then(Stat::regular).map_err(failed)?;
        Ok(Some((Self { file, path: path.to_owned() }, stat)))
    }

    /// Where a lock shuts readers out, this outwaits an append.
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut unexplained = 0;
        for _ in 0..TRIES {
            match self.file.fill_at(buffer, offset) {
                Err(error) if self.file.is_locked_out(&error) => std::thread::sleep(Duration::from_millis(1)),
                // The lock may have been given up since the read.
                Err(error) if error.kind() == ErrorKind::PermissionDenied && unexplained < 10 => unexplained += 1,
                filled => return filled,
            }
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it is locked, and on this file system that shuts readers out"))
    }

    /// Whether a writer is at work on it, or has added to it since it had this size.
    pub fn is_being_written(&self, size: u64) -> Result<bool> {
        let look = || -> io::Result<bool> {
            let is_locked = match self.file.is_held() {
                Err(error) if error.kind() == ErrorKind::Unsupported => false,
                held => held?,
            };
            Ok(is_locked || uninterrupted(|| self.file.stat())?.size > size)
        };
        look().map_err(|error| Error::io("read", &self.path, error))
    }
}

impl Content for OpenFile {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let filled = self.fill_at(buffer, offset).map_err(|error| Error::io("read", &self.path, error))?;
        if filled < buffer.len() { Err(cut_short(&self.path)) } else { Ok(()) }
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

/// All lines of a file as it is now, or `None` if there is no such file.
pub(crate) fn open_segment(disk: &dyn Disk, path: &Path) -> Result<Option<Segment>> {
    let Some((file, stat)) = OpenFile::open(disk, path)? else { return Ok(None) };
    Segment::new(Arc::new(file), stat.id, stat.size).map(Some)
}

/// What stands for an archive that cannot be read: one line, which every answer reports under the archive's name.
pub(super) fn unread_archive(path: &Path, id: FileId) -> Segment {
    struct StandIn(PathBuf);

    impl Content for StandIn {
        fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
            let bytes = UNREAD_ARCHIVE.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
            buffer.copy_from_slice(bytes.ok_or_else(|| cut_short(&self.0))?);
            Ok(())
        }

        fn path(&self) -> Option<&Path> {
            Some(&self.0)
        }
    }

    let line = Segment::new(Arc::new(StandIn(path.to_owned())), id, UNREAD_ARCHIVE.len() as u64);
    line.expect("the line is in memory, and is not UTF-16")
}

/// An archive, which can be closed and is then opened again wherever it has been rotated to.
pub(super) struct Archive {
    log: LineFile,
    generation: Generation,
    path: PathBuf,
    open: Mutex<Option<Segment>>,
}

impl Archive {
    pub fn segment(log: &LineFile, generation: Generation, open: Segment) -> Segment {
        let path = generation.path();
        open.with_content(Arc::new(Self { log: log.clone(), generation, path, open: Mutex::new(Some(open.clone())) }))
    }

    fn opened(&self) -> Result<Segment> {
        let mut open = locked(&self.open);
        if open.is_none() {
            let mut generation = self.generation.clone();
            *open = self.log.open(&mut generation)?;
        }
        open.clone().ok_or_else(|| cut_short(&self.path))
    }
}

impl Content for Archive {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.opened()?.read(buffer, offset)
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn release(&self) {
        *locked(&self.open) = None;
    }
}
