//! Records in memory: for bytes that a caller brings, and for tests.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use runcore::{Error, ErrorCode, Result};

use super::memory_index::MemoryIndex;
use super::memory_runs::MemoryRuns;
use super::{Backend, Content, Cuts, Durability, Editor, IndexStore, Lines, Relocation, RunStore, Segment};
use crate::disk::FileId;

/// Records that last as long as this value. A clone is the same records.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// It has the log, which its updates append to.
    runs: Arc<MemoryRuns>,
    ledger: Arc<MemoryLines>,
}

impl Backend for Memory {
    fn log(&self) -> Arc<dyn Lines> {
        self.runs.log.clone()
    }

    fn ledger(&self) -> Arc<dyn Lines> {
        self.ledger.clone()
    }

    fn runs(&self) -> Arc<dyn RunStore> {
        self.runs.clone()
    }
}

/// Bytes that only grow.
struct Buffer(RwLock<Vec<u8>>);

impl Buffer {
    fn len(&self) -> usize {
        self.0.read().unwrap_or_else(PoisonError::into_inner).len()
    }
}

impl Content for Buffer {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let bytes = self.0.read().unwrap_or_else(PoisonError::into_inner);
        buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

pub(crate) struct MemoryLines {
    /// Appenders share this lock. A rewrite has it alone while it puts its buffer in place.
    current: RwLock<Current>,
    index: MemoryIndex,
}

struct Current {
    id: FileId,
    buffer: Arc<Buffer>,
    relocations: Vec<Relocation>,
}

impl Current {
    fn new(bytes: Vec<u8>) -> Self {
        // A cursor from other lines must not fit these.
        let id = FileId { number: uuid::Uuid::new_v4().as_u64_pair().0, ..FileId::default() };
        Self { id, buffer: Arc::new(Buffer(RwLock::new(bytes))), relocations: Vec::new() }
    }

    fn segment(&self) -> Result<Segment> {
        Segment::new(self.buffer.clone(), self.id, self.buffer.len() as u64)
    }
}

impl MemoryLines {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { current: RwLock::new(Current::new(bytes)), index: MemoryIndex::default() }
    }

    fn current(&self) -> RwLockReadGuard<'_, Current> {
        self.current.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for MemoryLines {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Lines for MemoryLines {
    fn append(&self, lines: &[u8], _: Durability) -> Result<()> {
        self.current().buffer.0.write().unwrap_or_else(PoisonError::into_inner).extend_from_slice(lines);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn index_store(&self) -> &dyn IndexStore {
        &self.index
    }

    fn newest(&self) -> Result<Option<Segment>> {
        self.current().segment().map(Some)
    }

    fn rewrite(&self, editor: &mut dyn Editor) -> Result<()> {
        let seen = self.current().segment()?;
        let cuts = Cuts::find(&seen, editor)?;
        if cuts.is_empty() {
            return Ok(());
        }
        editor.before_commit()?;
        let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
        if current.id != seen.id {
            return Err(Error::new(ErrorCode::Busy, "the records were pruned by another call meanwhile"));
        }
        let old = current.segment()?;
        let mut bytes = Vec::new();
        cuts.apply(&old, &mut |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        let mut new = Current::new(bytes);
        let relocation = cuts.relocation(&old, &new.segment()?)?;
        new.relocations = std::mem::take(&mut current.relocations);
        new.relocations.push(relocation);
        *current = new;
        Ok(())
    }

    fn relocations(&self) -> Result<Vec<Relocation>> {
        Ok(self.current().relocations.clone())
    }
}

impl fmt::Debug for MemoryLines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes in memory", self.current().buffer.len())
    }
}
