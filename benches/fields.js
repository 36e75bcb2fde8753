'use strict';
// Three fields of one source's events from the usual log, each sample in a new process.
//
//   node fields.js READER FILE SOURCE     One sample. It prints the milliseconds and a hash of the answer.

const assert = require('node:assert');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { median, ratio, row, table, time } = require('./report.js');

const SAMPLES = 11;
const FIELDS = ['ts', 'type', 'run'];

/** Reads in large pieces, builds no list of lines, and keeps only the three fields.
 * @param {string} file @param {string} source @param {string} needle Lines without this text are not parsed. */
function parseLoop(file, source, needle) {
  const events = [];
  const descriptor = fs.openSync(file, 'r');
  const buffer = Buffer.allocUnsafe(1 << 16);
  let kept = 0;
  for (let count; (count = fs.readSync(descriptor, buffer, kept, buffer.length - kept, null)) > 0;) {
    const length = kept + count;
    const whole = buffer.lastIndexOf(10, length - 1) + 1;
    const text = buffer.toString('utf8', 0, whole);
    for (let start = 0, end; (end = text.indexOf('\n', start)) >= 0; start = end + 1) {
      const line = text.slice(start, end);
      if (needle && !line.includes(needle)) continue;
      const event = JSON.parse(line);
      if (event.source === source) events.push({ ts: event.ts, type: event.type, run: event.run });
    }
    kept = buffer.copy(buffer, 0, whole, length);
  }
  return events;
}

/** @param {string} file @param {string} source */
const answerFile = (file, source) => `${file}-${source}.json`;

/** Each prepares a reader. @type {Record<string, (file: string, source: string) => () => unknown>} */
const READERS = {
  'runcore': (file, source) => {
    const { EventLog } = require('../node/lib/index.js');
    return async () => (await new EventLog(file).read({ sources: [source], fields: FIELDS })).events;
  },
  'only reading the file, and parsing the answer': (file, source) => {
    const answer = fs.readFileSync(answerFile(file, source), 'latin1');
    const buffer = Buffer.allocUnsafe(1 << 18);
    return () => {
      const descriptor = fs.openSync(file, 'r');
      while (fs.readSync(descriptor, buffer) > 0);
      return JSON.parse(answer);
    };
  },
  'a `JSON.parse` loop': (file, source) => () => parseLoop(file, source, ''),
  'the same, parsing only lines with the name': (file, source) => () => parseLoop(file, source, `"${source}"`),
};

/** @param {string} reader @param {string} file @param {string} source */
async function sample(reader, file, source) {
  const read = READERS[reader](file, source);
  const start = performance.now();
  const events = await read();
  const ms = performance.now() - start;
  const hash = require('node:crypto').createHash('sha1').update(JSON.stringify(events)).digest('hex');
  console.log(JSON.stringify({ ms, hash, count: /** @type {unknown[]} */ (events).length }));
}

/** @param {string} scratch @param {number} seed */
function fields(scratch, seed) {
  const file = path.join(require('./inputs.js').generate(path.join(scratch, 'fields'), 1, seed), 'events.jsonl');
  table('Three fields of one source, from the 16 MiB log', 'Source', 'Events', 'Reader', 'Time', 'runcore is');
  for (const source of ['qa', 'robustness', 'coverage', 'feature']) {
    fs.writeFileSync(answerFile(file, source), JSON.stringify(parseLoop(file, source, '')));
    /** @param {string} reader @returns {{ ms: number, hash: string, count: number }} */
    const once = (reader) => JSON.parse(`${execFileSync(process.execPath, [__filename, reader, file, source])}`);
    const names = Object.keys(READERS);
    const rounds = Array.from({ length: SAMPLES }, () => names.map(once));
    assert.equal(new Set(rounds.flat().map(({ hash }) => hash)).size, 1, 'the readers disagree');
    const times = names.map((_, index) => median(rounds.map((round) => round[index].ms)));
    const count = `${rounds[0][0].count}`;
    times.forEach((ms, index) => row(source, count, names[index], time(ms), index ? ratio(ms, times[0]) : ''));
  }
}

if (require.main === module) sample(process.argv[2], process.argv[3], process.argv[4]);

module.exports = { fields };
