//! The run index and its owners in a database.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use runcore::registry::{Index, Liveness, Row};
use runcore::{Result, Text};
use runcore_postgres::{Database, Enrolment, RunsEdit, Topic, Watch};

use crate::backend::{Edit, Interest, Lease, RunStore, Save, Subscription};
use crate::mutex::locked;

/// How long after the last pause its subscription is kept for the next.
const LISTENING_TIME: Duration = Duration::from_secs(2);

pub(super) struct DatabaseRuns {
    database: Arc<Database>,
    changes: Arc<Changes>,
    /// What wakes a pause, and when the last one began.
    listening: Mutex<Option<(Watch, Instant)>>,
}

/// Whether the index has changed since it was last read.
#[derive(Default)]
struct Changes {
    is_unread: Mutex<bool>,
    arrived: Condvar,
}

impl Wake for Changes {
    fn wake(self: Arc<Self>) {
        *locked(&self.is_unread) = true;
        self.arrived.notify_all();
    }
}

impl DatabaseRuns {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, changes: Arc::default(), listening: Mutex::default() }
    }

    /// Listening costs every writer a notification.
    fn stop_needless_listening(&self) {
        locked(&self.listening).take_if(|(_, paused_at)| paused_at.elapsed() > LISTENING_TIME);
    }
}

impl RunStore for DatabaseRuns {
    fn name(&self) -> &Path {
        self.database.name()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self) -> Result<Arc<Index>> {
        self.stop_needless_listening();
        *locked(&self.changes.is_unread) = false;
        self.database.read_runs()
    }

    /// The server queues those who wait in order, which serves them better than trying again would. So the patience
    /// is the database's own.
    fn update(&self, _patience: Duration, edit: &mut dyn FnMut(&mut Index) -> Result<Edit>) -> Result<()> {
        self.stop_needless_listening();
        self.database.update_runs(&mut |index| {
            let Edit { save, lines } = edit(index)?;
            Ok(RunsEdit { saves_index: save != Save::No, lines })
        })
    }

    fn enrol(&self, owner: &str, _: &Index) -> Result<Box<dyn Lease>> {
        let enrolment = self.database.enrol(owner)?;
        Ok(Box::new(SessionLease { database: Arc::clone(&self.database), enrolment }))
    }

    fn liveness(&self, row: &Row) -> Liveness {
        let Some(owner) = row.owner_lock() else { return Liveness::Dead };
        self.database.liveness(owner).unwrap_or(Liveness::Unknown)
    }

    fn has_owners(&self) -> bool {
        self.database.has_owners().unwrap_or(true)
    }

    fn announce_waits(&self, ids: &[Text]) -> Option<Box<dyn Send + Sync>> {
        Some(Box::new(self.database.announce_waits(ids).ok()?))
    }

    fn awaited(&self) -> Vec<Text> {
        self.database.awaited().unwrap_or_default()
    }

    fn subscribe(&self, interest: Interest, waker: Waker) -> Option<Subscription> {
        let topic = match interest {
            Interest::AnyChange => Topic::Runs,
            Interest::Requests => Topic::Requests,
        };
        Some(Box::new(self.database.watch(topic, waker).ok()?))
    }

    fn abandon(&self) {
        self.database.abandon();
    }

    fn pause(&self, at_most: Duration) {
        let mut listening = locked(&self.listening);
        let subscribe = || self.database.watch(Topic::Runs, Waker::from(Arc::clone(&self.changes))).ok();
        let watch = listening.take().map(|(watch, _)| watch).or_else(subscribe);
        *listening = watch.map(|watch| (watch, Instant::now()));
        drop(listening);
        let is_unread = locked(&self.changes.is_unread);
        let waited = self.changes.arrived.wait_timeout_while(is_unread, at_most, |is_unread| !*is_unread);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    fn release_memory(&self) {
        locked(&self.listening).take();
        self.database.close();
    }
}

impl std::fmt::Debug for DatabaseRuns {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.database.fmt(f)
    }
}

struct SessionLease {
    database: Arc<Database>,
    enrolment: Enrolment,
}

impl Lease for SessionLease {
    /// The handle's thread takes the lock again by itself.
    fn renew(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn release(self: Box<Self>, _has_running_rows: bool) {
        self.database.resign(self.enrolment);
    }
}
