//! Finding the file that a follower is in, after any rotations, renames, copies and prunes.

use std::sync::Arc;

use runcore::Result;

use super::listing::Generation;
use super::names::Name;
use super::{Archives, LineFile, open_segment};
use crate::backend::cursor::Spot;
use crate::backend::relocation::{Moved, Search, may_have_rewritten_copy, relocate, successors};
use crate::backend::{Cursor, Segment, Tail, Whereabouts, again_if_cut, cut_short};
use crate::disk::{FileId, Kind};

impl LineFile {
    /// The place at the end of part of the newest file.
    pub fn cursor_after(&self, newest: &Segment) -> Result<Cursor> {
        let here = Spot::end_of(newest)?;
        let first_archive = self.id_at(&Name::Numbered(1).path(&self.path))?;
        // Usually the archive before it is only a last resort, and an identity with a birth time is enough.
        if here.has_witness() && first_archive.is_none_or(|id| id.born != 0 && !id.is(newest.id)) {
            return Ok(Cursor { here: Some(here), previous: first_archive.map(Spot::start_of) });
        }
        let previous = first_with_lines(self.before(Some(newest.id)))?;
        Ok(Cursor { here: Some(here), previous: previous.as_ref().map(Spot::end_of).transpose()? })
    }

    /// Whether one look at its name shows that the file has not grown. This takes the size on trust, until it changes.
    pub fn looks_idle(&self, tail: &Tail) -> bool {
        let Ok(stat) = self.context.disk.stat(&self.path) else { return true };
        let is_same = tail.cursor.here.is_some_and(|here| here.file.is(stat.id));
        stat.kind != Kind::File || (is_same && stat.size == tail.searched.max(tail.cursor.offset()))
    }

    /// See [`Lines::locate`](crate::backend::Lines::locate).
    pub(super) fn locate(&self, tail: &mut Tail, reset: &mut bool) -> Result<Option<Whereabouts>> {
        let found = match self.where_last_seen(tail)? {
            None => again_if_cut(|| Listed { log: self, files: self.generations()? }.locate(tail, reset))?,
            found => found,
        };
        self.unpacked.follow(found.as_ref().map_or_else(FileId::default, |found| found.file.id));
        Ok(found)
    }

    /// The follower's file, if it has not moved. That needs no list of the archives.
    fn where_last_seen(&self, tail: &Tail) -> Result<Option<Whereabouts>> {
        let Some(here) = tail.cursor.here else { return Ok(None) };
        if let Some(number) = tail.archive_number {
            return self.in_archive(number, here);
        }
        // The start of the live file stays where it is when its lines are copied to an archive and cut off.
        if !here.has_witness() && self.archives != Archives::None {
            return Ok(None);
        }
        match self.open_live()? {
            Some(file) if here.is_in(&file)? => Ok(Some(Whereabouts { file, next: None })),
            _ => Ok(None),
        }
    }

    fn in_archive(&self, number: u64, here: Spot) -> Result<Option<Whereabouts>> {
        let base: Arc<_> = self.target()?.into();
        let path = Name::Numbered(number).path(&base);
        let name = if number == 1 { Name::Live } else { Name::Numbered(number - 1) };
        let Some(file) = open_segment(&*self.context.disk, &path)? else { return Ok(None) };
        let Some(id) = self.id_at(&name.path(&base))? else { return Ok(None) };
        // Files only move up. So if it is there before and after that look, the two were neighbours.
        if !here.is_in(&file)? || !self.id_at(&path)?.is_some_and(|now| now.is(file.id)) {
            return Ok(None);
        }
        let next = start_of(&Generation { base, name, id }, Some(&file))?;
        Ok(Some(Whereabouts { file, next: Some(next) }))
    }

