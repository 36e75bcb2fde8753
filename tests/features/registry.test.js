'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Registry } = require('runcore');
const { until } = require('../support/index.js');
const { OWNERS, holdLock, newHome, start } = require('../support/registry.js');

test('a run goes from begin through its stages to one result', async (t) => {
  const { home } = newHome(t);
  const registry = new Registry(path.join(home, 'made', 'later'));
  assert.deepEqual([await registry.list(), await registry.find('x'), fs.readdirSync(home)], [[], undefined, []]);

  const meta = { half: 'ok \ud83e', list: [1, null], nothing: null };
  const run = await registry.begin('merge', { command: 'scan', total: 3, parentRunId: 'p', meta });
  await sleep(40);
  const begun = await registry.find(run.id);
  assert.deepEqual([begun.owner, begun.meta, begun.progress, begun.pid], ['alive', meta, { done: 0, total: 3 }, process.pid]);
  assert.ok(begun.idleMs >= 35);

  const staging = Date.now();
  await run.stage('decide', { done: 1, total: 3 });
  assert.ok((await registry.find(run.id)).idleMs <= Date.now() - staging);
  await Promise.all([run.settle({ state: 'failed', failure: 'first' }), run.settle({ state: 'succeeded' }), run.stage('late')]);
  const ended = await registry.find(run.id);
  assert.deepEqual([ended.state, ended.failure, ended.stage, ended.progress.done], ['failed', 'first', 'decide', 1]);
  assert.ok(!('owner' in ended || 'idleMs' in ended || run.signal.aborted));
});

test('list filters by what it shows, newest first', async (t) => {
  const { home, put, file } = newHome(t);
  const row = (id, kind, state, startedAt, pid) => ({ id, kind, state, startedAt, pid });
  put([row('dead', 'a', 'running', 2, 999999999), row('live', 'a', 'running', 1, process.pid), row('old', 'b', 'failed', 3), null]);
  const before = fs.readFileSync(file);
  const ids = async (filter) => (await new Registry(home).list(filter)).map(({ id }) => id);
  assert.deepEqual(await ids(), ['old', 'dead', 'live']);
  assert.deepEqual(await ids({ state: 'running' }), ['live']);
  assert.deepEqual(await ids({ state: 'failed', kind: 'a' }), ['dead']);
  assert.deepEqual([fs.readFileSync(file), fs.readdirSync(home)], [before, ['runs.json']]);
});

test('a wrong argument is an error that names it, and changes nothing', async (t) => {
  const { home, rows } = newHome(t);
  const registry = new Registry(home), run = await registry.begin('merge'), before = rows();
  const deep = JSON.parse('['.repeat(200) + ']'.repeat(200));
  const calls = [
    [/home/, () => new Registry()],
    [/home/, () => new Registry('')],
    [/maxRecords/, () => new Registry(home, { maxRecords: 0 })],
    [/maxRecords/, () => new Registry(home, { maxRecords: 1.5 })],
    [/maxRecords/, () => new Registry(home, { maxRecords: Infinity })],
    [/kind/, () => registry.begin('')],
    [/kind/, () => registry.begin(7)],
    [/options\.timeout: unknown field/, () => registry.begin('a', { timeout: 1 })],
    [/timeoutMs/, () => registry.begin('a', { timeoutMs: NaN })],
    [/timeoutMs/, () => registry.begin('a', { timeoutMs: -1 })],
    [/total/, () => registry.begin('a', { total: -1 })],
    [/meta/, () => registry.begin('a', { meta: 'x'.repeat(70_000) })],
    [/meta/, () => registry.begin('a', { meta: deep })],
    [/options.*BigInt/, () => registry.begin('a', { meta: 1n })],
    [/progress\.done/, () => run.stage('a', { done: '1', total: 2 })],
    [/state/, () => run.settle({ state: 'running' })],
    [/outcome\.state/, () => run.settle({ state: 'done' })],
    [/filter\.state/, () => registry.list({ state: 'done' })],
    [/id/, () => registry.cancel()],
    [/signal/, () => registry.wait(run.id, { signal: true })],
    [/ids, kind or both/, () => registry.supersede({})],
  ];
  for (const [message, call] of calls) await assert.rejects(async () => call(), { code: 'invalid-argument', message });
  assert.deepEqual(rows(), before);
});

