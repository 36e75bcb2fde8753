//! The run index, as a row for each run. A handle keeps a copy, and fetches and writes only the rows that change.

use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use runcore::hash::Digest;
use runcore::json::{Object, ToJson, Value};
use runcore::registry::{Index, Row};
use runcore::{Error, ErrorCode, Result};

use crate::connection::{ANSWER_TIME, Parameters, time_for};
use crate::failure::{Attempt, Failure, Kind};
use crate::lines::{FLUSH, Head, Look, Stream};
use crate::pool::{Lease, Retries};
use crate::queue::{Receipt, Receipts, chunks_of};
use crate::session::Topic;
use crate::{Database, locked};

/// What has changed since a version, the end of the log that goes with it, and which owners are connected.
const CHANGES: &str = "
    SELECT runs.version, runs.frame, since.version = 0 AS is_whole, changed.ids, changed.jsons,
           pg_relation_filenode(log.tableoid) AS tables, log.generation, log.length,
           ARRAY(SELECT name FROM runcore.owners WHERE $2 AND runcore.is_connected(name)) AS connected
    FROM runcore.run_index AS runs, runcore.streams AS log,
    LATERAL (SELECT CASE WHEN $1::bigint BETWEEN runs.forgotten_version AND runs.version THEN $1 ELSE 0 END
             AS version) AS since,
    LATERAL (SELECT coalesce(array_agg(id), '{}') AS ids, coalesce(array_agg(json), '{}') AS jsons
             FROM runcore.run_rows WHERE version > since.version) AS changed
    WHERE log.name = 'log'";

const LOCK: &str = "SELECT runcore.lock_runs()";
const STORE: &str = "SELECT runcore.store_runs($1, $2, $3, $4, $5, $6, $7)";

/// What an update is to store.
#[derive(Debug)]
pub struct RunsEdit {
    /// Whether the changes to the index count.
    pub saves_index: bool,
    /// Lines that are added to the log in the same transaction.
    pub lines: Vec<u8>,
}

/// The index at one version.
#[derive(Clone, Default)]
struct Revision {
    index: Arc<Index>,
    version: i64,
    /// A version's number may be used again in a later [epoch](Database::epoch).
    epoch: u64,
}

/// What came with the lock, and spares the thread that holds it further round trips.
pub(crate) struct Section {
    thread: ThreadId,
    /// With the lines that are not on disk yet. If a crash takes them back, it ends this transaction too.
    pub log: Head,
    pub connected_owners: Vec<String>,
}

#[derive(Default)]
pub(crate) struct RunsState {
    latest: Mutex<Revision>,
    section: Mutex<Option<Section>>,
    /// One for each update that has been under way at the same time.
    spare_receipts: Mutex<Vec<Receipts>>,
}

impl RunsState {
    /// Looks at the exclusive section, if this thread is in it.
    pub fn in_section<T>(&self, look: impl FnOnce(&Section) -> T) -> Option<T> {
        locked(&self.section).as_ref().filter(|section| section.thread == std::thread::current().id()).map(look)
    }

    pub fn clear(&self) {
        *locked(&self.latest) = Revision::default();
    }

    fn remember(&self, revision: &Revision) {
        let mut latest = locked(&self.latest);
        if (latest.epoch, latest.version) < (revision.epoch, revision.version) {
            *latest = revision.clone();
        }
    }
}

/// Ends this thread's [`Section`], also in a panic.
struct SectionGuard<'a>(&'a RunsState);

impl Drop for SectionGuard<'_> {
    fn drop(&mut self) {
        locked(&self.0.section).take_if(|section| section.thread == std::thread::current().id());
    }
}

impl Revision {
    /// The revision that a row of [`CHANGES`] leads to.
    fn with(self, changes: &tokio_postgres::Row) -> Attempt<Self> {
        let version = changes.get("version");
        if version == self.version {
            return Ok(self);
        }
        let damaged = || Failure::refused("the table runcore.run_rows or runcore.run_index has been damaged");
        let mut index = if changes.get("is_whole") { Index::default() } else { Arc::unwrap_or_clone(self.index) };
        index.other = parse_frame(changes.get("frame")).ok_or_else(damaged)?;
        let ids: Vec<&[u8]> = changes.get("ids");
        let jsons: Vec<Option<&[u8]>> = changes.get("jsons");
        for (id, json) in ids.into_iter().zip(jsons) {
            match json {
                Some(json) => index.put(Row::from_json(json).ok_or_else(damaged)?),
                None => index.remove(id),
            }
        }
        index.sort();
        Ok(Self { index: Arc::new(index), version, ..self })
    }
}

