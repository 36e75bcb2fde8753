//! One run, and the changes that it can go through.

use std::time::Duration;

use super::options::exact_meta;
use super::{BeginOptions, Outcome, ProcessIdentity, StopReason, valid_pid};
use crate::choice::words;
use crate::json::{Object, Printer, ToJson, Value, replace_lone_surrogates};
use crate::{Result, Text};

// The keys that runcore adds to the schema.
const ACTIVE_AT: &str = "activeAt";
const CANCEL_REQUESTED_AT: &str = "cancelRequestedAt";
const DETACHED: &str = "detached";
const META: &str = "meta";
const OWNER_LOCK: &str = "ownerLock";
const OWNER_PROCESS: &str = "ownerProcess";
const RECORDER: &str = "recorder";
const STOP_REASON: &str = "stopReason";
const TIMEOUT_AT: &str = "timeoutAt";

/// Where a run stands. It starts as `Running` and moves once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has not ended.
    Running,
    /// It did its work.
    Succeeded,
    /// It did not, or its owner died.
    Failed,
    /// It was stopped on request.
    Cancelled,
    /// Its owner says that it was cut short, by a shutdown for example. A run whose owner died is `Failed`.
    Interrupted,
}

words!(State {
    "running" => Running,
    "succeeded" => Succeeded,
    "failed" => Failed,
    "cancelled" => Cancelled,
    "interrupted" => Interrupted,
});

impl State {
    pub(crate) fn from_word(word: &[u8]) -> Option<Self> {
        Self::WORDS.iter().find(|(own, _)| own.as_bytes() == word).map(|&(_, state)| state)
    }
}

/// How far a run has come. runcore writes numbers; other writers may have put anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The steps behind it.
    pub done: Option<Value>,
    /// All of its steps.
    pub total: Option<Value>,
}

impl Progress {
    /// None of this many steps.
    pub(crate) fn starting(total: Value) -> Self {
        Self { done: Some(0.0.into()), total: Some(total) }
    }

    /// The `done` and `total` of any value but `null`.
    pub(crate) fn copied_from(value: &Value) -> Option<Self> {
        (*value != Value::Null).then(|| Self { done: value.get("done").cloned(), total: value.get("total").cloned() })
    }
}

impl ToJson for Progress {
    fn write_json(&self, out: &mut Printer) {
        out.object(|progress| {
            progress.optional("done", &self.done).optional("total", &self.total);
        });
    }
}

/// A run as the index holds it. Times are epoch milliseconds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// A UUID, if runcore made it.
    pub id: Text,
    /// What sort of run it is. Each kind has its own cap.
    pub kind: Text,
    /// Where it stands.
    pub state: State,
    /// When it began.
    pub started_at: f64,
    /// What started it: a string, unless another writer chose otherwise.
    pub command: Option<Value>,
    /// Its latest stage: a string, unless another writer chose otherwise.
    pub stage: Option<Value>,
    /// How far it has come.
    pub progress: Option<Progress>,
    /// The number under `pid`, which another writer may have made anything.
    pub(crate) pid: Option<f64>,
    /// When it ended.
    pub ended_at: Option<f64>,
    /// Where its result is.
    pub result_ref: Option<Text>,
    /// Why it did not succeed.
    pub failure: Option<Text>,
    /// When something later made it obsolete.
    pub superseded_at: Option<f64>,
    /// The run that led to it.
    pub parent_run_id: Option<Text>,
    /// Every other key: those that runcore adds, which have methods here, and those of other writers.
    pub other: Object,
}

impl Row {
    /// A row with only the required keys.
    pub(crate) fn running(id: Text, kind: Text, started_at: f64) -> Self {
        Self {
            id,
            kind,
            state: State::Running,
            started_at,
            command: None,
            stage: None,
            progress: None,
            pid: None,
            ended_at: None,
            result_ref: None,
            failure: None,
            superseded_at: None,
            parent_run_id: None,
            other: Object::default(),
        }
    }

