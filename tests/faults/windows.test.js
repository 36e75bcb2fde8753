'use strict';
// What only Windows does. RUNCORE_HOLD names a build of tests/c/hold.c.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const { EventLog, Recorder, Registry } = require('runcore');
const tumwater = require('runcore/tumwater');
const { child, lines, scratch, until } = require('../support');

const ARCHIVES = [1, 2, 3, 4, 5];

/** Has another program open a file, which can then be appended to but not renamed. Gives the way to end that. */
async function hold(t, file) {
  const holder = spawn(process.env.RUNCORE_HOLD, [file], { stdio: ['pipe', 'pipe', 'ignore'] });
  t.after(() => holder.kill());
  await once(holder.stdout, 'data');
  return async () => {
    holder.stdin.end();
    await once(holder, 'close');
  };
}

/** Makes a log of at least this size, with five archives. Gives a function that reads them. */
function fullLog(file, bytes) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const line = lines([{ ts: 1, source: 'qa', type: 'note', text: 'x'.repeat(1000) }]);
  fs.writeFileSync(file, line.repeat(bytes / line.length + 1));
  for (const n of ARCHIVES) fs.writeFileSync(`${file}.${n}`, lines([{ ts: 0, type: `archive ${n}` }]));
  return () => ARCHIVES.map((n) => fs.readFileSync(`${file}.${n}`, 'utf8'));
}

const onWindows = { skip: process.platform !== 'win32' && 'it needs Windows' };
const withHolder = { skip: onWindows.skip || (!process.env.RUNCORE_HOLD && 'RUNCORE_HOLD is not set') };

describe('while another program has the full log open', withHolder, () => {
  const appenders = {
    'logEvent': (root) => ({
      file: path.join(root, '.tumwater', 'log', 'events.jsonl'),
      bytes: 16 << 20,
      append: (event) => tumwater.logEvent(root, event),
    }),
    'EventLog.append': (root) => {
      const file = path.join(root, 'events.jsonl');
      const log = new EventLog(file, { rotate: { bytes: 4096, keep: 5 } });
      return { file, bytes: 4096, append: (event) => log.append(event) };
    },
  };
  for (const [name, make] of Object.entries(appenders)) {
    test(`${name} appends, loses no archive, and rotates afterwards`, async (t) => {
      const { file, bytes, append } = make(scratch(t));
      const archives = fullLog(file, bytes);
      const before = archives();
      const release = await hold(t, file);
      for (let n = 0; n < 7; n++) append({ source: 'qa', type: 'held', n });
      assert.deepEqual(archives(), before);
      await release();

      append({ source: 'qa', type: 'free' });
      const [newest, ...older] = archives();
      assert.equal(newest.match(/"held"/g).length, 7);
      assert.deepEqual(older, before.slice(0, -1));
    });
  }

  test('a Recorder begins and ends runs', async (t) => {
    const home = scratch(t);
    const file = path.join(home, 'events.jsonl');
    const archives = fullLog(file, 4096);
    const before = archives();
    const release = await hold(t, file);
    const recorder = await Recorder.open(home, { rotate: { bytes: 4096, keep: 5 } });
    const run = await recorder.begin({ role: 'feature' });
    await run.end({ state: 'succeeded' });
    assert.deepEqual((await recorder.history.rows()).rows.map((row) => row.runId), [run.id]);
    assert.deepEqual(archives(), before);
    await recorder.close();
    await release();
  });
});

test('every write gets through while another process reads the index every 5 ms', onWindows, async (t) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('merge');
  const reader = child(t, async (folder, id) => {
    const theirs = new (require('runcore').Registry)(folder);
    console.log('reading');
    while ((await theirs.find(id)).state === 'running') await require('node:timers/promises').setTimeout(5);
    return (await theirs.find(id)).progress;
  }, home, run.id);
  await until(() => reader.output().includes('reading'));
  for (let done = 1; done <= 100; done++) await run.stage('work', { done, total: 100 });
  await run.settle({ state: 'succeeded' });
  assert.deepEqual(await reader.answer(), { done: 100, total: 100 });
  await registry.close();
});

test('a file that another program will not share is EBUSY, as it is for Node', onWindows, async (t) => {
  const UV_FS_O_EXLOCK = 0x10000000;
  const file = path.join(scratch(t), 'events.jsonl');
  const descriptor = fs.openSync(file, fs.constants.O_CREAT | fs.constants.O_RDWR | UV_FS_O_EXLOCK);
  const error = await new EventLog(file).read().catch((thrown) => thrown);
  fs.closeSync(descriptor);
  assert.deepEqual([error.code, error.cause?.code], ['io', 'EBUSY']);
});
