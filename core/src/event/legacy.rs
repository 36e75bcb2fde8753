//! The old vocabulary of events (`loop`, `tick`, `landed`, ...), and how it becomes today's.

use smallvec::SmallVec;

use crate::json::{Field, Object, Printer, Raw, ToJson};

/// Each old `type` with its present name.
pub(crate) const TYPES: [(&str, &str); 11] = [
    ("tick_start", "run_start"),
    ("tick_end", "run_end"),
    ("land_queued", "merge_queued"),
    ("landed", "merge_done"),
    ("land_failed", "merge_failed"),
    ("tick_deferred", "run_deferred"),
    ("tick_aborted", "run_aborted"),
    ("fleet_paused", "team_paused"),
    ("fleet_resumed", "team_resumed"),
    ("claude_window_limited", "subscription_window_limited"),
    ("claude_window_reset", "subscription_window_reset"),
];

/// Each old role, in `source` or `role`, with its present name.
const ROLES: [(&str, &str); 2] = [("dry", "dedupe"), ("telemetry", "selfcheck")];

/// The same for the sources that are no roles.
const OTHER_SOURCES: [(&str, &str); 1] = [("harness", "tumwater")];

/// Old keys that only one type of event has: the type, the old key and the present one.
const KEYS: [(&str, &str, &str); 3] = [
    ("restart", "drainedMs", "finishedMs"),
    ("restart", "abortedTicks", "abortedRuns"),
    ("restart", "drainWindowMs", "finishWindowMs"),
];

/// Old values: the type of event, the key, the old value and the present one.
const VALUES: [(&str, &str, &str, &str); 4] = [
    ("build_check", "scope", "landing", "merge"),
    ("conflict_handback", "reason", "landing", "merge"),
    ("slot_wait", "purpose", "tick", "run"),
    ("slot_wait", "purpose", "vet", "verify"),
];

/// A value as it is written, and its present name if that is another.
#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    written: Field<'a>,
    renamed: Option<&'static str>,
}

impl<'a> Word<'a> {
    #[inline]
    fn new(written: Field<'a>, rename: impl FnOnce(&[u8]) -> Option<&'static str>) -> Self {
        Self { written, renamed: written.string().as_deref().and_then(rename) }
    }

    /// The value in today's vocabulary.
    #[inline]
    pub fn field(self) -> Field<'a> {
        self.renamed.map_or(self.written, |word| Field::Text(word.as_bytes()))
    }

    fn edit(self, key: &'static str) -> Option<Edit> {
        self.renamed.map(|word| Edit::Set(key, word))
    }
}

#[inline]
pub(crate) fn renamed_role(old: &[u8]) -> Option<&'static str> {
    renamed(&ROLES, old)
}

#[inline]
fn renamed(names: &[(&str, &'static str)], written: &[u8]) -> Option<&'static str> {
    names.iter().find(|(old, _)| old.as_bytes() == written).map(|&(_, new)| new)
}

/// The other names under which this source may have been written.
pub(crate) fn old_sources(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    ROLES.iter().chain(&OTHER_SOURCES).filter(move |(_, new)| new.as_bytes() == source).map(|(old, _)| old.as_bytes())
}

/// An event's type.
#[inline]
pub(crate) fn kind(written: Field) -> Word {
    Word::new(written, |kind| renamed(&TYPES, kind))
}

/// Who logged an event, given its `source` and its `loop`.
#[inline]
pub(crate) fn source<'a>(source: Field<'a>, old_source: Field<'a>) -> Word<'a> {
    let written = if old_source.is_string() { old_source } else { source };
    Word::new(written, |name| renamed(&OTHER_SOURCES, name).or_else(|| renamed_role(name)))
}

/// Whether an event shows that it is old, by having `loop` in place of `source`.
#[inline]
pub(crate) fn is_marked(kind: Field, source: Field, old_source: Field) -> bool {
    old_source.is_string() && (source.is_missing() || source_is_origin(kind, source))
}

/// One old event had a `source` with another meaning, which is now `origin`.
fn source_is_origin(kind: Field, source: Field) -> bool {
    kind.is("claim") && source.is("staged")
}

/// One change to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// The key takes this string.
    Set(&'static str, &'static str),
    /// The first key goes, and the second takes its value.
    Move(&'static str, &'static str),
}

impl ToJson for Edit {
    fn write_json(&self, out: &mut Printer) {
        out.object(|edit| {
            match *self {
                Self::Set(key, value) => edit.field("key", key).field("value", value),
                Self::Move(from, key) => edit.field("key", key).field("from", from),
            };
        });
    }
}

/// The changes to one event, in order. A key that is new goes to the end.
pub type Edits = SmallVec<[Edit; 4]>;

/// The edits that bring an event up to date. `get` looks a key up; it is asked only for those that matter.
pub(crate) fn edits<'a>(get: impl Fn(&'static str) -> Field<'a>) -> Edits {
    let mut edits = Edits::new();
    let has = |key| !get(key).is_missing();
    let rename_key = |old, new| (has(old) && !has(new)).then_some(Edit::Move(old, new));

    let kind = kind(get("type"));
    edits.extend(kind.edit("type"));
    let kind = kind.field();
    edits.extend(rename_key("tick", "run"));
    for (of_kind, key, old, new) in VALUES {
        if kind.is(of_kind) && get(key).is(old) {
            edits.push(Edit::Set(key, new));
        }
    }
    for (of_kind, old, new) in KEYS {
        if kind.is(of_kind) {
            edits.extend(rename_key(old, new));
        }
    }
    if get("loop").is_string() {
        if source_is_origin(kind, get("source")) {
            edits.extend(rename_key("source", "origin"));
        }
        edits.push(Edit::Move("loop", "source"));
    }
    edits.extend(source(get("source"), get("loop")).edit("source"));
    edits.extend(Word::new(get("role"), renamed_role).edit("role"));
    if names_a_backend(kind) && !get("backend").is_string() {
        edits.push(Edit::Set("backend", "claude"));
    }
    edits
}

/// Whether events of this type say which backend they are about. There used to be only one.
fn names_a_backend(kind: Field) -> bool {
    let kind = kind.string().unwrap_or_default();
    matches!(kind.strip_prefix(b"subscription_window_"), Some(b"reserved" | b"warning" | b"limited" | b"reset"))
}

/// A value that is copied as it was written, or is new.
enum Edited<'a> {
    Kept(Raw<'a>),
    Word(&'static str),
}

impl ToJson for Edited<'_> {
    fn write_json(&self, out: &mut Printer) {
        match self {
            Self::Kept(raw) => raw.write_json(out),
            Self::Word(word) => word.write_json(out),
        }
    }
}

/// The text of an object after these edits.
pub(crate) fn apply(object: &[u8], edits: &[Edit]) -> Vec<u8> {
    let members = Raw::parse(object).and_then(Raw::members).unwrap_or_default();
    let mut members: Object<Edited> = members.into_iter().map(|(key, raw)| (key, Edited::Kept(raw))).collect();
    for edit in edits {
        match *edit {
            Edit::Set(key, word) => members.set(key, Edited::Word(word)),
            Edit::Move(from, to) => {
                if let Some(value) = members.remove(from) {
                    members.set(to, value);
                }
            }
        }
    }
    members.to_json_bytes()
}
