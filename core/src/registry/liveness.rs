//! Whether a run's owner lives, from the best evidence that its row offers.

use std::fmt;
use std::time::Duration;

use super::Row;
use crate::choice::words;

/// What is known of a run's owner. Only `Dead` makes an orphan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// It is there, though perhaps stopped or stuck.
    Alive,
    /// It is gone. Should it come back, it finds its runs ended.
    Dead,
    /// It cannot be seen from here.
    Unknown,
}

words!(Liveness { "alive" => Alive, "dead" => Dead, "unknown" => Unknown });

/// What tells a process from any other that has had its pid. A part that the system does not offer is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProcessIdentity {
    /// Which boot of the machine it belongs to.
    pub boot: String,
    /// Where its pid and start time have their meaning.
    pub namespace: String,
    /// When it started, in the system's own unit.
    pub start: String,
}

impl ProcessIdentity {
    fn parse(text: &str) -> Option<Self> {
        let [boot, namespace, start] = Vec::from_iter(text.split('/').map(String::from)).try_into().ok()?;
        Some(Self { boot, namespace, start })
    }
}

impl fmt::Display for ProcessIdentity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}/{}", self.boot, self.namespace, self.start)
    }
}

/// What a look at an existing process shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// It runs, and started at this time.
    Started(String),
    /// It has exited, and only waits for its parent to notice.
    Exited,
    /// It may not be looked at.
    Hidden,
}

/// What a look at an owner's file in `owners/` shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnerLock {
    /// Somebody holds its lock.
    Held,
    /// It is the very file that the owner locked, and the lock is free.
    Released,
    /// The lock is free, but the file may be a copy, as after a restore or `git stash pop`.
    Copied {
        /// How long the file has been there.
        age_ms: f64,
    },
    /// It is missing, or cannot be opened.
    Missing,
}

/// How long an owner that cannot be seen has to lock a copy of its file.
const COPY_GRACE_MS: f64 = 30_000.0;

/// The questions that [`Liveness::of`] puts to the system.
pub trait Evidence {
    /// A look at this file of `owners/`.
    fn owner_lock(&self, name: &str) -> OwnerLock;
    /// The identity of the process that is asking.
    fn own_identity(&self) -> &ProcessIdentity;
    /// Whether some process has this pid.
    fn pid_exists(&self, pid: u32) -> bool;
    /// A closer look at the process with this pid.
    fn sight(&self, pid: u32) -> Sighting;
}

impl Liveness {
    /// Judges by the owner's lock; failing that, by its pid and identity; failing that, by its pid alone.
    pub fn of(row: &Row, evidence: &impl Evidence) -> Self {
        match row.owner_lock().map_or(OwnerLock::Missing, |name| evidence.owner_lock(name)) {
            OwnerLock::Held => Self::Alive,
            OwnerLock::Released => Self::Dead,
            OwnerLock::Missing => Self::of_process(row, evidence),
            OwnerLock::Copied { age_ms } => match Self::of_process(row, evidence) {
                Self::Unknown if age_ms > COPY_GRACE_MS => Self::Dead,
                judged => judged,
            },
        }
    }

    /// Judges an owner on another machine by its session with a server. A session can break while its owner lives, so
    /// the owner has a grace in which to come back.
    pub fn by_session(is_connected: bool, absence: Duration, grace: Duration) -> Self {
        match is_connected {
            true => Self::Alive,
            false if absence < grace => Self::Unknown,
            false => Self::Dead,
        }
    }

    fn of_process(row: &Row, evidence: &impl Evidence) -> Self {
        let alive_if = |alive| if alive { Self::Alive } else { Self::Dead };
        let Some(pid) = row.pid() else { return Self::Dead };
        let Some(owner) = row.owner_process().and_then(ProcessIdentity::parse) else {
            return alive_if(evidence.pid_exists(pid));
        };
        let own = evidence.own_identity();
        if owner.boot != own.boot && !owner.boot.is_empty() && !own.boot.is_empty() {
            return Self::Dead;
        }
        if owner.namespace != own.namespace {
            return Self::Unknown;
        }
        if !evidence.pid_exists(pid) {
            return Self::Dead;
        }
        match evidence.sight(pid) {
            Sighting::Exited => Self::Dead,
            Sighting::Started(start) if !owner.start.is_empty() => alive_if(start == owner.start),
            Sighting::Started(_) | Sighting::Hidden => Self::Unknown,
        }
    }
}

impl Row {
    /// All that [`Liveness::of`] goes by: rows that agree in this have one answer.
    #[doc(hidden)]
    pub fn owner_key(&self) -> String {
        format!("{:?} {:?} {:?}", self.owner_lock(), self.pid, self.owner_process())
    }
}

/// The number as a pid, if a process could have it. To the system, 0 and below mean groups of processes.
pub fn valid_pid(number: f64) -> Option<u32> {
    (number.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&number)).then_some(number as u32)
}

/// Whether this is the name of an owner's lock: 32 hex digits, which cannot lead out of `owners/`.
pub fn is_lock_name(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
