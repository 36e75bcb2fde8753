//! Strings that repeat, kept once and referred to by number.

use crate::Text;
use crate::hash::{self, OrderedSet};
use crate::json::Field;

/// The number of a string in a [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(u32);

impl Name {
    /// No string at all.
    pub const NONE: Self = Self(0);

    /// Its place in a table that has an entry for [`Name::NONE`] and for each string.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Strings, numbered in the order in which they were added.
#[derive(Debug)]
pub struct Names {
    all: OrderedSet<Text>,
    /// By a sample of its bytes, the low bits of the last string's number. A hit saves hashing it.
    recent: [u8; 256],
}

impl Default for Names {
    fn default() -> Self {
        Self { all: OrderedSet::default(), recent: [0; 256] }
    }
}

impl Names {
    /// The number of a string, which may be new.
    #[inline]
    pub fn add(&mut self, text: &[u8]) -> Name {
        let sample = usize::from(hash::sample(text));
        let recent = Name(self.recent[sample].into());
        if self.get(recent).is_some_and(|known| **known == *text) { recent } else { self.look_up(text, sample) }
    }

    #[inline(never)]
    fn look_up(&mut self, text: &[u8], sample: usize) -> Name {
        let index = self.all.get_index_of(text).unwrap_or_else(|| self.all.insert_full(Text::from_wtf8(text)).0);
        self.recent[sample] = (index + 1) as u8;
        Name(index as u32 + 1)
    }

    /// The same, for a string that may be missing.
    #[inline]
    pub fn add_some(&mut self, text: Option<impl AsRef<[u8]>>) -> Name {
        text.map_or(Name::NONE, |text| self.add(text.as_ref()))
    }

    /// Adds a string that is allocated already, and shares it.
    #[inline]
    pub fn share(&mut self, text: Option<&Text>) -> Name {
        text.map_or(Name::NONE, |text| Name(self.all.insert_full(text.clone()).0 as u32 + 1))
    }

    /// Adds a field that is a string and not empty.
    #[inline]
    pub fn add_field(&mut self, field: Field) -> Name {
        self.add_some(field.name())
    }

    /// Adds all of another's strings, and gives their numbers here by their [`Name::index`] there.
    pub fn adopt(&mut self, other: &Self) -> Vec<Name> {
        other.iter().map(|text| self.share(text)).collect()
    }

    /// The string with a number.
    #[inline]
    pub fn get(&self, name: Name) -> Option<&Text> {
        self.all.get_index(name.index().wrapping_sub(1))
    }

    /// The strings by [`Name::index`].
    pub fn iter(&self) -> impl Iterator<Item = Option<&Text>> {
        self.iter_from(0)
    }

    /// The same, from an index on.
    pub fn iter_from(&self, index: usize) -> impl Iterator<Item = Option<&Text>> {
        (index..self.table_length()).map(|index| self.get(Name(index as u32)))
    }

    /// The length of a table by [`Name::index`].
    pub fn table_length(&self) -> usize {
        self.all.len() + 1
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        self.all.iter().map(|text| text.len() + 72).sum()
    }
}

/// Something that is worked out at most once for each of some [`Names`].
pub(crate) struct PerName<'a, T> {
    names: &'a Names,
    known: Vec<Option<T>>,
}

impl<'a, T: Copy> PerName<'a, T> {
    pub fn new(names: &'a Names) -> Self {
        Self { names, known: vec![None; names.table_length()] }
    }

    #[inline]
    pub fn get(&mut self, name: Name, work_out: impl FnOnce(Option<&Text>) -> T) -> T {
        *self.known[name.index()].get_or_insert_with(|| work_out(self.names.get(name)))
    }
}

/// Gives a vector's spare room back, and says how much memory it then takes.
pub(crate) fn trim<T>(items: &mut Vec<T>) -> usize {
    items.shrink_to_fit();
    size_of_val(&**items)
}
