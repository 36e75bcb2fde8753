'use strict';
// A Recorder whose files are swapped, restored, lost or locked. The log is the truth, and a run ends once.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Recorder, Registry } = require('runcore');
const { lines, scratch, until } = require('../support');
const { agent } = require('../support/agent.js');
const { holdLock } = require('../support/registry.js');

const unix = { skip: process.platform === 'win32' && 'a folder with open files cannot be moved there' };

async function open(t, options) {
  const home = path.join(scratch(t), 'records');
  const recorder = await Recorder.open(home, options);
  const file = (name) => path.join(home, name);
  const storedRows = () => JSON.parse(fs.readFileSync(file('runs.json'), 'utf8')).runs;
  return { recorder, home, file, storedRows };
}

const results = async (recorder) => (await recorder.history.rows()).rows.map((row) => [row.result, row.costUsd]);

async function finish(recorder, options, cost = 0) {
  const run = await recorder.begin(options);
  run.spend({ cost });
  await run.end({ state: 'succeeded' });
  return run;
}

/** What `git stash -u; git stash pop` does: every file is a new one with the old bytes. */
function swapForCopy(home) {
  fs.cpSync(home, `${home}.copy`, { recursive: true });
  fs.rmSync(home, { recursive: true });
  fs.renameSync(`${home}.copy`, home);
}

test('a live owner is not taken for dead when its folder is swapped for a copy', unix, async (t) => {
  const { recorder, home } = await open(t);
  const owner = await agent(t, home);
  const id = await owner.begin({ role: 'feature' });
  await owner.call(id, 'spend', { cost: 2 });
  process.kill(owner.pid, 'SIGSTOP');
  swapForCopy(home);
  await recorder.begin({ role: 'other' });
  assert.equal((await recorder.registry.find(id)).owner, 'alive');

  process.kill(owner.pid, 'SIGCONT');
  await owner.call(id, 'spend', { cost: 1 });
  await owner.call(id, 'end', { state: 'succeeded', commit: 'c0ffee' });
  assert.deepEqual(await results(recorder), [['queued', 3]]);
  assert.deepEqual((await recorder.pendingMerges()).map((merge) => merge.runId), [id]);
  await recorder.close();
});

test('an owner that dies after the swap is found dead', unix, async (t) => {
  const { recorder, home } = await open(t);
  const owner = await agent(t, home);
  const id = await owner.begin({ role: 'feature' });
  swapForCopy(home);
  await owner.kill();
  assert.deepEqual((await recorder.reconcile()).map((row) => row.id), [id]);
});

test('a Recorder whose folder has vanished gives errors, and goes on once it is back', unix, async (t) => {
  const { recorder, home } = await open(t);
  t.mock.method(process, 'emitWarning', () => {});
  const run = await recorder.begin({ role: 'feature' });
  run.spend({ cost: 2 });
  fs.renameSync(home, `${home}.away`);
  const calls = [
    () => run.spend({ cost: 1 }),
    () => recorder.begin({ role: 'other' }),
    () => recorder.log.append({ type: 'wake' }),
    () => recorder.ledger.rollup(),
    () => run.end({ state: 'succeeded' }),
  ];
  for (const call of calls) await assert.rejects(async () => call(), { code: 'io', message: /vanished/ });
  assert.equal(fs.existsSync(home), false);

  fs.renameSync(`${home}.away`, home);
  await run.end({ state: 'succeeded' });
  assert.deepEqual(await results(recorder), [['no_change', 2]]);
});

test('a Recorder does not start afresh in a folder that holds only its side index', unix, async (t) => {
  const { recorder, home, file } = await open(t);
  t.mock.method(process, 'emitWarning', () => {});
  const run = await recorder.begin({ role: 'feature' });
  run.spend({ cost: 2 });
  fs.renameSync(home, `${home}.away`);
  fs.mkdirSync(file('.runcore-index'), { recursive: true });
  for (const call of [() => run.spend({ cost: 1 }), () => recorder.begin({ role: 'a' }), () => recorder.ledger.rollup()]) {
    await assert.rejects(async () => call(), { code: 'io', message: /vanished/ });
  }
  assert.deepEqual(fs.readdirSync(home), ['.runcore-index']);

  fs.cpSync(`${home}.away`, home, { recursive: true });
  await run.end({ state: 'succeeded' });
  assert.deepEqual(await results(recorder), [['no_change', 2]]);
});

