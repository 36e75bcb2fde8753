//! Records in PostgreSQL. The crate `runcore-postgres` talks to the server, and this puts it behind the seam.

mod index_store;
mod lines;
mod runs;

use std::sync::Arc;

use runcore::Result;
use runcore_postgres::{Access, Database, Options, Stream};

use super::{Backend, Connecting, Lines, RunStore};
use lines::DatabaseLines;
use runs::DatabaseRuns;

/// The records in one database. A clone shares its connections.
#[derive(Clone, Debug)]
pub struct Postgres {
    database: Arc<Database>,
    queues_appends: bool,
}

impl Postgres {
    /// Connects to the database that a URL names.
    pub fn open(url: &str, connecting: Connecting) -> Result<Self> {
        let Connecting { only_reads, grace, queues_appends } = connecting;
        let access = if only_reads { Access::Visit } else { Access::Write };
        Ok(Self { database: Arc::new(Database::open(url, Options { access, grace })?), queues_appends })
    }

    fn lines(&self, stream: Stream) -> Arc<dyn Lines> {
        Arc::new(DatabaseLines { database: Arc::clone(&self.database), stream, queues_appends: self.queues_appends })
    }
}

impl Backend for Postgres {
    fn log(&self) -> Arc<dyn Lines> {
        self.lines(Stream::Log)
    }

    fn ledger(&self) -> Arc<dyn Lines> {
        self.lines(Stream::Ledger)
    }

    fn runs(&self) -> Arc<dyn RunStore> {
        Arc::new(DatabaseRuns::new(Arc::clone(&self.database)))
    }
}
