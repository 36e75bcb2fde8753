//! A run index in memory.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use runcore::registry::{Index, Liveness, Row};
use runcore::{Error, ErrorCode, Result, Text};

use super::{Durability, Edit, Lease, Lines, MemoryLines, RunStore, Save};
use crate::mutex::locked;

#[derive(Debug, Default)]
pub(super) struct MemoryRuns {
    pub log: Arc<MemoryLines>,
    index: Mutex<Arc<Index>>,
    changed: Condvar,
    /// The number of the update that has the exclusive section.
    holder: Mutex<Option<u64>>,
    freed: Condvar,
    updates: AtomicU64,
    owners: Mutex<HashMap<String, Weak<()>>>,
    waits: Mutex<Vec<Weak<[Text]>>>,
}

/// The exclusive section, which a panic gives up too.
struct Section<'a>(&'a MemoryRuns);

impl Drop for Section<'_> {
    fn drop(&mut self) {
        *locked(&self.0.holder) = None;
        self.0.freed.notify_one();
    }
}

impl MemoryRuns {
    fn enter(&self, patience: Duration) -> Result<Section<'_>> {
        let waited = self.freed.wait_timeout_while(locked(&self.holder), patience, |holder| holder.is_some());
        let (mut holder, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(number) = *holder {
            let problem = format!("gave up waiting for its lock: it is held by update {number}");
            return Err(Error::in_file(ErrorCode::LockTimeout, self.name(), problem));
        }
        *holder = Some(self.updates.fetch_add(1, Ordering::Relaxed));
        Ok(Section(self))
    }
}

impl RunStore for MemoryRuns {
    fn name(&self) -> &Path {
        Path::new("the run index in memory")
    }

    fn read(&self) -> Result<Arc<Index>> {
        Ok(locked(&self.index).clone())
    }

    fn update(&self, patience: Duration, edit: &mut dyn FnMut(&mut Index) -> Result<Edit>) -> Result<()> {
        let _section = self.enter(patience)?;
        let mut index = Index::clone(&*self.read()?);
        let Edit { save, lines } = edit(&mut index)?;
        self.log.append(&lines, Durability::PowerLoss)?;
        if save != Save::No {
            *locked(&self.index) = Arc::new(index);
            self.changed.notify_all();
        }
        Ok(())
    }

    fn enrol(&self, owner: &str, _: &Index) -> Result<Box<dyn Lease>> {
        let life = Arc::new(());
        let mut owners = locked(&self.owners);
        owners.retain(|_, life| life.strong_count() > 0);
        owners.insert(owner.into(), Arc::downgrade(&life));
        Ok(Box::new(MemoryLease { _life: life }))
    }

    fn liveness(&self, row: &Row) -> Liveness {
        let owners = locked(&self.owners);
        match row.owner_lock().and_then(|owner| owners.get(owner)) {
            Some(life) if life.strong_count() > 0 => Liveness::Alive,
            _ => Liveness::Dead,
        }
    }

    fn has_owners(&self) -> bool {
        locked(&self.owners).values().any(|life| life.strong_count() > 0)
    }

    fn announce_waits(&self, ids: &[Text]) -> Option<Box<dyn Send + Sync>> {
        let ids = Arc::<[Text]>::from(ids);
        let mut waits = locked(&self.waits);
        waits.retain(|ids| ids.strong_count() > 0);
        waits.push(Arc::downgrade(&ids));
        Some(Box::new(ids))
    }

    fn awaited(&self) -> Vec<Text> {
        locked(&self.waits).iter().filter_map(Weak::upgrade).flat_map(|ids| ids.to_vec()).collect()
    }

    fn pause(&self, at_most: Duration) {
        drop(self.changed.wait_timeout(locked(&self.index), at_most));
    }
}

struct MemoryLease {
    _life: Arc<()>,
}

impl Lease for MemoryLease {
    fn renew(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn release(self: Box<Self>, _: bool) {}
}
