'use strict';
// Times one job through Node's general API or, with DROP_IN set, a drop-in. ../features.js describes the arguments.

const fs = require('node:fs');
const path = require('node:path');

const EVENT = { source: 'feature', type: 'wake', reason: 'main moved' };
const CALL = { model: 'large', tokens: { input: 1200, output: 300 }, cost: 0.0125 };
const WEEK_MS = 7 * 86_400_000;

/** @typedef {Record<string, () => (() => any) | Promise<() => any>>} Jobs Each prepares a call, which gives a count. */

/** @param {string} home @returns {Jobs} */
function general(home) {
  const { EventLog, History, Ledger, Recorder, Registry } = require('../../node/lib/index.js');
  const history = new History(path.join(home, 'events.jsonl')), log = new EventLog(path.join(home, 'events.jsonl'));
  const ledger = new Ledger(path.join(home, 'spend-ledger.jsonl')), registry = new Registry(home, { maxRecords: 1 << 30 });
  return {
    trip: ({ access } = fs.promises) => () => access('/'),
    stringify: () => () => JSON.stringify(EVENT).length + Date.now(),
    summary: () => async () => (await history.summary()).total.runs,
    rows: () => async () => (await history.rows()).rows.length,
    'last-rows': () => async () => (await history.rows({ last: 20 })).rows.length,
    events: () => async () => (await log.read()).events.length,
    'last-events': () => async () => (await log.read({ last: 200 })).events.length,
    follow: () => () => {
      let count = 0;
      for (let follower = log.follow(), more = true; more;) {
        const batch = follower.poll({ maxBytes: 4 << 20 });
        [count, more] = [count + batch.events.length, batch.more];
      }
      return count;
    },
    'idle-poll': (follower = log.follow({ from: 'end' })) => () => follower.poll().events.length,
    append: () => () => log.append(EVENT) ?? 1,
    rollup: () => async () => (await ledger.rollup()).total.calls,
    'rollup-days': () => async () => (await ledger.rollup({ by: 'day' })).total.calls,
    'append-spend': () => () => ledger.append(CALL) ?? 1,
    list: () => async () => (await registry.list()).length,
    find: () => async () => ((await registry.find('run-7')) ? 1 : 0),
    stage: () => registry.begin('merge').then((run) => () => run.stage('decide').then(() => 1)),
    pending: () => Recorder.open(home).then((recorder) => async () => (await recorder.pendingMerges()).length),
    record: () => Recorder.open(home).then((recorder) => async () => {
      const run = await recorder.begin({ role: 'feature' });
      run.spend(CALL);
      const merge = await run.end({ state: 'succeeded', commit: 'c0ffee' });
      return merge && await recorder.mergeDone(merge) ? 1 : 0;
    }),
  };
}

/** @param {string} dir @returns {Jobs} */
function dropIns(dir) {
  const tumwater = require('../../node/lib/tumwater.js'), amicus = require('../../node/lib/amicus.js'), dsh = require('../../node/lib/dsh.js');
  const root = path.join(dir, '..', '..'), plane = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home: dir, maxRecords: 1 << 30 });
  const tail = () => amicus.createEventTail(path.join(dir, 'events.jsonl'));
  /** @param {string} groupBy */
  const spend = (groupBy) => () => () => JSON.parse(amicus.buildSpendResult({ groupBy }, { dir }).content[0].text).total.runs;
  return {
    summary: () => async () => {
      const { write } = process.stdout;
      let text = '';
      process.stdout.write = (/** @type {string} */ more) => Boolean(text += more);
      await tumwater.cmdHistory(root, ['--since', '7d', '--summary', '--json']);
      process.stdout.write = write;
      return JSON.parse(text).total.runs;
    },
    rows: () => () => tumwater.readRunRowsSince(root, WEEK_MS, null).rows.length,
    'last-rows': () => () => tumwater.readRunRows(root, 20, null).length,
    events: () => () => tumwater.readEventsSince(root, WEEK_MS).events.length,
    'last-events': () => () => tumwater.readEvents(root, 200).length,
    follow: () => () => tail().poll().length,
    'idle-poll': (events = tail()) => () => events.poll().length,
    append: () => () => tumwater.logEvent(root, EVENT) && 1,
    rollup: spend('model'),
    'rollup-days': spend('day'),
    'append-spend': () => () => amicus.appendSpend({ model: CALL.model, usage: { tokens: CALL.tokens, cost: { amount: CALL.cost, source: 'reported' } } }, { dir }) ?? 1,
    list: () => () => plane.load().then(() => plane.runs().length),
    find: () => () => plane.load().then(() => (plane.find('run-7') ? 1 : 0)),
    stage: () => plane.begin('merge').then(({ id }) => { let done = 0; return () => plane.stage(id, 'decide', { done: done++, total: 9 }).then(() => 1); }),
  };
}

/** @param {string[]} args */
async function main([job, home, count, grownFile, line]) {
  const call = await (process.env.DROP_IN ? dropIns : general)(home)[job](), calls = Number(count);
  let answer, ms = 0;
  for (let index = 0; index <= calls; index++) {
    if (grownFile && index > 0) fs.appendFileSync(grownFile, line);
    const start = performance.now();
    answer = call();
    if (answer instanceof Promise) answer = await answer;
    if (index > 0 || calls === 0) ms += (performance.now() - start) / Math.max(calls, 1);
  }
  console.log(ms, process.resourceUsage().maxRSS, answer);
}

main(process.argv.slice(2));
