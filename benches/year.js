'use strict';
// A busy harness's year: its usual questions beside SQLite and DuckDB, and what the side index costs.

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Ledger, Recorder } = require('../node/lib/index.js');
const { runWorkload, syncRecords } = require('./inputs.js');
const { median, ratio, row, table, time } = require('./report.js');
const { inTurns, meanTime } = require('./timing.js');

const ROOT = path.join(__dirname, '..');
const SCALE_SCRIPT = path.join(ROOT, 'tests', 'workloads', 'scale.cjs');
const INDEX_FOLDER = '.runcore-index';

/** When the generated year ends. `scale.cjs` has the same. */
const YEAR_END = Date.UTC(2026, 10, 20, 12);

/**
 * A Recorder's folder with a year of records, made once for all parts of a run.
 * @param {string} scratch
 * @param {number} seed
 */
function yearFolder(scratch, seed) {
  const home = path.join(scratch, `365-days-${seed}`);
  if (!fs.existsSync(`${home}.json`)) {
    fs.writeFileSync(`${home}.json`, runWorkload('recorder-year.cjs', home, '--seed', seed, '--end', YEAR_END));
    syncRecords(home);
  }
  return home;
}

/** @param {string} scratch @param {number} seed */
function scale(scratch, seed) {
  console.log('\n### The usual questions, on a year of records\n');
  const args = [SCALE_SCRIPT, ROOT, '--rivals', __dirname, '--seed', `${seed}`, '--keep', scratch];
  if (spawnSync(process.execPath, args, { stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}

/**
 * Times an expression in a new process, where `runcore` and `home` are defined.
 * @param {string} expression
 * @param {string} home
 * @returns {{ ms: number, mb: number }}
 */
function inNewProcess(expression, home) {
  const script = `const runcore = require('runcore');
    const home = process.argv[1];
    const start = performance.now();
    ${expression}.then(() => {
      console.log(JSON.stringify({ ms: performance.now() - start, mb: process.resourceUsage().maxRSS >> 10 }));
    });`;
  return JSON.parse(execFileSync(process.execPath, ['-e', script, home], { cwd: ROOT, encoding: 'utf8' }));
}

/** @param {string} folder */
function bytesIn(folder) {
  const stats = fs.readdirSync(folder, { recursive: true }).map((name) => fs.statSync(path.join(folder, `${name}`)));
  return stats.reduce((sum, stat) => sum + (stat.isFile() ? stat.size : 0), 0);
}

/** A job for `inTurns`, which times an append to a folder's ledger. @param {string} home */
function appendsTo(home) {
  const ledger = new Ledger(path.join(home, 'spend-ledger.jsonl'));
  return () => meanTime(2000, (input) => ledger.append({ model: 'small', tokens: { input }, cost: 0, ts: YEAR_END }));
}

/** The time that each `end` of many runs takes, in ascending order. @param {string} home */
async function timeEnds(home) {
  const recorder = await Recorder.open(home);
  const times = [];
  for (let number = 0; number < 1000; number++) {
    const run = await recorder.begin({ role: 'qa', model: 'small' });
    for (let call = 0; call < 20; call++) {
      run.spend({ tokens: { input: 1 }, cost: 0, key: `${run.id}/${call}`, ts: YEAR_END });
    }
    const start = performance.now();
    await run.end({ state: 'succeeded' });
    times.push(performance.now() - start);
  }
  await recorder.close();
  return times.sort((a, b) => a - b);
}

/** @param {string} scratch @param {number} seed */
async function index(scratch, seed) {
  const home = yearFolder(scratch, seed);
  fs.rmSync(path.join(home, INDEX_FOLDER), { recursive: true, force: true });
  const recordBytes = bytesIn(home);
  const scan = inNewProcess('new runcore.Ledger(`${home}/spend-ledger.jsonl`).rollup()', home);
  const build = inNewProcess('runcore.Recorder.open(home)', home);
  const indexBytes = bytesIn(path.join(home, INDEX_FOLDER));

  table("What the year's side index costs", 'What', 'Cost', 'Beside');
  row('building it', `${time(build.ms)}, ${build.mb} MB`, `${ratio(build.ms, scan.ms)} one scan of ${time(scan.ms)}`);
  row('its size', `${(indexBytes / 1e6).toFixed(0)} MB`, `${(100 * indexBytes / recordBytes).toFixed(1)}% of the records`);
  const [indexed, plain] = await inTurns(5, appendsTo(home), appendsTo(path.join(scratch, 'no-index')));
  row('an append', time(indexed), `${ratio(indexed, plain)} one with no index`);
  const ends = await timeEnds(home);
  row('the slowest of 1,000 ends', time(ends[ends.length - 1]), `a median of ${time(median(ends))}`);
}

module.exports = { parts: { scale, index }, yearFolder, YEAR_END };