fn parse_frame(frame: &[u8]) -> Option<Object> {
    match Value::parse(frame)? {
        Value::Object(keys) => Some(keys),
        _ => None,
    }
}

/// What one update writes.
struct Difference<'a> {
    frame: Vec<u8>,
    ids: Vec<&'a [u8]>,
    /// `None` removes the row.
    jsons: Vec<Option<Vec<u8>>>,
    lines: &'a [u8],
    topics: Vec<&'static str>,
}

impl<'a> Difference<'a> {
    fn new(before: &'a Index, after: &'a Index, lines: &'a [u8]) -> Self {
        let mut ids = Vec::new();
        let mut jsons = Vec::new();
        let mut has_request = false;
        for row in after.changed_since(before) {
            ids.push(&row.id[..]);
            jsons.push(Some(row.to_json_bytes()));
            has_request |= row.is_running() && row.cancel_requested_at().is_some();
        }
        for id in after.removed_since(before) {
            ids.push(&id[..]);
            jsons.push(None);
        }
        let mut topics = vec![Topic::Runs.name()];
        topics.extend(has_request.then_some(Topic::Requests.name()));
        topics.extend((!lines.is_empty()).then_some(Topic::Log.name()));
        Self { frame: after.other.to_json_bytes(), ids, jsons, lines, topics }
    }

    /// Writes it, commits and flushes, in one round trip.
    async fn commit(&self, connection: &Lease<'_>, receipt: Receipt) -> Attempt<()> {
        let keys = Vec::from_iter(self.ids.iter().map(|id| Digest::of(id).short().cast_signed()));
        let chunks = chunks_of(self.lines);
        let time = time_for(self.lines.len() + self.jsons.iter().flatten().map(Vec::len).sum::<usize>());
        let Receipt { writer, number } = receipt;
        connection.prepare_all(&[STORE, "COMMIT", FLUSH]).await?;
        tokio::try_join!(
            biased;
            async {
                let parameters: Parameters =
                    &[&self.frame, &keys, &self.ids, &self.jsons, &chunks, &writer, &number];
                connection.query_within(time, STORE, parameters).await
            },
            connection.query_within(time, "COMMIT", &[]),
            async { connection.query_within(time, FLUSH, &[&Stream::Log.name(), &self.topics]).await },
        )?;
        Ok(())
    }
}

impl Database {
    /// The run index. This takes no lock.
    pub fn read_runs(&self) -> Result<Arc<Index>> {
        self.call("read", async {
            let mut retries = self.shared.pool.retries();
            loop {
                match self.fetch_runs().await {
                    Ok(revision) => return Ok(revision.index),
                    Err(failure) => retries.after(failure).await?,
                }
            }
        })
    }

    async fn fetch_runs(&self) -> Attempt<Revision> {
        let connection = self.shared.pool.lease().await?;
        let known = self.known_revision();
        let rows = connection.query(CHANGES, &[&known.version, &false]).await?;
        connection.release();
        self.catch_up(known, first(&rows)?)
    }

    /// What this handle has of the index, if that is from this epoch. The caller has a connection.
    fn known_revision(&self) -> Revision {
        let epoch = self.shared.epoch();
        let latest = locked(&self.shared.runs.latest);
        if latest.epoch == epoch { latest.clone() } else { Revision { epoch, ..Revision::default() } }
    }

    fn catch_up(&self, known: Revision, changes: &tokio_postgres::Row) -> Attempt<Revision> {
        self.shared.notice_restore(changes);
        if self.shared.epoch() != known.epoch {
            return Err(Failure::outdated());
        }
        self.shared.stream(Stream::Log).expect(Head::of(changes));
        let revision = known.with(changes)?;
        self.shared.runs.remember(&revision);
        Ok(revision)
    }

