//! Turns runcore's errors into JavaScript's. `lib/errors.js` makes the objects, so that they are of its class.

use std::io::{self, ErrorKind};

use napi::Env;
use napi::bindgen_prelude::{FunctionRef, Unknown};
use napi_derive::napi;
use runcore::Error;

/// The fields of a `RuncoreError`.
#[napi(object, object_from_js = false)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
    pub path: Option<String>,
    pub cause: Option<SystemFailure>,
}

/// The system's error.
#[napi(object, object_from_js = false)]
pub struct SystemFailure {
    pub message: String,
    /// libuv's number for it, which Node can name.
    pub errno: Option<i32>,
    /// Its name if it has no number.
    pub code: &'static str,
}

type ErrorFactory = FunctionRef<Failure, Unknown<'static>>;

/// Sets the function that makes errors. The loader calls this before anything else.
#[napi]
pub fn set_error_factory(env: &Env, factory: ErrorFactory) -> napi::Result<()> {
    env.set_instance_data(factory, (), |_| {})
}

/// The exception for an error.
pub fn to_exception(env: &Env, error: &Error) -> napi::Error {
    let failure = Failure {
        code: error.code().as_str(),
        message: error.to_string(),
        path: error.path().map(|path| path.to_string_lossy().into_owned()),
        cause: error.cause().map(system_failure),
    };
    call_factory(env, failure).unwrap_or_else(|_| napi::Error::from_reason(error.to_string()))
}

fn call_factory(env: &Env, failure: Failure) -> napi::Result<napi::Error> {
    let factory = env.get_instance_data::<ErrorFactory>()?.ok_or(napi::Error::from_reason("no error factory"))?;
    Ok(factory.borrow_back(env)?.call(failure)?.into())
}

fn system_failure(error: &io::Error) -> SystemFailure {
    // These are the refusals that runcore makes itself, in the system's place.
    let code = match error.kind() {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::InvalidInput => "EINVAL",
        ErrorKind::ResourceBusy => "EBUSY",
        _ => "EIO",
    };
    SystemFailure { message: error.to_string(), errno: error.raw_os_error().and_then(libuv_errno), code }
}

#[cfg(not(windows))]
fn libuv_errno(errno: i32) -> Option<i32> {
    Some(-errno)
}

/// Asks the libuv that is part of the running program. Runtimes other than Node may have none.
#[cfg(windows)]
#[expect(unsafe_code, reason = "the function is looked up by its name")]
fn libuv_errno(last_error: i32) -> Option<i32> {
    let program = libloading::os::windows::Library::this().ok()?;
    // SAFETY: this is the signature in `uv.h`.
    let translate = unsafe { program.get::<extern "C" fn(i32) -> i32>(b"uv_translate_sys_error\0") }.ok()?;
    Some(translate(last_error))
}
