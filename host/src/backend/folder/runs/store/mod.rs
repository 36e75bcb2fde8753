//! Whole files that several processes replace: the lock, the durable replace, and clearing up after the dead.

mod lock;
mod replace;
mod sweep;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use lock::Guard;
pub(super) use lock::hold;
pub use replace::Commit;
use runcore::registry::lock::temporary_suffix;
use runcore::{Error, ErrorCode, Result};

use crate::disk::{Access, Disk, File, if_present, uninterrupted, with_suffix};

/// Whether copies of a damaged file are removed when they are a week old.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    Expire,
    Stay,
}

/// The way to write such files.
pub(crate) struct Store {
    pub(crate) disk: Arc<dyn Disk>,
    /// How long to wait for one holder of a lock.
    pub(crate) patience_ms: f64,
    copies: Copies,
    /// The latest claim of ours that could not be removed. It keeps none of our own writes waiting.
    unreleased: Mutex<Option<Vec<u8>>>,
}

impl Store {
    pub(crate) fn new(disk: Arc<dyn Disk>, patience_ms: f64, copies: Copies) -> Arc<Self> {
        Arc::new(Self { disk, patience_ms, copies, unreleased: Mutex::default() })
    }
}

/// A file and all of its bytes.
pub(crate) struct Contents {
    pub(crate) bytes: Vec<u8>,
    pub(crate) file: Box<dyn File>,
}

/// Reads a whole file, if it is there, into the memory of `bytes`. One of more than `limit` bytes is refused unread.
pub(crate) fn read(disk: &dyn Disk, path: &Path, limit: usize, mut bytes: Vec<u8>) -> Result<Option<Contents>> {
    let failed = |cause| Error::io("read", path, cause);
    let Some(file) = if_present(uninterrupted(|| disk.open(path, Access::Read))).map_err(failed)? else {
        return Ok(None);
    };
    let mut length = 0;
    loop {
        let size = file.stat().and_then(|stat| stat.regular()).map_err(failed)?.size.max(2 * length as u64);
        if size > limit as u64 {
            return Err(Error::in_file(ErrorCode::TooLarge, path, format!("it is over {} MiB", limit >> 20)));
        }
        // A full buffer means that the file has grown.
        bytes.resize(size as usize + 1, 0);
        length = file.fill_at(&mut bytes, 0).map_err(failed)?;
        if length < bytes.len() {
            bytes.truncate(length);
            return Ok(Some(Contents { bytes, file }));
        }
    }
}

/// Removes a file of our own. Nobody could act on a failure, so it gets one more try and then falls to the sweep.
pub(crate) fn discard(disk: &dyn Disk, path: &Path) {
    let _ = if_present(disk.remove(path)).or_else(|_| if_present(disk.remove(path)));
}

/// Sleeps for any number of milliseconds.
fn sleep(ms: f64) {
    std::thread::sleep(Duration::from_secs_f64(ms / 1000.0));
}

/// 48 random bits.
fn random() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().0 >> 16
}

fn temporary_for(target: &Path) -> PathBuf {
    with_suffix(target, &temporary_suffix(std::process::id(), random()))
}
