//! The rows that a rollup would sum.

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::entry::Cost;
use super::sums::Totals;
use super::{Row, Source, Tokens};
use crate::Text;
use crate::json::{Field, Printer, Raw, Skipped, ToJson, serialize_printed};
use crate::time::stored_time;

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

impl Call {
    /// The call on a line, which counts for these totals.
    pub(super) fn new(line: &[u8], row: &Row, totals: &Totals) -> Self {
        let mut members = Raw::parse(line).and_then(Raw::members).unwrap_or_default();
        let member = |object: &str, key| Some(Raw::member(members.get(object)?.bytes(), key)?.field());
        let stated_amount = member("cost", "amount");
        let stated_counts = Tokens::KEYS.map(|key| member("tokens", key).and_then(Field::number).unwrap_or(0.0));

        let estimate = (totals.unpriced_calls == 0).then(|| totals.amount.dollars());
        let amount = if row.amount.is_nan() { estimate } else { Some(row.amount) };
        let source = match amount {
            None => Source::Unknown,
            Some(_) if row.amount.is_nan() => Source::Estimated,
            Some(_) => row.source,
        };
        let cost = Cost { amount, source, is_beyond_counts: false }.to_json_bytes();
        let tokens = totals.tokens.to_json_bytes();
        if stated_amount != Some(amount.map_or(Field::Null, Field::Number)) {
            members.set("cost", Raw::parse(&cost).expect("a printed cost is JSON"));
        }
        if totals.tokens.counts().map(|count| count as f64) != stated_counts {
            members.set("tokens", Raw::parse(&tokens).expect("printed tokens are JSON"));
        }
        Self::from_json(members.to_json_bytes())
    }

    fn from_json(json: Vec<u8>) -> Self {
        let keys = ["ts", "model", "key", "runId", "role", "stage", "tokens", "cost"];
        let [ts, model, key, run_id, role, stage, tokens, cost] = Raw::members_named(&json, keys);
        let text = |raw: Option<Raw>| Some(Text::from_wtf8(&raw?.field().text()?));
        let number = |object: Option<Raw>, key| Raw::member(object?.bytes(), key)?.field().finite();
        Self {
            ts: ts.and_then(|ts| stored_time(ts.field())),
            model: text(model),
            key: text(key),
            run_id: text(run_id),
            role: text(role),
            stage: text(stage),
            tokens: Tokens::KEYS.map(|key| number(tokens, key).unwrap_or(0.0) as u64).into(),
            amount: number(cost, "amount"),
            json,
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
        Ok(Self::from_json(row.get().into()))
    }
}
