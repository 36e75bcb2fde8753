//! An agent harness's records in plain JSON files, in process and with no server.
//!
//! | Type | Keeps |
//! | --- | --- |
//! | [`Recorder`] | One record of each run, by way of the other four. Start here. |
//! | [`Registry`] | Which runs are alive, across processes |
//! | [`EventLog`] | What happened, to append, read and follow |
//! | [`History`] | One row for each finished run, with its merge verdict |
//! | [`Ledger`] | What the calls to models cost |
//!
//! Calls block. No thread outlives the call that started it, and every cache belongs to a handle. The rules
//! themselves are in the crate [`runcore`], which does no I/O.

#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod dialect;
pub mod disk;
pub mod history;
pub mod log;
pub mod prune;
pub mod recorder;
pub mod registry;
pub mod spend;

mod clock;
mod context;
mod copy;
mod index;
mod mutex;
mod process;
mod scan;

pub use clock::{Present, now, zone};
pub use context::Context;
pub use copy::{Copied, CopyProgress, copy};
pub use history::History;
pub use index::{IndexProgress, Indexed};
pub use log::{EventLog, Follower};
pub use recorder::Recorder;
pub use registry::Registry;
pub use runcore::json::{Skipped, SkippedLine, ToJson};
pub use runcore::time::{Clock, Moment, Zone, parse_span};
pub use runcore::{Error, ErrorCode, INDEX_FILE, LEDGER_FILE, LOG_FILE, Result, Text};
pub use spend::Ledger;
