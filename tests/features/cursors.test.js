'use strict';
// A saved cursor keeps its place while prunes and other programs change the log's files.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { gzipSync } = require('node:zlib');
const { EventLog, Recorder } = require('runcore');
const { scratch, seeded } = require('../support');

/** A Recorder's log, and all that may happen to it. Marks are the events that no prune removes. */
async function changingLog(t) {
  const home = scratch(t);
  const live = path.join(home, 'events.jsonl');
  const recorder = await Recorder.open(home);
  t.after(() => recorder.close().catch(() => {}));
  const running = [];
  let marks = 0;
  let year = 2000;
  const archives = () => fs.readdirSync(home).filter((name) => /^events\.jsonl-\d+$/.test(name));
  const nextArchive = () => `${live}-${++year}0101`;
  const changes = {
    mark: () => recorder.log.append({ type: 'mark', n: marks++ }),
    begin: async () => running.push(await recorder.begin({ role: 'qa' })),
    end: () => running.shift()?.end({ state: 'succeeded' }),
    run: async () => (await recorder.begin({ role: 'qa' })).end({ state: 'succeeded' }),
    prune: () => recorder.prune({ before: Date.now() + 60_000 }),
    rename() {
      fs.renameSync(live, nextArchive());
      fs.writeFileSync(live, '');
    },
    copytruncate() {
      fs.copyFileSync(live, nextArchive());
      fs.truncateSync(live);
    },
    compress() {
      for (const file of archives().map((name) => path.join(home, name))) {
        fs.writeFileSync(`${file}.gz`, gzipSync(fs.readFileSync(file)));
        fs.rmSync(file);
      }
    },
    join() {
      const files = [...archives().sort().map((name) => path.join(home, name)), live];
      fs.writeFileSync(path.join(home, 'joined'), Buffer.concat(files.map((file) => fs.readFileSync(file))));
      for (const file of files) fs.rmSync(file);
      fs.renameSync(path.join(home, 'joined'), live);
    },
    deleteOldest: () => fs.rmSync(path.join(home, archives().sort()[0])),
    pause: () => sleep(20),
    restore() {
      fs.copyFileSync(live, path.join(home, 'backup'));
      fs.renameSync(path.join(home, 'backup'), live);
    },
  };

  let cursor = 'start';
  let delivered = 0;

  /** Follows the log from the saved cursor to its end, and saves the new cursor. */
  function newMarks() {
    const follower = recorder.log.follow({ from: cursor, types: ['mark'] });
    const batches = [follower.poll()];
    while (batches.at(-1).more) batches.push(follower.poll());
    cursor = follower.cursor;
    return { reset: batches.some(({ reset }) => reset), got: batches.flatMap(({ events }) => events.map(({ n }) => n)) };
  }

  /** Checks that each new mark comes once. */
  function poll(reset, story) {
    const got = Array.from({ length: marks - delivered }, (_, index) => delivered + index);
    assert.deepEqual(newMarks(), { reset, got }, story);
    delivered = marks;
  }

  return async (steps) => {
    const story = steps.join(' ');
    const actions = { ...changes, poll: () => poll(false, story), pollAfterReset: () => poll(true, story) };
    for (const step of steps) await actions[step]();
  };
}

for (const copying of ['copytruncate', 'rename compress', 'restore']) {
  for (const [where, before, after] of [['near', 1, 1], ['far from', 40, 200]]) {
    test(`a cursor ${where} the end survives ${copying}, and prunes after that`, async (t) => {
      const play = await changingLog(t);
      const story = `run ${'mark '.repeat(before)}poll ${'mark '.repeat(after)}`
        + `run ${copying} run mark prune run restore run mark prune poll`;
      await play(story.split(' '));
    });
  }
}

for (const story of [
  'run poll copytruncate mark run prune',
  'poll mark copytruncate run prune',
  'mark rename rename poll mark copytruncate compress',
  'run copytruncate poll mark prune copytruncate',
  'mark begin copytruncate end poll prune mark copytruncate',
  'mark rename run rename poll mark copytruncate run prune compress',
  'mark rename mark poll mark join mark',
  'mark rename mark poll mark join rename mark',
  'mark rename poll mark join mark',
  'mark rename poll join poll mark',
  'mark rename rename poll rename rename deleteOldest mark',
]) {
  test(`a cursor survives: ${story}`, async (t) => (await changingLog(t))(`${story} poll`.split(' ')));
}

for (const [refill, after] of [['a line', 'mark'], ['more than it had', `run ${'mark '.repeat(100)}run`]]) {
  test(`a cursor whose place is pruned from a copy misses nothing, with ${refill} in the cut file`, async (t) => {
    const play = await changingLog(t);
    await play(`run poll ${'mark '.repeat(200)}pause copytruncate ${after} prune pollAfterReset`.split(' '));
  });
}

for (const story of [
  'mark copytruncate poll mark copytruncate deleteOldest mark',
  'mark copytruncate poll mark copytruncate run prune copytruncate deleteOldest mark',
  `run poll copytruncate deleteOldest ${'mark '.repeat(100)}run prune`,
]) {
  test(`a cursor whose archive is gone misses nothing else: ${story.slice(0, 60)}`, async (t) => {
    await (await changingLog(t))(`${story} pollAfterReset`.split(' '));
  });
}

test('a follower at the start of the live file goes on when its last archive can no longer be read', (t) => {
  const live = path.join(scratch(t), 'events.jsonl');
  const log = new EventLog(live);
  const follower = log.follow();
  log.append({ type: 'old' });
  fs.renameSync(live, `${live}.1`);
  fs.writeFileSync(live, '');
  while (follower.poll().more);
  fs.writeFileSync(`${live}.1.xz`, 'packed');
  fs.rmSync(`${live}.1`);
  log.append({ type: 'new' });
  const { reset, events } = follower.poll();
  assert.deepEqual([reset, events.map(({ type }) => type)], [false, ['new']]);
});

test('a follower starts again when its last archive is put back as the live file', async (t) => {
  const live = path.join(scratch(t), 'events.jsonl');
  const log = new EventLog(live);
  const follower = log.follow();
  log.append({ type: 'old' });
  fs.renameSync(live, `${live}.1`);
  log.append({ type: 'lost' });
  while (follower.poll().more);
  fs.renameSync(`${live}.1`, live);
  log.append({ type: 'new' });
  const { reset, events } = follower.poll();
  assert.deepEqual([reset, events.map(({ type }) => type)], [true, ['old', 'new']]);
});

test('a cursor survives seeded sequences of all of those', async (t) => {
  const steps = 'mark mark run run begin end prune prune poll poll rename copytruncate compress restore'.split(' ');
  for (let seed = 1; seed <= 25; seed++) {
    const random = seeded(seed);
    const story = Array.from({ length: 16 }, () => random.pick(...steps));
    await t.test(`seed ${seed}`, async (t) => (await changingLog(t))(['mark', 'poll', ...story, 'poll']));
  }
});
