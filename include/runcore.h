/* runcore: an agent harness's run registry, event logs, merge verdicts, history and spend, in plain JSON files.
 * C99 or C++; link with -lcore. Generated from ffi/src by `UPDATE_HEADER=1 cargo test -p runcore-ffi`.
 *
 * Arguments
 *   Inputs come before the output, which is called `out` and is untouched when a call fails. Strings are UTF-8 and end
 *   in a NUL. Options, queries and filters are JSON objects with the keys of the Node API, and NULL gives the defaults.
 *   Any other NULL is an error unless the function says otherwise. No pointer is kept after a call. Times are epoch
 *   milliseconds. Calls block.
 *
 * Ownership
 *   A `T *` that you get through `out` is yours, until you give it to the `_free` function of its type. Those take NULL.
 *   Handles and answers are independent of each other and can be freed in any order. All that an answer points to
 *   lives as long as the answer, and none of it may be changed. Later versions may add fields at the end of a struct,
 *   so never make one yourself, except for runcore_str and runcore_steps. In a struct, a string that is not known has
 *   NULL as its `data`, and a number that is not known is NaN.
 *
 * Errors
 *   A call that can fail returns a runcore_status, and runcore_last_error() then tells the thread more. A damaged line
 *   is no failure: it is listed in the answer's `skipped`. A bug of ours is RUNCORE_INTERNAL, and never unwinds into you.
 *
 * Threads
 *   Any number of threads may use a handle or an answer at once through functions that take it as `const`. The others,
 *   which are a follower's calls and each `_free`, need it to themselves. A large read uses threads of its own, and they
 *   end with the call. Only a recorder on a database keeps a thread, until it is closed. No signal handler is installed.
 *
 * fork and dlclose
 *   In a forked child, a call on an inherited handle fails with RUNCORE_CLOSED. The child should `exec`, or free every
 *   inherited registry, recorder and run: that leaves the parent's runs alone, but until then they count as alive even
 *   if the parent dies. The child can make new handles, unless another thread was inside runcore at the fork. `dlclose`
 *   is safe, and leaves the code mapped for the threads that have used it. On Windows, do not unload the DLL.
 */

#ifndef RUNCORE_H
#define RUNCORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RUNCORE_VERSION "0.1.0"

// A file of events that any number of processes append to.
typedef struct runcore_log runcore_log;

// Gives each event of a log once and in order, through rotations.
typedef struct runcore_follower runcore_follower;

// The finished runs of a log. Keep it: a repeated query parses only what has changed.
typedef struct runcore_history runcore_history;

// Gives a row for each run as it ends.
typedef struct runcore_row_follower runcore_row_follower;

// A file with a row for each call to a model. Keep it: a repeated query parses only what has changed.
typedef struct runcore_ledger runcore_ledger;

// The runs of one folder, shared by any number of processes. A write is durable when it returns.
typedef struct runcore_registry runcore_registry;

// A run that this process owns. After a failed write the change is remembered, and any later write stores it.
typedef struct runcore_run runcore_run;

// A registry, a log and a ledger in one folder or database, which together follow each run to its verdict and cost.
typedef struct runcore_recorder runcore_recorder;

// A recorder's run that this process owns.
typedef struct runcore_recorded_run runcore_recorded_run;

// A recorder's run that this process works for and does not own.
typedef struct runcore_attached_run runcore_attached_run;

// How a call went. Later versions may add failures.
typedef enum {
  // It succeeded.
  RUNCORE_OK = 0,
  // An argument is wrong. The message names it.
  RUNCORE_INVALID_ARGUMENT = 1,
  // A file operation failed, or a request to a database did.
  RUNCORE_IO = 2,
  // A file is UTF-16, and not UTF-8.
  RUNCORE_ENCODING = 3,
  // Input is past a documented limit.
  RUNCORE_TOO_LARGE = 4,
  // The run index cannot be read as one.
  RUNCORE_CORRUPT = 5,
  // Another process kept a lock for longer than we wait.
  RUNCORE_LOCK_TIMEOUT = 6,
  // No run has this id.
  RUNCORE_UNKNOWN_RUN = 7,
  // The handle has been closed or belongs to the process that forked this one, or the run has ended.
  RUNCORE_CLOSED = 8,
  // runcore_registry_interrupt stopped a wait.
  RUNCORE_INTERRUPTED = 9,
  // A bug in runcore.
  RUNCORE_INTERNAL = 10,
  // As many runs of the kind are alive as `maxConcurrent` allows, or another prune or index build is under way.
  RUNCORE_BUSY = 11,
  // A budget that covers the run is spent.
  RUNCORE_OVER_BUDGET = 12,
  // A call under a budget has no price. This is only ever a warning.
  RUNCORE_UNPRICED = 13,
} runcore_status;

