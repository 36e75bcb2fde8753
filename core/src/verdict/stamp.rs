//! A `ts` as it was written, of whatever type.

use std::cmp::Ordering;

use crate::json::Field;
use crate::{Text, text};

/// A number, or else a NaN whose spare bits hold an index in some [`Stamps`], plus one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp(u64);

impl From<f64> for Stamp {
    #[inline]
    fn from(ms: f64) -> Self {
        Self(if ms.is_nan() { Self::NAN } else { ms.to_bits() })
    }
}

impl Stamp {
    const NAN: u64 = 0x7ff8 << 48;

    /// The number, or NaN if it is of another type.
    #[inline]
    pub fn ms(self) -> f64 {
        f64::from_bits(self.0)
    }

    #[inline]
    fn index(self) -> Option<usize> {
        u32::try_from(self.0.wrapping_sub(Self::NAN + 1)).ok().map(|index| index as usize)
    }
}

#[derive(Clone, Debug)]
struct NotANumber {
    written: Written,
    as_number: f64,
}

#[derive(Clone, Debug)]
enum Written {
    Scalar(Field<'static>),
    Text(Text),
    Nested { json: Text, as_text: Text },
}

/// The values of the stamps that are not numbers. There are seldom any.
#[derive(Debug, Default)]
pub(crate) struct Stamps(Vec<NotANumber>);

impl Stamps {
    #[inline]
    pub fn add(&mut self, ts: Field) -> Stamp {
        if let Field::Number(ms) = ts { ms.into() } else { self.add_other(ts) }
    }

    #[cold]
    fn add_other(&mut self, ts: Field) -> Stamp {
        let as_text = || Text::from_wtf8(&ts.js_string());
        let written = match ts {
            Field::Text(_) | Field::Escaped(_) => Written::Text(as_text()),
            Field::Nested(json) => {
                Written::Nested { json: Text::from_wtf8(&text::mend_utf8(json)), as_text: as_text() }
            }
            Field::Bool(value) => Written::Scalar(Field::Bool(value)),
            Field::Null => Written::Scalar(Field::Null),
            Field::Missing | Field::Number(_) => Written::Scalar(Field::Missing),
        };
        self.push(NotANumber { written, as_number: ts.js_number() })
    }

    fn push(&mut self, value: NotANumber) -> Stamp {
        self.0.push(value);
        Stamp(Stamp::NAN + self.0.len() as u64)
    }

    /// Adds a stamp for just as long as it is used.
    pub fn with<T>(&mut self, ts: Field, body: impl FnOnce(Stamp, &Self) -> T) -> T {
        let count = self.0.len();
        let made = body(self.add(ts), self);
        self.0.truncate(count);
        made
    }

    /// Adds one of another's stamps.
    #[inline]
    pub fn adopt(&mut self, other: &Self, stamp: Stamp) -> Stamp {
        stamp.index().map_or(stamp, |index| self.push(other.0[index].clone()))
    }

    #[inline]
    pub fn as_written(&self, stamp: Stamp) -> Field<'_> {
        match stamp.index().map(|index| &self.0[index].written) {
            None => Field::Number(stamp.ms()),
            Some(Written::Scalar(field)) => *field,
            Some(Written::Text(text)) => Field::Text(text),
            Some(Written::Nested { json, .. }) => Field::Nested(json),
        }
    }

    /// Compares as JavaScript's `<` and `>` do.
    #[inline]
    pub fn compare(&self, a: Stamp, b: Stamp) -> Option<Ordering> {
        a.ms().partial_cmp(&b.ms()).or_else(|| self.compare_others(a, b))
    }

    #[cold]
    fn compare_others(&self, a: Stamp, b: Stamp) -> Option<Ordering> {
        let values = |stamp: Stamp| match stamp.index().map(|index| &self.0[index]) {
            None => (stamp.ms(), None),
            Some(NotANumber { written: Written::Scalar(_), as_number }) => (*as_number, None),
            Some(NotANumber { written: Written::Text(text) | Written::Nested { as_text: text, .. }, as_number }) => {
                (*as_number, Some(text))
            }
        };
        match (values(a), values(b)) {
            ((_, Some(a)), (_, Some(b))) => Some(text::compare(a, b)),
            ((a, _), (b, _)) => a.partial_cmp(&b),
        }
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        let text_bytes = |value: &NotANumber| match &value.written {
            Written::Scalar(_) => 0,
            Written::Text(text) => text.len(),
            Written::Nested { json, as_text } => json.len() + as_text.len(),
        };
        self.0.iter().map(|value| size_of_val(value) + text_bytes(value)).sum()
    }
}