    /// The file that a spot is in, if that was renamed within the folder to a name that is no archive's.
    fn open_renamed(&self, spot: Spot) -> Result<Option<Segment>> {
        let target = self.target()?;
        for name in self.names_beside(&target)? {
            let path = target.with_file_name(name);
            let is_it =
                self.context.disk.stat(&path).is_ok_and(|stat| stat.id.is(spot.file) && stat.kind == Kind::File);
            if is_it
                && let Some(file) = open_segment(&*self.context.disk, &path)?
                && spot.is_in(&file)?
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}

fn archive_number(file: &Generation) -> Option<u64> {
    if let Name::Numbered(number) = file.name { Some(number) } else { None }
}

/// An empty archive, which logrotate makes by default, has no bytes to be recognised by.
fn first_with_lines(mut files: impl Iterator<Item = Result<Segment>>) -> Result<Option<Segment>> {
    files.find(|file| !file.as_ref().is_ok_and(Segment::is_empty)).transpose()
}

/// A follower at the start of a file.
fn start_of(file: &Generation, previous: Option<&Segment>) -> Result<Tail> {
    let cursor = Cursor { here: Some(Spot::start_of(file.id)), previous: previous.map(Spot::end_of).transpose()? };
    Ok(Tail { cursor, searched: 0, archive_number: archive_number(file) })
}

/// A log's files as they were listed, newest first. If one has gone since, it is [`cut_short`] and is listed again.
struct Listed<'a> {
    log: &'a LineFile,
    files: Vec<Generation>,
}

impl Listed<'_> {
    fn locate(&self, tail: &mut Tail, reset: &mut bool) -> Result<Option<Whereabouts>> {
        let Some(here) = tail.cursor.here else { return self.start_at(self.oldest(), tail) };
        // At the start of a file there are no bytes to search for, so there the previous archive says more.
        let own_file = match self.find(here)? {
            Some(Moved::BeforeAll) => return self.start_at(self.oldest(), tail),
            Some(Moved::To(file, offset)) if offset > 0 => return self.resume(file, offset, tail).map(Some),
            Some(Moved::To(file, _)) => self.position(file.id),
            None => None,
        };
        let previous = match tail.cursor.previous.map(|spot| self.find(spot)).transpose()?.flatten() {
            Some(Moved::BeforeAll) if !here.has_witness() => return self.start_at(self.oldest(), tail),
            Some(Moved::To(file, end)) if own_file.is_none() && self.is_joined(tail.cursor, &file, end)? => {
                tail.cursor.previous = None;
                return self.resume(file, end + here.offset, tail).map(Some);
            }
            // Nothing comes after the live file, so a follower that waited for its successor would never read again.
            Some(Moved::To(file, _)) => self.position(file.id).filter(|&position| !self.is_live(position)),
            Some(Moved::BeforeAll) | None => None,
        };
        let after_previous = self.next_with_lines(previous)?;
        let by_identity = own_file.or(self.position(here.file));
        if by_identity.is_none()
            && self.log.archives != Archives::None
            && let Some(file) = self.log.open_renamed(here)?
        {
            let next = after_previous.map(|position| self.start_of(position)).transpose()?;
            return Ok(Some(Whereabouts { file, next }));
        }

        // Either what it had read is gone, or it is at the start of a file. It goes on after the previous archive if it
        // knows which that is, and otherwise where an identity with a birth time says.
        let knows_previous = previous.is_some() || (!here.has_witness() && tail.cursor.previous.is_none());
        let relocations = self.log.relocations()?;
        let trusts_identity = here.file.born != 0 && !may_have_rewritten_copy(&relocations, here);
        let start = if knows_previous {
            after_previous
        } else if here.has_witness() {
            own_file.or(by_identity.filter(|_| trusts_identity)).or(after_previous)
        } else {
            // The oldest archives go first, so all that are left come after the lost one. An identity does not tell,
            // since the live file keeps it when it is copied and cut.
            self.next_with_lines(self.files.iter().position(|file| matches!(file.name, Name::Unread(_))))?
        };
        let follows_on = match tail.cursor.previous {
            _ if here.has_witness() => own_file.is_some(),
            // Without the previous archive, no file older than its own may have lines.
            Some(_) => previous.is_some() || start <= by_identity,
            // The first file of all has another identity if it was pruned, copied or compressed, or has been deleted.
            None => {
                by_identity.is_some()
                    || self.files.last().is_some_and(|oldest| archive_number(oldest).is_none())
                    || successors(&relocations, here.file).next().is_some()
            }
        };
        let found = self.start_at(start, tail)?;
        *reset |= found.is_some() && !follows_on;
        Ok(found)
    }

