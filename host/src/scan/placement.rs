//! Getting a new thread onto a core of its own.
//!
//! Linux in a virtual machine takes a sleeping core for a busy one, and queues a new thread behind its parent until
//! the next tick. That is up to 4 ms, which is longer than most scans.

use std::thread::{Builder, Scope};

/// Starts a thread beside this one. If the system has no thread to give, nothing happens.
pub(super) fn spawn<'scope>(scope: &'scope Scope<'scope, '_>, body: impl FnOnce() + Send + 'scope) {
    let builder = Builder::new().name("runcore".into());
    #[cfg(target_os = "linux")]
    if let Some(parents) = linux::core_to_avoid() {
        let _ = builder.spawn_scoped(scope, move || {
            let _ = linux::leave(parents);
            body();
        });
        // A thread that is queued here has to run before it can leave.
        return std::thread::yield_now();
    }
    let _ = builder.spawn_scoped(scope, body);
}

#[cfg(target_os = "linux")]
mod linux {
    use rustix::thread::{
        SecureComputingMode, sched_getaffinity, sched_getcpu, sched_setaffinity, secure_computing_mode,
    };

    /// There is none under a seccomp filter, which may kill the process for a change of affinity.
    pub fn core_to_avoid() -> Option<usize> {
        (secure_computing_mode() == Ok(SecureComputingMode::Disabled)).then(sched_getcpu)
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
