//! Opening a log's live file and its archives. Reading never waits for a lock.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::{Error, Result};

use super::content::{Archive, OpenFile, unread_archive};
use super::gzip::Unpacked;
use super::listing::Generation;
use super::names::Name;
use super::{TRIES, open_segment};
use crate::Context;
use crate::backend::Segment;
use crate::backend::cursor::{Spot, WITNESS_BYTES};
use crate::backend::relocation::successors;
use crate::disk::FileId;

/// Which archives a file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archives {
    None,
    /// `.1` and so on, up to this number.
    UpTo(u64),
    /// Any number of them, and what logrotate makes.
    Any,
}

/// A file of lines, with its archives.
#[derive(Clone)]
pub(crate) struct LineFile {
    pub context: Context,
    pub path: PathBuf,
    pub archives: Archives,
    pub(super) unpacked: Arc<Unpacked>,
}

impl LineFile {
    pub fn new(path: PathBuf, archives: Archives, context: Context) -> Self {
        Self { context, path, archives, unpacked: Arc::default() }
    }

    /// A file that the caller names. A later change of the working folder does not move it.
    pub fn named(path: &Path, archives: Archives, context: Context) -> Result<Self> {
        crate::backend::refuse_url(path)?;
        let path = std::path::absolute(path).map_err(|error| Error::invalid(format!("file: {path:?}: {error}")))?;
        Ok(Self::new(path, archives, context))
    }

    pub(super) fn too_busy(&self) -> Error {
        Error::io("read", &self.path, io::Error::other("it is rotated faster than its archives can be listed"))
    }

    pub fn open_live(&self) -> Result<Option<Segment>> {
        open_segment(&*self.context.disk, &self.path)
    }

    /// The lines of whatever has a generation's name now.
    fn open_by_name(&self, generation: &Generation) -> Result<Option<Segment>> {
        let disk = &*self.context.disk;
        let path = generation.path();
        let lines = match &generation.name {
            Name::Live => self.open_live()?,
            Name::Unread(_) => self.id_at(&path)?.map(|id| unread_archive(&path, id)),
            name if name.is_gzip() => self.unpacked.open(disk, &path)?,
            _ => open_segment(disk, &path)?,
        };
        match lines {
            Some(lines) if matches!(generation.name, Name::Dated(_)) && self.is_backup(&lines)? => {
                Ok(Some(unread_archive(&path, lines.id)))
            }
            lines => Ok(lines),
        }
    }

    /// Whether a file starts as the live one does. People give their backups dated names too.
    fn is_backup(&self, lines: &Segment) -> Result<bool> {
        let start = Spot::at(lines, lines.end.min(WITNESS_BYTES as u64))?;
        let Some(live) = self.open_live()?.filter(|live| !live.id.is(lines.id)) else { return Ok(false) };
        Ok(!lines.is_empty() && start.fits(&live)?)
    }

    /// Opens a generation wherever it has moved to since it was listed, and notes its name there, unless it is gone.
    pub(super) fn open(&self, generation: &mut Generation) -> Result<Option<Segment>> {
        for _ in 0..TRIES {
            if let Some(segment) = self.open_by_name(generation)?.filter(|segment| segment.id.is(generation.id)) {
                return Ok(Some(segment));
            }
            match self.generations()?.into_iter().find(|moved| moved.id.is(generation.id)) {
                Some(moved) => *generation = moved,
                None => return Ok(None),
            }
        }
        Err(self.too_busy())
    }

    /// Where a file is in a listing, or else the one that a prune has put in its place.
    fn position_of(&self, id: FileId, listing: &[Generation]) -> Result<Option<usize>> {
        let position = |id: FileId| listing.iter().position(|file| file.id.is(id));
        match position(id) {
            None => Ok(successors(&self.relocations()?, id).find_map(|end| position(end.file))),
            found => Ok(found),
        }
    }

    /// The same as [`LineFile::open`], but it also takes what has replaced the file: a pruned or compressed copy.
    fn open_or_successor(&self, generation: &mut Generation) -> Result<Option<Segment>> {
        for _ in 0..TRIES {
            if let Some(segment) = self.open(generation)? {
                return Ok(Some(segment));
            }
            let listing = self.generations()?;
            let [_plain, gzip] = generation.name.plain_and_gzip();
            let compressed = listing.iter().position(|file| file.name == gzip && generation.name != gzip);
            match self.position_of(generation.id, &listing)?.or(compressed) {
                Some(position) => *generation = listing[position].clone(),
                None => return Ok(None),
            }
        }
        Err(self.too_busy())
    }

    /// The generations before a file, or all archives.
    pub(super) fn older_than(&self, newer: Option<FileId>) -> Result<Vec<Generation>> {
        let mut listing = self.generations()?;
        let Some(newer) = newer else {
            listing.retain(|file| file.name != Name::Live);
            return Ok(listing);
        };
        Ok(self.position_of(newer, &listing)?.map_or_else(Vec::new, |position| listing.split_off(position + 1)))
    }

    /// The archives before a file, or all of them, newest first. Nothing is looked at until one is asked for.
    pub fn before(&self, newer: Option<FileId>) -> impl Iterator<Item = Result<Segment>> {
        let mut older = None;
        // The next archive has most likely moved as far as the last one, which spares a list for each.
        let mut moved_by = 0;
        let mut next = move || -> Result<Option<Segment>> {
            if older.is_none() {
                // Should the listing fail, that is the last item.
                older = Some(Vec::new().into_iter());
                older = Some(self.older_than(newer)?.into_iter());
            }
            let Some(listed) = older.as_mut().and_then(Iterator::next) else { return Ok(None) };
            let mut file = Generation { name: listed.name.rotated(moved_by), ..listed.clone() };
            let opened = self.open_or_successor(&mut file)?;
            moved_by = file.name.number().unwrap_or(0).saturating_sub(listed.name.number().unwrap_or(0));
            Ok(opened.map(|lines| Archive::segment(self, file, lines)))
        };
        std::iter::from_fn(move || next().transpose()).fuse()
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
