//! What a ledger answers.

use std::mem::MaybeUninit;

use runcore_host::spend::{Call, Calls, Group, Rollup, Sums};

use super::{Arena, View, free, json, or_nan, runcore_skipped};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// What some calls to models used together.
#[repr(C)]
pub struct runcore_sums {
    /// The model, day or other key of a group. It is unknown for other sums, and for the calls that have none.
    /// If the query's `by` is a list, this is the first key, and runcore_rollup_json has them all.
    key: runcore_str,
    /// Dollars, over the calls whose amount is known.
    amount: f64,
    /// How many calls there were.
    calls: u64,
    /// How many of them have no known amount. They are not free.
    unpriced_calls: u64,
    /// Tokens sent to the model.
    input_tokens: f64,
    /// Tokens written by the model.
    output_tokens: f64,
    /// Tokens spent on reasoning.
    reasoning_tokens: f64,
    /// Tokens read from the provider's cache.
    cache_read_tokens: f64,
    /// Tokens written to the provider's cache.
    cache_write_tokens: f64,
}

impl View<Sums> for runcore_sums {
    fn of(sums: &Sums, _: &Arena) -> Self {
        Self {
            key: runcore_str::UNKNOWN,
            amount: sums.amount,
            calls: sums.calls,
            unpriced_calls: sums.unpriced_calls,
            input_tokens: sums.tokens.input as f64,
            output_tokens: sums.tokens.output as f64,
            reasoning_tokens: sums.tokens.reasoning as f64,
            cache_read_tokens: sums.tokens.cache_read as f64,
            cache_write_tokens: sums.tokens.cache_write as f64,
        }
    }
}

impl View<Group> for runcore_sums {
    fn of(group: &Group, arena: &Arena) -> Self {
        Self { key: arena.text(group.key.as_deref()), ..Self::of(&group.sums, arena) }
    }
}

/// The answer to a spend query.
#[repr(C)]
pub struct runcore_rollup {
    /// The groups, largest amount first.
    items: *const *const runcore_sums,
    /// How many items there are.
    count: usize,
    /// What could not be used.
    skipped: *const runcore_skipped,
    /// All calls that pass the filters.
    total: *const runcore_sums,
    /// Those of them that were for nothing.
    wasted: *const runcore_sums,
    /// How many rows of the whole ledger do not count, because another row with their key stands for them.
    duplicates: u64,
    /// The zone in which days were cut.
    time_zone: runcore_str,
    /// The query's budget in dollars, if it has one.
    budget_limit: f64,
    /// That limit less the total's amount. It is negative once the limit is passed.
    budget_remaining: f64,
}

impl View<Rollup> for runcore_rollup {
    fn of(rollup: &Rollup, arena: &Arena) -> Self {
        Self {
            items: arena.views(&rollup.groups),
            count: rollup.groups.len(),
            skipped: arena.view(&rollup.skipped),
            total: arena.view(&rollup.total),
            wasted: arena.view(&rollup.wasted),
            duplicates: rollup.duplicates,
            time_zone: arena.str(&rollup.time_zone),
            budget_limit: or_nan(rollup.budget.map(|budget| budget.limit)),
            budget_remaining: or_nan(rollup.budget.map(|budget| budget.remaining)),
        }
    }
}

/// The whole answer as JSON: {total, groups, wasted, duplicates, timeZone, budget, skipped}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_rollup_json(
    rollup: *const runcore_rollup,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("rollup", rollup, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_rollup_free(rollup: *mut runcore_rollup) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(rollup) }
}

/// One call to a model.
#[repr(C)]
pub struct runcore_call {
    /// When it was made, in epoch milliseconds.
    ts: f64,
    /// The model.
    model: runcore_str,
    /// Its key.
    key: runcore_str,
    /// The run that it belongs to.
    run_id: runcore_str,
    /// The role of that run.
    role: runcore_str,
    /// The stage that the run was in.
    stage: runcore_str,
    /// Dollars. It is unknown if the call is unpriced.
    amount: f64,
    /// Tokens sent to the model.
    input_tokens: u64,
    /// Tokens written by the model.
    output_tokens: u64,
    /// Tokens spent on reasoning.
    reasoning_tokens: u64,
    /// Tokens read from the provider's cache.
    cache_read_tokens: u64,
    /// Tokens written to the provider's cache.
    cache_write_tokens: u64,
}

impl View<Call> for runcore_call {
    fn of(call: &Call, arena: &Arena) -> Self {
        Self {
            ts: or_nan(call.ts),
            model: arena.text(call.model.as_deref()),
            key: arena.text(call.key.as_deref()),
            run_id: arena.text(call.run_id.as_deref()),
            role: arena.text(call.role.as_deref()),
            stage: arena.text(call.stage.as_deref()),
            amount: or_nan(call.amount),
            input_tokens: call.tokens.input,
            output_tokens: call.tokens.output,
            reasoning_tokens: call.tokens.reasoning,
            cache_read_tokens: call.tokens.cache_read,
            cache_write_tokens: call.tokens.cache_write,
        }
    }
}

/// The calls that a query asks for.
#[repr(C)]
pub struct runcore_calls {
    /// The calls, in the order of the ledger.
    items: *const *const runcore_call,
    /// How many items there are.
    count: usize,
    /// What could not be used.
    skipped: *const runcore_skipped,
}

impl View<Calls> for runcore_calls {
    fn of(answer: &Calls, arena: &Arena) -> Self {
        Self { items: arena.views(&answer.calls), count: answer.calls.len(), skipped: arena.view(&answer.skipped) }
    }
}

/// The whole answer as JSON: {calls, skipped}. Each call is its whole row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_calls_json(
    calls: *const runcore_calls,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("calls", calls, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_calls_free(calls: *mut runcore_calls) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(calls) }
}
