//! The fields of a stored row, and what may be wrong with them.

use std::ops::Range;

use super::prices::Circumstances;
use super::rows::Basis;
use super::tokens::MAX_COUNT;
use super::usage::Usage;
use super::{Column, Money, Pricing, Row, Tokens};
use crate::json::{Field, Raw, Reason};
use crate::{Text, text};

/// The field of each [`Column`] in its order, and then the others.
pub(super) const FIELDS: [&str; 32] = [
    "model",
    "project",
    "op",
    "tag",
    "role",
    "stage",
    "host",
    "waveId",
    "councilRunId",
    "councilName",
    "status",
    "runId",
    "ts",
    "tokens",
    "tokens.input",
    "tokens.output",
    "tokens.reasoning",
    "tokens.cacheRead",
    "tokens.cacheWrite",
    "cost",
    "cost.amount",
    "cost.source",
    "subtreeUnknown",
    "cost.currency",
    "cost.beyondCounts",
    "currency",
    "key",
    "runPath",
    "usage",
    "provider",
    "serviceTier",
    "tokens.*",
];
pub(super) const MODEL: usize = Column::Model as usize;
pub(super) const RUN_ID: usize = Column::Run as usize;
pub(super) const TS: usize = 12;
pub(super) const TOKENS: usize = 13;
pub(super) const COUNTS: Range<usize> = 14..19;
pub(super) const COST: usize = 19;
pub(super) const AMOUNT: usize = 20;
pub(super) const SOURCE: usize = 21;
pub(super) const SUBTREE_UNKNOWN: usize = 22;
pub(super) const CURRENCY: usize = 23;
pub(super) const BEYOND_COUNTS: usize = 24;
pub(super) const ROW_CURRENCY: usize = 25;
pub(super) const KEY: usize = 26;
pub(super) const RUN_PATH: usize = 27;
pub(super) const USAGE: usize = 28;
pub(super) const PROVIDER: usize = 29;
pub(super) const SERVICE_TIER: usize = 30;
const UNKNOWN_COUNT: usize = 31;

pub(super) type Fields<'a> = [Field<'a>; FIELDS.len()];

/// Reports the counts that are wrong and makes them 0. Says whether all were right.
#[inline]
pub(super) fn check_counts(row: &mut Row, fields: &Fields, report: &mut impl FnMut(Reason)) -> bool {
    match fields[TOKENS] {
        Field::Missing | Field::Null => return true,
        Field::Nested([b'{', ..]) => {}
        _ => {
            report(Reason::FieldNotAnObject("tokens"));
            return false;
        }
    }
    let mut is_sound = true;
    for (count, field) in row.counts.iter_mut().zip(COUNTS) {
        if let Some(reason) = wrong_number(fields, field, MAX_COUNT) {
            report(reason);
            *count = 0.0;
            is_sound = false;
        }
    }
    if !fields[UNKNOWN_COUNT].is_missing() {
        report(Reason::UnknownCount);
        is_sound = false;
    }
    is_sound
}

/// The first key in the text of a `tokens` that is none of the five.
pub(super) fn unknown_count(tokens: &[u8]) -> Option<Text> {
    let members = Raw::parse(tokens)?.members()?;
    members.into_iter().map(|(key, _)| key).find(|key| !Tokens::KEYS.iter().any(|known| key == known))
}

/// Reports what is wrong with the cost, and says whether nothing is.
#[inline]
pub(super) fn check_cost(fields: &Fields, report: &mut impl FnMut(Reason)) -> bool {
    let reason = match fields[COST] {
        _ if !is_dollars(fields[CURRENCY]) => Some(Reason::NotDollars(FIELDS[CURRENCY])),
        _ if !is_dollars(fields[ROW_CURRENCY]) => Some(Reason::NotDollars(FIELDS[ROW_CURRENCY])),
        Field::Missing | Field::Null | Field::Nested([b'{', ..]) => wrong_number(fields, AMOUNT, Money::MAX_DOLLARS),
        _ => Some(Reason::FieldNotAnObject("cost")),
    };
    reason.map(report).is_none()
}

/// Whether a currency is US dollars, as it is when none is named.
#[inline]
pub(super) fn is_dollars(currency: Field) -> bool {
    currency.is_nullish() || currency.string().is_some_and(|code| code.eq_ignore_ascii_case(b"USD"))
}

#[inline]
fn wrong_number(fields: &Fields, field: usize, most: f64) -> Option<Reason> {
    match fields[field] {
        Field::Missing | Field::Null => None,
        Field::Number(number) if (0.0..=most).contains(&number) => None,
        Field::Number(number) if number.is_finite() && number < 0.0 => Some(Reason::Negative(FIELDS[field])),
        Field::Number(number) if number.is_finite() => Some(Reason::TooLarge(FIELDS[field])),
        _ => Some(Reason::NotANumber(FIELDS[field])),
    }
}

/// Gives a row the counts of its `usage`, and an amount if there is a `pricing`. It is `None` for no known usage.
#[cold]
pub(super) fn read_usage(row: &mut Row, fields: &Fields, time: f64, pricing: Option<&Pricing>) -> Option<()> {
    let Field::Nested(json) = fields[USAGE] else { return None };
    let [model, provider, tier] = [MODEL, PROVIDER, SERVICE_TIER].map(|field| lossy_name(fields[field]));
    let call =
        Circumstances { model: model.as_deref(), provider: provider.as_deref(), service_tier: tier.as_deref(), time };
    let usage = Usage::read(json, call).ok()?;
    row.counts = usage.tokens.counts().map(|count| count as f64);
    if let Some(pricing) = pricing {
        row.basis = Basis::Usage;
        if let Some((amount, source)) = pricing.cost(&usage, call) {
            row.amount = amount.dollars();
            row.source = source;
        }
    }
    Some(())
}

pub(super) fn lossy_name(field: Field) -> Option<String> {
    field.name().map(|name| text::lossy(&name).into_owned())
}
