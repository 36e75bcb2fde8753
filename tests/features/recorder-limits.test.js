'use strict';
// Budgets, timeouts, maxConcurrent and stops that reach a tree.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { BudgetError, Recorder, Registry } = require('runcore');
const { scratch, until } = require('../support');
const { agent } = require('../support/agent.js');

async function open(t, options) {
  const home = scratch(t);
  const recorder = await Recorder.open(home, options);
  return { recorder, home };
}

const resultOf = async (recorder, run) => (await recorder.describe(run.id)).run.result;
const agents = (t, home, count) => Promise.all(Array.from({ length: count }, () => agent(t, home)));

test('a budget stops its tree at once, refuses new runs under it, and spend is still recorded', async (t) => {
  const { recorder } = await open(t);
  const planner = await recorder.begin({ role: 'plan', budgetUsd: 1 });
  const under = (options) => recorder.begin({ role: 'step', parentRunId: planner.id, ...options });
  const child = await under({ budgetUsd: 5 });
  const detached = await under({ detached: true });
  const stranger = await recorder.begin({ role: 'step' });
  stranger.spend({ cost: 50 });
  for (let calls = 0; calls < 9; calls++) child.spend({ cost: 0.1 });
  assert.equal(planner.signal.aborted, false);

  detached.spend({ cost: 0.1 });
  assert.deepEqual([planner, child, detached, stranger].map((run) => run.signal.aborted), [true, true, false, false]);
  assert.ok(child.signal.reason instanceof BudgetError);
  assert.deepEqual([child.signal.reason.name, child.signal.reason.code], ['BudgetError', 'over-budget']);
  await assert.rejects(under(), { code: 'over-budget', message: new RegExp(planner.id) });
  assert.equal((await under({ detached: true })).number, 4);

  child.spend({ cost: 1 });
  await child.end({ state: 'cancelled' });
  await planner.end({ state: 'succeeded' });
  assert.deepEqual([await resultOf(recorder, child), await resultOf(recorder, planner)], ['over_budget', 'no_change']);
  assert.equal((await recorder.registry.find(child.id)).state, 'cancelled');
  const { budget } = (await recorder.describe(planner.id)).spend;
  assert.deepEqual(budget, { limit: 1, spent: 2, remaining: -1, unpricedCalls: 0 });
  await recorder.close();
});

test("a child's own budget stops only its own tree, and a repeated key counts once", async (t) => {
  const { recorder } = await open(t);
  const planner = await recorder.begin({ role: 'plan', budgetUsd: 10 });
  const child = await recorder.begin({ role: 'step', parentRunId: planner.id, budgetUsd: 1 });
  for (const cost of [0.5, 0.6, 0.7]) child.spend({ cost, key: 'stream' });
  assert.equal(child.signal.aborted, false);
  child.spend({ cost: 0.3 });
  assert.deepEqual([planner.signal.aborted, child.signal.aborted], [false, true]);
  await recorder.close();
});

test('a budget outlasts its run, and its row in the index', async (t) => {
  const { recorder, home } = await open(t, { maxRecords: 1 });
  const root = await recorder.begin({ role: 'step', budgetUsd: 1 });
  root.spend({ cost: 0.75 });
  await root.end({ state: 'succeeded' });
  await (await recorder.begin({ role: 'step' })).end({ state: 'succeeded' });

  const other = await Recorder.open(home);
  const late = await other.begin({ role: 'late', parentRunId: root.id });
  late.spend({ cost: 0.25 });
  assert.equal(late.signal.reason.name, 'BudgetError');
  await other.close();
  assert.equal(await resultOf(recorder, late), 'over_budget');
});

