//! The text of `runs.json`.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use indexmap::map::Entry::{Occupied, Vacant};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::entry::ROW_DEPTH;
use super::index::Entries;
use super::{Entry, Index, Progress, Row, State, retain};
use crate::json::{self, BOM, Field, MAX_DEPTH, Members, Object, Printer, Raw, ToJson, Value};
use crate::{Error, ErrorCode, Text};

/// The `schemaVersion` that every write declares.
pub const SCHEMA_VERSION: u32 = 2;

/// The size of the largest index that is read or written.
pub const MAX_INDEX_BYTES: usize = 256 << 20;

/// Why some bytes cannot serve as an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// They are damaged, or something else altogether.
    #[error("not a run index: it is not JSON, or has no runs array")]
    NotAnIndex,
    /// They are in the wrong encoding.
    #[error("the run index is UTF-16; save it as UTF-8")]
    Utf16,
    /// There are more than [`MAX_INDEX_BYTES`].
    #[error("a run index may not be over 256 MiB")]
    TooLarge,
    /// They nest deeper than [`MAX_DEPTH`].
    #[error("a run index may not be nested deeper than 128")]
    TooDeep,
}

impl Unreadable {
    /// Whether a write may set the file aside. One that is only too large, or in another encoding, still holds its runs.
    pub fn may_start_afresh(self) -> bool {
        self == Self::NotAnIndex
    }

    /// The error for a file with this fault.
    pub fn in_file(self, path: &Path) -> Error {
        let code = match self {
            Self::NotAnIndex => ErrorCode::Corrupt,
            Self::Utf16 => ErrorCode::Encoding,
            Self::TooLarge | Self::TooDeep => ErrorCode::TooLarge,
        };
        Error::in_file(code, path, self.to_string())
    }
}

impl Index {
    /// Reads an index of any schema version.
    ///
    /// # Errors
    ///
    /// The bytes are no index, or are past its limits.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        Self::default().reparse(bytes)
    }

    /// The same as [`Index::parse`], but quicker for each row whose text is as it was when this index was read.
    #[doc(hidden)]
    pub fn reparse(&self, bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.len() > MAX_INDEX_BYTES {
            return Err(Unreadable::TooLarge);
        }
        if json::is_utf16(bytes) {
            return Err(Unreadable::Utf16);
        }
        let text = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let mut reader = Reader { text, earlier: self, expected: 0, too_deep: false };
        let index = reader.index().ok_or(Unreadable::NotAnIndex)?;
        if reader.too_deep { Err(Unreadable::TooDeep) } else { Ok(index) }
    }

    /// The text to store, with at most `cap` ended runs of each kind.
    ///
    /// # Errors
    ///
    /// It would be too large or too deep to be read again.
    pub fn print(&self, cap: usize) -> Result<Vec<u8>, Unreadable> {
        self.print_reusing(Vec::new(), cap)
    }

    /// The same, in the memory of a buffer whose contents are no longer needed.
    #[doc(hidden)]
    pub fn print_reusing(&self, buffer: Vec<u8>, cap: usize) -> Result<Vec<u8>, Unreadable> {
        let kept = retain(self.entries.values().map(|entry| &**entry), cap);
        let mut made_here = kept.iter().filter(|entry| entry.source().is_none());
        if made_here.any(|entry| nests_deeper(entry.printed(), MAX_DEPTH - ROW_DEPTH))
            || nests_deeper(&self.other.to_json_bytes(), MAX_DEPTH)
        {
            return Err(Unreadable::TooDeep);
        }
        let mut out = Printer::indented(0).reusing(buffer);
        out.reserve(kept.iter().map(|entry| entry.printed().len() + ",\n    ".len()).sum::<usize>() + 1024);
        let (running, ended): (Vec<&Entry>, _) = kept.into_iter().partition(|entry| entry.is_running());
        let rows = running.into_iter().chain(ended).map(|entry| entry as &dyn ToJson);
        write_object(&mut out, &self.other, |top| {
            top.field("schemaVersion", &f64::from(SCHEMA_VERSION));
            top.key(b"runs").array(rows.chain(self.unknown.iter().map(|value| value as &dyn ToJson)));
        });
        Some(out.finish()).filter(|text| text.len() <= MAX_INDEX_BYTES).ok_or(Unreadable::TooLarge)
    }
}

