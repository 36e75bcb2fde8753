//! What can be asked of a ledger.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::runs::RunKey;
use super::tally::{Plan, Want};
use super::{Calls, Prices, Pricing, Rollup, Selection, Summing};
use crate::choice::words;
use crate::json::Chunk;
use crate::time::{Clock, Moment, Window};
use crate::{Error, Result, Text};

/// What calls are grouped by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dimension {
    /// `model`.
    #[default]
    Model,
    /// `waveId`.
    Wave,
    /// `councilRunId`, or else `councilName`.
    Council,
    /// `project`.
    Project,
    /// `op`.
    Op,
    /// The day of `ts` in the query's zone, as `YYYY-MM-DD`.
    Day,
    /// `runId`.
    Run,
    /// `tag`.
    Tag,
    /// `role`: that of the run.
    Role,
    /// `stage`: the one that the run was in.
    Stage,
    /// `host`: the name of the machine.
    Host,
    /// The month of `ts` in the query's zone, as `YYYY-MM`.
    Month,
}

words!(Dimension {
    "model" => Model, "wave" => Wave, "council" => Council, "project" => Project, "op" => Op, "day" => Day,
    "run" => Run, "tag" => Tag, "role" => Role, "stage" => Stage, "host" => Host, "month" => Month,
});

/// Filters on calls. A call must pass all that are given.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Where {
    /// Its `model` starts with this.
    pub model: Option<Text>,
    /// Its `waveId` is this.
    pub wave: Option<Text>,
    /// Its `councilRunId` or `councilName` is this.
    pub council: Option<Text>,
    /// Its `project` is this.
    pub project: Option<Text>,
    /// Its `op` is this.
    pub op: Option<Text>,
    /// It belongs to this run, or to one that descends from it.
    pub run: Option<Text>,
    /// It belongs to one of these runs itself.
    pub runs: Option<Vec<Text>>,
    /// Its `tag` is this.
    pub tag: Option<Text>,
    /// Its `role` is this.
    pub role: Option<Text>,
    /// Its `stage` is this.
    pub stage: Option<Text>,
    /// Its `host` is this.
    pub host: Option<Text>,
    /// It was wasted.
    pub failed: bool,
}

/// What to sum. The default is every call, by model.
///
/// ```
/// use runcore::spend::{Price, Prices, Query};
/// use runcore::time::{Clock, Zone};
///
/// let ledger = br#"{"model":"small","tokens":{"input":1000}}
/// {"model":"large","tokens":{"input":1000}}"#;
/// let prices = Prices::from_iter([("small", Price { input: Some(0.001), ..Price::default() })]);
/// let total = Query::default().rollup(ledger, b"", &prices, &Clock { now: 0.0, zone: Zone::UTC })?.total;
/// assert_eq!((total.amount, total.calls, total.unpriced_calls), (1.0, 2, 1));
/// # Ok::<(), runcore::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "QueryInJson")]
pub struct Query {
    /// What to group by.
    pub by: Dimension,
    /// Several things to group by at once, in place of `by`. In JSON, `by` is then a list.
    pub by_each: Vec<Dimension>,
    /// Only calls from this time on.
    pub since: Option<Moment>,
    /// Only calls before this time.
    pub until: Option<Moment>,
    /// Only calls that pass these filters. It is `where` in JSON.
    pub filter: Where,
    /// The IANA name of the zone in which days are cut. `runcore-host` looks it up. This crate has no zones of its
    /// own, and refuses any but the clock's.
    pub time_zone: Option<String>,
    /// A limit in dollars to hold the total against.
    pub budget: Option<f64>,
}

impl Query {
    /// The sums of a whole ledger in memory. `log` tells how the runs of its rows ended and which is whose child. It
    /// may be empty.
    ///
    /// # Errors
    ///
    /// Fails if a field of the query or a price is wrong, or if the bytes are UTF-16 or take 4 GiB.
    pub fn rollup(&self, ledger: &[u8], log: &[u8], prices: &Prices, clock: &Clock) -> Result<Rollup> {
        let mut summing = self.summing(&Pricing::new(prices, None)?, clock)?;
        summing.take_whole(Chunk::whole(ledger)?, Chunk::whole(log)?);
        Ok(summing.into_rollup())
    }

    /// The rows that [`Query::rollup`] would sum.
    ///
    /// # Errors
    ///
    /// Fails as [`Query::rollup`] does.
    pub fn calls(&self, ledger: &[u8], log: &[u8], prices: &Prices, clock: &Clock) -> Result<Calls> {
        let mut listing = self.listing(&Pricing::new(prices, None)?, clock)?;
        listing.take_whole(Chunk::whole(ledger)?, Chunk::whole(log)?);
        Ok(listing.into_calls())
    }

    /// The start of a rollup of a ledger that comes in blocks.
    ///
    /// # Errors
    ///
    /// Fails if a field of the query is wrong.
    pub fn summing(&self, pricing: &Pricing, clock: &Clock) -> Result<Summing> {
        if self.budget.is_some_and(|limit| !(0.0..f64::INFINITY).contains(&limit)) {
            return Err(Error::invalid("budget: expected a finite number of dollars, 0 or more"));
        }
        let has_list_keys = !self.by_each.is_empty();
        let dimensions = if has_list_keys { &self.by_each[..] } else { &[self.by] };
        let groupings = dimensions.iter().map(|&dimension| dimension.into()).collect();
        self.start(Want::Rollup { groupings, has_list_keys, budget: self.budget }, pricing, clock)
    }

    /// The start of a list of the calls in a ledger that comes in blocks.
    ///
    /// # Errors
    ///
    /// Fails if a field of the query is wrong.
    pub fn listing(&self, pricing: &Pricing, clock: &Clock) -> Result<Summing> {
        self.start(Want::Calls, pricing, clock)
    }

    fn start(&self, want: Want, pricing: &Pricing, clock: &Clock) -> Result<Summing> {
        clock.check_zone(self.time_zone.as_deref())?;
        let plan = Plan {
            want,
            selection: Selection::new(&self.filter, Window::new(&self.since, &self.until, clock)?),
            tree: self.filter.run.as_ref().map(|id| RunKey::of(id)),
            runs: self.filter.runs.as_ref().map(|ids| ids.iter().map(|id| RunKey::of(id)).collect()),
            only_wasted: self.filter.failed,
            zone: clock.zone.clone(),
            pricing: pricing.clone(),
        };
        Ok(Summing::new(plan, None))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
struct QueryInJson {
    by: OneOrMore,
    since: Option<Moment>,
    until: Option<Moment>,
    #[serde(rename = "where")]
    filter: Where,
    time_zone: Option<String>,
    budget: Option<f64>,
}

impl From<QueryInJson> for Query {
    fn from(QueryInJson { by, since, until, filter, time_zone, budget }: QueryInJson) -> Self {
        Self { by: by.first, by_each: by.list, since, until, filter, time_zone, budget }
    }
}

/// A word, or a list of them that is not empty.
#[derive(Default)]
struct OneOrMore {
    first: Dimension,
    list: Vec<Dimension>,
}

impl<'de> Deserialize<'de> for OneOrMore {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = OneOrMore;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string, or a list of one or more")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Self::Value, E> {
                Ok(OneOrMore { first: word.parse().map_err(E::custom)?, list: Vec::new() })
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<Self::Value, A::Error> {
                let list = Vec::deserialize(de::value::SeqAccessDeserializer::new(words))?;
                let first = list.first().copied().ok_or_else(|| de::Error::invalid_length(0, &self))?;
                Ok(OneOrMore { first, list })
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