test('cancel reaches an owner in another process, which ends the run', async (t) => {
  const { home } = newHome(t);
  const owner = start(t, home, `const run = await new Registry(home).begin('merge'), work = setInterval(() => {}, 1000);
    run.signal.onabort = () => { say(run.signal.reason.name); clearInterval(work); run.settle({ state: 'cancelled' }); };
    say(run.id);`);
  const id = await owner.hear(), registry = new Registry(home);
  const waiting = registry.wait(id);
  assert.equal(await registry.cancel(id), 'requested');
  assert.equal(await owner.hear(), 'AbortError');
  const { run, timedOut } = await waiting;
  assert.deepEqual([run.state, typeof run.cancelRequestedAt, timedOut], ['cancelled', 'number', false]);
  assert.equal(await registry.cancel(id), 'already-ended');
  assert.equal(await registry.cancel('nobody'), 'unknown-run');
  assert.equal(await registry.cancel(await start(t, home, OWNERS.dsh).hear()), 'not-cancellable');
});

test('a wait ends at its timeout, at its signal, or with the death of the owner', async (t) => {
  const { home } = newHome(t);
  const owner = start(t, home, OWNERS.Registry), id = await owner.hear(), registry = new Registry(home);
  const early = await registry.wait(id, { timeoutMs: 20 });
  assert.deepEqual([early.timedOut, early.run.state], [true, 'running']);
  await assert.rejects(registry.wait(id, { signal: AbortSignal.timeout(20) }), { name: 'TimeoutError' });
  await assert.rejects(registry.wait('nobody'), { code: 'unknown-run' });

  // More waits than the pool has threads leave it free for other work.
  const waits = Array.from({ length: 16 }, () => registry.wait(id));
  await sleep(20).then(() => fs.promises.readdir(home));
  await owner.kill();
  for (const { run } of await Promise.all(waits)) assert.deepEqual([run.state, run.owner], ['failed', 'dead']);
});

test('a running run keeps no process from exiting, and its lock is swept later', async (t) => {
  const { home, rows } = newHome(t);
  assert.equal(await start(t, home, `await new Registry(home).begin('merge', { timeoutMs: 1e9 });`).exited, 0);
  for (const registry of [new Registry(home), new Registry(home)]) await registry.begin('other').then(() => registry.close());
  assert.match(rows().find(({ kind }) => kind === 'merge').failure, /orphan/);
  assert.deepEqual(fs.readdirSync(path.join(home, 'owners')), []);
});

test('a run outlives the collection of its objects', async (t) => {
  const { home } = newHome(t);
  const owner = start(t, home, `const { id } = await new Registry(home).begin('merge');
    for (let i = 0; i < 5; i++) { gc(); await new Promise(setImmediate); }
    say(id); await told();`, [process.execPath, '--expose-gc']);
  assert.equal((await new Registry(home).find(await owner.hear())).owner, 'alive');
});

test('supersede marks anybody\'s runs once, and the owner keeps the mark', async (t) => {
  const { home } = newHome(t);
  const [owner, other] = [new Registry(home), new Registry(home)];
  const [a, b, c] = await Promise.all(['merge', 'merge', 'maintain'].map((kind) => owner.begin(kind)));
  assert.equal(await other.supersede({ ids: [a.id, c.id, 'nobody'], kind: 'merge' }), 1);
  const { supersededAt } = await other.find(a.id);
  assert.equal(await other.supersede({ kind: 'merge' }), 1);
  await a.settle({ state: 'succeeded' });
  assert.equal((await other.find(a.id)).supersededAt, supersededAt);
  assert.deepEqual([b.signal.aborted, (await other.find(c.id)).supersededAt], [false, undefined]);
});

test('close aborts and cancels its own runs only', async (t) => {
  const { home } = newHome(t);
  const [registry, other] = [new Registry(home), new Registry(home)];
  const [own, theirs] = [await registry.begin('merge'), await other.begin('merge')];
  own.signal.onabort = () => own.settle({ state: 'failed' });
  const late = registry.begin('merge');
  await Promise.all([registry.close(), registry.close()]);
  for (const run of [own, await late]) assert.deepEqual([run.signal.aborted, (await registry.find(run.id)).state], [true, 'cancelled']);
  assert.equal((await registry.find(theirs.id)).owner, 'alive');
  await assert.rejects(registry.begin('merge'), { code: 'closed' });
});

test('a write that cannot have the lock fails, reads go on, and the next write carries the change', async (t) => {
  const { home, file, rows } = newHome(t);
  const registry = new Registry(home, { lockTimeoutMs: 30 }), run = await registry.begin('merge', { timeoutMs: 50 });
  holdLock(home);
  await assert.rejects(registry.begin('lost'), { code: 'lock-timeout', path: `${file}.lock` });
  await until(() => run.signal.aborted);
  await assert.rejects(run.settle({ state: 'succeeded' }), { code: 'lock-timeout' });
  assert.equal((await registry.list()).length, 1);
  fs.rmSync(`${file}.lock`);
  await registry.close();
  assert.deepEqual(rows().map(({ state }) => state), ['succeeded']);
});
