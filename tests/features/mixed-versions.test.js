'use strict';
// A tree in which runcore 0.1.0 began some of the runs.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Recorder } = require('runcore');
const { scratch } = require('../support');

/** Writes the start and the row of a child run as 0.1.0 does, and gives its id. */
function beginAsOldVersion(home, recorder, parentRunId, run) {
  const id = `old-${run}`;
  recorder.log.append({ source: 'old', type: 'run_start', run, parentRunId, runId: id });
  const file = path.join(home, 'runs.json');
  const index = JSON.parse(fs.readFileSync(file, 'utf8'));
  const notes = { run, log: '', ledger: '', ancestors: [parentRunId] };
  const row = { id, kind: 'old', state: 'running', startedAt: Date.now(), pid: process.pid, parentRunId };
  index.runs.push({ ...row, recorder: notes });
  fs.writeFileSync(file, JSON.stringify(index));
  return id;
}

test('a budget stops the runs below those that 0.1.0 began, unless they are detached', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const root = await recorder.begin({ role: 'plan', budgetUsd: 1 });
  const child = beginAsOldVersion(home, recorder, root.id, 1);
  const parentRunId = beginAsOldVersion(home, recorder, child, 2);
  const worker = await recorder.begin({ role: 'step', parentRunId });
  const detached = await recorder.begin({ role: 'step', parentRunId, detached: true });

  worker.spend({ model: 'm', cost: 1 });
  assert.deepEqual([root, worker, detached].map(({ signal }) => signal.aborted), [true, true, false]);
  await assert.rejects(recorder.begin({ role: 'step', parentRunId }), { code: 'over-budget' });
  await recorder.close();
});

test('a budget reaches below a run that 0.1.0 began even when its own run has left the index', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home, { maxRecords: 1 });
  const root = await recorder.begin({ role: 'plan', budgetUsd: 1 });
  const parentRunId = beginAsOldVersion(home, recorder, root.id, 1);
  await root.end({ state: 'succeeded' });
  await sleep(2);
  await (await recorder.begin({ role: 'plan' })).end({ state: 'succeeded' });
  assert.ok((await recorder.registry.list()).every(({ id }) => id !== root.id));

  const worker = await recorder.begin({ role: 'step', parentRunId });
  worker.spend({ model: 'm', cost: 1 });
  assert.equal(worker.signal.aborted, true);
  await recorder.close();
});
