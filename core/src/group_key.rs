//! The `key` of a group in JSON, which is a list if the query's `by` was one.

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum KeyInJson {
    Each(Vec<Option<Text>>),
    One(Option<Text>),
}

impl KeyInJson {
    /// From a group's `key` and `keys`.
    pub fn new(key: Option<Text>, keys: Vec<Option<Text>>) -> Self {
        if keys.is_empty() { Self::One(key) } else { Self::Each(keys) }
    }

    /// A group's `key` and `keys`.
    pub fn into_fields(self) -> (Option<Text>, Vec<Option<Text>>) {
        match self {
            Self::One(key) => (key, Vec::new()),
            Self::Each(keys) => (keys.first().cloned().flatten(), keys),
        }
    }
}
