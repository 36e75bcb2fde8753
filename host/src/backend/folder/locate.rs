//! Finding the file that a follower is in, after any rotations and renames.

use runcore::Result;

use super::{Archives, LineFile, open_segment};
use crate::backend::{Cursor, Generation, Segment, Tail, Whereabouts};
use crate::disk::{FileId, Kind};

impl LineFile {
    /// The place at the end of part of the newest file.
    pub fn cursor_after(&self, newest: &Segment) -> Result<Cursor> {
        let previous = match self.id_at(&self.path_of(1))? {
            Some(id) if id.is(newest.id) => self.id_at(&self.path_of(2))?.filter(|id| !id.is(newest.id)),
            other => other,
        };
        Cursor::start_of(newest.id, previous).moved_to(newest.end, newest)
    }

    /// Whether one look at its name shows that the file has not grown. This takes the size on trust, until it changes.
    pub fn looks_idle(&self, tail: &Tail) -> bool {
        let Ok(stat) = self.context.disk.stat(&self.path) else { return true };
        let is_same = tail.cursor.file.is_some_and(|id| id.is(stat.id));
        stat.kind != Kind::File || (is_same && stat.size == tail.searched.max(tail.cursor.offset))
    }

    /// A file with the one after it, if it is still the archive with this number. That needs no list of them all.
    fn archive_at(&self, number: u64, id: FileId) -> Result<Option<Whereabouts>> {
        let Some(newer) = number.checked_sub(1) else { return Ok(None) };
        let path = self.path_of(number);
        let file = open_segment(&*self.context.disk, &path)?.filter(|file| file.id.is(id));
        let next = self.id_at(&self.path_of(newer))?.map(|id| Generation { number: newer, id });
        // Files only move up. So if it is there before and after that look, the two were neighbours.
        let has_stayed = self.id_at(&path)?.is_some_and(|now| now.is(id));
        Ok(file.filter(|_| has_stayed && next.is_some()).map(|file| Whereabouts { file, next }))
    }

    /// See [`Lines::locate`](crate::backend::Lines::locate).
    pub(super) fn locate(&self, tail: &mut Tail, reset: &mut bool) -> Result<Option<Whereabouts>> {
        loop {
            let Cursor { file: own, previous, .. } = tail.cursor;
            if let Some(own) = own
                && let Some(found) = self.archive_at(tail.number, own)?
            {
                return Ok(Some(found));
            }
            if let Some(file) = self.open_live()?.filter(|live| own.is_some_and(|own| own.is(live.id))) {
                return Ok(Some(Whereabouts { file, next: None }));
            }
            let generations = self.generations()?;
            let position = |id: Option<FileId>| generations.iter().position(|file| id.is_some_and(|id| id.is(file.id)));
            let newer_than = |position: usize| position.checked_sub(1).map(|newer| generations[newer]);
            if let Some(position) = position(own) {
                let mut own = generations[position];
                let Some(file) = self.open(&mut own)? else { continue };
                tail.number = own.number;
                return Ok(Some(Whereabouts { file, next: newer_than(position) }));
            }
            let next = newer_than(position(previous).unwrap_or(generations.len()));
            if let Some(own) = own.filter(|_| self.archives != Archives::None)
                && let Some(file) = self.open_renamed(own)?
            {
                return Ok(Some(Whereabouts { file, next }));
            }
            let Some(next) = next else { return Ok(None) };
            *reset |= own.is_some();
            *tail = Tail::start_of(next, previous);
        }
    }
}
