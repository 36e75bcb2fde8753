//! Checking a call, and writing its row of the ledger.

use super::fields::{is_dollars, lossy_name, unknown_count};
use super::prices::{Circumstances, Extras};
use super::tokens::MAX_COUNT;
use super::usage::Usage;
use super::{Money, Pricing, Source, Tokens};
use crate::event::given_time;
use crate::json::{Field, Members, Object, Printer, Raw, ToJson, object_argument, write_line};
use crate::time::to_iso;
use crate::{Error, Result, text};

/// The keys that every row has after `schemaVersion` and `ts`, in order. One with no value is `null`.
pub(crate) const ROW_KEYS: [&str; 13] = [
    "taskId",
    "waveId",
    "model",
    "mode",
    "tokens",
    "cost",
    "op",
    "status",
    "councilRunId",
    "councilName",
    "project",
    "gateway",
    "tag",
];

/// Writes the fixed part of a row.
pub(crate) fn write_row<'a>(row: &mut Members, ts: f64, mut value: impl FnMut(&str) -> Option<Raw<'a>>) {
    row.field("schemaVersion", &1).field("ts", &to_iso(ts));
    for key in ROW_KEYS {
        row.field(key, &value(key));
    }
}

/// The `cost` of a row.
pub(super) struct Cost {
    pub amount: Option<f64>,
    pub source: Source,
    /// Whether the counts leave out something billable, so that no later price may go by them alone.
    pub is_beyond_counts: bool,
}

impl Cost {
    fn new(known: Option<(Money, Source)>) -> Self {
        let source = known.map_or(Source::Unknown, |(_, source)| source);
        Self { amount: known.map(|(amount, _)| amount.dollars()), source, is_beyond_counts: false }
    }
}

impl ToJson for Cost {
    fn write_json(&self, out: &mut Printer) {
        out.object(|cost| {
            cost.field("amount", &self.amount).field("currency", "USD").field("source", self.source.as_str());
            if self.is_beyond_counts {
                cost.field("beyondCounts", &true);
            }
        });
    }
}

/// A call that is to be recorded, with its fields checked. It is given as the JSON of a [`NewCall`](super::NewCall),
/// whose `cost` may also be an object as in the ledger.
#[derive(Debug)]
pub struct Entry<'a> {
    ts: Option<f64>,
    /// The counts in its own `tokens`.
    tokens: Option<Tokens>,
    /// The amount in its own `cost`.
    amount: Option<f64>,
    fields: Object<Raw<'a>>,
    pricing: Pricing,
    /// Whether an estimate from its own `tokens` is written down, and not left to each reader.
    fixes_estimate: bool,
}

impl<'a> Entry<'a> {
    /// Checks a call, all but its `usage`.
    ///
    /// # Errors
    ///
    /// The error names the field that is wrong.
    pub fn parse(json: &'a [u8]) -> Result<Self> {
        let mut fields = object_argument("row", json)?;
        let ts = given_time("row", fields.remove("ts"))?;
        fields.remove("schemaVersion");
        let field = |key| fields.get(key).map(|raw| raw.field()).unwrap_or_default();
        for key in ["model", "key", "tag", "provider", "serviceTier"] {
            if !field(key).is_nullish() && !field(key).is_string() {
                return Err(wrong(key, "a string"));
            }
        }
        if field("cost").is_nullish() && !field("costUsd").is_nullish() {
            return Err(Error::invalid("row.costUsd: a call's dollars go in cost"));
        }
        check_currency("currency", field("currency"))?;
        let tokens = own_tokens(field("tokens"))?;
        let amount = own_amount(field("cost"))?;
        Ok(Self { ts, tokens, amount, fields, pricing: Pricing::default(), fixes_estimate: false })
    }

    /// Has its `usage` priced in this way.
    pub fn price_usage(&mut self, pricing: &Pricing) {
        self.pricing = pricing.clone();
    }

    /// The same, and has an estimate from its own `tokens` written down too.
    pub(crate) fn price(&mut self, pricing: &Pricing) {
        self.price_usage(pricing);
        self.fixes_estimate = true;
    }

    /// Sets a field, given as JSON text.
    pub(crate) fn set(&mut self, key: &str, json: &'a [u8]) {
        if let Some(value) = Raw::parse(json) {
            self.fields.set(key, value);
        }
    }

    /// The same, unless the caller gave it.
    pub(crate) fn set_default(&mut self, key: &str, json: &'a [u8]) {
        if self.field(key).is_nullish() {
            self.set(key, json);
        }
    }

