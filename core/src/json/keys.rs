//! Recognising the keys of a line.
//!
//! Lines resemble each other, so one comparison with the key that came at this point before usually replaces the parsing
//! and look-up of a key. A wrong guess costs time and nothing else.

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

/// The bytes between a comma or brace and the next value, such as `"model":`.
#[derive(Clone, Copy)]
struct Key {
    /// Not a vector: glibc cannot reuse the holes that such alignment leaves, and each chunk would leak a table.
    bytes: [u8; WINDOW],
    /// A bit for each byte that counts.
    mask: u32,
    length: u8,
    scope: Scope,
    meaning: Meaning,
}

/// What a key means.
#[derive(Clone, Copy)]
pub(super) struct Meaning {
    pub role: Role,
    /// The index of its field, or [`MOST_FIELDS`] if it is unwanted.
    pub field: u8,
    /// The hint for the key after it.
    pub next: Hint,
}

/// The wanted fields, and the keys that have been met.
pub(super) struct Keys {
    /// For each hint, the last two keys that came with it.
    guesses: Box<[[Key; 2]; HINTS]>,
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
    pub fn new(paths: &[&'static str], wanted: &dyn Fn(usize) -> bool) -> Self {
        let meaning = Meaning { role: Role::Unwanted, field: 0, next: 0 };
        let never = Key { bytes: [0; WINDOW], mask: 0, length: 0, scope: TOO_DEEP, meaning };
        let mut keys = Self {
            guesses: vec![[never; 2]; HINTS].try_into().ok().expect("it has that length"),
            misses_left: FIRST_MISSES,
            candidates: [0; HINTS],
            names: [b""; MOST_FIELDS],
            scopes: [LINE; MOST_FIELDS],
        };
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

    /// What the key that the bytes start with means, and the bytes from its value on. `kind` goes into the next hint.
    #[inline(always)]
    pub fn take<'a>(&mut self, rest: &'a [u8], scope: Scope, hint: Hint, kind: Hint) -> Option<(Meaning, &'a [u8])> {
        let (key, value) = match self.recall(rest, scope, hint) {
            Some(key) => (key, &rest[key.length.into()..]),
            None => {
                let value = self.learn(rest, scope, hint, kind)?;
                (&self.guesses[usize::from(hint)][0], value)
            }
        };
        Some((key.meaning, value))
    }

    #[inline(always)]
    fn recall(&self, rest: &[u8], scope: Scope, hint: Hint) -> Option<&Key> {
        let window = u8x32::from_array(*rest.first_chunk()?);
        self.guesses[usize::from(hint)].iter().find(|guess| {
            let same = window.simd_eq(u8x32::from_array(guess.bytes)).to_bitmask();
            same & guess.mask == guess.mask && guess.scope == scope
        })
    }

    /// Parses up to the next value, and makes that the first guess for the hint.
    #[inline(never)]
    fn learn<'a>(&mut self, rest: &'a [u8], scope: Scope, hint: Hint, kind: Hint) -> Option<&'a [u8]> {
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
            bytes: fitting.copied().unwrap_or_default(),
            mask: u32::MAX >> WINDOW.saturating_sub(length),
            length: length as u8,
            scope: if fitting.is_some() { scope } else { TOO_DEEP },
            meaning: Meaning {
                role,
                field: field.unwrap_or(MOST_FIELDS) as u8,
                next: sample(&name).wrapping_add(kind),
            },
        };
        let [latest, older] = &mut self.guesses[usize::from(hint)];
        *older = std::mem::replace(latest, key);
        Some(&rest[length..])
    }

    fn field(&self, scope: Scope, name: &[u8]) -> Option<usize> {
        let is_it = |&field: &usize| self.scopes[field] == scope && self.names[field] == name;
        bits(self.candidates[usize::from(sample(name))]).find(is_it)
    }
}
