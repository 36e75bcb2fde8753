//! Telling a row of the ledger from a provider's whole response, and taking from that what the ledger keeps.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// The members of a JSON object, with their values as they were written.
pub type Object = BTreeMap<String, Box<RawValue>>;

/// Keys that some provider's response has, and a row does not.
const RESPONSE_KEYS: &[&str] = &[
    "id",
    "object",
    "choices",
    "content",
    "output",
    "text",
    "candidates",
    "usageMetadata",
    "totalUsage",
    "stopReason",
    "finishReason",
    "message",
    "response",
];

/// Keys of a row that a script may have added to a response. `costUsd` is kept so that the ledger can refuse it.
const ADDED_KEYS: &[&str] =
    &["key", "tag", "project", "stage", "op", "ts", "provider", "serviceTier", "tokens", "cost", "costUsd"];

/// Keys that come only with a model's words, so that the line is a response whatever else it has.
const CONTENT_KEYS: &[&str] = &["choices", "content", "candidates", "total_cost_usd"];

/// The row for a line of input. Of a response it keeps the id, the model and the usage, and never the content.
pub fn row_of(json: &[u8]) -> Result<Object, String> {
    let object: Object = serde_json::from_slice(json)
        .map_err(|error| if error.is_data() { "not a JSON object" } else { "not valid JSON" }.to_owned())?;
    let kept = kept_of_response(&object);
    // A row with its own figures may have a field that happens to be called `id` or `message`.
    let is_plain_row = has_any(&object, &["tokens", "cost"]) && !kept.contains_key("usage");
    let is_response = has_any(&object, CONTENT_KEYS) || (has_any(&object, RESPONSE_KEYS) && !is_plain_row);
    match is_response {
        true if has_any(&kept, &["usage", "tokens", "cost"]) => Ok(kept),
        true => Err("this response has no usage".into()),
        false if has_any(&object, &["usage", "tokens", "cost", "costUsd", "model"]) => Ok(object),
        false => Err("it has no usage, tokens or cost".into()),
    }
}

fn has_any(object: &Object, keys: &[&str]) -> bool {
    keys.iter().any(|&key| object.contains_key(key))
}

fn kept_of_response(response: &Object) -> Object {
    // An event of a stream wraps the response, and the `ai` SDK keeps the id and the model there.
    let inner: Object = ["response", "message"]
        .into_iter()
        .find_map(|key| serde_json::from_str(response.get(key)?.get()).ok())
        .unwrap_or_default();
    let find = |keys: &[&str]| {
        let mut values =
            [response, &inner].into_iter().flat_map(|object| keys.iter().filter_map(|&key| object.get(key)));
        values.find(|value| value.get() != "null").cloned()
    };
    let mut row = Object::new();
    if let Some(usage) = find(&["totalUsage", "usage", "usageMetadata", "usage_metadata"]) {
        row.insert("usage".into(), usage);
    }
    if let Some(cost) = find(&["total_cost_usd"]) {
        row.insert("cost".into(), cost);
    }
    if let Some(model) = find(&["model", "modelVersion", "model_version", "modelId"]) {
        row.insert("model".into(), model);
    }
    if let Some(tier) = find(&["service_tier"]) {
        row.insert("serviceTier".into(), tier);
    }
    if let Some(id) = find(&["id", "responseId", "response_id"]).filter(|id| id.get().starts_with('"')) {
        row.insert("key".into(), id);
    }
    let added = response.iter().filter(|(key, value)| ADDED_KEYS.contains(&key.as_str()) && value.get() != "null");
    row.extend(added.map(|(key, value)| (key.clone(), value.clone())));
    row
}
