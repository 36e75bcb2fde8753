'use strict';
// Every feature through every interface, at three sizes. Each sample is a new process.
//
// A driver is called with JOB HOME CALLS [FILE LINE]. It prepares the job and calls it once. With CALLS of 0 that call
// is timed; otherwise the mean of that many more is, with LINE appended to FILE before each. It prints the
// milliseconds, its peak memory in kB, and a count from the answer, on which all interfaces must agree.

const assert = require('node:assert');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { generate } = require('./inputs.js');
const { median, row, table, time } = require('./report.js');

const ROOT = path.join(__dirname, '..');
const SAMPLES = 5;
const [LOG, LEDGER, INDEX] = ['events.jsonl', 'spend-ledger.jsonl', 'runs.json'];

/** @type {{ label: string, job: string, calls?: number, grows?: string, command?: string[], dropIn?: false, sized?: false }[]} */
const FEATURES = [
  { label: 'history summary', job: 'summary', command: ['history', '--summary'] },
  { label: 'the same after an append', job: 'summary', calls: 10, grows: LOG },
  { label: 'history, last 20', job: 'last-rows', calls: 100, command: ['history'] },
  { label: 'history, every row', job: 'rows', command: ['history', '--since', '7d'] },
  { label: 'events, last 200', job: 'last-events', calls: 100 },
  { label: 'events, all', job: 'events' },
  { label: 'follow from the start', job: 'follow' },
  { label: 'spend by model', job: 'rollup', command: ['spend'] },
  { label: 'the same after an append', job: 'rollup', calls: 10, grows: LEDGER },
  { label: 'spend by day', job: 'rollup-days', command: ['spend', '--by', 'day'] },
  { label: 'list the runs', job: 'list', command: ['runs'] },
  { label: 'find a run, again', job: 'find', calls: 100 },
  { label: 'stage a run', job: 'stage', calls: 20 },
  { label: 'pending merges', job: 'pending', dropIn: false },
  { label: 'record a run and its merge', job: 'record', calls: 20, dropIn: false },
  { label: 'idle poll', job: 'idle-poll', calls: 20_000, sized: false },
  { label: 'append an event', job: 'append', calls: 5000, sized: false },
  { label: 'append spend', job: 'append-spend', calls: 5000, sized: false },
];

/** Builds the Rust and C drivers, and gives each interface's command line. @param {string} scratch */
function buildDrivers(scratch) {
  execFileSync('cargo', ['build', '--release', '--locked', '-q', '-p', 'runcore-bench', '-p', 'runcore-ffi'], { cwd: ROOT, stdio: 'inherit' });
  const metadata = execFileSync('cargo', ['metadata', '--no-deps', '--format-version', '1'], { cwd: ROOT, encoding: 'utf8' });
  const built = path.join(JSON.parse(metadata).target_directory, 'release'), c = path.join(scratch, 'driver');
  execFileSync('cc', ['-O2', '-I', path.join(ROOT, 'include'), path.join(__dirname, 'drivers', 'driver.c'), path.join(built, 'libcore.a'), '-lpthread', '-lm', '-ldl', '-o', c]);
  const node = [process.execPath, path.join(__dirname, 'drivers', 'driver.js')];
  return { Rust: [path.join(built, 'driver')], C: [c], Node: node, 'Drop-in': node };
}

/** @typedef {{ ms: number, kB: number, count?: number }} Sample */