test('a backup that is restored under a live Recorder leaves no ghost and reuses no number', unix, async (t) => {
  const { recorder, home } = await open(t);
  const ended = await recorder.begin({ role: 'feature' });
  fs.cpSync(home, `${home}.backup`, { recursive: true });
  await ended.end({ state: 'succeeded' });
  await recorder.begin({ role: 'feature' });
  fs.rmSync(home, { recursive: true });
  fs.renameSync(`${home}.backup`, home);

  assert.equal((await recorder.begin({ role: 'feature', maxConcurrent: 2 })).number, 3);
  assert.equal((await recorder.registry.find(ended.id)).state, 'failed');
  await recorder.close();
});

test('an owner that was taken for dead is told to stop, and cannot end its run again', async (t) => {
  const { recorder, file } = await open(t);
  const warned = t.mock.method(process, 'emitWarning', () => {});
  const run = await recorder.begin({ role: 'feature' });
  const verdict = { ts: Date.now(), source: 'feature', type: 'run_end', run: 1, result: 'aborted', runId: run.id };
  fs.appendFileSync(file('events.jsonl'), lines([verdict]));
  await until(() => run.signal.aborted);
  await recorder.reconcile();

  run.spend({ cost: 1 });
  assert.equal(await run.end({ state: 'succeeded', commit: 'c0ffee' }), undefined);
  assert.deepEqual(await results(recorder), [['aborted', null]]);
  assert.deepEqual(await recorder.pendingMerges(), []);
  assert.equal((await recorder.ledger.rollup({ where: { run: run.id } })).total.amount, 1);
  assert.match(warned.mock.calls[0].arguments[0], /took its owner for dead/);
});

test("a plain Registry's owner that was taken for dead is told to stop, and cannot settle its run again", async (t) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('merge');
  const file = path.join(home, 'runs.json');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace('"running"', '"failed"'));
  await until(() => run.signal.aborted);
  await run.settle({ state: 'succeeded' });
  assert.equal((await registry.find(run.id)).state, 'failed');
});

test('a tree is summed, stopped and found without the rows that the index has dropped', async (t) => {
  const { recorder, home, storedRows } = await open(t, { maxRecords: 2 });
  const planner = await recorder.begin({ role: 'plan' });
  const child = await finish(recorder, { role: 'step', parentRunId: planner.id }, 1);
  for (let more = 0; more < 3; more++) await finish(recorder, { role: 'step' });
  assert.ok(!storedRows().some((row) => row.id === child.id));

  const other = await Recorder.open(home, { maxRecords: 2 });
  const grandchild = await other.begin({ role: 'step', parentRunId: child.id });
  grandchild.spend({ cost: 10 });
  other.ledger.append({ runId: child.id, cost: 100 });
  assert.equal((await recorder.ledger.rollup({ where: { run: planner.id } })).total.amount, 111);
  assert.equal((await other.registry.wait(child.id)).run.state, 'succeeded');
  assert.equal(await other.registry.cancel(child.id), 'already-ended');

  await recorder.registry.cancel(planner.id);
  await until(() => grandchild.signal.aborted);
  await Promise.all([recorder.close(), other.close()]);
});

test('a chain of runs grows neither its rows nor its calls', async (t) => {
  const { recorder, file } = await open(t, { maxRecords: 3 });
  const sizes = [];
  let parent = await recorder.begin({ role: 'step', budgetUsd: 1000 });
  const root = parent.id;
  for (let depth = 1; depth <= 60; depth++) {
    const run = await recorder.begin({ role: 'step', parentRunId: parent.id, budgetUsd: 1000 });
    await parent.end({ state: 'succeeded' });
    const before = fs.statSync(file('spend-ledger.jsonl')).size;
    run.spend({ cost: 1 });
    sizes[depth] = [fs.statSync(file('spend-ledger.jsonl')).size - before, fs.statSync(file('runs.json')).size];
    parent = run;
  }
  assert.deepEqual(sizes[60][0], sizes[20][0]);
  assert.ok(sizes[60][1] < sizes[20][1] + 200);
  assert.equal((await recorder.ledger.rollup({ where: { run: root } })).total.amount, 60);
  await recorder.close();
});

