'use strict';
// The generated inputs: the usual log and ledger, and the same records in shapes that the code was not tuned to.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** A folder with a log, a ledger and an index. 1 is the usual size: 16 MiB, 100,000 rows and 1,000 runs.
 * @param {string} root @param {number} scale @param {number} seed */
function generate(root, scale, seed) {
  const home = path.join(root, '.tumwater', 'log');
  /** @param {string} script @param {(string | number)[]} args */
  const run = (script, ...args) => execFileSync(process.execPath, [path.join(__dirname, '..', 'tests', 'workloads', script), ...args.map(String), '--seed', `${seed}`]);
  run('tumwater-log.cjs', root, '--mb', 16 * scale, '--days', 6);
  run('amicus-ledger.cjs', home, '--rows', 100_000 * scale, '--end', Date.now());
  const runs = Array.from({ length: Math.max(50, 1000 * scale) }, (_, i) => ({
    id: `run-${i}`, kind: 'merge', state: 'succeeded', startedAt: 1.8e12 - i * 6e4, stage: 'settle', progress: { done: 9, total: 9 }, pid: 4242, endedAt: 1.8e12 - i * 6e4 + 4e4, resultRef: `reports/${i}.json`,
  }));
  fs.writeFileSync(path.join(home, 'runs.json'), JSON.stringify({ schemaVersion: 2, runs }, null, 2));
  return home;
}

/** @typedef {(record: Record<string, any>, index: number) => string | undefined} Rewrite */

/** @param {(text: string) => string} change @returns {Rewrite} */
const withText = (change) => (record) => JSON.stringify({ ...record, note: change('Keep the cursor of a stale window when the parser retries a row '.repeat(3)) });

/** As a Recorder writes them: a run's events and rows carry its id, and each row has a key. @returns {Rewrite} */
function withIds() {
  /** By the role whose run is open, and by commit. */
  const ids = new Map(), uuid = (/** @type {number} */ index) => `${index.toString(16).padStart(8, '0')}-0000-4000-8000-000000000000`;
  return (record, index) => {
    if (!('type' in record)) return JSON.stringify({ ...record, runId: uuid(index >> 3), key: uuid(index) });
    if (record.type === 'run_start') ids.set(record.source, uuid(index));
    if (record.type === 'merge_queued') ids.set(record.commit, ids.get(record.source));
    return JSON.stringify({ ...record, runId: ids.get(record.type.startsWith('merge_') ? record.commit : record.source) });
  };
}

/** Each keeps about the size of the original, by leaving records out. @type {Record<string, Rewrite>} */
const SHAPES = {
  usual: (record) => JSON.stringify(record),
  'long lines': (record, index) => (index % 100 ? undefined : withText((text) => text.repeat(150))(record, index)),
  'mostly non-ASCII': (record, index) => (index % 3 ? undefined : withText((text) => text.replace(/[a-z]/g, (letter) => String.fromCharCode(0x3000 + letter.charCodeAt(0))))(record, index)),
  'many escapes': (record, index) => (index % 2 ? undefined : withText((text) => text.replace(/ /g, '"\n').replace(/e/g, '\\'))(record, index)),
  'shuffled keys': (record, index) => {
    const place = (/** @type {number} */ key) => Math.imul(Math.imul(index + 1, 0x9e3779b1) >>> (key % 7) ^ key * 0x85ebca6b, 0xc2b2ae35);
    return JSON.stringify(Object.fromEntries(Object.entries(record).map((member, key) => ({ member, at: place(key) })).sort((a, b) => a.at - b.at).map(({ member }) => member)));
  },
  'spaces after colons': (record) => JSON.stringify(record, null, 1).replace(/,\n */g, ', ').replace(/\n */g, ''),
  'a group for every row': (record, index) => JSON.stringify({ ...record, ['source' in record ? 'source' : 'model']: `group-${index}` }),
  'run ids and keys': withIds(),
  'a tenth damaged': (record, index) => JSON.stringify(record).slice(0, index % 10 ? undefined : 20 + index % 23),
};

/** @param {string} from @param {string} to @param {Rewrite} rewrite */
function reshape(from, to, rewrite) {
  const lines = fs.readFileSync(from, 'utf8').trimEnd().split('\n').map((line, index) => rewrite(JSON.parse(line), index));
  fs.writeFileSync(to, `${lines.filter(Boolean).join('\n')}\n`);
  return [to];
}

/** Cuts a log into a live file and five archives. Gives their names, oldest first. @param {string} from @param {string} to */
function archive(from, to) {
  const lines = fs.readFileSync(from, 'utf8').split(/(?<=\n)/), share = Math.ceil(lines.length / 6);
  return [5, 4, 3, 2, 1, 0].map((number) => {
    const file = number ? `${to}.${number}` : to;
    fs.writeFileSync(file, lines.splice(0, share).join(''));
    return file;
  });
}

/** Loads a rival. They are installed only for the benchmarks, so the type checker must not look for them. */
const rival = require('node:module').createRequire(__filename);

module.exports = { rival, generate, reshape, archive, SHAPES };
