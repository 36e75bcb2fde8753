//! Which runs are alive, in an index that any number of processes share.
//!
//! ```
//! use runcore_host::registry::{BeginOptions, Registry, RegistryOptions, State, Steps};
//!
//! # let home = tempfile::tempdir()?;
//! let registry = Registry::new(&home, &RegistryOptions::default())?;
//! let run = registry.begin("merge", &BeginOptions::default())?;
//! run.stage("decide", Some(Steps { done: 1.0, total: 3.0 }))?;
//! let state = if run.cancel_requested()? { State::Cancelled } else { State::Succeeded };
//! run.settle(&state.into())?;
//!
//! let found = registry.find(run.id())?.expect("the run was saved");
//! assert_eq!(found.row.state, State::Succeeded);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod commit;
mod engine;
mod handle;
mod journal;
mod liveness;
mod lock_wait;
mod reply;
mod run;
mod waiter;
mod watch;

pub(crate) use engine::Engine;
pub use handle::Registry;
pub(crate) use journal::{Applied, Batch, Journal, Transaction};
pub(crate) use liveness::LivenessCache;
#[doc(hidden)]
pub use lock_wait::LockWait;
#[doc(hidden)]
pub use reply::Pending;
pub(crate) use reply::Reply;
#[doc(hidden)]
pub use run::OwnedRun;
pub use run::Run;
pub use runcore::registry::{
    BeginOptions, CancelAnswer, Filter, Liveness, Outcome, Progress, RegistryOptions, Row, RunInfo, Selection, State,
    Steps, StopReason, WaitOptions, Waited,
};
#[doc(hidden)]
pub use waiter::{Wait, Waiter};
pub(crate) use watch::Watch;

/// A new run id.
pub(crate) fn new_id() -> runcore::Text {
    uuid::Uuid::new_v4().to_string().into()
}
