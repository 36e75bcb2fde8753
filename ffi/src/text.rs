//! Strings on their way to C.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use runcore::json::ToJson;

use crate::argument::{Utf8, fill};
use crate::error::{guard, runcore_status};

/// UTF-8 that the library owns. It is followed by a NUL, and may also hold one where the JSON had \u0000.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct runcore_str {
    /// The text, or NULL if it is not known.
    pub data: *const c_char,
    /// Its length in bytes.
    pub len: usize,
}

impl runcore_str {
    pub(crate) const UNKNOWN: Self = Self { data: std::ptr::null(), len: 0 };

    pub(crate) const fn fixed(text: &'static CStr) -> Self {
        Self { data: text.as_ptr(), len: text.count_bytes() }
    }
}

/// Text with a NUL after it, for C to borrow.
pub struct Terminated(Vec<u8>);

impl Terminated {
    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        let mut text = text.into();
        text.push(0);
        Self(text)
    }

    pub fn lend(&self) -> runcore_str {
        runcore_str { data: self.0.as_ptr().cast(), len: self.0.len() - 1 }
    }
}

/// The version of the library that is loaded, such as "1.2.3". RUNCORE_VERSION is that of this header.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes a JSON string of `text`, with its quotes, to be put into an event or a query.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_quote(text: Utf8, out: Option<&mut MaybeUninit<*mut c_char>>) -> runcore_status {
    let quoted = |text: &str| CString::new(text.to_json_bytes()).expect("JSON escapes a NUL");
    guard(|| fill(out, || Ok(quoted(text.required("text")?).into_raw())))
}

/// Frees what runcore_quote made, which must not have been changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_quote_free(quoted: *mut c_char) {
    if !quoted.is_null() {
        // SAFETY: it came from `into_raw`, and still has its length.
        drop(unsafe { CString::from_raw(quoted) });
    }
}
