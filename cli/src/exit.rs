//! How a command ends.

use std::io;

/// The result of anything in the command that can fail.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    pub const DONE: Self = Self(0);
    /// The command worked, and its answer is one that a script should act on.
    pub const ALERT: Self = Self(1);
    pub const TROUBLE: Self = Self(2);
    /// As `timeout` has it.
    pub const TIMED_OUT: Self = Self(124);

    pub fn alert_if(condition: bool) -> Self {
        if condition { Self::ALERT } else { Self::DONE }
    }

    /// This status once the answer has been printed. It stands even if the reader stopped early.
    pub fn after(self, printed: Result<()>) -> Result<Self> {
        match printed {
            Ok(()) | Err(Failure::ClosedPipe) => Ok(self),
            Err(failure) => Err(failure),
        }
    }
}

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Library(#[from] runcore_host::Error),
    #[error("{0}")]
    Message(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    /// The reader has all that it wants, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    pub fn io(action: impl Into<String>, cause: io::Error) -> Self {
        Self::Io { action: action.into(), cause }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::ClosedPipe => Status::DONE,
            Self::Library(_) | Self::Message(_) | Self::Io { .. } => Status::TROUBLE,
        }
    }
}
