//! Taking, breaking and releasing the lock file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use runcore::registry::lock::{Found, Patience, claim};
use runcore::{Error, ErrorCode, Result};

use super::{Store, discard, random, sleep, temporary_for};
use crate::clock::now;
use crate::disk::{
    Access, File, Kind, Lock, folder_of, give_to_folder_owner, if_present, is_eperm, uninterrupted, with_suffix,
};
use crate::mutex::locked;
use crate::process::pid_exists;

/// More than any claim, so that a huge file in a lock's place costs nothing.
const LONGEST_BODY: usize = 256;

/// Others judge a lock by its age too, so it must not be old when it is taken.
const LONGEST_DRAFT_AGE: Duration = Duration::from_millis(100);

/// The right to replace one file. Dropping it gives that up.
pub struct Guard {
    pub(super) store: Arc<Store>,
    pub(super) target: PathBuf,
    lock: PathBuf,
    claim: Claim,
    /// Closed just after the lock is given up.
    replaced: Option<Box<dyn File>>,
}

/// A lock or ticket that we made.
struct Claim {
    body: Vec<u8>,
    /// Holds the operating system's lock.
    file: Box<dyn File>,
}

/// A finished claim under a temporary name, which is removed when this is dropped.
struct Draft<'a> {
    store: &'a Store,
    path: PathBuf,
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        discard(&*self.store.disk, &self.path);
    }
}

impl Store {
    /// Waits for the lock of `target`, makes its folder if need be, and sweeps its leftovers.
    pub(crate) fn lock(self: &Arc<Self>, target: &Path) -> Result<Guard> {
        self.lock_within(target, self.patience_ms)
    }

    /// The same, with this long for one holder of the lock.
    pub(crate) fn lock_within(self: &Arc<Self>, target: &Path, patience_ms: f64) -> Result<Guard> {
        // Listing the folder needs no lock, so it keeps nobody waiting.
        let leftovers = self.leftovers(target);
        let lock = with_suffix(target, ".lock");
        let claim = self.acquire(target, &lock, patience_ms)?;
        let guard = Guard { store: self.clone(), target: target.to_owned(), lock, claim, replaced: None };
        self.sweep(leftovers);
        Ok(guard)
    }

    fn acquire(&self, target: &Path, lock: &Path, patience_ms: f64) -> Result<Claim> {
        let started = Instant::now();
        let mut patience = Patience::new(patience_ms);
        let mut refusal = None;
        let mut prepared = None;
        loop {
            let mut found = if_present(self.inspect(lock));
            let is_worth_trying = match &found {
                Ok(Some(held)) => self.may_break(held) && self.break_lock(target, lock, held),
                // If it could not be read, an attempt tells whether it is there or the folder is at fault.
                Ok(None) | Err(_) => true,
            };
            if is_worth_trying {
                match self.publish_in_folder(target, lock, prepared.take()) {
                    Ok(claim) => return Ok(claim),
                    Err(error) if error.kind() == ErrorKind::AlreadyExists && self.has_folder(target) => {}
                    Err(error) if is_eperm(&error) => refusal = Some(error),
                    Err(error) => return Err(Error::io("lock", target, error)),
                }
                found = if_present(self.inspect(lock));
            }
            let blocker = found.as_ref().ok().and_then(|found| Some(&*found.as_ref()?.body));
            match patience.pause_ms(blocker, started.elapsed().as_secs_f64() * 1000.0) {
                Some(pause) => {
                    // Making a claim takes longer than linking it, and the lock should not lie idle for that.
                    if started.elapsed() > LONGEST_DRAFT_AGE {
                        prepared = None;
                    } else if prepared.is_none() {
                        prepared = self.draft(target).ok();
                    }
                    sleep(pause);
                }
                None => return Err(timed_out(lock, found, refusal)),
            }
        }
    }

    /// A file in the folder's place also "already exists", and waiting would not help.
    fn has_folder(&self, target: &Path) -> bool {
        self.disk.stat(folder_of(target)).is_ok_and(|stat| stat.kind == Kind::Folder)
    }

    fn publish_in_folder(&self, target: &Path, lock: &Path, prepared: Option<(Draft, Claim)>) -> io::Result<Claim> {
        let draft = prepared.map_or_else(|| self.draft(target), Ok);
        if let Some(claim) = if_present(draft.and_then(|draft| self.publish(draft, lock)))? {
            return Ok(claim);
        }
        self.disk.create_dirs(folder_of(target))?;
        self.publish(self.draft(target)?, lock)
    }

    fn draft(&self, target: &Path) -> io::Result<(Draft<'_>, Claim)> {
        let path = temporary_for(target);
        let claim = self.create_claim(&path)?;
        Ok((Draft { store: self, path }, claim))
    }