for (const [name, laterWrite] of Object.entries({
  'its own begin': (recorder) => recorder.begin({ role: 'other' }),
  "another Recorder's reconcile": async (_, home) => (await Recorder.open(home)).reconcile(),
  "a plain Registry's begin": (_, home) => new Registry(home).begin('other'),
})) {
  test(`an end that cannot have the lock is logged, and ${name} settles its row`, async (t) => {
    const { recorder, home, file, storedRows } = await open(t, { lockTimeoutMs: 30 });
    const run = await recorder.begin({ role: 'qa' });
    holdLock(home);
    await assert.rejects(run.end({ state: 'succeeded', commit: 'c0ffee' }), { code: 'lock-timeout' });
    assert.deepEqual(await results(recorder), [['queued', 0]]);

    fs.rmSync(file('runs.json.lock'));
    await laterWrite(recorder, home);
    assert.equal(storedRows().find((row) => row.id === run.id).state, 'succeeded');
    assert.equal((await run.end({ state: 'failed' })).commit, 'c0ffee');
    assert.deepEqual(await results(recorder), [['queued', 0]]);
    await recorder.close();
  });
}

for (const [name, harm] of Object.entries({
  'is restored from an older backup': (file, backup) => fs.writeFileSync(file, backup),
  'is deleted': (file) => fs.rmSync(file),
  'is damaged': (file) => fs.writeFileSync(file, Buffer.alloc(100)),
})) {
  test(`when the index ${name}, no number is used twice and an open run reaches history`, async (t) => {
    const { recorder, home, file } = await open(t);
    t.mock.method(process, 'emitWarning', () => {});
    await finish(recorder, { role: 'qa' });
    const backup = fs.readFileSync(file('runs.json'));
    await finish(recorder, { role: 'qa' });
    const owner = await agent(t, home);
    const id = await owner.begin({ role: 'qa', meta: { ticket: 7 } });
    await owner.call(id, 'spend', { cost: 2 });
    await owner.kill();
    harm(file('runs.json'), backup);

    const restored = await Recorder.open(home);
    assert.deepEqual(restored.recovered.map((row) => [row.id, row.meta]), [[id, { ticket: 7 }]]);
    assert.deepEqual(await results(restored), [['aborted', 2], ['no_change', 0], ['no_change', 0]]);
    assert.equal((await restored.registry.list()).length, 3);
    assert.equal((await finish(restored, { role: 'qa' })).number, 4);
  });
}

test('when the log is restored from an older backup, it gets the ends that the index has', async (t) => {
  const { recorder, home, file } = await open(t);
  const run = await recorder.begin({ role: 'qa' });
  const backup = fs.readFileSync(file('events.jsonl'));
  await run.end({ state: 'succeeded', commit: 'c0ffee' });
  await finish(recorder, { role: 'qa' });
  await recorder.close();
  fs.writeFileSync(file('events.jsonl'), backup);

  const restored = await Recorder.open(home);
  assert.deepEqual(await results(restored), [['queued', 0]]);
  assert.equal((await finish(restored, { role: 'qa' })).number, 3);
});

test('a start that names no owner is ended at opening, unless some owner is alive', async (t) => {
  for (const isAnybodyAlive of [false, true]) {
    const { recorder, home, file } = await open(t);
    if (isAnybodyAlive) await recorder.begin({ role: 'other' });
    fs.appendFileSync(file('events.jsonl'), lines([{ ts: 5, source: 'qa', type: 'run_start', run: 9, runId: 'old' }]));
    const reopened = await Recorder.open(home);
    assert.deepEqual(reopened.recovered.map((row) => row.id), isAnybodyAlive ? [] : ['old']);
    assert.equal((await finish(reopened, { role: 'qa' })).number, 10);
    await recorder.close();
  }
});

