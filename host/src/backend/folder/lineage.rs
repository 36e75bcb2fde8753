//! Knowing, without reading a file, that it has only been appended to.
//!
//! A file's **stamp** is a hash of its identity, size and times, so any change gives it a new one. Its **lineage** is
//! the stamp that it had before runcore's latest unbroken series of appends. Each append leaves the lineage and the new
//! stamp in a note beside the side index. If the file's stamp is not the noted one, something else has changed it, and
//! that stamp starts a new lineage. This is as sure as git's index, which goes by the same facts.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use runcore::hash::Digest;
use runcore::index::encode;
use runcore::{Error, Result};

use super::index_folder::{create_beside, index_folder};
use crate::backend::Segment;
use crate::disk::{Access, Disk, File, Stat};

const NOTE: &str = "note";

/// How long a reader gives an appender to finish its note. After that it only has to hash the file.
const NOTE_WAIT: Duration = Duration::from_millis(10);

/// The device is left out, since its number can change at a reboot.
fn stamp(stat: &Stat) -> u64 {
    let facts = [stat.id.number, stat.id.born, stat.size, stat.modified_ns, stat.changed_ns];
    Digest::of(facts.map(u64::to_le_bytes).as_flattened()).short()
}

/// The lineage that a note gives a file with this stamp, if it is about that stamp.
fn noted_lineage(note: &dyn File, stamp: u64) -> Option<u64> {
    let mut bytes = [[0; 8]; 2];
    note.fill_at(bytes.as_flattened_mut(), 0).ok()?;
    let [lineage, seal] = bytes.map(u64::from_le_bytes);
    (seal == seal_of(lineage, stamp)).then_some(lineage)
}

/// A hash of both, so that half of a note fits no file.
fn seal_of(lineage: u64, stamp: u64) -> u64 {
    Digest::of([lineage, stamp].map(u64::to_le_bytes).as_flattened()).short()
}

/// The note of one live file.
pub(super) struct Note {
    records: PathBuf,
    path: PathBuf,
}

impl Note {
    pub fn of(records: &Path) -> Self {
        Self { records: records.to_owned(), path: index_folder(records).join(NOTE) }
    }

    /// Makes appenders keep the note from now on.
    pub fn start(&self, disk: &dyn Disk) -> io::Result<()> {
        create_beside(disk, &self.records, NOTE)
    }

    /// Carries the lineage across an append, while the file is still locked. A failure only starts a new lineage.
    pub fn carry(&self, disk: &dyn Disk, live: &dyn File, before: &Stat, appended: usize) {
        let Ok(note) = disk.open(&self.path, Access::Update) else { return };
        let Ok(after) = live.stat() else { return };
        if after.size != before.size + appended as u64 {
            return;
        }
        let lineage = noted_lineage(&*note, stamp(before)).unwrap_or(stamp(before));
        let bytes = [lineage, seal_of(lineage, stamp(&after))].map(u64::to_le_bytes);
        let _ = note.write_all_at(bytes.as_flattened(), 0);
    }

    /// The lineage of a live file and its archives together.
    pub fn lineage(&self, disk: &dyn Disk, segments: &[Segment]) -> Result<u64> {
        let mut parts = Vec::new();
        for segment in segments {
            let path = segment.path().unwrap_or(&self.records);
            let own = if path == self.records { self.of_live(disk) } else { disk.stat(path).map(|stat| stamp(&stat)) };
            parts.push((segment.id.number, own.map_err(|error| Error::io("read", path, error))?));
        }
        Ok(Digest::of(&encode(&parts)).short())
    }

    fn of_live(&self, disk: &dyn Disk) -> io::Result<u64> {
        let present_stamp = || disk.stat(&self.records).map(|stat| stamp(&stat));
        let Ok(note) = disk.open(&self.path, Access::Read) else { return present_stamp() };
        let started = Instant::now();
        // The stamp that the file had before it was last seen unlocked, so that no note about it is still to come.
        let mut settled = None;
        loop {
            let stamp = present_stamp()?;
            if let Some(lineage) = noted_lineage(&*note, stamp) {
                return Ok(lineage);
            }
            if started.elapsed() > NOTE_WAIT || (settled == Some(stamp) && present_stamp()? == stamp) {
                return Ok(stamp);
            }
            if disk.open(&self.records, Access::Read)?.is_held().unwrap_or(false) {
                std::thread::sleep(Duration::from_micros(20));
            } else {
                settled = Some(stamp);
            }
        }
    }
}
