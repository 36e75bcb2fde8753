//! What every backend needs to take lines out of a segment.

use std::ops::Range;

use runcore::Result;
use runcore::json::Chunk;
use runcore::prune::Splice;

use super::{Relocation, Segment};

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
        Relocation::new(old, new, steps)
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