    fn field(&self, key: &str) -> Field<'a> {
        self.fields.get(key).map(|raw| raw.field()).unwrap_or_default()
    }

    /// Its line in the ledger, with the line feed. It is stamped `now` unless it has a `ts`.
    ///
    /// # Errors
    ///
    /// Fails if its `usage` is wrong, or if the line would be too long.
    pub fn line(mut self, now: f64) -> Result<Vec<u8>> {
        let time = self.ts.unwrap_or(now);
        let (new_tokens, mut cost) = match self.fields.get("usage") {
            Some(usage) if self.tokens.is_none() && !usage.field().is_nullish() => {
                let (tokens, cost) = self.read_usage(usage.bytes(), time)?;
                (Some(tokens.to_json_bytes()), cost)
            }
            _ => (None, Cost::new(self.estimate().map(|amount| (amount, Source::Estimated)))),
        };
        // A cost that was given as an object is kept as it is, unless it has no amount and there is more to say.
        let has_news = self.amount.is_none() && (cost.amount.is_some() || cost.is_beyond_counts);
        let keeps_cost = matches!(self.field("cost"), Field::Nested(_)) && !has_news;
        if self.amount.is_some() {
            cost = Cost { amount: self.amount, source: Source::Reported, is_beyond_counts: false };
        }
        let new_cost = (!keeps_cost).then(|| cost.to_json_bytes());
        write_line("row", |row| {
            write_row(row, time, |key| {
                let given = self.fields.remove(key);
                match (key, &new_tokens, &new_cost) {
                    ("tokens", Some(json), _) | ("cost", _, Some(json)) => Raw::parse(json),
                    _ => given,
                }
            });
            row.all(&self.fields);
        })
    }

    fn read_usage(&self, json: &[u8], time: f64) -> Result<(Tokens, Cost)> {
        let [model, provider, tier] = ["model", "provider", "serviceTier"].map(|key| lossy_name(self.field(key)));
        let call = Circumstances {
            model: model.as_deref(),
            provider: provider.as_deref(),
            service_tier: tier.as_deref(),
            time,
        };
        let usage = Usage::read(json, call)?;
        let mut cost = Cost::new(if self.amount.is_none() { self.pricing.cost(&usage, call) } else { None });
        cost.is_beyond_counts = cost.amount.is_none() && (usage.extras != Extras::default() || !usage.is_complete);
        Ok((usage.tokens, cost))
    }

    fn estimate(&self) -> Option<Money> {
        let tokens = self.tokens.filter(|_| self.fixes_estimate && self.amount.is_none())?;
        self.pricing.rates(&self.field("model").string()?)?.estimate(&tokens)
    }
}

fn wrong(key: &str, expected: &str) -> Error {
    Error::invalid(format!("row.{key}: expected {expected}"))
}

fn own_tokens(tokens: Field) -> Result<Option<Tokens>> {
    let json = match tokens {
        Field::Missing | Field::Null => return Ok(None),
        Field::Nested(json @ [b'{', ..]) => json,
        _ => return Err(wrong("tokens", "an object with counts such as input and output")),
    };
    if let Some(key) = unknown_count(json) {
        let hint = match text::nearest(&key.to_str(), &Tokens::KEYS) {
            Some(nearest) => format!("did you mean {nearest}?"),
            None => "pass a provider's own counts as usage".into(),
        };
        return Err(Error::invalid(format!("row.tokens.{key}: not one of {}; {hint}", Tokens::KEYS.join(", "))));
    }
    let mut counts = [0.0; 5];
    for ((count, key), given) in counts.iter_mut().zip(Tokens::KEYS).zip(Raw::members_named(json, Tokens::KEYS)) {
        let given = given.map(Raw::field).unwrap_or_default();
        *count = number(given, MAX_COUNT).map_err(|expected| wrong(&format!("tokens.{key}"), expected))?.unwrap_or(0.0);
    }
    Ok(Some(Tokens::rounded(counts)))
}

fn own_amount(cost: Field) -> Result<Option<f64>> {
    let Field::Nested(json @ [b'{', ..]) = cost else {
        return number(cost, Money::MAX_DOLLARS)
            .map_err(|expected| wrong("cost", &format!("{expected}, or an object")));
    };
    let [amount, currency] = Raw::members_named(json, ["amount", "currency"]).map(|raw| raw.map(Raw::field));
    check_currency("cost.currency", currency.unwrap_or_default())?;
    number(amount.unwrap_or_default(), Money::MAX_DOLLARS).map_err(|expected| wrong("cost.amount", expected))
}

fn check_currency(key: &str, currency: Field) -> Result<()> {
    if is_dollars(currency) { Ok(()) } else { Err(wrong(key, "USD; convert any other currency first")) }
}

/// A number that may be absent. The error says what was expected.
fn number(field: Field, most: f64) -> Result<Option<f64>, &'static str> {
    match field {
        Field::Missing | Field::Null => Ok(None),
        Field::Number(number) if (0.0..=most).contains(&number) => Ok(Some(number)),
        Field::Number(number) if number > most && number.is_finite() => Err("a smaller number"),
        _ => Err("a finite number, 0 or more"),
    }
}
