'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Ledger, Recorder } = require('runcore');
const { scratch } = require('../support');
const { SAMPLE, commandTest } = require('./support.js');

/** What a reader sees, with a bar between elements. */
const textOf = (page) => page.replace(/<style>[^]*<\/style>/, '').replace(/(<[^>]*>)+/g, '|');

commandTest("the report's figures are those of the records", async (t, runcore) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const work = async (cost, ending) => {
    const run = await recorder.begin({ role: 'feature', model: 'large' });
    run.spend({ cost });
    return run.end(ending);
  };
  await recorder.mergeDone(await work(1000, { state: 'succeeded', commit: 'a', summary: 'Add a flag' }));
  await recorder.mergeDone(await work(2, { state: 'succeeded', commit: 'b' }));
  await work(3, { state: 'succeeded', commit: 'c' });
  await work(5, { state: 'failed', error: 'tests failed' });
  recorder.ledger.append({ model: 'unheard-of', tokens: { input: 1 } });
  await recorder.close();

  const file = path.join(scratch(t), 'report.html');
  assert.equal(runcore(['report', home, '-o', file]).status, 0);
  const text = textOf(fs.readFileSync(file, 'utf8'));
  for (const figure of [
    'Spent|$1,010.00|5 calls, 1 unpriced', 'Wasted|$5.00', 'Runs|4', 'Merge rate|50.0%|2 merged',
    'Dollars per merge|$505.00', 'merged|Add a flag|$1,000.00', 'leave out 1 call with no known price',
  ]) assert.ok(text.includes(figure), `${figure} is not in ${text}`);
  assert.ok(text.indexOf('Add a flag') < text.indexOf('tests failed'));
});

commandTest('the report stands alone, with its charts inline', (t, runcore) => {
  const { stdout } = runcore(['report', SAMPLE]);
  assert.match(stdout, /^<!DOCTYPE html>[^]*<svg[^]*<rect/);
  assert.doesNotMatch(stdout, /<script|<link|<img|https?:|url\(|@import|NaN|inf%/);
});

commandTest('no markup from the records reaches the report', async (t, runcore) => {
  const home = scratch(t);
  const markup = '"></title></svg><script>alert(1)</script>\u001b';
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: markup, model: markup });
  run.spend({ cost: 1 });
  await run.end({ state: 'failed', error: markup });
  await recorder.close();
  const { stdout } = runcore(['report', home, '--title', markup]);
  assert.match(stdout, /&lt;script&gt;/);
  assert.doesNotMatch(stdout.replaceAll('\n', ''), /<script|\p{Cc}/u);
});

commandTest('the report of an empty folder says so, and leaves it empty', (t, runcore) => {
  const home = scratch(t);
  assert.match(runcore(['report', home]).stdout, /Nothing to report/);
  assert.deepEqual(fs.readdirSync(home), []);
});

commandTest('the report keeps to its window, and charts years by month', (t, runcore) => {
  const home = scratch(t);
  const ledger = new Ledger(path.join(home, 'spend-ledger.jsonl'));
  for (let month = 0; month < 24; month++) {
    ledger.append({ ts: Date.UTC(2024, month, 15), model: `m${month}`, cost: 1 });
  }
  assert.match(textOf(runcore(['report', home]).stdout), /Spent\|\$24\.00.*Spend by month.*others.*Feb 2024: \$1\.00/);
  const spring = textOf(runcore(['report', home, '--since', '2024-03-01', '--until', '2024-06-01']).stdout);
  assert.match(spring, /1 Mar 2024 to 31 May 2024.*Spent\|\$3\.00.*Spend by day/);
});

commandTest('the report does not take the place of records', (t, runcore) => {
  const home = scratch(t);
  const log = fs.readFileSync(path.join(SAMPLE, 'events.jsonl'));
  for (const [name, records] of [['events.jsonl', '.'], ['events.jsonl.1', '.'], ['mine.jsonl', 'mine.jsonl']]) {
    fs.writeFileSync(path.join(home, name), log);
    const { status, stderr } = runcore(['report', records, '-o', name], { cwd: home });
    assert.deepEqual([status, /holds records/.test(stderr)], [2, true]);
    assert.deepEqual(fs.readFileSync(path.join(home, name)), log);
  }
});
