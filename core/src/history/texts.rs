//! Strings that do not repeat, side by side in one buffer and not yet decoded.

use std::num::NonZeroU32;

use crate::json::Field;
use crate::names::trim;

#[derive(Debug, Default)]
pub(super) struct Texts(Vec<u8>);

const ALIGN: usize = 8;

/// The room that a string takes, with its length and form.
#[inline]
fn footprint(length: usize) -> usize {
    (length + size_of::<u32>()).next_multiple_of(ALIGN)
}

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
    #[inline(always)]
    pub fn add(&mut self, field: Field) -> Option<TextRef> {
        match field {
            Field::Escaped(raw) => self.push(raw, true),
            _ => self.push(&field.text()?, false),
        }
    }

    fn push(&mut self, text: &[u8], is_escaped: bool) -> Option<TextRef> {
        let trailer = (text.len() as u32) << 1 | u32::from(is_escaped);
        let end = self.0.len() + footprint(text.len());
        self.0.extend_from_slice(text);
        self.0.extend([0; ALIGN]);
        self.0.truncate(end - size_of_val(&trailer));
        self.0.extend(trailer.to_le_bytes());
        NonZeroU32::new(u32::try_from(end / ALIGN).expect("the texts of one answer take under 32 GiB")).map(TextRef)
    }

    /// Keeps one of another's strings.
    #[inline]
    pub fn adopt(&mut self, other: &Self, text: TextRef) -> Option<TextRef> {
        self.add(other.get(Some(text)))
    }

    #[inline]
    pub fn get(&self, text: Option<TextRef>) -> Field<'_> {
        let Some(before) = text.map(|end| &self.0[..end.0.get() as usize * ALIGN]) else { return Field::Missing };
        let trailer = before.last_chunk().map_or(0, |&trailer| u32::from_le_bytes(trailer) as usize);
        let bytes = &before[before.len() - footprint(trailer >> 1)..][..trailer >> 1];
        if trailer & 1 == 1 { Field::Escaped(bytes) } else { Field::Text(bytes) }
    }
}
