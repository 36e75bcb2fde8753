//! How a run ends, and the result that the log gives that.

use serde::Deserialize;

use crate::json::{MAX_LINE_BYTES, ToJson, Value};
use crate::registry::{Outcome, Row, State, StopReason, abridged};
use crate::{Error, ErrorCode, Result, Text};

/// The index is rewritten whole at every change, so it gets only the start of a long error. The log has all of it.
const STORED_ERROR_UNITS: usize = 2000;

/// How its owner ends a run.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Ending {
    /// Any state but `Running`.
    pub state: State,
    /// The change that it made. If it succeeded, this is queued to merge.
    pub commit: Option<Text>,
    /// What it did.
    pub summary: Option<Text>,
    /// What went wrong.
    pub error: Option<Text>,
}

impl From<State> for Ending {
    fn from(state: State) -> Self {
        Self { state, commit: None, summary: None, error: None }
    }
}

impl Ending {
    /// A success with a change that is to merge.
    pub fn with_commit(commit: impl Into<Text>) -> Self {
        Self { commit: Some(commit.into()), ..State::Succeeded.into() }
    }

    /// An end in this state, for this reason.
    pub fn because(state: State, error: impl Into<Text>) -> Self {
        Self { error: Some(error.into()), ..state.into() }
    }

    /// The end of a run whose owner let go of it.
    pub fn dropped() -> Self {
        let Outcome { state, failure, .. } = Outcome::dropped();
        Self { error: failure, ..state.into() }
    }

    /// The end of a run that was still going when its recorder was closed.
    pub fn closed() -> Self {
        Self::because(State::Cancelled, "its recorder was closed")
    }

    /// Fails for a state that ends no run, an empty commit, or more text than a line holds.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        /// Half of a line, which leaves room for the rest of it.
        const MOST_BYTES: usize = MAX_LINE_BYTES / 2;

        Outcome::from(self.state).check()?;
        crate::registry::check_text("commit", self.commit.as_ref())?;
        if self.commit.as_ref().is_some_and(|commit| commit.is_empty()) {
            return Err(Error::invalid("commit: must not be empty"));
        }
        let bytes = vec![&self.commit, &self.summary, &self.error].to_json_bytes().len();
        if bytes > MOST_BYTES {
            let refusal = format!("end: its texts may take {} MiB, and these take {bytes} bytes", MOST_BYTES >> 20);
            return Err(Error::new(ErrorCode::TooLarge, refusal));
        }
        Ok(())
    }
}

/// All that is known of how a run ended.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    /// What its owner said, or `None` if its owner died.
    pub ending: Option<Ending>,
    /// Why it had been asked to stop, if it had.
    pub stop: Option<StopReason>,
    /// When it ended.
    pub at: f64,
}

impl End {
    /// The end to log for a run whose owner will not: at its last sign of life if the owner is dead, or as its row says
    /// if the log has lost an end that the index has.
    pub fn of_abandoned(row: &Row, last_call: Option<f64>, now: f64) -> Self {
        let was_ended_by_owner = !row.is_running() && row.failure != Outcome::orphan().failure;
        let ending = was_ended_by_owner.then(|| Ending {
            commit: row.result_ref.clone(),
            error: row.failure.clone(),
            ..row.state.into()
        });
        let at = row.ended_at.unwrap_or(row.last_sign_of_life(last_call, now));
        Self { ending, stop: row.own_stop(false), at }
    }

    /// The `result` of its `run_end`.
    pub(super) fn result(&self) -> &'static str {
        let Some(ending) = &self.ending else { return "aborted" };
        match (ending.state, self.stop) {
            (State::Succeeded, _) if ending.commit.is_some() => "queued",
            (State::Succeeded, _) => "no_change",
            (_, Some(StopReason::TimedOut)) => "timed_out",
            (_, Some(StopReason::OverBudget)) => "over_budget",
            (State::Cancelled, _) => "user_aborted",
            (State::Interrupted, _) => "interrupted",
            (State::Failed | State::Running, _) => "error",
        }
    }

    /// The state that its owner gave, if the result does not tell it.
    pub(super) fn state_to_log(&self) -> Option<State> {
        let state = self.ending.as_ref()?.state;
        matches!(self.result(), "timed_out" | "over_budget").then_some(state)
    }
}

/// Ends a row as a `run_end` says. It follows from that event alone, so that it is the same whoever settles it.
pub(super) fn end_as_logged(row: &mut Row, event: &Value) {
    let text = |key| event.get(key).and_then(Value::as_text);
    let result = text("result").cloned().unwrap_or_default();
    let logged_state = text("state").and_then(|word| State::from_word(word)).filter(|&state| state != State::Running);
    let state = match &*result {
        b"queued" | b"no_change" | b"changed" => State::Succeeded,
        b"user_aborted" => State::Cancelled,
        b"interrupted" => State::Interrupted,
        _ => logged_state.unwrap_or(State::Failed),
    };
    let failure = text("error").map(|error| abridged(error, STORED_ERROR_UNITS));
    let outcome = match &*result {
        b"aborted" => Outcome::orphan(),
        _ => Outcome { state, result_ref: text("commit").cloned(), failure },
    };
    let ended_at = event.get("ts").and_then(Value::as_number).unwrap_or(row.active_at());
    if row.end(&outcome, ended_at)
        && let Some(reason) = text("stopReason").and_then(|word| word.to_str().parse().ok())
    {
        row.note_stop(reason);
    }
}
