//! The memory behind an answer.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use bumpalo::Bump;
use runcore::json::{ToJson, replace_lone_surrogates};
use runcore::text::lossy;

use crate::argument::{fill, given};
use crate::error::{guard, runcore_status};
use crate::text::{Terminated, runcore_str};

/// A C struct that shows a Rust value. Whatever it points to is in the arena, or on the heap and owned by that value.
pub trait View<T> {
    fn of(source: &T, arena: &Arena) -> Self;
}

/// Strings and structs that stay where they are until all are freed together.
#[derive(Default)]
pub struct Arena(Bump);

impl Arena {
    pub fn str(&self, text: &str) -> runcore_str {
        self.utf8(text.as_bytes())
    }

    fn utf8(&self, text: &[u8]) -> runcore_str {
        runcore_str { data: self.terminated(text).as_ptr().cast(), len: text.len() }
    }

    /// WTF-8, with U+FFFD for half of a surrogate pair.
    #[inline]
    pub fn text(&self, text: Option<&[u8]>) -> runcore_str {
        match text {
            None => runcore_str::UNKNOWN,
            Some(ascii) if ascii.is_ascii() => self.utf8(ascii),
            Some(text) => self.str(&lossy(text)),
        }
    }

    /// JSON, likewise.
    pub fn json(&self, json: &[u8]) -> runcore_str {
        let copy = self.terminated(json);
        replace_lone_surrogates(copy);
        runcore_str { data: copy.as_ptr().cast(), len: json.len() }
    }

    fn terminated(&self, bytes: &[u8]) -> &mut [u8] {
        let copy = self.0.alloc_slice_fill_copy(bytes.len() + 1, 0);
        copy[..bytes.len()].copy_from_slice(bytes);
        copy
    }

    pub fn view<T, V: View<T>>(&self, source: &T) -> *const V {
        self.0.alloc(V::of(source, self))
    }

    pub fn views<T, V: View<T>>(&self, sources: &[T]) -> *const *const V {
        self.list(sources.iter().map(|source| V::of(source, self)))
    }

    /// An array of pointers, which lets a later version add fields to what they point to.
    pub fn list<V>(&self, views: impl ExactSizeIterator<Item = V>) -> *const *const V {
        let views = self.0.alloc_slice_fill_iter(views);
        self.0.alloc_slice_fill_iter(views.iter().map(std::ptr::from_ref)).as_ptr()
    }
}

/// The view comes first, so that C's pointer to it is also a pointer to the whole.
#[repr(C)]
struct Held<V> {
    view: V,
    arena: Arena,
    source: Box<dyn ToJson + Send + Sync>,
    json: OnceLock<Terminated>,
}

/// Gives an answer to C.
pub fn hand_out<T: ToJson + Send + Sync + 'static, V: View<T>>(source: T) -> *mut V {
    let arena = Arena::default();
    let held = Held { view: V::of(&source, &arena), arena, source: Box::new(source), json: OnceLock::new() };
    Box::into_raw(Box::new(held)).cast()
}

/// Lends an answer's JSON, which is printed when it is first asked for.
///
/// # Safety
///
/// `answer` is NULL, or came from [`hand_out`] and has not been freed.
pub unsafe fn json<V>(name: &str, answer: *const V, out: Option<&mut MaybeUninit<runcore_str>>) -> runcore_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let held = given(name, unsafe { answer.cast::<Held<V>>().as_ref() })?;
        let print = || {
            let mut json = held.source.to_json_bytes();
            replace_lone_surrogates(&mut json);
            Terminated::new(json)
        };
        fill(out, || Ok(held.json.get_or_init(print).lend()))
    })
}

/// # Safety
///
/// As for [`json`].
pub unsafe fn free<V>(answer: *mut V) {
    if !answer.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(answer.cast::<Held<V>>()) });
    }
}