    /// Locks the run index, lets `edit` change it, and stores the change durably and once. If the connection is lost
    /// before the commit, `edit` is called again on a fresh index.
    ///
    /// # Errors
    ///
    /// `lock-timeout` after a quarter of a second, with a message that changes whenever the index does.
    pub fn update_runs(&self, edit: &mut dyn FnMut(&mut Index) -> Result<RunsEdit>) -> Result<()> {
        let worker = self.worker()?;
        let state = &self.shared.runs;
        let mut retries = self.shared.pool.retries();
        loop {
            let (connection, before, section) = match worker.block_on(self.lock_runs()) {
                Ok(locked) => locked,
                Err(failure) if failure.kind == Kind::Locked => return Err(self.lock_timeout()),
                Err(failure) => {
                    self.call("write to", retries.after(failure))?;
                    continue;
                }
            };
            *locked(&state.section) = Some(section);
            let guard = SectionGuard(state);
            let mut index = Index::clone(&before.index);
            let edited = edit(&mut index);
            drop(guard);

            let RunsEdit { saves_index, lines } = match edited {
                Ok(edit) if edit.saves_index || !edit.lines.is_empty() => edit,
                unchanged => {
                    if worker.block_on(connection.query("ROLLBACK", &[])).is_ok() {
                        connection.release();
                    }
                    return unchanged.map(drop);
                }
            };
            let after = if saves_index {
                index.sort();
                Arc::new(index)
            } else {
                Arc::clone(&before.index)
            };
            let difference = Difference::new(&before.index, &after, &lines);
            let mut receipts = locked(&state.spare_receipts).pop().unwrap_or_default();
            let stored = self.store_runs(connection, &difference, receipts.next(), &mut retries);
            if self.call("write to", stored)? {
                locked(&state.spare_receipts).push(receipts);
                state.remember(&Revision { index: after, version: before.version + 1, ..before });
                return Ok(());
            }
        }
    }

    async fn lock_runs(&self) -> Attempt<(Lease<'_>, Revision, Section)> {
        let connection = self.shared.pool.lease().await?;
        let known = self.known_revision();
        let look = Look::new(&self.shared, Stream::Log);
        connection.prepare_all(&["BEGIN", LOCK, CHANGES, Look::SQL]).await?;
        let (_, _, changes, lines) = tokio::try_join!(
            biased;
            connection.query("BEGIN", &[]),
            connection.query(LOCK, &[]),
            async { connection.query(CHANGES, &[&known.version, &true]).await },
            look.with_unflushed_lines(&connection),
        )?;
        let changes = first(&changes)?;
        let section =
            Section { thread: std::thread::current().id(), log: lines, connected_owners: changes.get("connected") };
        self.shared.stream(Stream::Log).expect(section.log);
        Ok((connection, self.catch_up(known, changes)?, section))
    }

    /// Says whether the change is stored. If not, it never will be.
    async fn store_runs(
        &self,
        connection: Lease<'_>,
        difference: &Difference<'_>,
        receipt: Receipt,
        retries: &mut Retries<'_>,
    ) -> Attempt<bool> {
        let Err(failure) = difference.commit(&connection, receipt).await else {
            connection.release();
            return Ok(true);
        };
        drop(connection);
        retries.after(failure).await?;
        // The answer is lost. A number that is still free is void from now on, so that no late arrival can take it.
        let pool = &self.shared.pool;
        let Receipt { writer, number } = receipt;
        let rows = pool.query(ANSWER_TIME, "SELECT runcore.was_stored($1, $2)", &[&writer, &number]).await?;
        let was_stored = first(&rows)?.get(0);
        if was_stored {
            pool.query(ANSWER_TIME, FLUSH, &[&Stream::Log.name(), &difference.topics]).await?;
        }
        Ok(was_stored)
    }

    fn lock_timeout(&self) -> Error {
        if let Err(error) = self.read_runs() {
            return error;
        }
        let update = locked(&self.shared.runs.latest).version + 1;
        let problem = format!("gave up waiting for its lock: it is held for update {update}");
        Error::in_file(ErrorCode::LockTimeout, self.name(), problem)
    }
}

pub(crate) fn first(rows: &[tokio_postgres::Row]) -> Attempt<&tokio_postgres::Row> {
    rows.first().ok_or_else(|| Failure::refused("a table of the schema runcore has lost its rows"))
}
