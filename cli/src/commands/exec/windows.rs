//! Console events of a child process. Windows has no signals, so a stop ends the child at once.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{self, Receiver};

use crate::exit::Status;

/// The presses of Ctrl-C that this process has outlived.
pub struct Signals(Receiver<()>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (sender, presses) = mpsc::channel();
        ctrlc::set_handler(move || _ = sender.send(())).map_err(io::Error::other)?;
        Ok(Self(presses))
    }

    /// Says whether there has been one. The console has told the child itself.
    pub fn pass_on(&mut self, _child: Option<&Child>) -> bool {
        self.0.try_recv().is_ok()
    }
}

pub fn terminate(child: &mut Child) {
    let _ = child.kill();
}

pub fn pass_streams() {}

pub fn describe(exit: ExitStatus) -> String {
    format!("exited with status {}", exit.code().unwrap_or(1))
}

pub fn status_of(exit: ExitStatus) -> Status {
    Status(exit.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

/// Ends this process with the child's status, if that is too large for a [`Status`].
pub fn die_as_child_did(exit: ExitStatus) {
    if let Some(code) = exit.code().filter(|&code| u8::try_from(code).is_err()) {
        std::process::exit(code);
    }
}