    /// Whether a cursor's lost file goes on from the `end` of its previous archive, as in a copy that joined the two.
    fn is_joined(&self, cursor: Cursor, archive: &Segment, end: u64) -> Result<bool> {
        let (Some(here), Some(previous)) = (cursor.here, cursor.previous) else { return Ok(false) };
        let goes_on = end < archive.end || self.position(archive.id).is_some_and(|position| self.is_live(position));
        Ok(previous.has_witness() && goes_on && here.fits_at(archive, end.saturating_add(here.offset))?)
    }

    fn is_live(&self, position: usize) -> bool {
        self.files[position].name == Name::Live
    }

    fn oldest(&self) -> Option<usize> {
        self.files.len().checked_sub(1)
    }

    /// The first file with lines after this one, or of all. If there is none, it is the newest.
    fn next_with_lines(&self, older: Option<usize>) -> Result<Option<usize>> {
        for position in (0..older.unwrap_or(self.files.len())).rev() {
            if position == 0 || !self.open(position)?.is_empty() {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn position(&self, id: FileId) -> Option<usize> {
        self.files.iter().position(|file| file.id.is(id))
    }

    fn open(&self, position: usize) -> Result<Segment> {
        let mut file = self.files[position].clone();
        self.log.open(&mut file)?.ok_or_else(|| cut_short(&file.path()))
    }

    /// Where a spot is: in its own file, in a copy, or in what a prune made of either.
    fn find(&self, spot: Spot) -> Result<Option<Moved>> {
        if let Some(file) = self.search(spot, Search::ByIdentity)? {
            return Ok(Some(Moved::To(file, spot.offset)));
        }
        if self.log.archives == Archives::None {
            return Ok(None);
        }
        relocate(&self.log.relocations()?, spot, &mut |spot, search| self.search(spot, search))
    }

    fn search(&self, spot: Spot, search: Search) -> Result<Option<Segment>> {
        for (position, file) in self.files.iter().enumerate() {
            let is_candidate = match search {
                _ if !spot.has_witness() => file.id.is(spot.file),
                // An overlay file system changes the birth time when it copies a file up.
                Search::ByIdentity => file.id.number == spot.file.number,
                Search::ByContent => true,
            };
            if is_candidate {
                let file = self.open(position)?;
                if spot.fits(&file)? {
                    return Ok(Some(file));
                }
            }
        }
        Ok(None)
    }

    fn start_of(&self, position: usize) -> Result<Tail> {
        let previous = first_with_lines((position + 1..self.files.len()).map(|older| self.open(older)))?;
        start_of(&self.files[position], previous.as_ref())
    }

    fn start_at(&self, position: Option<usize>, tail: &mut Tail) -> Result<Option<Whereabouts>> {
        let Some(position) = position else { return Ok(None) };
        let start = self.start_of(position)?;
        let found = self.whereabouts(position, self.open(position)?)?;
        if start.cursor != tail.cursor {
            *tail = start;
        }
        Ok(Some(found))
    }

    fn resume(&self, file: Segment, offset: u64, tail: &mut Tail) -> Result<Whereabouts> {
        let position = self.position(file.id).expect("it was opened from this listing");
        let here = Spot::at(&file, offset)?;
        let found = self.whereabouts(position, file)?;
        tail.move_to(here);
        tail.archive_number = archive_number(&self.files[position]);
        Ok(found)
    }

    fn whereabouts(&self, position: usize, file: Segment) -> Result<Whereabouts> {
        let next = position.checked_sub(1).map(|newer| start_of(&self.files[newer], Some(&file))).transpose()?;
        Ok(Whereabouts { file, next })
    }
}
