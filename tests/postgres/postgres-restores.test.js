'use strict';
// A database that is restored, or made read-only, under Recorders that stay open.

const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { until } = require('../support');
const { open, withServer } = require('../support/postgres.js');

const test = withServer();

/** Records a run with enough calls for the side index to matter. Each costs the same. */
async function recordRun(recorder, role, costOfCall) {
  const run = await recorder.begin({ role });
  for (let call = 0; call < 50; call++) run.spend({ cost: costOfCall, key: `${run.id}/${call}` });
  await run.end({ state: 'succeeded' });
}

async function recordsIn({ history, ledger, registry }) {
  return {
    rows: (await history.rows()).rows.map((row) => `${row.role}#${row.run} $${row.costUsd}`),
    runs: (await registry.list()).map((run) => `${run.kind} ${run.state}`),
    spent: (await ledger.rollup()).total.amount,
  };
}

for (const writer of ['it', 'another']) {
  test(`a Recorder forgets what a restore has taken back, when ${writer} writes next`, async (t, url, server) => {
    const recorder = await open(t, url);
    await recordRun(recorder, 'kept', 1);
    await recordRun(recorder, 'kept', 1);
    const backup = server.dump(url);
    // This one is too small to be indexed, so the stored index stays as it is in the backup.
    const lost = await recorder.begin({ role: 'lost' });
    lost.spend({ cost: 7, key: `${lost.id}/0` });
    await lost.end({ state: 'succeeded' });
    assert.equal((await recordsIn(recorder)).spent, 107);

    server.psql(url, backup);
    const next = await (writer === 'it' ? recorder : await open(t, url)).begin({ role: 'next' });
    next.spend({ cost: 2, key: `${next.id}/0` });
    await next.end({ state: 'succeeded' });
    assert.equal((await recordsIn(recorder)).spent, 102);

    await recordRun(recorder, 'last', 3);
    const expected = {
      rows: ['last#1 $150', 'next#1 $2', 'kept#2 $50', 'kept#1 $50'],
      runs: ['last succeeded', 'next succeeded', 'kept succeeded', 'kept succeeded'],
      spent: 252,
    };
    assert.deepEqual(await recordsIn(recorder), expected);
    assert.deepEqual(await recordsIn(await open(t, url)), expected);
  });
}

test('a call that is recorded in the middle of a restore is stored after it', async (t, url, server) => {
  const recorder = await open(t, url);
  const run = await recorder.begin({ role: 'qa' });
  const backup = server.dump(url);
  server.psql(url, 'DROP SCHEMA runcore CASCADE');
  await assert.rejects(run.spend({ cost: 5 }), { code: 'io', message: /stay queued/ });
  server.psql(url, backup);
  await run.spend({ cost: 1 });
  await run.end({ state: 'succeeded' });
  assert.deepEqual((await recordsIn(recorder)).rows, ['qa#1 $6']);
});

test('no call is acknowledged while the database only reads, and all are stored once it writes', async (t, url, server) => {
  const database = new URL(url).pathname.slice(1);
  const setReadOnly = (value) => server.admin(`
    ALTER DATABASE ${database} SET default_transaction_read_only = ${value};
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '${database}'`);
  const { ledger } = await open(t, url);
  setReadOnly('on');
  const outcomes = [];
  for (let call = 0; call < 30; call++) {
    outcomes.push(ledger.append({ cost: 1 }).then(() => 'stored', (error) => error.message));
    await sleep(5);
  }
  for (const outcome of await Promise.all(outcomes)) assert.match(outcome, /read-only.*stay queued/);

  setReadOnly('off');
  await until(() => server.psql(url, 'SELECT count(*) FROM runcore.calls') === '30');
  assert.equal((await ledger.rollup()).total.amount, 30);
});