struct Reader<'a> {
    text: &'a [u8],
    earlier: &'a Index,
    /// The place in `earlier` of the row that is likely to come next.
    expected: usize,
    too_deep: bool,
}

impl<'a> Reader<'a> {
    fn index(&mut self) -> Option<Index> {
        let text = self.text;
        let mut runs = None;
        let mut schema_version = None;
        let mut other = Vec::new();
        let end = json::walk_members(text, json::skip_space(text, 0), |key, start| {
            if key == b"runs" && text.get(start) == Some(&b'[') {
                return self.runs(start, runs.insert(Index::default()));
            }
            let (value, end) = self.value(start, 1)?;
            match key {
                b"runs" => runs = None,
                b"schemaVersion" => schema_version = value.as_number(),
                _ => other.push((Text::from_wtf8(key), value)),
            }
            Some(end)
        })?;
        let index = Index { schema_version, other: other.into_iter().collect(), ..runs? };
        (json::skip_space(text, end) == text.len()).then_some(index)
    }

    fn runs(&mut self, open: usize, index: &mut Index) -> Option<usize> {
        let mut rows = Vec::with_capacity(self.earlier.entries.len() + 8);
        let end = json::walk(self.text, open, *b"[]", |start| {
            if let Some((entry, end)) = self.expected_row(start).or_else(|| self.row(start)) {
                rows.push(entry);
                return Some(end);
            }
            let (unknown, end) = self.value(start, ROW_DEPTH)?;
            index.unknown.push(unknown);
            Some(end)
        })?;
        let earlier = &self.earlier.entries;
        let is_same = |(row, known): (&Cow<Arc<Entry>>, &Arc<Entry>)| Arc::ptr_eq(row, known);
        if rows.len() == earlier.len() && rows.iter().zip(earlier.values()).all(is_same) {
            index.entries = Arc::clone(earlier);
        } else {
            index.entries = Arc::new(by_id(rows, &mut index.shadowed));
        }
        Some(end)
    }

    /// An object's text ends itself, so bytes that start with a known row's text hold that very row.
    fn expected_row(&mut self, start: usize) -> Option<(Cow<'a, Arc<Entry>>, usize)> {
        let (_, entry) = self.earlier.entries.get_index(self.expected)?;
        let source = entry.source().filter(|source| self.text[start..].starts_with(source))?;
        self.expected += 1;
        Some((Cow::Borrowed(entry), start + source.len()))
    }

    fn row(&mut self, start: usize) -> Option<(Cow<'a, Arc<Entry>>, usize)> {
        let (row, end) = read_row(self.text, start)?;
        let source = &self.text[start..end];
        if let Some((place, _, entry)) = self.earlier.entries.get_full(&row.id)
            && entry.source() == Some(source)
        {
            self.expected = place + 1;
            return Some((Cow::Borrowed(entry), end));
        }
        self.too_deep |= nests_deeper(source, MAX_DEPTH - ROW_DEPTH);
        Some((Cow::Owned(Entry::parsed(row, source)), end))
    }

    fn value(&mut self, start: usize, depth: usize) -> Option<(Value, usize)> {
        let (field, end) = json::field_at(self.text, start)?;
        self.too_deep |= nests_deeper(&self.text[start..end], MAX_DEPTH - depth);
        Some((field.to_value()?, end))
    }
}

