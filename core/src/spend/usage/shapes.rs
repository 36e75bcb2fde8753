//! Telling the shapes of `usage` apart, and reading each into nested units.

use genai_prices::{Calculator, ExtractRequest, Usage as Units, UsageKey};
use serde_json::{Value, json};

use crate::spend::prices::Circumstances;
use crate::{Error, Result};

pub(super) struct Extracted {
    pub units: Units,
    /// The provider's own total of tokens.
    pub total: Option<f64>,
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Anthropic,
    OpenAiChat,
    OpenAiResponses,
    OpenAiRealtime,
    Gemini,
    Bedrock,
    /// The Vercel `ai` SDK. With nothing cached, Bedrock's shape is the same.
    AiSdk,
}

impl Shape {
    fn of(usage: &Value) -> Option<Self> {
        let has = |keys: &[&str]| keys.iter().any(|&key| usage.get(key).is_some());
        Some(if has(&["prompt_tokens"]) {
            Self::OpenAiChat
        } else if has(&["promptTokenCount", "candidatesTokenCount"]) {
            Self::Gemini
        } else if has(&["cacheReadInputTokens", "cacheWriteInputTokens"]) {
            Self::Bedrock
        } else if has(&["inputTokens", "inputTokenDetails", "promptTokens"]) {
            Self::AiSdk
        } else if !has(&["input_tokens"]) {
            return None;
        } else if has(&["cache_read_input_tokens", "cache_creation_input_tokens"]) {
            Self::Anthropic
        } else if has(&["input_token_details"]) {
            Self::OpenAiRealtime
        } else if has(&["input_tokens_details", "total_tokens"]) {
            Self::OpenAiResponses
        } else {
            Self::Anthropic
        })
    }
}

pub(super) fn extract(usage: &Value, call: Circumstances) -> Result<Extracted> {
    // Gemini's SDK for Python spells its keys in that language's way.
    if usage.get("prompt_token_count").is_some() {
        return extract(&in_camel_case(usage), call);
    }
    let shape = Shape::of(usage).ok_or_else(|| {
        Error::invalid(
            "row.usage: expected the usage of Anthropic Messages, OpenAI Chat or Responses, Gemini, Bedrock Converse \
             or the ai SDK; for any other, give tokens",
        )
    })?;
    let total = first_number(usage, &["/total_tokens", "/totalTokenCount", "/totalTokens"]);
    let (provider, flavor, mut response) = match shape {
        Shape::AiSdk => return from_ai_sdk(usage, total, call),
        Shape::Anthropic => ("anthropic", "default", json!({ "usage": usage })),
        Shape::OpenAiChat => ("openai", "chat", json!({ "usage": usage })),
        Shape::OpenAiResponses => ("openai", "responses", json!({ "usage": usage })),
        Shape::OpenAiRealtime => ("openai", "realtime", json!({ "response": { "usage": usage } })),
        Shape::Gemini => ("google", "default", json!({ "usageMetadata": usage })),
        Shape::Bedrock => ("aws", "default", json!({ "usage": usage })),
    };
    // An embedding has no completion.
    if shape == Shape::OpenAiChat && usage["completion_tokens"].is_null() {
        response["usage"]["completion_tokens"] = 0.into();
    }
    let request = ExtractRequest::from_value(&response).with_provider_id(provider).with_api_flavor(flavor);
    let extracted = Calculator::bundled().extract_provider_usage(&request);
    let mut units = extracted.map_err(|error| Error::invalid(format!("row.usage: {error}")))?.usage;

    // Where gateways, frameworks and other providers put what the shape's owner keeps elsewhere.
    let cache_reads = [
        "/prompt_cache_hit_tokens",
        "/cached_tokens",
        "/cached_input_tokens",
        "/cache_read_input_tokens",
        "/input_token_details/cache_read",
    ];
    let cache_writes = ["/cache_creation_input_tokens", "/input_token_details/cache_creation"];
    let reasoning = [
        "/reasoning_tokens",
        "/reasoning_output_tokens",
        "/output_token_details/reasoning",
        "/output_tokens_details/reasoning_tokens",
    ];
    fill(&mut units, UsageKey::CACHE_READ_TOKENS, usage, &cache_reads);
    fill(&mut units, UsageKey::CACHE_WRITE_TOKENS, usage, &cache_writes);
    fill(&mut units, UsageKey::OUTPUT_REASONING_TOKENS, usage, &reasoning);

    // Anthropic bills these steps besides, and leaves them out of its totals. An advisor is another model.
    for step in steps(usage, "compaction") {
        for (key, count) in extract(step, call)?.units.iter() {
            units.insert(key.clone(), units.get(key).unwrap_or(0.0) + count);
        }
    }
    Ok(Extracted { units, total, is_complete: steps(usage, "advisor_message").next().is_none() })
}

