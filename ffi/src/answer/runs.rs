//! What a registry and a recorder answer.

use std::mem::MaybeUninit;

use runcore::Error;
use runcore::json::{ToJson, Value};
use runcore_host::recorder::Merge;
use runcore_host::registry::{Liveness, Row, RunInfo, State};

use super::{Arena, View, free, json, or_nan};
use crate::error::{runcore_error, runcore_status};
use crate::text::runcore_str;

/// Where a run stands. It starts as running and moves once.
#[repr(C)]
pub enum runcore_state {
    /// It has not ended.
    RUNCORE_RUNNING = 0,
    /// It did its work.
    RUNCORE_SUCCEEDED = 1,
    /// It did not, or its owner died.
    RUNCORE_FAILED = 2,
    /// It was stopped on request.
    RUNCORE_CANCELLED = 3,
    /// Its owner says that it was cut short. RUNCORE_INTERRUPTED is a status, not a state.
    RUNCORE_STATE_INTERRUPTED = 4,
}

impl From<State> for runcore_state {
    fn from(state: State) -> Self {
        match state {
            State::Running => Self::RUNCORE_RUNNING,
            State::Succeeded => Self::RUNCORE_SUCCEEDED,
            State::Failed => Self::RUNCORE_FAILED,
            State::Cancelled => Self::RUNCORE_CANCELLED,
            State::Interrupted => Self::RUNCORE_STATE_INTERRUPTED,
        }
    }
}

/// What is known of a run's owner.
#[repr(C)]
pub enum runcore_owner {
    /// The index has the run as ended.
    RUNCORE_OWNER_NONE = 0,
    /// It is there, though perhaps stopped or stuck.
    RUNCORE_OWNER_ALIVE = 1,
    /// It is gone for good, and the run is shown as failed.
    RUNCORE_OWNER_DEAD = 2,
    /// It cannot be seen from here.
    RUNCORE_OWNER_UNKNOWN = 3,
}

/// A row of the index. Only its id, kind, state and start are always known.
#[repr(C)]
pub struct runcore_run_info {
    /// Its id.
    id: runcore_str,
    /// What sort of run it is. For a recorded run, that is its role.
    kind: runcore_str,
    /// Where it stands.
    state: runcore_state,
    /// Whether its owner lives.
    owner: runcore_owner,
    /// When it began.
    started_at: f64,
    /// When it ended.
    ended_at: f64,
    /// The time since a running run's last stage or call, or else since it began.
    idle_ms: f64,
    /// What started it.
    command: runcore_str,
    /// Its latest stage.
    stage: runcore_str,
    /// The steps behind it.
    done: f64,
    /// All of its steps.
    total: f64,
    /// The process that began it.
    pid: f64,
    /// Where its result is.
    result_ref: runcore_str,
    /// Why it did not succeed.
    failure: runcore_str,
    /// The run that led to it.
    parent_run_id: runcore_str,
    /// The caller's own data, as JSON.
    meta: runcore_str,
    /// When something later made it obsolete.
    superseded_at: f64,
    /// When someone first asked for it to be cancelled.
    cancel_requested_at: f64,
    /// When its time budget runs out.
    timeout_at: f64,
    /// Whether it is still running although that time has passed.
    overdue: bool,
    /// Whether it goes on when an ancestor is asked to stop.
    detached: bool,
}

impl View<Row> for runcore_run_info {
    fn of(row: &Row, arena: &Arena) -> Self {
        let text = |value: &Option<Value>| arena.text(value.as_ref().and_then(Value::as_text).map(|text| &**text));
        let progress = row.progress.as_ref();
        Self {
            id: arena.text(Some(&row.id)),
            kind: arena.text(Some(&row.kind)),
            state: row.state.into(),
            owner: runcore_owner::RUNCORE_OWNER_NONE,
            started_at: row.started_at,
            ended_at: or_nan(row.ended_at),
            idle_ms: or_nan(None),
            command: text(&row.command),
            stage: text(&row.stage),
            done: or_nan(progress.and_then(|progress| progress.done.as_ref()?.as_number())),
            total: or_nan(progress.and_then(|progress| progress.total.as_ref()?.as_number())),
            pid: or_nan(row.pid().map(f64::from)),
            result_ref: arena.text(row.result_ref.as_deref()),
            failure: arena.text(row.failure.as_deref()),
            parent_run_id: arena.text(row.parent_run_id.as_deref()),
            meta: row.exact_meta().map_or(runcore_str::UNKNOWN, |meta| arena.json(&meta.to_json_bytes())),
            superseded_at: or_nan(row.superseded_at),
            cancel_requested_at: or_nan(row.cancel_requested_at()),
            timeout_at: or_nan(row.timeout_at()),
            overdue: false,
            detached: row.is_detached(),
        }
    }
}

