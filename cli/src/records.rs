//! Finding and opening the records that a user means by a path.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clap::Args;
use runcore_host::{EventLog, History, INDEX_FILE, LEDGER_FILE, LOG_FILE, Ledger, Registry, Text};

use crate::dialect;
use crate::exit::{Failure, Result};

pub const HOME_VARIABLE: &str = "RUNCORE_HOME";

#[derive(Args)]
pub struct PathOperand {
    /// The records: a folder, or one of its files [default: RUNCORE_HOME, or the current folder]
    path: Option<PathBuf>,
}

impl PathOperand {
    pub fn records(&self) -> Records {
        Records { path: self.path.clone().unwrap_or_else(default_home) }
    }
}

pub fn default_home() -> PathBuf {
    env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()).map_or_else(|| ".".into(), PathBuf::from)
}

/// One of the files of a folder of records.
struct Kind {
    description: &'static str,
    name: &'static str,
    other_folders: &'static [&'static str],
}

const LOG: Kind = Kind { description: "an event log", name: LOG_FILE, other_folders: dialect::LOG_FOLDERS };
const LEDGER: Kind = Kind { description: "a spend ledger", name: LEDGER_FILE, other_folders: dialect::LEDGER_FOLDERS };
const INDEX: Kind = Kind { description: "a run index", name: INDEX_FILE, other_folders: dialect::INDEX_FOLDERS };

/// The records at a path. Opening them writes nothing.
pub struct Records {
    path: PathBuf,
}

impl Records {
    pub fn log(&self) -> Result<EventLog> {
        Ok(EventLog::new(self.locate(&LOG)?, Default::default())?)
    }

    pub fn history(&self) -> Result<History> {
        Ok(History::new(self.locate(&LOG)?)?)
    }

    pub fn ledger(&self) -> Result<Ledger> {
        Ok(Ledger::new(self.locate(&LEDGER)?, Default::default())?)
    }

    pub fn registry(&self) -> Result<Registry> {
        Ok(Registry::of_file(&self.locate(&INDEX)?)?)
    }

    /// The ledger that goes with the run index. It need not exist.
    pub fn ledger_of_registry(&self) -> Result<Ledger> {
        Ok(Ledger::new(self.locate(&INDEX)?.with_file_name(LEDGER_FILE), Default::default())?)
    }

    /// The run index that goes with the ledger. It need not exist.
    pub fn registry_of_ledger(&self) -> Result<Registry> {
        Ok(Registry::of_file(&self.locate(&LEDGER)?.with_file_name(INDEX_FILE))?)
    }

    /// The file that the path names, or the one of this kind in the folder that it names.
    fn locate(&self, kind: &Kind) -> Result<PathBuf> {
        let not_found =
            |cause: &str| Failure::new(format!("cannot find {} in {}: {cause}", kind.description, self.path.display()));
        if !self.path.is_dir() {
            return if is_kept(&self.path)? { Ok(self.path.clone()) } else { Err(not_found("no such file or folder")) };
        }
        let mut names = vec![kind.name.to_owned()];
        names.extend(kind.other_folders.iter().map(|folder| format!("{folder}/{}", kind.name)));
        for name in &names {
            let file = self.path.join(name);
            if is_kept(&file)? {
                return Ok(file);
            }
        }
        Err(not_found(&format!("looked for {}", names.join(", "))))
    }
}

/// Whether a file is there or, as just after a rotation, only its newest archive.
fn is_kept(file: &Path) -> Result<bool> {
    let mut archive = file.as_os_str().to_owned();
    archive.push(".1");
    Ok(exists(file)? || exists(archive.as_ref())?)
}

fn exists(file: &Path) -> Result<bool> {
    match fs::metadata(file) {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(false),
        Err(error) => Err(Failure::io(format!("read {}", file.display()), error)),
    }
}

/// The one id that is `start`, or else begins with it.
pub fn complete_id(start: &Text, ids: impl IntoIterator<Item = Text>) -> Result<Option<Text>> {
    let mut matches: Vec<Text> = ids.into_iter().filter(|id| id.starts_with(start)).collect();
    if matches.contains(start) {
        return Ok(Some(start.clone()));
    }
    matches.sort_by(|a, b| a[..].cmp(b));
    matches.dedup();
    if matches.len() > 1 {
        let some: Vec<String> = matches.iter().take(3).map(Text::to_string).collect();
        return Err(Failure::new(format!("{start} is ambiguous: it starts ids such as {}", some.join(", "))));
    }
    Ok(matches.pop())
}

/// The ids of the runs in an index.
pub fn listed_ids(registry: &Registry) -> Result<Vec<Text>> {
    Ok(registry.list(&Default::default())?.into_iter().map(|run| run.row.id).collect())
}

/// The id of the one run that a user means.
pub fn find_run(registry: &Registry, start: &Text) -> Result<Text> {
    let id = complete_id(start, listed_ids(registry)?)?;
    id.ok_or_else(|| Failure::new(format!("no run has an id that starts with {start}")))
}
