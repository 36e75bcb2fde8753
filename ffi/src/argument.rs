//! What a caller passes. Each check names the argument at fault.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use runcore::{Error, Result, Text, json};
use serde::de::DeserializeOwned;

/// A pointer that must not be NULL.
pub fn given<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::invalid(format!("{name}: must not be NULL")))
}

/// Fills an output, which C need not have initialised. It is checked first, so that nothing is done for a call that
/// cannot be answered.
pub fn fill<T>(out: Option<&mut MaybeUninit<T>>, make: impl FnOnce() -> Result<T>) -> Result<()> {
    let out = given("out", out)?;
    out.write(make()?);
    Ok(())
}

/// A `const char *`. Only C can make one, and it promises NULL or a terminated string that outlasts the call.
#[repr(transparent)]
pub struct Utf8(*const c_char);

impl Utf8 {
    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        let text = unsafe { CStr::from_ptr(self.0) }.to_str();
        text.map(Some).map_err(|error| Error::invalid(format!("{name}: not UTF-8 at byte {}", error.valid_up_to())))
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        given(name, self.optional(name)?)
    }

    pub fn text(&self, name: &str) -> Result<Option<Text>> {
        Ok(self.optional(name)?.map(Text::from))
    }

    pub fn required_object<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        json::from_slice(name, self.required(name)?.as_bytes())
    }

    /// The text of an object of options, for which NULL stands for an empty one.
    pub fn object(&self, name: &str) -> Result<&[u8]> {
        Ok(self.optional(name)?.unwrap_or("{}").as_bytes())
    }

    pub fn options<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        json::from_slice(name, self.object(name)?)
    }
}

/// A `const void *`. Only C can make one, and it promises NULL or as many readable bytes as it says.
#[repr(transparent)]
pub struct Bytes(*const c_void);

impl Bytes {
    /// # Safety
    ///
    /// `len` is the length that came with the pointer.
    pub unsafe fn slice(&self, len: usize) -> Result<&[u8]> {
        if len == 0 {
            return Ok(&[]);
        }
        if len > isize::MAX as usize {
            return Err(Error::invalid("len: larger than any buffer"));
        }
        let start = given("bytes", NonNull::new(self.0.cast_mut()))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), len) })
    }
}
