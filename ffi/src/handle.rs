//! The opaque types of the header, each of which belongs to the process that made it.

use std::process;

use runcore::{Error, ErrorCode, Result};
use runcore_host::history::RowFollower;
use runcore_host::recorder::{Attached, RecordedRun};
use runcore_host::registry::Run;
use runcore_host::{EventLog, Follower, History, Ledger, Recorder, Registry};

use crate::argument::given;
use crate::error::guard;
use crate::text::Terminated;

pub type runcore_log = Handle<EventLog>;
pub type runcore_follower = Handle<Labelled<Follower>>;
pub type runcore_history = Handle<History>;
pub type runcore_row_follower = Handle<RowFollower>;
pub type runcore_ledger = Handle<Ledger>;
pub type runcore_registry = Handle<Registry>;
pub type runcore_run = Handle<Labelled<Run>>;
pub type runcore_recorder = Handle<Recorder>;
pub type runcore_recorded_run = Handle<Labelled<RecordedRun>>;
pub type runcore_attached_run = Handle<Attached>;

/// The header lets threads share these.
const _: () = {
    const fn is_shared<T: Send + Sync>() {}
    is_shared::<(runcore_log, runcore_history, runcore_ledger, runcore_registry, runcore_recorder)>();
    is_shared::<(runcore_run, runcore_recorded_run, runcore_attached_run, runcore_follower, runcore_row_follower)>();
};

/// A value, with a string that C borrows from it: a run's id, or a follower's cursor.
pub struct Labelled<T> {
    pub value: T,
    pub label: Terminated,
}

/// What a handle can hold.
pub trait Contents {
    /// Whether it keeps an owner's lock open, which a forked child has to close. Dropping it there leaves the parent's
    /// runs alone.
    const HOLDS_OWNER_LOCK: bool = false;
}

impl Contents for EventLog {}
impl Contents for Labelled<Follower> {}
impl Contents for History {}
impl Contents for RowFollower {}
impl Contents for Ledger {}

impl Contents for Registry {
    const HOLDS_OWNER_LOCK: bool = true;
}

impl Contents for Labelled<Run> {
    const HOLDS_OWNER_LOCK: bool = true;
}

impl Contents for Labelled<RecordedRun> {
    const HOLDS_OWNER_LOCK: bool = true;
}

impl Contents for Attached {
    const HOLDS_OWNER_LOCK: bool = true;
}

impl Contents for Recorder {
    const HOLDS_OWNER_LOCK: bool = true;
}

pub struct Handle<T> {
    pid: u32,
    contents: T,
}

impl<T> Handle<T> {
    /// In a forked child, any lock below us may be held by a thread that is not there to release it.
    fn check_process(&self, name: &str) -> Result<()> {
        if self.pid != process::id() {
            return Err(Error::new(ErrorCode::Closed, format!("{name}: belongs to the process that forked this one")));
        }
        Ok(())
    }
}

pub fn new<T: Contents>(contents: T) -> *mut Handle<T> {
    Box::into_raw(Box::new(Handle { pid: process::id(), contents }))
}

pub fn get<'a, T>(name: &str, handle: Option<&'a Handle<T>>) -> Result<&'a T> {
    let handle = given(name, handle)?;
    handle.check_process(name)?;
    Ok(&handle.contents)
}

pub fn get_mut<'a, T>(name: &str, handle: Option<&'a mut Handle<T>>) -> Result<&'a mut T> {
    let handle = given(name, handle)?;
    handle.check_process(name)?;
    Ok(&mut handle.contents)
}

pub fn free<T: Contents>(handle: Option<Box<Handle<T>>>) {
    let Some(handle) = handle else { return };
    if handle.pid != process::id() && !T::HOLDS_OWNER_LOCK {
        // The fork may have copied a cache in the middle of a change, so it is not safe to drop.
        return std::mem::forget(handle);
    }
    guard(|| {
        drop(handle);
        Ok(())
    });
}
