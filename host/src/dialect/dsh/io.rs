//! The locked and durable half of `nodeEvolutionIo`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use runcore::dialect::dsh::LOCK_ATTEMPT_MS;
use runcore::{Error, ErrorCode, Result};

use super::{Commit, Guard, LockWait};
use crate::backend::folder::runs::index_file::file_to_replace;
use crate::backend::folder::runs::store::{self, Copies, Store};
use crate::context::Context;

/// More than a JavaScript string can hold.
const MAX_TEXT_BYTES: usize = 2047 << 20;

/// Reads and replaces whole files.
#[derive(Clone)]
pub struct Io {
    pub(super) store: Arc<Store>,
    lock_attempts: f64,
    /// How long one holder of a lock is waited for.
    limit: Duration,
}

/// What came of one attempt at a step that needs a file's lock.
pub enum Attempted<T> {
    /// The step was taken.
    Done(T),
    /// The lock is held. The caller sleeps for this long and tries again.
    RetryAfter(Duration),
}

impl Io {
    /// An io that waits for a lock's holder as long as the peer's attempts would take.
    pub fn new(context: &Context, lock_attempts: f64) -> Self {
        let limit_ms = (lock_attempts * LOCK_ATTEMPT_MS).max(0.0);
        let limit = Duration::try_from_secs_f64(limit_ms / 1000.0).unwrap_or(Duration::MAX);
        Self { store: Store::new(context.disk.clone(), limit_ms, Copies::Expire), lock_attempts, limit }
    }

    /// A file's bytes, unless it is missing.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        Ok(store::read(&*self.store.disk, path, MAX_TEXT_BYTES, Vec::new())?.map(|contents| contents.bytes))
    }

    /// Makes one attempt to take a file's lock.
    pub fn lock(&self, path: &Path, wait: &mut LockWait) -> Result<Attempted<Guard>> {
        let target = file_to_replace(&*self.store.disk, path)?;
        self.attempt(path, wait, |patience_ms| self.store.lock_within(&target, patience_ms))
    }

    /// Replaces a file under its lock, for which it waits on this thread.
    pub(super) fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        while let Commit::LockLost = self.store.lock(path)?.commit(Some(bytes))? {}
        Ok(())
    }

    /// Makes one attempt at a step, which is told how many milliseconds it may wait for the lock of `path`.
    pub(super) fn attempt<T>(
        &self,
        path: &Path,
        wait: &mut LockWait,
        step: impl FnOnce(f64) -> Result<T>,
    ) -> Result<Attempted<T>> {
        let outcome = step(wait.patience(self.limit).as_secs_f64() * 1000.0);
        match wait.pause_after(outcome.as_ref().err(), self.limit) {
            Some(pause) => Ok(Attempted::RetryAfter(pause)),
            None => outcome.map(Attempted::Done).map_err(|error| self.reworded(error, path)),
        }
    }

    /// Gives a timeout the peer's words.
    fn reworded(&self, error: Error, path: &Path) -> Error {
        if error.code() != ErrorCode::LockTimeout {
            return error;
        }
        let message =
            format!("could not acquire write lock for {} after {} attempts", path.display(), self.lock_attempts);
        Error::new(error.code(), message)
    }
}
