'use strict';
// Owners that die, stop, hide or crowd, through the general Registry and through runcore/dsh.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');
const { Registry } = require('runcore');
const { until } = require('../support/index.js');
const { OWNERS, PRELUDE, newDshRegistry, newHome, start } = require('../support/registry.js');

const UNSHARE = ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc'];
const canUnshare = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), 'true']).status === 0;
const isRoot = process.getuid?.() === 0;

const backdate = (file, ms) => fs.utimesSync(file, new Date(Date.now() - ms), new Date(Date.now() - ms));

/** Has both kinds of registry judge the run in a write, then lets its owner finish. */
async function assertSurvives({ home, rows }, owner, id, liveness, wake = () => {}) {
  const dropIn = newDshRegistry(home), registry = new Registry(home);
  await dropIn.load();
  const written = await dropIn.begin('other');
  assert.ok(rows().some((row) => row.id === written.id));
  await registry.begin('other');
  assert.deepEqual([dropIn.find(id).state, (await registry.find(id)).owner], ['running', liveness]);
  wake();
  owner.tell();
  assert.equal(await owner.exited, 0);
  await registry.close();
  assert.equal(rows().find((row) => row.id === id).state, 'succeeded');
}

for (const [name, script] of Object.entries(OWNERS)) {
  test(`${name}: a row and a lock whose pid now belongs to another process hold nobody up`, async (t) => {
    const { home, file, rows, put } = newHome(t);
    const owner = start(t, home, script), id = await owner.hear();
    await owner.kill();
    const bystander = start(t, home, `say(1); await told(); say('unharmed');`);
    await bystander.hear();
    put(rows().map((row) => ({ ...row, pid: bystander.child.pid })));
    fs.writeFileSync(`${file}.lock`, `${bystander.child.pid}:c0de0001`);
    backdate(`${file}.lock`, 1500);

    assert.equal((await new Registry(home).find(id)).owner, 'dead');
    assert.match((await newDshRegistry(home).load()).note, /^1 run\(s\) with no live owner/);
    assert.equal(rows()[0].state, 'failed');
    bystander.tell();
    assert.equal(await bystander.hear(), 'unharmed');
  });

  test(`${name}: a stopped owner stays running`, { skip: process.platform === 'win32' }, async (t) => {
    const place = newHome(t), owner = start(t, place.home, script), id = await owner.hear();
    owner.child.kill('SIGSTOP');
    await assertSurvives(place, owner, id, 'alive', () => owner.child.kill('SIGCONT'));
  });

  test(`${name}: an owner in another pid namespace stays running`, { skip: !canUnshare }, async (t) => {
    const place = newHome(t), owner = start(t, place.home, script, [...UNSHARE, process.execPath]);
    await assertSurvives(place, owner, await owner.hear(), name === 'dsh' ? 'unknown' : 'alive');
  });

  test(`${name}: a reader who may neither signal nor write tells the living from the dead`, { skip: !isRoot }, async (t) => {
    const { home } = newHome(t), owner = start(t, home, script), id = await owner.hear();
    fs.chmodSync(home, 0o755);
    const reader = start(t, home, `process.setuid(65534);
      const registry = new Registry(home), id = ${JSON.stringify(id)};
      say((await registry.find(id)).state);
      say((await registry.wait(id)).run.state);
      say(await registry.begin('merge').catch((error) => error.cause.code));`);
    assert.equal(await reader.hear(), 'running');
    await owner.kill();
    assert.deepEqual([await reader.hear(), await reader.hear()], ['failed', 'EACCES']);
  });
}

test('a lock is not taken from a holder whose pid cannot be seen, however old it is', { skip: !canUnshare }, async (t) => {
  const { home, file } = newHome(t);
  const holder = start(t, home, `await dsh.nodeEvolutionIo().transact(dsh.runsFile(home), async () => {
    say(1); await told(); return 'theirs'; });`);
  await holder.hear();
  backdate(`${file}.lock`, 2 * 3600_000);
  const rival = start(t, home, `say(await new Registry(home, { lockTimeoutMs: 100 }).begin('merge').catch(({ code }) => code));`,
    [...UNSHARE, process.execPath]);
  assert.equal(await rival.hear(), 'lock-timeout');
  holder.tell();
  assert.deepEqual([await holder.exited, fs.readFileSync(file, 'utf8')], [0, 'theirs']);
});

test('a cap of 5 spares 81 running rows of 9 processes', async (t) => {
  const { home, rows } = newHome(t);
  const open = await new Registry(home, { maxRecords: 5 }).begin('merge');
  const scripts = [
    `const registry = new Registry(home, { maxRecords: 5 }), settle = (run) => run.settle({ state: 'succeeded' });`,
    `const registry = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home, maxRecords: 5 });
     const settle = ({ id }) => registry.settle(id, { state: 'succeeded' });`,
  ];
  const owners = Array.from({ length: 8 }, (_, i) => start(t, home, `${scripts[i % 2]}
    const runs = [];
    while (runs.length < 10) runs.push(await registry.begin('merge'));
    say(1); await told();
    for (const run of runs) await settle(run);`));
  await Promise.all(owners.map(({ hear }) => hear()));
  assert.deepEqual(rows().map(({ state }) => state), Array(81).fill('running'));
  await Promise.all(owners.map(({ tell, exited }) => tell() && exited));
  assert.deepEqual(rows().map(({ id, state }) => (state === 'running' ? id : state)), [open.id, ...Array(5).fill('succeeded')]);
});

test('workers that are terminated while saving leave no lock, no live run and a valid index', async (t) => {
  const { home, rows, names } = newHome(t);
  const savers = [
    `const run = await new Registry(home).begin('worker'); ready(); for (let i = 0; ; i++) await run.stage('step ' + i);`,
    `const registry = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home }), { id } = await registry.begin('dsh');
     ready(); for (let i = 0; ; i++) await registry.stage(id, 'step ' + i);`,
    `await dsh.nodeEvolutionIo().transact(dsh.runsFile(home), () => new Promise(() => setInterval(ready, 1)));`,
    `ready(); for (const io = dsh.nodeEvolutionIo(); ;) await io.transact(dsh.runsFile(home), (text) => text + ' ');`,
  ].map((body) => `${PRELUDE}
    const { parentPort, workerData: home } = require('node:worker_threads'), ready = () => parentPort.postMessage(1);
    (async () => { ${body} })();`);
  // Only the workers of this process load the addon.
  const host = spawnSync(process.execPath, ['-e', `(async () => {
    const { Worker } = require('node:worker_threads'), { once } = require('node:events'), fs = require('node:fs');
    for (let round = 0; round < 5; round++) for (const saver of ${JSON.stringify(savers)}) {
      const worker = new Worker(saver, { eval: true, workerData: ${JSON.stringify(home)} });
      await once(worker, 'message');
      await new Promise((resolve) => setTimeout(resolve, 2 * round));
      await worker.terminate();
      if (fs.existsSync(${JSON.stringify(path.join(home, 'runs.json.lock'))})) throw new Error('locked after ' + saver);
    }
  })()`], { encoding: 'utf8', timeout: 60_000 });
  assert.deepEqual([host.status, host.stderr], [0, '']);
  assert.deepEqual([rows().length, names()], [10, ['owners', 'runs.json']]);

  const worker = new Worker(savers[0], { eval: true, workerData: home });
  await once(worker, 'message').then(() => sleep(2)).then(() => worker.terminate());
  await until(async () => (await new Registry(home).list({ kind: 'worker', state: 'running' })).length === 0);
});
