//! Taking lines out of a log's files while other processes append to them, rotate them and follow them.
//!
//! Each file, oldest first, is copied to a draft without those lines, and the [journal](super::journal) notes how its
//! offsets have moved. Only then is the appenders' lock taken, for as long as it takes to carry over what they have
//! added meanwhile and to rename the draft. An appender that was waiting finds another file under the name, as after a
//! rotation.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use runcore::{Error, ErrorCode, Result};

use super::content::OpenFile;
use super::journal::Journal;
use super::listing::Generation;
use super::lock::{Locked, Patience};
use super::names::{Name, hidden_beside};
use super::rotate::create_like;
use super::{Appender, LineFile, open_segment};
use crate::backend::cursor::Spot;
use crate::backend::rewrite::copy;
use crate::backend::{Cursor, Cuts, Editor, Segment};
use crate::disk::{Access, File, Stat, folder_of, follow_links, if_present, sync_dir, uninterrupted};

/// How often in a row a draft catches up with a file that keeps growing.
const CATCH_UPS: usize = 3;

impl Appender {
    /// See [`Lines::rewrite`](crate::backend::Lines::rewrite).
    pub(super) fn rewrite(&self, editor: &mut dyn Editor) -> Result<()> {
        let log = &self.file;
        let journal = Journal::lock(log)?;
        let leftover = draft_path(log)?;
        if_present(uninterrupted(|| log.context.disk.remove(&leftover)))
            .map_err(|error| Error::io("remove", &leftover, error))?;
        let mut older_end = None;
        for mut generation in log.generations()?.into_iter().rev() {
            let Some(lines) = log.open(&mut generation)? else { continue };
            let lines = if generation.name == Name::Live { lines.whole_records()? } else { lines };
            let cuts = Cuts::find(&lines, editor)?;
            if cuts.is_empty() {
                if !lines.is_empty() && !lines.is_unread_archive()? {
                    older_end = Some(Spot::end_of(&lines)?);
                }
                continue;
            }
            editor.before_commit()?;
            let original = Original::open(log, generation, lines)?;
            let mut draft = Draft::write(log, &original, &cuts)?;
            let mut relocation = cuts.relocation(&original.lines, &draft.lines(&original)?)?;
            relocation.link_to(&log.relocations()?, &original.lines)?;
            relocation.older_end = older_end.map(Cursor::from);
            older_end = Some(relocation.new_end()).filter(|end| end.has_witness()).or(older_end);
            journal.record(relocation)?;
            self.replace(&original, &mut draft)?;
        }
        self.remove_empty_archives()
    }

    /// Keeps appenders and rotations away.
    fn exclude_writers(&self) -> Result<Locked> {
        let path = &self.file.path;
        let (live, _) = self.lock_live(Patience::Rewrite).map_err(|error| Error::io("lock", path, error))?;
        if !live.is_held() {
            return Err(Error::in_file(ErrorCode::LockTimeout, path, "gave up waiting for this file's lock"));
        }
        Ok(live)
    }

    fn replace(&self, original: &Original, draft: &mut Draft) -> Result<()> {
        let log = &self.file;
        let disk = &*log.context.disk;
        draft.catch_up(original)?;
        let _live = self.exclude_writers()?;
        draft.catch_up(original)?;

        let mut generation = original.generation.clone();
        let Some(present) = log.open(&mut generation)? else { return Err(changed(&generation)) };
        if !Spot::end_of(&original.lines)?.fits(&present)? || present.end < draft.copied_to {
            return Err(changed(&generation));
        }
        let path = generation.path();
        let failed = |error| Error::io("replace", &path, error);
        let target = follow_links(disk, &path).map_err(failed)?;
        uninterrupted(|| disk.rename(&draft.path, &target)).map_err(failed)?;
        draft.is_in_place = true;
        let synced = sync_dir(disk, folder_of(&target)).map_err(failed);
        // A program that takes no lock, or has given up on it, may have had the old file open.
        draft.catch_up(original)?;
        synced
    }

    /// Only the oldest go, so that the numbers have no gap.
    fn remove_empty_archives(&self) -> Result<()> {
        let log = &self.file;
        let mut lock = None;
        let is_archive = |file: &Generation| !matches!(file.name, Name::Live | Name::Unread(_));
        for mut archive in log.generations()?.into_iter().rev().filter(is_archive) {
            if log.open(&mut archive)?.is_none_or(|lines| lines.end > 0) {
                break;
            }
            if lock.is_none() {
                lock = Some(self.exclude_writers()?);
            }
            // It may have been rotated before the lock was had.
            if log.open(&mut archive)?.is_some() {
                let path = archive.path();
                uninterrupted(|| log.context.disk.remove(&path)).map_err(|error| Error::io("remove", &path, error))?;
            }
        }
        Ok(())
    }
}

