//! The account of one run.

use std::mem::MaybeUninit;

use runcore_host::recorder::{Description, MergeAttempt, RunSummary, Stage};

use super::runs::runcore_state;
use super::spend::runcore_sums;
use super::{Arena, View, free, json, or_nan};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// A run that may still be running.
#[repr(C)]
pub struct runcore_run_summary {
    /// Its id.
    run_id: runcore_str,
    /// Its role.
    role: runcore_str,
    /// Its number among its role's runs, or 0 if no recorder began it.
    run: u64,
    /// Its state in the registry.
    state: runcore_state,
    /// Its result, once it has ended. For a change, that is the merge's verdict, or "queued" while there is none.
    result: runcore_str,
    /// Its latest stage.
    stage: runcore_str,
    /// The model that it began with.
    model: runcore_str,
    /// The machine that it began on.
    host: runcore_str,
    /// The project that it began with.
    project: runcore_str,
    /// The tag that it began with.
    tag: runcore_str,
    /// The run that led to it.
    parent_run_id: runcore_str,
    /// When it began.
    started_at: f64,
    /// When it ended.
    ended_at: f64,
    /// How long it took, or has taken so far.
    duration_ms: f64,
    /// The tokens of its own calls.
    tokens: u64,
    /// The dollars of its own calls.
    cost_usd: f64,
    /// How many of its own calls have no price.
    unpriced_calls: u64,
    /// What it says it did.
    summary: runcore_str,
    /// What went wrong.
    error: runcore_str,
    /// The commit of its change.
    commit: runcore_str,
}

impl View<RunSummary> for runcore_run_summary {
    fn of(run: &RunSummary, arena: &Arena) -> Self {
        Self {
            run_id: arena.text(Some(&run.run_id)),
            role: arena.text(Some(&run.role)),
            run: run.run.unwrap_or(0),
            state: run.state.into(),
            result: arena.text(run.result.as_ref().map(|result| result.as_bytes())),
            stage: arena.text(run.stage.as_deref()),
            model: arena.text(run.model.as_deref()),
            host: arena.text(run.host.as_deref()),
            project: arena.text(run.project.as_deref()),
            tag: arena.text(run.tag.as_deref()),
            parent_run_id: arena.text(run.parent_run_id.as_deref()),
            started_at: run.started_at,
            ended_at: or_nan(run.ended_at),
            duration_ms: run.duration_ms,
            tokens: run.tokens,
            cost_usd: or_nan(run.cost_usd),
            unpriced_calls: run.unpriced_calls,
            summary: arena.text(run.summary.as_deref()),
            error: arena.text(run.error.as_deref()),
            commit: arena.text(run.commit.as_deref()),
        }
    }
}

/// One visit to a stage.
#[repr(C)]
pub struct runcore_stage {
    /// Its name.
    name: runcore_str,
    /// When the run entered it.
    started_at: f64,
    /// The time until the next stage, the run's end or now.
    duration_ms: f64,
    /// The run's own calls in it.
    spend: *const runcore_sums,
}

impl View<Stage> for runcore_stage {
    fn of(stage: &Stage, arena: &Arena) -> Self {
        Self {
            name: arena.text(Some(&stage.name)),
            started_at: stage.started_at,
            duration_ms: stage.duration_ms,
            spend: arena.view(&stage.spend),
        }
    }
}

/// One attempt to merge a change.
#[repr(C)]
pub struct runcore_merge_attempt {
    /// The commit that was tried.
    commit: runcore_str,
    /// When it was queued.
    queued_at: f64,
    /// Its latest verdict, if it has one.
    result: runcore_str,
    /// Why it failed or was rejected.
    reason: runcore_str,
    /// When it got that verdict.
    judged_at: f64,
}

impl View<MergeAttempt> for runcore_merge_attempt {
    fn of(attempt: &MergeAttempt, arena: &Arena) -> Self {
        Self {
            commit: arena.text(attempt.commit.as_deref()),
            queued_at: or_nan(attempt.queued_at),
            result: arena.text(attempt.result.as_ref().map(|result| result.as_bytes())),
            reason: arena.text(attempt.reason.as_deref()),
            judged_at: or_nan(attempt.judged_at),
        }
    }
}

/// All that is known of one run.
#[repr(C)]
pub struct runcore_description {
    /// The run itself.
    run: *const runcore_run_summary,
    /// The `meta` that it began with, as JSON.
    meta: runcore_str,
    /// Its stages in order.
    stages: *const *const runcore_stage,
    /// How many stages there are.
    stage_count: usize,
    /// Its own calls.
    own_spend: *const runcore_sums,
    /// Those and the calls of all its descendants.
    total_spend: *const runcore_sums,
    /// Its budget in dollars, if it has one.
    budget_limit: f64,
    /// That limit less the total's amount. It is negative once the limit is passed.
    budget_remaining: f64,
    /// The runs that it led to directly, in the order in which they began.
    children: *const *const runcore_run_summary,
    /// How many children there are.
    child_count: usize,
    /// The attempts to merge its change, in order.
    merges: *const *const runcore_merge_attempt,
    /// How many attempts there are.
    merge_count: usize,
}

impl View<Description> for runcore_description {
    fn of(description: &Description, arena: &Arena) -> Self {
        let Description { run, meta, stages, spend, children, merges, .. } = description;
        Self {
            run: arena.view(run),
            meta: meta.as_ref().map_or(runcore_str::UNKNOWN, |meta| arena.json(meta.to_string().as_bytes())),
            stages: arena.views(stages),
            stage_count: stages.len(),
            own_spend: arena.view(&spend.own),
            total_spend: arena.view(&spend.total),
            budget_limit: or_nan(spend.budget.as_ref().map(|budget| budget.limit)),
            budget_remaining: or_nan(spend.budget.as_ref().map(|budget| budget.remaining)),
            children: arena.views(children),
            child_count: children.len(),
            merges: arena.views(merges),
            merge_count: merges.len(),
        }
    }
}

/// The whole answer as JSON: {run, meta, stages, spend, children, merges}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_description_json(
    description: *const runcore_description,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("description", description, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_description_free(description: *mut runcore_description) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(description) }
}
