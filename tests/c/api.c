// Each noun of the API, as a C host uses it.

#include "check.h"

static void version_and_quote(void) {
  char *quoted;
  CHECK(runcore_last_error()->status == RUNCORE_OK);
  CHECK(strcmp(runcore_version(), RUNCORE_VERSION) == 0);
  OK(runcore_quote("say \"h\xc3\xa9\"\n", &quoted));
  CHECK(strcmp(quoted, "\"say \\\"h\xc3\xa9\\\"\\n\"") == 0);
  runcore_quote_free(quoted);
}

static void a_log_is_read_and_followed(void) {
  runcore_log *log;
  runcore_follower *follower, *resumed;
  runcore_events *events;
  runcore_str cursor;
  OK(runcore_log_new("log/events.jsonl", JSON({"envelope": "versioned"}), &log));
  OK(runcore_log_append(log, JSON({"ts": 5000, "source": "qa", "type": "first", "n": 1})));
  OK(runcore_log_append(log, JSON({"source": "qa", "type": "second"})));
  OK(runcore_log_read(log, JSON({"types": ["first"]}), &events));
  CHECK(events->count == 1 && events->items[0]->ts == 5000 && events->skipped->total == 0);
  CHECK(is(events->items[0]->source, "qa") && is(events->items[0]->type, "first"));
  CHECK(is(events->items[0]->json, JSON({"ts":5000,"source":"qa","type":"first","n":1})));
  OK(runcore_log_follow(log, events->cursor.data, &resumed));
  runcore_events_free(events);

  OK(runcore_log_follow(log, NULL, &follower));
  runcore_log_free(log);
  OK(runcore_follower_poll(follower, 1, &events));
  OK(runcore_follower_cursor(follower, &cursor));
  CHECK(events->count == 1 && events->more && !events->reset && !events->cursor.data && cursor.len == strlen(cursor.data));
  runcore_events_free(events);

  APPEND("log/events.jsonl", "oops\n{\"type\":\"third\"}\n");
  OK(runcore_follower_poll(resumed, 0, &events));
  CHECK(events->count == 1 && is(events->items[0]->type, "third") && !events->more);
  CHECK(isnan(events->items[0]->ts) && !events->items[0]->source.data);
  CHECK(events->skipped->count == 1 && is(events->skipped->items[0]->reason, "not valid JSON"));
  CHECK(strstr(events->skipped->items[0]->file.data, "events.jsonl") != NULL);
  runcore_events_free(events);

  WRITE("log/events.jsonl", "{\"type\":\"anew\"}\n");
  OK(runcore_follower_poll(follower, 0, &events));
  CHECK(events->reset && events->count == 1 && is(events->items[0]->type, "anew"));
  runcore_events_free(events);
  runcore_follower_free(follower);
  runcore_follower_free(resumed);
}

static void zeros_hide_no_event(void) {
  static const char bytes[] = "{\"type\":\"A\"}\0\0\0\n\0\0{\"type\":\"B\"}\n";
  runcore_log *log;
  runcore_events *events;
  OK(runcore_log_from_bytes(bytes, sizeof bytes - 1, &log));
  OK(runcore_log_read(log, NULL, &events));
  CHECK(events->count == 2 && is(events->items[0]->type, "A") && is(events->items[1]->type, "B"));
  CHECK(events->skipped->total == 2 && events->skipped->items[0]->offset == 12);
  CHECK(events->skipped->items[1]->offset == 16 && !events->skipped->items[1]->file.data);
  FAILS(runcore_log_append(log, "{}"), RUNCORE_INVALID_ARGUMENT, "append");
  runcore_events_free(events);
  runcore_log_free(log);
}