test('the daily budget counts what anybody has spent today, in its zone', async (t) => {
  const { recorder, home } = await open(t, { dailyBudgetUsd: 2, timeZone: 'Pacific/Kiritimati' });
  const HOUR = 3_600_000;
  const midnight = Math.floor((Date.now() + 14 * HOUR) / (24 * HOUR)) * 24 * HOUR - 14 * HOUR;
  const other = await Recorder.open(home);
  other.ledger.append({ cost: 100, ts: midnight - 1 });
  const run = await recorder.begin({ role: 'qa', detached: true });
  other.ledger.append({ cost: 1, ts: midnight });
  run.spend({ cost: 0.5 });
  assert.equal(run.signal.aborted, false);

  other.ledger.append({ cost: 0.25 });
  run.spend({ cost: 0.25 });
  assert.equal(run.signal.reason.name, 'BudgetError');
  await assert.rejects(recorder.begin({ role: 'qa' }), { code: 'over-budget', message: /daily/ });
  await run.end({ state: 'failed' });
  assert.equal(await resultOf(recorder, run), 'over_budget');
});

test('an unpriced call under a budget gives one warning for its model', async (t) => {
  const { recorder } = await open(t);
  const warned = t.mock.method(process, 'emitWarning', () => {});
  (await recorder.begin({ role: 'free' })).spend({ model: 'other', tokens: { input: 5 } });
  const run = await recorder.begin({ role: 'qa', model: 'unlisted', budgetUsd: 1 });
  run.spend({ tokens: { input: 5 } });
  run.spend({ tokens: { input: 5 } });
  assert.deepEqual(warned.mock.calls.map((call) => call.arguments[1].code), ['unpriced']);
  assert.match(warned.mock.calls[0].arguments[0], /unlisted/);
  await recorder.close();
});

test('a limit that is negative or not a number is an error that names it', async (t) => {
  const { recorder, home } = await open(t);
  for (const wrong of [-1, NaN, '5']) {
    for (const name of ['budgetUsd', 'maxConcurrent', 'timeoutMs']) {
      const expected = { code: 'invalid-argument', message: new RegExp(name) };
      await assert.rejects(recorder.begin({ role: 'qa', [name]: wrong }), expected);
    }
    const elsewhere = path.join(home, 'never');
    await assert.rejects(Recorder.open(elsewhere, { dailyBudgetUsd: wrong }), { message: /dailyBudgetUsd/ });
    assert.equal(fs.existsSync(elsewhere), false);
  }
  await assert.rejects(Recorder.open(home, { timeZone: 'Mars/Olympus' }), { message: /timeZone/ });
  assert.deepEqual(await recorder.registry.list(), []);
});

test('a tree over four processes is told to stop when its budget is spent, even if its root was killed', async (t) => {
  const { recorder, home } = await open(t);
  const [planner, ...workers] = await agents(t, home, 5);
  const ids = [await planner.begin({ role: 'plan', budgetUsd: 4 })];
  for (const worker of workers) ids.push(await worker.begin({ role: 'step', parentRunId: ids.at(-1) }));
  await planner.kill();
  await recorder.reconcile();
  await Promise.all(workers.map((worker, index) => worker.call(ids[index + 1], 'spend', { cost: 1 })));

  const reasons = await Promise.all(workers.map((worker, index) => worker.stopped(ids[index + 1])));
  assert.deepEqual(reasons, Array(4).fill('BudgetError'));
  await assert.rejects(recorder.begin({ role: 'step', parentRunId: ids.at(-1) }), { code: 'over-budget' });
});

test('of twenty racing begins exactly maxConcurrent succeed, and a dead owner frees its place', async (t) => {
  const { recorder, home } = await open(t);
  const racers = await agents(t, home, 5);
  const race = async (among) => {
    const attempts = among.flatMap((racer) => Array.from({ length: 20 / among.length }, async () => {
      const attempt = racer.begin({ role: 'deploy', maxConcurrent: 3 });
      const id = await attempt.catch(({ code }) => assert.equal(code, 'busy'));
      return id && racer;
    }));
    return (await Promise.all(attempts)).filter(Boolean);
  };
  const winners = await race(racers);
  assert.equal(winners.length, 3);
  assert.equal((await recorder.log.read()).events.length, 3);

  await winners[0].kill();
  const freed = winners.filter((racer) => racer === winners[0]).length;
  assert.equal((await race(racers.filter((racer) => racer !== winners[0]))).length, freed);
  assert.equal((await recorder.begin({ role: 'deploy' })).number, 4 + freed);
  await recorder.close();
});

