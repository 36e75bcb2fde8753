//! What tumwater alone needs: its files, its windows by day, its rows and its `history` command.

mod command;
mod flags;
mod format;
mod given;
mod lines;
mod merges;
mod rows;
mod search;
mod summary;
mod window;

use std::path::{Path, PathBuf};

pub use command::{Command, LiveTable, Mode, Output};
pub use flags::{Refusal, parse_class, parse_classes, parse_models};
pub use given::{GivenEvents, JoinEvents, event_types, with_given_row};
pub use lines::{Column, Shown, Widths, line_of_cells};
pub use merges::{MergeIndex, QueuedRun, Resolution};
pub use rows::{Row, Rows};
pub use search::{RowSearch, count};
pub use summary::{By, CLASSES, Group, Summarizing, Summary, Tally, class_of};
pub use window::{DayWindow, LogState, WindowEvents};

use crate::Result;
use crate::event::legacy::{self, Edits};
use crate::event::{OldVocabulary, Policy};
use crate::history::{JoinPolicy, Reach};
use crate::json::{Framing, Printer, Raw};

/// How tumwater reads its log: flat events dated in milliseconds, on lines that `JSON.parse` accepts.
pub const POLICY: Policy = Policy {
    framing: Framing::Strict,
    old_vocabulary: OldVocabulary::Everywhere,
    versioned_envelope: false,
    iso_times: false,
    run_ids: false,
};

const JOIN_POLICY: JoinPolicy =
    JoinPolicy { events: POLICY, reach: Reach::OlderLines, starts_are_optional: true, clips_to_window: true };

/// The live log is rotated once it is larger than this.
pub const ROTATE_BYTES: u64 = 16 << 20;

/// How many archives are kept.
pub const ARCHIVES: u64 = 5;

/// The constants that the drop-in exports, as a JSON object.
pub fn constants() -> Vec<u8> {
    let mut out = Printer::default();
    out.object(|constants| {
        constants
            .field("HISTORY_GREP_VALUE_ERROR", flags::GREP_MISSING)
            .field("HISTORY_RESULT_VALUE_ERROR", flags::RESULT_MISSING)
            .field("HISTORY_MODEL_VALUE_ERROR", flags::MODEL_MISSING)
            .field("HISTORY_BY_VALUE_ERROR", flags::BY_MISSING)
            .field("HISTORY_RESULT_CLASSES", &CLASSES[..])
            .field("HISTORY_SUMMARY_GROUPS", &By::ALL.map(By::key)[..])
            .field("HISTORY_DEFAULT_RUNS", &flags::DEFAULT_ROWS)
            .field("HISTORY_MAX_RUNS", &flags::MOST_ROWS)
            // For the host's own reads. No read here stops at it.
            .field("HISTORY_SCAN_MAX_EVENTS", &20_000u64)
            .field("DEFAULT_EVENT_TAIL", &200u64)
            .field("EVENTS_MAX_BYTES", &ROTATE_BYTES)
            .field("EVENTS_KEEP", &ARCHIVES)
            .field("SPARSE_WINDOW_NOTE", command::NOT_COVERED);
        constants.key(b"HISTORY_RESULT_FLAG_NAMES").object(|names| {
            for class in CLASSES {
                names.field(class.as_str(), flags::flag_name(class));
            }
        });
    });
    out.finish()
}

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
