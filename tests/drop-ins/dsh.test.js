'use strict';
// What the contract's cases leave open.

const assert = require('node:assert/strict');
const { EventEmitter } = require('node:events');
const fs = require('node:fs');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const dsh = require('runcore/dsh');
const { Registry } = require('runcore');
const { until } = require('../support/index.js');
const { newHome } = require('../support/registry.js');

/** A host whose subagent says `reply(prompt)` in every round. */
function newChannel(reply, startDelayMs = 0) {
  const events = new EventEmitter(), disposed = [];
  let children = 0;
  const services = {
    agentPresets: { composedPreset: () => 'base' },
    subagents: {
      async startActivation({ request, signal }) {
        await sleep(startDelayMs);
        const childId = `child-${++children}`;
        const result = reply(request.prompt[0].text, signal).then((output) => ({ stopReason: 'completed', output }));
        return { childId, result, dispose: () => disposed.push(childId) };
      },
      async sendMessage(parent, id, [{ text }], { signal }) {
        const announce = (lastAssistantMessage) => events.emit('subagent/end', { id, lastAssistantMessage });
        reply(text, signal).then(announce, () => {});
      },
    },
  };
  const ctx = {
    get: (name) => services[name],
    on(name, listener) {
      events.on(name, listener);
      return () => events.off(name, listener);
    },
  };
  const channel = dsh.createSubagentChannel(ctx, {
    probeChannelState: () => ({ kind: 'available' }),
    ensureRestrictedPreset: async () => ({ presetId: 'restricted' }),
  });
  const request = { kind: 'maintainer', label: 'pair', allow: ['read'], parent: { ctx } };
  const open = (promptText, limits) => channel.open({ ...request, promptText, ...limits });
  return { channel, open, disposed };
}

test('a whole merge: two rounds, a pause for approval, two budgets and a restore', async (t) => {
  const { home, rows } = newHome(t);
  const plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home }), registry = new Registry(home);
  const reply = (prompt, signal) => sleep(prompt.includes('slow') ? 1e6 : 1, `done: ${prompt}`, { signal });
  const { channel, open, disposed } = newChannel(reply);
  const stages = [], pending = [];

  /** Takes one pair through its rounds, and settles the run by the reason it stopped for. */
  async function merge(run, pair, { approval = false, roundMs = 30_000 } = {}) {
    const limits = { signal: run.signal, timeoutMs: roundMs };
    const enter = async (stage, done) => {
      await run.stage(stage, { done, total: 1 });
      stages.push(rows().find(({ id }) => id === run.id).stage);
    };
    await enter('screening', 0);
    await enter('decide', 0);
    let answer = await open(`decide ${pair.name}`, limits);
    const { childId } = answer;
    if (approval) {
      pending.push({ pair, parentRunId: run.id });
    } else if (answer.kind === 'ok') {
      await enter('author', 0);
      answer = await channel.continueTurn(childId, `author ${pair.name} ${pair.pace}`, limits);
      if (answer.kind === 'ok') await enter('commit', 1);
    }
    await channel.dispose(childId);
    await enter('settle', 1);
    const aborted = run.signal.reason?.name === 'TimeoutError' ? 'over budget' : 'cancelled';
    const stopReason = { ok: 'completed', aborted }[answer.kind] ?? answer.reason;
    const state = { completed: 'succeeded', cancelled: 'cancelled' }[stopReason] ?? 'failed';
    const failure = state === 'failed' ? `merge ${stopReason}` : undefined;
    await run.settle({ state, resultRef: `reports/${run.id}.json`, failure });
    return answer;
  }

  async function begin(seed) {
    const { id, signal } = await plane.begin('merge', { total: 1, ...seed });
    return { id, signal, stage: plane.stage.bind(null, id), settle: plane.settle.bind(null, id) };
  }

  const scan = await begin({ command: 'scan' });
  assert.equal((await merge(scan, { name: 'a', pace: 'quick' }, { approval: true })).turn.text, 'done: decide a');
  assert.deepEqual([stages.splice(0), plane.inFlight()], [['screening', 'decide', 'settle'], undefined]);

  const [{ pair, parentRunId }] = pending, approve = await begin({ command: 'approve', parentRunId });
  assert.equal((await merge(approve, pair)).turn.text, 'done: author a quick');
  assert.deepEqual(stages, ['screening', 'decide', 'author', 'commit', 'settle']);

  const slowRound = await begin({ command: 'pair' });
  await merge(slowRound, { name: 'b', pace: 'slow' }, { roundMs: 300 });
  const slowRun = await registry.begin('merge', { command: 'pair', timeoutMs: 500 });
  await merge(slowRun, { name: 'c', pace: 'slow' });
  const maintain = await plane.begin('maintain');

  assert.equal(await plane.supersedeKind('merge'), 4);
  await plane.load();
  const story = [scan, approve, slowRound, slowRun, maintain].map(({ id }) => plane.find(id))
    .map((run) => [run.state, run.failure, run.parentRunId, 'supersededAt' in run]);
  assert.deepEqual(story, [
    ['succeeded', undefined, undefined, true],
    ['succeeded', undefined, scan.id, true],
    ['failed', 'merge subagent turn timeout', undefined, true],
    ['failed', 'merge over budget', undefined, true],
    ['running', undefined, undefined, false],
  ]);
  assert.deepEqual(disposed.slice(0, 3), ['child-1', 'child-2', 'child-3']);
});