test('a plain Registry has maxConcurrent too', async (t) => {
  const registry = new Registry(scratch(t));
  const attempts = await Promise.allSettled([1, 2, 3].map(() => registry.begin('deploy', { maxConcurrent: 2 })));
  assert.deepEqual(attempts.map((attempt) => attempt.reason?.code), [undefined, undefined, 'busy']);
  await attempts[0].value.settle({ state: 'succeeded' });
  await registry.begin('deploy', { maxConcurrent: 2 });
  assert.equal((await registry.list()).length, 3);
  await registry.close();
});

const WAYS_IN = {
  Recorder: async (home) => {
    const recorder = await Recorder.open(home, { maxRecords: 1 });
    return {
      registry: recorder.registry,
      begin: (role, options) => recorder.begin({ role, ...options }),
      end: (run) => run.end({ state: 'succeeded' }),
    };
  },
  Registry: (home) => {
    const registry = new Registry(home, { maxRecords: 1 });
    const end = (run) => run.settle({ state: 'succeeded' });
    return { registry, begin: (kind, options) => registry.begin(kind, options), end };
  },
};

for (const [name, wayIn] of Object.entries(WAYS_IN)) {
  test(`${name}: a cancel reaches descendants, present and later, unless they are detached`, async (t) => {
    const home = scratch(t);
    const [one, other] = [await wayIn(home), await wayIn(home)];
    const planner = await one.begin('plan');
    const child = await one.begin('step', { parentRunId: planner.id });
    const grandchild = await other.begin('leaf', { parentRunId: child.id });
    const detached = await other.begin('leaf', { parentRunId: planner.id, detached: true });
    const belowDetached = await other.begin('leaf', { parentRunId: detached.id });
    await one.end(child);
    await sleep(2);
    await one.end(await one.begin('step'));

    await one.registry.cancel(planner.id);
    await until(() => grandchild.signal.aborted);
    await one.end(planner);
    const later = await other.begin('leaf', { parentRunId: grandchild.id });
    assert.deepEqual([later, detached, belowDetached].map((run) => run.signal.aborted), [true, false, false]);
    assert.equal(later.signal.reason.name, 'AbortError');
    await Promise.all([one.registry.close(), other.registry.close()]);
  });

  test(`${name}: a timeout reaches descendants, unless its run had ended in time`, async (t) => {
    const home = scratch(t);
    const [one, other] = [await wayIn(home), await wayIn(home)];
    const quick = await one.begin('quick', { timeoutMs: 2000 });
    await one.end(quick);
    const slow = await one.begin('slow', { timeoutMs: 2000 });
    const spared = await other.begin('step', { parentRunId: quick.id });
    const stopped = await other.begin('step', { parentRunId: slow.id });
    await until(() => stopped.signal.aborted);
    assert.deepEqual([stopped.signal.reason.name, spared.signal.aborted], ['TimeoutError', false]);
    assert.equal((await other.registry.find(slow.id)).overdue, true);
    await Promise.all([one.registry.close(), other.registry.close()]);
  });

  test(`${name}: an owner goes by the time that has passed, whatever the clock makes of its row`, async (t) => {
    const home = scratch(t);
    const { begin, registry } = await wayIn(home);
    const long = await begin('long', { timeoutMs: 3_600_000 });
    const short = await begin('short', { timeoutMs: 300 });
    const file = path.join(home, 'runs.json');
    const index = JSON.parse(fs.readFileSync(file, 'utf8'));
    for (const row of index.runs) row.timeoutAt += row.id === long.id ? -7_200_000 : 3_600_000;
    fs.writeFileSync(`${file}.edited`, JSON.stringify(index));
    fs.renameSync(`${file}.edited`, file);
    await until(() => short.signal.aborted);
    assert.equal(long.signal.aborted, false);
    await registry.close();
  });
}