/** The whole process, from its start to its exit. @param {string[]} args @returns {Sample} */
function timeNode(args) {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ['-r', path.join(__dirname, 'drivers', 'peak.js'), ...args], { stdio: ['ignore', 'ignore', 'pipe'], encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  return { ms: performance.now() - start, kB: Number(stderr.trim().split('\n').pop()) };
}

/** @param {Sample[]} samples */
const cell = (samples) => (samples.length > 0 ? `${time(median(samples.map(({ ms }) => ms)))}, ${Math.round(median(samples.map(({ kB }) => kB)) / 1024)} MB` : '');

/** @param {string} scratch @param {number} seed */
function features(scratch, seed) {
  const drivers = Object.entries(buildDrivers(scratch));
  for (const [title, scale] of /** @type {const} */ ([['Small: 160 KiB log, 1,000 rows, 50 runs', 0.01], ['Usual: 16 MiB log, 100,000 rows, 1,000 runs', 1], ['Ten times that', 10]])) {
    const home = generate(path.join(scratch, `features-${scale}`), scale, seed), index = fs.readFileSync(path.join(home, INDEX));
    const sizes = [LOG, LEDGER].map((name) => /** @type {const} */ ([path.join(home, name), fs.statSync(path.join(home, name)).size]));
    sizes.forEach(([file]) => fs.fsyncSync(fs.openSync(file, 'r')));
    table(title, 'Feature', ...drivers.map(([name]) => name), 'Command');
    for (const { label, job, calls = 0, grows, command, dropIn, sized } of FEATURES.filter((feature) => feature.sized !== false || scale < 1)) {
      const growth = grows ? [path.join(home, grows), `${JSON.stringify({ ts: Date.now(), source: 'qa', type: 'run_end', model: 'new' })}\n`] : [];
      /** @type {Sample[][]} */
      const samples = [...drivers.map(() => []), []];
      for (let round = 0; round < SAMPLES; round++) {
        drivers.forEach(([name, [program, ...args]], side) => {
          if (name === 'Drop-in' && dropIn === false) return;
          const env = { ...process.env, DROP_IN: name === 'Drop-in' ? '1' : '' };
          const [ms, kB, count] = execFileSync(program, [...args, job, home, `${calls}`, ...growth], { env, encoding: 'utf8' }).split(' ').map(Number);
          samples[side].push({ ms, kB, count });
          if (calls > 0 || job === 'pending' || sized === false) {
            sizes.forEach(([file, size]) => fs.truncateSync(file, size));
            fs.writeFileSync(path.join(home, INDEX), index);
          }
        });
        if (command) samples[drivers.length].push(timeNode([path.join(ROOT, 'node', 'bin', 'runcore.js'), command[0], home, ...command.slice(1)]));
      }
      assert.equal(new Set(samples.slice(0, -1).flat().map(({ count }) => count)).size, 1, `the interfaces disagree on ${label}`);
      row(label, ...samples.map(cell));
    }
    fs.rmSync(path.join(home, '..', '..'), { recursive: true });
  }
}

function loading() {
  table('Starting up', 'What', 'Time');
  const many = (/** @type {() => any} */ sample) => Array.from({ length: 21 }, sample);
  row('a Node process that does nothing', cell(many(() => timeNode([path.join(__dirname, 'report.js')]))));
  for (const entry of ['runcore', 'runcore/tumwater', 'runcore/amicus', 'runcore/dsh']) {
    const script = `const file = require.resolve('${entry}'), start = performance.now(); require(file); console.log(String(performance.now() - start))`;
    row(`\`require('${entry}')\``, time(median(many(() => Number(execFileSync(process.execPath, ['-e', script], { cwd: ROOT }))))));
  }
}

/** What a call from Node costs before runcore does anything. */
function floors() {
  table('Floors in Node', 'What', 'Time');
  for (const [label, job, calls] of [['the first trip through the thread pool', 'trip', 0], ['each of the next 100', 'trip', 100], ['`JSON.stringify` of an event, and `Date.now()`', 'stringify', 5000]]) {
    const sample = () => Number(execFileSync(process.execPath, [path.join(__dirname, 'drivers', 'driver.js'), `${job}`, ROOT, `${calls}`], { encoding: 'utf8' }).split(' ')[0]);
    row(`${label}`, time(median(Array.from({ length: 21 }, sample))));
  }
}

module.exports = { features, loading, floors };
