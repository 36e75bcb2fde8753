//! What dsh-evolution-core alone needs: a registry that is read from memory.
//!
//! A *plane* is one instance of that registry. Several planes share an index, in one process or in many.

mod load;
mod mirror;
mod plane;
mod write;

pub use load::{Findings, NOT_AN_INDEX};
pub use plane::{END_STATES, Plane, new_row, outcome_of};
pub use write::{Purpose, Write};

use crate::json::Printer;
use crate::registry::{Index, SCHEMA_VERSION, Unreadable};

/// How long the peer sleeps between two attempts at the lock.
pub const LOCK_ATTEMPT_MS: f64 = 50.0;

/// Whether `clampedNumber` takes this value.
pub fn is_within(value: f64, min: Option<f64>, max: Option<f64>) -> bool {
    value.is_finite() && min.is_none_or(|min| value >= min) && max.is_none_or(|max| value <= max)
}

/// An index as the JSON of a store's document, which lists what is not a row under `foreign`.
pub fn document(index: &Index) -> Vec<u8> {
    let mut out = Printer::default();
    out.object(|document| {
        document.field("schemaVersion", &f64::from(SCHEMA_VERSION));
        document.key(b"runs").array(index.rows());
        document.key(b"foreign").array(index.unknown.iter());
    });
    out.finish()
}

/// The warning for an index that a write starts afresh from. It is `None` if the index still holds its runs.
pub fn damage_warning(fault: Unreadable) -> Option<&'static str> {
    match fault {
        Unreadable::NotAnIndex => Some("evolution-core: the run index was damaged; it starts afresh"),
        Unreadable::Utf16 => Some("evolution-core: the run index was UTF-16, not UTF-8; it starts afresh"),
        Unreadable::TooLarge | Unreadable::TooDeep => None,
    }
}
