//! The record of the files that prunes have replaced, by which a saved cursor finds its place.
//!
//! It is `.NAME.pruned` beside the live file, with one JSON entry on each line. A prune holds its lock throughout.

use std::io;
use std::path::PathBuf;

use runcore::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::lock::Locked;
use super::names::hidden_beside;
use super::rotate::{create_like, stat_of};
use super::{Archives, LineFile, open_segment};
use crate::backend::Relocation;
use crate::disk::{Access, folder_of, sync_dir, uninterrupted};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    /// Written before the file is replaced.
    Replaced(Box<Relocation>),
    /// The entry before this one never took effect.
    Abandoned {},
}

/// The right to replace a log's files.
pub(super) struct Journal {
    path: PathBuf,
    locked: Locked,
}

impl LineFile {
    fn journal_path(&self) -> Result<PathBuf> {
        Ok(hidden_beside(&self.target()?, "pruned"))
    }

    /// Oldest first. The last may be of a prune that has not replaced its file yet, or never will.
    pub(super) fn relocations(&self) -> Result<Vec<Relocation>> {
        let mut relocations = Vec::new();
        if self.archives == Archives::None {
            return Ok(relocations);
        }
        let Some(journal) = open_segment(&*self.context.disk, &self.journal_path()?)? else { return Ok(relocations) };
        let mut text = vec![0; (journal.end - journal.start) as usize];
        journal.read(&mut text, journal.start)?;
        // A torn line is of a prune that went no further.
        for entry in text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            match entry {
                Entry::Replaced(relocation) => relocations.push(*relocation),
                Entry::Abandoned {} => relocations.truncate(relocations.len().saturating_sub(1)),
            }
        }
        Ok(relocations)
    }
}

impl Journal {
    /// Takes the lock, and tidies up after a prune that was interrupted.
    pub fn lock(log: &LineFile) -> Result<Self> {
        let disk = &*log.context.disk;
        let path = log.journal_path()?;
        let lock = || -> io::Result<Locked> {
            create_like(disk, &path, stat_of(disk, &log.path)?.as_ref())?;
            sync_dir(disk, folder_of(&path))?;
            Locked::try_for(uninterrupted(|| disk.open(&path, Access::AppendExisting))?)
        };
        let locked = lock().map_err(|error| Error::io("lock", &path, error))?;
        if !locked.is_held() {
            return Err(Error::in_file(ErrorCode::Busy, &log.path, "another process is pruning it"));
        }
        let journal = Self { path, locked };
        // If the file that the last entry speaks of is still there, it was never replaced.
        if let Some(old_end) = log.relocations()?.last().map(Relocation::old_end)
            && let Some(mut file) = log.generations()?.into_iter().find(|file| file.id.is(old_end.file))
            && let Some(lines) = log.open(&mut file)?
            && old_end.fits(&lines)?
        {
            journal.append(&Entry::Abandoned {})?;
        }
        Ok(journal)
    }

    pub fn record(&self, relocation: Relocation) -> Result<()> {
        self.append(&Entry::Replaced(Box::new(relocation)))
    }

    fn append(&self, entry: &Entry) -> Result<()> {
        let file = &self.locked.file;
        let append = || {
            // The first line feed ends whatever an interrupted prune left.
            file.write_all(&[b"\n", &serde_json::to_vec(entry)?[..], b"\n"].concat())?;
            uninterrupted(|| file.sync())
        };
        append().map_err(|error| Error::io("append to", &self.path, error))
    }
}
