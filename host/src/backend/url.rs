//! Telling a database's URL from a path. One that is taken for a path would put its password into a folder's name.

use std::path::Path;
use std::sync::Arc;

use runcore::{Error, Result};

use super::Backend;

const SCHEMES: [&str; 2] = ["postgres:", "postgresql:"];

/// Whether a home names a database. Joining paths turns `://` into `:/`, so that counts too.
pub fn is_url(home: &Path) -> bool {
    let text = home.as_os_str().as_encoded_bytes().trim_ascii_start();
    SCHEMES.iter().any(|scheme| {
        let Some((start, rest)) = text.split_at_checked(scheme.len()) else { return false };
        start.eq_ignore_ascii_case(scheme.as_bytes()) && matches!(rest.first(), Some(b'/' | b'\\'))
    })
}

/// Refuses a home that is meant for a database, and is not a URL that runcore knows.
///
/// # Errors
///
/// It has another scheme, or it is a list of keywords such as `host=db password=secret`.
pub fn check_home(home: &Path) -> Result<()> {
    if is_url(home) {
        return Ok(());
    }
    let text = home.to_string_lossy();
    if is_keyword_list(&text) {
        return Err(Error::invalid("a database is named by a URL that starts with postgres://, not by keywords"));
    }
    // A single letter is a drive.
    if text.find("://").is_some_and(|scheme_length| scheme_length > 1) {
        return Err(Error::invalid("the URL of a database starts with postgres://"));
    }
    Ok(())
}

fn is_keyword_list(text: &str) -> bool {
    let Some((first_key, rest)) = text.split_once('=') else { return false };
    let has_another = rest.split_once([' ', '\t', '\n', ';']).is_some_and(|(_, more)| more.contains('='));
    has_another && !first_key.contains(['/', '\\'])
}

/// A home as it may be printed: a path as it is, and a URL without its password.
pub fn redacted(home: &Path) -> String {
    if !is_url(home) {
        return home.display().to_string();
    }
    #[cfg(feature = "postgres")]
    return runcore_postgres::redacted(&home.to_string_lossy());
    #[cfg(not(feature = "postgres"))]
    "postgres://…".into()
}

/// For a call that takes only a path.
pub(crate) fn refuse_url(path: &Path) -> Result<()> {
    if is_url(path) {
        return Err(Error::invalid(
            "expected a path, not a database URL; open a Recorder on the URL, and use its parts",
        ));
    }
    Ok(())
}

/// How a database is opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Connecting {
    /// Whether to leave it as it is, and fail if it has no records.
    pub only_reads: bool,
    /// See [`Options::grace`](crate::recorder::Options::grace).
    pub grace: Option<std::time::Duration>,
    /// See [`Context::queues_appends`](crate::Context::queues_appends).
    pub queues_appends: bool,
}

/// The backend that a URL names.
#[cfg(feature = "postgres")]
pub(crate) fn connect(url: &Path, connecting: Connecting) -> Result<Arc<dyn Backend>> {
    let url = url.to_str().ok_or_else(|| Error::invalid("the database URL is not UTF-8"))?;
    Ok(Arc::new(super::Postgres::open(url, connecting)?))
}

#[cfg(not(feature = "postgres"))]
pub(crate) fn connect(_url: &Path, _: Connecting) -> Result<Arc<dyn Backend>> {
    Err(Error::invalid("this build of runcore cannot open a database URL; turn on its Cargo feature `postgres`"))
}
