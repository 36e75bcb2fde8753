//! Answers as plain structs. C holds a pointer to the struct, and all that it points to is freed with it.

pub mod description;
pub mod events;
pub mod history;
pub mod prune;
pub mod runs;
pub mod spend;

/// cbindgen:ignore
mod held;

pub use held::{Arena, View, free, hand_out, json};
use runcore::json::{Skipped, SkippedLine};

use crate::text::runcore_str;

/// A line, or a value in one, that a read could not use.
#[repr(C)]
pub struct runcore_skipped_line {
    /// The file. It is not known for bytes in memory.
    file: runcore_str,
    /// Where the line or the damaged span starts, in bytes.
    offset: u64,
    /// What is wrong.
    reason: runcore_str,
}

impl View<SkippedLine> for runcore_skipped_line {
    fn of(line: &SkippedLine, arena: &Arena) -> Self {
        let file = line.file.as_ref().map(String::as_bytes);
        Self { file: arena.text(file), offset: line.offset, reason: arena.str(&line.reason) }
    }
}

/// What a read could not use.
#[repr(C)]
pub struct runcore_skipped {
    /// The first 100 faults, in the order of the log.
    items: *const *const runcore_skipped_line,
    /// How many items there are.
    count: usize,
    /// How many faults there were.
    total: u64,
}

impl View<Skipped> for runcore_skipped {
    fn of(skipped: &Skipped, arena: &Arena) -> Self {
        Self { items: arena.views(&skipped.lines), count: skipped.lines.len(), total: skipped.count }
    }
}

/// How C spells a number that is not known.
fn or_nan(number: Option<f64>) -> f64 {
    number.unwrap_or(f64::NAN)
}
