'use strict';
// Other programs rotate, compress and copy the files.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { gzipSync } = require('node:zlib');
const { EventLog, History, Ledger, Recorder } = require('runcore');
const tumwater = require('runcore/tumwater');
const { lines, scratch } = require('../support');

/** One finished run that cost a dollar, as a line of a log or of a ledger. */
const record = (run) => ({ ts: 1.8e12 + run, source: 'qa', type: 'run_end', run, model: 'm', cost: { amount: 1 } });
const text = (...runs) => lines(runs.map(record));
const runsOf = ({ events }) => events.map(({ run }) => run);

/** A file with these archives, by their suffixes. */
function fileWith(t, contents) {
  const file = path.join(scratch(t), 'records.jsonl');
  for (const [suffix, content] of Object.entries(contents)) {
    const needsPacking = suffix.endsWith('.gz') && typeof content === 'string';
    fs.writeFileSync(file + suffix, needsPacking ? gzipSync(content) : content);
  }
  return file;
}

/** Every kind of answer has these runs, and names the files with these suffixes. */
async function assertAnswers(file, runs, unread = []) {
  const log = new EventLog(file);
  const [read, polled] = [await log.read(), log.follow().poll()];
  const [history, rollup] = [await new History(file).rows(), await new Ledger(file).rollup()];
  assert.deepEqual([runsOf(read), runsOf(polled), history.rows.map(({ run }) => run).reverse()], [runs, runs, runs]);
  assert.equal(rollup.total.amount, runs.length);
  for (const { skipped } of [read, polled, history, rollup]) {
    assert.deepEqual(skipped.lines.map((line) => line.file.slice(file.length)).sort(), unread);
    for (const { reason } of skipped.lines) assert.match(reason, /archive/);
  }
}

test('numbered archives are read, compressed or not', async (t) => {
  const twoMembers = Buffer.concat([gzipSync(text(1)), gzipSync(text(2))]);
  const file = fileWith(t, { '.10.gz': twoMembers, '.2.gz': text(3), '.1': text(4), '': text(5) });
  await assertAnswers(file, [1, 2, 3, 4, 5]);
  fs.rmSync(file);
  await assertAnswers(file, [1, 2, 3, 4]);
});

test('dated archives are read in the order of their dates', async (t) => {
  const pairs = [['-20261231.gz', '-20270101'], ['.20261231', '.20270101'], ['.2026-12-31', '_2027-01-01']];
  for (const [older, newer] of pairs) {
    await assertAnswers(fileWith(t, { [older]: text(1), [newer]: text(2), '': text(3) }), [1, 2, 3]);
  }
});

test('an archive that cannot be read, or put in order, is named in the answer', async (t) => {
  for (const [suffix, content] of [
    ['.2.zst', 'packed'], ['.2.gz', gzipSync(text(1)).subarray(0, 20)], ['.1.gz', text(1)], ['.0', text(1)],
    ['-20270101', text(1)], ['-31012027', text(1)], ['.gz', text(1)],
  ]) await assertAnswers(fileWith(t, { [suffix]: content, '.1': text(2), '': text(3) }), [2, 3], [suffix]);
});

test('a backup is not counted twice', async (t) => {
  const file = fileWith(t, { '.20270101': text(1), '.bak': text(1), '.lock': '', '': text(1, 2) });
  await assertAnswers(file, [1, 2], ['.20270101']);
});

test('a prune is refused while a backup lies among the archives, where it would start to count', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  await (await recorder.begin({ role: 'qa' })).end({ state: 'succeeded' });
  const backup = path.join(home, 'events.jsonl.20270101');
  fs.copyFileSync(path.join(home, 'events.jsonl'), backup);
  const prune = () => recorder.prune({ before: Date.now() + 60_000 });
  await assert.rejects(prune(), { message: /events\.jsonl\.20270101.*move it out/ });
  assert.equal((await recorder.history.rows()).rows.length, 1);
  fs.rmSync(backup);
  assert.equal((await prune()).runs, 1);
  await recorder.close();
});

