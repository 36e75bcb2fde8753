//! `Recorder` and `RecordedRun`.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use runcore::Text;
use runcore_host::recorder::{Ending, Failure, Merge, Retry};
use runcore_host::registry::Steps;
use runcore_host::{Recorder, now};

use crate::answer::description::runcore_description;
use crate::answer::hand_out;
use crate::answer::prune::runcore_pruned;
use crate::answer::runs::{runcore_merges, runcore_runs};
use crate::argument::{Utf8, fill};
use crate::error::{guard, runcore_status};
use crate::handle::{
    self, Labelled, get, runcore_attached_run, runcore_history, runcore_ledger, runcore_log, runcore_recorded_run,
    runcore_recorder, runcore_registry,
};
use crate::registry::{runcore_steps, runcore_stop, state_of};
use crate::text::{Terminated, runcore_str};

/// Gives a merge, or none, to a caller who wants it.
fn offer(merge: impl Into<Option<Merge>>, out: Option<&mut MaybeUninit<*mut runcore_merges>>) {
    if let Some(out) = out {
        out.write(hand_out(Vec::from_iter(merge.into())));
    }
}

/// Opens the records in a folder, which it makes if need be, or at a postgres:// URL. It ends the runs of dead owners.
///
/// options: {prices, priceList, dailyBudgetUsd, timeZone, rotate, maxRecords, lockTimeoutMs, graceMs}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_open(
    home: Utf8,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_recorder>>,
) -> runcore_status {
    guard(|| fill(out, || Recorder::open(home.required("home")?, options.options("options")?).map(handle::new)))
}

/// A new handle to the recorder's registry.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_registry(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_registry>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(handle::new(get("recorder", recorder)?.registry().clone()))))
}

/// A new handle to the recorder's log.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_log(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_log>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(handle::new(get("recorder", recorder)?.log().clone()))))
}

/// A new handle to the recorder's history.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_history(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_history>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(handle::new(get("recorder", recorder)?.history().clone()))))
}

/// A new handle to the recorder's ledger.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_ledger(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_ledger>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(handle::new(get("recorder", recorder)?.ledger().clone()))))
}

/// Starts a run that this process owns, with the next number of its role.
///
/// options: {role, model, project, tag, parentRunId, detached, meta, timeoutMs, budgetUsd, maxConcurrent}; `role` is needed
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_begin(
    recorder: Option<&runcore_recorder>,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_recorded_run>>,
) -> runcore_status {
    guard(|| {
        fill(out, || {
            let run = get("recorder", recorder)?.begin(&options.required_object("options")?)?;
            Ok(handle::new(Labelled { label: Terminated::new(&**run.id()), value: run }))
        })
    })
}

/// A handle for recording stages and calls of a run that some other handle or process owns.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_attach(
    recorder: Option<&runcore_recorder>,
    run_id: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_attached_run>>,
) -> runcore_status {
    guard(|| fill(out, || get("recorder", recorder)?.attach(run_id.required("run_id")?).map(handle::new)))
}

/// The account of any run, running or however old. It never writes or waits for a lock.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_describe(
    recorder: Option<&runcore_recorder>,
    run_id: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_description>>,
) -> runcore_status {
    guard(|| fill(out, || get("recorder", recorder)?.describe(run_id.required("run_id")?).map(hand_out)))
}

/// Logs that a run's change has merged. This call and the next two change nothing after a final verdict. Unless `out`
/// is NULL, they give the merge as it then stands, as a list of one.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_merge_done(
    recorder: Option<&runcore_recorder>,
    run_id: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_merges>>,
) -> runcore_status {
    guard(|| get("recorder", recorder)?.merge_done(run_id.required("run_id")?).map(|merge| offer(merge, out)))
}

/// Logs that the latest attempt to merge has failed. If that `is_final` the run's result is "rejected", and `reason`
/// may be NULL. If not, the result is `reason`, a word such as "merge_conflict", until the next attempt.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_merge_failed(
    recorder: Option<&runcore_recorder>,
    run_id: Utf8,
    reason: Utf8,
    is_final: bool,
    out: Option<&mut MaybeUninit<*mut runcore_merges>>,
) -> runcore_status {
    guard(|| {
        let run_id = Text::from(run_id.required("run_id")?);
        let failure = Failure { reason: reason.text("reason")?.unwrap_or_default(), is_final };
        get("recorder", recorder)?.merge_failed(&run_id, failure).map(|merge| offer(merge, out))
    })
}

/// Logs that a run's change is queued again: as another `commit`, or as the same if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_retry_merge(
    recorder: Option<&runcore_recorder>,
    run_id: Utf8,
    commit: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_merges>>,
) -> runcore_status {
    guard(|| {
        let run_id = Text::from(run_id.required("run_id")?);
        let retry = Retry { commit: commit.text("commit")? };
        get("recorder", recorder)?.retry_merge(&run_id, retry).map(|merge| offer(merge, out))
    })
}

