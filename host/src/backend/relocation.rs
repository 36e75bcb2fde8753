//! Keeping cursors valid when a segment is rewritten.

use runcore::Result;
use serde::{Deserialize, Serialize};

use super::cursor::Spot;
use super::{Cursor, Segment};
use crate::disk::FileId;

/// How many of an old segment's last lines are remembered. A follower is seldom further behind.
const REMEMBERED_LINES: usize = 128;

/// How many of the latest relocations are tried for a spot that none remembers. Each try may read every archive.
const MOST_GUESSES: usize = 16;

/// That one segment has taken the place of another, and how the offsets of the old one map to the new.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relocation {
    from: Cursor,
    to: Cursor,
    /// For each cut, how many bytes were kept since the last one, how many were removed, and how many were put in.
    steps: Vec<[u64; 3]>,
    /// The fingerprints of the spots after the old segment's last lines. They find a cursor from a file that this
    /// segment was a copy of.
    #[serde(default)]
    last_spots: Vec<u32>,
    /// The result of an earlier relocation that the old segment was a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    copy_of: Option<Cursor>,
}

impl Relocation {
    pub(super) fn new(old: &Segment, new: &Segment, steps: Vec<[u64; 3]>) -> Result<Self> {
        let mut last_spots = Vec::new();
        let mut end = Some(old.end);
        while let Some(offset) = end.filter(|&offset| offset > old.start && last_spots.len() < REMEMBERED_LINES) {
            last_spots.push(Spot::at(old, offset)?.fingerprint());
            end = old.part(old.start..offset - 1).line_end()?;
        }
        Ok(Self { from: Spot::end_of(old)?.into(), to: Spot::end_of(new)?.into(), steps, last_spots, copy_of: None })
    }

    /// Joins it to the earlier relocations, if the result of one was copied or compressed to make the old segment.
    pub(super) fn link_to(&mut self, earlier: &[Self], old: &Segment) -> Result<()> {
        for end in earlier.iter().rev().map(Self::new_end).filter(|end| end.has_witness()) {
            if end.fits(old)? {
                self.copy_of = (!end.file.is(old.id)).then(|| end.into());
                break;
            }
        }
        Ok(())
    }

    /// Whether the old segment was this file, or a copy of it.
    fn replaced(&self, file: FileId) -> bool {
        self.old_end().file.is(file) || self.copy_of.and_then(|end| end.here).is_some_and(|end| end.file.is(file))
    }

    /// Whether a spot was after one of the old segment's last lines.
    fn remembers(&self, spot: Spot) -> bool {
        self.last_spots.contains(&spot.fingerprint())
    }

    fn may_have_moved(&self, spot: Spot) -> bool {
        self.replaced(spot.file) || self.remembers(spot)
    }

    /// The end of the old segment.
    pub(super) fn old_end(&self) -> Spot {
        self.from.here.unwrap_or_default()
    }

    /// The end of the new one, when it was made.
    pub(super) fn new_end(&self) -> Spot {
        self.to.here.unwrap_or_default()
    }

    /// An offset within what was removed maps to the next byte that was kept.
    fn map(&self, offset: u64) -> u64 {
        let mut rest = offset;
        let mut mapped = 0_u64;
        for &[kept, removed, inserted] in &self.steps {
            if rest <= kept {
                break;
            }
            rest = (rest - kept).saturating_sub(removed);
            mapped = mapped.saturating_add(kept).saturating_add(inserted);
        }
        mapped.saturating_add(rest)
    }
}

/// The segments that have taken one another's place since the one at `first` was replaced, oldest first.
fn chain(relocations: &[Relocation], first: usize) -> impl Iterator<Item = &Relocation> {
    let mut file = relocations[first].old_end().file;
    relocations[first..].iter().filter(move |relocation| {
        let is_next = relocation.replaced(file);
        if is_next {
            file = relocation.new_end().file;
        }
        is_next
    })
}

/// The end of every segment that has stood in for this one, oldest first.
pub(super) fn successors(relocations: &[Relocation], file: FileId) -> impl Iterator<Item = Spot> {
    let first = relocations.iter().rposition(|relocation| relocation.old_end().file.is(file));
    first.into_iter().flat_map(|first| chain(relocations, first)).map(Relocation::new_end)
}

/// Whether every line of the segment that a spot was in has been removed.
pub(super) fn was_emptied(relocations: &[Relocation], spot: Spot) -> bool {
    let first = relocations.iter().rposition(|relocation| relocation.may_have_moved(spot));
    first.and_then(|first| chain(relocations, first).last()).is_some_and(|last| last.new_end().offset == 0)
}

/// How hard to look for the segment that a spot is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Search {
    /// Only the very file counts.
    ByIdentity,
    /// So does a copy of it.
    ByContent,
}

/// The segment and offset of a spot whose file is gone: in a copy of that file, or in what a rewrite made of either.
/// `find` looks among today's segments.
pub(super) fn relocate(
    relocations: &[Relocation],
    spot: Spot,
    find: &mut dyn FnMut(Spot, Search) -> Result<Option<Segment>>,
) -> Result<Option<(Segment, u64)>> {
    // An identity alone counts last, since a file keeps it when it is cut, and a new file may be given it.
    let mut by_identity = None;
    for first in (0..relocations.len()).filter(|&index| relocations[index].may_have_moved(spot)) {
        let Some((segment, offset)) = follow(chain(relocations, first), spot.offset, find)? else { continue };
        if relocations[first].remembers(spot) || spot.fits_at(&segment, offset)? {
            return Ok(Some((segment, offset)));
        }
        by_identity.get_or_insert((segment, offset));
    }
    if let Some(copy) = find(spot, Search::ByContent)? {
        return Ok(Some((copy, spot.offset)));
    }
    Ok(relocate_by_witness(relocations, spot, find)?.or(by_identity))
}

/// The same for a spot far from the end of a file that was copied before it was rewritten. Only the witness can tell
/// which relocation moved it.
fn relocate_by_witness(
    relocations: &[Relocation],
    spot: Spot,
    find: &mut dyn FnMut(Spot, Search) -> Result<Option<Segment>>,
) -> Result<Option<(Segment, u64)>> {
    let may_have_held = |&index: &usize| spot.has_witness() && spot.offset <= relocations[index].old_end().offset;
    for first in (0..relocations.len()).rev().filter(may_have_held).take(MOST_GUESSES) {
        if let Some((segment, offset)) = follow(chain(relocations, first), spot.offset, find)?
            && spot.fits_at(&segment, offset)?
        {
            return Ok(Some((segment, offset)));
        }
    }
    Ok(None)
}

/// Maps an offset through a chain, up to the first of its segments that is still there.
fn follow<'a>(
    chain: impl Iterator<Item = &'a Relocation>,
    mut offset: u64,
    find: &mut dyn FnMut(Spot, Search) -> Result<Option<Segment>>,
) -> Result<Option<(Segment, u64)>> {
    let mut chain = chain.peekable();
    while let Some(step) = chain.next() {
        offset = step.map(offset);
        let search = if chain.peek().is_some() { Search::ByIdentity } else { Search::ByContent };
        if let Some(segment) = find(step.new_end(), search)? {
            // The last lines may not have been carried over yet.
            let offset = offset.min(segment.end);
            return Ok(Some((segment, offset)));
        }
    }
    Ok(None)
}
