'use strict';
// One process at work for a long time. RUNCORE_SOAK_EVENTS and RUNCORE_SOAK_RUNS give its size.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { child, scratch } = require('../support/index.js');

const EVENTS = Number(process.env.RUNCORE_SOAK_EVENTS ?? 20_000);
const RUNS = Number(process.env.RUNCORE_SOAK_RUNS ?? 200);
const STAGES = 10;

/** What may be added after the warm-up: the ups and downs of V8's heap and of the allocator. */
const MOST_GROWTH_MB = 32;

/** The side indexes merge their tables and remove the old ones. */
const MOST_TABLES = 50;

async function soak(home, events, runs, stages) {
  require('node:v8').setFlagsFromString('--expose-gc');
  const collect = require('node:vm').runInNewContext('gc'), fs = require('node:fs');
  const recorder = await require('runcore').Recorder.open(home, { rotate: { bytes: 100 * runs, keep: 2 }, maxRecords: 10 });
  const follower = recorder.log.follow(), samples = [];
  let logged = 0, followed = 0;
  for (let n = 1; n <= runs; n++) {
    const run = await recorder.begin({ role: `role-${n % 3}`, model: 'm', timeoutMs: 3_600_000 });
    for (; logged < (events * n) / runs; logged++) recorder.log.append({ source: 'soak', type: 'step', n: logged });
    run.spend({ tokens: { input: 10 }, cost: 0.25 });
    await run.stage('test');
    const merge = await run.end(n % 2 ? { state: 'failed' } : { state: 'succeeded', commit: run.id });
    if (merge) await recorder.mergeDone(merge);
    for (const event of follower.poll().events) followed += event.type === 'step' && event.n === followed;
    if (n % 20 === 0) await Promise.all([recorder.history.rows({ last: 20 }), recorder.log.read({ last: 20 }), recorder.registry.list()]);
    if (n % Math.floor(runs / stages) === 0) {
      collect();
      await require('node:timers/promises').setTimeout(10);
      const [descriptors, threads] = ['fd', 'task'].map((kind) => fs.readdirSync(`/proc/self/${kind}`).length);
      samples.push({ mb: Math.round(process.memoryUsage.rss() / 2 ** 20), descriptors, threads });
    }
  }
  const { total } = await recorder.ledger.rollup();
  await recorder.close();
  return { samples, followed, amount: total.amount, names: fs.readdirSync(home, { recursive: true }).sort() };
}

test(`memory, descriptors and threads stay flat over ${EVENTS} events and ${RUNS} runs`, { skip: process.platform !== 'linux' }, async (t) => {
  const { samples, names: allNames, ...outcome } = await child(t, soak, scratch(t), EVENTS, RUNS, STAGES).answer();
  for (const key of ['mb', 'descriptors', 'threads']) t.diagnostic(`${key}: ${samples.map((sample) => sample[key]).join(' ')}`);
  const names = ['events.jsonl', 'events.jsonl.1', 'events.jsonl.2', 'owners', 'runs.json', 'spend-ledger.jsonl'];
  assert.deepEqual(outcome, { followed: EVENTS, amount: RUNS / 4 });
  assert.deepEqual(allNames.filter((name) => !name.startsWith('.runcore-index')), names);
  assert.ok(allNames.filter((name) => name.endsWith('.table')).length <= MOST_TABLES);
  const [, second, ...later] = samples;
  for (const { descriptors, threads } of later) assert.ok(descriptors <= second.descriptors && threads <= second.threads);
  // Memory in use is still rising at the second sample, so its baseline is the third.
  const [warm, ...afterWarm] = later;
  for (const { mb } of afterWarm) assert.ok(mb <= warm.mb + MOST_GROWTH_MB);
});
