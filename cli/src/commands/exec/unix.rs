//! Signals and standard streams of a child process.

use std::ffi::c_int;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level;

use crate::exit::Status;

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// The signals that this process has received in the child's place.
pub struct Signals(SignalsInfo<WithRawSiginfo>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        SignalsInfo::new(PASSED_ON.into_iter().filter(|&signal| reset_unless_ignored(signal))).map(Self)
    }

    /// Sends the child the signals that have arrived, and says whether one of them asks for a stop.
    pub fn pass_on(&mut self, child: Option<&Child>) -> bool {
        let mut is_stop = false;
        for info in self.0.pending() {
            is_stop |= !matches!(info.si_signo, SIGUSR1 | SIGUSR2);
            if let Some(child) = child.filter(|_| !was_typed(&info)) {
                send(child, info.si_signo);
            }
        }
        is_stop
    }
}

/// Takes away any handler of Node's, which signal-hook would go on calling. A signal that is ignored, as under
/// `nohup`, stays so, and the answer is then false.
#[expect(unsafe_code, reason = "no safe wrapper reads or resets a disposition")]
fn reset_unless_ignored(signal: c_int) -> bool {
    // SAFETY: neither disposition runs any code.
    unsafe {
        let was_ignored = libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN;
        if was_ignored {
            libc::signal(signal, libc::SIG_IGN);
        }
        !was_ignored
    }
}

/// The terminal sends Ctrl-C and Ctrl-\ to the child too, and many programs take a second one as an order to abort.
fn was_typed(info: &libc::siginfo_t) -> bool {
    #[cfg(target_os = "linux")]
    let is_from_kernel = info.si_code == libc::SI_KERNEL;
    #[cfg(not(target_os = "linux"))]
    let is_from_kernel = info.si_pid == 0;
    is_from_kernel && matches!(info.si_signo, SIGINT | SIGQUIT)
}

/// The child has not been waited for, so its pid cannot be another's. If it has just ended, nothing happens.
fn send(child: &Child, signal: c_int) {
    if let Some(signal) = Signal::from_named_raw(signal) {
        let _ = kill_process(Pid::from_child(child), signal);
    }
}

pub fn terminate(child: &mut Child) {
    send(child, SIGTERM);
}

/// Node marks the standard streams to be closed when a program is run, which this undoes.
pub fn pass_streams() {
    for stream in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
        let _ = fcntl_setfd(stream, FdFlags::empty());
    }
}

pub fn describe(exit: ExitStatus) -> String {
    match exit.signal() {
        Some(signal) => {
            let name = low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from);
            format!("killed by {name}")
        }
        None => format!("exited with status {}", status_of(exit).0),
    }
}

/// The status that a shell would report.
pub fn status_of(exit: ExitStatus) -> Status {
    Status(exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Ends this process by the signal that ended the child, because a shell leaves a loop on Ctrl-C only if its command
/// dies of SIGINT. It returns if there was no signal, or one that would make this process dump core.
pub fn die_as_child_did(exit: ExitStatus) {
    if let Some(signal @ (SIGHUP | SIGINT | SIGKILL | SIGTERM | SIGUSR1 | SIGUSR2)) = exit.signal() {
        let _ = low_level::emulate_default_handler(signal);
    }
}
