//! History: one row for each finished run in an event log, with its merge verdict.
//!
//! A log is read backwards. Each chunk becomes [`Evidence`], on any thread and in any order. A [`Search`] takes the
//! evidence last chunk first, until nothing earlier can change its answer. [`Query::rows`] does all that for a log
//! in memory.

mod claims;
mod evidence;
mod fields;
mod follow;
mod found;
mod groups;
mod index;
mod join;
mod lookup;
mod merges;
mod plan;
mod query;
mod reach;
mod result;
mod row;
mod runs;
mod search;
mod starts;
mod summary;
mod texts;

pub use evidence::Evidence;
pub(crate) use fields::{EventFields, EventKind, KEYS, run_key, source_name};
#[doc(hidden)]
pub use follow::{ReadEarlier, RowFeed};
pub use found::Found;
pub use groups::{Group, GroupBy, Grouping, Summary, Tally};
#[doc(hidden)]
pub use index::{LogIndex, LogIndexer};
#[doc(hidden)]
pub use lookup::{Children, Lookup, NamedRuns, RunEvents};
pub use merges::{Merge, MergeState};
pub use plan::Pattern;
pub(crate) use plan::{JoinPolicy, Keep, Plan};
pub use query::{Query, SummaryQuery};
pub(crate) use reach::Reach;
pub(crate) use result::wastes_spend;
pub use result::{Class, RunResult, Verdict};
pub use row::{Row, RowView, Rows};
#[doc(hidden)]
pub use search::EvidenceReader;
pub use search::Search;
pub(crate) use summary::compare_keys;
