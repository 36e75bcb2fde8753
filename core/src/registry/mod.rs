//! The run registry's rules: what a row is, how an owner's rows merge with the file, which are kept, whose owner is
//! dead, and when a lock may be broken.
//!
//! The caller brings the bytes, the time, the ids and the answers about processes. One write goes like this:
//!
//! ```
//! use runcore::registry::{BeginOptions, Index, Liveness, Outcome, Owned, Row, State};
//!
//! let stored = br#"{"runs":[{"id":"old","kind":"merge","state":"running","startedAt":1,"pid":4242}]}"#;
//! let mut owned = Owned::default();
//! owned.begin(Row::begin("new".into(), "merge".into(), &BeginOptions::default(), 1000.0)?);
//! owned.settle(b"new", &Outcome::from(State::Succeeded), 2000.0);
//!
//! let mut index = Index::parse(stored)?;
//! owned.lay_over(&mut index);
//! index.end_orphans(&index.orphans(|_| Liveness::Dead), 2000.0);
//! let saved = Index::parse(&index.print(50)?)?;
//! assert_eq!(saved.rows().map(|row| row.state).collect::<Vec<_>>(), [State::Succeeded, State::Failed]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod lock;

mod answers;
mod concurrency;
mod entry;
mod format;
mod index;
mod liveness;
mod options;
mod owned;
mod retention;
mod row;
mod stops;

pub use answers::{CancelAnswer, RunInfo, Waited};
#[doc(hidden)]
pub use concurrency::check_concurrency;
pub(crate) use entry::Entry;
pub(crate) use format::write_row;
pub use format::{MAX_INDEX_BYTES, SCHEMA_VERSION, Unreadable};
pub use index::Index;
pub use liveness::Liveness;
#[doc(hidden)]
pub use liveness::{Evidence, OwnerLock, ProcessIdentity, Sighting, is_lock_name, valid_pid};
pub use options::{BeginOptions, Filter, Outcome, RegistryOptions, Selection, Steps, WaitOptions};
pub(crate) use options::{abridged, any_json, check_count, check_text};
#[doc(hidden)]
pub use options::{milliseconds, span_of};
#[doc(hidden)]
pub use owned::Owned;
pub use retention::DEFAULT_MAX_RECORDS;
pub(crate) use retention::{newest_first, retain};
pub use row::{Progress, Row, State};
pub use stops::{StopReason, Stops};
