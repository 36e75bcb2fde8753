'use strict';
// Every feature through every interface, at three sizes. Each sample is a new process.
//
// A driver is called with JOB HOME CALLS [FILE LINE]. It prepares the job and calls it once. With CALLS of 0 that call
// is timed; otherwise the mean of that many more is, with LINE appended to FILE before each. A job that needs a run's
// id or a time finds it in the variable JOB_ARGUMENT. With THROUGH_RECORDER set, HOME may be a URL, and all handles are
// those of a Recorder that is opened first. The driver prints the milliseconds, its peak memory in kB, and a count from
// the answer, on which all interfaces must agree.

const assert = require('node:assert');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Server } = require('../scripts/postgres.js');
const { generate, runWorkload, syncRecords } = require('./inputs.js');
const { median, row, table, time } = require('./report.js');

const ROOT = path.join(__dirname, '..');
const COMMAND = path.join(ROOT, 'node', 'bin', 'runcore.js');
const NODE_DRIVER = path.join(__dirname, 'drivers', 'driver.js');
const LOG = 'events.jsonl';
const LEDGER = 'spend-ledger.jsonl';
const INDEX = 'runs.json';
const DAY_MS = 86_400_000;

/**
 * @typedef {object} Feature
 * @property {string} label
 * @property {string} job
 * @property {number} [calls]
 * @property {string} [argument] The job's JOB_ARGUMENT.
 * @property {string} [grows] The file that gets a line before each call.
 * @property {string[]} [command] The same job for the command, without the path.
 * @property {boolean} [hasDropIn]
 * @property {boolean} [writes] Whether the records must be put back after each sample.
 */

/** @typedef {{ home: string, isRecorded?: boolean, restore: () => void }} Records */
/** @typedef {{ ms: number, kB: number }} Sample */
/** The command line of each interface's driver. @typedef {Record<string, string[]>} Drivers */

const SIZES = [
  { title: 'Small: 160 KiB log, 1,000 rows, 50 runs', scale: 0.01, rounds: 3 },
  { title: 'Usual: 16 MiB log, 100,000 rows, 1,000 runs', scale: 1, rounds: 3 },
  { title: 'Ten times that, in one sample', scale: 10, rounds: 1 },
];

/** @type {Feature[]} */
const ON_PLAIN_FILES = [
  { label: 'history summary', job: 'summary', command: ['history', '--summary'], hasDropIn: true },
  { label: 'the same after an append', job: 'summary', calls: 10, grows: LOG, hasDropIn: true, writes: true },
  { label: 'history, last 20', job: 'last-rows', calls: 100, command: ['history'], hasDropIn: true },
  { label: 'history, every row', job: 'rows', command: ['history', '--since', '7d'], hasDropIn: true },
  { label: 'events, last 200', job: 'last-events', calls: 100, hasDropIn: true },
  { label: 'events, all', job: 'events', hasDropIn: true },
  { label: "events, two fields of one role's ends", job: 'filtered-events' },
  { label: 'follow from the start', job: 'follow', hasDropIn: true },
  { label: 'spend by model', job: 'rollup', command: ['spend'], hasDropIn: true },
  { label: 'the same after an append', job: 'rollup', calls: 10, grows: LEDGER, hasDropIn: true, writes: true },
  { label: 'spend by day', job: 'rollup-days', command: ['spend', '--by', 'day'], hasDropIn: true },
  { label: 'list the runs', job: 'list', command: ['runs'], hasDropIn: true },
  { label: 'find a run, again', job: 'find', calls: 100, hasDropIn: true },
  { label: 'stage a run', job: 'stage', calls: 20, hasDropIn: true, writes: true },
];

/** These cost the same at any size. @type {Feature[]} */
const ON_SMALL_FILES = [
  { label: 'idle poll', job: 'idle-poll', calls: 20_000, hasDropIn: true },
  { label: 'append an event', job: 'append', calls: 5000, hasDropIn: true, writes: true },
  { label: 'append spend', job: 'append-spend', calls: 5000, hasDropIn: true, writes: true },
  { label: 'append a usage, which loads the price list', job: 'append-usage', writes: true },
  { label: 'append a usage, again', job: 'append-usage', calls: 5000, writes: true },
];

/** The features of a Recorder. The last few leave their lines behind, which changes no later count.
 * @param {string} runId @param {number} end when its records end @param {number} days @returns {Feature[]} */
