//! amicus's events, in a file and on a terminal.

use super::Arguments;
use crate::event::{VERSION, write_versioned};
use crate::json::{Field, object_argument, push_fixed, write_line};
use crate::{Result, text};

/// The `schemaVersion` of its events.
pub const EVENTS_SCHEMA_VERSION: u64 = VERSION;

/// The line for a payload, which cannot override the envelope.
pub fn event_line(payload: &[u8], now: f64) -> Result<Vec<u8>> {
    let mut fields = object_argument("payload", payload)?;
    let kind = fields.remove("event");
    let id = fields.remove("id");
    for reserved in ["schemaVersion", "type", "ts"] {
        fields.remove(reserved);
    }
    write_line("payload", |event| {
        write_versioned(event, kind, now, id).all(&fields);
    })
}

fn line(parts: &[Field]) -> Vec<u8> {
    let mut line = Vec::new();
    for part in parts {
        part.push_js_string(&mut line);
    }
    text::escape_controls(&line)
}

fn word(word: &str) -> Field<'_> {
    Field::Text(word.as_bytes())
}

/// The plain line of an event.
pub fn plain_line(fields: &Arguments) -> Vec<u8> {
    let get = |key| fields.get(key);
    let list = |key| if matches!(get(key), Field::Nested([b'[', ..])) { get(key) } else { word("") };
    let event = get("event");
    let id = get("id");
    let leg = get("legId");
    let space = word(" ");
    let rest: &[Field] = match event.string().as_deref().unwrap_or_default() {
        b"wave-started" => &[id, word(" models="), list("models")],
        b"leg-started" => &[leg, space, get("model")],
        b"leg-fallback" => {
            &[leg, space, get("fromModel"), word(" -> "), get("toModel"), word(" ("), get("reason"), word(")")]
        }
        b"leg-terminal" => &[leg, space, get("model"), space, get("status")],
        b"wave-terminal" | b"run-terminal" => &[id, space, get("status"), word(" exit="), get("exitCode")],
        b"run-started" => &[id, word(" bench="), list("bench")],
        b"stage-started" => &[get("stage")],
        b"stage-terminal" => &[get("stage"), space, get("status")],
        _ if id.is_truthy() => &[id],
        _ => &[],
    };
    line(&[&[word("["), event, word("] ")], rest].concat())
}

/// The last of the plain lines, from a doc's `status`, `legsComplete` and `legsTotal`, and its usage's `cost`.
pub fn doc_line(doc: &Arguments) -> Vec<u8> {
    let source = doc.within("cost").get("source");
    let mut cost = Vec::new();
    match doc.within("cost").get("amount") {
        Field::Number(amount) => {
            if source.is("estimated") || source.is("mixed") {
                cost.push(b'~');
            }
            cost.push(b'$');
            push_fixed(&mut cost, amount, if amount < 1.0 { 4 } else { 2 });
        }
        _ if source.is("unknown") => cost.push(b'?'),
        _ => cost.extend_from_slice("—".as_bytes()),
    }
    let legs: &[Field] = match doc.get("legsTotal") {
        total @ Field::Number(_) => &[doc.get("legsComplete"), word("/"), total, word(" legs ")],
        _ => &[],
    };
    line(&[&[word("… "), doc.get("status"), word(" ")], legs, &[word("cost "), Field::Text(&cost)]].concat())
}
