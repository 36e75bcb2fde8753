'use strict';
// Recording runs: beside SQLite, in crowds, after a crash, and under budgets on a year of records.

const assert = require('node:assert');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Recorder } = require('../node/lib/index.js');
const { rival } = require('./inputs.js');
const { median, ratio, row, table, time } = require('./report.js');
const { inTurns } = require('./timing.js');
const { YEAR_END, yearFolder } = require('./year.js');

const CALLS = 20;
const DAY_MS = 86_400_000;

/** @param {number} number @param {string} runId */
function callOf(number, runId) {
  return { tokens: { input: 1000 + number, output: 200 }, cost: 0.01, key: `${runId}/${number}` };
}

/** @param {() => unknown} job */
async function timed(job) {
  const start = performance.now();
  await job();
  return performance.now() - start;
}

/** Two stages, twenty calls and a merge. @param {Recorder} recorder */
async function recordRun(recorder) {
  const run = await recorder.begin({ role: 'feature', model: 'large' });
  for (let call = 0; call < CALLS; call++) {
    if (call % (CALLS / 2) === 0) await run.stage(call === 0 ? 'edit' : 'test');
    run.spend(callOf(call, run.id));
  }
  await run.end({ state: 'succeeded', commit: run.id.slice(0, 7) });
  await recorder.mergeDone({ runId: run.id });
}

