//! Where a user says that the records are.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clap::Args;
use runcore_host::backend::{check_home, is_url};
use runcore_host::{INDEX_FILE, LEDGER_FILE, LOG_FILE, Recorder, Text};

use super::{Files, Records};
use crate::exit::Result;

pub const HOME_VARIABLE: &str = "RUNCORE_HOME";
pub const RUN_VARIABLE: &str = "RUNCORE_RUN_ID";

#[derive(Args)]
pub struct PathOperand {
    /// The records: a folder, one of its files, or a postgres:// URL [default: RUNCORE_HOME, or the current folder]
    path: Option<PathBuf>,
}

impl PathOperand {
    pub fn home(&self) -> Result<Home> {
        Home::new(self.path.as_deref())
    }

    pub fn records(&self) -> Result<Records> {
        let Home(path) = self.home()?;
        if !is_url(&path) {
            return Ok(Records::Files(Files::new(path)));
        }
        Ok(Records::Database { visitor: Recorder::visit(&path, Default::default())?, url: path })
    }
}

/// A path, or the URL of a database.
pub struct Home(PathBuf);

impl Home {
    pub fn new(given: Option<&Path>) -> Result<Self> {
        let path = given.map_or_else(default_home, Path::to_owned);
        check_home(&path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether a file is there, and is the one that this path names or has the name of a record file or its archive.
    pub fn may_keep_records_in(&self, file: &Path) -> bool {
        let Ok(file) = fs::canonicalize(file) else { return false };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_page = name.ends_with(".html");
        let has_usual_name = [LOG_FILE, LEDGER_FILE, INDEX_FILE].iter().any(|usual| name.starts_with(usual));
        (has_usual_name && !is_page) || fs::canonicalize(&self.0).is_ok_and(|named| named == file)
    }

    /// Its name for a process that may change its folder.
    pub fn absolute(&self) -> io::Result<PathBuf> {
        if is_url(&self.0) { Ok(self.0.clone()) } else { std::path::absolute(&self.0) }
    }

    /// Opens the records to write, and makes them if there are none.
    pub fn open(&self) -> Result<Recorder> {
        Ok(Recorder::open(&self.0, Default::default())?)
    }
}

fn default_home() -> PathBuf {
    env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()).map_or_else(|| ".".into(), PathBuf::from)
}

/// The run of the `exec` that this process descends from.
pub fn enclosing_run() -> Option<Text> {
    env::var(RUN_VARIABLE).ok().filter(|id| !id.is_empty()).map(Text::from)
}
