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
    /// Whether the old segment had the identity of an earlier result, but had been cut and filled again since.
    #[serde(default)]
    was_refilled: bool,
    /// The end of the nearest older segment that has lines left, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) older_end: Option<Cursor>,
}

/// Where a spot is now.
pub(super) enum Moved {
    /// At this offset of this segment.
    To(Segment, u64),
    /// Every line before it has been removed, so whatever is there comes after it.
    BeforeAll,
}

impl Relocation {
    pub(super) fn new(old: &Segment, new: &Segment, steps: Vec<[u64; 3]>) -> Result<Self> {
        let mut last_spots = Vec::new();
        let mut end = Some(old.end);
        while let Some(offset) = end.filter(|&offset| offset > old.start && last_spots.len() < REMEMBERED_LINES) {
            last_spots.push(Spot::at(old, offset)?.fingerprint());
            end = old.part(old.start..offset - 1).line_end()?;
        }
        let from = Spot::end_of(old)?.into();
        let to = Spot::end_of(new)?.into();
        Ok(Self { from, to, steps, last_spots, copy_of: None, was_refilled: false, older_end: None })
    }

    /// Finds out by content which result of the earlier relocations the old segment continues.
    pub(super) fn link_to(&mut self, earlier: &[Self], old: &Segment) -> Result<()> {
        for end in earlier.iter().rev().map(Self::new_end).filter(|end| end.has_witness()) {
            let is_same_file = end.file.is(old.id);
            if end.fits(old)? {
                self.copy_of = (!is_same_file).then(|| end.into());
                break;
            }
            self.was_refilled |= is_same_file;
        }
        Ok(())
    }

    fn is_of_copy(&self, file: FileId) -> bool {
        self.copy_of.and_then(|end| end.here).is_some_and(|end| end.file.is(file))
    }

    /// Whether the old segment was this file, or a copy of it.
    fn replaced(&self, file: FileId) -> bool {
        self.old_end().file.is(file) || self.is_of_copy(file)
    }

    /// Whether the old segment started with the lines that an earlier relocation left in this file.
    fn continues(&self, file: FileId) -> bool {
        (self.old_end().file.is(file) && !self.was_refilled) || self.is_of_copy(file)
    }

    /// Whether a spot was after one of the old segment's last lines.
    fn remembers(&self, spot: Spot) -> bool {
        self.last_spots.contains(&spot.fingerprint())
    }

    /// The end of the old segment.
    pub(super) fn old_end(&self) -> Spot {
        self.from.here.unwrap_or_default()
    }

    /// The end of the new one, when it was made.
    pub(super) fn new_end(&self) -> Spot {
        self.to.here.unwrap_or_default()
    }

    /// An offset within what was removed maps to what was put in its place, or else to the next byte that was kept.
    fn map(&self, offset: u64) -> u64 {
        let mut rest = offset;
        let mut mapped = 0_u64;
        for &[kept, removed, inserted] in &self.steps {
            if rest <= kept {
                break;
            }
            mapped = mapped.saturating_add(kept);
            let Some(after_cut) = (rest - kept).checked_sub(removed) else { return mapped };
            rest = after_cut;
            mapped = mapped.saturating_add(inserted);
        }
        mapped.saturating_add(rest)
    }
}

/// The relocations that one segment has gone through, from the one at `first` on, each with its index.
fn chain(relocations: &[Relocation], first: usize) -> impl Iterator<Item = (usize, &Relocation)> {
    let mut file = FileId::default();
    relocations.iter().enumerate().skip(first).filter(move |&(index, relocation)| {
        let is_next = index == first || relocation.continues(file);
        if is_next {
            file = relocation.new_end().file;
        }
        is_next
    })
}

/// The end of every segment that has stood in for this one, oldest first.
pub(super) fn successors(relocations: &[Relocation], file: FileId) -> impl Iterator<Item = Spot> {
    let first = relocations.iter().rposition(|relocation| relocation.old_end().file.is(file));
    first.into_iter().flat_map(|first| chain(relocations, first)).map(|(_, relocation)| relocation.new_end())
}

