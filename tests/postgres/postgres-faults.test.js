'use strict';
// Owners that die, a server that restarts or crashes, and connections that are cut around a commit.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { child, until } = require('../support');
const { open, withServer } = require('../support/postgres.js');
const { playModel } = require('../support/model.js');
const { proxyTo } = require('../support/proxy.js');

const test = withServer();

const typesIn = async (recorder) => (await recorder.log.read()).events.map((event) => event.type);
const livenessOf = async (recorder, id) => (await recorder.registry.list()).find((row) => row.id === id).owner;

/** Begins a run, spends a dollar and stays. */
async function stayingOwner(home, options) {
  const run = await (await require('runcore').Recorder.open(home, options)).begin({ role: 'qa' });
  await run.spend({ cost: 1 });
  console.log(run.id);
  setInterval(() => {}, 1000);
}

async function startOwner(t, url, options) {
  const owner = child(t, stayingOwner, url, options);
  await until(() => owner.output().endsWith('\n'));
  return Object.assign(owner, { runId: owner.output().trim() });
}

for (const moment of ['before', 'midway', 'after', 'late']) {
  test(`each write is stored once if its connection is cut: ${moment}`, async (t, url) => {
    const proxy = await proxyTo(url);
    const recorder = await open(t, proxy.url);
    const withCut = async (text, write) => (await Promise.all([proxy.cutAt(moment, text), write()]))[1];

    const run = await withCut('run_start', () => recorder.begin({ role: 'feature' }));
    await withCut('the-model', () => run.spend({ model: 'the-model', cost: 1 }));
    await withCut('run_stage', () => run.stage('edit'));
    const merge = await withCut('run_end', () => run.end({ state: 'succeeded', commit: 'c0de' }));
    await withCut('merge_done', () => recorder.mergeDone(merge));

    const reader = await open(t, url);
    assert.deepEqual(await typesIn(reader), ['run_start', 'run_stage', 'merge_queued', 'run_end', 'merge_done']);
    assert.equal((await reader.ledger.rollup()).total.calls, 1);
    const { rows } = await reader.history.rows();
    assert.deepEqual(rows.map((row) => [row.run, row.result, row.costUsd]), [[1, 'changed', 1]]);
  });
}

test('a killed owner is unknown during its grace', async (t, url) => {
  const owner = await startOwner(t, url, { graceMs: 600_000 });
  const judge = await open(t, url);
  assert.equal(await livenessOf(judge, owner.runId), 'alive');
  owner.kill('SIGKILL');
  await until(async () => await livenessOf(judge, owner.runId) === 'unknown');
  assert.deepEqual(await judge.reconcile(), []);
});

test('after its grace, its run is ended with what it spent', async (t, url) => {
  const owner = await startOwner(t, url, { graceMs: 200 });
  const judge = await open(t, url);
  owner.kill('SIGKILL');
  assert.equal((await judge.registry.wait(owner.runId)).run.state, 'failed');
  await judge.reconcile();
  assert.deepEqual((await judge.history.rows()).rows.map((row) => [row.result, row.costUsd]), [['aborted', 1]]);
});

test('an owner that is only stopped stays alive', async (t, url) => {
  const owner = await startOwner(t, url, { graceMs: 100 });
  owner.kill('SIGSTOP');
  await sleep(400);
  assert.equal(await livenessOf(await open(t, url), owner.runId), 'alive');
});

test('an owner that was cut off past its grace is fenced, and its late spend counts', async (t, url) => {
  const proxy = await proxyTo(url);
  const owner = await open(t, proxy.url, { graceMs: 200 });
  const run = await owner.begin({ role: 'feature' });
  const judge = await open(t, url);
  proxy.cutOff();
  const late = run.spend({ cost: 2 });
  await until(async () => (await judge.reconcile()).length > 0);

  proxy.mend();
  await late;
  if (!run.signal.aborted) await once(run.signal, 'abort');
  await run.end({ state: 'succeeded', commit: 'c0de' }).catch(() => {});
  assert.deepEqual(await typesIn(judge), ['run_start', 'run_end']);
  assert.equal((await judge.history.rows()).rows[0].result, 'aborted');
  assert.equal((await judge.ledger.rollup({ where: { run: run.id } })).total.amount, 2);
  assert.equal(await livenessOf(judge, (await owner.begin({ role: 'feature' })).id), 'alive');
});

test('an end that was under way when the owner was cut off is not a second end', async (t, url) => {
  const proxy = await proxyTo(url);
  const run = await (await open(t, proxy.url, { graceMs: 200 })).begin({ role: 'feature' });
  const judge = await open(t, url);
  const cut = proxy.cutAt('midway', 'run_end').then(proxy.cutOff);
  const ending = run.end({ state: 'succeeded' }).catch(() => {});
  await cut;
  await until(async () => {
    await judge.reconcile();
    return (await judge.history.rows()).rows.length > 0;
  });
  proxy.mend();
  await ending;
  assert.deepEqual(await typesIn(judge), ['run_start', 'run_end']);
});

