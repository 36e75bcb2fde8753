//! The PostgreSQL storage behind the `postgres` feature of `runcore-host`. Programs use it by giving a URL to
//! `Recorder::open`, and need not depend on this crate.
//!
//! It stores and fetches bytes, and knows none of runcore's rules. Its calls block. Each [`Database`] has one thread,
//! which drives its connections, holds its owners' locks and stores its queued lines.

mod address;
mod chunks;
mod connection;
mod database;
mod failure;
mod index;
mod lines;
mod owners;
mod pool;
mod queue;
mod rewrite;
mod runs;
mod schema;
mod session;
mod tls;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use address::redacted;
pub use database::{Access, Database, Options};
pub use index::IndexLock;
pub use lines::{Head, Stream};
pub use rewrite::Rewrite;
pub use runs::RunsEdit;
pub use session::{Enrolment, Topic, Watch};

/// No mutex here guards anything that a panic could leave half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other process picks.
fn random_id() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}
