//! What every export needs: strings that keep half a surrogate pair, errors with fields, and work off the event loop.
//!
//! A panic that reaches napi ends the process. So each export runs its body in [`answer`], [`guarded`] or [`promise`],
//! which throw a `RuncoreError` with the code `internal` instead. A constructor cannot, and only stores its arguments.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use napi::bindgen_prelude::{
    AsyncTask, FromNapiValue, JsValue, ToNapiValue, TypeName, Unknown, Utf16String, ValidateNapiValue,
};
use napi::{Env, ScopedTask, ValueType, sys};
use runcore::event::Event;
use runcore::json::ToJson;
use runcore::{Error, text};

use crate::errors::to_exception;
use crate::memory;

/// A JavaScript string as WTF-8. Unlike a `String`, it crosses with every code unit intact.
pub struct Str(pub Vec<u8>);

impl Str {
    /// A value as JSON text, for `JSON.parse`.
    pub fn json(value: &impl ToJson) -> Self {
        Self(value.to_json_bytes())
    }
}

impl From<Str> for runcore::Text {
    fn from(text: Str) -> Self {
        Self::from_wtf8(&text)
    }
}

impl Deref for Str {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl TypeName for Str {
    fn type_name() -> &'static str {
        "string"
    }

    fn value_type() -> ValueType {
        ValueType::String
    }
}

impl ValidateNapiValue for Str {}

#[expect(unsafe_code, reason = "napi's conversions take raw handles")]
impl FromNapiValue for Str {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        // SAFETY: the caller vouches for both handles.
        let units = unsafe { Utf16String::from_napi_value(env, value)? };
        let mut wtf8 = Vec::with_capacity(units.len());
        text::push_utf16(&mut wtf8, &units);
        Ok(Self(wtf8))
    }
}

#[expect(unsafe_code, reason = "napi's conversions take raw handles")]
impl ToNapiValue for Str {
    unsafe fn to_napi_value(env: sys::napi_env, text: Self) -> napi::Result<sys::napi_value> {
        let env = Env::from_raw(env);
        if text.is_ascii() {
            return Ok(env.create_string_latin1(&*text)?.raw());
        }
        Ok(env.create_string_utf16(text::to_utf16(&text))?.raw())
    }
}

/// A result that becomes its value, or a thrown `RuncoreError`.
pub struct Answer<T>(pub runcore::Result<T>);

/// Runs the body of an export. A panic in it becomes an error with the code `internal`.
pub fn answer<T>(body: impl FnOnce() -> runcore::Result<T>) -> Answer<T> {
    Answer(catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic))))
}

/// The same as [`answer`], for a body that cannot fail.
pub fn guarded<T>(body: impl FnOnce() -> T) -> Answer<T> {
    answer(|| Ok(body()))
}

/// The same as [`answer`], for a body that calls JavaScript. What JavaScript throws passes through.
pub fn guarded_callback<T>(body: impl FnOnce() -> napi::Result<T>) -> napi::Result<Answer<T>> {
    match guarded(body).0 {
        Ok(outcome) => outcome.map(|value| Answer(Ok(value))),
        Err(bug) => Ok(Answer(Err(bug))),
    }
}

#[expect(unsafe_code, reason = "napi's conversions take raw handles")]
impl<T: ToNapiValue> ToNapiValue for Answer<T> {
    unsafe fn to_napi_value(env: sys::napi_env, answer: Self) -> napi::Result<sys::napi_value> {
        let value = answer.0.map_err(|error| to_exception(&Env::from_raw(env), &error))?;
        // SAFETY: the caller vouches for the handle.
        let converted = unsafe { T::to_napi_value(env, value) };
        memory::report(&Env::from_raw(env));
        converted
    }
}

/// Events as a JSON array. Every character is ASCII, because V8 takes and parses such a string much faster.
pub fn event_array(events: &[Event]) -> Str {
    let mut out = Vec::with_capacity(events.iter().map(|event| event.exact_json().len() + 8).sum::<usize>() + 2);
    out.push(b'[');
    for (index, json) in events.iter().map(Event::exact_json).enumerate() {
        out.extend((index > 0).then_some(b','));
        text::push_as_ascii(&mut out, json);
    }
    out.push(b']');
    Str(out)
}

/// The same in several arrays, each short enough to be a string.
pub fn event_arrays(mut events: &[Event]) -> Vec<Str> {
    const ARRAY_BYTES: usize = 1 << 20;
    let next = || {
        let mut bytes = 0;
        let count = events
            .iter()
            .take_while(|event| {
                let has_room = bytes < ARRAY_BYTES;
                bytes += event.exact_json().len();
                has_room
            })
            .count();
        events.split_off(..count).filter(|some| !some.is_empty()).map(event_array)
    };
    std::iter::from_fn(next).collect()
}

/// Work for Node's thread pool.
pub struct Job<T>(Option<Box<dyn FnOnce() -> runcore::Result<T> + Send>>);

/// A promise of what a [`Job`] gives.
pub type Promise<T> = AsyncTask<Job<T>>;

/// Runs the body of an export off the event loop.
pub fn promise<T>(body: impl FnOnce() -> runcore::Result<T> + Send + 'static) -> Promise<T>
where
    T: ToNapiValue + Send + 'static,
{
    AsyncTask::new(Job(Some(Box::new(body))))
}

impl<'env, T: ToNapiValue + Send + 'static> ScopedTask<'env> for Job<T> {
    type Output = Answer<T>;
    type JsValue = Unknown<'env>;

    fn compute(&mut self) -> napi::Result<Answer<T>> {
        self.0.take().map(answer).ok_or_else(|| napi::Error::from_reason("a job ran twice"))
    }

    fn resolve(&mut self, env: &'env Env, output: Answer<T>) -> napi::Result<Unknown<'env>> {
        output.into_unknown(env)
    }
}

/// Takes a mutex that a caught panic may have poisoned.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