static void half_an_emoji_is_replaced(void) {
  static const char bytes[] =
      "{\"ts\":1,\"source\":\"a\\u0000b\",\"type\":\"run_end\",\"summary\":\"ok \\ud83e\",\"costUsd\":0.25}\n";
  runcore_history *history;
  runcore_log *log;
  runcore_rows *rows;
  runcore_events *events;
  runcore_str json;
  OK(runcore_history_from_bytes(bytes, sizeof bytes - 1, &history));
  OK(runcore_history_rows(history, NULL, &rows));
  CHECK(rows->count == 1 && is(rows->items[0]->summary, "ok \xef\xbf\xbd") && rows->items[0]->cost_usd == 0.25);
  CHECK(rows->items[0]->role.len == 3 && memcmp(rows->items[0]->role.data, "a\0b", 4) == 0);
  OK(runcore_rows_json(rows, &json));
  CHECK(strstr(json.data, "\"ok \\ufffd\"") && json.len == strlen(json.data));
  OK(runcore_log_from_bytes(bytes, sizeof bytes - 1, &log));
  OK(runcore_log_read(log, NULL, &events));
  CHECK(strstr(events->items[0]->json.data, "\"ok \\ufffd\"") != NULL);
  runcore_events_free(events);
  runcore_log_free(log);
  runcore_history_free(history);
  runcore_rows_free(rows);
}

static void failures_have_codes_paths_and_causes(void) {
  runcore_log *log;
  runcore_history *history;
  runcore_events *events;
  runcore_rows *rows;
  WRITE("utf16.jsonl", "\xff\xfe{\0}\0\n\0");
  OK(runcore_log_new("utf16.jsonl", NULL, &log));
  FAILS(runcore_log_read(log, NULL, &events), RUNCORE_ENCODING, "UTF-16");
  CHECK(is(runcore_last_error()->code, "encoding") && strstr(runcore_last_error()->path.data, "utf16.jsonl"));
  FAILS(runcore_log_append(log, "{}"), RUNCORE_ENCODING, "UTF-16");
  FAILS(runcore_log_append(log, "[]"), RUNCORE_INVALID_ARGUMENT, "event:");
  CHECK(!runcore_last_error()->path.data && runcore_last_error()->os_error == 0);
  runcore_log_free(log);

  OK(runcore_log_new("utf16.jsonl/below", NULL, &log));
  FAILS(runcore_log_append(log, "{}"), RUNCORE_IO, "below");
  CHECK(runcore_last_error()->os_error != 0);
  runcore_log_free(log);

  FAILS(runcore_history_from_bytes("", SIZE_MAX, &history), RUNCORE_INVALID_ARGUMENT, "len:");
  OK(runcore_history_from_bytes(NULL, 0, &history));
  FAILS(runcore_history_rows(history, JSON({"last": -1}), &rows), RUNCORE_INVALID_ARGUMENT, "query.last:");
  runcore_history_free(history);
}

static void a_ledger_is_summed(void) {
  runcore_ledger *ledger;
  runcore_rollup *rollup;
  OK(runcore_ledger_new("spend.jsonl", JSON({"prices": {"m": {"output": 0.005}}}), &ledger));
  OK(runcore_ledger_append(ledger, JSON({"model": "m", "key": "k1", "tokens": {"output": 1}})));
  OK(runcore_ledger_append(ledger, JSON({"model": "m", "key": "k1", "tokens": {"output": 40}})));
  OK(runcore_ledger_append(ledger, JSON({"model": "m", "key": "k2", "tokens": {"output": 10}})));
  OK(runcore_ledger_append(ledger, JSON({"model": "n", "tokens": {"output": 5, "input": 1, "reasoning": 2}})));
  OK(runcore_ledger_append(ledger, JSON({"model": "n", "tokens": {"output": 5, "cacheRead": 3, "cacheWrite": 4}})));
  OK(runcore_ledger_rollup(ledger, JSON({"budget": 0.2, "timeZone": "Asia/Tokyo"}), &rollup));
  const runcore_sums *total = rollup->total;
  CHECK(total->output_tokens == 60 && total->calls == 4 && total->unpriced_calls == 2 && rollup->duplicates == 1);
  CHECK(total->input_tokens == 1 && total->reasoning_tokens == 2);
  CHECK(total->cache_read_tokens == 3 && total->cache_write_tokens == 4 && !total->key.data);
  CHECK(rollup->count == 2 && is(rollup->items[0]->key, "m") && rollup->items[0]->amount == 0.25);
  CHECK(rollup->budget_limit == 0.2 && rollup->budget_remaining == -0.05 && is(rollup->time_zone, "Asia/Tokyo"));
  runcore_rollup_free(rollup);

  runcore_calls *calls;
  OK(runcore_ledger_append(
      ledger, JSON({"model": "claude-haiku-4-5", "usage": {"input_tokens": 1000, "output_tokens": 200}})));
  OK(runcore_ledger_calls(ledger, NULL, &calls));
  CHECK(calls->count == 5 && is(calls->items[0]->key, "k1") && calls->items[0]->amount == 0.2);
  CHECK(calls->items[4]->input_tokens == 1000 && calls->items[4]->amount == 0.002);
  runcore_calls_free(calls);
  runcore_ledger_free(ledger);
}

