//! `Registry` and `Run`.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use runcore::registry::span_of;
use runcore::{Error, Result};
use runcore_host::Registry;
use runcore_host::registry::{CancelAnswer, Outcome, RegistryOptions, State, Steps, StopReason, WaitOptions};

use crate::answer::hand_out;
use crate::answer::runs::{runcore_runs, runcore_state, runcore_warnings};
use crate::argument::{Utf8, fill};
use crate::error::{guard, runcore_status};
use crate::handle::{self, Labelled, get, runcore_registry, runcore_run};
use crate::text::{Terminated, runcore_str};

/// What came of asking for a run to be cancelled.
#[repr(C)]
pub enum runcore_cancel {
    /// The request is in the row, where the owner will find it.
    RUNCORE_CANCEL_REQUESTED = 0,
    /// The run is over, or its owner is dead.
    RUNCORE_CANCEL_ALREADY_ENDED = 1,
    /// Its owner does not look for requests.
    RUNCORE_CANCEL_NOT_CANCELLABLE = 2,
    /// The index has no such run.
    RUNCORE_CANCEL_UNKNOWN_RUN = 3,
}

impl From<CancelAnswer> for runcore_cancel {
    fn from(answer: CancelAnswer) -> Self {
        match answer {
            CancelAnswer::Requested => Self::RUNCORE_CANCEL_REQUESTED,
            CancelAnswer::AlreadyEnded => Self::RUNCORE_CANCEL_ALREADY_ENDED,
            CancelAnswer::NotCancellable => Self::RUNCORE_CANCEL_NOT_CANCELLABLE,
            CancelAnswer::UnknownRun => Self::RUNCORE_CANCEL_UNKNOWN_RUN,
        }
    }
}

/// Whether an owner is asked to stop a run, and why.
#[repr(C)]
pub enum runcore_stop {
    /// It may go on.
    RUNCORE_STOP_NONE = 0,
    /// Someone cancelled it or an ancestor, or its registry was closed.
    RUNCORE_STOP_CANCELLED = 1,
    /// It or an ancestor has outlived its `timeoutMs`.
    RUNCORE_STOP_TIMED_OUT = 2,
    /// A budget that covers it is spent.
    RUNCORE_STOP_OVER_BUDGET = 3,
    /// Its owner was taken for dead, and somebody else has ended it.
    RUNCORE_STOP_FENCED = 4,
}

impl From<Option<StopReason>> for runcore_stop {
    fn from(reason: Option<StopReason>) -> Self {
        match reason {
            None => Self::RUNCORE_STOP_NONE,
            Some(StopReason::TimedOut) => Self::RUNCORE_STOP_TIMED_OUT,
            Some(StopReason::OverBudget) => Self::RUNCORE_STOP_OVER_BUDGET,
            Some(StopReason::Fenced) => Self::RUNCORE_STOP_FENCED,
            Some(_) => Self::RUNCORE_STOP_CANCELLED,
        }
    }
}

/// How far a run has come.
#[repr(C)]
pub struct runcore_steps {
    /// The steps behind it.
    done: f64,
    /// All of its steps.
    total: f64,
}

impl From<&runcore_steps> for Steps {
    fn from(&runcore_steps { done, total }: &runcore_steps) -> Self {
        Self { done, total }
    }
}

/// A state comes as an `int`, since C lets an enum hold any number.
pub fn state_of(number: c_int) -> Result<State> {
    let states = [State::Running, State::Succeeded, State::Failed, State::Cancelled, State::Interrupted];
    let found = states.into_iter().find(|&state| runcore_state::from(state) as c_int == number);
    found.ok_or_else(|| Error::invalid(format!("state: {number} is no runcore_state")))
}

/// The registry in a folder, which the first write makes.
///
/// options: {maxRecords, lockTimeoutMs}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_new(
    home: Utf8,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_registry>>,
) -> runcore_status {
    guard(|| {
        fill(out, || {
            Registry::new(home.required("home")?, options.options::<RegistryOptions>("options")?).map(handle::new)
        })
    })
}

/// Starts a run that this process owns. If this fails, there is no run.
///
/// options: {command, total, parentRunId, detached, meta, timeoutMs, maxConcurrent}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_begin(
    registry: Option<&runcore_registry>,
    kind: Utf8,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_run>>,
) -> runcore_status {
    guard(|| {
        fill(out, || {
            let run = get("registry", registry)?.begin(kind.required("kind")?, &options.options("options")?)?;
            Ok(handle::new(Labelled { label: Terminated::new(&**run.id()), value: run }))
        })
    })
}