    /// Gives a finished claim its name, so that a kill cannot leave it empty.
    fn publish(&self, (draft, claim): (Draft, Claim), name: &Path) -> io::Result<Claim> {
        let linked = self.disk.link(&draft.path, name);
        drop(draft);
        match linked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(error),
            // File systems without hard links say so in many ways. A real fault shows again here.
            Err(_) => self.create_claim(name),
            Ok(()) => Ok(claim),
        }
    }

    fn create_claim(&self, path: &Path) -> io::Result<Claim> {
        let file = uninterrupted(|| self.disk.open(path, Access::CreateNew { mode: 0o666 }))?;
        let body = claim(std::process::id(), random() as u16);
        let fill = || {
            give_to_folder_owner(&*self.disk, &*file, folder_of(path))?;
            hold(&*file)?;
            file.write_all(&body)
        };
        fill().inspect_err(|_| discard(&*self.disk, path))?;
        Ok(Claim { body, file })
    }

    pub(super) fn inspect(&self, path: &Path) -> io::Result<Found> {
        let file = self.disk.open(path, Access::Read)?;
        let age_ms = now() - file.stat()?.regular()?.modified;
        match body_of(&*file) {
            Err(error) if file.is_locked_out(&error) => Ok(Found { body: Vec::new(), age_ms, os_locked: true }),
            body => Ok(Found { body: body?, age_ms, os_locked: file.is_held()? }),
        }
    }

    fn may_break(&self, held: &Found) -> bool {
        locked(&self.unreleased).as_ref() == Some(&held.body) || held.is_stale_lock(pid_exists)
    }

    /// Removes a stale lock, under a ticket so that two breakers cannot remove each other's new locks.
    fn break_lock(&self, target: &Path, lock: &Path, stale: &Found) -> bool {
        let is_unchanged = || self.inspect(lock).is_ok_and(|found| found.body == stale.body && self.may_break(&found));
        if !is_unchanged() {
            return false;
        }
        let ticket = with_suffix(lock, ".next");
        if self.inspect(&ticket).is_ok_and(|other| other.is_stale_ticket(pid_exists)) {
            discard(&*self.disk, &ticket);
        }
        let Ok(_held) = self.draft(target).and_then(|draft| self.publish(draft, &ticket)) else { return false };
        let removed = is_unchanged() && self.disk.remove(lock).is_ok();
        discard(&*self.disk, &ticket);
        removed
    }
}

impl Guard {
    /// Takes the open file that a commit is to replace. Unix frees its blocks at the last close, which then falls
    /// outside the lock, and before the next holder needs the disk. Windows wants it closed at once.
    pub(crate) fn close_later(&mut self, file: Box<dyn File>) {
        self.replaced = cfg!(unix).then_some(file);
    }

    /// Whether the lock file still holds our claim.
    pub(super) fn is_ours(&self) -> io::Result<bool> {
        let opened = if_present(uninterrupted(|| self.store.disk.open(&self.lock, Access::Read)))?;
        let Some(file) = opened else { return Ok(false) };
        let own = &*self.claim.file;
        match body_of(&*file) {
            Err(error) if file.is_locked_out(&error) => {
                Ok(file.stat()?.id.is(own.stat()?.id) && body_of(own)? == self.claim.body)
            }
            body => Ok(body? == self.claim.body),
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let release = || if self.is_ours()? { self.store.disk.remove(&self.lock) } else { Ok(()) };
        if release().or_else(|_| release()).is_err() {
            *locked(&self.store.unreleased) = Some(self.claim.body.clone());
        }
        // Closing is not enough if a forked child shares the file.
        let _ = self.claim.file.unlock();
    }
}

fn body_of(file: &dyn File) -> io::Result<Vec<u8>> {
    let mut body = [0; LONGEST_BODY];
    file.fill_at(&mut body, 0).map(|length| body[..length].to_vec())
}

/// Takes the operating system's lock on a file that we have just made.
pub(crate) fn hold(file: &dyn File) -> io::Result<()> {
    // Only somebody's `is_held` can be in the way, and for an instant.
    for _ in 0..1000 {
        if uninterrupted(|| file.try_lock(Lock::Exclusive))? {
            return Ok(());
        }
        sleep(1.0);
    }
    Err(ErrorKind::ResourceBusy.into())
}

fn timed_out(lock: &Path, found: io::Result<Option<Found>>, refusal: Option<io::Error>) -> Error {
    let obstacle = match (found, refusal) {
        (Ok(Some(held)), _) => format!("it is held by {:?}", String::from_utf8_lossy(&held.body)),
        (Err(error), _) | (Ok(None), Some(error)) => error.to_string(),
        (Ok(None), None) => "its name is taken".into(),
    };
    Error::in_file(ErrorCode::LockTimeout, lock, format!("gave up waiting for this lock: {obstacle}"))
}
