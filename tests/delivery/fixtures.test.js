'use strict';
// Files as version 0.1 wrote them, and the answers that every later version must give. Neither may ever be changed.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { EventLog, History, Ledger, Recorder, Registry } = require('runcore');
const { fixture } = require('../support/fixtures.js');

const { answers, copy, assertAnswer } = fixture('v1');

test("a Recorder's folder reads as it did", async (t) => {
  const at = copy(t), ledger = new Ledger(at('recorder', 'spend-ledger.jsonl'));
  assertAnswer('history', await new History(at('recorder', 'events.jsonl')).rows());
  assertAnswer('spend', await ledger.rollup({ by: 'run', timeZone: 'UTC' }));
  assertAnswer('spendOfFirstRunAndItsChild', (await ledger.rollup({ where: { run: answers.history.rows.at(-2).runId } })).total);
  assertAnswer('runs', await new Registry(at('recorder')).list());
});

test('a Recorder goes on from it: the dead run ends, the merge is pending and the numbers count on', async (t) => {
  const recorder = await Recorder.open(copy(t)('recorder')), pending = await recorder.pendingMerges();
  assertAnswer('recovered', (await recorder.history.rows({ last: 1 })).rows);
  assertAnswer('pendingMerges', pending);
  assert.equal((await recorder.mergeDone(pending[0])).lastResult, 'changed');
  assert.deepEqual([(await recorder.begin({ role: 'feature' })).number, (await recorder.begin({ role: 'qa' })).number], [4, 3]);
  await recorder.close();
});

test('a saved cursor goes on where it was', async (t) => {
  const at = copy(t), { dev, ino } = fs.statSync(at('recorder', 'events.jsonl.1'), { bigint: true });
  // A cursor names its file by device, number and age, and the copy has others.
  const place = fs.readFileSync(at('cursor.txt'), 'utf8').split('-').slice(0, 4);
  const from = [...place, dev.toString(16), ino.toString(16), 0].join('-');
  assertAnswer('afterCursor', new EventLog(at('recorder', 'events.jsonl')).follow({ from }).poll());
});

for (const [file, answer] of [['flat', 'envelope'], ['versioned', 'envelope'], ['old-vocabulary', 'oldVocabulary']]) {
  test(`${file}.jsonl reads as it did`, async (t) => {
    const log = copy(t)(`${file}.jsonl`);
    assertAnswer(answer, { events: (await new EventLog(log).read()).events, rows: (await new History(log).rows()).rows });
  });
}

test('a schema 1 index reads as it did, and a write keeps its runs', async (t) => {
  const registry = new Registry(copy(t)('schema-1'));
  assertAnswer('schema1', await registry.list());
  const run = await registry.begin('merge');
  await registry.close();
  assertAnswer('schema1', (await registry.list()).filter(({ id }) => id !== run.id));
});
