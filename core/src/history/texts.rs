//! Strings that do not repeat, side by side in one buffer and not yet decoded.

use std::num::NonZeroU32;

use crate::json::Field;
use crate::names::trim;

#[derive(Debug, Default)]
pub(super) struct Texts {
    bytes: Vec<u8>,
    /// Where each string ends.
    ends: Vec<usize>,
    /// Whether each string is as it stood between its quotes.
    are_escaped: Vec<bool>,
}

/// The number of a string in a [`Texts`], counted from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct TextRef(NonZeroU32);

impl Texts {
    pub fn reserve(&mut self, strings: usize, bytes: usize) {
        self.bytes.reserve(bytes);
        self.ends.reserve(strings);
        self.are_escaped.reserve(strings);
    }

    /// Keeps a string, or a finite number as text.
    #[inline]
    pub fn add(&mut self, field: Field) -> Option<TextRef> {
        match field {
            Field::Missing => None,
            Field::Text(text) => self.push(text, false),
            Field::Escaped(raw) => self.push(raw, true),
            _ => self.push(&field.text()?, false),
        }
    }

    fn push(&mut self, text: &[u8], is_escaped: bool) -> Option<TextRef> {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
        self.are_escaped.push(is_escaped);
        let number = u32::try_from(self.ends.len()).expect("four billion strings would not fit in memory");
        NonZeroU32::new(number).map(TextRef)
    }

    /// Keeps one of another's strings.
    #[inline]
    pub fn adopt(&mut self, other: &Self, text: Option<TextRef>) -> Option<TextRef> {
        self.add(other.get(text))
    }

    #[inline]
    pub fn get(&self, text: Option<TextRef>) -> Field<'_> {
        let Some(TextRef(number)) = text else { return Field::Missing };
        let index = number.get() as usize - 1;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        let bytes = &self.bytes[start..self.ends[index]];
        if self.are_escaped[index] { Field::Escaped(bytes) } else { Field::Text(bytes) }
    }

    /// Gives spare room back, and says how much memory it then takes.
    pub fn trim(&mut self) -> usize {
        trim(&mut self.bytes) + trim(&mut self.ends) + trim(&mut self.are_escaped)
    }
}