/** The same in SQLite, with a commit for each step and call. @param {string} file */
function sqliteRecorder(file) {
  const database = new (rival('better-sqlite3'))(file);
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE runs (id TEXT PRIMARY KEY, role TEXT, state TEXT, stage TEXT, started INT, ended INT, cost REAL);
    CREATE TABLE calls (key TEXT PRIMARY KEY, run TEXT, ts INTEGER, input INTEGER, output INTEGER, cost REAL);
    CREATE INDEX calls_of_run ON calls (run)`);
  const begin = database.prepare("INSERT INTO runs VALUES (?, 'feature', 'running', NULL, ?, NULL, NULL)");
  const stage = database.prepare('UPDATE runs SET stage = ? WHERE id = ?');
  const spend = database.prepare('INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)');
  const end = database.prepare(`UPDATE runs SET state = 'queued', ended = ?,
    cost = (SELECT sum(cost) FROM calls WHERE run = runs.id) WHERE id = ?`);
  const merge = database.prepare("UPDATE runs SET state = 'changed' WHERE id = ?");
  return () => {
    const id = crypto.randomUUID();
    begin.run(id, Date.now());
    for (let call = 0; call < CALLS; call++) {
      if (call % (CALLS / 2) === 0) stage.run(call === 0 ? 'edit' : 'test', id);
      const { key, tokens, cost } = callOf(call, id);
      spend.run(key, id, Date.now(), tokens.input, tokens.output, cost);
    }
    end.run(Date.now(), id);
    merge.run(id);
  };
}

/**
 * Only the durable writes that such a run needs, by Node's own functions: five events and the calls are synced, and a
 * run index of the same size is replaced twice.
 * @param {string} folder @param {string} indexFile
 */
function bareWrites(folder, indexFile) {
  fs.mkdirSync(folder);
  const log = fs.openSync(path.join(folder, 'log'), 'a');
  const ledger = fs.openSync(path.join(folder, 'ledger'), 'a');
  /** @param {number} file @param {number} bytes */
  const appendDurably = (file, bytes) => {
    fs.writeSync(file, Buffer.alloc(bytes, 'x'));
    fs.fsyncSync(file);
  };
  const replaceIndex = () => {
    const file = fs.openSync(path.join(folder, 'new-index'), 'w');
    appendDurably(file, fs.statSync(indexFile).size);
    fs.closeSync(file);
    fs.renameSync(path.join(folder, 'new-index'), path.join(folder, 'index'));
  };
  return () => {
    for (let event = 0; event < 5; event++) appendDurably(log, 200);
    appendDurably(ledger, CALLS * 500);
    replaceIndex();
    replaceIndex();
  };
}

/** @param {string} scratch */
async function wholeRun(scratch) {
  const recorder = await Recorder.open(path.join(scratch, 'whole-runs'));
  const inSqlite = sqliteRecorder(path.join(scratch, 'whole-runs.db'));
  const bare = bareWrites(path.join(scratch, 'bare-writes'), path.join(scratch, 'whole-runs', 'runs.json'));
  const jobs = [() => recordRun(recorder), inSqlite, bare];
  const [ours, theirs, floor] = await inTurns(300, ...jobs.map((job) => () => timed(job)));
  assert.equal((await recorder.history.summary()).total.merged, 300);
  await recorder.close();
  const columns = ['runcore', 'SQLite, WAL, full syncs', 'Ratio', 'Only its durable writes', 'Against SQLite'];
  table('Recording a run with two stages, twenty calls and a merge', ...columns);
  row(time(ours), time(theirs), ratio(theirs, ours), time(floor), ratio(theirs, floor));
}

/** @param {string} scratch @param {number} count */
async function crowd(scratch, count) {
  const recorder = await Recorder.open(fs.mkdtempSync(path.join(scratch, 'crowd-')));
  const live = async () => {
    const run = await recorder.begin({ role: 'qa' });
    run.spend(callOf(0, run.id));
    await run.end({ state: 'succeeded' });
  };
  const ms = await timed(() => Promise.all(Array.from({ length: count }, live)));
  await recorder.close();
  return ms;
}

/** The mean time of a run, once this many roles have had one. @param {string} scratch @param {number} roles */
async function afterRoles(scratch, roles) {
  const recorder = await Recorder.open(fs.mkdtempSync(path.join(scratch, 'roles-')));
  const live = async (/** @type {number} */ number) => {
    await (await recorder.begin({ role: `role-${number % roles}` })).end({ state: 'succeeded' });
  };
  await Promise.all(Array.from({ length: 1500 }, (_, number) => live(number)));
  const ms = await timed(async () => {
    for (let number = 0; number < 50; number++) await live(number);
  });
  await recorder.close();
  return ms / 50;
}

/** A process with open runs dies, and 48 MiB of log and of ledger follow.
 * @param {string} scratch @param {number} count */
async function recovery(scratch, count) {
  const home = fs.mkdtempSync(path.join(scratch, 'recovery-'));
  const recorder = await Recorder.open(home);
  const script = `require('runcore').Recorder.open(process.argv[1]).then((recorder) => Promise.all(
    Array.from({ length: ${count} }, async () => (await recorder.begin({ role: 'qa' })).spend({ cost: 1 }))))`;
  assert.equal(spawnSync(process.execPath, ['-e', script, home], { cwd: path.join(__dirname, '..') }).status, 0);
  const filler = { ts: Date.now(), source: 'qa', type: 'note', model: 'small', text: 'x'.repeat(180) };
  const line = `${JSON.stringify(filler)}\n`;
  for (const name of ['events.jsonl', 'spend-ledger.jsonl']) {
    const file = fs.openSync(path.join(home, name), 'a');
    fs.writeSync(file, line.repeat((48 << 20) / line.length));
    fs.fsyncSync(file);
    fs.closeSync(file);
  }
  const ms = await timed(async () => assert.equal((await recorder.reconcile()).length, count));
  await recorder.close();
  fs.rmSync(home, { recursive: true });
  return ms;
}

/** Prints a comparison, and fails the benchmark if it is past its target.
 * @param {string} what @param {number} small @param {number} large @param {number} target */
function compare(what, small, large, target) {
  row(what, time(small), time(large), ratio(large, small), `at most ${target}x`);
  if (large > target * small) process.exitCode = 1;
}

/** @param {string} scratch */
async function crowds(scratch) {
  table('Many runs', 'What', 'Few', 'Many', 'Ratio', 'Target');
  const [sixty, sixHundred] = await inTurns(7, () => crowd(scratch, 60), () => crowd(scratch, 600));
  compare('60 and 600 runs at once', sixty, sixHundred, 15);
  const [oneRole, manyRoles] = await inTurns(3, () => afterRoles(scratch, 1), () => afterRoles(scratch, 1500));
  compare('a run among 1 and 1,500 roles', oneRole, manyRoles, 3);
  const [one, hundred] = await inTurns(3, () => recovery(scratch, 1), () => recovery(scratch, 100));
  compare('recovering 1 and 100 dead runs', one, hundred, 2);
}

/** @param {string} scratch @param {number} seed */
async function limits(scratch, seed) {
  const home = yearFolder(scratch, seed);
  const plain = await Recorder.open(home);
  const limited = await Recorder.open(home, { dailyBudgetUsd: 1e6 });
  const planner = await limited.begin({ role: 'plan', budgetUsd: 1e6 });
  /** @param {import('../node/types').RecordedRun} run */
  const spends = (run) => async () => {
    const ms = await timed(() => {
      for (let call = 0; call < 500; call++) {
        run.spend({ tokens: { input: call }, cost: 1e-6, key: crypto.randomUUID() });
      }
    });
    return ms / 500;
  };
  const free = await plain.begin({ role: 'qa', model: 'small', parentRunId: planner.id, detached: true });
  const covered = await limited.begin({ role: 'qa', model: 'small', parentRunId: planner.id });
  const [unlimited, budgeted] = await inTurns(9, spends(free), spends(covered));
  table('Limits on a year of records', 'What', 'Plain', 'Under budgets', 'Ratio', 'Target');
  compare('a call under a tree budget and a daily one', unlimited, budgeted, 2);
  await Promise.all([plain.close(), limited.close()]);

  const recorder = await Recorder.open(home);
  const times = [];
  for (let daysBack = 1; daysBack <= 200; daysBack++) {
    const { rows } = await recorder.history.rows({ until: YEAR_END - daysBack * DAY_MS, last: 1 });
    times.push(await timed(() => recorder.describe(String(rows[0].runId))));
  }
  table('Describing a run of that year', 'Median', 'Slowest of 200', 'Target');
  row(time(median(times)), time(Math.max(...times)), 'under 5 ms');
  await recorder.close();
}

module.exports = { 'whole-run': wholeRun, crowds, limits };
