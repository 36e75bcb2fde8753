//! The connections of one handle, and trying again when one is lost.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Duration;

use runcore::Result;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use tokio_postgres::Row;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::Address;
use crate::connection::{Connection, Instance, News, Parameters, within};
use crate::failure::{Attempt, Failure, Kind};
use crate::locked;

/// Up to four may be held for long: for the runs, for each side index and for a rewrite.
const MOST_CONNECTIONS: usize = 6;

/// How long a call goes on trying to reach a server that is away.
const PATIENCE: Duration = Duration::from_secs(20);

/// For this long after a call has given up, others have only this much patience.
/// A query is many requests, which would each wait.
const RESIGNATION: Duration = Duration::from_secs(1);

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Pool {
    pub address: Address,
    tls: MakeRustlsConnect,
    /// The latest to be used is last.
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
    server: Mutex<Server>,
}

/// What this handle has seen of the server's health.
#[derive(Clone, Copy, Default)]
pub(crate) struct Server {
    /// What the latest connection reached.
    pub instance: Option<Instance>,
    /// When an attempt to connect last failed.
    pub missed_at: Option<Instant>,
    gave_up_at: Option<Instant>,
}

/// A connection in use. It is closed when it is dropped, unless it is released.
pub(crate) struct Lease<'a> {
    pool: &'a Pool,
    connection: Connection,
    _permit: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(address: Address) -> Result<Self> {
        let tls = address.tls.connector()?;
        let permits = Semaphore::new(MOST_CONNECTIONS);
        Ok(Self { address, tls, idle: Mutex::default(), permits, server: Mutex::default() })
    }

    pub fn server(&self) -> Server {
        *locked(&self.server)
    }

    /// Makes the first two connections, and with them makes sure that a connection keeps its session.
    pub async fn start(&self) -> Attempt<()> {
        let open = || Connection::open(&self.address, &self.tls, |_| {});
        let (first, second) = tokio::try_join!(open(), open())?;
        if !keep_their_sessions(&first, &second).await? {
            return Err(Failure::refused(
                "a pooler in front of the server does not keep a connection on one session, which runcore's locks \
                 need; connect directly, or set the pooler to session mode",
            ));
        }
        tokio::try_join!(self.configure(&first), self.configure(&second))?;
        locked(&self.idle).extend([first, second]);
        Ok(())
    }

    /// A connection outside the pool.
    pub async fn connect(&self, report: impl Fn(News) + Send + 'static) -> Attempt<Connection> {
        let opened = Connection::open(&self.address, &self.tls, report).await;
        let connection = opened.inspect_err(|_| locked(&self.server).missed_at = Some(Instant::now()))?;
        self.configure(&connection).await?;
        Ok(connection)
    }

    async fn configure(&self, connection: &Connection) -> Attempt<()> {
        let instance = connection.configure().await?;
        locked(&self.server).instance = Some(instance);
        Ok(())
    }

    pub async fn lease(&self) -> Attempt<Lease<'_>> {
        let permit = async { self.permits.acquire().await.map_err(|_| Failure::refused("the pool is closed")) };
        let permit = within(PATIENCE, permit).await?;
        let connection = match self.take_idle() {
            Some(connection) => connection,
            None => self.connect(|_| {}).await?,
        };
        Ok(Lease { pool: self, connection, _permit: permit })
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = locked(&self.idle);
        idle.retain(|connection| !connection.is_closed());
        idle.pop()
    }

    /// Closes all but this many of the idle connections.
    pub fn shrink_to(&self, count: usize) {
        let mut idle = locked(&self.idle);
        let surplus = idle.len().saturating_sub(count);
        idle.drain(..surplus);
    }

    /// Starts the tries of one call.
    pub fn retries(&self) -> Retries<'_> {
        let is_resigned = self.server().gave_up_at.is_some_and(|time| time.elapsed() < RESIGNATION);
        let patience = if is_resigned { RESIGNATION } else { PATIENCE };
        Retries { pool: self, deadline: Instant::now() + patience, pause: FIRST_PAUSE }
    }

    /// Runs a statement that it is safe to repeat.
    pub async fn query(&self, time: Duration, sql: &'static str, parameters: Parameters<'_>) -> Attempt<Vec<Row>> {
        let mut retries = self.retries();
        loop {
            match self.query_once(time, sql, parameters).await {
                Ok(rows) => return Ok(rows),
                Err(failure) => retries.after(failure).await?,
            }
        }
    }

    async fn query_once(&self, time: Duration, sql: &'static str, parameters: Parameters<'_>) -> Attempt<Vec<Row>> {
        let lease = self.lease().await?;
        let rows = lease.query_within(time, sql, parameters).await?;
        lease.release();
        Ok(rows)
    }
}

/// A pooler in transaction mode lends an idle client's session to another, and then gives the first a new one.
async fn keep_their_sessions(first: &Connection, second: &Connection) -> Attempt<bool> {
    const SESSION: &str = "SELECT pg_backend_pid()";
    let of_first = first.first_value(SESSION).await?;
    let of_second = second.first_value("BEGIN; SELECT pg_backend_pid()").await?;
    let first_has_kept = of_first != of_second && first.first_value(SESSION).await? == of_first;
    second.execute("ROLLBACK").await?;
    Ok(first_has_kept && second.first_value(SESSION).await? == of_second)
}

impl Lease<'_> {
    /// Gives the connection back. It must be in no transaction and hold no lock.
    pub fn release(self) {
        locked(&self.pool.idle).push(self.connection);
    }
}

impl Deref for Lease<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

pub(crate) struct Retries<'a> {
    pool: &'a Pool,
    pub deadline: Instant,
    pause: Duration,
}

impl Retries<'_> {
    /// Pauses before the next try, or gives the failure back if there is to be none.
    pub async fn after(&mut self, failure: Failure) -> Attempt<()> {
        if failure.kind != Kind::Lost {
            return Err(failure);
        }
        // What broke one connection has probably broken the others, which would each take as long to find out.
        self.pool.shrink_to(0);
        if Instant::now() + self.pause >= self.deadline {
            locked(&self.pool.server).gave_up_at = Some(Instant::now());
            return Err(failure);
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        Ok(())
    }
}
