//! Why a request to the server failed, and whether another try may help.

use std::io;
use std::path::Path;
use std::time::Duration;

use runcore::{Error, ErrorCode};
use tokio_postgres::error::SqlState;

pub(crate) type Attempt<T> = Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The server is away, or the connection broke. A write may or may not have been stored.
    Lost,
    /// Another session kept a lock for too long.
    Locked,
    /// This role or server may only read.
    ReadOnly,
    /// The server said no, and would again.
    Refused,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: Kind,
    pub words: String,
}

impl Failure {
    pub fn refused(words: impl Into<String>) -> Self {
        Self { kind: Kind::Refused, words: words.into() }
    }

    pub fn silence(waited: Duration) -> Self {
        Self { kind: Kind::Lost, words: format!("timed out: the server did not answer within {} s", waited.as_secs()) }
    }

    pub fn stalled() -> Self {
        Self { kind: Kind::Lost, words: "timed out behind an earlier write, which the server has not answered".into() }
    }

    pub fn outdated() -> Self {
        Self { kind: Kind::Lost, words: "it was restarted or restored during the request".into() }
    }

    pub fn into_error(self, action: &str, database: &str) -> Error {
        let database = Path::new(database);
        match self.kind {
            Kind::Locked => {
                Error::in_file(ErrorCode::LockTimeout, database, "another session has kept a lock too long")
            }
            Kind::Lost | Kind::ReadOnly | Kind::Refused => Error::io(action, database, io::Error::other(self.words)),
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return Self { kind: Kind::Lost, words: in_words(&error) } };
        let kind = match *refusal.code() {
            SqlState::LOCK_NOT_AVAILABLE => Kind::Locked,
            SqlState::INSUFFICIENT_PRIVILEGE | SqlState::READ_ONLY_SQL_TRANSACTION => Kind::ReadOnly,
            SqlState::ADMIN_SHUTDOWN
            | SqlState::CRASH_SHUTDOWN
            | SqlState::CANNOT_CONNECT_NOW
            | SqlState::IDLE_SESSION_TIMEOUT
            | SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT
            | SqlState::QUERY_CANCELED
            | SqlState::TOO_MANY_CONNECTIONS
            | SqlState::T_R_DEADLOCK_DETECTED
            | SqlState::T_R_SERIALIZATION_FAILURE => Kind::Lost,
            ref code if code.code().starts_with("08") => Kind::Lost,
            _ => Kind::Refused,
        };
        Self { kind, words: refusal.message().to_owned() }
    }
}

/// The driver's own message says little without those of its sources.
pub(crate) fn in_words(error: &tokio_postgres::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
