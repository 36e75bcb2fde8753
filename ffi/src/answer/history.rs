//! What a history answers.

use std::mem::MaybeUninit;

use runcore::json::Skipped;
use runcore_host::history::{Class, Ended, Group, Row, Rows, RunResult, Summary, Tally};

use super::{Arena, View, free, json, or_nan, runcore_skipped};
use crate::error::runcore_status;
use crate::text::runcore_str;

/// What kind of result a run had.
#[repr(C)]
pub enum runcore_class {
    /// Its change merged, or waits to.
    RUNCORE_CLASS_CHANGES = 0,
    /// It succeeded without a change, was skipped, or was stopped by its user.
    RUNCORE_CLASS_NONE = 1,
    /// It refused its task.
    RUNCORE_CLASS_REFUSED = 2,
    /// Anything else.
    RUNCORE_CLASS_PROBLEMS = 3,
}

/// One finished run. Any string or number may be unknown.
#[repr(C)]
pub struct runcore_row {
    /// When it ended.
    ts: f64,
    /// Who ran it.
    role: runcore_str,
    /// Its number among its role's runs.
    run: f64,
    /// Its id in the registry.
    run_id: runcore_str,
    /// The model that its start names.
    model: runcore_str,
    /// Its result. For a change, that is the merge's verdict, or "queued" while there is none.
    result: runcore_str,
    /// The class of its result.
    result_class: runcore_class,
    /// The time from its start to its end.
    duration_ms: f64,
    /// The tokens it used.
    tokens: f64,
    /// What it cost, in dollars.
    cost_usd: f64,
    /// What it says it did.
    summary: runcore_str,
    /// What it says went wrong.
    error: runcore_str,
    /// The commit that the verdict is about.
    commit: runcore_str,
    /// How many of its calls have no price, and so are missing from its cost.
    unpriced_calls: f64,
}

fn count_or_nan(count: Option<u64>) -> f64 {
    or_nan(count.map(|count| count as f64))
}

impl View<Row> for runcore_row {
    fn of(row: &Row, arena: &Arena) -> Self {
        Self {
            ts: or_nan(row.ts),
            role: arena.text(row.role.as_deref()),
            run: count_or_nan(row.run),
            run_id: arena.text(row.run_id.as_deref()),
            model: arena.text(row.model.as_deref()),
            result: arena.text(row.result.as_ref().map(RunResult::as_bytes)),
            result_class: match row.class {
                Class::Changes => runcore_class::RUNCORE_CLASS_CHANGES,
                Class::None => runcore_class::RUNCORE_CLASS_NONE,
                Class::Refused => runcore_class::RUNCORE_CLASS_REFUSED,
                Class::Problems => runcore_class::RUNCORE_CLASS_PROBLEMS,
            },
            duration_ms: or_nan(row.duration_ms),
            tokens: count_or_nan(row.tokens),
            cost_usd: or_nan(row.cost_usd),
            summary: arena.text(row.summary.as_deref()),
            error: arena.text(row.error.as_deref()),
            commit: arena.text(row.commit.as_deref()),
            unpriced_calls: count_or_nan(row.unpriced_calls),
        }
    }
}

/// The answer to a history query or a poll.
#[repr(C)]
pub struct runcore_rows {
    /// The runs: newest first from a query, oldest first from a poll.
    items: *const *const runcore_row,
    /// How many items there are.
    count: usize,
    /// What could not be used.
    skipped: *const runcore_skipped,
    /// False if the log begins after a query's `since`, so that earlier runs of the window may have been rotated out.
    covered: bool,
    /// Whether a poll found the log cut or replaced, so that these runs do not follow on from the last ones.
    reset: bool,
    /// Whether the next poll need not wait.
    more: bool,
}

impl runcore_rows {
    fn new(rows: &[Row], skipped: &Skipped, arena: &Arena) -> Self {
        let items = arena.views(rows);
        let skipped = arena.view(skipped);
        Self { items, count: rows.len(), skipped, covered: true, reset: false, more: false }
    }
}

