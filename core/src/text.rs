//! Strings as JavaScript has them.
//!
//! A JavaScript string may hold half of a surrogate pair, which a Rust `str` cannot. Text is therefore kept as
//! WTF-8: UTF-8 that also allows those halves. The functions here take it as bytes.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{Serialize, Serializer};

/// An immutable string that is cheap to clone. It displays half of a surrogate pair as U+FFFD.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<[u8]>);

impl Text {
    /// Takes bytes that are already WTF-8.
    pub fn from_wtf8(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// The text as a Rust string.
    pub fn to_str(&self) -> Cow<'_, str> {
        lossy(self)
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::from_wtf8(text.as_bytes())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.to_str().into_owned()
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        *self.0 == *other.as_bytes()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.to_str(), f)
    }
}

impl Serialize for Text {
    /// A binary format keeps half of a surrogate pair, and a format of text gets U+FFFD.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_str() {
            Cow::Owned(_) if !serializer.is_human_readable() => serializer.serialize_bytes(self),
            text => serializer.serialize_str(&text),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }

            fn visit_bytes<E>(self, wtf8: &[u8]) -> Result<Text, E> {
                Ok(Text::from_wtf8(wtf8))
            }
        }
        // Asked for bytes, serde_json gives a string as WTF-8. Asked for a string, it refuses half a pair.
        deserializer.deserialize_bytes(Visitor)
    }
}

/// The first code point and its length in bytes.
#[inline]
pub(crate) fn first_code_point(text: &[u8]) -> Option<(u32, usize)> {
    let tail = |byte: u8| u32::from(byte & 0x3f);
    Some(match *text {
        [] => return None,
        [a @ ..0x80, ..] => (a.into(), 1),
        [a @ 0xc0..0xe0, b, ..] => (u32::from(a & 0x1f) << 6 | tail(b), 2),
        [a @ 0xe0..0xf0, b, c, ..] => (u32::from(a & 0x0f) << 12 | tail(b) << 6 | tail(c), 3),
        [a @ 0xf0..=0xf4, b, c, d, ..] => (u32::from(a & 7) << 18 | tail(b) << 12 | tail(c) << 6 | tail(d), 4),
        _ => (char::REPLACEMENT_CHARACTER.into(), 1),
    })
}

/// Each code point, with its bytes.
pub(crate) fn code_points(mut text: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let (point, length) = first_code_point(text)?;
        Some((point, text.split_off(..length)?))
    })
}

/// Appends UTF-16 units as WTF-8.
pub fn push_utf16(out: &mut Vec<u8>, units: &[u16]) {
    if units.iter().fold(0, |all, unit| all | unit) < 0x80 {
        return out.extend(units.iter().map(|&unit| unit as u8));
    }
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded.map_err(|error| error.unpaired_surrogate()) {
            Ok(ascii) if ascii.is_ascii() => out.push(ascii as u8),
            Ok(other) => out.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(half) => out.extend([0xed, 0x80 | (half >> 6 & 0x3f) as u8, 0x80 | (half & 0x3f) as u8]),
        }
    }
}

/// How many bytes come before the first that is `special`. If that has no branch, it tests 16 at a time.
#[inline]
pub(crate) fn prefix_without(text: &[u8], special: impl Fn(u8) -> bool) -> usize {
    let is_plain = |chunk: &&[u8; 16]| chunk.iter().fold(0, |found, &byte| found | u8::from(special(byte))) == 0;
    let whole = text.as_chunks().0.iter().take_while(is_plain).count() * 16;
    if text.len() - whole < 16 && text.last_chunk().is_some_and(|last| is_plain(&last)) {
        return text.len();
    }
    whole + text[whole..].iter().take_while(|&&byte| !special(byte)).count()
}

/// How many bytes at the start are ASCII.
#[inline]
pub(crate) fn ascii_prefix(text: &[u8]) -> usize {
    prefix_without(text, |byte| !byte.is_ascii())
}

/// Appends WTF-8 as UTF-16 units.
pub fn encode_utf16(out: &mut Vec<u16>, mut text: &[u8]) {
    loop {
        let (ascii, rest) = text.split_at(ascii_prefix(text));
        out.extend(ascii.iter().map(|&byte| u16::from(byte)));
        let Some((point, length)) = first_code_point(rest) else { return };
        match char::from_u32(point) {
            Some(whole) => out.extend_from_slice(whole.encode_utf16(&mut [0; 2])),
            None => out.push(point as u16),
        }
        text = &rest[length..];
    }
}

/// The text as UTF-16 units.
pub fn to_utf16(text: &[u8]) -> Vec<u16> {
    let mut units = Vec::with_capacity(text.len());
    encode_utf16(&mut units, text);
    units
}

