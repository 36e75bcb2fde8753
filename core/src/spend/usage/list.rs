//! Pricing a `usage` from a list of providers and their models.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use serde::de::{self, Deserialize, Deserializer};
use serde_json::Value;

use super::Usage;
use crate::hash::Digest;
use crate::json::BOM;
use crate::spend::Money;
use crate::spend::prices::Circumstances;
use crate::{Error, Result};

/// A list of prices in the format of [genai-prices](https://github.com/pydantic/genai-prices), to use in place of
/// the built-in one. It is cheap to clone.
#[derive(Clone)]
pub struct PriceList {
    calculator: Arc<Calculator>,
    digest: Digest,
}

impl PriceList {
    /// Reads a list.
    ///
    /// # Errors
    ///
    /// Fails if the text is not such a list.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse(json.as_ref()).map_err(|problem| Error::invalid(format!("priceList: {problem}")))
    }

    fn parse(json: &[u8]) -> Result<Self, genai_prices::Error> {
        let json = json.strip_prefix(BOM).unwrap_or(json);
        Ok(Self { calculator: Arc::new(Calculator::from_json(json)?), digest: Digest::of(json) })
    }
}

impl fmt::Debug for PriceList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("PriceList").field(&self.digest).finish()
    }
}

/// From the list itself, or from a string that holds its text.
impl<'de> Deserialize<'de> for PriceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            list @ Value::Array(_) => list.to_string(),
            _ => return Err(de::Error::custom("expected a list of providers, or its JSON text as a string")),
        };
        Self::parse(text.as_bytes()).map_err(de::Error::custom)
    }
}

impl Usage {
    /// What the call costs by a list, or by the built-in one. It is `None` unless the list covers all that it used.
    pub(in crate::spend) fn list_price(&self, list: Option<&PriceList>, call: Circumstances) -> Option<Money> {
        let calculator = match list {
            Some(list) => &list.calculator,
            None => Calculator::bundled(),
        };
        let model = call.model?;
        let model = model.strip_prefix("models/").unwrap_or(model);
        let time = UNIX_EPOCH.checked_add(Duration::from_millis(call.time as u64))?;
        let mut request = PriceRequest::new(model, &self.units).with_timestamp(time);
        request.provider_id = call.provider.or_else(|| implied_provider(model));
        let tier = call.service_tier.or(self.service_tier.as_deref());
        // The library gives the standard price for a tier that it does not know, and a fast one costs far more.
        let standard_price =
            if tier == Some("fast") { Some(calculator.calculate(&request).ok()?.total_price) } else { None };
        request = match tier {
            None | Some("standard" | "default") => request,
            Some("batch") => request.with_price_context("processing", "batch"),
            Some(tier) => request.with_price_context("service_tier", tier),
        };
        let price = calculator.calculate(&request).ok()?;
        if self.lacks_a_rate(&price) || standard_price == Some(price.total_price) {
            return None;
        }
        // The library charges nothing for a unit that has no price.
        if self.extras.web_searches > 0 {
            let mut without_searches = self.units.clone();
            without_searches.remove(UsageKey::WEB_SEARCHES);
            request.usage = &without_searches;
            if calculator.calculate(&request).ok()?.total_price == price.total_price {
                return None;
            }
        }
        Money::from_dollars(price.total_price)
    }

    /// Whether the model is paid for, and yet a part of the call came out free or could not be priced.
    fn lacks_a_rate(&self, price: &PriceCalculation) -> bool {
        let has_free_input = self.tokens.input > 0 && price.input_price == 0.0;
        let has_free_output = self.tokens.output + self.tokens.reasoning > 0 && price.output_price == 0.0;
        !price.warnings.is_empty() || (price.total_price > 0.0 && (has_free_input || has_free_output))
    }
}

/// The provider that the form of a model's name points to. For any other name, the list's own rules find it.
fn implied_provider(model: &str) -> Option<&'static str> {
    const BEDROCK_MAKERS: [&str; 6] = ["anthropic", "amazon", "meta", "mistral", "cohere", "deepseek"];
    let before_last_dot = model.rsplit_once('.').map(|(before, _)| before).unwrap_or_default();
    if before_last_dot.split('.').any(|part| BEDROCK_MAKERS.contains(&part)) {
        return Some("aws");
    }
    // Under this name the library takes `maker/model` apart.
    model.contains('/').then_some("litellm")
}