impl View<Rows> for runcore_rows {
    fn of(found: &Rows, arena: &Arena) -> Self {
        Self { covered: found.covered, ..Self::new(&found.rows, &found.skipped, arena) }
    }
}

impl View<Ended> for runcore_rows {
    fn of(ended: &Ended, arena: &Arena) -> Self {
        Self { reset: ended.reset, more: ended.more, ..Self::new(&ended.rows, &ended.skipped, arena) }
    }
}

/// The counts and sums of some runs.
#[repr(C)]
pub struct runcore_tally {
    /// What the runs share, or the first such thing. It is unknown for the total, and for the runs that have none.
    key: runcore_str,
    /// How many runs there are.
    runs: u64,
    /// How many are in RUNCORE_CLASS_CHANGES.
    changes: u64,
    /// How many are in RUNCORE_CLASS_NONE.
    none: u64,
    /// How many are in RUNCORE_CLASS_REFUSED.
    refused: u64,
    /// How many are in RUNCORE_CLASS_PROBLEMS.
    problems: u64,
    /// The tokens they used.
    tokens: f64,
    /// What they cost, in dollars.
    cost_usd: f64,
    /// When the latest run with a change ended, if there is one.
    last_change_ts: f64,
    /// The time taken by those whose start is known, if there are any.
    duration_ms: f64,
    /// How many of the changes have merged.
    merged: u64,
    /// How many of the changes wait for a verdict.
    pending: u64,
    /// How many of their calls have no price, and so are missing from the cost.
    unpriced_calls: u64,
    /// If `by` was a list, one key for each of its items.
    keys: *const *const runcore_str,
    /// How many keys there are.
    key_count: usize,
}

impl View<Tally> for runcore_tally {
    fn of(tally: &Tally, _: &Arena) -> Self {
        Self {
            key: runcore_str::UNKNOWN,
            runs: tally.runs,
            changes: tally.changes,
            none: tally.none,
            refused: tally.refused,
            problems: tally.problems,
            tokens: tally.tokens as f64,
            cost_usd: tally.cost_usd,
            last_change_ts: or_nan(tally.last_change_ts),
            duration_ms: or_nan(tally.duration_ms),
            merged: tally.merged,
            pending: tally.pending,
            unpriced_calls: tally.unpriced_calls,
            keys: std::ptr::null(),
            key_count: 0,
        }
    }
}

impl View<Group> for runcore_tally {
    fn of(group: &Group, arena: &Arena) -> Self {
        Self {
            key: arena.text(group.key.as_deref()),
            keys: arena.list(group.keys.iter().map(|key| arena.text(key.as_deref()))),
            key_count: group.keys.len(),
            ..Self::of(&group.tally, arena)
        }
    }
}

/// The answer to a summary query.
#[repr(C)]
pub struct runcore_summary {
    /// The groups in the order of their keys, the unknown one last.
    items: *const *const runcore_tally,
    /// How many items there are.
    count: usize,
    /// What could not be used.
    skipped: *const runcore_skipped,
    /// All runs together.
    total: *const runcore_tally,
    /// As in runcore_rows.
    covered: bool,
}

impl View<Summary> for runcore_summary {
    fn of(summary: &Summary, arena: &Arena) -> Self {
        Self {
            items: arena.views(&summary.groups),
            count: summary.groups.len(),
            skipped: arena.view(&summary.skipped),
            total: arena.view(&summary.total),
            covered: summary.covered,
        }
    }
}

/// The whole answer as JSON: {rows, covered, skipped} of a query, or {rows, skipped, reset, more} of a poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_rows_json(
    rows: *const runcore_rows,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("rows", rows, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_rows_free(rows: *mut runcore_rows) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(rows) }
}

/// The whole answer as JSON: {groups, total, covered, skipped}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_summary_json(
    summary: *const runcore_summary,
    out: Option<&mut MaybeUninit<runcore_str>>,
) -> runcore_status {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { json("summary", summary, out) }
}

/// Frees the answer and all that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn runcore_summary_free(summary: *mut runcore_summary) {
    // SAFETY: the header asks for an answer that is still live.
    unsafe { free(summary) }
}
