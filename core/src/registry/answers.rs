//! What the registry's calls answer.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::format::write_row;
use super::{Liveness, Outcome, Row, span_of};
use crate::choice::words;
use crate::json::{Printer, ToJson, Value, serialize_printed};

/// A run as a reader sees it. In JSON it is its row, with `owner`, `idleMs` and `overdue` added.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunInfo {
    /// The row. If its owner is dead it has the orphan's verdict, whether or not the index has that yet.
    pub row: Row,
    /// Whether its owner lives, if the index has it as running.
    pub owner: Option<Liveness>,
    /// The time since its last stage or call, if it is running.
    pub idle: Option<Duration>,
    /// Whether it is still running although its time budget has run out.
    pub overdue: bool,
}

impl RunInfo {
    /// What to show for a stored row. `liveness` is asked only about a running one.
    #[doc(hidden)]
    pub fn new(stored: &Row, liveness: impl FnOnce(&Row) -> Liveness, now: f64) -> Self {
        let owner = stored.is_running().then(|| liveness(stored));
        let mut row = stored.clone();
        if owner == Some(Liveness::Dead) {
            let ended_at = if row.is_recorded() { row.active_at() } else { now };
            row.end(&Outcome::orphan(), ended_at);
        }
        let idle = row.is_running().then(|| Duration::from_millis((now - row.active_at()) as u64));
        Self { idle, overdue: row.is_overdue(now), row, owner }
    }

    /// Counts its last call as a sign of life, which the index does not know of.
    #[doc(hidden)]
    pub fn note_last_call(&mut self, time: Option<f64>, now: f64) {
        let last_sign = self.row.last_sign_of_life(time, now);
        if self.awaits_recovery() {
            self.row.ended_at = Some(last_sign);
        }
        self.idle = self.idle.map(|_| Duration::from_millis((now - last_sign) as u64));
    }

    /// Whether this is a Recorder's run whose owner died, and whose end is still to be logged.
    pub fn awaits_recovery(&self) -> bool {
        self.owner == Some(Liveness::Dead) && self.row.is_recorded()
    }
}

impl ToJson for RunInfo {
    fn write_json(&self, out: &mut Printer) {
        let Some(owner) = self.owner else { return self.row.write_json(out) };
        let mut other = self.row.other.clone();
        other.set("owner", owner.as_str());
        if let Some(idle) = self.idle {
            other.set("idleMs", idle.as_millis() as f64);
            other.set("overdue", Value::Bool(self.overdue));
        }
        write_row(out, &self.row, &other);
    }
}

impl Serialize for RunInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_printed(self, serializer)
    }
}

impl<'de> Deserialize<'de> for RunInfo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut row = Row::deserialize(deserializer)?;
        let owner = row.other.remove("owner").and_then(|word| word.as_text()?.to_str().parse().ok());
        let idle = row.other.remove("idleMs").and_then(|ms| span_of(ms.as_number()?));
        let overdue = row.other.remove("overdue") == Some(Value::Bool(true));
        Ok(Self { row, owner, idle, overdue })
    }
}

/// How a wait ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Waited {
    /// The run when it was last looked at.
    pub run: RunInfo,
    /// Whether the time was up while it was still running.
    pub timed_out: bool,
}

crate::prints_as_serialized!(Waited);

impl From<RunInfo> for Waited {
    fn from(run: RunInfo) -> Self {
        Self { timed_out: run.row.is_running(), run }
    }
}

/// What came of asking for a run to be cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelAnswer {
    /// The request is in the row, where the owner will find it.
    Requested,
    /// The run is over, or its owner is dead.
    AlreadyEnded,
    /// Its owner does not look for requests.
    NotCancellable,
    /// There is no such run.
    UnknownRun,
}

words!(CancelAnswer {
    "requested" => Requested,
    "already-ended" => AlreadyEnded,
    "not-cancellable" => NotCancellable,
    "unknown-run" => UnknownRun,
});

impl CancelAnswer {
    /// The answer that a request for this run gets.
    #[doc(hidden)]
    pub fn for_row(row: Option<&Row>) -> Self {
        match row {
            None => Self::UnknownRun,
            Some(row) if !row.is_running() => Self::AlreadyEnded,
            Some(row) if row.owner_lock().is_none() => Self::NotCancellable,
            Some(_) => Self::Requested,
        }
    }
}
