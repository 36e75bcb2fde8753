'use strict';
// runcore beside what a user would otherwise pick, and beside the floor under both.

const assert = require('node:assert');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { EventLog, Registry } = require('../node/lib/index.js');
const { SHAPES, archive, generate, reshape, rival } = require('./inputs.js');
const { ratio, row, table, time } = require('./report.js');
const { inTurns, meanTime } = require('./timing.js');

const ROUNDS = 5;

const SCAN_COLUMNS = [
  'Input', 'First scan', 'DuckDB', 'Ratio', 'Node reader', 'Ratio', 'Repeat at once', 'Against DuckDB',
  'Repeat after a pause', 'Against DuckDB', 'Only reading',
];

/**
 * Prints the row of one input, which `scans.js` times in a process of its own.
 * @param {string} folder where the input is made
 * @param {{ label: string, job: string, make: (file: string) => string[], wrapper?: string[] }} input `make` writes
 *   the input and gives its files, and `wrapper` is a command to run Node under
 */
function measureScan(folder, { label, job, make, wrapper = [] }) {
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder);
  const files = make(path.join(folder, 'input.jsonl'));
  const script = path.join(__dirname, 'scans.js');
  const [program, ...args] = [...wrapper, process.execPath, '--expose-gc', script, job, ...files];
  const times = JSON.parse(execFileSync(program, args, { encoding: 'utf8' }));
  const { first, duckdb, reader, again, read, againAtOnce, duckdbAtOnce } = times;
  row(
    label,
    time(first), time(duckdb), ratio(duckdb, first),
    time(reader), ratio(reader, first),
    time(againAtOnce), ratio(duckdbAtOnce, againAtOnce),
    time(again), ratio(duckdb, again),
    time(read),
  );
}

/** @param {string} scratch @param {number} seed */
function scans(scratch, seed) {
  const home = generate(path.join(scratch, 'rivals'), 1, seed);
  const folder = path.join(scratch, 'shaped');
  for (const { job, file, title } of [
    { job: 'history', file: 'events.jsonl', title: 'History summary' },
    { job: 'spend', file: 'spend-ledger.jsonl', title: 'Spend rollup' },
  ]) {
    table(title, ...SCAN_COLUMNS);
    const original = path.join(home, file);
    for (const [label, rewrite] of Object.entries(SHAPES)) {
      measureScan(folder, { label, job, make: (to) => reshape(original, to, rewrite) });
    }
    /** @param {string} to */
    const usual = (to) => reshape(original, to, SHAPES.usual);
    if (job === 'history') {
      measureScan(folder, { label: 'usual, and DuckDB finds durations too', job: 'joined', make: usual });
      measureScan(folder, { label: 'five archives', job, make: (to) => archive(original, to) });
    }
    if (process.platform === 'linux') {
      measureScan(folder, { label: 'one core', job, make: usual, wrapper: ['taskset', '-c', '0'] });
    }
  }
}

/** @param {string} home */
async function compareRegistryWrites(home) {
  const registry = new Registry(home);
  const run = await registry.begin('merge');
  const Database = rival('better-sqlite3');
  for (const [journal, journalName] of [['DELETE', 'default journal'], ['WAL', 'WAL']]) {
    const database = new Database(path.join(home, `${journal}.db`));
    database.exec(`PRAGMA journal_mode = ${journal}; PRAGMA synchronous = FULL;
      CREATE TABLE runs (id TEXT PRIMARY KEY, stage TEXT, done INTEGER, row TEXT)`);
    const insert = database.prepare('INSERT INTO runs VALUES (?, NULL, 0, ?)');
    for (const stored of await registry.list()) insert.run(stored.id, JSON.stringify(stored));

    const update = database.prepare("UPDATE runs SET stage = 'decide', done = ? WHERE id = ?");
    const [ours, theirs] = await inTurns(
      ROUNDS,
      () => meanTime(60, (done) => run.stage('decide', { done, total: 999 })),
      () => meanTime(60, (done) => update.run(done, run.id)),
    );
    const { done } = database.prepare('SELECT done FROM runs WHERE id = ?').get(run.id);
    assert.equal((await registry.find(run.id))?.progress?.done, done);
    row('registry write, 50 runs', time(ours), `SQLite, full syncs, ${journalName}`, time(theirs), ratio(theirs, ours));
  }
  await registry.close();
}

/** @param {string} home */
async function compareAppends(home) {
  const [ourFile, openFile, namedFile] = ['ours', 'open', 'named'].map((name) => path.join(home, `${name}.jsonl`));
  const log = new EventLog(ourFile);
  const descriptor = fs.openSync(openFile, 'a');
  /** @param {number} ts */
  const event = (ts) => ({ ts, source: 'feature', type: 'wake', reason: 'main moved' });
  /** @param {number} ts */
  const line = (ts) => `${JSON.stringify(event(ts))}\n`;
  const [ours, bare, named] = await inTurns(
    ROUNDS,
    () => meanTime(5000, (ts) => log.append(event(ts))),
    () => meanTime(5000, (ts) => fs.writeSync(descriptor, line(ts))),
    () => meanTime(5000, (ts) => fs.appendFileSync(namedFile, line(ts))),
  );
  fs.closeSync(descriptor);
  assert(fs.readFileSync(ourFile).equals(fs.readFileSync(openFile)));
  row('append', time(ours), 'a bare `write` to an open file', time(bare), ratio(bare, ours));
  row('append', time(ours), '`appendFileSync`', time(named), ratio(named, ours));
}

/** @param {string} scratch @param {number} seed */
async function writes(scratch, seed) {
  table('Writes', 'Job', 'runcore', 'Rival', 'Its time', 'Ratio');
  const home = generate(path.join(scratch, 'writes'), 0.01, seed);
  await compareRegistryWrites(home);
  await compareAppends(home);
}

module.exports = { scans, writes };
