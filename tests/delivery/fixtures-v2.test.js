'use strict';
// A Recorder's folder as the version after 0.1 wrote it, and the answers that every later version must give. Neither
// may ever be changed.
//
// Two runs were pruned from it after the cursor was saved. `plan` has a budget and a tree: `feature` merged at its
// second attempt, `qa` below that went over its budget, and the detached `bugfix` was rejected. One `ci` run timed out
// and one was interrupted. `review` is there to make the files large enough for a side index, which lacks the last two
// runs. Two merges are pending, and the owner of the last run has died.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { EventLog, History, Ledger, Recorder, Registry } = require('runcore');
const { fixture } = require('../support/fixtures.js');

const { answers, copy, assertAnswer } = fixture('v2');

const idOf = (role) => answers.history.rows.find((row) => row.role === role).runId;

/** The answers of the queries that a side index can serve, by their names. */
async function query(at) {
  const history = new History(at('recorder', 'events.jsonl'));
  const log = new EventLog(at('recorder', 'events.jsonl'));
  const ledger = new Ledger(at('recorder', 'spend-ledger.jsonl'));
  const timeZone = 'UTC';
  return {
    history: await history.rows(),
    summary: await history.summary({ by: ['host', 'stage'] }),
    eventsOfPlan: (await log.read({ runId: idOf('plan') })).events,
    spendByModel: await ledger.rollup({ timeZone }),
    spendByStage: (await ledger.rollup({ by: ['role', 'stage'] })).groups,
    spendOfTree: await ledger.rollup({ by: 'month', where: { run: idOf('plan') }, budget: 5, timeZone }),
    callsOfTree: (await ledger.calls({ where: { run: idOf('plan') } })).calls,
  };
}

const removeSideIndex = (at) => fs.rmSync(at('recorder', '.runcore-index'), { recursive: true });

function replaceIn(file, before, after) {
  const text = fs.readFileSync(file, 'utf8');
  assert.ok(text.includes(before));
  fs.writeFileSync(file, text.replace(before, after));
}

test("a Recorder's folder reads as it did, with its side index and without", async (t) => {
  const at = copy(t);
  for (const [name, answer] of Object.entries(await query(at))) assertAnswer(name, answer);
  removeSideIndex(at);
  for (const [name, answer] of Object.entries(await query(at))) assertAnswer(name, answer);
  assertAnswer('runs', await new Registry(at('recorder')).list());
});

test('its side index changes no answer once the records have been edited', async (t) => {
  const at = copy(t);
  replaceIn(at('recorder', 'events.jsonl'), '"costUsd":0.125', '"costUsd":0.625');
  replaceIn(at('recorder', 'spend-ledger.jsonl'), '"amount":0.125', '"amount":0.625');
  const withStaleIndex = await query(at);
  assert.equal(withStaleIndex.history.rows.at(-1).costUsd, 0.625);
  removeSideIndex(at);
  assert.deepEqual(withStaleIndex, await query(at));
});

test('a Recorder gives the account of each run', async (t) => {
  const recorder = await Recorder.open(copy(t)('recorder'));
  for (const role of ['plan', 'qa', 'bugfix', 'docs']) {
    assertAnswer(`${role}Account`, await recorder.describe(idOf(role)));
  }
  await recorder.close();
});

test('a Recorder goes on from it: the dead run ends, the merges are pending and the numbers count on', async (t) => {
  const recorder = await Recorder.open(copy(t)('recorder'));
  assert.equal(recorder.recovered.length, 1);
  assertAnswer('recovered', await recorder.describe(recorder.recovered[0].id));
  const pending = await recorder.pendingMerges();
  assertAnswer('pendingMerges', pending);
  assert.equal((await recorder.mergeDone(pending[0])).lastResult, 'changed');
  assert.equal((await recorder.begin({ role: 'feature' })).number, 5);
  await assert.rejects(recorder.begin({ role: 'fix', parentRunId: idOf('qa') }), { code: 'over-budget' });
  await recorder.close();
});

test('the log alone keeps the number of a role whose runs were all pruned', async (t) => {
  const at = copy(t);
  fs.rmSync(at('recorder', 'runs.json'));
  const recorder = await Recorder.open(at('recorder'));
  assert.equal((await recorder.begin({ role: 'retired' })).number, 2);
  await recorder.close();
});

test('a cursor that was saved before the prune goes on where it was', (t) => {
  const at = copy(t);
  const from = fs.readFileSync(at('cursor.txt'), 'utf8').trim();
  const follower = new EventLog(at('recorder', 'events.jsonl')).follow({ from, fields: ['source', 'type'] });
  assertAnswer('afterCursor', follower.poll());
});