impl View<RunInfo> for runcore_run_info {
    fn of(run: &RunInfo, arena: &Arena) -> Self {
        let owner = match run.owner {
            None => runcore_owner::RUNCORE_OWNER_NONE,
            Some(Liveness::Alive) => runcore_owner::RUNCORE_OWNER_ALIVE,
            Some(Liveness::Dead) => runcore_owner::RUNCORE_OWNER_DEAD,
            Some(Liveness::Unknown) => runcore_owner::RUNCORE_OWNER_UNKNOWN,
        };
        Self {
            owner,
            overdue: run.overdue,
            idle_ms: or_nan(run.idle.map(|idle| idle.as_millis() as f64)),
            ..Self::of(&run.row, arena)
        }
    }
}

/// Some runs of the index.
#[repr(C)]
pub struct runcore_runs {
    /// The runs.
    items: *const *const runcore_run_info,
    /// How many items there are.
    count: usize,
}

impl<T> View<Vec<T>> for runcore_runs
where
    runcore_run_info: View<T>,
{
    fn of(runs: &Vec<T>, arena: &Arena) -> Self {
        Self { items: arena.views(runs), count: runs.len() }
    }
}

/// A change on its way to being merged.
#[repr(C)]
pub struct runcore_merge {
    /// The run that made it.
    run_id: runcore_str,
    /// That run's role.
    role: runcore_str,
    /// The commit of the latest attempt.
    commit: runcore_str,
    /// How often it has been queued.
    attempts: u64,
    /// The latest verdict, if there has been one.
    last_result: runcore_str,
}

impl View<Merge> for runcore_merge {
    fn of(merge: &Merge, arena: &Arena) -> Self {
        Self {
            run_id: arena.text(Some(&merge.run_id)),
            role: arena.text(Some(&merge.role)),
            commit: arena.text(Some(&merge.commit)),
            attempts: merge.attempts,
            last_result: arena.text(merge.last_result.as_ref().map(|verdict| verdict.as_bytes())),
        }
    }
}

/// Some merges.
#[repr(C)]
pub struct runcore_merges {
    /// The merges.
    items: *const *const runcore_merge,
    /// How many items there are.
    count: usize,
}

impl View<Vec<Merge>> for runcore_merges {
    fn of(merges: &Vec<Merge>, arena: &Arena) -> Self {
        Self { items: arena.views(merges), count: merges.len() }
    }
}

/// What has gone wrong without failing a call.
#[repr(C)]
pub struct runcore_warnings {
    /// RUNCORE_CORRUPT for a damaged index that was set aside, RUNCORE_CLOSED for a run that somebody else had ended,
    /// and RUNCORE_UNPRICED for a model with no price under a budget.
    items: *const *const runcore_error,
    /// How many items there are.
    count: usize,
}

impl View<Vec<Error>> for runcore_warnings {
    fn of(warnings: &Vec<Error>, arena: &Arena) -> Self {
        Self { items: arena.views(warnings), count: warnings.len() }
    }
}

/// The whole answer as JSON: an array of rows, each with every key that it has in the index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_runs_json(
    runs: *const runcore_runs,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("runs", runs, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_runs_free(runs: *mut runcore_runs) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(runs) }
}

/// The whole answer as JSON: an array of {runId, role, commit, attempts, lastResult}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_merges_json(
    merges: *const runcore_merges,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("merges", merges, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_merges_free(merges: *mut runcore_merges) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(merges) }
}

/// The whole answer as JSON: an array of {code, message, path}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_warnings_json(
    warnings: *const runcore_warnings,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("warnings", warnings, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_warnings_free(warnings: *mut runcore_warnings) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(warnings) }
}
