//! Making and migrating the schema `runcore`.

use crate::connection::Connection;
use crate::database::Access;
use crate::failure::{Attempt, Failure};

/// The scripts that lead to each version from the one before. A released one never changes.
const MIGRATIONS: [&[&str]; 1] = [&[include_str!("../sql/1-tables.sql"), include_str!("../sql/1-views.sql")]];

const OLDEST_SERVER: u32 = 15;

/// Makes sure that the schema has the version that this code works with.
pub(crate) async fn prepare(connection: &Connection, access: Access) -> Attempt<()> {
    match (stored_version(connection).await?, access) {
        (version, _) if version == MIGRATIONS.len() => Ok(()),
        (_, Access::Write) => migrate(connection).await,
        (0, Access::Visit) => Err(Failure::refused("it has no records of runcore")),
        (_, Access::Visit) => Err(Failure::refused("its schema is older; open it with a Recorder to migrate it")),
    }
}

async fn number(connection: &Connection, sql: &str) -> Attempt<usize> {
    Ok(connection.first_value(sql).await?.and_then(|text| text.parse().ok()).unwrap_or(0))
}

async fn stored_version(connection: &Connection) -> Attempt<usize> {
    // Unlike `to_regclass`, this sees a table that was made while we waited for the lock.
    const HAS_SCHEMA: &str = "SELECT count(*) FROM pg_tables WHERE schemaname = 'runcore' AND tablename = 'version'";
    if number(connection, HAS_SCHEMA).await? == 0 {
        return Ok(0);
    }
    let version = number(connection, "SELECT version FROM runcore.version").await?;
    let known = MIGRATIONS.len();
    if version > known {
        return Err(Failure::refused(format!(
            "its schema has version {version}, from a newer runcore than this one, which knows version {known}"
        )));
    }
    Ok(version)
}

async fn migrate(connection: &Connection) -> Attempt<()> {
    let server = number(connection, "SELECT current_setting('server_version_num')::integer / 10000").await?;
    if server < OLDEST_SERVER as usize {
        return Err(Failure::refused(format!("it is PostgreSQL {server}, and runcore needs {OLDEST_SERVER} or later")));
    }
    connection.execute("BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('runcore schema', 0))").await?;
    let version = stored_version(connection).await?;
    if version == 0 {
        // `IF NOT EXISTS` would need the right to make schemas even where an administrator has made this one.
        if number(connection, "SELECT count(*) FROM pg_namespace WHERE nspname = 'runcore'").await? == 0 {
            connection.execute("CREATE SCHEMA runcore").await?;
        }
        connection.execute("CREATE TABLE runcore.version AS SELECT 0 AS version").await?;
    }
    for script in MIGRATIONS[version..].iter().copied().flatten() {
        connection.execute(script).await?;
    }
    connection.query("UPDATE runcore.version SET version = $1", &[&(MIGRATIONS.len() as i32)]).await?;
    connection.execute("COMMIT").await
}