/// Whether one of these may have rewritten a copy of a spot's file, such as `copytruncate` makes. The file's identity
/// then says nothing, since it may have been cut and filled again.
pub(super) fn may_have_rewritten_copy(relocations: &[Relocation], spot: Spot) -> bool {
    let is_result = |file: FileId| relocations.iter().any(|relocation| relocation.new_end().file.is(file));
    let is_newer = |file: FileId| file.born > spot.file.born;
    let is_possible_copy = |end: Spot| end.offset >= spot.offset && is_newer(end.file) && !is_result(end.file);
    spot.has_witness() && relocations.iter().map(Relocation::old_end).any(is_possible_copy)
}

/// How hard to look for the segment that a spot is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Search {
    /// Only the very file counts.
    ByIdentity,
    /// So does a copy of it.
    ByContent,
}

/// Looks among today's segments for the one that a spot is in.
type Find<'a> = &'a mut dyn FnMut(Spot, Search) -> Result<Option<Segment>>;

/// Finds a spot whose file is gone: in a copy of that file, or in what a rewrite made of either.
pub(super) fn relocate(relocations: &[Relocation], spot: Spot, find: Find) -> Result<Option<Moved>> {
    if let Some(copy) = find(spot, Search::ByContent)? {
        return Ok(Some(Moved::To(copy, spot.offset)));
    }
    if let Some(first) = relocations.iter().rposition(|relocation| relocation.remembers(spot)) {
        return follow(relocations, first, spot, find);
    }
    // An identity counts only after the witness, since a file keeps it when it is cut, and a new file may be given it.
    let has_identity = |&index: &usize| relocations[index].replaced(spot.file);
    let is_long_enough = |&index: &usize| spot.has_witness() && spot.offset <= relocations[index].old_end().offset;
    let by_identity = (0..relocations.len()).filter(has_identity);
    let guesses = (0..relocations.len()).rev().filter(is_long_enough).take(MOST_GUESSES);
    let mut likeliest = None;
    for first in by_identity.chain(guesses) {
        let moved = follow(relocations, first, spot, find)?;
        if let Some(Moved::To(segment, offset)) = &moved
            && spot.fits_at(segment, *offset)?
        {
            return Ok(moved);
        }
        // A place within a line shows that the file had been cut or edited since the spot was taken.
        let is_within_line = match &moved {
            Some(Moved::To(segment, offset)) => segment.is_within_line(*offset)?,
            Some(Moved::BeforeAll) | None => false,
        };
        let is_trusted =
            has_identity(&first) && !is_within_line && !may_have_rewritten_copy(&relocations[..first], spot);
        likeliest = likeliest.or(moved.filter(|_| is_trusted));
    }
    Ok(likeliest)
}

/// Maps a spot through a chain, up to the first of its segments that is still there.
fn follow(relocations: &[Relocation], first: usize, spot: Spot, find: Find) -> Result<Option<Moved>> {
    let mut offset = spot.offset;
    let mut chain = chain(relocations, first).peekable();
    while let Some((index, step)) = chain.next() {
        offset = step.map(offset);
        // The start of a segment has no witness to find it by, but the end of the one before is the same place.
        if spot.has_witness() && offset == 0 {
            let Some(older_end) = step.older_end.and_then(|end| end.here) else { return Ok(Some(Moved::BeforeAll)) };
            if let Some(moved) = relocate(&relocations[index + 1..], older_end, find)? {
                return Ok(Some(moved));
            }
        }
        let search = if chain.peek().is_some() { Search::ByIdentity } else { Search::ByContent };
        if let Some(segment) = find(step.new_end(), search)? {
            // The last lines may not have been carried over yet.
            let offset = offset.min(segment.end);
            return Ok(Some(Moved::To(segment, offset)));
        }
    }
    Ok(None)
}
