'use strict';
// The generated inputs: the usual log and ledger, and the same records in shapes that the code was not tuned to.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** Runs one of the generators in `tests/workloads`, and gives what it prints.
 * @param {string} script @param {(string | number)[]} args */
function runWorkload(script, ...args) {
  const file = path.join(__dirname, '..', 'tests', 'workloads', script);
  return execFileSync(process.execPath, [file, ...args.map(String)], { encoding: 'utf8' });
}

/** A row of the run index. Each began a minute before the last. @param {number} index */
function endedRun(index) {
  const startedAt = 1.8e12 - index * 60_000;
  return {
    id: `run-${index}`, kind: 'merge', state: 'succeeded', startedAt, stage: 'settle', progress: { done: 9, total: 9 },
    pid: 4242, endedAt: startedAt + 40_000, resultRef: `reports/${index}.json`,
  };
}

/** A folder with a log, a ledger and an index. 1 is the usual size: 16 MiB, 100,000 rows and 1,000 runs.
 * @param {string} root @param {number} scale @param {number} seed */
function generate(root, scale, seed) {
  const home = path.join(root, '.tumwater', 'log');
  runWorkload('tumwater-log.cjs', root, '--mb', 16 * scale, '--days', 6, '--seed', seed);
  runWorkload('amicus-ledger.cjs', home, '--rows', 100_000 * scale, '--end', Date.now(), '--seed', seed);
  const runs = Array.from({ length: Math.max(50, 1000 * scale) }, (_, index) => endedRun(index));
  fs.writeFileSync(path.join(home, 'runs.json'), JSON.stringify({ schemaVersion: 2, runs }, null, 2));
  return home;
}

/** @typedef {(record: Record<string, any>, index: number) => string | undefined} Rewrite */

const NOTE = 'Keep the cursor of a stale window when the parser retries a row '.repeat(3);

/** Adds a note to one record in every so many, and leaves out the others, so that the file keeps about its size.
 * @param {number} every @param {string} note @returns {Rewrite} */
const withNote = (every, note) => (record, index) => (index % every ? undefined : JSON.stringify({ ...record, note }));

/** @param {string} letter */
const toKana = (letter) => String.fromCharCode(0x3000 + letter.charCodeAt(0));

/** Gives each record an order of keys of its own. @type {Rewrite} */
function shuffleKeys(record, index) {
  const recordHash = Math.imul(index + 1, 0x9e3779b1);
  /** @param {number} position */
  const rankOf = (position) => Math.imul((recordHash >>> (position % 7)) ^ (position * 0x85ebca6b), 0xc2b2ae35);
  const ranked = Object.entries(record).map((member, position) => ({ member, rank: rankOf(position) }));
  ranked.sort((a, b) => a.rank - b.rank);
  return JSON.stringify(Object.fromEntries(ranked.map(({ member }) => member)));
}

/** @param {number} index */
const uuid = (index) => `${index.toString(16).padStart(8, '0')}-0000-4000-8000-000000000000`;

/** As a Recorder writes them: a run's events and rows carry its id, and each row has a key. @returns {Rewrite} */
function withIds() {
  /** By the role whose run is open, and by commit. */
  const ids = new Map();
  return (record, index) => {
    if (!('type' in record)) return JSON.stringify({ ...record, runId: uuid(index >> 3), key: uuid(index) });
    if (record.type === 'run_start') ids.set(record.source, uuid(index));
    if (record.type === 'merge_queued') ids.set(record.commit, ids.get(record.source));
    const runId = ids.get(record.type.startsWith('merge_') ? record.commit : record.source);
    return JSON.stringify({ ...record, runId });
  };
}

/** @type {Record<string, Rewrite>} */
const SHAPES = {
  usual: (record) => JSON.stringify(record),
  'long lines': withNote(100, NOTE.repeat(150)),
  'mostly non-ASCII': withNote(3, NOTE.replace(/[a-z]/g, toKana)),
  'many escapes': withNote(2, NOTE.replace(/ /g, '"\n').replace(/e/g, '\\')),
  'shuffled keys': shuffleKeys,
  'spaces after colons': (record) => JSON.stringify(record, null, 1).replace(/,\n */g, ', ').replace(/\n */g, ''),
  'a group for every row': (record, index) => {
    const groupedBy = 'source' in record ? 'source' : 'model';
    return JSON.stringify({ ...record, [groupedBy]: `group-${index}` });
  },
  'run ids and keys': withIds(),
  'a tenth damaged': (record, index) => JSON.stringify(record).slice(0, index % 10 ? undefined : 20 + index % 23),
};

/** @param {string} from @param {string} to @param {Rewrite} rewrite */
function reshape(from, to, rewrite) {
  const lines = fs.readFileSync(from, 'utf8').trimEnd().split('\n');
  const rewritten = lines.map((line, index) => rewrite(JSON.parse(line), index));
  fs.writeFileSync(to, `${rewritten.filter(Boolean).join('\n')}\n`);
  return [to];
}

/** Cuts a log into a live file and five archives. Gives their names, oldest first.
 * @param {string} from @param {string} to */
function archive(from, to) {
  const lines = fs.readFileSync(from, 'utf8').split(/(?<=\n)/);
  const share = Math.ceil(lines.length / 6);
  return [5, 4, 3, 2, 1, 0].map((number) => {
    const file = number ? `${to}.${number}` : to;
    fs.writeFileSync(file, lines.splice(0, share).join(''));
    return file;
  });
}

/** Waits until a folder's records are on disk, so that no sample pays for writing them. @param {string} home */
function syncRecords(home) {
  for (const name of ['events.jsonl', 'spend-ledger.jsonl']) {
    const descriptor = fs.openSync(path.join(home, name), 'r');
    fs.fsyncSync(descriptor);
    fs.closeSync(descriptor);
  }
}

/** Loads a rival. They are installed only for the benchmarks, so the type checker must not look for them. */
const rival = require('node:module').createRequire(__filename);

module.exports = { rival, runWorkload, syncRecords, generate, reshape, archive, SHAPES };