function onRecorder(runId, end, days) {
  const lastTenth = new Date(end - (days / 10) * DAY_MS).toISOString();
  const middle = new Date(end - (days / 2) * DAY_MS).toISOString();
  const queries = ON_PLAIN_FILES.filter((feature) => !feature.writes);
  return [
    ...queries,
    { label: 'describe an old run', job: 'describe', argument: runId, command: ['show', runId] },
    {
      label: 'list the last tenth of the calls',
      job: 'calls',
      argument: lastTenth,
      command: ['spend', '--calls', '--since', lastTenth],
    },
    { label: 'pending merges', job: 'pending', command: ['merges'] },
    {
      label: 'prune the older half',
      job: 'prune',
      argument: middle,
      command: ['prune', '--before', middle],
      writes: true,
    },
    { label: 'idle poll', job: 'idle-poll', calls: 500 },
    { label: 'record a run and its merge', job: 'record', calls: 20 },
    { label: 'append an event', job: 'append', calls: 200 },
    { label: 'append spend', job: 'append-spend', calls: 200 },
  ];
}

/** @param {string} scratch @returns {Drivers} */
function buildDrivers(scratch) {
  const build = ['build', '--release', '--locked', '-q', '-p', 'runcore-bench', '-p', 'runcore-ffi'];
  execFileSync('cargo', build, { cwd: ROOT, stdio: 'inherit' });
  const metadata = execFileSync('cargo', ['metadata', '--no-deps', '--format-version', '1'], { cwd: ROOT });
  const built = path.join(JSON.parse(String(metadata)).target_directory, 'release');

  const cDriver = path.join(scratch, 'driver');
  const inputs = [path.join(__dirname, 'drivers', 'driver.c'), path.join(built, 'libcore.a')];
  execFileSync('cc', ['-O2', '-I', path.join(ROOT, 'include'), ...inputs, '-lpthread', '-lm', '-ldl', '-o', cDriver]);

  return { Rust: [path.join(built, 'driver')], C: [cDriver], Node: [process.execPath, NODE_DRIVER] };
}

/** A log, a ledger and a run index as the three packages write them, with no side index.
 * @param {string} folder @param {number} scale @param {number} seed @returns {Records} */
function plainFiles(folder, scale, seed) {
  const home = generate(folder, scale, seed);
  syncRecords(home);
  const index = fs.readFileSync(path.join(home, INDEX));
  const sizes = new Map([LOG, LEDGER].map((name) => [name, fs.statSync(path.join(home, name)).size]));
  function restore() {
    for (const [name, size] of sizes) fs.truncateSync(path.join(home, name), size);
    fs.writeFileSync(path.join(home, INDEX), index);
  }
  return { home, restore };
}

/** A copy of some generated records that a Recorder has opened, so that it has both indexes.
 * @param {string} original @returns {Records} */
function recorderFolder(original) {
  const home = `${original}-copy`;
  const open = "require('runcore').Recorder.open(process.argv[1]).then((recorder) => recorder.close())";
  function restore() {
    fs.rmSync(home, { recursive: true, force: true });
    fs.cpSync(original, home, { recursive: true });
    syncRecords(home);
    execFileSync(process.execPath, ['-e', open, home], { cwd: ROOT });
  }
  restore();
  return { home, isRecorded: true, restore };
}

/** A copy of them in a database. @param {string} original @param {Server} server @returns {Records} */
function recorderDatabase(original, server) {
  const records = { home: '', isRecorded: true, restore };
  function restore() {
    if (records.home) server.admin(`DROP DATABASE ${new URL(records.home).pathname.slice(1)} WITH (FORCE)`);
    records.home = server.newDatabase();
    execFileSync(process.execPath, [COMMAND, 'copy', original, records.home], { stdio: 'pipe' });
  }
  restore();
  return records;
}

/** @param {string[]} commandLine @param {NodeJS.ProcessEnv} [variables] @returns {Sample & { count: number }} */
function runDriver([program, ...args], variables) {
  const output = execFileSync(program, args, { env: { ...process.env, ...variables }, encoding: 'utf8' });
  const [ms, kB, count] = output.split(' ').map(Number);
  return { ms, kB, count };
}

/** Times a whole process, from its start to its exit. @param {string[]} args @returns {Sample} */
function timeNode(args) {
  const reportingPeak = ['-r', path.join(__dirname, 'drivers', 'peak.js'), ...args];
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, reportingPeak, { stdio: ['ignore', 'ignore', 'pipe'] });
  const ms = performance.now() - start;
  assert.equal(status, 0, String(stderr));
  return { ms, kB: Number(String(stderr).trim().split('\n').at(-1)) };
}

/** @param {Sample[]} samples */
function cell(samples) {
  if (samples.length === 0) return '';
  const ms = median(samples.map((sample) => sample.ms));
  const kB = median(samples.map((sample) => sample.kB));
  return `${time(ms)}, ${Math.round(kB / 1024)} MB`;
}

/** Prints one feature's row.
 * @param {Feature} feature @param {Records} records @param {Drivers} drivers @param {number} rounds */
