//! The rows that a rollup would sum.

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::entry::Cost;
use super::sums::Totals;
use super::{Row, Source, Tokens};
use crate::json::{Field, Printer, Raw, Scanner, Skipped, ToJson, serialize_printed};
use crate::time::stored_time;
use crate::{Text, text};

/// One row of a ledger. In JSON it is the whole row, with the `tokens` and `cost` that a rollup counts for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// When it was made, in epoch milliseconds.
    pub ts: Option<f64>,
    /// The model.
    pub model: Option<Text>,
    /// Its `key`.
    pub key: Option<Text>,
    /// The run that it belongs to.
    pub run_id: Option<Text>,
    /// The role of that run.
    pub role: Option<Text>,
    /// The stage that the run was in.
    pub stage: Option<Text>,
    /// What it used.
    pub tokens: Tokens,
    /// Dollars, unless it is unpriced.
    pub amount: Option<f64>,
    json: Vec<u8>,
}

/// The calls that a query asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calls {
    /// In the order of the ledger.
    pub calls: Vec<Call>,
    /// What could not be used.
    pub skipped: Skipped,
}

crate::prints_as_serialized!(Calls);

/// What a [`Call`] has of its row. The counts are last, in the order of [`Tokens::KEYS`].
const FIELDS: [&str; 14] = [
    "ts",
    "model",
    "key",
    "runId",
    "role",
    "stage",
    "cost",
    "cost.amount",
    "tokens",
    "tokens.input",
    "tokens.output",
    "tokens.reasoning",
    "tokens.cacheRead",
    "tokens.cacheWrite",
];

type Fields<'a> = [Field<'a>; FIELDS.len()];

/// Makes calls of the lines of a ledger.
pub(super) struct CallReader(Scanner<{ FIELDS.len() }>);

impl CallReader {
    pub fn new() -> Self {
        Self(Scanner::new(FIELDS))
    }

    /// The call on a line, which counts for these totals. Nearly every line states them, and is kept as it is.
    pub fn call(&mut self, line: &[u8], row: &Row, totals: &Totals) -> Call {
        let line = text::mend_utf8(line.trim_ascii());
        let fields = self.fields(&line);
        let [_ts, _model, _key, _run_id, _role, _stage, _cost, stated_amount, ..] = fields;
        let stated_counts = counts_in(&fields).map(|count| count.number().unwrap_or(0.0));

        let cost = counted_cost(row, totals);
        let mut corrections = Vec::new();
        if stated_amount != cost.amount.map_or(Field::Null, Field::Number) {
            corrections.push(("cost", cost.to_json_bytes()));
        }
        if stated_counts != totals.tokens.counts().map(|count| count as f64) {
            corrections.push(("tokens", totals.tokens.to_json_bytes()));
        }
        if corrections.is_empty() {
            return Call::new(&line, &fields);
        }
        let mut members = Raw::parse(&line).and_then(Raw::members).unwrap_or_default();
        for (key, json) in &corrections {
            members.set(key, Raw::parse(json).expect("what is printed is JSON"));
        }
        self.as_stated(&members.to_json_bytes())
    }

    fn as_stated(&mut self, line: &[u8]) -> Call {
        Call::new(line, &self.fields(line))
    }

    fn fields<'a>(&mut self, line: &'a [u8]) -> Fields<'a> {
        self.0.fields(line).unwrap_or_default()
    }
}

fn counts_in<'a>(fields: &Fields<'a>) -> [Field<'a>; Tokens::KEYS.len()] {
    *fields.last_chunk().expect("the counts are among the fields")
}

fn counted_cost(row: &Row, totals: &Totals) -> Cost {
    let estimate = (totals.unpriced_calls == 0).then(|| totals.amount.dollars());
    let amount = if row.amount.is_nan() { estimate } else { Some(row.amount) };
    let source = match amount {
        None => Source::Unknown,
        Some(_) if row.amount.is_nan() => Source::Estimated,
        Some(_) => row.source,
    };
    Cost { amount, source, is_beyond_counts: false }
}

impl Call {
    fn new(line: &[u8], fields: &Fields) -> Self {
        let [ts, model, key, run_id, role, stage, _cost, amount, ..] = *fields;
        let text = |field: Field| Some(Text::from_wtf8(&field.text()?));
        Self {
            ts: stored_time(ts),
            model: text(model),
            key: text(key),
            run_id: text(run_id),
            role: text(role),
            stage: text(stage),
            tokens: counts_in(fields).map(|count| count.finite().unwrap_or(0.0) as u64).into(),
            amount: amount.finite(),
            json: line.to_vec(),
        }
    }

    /// Any field of the row.
    pub fn get(&self, key: &str) -> Field<'_> {
        Raw::member(&self.json, key).map(Raw::field).unwrap_or_default()
    }

    /// The row as JSON text.
    pub fn json(&self) -> &[u8] {
        &self.json
    }
}

impl ToJson for Call {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(&self.json);
    }
}

impl Serialize for Call {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_printed(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Call {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let row = Box::<RawValue>::deserialize(deserializer)?;
        if !row.get().starts_with('{') {
            return Err(de::Error::custom("expected an object"));
        }
        // A row that was printed with indents must be one line again. In JSON, a line break can only be white space.
        let line = row.get().replace(['\n', '\r'], " ");
        Ok(CallReader::new().as_stated(line.as_bytes()))
    }
}
