//! Where amicus's ledger is, and what it writes there.

use std::path::{Path, PathBuf};

use crate::json::{object_argument, write_line};
use crate::spend::{ROW_KEYS, write_row};
use crate::{Error, Result};

/// The `schemaVersion` of its rows.
pub const LEDGER_SCHEMA_VERSION: u64 = 1;

/// The keys that a row has if they are given.
const LINK_KEYS: [&str; 3] = ["attempt", "substitutedFor", "retryOfWaveId"];
/// The keys that a row has if they are strings.
const TEXT_KEYS: [&str; 2] = ["finish", "variant"];

/// amicus's folder in a user's home.
pub fn config_folder(home: &Path) -> PathBuf {
    home.join(".config").join("amicus")
}

/// The ledger's folder when the caller names none, from `AMICUS_CONFIG_DIR`, `HOME` and `USERPROFILE`.
pub fn ledger_folder(config: Option<&str>, home: Option<&str>, profile: Option<&str>) -> Result<PathBuf> {
    let given = |value: Option<&str>| value.filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = given(config).or_else(|| given(home).or(given(profile)).map(|home| config_folder(&home)));
    folder.ok_or_else(|| Error::invalid("dir: none is given, and AMICUS_CONFIG_DIR, HOME and USERPROFILE are not set"))
}

/// The keys of a run that [`spend_line`] reads. It also reads `tokens`, `cost` and `subtreeUnknown` of its `usage`.
pub fn run_keys() -> impl Iterator<Item = &'static str> {
    ROW_KEYS.into_iter().chain(LINK_KEYS).chain(TEXT_KEYS)
}

/// The line for a run, with the keys of its `usage` among its own.
pub fn spend_line(run: &[u8], now: f64) -> Result<Vec<u8>> {
    let run = object_argument("run", run)?;
    let truthy = |key: &str| run.get(key).copied().filter(|value| value.field().is_truthy());
    write_line("run", |row| {
        write_row(row, now, truthy);
        for key in LINK_KEYS {
            row.optional(key, &run.get(key));
        }
        for key in TEXT_KEYS {
            row.optional(key, &run.get(key).filter(|value| value.field().is_string()));
        }
        if truthy("subtreeUnknown").is_some() {
            row.field("subtreeUnknown", &true);
        }
    })
}