// What kind of result a run had.
typedef enum {
  // Its change merged, or waits to.
  RUNCORE_CLASS_CHANGES = 0,
  // It succeeded without a change, was skipped, or was stopped by its user.
  RUNCORE_CLASS_NONE = 1,
  // It refused its task.
  RUNCORE_CLASS_REFUSED = 2,
  // Anything else.
  RUNCORE_CLASS_PROBLEMS = 3,
} runcore_class;

// Where a run stands. It starts as running and moves once.
typedef enum {
  // It has not ended.
  RUNCORE_RUNNING = 0,
  // It did its work.
  RUNCORE_SUCCEEDED = 1,
  // It did not, or its owner died.
  RUNCORE_FAILED = 2,
  // It was stopped on request.
  RUNCORE_CANCELLED = 3,
  // Its owner says that it was cut short. RUNCORE_INTERRUPTED is a status, not a state.
  RUNCORE_STATE_INTERRUPTED = 4,
} runcore_state;

// What is known of a run's owner.
typedef enum {
  // The index has the run as ended.
  RUNCORE_OWNER_NONE = 0,
  // It is there, though perhaps stopped or stuck.
  RUNCORE_OWNER_ALIVE = 1,
  // It is gone for good, and the run is shown as failed.
  RUNCORE_OWNER_DEAD = 2,
  // It cannot be seen from here.
  RUNCORE_OWNER_UNKNOWN = 3,
} runcore_owner;

// What came of asking for a run to be cancelled.
typedef enum {
  // The request is in the row, where the owner will find it.
  RUNCORE_CANCEL_REQUESTED = 0,
  // The run is over, or its owner is dead.
  RUNCORE_CANCEL_ALREADY_ENDED = 1,
  // Its owner does not look for requests.
  RUNCORE_CANCEL_NOT_CANCELLABLE = 2,
  // The index has no such run.
  RUNCORE_CANCEL_UNKNOWN_RUN = 3,
} runcore_cancel;

// Whether an owner is asked to stop a run, and why.
typedef enum {
  // It may go on.
  RUNCORE_STOP_NONE = 0,
  // Someone cancelled it or an ancestor, or its registry was closed.
  RUNCORE_STOP_CANCELLED = 1,
  // It or an ancestor has outlived its `timeoutMs`.
  RUNCORE_STOP_TIMED_OUT = 2,
  // A budget that covers it is spent.
  RUNCORE_STOP_OVER_BUDGET = 3,
  // Its owner was taken for dead, and somebody else has ended it.
  RUNCORE_STOP_FENCED = 4,
} runcore_stop;

// UTF-8 that the library owns. It is followed by a NUL, and may also hold one where the JSON had \u0000.
typedef struct {
  // The text, or NULL if it is not known.
  const char *data;
  // Its length in bytes.
  size_t len;
} runcore_str;

// A failure.
typedef struct {
  // Its kind.
  runcore_status status;
  // The system's errno, or on Windows its GetLastError. It is 0 if the system did not refuse anything.
  int os_error;
  // Its kind as Node spells it, such as "invalid-argument".
  runcore_str code;
  // What went wrong, on one line that is safe to print.
  runcore_str message;
  // The file concerned, if there is one.
  runcore_str path;
} runcore_error;

// One event, whichever envelope it was stored in.
typedef struct {
  // When it happened.
  double ts;
  // Who logged it.
  runcore_str source;
  // What happened.
  runcore_str type;
  // All of it, as a JSON object.
  runcore_str json;
} runcore_event;

// A line, or a value in one, that a read could not use.
typedef struct {
  // The file. It is not known for bytes in memory.
  runcore_str file;
  // Where the line or the damaged span starts, in bytes.
  uint64_t offset;
  // What is wrong.
  runcore_str reason;
} runcore_skipped_line;

// What a read could not use.
typedef struct {
  // The first 100 faults, in the order of the log.
  const runcore_skipped_line *const *items;
  // How many items there are.
  size_t count;
  // How many faults there were.
  uint64_t total;
} runcore_skipped;

