'use strict';
// `index`, `prune` and `copy`.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { scratch } = require('../support');
const { SAMPLE, commandTest, inTerminal, onUnix } = require('./support.js');

function copyOfSample(t) {
  const home = scratch(t);
  fs.cpSync(SAMPLE, home, { recursive: true });
  return home;
}

const QUERIES = [['history', '-n', '100'], ['spend', '--by', 'day,role'], ['merges']];
const answersOf = (runcore, home) => QUERIES.map((args) => runcore.json([...args, home]));

commandTest('index takes a folder or a file of any name, and changes no answer', (t, runcore) => {
  const home = copyOfSample(t);
  const sizeOf = (name) => fs.statSync(path.join(home, name)).size;
  const { log, ledger } = runcore.json(['index', home]);
  assert.deepEqual([log.recordBytes, ledger.recordBytes], [sizeOf('events.jsonl'), sizeOf('spend-ledger.jsonl')]);
  assert.ok(log.indexBytes > 0 && ledger.indexBytes > 0);
  assert.deepEqual(answersOf(runcore, home), answersOf(runcore, SAMPLE));

  for (const [name, kind] of [['events.jsonl', 'log'], ['spend-ledger.jsonl', 'ledger']]) {
    const file = path.join(scratch(t), 'mine.jsonl');
    fs.copyFileSync(path.join(SAMPLE, name), file);
    const { stdout, stderr } = runcore(['index', file]);
    assert.match(stdout, new RegExp(`^the ${kind} has [^\\n]*\\n$`));
    assert.equal(stderr, '');
  }
});

commandTest('index shows its progress on a terminal', inTerminal, (t, runcore) => {
  const { stdout } = runcore.terminal('runcore index', { cwd: copyOfSample(t) });
  assert.match(stdout, /indexing the log [█░]+ \d+% of/);
});

commandTest('prune counts in a dry run what it then moves to an archive', (t, runcore) => {
  const home = copyOfSample(t);
  const archive = path.join(scratch(t), 'archive');
  const args = ['prune', home, '--before', '2026-11-20', '--archive', archive];
  const dry = runcore(args.concat('--dry-run')).stdout;
  assert.match(dry, /^would archive 30 runs, \d+ events and 120 calls /);
  assert.deepEqual(fs.readdirSync(home), fs.readdirSync(SAMPLE));
  assert.ok(!fs.existsSync(archive));
  assert.deepEqual(answersOf(runcore, home), answersOf(runcore, SAMPLE));

  assert.equal(runcore(args).stdout, dry.replace('would archive', 'archived'));
  assert.deepEqual([home, archive].map((folder) => runcore.json(['history', folder, '--summary']).total.runs), [7, 30]);
});

commandTest('copy makes a folder that answers the same, and spares one with records of its own', (t, runcore) => {
  const copy = path.join(scratch(t), 'copy');
  assert.match(runcore(['copy', SAMPLE, copy]).stdout, /copy now has a log of .* and a ledger of /);
  assert.deepEqual(answersOf(runcore, copy), answersOf(runcore, SAMPLE));
  const other = scratch(t);
  runcore(['record', other], { input: '{"cost":1}' });
  assert.equal(runcore(['copy', SAMPLE, other]).status, 2);
  assert.equal(runcore.json(['spend', other]).total.amount, 1);
});

commandTest('a copy of a rotated log can be recorded into, and has each run once', onUnix, (t, runcore) => {
  const [home, copy] = [scratch(t), path.join(scratch(t), 'copy')];
  const recordRun = (into) => assert.equal(runcore(['exec', '--role', 'job', '--home', into, 'true']).status, 0);
  recordRun(home);
  fs.renameSync(path.join(home, 'events.jsonl'), path.join(home, 'events.jsonl.1'));
  recordRun(home);
  assert.equal(runcore(['copy', home, copy]).status, 0);
  recordRun(copy);
  assert.deepEqual(runcore.json(['history', copy]).rows.map(({ run }) => run), [3, 2, 1]);
});

commandTest('a copy is as private as its original', onUnix, (t, runcore) => {
  const [home, copy] = [copyOfSample(t), path.join(scratch(t), 'copy')];
  const modes = { '.': 0o700, 'events.jsonl': 0o600, 'spend-ledger.jsonl': 0o600, 'runs.json': 0o600 };
  for (const [name, mode] of Object.entries(modes)) fs.chmodSync(path.join(home, name), mode);
  assert.equal(runcore(['copy', home, copy]).status, 0);
  for (const [name, mode] of Object.entries(modes)) assert.equal(fs.statSync(path.join(copy, name)).mode & 0o777, mode);
});

commandTest('merges and show name an archive that cannot be read', (t, runcore) => {
  const home = copyOfSample(t);
  fs.writeFileSync(path.join(home, 'events.jsonl.1.xz'), 'packed');
  for (const args of [['merges', home], ['show', 'feature#43', home]]) {
    assert.match(runcore(args).stderr, /events\.jsonl\.1\.xz: archive not read/);
  }
});
