//! A call to record, for callers in Rust.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Tokens;

/// A call to a model, as `spend` and `append` take it. Give either the provider's `usage` or your own `tokens`.
///
/// ```
/// use runcore::spend::{NewCall, Tokens};
///
/// let usage = serde_json::json!({ "input_tokens": 1200, "output_tokens": 80 });
/// let by_usage = NewCall { key: Some("msg_01".into()), ..NewCall::of_usage("claude-haiku-4-5", usage) };
/// let tokens = Tokens { input: 1200, output: 80, ..Tokens::default() };
/// let by_counts = NewCall { cost: Some(0.25), ..NewCall::of_tokens("our-own", tokens) };
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewCall {
    /// The model. A run's calls default to the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The usage object that the provider returned. It gives the row its tokens and its cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Value>,
    /// Your own counts. With these, a `usage` is only kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// What it cost, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "visible_if_not_finite")]
    pub cost: Option<f64>,
    /// Who served the model, if its name does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// `flex`, `priority` or `batch`, if the `usage` does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<String>,
    /// What makes several rows one call, such as the provider's id for the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A label to group by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// The project, to group by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// When it was made, in epoch milliseconds. The default is now.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "visible_if_not_finite")]
    pub ts: Option<f64>,
    /// Any other fields of the row.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl NewCall {
    /// A call by the usage that its provider returned.
    pub fn of_usage(model: impl Into<String>, usage: Value) -> Self {
        Self { model: Some(model.into()), usage: Some(usage), ..Self::default() }
    }

    /// A call by counts of your own.
    pub fn of_tokens(model: impl Into<String>, tokens: Tokens) -> Self {
        Self { model: Some(model.into()), tokens: Some(tokens), ..Self::default() }
    }
}

/// JSON has `null` for NaN, and that means "not known". As text, it is refused by name.
fn visible_if_not_finite<S: serde::Serializer>(number: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match number {
        Some(number) if !number.is_finite() => serializer.collect_str(number),
        _ => number.serialize(serializer),
    }
}
