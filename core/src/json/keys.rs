//! Recognising the keys of a line.
//!
//! Lines resemble each other, so one comparison with the key that came at this point before usually replaces the parsing
//! and look-up of a key. A wrong guess costs time and nothing else.

use std::mem::replace;

use wide::u8x32;

use super::syntax::{self, Extent, WINDOW, bits};
use crate::hash::sample;

/// A set of fields is a `u32`.
pub(super) const MOST_FIELDS: usize = 32;

/// A hash that chooses the guesses to try. It is usually made from the key before.
pub(super) type Hint = u8;
const HINTS: usize = 1 << Hint::BITS;

/// Enough wrong guesses to meet every key of a usual file for the first time.
const FIRST_MISSES: isize = 256;

/// Which object a key is in: that under a field, by its index, or one of the following.
pub(super) type Scope = u8;
/// The line's own object. The next scopes are for objects with no wanted field, each within the one before.
pub(super) const LINE: Scope = MOST_FIELDS as Scope;
/// The recursion ends before this scope. So it also marks a guess that must never fit: an empty one, or a long key's.
pub(super) const TOO_DEEP: Scope = LINE + 4;

/// What a key's value is to the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unwanted,
    Field,
    /// The field whose value tells which keys are likely to follow.
    Kind,
    /// A field that has wanted fields within.
    Parent,
}

/// What a key means. With its alignment, finding one takes no multiplication.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Key {
    pub role: Role,
    /// The index of its field, or [`MOST_FIELDS`] if it is unwanted.
    pub field: u8,
    /// The hint for the key after it.
    pub next: Hint,
    scope: Scope,
    /// How many bytes of its spelling count.
    length: u8,
}

/// One key for each hint.
struct Guesses {
    /// The bytes between a comma or brace and the next value, such as `"model":`, and whatever followed them.
    /// Not vectors: glibc cannot reuse the holes that such alignment leaves, and each chunk would leak a table.
    spellings: [[u8; WINDOW]; HINTS],
    keys: [Key; HINTS],
}

impl Guesses {
    const NONE: Self = Self {
        spellings: [[0; WINDOW]; HINTS],
        keys: [Key { role: Role::Unwanted, field: 0, next: 0, scope: TOO_DEEP, length: 0 }; HINTS],
    };

    /// Whether the window starts with the hint's key.
    #[inline(always)]
    fn fits(&self, window: u8x32, scope: Scope, hint: usize) -> bool {
        let key = &self.keys[hint];
        let same = window.simd_eq(u8x32::from_array(self.spellings[hint])).to_bitmask();
        same.trailing_ones() >= key.length.into() && key.scope == scope
    }

    /// The hint's key, and the bytes after it.
    #[inline(always)]
    fn split<'a>(&self, rest: &'a [u8], hint: usize) -> (&Key, &'a [u8]) {
        let key = &self.keys[hint];
        (key, &rest[key.length.into()..])
    }
}

/// The wanted fields, and the keys that have been met.
pub(super) struct Keys {
    /// For each hint, the last two keys that came with it.
    latest: Guesses,
    older: Guesses,
    /// How many more guesses may be wrong before the order of keys is taken for random. Each line earns one.
    misses_left: isize,
    /// For each sample of a name, a bit for every field with such a name.
    candidates: [u32; HINTS],
    names: [&'static [u8]; MOST_FIELDS],
    /// The object that each field is in.
    pub scopes: [Scope; MOST_FIELDS],
}

/// A hint from the first letters of the key itself, for keys that come in no fixed order. It is slower than a hint from
/// the key before, since it has to wait until the end of the last value has been found.
#[inline(always)]
pub(super) fn spelling(rest: &[u8], scope: Scope) -> Hint {
    let letters = rest.get(1..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
    (u32::from_le_bytes(letters).wrapping_mul(0x9e37_79b1) >> 24) as Hint ^ scope
}

impl Keys {
    const NONE: Self = Self {
        latest: Guesses::NONE,
        older: Guesses::NONE,
        misses_left: FIRST_MISSES,
        candidates: [0; HINTS],
        names: [b""; MOST_FIELDS],
        scopes: [LINE; MOST_FIELDS],
    };

    pub fn new(paths: &[&'static str], wanted: &dyn Fn(usize) -> bool) -> Box<Self> {
        let mut keys = Box::new(Self::NONE);
        for (field, path) in paths.iter().enumerate().filter(|&(field, _)| wanted(field)) {
            let (outer, name) = path.split_once('.').unzip();
            let parent = outer.and_then(|outer| paths.iter().position(|&path| path == outer));
            keys.scopes[field] = parent.map_or(LINE, |parent| parent as Scope);
            keys.names[field] = name.unwrap_or(path).as_bytes();
            keys.candidates[usize::from(sample(keys.names[field]))] |= 1 << field;
        }
        keys
    }

    /// Starts a line, and says whether the keys so far have come in no fixed order.
    #[inline]
    pub fn start_line(&mut self) -> bool {
        let are_shuffled = self.misses_left < 0;
        self.misses_left += isize::from(!are_shuffled);
        are_shuffled
    }

    /// The key that the bytes start with, and the bytes from its value on. `kind` goes into the next hint.
    #[inline(always)]
    pub fn take<'a>(&mut self, rest: &'a [u8], scope: Scope, hint: Hint, kind: Hint) -> Option<(&Key, &'a [u8])> {
        let hint = usize::from(hint);
        if let Some(window) = rest.first_chunk().copied().map(u8x32::from_array) {
            if self.latest.fits(window, scope, hint) {
                return Some(self.latest.split(rest, hint));
            }
            if self.older.fits(window, scope, hint) {
                return Some(self.older.split(rest, hint));
            }
        }
        let value = self.learn(rest, scope, hint, kind)?;
        Some((&self.latest.keys[hint], value))
    }

    /// Parses up to the next value, and makes that the first guess for the hint.
    #[cold]
    #[inline(never)]
    fn learn<'a>(&mut self, rest: &'a [u8], scope: Scope, hint: usize, kind: Hint) -> Option<&'a [u8]> {
        let (name, length) = syntax::key(rest, syntax::space(rest, 0, Extent::Line), Extent::Line)?;
        let name = name.string()?;
        self.misses_left -= 1;
        let field = self.field(scope, &name).or_else(|| self.field(scope, b"*"));
        let role = match field {
            None => Role::Unwanted,
            Some(field) if self.scopes.contains(&(field as Scope)) => Role::Parent,
            Some(_) if *name == *b"type" => Role::Kind,
            Some(_) => Role::Field,
        };
        let fitting = rest.first_chunk().filter(|_| length <= WINDOW);
        let key = Key {
            role,
            field: field.unwrap_or(MOST_FIELDS) as u8,
            next: sample(&name).wrapping_add(kind),
            scope: if fitting.is_some() { scope } else { TOO_DEEP },
            length: length as u8,
        };
        self.older.keys[hint] = replace(&mut self.latest.keys[hint], key);
        self.older.spellings[hint] = replace(&mut self.latest.spellings[hint], fitting.copied().unwrap_or_default());
        Some(&rest[length..])
    }

    fn field(&self, scope: Scope, name: &[u8]) -> Option<usize> {
        let is_it = |&field: &usize| self.scopes[field] == scope && self.names[field] == name;
        bits(self.candidates[usize::from(sample(name))]).find(is_it)
    }
}