// The answer to a read or a poll.
typedef struct {
  // The events, oldest first.
  const runcore_event *const *items;
  // How many items there are.
  size_t count;
  // What could not be used.
  const runcore_skipped *skipped;
  // Where a read ended: a follower that starts here misses and repeats nothing. After a poll, ask the follower.
  runcore_str cursor;
  // Whether a poll found the log cut or replaced, so that these events do not follow on from the last ones.
  bool reset;
  // Whether a poll stopped at its limit, so that the next need not wait.
  bool more;
} runcore_events;

// One finished run. Any string or number may be unknown.
typedef struct {
  // When it ended.
  double ts;
  // Who ran it.
  runcore_str role;
  // Its number among its role's runs.
  double run;
  // Its id in the registry.
  runcore_str run_id;
  // The model that its start names.
  runcore_str model;
  // Its result. For a change, that is the merge's verdict, or "queued" while there is none.
  runcore_str result;
  // The class of its result.
  runcore_class result_class;
  // The time from its start to its end.
  double duration_ms;
  // The tokens it used.
  double tokens;
  // What it cost, in dollars.
  double cost_usd;
  // What it says it did.
  runcore_str summary;
  // What it says went wrong.
  runcore_str error;
  // The commit that the verdict is about.
  runcore_str commit;
  // How many of its calls have no price, and so are missing from its cost.
  double unpriced_calls;
} runcore_row;

// The answer to a history query or a poll.
typedef struct {
  // The runs: newest first from a query, oldest first from a poll.
  const runcore_row *const *items;
  // How many items there are.
  size_t count;
  // What could not be used.
  const runcore_skipped *skipped;
  // False if the log begins after a query's `since`, so that earlier runs of the window may have been rotated out.
  bool covered;
  // Whether a poll found the log cut or replaced, so that these runs do not follow on from the last ones.
  bool reset;
  // Whether the next poll need not wait.
  bool more;
} runcore_rows;

// The counts and sums of some runs.
typedef struct {
  // What the runs share, or the first such thing. It is unknown for the total, and for the runs that have none.
  runcore_str key;
  // How many runs there are.
  uint64_t runs;
  // How many are in RUNCORE_CLASS_CHANGES.
  uint64_t changes;
  // How many are in RUNCORE_CLASS_NONE.
  uint64_t none;
  // How many are in RUNCORE_CLASS_REFUSED.
  uint64_t refused;
  // How many are in RUNCORE_CLASS_PROBLEMS.
  uint64_t problems;
  // The tokens they used.
  double tokens;
  // What they cost, in dollars.
  double cost_usd;
  // When the latest run with a change ended, if there is one.
  double last_change_ts;
  // The time taken by those whose start is known, if there are any.
  double duration_ms;
  // How many of the changes have merged.
  uint64_t merged;
  // How many of the changes wait for a verdict.
  uint64_t pending;
  // How many of their calls have no price, and so are missing from the cost.
  uint64_t unpriced_calls;
  // If `by` was a list, one key for each of its items.
  const runcore_str *const *keys;
  // How many keys there are.
  size_t key_count;
} runcore_tally;

// The answer to a summary query.
typedef struct {
  // The groups in the order of their keys, the unknown one last.
  const runcore_tally *const *items;
  // How many items there are.
  size_t count;
  // What could not be used.
  const runcore_skipped *skipped;
  // All runs together.
  const runcore_tally *total;
  // As in runcore_rows.
  bool covered;
} runcore_summary;

// What some calls to models used together.
typedef struct {
  // The model, day or other key of a group. It is unknown for other sums, and for the calls that have none.
  // If the query's `by` is a list, this is the first key, and runcore_rollup_json has them all.
  runcore_str key;
  // Dollars, over the calls whose amount is known.
  double amount;
  // How many calls there were.
  uint64_t calls;
  // How many of them have no known amount. They are not free.
  uint64_t unpriced_calls;
  // Tokens sent to the model.
  double input_tokens;
  // Tokens written by the model.
  double output_tokens;
  // Tokens spent on reasoning.
  double reasoning_tokens;
  // Tokens read from the provider's cache.
  double cache_read_tokens;
  // Tokens written to the provider's cache.
  double cache_write_tokens;
} runcore_sums;

// The answer to a spend query.
typedef struct {
  // The groups, largest amount first.
  const runcore_sums *const *items;
  // How many items there are.
  size_t count;
  // What could not be used.
  const runcore_skipped *skipped;
  // All calls that pass the filters.
  const runcore_sums *total;
  // Those of them that were for nothing.
  const runcore_sums *wasted;
  // How many rows of the whole ledger do not count, because another row with their key stands for them.
  uint64_t duplicates;
  // The zone in which days were cut.
  runcore_str time_zone;
  // The query's budget in dollars, if it has one.
  double budget_limit;
  // That limit less the total's amount. It is negative once the limit is passed.
  double budget_remaining;
} runcore_rollup;