test('a run that ends after its time ran out is timed_out, unless it succeeded', async (t) => {
  const { recorder } = await open(t);
  for (const [state, result] of [['failed', 'timed_out'], ['cancelled', 'timed_out'], ['succeeded', 'no_change']]) {
    const run = await recorder.begin({ role: 'qa', timeoutMs: 0 });
    run.spend({ cost: 1 });
    await run.end({ state });
    assert.deepEqual([await resultOf(recorder, run), (await recorder.registry.find(run.id)).state], [result, state]);
  }
  assert.equal((await recorder.ledger.rollup()).wasted.amount, 2);
});

test("a budget covers runs below a plain registry's, also once one of those has left the index", async (t) => {
  const recorder = await Recorder.open(scratch(t), { maxRecords: 1 });
  const { registry } = recorder;
  const top = await recorder.begin({ role: 'plan', budgetUsd: 1 });
  const middle = await registry.begin('step', { parentRunId: top.id });
  const low = await registry.begin('step', { parentRunId: middle.id });
  await middle.settle({ state: 'succeeded' });
  await sleep(2);
  await (await registry.begin('step')).settle({ state: 'succeeded' });
  assert.ok((await registry.list()).every(({ id }) => id !== middle.id));

  const worker = await recorder.begin({ role: 'work', parentRunId: low.id });
  worker.spend({ cost: 2 });
  assert.deepEqual([top.signal.aborted, worker.signal.aborted], [true, true]);
  assert.equal((await recorder.ledger.rollup({ where: { run: top.id } })).total.amount, 2);
  await recorder.close();
});

for (const detached of [false, true]) {
  test(`a tree has the child of a plain run that left the index long ago, detached: ${detached}`, async (t) => {
    const home = scratch(t);
    const recorder = await Recorder.open(home, { maxRecords: 1 });
    const registry = new Registry(home, { maxRecords: 1 });
    const step = async (options) => {
      const run = await registry.begin('step', options);
      await run.settle({ state: 'succeeded', resultRef: 'report' });
      await sleep(2);
      return run;
    };
    const top = await recorder.begin({ role: 'plan', budgetUsd: 5 });
    const middle = await step({ parentRunId: top.id });
    const low = await step({ parentRunId: middle.id, detached });
    for (let count = 0; count < 3; count++) await step();
    const evictions = async () => (await recorder.log.read({ types: ['run_evicted'] })).events.map(({ runId }) => runId);
    assert.deepEqual(await evictions(), [middle.id, low.id]);
    assert.equal((await registry.find(low.id)).resultRef, 'report');

    const worker = await recorder.begin({ role: 'work', parentRunId: low.id });
    worker.spend({ cost: 10 });
    assert.equal((await recorder.ledger.rollup({ where: { run: top.id } })).total.amount, 10);
    assert.equal(worker.signal.aborted, !detached);
    await until(() => top.signal.aborted);

    await Promise.all([worker, top].map((run) => run.end({ state: 'succeeded' })));
    await recorder.prune({ before: Date.now() + 60_000 });
    assert.deepEqual((await recorder.log.read({ types: ['run_linked', 'run_evicted'] })).events, []);
    await Promise.all([registry.close(), recorder.close()]);
  });
}

test("a budget counts the calls that are booked to a plain registry's run, and below it", async (t) => {
  const recorder = await Recorder.open(scratch(t));
  const top = await recorder.begin({ role: 'plan', budgetUsd: 5 });
  const plain = await recorder.registry.begin('step', { parentRunId: top.id });
  let low = plain;
  for (let depth = 0; depth < 9; depth++) low = await recorder.begin({ role: 'work', parentRunId: low.id });
  recorder.ledger.append({ runId: plain.id, cost: 3 });
  low.spend({ cost: 2 });
  assert.equal((await recorder.describe(top.id)).spend.total.amount, 5);
  assert.ok(top.signal.aborted && low.signal.aborted);
  await recorder.close();
});
