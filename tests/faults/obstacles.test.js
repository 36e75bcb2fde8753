'use strict';
// Something else stands where a log or a ledger should be, or the folder may not be written to.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, History, Ledger, Recorder } = require('runcore');
const amicus = require('runcore/amicus');
const tumwater = require('runcore/tumwater');
const { child, runcore, scratch } = require('../support/index.js');

const unix = { skip: process.platform === 'win32' };
const END = { source: 'qa', type: 'run_end', run: 1, result: 'no_change' };
const CALL = { model: 'm', tokens: { input: 1 }, cost: 1 };

/** A tumwater project whose log folder is also a Recorder's home and amicus's folder. */
function project(t) {
  const root = scratch(t), home = path.join(root, '.tumwater', 'log');
  fs.mkdirSync(home, { recursive: true });
  return { root, home, log: path.join(home, 'events.jsonl'), ledger: path.join(home, 'spend-ledger.jsonl') };
}

const OBSTACLES = {
  'a folder': (file) => fs.mkdirSync(file),
  'a named pipe': (file) => execFileSync('mkfifo', [file]),
  'a link to itself': (file) => fs.symlinkSync(file, file),
};

for (const [obstacle, put] of Object.entries(OBSTACLES)) {
  const obstructed = (t) => {
    const places = project(t);
    [places.log, places.ledger].forEach(put);
    return places;
  };

  test(`${obstacle} in a file's place is an error of the general API that names it`, unix, async (t) => {
    const { home, log, ledger } = obstructed(t);
    for (const [file, call] of [
      [log, () => new EventLog(log).append(END)],
      [log, () => new EventLog(log).read()],
      [log, () => new EventLog(log).follow().poll()],
      [log, () => new History(log).rows()],
      [log, () => new History(log).follow().next()],
      [log, () => Recorder.open(home)],
      [ledger, () => new Ledger(ledger).append(CALL)],
      [ledger, () => new Ledger(ledger).rollup()],
    ]) await assert.rejects(async () => call(), { code: 'io', path: file }, String(call));
  });

  test(`${obstacle} in a file's place holds up no drop-in and no command`, unix, async (t) => {
    const { root, home, log } = obstructed(t);
    assert.throws(() => tumwater.logEvent(root, END), /events\.jsonl/);
    assert.deepEqual([tumwater.readEvents(root), tumwater.readRunRows(root, 5, null)], [[], []]);
    assert.equal(tumwater.readWindowEvents(root, '2020-01-01').logState, 'unreadable');
    amicus.appendEvent(home, { event: 'wake' });
    amicus.appendSpend({ usage: { tokens: { input: 1 } } }, { dir: home });
    assert.deepEqual(amicus.createEventTail(log).poll(), []);
    await assert.rejects(amicus.amicus_spend({}, root, { dir: home }), /spend-ledger\.jsonl/);
    for (const command of ['history', 'follow', 'spend']) {
      const { status, stdout, stderr } = runcore([command, home]);
      assert.deepEqual([status, stdout], [2, '']);
      assert.match(stderr, /^runcore: .*\.jsonl: .*\n$/);
    }
  });

  test(`${obstacle} in an archive's place is an error, not a gap`, unix, async (t) => {
    const { log } = project(t);
    new EventLog(log).append(END);
    put(`${log}.1`);
    await assert.rejects(new History(log).rows(), { code: 'io', path: `${log}.1` });
  });
}

test('a dangling link is a missing file, and an append makes its target', unix, async (t) => {
  const { root, home, log, ledger } = project(t);
  for (const file of [log, ledger]) fs.symlinkSync(`${file}-target`, file);
  assert.deepEqual([(await new EventLog(log).read()).events, tumwater.readEvents(root), amicus.readSpendRows(home)], [[], [], []]);
  assert.match(runcore(['spend', home]).stderr, /looked for spend-ledger\.jsonl/);
  const recorder = await Recorder.open(home), run = await recorder.begin({ role: 'qa' });
  run.spend(CALL);
  await recorder.close();
  assert.equal((await new History(`${log}-target`).rows()).rows[0].costUsd, 1);
  assert.equal((await new Ledger(`${ledger}-target`).rollup()).total.amount, 1);
});

test('a link into a folder that is gone is an error on append', unix, (t) => {
  const { root, log } = project(t);
  fs.symlinkSync(path.join(root, 'gone', 'events.jsonl'), log);
  assert.throws(() => new EventLog(log).append(END), (error) => error.path === log && error.cause.code === 'ENOENT');
});

test('a read-only folder is read, refuses every write by name, and stays as it is', unix, async (t) => {
  const { root, home, log, ledger } = project(t), recorder = await Recorder.open(home);
  (await recorder.begin({ role: 'qa' })).spend(CALL);
  await recorder.close();
  const contents = () => [fs.readdirSync(home), ...[log, ledger].map((file) => fs.readFileSync(file, 'utf8'))], before = contents();
  // The log itself may be written to, so that it is its rotation that fails.
  for (const [name, mode] of [[root, 0o755], [path.dirname(home), 0o755], [home, 0o555], [log, 0o666], [ledger, 0o444]]) fs.chmodSync(name, mode);
  const seen = await child(t, async (places) => {
    const api = require('runcore'), { appendSpend, readSpendRows } = require('runcore/amicus'), { readRunRows } = require('runcore/tumwater');
    if (process.getuid() === 0) process.setuid(65534);
    const writes = [
      () => new api.EventLog(places.log, { rotate: { bytes: 1 } }).append({}),
      () => new api.EventLog(`${places.home}/new/events.jsonl`).append({}),
      () => new api.Ledger(places.ledger).append({ model: 'm' }),
      () => api.Recorder.open(places.home),
    ];
    appendSpend({ usage: { tokens: { input: 1 } } }, { dir: places.home });
    return {
      refusals: await Promise.all(writes.map((write) => Promise.resolve().then(write).catch((error) => `${error.code} ${error.cause.code}`))),
      counts: [(await new api.History(places.log).rows()).rows, await new api.Registry(places.home).list(), readRunRows(places.root, 5, null), readSpendRows(places.home)].map((rows) => rows.length),
    };
  }, { root, home, log, ledger }).answer().finally(() => fs.chmodSync(home, 0o755));
  assert.deepEqual(seen, { refusals: Array(4).fill('io EACCES'), counts: [1, 1, 1, 1] });
  assert.deepEqual(contents(), before);
});

test('a file that is cut over and over ends no follower, and gives a query an error or whole events', async (t) => {
  const { log } = project(t), reader = new EventLog(log), follower = reader.follow();
  const cutter = child(t, (file) => {
    for (const text = `{"pad":"${'x'.repeat(4085)}"}\n`.repeat(500); ;) require('node:fs').writeFileSync(file, text);
  }, log);
  for (let resets = 0; resets < 10;) {
    resets += follower.poll().reset;
    await reader.read().then(
      ({ events }) => assert.ok(events.every(({ pad }) => pad.length === 4085)),
      (error) => assert.match(error.message, /cut short/),
    );
  }
  cutter.kill('SIGKILL');
  await cutter.closed;
});
