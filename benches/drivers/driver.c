/* Times one job through the C ABI. benches/features.js describes the arguments and the output. */
#define _POSIX_C_SOURCE 200809L
#include <runcore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char EVENT[] = "{\"source\":\"feature\",\"type\":\"wake\",\"reason\":\"main moved\"}";
static const char CALL[] = "{\"model\":\"large\",\"tokens\":{\"input\":1200,\"output\":300},\"cost\":0.0125}";
static const char USAGE_CALL[] = "{\"model\":\"claude-sonnet-4-5\",\"usage\":"
                                 "{\"input_tokens\":1200,\"cache_read_input_tokens\":20000,\"output_tokens\":800}}";
static const char FILTER[] = "{\"sources\":[\"feature\"],\"types\":[\"run_end\"],\"fields\":[\"run\",\"result\"]}";

/* JOB_ARGUMENT, and the JSON that has it for the job at hand. */
static const char *argument;
static char options[256];

static runcore_history *history;
static runcore_log *event_log;
static runcore_ledger *ledger;
static runcore_registry *registry;
static runcore_follower *follower;
static runcore_run *run;
static runcore_recorder *recorder;

static void check(runcore_status status) {
    if (status == RUNCORE_OK) return;
    fprintf(stderr, "%s\n", runcore_last_error()->message.data);
    exit(1);
}