static void runs_are_begun_cancelled_and_settled(void) {
  runcore_registry *registry, *visitor;
  runcore_run *run, *dropped;
  runcore_runs *runs;
  runcore_str id;
  runcore_stop stop;
  runcore_cancel answer;
  size_t marked;
  OK(runcore_registry_new("home", NULL, &registry));
  OK(runcore_registry_new("home", NULL, &visitor));
  OK(runcore_registry_begin(registry, "merge", JSON({"command": "go", "parentRunId": "p", "meta": [1]}), &run));
  OK(runcore_run_id(run, &id));
  OK(runcore_run_stage(run, "decide", &(runcore_steps){1, 3}));
  OK(runcore_registry_wait(visitor, id.data, 0, &runs));
  const runcore_run_info *info = runs->items[0];
  CHECK(info->state == RUNCORE_RUNNING && info->owner == RUNCORE_OWNER_ALIVE && is(info->id, id.data));
  CHECK(is(info->kind, "merge") && is(info->command, "go") && is(info->parent_run_id, "p") && is(info->meta, "[1]"));
  CHECK(is(info->stage, "decide") && info->done == 1 && info->total == 3 && info->pid > 0 && info->idle_ms >= 0);
  CHECK(isnan(info->ended_at) && isnan(info->timeout_at) && isnan(info->cancel_requested_at) && !info->failure.data);
  runcore_runs_free(runs);

  OK(runcore_run_cancel_requested(run, &stop));
  CHECK(stop == RUNCORE_STOP_NONE);
  OK(runcore_registry_cancel(visitor, id.data, &answer));
  OK(runcore_run_cancel_requested(run, &stop));
  CHECK(answer == RUNCORE_CANCEL_REQUESTED && stop == RUNCORE_STOP_CANCELLED);
  FAILS(runcore_run_settle(run, RUNCORE_RUNNING, NULL, NULL), RUNCORE_INVALID_ARGUMENT, "state:");
  FAILS(runcore_run_settle(run, 77, NULL, NULL), RUNCORE_INVALID_ARGUMENT, "state:");
  OK(runcore_run_settle(run, RUNCORE_CANCELLED, "out.txt", "asked to"));
  OK(runcore_registry_cancel(visitor, id.data, &answer));
  OK(runcore_registry_supersede(visitor, JSON({"kind": "merge"}), &marked));
  OK(runcore_registry_wait(visitor, id.data, INFINITY, &runs));
  info = runs->items[0];
  CHECK(answer == RUNCORE_CANCEL_ALREADY_ENDED && marked == 1 && info->superseded_at >= info->ended_at);
  CHECK(info->state == RUNCORE_CANCELLED && info->owner == RUNCORE_OWNER_NONE);
  CHECK(is(info->result_ref, "out.txt") && is(info->failure, "asked to") && info->cancel_requested_at > 0);
  runcore_runs_free(runs);
  runcore_run_free(run);

  OK(runcore_registry_find(visitor, "nobody", &runs));
  OK(runcore_registry_cancel(visitor, "nobody", &answer));
  CHECK(runs->count == 0 && answer == RUNCORE_CANCEL_UNKNOWN_RUN);
  runcore_runs_free(runs);
  FAILS(runcore_registry_wait(visitor, "nobody", 0, &runs), RUNCORE_UNKNOWN_RUN, "nobody");
  FAILS(runcore_registry_wait(visitor, "nobody", NAN, &runs), RUNCORE_INVALID_ARGUMENT, "timeoutMs");

  OK(runcore_registry_begin(registry, "late", JSON({"timeoutMs": 0}), &dropped));
  runcore_registry_free(registry);
  OK(runcore_run_cancel_requested(dropped, &stop));
  runcore_run_free(dropped);
  OK(runcore_registry_list(visitor, JSON({"state": "failed"}), &runs));
  CHECK(stop == RUNCORE_STOP_TIMED_OUT && runs->count == 1 && runs->items[0]->timeout_at == runs->items[0]->started_at);
  runcore_runs_free(runs);

  OK(runcore_registry_close(visitor));
  FAILS(runcore_registry_begin(visitor, "more", NULL, &run), RUNCORE_CLOSED, "closed");
  runcore_registry_free(visitor);
}

