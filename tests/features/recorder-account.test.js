'use strict';
// The account of a run: what `describe` tells, what an attached process adds, and its last sign of life.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Recorder, Registry } = require('runcore');
const { lines, scratch, until } = require('../support');
const { agent } = require('../support/agent.js');

test('a loop of parents in a damaged log ends no call in a hang', async (t) => {
  const home = scratch(t);
  const story = (runId, parentRunId, run) => [
    { ts: 1, source: 'loop', type: 'run_start', run, parentRunId, runId },
    { ts: 2, source: 'loop', type: 'run_end', run, result: 'no_change', runId },
  ];
  const events = [...story('a', 'b', 1), ...story('b', 'a', 2), ...story('c', 'c', 3)];
  fs.writeFileSync(path.join(home, 'events.jsonl'), lines(events));
  const recorder = await Recorder.open(home, { maxRecords: 1 });
  for (const parentRunId of ['a', 'b', 'c']) {
    const run = await recorder.begin({ role: 'loop', parentRunId });
    run.spend({ cost: 1 });
    await run.end({ state: 'succeeded' });
  }
  assert.equal((await recorder.describe('a')).spend.total.amount, 2);
});

test('a process that attaches to a run spends and stages for it', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: 'feature', model: 'large', project: 'shop', budgetUsd: 3 });
  await run.stage('plan');
  const helper = await agent(t, home);
  await helper.ask(async ({ recorder: own }, id) => {
    const attached = await own.attach(id);
    attached.spend({ cost: 1 });
    await attached.stage('edit', { done: 1, total: 2 });
    attached.spend({ cost: 2 });
    await own.close();
  }, run.id);
  await until(() => run.signal.aborted);
  assert.equal((await recorder.registry.find(run.id)).stage, 'edit');
  run.spend({ cost: 4 });
  await run.end({ state: 'succeeded' });

  const { calls } = await recorder.ledger.calls();
  const expected = ['plan', 'edit', 'edit'].map((stage) => ['feature', stage, 'large', 'shop', os.hostname()]);
  assert.deepEqual(calls.map((call) => [call.role, call.stage, call.model, call.project, call.host]), expected);
  assert.equal((await recorder.history.rows()).rows[0].costUsd, 7);
  await assert.rejects(recorder.attach('nobody'), { code: 'unknown-run' });
});

test('a run that is spending is not idle, and a dead one ends at its last sign of life', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const owner = await agent(t, home);
  const id = await owner.begin({ role: 'qa' });
  await sleep(50);
  const spentAt = Date.now();
  await owner.call(id, 'spend', { cost: 1, ts: spentAt });
  const { idleMs, overdue } = await new Registry(home).find(id);
  assert.ok(idleMs <= Date.now() - spentAt);
  assert.equal(overdue, false);

  await owner.kill();
  assert.equal((await recorder.registry.find(id)).endedAt, spentAt);
  const [row] = await recorder.reconcile();
  const [{ ts, durationMs }] = (await recorder.history.rows()).rows;
  assert.deepEqual([row.endedAt, ts, durationMs], [spentAt, spentAt, spentAt - row.startedAt]);
});

test('describe tells the whole story of a run that has long left the index', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home, { maxRecords: 1 });
  const meta = { ticket: 7, note: 'ok \ud83e' };
  const run = await recorder.begin({ role: 'feature', model: 'large', tag: 'nightly', meta });
  for (const [stage, cost] of [['edit', 1], ['edit', 2], ['test', 4], ['edit', 8]]) {
    await sleep(2);
    await run.stage(stage);
    run.spend({ cost });
  }
  const child = await recorder.begin({ role: 'feature', parentRunId: run.id });
  child.spend({ cost: 16 });
  assert.deepEqual((await recorder.describe(run.id)).children.map((each) => each.state), ['running']);
  const merge = await run.end({ state: 'succeeded', commit: 'a', summary: 'Add a flag' });
  await recorder.mergeFailed(merge, { reason: 'merge_conflict' });
  await recorder.retryMerge(merge, { commit: 'b' });
  await recorder.mergeFailed(merge, { reason: 'too large', final: true });
  await child.end({ state: 'failed', error: new Error('boom') });
  await recorder.close();

  const account = await (await Recorder.open(home)).describe(run.id);
  const { startedAt, endedAt } = account.run;
  assert.deepEqual(account.run, {
    runId: run.id, role: 'feature', run: 1, state: 'succeeded', result: 'rejected', stage: 'edit', model: 'large',
    host: os.hostname(), project: null, tag: 'nightly', parentRunId: null, startedAt, endedAt,
    durationMs: endedAt - startedAt, tokens: 0, costUsd: 15, unpricedCalls: 0, summary: 'Add a flag', error: null,
    commit: 'b',
  });
  assert.deepEqual(account.meta, meta);
  const stages = account.stages.map((stage) => [stage.name, stage.spend.amount]);
  assert.deepEqual(stages, [['edit', 3], ['test', 4], ['edit', 8]]);
  assert.equal(account.stages.reduce((time, stage) => time + stage.durationMs, account.stages[0].startedAt), endedAt);
  assert.deepEqual([account.spend.own.amount, account.spend.total.amount], [15, 31]);
  const children = account.children.map((each) => [each.runId, each.result, each.error]);
  assert.deepEqual(children, [[child.id, 'error', 'boom']]);
  assert.deepEqual(
    account.merges.map((attempt) => [attempt.commit, attempt.result, attempt.reason]),
    [['a', 'merge_conflict', 'merge_conflict'], ['b', 'rejected', 'too large']],
  );
  await assert.rejects(recorder.describe('nobody'), { code: 'unknown-run' });
});
