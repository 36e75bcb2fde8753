//! What tumwater alone needs: its files, its windows by day, its rows and its `history` command.

mod command;
mod flags;
mod merges;
mod rows;
mod window;

use std::path::{Path, PathBuf};

pub use command::{Command, LiveTable, Output, TablePart};
pub use flags::{MISSING_VALUE_TEXTS, Refusal, parse_classes, parse_models};
pub use merges::{MergeIndex, Resolution, Side, event_types};
pub use rows::{
    GROUP_FIELDS, GivenEvents, GivenRows, ROW_FIELDS, RowSearch, count, each_row, render_row, render_summary,
    widest_widths,
};
pub use window::{DayWindow, LogState, WindowEvents};

use crate::Result;
use crate::event::legacy::{self, Edits};
use crate::event::{OldVocabulary, Policy};
use crate::json::{Framing, Raw};

/// How tumwater reads its log: flat events dated in milliseconds, on lines that `JSON.parse` accepts.
pub const POLICY: Policy = Policy {
    framing: Framing::Strict,
    old_vocabulary: OldVocabulary::Everywhere,
    versioned_envelope: false,
    iso_times: false,
    run_ids: false,
};

/// The live log is rotated once it is larger than this.
pub const ROTATE_BYTES: u64 = 16 << 20;

/// How many archives are kept.
pub const ARCHIVES: u64 = 5;

/// The columns whose widths a caller holds.
pub const WIDTH_COLUMNS: [&str; 6] = crate::history::WIDTH_COLUMNS;

/// The live log of a project.
pub fn log_path(root: &Path) -> PathBuf {
    root.join(".tumwater").join("log").join(crate::LOG_FILE)
}

/// The settings of a project.
pub fn config_path(root: &Path) -> PathBuf {
    root.join("tumwater.json")
}

/// What brings an event up to date, or `None` if the text is no event.
pub fn edits(json: &[u8]) -> Option<Edits> {
    let members = Raw::parse(json)?.members()?;
    Some(legacy::edits(|key| members.get(key).map(|raw| raw.field()).unwrap_or_default()))
}

/// The line to append for an event, and the edits that were made to it.
pub fn event_line(json: Vec<u8>) -> Result<(Vec<u8>, Edits)> {
    let edits = edits(&json).unwrap_or_default();
    let json = if edits.is_empty() { json } else { legacy::apply(&json, &edits) };
    Ok((crate::json::end_line("event", json)?, edits))
}
