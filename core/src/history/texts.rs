//! Strings that do not repeat, side by side in one buffer and not yet decoded.

use std::num::NonZeroU32;

use crate::json::Field;
use crate::names::trim;

#[derive(Debug, Default)]
pub(super) struct Texts(Vec<u8>);

const ALIGN: usize = 8;

/// Where a string ends in a [`Texts`], in steps of [`ALIGN`]. Its length and form are stored just before that place.
#[derive(Clone, Copy, Debug)]
pub(super) struct TextRef(NonZeroU32);

impl Texts {
    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    /// Gives spare room back, and says how much memory it then takes.
    pub fn trim(&mut self) -> usize {
        trim(&mut self.0)
    }

    /// Keeps a string, or a finite number as text.
    #[inline]
    pub fn add(&mut self, field: Field) -> Option<TextRef> {
        let text = if let Field::Escaped(raw) = field { raw.into() } else { field.text()? };
        let trailer = (text.len() as u32) << 1 | u32::from(matches!(field, Field::Escaped(_)));
        let length = text.len() + size_of_val(&trailer);
        self.0.resize(self.0.len() + length.next_multiple_of(ALIGN) - length, 0);
        self.0.extend_from_slice(&text);
        self.0.extend(trailer.to_le_bytes());
        let end = u32::try_from(self.0.len() / ALIGN).expect("the texts of one answer take under 32 GiB");
        NonZeroU32::new(end).map(TextRef)
    }

    /// Keeps one of another's strings.
    #[inline]
    pub fn adopt(&mut self, other: &Self, text: TextRef) -> Option<TextRef> {
        self.add(other.get(Some(text)))
    }

    #[inline]
    pub fn get(&self, text: Option<TextRef>) -> Field<'_> {
        let Some((before, trailer)) = text.and_then(|end| self.0[..end.0.get() as usize * ALIGN].split_last_chunk())
        else {
            return Field::Missing;
        };
        let trailer = u32::from_le_bytes(*trailer) as usize;
        let bytes = &before[before.len() - (trailer >> 1)..];
        if trailer & 1 == 1 { Field::Escaped(bytes) } else { Field::Text(bytes) }
    }
}