test('a start that succeeds after its deadline is disposed', async () => {
  const { open, disposed } = newChannel(async () => 'late', 40);
  assert.deepEqual([await open('go', { timeoutMs: 1 }), disposed], [{ kind: 'aborted' }, []]);
  await until(() => disposed.length > 0);
  assert.deepEqual(disposed, ['child-1']);
});

test('no call reads the clock more than once', async (t) => {
  const { home, put } = newHome(t);
  const now = t.mock.fn(() => 5);
  const plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home, now });
  put([{ id: 'orphan', kind: 'merge', state: 'running', startedAt: 0 }]);
  const calls = [
    () => plane.settleRecovered('orphan', { state: 'interrupted' }),
    () => plane.begin('merge', { exclusive: true }),
    () => plane.stage(plane.inFlight().id, 'decide'),
    () => plane.settle(plane.inFlight().id, { state: 'succeeded' }),
    () => plane.supersedeKind('merge'),
    () => plane.load(),
  ];
  for (const call of calls) {
    now.mock.resetCalls();
    await call();
    assert.ok(now.mock.callCount() <= 1, String(call));
  }
});

test('an option that it does not know is refused, unless it is undefined', async (t) => {
  const { home, names } = newHome(t);
  const io = dsh.nodeEvolutionIo();
  assert.throws(() => dsh.newRunRegistry({ io, home, lease: {} }), { name: 'TypeError', message: /"lease"/ });
  const plane = dsh.newRunRegistry({ io, home, lease: undefined });
  await assert.rejects(plane.begin('merge', { exclusiv: true }), { name: 'TypeError', message: /"exclusiv"/ });
  assert.deepEqual([plane.runs(), names()], [[], []]);

  const { channel, open } = newChannel(async () => 'yes');
  await assert.rejects(open('go', { outputSchema: {} }), { name: 'TypeError', message: /"outputSchema"/ });
  await assert.rejects(channel.continueTurn('child-1', 'go', { retries: 2 }), { name: 'TypeError' });
});

test('an exclusive begin whose fence fails after the write does not block its kind', async (t) => {
  const { home, rows } = newHome(t);
  const fences = [{ run: (body) => body().then(() => Promise.reject(new Error('cannot unlock'))) }];
  const plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home, resolveFence: () => fences.pop() });
  await assert.rejects(plane.begin('merge', { exclusive: true }), { message: 'cannot unlock' });
  assert.equal(await plane.findActive('merge'), undefined);
  const { id } = await plane.begin('merge', { exclusive: true });
  assert.deepEqual(rows().map((row) => row.id), [id]);
});

test('an exclusive begin is refused while a run of the general registry is alive', async (t) => {
  const { home } = newHome(t);
  const plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home });
  const run = await new Registry(home).begin('merge');
  await assert.rejects(plane.begin('merge', { exclusive: true }), { message: 'run-kind-active:merge' });
  await run.settle({ state: 'interrupted' });
  await plane.begin('merge', { exclusive: true });
  assert.equal(await plane.hasOwner(run.id), false);
  assert.equal(plane.find(run.id).state, 'interrupted');
});

