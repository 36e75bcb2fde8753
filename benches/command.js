'use strict';
// The command on a year of records, from the start of its process to its exit, against the start of Node.

const assert = require('node:assert');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { median, row, table, time } = require('./report.js');
const { YEAR_END, yearFolder } = require('./year.js');

const ROOT = path.join(__dirname, '..');
const NPM_COMMAND = path.join(ROOT, 'node', 'bin', 'runcore.js');

/** RUNCORE_BINARY names one that is already built. */
function binary() {
  if (process.env.RUNCORE_BINARY) return process.env.RUNCORE_BINARY;
  const args = ['build', '--release', '--locked', '-q', '-p', 'runcore-cli', '--message-format=json'];
  const messages = execFileSync('cargo', args, { cwd: ROOT, encoding: 'utf8', maxBuffer: Infinity });
  /** @type {{ executable?: string }[]} */
  const artifacts = messages.trim().split('\n').map((line) => JSON.parse(line));
  return String(artifacts.findLast(({ executable }) => executable)?.executable);
}

/** The median time of a whole process. @param {number} samples @param {string} program @param {string[]} args */
function timeProcess(samples, program, args) {
  return median(Array.from({ length: samples }, () => {
    const start = performance.now();
    const { status, stderr } = spawnSync(program, args, { stdio: ['ignore', 'ignore', 'pipe'], encoding: 'utf8' });
    assert.equal(status, 0, stderr);
    return performance.now() - start;
  }));
}

/** Gives the year a full run index, as a Recorder at work has. @param {string} home */
async function addRecentRuns(home) {
  const recorder = await require('../node/lib/index.js').Recorder.open(home);
  for (const role of ['plan', 'feature', 'bugfix', 'qa']) {
    for (let count = 0; count < 50; count++) {
      const run = await recorder.begin({ role, model: 'acme/large-2' });
      run.spend({ tokens: { input: 1000 }, cost: 0.01 });
      await run.end({ state: 'succeeded' });
    }
  }
  await recorder.close();
}

/** @param {string} scratch @param {number} seed */
async function command(scratch, seed) {
  const runcore = binary();
  const home = yearFolder(scratch, seed);
  const { oldTree } = JSON.parse(fs.readFileSync(`${home}.json`, 'utf8'));
  await addRecentRuns(home);
  // The generated year is over, so its last day stands in for today.
  const lastDay = new Date(YEAR_END).toISOString().slice(0, 10);

  const nodeStart = timeProcess(21, process.execPath, ['-e', '']);
  table('The command on a year of records', 'Command', 'Binary', "Of Node's start", 'From npm');
  row('Node, doing nothing', time(nodeStart), '', '');
  for (const args of [
    ['history'], ['show', oldTree.id.slice(0, 8)], ['show', 'feature#12'], ['runs'], ['spend', '--since', lastDay],
    ['spend', '--by', 'day'], ['merges'], ['report'],
  ]) {
    const samples = args[0] === 'report' ? 5 : 21;
    const ms = timeProcess(samples, runcore, [...args, home]);
    const fromNpm = timeProcess(samples, process.execPath, [NPM_COMMAND, ...args, home]);
    row(`\`${args.join(' ')}\``, time(ms), `${Math.round((100 * ms) / nodeStart)}%`, time(fromNpm));
  }
}

module.exports = { command };
