//! What `runcore/dsh` does with files and processes.

mod io;
mod plane;

pub use io::{Attempted, Io};
pub use plane::{Plane, Write};
use runcore::registry::valid_pid;

pub use crate::backend::folder::runs::store::{Commit, Guard};
pub use crate::registry::LockWait;

/// Whether some process has this pid.
pub fn is_process_alive(pid: f64) -> bool {
    valid_pid(pid).is_some_and(crate::process::pid_exists)
}