/// The text with U+FFFD for each half of a surrogate pair.
pub fn lossy(text: &[u8]) -> Cow<'_, str> {
    let whole = |(point, _)| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
    str::from_utf8(text).map_or_else(|_| code_points(text).map(whole).collect(), Cow::Borrowed)
}

/// Bytes from a file as UTF-8, with U+FFFD for what is not, as Node reads them.
#[inline]
pub(crate) fn mend_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.is_ascii() || str::from_utf8(bytes).is_ok() {
        Cow::Borrowed(bytes)
    } else {
        Cow::Owned(String::from_utf8_lossy(bytes).into_owned().into_bytes())
    }
}

/// JavaScript's order of strings, which goes by UTF-16 units.
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    match a.iter().zip(b).find(|(a, b)| a != b) {
        None => a.len().cmp(&b.len()),
        Some((a, b)) if a.is_ascii() || b.is_ascii() => a.cmp(b),
        Some(_) => to_utf16(a).cmp(&to_utf16(b)),
    }
}

/// JavaScript's `slice(0, count)`, which may cut a pair in half.
#[inline]
pub(crate) fn first_units(text: Cow<'_, [u8]>, count: usize) -> Cow<'_, [u8]> {
    if let Cow::Borrowed(whole) = text
        && let Some(head) = whole.get(..count).filter(|head| head.is_ascii())
    {
        return Cow::Borrowed(head);
    }
    let units = to_utf16(&text);
    let mut head = Vec::new();
    push_utf16(&mut head, &units[..count.min(units.len())]);
    Cow::Owned(head)
}

/// Whether JavaScript's `\s` and `trim` take this for white space.
#[inline]
pub(crate) fn is_space(point: u32) -> bool {
    point == 0xfeff || (point != 0x85 && char::from_u32(point).is_some_and(char::is_whitespace))
}

/// JavaScript's `trimStart`.
pub(crate) fn trim_start(text: &[u8]) -> &[u8] {
    let spaces = code_points(text).take_while(|&(point, bytes)| is_space(point) && str::from_utf8(bytes).is_ok());
    &text[spaces.map(|(_, bytes)| bytes.len()).sum()..]
}

/// JavaScript's `trimEnd`.
pub(crate) fn trim_end(mut text: &[u8]) -> &[u8] {
    while let Some(last) = text.iter().rposition(|byte| byte & 0xc0 != 0x80)
        && trim_start(&text[last..]).is_empty()
    {
        text = &text[..last];
    }
    text
}

/// JavaScript's `trim`.
#[inline]
pub(crate) fn trim(text: &[u8]) -> &[u8] {
    if matches!(text, [] | [b'!'..=b'~', .., b'!'..=b'~']) { text } else { trim_end(trim_start(text)) }
}

/// JavaScript's `toLowerCase`.
pub(crate) fn lowercase(text: &[u8]) -> Vec<u8> {
    let mut lower = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        lower.extend_from_slice(chunk.valid().to_lowercase().as_bytes());
        lower.extend_from_slice(chunk.invalid());
    }
    lower
}

/// Whether a terminal would act on this code point instead of showing it.
#[inline]
pub(crate) fn is_control(point: u32) -> bool {
    matches!(point, ..0x20 | 0x7f..0xa0)
}

/// The text with each control character written as `\u001b`.
pub fn escape_controls(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (point, bytes) in code_points(text) {
        if is_control(point) {
            push_escape(&mut out, point as u16);
        } else {
            out.extend_from_slice(bytes);
        }
    }
    out
}

/// Appends JSON text with an escape for each character that is not ASCII.
pub fn push_as_ascii(out: &mut Vec<u8>, mut json: &[u8]) {
    loop {
        let (ascii, rest) = json.split_at(ascii_prefix(json));
        out.extend_from_slice(ascii);
        let Some((point, length)) = first_code_point(rest) else { return };
        let whole = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
        for unit in whole.encode_utf16(&mut [0; 2]) {
            push_escape(out, *unit);
        }
        json = &rest[length..];
    }
}

/// Appends one UTF-16 unit as JSON's `\uXXXX`.
pub(crate) fn push_escape(out: &mut Vec<u8>, unit: u16) {
    let digit = |shift: u16| b"0123456789abcdef"[usize::from(unit >> shift & 15)];
    out.extend([b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
}

/// The choice that someone who typed this most likely meant. The part of a choice after a `/` counts by itself too.
pub fn nearest<'a>(typed: &str, choices: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace(' ', "_");
    let likeness = |choice: &str| {
        let whole = choice.to_lowercase();
        let last_part = whole.rsplit('/').next().unwrap_or_default();
        let to = |name| strsim::normalized_damerau_levenshtein(&typed, name);
        to(&whole).max(to(last_part))
    };
    let scored = choices.iter().rev().filter(|_| typed.len() < 100).map(|one| (likeness(one.as_ref()), one.as_ref()));
    scored.filter(|&(score, _)| score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}