fn steps<'a>(usage: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    usage["iterations"].as_array().into_iter().flatten().filter(move |step| step["type"] == kind)
}

fn from_ai_sdk(usage: &Value, mut total: Option<f64>, call: Circumstances) -> Result<Extracted> {
    if let Some(key) = ["inputTokens", "outputTokens"].into_iter().find(|&key| usage[key].is_object()) {
        return Err(Error::invalid(format!("row.usage.{key}: expected a number, 0 or more")));
    }
    let mut units = Units::new();
    fill(&mut units, UsageKey::INPUT_TOKENS, usage, &["/inputTokens", "/promptTokens"]);
    fill(&mut units, UsageKey::OUTPUT_TOKENS, usage, &["/outputTokens", "/completionTokens"]);
    let is_complete = units.len() == 2;
    fill(&mut units, UsageKey::CACHE_READ_TOKENS, usage, &["/inputTokenDetails/cacheReadTokens", "/cachedInputTokens"]);
    fill(&mut units, UsageKey::CACHE_WRITE_TOKENS, usage, &["/inputTokenDetails/cacheWriteTokens"]);
    fill(
        &mut units,
        UsageKey::OUTPUT_REASONING_TOKENS,
        usage,
        &["/outputTokenDetails/reasoningTokens", "/reasoningTokens"],
    );

    // Before version 6 the SDK passed Anthropic's input on as it was, without the cached tokens.
    let is_anthropic = call.provider.map_or_else(
        || call.model.is_some_and(|model| model.starts_with("claude")),
        |provider| provider.contains("anthropic"),
    );
    if is_anthropic
        && usage.get("inputTokenDetails").is_none()
        && let (Some(input), Some(cached)) = (units.get(UsageKey::INPUT_TOKENS), units.get(UsageKey::CACHE_READ_TOKENS))
    {
        units.insert(UsageKey::INPUT_TOKENS, input + cached);
        total = None;
    }
    Ok(Extracted { units, total, is_complete })
}

fn in_camel_case(value: &Value) -> Value {
    let camel_case = |key: &str| {
        let mut words = key.split('_');
        let mut joined = words.next().unwrap_or_default().to_owned();
        for mut letters in words.map(str::chars) {
            joined.extend(letters.next().map(|first| first.to_ascii_uppercase()));
            joined.extend(letters);
        }
        joined
    };
    match value {
        Value::Object(members) => {
            members.iter().map(|(key, member)| (camel_case(key), in_camel_case(member))).collect()
        }
        Value::Array(items) => items.iter().map(in_camel_case).collect(),
        scalar => scalar.clone(),
    }
}

fn first_number(usage: &Value, pointers: &[&str]) -> Option<f64> {
    // `Value::pointer` would allocate for each step.
    let at = |pointer: &&str| pointer.split('/').skip(1).fold(usage, |value, key| &value[key]).as_f64();
    pointers.iter().find_map(at)
}

/// Gives a unit that is missing the first number at one of these places.
fn fill(units: &mut Units, key: UsageKey, usage: &Value, pointers: &[&str]) {
    if !units.contains_key(&key)
        && let Some(count) = first_number(usage, pointers)
    {
        units.insert(key, count);
    }
}