// One call to a model.
typedef struct {
  // When it was made, in epoch milliseconds.
  double ts;
  // The model.
  runcore_str model;
  // Its key.
  runcore_str key;
  // The run that it belongs to.
  runcore_str run_id;
  // The role of that run.
  runcore_str role;
  // The stage that the run was in.
  runcore_str stage;
  // Dollars. It is unknown if the call is unpriced.
  double amount;
  // Tokens sent to the model.
  uint64_t input_tokens;
  // Tokens written by the model.
  uint64_t output_tokens;
  // Tokens spent on reasoning.
  uint64_t reasoning_tokens;
  // Tokens read from the provider's cache.
  uint64_t cache_read_tokens;
  // Tokens written to the provider's cache.
  uint64_t cache_write_tokens;
} runcore_call;

// The calls that a query asks for.
typedef struct {
  // The calls, in the order of the ledger.
  const runcore_call *const *items;
  // How many items there are.
  size_t count;
  // What could not be used.
  const runcore_skipped *skipped;
} runcore_calls;

// A row of the index. Only its id, kind, state and start are always known.
typedef struct {
  // Its id.
  runcore_str id;
  // What sort of run it is. For a recorded run, that is its role.
  runcore_str kind;
  // Where it stands.
  runcore_state state;
  // Whether its owner lives.
  runcore_owner owner;
  // When it began.
  double started_at;
  // When it ended.
  double ended_at;
  // The time since a running run's last stage or call, or else since it began.
  double idle_ms;
  // What started it.
  runcore_str command;
  // Its latest stage.
  runcore_str stage;
  // The steps behind it.
  double done;
  // All of its steps.
  double total;
  // The process that began it.
  double pid;
  // Where its result is.
  runcore_str result_ref;
  // Why it did not succeed.
  runcore_str failure;
  // The run that led to it.
  runcore_str parent_run_id;
  // The caller's own data, as JSON.
  runcore_str meta;
  // When something later made it obsolete.
  double superseded_at;
  // When someone first asked for it to be cancelled.
  double cancel_requested_at;
  // When its time budget runs out.
  double timeout_at;
  // Whether it is still running although that time has passed.
  bool overdue;
  // Whether it goes on when an ancestor is asked to stop.
  bool detached;
} runcore_run_info;

// Some runs of the index.
typedef struct {
  // The runs.
  const runcore_run_info *const *items;
  // How many items there are.
  size_t count;
} runcore_runs;

// What has gone wrong without failing a call.
typedef struct {
  // RUNCORE_CORRUPT for a damaged index that was set aside, RUNCORE_CLOSED for a run that somebody else had ended,
  // and RUNCORE_UNPRICED for a model with no price under a budget.
  const runcore_error *const *items;
  // How many items there are.
  size_t count;
} runcore_warnings;

// How far a run has come.
typedef struct {
  // The steps behind it.
  double done;
  // All of its steps.
  double total;
} runcore_steps;

// A run that may still be running.
typedef struct {
  // Its id.
  runcore_str run_id;
  // Its role.
  runcore_str role;
  // Its number among its role's runs, or 0 if no recorder began it.
  uint64_t run;
  // Its state in the registry.
  runcore_state state;
  // Its result, once it has ended. For a change, that is the merge's verdict, or "queued" while there is none.
  runcore_str result;
  // Its latest stage.
  runcore_str stage;
  // The model that it began with.
  runcore_str model;
  // The machine that it began on.
  runcore_str host;
  // The project that it began with.
  runcore_str project;
  // The tag that it began with.
  runcore_str tag;
  // The run that led to it.
  runcore_str parent_run_id;
  // When it began.
  double started_at;
  // When it ended.
  double ended_at;
  // How long it took, or has taken so far.
  double duration_ms;
  // The tokens of its own calls.
  uint64_t tokens;
  // The dollars of its own calls.
  double cost_usd;
  // How many of its own calls have no price.
  uint64_t unpriced_calls;
  // What it says it did.
  runcore_str summary;
  // What went wrong.
  runcore_str error;
  // The commit of its change.
  runcore_str commit;
} runcore_run_summary;

// One visit to a stage.
typedef struct {
  // Its name.
  runcore_str name;
  // When the run entered it.
  double started_at;
  // The time until the next stage, the run's end or now.
  double duration_ms;
  // The run's own calls in it.
  const runcore_sums *spend;
} runcore_stage;