fn changed(file: &Generation) -> Error {
    let cause = io::Error::other("another program has cut, replaced or removed it meanwhile");
    Error::io("prune", &file.path(), cause)
}

/// A file that is being replaced.
struct Original {
    generation: Generation,
    /// The part of it that the editor has seen.
    lines: Segment,
    /// It stays open, so that what is added to it can be read even after it has lost its name.
    file: Arc<OpenFile>,
    stat: Stat,
}

impl Original {
    /// Opens a file that the editor has seen again, wherever it has been rotated to.
    fn open(log: &LineFile, mut generation: Generation, lines: Segment) -> Result<Self> {
        while log.open(&mut generation)?.is_some() {
            let opened = OpenFile::open(&*log.context.disk, &generation.path())?;
            if let Some((file, stat)) = opened.filter(|(_, stat)| stat.id.is(lines.id)) {
                return Ok(Self { generation, lines, file: Arc::new(file), stat });
            }
        }
        Err(changed(&generation))
    }
}

/// The file that is to take an original's place. If it never does, it is removed.
struct Draft<'a> {
    log: &'a LineFile,
    path: PathBuf,
    /// Its lock keeps appenders out until it is complete, also once it has the log's name.
    locked: Locked,
    /// How much of the original it covers.
    copied_to: u64,
    is_in_place: bool,
}

impl<'a> Draft<'a> {
    fn write(log: &'a LineFile, original: &Original, cuts: &Cuts) -> Result<Self> {
        let disk = &*log.context.disk;
        let path = draft_path(log)?;
        let failed = |error| Error::io("write", &path, error);
        let locked = create_like(disk, &path, Some(&original.stat))
            .and_then(|()| uninterrupted(|| disk.open(&path, Access::AppendExisting)))
            .and_then(Locked::try_for);
        let locked = locked.inspect_err(|_| discard(log, &path)).map_err(failed)?;
        let draft = Self { log, path: path.clone(), locked, copied_to: original.lines.end, is_in_place: false };

        let mut out = BufWriter::with_capacity(256 << 10, Appending(&*draft.locked.file));
        if original.generation.name.is_gzip() {
            let mut packer = GzEncoder::new(&mut out, Compression::default());
            cuts.apply(&original.lines, &mut |bytes| packer.write_all(bytes).map_err(failed))?;
            packer.finish().map_err(failed)?;
        } else {
            cuts.apply(&original.lines, &mut |bytes| out.write_all(bytes).map_err(failed))?;
        }
        out.flush().map_err(failed)?;
        drop(out);
        uninterrupted(|| draft.locked.file.sync()).map_err(failed)?;
        Ok(draft)
    }

    fn lines(&self, original: &Original) -> Result<Segment> {
        let disk = &*self.log.context.disk;
        let lines = match original.generation.name.is_gzip() {
            true => self.log.unpacked.open(disk, &self.path)?,
            false => open_segment(disk, &self.path)?,
        };
        lines.ok_or_else(|| changed(&original.generation))
    }

    /// Adds what has been appended to the original since, durably.
    fn catch_up(&mut self, original: &Original) -> Result<()> {
        if original.generation.name.is_gzip() {
            return Ok(());
        }
        let failed = |error| Error::io("write", &self.path, error);
        let draft = &self.locked.file;
        for _ in 0..CATCH_UPS {
            let stat = uninterrupted(|| original.file.file.stat());
            let size = stat.map_err(|error| Error::io("read", &original.file.path, error))?.size;
            if size <= self.copied_to {
                break;
            }
            let grown = original.lines.with_content(original.file.clone());
            copy(&grown, self.copied_to..size, &mut |bytes| draft.write_all(bytes).map_err(failed))?;
            uninterrupted(|| draft.sync()).map_err(failed)?;
            self.copied_to = size;
        }
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_in_place {
            discard(self.log, &self.path);
        }
    }
}

/// There is one draft at a time, under the journal's lock.
fn draft_path(log: &LineFile) -> Result<PathBuf> {
    Ok(hidden_beside(&log.target()?, "draft"))
}

/// If this fails, the next prune removes it.
fn discard(log: &LineFile, draft: &Path) {
    let _ = uninterrupted(|| log.context.disk.remove(draft));
}

struct Appending<'a>(&'a dyn File);

impl Write for Appending<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