/// The merges that have no final verdict, so that a restarted harness can go on with them.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_pending_merges(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_merges>>,
) -> runcore_status {
    guard(|| fill(out, || get("recorder", recorder)?.pending_merges().map(hand_out)))
}

/// The runs of dead owners that opening the recorder ended.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_recovered(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_runs>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(hand_out(get("recorder", recorder)?.recovered().to_vec()))))
}

/// Ends the runs whose owners have died, and gives them.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_reconcile(
    recorder: Option<&runcore_recorder>,
    out: Option<&mut MaybeUninit<*mut runcore_runs>>,
) -> runcore_status {
    guard(|| fill(out, || get("recorder", recorder)?.reconcile().map(hand_out)))
}

/// Removes the runs that ended before a time, with their events and calls, while other processes go on writing. With
/// `archive`, the removed lines are added to the log and ledger in that folder. After a failure, call it again.
///
/// options: {before, archive, dryRun}
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_prune(
    recorder: Option<&runcore_recorder>,
    options: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_pruned>>,
) -> runcore_status {
    guard(|| fill(out, || get("recorder", recorder)?.prune(&options.options("options")?).map(hand_out)))
}

/// Ends this recorder's running runs as cancelled, and refuses later runs and verdicts. A failed close can be repeated.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_close(recorder: Option<&runcore_recorder>) -> runcore_status {
    guard(|| get("recorder", recorder)?.close())
}

/// Frees a recorder without closing it: its runs go on until they end or are freed.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorder_free(recorder: Option<Box<runcore_recorder>>) {
    handle::free(recorder);
}

/// As runcore_run_id. The run's events and spend rows carry it as `runId`.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_id(
    run: Option<&runcore_recorded_run>,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(get("run", run)?.label.lend())))
}

/// The run's number among those of its role.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_number(
    run: Option<&runcore_recorded_run>,
    out: Option<&mut MaybeUninit<f64>>,
) -> runcore_status {
    guard(|| fill(out, || Ok(get("run", run)?.value.number() as f64)))
}

/// As runcore_run_stage.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_stage(
    run: Option<&runcore_recorded_run>,
    name: Utf8,
    progress: Option<&runcore_steps>,
) -> runcore_status {
    guard(|| get("run", run)?.value.stage(name.required("name")?, progress.map(Steps::from)))
}

/// As runcore_run_cancel_requested.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_cancel_requested(
    run: Option<&runcore_recorded_run>,
    out: Option<&mut MaybeUninit<runcore_stop>>,
) -> runcore_status {
    guard(|| fill(out, || get("run", run)?.value.stop_reason().map(runcore_stop::from)))
}

/// Records a call to a model, until the run has ended.
///
/// row: as for runcore_ledger_append. The model defaults to the run's.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_spend(run: Option<&runcore_recorded_run>, row: Utf8) -> runcore_status {
    guard(|| get("run", run)?.value.spend_json(row.required("row")?.as_bytes(), now()))
}

/// Ends the run in a `state` that is any runcore_state but RUNCORE_RUNNING. The first ending stands, and after a
/// failure this can be called again. Each string may be NULL. A success with a `commit` queues a merge, which is given
/// as a list of one or none unless `out` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_end(
    run: Option<&runcore_recorded_run>,
    state: c_int,
    commit: Utf8,
    summary: Utf8,
    error: Utf8,
    out: Option<&mut MaybeUninit<*mut runcore_merges>>,
) -> runcore_status {
    guard(|| {
        let ending = Ending {
            commit: commit.text("commit")?,
            summary: summary.text("summary")?,
            error: error.text("error")?,
            state: state_of(state)?,
        };
        get("run", run)?.value.end(ending).map(|merge| offer(merge, out))
    })
}

/// Frees a recorded run. One that has not ended is ended as failed.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_recorded_run_free(run: Option<Box<runcore_recorded_run>>) {
    handle::free(run);
}

/// As runcore_run_stage.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_attached_run_stage(
    run: Option<&runcore_attached_run>,
    name: Utf8,
    progress: Option<&runcore_steps>,
) -> runcore_status {
    guard(|| get("run", run)?.stage(name.required("name")?, progress.map(Steps::from)))
}

/// As runcore_recorded_run_spend, but a call that comes after the run's end still counts in the ledger.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_attached_run_spend(run: Option<&runcore_attached_run>, row: Utf8) -> runcore_status {
    guard(|| get("run", run)?.spend_json(row.required("row")?.as_bytes(), now()))
}

/// Frees the handle. The run stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn runcore_attached_run_free(run: Option<Box<runcore_attached_run>>) {
    handle::free(run);
}
