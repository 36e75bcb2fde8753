'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Recorder } = require('runcore');
const { scratch, lines, child, seeded, baseline, needsBaseline } = require('../support');

async function open(t, options) {
  const home = scratch(t), recorder = await Recorder.open(home, options);
  return [recorder, home];
}
const column = async (recorder, key) => (await recorder.history.rows()).rows.map((row) => row[key]).reverse();
const change = async (recorder, commit, role = 'feature') => (await recorder.begin({ role })).end({ state: 'succeeded', commit });

test('one run is one row, with its number, model, spend and verdict', async (t) => {
  const [recorder] = await open(t, { prices: { big: { input: 0.001 } } });
  const run = await recorder.begin({ role: 'feature', model: 'big', meta: { ticket: 7 } });
  await run.stage('edit', { done: 1, total: 2 });
  run.spend({ tokens: { input: 250 } });
  run.spend({ model: 'small', tokens: { output: 1 }, cost: 9, key: 'k' });
  run.spend({ model: 'small', tokens: { output: 50 }, cost: 0.5, key: 'k' });
  const merge = await run.end({ state: 'succeeded', commit: 'c0de', summary: 'ok \ud83e' });
  assert.deepEqual(merge, { runId: run.id, role: 'feature', commit: 'c0de', attempts: 1, lastResult: null });
  assert.deepEqual(await recorder.pendingMerges(), [merge]);
  await recorder.mergeDone(merge);

  const [row] = (await recorder.history.rows()).rows, stored = await recorder.registry.find(run.id);
  assert.deepEqual(row, {
    ts: stored.endedAt, role: 'feature', run: 1, runId: run.id, model: 'big', result: 'changed', class: 'changes',
    durationMs: stored.endedAt - stored.startedAt, tokens: 300, costUsd: 0.75, unpricedCalls: 0, summary: 'ok \ud83e', error: null, commit: 'c0de',
  });
  assert.deepEqual([stored.state, stored.stage, stored.meta, stored.resultRef], ['succeeded', 'edit', { ticket: 7 }, 'c0de']);
  assert.equal((await recorder.ledger.rollup({ where: { run: run.id } })).total.amount, 0.75);
  assert.deepEqual(await recorder.pendingMerges(), []);
});

test('each ending has its result, and wasted goes by it', async (t) => {
  const [recorder] = await open(t);
  for (const [ending, cost] of [[{ state: 'succeeded' }, 1], [{ state: 'failed', commit: 'c', error: new Error('boom') }, 2], [{ state: 'cancelled' }, 4]]) {
    const run = await recorder.begin({ role: 'qa' });
    run.spend({ cost, status: 'error' });
    assert.equal(await run.end(ending), undefined);
  }
  (await recorder.begin({ role: 'qa' })).spend({ cost: 8 });
  assert.deepEqual([await column(recorder, 'result'), await column(recorder, 'error')], [['no_change', 'error', 'user_aborted'], [null, 'boom', null]]);
  assert.equal((await recorder.ledger.rollup()).wasted.amount, 6);
  await recorder.close();
  assert.equal((await recorder.ledger.rollup({ where: { failed: true } })).total.amount, 14);
});

test('a run whose calls are all unpriced has no cost, rather than a cost of 0', async (t) => {
  const [recorder] = await open(t), run = await recorder.begin({ role: 'qa' });
  run.spend({ model: 'unlisted', tokens: { input: 5 } });
  await run.end({ state: 'succeeded' });
  assert.deepEqual([await column(recorder, 'costUsd'), await column(recorder, 'tokens')], [[null], [5]]);
});

test('the first ending stands, and an ended run takes no spend', async (t) => {
  const [recorder] = await open(t), run = await recorder.begin({ role: 'qa' });
  await assert.rejects(run.end({ state: 'running' }), { code: 'invalid-argument', message: /state/ });
  const endings = [run.end({ state: 'succeeded', commit: 'c' }), run.end({ state: 'failed' })];
  assert.throws(() => run.spend({ cost: 1 }), { code: 'closed' });
  assert.deepEqual(...await Promise.all(endings));
  assert.deepEqual(await column(recorder, 'result'), ['queued']);
});

test('a merge goes through failures and retries to a final verdict, which stands', async (t) => {
  const [recorder] = await open(t), merge = await change(recorder, 'a');
  const standing = async () => [(await column(recorder, 'result'))[0], (await recorder.pendingMerges()).map((m) => [m.commit, m.attempts, m.lastResult])];
  await recorder.mergeFailed(merge, { reason: 'merge_conflict' });
  assert.deepEqual(await standing(), ['merge_conflict', [['a', 1, 'merge_conflict']]]);
  await recorder.retryMerge(merge);
  assert.deepEqual(await standing(), ['queued', [['a', 2, 'merge_conflict']]]);
  await recorder.retryMerge(merge, { commit: 'b' });
  assert.deepEqual(await standing(), ['queued', [['b', 3, 'aborted']]]);
  await assert.rejects(recorder.mergeFailed(merge, { reason: 'changed' }), { message: /reason/ });
  await recorder.mergeFailed(merge, { reason: 'no', final: true });
  assert.equal((await recorder.mergeDone(merge)).lastResult, 'rejected');
  assert.deepEqual([await standing(), await column(recorder, 'commit')], [['rejected', []], ['b']]);
  await assert.rejects(recorder.mergeDone({ runId: 'nobody' }), { code: 'unknown-run' });
});

