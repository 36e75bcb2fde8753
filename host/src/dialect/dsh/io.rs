//! The locked and durable half of `nodeEvolutionIo`.

use std::path::Path;
use std::sync::Arc;

use runcore::dialect::dsh::LOCK_ATTEMPT_MS;
use runcore::{Error, ErrorCode, Result};

use super::{Commit, Guard};
use crate::backend::folder::runs::store::{self, Copies, Store};
use crate::context::Context;

/// More than a JavaScript string can hold.
const MAX_TEXT_BYTES: usize = 2047 << 20;

/// Reads and replaces whole files.
#[derive(Clone)]
pub struct Io {
    pub(super) store: Arc<Store>,
    lock_attempts: f64,
}

impl Io {
    /// An io that waits for a lock's holder as long as the peer's attempts would take.
    pub fn new(context: &Context, lock_attempts: f64) -> Self {
        let store = Store::new(context.disk.clone(), lock_attempts * LOCK_ATTEMPT_MS, Copies::Expire);
        Self { store, lock_attempts }
    }

    /// A file's bytes, unless it is missing.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        Ok(store::read(&*self.store.disk, path, MAX_TEXT_BYTES, Vec::new())?.map(|contents| contents.bytes))
    }

    /// Waits for a file's lock.
    pub fn lock(&self, path: &Path) -> Result<Guard> {
        self.store.lock(path).map_err(|error| self.reworded(error, path))
    }

    /// Replaces a file under its lock.
    pub(super) fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        while let Commit::LockLost = self.lock(path)?.commit(Some(bytes))? {}
        Ok(())
    }

    /// Gives a timeout the peer's words.
    pub(super) fn reworded(&self, error: Error, path: &Path) -> Error {
        if error.code() != ErrorCode::LockTimeout {
            return error;
        }
        let (path, attempts) = (path.display(), self.lock_attempts);
        Error::new(error.code(), format!("could not acquire write lock for {path} after {attempts} attempts"))
    }
}
