//! Who is alive. An owner lives while a session holds its lock, and is judged dead only after a grace without one.

use std::time::Duration;

use runcore::registry::Liveness;
use runcore::{Result, Text};

use crate::Database;
use crate::connection::ANSWER_TIME;
use crate::failure::Attempt;

/// All owners, or one. Time during which the server was down does not count against them.
const OWNERS: &str = "
    SELECT runcore.is_connected(name) AS is_connected, grace_ms,
           (extract(epoch FROM clock_timestamp() - greatest(due_at, runcore.up_since())) * 1000)::bigint AS absent_ms
    FROM runcore.owners WHERE awaits IS NULL AND ($1::text IS NULL OR name = $1)";

const AWAITED: &str =
    "SELECT unnest(awaits) FROM runcore.owners WHERE awaits IS NOT NULL AND runcore.is_connected(name)";

impl Database {
    /// Whether an owner lives. One that never enrolled, or has resigned, is dead.
    pub fn liveness(&self, owner: &str) -> Result<Liveness> {
        self.check_process()?;
        let is_connected =
            self.shared.runs.in_section(|section| section.connected_owners.iter().any(|name| name == owner));
        if is_connected == Some(true) {
            return Ok(Liveness::Alive);
        }
        Ok(self.call("read", self.judge(Some(owner)))?.pop().unwrap_or(Liveness::Dead))
    }

    /// Whether any owner may be alive.
    pub fn has_owners(&self) -> Result<bool> {
        Ok(self.call("read", self.judge(None))?.iter().any(|liveness| *liveness != Liveness::Dead))
    }

    /// The runs that connected processes have said that they are waiting for.
    pub fn awaited(&self) -> Result<Vec<Text>> {
        let rows = self.call("read", self.shared.pool.query(ANSWER_TIME, AWAITED, &[]))?;
        Ok(rows.iter().map(|row| Text::from_wtf8(row.get(0))).collect())
    }

    async fn judge(&self, owner: Option<&str>) -> Attempt<Vec<Liveness>> {
        let pool = &self.shared.pool;
        let rows = pool.query(ANSWER_TIME, OWNERS, &[&owner]).await?;
        // What kept this handle from the server may have kept the owners from it as well.
        let reachable_for = pool.server().missed_at.map_or(Duration::MAX, |missed_at| missed_at.elapsed());
        let judge = |row: &tokio_postgres::Row| {
            let duration = |column| Duration::from_millis(row.get::<_, i64>(column).max(0).cast_unsigned());
            let grace = self.shared.grace.unwrap_or(duration("grace_ms"));
            Liveness::by_session(row.get("is_connected"), duration("absent_ms").min(reachable_for), grace)
        };
        Ok(rows.iter().map(judge).collect())
    }
}
