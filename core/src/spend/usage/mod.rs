//! The `usage` that a provider returned, as counts that do not overlap.
//!
//! `genai-prices` reads the providers' shapes into nested units: its input includes the cached tokens, and its output
//! the reasoning. Its data is loaded by the first `usage`, which takes tens of milliseconds.

mod list;
mod shapes;

use genai_prices::{Usage as Units, UsageKey};
use serde_json::Value;

pub use self::list::PriceList;
use super::prices::{Circumstances, Extras};
use super::tokens::MAX_COUNT;
use super::{Money, Tokens};
use crate::json::replace_lone_surrogates;
use crate::{Error, Result};

/// What one call used, by its provider's account.
pub(super) struct Usage {
    pub tokens: Tokens,
    pub extras: Extras,
    /// What the provider says that it billed.
    pub billed: Option<Money>,
    /// Whether its counts are all that is billed. An SDK leaves out what its provider did not tell it.
    pub is_complete: bool,
    units: Units,
    service_tier: Option<String>,
}

impl Usage {
    /// Reads the JSON text of a `usage`. The error names the field that is wrong.
    pub fn read(json: &[u8], call: Circumstances) -> Result<Self> {
        let mut json = json.to_vec();
        replace_lone_surrogates(&mut json);
        let usage = serde_json::from_slice(&json).map_err(|error| Error::invalid(format!("row.usage: {error}")))?;
        check_numbers(&usage, &mut Vec::new())?;
        let mut read = Self::of(&usage, call)?;

        // The `ai` SDK passes the provider's own object on, which may tell more: a bill, searches, a cache's lifetime.
        if let Some(Ok(raw)) = usage.get("raw").map(|raw| Self::of(raw, call)) {
            if raw.tokens.total() == read.tokens.total() && raw.tokens.reasoning >= read.tokens.reasoning {
                return Ok(raw);
            }
            read.billed = raw.billed;
        }
        Ok(read)
    }

    fn of(usage: &Value, call: Circumstances) -> Result<Self> {
        let shapes::Extracted { mut units, total, is_complete } = shapes::extract(usage, call)?;
        let tokens = separate(&mut units, total);
        let count = |key| units.get(key).unwrap_or(0.0).round() as u64;
        let extras = Extras {
            cache_writes_1h: count(UsageKey::CACHE_WRITE_1H_TOKENS),
            web_searches: count(UsageKey::WEB_SEARCHES),
        };
        let named_tier = ["service_tier", "serviceTier"].into_iter().find_map(|key| usage[key].as_str());
        // Anthropic's fast mode costs more, while its tier stays the standard one.
        let tier = usage["speed"].as_str().filter(|&speed| speed == "fast").or(named_tier);
        Ok(Self { tokens, extras, billed: billed(usage), is_complete, units, service_tier: tier.map(str::to_owned) })
    }
}

/// Refuses a count that is negative, huge or no number, wherever it lies.
fn check_numbers<'a>(value: &'a Value, path: &mut Vec<&'a str>) -> Result<()> {
    let key = path.last().copied().unwrap_or_default();
    let is_count =
        ["tokens", "Tokens", "okenCount", "token_count", "_requests"].into_iter().any(|suffix| key.ends_with(suffix));
    let is_wrong = match value {
        Value::Object(members) => {
            for (key, member) in members {
                path.push(key);
                check_numbers(member, path)?;
                path.pop();
            }
            false
        }
        Value::Array(items) => return items.iter().try_for_each(|item| check_numbers(item, path)),
        Value::Number(number) => {
            let number = number.as_f64().unwrap_or(f64::NAN);
            (is_count && !(0.0..=MAX_COUNT).contains(&number)) || (key.contains("cost") && number < 0.0)
        }
        Value::String(_) | Value::Bool(_) => is_count,
        Value::Null => false,
    };
    if is_wrong {
        return Err(Error::invalid(format!("row.usage.{}: expected a number, 0 or more", path.join("."))));
    }
    Ok(())
}

/// The five counts. Providers that imitate another's shape differ in what their input and output include, so the
/// units are first mended to agree with each other and with the `total`.
fn separate(units: &mut Units, total: Option<f64>) -> Tokens {
    let get = |key| units.get(key).unwrap_or(0.0);
    let cache_read = get(UsageKey::CACHE_READ_TOKENS);
    let cache_write = get(UsageKey::CACHE_WRITE_TOKENS);
    let mut input = get(UsageKey::INPUT_TOKENS);
    let mut output = get(UsageKey::OUTPUT_TOKENS);
    let mut reasoning = get(UsageKey::OUTPUT_REASONING_TOKENS);

    let cached = cache_read + cache_write;
    let is_total_with_cached = total == Some(input + cached + output) && cached != reasoning;
    if cached > input || is_total_with_cached {
        input += cached;
    }
    match total.map(|total| total - input - output) {
        // Thinking that the output leaves out, and that perhaps only the total shows.
        Some(unshown) if unshown > 0.0 => {
            output += unshown;
            reasoning = reasoning.max(unshown);
        }
        None if reasoning > output => output += reasoning,
        _ => {}
    }
    reasoning = reasoning.min(output);

    units.insert(UsageKey::INPUT_TOKENS, input);
    units.insert(UsageKey::OUTPUT_TOKENS, output);
    if reasoning > 0.0 || units.contains_key(UsageKey::OUTPUT_REASONING_TOKENS) {
        units.insert(UsageKey::OUTPUT_REASONING_TOKENS, reasoning);
    }
    Tokens::rounded([input - cached, output - reasoning, reasoning, cache_read, cache_write])
}

/// The bill in the usage of OpenRouter, Perplexity or xAI.
fn billed(usage: &Value) -> Option<Money> {
    const PICOS_IN_A_TICK: i128 = 100;
    if let Some(ticks) = usage["cost_in_usd_ticks"].as_u64() {
        return Some(Money::from_picos(i128::from(ticks) * PICOS_IN_A_TICK));
    }
    let dollars = |value: &Value| Money::from_dollars(value.as_f64()?);
    let cost = dollars(&usage["cost"]).or_else(|| dollars(&usage["cost"]["total_cost"]))?;
    // With the caller's own key, `cost` is only the gateway's fee, and the provider bills the rest.
    if usage["is_byok"] == true {
        return Some(cost + dollars(&usage["cost_details"]["upstream_inference_cost"])?);
    }
    Some(cost)
}