test('news of a merge finds its run, however much has been logged since', async (t) => {
  const [recorder] = await open(t);
  const logKilobytes = (count) => {
    for (let line = 0; line < count; line++) recorder.log.append({ type: 'note', text: 'x'.repeat(1000) });
  };
  for (const kilobytes of [0, 100, 600]) {
    const merge = await change(recorder, 'c0de');
    logKilobytes(kilobytes);
    await recorder.mergeFailed(merge, { reason: 'red' });
    await recorder.retryMerge(merge, { commit: 'beef' });
    logKilobytes(kilobytes);
    assert.deepEqual(await recorder.mergeDone(merge), { ...merge, commit: 'beef', attempts: 2, lastResult: 'changed' });
  }
  await assert.rejects(recorder.mergeDone({ runId: 'nobody' }), { code: 'unknown-run' });
});

test('overlapping runs of one role get their own verdicts, whatever order the merges end in', async (t) => {
  for (let seed = 1; seed <= 6; seed++) {
    const [recorder] = await open(t, { rotate: { bytes: 900 } }), { below } = seeded(seed), expected = new Map();
    const runs = await Promise.all([0, 1, 2, 3].map(() => recorder.begin({ role: 'feature' })));
    const lives = runs.map(async function* (run) {
      const merge = await run.end({ state: 'succeeded', commit: 'same' });
      yield;
      for (let retries = below(3); retries > 0; retries--) {
        yield await recorder.mergeFailed(merge, { reason: 'main_red' });
        yield await recorder.retryMerge(merge);
      }
      const verdict = ['changed', 'rejected', 'review_error', 'queued'][below(4)];
      if (verdict === 'changed') await recorder.mergeDone(merge);
      else if (verdict !== 'queued') await recorder.mergeFailed(merge, { reason: 'review_error', final: verdict === 'rejected' });
      expected.set(run.id, verdict);
    });
    while (lives.length > 0) {
      const index = below(lives.length);
      if ((await lives[index].next()).done) lives.splice(index, 1);
    }
    assert.deepEqual(new Map((await recorder.history.rows()).rows.map((row) => [row.runId, row.result])), expected);
    assert.deepEqual(runs.map((run) => run.number), [1, 2, 3, 4]);
  }
});

test("a run's cost takes in its descendants, even once their parents have left the index", async (t) => {
  const [recorder] = await open(t, { maxRecords: 1 }), ids = [];
  for (const cost of [1, 2, 4, 8]) {
    const run = await recorder.begin({ role: 'step', parentRunId: ids.at(-1) });
    run.spend({ cost });
    await run.end({ state: 'succeeded' });
    ids.push(run.id);
  }
  assert.deepEqual(await Promise.all(ids.map(async (run) => (await recorder.ledger.rollup({ where: { run } })).total.amount)), [15, 14, 12, 8]);
  assert.deepEqual(await column(recorder, 'costUsd'), [1, 2, 4, 8]);
});

test('run numbers go on from the log when the index is lost', async (t) => {
  const [recorder, home] = await open(t, { rotate: { bytes: 100 } });
  recorder.log.append({ loop: 'qa', type: 'tick_end', tick: 40 });
  await change(recorder, 'a');
  await recorder.close();
  fs.rmSync(path.join(home, 'runs.json'));
  const reopened = await Recorder.open(home);
  assert.deepEqual([(await reopened.begin({ role: 'qa' })).number, (await reopened.begin({ role: 'feature' })).number], [41, 2]);
});

test("a dead owner's run is ended once, with its spend so far, by whoever meets it", async (t) => {
  for (const meet of [
    (recorder) => recorder.reconcile(), (recorder) => recorder.begin({ role: 'other' }), (recorder, id) => recorder.registry.wait(id),
    (recorder, id) => recorder.registry.cancel(id), async (_, id, home) => assert.equal((await Recorder.open(home)).recovered[0].id, id),
  ]) {
    const [recorder, home] = await open(t);
    const id = await child(t, async (folder) => {
      const run = await (await require('runcore').Recorder.open(folder)).begin({ role: 'qa' });
      run.spend({ cost: 0.25 });
      return run.id;
    }, home).answer();
    assert.deepEqual([(await recorder.registry.find(id)).owner, await column(recorder, 'result')], ['dead', []]);
    await meet(recorder, id, home);
    assert.deepEqual([await column(recorder, 'result'), await column(recorder, 'costUsd'), await recorder.reconcile()], [['aborted'], [0.25], []]);
    assert.equal((await recorder.ledger.rollup()).wasted.amount, 0.25);
  }
});

