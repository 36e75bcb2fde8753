'use strict';
// Times one job through Node's general API or, with DROP_IN set, a drop-in. ../features.js describes the arguments.

const fs = require('node:fs');
const path = require('node:path');

const EVENT = { source: 'feature', type: 'wake', reason: 'main moved' };
const CALL = { model: 'large', tokens: { input: 1200, output: 300 }, cost: 0.0125 };
const USAGE_CALL = {
  model: 'claude-sonnet-4-5',
  usage: { input_tokens: 1200, cache_read_input_tokens: 20_000, output_tokens: 800 },
};
const FILTER = { sources: ['feature'], types: ['run_end'], fields: ['run', 'result'] };
const WEEK_MS = 7 * 86_400_000;
const KEEP_ALL = 1 << 30;

/** Each job prepares a call, and the call gives a count.
 * @typedef {Record<string, () => (() => any) | Promise<() => any>>} Jobs */

/** On a database some calls give a promise. Awaiting the others too would add to their times.
 * @template T @param {T | Promise<T>} answer @param {(answer: T) => number} count */
const counted = (answer, count) => (answer instanceof Promise ? answer.then(count) : count(answer));

/** A job whose call has no answer, and counts as one. @param {() => unknown} call */
const countingOne = (call) => () => () => counted(call(), () => 1);

/** @param {string} home */
function openFiles(home) {
  const { EventLog, History, Ledger, Registry } = require('../../node/lib/index.js');
  return {
    history: new History(path.join(home, 'events.jsonl')),
    log: new EventLog(path.join(home, 'events.jsonl')),
    ledger: new Ledger(path.join(home, 'spend-ledger.jsonl')),
    registry: new Registry(home, { maxRecords: KEEP_ALL }),
  };
}

/** @param {string} home @returns {Promise<Jobs>} */
async function general(home) {
  const { Recorder } = require('../../node/lib/index.js');
  const opened = process.env.THROUGH_RECORDER ? await Recorder.open(home) : undefined;
  const { history, log, ledger, registry } = opened ?? openFiles(home);
  const argument = process.env.JOB_ARGUMENT ?? '';

  /** @param {(recorder: import('../../node/types/index').Recorder) => Promise<number>} call */
  const onRecorder = (call) => () => {
    if (!opened) throw new Error('this job needs THROUGH_RECORDER');
    return () => call(opened);
  };

  return {
    trip() {
      const { access } = fs.promises;
      return () => access('/');
    },
    stringify: () => () => JSON.stringify(EVENT).length + Date.now(),
    summary: () => async () => (await history.summary()).total.runs,
    rows: () => async () => (await history.rows()).rows.length,
    'last-rows': () => async () => (await history.rows({ last: 20 })).rows.length,
    events: () => async () => (await log.read()).events.length,
    'last-events': () => async () => (await log.read({ last: 200 })).events.length,
    'filtered-events': () => async () => (await log.read(FILTER)).events.length,
    follow: () => async () => {
      const follower = log.follow();
      let count = 0;
      for (;;) {
        const { events, more } = await follower.poll({ maxBytes: 4 << 20 });
        count += events.length;
        if (!more) return count;
      }
    },
    'idle-poll'() {
      const follower = log.follow({ from: 'end' });
      return () => counted(follower.poll(), ({ events }) => events.length);
    },
    append: countingOne(() => log.append(EVENT)),
    rollup: () => async () => (await ledger.rollup()).total.calls,
    'rollup-days': () => async () => (await ledger.rollup({ by: 'day' })).total.calls,
    calls: () => async () => (await ledger.calls({ since: argument })).calls.length,
    'append-spend': countingOne(() => ledger.append(CALL)),
    'append-usage': countingOne(() => ledger.append(USAGE_CALL)),
    list: () => async () => (await registry.list()).length,
    find: () => async () => ((await registry.find('run-7')) ? 1 : 0),
    async stage() {
      const run = await registry.begin('merge');
      return () => run.stage('decide').then(() => 1);
    },
    describe: onRecorder(async (recorder) => (await recorder.describe(argument)).children.length),
    pending: onRecorder(async (recorder) => (await recorder.pendingMerges()).length),
    prune: onRecorder(async (recorder) => (await recorder.prune({ before: argument })).runs),
    record: onRecorder(async (recorder) => {
      const run = await recorder.begin({ role: 'feature' });
      run.spend(CALL);
      const merge = await run.end({ state: 'succeeded', commit: 'c0ffee' });
      if (!merge) return 0;
      await recorder.mergeDone(merge);
      return 1;
    }),
  };
}

/** What a call writes to standard output. @param {() => Promise<void>} call */
async function outputOf(call) {
  const { write } = process.stdout;
  let text = '';
  process.stdout.write = (/** @type {string} */ more) => {
    text += more;
    return true;
  };
  await call();
  process.stdout.write = write;
  return text;
}

/** @param {string} dir @returns {Jobs} */
function dropIns(dir) {
  const tumwater = require('../../node/lib/tumwater.js');
  const amicus = require('../../node/lib/amicus.js');
  const dsh = require('../../node/lib/dsh.js');
  const root = path.join(dir, '..', '..');
  const registry = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home: dir, maxRecords: KEEP_ALL });
  const newTail = () => amicus.createEventTail(path.join(dir, 'events.jsonl'));
  const usage = { tokens: CALL.tokens, cost: { amount: CALL.cost, source: 'reported' } };

  /** @param {string} groupBy */
  const spendBy = (groupBy) => () => () => {
    const { content } = amicus.buildSpendResult({ groupBy }, { dir });
    return JSON.parse(content[0].text).total.runs;
  };

  return {
    summary: () => async () => {
      const text = await outputOf(() => tumwater.cmdHistory(root, ['--since', '7d', '--summary', '--json']));
      return JSON.parse(text).total.runs;
    },
    rows: () => () => tumwater.readRunRowsSince(root, WEEK_MS, null).rows.length,
    'last-rows': () => () => tumwater.readRunRows(root, 20, null).length,
    events: () => () => tumwater.readEventsSince(root, WEEK_MS).events.length,
    'last-events': () => () => tumwater.readEvents(root, 200).length,
    follow: () => () => newTail().poll().length,
    'idle-poll'() {
      const tail = newTail();
      return () => tail.poll().length;
    },
    append: countingOne(() => tumwater.logEvent(root, EVENT)),
    rollup: spendBy('model'),
    'rollup-days': spendBy('day'),
    'append-spend': countingOne(() => amicus.appendSpend({ model: CALL.model, usage }, { dir })),
    list: () => () => registry.load().then(() => registry.runs().length),
    find: () => () => registry.load().then(() => (registry.find('run-7') ? 1 : 0)),
    async stage() {
      const { id } = await registry.begin('merge');
      let done = 0;
      return () => registry.stage(id, 'decide', { done: done++, total: 9 }).then(() => 1);
    },
  };
}

/** @param {string[]} args */
async function main([job, home, count, grownFile, line]) {
  const jobs = process.env.DROP_IN ? dropIns(home) : await general(home);
  const call = await jobs[job]();
  const calls = Number(count);
  let answer;
  let ms = 0;
  for (let index = 0; index <= calls; index++) {
    if (grownFile && index > 0) fs.appendFileSync(grownFile, line);
    const start = performance.now();
    answer = call();
    if (answer instanceof Promise) answer = await answer;
    if (index > 0 || calls === 0) ms += (performance.now() - start) / Math.max(calls, 1);
  }
  console.log(`${ms} ${process.resourceUsage().maxRSS} ${answer}`);
}

main(process.argv.slice(2));
