//! A dsh registry with its file. Over [`Io`] a load or a write is one call; over a host's io it is taken in steps.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use runcore::dialect::dsh::{self, Purpose, damage_warning};
use runcore::json::Value;
use runcore::registry::{Evidence, Index, Liveness, Row, Unreadable};
use runcore::{Error, Result, Text};

use super::{Attempted, Commit, Guard, Io, LockWait};
use crate::backend::Save;
use crate::backend::folder::runs::index_file::{IndexFile, Update};
use crate::backend::folder::runs::owners::Owners;
use crate::context::Context;
use crate::disk::{folder_of, with_suffix};
use crate::mutex::locked;
use crate::registry::{LivenessCache, new_id};

/// One registry instance.
pub struct Plane {
    /// Never held across a read, write or sync of the index.
    memory: Mutex<dsh::Plane>,
    file: IndexFile,
    owners: Owners,
}

impl Plane {
    /// A plane for the index at this path. It does no I/O.
    pub fn new(context: &Context, file: &Path, max_records: f64) -> Arc<Self> {
        let owners = Owners::new(context.disk.clone(), folder_of(file));
        Arc::new(Self { memory: Mutex::new(dsh::Plane::new(max_records)), file: IndexFile::new(file), owners })
    }

    /// Its rows.
    pub fn memory(&self) -> MutexGuard<'_, dsh::Plane> {
        locked(&self.memory)
    }

    /// The row of a new run of this process's.
    pub fn new_row(&self, kind: Text, seed: &Value, now: f64) -> Row {
        let mut row = dsh::new_row(new_id(), kind, seed, now);
        row.set_owner(std::process::id(), self.owners.own_identity(), None);
        row
    }

    /// Reads the index for a load. Gives `None` if it is damaged.
    pub fn read(&self, io: &Io) -> Result<Option<Arc<Index>>> {
        self.unless_damaged(self.file.read(&*io.store.disk)?)
    }

    /// The same, from the text that a host's io has read.
    pub fn parse(&self, text: Option<&[u8]>) -> Result<Option<Arc<Index>>> {
        self.unless_damaged(self.file.parse(text).map(|index| self.file.remember(index)))
    }

    fn unless_damaged(&self, index: Result<Arc<Index>, Unreadable>) -> Result<Option<Arc<Index>>> {
        if let Err(fault) = index {
            self.damage_warning(fault)?;
        }
        Ok(index.ok())
    }

    /// Takes in an index, and gives the write that would put the file right.
    pub fn load(self: &Arc<Self>, index: &Index, now: f64) -> Write {
        let mut owners = self.owners();
        let findings = self.memory().load(index, |row| owners.liveness(row), now);
        self.write(Purpose::Save(findings), now)
    }

    /// Starts a write.
    pub fn write(self: &Arc<Self>, purpose: Purpose, now: f64) -> Write {
        let rules = dsh::Write::new(purpose, now);
        Write { plane: self.clone(), rules, index: Index::default(), copied: None, warnings: Vec::new() }
    }

    fn owners(&self) -> LivenessCache<'_> {
        LivenessCache::new(|row| Liveness::of(row, &self.owners))
    }

    /// Fails if the fault is not damage, but a reason to leave the file alone.
    fn damage_warning(&self, fault: Unreadable) -> Result<&'static str> {
        damage_warning(fault).ok_or_else(|| fault.in_file(&self.file.path))
    }
}

/// One write, which may take several attempts.
pub struct Write {
    plane: Arc<Plane>,
    /// What it is for, and what it found.
    pub rules: dsh::Write,
    /// What [`Write::start`] read.
    index: Index,
    /// The damaged bytes that have been copied, so that another attempt neither copies nor warns again.
    copied: Option<Vec<u8>>,
    /// What the host is to be warned of, even if the write then fails.
    pub warnings: Vec<&'static str>,
}

impl Write {
    /// Makes one attempt at the whole write. If it is done, it gives the failure of the folder's sync, if there was one.
    pub fn save(&mut self, io: &Io, wait: &mut LockWait) -> Result<Attempted<Option<Error>>> {
        let plane = self.plane.clone();
        let cap = plane.memory().cap();
        let mut owners = plane.owners();
        let own_pid = Some(std::process::id());
        owners.ask_ahead(plane.file.latest().running().filter(|row| row.pid() != own_pid));
        io.attempt(&plane.file.path, wait, |patience_ms| {
            let commit = plane.file.update(&io.store, cap, &mut Attempt { write: self, io, owners, patience_ms })?;
            self.committed();
            Ok(if let Some(Commit::Unsynced(error)) = commit { Some(error) } else { None })
        })
    }

    /// Begins an attempt on the text that a host's io has read. If that is damaged and will be replaced, this gives
    /// the warning, and the caller keeps a copy.
    pub fn start(&mut self, text: Option<&[u8]>) -> Result<Option<&'static str>> {
        let parsed = self.plane.file.parse(text);
        let warning = match parsed {
            Ok(_) => None,
            Err(fault) => Some(self.plane.damage_warning(fault)?),
        };
        self.index = parsed.unwrap_or_default();
        Ok(warning.filter(|_| self.rules.starts_afresh()))
    }

    /// Ends that attempt with the text to store, unless the text is to stay as it is.
    pub fn draft(&mut self) -> Result<Option<Vec<u8>>> {
        let mut index = std::mem::take(&mut self.index);
        if !self.apply(&mut index, &mut self.plane.clone().owners())? {
            return Ok(None);
        }
        let cap = self.plane.memory().cap();
        let text = self.plane.file.remember(index).print(cap);
        text.map(Some).map_err(|fault| fault.in_file(&self.plane.file.path))
    }

    /// The latest attempt has been stored.
    pub fn committed(&self) {
        self.plane.memory().committed(&self.rules);
    }

    fn apply(&mut self, index: &mut Index, owners: &mut LivenessCache) -> Result<bool> {
        self.plane.memory().apply(&mut self.rules, index, |row| owners.liveness(row))
    }
}

struct Attempt<'a> {
    write: &'a mut Write,
    io: &'a Io,
    owners: LivenessCache<'a>,
    patience_ms: f64,
}

impl Update for Attempt<'_> {
    fn rescue(&mut self, fault: Unreadable, bytes: &[u8], _: &Guard) -> Result<()> {
        let warning = self.write.plane.damage_warning(fault)?;
        if self.write.rules.starts_afresh() && self.write.copied.as_deref() != Some(bytes) {
            self.io.write(&with_suffix(&self.write.plane.file.path, ".corrupt"), bytes)?;
            self.write.copied = Some(bytes.to_vec());
            self.write.warnings.push(warning);
        }
        Ok(())
    }

    fn edit(&mut self, index: &mut Index) -> Result<Save> {
        Ok(if self.write.apply(index, &mut self.owners)? { Save::Durably } else { Save::No })
    }

    fn patience_ms(&self) -> f64 {
        self.patience_ms
    }
}
