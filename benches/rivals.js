'use strict';
// runcore beside what a user would otherwise pick, and beside the floor under both.

const assert = require('node:assert');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { EventLog, Registry } = require('../node/lib/index.js');
const { SHAPES, archive, generate, reshape, rival } = require('./inputs.js');
const { median, ratio, row, table, time } = require('./report.js');

/** @param {string} scratch @param {number} seed */
function scans(scratch, seed) {
  const home = generate(path.join(scratch, 'rivals'), 1, seed);
  for (const [kind, name, title] of [['history', 'events.jsonl', 'History summary'], ['spend', 'spend-ledger.jsonl', 'Spend rollup']]) {
    table(title, 'Input', 'First scan', 'DuckDB', 'Ratio', 'Node reader', 'Ratio', 'Repeat at once', 'Against DuckDB', 'Repeat after a pause', 'Against DuckDB', 'Only reading');
    const original = path.join(home, name), folder = path.join(scratch, 'shaped');
    /** @param {string} label @param {(to: string) => string[]} make @param {string[]} [wrapper] */
    const measure = (label, make, wrapper = [], job = kind) => {
      fs.rmSync(folder, { recursive: true, force: true });
      fs.mkdirSync(folder);
      const [program, ...args] = [...wrapper, process.execPath, '--expose-gc', path.join(__dirname, 'scans.js'), job, ...make(path.join(folder, 'input.jsonl'))];
      const { first, duckdb, reader, again, read, againAtOnce, duckdbAtOnce } = JSON.parse(execFileSync(program, args, { encoding: 'utf8' }));
      row(label, time(first), time(duckdb), ratio(duckdb, first), time(reader), ratio(reader, first), time(againAtOnce), ratio(duckdbAtOnce, againAtOnce), time(again), ratio(duckdb, again), time(read));
    };
    for (const [label, rewrite] of Object.entries(SHAPES)) measure(label, (to) => reshape(original, to, rewrite));
    if (kind === 'history') measure('usual, and DuckDB finds durations too', (to) => reshape(original, to, SHAPES.usual), [], 'joined');
    if (kind === 'history') measure('five archives', (to) => archive(original, to));
    if (process.platform === 'linux') measure('one core', (to) => reshape(original, to, SHAPES.usual), ['taskset', '-c', '0']);
  }
}

/** The median of five means for each call, taken in turns. @param {number} count @param {((index: number) => unknown)[]} calls */
async function inTurns(count, ...calls) {
  const means = calls.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < 5; round++) {
    for (const [side, call] of calls.entries()) {
      const start = performance.now();
      for (let i = 0; i < count; i++) {
        const result = call(round * count + i);
        if (result instanceof Promise) await result;
      }
      means[side].push((performance.now() - start) / count);
    }
  }
  return means.map(median);
}

/** @param {string} scratch @param {number} seed */
async function writes(scratch, seed) {
  table('Writes', 'Job', 'runcore', 'Rival', 'Its time', 'Ratio');
  const home = generate(path.join(scratch, 'writes'), 0.01, seed), registry = new Registry(home), run = await registry.begin('merge');
  const Database = rival('better-sqlite3');
  for (const journal of ['DELETE', 'WAL']) {
    const database = new Database(path.join(home, `${journal}.db`));
    database.exec(`PRAGMA journal_mode = ${journal}; PRAGMA synchronous = FULL; CREATE TABLE runs (id TEXT PRIMARY KEY, stage TEXT, done INTEGER, row TEXT)`);
    for (const stored of await registry.list()) database.prepare('INSERT INTO runs VALUES (?, NULL, 0, ?)').run(stored.id, JSON.stringify(stored));
    const update = database.prepare("UPDATE runs SET stage = 'decide', done = ? WHERE id = ?");
    const [ours, theirs] = await inTurns(60, (done) => run.stage('decide', { done, total: 999 }), (done) => update.run(done, run.id));
    assert.equal((await registry.find(run.id))?.progress?.done, database.prepare('SELECT done FROM runs WHERE id = ?').get(run.id).done);
    row('registry write, 50 runs', time(ours), `SQLite, full syncs, ${journal === 'WAL' ? 'WAL' : 'default journal'}`, time(theirs), ratio(theirs, ours));
  }
  await registry.close();

  const [ourFile, openFile, namedFile] = ['ours', 'open', 'named'].map((name) => path.join(home, `${name}.jsonl`));
  const log = new EventLog(ourFile), fd = fs.openSync(openFile, 'a');
  const event = (/** @type {number} */ ts) => ({ ts, source: 'feature', type: 'wake', reason: 'main moved' });
  const line = (/** @type {number} */ ts) => `${JSON.stringify(event(ts))}\n`;
  const [ours, bare, named] = await inTurns(5000, (ts) => log.append(event(ts)), (ts) => fs.writeSync(fd, line(ts)), (ts) => fs.appendFileSync(namedFile, line(ts)));
  assert(fs.readFileSync(ourFile).equals(fs.readFileSync(openFile)));
  row('append', time(ours), 'a bare `write` to an open file', time(bare), ratio(bare, ours));
  row('append', time(ours), '`appendFileSync`', time(named), ratio(named, ours));
}

module.exports = { scans, writes };
