//! The operating system's lock on a live file.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::disk::{File, FileId, Lock, uninterrupted};

/// How long to wait for a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patience {
    /// A second, and next to nothing once this process has waited that long for the file in vain.
    Append,
    /// Ten seconds, for work that cannot be done without the lock.
    Rewrite,
}

/// Long enough for a writer that is not stopped to finish its line.
const BRIEF: Duration = Duration::from_micros(50);

/// The files whose locks this process has given up on, and has not had since. It is shared by all handles, since a
/// program may make one for each call, and takes no mutex, which a fork could leave locked.
static GIVEN_UP: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// An open file. Its lock, if it has one, is given up when this is dropped.
pub(super) struct Locked {
    pub file: Box<dyn File>,
    is_held: bool,
}

impl Locked {
    pub fn without_lock(file: Box<dyn File>) -> Self {
        Self { file, is_held: false }
    }

    /// Takes the lock if that is possible at once.
    pub fn try_for(file: Box<dyn File>) -> io::Result<Self> {
        Ok(Self { is_held: uninterrupted(|| file.try_lock(Lock::Exclusive))?, file })
    }

    /// Takes the lock if that is possible in time. A file system that has no locks is like one that is too busy.
    pub fn wait_for(file: Box<dyn File>, patience: Patience) -> io::Result<Self> {
        match wait(&*file, patience) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Self::without_lock(file)),
            is_held => Ok(Self { is_held: is_held?, file }),
        }
    }

    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// Closing the file would not release the lock, had the process forked meanwhile.
    pub fn unlock(&mut self) {
        if self.is_held {
            self.is_held = false;
            let _ = self.file.unlock();
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// A file's slot in [`GIVEN_UP`], and what stands for it there.
fn slot_of(id: FileId) -> (&'static AtomicU64, u64) {
    let mark = (id.number ^ id.born ^ id.device.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    (&GIVEN_UP[(mark >> 32) as usize % GIVEN_UP.len()], mark)
}

/// Notes that a file's lock has been had, so that the next wait for it is a full one.
pub(super) fn forgive(id: FileId) {
    let (slot, mark) = slot_of(id);
    if slot.load(Ordering::Relaxed) == mark {
        slot.store(0, Ordering::Relaxed);
    }
}

fn wait(file: &dyn File, patience: Patience) -> io::Result<bool> {
    let try_lock = || uninterrupted(|| file.try_lock(Lock::Exclusive));
    if try_lock()? {
        return Ok(true);
    }
    let (slot, mark) = slot_of(uninterrupted(|| file.stat())?.id);
    let since = Instant::now();
    loop {
        let limit = match patience {
            Patience::Append if slot.load(Ordering::Relaxed) == mark => BRIEF,
            Patience::Append => Duration::from_secs(1),
            Patience::Rewrite => Duration::from_secs(10),
        };
        match since.elapsed() {
            waited if waited >= limit => break,
            waited if waited < BRIEF => thread::yield_now(),
            waited => thread::sleep((waited / 8).min(Duration::from_micros(500))),
        }
        if try_lock()? {
            return Ok(true);
        }
    }
    slot.store(mark, Ordering::Relaxed);
    Ok(false)
}