    /// A run that starts now and has no owner yet.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or a text is too long.
    pub fn begin(id: Text, kind: Text, options: &BeginOptions, now: f64) -> Result<Self> {
        options.check(&kind)?;
        let mut row = Self {
            command: options.command.clone().map(Value::from),
            progress: options.total.map(|total| Progress::starting(total.into())),
            parent_run_id: options.parent_run_id.clone(),
            ..Self::running(id, kind, now)
        };
        if let Some(meta) = exact_meta(&options.meta, &options.exact_meta)? {
            row.other.set(META, meta);
        }
        if let Some(timeout) = options.timeout.filter(|&timeout| timeout != Duration::MAX) {
            row.other.set(TIMEOUT_AT, now + timeout.as_secs_f64() * 1000.0);
        }
        if options.detached {
            row.other.set(DETACHED, Value::Bool(true));
        }
        Ok(row)
    }

    /// Names the owner. One that holds a lock in `owners/` also promises to look for cancel requests.
    #[doc(hidden)]
    pub fn set_owner(&mut self, pid: u32, identity: &ProcessIdentity, lock: Option<&str>) {
        self.pid = Some(pid.into());
        self.other.set(OWNER_PROCESS, &*identity.to_string());
        if let Some(lock) = lock {
            self.other.set(OWNER_LOCK, lock);
        }
    }

    /// Drops what only tells whether its owner is alive, which nobody asks about a run that has ended.
    pub(crate) fn forget_owner_process(&mut self) {
        self.other.remove(OWNER_PROCESS);
    }

    /// Makes this a Recorder's row, which only a Recorder ends when its owner has died.
    pub(crate) fn set_recorder(&mut self, notes: Object) {
        self.other.set(RECORDER, Value::Object(notes));
    }

    /// Whether it has not ended.
    pub fn is_running(&self) -> bool {
        self.state == State::Running
    }

    /// Ends it, unless it has ended: the first result stands. Says whether anything changed.
    pub fn end(&mut self, outcome: &Outcome, now: f64) -> bool {
        if !self.is_running() || outcome.state == State::Running {
            return false;
        }
        self.state = outcome.state;
        self.ended_at = Some(now);
        self.result_ref = outcome.result_ref.clone().or(self.result_ref.take());
        self.failure = outcome.failure.clone().or(self.failure.take());
        true
    }

    /// Marks it as superseded, unless it is marked.
    pub(crate) fn supersede(&mut self, now: f64) {
        self.superseded_at.get_or_insert(now);
    }

    pub(crate) fn note_activity(&mut self, now: f64) {
        self.other.set(ACTIVE_AT, now);
    }

    /// Its last sign of life, given the time of its last call. Callers date their own calls, so that is capped at now.
    pub(crate) fn last_sign_of_life(&self, last_call: Option<f64>, now: f64) -> f64 {
        last_call.map_or(f64::NEG_INFINITY, |time| time.min(now)).max(self.active_at())
    }

    /// Notes why it had been asked to stop when it ended, so that the stop still reaches its descendants.
    pub(crate) fn note_stop(&mut self, reason: StopReason) {
        self.other.set(STOP_REASON, reason.as_str());
    }

    /// Leaves a request for the owner, unless there is one.
    pub(super) fn request_cancel(&mut self, now: f64) {
        self.other.set(CANCEL_REQUESTED_AT, self.cancel_requested_at().unwrap_or(now));
    }

    /// The process that began it.
    pub fn pid(&self) -> Option<u32> {
        self.pid.and_then(valid_pid)
    }

    /// The caller's own data, with U+FFFD for any half of a surrogate pair.
    pub fn meta(&self) -> Option<serde_json::Value> {
        let mut json = self.exact_meta()?.to_json_bytes();
        replace_lone_surrogates(&mut json);
        serde_json::from_slice(&json).ok()
    }

