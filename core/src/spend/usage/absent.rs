//! What stands in for `usage` in a build without the `price-list` feature.

use serde::de::{self, Deserialize, Deserializer};

use super::prices::{Circumstances, Extras};
use super::{Money, Tokens};
use crate::{Error, Result};

const ABSENT: &str = "this build of runcore lacks the price-list feature";

/// A list of prices. This build lacks the `price-list` feature, so it cannot make one.
#[derive(Clone, Debug)]
pub enum PriceList {}

impl PriceList {
    /// Reads a list.
    ///
    /// # Errors
    ///
    /// Always fails in this build.
    pub fn from_json(_json: impl AsRef<[u8]>) -> Result<Self> {
        Err(Error::invalid(format!("priceList: {ABSENT}")))
    }
}

impl<'de> Deserialize<'de> for PriceList {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(ABSENT))
    }
}

pub(super) struct Usage {
    pub tokens: Tokens,
    pub extras: Extras,
    pub billed: Option<Money>,
    pub is_complete: bool,
}

impl Usage {
    pub fn read(_json: &[u8], _call: Circumstances) -> Result<Self> {
        Err(Error::invalid(format!("row.usage: {ABSENT}; give tokens too")))
    }

    pub fn list_price(&self, _list: Option<&PriceList>, _call: Circumstances) -> Option<Money> {
        None
    }
}
