//! What each step of a run writes to the index, the log and the ledger, and what to do after a crash.
//!
//! | Step | Index | Log | Ledger |
//! | --- | --- | --- | --- |
//! | begin | first, a row with [notes](Begin::notes) | then its [start](Record::start_line) | |
//! | spend | | | a [row](Record::spend_line) |
//! | end | last, the [outcome](Closing::outcome) | then its [end](Record::close), synced | first synced and [summed](Record::summing) |
//!
//! The log is the truth. A run whose owner died is closed like any other, with no [`Ending`]: if its [`Trail`] has an
//! end, that stands, and otherwise it is `aborted`. `examples/in_memory.rs` does all of this on three vectors.

mod begin;
mod merges;
mod record;

pub use crate::history::Merge;
pub use begin::{Begin, Counters, Places};
pub use merges::{Failure, MergeUpdate, Retry};
pub use record::{Closing, Ending, Record, Trail};