test('a method that the host replaces on our io is called', async (t) => {
  const { home, rows } = newHome(t);
  for (const [method, expected] of [['transact', 2], ['readText', 1]]) {
    const io = dsh.nodeEvolutionIo(), plane = dsh.newRunRegistry({ io, home }), spy = t.mock.method(io, method);
    await plane.load();
    await plane.settle((await plane.begin('merge')).id, { state: 'succeeded' });
    assert.equal(spy.mock.callCount(), expected);
  }
  assert.equal(rows().length, 2);
});

test('writes that share a commit keep their place among other transactions, and each warns', async (t) => {
  const { home, file, rows } = newHome(t);
  const io = dsh.nodeEvolutionIo(1);
  const warnings = [];
  const plane = dsh.newRunRegistry({ io, home, warn: (warning) => warnings.push(warning) });
  await Promise.all([plane.begin('merge'), io.writeText(file, '{"runs":[]}'), plane.begin('merge')]);
  assert.equal(rows().length, 2);
  fs.writeFileSync(`${file}.lock`, `${process.pid}`);
  await Promise.all([plane.begin('merge'), plane.begin('merge')]);
  assert.equal(warnings.length, 2);
});

test("writes that wait for locks leave Node's thread pool free", async (t) => {
  const homes = Array.from({ length: 12 }, () => newHome(t));
  const io = dsh.nodeEvolutionIo(600);
  for (const { file } of homes) fs.writeFileSync(`${file}.lock`, `${process.pid}`);
  const writes = homes.map(({ home, file }, n) => (
    n % 2 === 0 ? dsh.newRunRegistry({ io, home }).begin('merge') : io.writeText(file, 'text')
  ));
  await sleep(20);
  // This needs the pool, so it would come only after the writes had given up.
  for (const { file } of homes) await fs.promises.rm(`${file}.lock`);
  await Promise.all(writes);
  assert.ok(homes.every(({ file }) => fs.existsSync(file)));
});

test('an index that is a link stays one', { skip: process.platform === 'win32' && 'links need rights' }, async (t) => {
  const { home, file } = newHome(t);
  const real = newHome(t);
  real.put([]);
  fs.symlinkSync(real.file, file);
  const io = dsh.nodeEvolutionIo();
  const wrapped = { ...io, transact: (path, task) => io.transact(path, task) };
  for (const each of [io, wrapped]) await dsh.newRunRegistry({ io: each, home }).begin('merge');
  assert.deepEqual([fs.lstatSync(file).isSymbolicLink(), real.rows().length], [true, 2]);
});

test('a task that gives nothing deletes nothing', async (t) => {
  const { file, names } = newHome(t), io = dsh.nodeEvolutionIo();
  await io.writeText(file, 'kept');
  await assert.rejects(io.transact(file, () => {}), TypeError);
  await assert.rejects(io.writeText(file, null), TypeError);
  assert.deepEqual([await io.readText(file), names()], ['kept', ['runs.json']]);
});

test('the file is what JSON.stringify would write, whatever keys it has', async (t) => {
  const { home, file } = newHome(t);
  const row = '{"id":"x","kind":"k","state":"failed","startedAt":0.5,"3":{"b":[],"1":{}},"__proto__":1}';
  fs.writeFileSync(file, `{"z":1e21,"7":-0,"runs":[${row}]}`);
  await dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home }).begin('merge');
  const text = fs.readFileSync(file, 'utf8'), index = JSON.parse(text);
  assert.equal(text, JSON.stringify(index, null, 2));
  assert.deepEqual([index.z, index[7]], [1e21, 0]);
  assert.deepEqual(Object.keys(index.runs[1]), ['3', 'id', 'kind', 'state', 'startedAt', '__proto__']);
});

test("a row names its owner's process only while it runs", async (t) => {
  const { home, rows } = newHome(t);
  const registry = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home });
  const { id } = await registry.begin('merge');
  assert.equal(typeof rows()[0].ownerProcess, 'string');
  await registry.settle(id, { state: 'succeeded' });
  const [{ state, pid, ownerProcess }] = rows();
  assert.deepEqual([state, pid, ownerProcess], ['succeeded', process.pid, undefined]);
});