/// The runs in the index, newest start first. It never writes or waits for a lock.
///
/// filter: {kind, state}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_list(
    registry: Option<&runcore_registry>,
    filter: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_runs>>,
) -> runcore_status {
    guard(|| fill(out, || get("registry", registry)?.list(&filter.options("filter")?).map(hand_out)))
}

/// The run with this id, as a list of one or none. It never writes or waits for a lock.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_find(
    registry: Option<&runcore_registry>,
    id: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_runs>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(hand_out(Vec::from_iter(get("registry", registry)?.find(id.required("id")?)?)))))
}

/// Waits until anybody's run has ended or its owner has died, and gives it as a list of one. If `timeout_ms`, which may
/// be INFINITY, passes first, the run's state is still RUNCORE_RUNNING.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_wait(
    registry: Option<&runcore_registry>,
    id: Utf8,
    timeout_ms: f64,
    out: Option<&mut MaybeUninit<*mut runcore_runs>>,
) -> runcore_status {
    guard(|| {
        fill(out, || {
            let wrong = || Error::invalid("timeoutMs: must be 0 or more milliseconds");
            let options = WaitOptions { timeout: Some(span_of(timeout_ms).ok_or_else(wrong)?) };
            Ok(hand_out(vec![get("registry", registry)?.wait(id.required("id")?, &options)?.run]))
        })
    })
}

/// Makes each call on this registry that is now waiting, for a run or for the lock, fail with RUNCORE_INTERRUPTED.
/// Given a registry of this process, it is safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_interrupt(registry: Option<&runcore_registry>) -> runcore_status {
    guard(|| get("registry", registry).map(Registry::interrupt))
}

/// Asks the owner of a run, in whatever process, to stop it.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_cancel(
    registry: Option<&runcore_registry>,
    id: Utf8,
    out: Option<&mut MaybeUninit<runcore_cancel>>,
) -> runcore_status {
    guard(|| fill(out, || get("registry", registry)?.cancel(id.required("id")?).map(runcore_cancel::from)))
}

/// Marks runs as made obsolete by something later, and counts those that had no mark. It stops none of them.
///
/// selection: {ids, kind}, with at least one of the two
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_supersede(
    registry: Option<&runcore_registry>,
    selection: Utf8,
    out: Option<&mut MaybeUninit<usize>>,
) -> runcore_status {
    guard(|| fill(out, || get("registry", registry)?.supersede(&selection.required_object("selection")?)))
}

/// What has gone wrong since the last call without failing a call.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_take_warnings(
    registry: Option<&runcore_registry>,
    out: Option<&mut MaybeUninit<*mut runcore_warnings>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(hand_out(get("registry", registry)?.take_warnings()))))
}

/// Ends this registry's running runs as cancelled. Afterwards it can only read. If this fails it can be called again.
/// Closing a recorder's registry closes the recorder.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_close(registry: Option<&runcore_registry>) -> runcore_status {
    guard(|| get("registry", registry)?.close())
}

/// Frees a registry without closing it: its runs go on until they end or are freed.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_registry_free(registry: Option<Box<runcore_registry>>) {
    handle::free(registry);
}

/// The id by which any process can find, await or cancel the run. The string lives as long as the handle.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_run_id(
    run: Option<&runcore_run>,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(get("run", run)?.label.lend())))
}

/// Records the stage that the run has reached and, unless NULL, its `progress`. An ended run stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_run_stage(
    run: Option<&runcore_run>,
    name: Utf8,
    progress: Option<&runcore_steps>,
) -> runcore_status {
    guard(|| get("run", run)?.value.stage(name.required("name")?, progress.map(Steps::from)))
}

/// Whether the run should stop. Ask now and then, and end the run when the answer is not RUNCORE_STOP_NONE.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_run_cancel_requested(
    run: Option<&runcore_run>,
    out: Option<&mut MaybeUninit<runcore_stop>>,
) -> runcore_status {
    guard(|| fill(out, || get("run", run)?.value.stop_reason().map(runcore_stop::from)))
}

/// Ends the run in a `state` that is any runcore_state but RUNCORE_RUNNING. The first outcome stands. `result_ref` says
/// where its result is and `failure` why it did not succeed; either may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_run_settle(
    run: Option<&runcore_run>,
    state: c_int,
    result_ref: Utf8,
    failure: Utf8,
) -> runcore_status {
    guard(|| {
        let result_ref = result_ref.text("result_ref")?;
        let failure = failure.text("failure")?;
        get("run", run)?.value.settle(&Outcome { state: state_of(state)?, result_ref, failure })
    })
}

/// Frees a run. One that has not ended is ended as failed.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_run_free(run: Option<Box<runcore_run>>) {
    handle::free(run);
}