/* Makes a call whose answer is `out`, and returns a count from that after freeing it. */
#define RETURN_COUNT(type, call, count) \
    { type *out; size_t n; check(call); n = count; type##_free(out); return n; }

static size_t summary(void) RETURN_COUNT(runcore_summary, runcore_history_summary(history, NULL, &out), out->total->runs)
static size_t rows(void) RETURN_COUNT(runcore_rows, runcore_history_rows(history, NULL, &out), out->count)
static size_t last_rows(void) RETURN_COUNT(runcore_rows, runcore_history_rows(history, "{\"last\":20}", &out), out->count)
static size_t events(void) RETURN_COUNT(runcore_events, runcore_log_read(event_log, NULL, &out), out->count)
static size_t last_events(void) RETURN_COUNT(runcore_events, runcore_log_read(event_log, "{\"last\":200}", &out), out->count)
static size_t filtered_events(void) RETURN_COUNT(runcore_events, runcore_log_read(event_log, FILTER, &out), out->count)
static size_t idle_poll(void) RETURN_COUNT(runcore_events, runcore_follower_poll(follower, 0, &out), out->count)
static size_t rollup(void) RETURN_COUNT(runcore_rollup, runcore_ledger_rollup(ledger, NULL, &out), out->total->calls)
static size_t rollup_days(void) RETURN_COUNT(runcore_rollup, runcore_ledger_rollup(ledger, "{\"by\":\"day\"}", &out), out->total->calls)
static size_t list_calls(void) RETURN_COUNT(runcore_calls, runcore_ledger_calls(ledger, options, &out), out->count)
static size_t list(void) RETURN_COUNT(runcore_runs, runcore_registry_list(registry, NULL, &out), out->count)
static size_t find(void) RETURN_COUNT(runcore_runs, runcore_registry_find(registry, "run-7", &out), out->count)
static size_t pending(void) RETURN_COUNT(runcore_merges, runcore_recorder_pending_merges(recorder, &out), out->count)
static size_t describe(void) RETURN_COUNT(runcore_description, runcore_recorder_describe(recorder, argument, &out), out->child_count)
static size_t prune(void) RETURN_COUNT(runcore_pruned, runcore_recorder_prune(recorder, options, &out), out->runs)
static size_t merge_done(const char *id) RETURN_COUNT(runcore_merges, runcore_recorder_merge_done(recorder, id, &out), out->count)
static size_t append(void) { check(runcore_log_append(event_log, EVENT)); return 1; }
static size_t append_spend(void) { check(runcore_ledger_append(ledger, CALL)); return 1; }
static size_t append_usage(void) { check(runcore_ledger_append(ledger, USAGE_CALL)); return 1; }
static size_t stage(void) { check(runcore_run_stage(run, "decide", NULL)); return 1; }

static size_t follow(void) {
    size_t count = 0;
    check(runcore_log_follow(event_log, "start", &follower));
    for (bool more = true; more;) {
        runcore_events *batch;
        check(runcore_follower_poll(follower, 4 << 20, &batch));
        count += batch->count;
        more = batch->more;
        runcore_events_free(batch);
    }
    return count;
}

static size_t record(void) {
    runcore_recorded_run *recorded;
    runcore_merges *merges;
    check(runcore_recorder_begin(recorder, "{\"role\":\"feature\"}", &recorded));
    check(runcore_recorded_run_spend(recorded, CALL));
    check(runcore_recorded_run_end(recorded, RUNCORE_SUCCEEDED, "c0ffee", NULL, NULL, &merges));
    size_t count = merge_done(merges->items[0]->run_id.data);
    runcore_merges_free(merges);
    runcore_recorded_run_free(recorded);
    return count;
}

static const struct { const char *name; size_t (*call)(void); } JOBS[] = {
    {"summary", summary}, {"rows", rows}, {"last-rows", last_rows}, {"events", events}, {"last-events", last_events},
    {"follow", follow}, {"idle-poll", idle_poll}, {"append", append}, {"rollup", rollup}, {"rollup-days", rollup_days},
    {"append-spend", append_spend}, {"list", list}, {"find", find}, {"stage", stage}, {"pending", pending}, {"record", record},
    {"filtered-events", filtered_events}, {"calls", list_calls}, {"append-usage", append_usage}, {"describe", describe},
    {"prune", prune},
};

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static long peak_kb(void) {
    long peak = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

static void open_files(const char *home) {
    char path[4096];
    snprintf(path, sizeof path, "%s/events.jsonl", home);
    check(runcore_history_new(path, &history));
    check(runcore_log_new(path, NULL, &event_log));
    snprintf(path, sizeof path, "%s/spend-ledger.jsonl", home);
    check(runcore_ledger_new(path, NULL, &ledger));
    check(runcore_registry_new(home, "{\"maxRecords\":1073741824}", &registry));
}

static void open_recorder(const char *home) {
    check(runcore_recorder_open(home, NULL, &recorder));
    check(runcore_recorder_history(recorder, &history));
    check(runcore_recorder_log(recorder, &event_log));
    check(runcore_recorder_ledger(recorder, &ledger));
    check(runcore_recorder_registry(recorder, &registry));
}

int main(int argc, char **argv) {
    size_t (*call)(void) = NULL, answer = 0;
    for (size_t i = 0; argc > 3 && i < sizeof JOBS / sizeof *JOBS; i++) {
        if (strcmp(JOBS[i].name, argv[1]) == 0) call = JOBS[i].call;
    }
    if (!call) {
        fputs("usage: driver JOB HOME CALLS [FILE LINE]\n", stderr);
        return 1;
    }
    argument = getenv("JOB_ARGUMENT");
    if (!argument) argument = "";
    snprintf(options, sizeof options, "{\"%s\":\"%s\"}", call == prune ? "before" : "since", argument);

    if (getenv("THROUGH_RECORDER")) {
        open_recorder(argv[2]);
    } else {
        open_files(argv[2]);
    }
    if (call == idle_poll) check(runcore_log_follow(event_log, "end", &follower));
    if (call == stage) check(runcore_registry_begin(registry, "merge", NULL, &run));

    double ms = 0;
    for (int calls = atoi(argv[3]), index = 0; index <= calls; index++) {
        FILE *grown = argc > 5 && index > 0 ? fopen(argv[4], "a") : NULL;
        if (grown) {
            fputs(argv[5], grown);
            fclose(grown);
        }
        double start = now_ms();
        answer = call();
        if (index > 0 || calls == 0) ms += (now_ms() - start) / (calls ? calls : 1);
    }
    printf("%f %ld %zu\n", ms, peak_kb(), answer);
}
