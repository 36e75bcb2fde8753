//! Finding and opening the records that a user means by a path.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clap::Args;
use runcore_host::{EventLog, History, INDEX_FILE, LEDGER_FILE, LOG_FILE, Ledger, Recorder, Registry, Text, log};

use crate::dialect;
use crate::exit::{Failure, Result};

pub const HOME_VARIABLE: &str = "RUNCORE_HOME";
pub const RUN_VARIABLE: &str = "RUNCORE_RUN_ID";

#[derive(Args)]
pub struct PathOperand {
    /// The records: a folder, or one of its files [default: RUNCORE_HOME, or the current folder]
    path: Option<PathBuf>,
}

impl PathOperand {
    pub fn records(&self) -> Records {
        Records::at(self.path.clone())
    }
}

fn default_home() -> PathBuf {
    env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()).map_or_else(|| ".".into(), PathBuf::from)
}

/// The run of the `exec` that this process descends from.
pub fn enclosing_run() -> Option<Text> {
    env::var(RUN_VARIABLE).ok().filter(|id| !id.is_empty()).map(Text::from)
}

/// One of the files of a folder of records.
struct Kind {
    description: &'static str,
    name: &'static str,
    other_folders: &'static [&'static str],
}

impl Kind {
    /// Where in a folder it may be.
    fn places(&self) -> Vec<String> {
        let elsewhere = self.other_folders.iter().map(|folder| format!("{folder}/{}", self.name));
        std::iter::once(self.name.to_owned()).chain(elsewhere).collect()
    }
}

const LOG: Kind = Kind { description: "an event log", name: LOG_FILE, other_folders: dialect::LOG_FOLDERS };
const LEDGER: Kind = Kind { description: "a spend ledger", name: LEDGER_FILE, other_folders: dialect::LEDGER_FOLDERS };
const INDEX: Kind = Kind { description: "a run index", name: INDEX_FILE, other_folders: dialect::INDEX_FOLDERS };

/// The records at a path. Only [`Records::open_to_write`] changes them.
pub struct Records {
    path: PathBuf,
}

impl Records {
    pub fn at(path: Option<PathBuf>) -> Self {
        Self { path: path.unwrap_or_else(default_home) }
    }

    /// Whether they are the ones that would be used if no path were given.
    pub fn are_default(&self) -> bool {
        let home = default_home();
        let is_same_folder = || Some(fs::canonicalize(&home).ok()? == fs::canonicalize(&self.path).ok()?);
        home == self.path || is_same_folder() == Some(true)
    }

    /// Their name for a process that may change its folder.
    pub fn absolute(&self) -> io::Result<PathBuf> {
        std::path::absolute(&self.path)
    }

    pub fn open_to_write(&self) -> Result<Recorder> {
        Ok(Recorder::open(&self.path, Default::default())?)
    }

    /// The log's history and the ledger, either of which may be missing from a folder.
    pub fn history_and_ledger(&self) -> Result<(History, Ledger)> {
        let folder = self.folder()?;
        let file = |kind: &Kind| Ok::<_, Failure>(find_in(&folder, kind)?.unwrap_or_else(|| folder.join(kind.name)));
        Ok((History::new(file(&LOG)?)?, Ledger::new(file(&LEDGER)?, Default::default())?))
    }

    /// Whichever of the two there are. At least one is.
    pub fn history_or_ledger(&self) -> Result<(Option<History>, Option<Ledger>)> {
        if self.path.is_dir() {
            return match (self.history(), self.ledger()) {
                (Err(no_log), Err(_)) => Err(no_log),
                (history, ledger) => Ok((history.ok(), ledger.ok())),
            };
        }
        // Under any other name, a log is known by its events, which have a type.
        let has_typed_event = || -> Result<bool> {
            let last = self.log()?.read(&log::Query { last: Some(1), ..Default::default() })?;
            Ok(last.events.iter().any(|event| event.kind().is_some()))
        };
        let is_log = self.path.ends_with(LOG_FILE) || (!self.path.ends_with(LEDGER_FILE) && has_typed_event()?);
        Ok(if is_log { (Some(self.history()?), None) } else { (None, Some(self.ledger()?)) })
    }

    /// The folder that the path names, or that holds the file of records that it names.
    fn folder(&self) -> Result<PathBuf> {
        if self.path.is_dir() {
            return Ok(self.path.clone());
        }
        let has_usual_name = [LOG, LEDGER, INDEX].iter().any(|kind| self.path.ends_with(kind.name));
        let cause = match is_kept(&self.path)? {
            true if has_usual_name => return Ok(self.path.with_file_name(".")),
            true => "this command needs a folder",
            false => "no such file or folder",
        };
        Err(Failure::new(format!("cannot find records in {}: {cause}", self.path.display())))
    }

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

    /// The records in the ledger's folder.
    pub fn beside_ledger(&self) -> Result<Self> {
        Ok(Self { path: self.locate(&LEDGER)?.with_file_name(".") })
    }

    /// The id of the one run that a user means by the start of an id, or by a role and a number.
    pub fn id_of(&self, name: &Text) -> Result<Option<Text>> {
        let Ok(index) = self.locate(&INDEX) else {
            return self.history().map_or(Ok(None), |history| only_id(name, history.find_ids(name)?));
        };
        // A run in the index is what is usually meant, and is found without a look at the log.
        let listed = Registry::of_file(&index)?.list(&Default::default())?.into_iter().map(|run| run.row.id);
        match only_id(name, listed.filter(|id| id.starts_with(name)).collect())? {
            Some(id) => Ok(Some(id)),
            None => only_id(name, History::new(index.with_file_name(LOG_FILE))?.find_ids(name)?),
        }
    }

    /// The same, for a run that must exist.
    pub fn find_run(&self, name: &Text) -> Result<Text> {
        self.id_of(name)?.ok_or_else(|| Failure::new(format!("no run in {} goes by {name}", self.path.display())))
    }

    /// The file that the path names, or the one of this kind in the folder that it names.
    fn locate(&self, kind: &Kind) -> Result<PathBuf> {
        let not_found =
            |cause: &str| Failure::new(format!("cannot find {} in {}: {cause}", kind.description, self.path.display()));
        if !self.path.is_dir() {
            return if is_kept(&self.path)? { Ok(self.path.clone()) } else { Err(not_found("no such file or folder")) };
        }
        find_in(&self.path, kind)?.ok_or_else(|| not_found(&format!("looked for {}", kind.places().join(", "))))
    }
}

fn find_in(folder: &Path, kind: &Kind) -> Result<Option<PathBuf>> {
    for place in kind.places() {
        let file = folder.join(place);
        if is_kept(&file)? {
            return Ok(Some(file));
        }
    }
    Ok(None)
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

/// The one of some matching ids that a name means.
pub fn only_id(name: &Text, mut matches: Vec<Text>) -> Result<Option<Text>> {
    if matches.contains(name) {
        return Ok(Some(name.clone()));
    }
    matches.sort();
    matches.dedup();
    if matches.len() > 1 {
        let some: Vec<String> = matches.iter().take(3).map(Text::to_string).collect();
        return Err(Failure::new(format!("{name} is ambiguous: it fits ids such as {}", some.join(", "))));
    }
    Ok(matches.pop())
}
