'use strict';
// Real processes, killed at random moments. RUNCORE_KILLS says how many die in each test.

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { EventLog, Recorder } = require('runcore');
const { child, scratch, seeded, until } = require('../support/index.js');

const KILLS = Number(process.env.RUNCORE_KILLS ?? 18);
const LANES = 3;

const wholeLines = (speaker) => speaker.output().split('\n').slice(0, -1).map((line) => JSON.parse(line));

/** Starts processes in several lanes, and kills each soon after its first line. Gives the whole lines that each wrote. */
async function storm(start) {
  const random = seeded(KILLS), said = [];
  let started = 0;
  await Promise.all(Array.from({ length: LANES }, async (_, lane) => {
    while (started < KILLS) {
      const number = started++, victim = start(number, lane);
      await until(() => victim.output().includes('\n') || victim.exitCode !== null);
      await sleep(random.below(40));
      victim.kill('SIGKILL');
      assert.equal((await victim.closed).code, null, 'it ended before it was killed');
      said[number] = wholeLines(victim);
    }
  }));
  return said;
}

function write(file, who) {
  const log = new (require('runcore').EventLog)(file, { rotate: { bytes: 512 << 10 } });
  const pause = new Int32Array(new SharedArrayBuffer(4));
  for (let n = 0; ; n++) {
    log.append({ who, n, text: 'x'.repeat(n % 16 ? n % 200 : 60_000) });
    require('node:fs').writeSync(1, `${n}\n`);
    if (n % 32 === 0) Atomics.wait(pause, 0, 0, 5);
  }
}

async function follow(file, from) {
  const follower = new (require('runcore').EventLog)(file).follow({ from });
  for (; ; await require('node:timers/promises').setTimeout(1)) {
    const { events, reset } = follower.poll({ maxBytes: 1 << 20 });
    console.log(JSON.stringify({ names: events.map(({ who, n }) => `${who}.${n}`), reset, cursor: follower.cursor }));
  }
}

test('writers and followers that are killed amid rotations lose and repeat nothing', async (t) => {
  const file = path.join(scratch(t), 'events.jsonl'), log = new EventLog(file), followers = [], writers = [];
  const polls = () => followers.flatMap(wholeLines);
  const saved = () => followers.slice(-1).flatMap(wholeLines).at(-1)?.cursor ?? 'start';
  const said = await storm((number, lane) => {
    if (lane === 0) return followers[followers.push(child(t, follow, file, saved())) - 1];
    writers.push(number);
    return child(t, write, file, number);
  });

  const { events, skipped } = await log.read(), counts = {};
  for (const { who, n } of events) assert.equal(n, (counts[who] = (counts[who] ?? 0) + 1) - 1);
  for (const who of writers) assert.ok(counts[who] >= said[who].length, `writer ${who} lost an event`);
  assert.ok(skipped.count <= writers.length);

  const from = saved(), followed = polls().flatMap(({ names }) => names);
  assert.ok(polls().every(({ reset }) => !reset));
  // The last event may lack its line feed, which a follower waits for.
  log.append({ who: 'last', n: 0 });
  for (let follower = log.follow({ from }), batch = { more: true }; batch.more;) {
    batch = follower.poll();
    for (const { who, n } of batch.events) followed.push(`${who}.${n}`);
  }
  assert.deepEqual(followed, [...events.map(({ who, n }) => `${who}.${n}`), 'last.0']);
  t.diagnostic(`${events.length} events, ${skipped.count} torn`);
});

async function record(home, options) {
  const recorder = await require('runcore').Recorder.open(home, options);
  const say = (run, result) => require('node:fs').writeSync(1, `${JSON.stringify([run.id, result])}\n`);
  await Promise.all([0, 1].map(async () => {
    for (let n = 0; ; n++) {
      const run = await recorder.begin({ role: 'feature', model: 'm' });
      say(run, null);
      run.spend({ tokens: { input: 10 }, cost: 0.25 });
      await run.stage('test');
      run.spend({ tokens: { input: 10 }, cost: 0.5 });
      const merge = await run.end(n % 2 ? { state: 'failed' } : { state: 'succeeded', commit: run.id });
      if (merge) await recorder.mergeDone(merge);
      say(run, merge ? 'changed' : 'error');
    }
  }));
}

test('every run of an owner that is killed is in history once, and the three records agree on it', async (t) => {
  const home = scratch(t), options = { rotate: { bytes: 16 << 10 }, maxRecords: 1e6 };
  const told = new Map((await storm(() => child(t, record, home, options))).flat());
  const [recorder, rival] = await Promise.all([Recorder.open(home, options), Recorder.open(home, options)]);
  const { rows } = await recorder.history.rows(), { groups } = await recorder.ledger.rollup({ by: 'run' });
  const by = (key, items) => new Map(items.map((item) => [item[key], item]));
  const history = by('runId', rows), index = by('id', await recorder.registry.list()), spend = by('key', groups);
  assert.deepEqual([history.size, new Set(rows.map((row) => row.run)).size, index.size], Array(3).fill(rows.length));
  for (const [id, result] of told) {
    assert.ok(history.has(id), `run ${id} is lost`);
    if (result) assert.deepEqual([history.get(id).result, history.get(id).costUsd], [result, 0.75]);
  }
  for (const { runId, result, costUsd, ts } of rows) {
    const { state, endedAt } = index.get(runId);
    assert.deepEqual([state, endedAt, costUsd], [['queued', 'changed'].includes(result) ? 'succeeded' : 'failed', ts, spend.get(runId)?.amount ?? 0]);
  }
  const pending = (await recorder.pendingMerges()).map((merge) => merge.runId);
  assert.deepEqual(pending.sort(), rows.filter((row) => row.result === 'queued').map((row) => row.runId).sort());
  await Promise.all([recorder.close(), rival.close()]);
  t.diagnostic(`${rows.length} runs, ${rows.filter((row) => row.result === 'aborted').length} aborted, ${pending.length} pending`);
});
