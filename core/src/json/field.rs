use std::borrow::Cow;

use super::syntax::escaped_unit;
use super::{Printer, ToJson, Value, push_number};
use crate::text::{self, Text};

/// A value that is borrowed from its line and decoded only on request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Field<'a> {
    /// JavaScript's `undefined`: the key is not there.
    #[default]
    Missing,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number, which may be infinite.
    Number(f64),
    /// A string, as WTF-8.
    Text(&'a [u8]),
    /// A string, as it stands between its quotes: with escapes, or bytes not yet known to be UTF-8.
    Escaped(&'a [u8]),
    /// The JSON text of an object or array.
    Nested(&'a [u8]),
}

impl<'a> Field<'a> {
    /// Whether the key is absent.
    #[inline]
    pub(crate) fn is_missing(self) -> bool {
        matches!(self, Self::Missing)
    }

    /// Whether the key is absent or `null`.
    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    /// Whether this is a string.
    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text(_) | Self::Escaped(_))
    }

    /// Whether JavaScript counts this as true.
    pub fn is_truthy(self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Bool(value) => value,
            Self::Number(number) => number != 0.0 && !number.is_nan(),
            Self::Text(text) | Self::Escaped(text) => !text.is_empty(),
            Self::Nested(_) => true,
        }
    }

    /// Whether this is that very string.
    #[inline]
    pub fn is(self, word: &str) -> bool {
        self.string().is_some_and(|text| *text == *word.as_bytes())
    }

    /// The number, if this is one.
    #[inline]
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// The number, if this is a finite one.
    #[inline]
    pub fn finite(self) -> Option<f64> {
        match self {
            Self::Number(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }

    /// The string as WTF-8, if this is one.
    #[inline]
    pub fn string(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Escaped(raw) => Some(decode(raw)),
            _ => None,
        }
    }

    /// The string, if this is one and it is not empty.
    #[inline]
    pub fn name(self) -> Option<Cow<'a, [u8]>> {
        self.string().filter(|text| !text.is_empty())
    }

    /// A string as it is, or a finite number as JavaScript prints it.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        self.string().or_else(|| self.finite().map(|_| self.js_string()))
    }

    /// JavaScript's `String(value)`.
    #[inline]
    pub fn js_string(self) -> Cow<'a, [u8]> {
        self.string().unwrap_or_else(|| {
            let mut out = Vec::new();
            self.push_js_string(&mut out);
            Cow::Owned(out)
        })
    }

    /// Appends JavaScript's `String(value)`.
    #[inline]
    pub fn push_js_string(self, out: &mut Vec<u8>) {
        match self {
            Self::Missing => out.extend_from_slice(b"undefined"),
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Number(number) => push_number(out, number),
            Self::Text(text) => out.extend_from_slice(text),
            Self::Escaped(raw) => out.extend_from_slice(&decode(raw)),
            Self::Nested(_) => self.to_value().unwrap_or_default().push_js_string(out),
        }
    }

    /// JavaScript's `Number(value)`.
    #[inline]
    pub fn js_number(self) -> f64 {
        match self {
            Self::Missing => f64::NAN,
            Self::Null => 0.0,
            Self::Bool(value) => f64::from(u8::from(value)),
            Self::Number(number) => number,
            _ => super::number::from_text(&self.js_string()),
        }
    }

    /// An owned copy, unless the key is missing.
    pub fn to_value(self) -> Option<Value> {
        match self {
            Self::Missing => None,
            Self::Null => Some(Value::Null),
            Self::Bool(value) => Some(Value::Bool(value)),
            Self::Number(number) => Some(Value::Number(number)),
            Self::Text(_) | Self::Escaped(_) => self.string().map(|text| Value::Text(Text::from_wtf8(&text))),
            Self::Nested(json) => Value::parse(json),
        }
    }
}

impl<'a> From<&'a Option<Text>> for Field<'a> {
    fn from(text: &'a Option<Text>) -> Self {
        text.as_deref().map_or(Self::Null, Self::Text)
    }
}

impl ToJson for Field<'_> {
    fn write_json(&self, out: &mut Printer) {
        match *self {
            Self::Number(number) => number.write_json(out),
            Self::Text(text) => out.string(text),
            _ => self.to_value().write_json(out),
        }
    }
}

fn decode(raw: &[u8]) -> Cow<'_, [u8]> {
    let valid = text::mend_utf8(raw);
    if memchr::memchr(b'\\', raw).is_none() {
        return valid;
    }
    let mut out = Vec::with_capacity(valid.len());
    let mut rest = &*valid;
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        out.extend_from_slice(&rest[..backslash]);
        let length = unescape(&rest[backslash..], &mut out);
        rest = rest.get(backslash + length..).unwrap_or_default();
    }
    out.extend_from_slice(rest);
    Cow::Owned(out)
}

/// Decodes the leading escape, or the two of a surrogate pair, and says how long it was.
fn unescape(escape: &[u8], out: &mut Vec<u8>) -> usize {
    match (escaped_unit(escape), escape.get(6..).and_then(escaped_unit)) {
        (Some(lead @ 0xd800..0xdc00), Some(trail @ 0xdc00..0xe000)) => {
            text::push_utf16(out, &[lead, trail]);
            12
        }
        (Some(unit), _) => {
            text::push_utf16(out, &[unit]);
            6
        }
        (None, _) => {
            out.extend(escape.get(1).map(|&letter| match letter {
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                itself => itself,
            }));
            2
        }
    }
}
