//! What every backend needs to take lines out of a segment, and to keep the cursors in it valid.

use std::ops::Range;

use runcore::Result;
use runcore::json::Chunk;
use runcore::prune::Splice;
use serde::{Deserialize, Serialize};

use super::cursor::Spot;
use super::{Cursor, Segment};
use crate::disk::FileId;

const BLOCK_BYTES: usize = 256 << 10;

/// Says which lines a [rewrite](super::Lines::rewrite) removes or replaces.
pub trait Editor {
    /// The changes to the next block, in order. Blocks come oldest first.
    fn edit(&mut self, block: Chunk) -> Result<Vec<Splice>>;

    /// Called before the changes so far take effect. If it fails, they do not.
    fn before_commit(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The changes to one segment.
#[derive(Debug, Default)]
pub struct Cuts(Vec<Cut>);

#[derive(Debug)]
struct Cut {
    range: Range<u64>,
    replacement: Vec<u8>,
}

impl Cuts {
    /// Shows each block of a segment to an editor.
    pub fn find(lines: &Segment, editor: &mut dyn Editor) -> Result<Self> {
        let mut cuts = Self::default();
        let mut buffer = Vec::new();
        for number in lines.blocks(BLOCK_BYTES) {
            let Some((chunk, offset)) = lines.block(number, BLOCK_BYTES, &mut buffer)? else { continue };
            for Splice { range, replacement } in editor.edit(chunk)? {
                cuts.push(Cut { range: offset + range.start as u64..offset + range.end as u64, replacement });
            }
        }
        Ok(cuts)
    }

    fn push(&mut self, cut: Cut) {
        match self.0.last_mut() {
            Some(last) if last.range.end == cut.range.start && last.replacement.is_empty() => {
                last.range.end = cut.range.end;
                last.replacement = cut.replacement;
            }
            _ => self.0.push(cut),
        }
    }

    /// Whether nothing changes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives `write` the new contents of the segment, in pieces.
    pub fn apply(&self, old: &Segment, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut copied_to = 0;
        for cut in &self.0 {
            copy(old, copied_to..cut.range.start, write)?;
            write(&cut.replacement)?;
            copied_to = cut.range.end;
        }
        copy(old, copied_to..old.end, write)
    }

    /// What must be kept before `new` takes the place of `old`. Whatever comes after the end of one must come after
    /// the end of the other.
    pub fn relocation(&self, old: &Segment, new: &Segment) -> Result<Relocation> {
        let mut steps = Vec::new();
        let mut position = 0;
        for Cut { range, replacement } in &self.0 {
            steps.push([range.start - position, range.end - range.start, replacement.len() as u64]);
            position = range.end;
        }
        Ok(Relocation { from: Spot::end_of(old)?.into(), to: Spot::end_of(new)?.into(), steps })
    }
}

/// Gives `write` some bytes of a segment, in pieces.
pub(super) fn copy(from: &Segment, range: Range<u64>, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut buffer = Vec::new();
    for start in range.clone().step_by(BLOCK_BYTES) {
        buffer.resize((range.end - start).min(BLOCK_BYTES as u64) as usize, 0);
        from.read(&mut buffer, start)?;
        write(&buffer)?;
    }
    Ok(())
}

/// That one segment has taken the place of another, and how the offsets of the old one map to the new.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relocation {
    from: Cursor,
    to: Cursor,
    /// For each cut, how many bytes were kept since the last one, how many were removed, and how many were put in.
    steps: Vec<[u64; 3]>,
}

impl Relocation {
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
        let is_next = relocation.old_end().file.is(file);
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

/// Whether every line of a segment was removed.
pub(super) fn was_emptied(relocations: &[Relocation], file: FileId) -> bool {
    successors(relocations, file).last().is_some_and(|end| end.offset == 0)
}

/// How hard to look for the segment that a spot is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Search {
    /// Only the very file counts.
    ByIdentity,
    /// So does a copy of it.
    ByContent,
}

/// The segment and offset that a spot in a replaced segment has moved to. `find` looks among today's segments.
pub(super) fn relocate(
    relocations: &[Relocation],
    spot: Spot,
    find: &mut dyn FnMut(Spot, Search) -> Result<Option<Segment>>,
) -> Result<Option<(Segment, u64)>> {
    let mut oldest = None;
    // Several entries name the file only where identities are reused and have no birth time. The witness picks one.
    for first in (0..relocations.len()).filter(|&index| relocations[index].old_end().file.is(spot.file)) {
        let Some((segment, offset)) = follow(chain(relocations, first), spot.offset, find)? else { continue };
        let mut moved = spot;
        moved.offset = offset;
        if moved.is_sound() && moved.fits(&segment)? {
            return Ok(Some((segment, offset)));
        }
        oldest.get_or_insert((segment, offset));
    }
    Ok(oldest)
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
