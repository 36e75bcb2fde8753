//! Events: one JSON object on each line of a log.
//!
//! An event has a head (`ts`, `source`, `type`) and any other fields. On disk the head is in one of two
//! [envelopes](Envelope), or in tumwater's [old vocabulary](legacy). All three are read as the same [`Event`].

mod envelope;
pub mod legacy;
mod policy;
mod query;
mod read;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use serde::de::DeserializeOwned;

pub use envelope::Envelope;
pub(crate) use envelope::{Head, VERSION, given_time, write_versioned};
pub(crate) use policy::OldVocabulary;
pub use policy::Policy;
pub use query::{Gathering, Query};
pub use read::{Block, Reader};

use crate::json::{self, Field, Printer, Raw, ToJson};
use crate::table::{self, Colour, Paint};
use crate::time::{self, Calendar, Zone};
use crate::{Error, Result, Text, text};

/// What a reader that goes backwards through a log wants next.
pub type Flow = ControlFlow<()>;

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

/// One event, kept as JSON text.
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
#[derive(Clone, Debug)]
pub struct Event {
    /// A JSON object as UTF-8, and a NUL.
    terminated: Vec<u8>,
    /// If the reader has found it already.
    head: Option<KnownHead>,
}

/// An event's `ts`, and where in its text its `source` and `type` are.
#[derive(Clone, Debug)]
struct KnownHead(f64, Range<u32>, Range<u32>);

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

    /// An event as it stands on its line, given the `ts`, `source` and `type` that were scanned there.
    fn from_line(line: &[u8], head: [Field; 3]) -> Self {
        let place = |text: &[u8]| {
            let start = (text.as_ptr().addr() - line.as_ptr().addr()) as u32;
            start..start + text.len() as u32
        };
        match (text::mend_utf8(line), head) {
            (Cow::Borrowed(_), [Field::Number(ts), Field::Text(source), Field::Text(kind)]) => {
                Self { head: Some(KnownHead(ts, place(source), place(kind))), ..Self::from_json(line) }
            }
            (mended, _) => Self::from_json(&mended),
        }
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
        let Some(KnownHead(ts, source, kind)) = &self.head else {
            return Raw::members_named(json, ["ts", "source", "type"])
                .map(|raw| raw.map(Raw::field).unwrap_or_default());
        };
        let text = |place: &Range<u32>| Field::Text(&json[place.start as usize..place.end as usize]);
        [Field::Number(*ts), text(source), text(kind)]
    }

    /// The event as a type of the caller's.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json()).map_err(|error| Error::invalid(format!("event: {error}")))
    }

    /// One field.
    pub fn get(&self, key: &str) -> Field<'_> {
        Raw::member(self.exact_json(), key).map(Raw::field).unwrap_or_default()
    }

    /// When it happened, in epoch milliseconds.
    pub fn ts(&self) -> Option<f64> {
        self.head()[0].finite()
    }

    /// Who logged it.
    pub fn source(&self) -> Option<Text> {
        self.head()[1].string().map(|text| Text::from_wtf8(&text))
    }

    /// Its `type`.
    pub fn kind(&self) -> Option<Text> {
        self.head()[2].string().map(|text| Text::from_wtf8(&text))
    }

    /// Appends the event as a line for a terminal: local time, source, type, then `key=value` for the rest.
    pub fn push_line(&self, out: &mut Vec<u8>, zone: &Zone, colour: Colour) {
        let mut fields = Raw::parse(self.exact_json()).and_then(Raw::members).unwrap_or_default();
        let mut take = |key| fields.remove(key).map(Raw::field).unwrap_or_default();
        let mut cell = Vec::new();
        Calendar::new(zone).push_time(&mut cell, take("ts").finite().unwrap_or(f64::NAN));
        Paint::Faint.apply(out, &cell, colour);
        for (key, paint) in [("source", Paint::Accent), ("type", Paint::Heading)] {
            cell.clear();
            table::push_clean(&mut cell, take(key).text().as_deref().unwrap_or(table::DASH));
            out.extend_from_slice(b"  ");
            paint.apply(out, &cell, colour);
        }
        for (key, value) in fields.iter() {
            out.extend_from_slice(b"  ");
            table::push_clean(out, &[key, &b"="[..], value.bytes()].concat());
        }
        out.push(b'\n');
    }
}

impl ToJson for Event {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(self.exact_json());
    }
}
