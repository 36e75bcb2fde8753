use serde::Deserialize;

use super::{Endings, Pass, Plan, Prices, Rollup, Summing, Times};
use crate::choice::words;
use crate::event::Policy;
use crate::history::Evidence;
use crate::json::{Chunk, Place};
use crate::time::{Clock, Moment, Window};
use crate::{Error, Result, Text, spend};

/// What calls are grouped by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
}

words!(Dimension {
    "model" => Model, "wave" => Wave, "council" => Council, "project" => Project, "op" => Op, "day" => Day,
    "run" => Run, "tag" => Tag,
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
    /// Its `tag` is this.
    pub tag: Option<Text>,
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
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Query {
    /// What to group by.
    pub by: Dimension,
    /// Only calls from this time on.
    pub since: Option<Moment>,
    /// Only calls before this time.
    pub until: Option<Moment>,
    /// Only calls that pass these filters. It is `where` in JSON.
    #[serde(rename = "where")]
    pub filter: Where,
    /// The IANA name of the zone in which days are cut. `runcore-host` looks it up; here the clock's zone is used.
    pub time_zone: Option<String>,
    /// A limit in dollars to hold the total against.
    pub budget: Option<f64>,
}

impl Query {
    /// The sums of a whole ledger in memory. `log` tells how the runs of its rows ended, and may be empty.
    pub fn rollup(&self, ledger: &[u8], log: &[u8], prices: &Prices, clock: &Clock) -> Result<Rollup> {
        let mut summing = self.summing(prices, clock)?;
        let (log, calls) = (Chunk::whole(log)?, summing.reader().read(Chunk::whole(ledger)?));
        if summing.needs_endings(&calls) {
            let mut endings = Endings::default();
            endings.take(&Evidence::read(log, Policy::GENERAL));
            summing.set_endings(endings);
        }
        loop {
            summing.take(&calls, Place::default());
            if summing.end_pass() == Pass::Done {
                return Ok(summing.into_rollup(self.budget));
            }
        }
    }

    /// The start of a sum over a ledger that comes in pieces.
    pub fn summing(&self, prices: &Prices, clock: &Clock) -> Result<Summing> {
        prices.check()?;
        if self.budget.is_some_and(|limit| !(0.0..f64::INFINITY).contains(&limit)) {
            return Err(Error::invalid("budget: expected a finite number of dollars, 0 or more"));
        }
        Ok(Summing::new(Plan {
            groupings: vec![(self.by.into(), None)],
            filter: self.filter.clone(),
            window: Window::new(&self.since, &self.until, clock)?,
            times: Times::Stored,
            zone: clock.zone.clone(),
            prices: prices.clone(),
            rules: spend::Rules::General,
            listed_rows: 0,
        }))
    }
}
