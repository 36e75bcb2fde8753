use std::any::Any;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::json::{Printer, ToJson};
use crate::text;

/// The result of anything in runcore that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure. Rust, Node and C share these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    /// An argument is wrong. The message names it.
    InvalidArgument,
    /// A file operation failed, or a request to a database did.
    Io,
    /// A file is UTF-16, and not UTF-8.
    Encoding,
    /// Input is past a documented limit.
    TooLarge,
    /// The run index cannot be read as one.
    Corrupt,
    /// Another process kept a lock for longer than we wait.
    LockTimeout,
    /// No run has this id.
    UnknownRun,
    /// The handle has been closed.
    Closed,
    /// The caller asked for a wait to stop.
    Interrupted,
    /// A bug in runcore.
    Internal,
    /// As many runs of the kind are alive as the caller allows.
    Busy,
    /// A budget that covers the run is spent.
    OverBudget,
    /// A call under a budget has no price. This is only ever a warning.
    Unpriced,
}

impl ErrorCode {
    /// The code as Node's `error.code` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidArgument => "invalid-argument",
            Self::Io => "io",
            Self::Encoding => "encoding",
            Self::TooLarge => "too-large",
            Self::Corrupt => "corrupt",
            Self::LockTimeout => "lock-timeout",
            Self::UnknownRun => "unknown-run",
            Self::Closed => "closed",
            Self::Interrupted => "interrupted",
            Self::Internal => "internal",
            Self::Busy => "busy",
            Self::OverBudget => "over-budget",
            Self::Unpriced => "unpriced",
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// A failure, with its code and, where there are any, the file and the system's own error.
///
/// The message is complete by itself and includes the system's words. So the system's error is not also a `source`,
/// which reporters would print a second time; [`Error::cause`] gives it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: ErrorCode,
    message: String,
    path: Option<PathBuf>,
    cause: Option<io::Error>,
}

impl Error {
    /// An error whose message is safe to print: control characters in it are escaped.
    pub fn new(code: ErrorCode, message: impl AsRef<str>) -> Self {
        let message = text::lossy(&text::escape_controls(message.as_ref().as_bytes())).into_owned();
        Self { code, message, path: None, cause: None }
    }

    /// A wrong argument.
    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message)
    }

    /// A fault in the contents of a file, worded as `PATH: problem`.
    pub fn in_file(code: ErrorCode, path: &Path, problem: impl AsRef<str>) -> Self {
        Self { path: Some(path.to_owned()), ..Self::new(code, format!("{}: {}", path.display(), problem.as_ref())) }
    }

    /// A refused file operation, worded as `cannot ACTION PATH: cause`.
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let error = Self::new(ErrorCode::Io, format!("cannot {action} {}: {cause}", path.display()));
        Self { path: Some(path.to_owned()), cause: Some(cause), ..error }
    }

    /// What `catch_unwind` caught.
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let said = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::new(ErrorCode::Internal, format!("a bug in runcore: {}", said.unwrap_or("panic")))
    }

    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The file concerned.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The operating system's error.
    pub fn cause(&self) -> Option<&io::Error> {
        self.cause.as_ref()
    }
}

/// One failed commit answers every call that shared it.
impl Clone for Error {
    fn clone(&self) -> Self {
        let copy = |cause: &io::Error| match cause.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        let cause = self.cause.as_ref().map(copy);
        Self { code: self.code, message: self.message.clone(), path: self.path.clone(), cause }
    }
}

impl ToJson for Error {
    fn write_json(&self, out: &mut Printer) {
        out.object(|error| {
            error.field("code", self.code.as_str()).field("message", &self.message);
            error.optional("path", &self.path().map(|path| path.to_string_lossy().into_owned()));
        });
    }
}
