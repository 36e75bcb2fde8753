//! tumwater's old vocabulary (`loop`, `tick`, `landed`, ...), and how it becomes today's.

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

#[inline(always)]
pub(crate) fn renamed_type(old: &[u8]) -> Option<&'static str> {
    TYPES.iter().find(|(name, _)| name.as_bytes() == old).map(|&(_, new)| new)
}

#[inline]
pub(crate) fn renamed_role(old: &[u8]) -> Option<&'static str> {
    match old {
        b"dry" => Some("dedupe"),
        b"telemetry" => Some("selfcheck"),
        _ => None,
    }
}

/// Who logged an event, and the present name for them if it is another.
#[inline(always)]
pub(crate) fn source<'a>(source: Field<'a>, old_source: Field<'a>) -> (Field<'a>, Option<&'static str>) {
    let source = if old_source.is_string() { old_source } else { source };
    let renamed = |name: &[u8]| if name == b"harness" { Some("tumwater") } else { renamed_role(name) };
    (source, source.string().as_deref().and_then(renamed))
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
        out.object(|edit| match *self {
            Self::Set(key, value) => _ = edit.field("key", key).field("value", value),
            Self::Move(from, key) => _ = edit.field("key", key).field("from", from),
        });
    }
}

/// The changes to one event, in order. A key that is new goes to the end.
pub type Edits = SmallVec<[Edit; 4]>;

/// The edits that bring an event up to date. `get` looks a key up; it is asked only for those that matter.
pub(crate) fn edits<'a>(get: impl Fn(&'static str) -> Field<'a>) -> Edits {
    let mut edits = Edits::new();
    let has = |key| get(key) != Field::Missing;
    let rename = |old, new| (has(old) && !has(new)).then_some(Edit::Move(old, new));
    let reword = |key, old, new| get(key).is(old).then_some(Edit::Set(key, new));

    let written = get("type").string().unwrap_or_default();
    let renamed = renamed_type(&written);
    let kind = renamed.map_or(&*written, str::as_bytes);
    edits.extend(renamed.map(|kind| Edit::Set("type", kind)));
    edits.extend(rename("tick", "run"));
    match kind {
        b"build_check" => edits.extend(reword("scope", "landing", "merge")),
        b"conflict_handback" => edits.extend(reword("reason", "landing", "merge")),
        b"slot_wait" => edits.extend(reword("purpose", "tick", "run").or(reword("purpose", "vet", "verify"))),
        b"restart" => {
            edits.extend(rename("drainedMs", "finishedMs"));
            edits.extend(rename("abortedTicks", "abortedRuns"));
            edits.extend(rename("drainWindowMs", "finishWindowMs"));
        }
        _ => {}
    }
    if get("loop").is_string() {
        edits.extend((kind == b"claim" && get("source").is("staged")).then(|| rename("source", "origin")).flatten());
        edits.push(Edit::Move("loop", "source"));
    }
    edits.extend(source(get("source"), get("loop")).1.map(|name| Edit::Set("source", name)));
    edits.extend(get("role").string().as_deref().and_then(renamed_role).map(|name| Edit::Set("role", name)));
    if matches!(kind.strip_prefix(b"subscription_window_"), Some(b"reserved" | b"warning" | b"limited" | b"reset"))
        && !get("backend").is_string()
    {
        edits.push(Edit::Set("backend", "claude"));
    }
    edits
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
            Edit::Move(from, to) => members.remove(from).into_iter().for_each(|value| members.set(to, value)),
        }
    }
    members.to_json_bytes()
}