static void a_damaged_index_is_reported(void) {
  runcore_registry *registry;
  runcore_run *run;
  runcore_runs *runs;
  runcore_warnings *warnings;
  WRITE("runs.json", "\0\0\0\0");
  OK(runcore_registry_new(".", NULL, &registry));
  FAILS(runcore_registry_list(registry, NULL, &runs), RUNCORE_CORRUPT, "runs.json");
  OK(runcore_registry_begin(registry, "merge", NULL, &run));
  OK(runcore_registry_take_warnings(registry, &warnings));
  CHECK(warnings->count == 1 && warnings->items[0]->status == RUNCORE_CORRUPT);
  runcore_warnings_free(warnings);
  runcore_run_free(run);
  runcore_registry_free(registry);
}

static void a_recorded_run_reaches_its_verdict(void) {
  runcore_recorder *recorder;
  runcore_history *history;
  runcore_row_follower *follower;
  runcore_recorded_run *run;
  runcore_merges *merges;
  runcore_rows *rows;
  runcore_summary *summary;
  runcore_str id;
  double number;
  OK(runcore_recorder_open("records", NULL, &recorder));
  OK(runcore_recorder_history(recorder, &history));
  OK(runcore_history_follow(history, NULL, &follower));
  OK(runcore_recorder_begin(recorder, JSON({"role": "feature", "model": "large"}), &run));
  OK(runcore_recorded_run_id(run, &id));
  OK(runcore_recorded_run_number(run, &number));
  OK(runcore_recorded_run_spend(run, JSON({"tokens": {"input": 1200}, "cost": 0.25})));
  OK(runcore_recorded_run_end(run, RUNCORE_SUCCEEDED, "c0ffee", "Add a flag", NULL, &merges));
  CHECK(number == 1 && merges->count == 1 && is(merges->items[0]->run_id, id.data));
  CHECK(is(merges->items[0]->role, "feature") && !merges->items[0]->last_result.data);
  runcore_merges_free(merges);
  FAILS(runcore_recorded_run_spend(run, JSON({"cost": 1})), RUNCORE_CLOSED, "has ended");

  OK(runcore_row_follower_poll(follower, &rows));
  CHECK(rows->count == 1 && is(rows->items[0]->result, "queued") && !rows->reset);
  runcore_rows_free(rows);

  OK(runcore_recorder_merge_failed(recorder, id.data, "merge_conflict", false, NULL));
  OK(runcore_recorder_retry_merge(recorder, id.data, "decade", NULL));
  OK(runcore_recorder_pending_merges(recorder, &merges));
  CHECK(merges->count == 1 && merges->items[0]->attempts == 2 && is(merges->items[0]->commit, "decade"));
  CHECK(is(merges->items[0]->last_result, "merge_conflict"));
  runcore_merges_free(merges);
  OK(runcore_recorder_merge_done(recorder, id.data, NULL));

  OK(runcore_history_rows(history, JSON({"since": "7d"}), &rows));
  const runcore_row *row = rows->items[0];
  CHECK(rows->count == 1 && is(row->result, "changed") && row->result_class == RUNCORE_CLASS_CHANGES);
  CHECK(is(row->role, "feature") && row->run == 1 && is(row->run_id, id.data) && is(row->model, "large"));
  CHECK(row->tokens == 1200 && row->cost_usd == 0.25 && row->duration_ms >= 0 && is(row->commit, "decade"));
  CHECK(is(row->summary, "Add a flag") && !row->error.data && !rows->covered);
  runcore_recorded_run_free(run);

  OK(runcore_recorder_begin(recorder, JSON({"role": "qa"}), &run));
  runcore_recorded_run_free(run);
  OK(runcore_history_summary(history, NULL, &summary));
  CHECK(summary->count == 2 && is(summary->items[1]->key, "qa") && summary->items[1]->problems == 1);
  CHECK(summary->total->runs == 2 && summary->total->changes == 1 && summary->total->last_change_ts == row->ts);
  CHECK(summary->total->tokens == 1200 && summary->total->cost_usd == 0.25 && summary->covered);
  CHECK(summary->total->merged == 1 && summary->total->pending == 0 && summary->total->unpriced_calls == 0);
  CHECK(summary->items[0]->key_count == 0 && row->unpriced_calls == 0);
  runcore_summary_free(summary);
  OK(runcore_history_summary(history, "{\"by\": [\"role\", \"model\"]}", &summary));
  CHECK(summary->items[0]->key_count == 2 && is(*summary->items[0]->keys[1], "large"));
  CHECK(is(*summary->items[1]->keys[0], "qa") && !summary->items[1]->keys[1]->data);
  runcore_summary_free(summary);
  runcore_rows_free(rows);
  runcore_row_follower_free(follower);
  runcore_history_free(history);
  runcore_recorder_free(recorder);
}