test("an earlier version's run, whose row says nothing of the log, starts and ends there once", async (t) => {
  const start = { ts: 5, source: 'qa', type: 'run_start', run: 1, runId: 'old' };
  const end = { ...start, ts: 6, type: 'run_end', result: 'no_change' };
  for (const logged of [[], [start], [start, end]]) {
    const { recorder, file } = await open(t);
    fs.appendFileSync(file('events.jsonl'), lines(logged));
    await finish(recorder, { role: 'other' });
    const index = JSON.parse(fs.readFileSync(file('runs.json'), 'utf8'));
    index.runs = index.runs.filter((row) => row.id !== 'old');
    index.runs.push({ id: 'old', kind: 'qa', state: 'running', startedAt: 5, recorder: { run: 1 } });
    fs.writeFileSync(file('runs.json'), JSON.stringify(index));

    const [row] = await recorder.reconcile();
    assert.equal(row.state, logged.includes(end) ? 'succeeded' : 'failed');
    await recorder.reconcile();
    const { events } = await recorder.log.read({ runId: 'old' });
    assert.deepEqual(events.map((event) => event.type), ['run_start', 'run_end']);
  }
});

test('the index stays small with any number of roles, and each keeps its numbers', async (t) => {
  const { recorder, home, file } = await open(t);
  const finishRoles = (from, to) => Promise.all(
    Array.from({ length: to - from }, (_, index) => finish(recorder, { role: `role-${from + index}` })),
  );
  await finishRoles(0, 300);
  const size = fs.statSync(file('runs.json')).size;
  await finishRoles(300, 900);
  assert.ok(fs.statSync(file('runs.json')).size < size * 1.1);
  assert.equal((await finish(recorder, { role: 'role-0' })).number, 2);
  const other = await Recorder.open(home);
  assert.equal((await finish(other, { role: 'role-1' })).number, 2);
  assert.equal((await finish(other, { role: 'new' })).number, 1);
});

test('opening only to look writes nothing, waits for no lock and drops no row', async (t) => {
  const { recorder, home, storedRows } = await open(t, { maxRecords: 100 });
  await Promise.all(Array.from({ length: 70 }, () => finish(recorder, { role: 'qa' })));
  await (await Recorder.open(home)).reconcile();
  assert.equal(storedRows().length, 70);

  holdLock(home);
  const looker = await Recorder.open(home, { lockTimeoutMs: 0 });
  assert.equal((await looker.registry.list()).length, 70);
  await looker.close();
});

test('a run index from before a prune brings back no run and no run number', async (t) => {
  const { recorder, home, file } = await open(t);
  const run = await recorder.begin({ role: 'qa' });
  const merge = await run.end({ state: 'succeeded', commit: 'c0ffee' });
  const backup = fs.readFileSync(file('runs.json'));
  await recorder.mergeDone(merge);
  await finish(recorder, { role: 'qa' });
  await finish(recorder, { role: 'qa' });
  await recorder.prune({ before: Date.now() + 60_000 });
  await recorder.close();
  fs.writeFileSync(file('runs.json'), backup);

  const restored = await Recorder.open(home);
  assert.equal((await finish(restored, { role: 'qa' }, 1)).number, 4);
  assert.deepEqual(await results(restored), [['no_change', 1]]);
  assert.deepEqual(await restored.pendingMerges(), []);
});

test('a run ends once when the archive with its start is gone, and the next was copied and cut', async (t) => {
  const { recorder, home, file } = await open(t);
  const copyAndCut = () => {
    fs.copyFileSync(file('events.jsonl'), file('events.jsonl.1'));
    fs.truncateSync(file('events.jsonl'));
  };
  const run = await recorder.begin({ role: 'qa' });
  copyAndCut();
  await recorder.mergeDone(await run.end({ state: 'succeeded', commit: 'c0ffee' }));
  await recorder.close();
  copyAndCut();

  const reopened = await Recorder.open(home);
  assert.deepEqual(await results(reopened), [['changed', 0]]);
  assert.deepEqual(await reopened.pendingMerges(), []);
});
