//! The locked and durable half of `nodeEvolutionIo`.

use std::path::Path;
use std::sync::{Arc, Mutex};

use napi_derive::napi;
use runcore::{Error, ErrorCode, Result};
use runcore_host::Context;
use runcore_host::dialect::dsh::{Attempted, Commit, Guard, Io, LockWait};

use crate::bridge::{Answer, Promise, guarded, locked, promise};

/// Reads and replaces whole files.
#[napi]
pub struct DshIo(pub(super) Io);

fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// An io that waits for a lock as long as this many attempts would take.
#[napi]
pub fn dsh_io(lock_attempts: f64) -> Answer<DshIo> {
    guarded(|| DshIo(Io::new(&Context::default(), lock_attempts)))
}

#[napi]
impl DshIo {
    /// A file's text, unless it is missing.
    #[napi]
    pub fn read(&self, path: String) -> Promise<Option<String>> {
        let io = self.0.clone();
        promise(move || Ok(io.read(Path::new(&path))?.map(text_of)))
    }

    /// Starts a wait for a lock, which every attempt at one step is given.
    #[napi]
    pub fn new_wait(&self) -> Answer<DshWait> {
        guarded(|| DshWait(Arc::default()))
    }

    /// Makes one attempt to take a file's lock. If `read`, the text comes with it.
    #[napi]
    pub fn lock(&self, path: String, read: bool, wait: &DshWait) -> Promise<PauseOr<(DshLock, Option<String>)>> {
        let io = self.0.clone();
        let wait = wait.0.clone();
        promise(move || {
            let path = Path::new(&path);
            pause_or(io.lock(path, &mut locked(&wait))?, |guard| {
                let text = if read { io.read(path)?.map(text_of) } else { None };
                Ok((DshLock(Some(guard)), text))
            })
        })
    }
}

/// A wait for a lock.
#[napi]
pub struct DshWait(pub(super) Arc<Mutex<LockWait>>);

/// The milliseconds to sleep before the next attempt, or else the answer.
pub(super) type PauseOr<T> = (Option<f64>, Option<T>);

pub(super) fn pause_or<T, U>(attempted: Attempted<T>, answer: impl FnOnce(T) -> Result<U>) -> Result<PauseOr<U>> {
    Ok(match attempted {
        Attempted::Done(done) => (None, Some(answer(done)?)),
        Attempted::RetryAfter(pause) => (Some(pause.as_secs_f64() * 1000.0), None),
    })
}

/// A held lock. It is released when a worker ends, too.
#[napi]
pub struct DshLock(Option<Guard>);

#[napi]
impl DshLock {
    /// Replaces or removes the file and releases the lock. Says whether that was done, and what kept it from being
    /// synced.
    #[napi]
    pub fn commit(&mut self, text: Option<String>) -> Promise<(bool, Option<String>)> {
        let guard = self.0.take().ok_or_else(|| Error::new(ErrorCode::Closed, "the lock has been released"));
        promise(move || {
            Ok(match guard?.commit(text.as_ref().map(String::as_bytes))? {
                Commit::Stored => (true, None),
                Commit::Unsynced(error) => (true, Some(error.to_string())),
                Commit::LockLost => (false, None),
            })
        })
    }

    /// Releases the lock, if it is still held.
    #[napi]
    pub fn release(&mut self) -> Answer<()> {
        guarded(|| self.0 = None)
    }
}
