//! The answer to a summary query, and how its runs can be grouped.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::choice::words;
use crate::group_key::KeyInJson;
use crate::json::Skipped;

/// What a summary groups runs by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupBy {
    /// Who ran them.
    Role,
    /// Their model.
    Model,
    /// The local day on which they ended, as `YYYY-MM-DD`.
    Day,
    /// The local month in which they ended, as `YYYY-MM`.
    Month,
    /// The machine that they ran on.
    Host,
    /// The stage that they ended in.
    Stage,
}

words!(GroupBy { "role" => Role, "model" => Model, "day" => Day, "month" => Month, "host" => Host, "stage" => Stage });

/// One [`GroupBy`], or a list of them. Both convert into this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Each group has a [`Group::key`].
    One(GroupBy),
    /// Each group has [`Group::keys`], in this order.
    Each(Vec<GroupBy>),
}

impl Grouping {
    /// What it groups by, in order.
    pub fn as_slice(&self) -> &[GroupBy] {
        match self {
            Self::One(by) => std::slice::from_ref(by),
            Self::Each(list) => list,
        }
    }
}

impl From<GroupBy> for Grouping {
    fn from(by: GroupBy) -> Self {
        Self::One(by)
    }
}

impl From<Vec<GroupBy>> for Grouping {
    fn from(list: Vec<GroupBy>) -> Self {
        Self::Each(list)
    }
}

impl<const N: usize> From<[GroupBy; N]> for Grouping {
    fn from(list: [GroupBy; N]) -> Self {
        Self::Each(list.into())
    }
}

/// The counts and sums of some runs. The sums are exact, so no order or grouping of the runs can change them.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tally {
    /// How many runs there are.
    pub runs: u64,
    /// How many are in [`Class::Changes`](super::Class::Changes).
    pub changes: u64,
    /// How many of those changes have merged.
    pub merged: u64,
    /// How many of those changes wait for a verdict.
    pub pending: u64,
    /// How many are in [`Class::None`](super::Class::None).
    pub none: u64,
    /// How many are in [`Class::Refused`](super::Class::Refused).
    pub refused: u64,
    /// How many are in [`Class::Problems`](super::Class::Problems).
    pub problems: u64,
    /// The tokens they used.
    pub tokens: u64,
    /// What they cost, in dollars.
    pub cost_usd: f64,
    /// How many of their calls have no price, and so are missing from the cost.
    pub unpriced_calls: u64,
    /// When the latest run with a change ended.
    pub last_change_ts: Option<f64>,
    /// The time taken by those whose start is known, in milliseconds. See also [`Tally::duration`].
    pub duration_ms: Option<f64>,
}

impl Tally {
    /// The time taken by the runs whose start is known.
    pub fn duration(&self) -> Option<Duration> {
        super::row::duration(self.duration_ms)
    }
}

/// The runs that share a key. A key is `None` for the runs where it is not known.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(from = "GroupInJson", into = "GroupInJson")]
#[non_exhaustive]
pub struct Group {
    /// Their key or, if they were grouped by a list, the first of their keys.
    pub key: Option<Text>,
    /// If they were grouped by a list, one key for each of its items. In JSON this list is then the `key`.
    pub keys: Vec<Option<Text>>,
    /// Their counts and sums.
    pub tally: Tally,
}

#[derive(Deserialize, Serialize)]
struct GroupInJson {
    key: KeyInJson,
    #[serde(flatten)]
    tally: Tally,
}

impl From<Group> for GroupInJson {
    fn from(Group { key, keys, tally }: Group) -> Self {
        Self { key: KeyInJson::new(key, keys), tally }
    }
}

impl From<GroupInJson> for Group {
    fn from(GroupInJson { key, tally }: GroupInJson) -> Self {
        let (key, keys) = key.into_fields();
        Self { key, keys, tally }
    }
}

/// The answer to a summary query.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The groups in the order of their keys, an unknown one last.
    pub groups: Vec<Group>,
    /// All runs together.
    pub total: Tally,
    /// As in [`Rows`](super::Rows).
    pub covered: bool,
    /// As in [`Rows`](super::Rows).
    pub skipped: Skipped,
}

crate::prints_as_serialized!(Tally, Group, Summary);
