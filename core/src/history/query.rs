use memchr::memmem::Finder;
use serde::Deserialize;

use super::{Class, Evidence, Found, GroupBy, Plan, Presenter, Rows, RunView, Search, Summary};
use crate::event::Policy;
use crate::json::{self, Chunk, Place, Raw, ToJson};
use crate::time::{Clock, Moment, Window};
use crate::{Error, Result, Text, text};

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
    /// Only runs whose line in a table, summary, error, commit or id holds this text, whatever its case.
    pub grep: Option<Text>,
    /// The IANA name of the zone in which days are cut. `runcore-host` looks it up; here the clock's zone is used.
    pub time_zone: Option<String>,
}

impl Query {
    /// The rows of a whole log in memory.
    pub fn rows(&self, log: &[u8], clock: &Clock) -> Result<Rows> {
        Ok(search_all(self.search_for_rows(clock)?, log)?.into_rows())
    }

    /// The summary of a whole log in memory.
    pub fn summary(&self, by: GroupBy, log: &[u8], clock: &Clock) -> Result<Summary> {
        Ok(search_all(self.search_for_summary(clock)?, log)?.into_summary(by))
    }

    /// Whether a follower begins with runs that have ended already.
    pub fn has_past(&self) -> bool {
        self.last.is_some() || self.since.is_some()
    }

    /// A search whose answer is to become rows.
    pub fn search_for_rows(&self, clock: &Clock) -> Result<Search> {
        self.search(true, clock)
    }

    /// A search whose answer is to become a summary. It keeps less.
    pub fn search_for_summary(&self, clock: &Clock) -> Result<Search> {
        self.search(self.grep.is_some(), clock)
    }

    fn search(&self, texts: bool, clock: &Clock) -> Result<Search> {
        let grep = self.grep.as_deref().map(Filter::pattern);
        Ok(Search::new(Plan {
            rules: Policy::GENERAL,
            roles: self.roles.clone(),
            window: Window::new(&self.since, &self.until, clock)?,
            filter: Filter { grep, classes: self.classes.clone(), models: self.models.clone() },
            last: self.last,
            texts,
            zone: clock.zone.clone(),
        }))
    }
}

fn search_all(mut search: Search, log: &[u8]) -> Result<Found> {
    let _ = search.take(&Evidence::read(Chunk::whole(log)?, Policy::GENERAL), Place::default());
    Ok(search.finish())
}

/// A [`Query`] and a grouping, as Node and C give them: in one object.
#[derive(Clone, Debug)]
pub struct SummaryQuery {
    /// How to group the runs.
    pub by: GroupBy,
    /// Which runs to count.
    pub runs: Query,
}

impl SummaryQuery {
    /// Reads one from JSON. Without `by`, runs are grouped by role.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let members = Raw::parse(json).and_then(Raw::members);
        let mut members = members.ok_or_else(|| Error::invalid("query: expected an object"))?;
        let by = members.remove("by").map(|by| json::from_slice::<Option<GroupBy>>("query.by", by.bytes()));
        let by = by.transpose()?.flatten().unwrap_or(GroupBy::Role);
        Ok(Self { by, runs: json::from_slice("query", &members.to_json_bytes())? })
    }
}

/// The filters that can be applied only once a run has its start and verdict.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub grep: Option<Finder<'static>>,
    pub classes: Option<Vec<Class>>,
    pub models: Option<Vec<Text>>,
}

impl Filter {
    pub fn pattern(text: &[u8]) -> Finder<'static> {
        Finder::new(&text::lowercase(text)).into_owned()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grep.is_none() && self.classes.is_none() && self.models.is_none()
    }

    pub fn accepts(&self, run: &RunView, rules: Policy, presenter: &mut Presenter) -> bool {
        self.classes.as_ref().is_none_or(|classes| classes.contains(&run.class))
            && self.models.as_ref().is_none_or(|models| run.model.is_some_and(|model| models.contains(model)))
            && self.grep.as_ref().is_none_or(|grep| grep.find(&presenter.searchable(run, rules)).is_some())
    }
}
