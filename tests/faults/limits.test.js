'use strict';
// Each limit, just below and far above, in a process with caps on memory, processor time and descriptors.
// RUNCORE_SCALE multiplies what is far above.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { ROOT, scratch } = require('../support/index.js');

const SCALE = Number(process.env.RUNCORE_SCALE ?? 1);
const MIB = 1 << 20, MOST_LINE = 64 * MIB;
const linux = { skip: process.platform !== 'linux' };

/** The address space that an idle Node reserves for data: about 50 MB in version 20, and 560 in version 26. */
function idleDataMegabytes() {
  const script = "fs.readFileSync('/proc/self/status', 'utf8')";
  const { stdout } = spawnSync(process.execPath, ['-p', script], { encoding: 'utf8' });
  return Math.ceil(/VmData:\s*(\d+)/.exec(stdout)[1] / 1024);
}

/** What a function gives in a capped process, which must stay under this much resident memory. */
function capped(t, megabytes, body, ...args) {
  const script = `(${body})(require('runcore'), ...JSON.parse(process.argv[1])).then((answer) => console.log(JSON.stringify([answer, process.resourceUsage()])))`;
  const caps = `ulimit -d ${(idleDataMegabytes() + megabytes + 464) * 1024} && ulimit -t ${30 * SCALE} && ulimit -n 48 && exec "$@"`;
  const { status, stdout, stderr } = spawnSync('sh', ['-c', caps, 'sh', process.execPath, '-e', script, JSON.stringify(args)], { cwd: ROOT, encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  const [answer, { maxRSS, userCPUTime, systemCPUTime }] = JSON.parse(stdout);
  t.diagnostic(`${Math.round(maxRSS / 1024)} MB, ${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s`);
  assert.ok(maxRSS < megabytes * 1024, `${maxRSS} kB`);
  return answer;
}

/** How many records and how many faults each reader finds in a file. */
async function readEveryWay({ EventLog, History, Ledger }, file) {
  const log = new EventLog(file), follower = log.follow(), followed = [0, 0];
  for (let batch = { more: true }; batch.more;) {
    batch = follower.poll();
    followed[0] += batch.events.length;
    followed[1] += batch.skipped.count;
  }
  const read = await log.read(), history = await new History(file).rows(), spend = await new Ledger(file).rollup();
  const found = [[read.events.length, read], [history.rows.length, history], [spend.total.calls, spend]];
  return { followed, queried: found.map(([count, { skipped }]) => [count, skipped.count]) };
}

const everyWay = (found, followed = found) => ({ followed, queried: [found, found, found] });
const HEAD = '{"ts":1,"type":"run_end","pad":"', SMALL = `${HEAD}"}\n`;

/** Writes a file from strings, and from pairs of a pattern and the bytes to fill with it. */
function fileOf(t, ...parts) {
  const file = path.join(scratch(t), 'records.jsonl');
  for (const [pattern, bytes] of parts.map((part) => (Array.isArray(part) ? part : [part, part.length]))) {
    const piece = Buffer.alloc(Math.min(bytes, 4 * MIB), pattern);
    for (let left = bytes; left > 0; left -= piece.length) fs.appendFileSync(file, piece.subarray(0, left));
  }
  return file;
}

const lineOf = (bytes) => [HEAD, ['x', bytes - HEAD.length - 2], '"}'];

/** Each place of a long line: what comes before it, and what after. */
const PLACES = {
  'in the middle': [SMALL, `\n${SMALL}`],
  'at the end, with no line feed': [SMALL + SMALL, ''],
  ...SCALE > 1 && { 'at the start': ['', `\n${SMALL}${SMALL}`], 'at the end': [SMALL + SMALL, '\n'] },
};

for (const [place, [before, after]] of Object.entries(PLACES)) {
  const expected = (found) => everyWay(found, after ? found : [2, 0]);

  test(`a line of 64 MiB ${place} is read`, linux, (t) => {
    assert.deepEqual(capped(t, 700, readEveryWay, fileOf(t, before, ...lineOf(MOST_LINE), after)), expected([3, 0]));
  });

  test(`a line that is a byte longer ${place} is skipped`, linux, (t) => {
    assert.deepEqual(capped(t, 200, readEveryWay, fileOf(t, before, ...lineOf(MOST_LINE + 1), after)), expected([2, 1]));
  });
}

test('a line of 64 MiB is appended, and a longer one is refused and leaves no trace', linux, (t) => {
  const file = fileOf(t, SMALL);
  const codes = capped(t, 1500, async ({ EventLog, Ledger }, name, fitting) => [[EventLog, fitting + 1], [Ledger, fitting], [EventLog, 2 * fitting], [EventLog, fitting]].map(([Writer, length]) => {
    try {
      return new Writer(name).append({ ts: 1, type: 'run_end', pad: 'x'.repeat(length) });
    } catch (error) {
      return error.code;
    }
  }), file, MOST_LINE - HEAD.length - 2);
  assert.deepEqual([codes, fs.statSync(file).size], [['too-large', 'too-large', 'too-large', null], SMALL.length + MOST_LINE + 1]);
});

test('a file with no line feed is never held in memory, and takes an append', linux, (t) => {
  const file = fileOf(t, ['x', 128 * MIB * SCALE]);
  assert.deepEqual(capped(t, 100, readEveryWay, file), everyWay([0, 1], [0, 0]));
  capped(t, 100, async ({ EventLog }, name) => new EventLog(name).append({ type: 'run_end' }), file);
  assert.deepEqual(capped(t, 100, readEveryWay, file), everyWay([1, 1]));
});

test('millions of damaged lines are all counted, and are not kept', linux, (t) => {
  const count = 2e6 * SCALE;
  assert.deepEqual(capped(t, 400, readEveryWay, fileOf(t, SMALL, ['bad\n', 4 * count], SMALL)), everyWay([2, count]));
});

test('zeros that cut a line into millions of pieces cost no more than the line, and hide no record on it', linux, (t) => {
  assert.deepEqual(capped(t, 200, readEveryWay, fileOf(t, ['x\0', 4 * MIB * Math.min(SCALE, 15)], SMALL)), everyWay([1, 16]));
});

test('thousands of archives are read, followed and rotated with 48 descriptors', linux, (t) => {
  const file = fileOf(t, SMALL), count = 2000 * SCALE;
  for (let number = 1; number < count; number++) fs.writeFileSync(`${file}.${number}`, SMALL);
  capped(t, 100, async ({ EventLog }, name) => new EventLog(name, { rotate: { bytes: 1 } }).append({ type: 'run_end' }), file);
  const all = [count + 1, 0];
  assert.deepEqual(capped(t, 75 + 15 * SCALE, readEveryWay, file), { followed: all, queried: [all, all, all] });
});
