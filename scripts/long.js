'use strict';
// The long tests: the quick ones at full size, and the fuzzers. Usage: node scripts/long.js [PART...]
// A variable below that is already set keeps its value, so any size can be changed from outside.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const ROOT = path.join(__dirname, '..');

const env = {
  RUNCORE_SEEDS: '2000',
  RUNCORE_KILLS: '600',
  RUNCORE_SCALE: '8',
  RUNCORE_SOAK_EVENTS: '1000000',
  RUNCORE_SOAK_RUNS: '100000',
  RUNCORE_FUZZ_SECONDS: '60',
  ...process.env,
};

/** Runs a program and says whether it succeeded. @param {string} program @param {string[]} args */
const run = (program, ...args) => spawnSync(program, args, { cwd: ROOT, env, stdio: 'inherit' }).status === 0;

/** @param {string[]} names */
function nodeTests(...names) {
  const files = names.map((name) => `tests/${name}.test.js`);
  return run(process.execPath, '--test', '--test-reporter=spec', ...files);
}

function fuzz() {
  if (spawnSync('cargo', ['fuzz', '--version']).status !== 0) return 'skipped: cargo-fuzz is not installed';
  const targets = fs.readdirSync(path.join(ROOT, 'fuzz', 'fuzz_targets')).map((file) => path.basename(file, '.rs'));
  const options = ['-dict=fuzz/words.dict', '-max_len=1024', '-timeout=10', `-max_total_time=${env.RUNCORE_FUZZ_SECONDS}`];
  // A sanitizer needs a nightly compiler, and the parsers have no unsafe code for it to watch.
  const command = ['fuzz', 'run', '--sanitizer=none', '--debug-assertions'];
  return targets.every((target) => run('cargo', ...command, target, '--', ...options));
}

const BASELINE_TESTS = ['tumwater', 'amicus', 'dsh'].map((name) => `drop-ins/${name}-baseline`);

/** Each gives whether it passed, or why it did not run. @type {Record<string, () => boolean | string>} */
const PARTS = {
  faults: () => run('cargo', 'test', '--workspace', '--', '--include-ignored'),
  seeds: () => (process.env.RUNCORE_BASELINE ? nodeTests(...BASELINE_TESTS) : 'skipped: RUNCORE_BASELINE is not set'),
  kills: () => nodeTests('faults/kills'),
  limits: () => nodeTests('faults/limits'),
  soak: () => nodeTests('faults/soak'),
  fuzz,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = names.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) {
  console.error(`there is no part ${unknown}; use any of ${Object.keys(PARTS).join(', ')}`);
  process.exit(2);
}
const outcomes = names.map((name) => PARTS[name]());
for (const [index, outcome] of outcomes.entries()) {
  if (typeof outcome === 'string') console.log(`${names[index]}: ${outcome}`);
  else console.log(`${names[index]}: ${outcome ? 'passed' : 'FAILED'}`);
}
process.exitCode = outcomes.includes(false) ? 1 : 0;