test('closing ends the open runs, aborts their signals and refuses more', async (t) => {
  const [recorder] = await open(t), run = await recorder.begin({ role: 'qa' });
  await recorder.close();
  assert.deepEqual([run.signal.aborted, await column(recorder, 'result'), (await recorder.registry.find(run.id)).state], [true, ['user_aborted'], 'cancelled']);
  await assert.rejects(recorder.begin({ role: 'qa' }), { code: 'closed' });
  assert.equal(await run.end({ state: 'succeeded' }), undefined);
});

test('begin and end read nothing of what the log and ledger already hold', { skip: process.platform !== 'linux' && 'counts bytes in /proc' }, async (t) => {
  const [, home] = await open(t);
  for (const name of ['events.jsonl', 'spend-ledger.jsonl']) fs.writeFileSync(path.join(home, name), lines([{ text: 'x'.repeat(1000) }]).repeat(20_000));
  // Lines that a Recorder has never seen are read once.
  await (await Recorder.open(home)).close();
  const read = await child(t, async (folder) => {
    const bytesRead = () => Number(/rchar: (\d+)/.exec(require('node:fs').readFileSync('/proc/self/io', 'utf8'))[1]);
    const { Recorder: Fresh } = require('runcore'), before = bytesRead();
    const run = await (await Fresh.open(folder)).begin({ role: 'qa' });
    run.spend({ cost: 1 });
    await run.end({ state: 'succeeded', commit: 'c' });
    return bytesRead() - before;
  }, home).answer();
  assert.ok(read < 100_000, `${read} bytes were read`);
});

test("the three packages' readers find the same runs, verdicts and totals", needsBaseline, async (t) => {
  const root = scratch(t), home = path.join(root, '.tumwater/log'), { below, pick } = seeded(5);
  const recorder = await Recorder.open(home, { prices: { big: { input: 1e-5 } }, maxRecords: 100 });
  for (let i = 0; i < 60; i++) {
    const run = await recorder.begin({ role: pick('feature', 'qa'), model: 'big' });
    for (let calls = below(3); calls > 0; calls--) run.spend({ tokens: { input: below(9999) }, cost: pick(undefined, 0.125), key: `${i}-${calls}` });
    const merge = await run.end({ state: pick('succeeded', 'succeeded', 'failed', 'cancelled'), commit: pick(undefined, `c${i}`, `c${i}`) });
    const steps = [() => recorder.mergeFailed(merge, { reason: 'main_red' }), () => recorder.retryMerge(merge, { commit: pick(undefined, `r${i}`) })];
    for (let count = merge ? below(4) : 0; count > 0; count--) await pick(...steps)();
    if (merge) await pick(() => recorder.mergeDone(merge), () => recorder.mergeFailed(merge, { final: true }), () => {})();
  }
  const facts = (row) => [row.ts, row.role, row.run, row.result, row.model, row.durationMs, row.tokens, row.costUsd ?? 0];
  assert.deepEqual(baseline('tumwater').readRunRows(root, 100, null).map(facts), (await recorder.history.rows()).rows.map(facts));

  const theirs = JSON.parse(baseline('amicus').buildSpendResult({}, { dir: home }).content[0].text).total, { total } = await recorder.ledger.rollup();
  assert.deepEqual([Number(theirs.amount.toFixed(9)), theirs.tokens, theirs.runs], [total.amount, total.tokens, total.calls]);

  const dsh = baseline('dsh'), plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home, maxRecords: 100 });
  assert.deepEqual(await plane.load(), { ok: true });
  const states = (rows) => new Map(rows.map((row) => [row.id, [row.state, row.endedAt]]));
  assert.deepEqual(states(plane.runs()), states(await recorder.registry.list()));
});

test('closing its registry closes the recorder, so that the runs end in the log too', async (t) => {
  const recorder = await Recorder.open(scratch(t));
  await recorder.begin({ role: 'qa' });
  await recorder.registry.close();
  assert.deepEqual((await recorder.history.rows()).rows.map((row) => row.result), ['user_aborted']);
});

test("a run's end leaves out a replay of an earlier run's call, also in a large ledger with no side index", async (t) => {
  const home = scratch(t);
  // A file in its place keeps the index from being made.
  fs.writeFileSync(path.join(home, '.runcore-index'), '');
  const recorder = await Recorder.open(home);
  const call = { model: 'm', tokens: { input: 7 }, cost: 1, key: 'response-1' };
  const first = await recorder.begin({ role: 'qa' });
  first.spend(call);
  await first.end({ state: 'succeeded' });
  recorder.ledger.append({ model: 'm', cost: 0, note: 'x'.repeat(2 << 20) });

  const second = await recorder.begin({ role: 'qa' });
  second.spend(call);
  second.spend({ ...call, key: 'response-2', cost: 0.25 });
  second.spend({ ...call, key: 'response-2', cost: 0.5 });
  await second.end({ state: 'succeeded' });
  assert.deepEqual((await recorder.history.rows()).rows.map(({ costUsd }) => costUsd), [0.5, 1]);
  await recorder.close();
});

test('a connection string that is no postgres:// URL is refused without its password', async () => {
  for (const home of ['host=db password=s3cret', 'mysql://user:s3cret@db/records']) {
    await assert.rejects(Recorder.open(home), { code: 'invalid-argument', message: /^(?!.*s3cret).*postgres:\/\// });
  }
});
