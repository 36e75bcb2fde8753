//! Spend: a ledger with one row for each call to a model, and sums over it.
//!
//! A ledger is read forwards. Each chunk becomes [`Calls`], on any thread and in any order. A [`Summing`] adds them up
//! in file order, so that not even the last bit of a sum depends on how the file was cut. [`Query::rollup`] does all
//! that for a ledger in memory.

mod calls;
mod entry;
mod money;
mod query;
mod summing;
mod sums;
mod usage;

pub use calls::{Calls, Reader};
pub(crate) use calls::{Column, Rules, Times};
pub use entry::Entry;
pub(crate) use entry::{ROW_KEYS, write_row};
pub use money::Money;
pub use query::{Dimension, Query, Where};
pub use summing::{Endings, Pass, Summing};
pub(crate) use summing::{Grouping, Plan};
pub use sums::{Budget, Group, Rollup, Sums};
pub use usage::{Price, Prices, Tokens};
pub(crate) use usage::{Source, Usage};
