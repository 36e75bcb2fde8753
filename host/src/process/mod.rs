//! What the system tells about processes. Nothing here sends any signal but 0.

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use runcore::registry::{ProcessIdentity, Sighting};
#[cfg(windows)]
pub(crate) use system::pid_exists;
pub(crate) use system::sight;

/// What tells this process from any other with its pid.
pub(crate) fn own_identity() -> ProcessIdentity {
    let (boot, namespace) = system::boot_and_namespace();
    let start = match sight(std::process::id()) {
        Sighting::Started(start) => start,
        Sighting::Exited | Sighting::Hidden => String::new(),
    };
    ProcessIdentity { boot, namespace, start }
}

/// Whether some process has this pid, even one that we may not signal.
#[cfg(unix)]
pub(crate) fn pid_exists(pid: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};

    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| matches!(test_kill_process(pid), Ok(()) | Err(rustix::io::Errno::PERM)))
}

/// The name of this machine, if it has one.
pub(crate) fn host_name() -> Option<runcore::Text> {
    #[cfg(unix)]
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    #[cfg(windows)]
    let name = std::env::var("COMPUTERNAME").unwrap_or_default();
    (!name.is_empty()).then(|| name.into())
}
