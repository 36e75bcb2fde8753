//! The answer to a spend query.

use serde::{Deserialize, Serialize};

use super::{Money, Tokens};
use crate::Text;
use crate::group_key::KeyInJson;
use crate::json::Skipped;

/// What some calls used together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sums {
    /// Dollars, over the calls whose amount is known. It is the number nearest to their exact sum.
    pub amount: f64,
    /// Tokens, over all of the calls.
    pub tokens: Tokens,
    /// How many calls there were.
    pub calls: u64,
    /// How many of them have no known amount. They are not free.
    pub unpriced_calls: u64,
}

impl Sums {
    /// What these calls used together.
    pub fn of_calls<'a>(calls: impl IntoIterator<Item = &'a super::Call>) -> Self {
        let mut totals = Totals::default();
        for call in calls {
            totals.add(&Totals::of_call(call.amount.and_then(Money::from_dollars), call.tokens));
        }
        totals.to_sums()
    }

    /// The amount, unless there are calls and none of them has one.
    pub fn known_amount(&self) -> Option<f64> {
        (self.calls == 0 || self.unpriced_calls < self.calls).then_some(self.amount)
    }
}

/// [`Sums`] while they are being added up. The counts wrap, so that a subtraction always undoes an addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub amount: Money,
    pub tokens: Tokens,
    pub calls: u64,
    pub unpriced_calls: u64,
}

impl Totals {
    #[inline]
    pub fn of_call(amount: Option<Money>, tokens: Tokens) -> Self {
        Self { amount: amount.unwrap_or_default(), tokens, calls: 1, unpriced_calls: amount.is_none().into() }
    }

    #[inline]
    pub fn add(&mut self, more: &Self) {
        self.amount += more.amount;
        self.tokens = self.tokens.zip(more.tokens, u64::wrapping_add);
        self.calls = self.calls.wrapping_add(more.calls);
        self.unpriced_calls = self.unpriced_calls.wrapping_add(more.unpriced_calls);
    }

    pub fn negated(self) -> Self {
        Self {
            amount: Money::ZERO - self.amount,
            tokens: Tokens::default().zip(self.tokens, u64::wrapping_sub),
            calls: self.calls.wrapping_neg(),
            unpriced_calls: self.unpriced_calls.wrapping_neg(),
        }
    }

    pub fn to_sums(self) -> Sums {
        let Self { amount, tokens, calls, unpriced_calls } = self;
        Sums { amount: amount.dollars(), tokens, calls, unpriced_calls }
    }
}

/// The calls that share a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "GroupInJson", into = "GroupInJson")]
#[non_exhaustive]
pub struct Group {
    /// The model, day or other key, or the first of the `keys`. It is `None` for the calls that have none.
    pub key: Option<Text>,
    /// One key for each of the query's [`by_each`](super::Query::by_each). If there are any, they are `key` in JSON.
    pub keys: Vec<Option<Text>>,
    /// What they used.
    pub sums: Sums,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupInJson {
    key: KeyInJson,
    amount: f64,
    tokens: Tokens,
    calls: u64,
    unpriced_calls: u64,
}

impl From<Group> for GroupInJson {
    fn from(group: Group) -> Self {
        let Sums { amount, tokens, calls, unpriced_calls } = group.sums;
        let key = KeyInJson::new(group.key, group.keys);
        Self { key, amount, tokens, calls, unpriced_calls }
    }
}

impl From<GroupInJson> for Group {
    fn from(GroupInJson { key, amount, tokens, calls, unpriced_calls }: GroupInJson) -> Self {
        let (key, keys) = key.into_fields();
        Self { key, keys, sums: Sums { amount, tokens, calls, unpriced_calls } }
    }
}

/// How a total stands against a limit, in dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Budget {
    /// The limit.
    pub limit: f64,
    /// The total's amount.
    pub spent: f64,
    /// The limit less what is spent. It is negative once the limit is passed.
    pub remaining: f64,
    /// How many calls have no known amount. Unless there are none, more was spent than `spent` says.
    pub unpriced_calls: u64,
}

impl Budget {
    pub(super) fn new(limit: f64, total: &Totals) -> Self {
        let spent = total.amount.dollars();
        let remaining = Money::from_dollars(limit).map_or(limit - spent, |limit| (limit - total.amount).dollars());
        Self { limit, spent, remaining, unpriced_calls: total.unpriced_calls }
    }
}

/// The answer to a spend query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollup {
    /// All calls that pass the filters.
    pub total: Sums,
    /// The same by key, largest amount first. Equal amounts are in the order of their keys.
    pub groups: Vec<Group>,
    /// Those of them that were for nothing: their run failed or was stopped, or else their `status` is a failure.
    pub wasted: Sums,
    /// How many rows of the whole ledger do not count, because another row with their `key` stands for them.
    pub duplicates: u64,
    /// The zone in which days were cut.
    pub time_zone: String,
    /// The total against the query's budget, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// What could not be used.
    pub skipped: Skipped,
}

crate::prints_as_serialized!(Sums, Group, Budget, Rollup);

/// What one run spent itself, without its descendants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunTotal {
    /// Its calls together.
    pub sums: Sums,
    /// The latest of their times, in epoch milliseconds.
    pub last_ts: Option<f64>,
}