// One attempt to merge a change.
typedef struct {
  // The commit that was tried.
  runcore_str commit;
  // When it was queued.
  double queued_at;
  // Its latest verdict, if it has one.
  runcore_str result;
  // Why it failed or was rejected.
  runcore_str reason;
  // When it got that verdict.
  double judged_at;
} runcore_merge_attempt;

// All that is known of one run.
typedef struct {
  // The run itself.
  const runcore_run_summary *run;
  // The `meta` that it began with, as JSON.
  runcore_str meta;
  // Its stages in order.
  const runcore_stage *const *stages;
  // How many stages there are.
  size_t stage_count;
  // Its own calls.
  const runcore_sums *own_spend;
  // Those and the calls of all its descendants.
  const runcore_sums *total_spend;
  // Its budget in dollars, if it has one.
  double budget_limit;
  // That limit less the total's amount. It is negative once the limit is passed.
  double budget_remaining;
  // The runs that it led to directly, in the order in which they began.
  const runcore_run_summary *const *children;
  // How many children there are.
  size_t child_count;
  // The attempts to merge its change, in order.
  const runcore_merge_attempt *const *merges;
  // How many attempts there are.
  size_t merge_count;
} runcore_description;

// A change on its way to being merged.
typedef struct {
  // The run that made it.
  runcore_str run_id;
  // That run's role.
  runcore_str role;
  // The commit of the latest attempt.
  runcore_str commit;
  // How often it has been queued.
  uint64_t attempts;
  // The latest verdict, if there has been one.
  runcore_str last_result;
} runcore_merge;

// Some merges.
typedef struct {
  // The merges.
  const runcore_merge *const *items;
  // How many items there are.
  size_t count;
} runcore_merges;

// What a prune removed or, in a dry run, would remove.
typedef struct {
  // How many runs.
  uint64_t runs;
  // How many lines of the log.
  uint64_t events;
  // How many lines of the ledger.
  uint64_t calls;
  // The size of those lines.
  uint64_t bytes;
  // How many runs were old enough and stayed, for a pending merge, a recent call or the sums of runs that stay.
  uint64_t spared;
  // Whether everything was left as it was.
  bool dry_run;
} runcore_pruned;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// This thread's latest failure, which stays valid until its next one. It is never NULL: if there has been none, or
// the thread is exiting, its status is RUNCORE_OK.
const runcore_error *runcore_last_error(void);

// The version of the library that is loaded, such as "1.2.3". RUNCORE_VERSION is that of this header.
const char *runcore_version(void);

// Makes a JSON string of `text`, with its quotes, to be put into an event or a query.
runcore_status runcore_quote(const char *text, char **out);

// Frees what runcore_quote made, which must not have been changed.
void runcore_quote_free(char *quoted);

// The log in a file. The file and its folder are made by the first append.
//
// options: {envelope: "flat" | "versioned", rotate: {bytes, keep}, sync}
runcore_status runcore_log_new(const char *file, const char *options, runcore_log **out);

// A copy of a log in memory, which can only be read.
runcore_status runcore_log_from_bytes(const void *bytes, size_t len, runcore_log **out);

// Appends an event, which is any JSON object. It is stamped with the time unless it has a `ts`.
runcore_status runcore_log_append(const runcore_log *log, const char *event);

// Reads events, from the archives too. A missing file has none.
//
// query: {last, since, until, types, sources, runId, fields}
runcore_status runcore_log_read(const runcore_log *log, const char *query, runcore_events **out);

// Starts to follow the log `from` "start", "end" or a cursor. NULL is "start".
runcore_status runcore_log_follow(const runcore_log *log, const char *from, runcore_follower **out);

// The same for the events that a query asks for. From the cursor of a read, it goes on with that read.
//
// query: {since, until, types, sources, runId, fields}
runcore_status runcore_log_follow_query(const runcore_log *log,
                                        const char *from,
                                        const char *query,
                                        runcore_follower **out);

// Frees a log. Its file stays.
void runcore_log_free(runcore_log *log);

// The events that have come since the last poll, without waiting. It reads at most `max_bytes`, or 64 MiB if that is
// 0, unless a single line is longer. After a failure the follower is where it was.
runcore_status runcore_follower_poll(runcore_follower *follower, uint64_t max_bytes, runcore_events **out);

// The place after the last event that was handed out, which any process can follow from. The string is valid until
// this is called again or the follower is freed.
runcore_status runcore_follower_cursor(runcore_follower *follower, runcore_str *out);

