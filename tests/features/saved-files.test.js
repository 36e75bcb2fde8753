'use strict';
// Files as other tools and people save them: the right answer, or a word on what is wrong.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, History, Ledger, Registry } = require('runcore');
const { lines, runcore, scratch } = require('../support/index.js');

const END = { ts: 1793026800000, source: 'qa', type: 'run_end', run: 1 };
const reasons = ({ skipped }) => skipped.lines.map(({ reason }) => reason);

test('epoch seconds are reported or refused, never read as a day in 1970', async (t) => {
  const seconds = END.ts / 1000, bytes = Buffer.from(lines([{ ...END, ts: seconds }]));
  const history = await History.fromBytes(bytes).rows(), spend = await Ledger.fromBytes(bytes).rollup({ by: 'day' });
  assert.deepEqual([history.rows[0].ts, spend.groups[0].key], [null, null]);
  for (const answer of [history, spend]) assert.match(reasons(answer)[0], /ts is not epoch milliseconds/);
  assert.throws(() => new EventLog(path.join(scratch(t), 'events.jsonl')).append({ ts: seconds }), /event\.ts: expected epoch milliseconds/);
  await assert.rejects(History.fromBytes(bytes).rows({ until: seconds }), /until: 1793026800 looks like seconds/);
});

test('records that are not one to a line are skipped with the cause', async () => {
  for (const [text, cause] of [
    [JSON.stringify([END, END], null, 2), /on one line/],
    [JSON.stringify(END, null, 2), /on one line/],
    [lines([END, END]).replaceAll('\n', '\r'), /CR alone/],
  ]) assert.match(reasons(await History.fromBytes(Buffer.from(text)).rows())[0], cause);
});

test('rows of an index that cannot be read are not left out without a word', async (t) => {
  const home = scratch(t), row = { id: 'a', kind: 'merge', state: 'failed', startedAt: 1 };
  fs.writeFileSync(path.join(home, 'runs.json'), JSON.stringify({ runs: [row, { ...row, id: 'b', startedAt: '1' }] }));
  const warned = once(process, 'warning'), cause = /1 of its rows cannot be read.*numeric startedAt/;
  assert.deepEqual((await new Registry(home).list()).map(({ id }) => id), ['a']);
  assert.match((await warned)[0].message, cause);
  for (const flags of [[], ['--json']]) assert.match(runcore(['runs', home, ...flags]).stderr, cause);
});