for (const crash of [false, true]) {
  test(`a live run outlives a ${crash ? 'crash' : 'restart'} that is longer than its grace`, async (t, url, server) => {
    const options = { graceMs: 2000 };
    const run = await (await open(t, url, options)).begin({ role: 'feature' });
    await server.halt({ crash });
    const stored = run.spend({ cost: 1 });
    await sleep(2500);
    await server.start();

    const judge = await open(t, url, options);
    assert.deepEqual([judge.recovered, await judge.reconcile()], [[], []]);
    await until(async () => await livenessOf(judge, run.id) === 'alive');
    await stored;
    await run.end({ state: 'succeeded' });
    assert.deepEqual((await judge.history.rows()).rows.map((row) => [row.result, row.costUsd]), [['no_change', 1]]);
  });
}

/** Records runs until its input ends, and prints each call and end once it is acknowledged. */
async function busyWorker(home) {
  const recorder = await require('runcore').Recorder.open(home);
  let goesOn = true;
  process.stdin.on('end', () => { goesOn = false; }).resume();
  while (goesOn) {
    const run = await recorder.begin({ role: 'feature' });
    for (let call = 0; call < 3; call++) {
      await run.spend({ cost: 1, tag: `${run.id}/${call}` });
      console.log(`call ${run.id}/${call}`);
    }
    await run.end({ state: 'succeeded' });
    console.log(`end ${run.id}`);
  }
}

test('through kills, a restart and a crash, nothing acknowledged is lost or doubled', async (t, url, server) => {
  const reader = await open(t, url);
  const stop = new AbortController();
  const follower = reader.log.follow({ signal: stop.signal });
  const followed = [];
  const following = (async () => {
    for await (const event of follower) followed.push(event);
  })();
  t.after(() => stop.abort());

  const workers = [1, 2, 3].map(() => child(t, busyWorker, url));
  const allGetOn = async () => {
    const live = workers.filter((worker) => !worker.killed);
    const lengths = live.map((worker) => worker.output().length);
    await until(() => live.every((worker, index) => worker.output().length > lengths[index] + 500));
  };
  for (const crash of [true, false, true]) {
    await allGetOn();
    await server.halt({ crash });
    await server.start();
  }
  await allGetOn();
  workers[0].kill('SIGKILL');
  await allGetOn();
  for (const worker of workers.slice(1)) worker.stdin.end();
  assert.deepEqual((await Promise.all(workers.map((worker) => worker.closed))).map(({ code }) => code), [null, 0, 0]);

  const { events } = await reader.log.read();
  const ofType = (type) => events.filter((event) => event.type === type);
  const wholeEnds = ofType('run_end').filter((end) => end.result === 'no_change' && end.costUsd === 3);
  const stored = [
    ...server.psql(url, 'SELECT tag FROM runcore.calls').split('\n').map((tag) => `call ${tag}`),
    ...wholeEnds.map((end) => `end ${end.runId}`),
  ];
  const acknowledged = workers.flatMap((worker) => worker.output().trim().split('\n'));
  assert.equal(new Set(stored).size, stored.length);
  assert.deepEqual(acknowledged.filter((record) => !stored.includes(record)), []);
  assert.deepEqual(ofType('run_start').map((start) => start.run), ofType('run_start').map((_, index) => index + 1));

  await until(() => followed.length >= events.length);
  stop.abort();
  await following;
  assert.deepEqual([followed, follower.resets], [events, 0]);
});

test('the records agree with the model, through kills', (t, url) => (
  playModel(t, url, { seed: 1, rounds: 6, options: { graceMs: 0 } })
));

test('an exit stores what is queued, and does not wait for a server that is away', async (t, url) => {
  const exitOnInput = async (home) => {
    const recorder = await require('runcore').Recorder.open(home);
    const run = await recorder.begin({ role: 'qa' });
    const attached = await recorder.attach(run.id);
    console.log('"begun"');
    await require('node:events').once(process.stdin, 'data');
    run.spend({ cost: 1 });
    attached.spend({ cost: 2 });
    process.exit();
  };
  const proxy = await proxyTo(url);
  const workers = [url, proxy.url].map((home) => child(t, exitOnInput, home));
  await until(() => workers.every((worker) => worker.output()));
  proxy.fallSilent();
  await sleep(600);
  for (const worker of workers) worker.stdin.write('exit');
  const exits = Promise.all(workers.map((worker) => worker.answer()));
  assert.deepEqual(await Promise.race([exits, sleep(10_000, 'hung', { ref: false })]), ['begun', 'begun']);
  assert.equal((await (await open(t, url)).ledger.rollup()).total.amount, 3);
});

test('a call gives up on a server that has fallen silent', async (t, url) => {
  const proxy = await proxyTo(url);
  const recorder = await open(t, proxy.url);
  const run = await recorder.begin({ role: 'qa' });
  proxy.fallSilent();
  const silence = { code: 'io', message: /timed out/ };
  await Promise.all([assert.rejects(recorder.log.read(), silence), assert.rejects(run.spend({ cost: 1 }), silence)]);

  proxy.cutOff();
  proxy.mend();
  await run.end({ state: 'succeeded' });
  assert.equal((await recorder.history.rows()).rows[0].costUsd, 1);
});
