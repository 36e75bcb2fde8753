//! A side index in a database.

use std::path::Path;
use std::sync::Arc;

use runcore::Result;
use runcore::index::damaged;
use runcore_postgres::{Database, IndexLock};

use super::DatabaseLines;
use crate::backend::{Content, IndexStore, IndexWriter};

struct Table {
    database: Arc<Database>,
    id: i64,
}

impl Content for Table {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        if self.database.read_index_table(self.id, buffer, offset)? { Ok(()) } else { Err(damaged()) }
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

impl IndexStore for DatabaseLines {
    fn manifest(&self) -> Result<Option<Vec<u8>>> {
        self.database.index_manifest(self.stream)
    }

    fn table(&self, id: u64) -> Result<Arc<dyn Content>> {
        let id = id.cast_signed();
        if !self.database.has_index_table(self.stream, id)? {
            return Err(damaged());
        }
        Ok(Arc::new(Table { database: Arc::clone(&self.database), id }))
    }

    fn writer(&self) -> Result<Option<Box<dyn IndexWriter + '_>>> {
        let lock = self.database.try_lock_index(self.stream)?;
        Ok(lock.map(|lock| Box::new(lock) as Box<dyn IndexWriter>))
    }
}

impl IndexWriter for IndexLock<'_> {
    fn append(&mut self, table: u64, bytes: &[u8]) -> Result<()> {
        IndexLock::append(self, table.cast_signed(), bytes)
    }

    fn publish(&mut self, manifest: &[u8]) -> Result<()> {
        IndexLock::publish(self, manifest)
    }

    fn retain(&mut self, tables: &[u64]) -> Result<()> {
        IndexLock::retain(self, &Vec::from_iter(tables.iter().map(|id| id.cast_signed())))
    }
}
