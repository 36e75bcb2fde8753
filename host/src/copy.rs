//! Copying records from one home to another: into a database, or out of one as a backup.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use runcore::registry::Index;
use runcore::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Durability, Lines, RunStore, Save, Segment, Stream, is_url, redacted};
use crate::index::Effort;
use crate::recorder::{Role, backend_of};
use crate::scan::Driver;
use crate::{Context, History, INDEX_FILE, LEDGER_FILE, LOG_FILE, Ledger};

/// How much is read and written at a time.
const PIECE_BYTES: u64 = 1 << 20;

/// How far a [`copy`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CopyProgress {
    /// How many bytes of the log and the ledger are in the destination.
    pub done_bytes: u64,
    /// How many there are.
    pub total_bytes: u64,
}

/// What the destination of a [`copy`] has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Copied {
    /// The size of the log.
    pub log_bytes: u64,
    /// The size of the ledger.
    pub ledger_bytes: u64,
    /// How many rows the run index has. The log has the older runs.
    pub runs: u64,
}

runcore::prints_as_serialized!(Copied);

/// Copies the log, the ledger and the run index. Each home is a folder or a database URL.
///
/// The source is only read, and its writers may go on working. The destination must be empty, or be an earlier copy
/// that nobody has written to, so that a copy that was interrupted or is out of date can be brought up to date.
///
/// # Errors
///
/// The source has no records, the destination has records of its own, or either cannot be reached.
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>, mut progress: impl FnMut(CopyProgress)) -> Result<Copied> {
    let from = from.as_ref();
    let to = to.as_ref();
    let context = Context::default();
    let source = backend_of(from, &Default::default(), &context, Role::Visitor)?;
    // In this order, the log has every run of the index, and the ledger has every call of the runs that have ended.
    let index = source.runs().read()?;
    let mut log = Pieces::of(source.log(), &context)?;
    let mut ledger = Pieces::of(source.ledger(), &context)?;
    if log.is_missing && ledger.is_missing && index.rows().next().is_none() {
        return Err(Error::invalid(format!("from: there are no records in {}", redacted(from))));
    }

    let is_new = !to.exists();
    let destination = backend_of(to, &Default::default(), &context, Role::Keeper)?;
    let total_bytes = log.bytes_left() + ledger.bytes_left();
    let is_earlier_copy = !destination.runs().has_owners()
        && has_only_runs_of(&*destination, &index)?
        && log.skip_what_is_in(Pieces::of(destination.log(), &context)?)?
        && ledger.skip_what_is_in(Pieces::of(destination.ledger(), &context)?)?;
    if !is_earlier_copy {
        let problem = format!("to: {} has records of its own; copy to an empty folder or database", redacted(to));
        return Err(Error::invalid(problem));
    }

    if !is_url(from) && !is_url(to) {
        if !to.join(INDEX_FILE).exists() {
            store_index(&*destination.runs(), &Index::default())?;
        }
        for name in [LOG_FILE, LEDGER_FILE, INDEX_FILE].into_iter().chain(is_new.then_some(".")) {
            keep_as_private(&from.join(name), &to.join(name))?;
        }
    }

    let left_in_log = log.bytes_left();
    let mut report = |left: u64| progress(CopyProgress { done_bytes: total_bytes - left, total_bytes });
    let ledger_bytes = ledger.append_to(&*destination.ledger(), &mut |left| report(left + left_in_log))?;
    let log_bytes = log.append_to(&*destination.log(), &mut report)?;
    store_index(&*destination.runs(), &index)?;
    build_side_indexes(&*destination, &context)?;
    Ok(Copied { log_bytes, ledger_bytes, runs: index.rows().count() as u64 })
}

/// Whether the source has every plain run of the destination. Recorded runs are compared by way of the logs.
fn has_only_runs_of(destination: &dyn Backend, index: &Index) -> Result<bool> {
    Ok(destination.runs().read()?.rows().all(|row| row.is_recorded() || index.get(&row.id).is_some()))
}

fn store_index(store: &dyn RunStore, index: &Index) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(10);
    store.update(PATIENCE, &mut |stored| {
        stored.clone_from(index);
        Ok(Save::Durably.into())
    })
}

