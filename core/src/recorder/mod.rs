//! What each step of a run writes to the log, the ledger and the index, and what to do after a crash.
//!
//! | Step | Ledger | Log | Index |
//! | --- | --- | --- | --- |
//! | begin | | its [start](Record::start_line), synced | then its [row](Begin::admit) |
//! | stage | | a [line](Record::stage_line), synced | follows later |
//! | spend | a [row](Record::spend_line) | | |
//! | end | first synced and summed | then its [end](Record::end_lines), synced | then its row ends |
//!
//! The log is the truth. The index notes how far it has followed the log, and a [`Replay`] of the rest brings its rows
//! up to date. So an index that is behind, restored or lost costs time and nothing else. `examples/in_memory.rs` does
//! all of this on three vectors.

mod begin;
mod budget;
mod counters;
mod description;
mod ending;
mod merges;
mod plain_runs;
mod record;
mod replay;

pub use begin::Begin;
#[doc(hidden)]
pub use begin::{inherited_limits, missing_ancestor};
#[doc(hidden)]
pub use budget::{Limit, Meter, Scope, checked_budget};
#[doc(hidden)]
pub use counters::Counters;
pub use description::{Description, MergeAttempt, RunSpend, RunSummary, Stage};
pub use ending::{End, Ending};
pub use merges::{Failure, MergeUpdate, Retry};
pub(crate) use plain_runs::{EVICTED_EVENT, LINKED_EVENT};
#[doc(hidden)]
pub use plain_runs::{eviction_lines, link_lines};
pub use record::Record;
#[doc(hidden)]
pub use record::is_open_in_log;
pub use replay::{Ownerless, Replay, RunEvent, RunEventReader};
#[doc(hidden)]
pub use replay::{followed_to, is_end_unlogged, row_in_log, take_from_log};
