//! Moving a full file aside, and making the next one.
//!
//! Archives move up by one, oldest first, and then the live file becomes `.1`. Nothing is deleted until that has
//! worked, so a rotation that fails, however often, costs no archive.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::LineFile;
use super::names::{Name, hidden_beside};
use crate::disk::{Access, Disk, Stat, folder_of, follow_links, give_to_folder_owner, if_present, uninterrupted};

/// When a log is moved aside, and how many such archives are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Rotation {
    /// The live file becomes `.1` once it is larger than this.
    pub bytes: u64,
    /// The most archives to keep. Without it, none is ever deleted.
    pub keep: Option<u64>,
}

/// Which archives a rotation moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    /// Those up to the first free number. A rotation that failed halfway left such a gap, and goes on from it.
    UpToGap,
    /// All that are kept, for readers that look at no others. A rotation that fails moves them back.
    AllKept,
}

/// One rename of a rotation.
struct Move {
    from: PathBuf,
    to: PathBuf,
    /// Whether the file is past `keep`, and is deleted once all moves are done.
    expires: bool,
}

impl LineFile {
    /// The caller holds the live file's lock. If the log's name is a link, its target is what is rotated.
    pub(super) fn rotate(&self, keep: Option<u64>, shift: Shift) -> io::Result<()> {
        let disk = &*self.context.disk;
        let live = follow_links(disk, &self.path)?;
        let moves = plan(disk, &live, keep.unwrap_or(u64::MAX), shift)?;
        for step in &moves {
            uninterrupted(|| disk.check_movable(&step.from))?;
        }
        for (done, step) in moves.iter().enumerate() {
            if let Err(error) = if_present(uninterrupted(|| disk.rename(&step.from, &step.to))) {
                if shift == Shift::AllKept {
                    undo(disk, &moves[..done]);
                }
                return Err(error);
            }
        }
        self.create_live()?;
        for step in moves.iter().filter(|step| step.expires) {
            if_present(uninterrupted(|| disk.remove(&step.to)))?;
        }
        Ok(())
    }

    /// Makes the live file unless somebody else just has. It takes after the archive that it follows, whoever makes it.
    pub(super) fn create_live(&self) -> io::Result<()> {
        let disk = &*self.context.disk;
        let live = follow_links(disk, &self.path)?;
        let archive = stat_of(disk, &Name::Numbered(1).path(&live))?;
        create_like(disk, &live, archive.and_then(|archive| archive.regular().ok()).as_ref())
    }
}

/// Makes a file unless it is there, with the mode and owner of another if there is one.
pub(super) fn create_like(disk: &dyn Disk, path: &Path, model: Option<&Stat>) -> io::Result<()> {
    // An archive may have been made read-only, but this file is to be written.
    let model = model.map(|model| Stat { mode: model.mode | 0o600, ..*model });
    let mode = model.map_or(0o666, |model| model.mode);
    let file = match uninterrupted(|| disk.open(path, Access::CreateNew { mode })) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
        created => created?,
    };
    match model {
        Some(model) => file.inherit(&model),
        None => give_to_folder_owner(disk, &*file, folder_of(path)),
    }
}

pub(super) fn stat_of(disk: &dyn Disk, path: &Path) -> io::Result<Option<Stat>> {
    if_present(uninterrupted(|| disk.stat(path)))
}

/// The renames, oldest file first.
fn plan(disk: &dyn Disk, live: &Path, keep: u64, shift: Shift) -> io::Result<Vec<Move>> {
    let mut moves = vec![Move { from: live.to_owned(), to: Name::Numbered(1).path(live), expires: keep == 0 }];
    for number in 1.. {
        let forms: &[fn(u64) -> Name] = match shift {
            Shift::UpToGap => &[Name::Numbered, Name::Compressed],
            Shift::AllKept if number <= keep => &[Name::Numbered],
            Shift::AllKept => break,
        };
        let count = moves.len();
        for form in forms {
            let from = form(number).path(live);
            let expires = number >= keep;
            let to = match shift {
                Shift::AllKept if expires => hidden_beside(live, "expired"),
                _ => form(number + 1).path(live),
            };
            if stat_of(disk, &from)?.is_some() {
                moves.push(Move { from, to, expires });
            }
        }
        if shift == Shift::UpToGap && moves.len() == count {
            break;
        }
    }
    moves.reverse();
    Ok(moves)
}

/// It stops at a move that cannot be undone, since the next would replace that file.
fn undo(disk: &dyn Disk, moves: &[Move]) {
    for step in moves.iter().rev() {
        if uninterrupted(|| disk.rename(&step.to, &step.from)).is_err() {
            return;
        }
    }
}
