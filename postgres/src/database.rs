//! The handle, and what its calls share with its thread.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runcore::{Error, ErrorCode, Result};
use tokio::sync::oneshot;
use tokio_postgres::Row;

use crate::address::Address;
use crate::chunks::ChunkCache;
use crate::connection::{Instance, within};
use crate::failure::{Attempt, Failure};
use crate::lines::{Stream, StreamState};
use crate::pool::Pool;
use crate::runs::RunsState;
use crate::session::Session;
use crate::worker::Worker;
use crate::{locked, schema};

const DEFAULT_GRACE: Duration = Duration::from_secs(30);

/// How long an exit waits for the queued lines.
const LAST_MOMENT: Duration = Duration::from_secs(1);

/// How often the connections that a burst of work has left idle are closed.
const SHRINK_INTERVAL: Duration = Duration::from_secs(10);

/// What opening a database may do to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// It makes or migrates the schema.
    #[default]
    Write,
    /// It changes nothing, and fails unless the schema is there.
    Visit,
}

/// The settings of a [`Database`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// What opening it may do.
    pub access: Access,
    /// How long an owner may be without a connection before it is dead. It holds for this handle's owners, and for
    /// those that this handle judges. By default its own have 30 s, and others have what they asked for.
    pub grace: Option<Duration>,
}

/// The records in one database.
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    /// It is started when it is needed, also after `close`. A call that is under way keeps it going.
    worker: Mutex<Option<Arc<Worker>>>,
    pid: u32,
}

pub(crate) struct Shared {
    pub pool: Pool,
    pub session: Session,
    pub chunks: ChunkCache,
    pub runs: RunsState,
    pub grace: Option<Duration>,
    origin: Mutex<Origin>,
    log: StreamState,
    ledger: StreamState,
}

/// What the caches were filled from.
#[derive(Default)]
struct Origin {
    instance: Option<Instance>,
    /// The number of the file of `runcore.streams`, which a restore makes anew.
    tables: Option<u32>,
    /// See [`Database::epoch`].
    epoch: u64,
}

impl Shared {
    pub fn stream(&self, stream: Stream) -> &StreamState {
        match stream {
            Stream::Log => &self.log,
            Stream::Ledger => &self.ledger,
        }
    }

    /// The present [epoch](Database::epoch), which is a new one if the latest connection reached another instance.
    pub fn epoch(&self) -> u64 {
        let instance = self.pool.server().instance;
        let mut origin = locked(&self.origin);
        if origin.instance != instance {
            origin.instance = instance;
            self.start_epoch(&mut origin);
        }
        origin.epoch
    }

    /// Takes a row with the column `tables`, and starts a new epoch if they have been replaced.
    pub fn notice_restore(&self, row: &Row) {
        let tables = row.get("tables");
        let mut origin = locked(&self.origin);
        if origin.tables.replace(tables).is_some_and(|earlier| earlier != tables) {
            self.start_epoch(&mut origin);
        }
    }

    fn start_epoch(&self, origin: &mut Origin) {
        origin.epoch += 1;
        self.chunks.clear();
        self.log.forget();
        self.ledger.forget();
    }

    async fn store_queues(&self) -> Attempt<()> {
        let (log, ledger) = tokio::join!(self.log.queue.store_all(self), self.ledger.queue.store_all(self));
        log.and(ledger)
    }

    /// The life of the handle's thread.
    async fn serve(self: Arc<Self>, stopped: oneshot::Receiver<()>) {
        let shrink = async {
            loop {
                tokio::time::sleep(SHRINK_INTERVAL).await;
                self.pool.shrink_to(1);
            }
        };
        tokio::select! {
            _ = stopped => {}
            () = self.session.keep(&self.pool) => {}
            () = shrink => {}
        }
        let _ = self.store_queues().await;
    }
}

impl Database {
    /// Connects. It does not try again, so that a wrong URL or an absent server is reported at once.
    ///
    /// # Errors
    ///
    /// The URL is wrong, the server cannot be reached or refuses the role, a pooler does not keep sessions, or the
    /// schema is from a newer version.
    pub fn open(url: &str, options: Options) -> Result<Self> {
        let shared = Shared {
            pool: Pool::new(Address::parse(url)?)?,
            session: Session::new(options.grace.unwrap_or(DEFAULT_GRACE)),
            chunks: ChunkCache::default(),
            runs: RunsState::default(),
            grace: options.grace,
            origin: Mutex::default(),
            log: StreamState::new(Stream::Log),
            ledger: StreamState::new(Stream::Ledger),
        };
        let database = Self { shared: Arc::new(shared), worker: Mutex::default(), pid: std::process::id() };
        let pool = &database.shared.pool;
        database.call("open", async {
            pool.start().await?;
            let connection = pool.lease().await?;
            schema::prepare(&connection, options.access).await?;
            connection.release();
            Ok(())
        })?;
        Ok(database)
    }

    /// Its URL, without the password.
    pub fn name(&self) -> &Path {
        Path::new(&self.shared.pool.address.name)
    }

    /// A number that changes when stored lines may have been taken back, so that others can get their offsets. A crash,
    /// a standby that takes over and a restored backup can each do that.
    pub fn epoch(&self) -> Result<u64> {
        self.check_process()?;
        Ok(self.shared.epoch())
    }

    /// Frees its connections, its thread and its caches. A later call starts them again.
    pub fn close(&self) {
        if !self.is_inherited() {
            self.shared.pool.shrink_to(0);
            self.shared.chunks.clear();
            self.shared.runs.clear();
            locked(&self.worker).take();
        }
    }

    /// For a process that is exiting. It gives the queued lines a moment to be stored, and then makes every call fail,
    /// so that no thread keeps the process waiting for a server that is away.
    pub fn abandon(&self) {
        if self.is_inherited() {
            return;
        }
        let Some(worker) = locked(&self.worker).clone() else { return };
        let _ = worker.block_on(within(LAST_MOMENT, self.shared.store_queues()));
        worker.abandon();
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Every call passes this before it takes a mutex, which in a forked child a vanished thread may hold.
    pub(crate) fn check_process(&self) -> Result<()> {
        if self.is_inherited() {
            let problem = "this connection belongs to the process that this one forked from";
            return Err(Error::in_file(ErrorCode::Closed, self.name(), problem));
        }
        Ok(())
    }

    pub(crate) fn worker(&self) -> Result<Arc<Worker>> {
        self.check_process()?;
        let mut worker = locked(&self.worker);
        if let Some(worker) = &*worker {
            return Ok(Arc::clone(worker));
        }
        let shared = Arc::clone(&self.shared);
        let started = Worker::start(move |stopped| shared.serve(stopped));
        let started = started.map_err(|cause| Error::io("start a thread for", self.name(), cause))?;
        Ok(Arc::clone(worker.insert(Arc::new(started))))
    }

    /// Waits for a request. A failure is worded as `cannot ACTION URL: cause`.
    pub(crate) fn call<T>(&self, action: &str, request: impl Future<Output = Attempt<T>>) -> Result<T> {
        self.worker()?.block_on(request).map_err(|failure| self.error(action, failure))
    }

    pub(crate) fn error(&self, action: &str, failure: Failure) -> Error {
        failure.into_error(action, &self.shared.pool.address.name)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A child shares the parent's sockets and event queue, and must not touch them.
        if self.is_inherited() {
            std::mem::forget(Arc::clone(&self.shared));
            std::mem::forget(std::mem::take(&mut self.worker));
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Database").field(&self.name()).finish()
    }
}
