//! The arguments of the registry's calls, and what makes them valid.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::format::nests_deeper;
use super::{DEFAULT_MAX_RECORDS, Progress, Row, State};
use crate::json::{ToJson, Value};
use crate::{Error, ErrorCode, Result, Text, text};

const MAX_META_BYTES: usize = 64 << 10;
const MAX_META_DEPTH: usize = 64;
/// The index is rewritten whole, so one huge text in it would fail or slow every later write.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_FAILURE_UNITS: usize = 64 << 10;
const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The settings of a registry.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RegistryOptions {
    /// How many ended runs of each kind the index keeps. The default is 50.
    pub max_records: Option<usize>,
    /// How long a write waits for one holder of the index's lock. The default is 10 seconds.
    #[serde(rename = "lockTimeoutMs", deserialize_with = "milliseconds")]
    pub lock_timeout: Option<Duration>,
}

#[doc(hidden)]
impl RegistryOptions {
    /// The cap in force. Fails for 0.
    pub fn cap(&self) -> Result<usize> {
        match self.max_records {
            Some(0) => Err(Error::invalid("maxRecords: must be at least 1")),
            chosen => Ok(chosen.unwrap_or(DEFAULT_MAX_RECORDS)),
        }
    }

    /// The lock timeout in force.
    pub fn patience(&self) -> Duration {
        self.lock_timeout.unwrap_or(DEFAULT_LOCK_TIMEOUT)
    }
}

/// What a run may be given when it begins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct BeginOptions {
    /// What started it.
    pub command: Option<Text>,
    /// How many steps it has.
    pub total: Option<f64>,
    /// The run that led to it. When that run is asked to stop, so is this one.
    pub parent_run_id: Option<Text>,
    /// Whether it goes on when its parent is asked to stop.
    pub detached: bool,
    /// Any JSON of the caller's, of at most 64 KiB and 64 levels.
    #[serde(skip)]
    pub meta: Option<serde_json::Value>,
    /// `meta` as JSON text gave it, which may hold half of a surrogate pair.
    #[doc(hidden)]
    #[serde(rename = "meta", deserialize_with = "any_json")]
    pub exact_meta: Option<Value>,
    /// Its time budget, after which its owner is asked to stop.
    #[serde(rename = "timeoutMs", deserialize_with = "milliseconds")]
    pub timeout: Option<Duration>,
    /// The run is refused as busy if this many of its kind are alive.
    pub max_concurrent: Option<usize>,
}

pub(crate) fn any_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Value::parse(Box::<RawValue>::deserialize(deserializer)?.get().as_bytes()))
}

/// Reads an optional span that is given in milliseconds.
pub fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let Some(ms) = Option::<f64>::deserialize(deserializer)? else { return Ok(None) };
    span_of(ms).map(Some).ok_or_else(|| de::Error::custom("must be 0 or more milliseconds"))
}

/// So many milliseconds, unless that is negative or not a number. Infinity is the longest span.
#[doc(hidden)]
pub fn span_of(ms: f64) -> Option<Duration> {
    (ms >= 0.0).then(|| Duration::try_from_secs_f64(ms / 1000.0).unwrap_or(Duration::MAX))
}

/// The `meta` to store, from whichever form it was given in.
pub(super) fn exact_meta(given: &Option<serde_json::Value>, exact: &Option<Value>) -> Result<Option<Value>> {
    let converted = given.as_ref().and_then(|meta| Value::parse(meta.to_string().as_bytes()));
    let meta = converted.or_else(|| exact.clone());
    let json = meta.to_json_bytes();
    if json.len() > MAX_META_BYTES || nests_deeper(&json, MAX_META_DEPTH) {
        return Err(Error::invalid("meta: must be at most 64 KiB of JSON, nested at most 64 deep"));
    }
    Ok(meta)
}

/// Fails for a text that is too long to go into a row.
pub(crate) fn check_text(name: &str, text: Option<&Text>) -> Result<()> {
    match text.map(|text| text.len()) {
        Some(bytes) if bytes > MAX_TEXT_BYTES => {
            Err(Error::new(ErrorCode::TooLarge, format!("{name}: may take 1 MiB, and this takes {bytes} bytes")))
        }
        _ => Ok(()),
    }
}

/// The start of a text, of at most so many UTF-16 code units.
pub(crate) fn abridged(text: &Text, units: usize) -> Text {
    Text::from_wtf8(&text::first_units(text[..].into(), units))
}

impl BeginOptions {
    pub(super) fn check(&self, kind: &Text) -> Result<()> {
        if kind.is_empty() {
            return Err(Error::invalid("kind: must not be empty"));
        }
        check_text("kind", Some(kind))?;
        check_text("command", self.command.as_ref())?;
        check_text("parentRunId", self.parent_run_id.as_ref())?;
        self.total.map_or(Ok(()), |total| check_count("total", total))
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
    pub(crate) fn checked(self) -> Result<Progress> {
        check_count("done", self.done)?;
        check_count("total", self.total)?;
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

    /// The end of a run that was still going when its registry was closed.
    pub fn closed() -> Self {
        Self::because(State::Cancelled, "its registry was closed")
    }

    /// The outcome to store, with only the start of a very long failure.
    pub(crate) fn checked(&self) -> Result<Self> {
        self.check()?;
        check_text("resultRef", self.result_ref.as_ref())?;
        let failure = self.failure.as_ref().map(|failure| abridged(failure, MAX_FAILURE_UNITS));
        Ok(Self { failure, ..self.clone() })
    }

    /// Fails unless the state is one that ends a run.
    #[doc(hidden)]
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
    /// Fails if it has neither key. That would supersede every run, which cannot be undone.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        match (&self.ids, &self.kind) {
            (None, None) => Err(Error::invalid("supersede: give ids, kind or both")),
            _ => Ok(()),
        }
    }
}

/// How long to wait for a run.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WaitOptions {
    /// The longest wait. The default is until the run ends.
    #[serde(rename = "timeoutMs", deserialize_with = "milliseconds")]
    pub timeout: Option<Duration>,
}

impl WaitOptions {
    /// How long to sleep before the next look, or `None` if the time is up. Looks thin out as a wait goes on.
    #[doc(hidden)]
    pub fn pause(&self, waited: Duration) -> Option<Duration> {
        let left = self.timeout.unwrap_or(Duration::MAX).saturating_sub(waited);
        let pause = (waited / 4).clamp(Duration::from_millis(5), Duration::from_millis(100));
        (!left.is_zero()).then(|| pause.min(left))
    }
}

/// Fails for a number that is negative or not finite.
pub(crate) fn check_count(name: &str, count: f64) -> Result<()> {
    if count.is_finite() && count >= 0.0 {
        return Ok(());
    }
    Err(Error::invalid(format!("{name}: must be a finite number, 0 or more")))
}
