//! Opening records that exist, wherever they are.

mod files;
mod home;
mod names;

pub use home::{HOME_VARIABLE, Home, PathOperand, RUN_VARIABLE, enclosing_run};
pub use names::{find_id, only_id, unknown_run};

use std::path::PathBuf;

use runcore_host::{EventLog, History, LEDGER_FILE, LOG_FILE, Ledger, Recorder, Registry, Text};

use crate::exit::Result;
use files::{Files, INDEX, LEDGER, LOG};

pub enum Records {
    Files(Files),
    Database { url: PathBuf, visitor: Recorder },
}

impl Records {
    pub fn log(&self) -> Result<EventLog> {
        match self {
            Self::Files(files) => Ok(EventLog::new(files.locate(&LOG)?, Default::default())?),
            Self::Database { visitor, .. } => Ok(visitor.log().clone()),
        }
    }

    pub fn history(&self) -> Result<History> {
        match self {
            Self::Files(files) => Ok(History::new(files.locate(&LOG)?)?),
            Self::Database { visitor, .. } => Ok(visitor.history().clone()),
        }
    }

    pub fn ledger(&self) -> Result<Ledger> {
        match self {
            Self::Files(files) => ledger_in(files.locate(&LEDGER)?),
            Self::Database { visitor, .. } => Ok(visitor.ledger().clone()),
        }
    }

    /// The registry, and the ledger that goes with it, which need not exist.
    pub fn registry_and_ledger(&self) -> Result<(Registry, Ledger)> {
        match self {
            Self::Files(files) => {
                let index = files.locate(&INDEX)?;
                Ok((Registry::of_file(&index)?, ledger_in(index.with_file_name(LEDGER_FILE))?))
            }
            Self::Database { visitor, .. } => Ok((visitor.registry().clone(), visitor.ledger().clone())),
        }
    }

    /// The history and the ledger. One that is missing is empty.
    pub fn history_and_ledger(&self) -> Result<(History, Ledger)> {
        match self {
            Self::Files(files) => Ok((History::new(files.place_of(&LOG)?)?, ledger_in(files.place_of(&LEDGER)?)?)),
            Self::Database { .. } => Ok((self.history()?, self.ledger()?)),
        }
    }

    /// Those of the two that there are, which is at least one.
    pub fn history_or_ledger(&self) -> Result<(Option<History>, Option<Ledger>)> {
        let Self::Files(files) = self else { return Ok((Some(self.history()?), Some(self.ledger()?))) };
        match (files.locate_if_present(&LOG)?, files.locate_if_present(&LEDGER)?) {
            (None, None) => Err(files.not_found("records", &format!("looked for {LOG_FILE} and {LEDGER_FILE}"))),
            (log, ledger) => Ok((log.map(History::new).transpose()?, ledger.map(ledger_in).transpose()?)),
        }
    }

    /// A recorder that only reads.
    pub fn visitor(&self) -> Result<Recorder> {
        match self {
            Self::Files(files) => Ok(Recorder::visit(files.recorder_folder()?, Default::default())?),
            Self::Database { visitor, .. } => Ok(visitor.clone()),
        }
    }

    /// A recorder that writes, and that first ends the runs of dead owners.
    pub fn writer(&self) -> Result<Recorder> {
        match self {
            Self::Files(files) => Ok(Recorder::open(files.recorder_folder()?, Default::default())?),
            Self::Database { url, .. } => Ok(Recorder::open(url, Default::default())?),
        }
    }

    /// A registry that can leave a request for a run's owner, or end the run of one who has died.
    pub fn writing_registry(&self) -> Result<Registry> {
        match self {
            Self::Files(files) => Ok(Registry::of_file(&files.locate(&INDEX)?)?),
            Self::Database { .. } => Ok(self.writer()?.registry().clone()),
        }
    }

    /// The id of the run that a user names, who wants to wait for it or cancel it.
    pub fn registered_id(&self, name: &Text) -> Result<Text> {
        let id = match self {
            Self::Files(files) => {
                let index = files.locate(&INDEX)?;
                find_id(name, &Registry::of_file(&index)?, &History::new(index.with_file_name(LOG_FILE))?)?
            }
            Self::Database { visitor, .. } => find_id(name, visitor.registry(), visitor.history())?,
        };
        id.ok_or_else(|| unknown_run(name))
    }

    /// The same for a run whose spend is wanted, if the records beside the ledger know it.
    pub fn id_beside_ledger(&self, name: &Text) -> Result<Option<Text>> {
        let visitor = match self {
            Self::Files(files) => Recorder::visit(files.locate(&LEDGER)?.with_file_name("."), Default::default())?,
            Self::Database { visitor, .. } => visitor.clone(),
        };
        find_id(name, visitor.registry(), visitor.history())
    }
}

fn ledger_in(file: PathBuf) -> Result<Ledger> {
    Ok(Ledger::new(file, Default::default())?)
}