    /// The caller's own data, with every code unit of its strings.
    #[doc(hidden)]
    pub fn exact_meta(&self) -> Option<&Value> {
        self.other.get(META)
    }

    /// Whether it goes on when an ancestor is asked to stop.
    pub fn is_detached(&self) -> bool {
        self.other.get(DETACHED) == Some(&Value::Bool(true))
    }

    /// Whether a Recorder began it, so that its story is in the log.
    pub fn is_recorded(&self) -> bool {
        self.recorder().is_some()
    }

    /// A recorded run's number among its role's runs.
    pub fn run_number(&self) -> Option<u64> {
        Some(self.recorder()?.get("run")?.as_number()? as u64)
    }

    /// A Recorder's notes, if it is a Recorder's row.
    #[doc(hidden)]
    pub fn recorder(&self) -> Option<&Object> {
        match self.other.get(RECORDER)? {
            Value::Object(notes) => Some(notes),
            _ => None,
        }
    }

    /// When it last entered a stage, or else began.
    pub fn active_at(&self) -> f64 {
        self.number(ACTIVE_AT).unwrap_or(self.started_at)
    }

    /// When someone first asked for it to be cancelled.
    pub fn cancel_requested_at(&self) -> Option<f64> {
        self.number(CANCEL_REQUESTED_AT)
    }

    /// When its time budget runs out.
    pub fn timeout_at(&self) -> Option<f64> {
        self.number(TIMEOUT_AT)
    }

    /// Whether it is still running although its time budget has run out.
    pub fn is_overdue(&self, now: f64) -> bool {
        self.is_running() && self.timeout_at().is_some_and(|deadline| deadline <= now)
    }

    /// Why this run itself was asked to stop, leaving its ancestors aside. The first reason stands.
    pub(crate) fn own_stop(&self, is_overdue: bool) -> Option<StopReason> {
        if let Some(noted) = self.word(STOP_REASON).and_then(|word| word.parse().ok()) {
            return Some(noted);
        }
        let deadline = self.timeout_at().filter(|_| is_overdue);
        match (self.cancel_requested_at(), deadline) {
            (Some(requested), Some(deadline)) if deadline < requested => Some(StopReason::TimedOut),
            (Some(_), _) => Some(StopReason::Cancelled),
            (None, Some(_)) => Some(StopReason::TimedOut),
            (None, None) => None,
        }
    }

    /// The name of its owner's lease. In a folder, that is a locked file in `owners/`.
    pub fn owner_lock(&self) -> Option<&str> {
        self.word(OWNER_LOCK).filter(|name| super::is_lock_name(name))
    }

    pub(crate) fn owner_process(&self) -> Option<&str> {
        self.word(OWNER_PROCESS)
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.other.get(key)?.as_number()
    }

    pub(super) fn word(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.other.get(key)?.as_text()?).ok()
    }

    /// Whether laying this row over `stored` would change nothing.
    pub(super) fn is_reflected_in(&self, stored: &Self) -> bool {
        (self.state, self.started_at, self.pid) == (stored.state, stored.started_at, stored.pid)
            && (self.ended_at, self.superseded_at) == (stored.ended_at, stored.superseded_at)
            && (&self.kind, &self.command, &self.stage) == (&stored.kind, &stored.command, &stored.stage)
            && (&self.progress, &self.parent_run_id) == (&stored.progress, &stored.parent_run_id)
            && (&self.result_ref, &self.failure) == (&stored.result_ref, &stored.failure)
            && self.other.iter().all(|member| stored.other.iter().any(|theirs| theirs == member))
    }

    /// This row, with any other keys that only `stored` has.
    pub(crate) fn laid_over(&self, stored: &Self) -> Self {
        let mut theirs = stored.other.clone();
        // Only the owner says who the owner is.
        if self.owner_process().is_none() {
            theirs.remove(OWNER_PROCESS);
        }
        let other = theirs.into_iter().chain(self.other.clone()).collect();
        Self { other, ..self.clone() }
    }
}
