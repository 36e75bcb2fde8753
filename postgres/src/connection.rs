//! One connection, with its prepared statements and a time limit on every request.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tokio::task::AbortHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, SimpleQueryMessage, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::Address;
use crate::failure::{Attempt, Failure};
use crate::locked;

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// How long an answer may take. It is above the server's `lock_timeout`, whose error says more.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(12);

/// - The keepalives free the locks of a machine that has vanished.
/// - A client that stalls in a transaction loses its locks before anybody gives up waiting for them.
/// - Plans are made once, perhaps while the tables are empty, so they are kept from scanning.
const SETTINGS: &str = "
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 11000;
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '10s';
    SET standard_conforming_strings = on;
    SET idle_session_timeout = 0; SET statement_timeout = 0; SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";

/// What a connection reports by itself.
pub(crate) enum News<'a> {
    Notified { channel: &'a str },
    Closed,
}

/// One database, during one run of its server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Instance {
    up_since: SystemTime,
    /// A database that is dropped and made again gets another number.
    database: u32,
}

pub(crate) struct Connection {
    client: Client,
    driver: AbortHandle,
    statements: Mutex<HashMap<&'static str, Statement>>,
}

/// Gives up on a request after a time. Its connection must not be used again.
pub(crate) async fn within<T, E>(time: Duration, request: impl Future<Output = Result<T, E>>) -> Attempt<T>
where
    Failure: From<E>,
{
    match tokio::time::timeout(time, request).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(Failure::silence(time)),
    }
}

/// How long a request may take that moves this many bytes.
pub(crate) fn time_for(bytes: usize) -> Duration {
    const SLOWEST_BYTES_PER_SECOND: usize = 256 << 10;
    ANSWER_TIME + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64)
}

impl Connection {
    /// Connects, and changes nothing in the session yet.
    pub async fn open(
        address: &Address,
        tls: &MakeRustlsConnect,
        report: impl Fn(News) + Send + 'static,
    ) -> Attempt<Self> {
        let (client, mut socket) = within(address.connect_timeout(), address.config.connect(tls.clone())).await?;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    report(News::Notified { channel: notification.channel() });
                }
            }
            drop(socket);
            report(News::Closed);
        });
        Ok(Self { client, driver: driver.abort_handle(), statements: Mutex::default() })
    }

    /// Applies our settings, and says what it is connected to.
    pub async fn configure(&self) -> Attempt<Instance> {
        const INSTANCE: &str = "
            SELECT greatest(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time()), oid
            FROM pg_database WHERE datname = current_database()";
        let instance = within(ANSWER_TIME, self.client.query_typed_one(INSTANCE, &[]));
        let ((), row) = tokio::try_join!(self.execute(SETTINGS), instance)?;
        Ok(Instance { up_since: row.try_get(0)?, database: row.try_get(1)? })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Runs statements that have no parameters.
    pub async fn execute(&self, sql: &str) -> Attempt<()> {
        within(ANSWER_TIME, self.client.batch_execute(sql)).await
    }

    /// The first value that some statements give, as text. This prepares nothing, so it works through any pooler.
    pub async fn first_value(&self, sql: &str) -> Attempt<Option<String>> {
        let messages = within(ANSWER_TIME, self.client.simple_query(sql)).await?;
        Ok(messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
            _ => None,
        }))
    }

    /// Requests that are sent together keep their order only if each has been prepared before.
    pub async fn prepare_all(&self, statements: &[&'static str]) -> Attempt<()> {
        for sql in statements {
            self.prepare(sql).await?;
        }
        Ok(())
    }

    async fn prepare(&self, sql: &'static str) -> Attempt<Statement> {
        if let Some(statement) = locked(&self.statements).get(sql) {
            return Ok(statement.clone());
        }
        let statement = within(ANSWER_TIME, self.client.prepare(sql)).await?;
        locked(&self.statements).insert(sql, statement.clone());
        Ok(statement)
    }

    pub async fn query(&self, sql: &'static str, parameters: Parameters<'_>) -> Attempt<Vec<Row>> {
        self.query_within(ANSWER_TIME, sql, parameters).await
    }

    pub async fn query_within(
        &self,
        time: Duration,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Attempt<Vec<Row>> {
        let statement = self.prepare(sql).await?;
        within(time, self.client.query(&statement, parameters)).await
    }
}

impl Drop for Connection {
    /// Closes the socket even if an answer is outstanding. The server then rolls back and frees the session's locks.
    fn drop(&mut self) {
        self.driver.abort();
    }
}