static void limits_hold_and_a_run_is_described(void) {
  runcore_recorder *recorder;
  runcore_registry *registry;
  runcore_recorded_run *run, *refused;
  runcore_attached_run *attached;
  runcore_description *account;
  runcore_warnings *warnings;
  runcore_stop stop;
  runcore_str id;
  OK(runcore_recorder_open("limits", JSON({"dailyBudgetUsd": 2}), &recorder));
  OK(runcore_recorder_registry(recorder, &registry));
  OK(runcore_recorder_begin(recorder, JSON({"role": "plan", "budgetUsd": 1, "meta": {"ticket": 7}}), &run));
  FAILS(runcore_recorder_begin(recorder, JSON({"role": "plan", "maxConcurrent": 1}), &refused), RUNCORE_BUSY, "plan");

  OK(runcore_recorded_run_id(run, &id));
  OK(runcore_recorder_attach(recorder, id.data, &attached));
  OK(runcore_attached_run_stage(attached, "edit", NULL));
  OK(runcore_attached_run_spend(attached, JSON({"model": "unlisted", "tokens": {"input": 5}})));
  OK(runcore_attached_run_spend(attached, JSON({"cost": 2})));
  runcore_attached_run_free(attached);
  OK(runcore_recorded_run_cancel_requested(run, &stop));
  CHECK(stop == RUNCORE_STOP_OVER_BUDGET);
  FAILS(runcore_recorder_begin(recorder, JSON({"role": "qa"}), &refused), RUNCORE_OVER_BUDGET, "daily");
  OK(runcore_registry_take_warnings(registry, &warnings));
  CHECK(warnings->count == 1 && warnings->items[0]->status == RUNCORE_UNPRICED);
  runcore_warnings_free(warnings);

  // Closing its registry closes the recorder.
  OK(runcore_registry_close(registry));
  OK(runcore_recorder_describe(recorder, id.data, &account));
  CHECK(is(account->run->result, "over_budget") && account->run->state == RUNCORE_CANCELLED);
  CHECK(is(account->meta, "{\"ticket\":7}") && account->child_count == 0 && account->merge_count == 0);
  CHECK(account->stage_count == 1 && is(account->stages[0]->name, "edit") && account->stages[0]->spend->calls == 2);
  CHECK(account->total_spend->amount == 2 && account->budget_remaining == -1);
  runcore_description_free(account);
  FAILS(runcore_recorder_describe(recorder, "nobody", &account), RUNCORE_UNKNOWN_RUN, "nobody");
  runcore_recorded_run_free(run);
  runcore_registry_free(registry);
  runcore_recorder_free(recorder);
}

int main(void) {
  version_and_quote();
  a_log_is_read_and_followed();
  zeros_hide_no_event();
  half_an_emoji_is_replaced();
  failures_have_codes_paths_and_causes();
  a_ledger_is_summed();
  runs_are_begun_cancelled_and_settled();
  a_damaged_index_is_reported();
  a_recorded_run_reaches_its_verdict();
  limits_hold_and_a_run_is_described();
  return 0;
}
