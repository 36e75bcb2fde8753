//! Finding the files that a user means by a path.

use std::path::{Path, PathBuf};
use std::{fs, io};

use runcore_host::{EventLog, INDEX_FILE, LEDGER_FILE, LOG_FILE, log};

use crate::dialect;
use crate::exit::{Failure, Result};

/// One of the files of a folder of records.
pub struct Kind {
    description: &'static str,
    name: &'static str,
    other_folders: &'static [&'static str],
}

pub const LOG: Kind = Kind { description: "an event log", name: LOG_FILE, other_folders: dialect::LOG_FOLDERS };
pub const LEDGER: Kind =
    Kind { description: "a spend ledger", name: LEDGER_FILE, other_folders: dialect::LEDGER_FOLDERS };
pub const INDEX: Kind = Kind { description: "a run index", name: INDEX_FILE, other_folders: dialect::INDEX_FOLDERS };

impl Kind {
    /// Where in a folder it may be.
    fn places(&self) -> Vec<String> {
        let elsewhere = self.other_folders.iter().map(|folder| format!("{folder}/{}", self.name));
        std::iter::once(self.name.to_owned()).chain(elsewhere).collect()
    }
}

/// A folder of records, or one file of any name.
pub struct Files {
    path: PathBuf,
}

impl Files {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// The file that the path names, or the one of this kind in the folder that it names.
    pub fn locate(&self, kind: &Kind) -> Result<PathBuf> {
        if !self.path.is_dir() {
            return self.single_file(kind.description);
        }
        find_in(&self.path, kind)?
            .ok_or_else(|| self.not_found(kind.description, &format!("looked for {}", kind.places().join(", "))))
    }

    /// The same, but a single file must look like one of this kind, and a folder need not have one.
    pub fn locate_if_present(&self, kind: &Kind) -> Result<Option<PathBuf>> {
        if self.path.is_dir() {
            return find_in(&self.path, kind);
        }
        let file = self.single_file("records")?;
        Ok((kind_of(&file)?.name == kind.name).then_some(file))
    }

    /// Where the file of this kind is or would be, in the folder that the path names or is one of the files of.
    pub fn place_of(&self, kind: &Kind) -> Result<PathBuf> {
        if self.path.is_dir() {
            return Ok(find_in(&self.path, kind)?.unwrap_or_else(|| self.path.join(kind.name)));
        }
        let file = self.single_file("records")?;
        Ok(if kind_of(&file)?.name == kind.name { file } else { file.with_file_name(kind.name) })
    }

    /// The folder with a Recorder's log, or at least a registry's index.
    pub fn recorder_folder(&self) -> Result<PathBuf> {
        let file = self.locate(&LOG).or_else(|no_log| self.locate(&INDEX).map_err(|_| no_log))?;
        if usual_kind(&file).is_none() {
            return Err(self.not_found("records", "this command needs a folder"));
        }
        Ok(file.with_file_name("."))
    }

    fn single_file(&self, wanted: &str) -> Result<PathBuf> {
        if is_kept(&self.path)? { Ok(self.path.clone()) } else { Err(self.not_found(wanted, "no such file or folder")) }
    }

    pub fn not_found(&self, wanted: &str, cause: &str) -> Failure {
        Failure::new(format!("cannot find {wanted} in {}: {cause}", self.path.display()))
    }
}

fn usual_kind(file: &Path) -> Option<Kind> {
    [LOG, LEDGER, INDEX].into_iter().find(|kind| file.ends_with(kind.name))
}

/// Under another name, a log is told from a ledger by its last line, since only an event has a type.
fn kind_of(file: &Path) -> Result<Kind> {
    if let Some(kind) = usual_kind(file) {
        return Ok(kind);
    }
    let last = EventLog::new(file, Default::default())?.read(&log::Query { last: Some(1), ..Default::default() })?;
    Ok(if last.events.iter().any(|event| event.kind().is_some()) { LOG } else { LEDGER })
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