test('a rotation moves compressed archives up too, and keep counts them', async (t) => {
  const file = fileWith(t, { '.2.gz': text(1), '.1.gz': text(2), '': text(3) });
  new EventLog(file, { rotate: { bytes: 1, keep: 2 } }).append(record(4));
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['records.jsonl', 'records.jsonl.1', 'records.jsonl.2.gz']);
  await assertAnswers(file, [2, 3, 4]);
});

const ROTATIONS = {
  'compressed': (file) => { fs.writeFileSync(`${file}.1.gz`, gzipSync(fs.readFileSync(file))); fs.rmSync(file); },
  'given a date': (file) => fs.renameSync(file, `${file}-20270101`),
  'copied and cut': (file) => { fs.copyFileSync(file, `${file}.1`); fs.truncateSync(file); },
};
for (const [what, rotate] of Object.entries(ROTATIONS)) {
  test(`a follower loses and repeats nothing when its file is ${what}`, (t) => {
    for (const seen of [[], [1, 2]]) {
      const file = fileWith(t, { '': text(...seen) });
      const log = new EventLog(file);
      const follower = log.follow({ from: 'end' });
      log.append(record(3));
      rotate(file);
      log.append(record(4));
      const batch = follower.poll();
      assert.deepEqual([runsOf(batch), batch.reset, follower.poll().events], [[3, 4], false, []]);
    }
  });
}

test('a cursor goes on in a copy of its folder', async (t) => {
  for (const live of [text(), text(2)]) {
    const file = fileWith(t, { '.1': text(1), '': live });
    const { cursor } = await new EventLog(file).read();
    const copy = scratch(t);
    fs.cpSync(path.dirname(file), copy, { recursive: true });
    const log = new EventLog(path.join(copy, path.basename(file)), { rotate: { bytes: 1 } });
    for (const run of [3, 4]) log.append(record(run));
    const batch = log.follow({ from: cursor }).poll();
    assert.deepEqual([runsOf(batch), batch.reset], [[3, 4], false]);
  }
});

test('a run keeps its spend and its merge when both files are rotated under it', async (t) => {
  for (const rotate of Object.values(ROTATIONS)) {
    const home = scratch(t);
    const recorder = await Recorder.open(home);
    await (await recorder.begin({ role: 'docs' })).end({ state: 'succeeded', commit: 'c0ffee' });
    const run = await recorder.begin({ role: 'qa' });
    run.spend({ model: 'm', cost: 2 });
    for (const name of ['events.jsonl', 'spend-ledger.jsonl']) rotate(path.join(home, name));
    run.spend({ model: 'm', cost: 1 });
    await run.end({ state: 'succeeded' });
    assert.equal((await recorder.history.rows({ roles: ['qa'] })).rows[0].costUsd, 3);
    assert.equal((await recorder.ledger.rollup()).total.amount, 3);
    assert.deepEqual((await recorder.pendingMerges()).map(({ commit }) => commit), ['c0ffee']);
    await recorder.close();
  }
});

test('a private log stays private when it rotates', { skip: process.platform === 'win32' }, (t) => {
  const root = scratch(t);
  const file = path.join(root, '.tumwater', 'log', 'events.jsonl');
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, Buffer.alloc((16 << 20) + 1, '\n'), { mode: 0o600 });
  tumwater.logEvent(root, { type: 'wake' });
  new EventLog(file, { rotate: { bytes: 1, keep: 0 } }).append(record(1));
  assert.deepEqual([fs.statSync(file).mode & 0o777, fs.readFileSync(file, 'utf8')], [0o600, text(1)]);
});

test('an answer with no `skipped` names an archive that it could not read in a warning', async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home, { dailyBudgetUsd: 5 });
  const run = await recorder.begin({ role: 'qa' });
  const warnings = [];
  t.mock.method(process, 'emitWarning', (message, { code }) => warnings.push([code, message]));
  const calls = [() => recorder.pendingMerges(), () => recorder.describe(run.id), () => recorder.begin({ role: 'qa' })];
  for (const [number, call] of calls.entries()) {
    const archive = path.join(home, `${number === 0 ? 'events' : 'spend-ledger'}.jsonl.${number + 1}.xz`);
    fs.writeFileSync(archive, 'packed');
    await call();
    await call();
    assert.deepEqual(warnings.splice(0).map(([code, text]) => [code, text.includes(archive)]), [['encoding', true]]);
  }
  await recorder.close();
});