/// Takes from a copy the permissions that others lack for its original, if there is one.
#[cfg(unix)]
fn keep_as_private(original: &Path, copy: &Path) -> Result<()> {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    const OWNERS_OWN: u32 = 0o7700;
    let Ok(allowed) = fs::metadata(original).map(|original| original.mode() | OWNERS_OWN) else { return Ok(()) };
    let restrict = || {
        let mode = fs::metadata(copy)?.mode() & 0o7777;
        if mode & allowed == mode { Ok(()) } else { fs::set_permissions(copy, Permissions::from_mode(mode & allowed)) }
    };
    restrict().map_err(|cause| Error::io("set the mode of", copy, cause))
}

#[cfg(not(unix))]
fn keep_as_private(_original: &Path, _copy: &Path) -> Result<()> {
    Ok(())
}

/// Without them, every query would read all of the records until a Recorder opens them.
fn build_side_indexes(backend: &dyn Backend, context: &Context) -> Result<()> {
    let stream = |lines| Stream::new(lines, Driver::new(context.clone()));
    let history = History::on(stream(backend.log()));
    history.keep_index(Effort::Thorough);
    Ledger::on(stream(backend.ledger()), Some(history), Default::default())?.keep_index(Effort::Thorough);
    Ok(())
}

/// The bytes of a log or ledger and its archives, as whole lines.
struct Pieces {
    /// What is left of each segment, the next one last.
    segments: Vec<Segment>,
    /// What has been read and not yet taken.
    piece: Vec<u8>,
    taken_bytes: u64,
    is_missing: bool,
}

impl Pieces {
    fn of(lines: Arc<dyn Lines>, context: &Context) -> Result<Self> {
        let stream = Stream::new(lines, Driver::new(context.clone()));
        let newest = stream.lines.newest()?;
        let mut segments = stream.oldest_first(newest.as_ref())?;
        segments.reverse();
        for segment in &segments {
            if segment.is_unread_archive()? {
                let path = segment.path().unwrap_or(Path::new("an archive"));
                return Err(Error::in_file(ErrorCode::Encoding, path, "it cannot be read, so a copy would lack it"));
            }
        }
        Ok(Self { segments, piece: Vec::new(), taken_bytes: 0, is_missing: newest.is_none() })
    }

    fn bytes_left(&self) -> u64 {
        self.segments.iter().map(|segment| segment.end - segment.start).sum()
    }

    /// Reads on if nothing is waiting, and says whether there is anything to take.
    fn fill(&mut self) -> Result<bool> {
        while self.piece.is_empty() {
            let Some(segment) = self.segments.pop() else { return Ok(false) };
            if segment.is_empty() {
                segment.release();
                continue;
            }
            let end = segment.next_line_start(segment.start + PIECE_BYTES)?;
            self.piece.resize((end - segment.start) as usize, 0);
            segment.read(&mut self.piece, segment.start)?;
            if !self.piece.ends_with(b"\n") {
                self.piece.push(b'\n');
            }
            self.segments.push(segment.part(end..segment.end));
        }
        Ok(true)
    }

    fn take(&mut self, length: usize) {
        self.piece.drain(..length);
        self.taken_bytes += length as u64;
    }

    /// Says whether the other's bytes are the first of these, and moves past them.
    fn skip_what_is_in(&mut self, mut other: Self) -> Result<bool> {
        while other.fill()? {
            if !self.fill()? {
                return Ok(false);
            }
            let length = self.piece.len().min(other.piece.len());
            if self.piece[..length] != other.piece[..length] {
                return Ok(false);
            }
            self.take(length);
            other.take(length);
        }
        Ok(true)
    }

    /// Appends the rest, and gives the size of the whole. `report` is told how many bytes are left.
    fn append_to(&mut self, destination: &dyn Lines, report: &mut dyn FnMut(u64)) -> Result<u64> {
        while self.fill()? {
            destination.append(&self.piece, Durability::Crash)?;
            self.take(self.piece.len());
            report(self.bytes_left());
        }
        destination.sync()?;
        Ok(self.taken_bytes)
    }
}
