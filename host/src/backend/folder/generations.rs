//! The live file and its archives, `.1` being the newest. Reading never waits for a lock.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::{Error, Result};

use super::content::{Archive, OpenFile};
use super::{TRIES, open_segment};
use crate::Context;
use crate::backend::{Generation, Segment};
use crate::disk::{FileId, folder_of, if_present, uninterrupted, with_suffix};

/// Which archives a file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archives {
    None,
    UpTo(u64),
    Any,
}

#[derive(Clone)]
pub(crate) struct LineFile {
    pub context: Context,
    pub path: PathBuf,
    pub archives: Archives,
}

impl LineFile {
    /// A file that the caller names. A later change of the working folder does not move it.
    pub fn named(path: &Path, archives: Archives, context: Context) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Error::invalid(format!("file: {path:?}: {error}")))?;
        Ok(Self { context, path, archives })
    }

    pub(super) fn path_of(&self, number: u64) -> PathBuf {
        if number == 0 { self.path.clone() } else { with_suffix(&self.path, &format!(".{number}")) }
    }

    pub(super) fn id_at(&self, path: &Path) -> Result<Option<FileId>> {
        let stat = if_present(uninterrupted(|| self.context.disk.stat(path)));
        Ok(stat.map_err(|error| Error::io("read", path, error))?.map(|stat| stat.id))
    }

    fn names_in_folder(&self) -> Result<Vec<std::ffi::OsString>> {
        let folder = folder_of(&self.path);
        let names = if_present(uninterrupted(|| self.context.disk.list(folder)));
        Ok(names.map_err(|error| Error::io("list", folder, error))?.unwrap_or_default())
    }

    /// The numbers of the archives that the folder shows, highest first.
    fn listed_numbers(&self) -> Result<Vec<u64>> {
        let own = self.path.file_name().map(OsStr::as_encoded_bytes).unwrap_or_default();
        let number = |name: &OsStr| {
            let digits = name.as_encoded_bytes().strip_prefix(own)?.strip_prefix(b".")?;
            str::from_utf8(digits).ok()?.parse::<u32>().ok().map(u64::from)
        };
        let mut numbers: Vec<u64> = self.names_in_folder()?.iter().filter_map(|name| number(name)).collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    /// Every generation once, newest first, even while another process rotates them.
    ///
    /// A rotation moves files to higher numbers, oldest first, and the live file last. So a search upwards misses
    /// none, if it steps over the one gap, and the order holds as long as the live file has not moved.
    pub(super) fn generations(&self) -> Result<Vec<Generation>> {
        let id = |number| self.id_at(&self.path_of(number));
        let newest = || Ok::<_, Error>((id(0)?, if self.archives == Archives::None { None } else { id(1)? }));
        for _ in 0..TRIES {
            let before = newest()?;
            let (mut listed, highest) = match self.archives {
                Archives::None => (Vec::new(), 0),
                Archives::UpTo(highest) => ((1..=highest).rev().collect(), highest),
                Archives::Any => (self.listed_numbers()?, u64::MAX),
            };
            let (mut found, mut number, mut search_to) = (Vec::<Generation>::new(), 0, 2);
            while number <= highest {
                if let Some(id) = id(number)? {
                    search_to = number + 2;
                    found.extend(found.last().is_none_or(|last| !last.id.is(id)).then_some(Generation { number, id }));
                }
                number += 1;
                while number > search_to
                    && let Some(next) = listed.pop()
                {
                    (number, search_to) = (number.max(next), search_to.max(next + 1));
                }
                if number > search_to {
                    break;
                }
            }
            if before == newest()? {
                return Ok(found);
            }
        }
        Err(self.too_busy())
    }

    fn too_busy(&self) -> Error {
        Error::io("read", &self.path, io::Error::other("it is rotated faster than its archives can be listed"))
    }

    pub fn open_live(&self) -> Result<Option<Segment>> {
        open_segment(&*self.context.disk, &self.path)
    }

    /// Opens a generation wherever it has moved to since it was listed, and notes its number there, unless it is gone.
    pub(super) fn open(&self, generation: &mut Generation) -> Result<Option<Segment>> {
        for _ in 0..TRIES {
            let opened = open_segment(&*self.context.disk, &self.path_of(generation.number))?;
            if let Some(segment) = opened.filter(|segment| segment.id.is(generation.id)) {
                return Ok(Some(segment));
            }
            match self.generations()?.into_iter().find(|moved| moved.id.is(generation.id)) {
                Some(moved) => *generation = moved,
                None => return Ok(None),
            }
        }
        Err(self.too_busy())
    }

    /// Opens a file that was renamed within the folder, to a name that is no archive's.
    pub(super) fn open_renamed(&self, id: FileId) -> Result<Option<Segment>> {
        let mut paths = self.names_in_folder()?.into_iter().map(|name| folder_of(&self.path).join(name));
        let Some(path) = paths.find(|path| self.id_at(path).is_ok_and(|other| other.is_some_and(|other| other.is(id))))
        else {
            return Ok(None);
        };
        Ok(open_segment(&*self.context.disk, &path)?.filter(|segment| segment.id.is(id)))
    }

    /// The archives before a file, or all of them, newest first. Nothing is looked at until one is asked for.
    pub fn before(&self, newer: Option<FileId>) -> impl Iterator<Item = Result<Segment>> {
        let list = move || {
            let mut older = self.generations()?;
            match newer {
                Some(id) => {
                    _ = older.drain(..older.iter().position(|file| file.id.is(id)).map_or(older.len(), |at| at + 1))
                }
                None => older.retain(|file| file.number > 0),
            }
            Ok(older)
        };
        std::iter::once_with(list).flat_map(move |listed: Result<Vec<Generation>>| {
            let (older, failure) = listed.map_or_else(|error| (Vec::new(), Some(Err(error))), |older| (older, None));
            // The next archive has most likely moved as far as the last one, which spares a list for each.
            let mut moved_by = 0;
            failure.into_iter().chain(older.into_iter().map_while(move |listed| {
                let mut file = Generation { number: listed.number + moved_by, ..listed };
                let opened = self.open(&mut file);
                moved_by = file.number.saturating_sub(listed.number);
                Some(opened.transpose()?.map(|open| Archive::segment(self, file, open)))
            }))
        })
    }

    /// The live file or, just after a rotation, the newest archive. A torn line that may yet be completed is left out.
    pub(super) fn newest(&self) -> Result<Option<Segment>> {
        let Some((file, stat)) = OpenFile::open(&*self.context.disk, &self.path)? else {
            return self.before(None).next().transpose();
        };
        let file = Arc::new(file);
        let live = Segment::new(file.clone(), stat.id, stat.size)?;
        if live.is_unterminated()? && file.is_being_written(live.end)? {
            return live.whole_records().map(Some);
        }
        Ok(Some(live))
    }
}
