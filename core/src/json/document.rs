//! Whole JSON texts, taken apart one level at a time.

use serde::de::DeserializeOwned;

use super::syntax::{self, Extent, escaped_unit};
use super::{Field, Object, Printer, ToJson};
use crate::{Error, Result, Text, text};

/// The text of one JSON value whose syntax has been checked. It prints as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raw<'a>(&'a [u8]);

impl<'a> Raw<'a> {
    /// Checks a text as `JSON.parse` would.
    pub fn parse(json: &'a [u8]) -> Option<Self> {
        let (value, end) = Self::at(json, syntax::space(json, 0, Extent::Document))?;
        (syntax::space(json, end, Extent::Document) == json.len()).then_some(value)
    }

    /// The value that starts at a position in a longer text, and its end.
    pub fn at(json: &'a [u8], start: usize) -> Option<(Self, usize)> {
        let (_, end) = syntax::value::<false>(json, start, Extent::Document)?;
        Some((Self(&json[start..end]), end))
    }

    /// The text, without the white space around it.
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// The value.
    pub fn field(self) -> Field<'a> {
        match self.0 {
            [b'{' | b'[', ..] => Field::Nested(self.0),
            scalar => syntax::value::<true>(scalar, 0, Extent::Document).unwrap_or_default().0,
        }
    }

    /// How deeply it nests. A scalar has depth 0.
    pub fn depth(self) -> usize {
        syntax::container(self.0, 0, Extent::Document).map_or(0, |(_, depth)| depth)
    }

    /// The items, if this is an array.
    pub fn items(self) -> Option<Vec<Raw<'a>>> {
        let mut items = Vec::new();
        walk(self.0, 0, *b"[]", |at| {
            let (item, end) = Self::at(self.0, at)?;
            items.push(item);
            Some(end)
        })?;
        Some(items)
    }

    /// The value of one key in the text of an object.
    pub fn member(object: &'a [u8], wanted: &str) -> Option<Self> {
        Self::members_named(object, [wanted])[0]
    }

    /// The same for several keys, in one pass.
    pub(crate) fn members_named<const N: usize>(object: &'a [u8], wanted: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        let end = walk(object, syntax::space(object, 0, Extent::Document), *b"{}", |at| {
            let (key, start) = syntax::key(object, at, Extent::Document)?;
            let (value, end) = Self::at(object, start)?;
            if let Some(index) = wanted.iter().position(|wanted| key.is(wanted)) {
                found[index] = Some(value);
            }
            Some(end)
        });
        end.map_or([None; N], |_| found)
    }

    /// The members, if this is an object.
    pub fn members(self) -> Option<Object<Raw<'a>>> {
        members(self.0, 0, |at| Self::at(self.0, at)).map(|(members, _)| members)
    }
}

impl ToJson for Raw<'_> {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(&text::mend_utf8(self.0));
    }
}

/// Goes through the container at `open` and gives its end. `item` gets the start of each item and gives its end.
pub(crate) fn walk(
    json: &[u8],
    open: usize,
    [opener, closer]: [u8; 2],
    mut item: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let space = |at| syntax::space(json, at, Extent::Document);
    let mut at = (*json.get(open)? == opener).then(|| space(open + 1))?;
    if *json.get(at)? == closer {
        return Some(at + 1);
    }
    loop {
        at = space(item(at)?);
        match *json.get(at)? {
            b',' => at = space(at + 1),
            other => return (other == closer).then_some(at + 1),
        }
    }
}

/// The object at `open` and its end. `value` gets the start of each value, and gives it and its end.
pub(super) fn members<V>(
    json: &[u8],
    open: usize,
    mut value: impl FnMut(usize) -> Option<(V, usize)>,
) -> Option<(Object<V>, usize)> {
    let mut members = Vec::new();
    let end = walk_members(json, open, |key, start| {
        let (value, end) = value(start)?;
        members.push((Text::from_wtf8(key), value));
        Some(end)
    })?;
    Some((members.into_iter().collect(), end))
}

/// Goes through the object at `open` and gives its end. `member` gets each key and the start of its value, and gives
/// the value's end.
pub(crate) fn walk_members(
    json: &[u8],
    open: usize,
    mut member: impl FnMut(&[u8], usize) -> Option<usize>,
) -> Option<usize> {
    walk(json, open, *b"{}", |at| {
        let (key, start) = syntax::key(json, at, Extent::Document)?;
        member(&key.string()?, start)
    })
}

/// The value that starts at a position, and its end.
pub(crate) fn field_at(json: &[u8], start: usize) -> Option<(Field<'_>, usize)> {
    syntax::value::<true>(json, start, Extent::Document)
}

/// The position after any white space.
pub(crate) fn skip_space(json: &[u8], at: usize) -> usize {
    syntax::space(json, at, Extent::Document)
}

/// Reads a typed argument, such as a query, from JSON. An error names the argument and the key at fault.
pub fn from_slice<T: DeserializeOwned>(argument: &str, json: &[u8]) -> Result<T> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let problem = error.inner().to_string();
        let problem = problem.rsplit_once(" at line ").map_or(&*problem, |(problem, _)| problem);
        // Callers in other languages do not know Rust's names for numbers.
        let problem = match problem.rsplit_once("expected ") {
            Some((found, "usize" | "u64" | "u32")) => format!("{found}expected a whole number, 0 or more"),
            Some((found, "f64")) => format!("{found}expected a number"),
            _ => problem.to_owned(),
        };
        match error.path().iter().len() {
            0 => Error::invalid(format!("{argument}: {problem}")),
            _ => Error::invalid(format!("{argument}.{}: {problem}", error.path())),
        }
    })?;
    deserializer.end().map_err(|error| Error::invalid(format!("{argument}: {error}")))?;
    Ok(value)
}

/// Where the first escape for half of a surrogate pair is.
fn lone_surrogate(json: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr(b'\\', json.get(at..)?)?;
        at += match (escaped_unit(&json[at..]), json.get(at + 6..).and_then(escaped_unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => return Some(at),
            _ => 2,
        };
    }
}

/// Whether [`replace_lone_surrogates`] would change anything.
pub fn has_lone_surrogate(json: &[u8]) -> bool {
    lone_surrogate(json).is_some()
}

/// Writes `\ufffd` over each escape for half of a surrogate pair, which most parsers outside JavaScript refuse.
pub fn replace_lone_surrogates(mut json: &mut [u8]) {
    while let Some(at) = lone_surrogate(json) {
        json[at + 2..at + 6].copy_from_slice(b"fffd");
        json = &mut json[at + 6..];
    }
}