function measure(feature, records, drivers, rounds) {
  const { label, job, calls = 0, argument = '', grows, command, hasDropIn, writes } = feature;
  const line = JSON.stringify({ ts: Date.now(), source: 'qa', type: 'run_end', model: 'new' });
  const growth = grows ? [path.join(records.home, grows), `${line}\n`] : [];
  const variables = { JOB_ARGUMENT: argument, ...(records.isRecorded && { THROUGH_RECORDER: '1' }) };

  /** @type {Record<string, Sample[]>} */
  const samples = Object.fromEntries([...Object.keys(drivers), 'Command'].map((name) => [name, []]));
  const counts = new Set();
  for (let round = 0; round < rounds; round++) {
    for (const [name, driver] of Object.entries(drivers)) {
      const isDropIn = name === 'Drop-in';
      if (isDropIn && !hasDropIn) continue;
      const commandLine = [...driver, job, records.home, String(calls), ...growth];
      const sample = runDriver(commandLine, { ...variables, DROP_IN: isDropIn ? '1' : '' });
      samples[name].push(sample);
      counts.add(sample.count);
      if (writes) records.restore();
    }
    if (command) {
      samples.Command.push(timeNode([COMMAND, ...command, records.home]));
      if (writes) records.restore();
    }
  }
  assert.equal(counts.size, 1, `the interfaces disagree on ${label}: ${[...counts].join(', ')}`);
  row(label, ...Object.values(samples).map(cell));
}

/** @param {string} scratch @param {number} seed */
function features(scratch, seed) {
  const drivers = buildDrivers(scratch);
  const withDropIns = { ...drivers, 'Drop-in': drivers.Node };
  for (const { title, scale, rounds } of SIZES) {
    const folder = path.join(scratch, `features-${scale}`);
    const plain = plainFiles(folder, scale, seed);
    table(title, 'Feature', ...Object.keys(withDropIns), 'Command');
    const onFiles = scale < 1 ? [...ON_PLAIN_FILES, ...ON_SMALL_FILES] : ON_PLAIN_FILES;
    for (const feature of onFiles) measure(feature, plain, withDropIns, rounds);
    fs.rmSync(folder, { recursive: true });
  }
}

/** A Recorder's features, on a folder and on the same records in PostgreSQL.
 * @param {string} scratch @param {number} seed */
async function recorders(scratch, seed) {
  const drivers = buildDrivers(scratch);
  const server = await Server.create({ settings: { max_wal_size: '4GB' } });
  for (const { scale, rounds } of SIZES) {
    const folder = path.join(scratch, `recorders-${scale}`);
    const original = path.join(folder, 'recorder');
    const days = Math.max(0.2, 3 * scale);
    const end = Date.now();
    const expected = JSON.parse(runWorkload('recorder-year.cjs', original, '--days', days, '--end', end, '--seed', seed));
    const places = { 'a folder': recorderFolder(original), 'PostgreSQL': recorderDatabase(original, server) };
    for (const [place, records] of Object.entries(places)) {
      table(`${expected.runs.toLocaleString('en')} runs in ${place}`, 'Feature', ...Object.keys(drivers), 'Command');
      for (const feature of onRecorder(expected.oldTree.id, end, days)) measure(feature, records, drivers, rounds);
    }
    fs.rmSync(folder, { recursive: true });
  }
  await server.stop();
}

/** Enough samples for a steady median of something quick. @template T @param {() => T} sample */
const many = (sample) => Array.from({ length: 21 }, sample);

/** Times a `require` in a new process. @param {string} entry @param {string} names those that it takes */
function timeRequire(entry, names) {
  const script = `const file = require.resolve('${entry}');
    const start = performance.now();
    const { ${names} } = require(file);
    const ms = performance.now() - start;
    console.log(String(ms));`;
  return Number(execFileSync(process.execPath, ['-e', script], { cwd: ROOT }));
}

function loading() {
  table('Starting up', 'What', 'Time');
  row('a Node process that does nothing', cell(many(() => timeNode([path.join(__dirname, 'report.js')]))));
  for (const entry of ['runcore', 'runcore/tumwater', 'runcore/amicus', 'runcore/dsh']) {
    row(`\`require('${entry}')\``, time(median(many(() => timeRequire(entry, '')))));
  }
  for (const names of ['History', 'History, Ledger, Recorder', 'EventLog, History, Ledger, Recorder, Registry']) {
    row(`\`const { ${names} } = require('runcore')\``, time(median(many(() => timeRequire('runcore', names)))));
  }
}

/** What a call from Node costs before runcore does anything. */
function floors() {
  table('Floors in Node', 'What', 'Time');
  for (const { label, job, calls } of [
    { label: 'the first trip through the thread pool', job: 'trip', calls: 0 },
    { label: 'each of the next 100', job: 'trip', calls: 100 },
    { label: '`JSON.stringify` of an event, and `Date.now()`', job: 'stringify', calls: 5000 },
  ]) {
    row(label, time(median(many(() => runDriver([process.execPath, NODE_DRIVER, job, ROOT, String(calls)]).ms))));
  }
}

module.exports = { features, recorders, loading, floors };