/// A repeat of an id takes the first row's place, but never revives an ended run. The losers go to `shadowed`.
fn by_id(rows: Vec<Cow<Arc<Entry>>>, shadowed: &mut Vec<Arc<Entry>>) -> Entries {
    let mut entries = Entries::with_capacity_and_hasher(rows.len() + 8, Default::default());
    for entry in rows.into_iter().map(Cow::into_owned) {
        match entries.entry(entry.id.clone()) {
            Vacant(place) => drop(place.insert(entry)),
            Occupied(first) if entry.is_running() && !first.get().is_running() => shadowed.push(entry),
            Occupied(mut first) => shadowed.push(first.insert(entry)),
        }
    }
    entries
}

/// Whether a JSON text has more than this many levels.
pub(super) fn nests_deeper(text: &[u8], levels: usize) -> bool {
    let has_enough_brackets = memchr::memchr2_iter(b'{', b'[', text).nth(levels).is_some();
    has_enough_brackets && Raw::parse(text).is_some_and(|value| value.depth() > levels)
}

/// The row at a position and its end, if what is there has the required keys.
fn read_row(text: &[u8], start: usize) -> Option<(Row, usize)> {
    let string = |field: Field| field.string().map(|text| Text::from_wtf8(&text));
    let mut id = None;
    let mut kind = None;
    let mut state = None;
    let mut started_at = None;
    let mut row = Row::running(Text::default(), Text::default(), 0.0);
    let mut other = Vec::new();
    let end = json::walk_members(text, start, |key, at| {
        let (field, end) = json::field_at(text, at)?;
        match key {
            b"id" => id = string(field),
            b"kind" => kind = string(field),
            b"state" => state = field.string().and_then(|word| State::from_word(&word)),
            b"startedAt" => started_at = field.number(),
            b"command" => row.command = field.to_value(),
            b"stage" => row.stage = field.to_value(),
            b"progress" => row.progress = Progress::copied_from(&field.to_value()?),
            b"pid" => row.pid = field.number(),
            b"endedAt" => row.ended_at = field.number(),
            b"resultRef" => row.result_ref = string(field),
            b"failure" => row.failure = string(field),
            b"supersededAt" => row.superseded_at = field.number(),
            b"parentRunId" => row.parent_run_id = string(field),
            _ => other.push((Text::from_wtf8(key), field.to_value()?)),
        }
        Some(end)
    })?;
    let other = other.into_iter().collect();
    Some((Row { id: id?, kind: kind?, state: state?, started_at: started_at?, other, ..row }, end))
}

impl Row {
    /// Reads one element of an index's `runs`, if it has the required keys.
    pub fn from_json(json: &[u8]) -> Option<Self> {
        read_row(json, json::skip_space(json, 0)).map(|(row, _)| row)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json::serialize_printed(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Self::from_json(json.get().as_bytes())
            .ok_or_else(|| de::Error::custom("a run needs a string id and kind, a known state and a numeric startedAt"))
    }
}

impl ToJson for Row {
    fn write_json(&self, out: &mut Printer) {
        write_row(out, self, &self.other);
    }
}

/// Prints the schema's keys of a row, and these others.
pub(crate) fn write_row(out: &mut Printer, row: &Row, other: &Object) {
    write_object(out, other, |keys| {
        keys.field("id", &row.id).field("kind", &row.kind).field("state", row.state.as_str());
        keys.field("startedAt", &row.started_at).optional("command", &row.command).optional("stage", &row.stage);
        keys.optional("progress", &row.progress).optional("pid", &row.pid).optional("endedAt", &row.ended_at);
        keys.optional("resultRef", &row.result_ref).optional("failure", &row.failure);
        keys.optional("supersededAt", &row.superseded_at).optional("parentRunId", &row.parent_run_id);
    });
}

/// Prints known keys and then the others, except that JavaScript puts keys like `"7"` first.
fn write_object(out: &mut Printer, other: &Object, known: impl FnOnce(&mut Members)) {
    let indexes = other.iter().take_while(|(key, _)| json::array_index(key).is_some()).count();
    out.object(|members| {
        other.iter().take(indexes).for_each(|(key, value)| value.write_json(members.key(key)));
        known(members);
        other.iter().skip(indexes).for_each(|(key, value)| value.write_json(members.key(key)));
    });
}
