//! What a call costs when its row does not say.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::usage::Usage;
use super::{Money, PriceList, Source, Tokens};
use crate::hash::{Digest, Map};
use crate::{Error, Result};

/// No model costs more than $10,000 for a million tokens, so a higher price was meant for a million.
const MAX_DOLLARS_A_TOKEN: f64 = 0.01;
const MAX_DOLLARS_A_SEARCH: f64 = 1000.0;

/// Rates are kept in femto-dollars, since a token can cost a fraction of a pico-dollar more than another.
const FEMTOS_IN_A_DOLLAR: f64 = 1e15;
const FEMTOS_IN_A_PICO: u64 = 1000;

/// What a model costs, in dollars. A call that uses something with no price here is unpriced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Price {
    /// For a token sent to the model.
    pub input: Option<f64>,
    /// For a token written by the model, or spent on reasoning.
    pub output: Option<f64>,
    /// For a token read from the provider's cache.
    pub cache_read: Option<f64>,
    /// For a token written to the provider's cache.
    pub cache_write: Option<f64>,
    /// For a token that a `usage` says was written to the cache for an hour.
    pub cache_write_1h: Option<f64>,
    /// For a web search that a `usage` reports.
    pub web_search: Option<f64>,
}

/// Prices by the exact name of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prices(pub BTreeMap<String, Price>);

impl<S: Into<String>> FromIterator<(S, Price)> for Prices {
    fn from_iter<I: IntoIterator<Item = (S, Price)>>(prices: I) -> Self {
        Self(prices.into_iter().map(|(model, price)| (model.into(), price)).collect())
    }
}

/// What a provider bills for that the five counts do not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Extras {
    /// Those of the cache writes that are kept for an hour.
    pub cache_writes_1h: u64,
    pub web_searches: u64,
}

/// A checked [`Price`], in femto-dollars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    input: Option<u64>,
    output: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    cache_write_1h: Option<u64>,
    web_search: Option<u64>,
}

impl Rates {
    fn new(model: &str, price: &Price) -> Result<Self> {
        let rate = |key: &str, dollars: Option<f64>, most: f64, hint: &str| match dollars {
            None => Ok(None),
            Some(dollars) if (0.0..=most).contains(&dollars) => Ok(Some((dollars * FEMTOS_IN_A_DOLLAR).round() as u64)),
            Some(dollars) if dollars > most && dollars.is_finite() => {
                Err(Error::invalid(format!("prices.{model}.{key}: {dollars} is too high; {hint}")))
            }
            Some(_) => Err(Error::invalid(format!("prices.{model}.{key}: a price is a finite number, 0 or more"))),
        };
        let hint = "prices are dollars per token, so divide a price per million tokens by 1e6";
        let per_token = |key, dollars| rate(key, dollars, MAX_DOLLARS_A_TOKEN, hint);
        Ok(Self {
            input: per_token("input", price.input)?,
            output: per_token("output", price.output)?,
            cache_read: per_token("cacheRead", price.cache_read)?,
            cache_write: per_token("cacheWrite", price.cache_write)?,
            cache_write_1h: per_token("cacheWrite1h", price.cache_write_1h)?,
            web_search: rate("webSearch", price.web_search, MAX_DOLLARS_A_SEARCH, "it is in dollars per search")?,
        })
    }

    /// What a call costs, unless it used something that has no rate.
    pub fn cost(&self, tokens: &Tokens, extras: Extras) -> Option<Money> {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.reasoning, self.output),
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write.saturating_sub(extras.cache_writes_1h), self.cache_write),
            (extras.cache_writes_1h, self.cache_write_1h),
            (extras.web_searches, self.web_search),
        ];
        let mut femtos = 0;
        for (count, rate) in parts {
            if count > 0 {
                femtos += u128::from(count) * u128::from(rate?);
            }
        }
        let picos = (femtos + u128::from(FEMTOS_IN_A_PICO / 2)) / u128::from(FEMTOS_IN_A_PICO);
        Some(Money::from_picos(picos as i128))
    }

    /// What a row with no amount costs by its counts. A row with no tokens says nothing of what it used.
    pub fn estimate(&self, tokens: &Tokens) -> Option<Money> {
        if *tokens == Tokens::default() { None } else { self.cost(tokens, Extras::default()) }
    }

    /// Whether no estimate is rounded, so that calls can be added up first and priced afterwards.
    pub fn is_linear(&self) -> bool {
        let rates = [self.input, self.output, self.cache_read, self.cache_write];
        rates.into_iter().flatten().all(|rate| rate % FEMTOS_IN_A_PICO == 0)
    }
}

/// What chooses the price of a call, besides what it used.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(feature = "price-list"), expect(dead_code, reason = "only the list looks at most of it"))]
pub(super) struct Circumstances<'a> {
    pub model: Option<&'a str>,
    pub provider: Option<&'a str>,
    pub service_tier: Option<&'a str>,
    /// Epoch milliseconds.
    pub time: f64,
}

/// A caller's checked [`Prices`] and [`PriceList`]. It is cheap to clone. The default has the built-in list alone.
#[derive(Clone, Debug, Default)]
pub struct Pricing {
    rates: Arc<Map<Vec<u8>, Rates>>,
    list: Option<PriceList>,
    /// Tells it from other pricings. It is `None` for the default.
    digest: Option<Digest>,
}

impl Pricing {
    /// Checks the prices. `list` takes the place of the built-in one.
    ///
    /// # Errors
    ///
    /// Fails if a price is negative, not finite, or so high that it must be for a million tokens.
    pub fn new(prices: &Prices, list: Option<PriceList>) -> Result<Self> {
        let mut rates = Map::default();
        for (model, price) in &prices.0 {
            rates.insert(model.clone().into_bytes(), Rates::new(model, price)?);
        }
        let is_default = rates.is_empty() && list.is_none();
        let digest = (!is_default).then(|| Digest::of(format!("{prices:?} {list:?}").as_bytes()));
        Ok(Self { rates: Arc::new(rates), list, digest })
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        self.digest
    }

    pub(super) fn has_rates(&self) -> bool {
        !self.rates.is_empty()
    }

    pub(super) fn rates(&self, model: &[u8]) -> Option<&Rates> {
        self.rates.get(model)
    }

    /// What the provider says that it billed; else by the caller's price, if the model has one; else by the list.
    pub(super) fn cost(&self, usage: &Usage, call: Circumstances) -> Option<(Money, Source)> {
        if let Some(billed) = usage.billed {
            return Some((billed, Source::Reported));
        }
        if !usage.is_complete {
            return None;
        }
        let estimate = match self.rates(call.model?.as_bytes()) {
            Some(rates) => rates.cost(&usage.tokens, usage.extras),
            None => usage.list_price(self.list.as_ref(), call),
        };
        Some((estimate?, Source::Estimated))
    }
}
