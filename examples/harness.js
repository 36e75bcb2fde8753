'use strict';
// A small harness: it gives each task to a child process, under a daily budget, and merges what comes back.
//
//   node examples/harness.js HOME [--budget DOLLARS] [--pace MS] [--crash]
//
// While it runs, try `runcore runs HOME`, `runcore cancel ID HOME` and Ctrl-C. With --crash it dies in the middle of
// its work; started again, it closes the runs that it left open and goes on with their merges.

const { execFile } = require('node:child_process');
const { setTimeout: sleep } = require('node:timers/promises');
const { parseArgs, promisify } = require('node:util');
const { Recorder } = require('runcore');

/** @import { Merge, RecordedRun } from 'runcore' */

const PRICES = { large: { input: 5e-6, output: 25e-6 }, small: { input: 1e-6, output: 5e-6 } };
const STAGES = ['plan', 'edit', 'check'];

/** Each lane works through its tasks in turn. The docs task runs out of money, and the bug fix conflicts once. */
const LANES = [
  [
    { role: 'feature', model: 'large', summary: 'Add a --watch flag', timeoutMs: 60_000 },
    { role: 'docs', model: 'small', summary: 'Rewrite the guide', budgetUsd: 0.02 },
  ],
  [
    { role: 'bugfix', model: 'small', summary: 'Fix the retry loop', timeoutMs: 60_000 },
    { role: 'feature', model: 'large', summary: 'Cache the parsed config', timeoutMs: 60_000 },
  ],
];

const { values: options, positionals: [home] } = parseArgs({
  allowPositionals: true,
  options: {
    budget: { type: 'string', default: '10' },
    pace: { type: 'string', default: '700' },
    crash: { type: 'boolean' },
    agent: { type: 'string' },
  },
});
const pace = Number(options.pace);

/** Stands in for a model at work. It records its own stages and calls, for the run that started it.
 * @param {string} runId */
async function agent(runId) {
  const recorder = await Recorder.open(home, { prices: PRICES });
  const run = await recorder.attach(runId);
  for (const [step, stage] of STAGES.entries()) {
    await run.stage(stage, { done: step + 1, total: STAGES.length });
    run.spend({ tokens: { input: 20_000 * (step + 1), output: 1500 } });
    await sleep(pace);
  }
}

/** @param {Recorder} recorder @param {Merge} merge */
async function land(recorder, merge) {
  await sleep(pace);
  if (options.crash) process.kill(process.pid, 'SIGKILL');
  if (merge.role === 'bugfix' && merge.attempts === 1) {
    await recorder.mergeFailed(merge, { reason: 'merge_conflict' });
    return land(recorder, await recorder.retryMerge(merge, { commit: `${merge.commit.slice(1)}f` }));
  }
  await recorder.mergeDone(merge);
  console.log(`merged ${merge.commit} of ${merge.role}, at attempt ${merge.attempts}`);
}

/** Runs the agent to its end. A cancel, a timeout or the budget kills it by way of the run's signal.
 * @param {RecordedRun} run @param {string} summary */
function supervise(run, summary) {
  const args = [__filename, home, '--agent', run.id, '--pace', String(pace)];
  return promisify(execFile)(process.execPath, args, { signal: run.signal }).then(
    () => run.end({ state: 'succeeded', commit: run.id.slice(-7), summary }),
    (error) => run.end({ state: run.signal.aborted ? 'cancelled' : 'failed', error }),
  );
}

async function harness() {
  const recorder = await Recorder.open(home, { prices: PRICES, dailyBudgetUsd: Number(options.budget) });
  for (const run of recorder.recovered) console.log(`recovered ${run.kind} ${run.id.slice(0, 8)}: ${run.state}`);
  for (const merge of await recorder.pendingMerges()) await land(recorder, merge);

  // One session at a time, and a cancel of the session reaches every task.
  const session = await recorder.begin({ role: 'director', maxConcurrent: 1 });
  process.once('SIGINT', () => recorder.registry.cancel(session.id));
  await Promise.all(LANES.map(async (lane) => {
    for (const { summary, ...task } of lane) {
      if (session.signal.aborted) return;
      const run = await recorder.begin({ ...task, parentRunId: session.id });
      const merge = await supervise(run, summary);
      if (merge) await land(recorder, merge);
    }
  }));
  await session.end({ state: session.signal.aborted ? 'cancelled' : 'succeeded' });
  const { total } = (await recorder.describe(session.id)).spend;
  console.log(`this session cost $${total.amount.toFixed(2)} in ${total.calls} calls`);
  await recorder.close();
}

if (options.agent) agent(options.agent);
else if (home) harness();
else console.error('usage: node examples/harness.js HOME [--budget DOLLARS] [--pace MS] [--crash]');