// Frees a follower.
void runcore_follower_free(runcore_follower *follower);

// The finished runs in a log file and its archives. A missing file has none.
runcore_status runcore_history_new(const char *file, runcore_history **out);

// The finished runs in the bytes of a log, which are copied.
runcore_status runcore_history_from_bytes(const void *bytes, size_t len, runcore_history **out);

// One row for each finished run, with its merge verdict.
//
// query: {last, since, until, roles, classes, models, grep, timeZone}
runcore_status runcore_history_rows(const runcore_history *history, const char *query, runcore_rows **out);

// Counts and sums of runs.
//
// query: {by: "role" | "model" | "day" | "month" | "host" | "stage", or a list of those},
// and the keys of runcore_history_rows
runcore_status runcore_history_summary(const runcore_history *history, const char *query, runcore_summary **out);

// Starts to follow the runs that end from now on. With `last` or `since`, those runs of the past come first.
//
// query: as for runcore_history_rows
runcore_status runcore_history_follow(const runcore_history *history, const char *query, runcore_row_follower **out);

// Frees a history.
void runcore_history_free(runcore_history *history);

// The runs that have ended since the last poll, each with the verdict that it had then. It does not wait.
runcore_status runcore_row_follower_poll(runcore_row_follower *follower, runcore_rows **out);

// Frees a follower of runs.
void runcore_row_follower_free(runcore_row_follower *follower);

// The ledger in a file. The file and its folder are made by the first append.
//
// options: {prices: {MODEL: {input, output, cacheRead, cacheWrite, cacheWrite1h, webSearch}}, priceList}, in dollars
runcore_status runcore_ledger_new(const char *file, const char *options, runcore_ledger **out);

// A copy of a ledger in memory, which can only be summed.
//
// options: as for runcore_ledger_new
runcore_status runcore_ledger_from_bytes(const void *bytes, size_t len, const char *options, runcore_ledger **out);

// Appends a call to a model.
//
// row: {model, usage, provider, cost, key, tag, ts, ...}, where usage is the object that the provider returned.
// In its place you may give tokens: {input, output, reasoning, cacheRead, cacheWrite}.
runcore_status runcore_ledger_append(const runcore_ledger *ledger, const char *row);

// Sums calls. A missing file has none.
//
// query: {by, since, until, where, timeZone, budget}
runcore_status runcore_ledger_rollup(const runcore_ledger *ledger, const char *query, runcore_rollup **out);

// Lists the calls that runcore_ledger_rollup would sum.
//
// query: {since, until, where, timeZone}
runcore_status runcore_ledger_calls(const runcore_ledger *ledger, const char *query, runcore_calls **out);

// Frees a ledger. Its file stays.
void runcore_ledger_free(runcore_ledger *ledger);

// The registry in a folder, which the first write makes.
//
// options: {maxRecords, lockTimeoutMs}
runcore_status runcore_registry_new(const char *home, const char *options, runcore_registry **out);

// Starts a run that this process owns. If this fails, there is no run.
//
// options: {command, total, parentRunId, detached, meta, timeoutMs, maxConcurrent}
runcore_status runcore_registry_begin(const runcore_registry *registry,
                                      const char *kind,
                                      const char *options,
                                      runcore_run **out);

// The runs in the index, newest start first. It never writes or waits for a lock.
//
// filter: {kind, state}
runcore_status runcore_registry_list(const runcore_registry *registry, const char *filter, runcore_runs **out);

// The run with this id, as a list of one or none. It never writes or waits for a lock.
runcore_status runcore_registry_find(const runcore_registry *registry, const char *id, runcore_runs **out);

// Waits until anybody's run has ended or its owner has died, and gives it as a list of one. If `timeout_ms`, which may
// be INFINITY, passes first, the run's state is still RUNCORE_RUNNING.
runcore_status runcore_registry_wait(const runcore_registry *registry,
                                     const char *id,
                                     double timeout_ms,
                                     runcore_runs **out);

// Makes each call on this registry that is now waiting, for a run or for the lock, fail with RUNCORE_INTERRUPTED.
// Given a registry of this process, it is safe in a signal handler.
runcore_status runcore_registry_interrupt(const runcore_registry *registry);

// Asks the owner of a run, in whatever process, to stop it.
runcore_status runcore_registry_cancel(const runcore_registry *registry, const char *id, runcore_cancel *out);

// Marks runs as made obsolete by something later, and counts those that had no mark. It stops none of them.
//
// selection: {ids, kind}, with at least one of the two
runcore_status runcore_registry_supersede(const runcore_registry *registry, const char *selection, size_t *out);

