//! Events: one JSON object on each line of a log.
//!
//! An event has a head (`ts`, `source`, `type`) and any other fields. On disk the head is in one of two
//! [envelopes](Envelope), or in an [old vocabulary](legacy). All three are read as the same [`Event`].

mod envelope;
pub mod legacy;
mod policy;
mod prefilter;
mod projection;
mod query;
mod read;

use std::fmt;
use std::ops::{ControlFlow, Range};

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub use envelope::Envelope;
pub(crate) use envelope::{Head, VERSION, given_time, write_versioned};
pub(crate) use policy::OldVocabulary;
pub use policy::Policy;
pub use query::{Gathering, Query};
pub use read::{Block, Reader};

use crate::json::{self, Field, Printer, Raw, ToJson};
use crate::time;
use crate::{Error, Result, Text};

/// What a reader that goes backwards through a log wants next.
pub type Flow = ControlFlow<()>;

/// How many lines to make room for, given some of a log.
pub(crate) fn likely_lines(bytes: &[u8]) -> usize {
    (bytes.len() / 160).min(4096)
}

/// When a line was written and how long it is: what decides where a backward read stops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    /// Its time, or NaN if it has no valid one.
    pub ts: f64,
    pub start: u32,
    /// Its length with the line feed.
    pub bytes: u32,
}

impl Mark {
    #[inline]
    pub fn new(span: &Range<usize>, ts: f64) -> Self {
        Self {
            ts: if time::is_valid(ts) { ts } else { f64::NAN },
            start: span.start as u32,
            bytes: span.len() as u32 + 1,
        }
    }
}

/// An unbroken stretch of lines that are older than some time. A clock that was briefly set back makes a short one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OlderStretch(u64);

impl OlderStretch {
    /// How long a stretch must be to show that what comes before it is older too.
    pub const CONVINCING_BYTES: u64 = 64 << 10;

    /// Takes the next line back, and says whether the stretch is now convincing.
    #[inline]
    pub fn extend(&mut self, line: Mark, time: f64) -> bool {
        self.0 = if line.ts < time { self.0 + u64::from(line.bytes) } else { 0 };
        self.0 >= Self::CONVINCING_BYTES
    }
}

/// One event, kept as JSON text. With `serde_json` it is serialised as that object.
///
/// ```
/// use runcore::event::Query;
/// use runcore::time::{Clock, Zone};
///
/// let log = br#"{"schemaVersion":1,"type":"event","event":"leg-started","ts":"1970-01-01T00:00:05.000Z","id":"w1"}"#;
/// let (events, _skipped) = Query::default().run(log, &Clock { now: 0.0, zone: Zone::UTC })?;
/// assert_eq!(events[0].json(), r#"{"ts":5000,"source":"w1","type":"leg-started"}"#);
/// # Ok::<(), runcore::Error>(())
/// ```
#[derive(Clone)]
pub struct Event {
    /// A JSON object as UTF-8, and a NUL.
    terminated: Vec<u8>,
    /// If the reader has found it already.
    head: Option<KnownHead>,
}

/// An event's `ts`, and where in its text its `source` and `type` are.
#[derive(Clone)]
struct KnownHead {
    ts: f64,
    source: Range<u32>,
    kind: Range<u32>,
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.terminated == other.terminated
    }
}

impl Eq for Event {}

impl Event {
    pub(crate) fn from_json(json: &[u8]) -> Self {
        Self { terminated: [json, b"\0"].concat(), head: None }
    }

    /// The same without a copy.
    fn from_vec(mut json: Vec<u8>) -> Self {
        json.push(0);
        Self { terminated: json, head: None }
    }

    /// An event whose line is valid UTF-8, given the `ts`, `source` and `type` that were scanned there.
    fn from_line(line: &[u8], ts: Field, source: Field, kind: Field) -> Self {
        let place = |text: &[u8]| {
            let start = (text.as_ptr().addr() - line.as_ptr().addr()) as u32;
            start..start + text.len() as u32
        };
        let head = match (ts, source, kind) {
            (Field::Number(ts), Field::Text(source), Field::Text(kind)) => {
                Some(KnownHead { ts, source: place(source), kind: place(kind) })
            }
            _ => None,
        };
        Self { head, ..Self::from_json(line) }
    }

    /// The event as a JSON object, with U+FFFD for any half of a surrogate pair.
    pub fn json(&self) -> String {
        let mut json = self.exact_json().to_vec();
        json::replace_lone_surrogates(&mut json);
        String::from_utf8(json).unwrap_or_default()
    }

    /// The event as a JSON object that keeps every code unit of its strings.
    pub fn exact_json(&self) -> &[u8] {
        &self.terminated[..self.terminated.len() - 1]
    }

    /// The same with a NUL after it, for C.
    #[doc(hidden)]
    pub fn terminated_json(&self) -> &[u8] {
        &self.terminated
    }

    /// Its `ts`, `source` and `type`.
    pub fn head(&self) -> [Field<'_>; 3] {
        let json = self.exact_json();
        let Some(KnownHead { ts, source, kind }) = &self.head else {
            return Raw::members_named(json, ["ts", "source", "type"])
                .map(|raw| raw.map(Raw::field).unwrap_or_default());
        };
        let text = |place: &Range<u32>| Field::Text(&json[place.start as usize..place.end as usize]);
        [Field::Number(*ts), text(source), text(kind)]
    }

    /// The event as a type of the caller's.
    ///
    /// # Errors
    ///
    /// The event does not fit that type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json()).map_err(|error| Error::invalid(format!("event: {error}")))
    }

    /// One field.
    pub fn get(&self, key: &str) -> Field<'_> {
        Raw::member(self.exact_json(), key).map(Raw::field).unwrap_or_default()
    }

    /// When it happened, in epoch milliseconds.
    pub fn ts(&self) -> Option<f64> {
        let [ts, _source, _kind] = self.head();
        ts.finite()
    }

    /// Who logged it.
    pub fn source(&self) -> Option<Text> {
        let [_ts, source, _kind] = self.head();
        source.string().map(|text| Text::from_wtf8(&text))
    }

    /// Its `type`.
    pub fn kind(&self) -> Option<Text> {
        let [_ts, _source, kind] = self.head();
        kind.string().map(|text| Text::from_wtf8(&text))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Event({})", self.json())
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json::serialize_printed(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        if !json.get().starts_with('{') {
            return Err(de::Error::custom("expected an event, which is a JSON object"));
        }
        Ok(Self::from_json(json.get().as_bytes()))
    }
}

impl ToJson for Event {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(self.exact_json());
    }
}
