//! A side index in memory.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use runcore::Result;
use runcore::hash::Map;
use runcore::index::damaged;

use super::{Content, IndexStore, IndexWriter};
use crate::mutex::locked;

impl Content for Vec<u8> {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let bytes = self.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or_else(damaged)?);
        Ok(())
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

#[derive(Default)]
struct Stored {
    manifest: Option<Vec<u8>>,
    tables: Map<u64, Arc<Vec<u8>>>,
    has_writer: bool,
}

#[derive(Default)]
pub(super) struct MemoryIndex(Mutex<Stored>);

impl MemoryIndex {
    fn stored(&self) -> MutexGuard<'_, Stored> {
        locked(&self.0)
    }
}

impl IndexStore for MemoryIndex {
    fn manifest(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.stored().manifest.clone())
    }

    fn table(&self, id: u64) -> Result<Arc<dyn Content>> {
        Ok(self.stored().tables.get(&id).ok_or_else(damaged)?.clone())
    }

    fn writer(&self) -> Result<Option<Box<dyn IndexWriter + '_>>> {
        let is_taken = std::mem::replace(&mut self.stored().has_writer, true);
        Ok(if is_taken { None } else { Some(Box::new(Writer(self))) })
    }
}

struct Writer<'a>(&'a MemoryIndex);

impl IndexWriter for Writer<'_> {
    fn append(&mut self, table: u64, bytes: &[u8]) -> Result<()> {
        Arc::make_mut(self.0.stored().tables.entry(table).or_default()).extend_from_slice(bytes);
        Ok(())
    }

    fn publish(&mut self, manifest: &[u8]) -> Result<()> {
        self.0.stored().manifest = Some(manifest.to_vec());
        Ok(())
    }

    fn retain(&mut self, tables: &[u64]) -> Result<()> {
        self.0.stored().tables.retain(|id, _| tables.contains(id));
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.0.stored().has_writer = false;
    }
}
