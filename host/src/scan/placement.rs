//! Getting a new thread onto a core of its own.
//!
//! Linux in a virtual machine takes a sleeping core for a busy one, and queues a new thread behind its parent until
//! the next tick. That is up to 4 ms, which is longer than most scans.

use std::thread::{Builder, Scope};

#[cfg(target_os = "linux")]
use linux::{core_to_avoid, leave};
#[cfg(not(target_os = "linux"))]
use other::{core_to_avoid, leave};

/// Starts a thread beside this one for each body. If the system has no thread to give, that body is not run.
pub(super) fn spawn<'scope>(scope: &'scope Scope<'scope, '_>, bodies: impl Iterator<Item: FnOnce() + Send + 'scope>) {
    let mut bodies = bodies.peekable();
    let parents_core = bodies.peek().and_then(|_| core_to_avoid());
    for body in bodies {
        let _ = Builder::new().name("runcore".into()).spawn_scoped(scope, move || {
            if let Some(core) = parents_core {
                let _ = leave(core);
            }
            body();
        });
        // A thread that is queued on this core has to run before it can leave.
        std::thread::yield_now();
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    pub fn core_to_avoid() -> Option<usize> {
        None
    }

    pub fn leave(_core: usize) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

    /// There is none under a seccomp filter, which may kill the process for a change of affinity, or even for asking
    /// `prctl` whether there is a filter.
    pub fn core_to_avoid() -> Option<usize> {
        let status = std::fs::read("/proc/thread-self/status").ok()?;
        memchr::memmem::find(&status, b"\nSeccomp:\t0").map(|_| sched_getcpu())
    }

    /// Moves this thread off a core, if it is on it. It is then free to go anywhere again.
    pub fn leave(core: usize) -> rustix::io::Result<()> {
        if sched_getcpu() != core {
            return Ok(());
        }
        let allowed = sched_getaffinity(None)?;
        let mut others = allowed;
        others.unset(core);
        sched_setaffinity(None, &others)?;
        sched_setaffinity(None, &allowed)
    }
}
