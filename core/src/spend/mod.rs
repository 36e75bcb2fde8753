//! Spend: a ledger with one row for each call to a model, and sums over it.
//!
//! [`Query::rollup`] sums a ledger in memory, and [`Query::calls`] lists the rows that it would sum. Sums are exact,
//! so neither the order of the rows nor the way in which they are grouped can change one.
//!
//! For a ledger that comes in blocks, [`Summing`] is the reducer. It takes the blocks from the first to the last, and
//! [`Summing::end_pass`] says whether it needs them again.

mod calls;
mod charges;
mod entry;
mod fields;
mod groups;
mod index;
mod keys;
mod labels;
mod money;
mod new_call;
mod prices;
mod query;
mod replays;
mod rows;
mod runs;
mod select;
mod summing;
mod sums;
mod tally;
mod tokens;
#[cfg_attr(not(feature = "price-list"), path = "usage/absent.rs")]
mod usage;

pub use calls::{Call, Calls};
pub use charges::charges;
#[doc(hidden)]
pub use entry::Entry;
pub(crate) use entry::{ROW_KEYS, write_row};
pub(crate) use groups::{Grouping, Groups};
#[doc(hidden)]
pub use index::SpendIndexer;
pub(crate) use labels::{Column, Labels};
pub use money::Money;
pub use new_call::NewCall;
pub use prices::{Price, Prices, Pricing};
pub use query::{Dimension, Query, Where};
pub use replays::Replays;
pub use rows::{Reader, Rows};
pub(crate) use rows::{Reading, Row, Source, Times};
pub use runs::{RunFacts, Runs, RunsReader};
pub(crate) use select::Selection;
pub use summing::{Pass, Summing};
pub use sums::{Budget, Group, Rollup, RunTotal, Sums};
pub use tokens::Tokens;
pub use usage::PriceList;
