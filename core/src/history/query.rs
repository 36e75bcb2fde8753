//! Which runs to list or count.

use serde::Deserialize;

use super::plan::Filter;
use super::{Class, Evidence, Found, GroupBy, Grouping, JoinPolicy, Keep, Pattern, Plan, Rows, Search, Summary};
use crate::json::{self, Chunk, Field, Place, Raw, ToJson};
use crate::time::{Clock, Moment, Window};
use crate::{Error, Result, Text};

/// Which runs to list. The default is all of them.
///
/// ```
/// use runcore::history::Query;
/// use runcore::time::{Clock, Zone};
///
/// let log = br#"{"ts":1000,"source":"qa","type":"run_start","run":1}
/// {"ts":4000,"source":"qa","type":"merge_queued","commit":"c0de"}
/// {"ts":4000,"source":"qa","type":"run_end","run":1,"result":"queued"}
/// {"ts":9000,"source":"qa","type":"merge_done","commit":"c0de"}"#;
/// let query = Query { last: Some(20), ..Query::default() };
/// let row = &query.rows(log, &Clock { now: 9000.0, zone: Zone::UTC })?.rows[0];
/// assert_eq!((row.result.clone(), row.duration_ms), (Some("changed".into()), Some(3000.0)));
/// # Ok::<(), runcore::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Query {
    /// Only this many, the newest that pass the other filters.
    pub last: Option<usize>,
    /// Only runs that ended at or after this time.
    pub since: Option<Moment>,
    /// Only runs that ended before this time.
    pub until: Option<Moment>,
    /// Only runs of these roles.
    pub roles: Option<Vec<Text>>,
    /// Only runs whose result is in one of these classes.
    pub classes: Option<Vec<Class>>,
    /// Only runs on these models.
    pub models: Option<Vec<Text>>,
    /// Only runs whose `role#run`, model, result, summary, error, commit or id holds this text, whatever its case.
    pub grep: Option<Text>,
    /// The IANA name of the zone in which days are cut. `runcore-host` looks it up. This crate has no database of
    /// zones, so here it must be the clock's.
    pub time_zone: Option<String>,
}

impl Query {
    /// The rows of a whole log in memory.
    ///
    /// # Errors
    ///
    /// As [`Query::search_for_rows`], or the log is UTF-16 or over 4 GiB.
    pub fn rows(&self, log: &[u8], clock: &Clock) -> Result<Rows> {
        Ok(self.search_for_rows(clock)?.run(log)?.into_rows())
    }

    /// The summary of a whole log in memory.
    ///
    /// # Errors
    ///
    /// As [`Query::rows`].
    pub fn summary(&self, by: impl Into<Grouping>, log: &[u8], clock: &Clock) -> Result<Summary> {
        Ok(self.search_for_summary(clock)?.run(log)?.into_summary(by))
    }

    /// Whether a follower begins with runs that have ended already.
    #[doc(hidden)]
    pub fn has_past(&self) -> bool {
        self.last.is_some() || self.since.is_some()
    }

    /// A search whose answer is to become rows.
    ///
    /// # Errors
    ///
    /// `since` or `until` is not a time, or `time_zone` is not the clock's zone.
    pub fn search_for_rows(&self, clock: &Clock) -> Result<Search> {
        self.search(Keep::Everything, clock)
    }

    /// A search whose answer is to become a summary. It keeps less.
    ///
    /// # Errors
    ///
    /// As [`Query::search_for_rows`].
    pub fn search_for_summary(&self, clock: &Clock) -> Result<Search> {
        self.search(if self.grep.is_some() { Keep::Everything } else { Keep::Figures }, clock)
    }

    fn search(&self, keep: Keep, clock: &Clock) -> Result<Search> {
        clock.check_zone(self.time_zone.as_deref())?;
        let grep = self.grep.as_deref().map(Pattern::new);
        Ok(Search::new(Plan {
            roles: self.roles.clone(),
            window: Window::new(&self.since, &self.until, clock)?,
            filter: Filter { grep, classes: self.classes.clone(), models: self.models.clone() },
            last: self.last,
            zone: clock.zone.clone(),
            ..Plan::new(JoinPolicy::GENERAL, keep)
        }))
    }
}

impl Search {
    /// What it finds in a whole log in memory.
    ///
    /// # Errors
    ///
    /// The log is UTF-16, or over 4 GiB.
    pub fn run(mut self, log: &[u8]) -> Result<Found> {
        let evidence = Evidence::read(Chunk::whole(log)?, self.rules());
        let _ = self.take(&evidence, Place::default());
        Ok(self.finish())
    }
}

/// A [`Query`] and a grouping, as Node and C give them: in one object.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct SummaryQuery {
    pub by: Grouping,
    pub runs: Query,
}

impl SummaryQuery {
    /// Reads one from JSON. Without `by`, runs are grouped by role.
    ///
    /// # Errors
    ///
    /// It is no JSON object, or a key is unknown or has a wrong value.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let members = Raw::parse(json).and_then(Raw::members);
        let mut members = members.ok_or_else(|| Error::invalid("query: expected an object"))?;
        let by = match members.remove("by").filter(|by| by.field() != Field::Null) {
            None => Grouping::One(GroupBy::Role),
            Some(list) if list.items().is_some() => Grouping::Each(json::from_slice("query.by", list.bytes())?),
            Some(one) => Grouping::One(json::from_slice("query.by", one.bytes())?),
        };
        if by.as_slice().is_empty() {
            return Err(Error::invalid("query.by: must not be an empty list"));
        }
        Ok(Self { by, runs: json::from_slice("query", &members.to_json_bytes())? })
    }
}