// What has gone wrong since the last call without failing a call.
runcore_status runcore_registry_take_warnings(const runcore_registry *registry, runcore_warnings **out);

// Ends this registry's running runs as cancelled. Afterwards it can only read. If this fails it can be called again.
// Closing a recorder's registry closes the recorder.
runcore_status runcore_registry_close(const runcore_registry *registry);

// Frees a registry without closing it: its runs go on until they end or are freed.
void runcore_registry_free(runcore_registry *registry);

// The id by which any process can find, await or cancel the run. The string lives as long as the handle.
runcore_status runcore_run_id(const runcore_run *run, runcore_str *out);

// Records the stage that the run has reached and, unless NULL, its `progress`. An ended run stays as it is.
runcore_status runcore_run_stage(const runcore_run *run, const char *name, const runcore_steps *progress);

// Whether the run should stop. Ask now and then, and end the run when the answer is not RUNCORE_STOP_NONE.
runcore_status runcore_run_cancel_requested(const runcore_run *run, runcore_stop *out);

// Ends the run in a `state` that is any runcore_state but RUNCORE_RUNNING. The first outcome stands. `result_ref` says
// where its result is and `failure` why it did not succeed; either may be NULL.
runcore_status runcore_run_settle(const runcore_run *run, int state, const char *result_ref, const char *failure);

// Frees a run. One that has not ended is ended as failed.
void runcore_run_free(runcore_run *run);

// Opens the records in a folder, which it makes if need be, or at a postgres:// URL. It ends the runs of dead owners.
//
// options: {prices, priceList, dailyBudgetUsd, timeZone, rotate, maxRecords, lockTimeoutMs, graceMs}
runcore_status runcore_recorder_open(const char *home, const char *options, runcore_recorder **out);

// A new handle to the recorder's registry.
runcore_status runcore_recorder_registry(const runcore_recorder *recorder, runcore_registry **out);

// A new handle to the recorder's log.
runcore_status runcore_recorder_log(const runcore_recorder *recorder, runcore_log **out);

// A new handle to the recorder's history.
runcore_status runcore_recorder_history(const runcore_recorder *recorder, runcore_history **out);

// A new handle to the recorder's ledger.
runcore_status runcore_recorder_ledger(const runcore_recorder *recorder, runcore_ledger **out);

// Starts a run that this process owns, with the next number of its role.
//
// options: {role, model, project, tag, parentRunId, detached, meta, timeoutMs, budgetUsd, maxConcurrent}; `role` is needed
runcore_status runcore_recorder_begin(const runcore_recorder *recorder,
                                      const char *options,
                                      runcore_recorded_run **out);

// A handle for recording stages and calls of a run that some other handle or process owns.
runcore_status runcore_recorder_attach(const runcore_recorder *recorder,
                                       const char *run_id,
                                       runcore_attached_run **out);

// The account of any run, running or however old. It never writes or waits for a lock.
runcore_status runcore_recorder_describe(const runcore_recorder *recorder,
                                         const char *run_id,
                                         runcore_description **out);

// Logs that a run's change has merged. This call and the next two change nothing after a final verdict. Unless `out`
// is NULL, they give the merge as it then stands, as a list of one.
runcore_status runcore_recorder_merge_done(const runcore_recorder *recorder, const char *run_id, runcore_merges **out);

// Logs that the latest attempt to merge has failed. If that `is_final` the run's result is "rejected", and `reason`
// may be NULL. If not, the result is `reason`, a word such as "merge_conflict", until the next attempt.
runcore_status runcore_recorder_merge_failed(const runcore_recorder *recorder,
                                             const char *run_id,
                                             const char *reason,
                                             bool is_final,
                                             runcore_merges **out);

// Logs that a run's change is queued again: as another `commit`, or as the same if that is NULL.
runcore_status runcore_recorder_retry_merge(const runcore_recorder *recorder,
                                            const char *run_id,
                                            const char *commit,
                                            runcore_merges **out);

// The merges that have no final verdict, so that a restarted harness can go on with them.
runcore_status runcore_recorder_pending_merges(const runcore_recorder *recorder, runcore_merges **out);

// The runs of dead owners that opening the recorder ended.
runcore_status runcore_recorder_recovered(const runcore_recorder *recorder, runcore_runs **out);

// Ends the runs whose owners have died, and gives them.
runcore_status runcore_recorder_reconcile(const runcore_recorder *recorder, runcore_runs **out);

