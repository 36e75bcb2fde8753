//! The run index in a folder: `runs.json`, its lock, and the files in `owners/`.

pub(crate) mod index_file;
pub(crate) mod owners;
pub(crate) mod store;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runcore::registry::{Index, Liveness, Row, Unreadable};
use runcore::{Error, Result, Text};

use crate::Context;
use crate::backend::{Durability, Edit, Lease, Lines, RunStore, Save};
use crate::disk::folder_of;
use crate::mutex::locked;
use index_file::{IndexFile, Update};
use owners::Owners;
use store::{Commit, Copies, Guard, Store};

pub(crate) struct FileRuns {
    file: IndexFile,
    store: Arc<Store>,
    owners: Owners,
    log: Arc<dyn Lines>,
    warnings: Mutex<Vec<Error>>,
}

impl FileRuns {
    /// The index in a file, which is not touched yet.
    pub fn new(path: &Path, log: Arc<dyn Lines>, context: &Context) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Error::io("find", path, error))?;
        Ok(Self {
            file: IndexFile::new(&path),
            store: Store::new(context.disk.clone(), 0.0, Copies::Stay),
            owners: Owners::new(context.disk.clone(), folder_of(&path)),
            log,
            warnings: Mutex::default(),
        })
    }
}

impl RunStore for FileRuns {
    fn name(&self) -> &Path {
        &self.file.path
    }

    fn read(&self) -> Result<Arc<Index>> {
        self.file.read(&*self.store.disk)?.map_err(|fault| fault.in_file(&self.file.path))
    }

    fn update(&self, patience: Duration, edit: &mut dyn FnMut(&mut Index) -> Result<Edit>) -> Result<()> {
        let mut writer = Writer { runs: self, patience, edit, is_rescued: false };
        match self.file.update(&self.store, usize::MAX, &mut writer)? {
            Some(Commit::Unsynced(error)) => Err(error),
            _ => Ok(()),
        }
    }

    fn enrol(&self, owner: &str, index: &Index) -> Result<Box<dyn Lease>> {
        let lease = self.owners.enrol(owner)?;
        self.owners.sweep(index);
        Ok(Box::new(lease))
    }

    fn liveness(&self, row: &Row) -> Liveness {
        Liveness::of(row, &self.owners)
    }

    fn has_owners(&self) -> bool {
        self.owners.is_any_held()
    }

    fn announce_waits(&self, ids: &[Text]) -> Option<Box<dyn Send + Sync>> {
        Some(Box::new(self.owners.announce_waits(ids).ok()?))
    }

    fn awaited(&self) -> Vec<Text> {
        self.owners.awaited()
    }

    fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut locked(&self.warnings))
    }

    fn release_memory(&self) {
        self.file.release_memory();
    }
}

impl fmt::Debug for FileRuns {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.file.path.fmt(f)
    }
}

struct Writer<'a> {
    runs: &'a FileRuns,
    patience: Duration,
    edit: &'a mut dyn FnMut(&mut Index) -> Result<Edit>,
    /// Whether a damaged file has been copied, and so must be replaced whatever the edit says.
    is_rescued: bool,
}

impl Update for Writer<'_> {
    fn rescue(&mut self, fault: Unreadable, bytes: &[u8], guard: &Guard) -> Result<()> {
        let path = &self.runs.file.path;
        let damage = fault.in_file(path);
        if !fault.may_start_afresh() {
            return Err(damage);
        }
        let copy = guard.keep_copy(bytes)?;
        let problem = format!("{fault}; it starts afresh, and its bytes are in {}", copy.display());
        locked(&self.runs.warnings).push(Error::in_file(damage.code(), path, problem));
        self.is_rescued = true;
        Ok(())
    }

    fn edit(&mut self, index: &mut Index) -> Result<Save> {
        let Edit { save, lines } = (self.edit)(index)?;
        if !lines.is_empty() {
            self.runs.log.append(&lines, Durability::PowerLoss)?;
        }
        Ok(if self.is_rescued { Save::Durably } else { save })
    }

    fn patience_ms(&self) -> f64 {
        self.patience.as_secs_f64() * 1000.0
    }
}
