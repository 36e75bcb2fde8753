//! Where a side index is kept: immutable tables, and a manifest that names them.

use std::sync::Arc;

use runcore::Result;

use super::Content;

/// The storage of one side index. Nothing in it needs to be durable, or even intact: every byte has a checksum.
pub trait IndexStore: Send + Sync {
    /// The bytes that were last published, if there are any. More bytes may follow them.
    fn manifest(&self) -> Result<Option<Vec<u8>>>;

    /// Opens a table.
    fn table(&self, id: u64) -> Result<Arc<dyn Content>>;

    /// The sole right to change the index, unless somebody else has it. This never waits.
    fn writer(&self) -> Result<Option<Box<dyn IndexWriter + '_>>>;
}

/// The right to change a side index. Dropping it gives that up.
pub trait IndexWriter {
    /// Adds bytes to the end of a table. The first call with an id makes the table.
    fn append(&mut self, table: u64, bytes: &[u8]) -> Result<()>;

    /// Replaces the manifest.
    fn publish(&mut self, manifest: &[u8]) -> Result<()>;

    /// Removes every table but these.
    fn retain(&mut self, tables: &[u64]) -> Result<()>;
}
