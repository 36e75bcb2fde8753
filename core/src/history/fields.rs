//! The events and the fields that history reads.

use std::borrow::Cow;

use crate::event::Head;
use crate::hash::Digest;
use crate::json::Field;

/// Declares [`EventFields`] with the key that each field has in the log, so that the two lists cannot part.
macro_rules! event_fields {
    ($($name:ident: $key:literal),+ $(,)?) => {
        /// The keys that are picked out of each line.
        pub(crate) const KEYS: [&str; [$($key),+].len()] = [$($key),+];

        /// The values of [`KEYS`] in one event.
        #[derive(Clone, Copy)]
        pub(crate) struct EventFields<'f, 'a> {
            $(pub $name: &'f Field<'a>),+
        }

        impl<'f, 'a> EventFields<'f, 'a> {
            #[inline]
            pub fn new([$($name),+]: &'f [Field<'a>; KEYS.len()]) -> Self {
                Self { $($name),+ }
            }
        }
    };
}

event_fields! {
    ts: "ts",
    kind: "type",
    source: "source",
    old_source: "loop",
    run: "run",
    old_run: "tick",
    model: "model",
    result: "result",
    status: "status",
    summary: "summary",
    error: "error",
    tokens: "tokens",
    cost_usd: "costUsd",
    peak_context_tokens: "peakContextTokens",
    held_on_branch: "heldOnBranch",
    commit: "commit",
    event: "event",
    id: "id",
    run_id: "runId",
    parent_run_id: "parentRunId",
    host: "host",
    stage: "stage",
    unpriced_calls: "unpricedCalls",
}

/// The keys that have a meaning only where [`Policy::run_ids`](crate::event::Policy) is set.
pub(super) const RECORDER_KEYS: [&str; 5] = ["runId", "parentRunId", "host", "stage", "unpricedCalls"];

impl<'f, 'a> EventFields<'f, 'a> {
    #[inline]
    pub(super) fn head(&self) -> Head<'f, 'a> {
        Head { kind: self.kind, source: self.source, old_source: self.old_source, event: self.event, id: self.id }
    }

    /// The result of a `run_end`, which some writers call its status.
    #[inline]
    pub fn end_result(&self) -> Option<Cow<'a, [u8]>> {
        self.result.string().or_else(|| self.status.string())
    }

    /// Whether a `run_end` takes the verdict of a merge for its result.
    #[inline]
    pub fn awaits_verdict(&self) -> bool {
        self.end_result().as_deref() == Some(b"queued") && *self.held_on_branch != Field::Bool(true)
    }
}

/// The types of event that history reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    Start,
    End,
    Pin,
    Done,
    Failed,
}

impl EventKind {
    pub const NAMES: [(&str, Self); 5] = [
        ("run_start", Self::Start),
        ("run_end", Self::End),
        ("merge_queued", Self::Pin),
        ("merge_done", Self::Done),
        ("merge_failed", Self::Failed),
    ];

    #[inline]
    pub fn of(kind: Field) -> Option<Self> {
        let kind = kind.string()?;
        Self::NAMES.iter().find(|(name, _)| *name.as_bytes() == *kind).map(|&(_, kind)| kind)
    }

    pub fn is_about_a_merge(self) -> bool {
        !matches!(self, Self::Start | Self::End)
    }

    /// Whether such an event is of no use to any run. A start without a time gives no duration. And in JavaScript an
    /// object equals no other, so a merge whose source is one belongs to nobody.
    #[inline]
    pub fn is_void(self, ts: f64, source: Field) -> bool {
        match self {
            Self::Start => !ts.is_finite(),
            Self::End => false,
            Self::Pin | Self::Done | Self::Failed => matches!(source, Field::Nested(_)),
        }
    }
}

/// Put before a source that is not a string, so that `5` and `"5"` stay apart. No text holds this byte.
const NOT_A_STRING: u8 = 0xff;

/// What tells a source from all others, whatever its type.
#[inline]
pub(crate) fn source_name(source: Field<'_>) -> Cow<'_, [u8]> {
    source.string().unwrap_or_else(|| [&[NOT_A_STRING], &*source.js_string()].concat().into())
}

/// Whether a name from [`source_name`] is that of a string, and so of a role.
pub(super) fn is_role(source: &[u8]) -> bool {
    source.first() != Some(&NOT_A_STRING)
}

/// What pairs a start with an end that has no id: the text `source#run`, which is made in `buffer`.
#[inline]
pub(crate) fn run_key(source: Field, run: Field, buffer: &mut Vec<u8>) -> Digest {
    buffer.clear();
    source.push_js_string(buffer);
    buffer.push(b'#');
    run.push_js_string(buffer);
    Digest::of(buffer)
}

/// A number as a count, if it is whole, not negative, and small enough to be exact.
#[inline]
pub(super) fn count(number: f64) -> Option<u64> {
    let whole = number as u64;
    (whole as f64 == number && whole <= 1 << f64::MANTISSA_DIGITS).then_some(whole)
}
