//! History: one row for each finished run in an event log, with its merge verdict.
//!
//! A log is read backwards. Each chunk becomes [`Evidence`], on any thread and in any order. A [`Search`] takes the
//! evidence last chunk first, until nothing earlier can change its answer. [`Query::rows`] does all that for a log
//! in memory.

mod claims;
mod display;
mod evidence;
mod join;
mod query;
mod row;
mod runs;
mod search;
mod starts;
mod summary;
mod texts;

#[doc(hidden)]
pub use display::RowTable;
pub(crate) use display::{Presenter, Shown, WIDTH_COLUMNS, summary_table};
pub use evidence::Evidence;
pub(crate) use evidence::{EventKind, FIELDS, MergeStep};
pub(crate) use query::Filter;
pub use query::{Query, SummaryQuery};
pub use row::{Class, Row, Rows};
pub(crate) use row::{NO_ROLE, RunView};
pub(crate) use search::Plan;
pub use search::{Found, Search};
pub(crate) use summary::{Counted, Tallies};
pub use summary::{Group, GroupBy, Summary, Tally};
