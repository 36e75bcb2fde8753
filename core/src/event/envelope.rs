//! The two ways in which an event's head is stored.

use super::{OldVocabulary, Policy, legacy};
use crate::choice::words;
use crate::json::{Field, Members, Object, Printer, Raw, object_argument, write_line};
use crate::time::{self, stored_time};
use crate::{Error, Result};

/// The `schemaVersion` of a versioned event.
pub(crate) const VERSION: u64 = 1;

/// How an event's head is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Envelope {
    /// `{"ts":1793026800000,"source":S,"type":T,...}`
    #[default]
    Flat,
    /// `{"schemaVersion":1,"type":"event","event":T,"ts":"2026-10-26T15:00:00.000Z","id":S,...}`
    Versioned,
}

words!(Envelope { "flat" => Flat, "versioned" => Versioned });

/// The fields in which a head may be found.
#[derive(Clone, Copy)]
pub(crate) struct Head<'f, 'a> {
    pub kind: &'f Field<'a>,
    pub source: &'f Field<'a>,
    /// `loop`, the old name of `source`.
    pub old_source: &'f Field<'a>,
    pub event: &'f Field<'a>,
    pub id: &'f Field<'a>,
}

impl<'a> Head<'_, 'a> {
    #[inline(always)]
    pub fn is_versioned(&self, policy: Policy) -> bool {
        // A flat event may have the type `event` too. It has a `source` where a versioned one has an `id`.
        policy.versioned_envelope
            && self.event.is_string()
            && self.kind.is("event")
            && (self.source.is_missing() || !self.id.is_missing())
    }

    /// Whether the old vocabulary applies.
    #[inline(always)]
    pub fn may_be_old(&self, policy: Policy) -> bool {
        match policy.old_vocabulary {
            OldVocabulary::Everywhere => true,
            OldVocabulary::WhereMarked => {
                legacy::is_marked(*self.kind, *self.source, *self.old_source) && !self.is_versioned(policy)
            }
        }
    }

    /// The event's type, in today's words.
    #[inline(always)]
    pub fn kind(&self, policy: Policy) -> Field<'a> {
        if self.is_versioned(policy) {
            return *self.event;
        }
        if !self.may_be_old(policy) {
            return *self.kind;
        }
        legacy::kind(*self.kind).field()
    }

    /// Who logged the event, in today's words.
    #[inline(always)]
    pub fn source(&self, policy: Policy) -> Field<'a> {
        if self.source.is_missing() && self.is_versioned(policy) {
            return *self.id;
        }
        if !self.may_be_old(policy) {
            return *self.source;
        }
        legacy::source(*self.source, *self.old_source).field()
    }
}

/// An event in either envelope, taken apart.
struct Parts<'a> {
    ts: Option<Raw<'a>>,
    source: Option<Raw<'a>>,
    kind: Option<Raw<'a>>,
    rest: Object<Raw<'a>>,
}

impl<'a> Parts<'a> {
    fn new(mut rest: Object<Raw<'a>>) -> Self {
        let get = |key| rest.get(key).map(|raw| raw.field()).unwrap_or_default();
        let [kind, source, old_source, event, id] = &["type", "source", "loop", "event", "id"].map(get);
        let ts = rest.remove("ts");
        let mut source_value = rest.remove("source");
        let mut kind_value = rest.remove("type");
        if (Head { kind, source, old_source, event, id }).is_versioned(Policy::GENERAL) {
            rest.remove("schemaVersion");
            kind_value = rest.remove("event");
            source_value = source_value.or_else(|| rest.remove("id"));
        }
        Self { ts, source: source_value, kind: kind_value, rest }
    }

    fn write_flat(&self, event: &mut Members, ts: Option<f64>) {
        match ts {
            Some(ms) => event.field("ts", &ms),
            None => event.optional("ts", &self.ts),
        };
        event.optional("source", &self.source).optional("type", &self.kind).all(&self.rest);
    }
}

/// A stored event in the flat envelope, with `ts` in milliseconds if its time is known.
pub(super) fn flatten(object: &[u8], ts: Option<f64>) -> Vec<u8> {
    let parts = Parts::new(Raw::parse(object).and_then(Raw::members).unwrap_or_default());
    let mut out = Printer::default();
    out.object(|event| parts.write_flat(event, ts));
    out.finish()
}

impl Envelope {
    /// The line, with its line feed, for an event given as a JSON object. It is stamped `now` unless it has a `ts`.
    ///
    /// ```
    /// use runcore::event::Envelope;
    ///
    /// let line = Envelope::Flat.line(br#"{"type": "wake", "source": "qa"}"#, 5000.0)?;
    /// assert_eq!(line, b"{\"ts\":5000,\"source\":\"qa\",\"type\":\"wake\"}\n");
    /// # Ok::<(), runcore::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The event is no JSON object, its `ts` is no time, it is too long for a line, or it does not fit the envelope.
    pub fn line(self, event: &[u8], now: f64) -> Result<Vec<u8>> {
        let mut parts = Parts::new(object_argument("event", event)?);
        let ts = given_time("event", parts.ts)?.unwrap_or(now);
        if self == Self::Flat {
            return write_line("event", |event| parts.write_flat(event, Some(ts)));
        }
        let kind = parts.kind.or_else(|| parts.rest.remove("event")).filter(|kind| kind.field().is_string());
        let kind = kind.ok_or_else(|| Error::invalid("event.type: the versioned envelope needs a string here"))?;
        if let Some(key) = ["event", "schemaVersion"].into_iter().find(|key| parts.rest.get(key).is_some()) {
            return Err(Error::invalid(format!("event.{key}: the versioned envelope uses this key itself")));
        }
        let id = parts.rest.remove("id").or_else(|| parts.source.take());
        write_line("event", |event| {
            write_versioned(event, Some(kind), ts, id).optional("source", &parts.source).all(&parts.rest);
        })
    }
}

/// Writes the head of a versioned event.
pub(crate) fn write_versioned<'m, 'p>(
    event: &'m mut Members<'p>,
    kind: Option<Raw>,
    ts: f64,
    id: Option<Raw>,
) -> &'m mut Members<'p> {
    event.field("schemaVersion", &VERSION).field("type", "event").optional("event", &kind);
    event.field("ts", &time::to_iso(ts)).optional("id", &id)
}

/// The time that the caller gave a record, if any.
pub(crate) fn given_time(argument: &str, ts: Option<Raw>) -> Result<Option<f64>> {
    let wrong = || Error::invalid(format!("{argument}.ts: expected epoch milliseconds or an ISO time with an offset"));
    ts.map(Raw::field).filter(|ts| !ts.is_nullish()).map(|ts| stored_time(ts).ok_or_else(wrong)).transpose()
}
