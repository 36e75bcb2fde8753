//! What a ledger answers.

use std::mem::MaybeUninit;

use runcore_host::spend::{Group, Rollup, Sums};

use super::{Arena, View, free, json, or_nan, runcore_skipped};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// What some calls to models used together.
#[repr(C)]
pub struct runcore_sums {
    /// The model, day or other key of a group. It is unknown for other sums, and for the calls that have none.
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
            input_tokens: sums.tokens.input,
            output_tokens: sums.tokens.output,
            reasoning_tokens: sums.tokens.reasoning,
            cache_read_tokens: sums.tokens.cache_read,
            cache_write_tokens: sums.tokens.cache_write,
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
    /// How many rows of the whole ledger were replaced by a later one with the same key.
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