// Removes the runs that ended before a time, with their events and calls, while other processes go on writing. With
// `archive`, the removed lines are added to the log and ledger in that folder. After a failure, call it again.
//
// options: {before, archive, dryRun}
runcore_status runcore_recorder_prune(const runcore_recorder *recorder, const char *options, runcore_pruned **out);

// Ends this recorder's running runs as cancelled, and refuses later runs and verdicts. A failed close can be repeated.
runcore_status runcore_recorder_close(const runcore_recorder *recorder);

// Frees a recorder without closing it: its runs go on until they end or are freed.
void runcore_recorder_free(runcore_recorder *recorder);

// As runcore_run_id. The run's events and spend rows carry it as `runId`.
runcore_status runcore_recorded_run_id(const runcore_recorded_run *run, runcore_str *out);

// The run's number among those of its role.
runcore_status runcore_recorded_run_number(const runcore_recorded_run *run, double *out);

// As runcore_run_stage.
runcore_status runcore_recorded_run_stage(const runcore_recorded_run *run,
                                          const char *name,
                                          const runcore_steps *progress);

// As runcore_run_cancel_requested.
runcore_status runcore_recorded_run_cancel_requested(const runcore_recorded_run *run, runcore_stop *out);

// Records a call to a model, until the run has ended.
//
// row: as for runcore_ledger_append. The model defaults to the run's.
runcore_status runcore_recorded_run_spend(const runcore_recorded_run *run, const char *row);

// Ends the run in a `state` that is any runcore_state but RUNCORE_RUNNING. The first ending stands, and after a
// failure this can be called again. Each string may be NULL. A success with a `commit` queues a merge, which is given
// as a list of one or none unless `out` is NULL.
runcore_status runcore_recorded_run_end(const runcore_recorded_run *run,
                                        int state,
                                        const char *commit,
                                        const char *summary,
                                        const char *error,
                                        runcore_merges **out);

// Frees a recorded run. One that has not ended is ended as failed.
void runcore_recorded_run_free(runcore_recorded_run *run);

// As runcore_run_stage.
runcore_status runcore_attached_run_stage(const runcore_attached_run *run,
                                          const char *name,
                                          const runcore_steps *progress);

// As runcore_recorded_run_spend, but a call that comes after the run's end still counts in the ledger.
runcore_status runcore_attached_run_spend(const runcore_attached_run *run, const char *row);

// Frees the handle. The run stays as it is.
void runcore_attached_run_free(runcore_attached_run *run);

// The whole answer as JSON: {run, meta, stages, spend, children, merges}.
runcore_status runcore_description_json(const runcore_description *description, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_description_free(runcore_description *description);

// The whole answer as JSON: {events, cursor, skipped} of a read, or {events, skipped, reset, more} of a poll.
runcore_status runcore_events_json(const runcore_events *events, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_events_free(runcore_events *events);

// The whole answer as JSON: {rows, covered, skipped} of a query, or {rows, skipped, reset, more} of a poll.
runcore_status runcore_rows_json(const runcore_rows *rows, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_rows_free(runcore_rows *rows);

// The whole answer as JSON: {groups, total, covered, skipped}.
runcore_status runcore_summary_json(const runcore_summary *summary, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_summary_free(runcore_summary *summary);

// The whole answer as JSON: {runs, events, calls, bytes, spared, dryRun}.
runcore_status runcore_pruned_json(const runcore_pruned *pruned, runcore_str *out);

// Frees the answer.
void runcore_pruned_free(runcore_pruned *pruned);

// The whole answer as JSON: an array of rows, each with every key that it has in the index.
runcore_status runcore_runs_json(const runcore_runs *runs, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_runs_free(runcore_runs *runs);

// The whole answer as JSON: an array of {runId, role, commit, attempts, lastResult}.
runcore_status runcore_merges_json(const runcore_merges *merges, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_merges_free(runcore_merges *merges);

// The whole answer as JSON: an array of {code, message, path}.
runcore_status runcore_warnings_json(const runcore_warnings *warnings, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_warnings_free(runcore_warnings *warnings);

// The whole answer as JSON: {total, groups, wasted, duplicates, timeZone, budget, skipped}.
runcore_status runcore_rollup_json(const runcore_rollup *rollup, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_rollup_free(runcore_rollup *rollup);

// The whole answer as JSON: {calls, skipped}. Each call is its whole row.
runcore_status runcore_calls_json(const runcore_calls *calls, runcore_str *out);

// Frees the answer and all that it points to.
void runcore_calls_free(runcore_calls *calls);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RUNCORE_H */
