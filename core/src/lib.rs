//! The rules behind an agent harness's records, with no files, clock, threads or `unsafe`.
//!
//! You bring the bytes and the time. For records in files, use `runcore-host`, which is built on this.
//!
//! | Module | Answers |
//! | --- | --- |
//! | [`history`] | Which runs finished, and did their changes merge? |
//! | [`spend`] | What did they cost? |
//! | [`event`] | What happened in them? |
//! | [`registry`] | Which are alive? |
//! | [`recorder`] | What does each step of a run write, and what is to be done after a crash? |
//! | [`prune`] | Which old runs can be removed? |
//!
//! Each query can take a whole file at once, or its pieces. The loop is always the same: cut the file after a line
//! feed, read each chunk on any thread, and hand the results over in order. History goes last chunk first, and says
//! when it has seen enough:
//!
//! ```
//! use runcore::history::{Evidence, Query};
//! use runcore::json::{Chunk, Place};
//! use runcore::time::{Clock, Zone};
//!
//! let chunks: [&[u8]; 2] = [
//!     b"{\"ts\":1000,\"source\":\"qa\",\"type\":\"run_start\",\"run\":1}\n",
//!     b"{\"ts\":4000,\"source\":\"qa\",\"type\":\"run_end\",\"run\":1,\"result\":\"no_change\"}\n",
//! ];
//! let query = Query { last: Some(20), ..Query::default() };
//! let mut search = query.search_for_rows(&Clock { now: 5000.0, zone: Zone::UTC })?;
//! let mut offset = chunks.concat().len() as u64;
//! for chunk in chunks.into_iter().rev() {
//!     offset -= chunk.len() as u64;
//!     let evidence = Evidence::read(Chunk::new(chunk), search.rules());
//!     if search.take(&evidence, Place { file: None, offset }).is_break() {
//!         break;
//!     }
//! }
//! assert_eq!(search.finish().into_rows().rows[0].duration_ms, Some(3000.0));
//! # Ok::<(), runcore::Error>(())
//! ```
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod dialect;
pub mod event;
#[doc(hidden)]
pub mod hash;
pub mod history;
#[doc(hidden)]
pub mod index;
pub mod json;
#[doc(hidden)]
pub mod names;
pub mod prune;
pub mod recorder;
pub mod registry;
pub mod scan;
pub mod spend;
#[doc(hidden)]
pub mod text;
pub mod time;

mod choice;
mod error;
mod group_key;
mod verdict;

pub use error::{Error, ErrorCode, Result};
#[doc(inline)]
pub use text::Text;

/// The name of the run index in a folder of records.
pub const INDEX_FILE: &str = "runs.json";
/// The name of the event log there.
pub const LOG_FILE: &str = "events.jsonl";
/// The name of the spend ledger there.
pub const LEDGER_FILE: &str = "spend-ledger.jsonl";
