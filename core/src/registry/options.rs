//! The arguments of the registry's calls, and what makes them valid.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::format::nests_deeper;
use super::{DEFAULT_MAX_RECORDS, Progress, Row, State};
use crate::json::{ToJson, Value};
use crate::{Error, Result, Text};

const MAX_META_BYTES: usize = 64 << 10;
const MAX_META_DEPTH: usize = 64;
const DEFAULT_LOCK_TIMEOUT_MS: f64 = 10_000.0;

/// The settings of a registry.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RegistryOptions {
    /// How many ended runs of each kind the index keeps. The default is 50.
    pub max_records: Option<usize>,
    /// How long a write waits for one holder of the index's lock. The default is 10 seconds.
    pub lock_timeout_ms: Option<f64>,
}

impl RegistryOptions {
    /// The cap in force. Fails for 0.
    pub fn cap(&self) -> Result<usize> {
        match self.max_records {
            Some(0) => Err(Error::invalid("maxRecords: must be at least 1")),
            chosen => Ok(chosen.unwrap_or(DEFAULT_MAX_RECORDS)),
        }
    }

    /// The lock timeout in force. Fails for a negative one.
    pub fn patience_ms(&self) -> Result<f64> {
        check_duration("lockTimeoutMs", self.lock_timeout_ms)?;
        Ok(self.lock_timeout_ms.unwrap_or(DEFAULT_LOCK_TIMEOUT_MS))
    }
}

/// What a run may be given when it begins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BeginOptions {
    /// What started it.
    pub command: Option<Text>,
    /// How many steps it has.
    pub total: Option<f64>,
    /// The run that led to it.
    pub parent_run_id: Option<Text>,
    /// Any JSON of the caller's, of at most 64 KiB and 64 levels.
    #[serde(default, deserialize_with = "any_json")]
    pub meta: Option<Value>,
    /// Its time budget, after which its owner is asked to stop.
    pub timeout_ms: Option<f64>,
}

pub(crate) fn any_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Value::parse(Box::<RawValue>::deserialize(deserializer)?.get().as_bytes()))
}

impl BeginOptions {
    pub(super) fn check(&self, kind: &Text) -> Result<()> {
        if kind.is_empty() {
            return Err(Error::invalid("kind: must not be empty"));
        }
        self.total.map_or(Ok(()), |total| check_count("total", total))?;
        let meta = self.meta.to_json_bytes();
        if meta.len() > MAX_META_BYTES || nests_deeper(&meta, MAX_META_DEPTH) {
            return Err(Error::invalid("meta: must be at most 64 KiB of JSON, nested at most 64 deep"));
        }
        check_duration("timeoutMs", self.timeout_ms)
    }
}

/// How far a run has come, as its owner reports it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    /// The steps behind it.
    pub done: f64,
    /// All of its steps.
    pub total: f64,
}

impl Steps {
    pub(super) fn checked(self) -> Result<Progress> {
        check_count("done", self.done).and(check_count("total", self.total))?;
        Ok(Progress { done: Some(self.done.into()), total: Some(self.total.into()) })
    }
}

/// How a run ended.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Outcome {
    /// Any state but `Running`.
    pub state: State,
    /// Where its result is.
    pub result_ref: Option<Text>,
    /// Why it did not succeed.
    pub failure: Option<Text>,
}

impl From<State> for Outcome {
    fn from(state: State) -> Self {
        Self { state, result_ref: None, failure: None }
    }
}

impl Outcome {
    /// An end in this state, for this reason.
    pub fn because(state: State, failure: &str) -> Self {
        Self { failure: Some(failure.into()), ..state.into() }
    }

    /// The verdict on a run whose owner is dead.
    pub fn orphan() -> Self {
        Self::because(State::Failed, "no live owner process — the run was interrupted before it settled (orphan)")
    }

    /// The end of a run whose owner let go of it.
    pub fn dropped() -> Self {
        Self::because(State::Failed, "its owner dropped it without ending it")
    }

    /// Fails unless the state is one that ends a run.
    pub fn check(&self) -> Result<()> {
        match self.state {
            State::Running => Err(Error::invalid("state: must be succeeded, failed, cancelled or interrupted")),
            State::Succeeded | State::Failed | State::Cancelled | State::Interrupted => Ok(()),
        }
    }
}

/// Which runs to list. The default is all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only those of this kind.
    pub kind: Option<Text>,
    /// Only those in this state.
    pub state: Option<State>,
}

impl Filter {
    pub(super) fn admits(&self, row: &Row) -> bool {
        self.kind.as_ref().is_none_or(|kind| *kind == row.kind) && self.state.is_none_or(|state| state == row.state)
    }
}

/// Which runs to supersede. With both keys, a run must match both.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// Those with these ids.
    pub ids: Option<Vec<Text>>,
    /// Those of this kind.
    pub kind: Option<Text>,
}

impl Selection {
    /// Fails if it has neither key, since a mark cannot be taken back.
    pub fn check(&self) -> Result<()> {
        match (&self.ids, &self.kind) {
            (None, None) => Err(Error::invalid("supersede: give ids, kind or both")),
            _ => Ok(()),
        }
    }
}

/// How long to wait for a run.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WaitOptions {
    /// The longest wait. The default is until the run ends.
    pub timeout_ms: Option<f64>,
}

impl WaitOptions {
    /// How long to sleep before the next look, or `None` if the time is up. Fails for a negative timeout.
    pub fn pause_ms(&self, waited_ms: f64) -> Result<Option<f64>> {
        check_duration("timeoutMs", self.timeout_ms)?;
        let left = self.timeout_ms.unwrap_or(f64::INFINITY) - waited_ms;
        Ok((left > 0.0).then(|| (waited_ms / 4.0).clamp(5.0, 100.0).min(left)))
    }
}

fn check_count(name: &str, count: f64) -> Result<()> {
    let valid = count.is_finite() && count >= 0.0;
    valid.then_some(()).ok_or_else(|| Error::invalid(format!("{name}: must be a finite number, 0 or more")))
}

fn check_duration(name: &str, ms: Option<f64>) -> Result<()> {
    let valid = ms.is_none_or(|ms| ms >= 0.0);
    valid.then_some(()).ok_or_else(|| Error::invalid(format!("{name}: must be 0 or more milliseconds")))
}
