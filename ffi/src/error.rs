//! Statuses, the last error, and the guard around every call.

use std::cell::RefCell;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use runcore::{Error, ErrorCode, Result};

use crate::answer::{Arena, View};
use crate::text::runcore_str;

/// How a call went. Later versions may add failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum runcore_status {
    /// It succeeded.
    RUNCORE_OK = 0,
    /// An argument is wrong. The message names it.
    RUNCORE_INVALID_ARGUMENT = 1,
    /// A file operation failed, or a request to a database did.
    RUNCORE_IO = 2,
    /// A file is UTF-16, and not UTF-8.
    RUNCORE_ENCODING = 3,
    /// Input is past a documented limit.
    RUNCORE_TOO_LARGE = 4,
    /// The run index cannot be read as one.
    RUNCORE_CORRUPT = 5,
    /// Another process kept a lock for longer than we wait.
    RUNCORE_LOCK_TIMEOUT = 6,
    /// No run has this id.
    RUNCORE_UNKNOWN_RUN = 7,
    /// The handle has been closed or belongs to the process that forked this one, or the run has ended.
    RUNCORE_CLOSED = 8,
    /// runcore_registry_interrupt stopped a wait.
    RUNCORE_INTERRUPTED = 9,
    /// A bug in runcore.
    RUNCORE_INTERNAL = 10,
    /// As many runs of the kind are alive as `maxConcurrent` allows, or another prune or index build is under way.
    RUNCORE_BUSY = 11,
    /// A budget that covers the run is spent.
    RUNCORE_OVER_BUDGET = 12,
    /// A call under a budget has no price. This is only ever a warning.
    RUNCORE_UNPRICED = 13,
}

impl From<ErrorCode> for runcore_status {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::InvalidArgument => Self::RUNCORE_INVALID_ARGUMENT,
            ErrorCode::Io => Self::RUNCORE_IO,
            ErrorCode::Encoding => Self::RUNCORE_ENCODING,
            ErrorCode::TooLarge => Self::RUNCORE_TOO_LARGE,
            ErrorCode::Corrupt => Self::RUNCORE_CORRUPT,
            ErrorCode::LockTimeout => Self::RUNCORE_LOCK_TIMEOUT,
            ErrorCode::UnknownRun => Self::RUNCORE_UNKNOWN_RUN,
            ErrorCode::Closed => Self::RUNCORE_CLOSED,
            ErrorCode::Interrupted => Self::RUNCORE_INTERRUPTED,
            ErrorCode::Busy => Self::RUNCORE_BUSY,
            ErrorCode::OverBudget => Self::RUNCORE_OVER_BUDGET,
            ErrorCode::Unpriced => Self::RUNCORE_UNPRICED,
            _ => Self::RUNCORE_INTERNAL,
        }
    }
}

/// A failure.
#[repr(C)]
pub struct runcore_error {
    /// Its kind.
    status: runcore_status,
    /// The system's errno, or on Windows its GetLastError. It is 0 if the system did not refuse anything.
    os_error: c_int,
    /// Its kind as Node spells it, such as "invalid-argument".
    code: runcore_str,
    /// What went wrong, on one line that is safe to print.
    message: runcore_str,
    /// The file concerned, if there is one.
    path: runcore_str,
}

impl View<Error> for runcore_error {
    fn of(error: &Error, arena: &Arena) -> Self {
        Self {
            status: error.code().into(),
            os_error: error.cause().and_then(std::io::Error::raw_os_error).unwrap_or(0),
            code: arena.str(error.code().as_str()),
            message: arena.str(&error.to_string()),
            path: error.path().map_or(runcore_str::UNKNOWN, |path| arena.str(&path.to_string_lossy())),
        }
    }
}

thread_local! {
    static LAST: RefCell<Option<(runcore_error, Arena)>> = const { RefCell::new(None) };
}

/// Runs the body of a call. A failure or a panic becomes a status, and this thread's last error.
pub fn guard(body: impl FnOnce() -> Result<()>) -> runcore_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => runcore_status::RUNCORE_OK,
        Ok(Err(error)) => remember(&error),
        Err(panic) => remember(&Error::from_panic(&*panic)),
    }
}

#[cold]
fn remember(error: &Error) -> runcore_status {
    let arena = Arena::default();
    // A thread that is exiting has nowhere to keep it.
    let _ = LAST.try_with(|last| last.replace(Some((runcore_error::of(error, &arena), arena))));
    error.code().into()
}

/// This thread's latest failure, which stays valid until its next one. It is never NULL: if there has been none, or
/// the thread is exiting, its status is RUNCORE_OK.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_last_error() -> *const runcore_error {
    let none = &const {
        runcore_error {
            status: runcore_status::RUNCORE_OK,
            os_error: 0,
            code: runcore_str::fixed(c"ok"),
            message: runcore_str::fixed(c"no error is recorded"),
            path: runcore_str::UNKNOWN,
        }
    };
    let last = LAST.try_with(|last| last.borrow().as_ref().map(|(error, _)| std::ptr::from_ref(error)));
    last.ok().flatten().unwrap_or(none)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("oh no")), runcore_status::RUNCORE_INTERNAL);
        // SAFETY: the error is valid until this thread's next failure, and its message is terminated.
        let message = unsafe { std::ffi::CStr::from_ptr((*runcore_last_error()).message.data) };
        assert_eq!(message, c"a bug in runcore: oh no");
    }
}
