'use strict';
// Recorders in several processes do seeded work and are killed in the middle of it. Afterwards the registry, the
// history, the ledger, the trees and the pending merges must agree with everything that was acknowledged.

const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { Recorder } = require('runcore');
const { seeded } = require('./index.js');
const { agent } = require('./agent.js');

const AGENTS = 3;
const LANES = 4;
const STEPS_IN_A_ROUND = 12;
const RESULT_OF_STATE = { succeeded: 'no_change', failed: 'error', cancelled: 'user_aborted' };

/** A call that its process's death cut short may or may not have taken effect. */
const CUT_SHORT = Symbol('cut short');
const orCutShort = (call) => call.catch((error) => (error.code === 'died' ? CUT_SHORT : Promise.reject(error)));

class Model {
  /** What is known of each acknowledged run: its `results` and its `costs` are those that it may have by now. */
  runs = new Map();

  constructor(seed) {
    this.random = seeded(seed);
  }

  pickRun(test) {
    const candidates = [...this.runs.values()].filter((run) => !run.isBusy && test(run));
    return candidates[this.random.below(candidates.length)];
  }

  async begin(owner) {
    const parentRunId = this.random.chance(0.6) ? this.pickRun(() => true)?.id : undefined;
    const id = await orCutShort(owner.begin({ role: this.random.pick('feature', 'feature', 'qa'), parentRunId }));
    if (id !== CUT_SHORT) this.runs.set(id, { id, owner, parentRunId, isOpen: true, results: ['aborted'], costs: [0] });
  }

  async spend(owner, run) {
    const cost = 1 + this.random.below(9);
    const answer = await orCutShort(owner.call(run.id, 'spend', { cost }));
    run.costs = [...(answer === CUT_SHORT ? run.costs : []), ...run.costs.map((sum) => sum + cost)];
  }

  async end(owner, run) {
    const state = this.random.pick('succeeded', 'succeeded', 'failed', 'cancelled');
    const commit = state === 'succeeded' && this.random.chance(0.7) ? 'same' : undefined;
    const result = commit ? 'queued' : RESULT_OF_STATE[state];
    run.isOpen = false;
    const answer = await orCutShort(owner.call(run.id, 'end', { state, commit }));
    run.results = answer === CUT_SHORT ? ['aborted', result] : [result];
  }

  async judge(anybody, run) {
    const result = this.random.pick('changed', 'rejected');
    const answer = await orCutShort(anybody.ask(({ recorder }, runId, merges) => (
      merges ? recorder.mergeDone({ runId }) : recorder.mergeFailed({ runId }, { final: true })
    ), run.id, result === 'changed'));
    run.results = answer === CUT_SHORT ? ['queued', result] : [result];
  }

  async step(owner) {
    const isOwnAndOpen = (run) => run.owner === owner && run.isOpen;
    const [action, test] = this.random.pick(
      [this.spend, isOwnAndOpen],
      [this.end, isOwnAndOpen],
      [this.end, isOwnAndOpen],
      [(_, run) => orCutShort(owner.call(run.id, 'stage', 'edit')), isOwnAndOpen],
      [this.judge, (run) => run.results.join() === 'queued'],
      [this.begin, () => false],
    );
    const run = this.pickRun(test);
    if (!run) return this.begin(owner);
    run.isBusy = true;
    await action.call(this, owner, run);
    run.isBusy = false;
  }

  async work(owner) {
    const lane = async () => {
      for (let step = 0; step < STEPS_IN_A_ROUND && !owner.isKilled; step++) await this.step(owner);
    };
    await Promise.all(Array.from({ length: LANES }, lane));
  }

  async check(recorder) {
    const { rows } = await recorder.history.rows();
    const history = new Map(rows.map((row) => [row.runId, row]));
    assert.equal(history.size, rows.length, 'a run has ended twice');
    assert.equal(new Set(rows.map((row) => `${row.role} ${row.run}`)).size, rows.length, 'a number was used twice');
    assert.deepEqual(await recorder.registry.list({ state: 'running' }), []);

    const { groups } = await recorder.ledger.rollup({ by: 'run' });
    const spent = new Map(groups.map((group) => [group.key, group.amount]));
    const treeCosts = new Map();
    for (const { id, results, costs } of this.runs.values()) {
      const row = history.get(id);
      assert.ok(results.includes(row?.result), `run ${id} is ${row?.result}, and not ${results}`);
      assert.ok(costs.includes(row.costUsd), `run ${id} cost ${row.costUsd}, and not ${costs}`);
      assert.equal(spent.get(id) ?? 0, row.costUsd);
      const state = { aborted: 'failed', error: 'failed', user_aborted: 'cancelled' }[row.result] ?? 'succeeded';
      const stored = await recorder.registry.find(id);
      assert.deepEqual([stored.state, stored.endedAt], [state, row.ts]);
      for (let above = id; above; above = this.runs.get(above).parentRunId) {
        treeCosts.set(above, (treeCosts.get(above) ?? 0) + row.costUsd);
      }
    }
    for (const [id, cost] of treeCosts) {
      assert.equal((await recorder.ledger.rollup({ where: { run: id } })).total.amount, cost, `the tree of ${id}`);
    }
    const pending = (await recorder.pendingMerges()).map((merge) => merge.runId);
    assert.deepEqual(pending.sort(), rows.filter((row) => row.result === 'queued').map((row) => row.runId).sort());
  }
}

/**
 * Plays the model on a home, which may be a folder or a URL. `options` go to each Recorder. `betweenRounds` is called
 * while no call is under way, and may disturb the records in any way that loses none of them.
 */
async function playModel(t, home, { seed, rounds, options = {}, betweenRounds = () => {} }) {
  const model = new Model(seed);
  const agents = await Promise.all(Array.from({ length: AGENTS }, () => agent(t, home, options)));
  for (let round = 0; round < rounds; round++) {
    const victim = model.random.below(AGENTS + 1);
    const killing = sleep(model.random.below(60)).then(() => {
      if (agents[victim]) agents[victim].isKilled = true;
      return agents[victim]?.kill();
    });
    await Promise.all([killing, ...agents.map((owner) => model.work(owner))]);
    await betweenRounds(round);
    if (agents[victim]) agents[victim] = await agent(t, home, options);
  }

  // A live owner must not have been taken for dead, so each run that it still has ends as it says.
  for (const run of model.runs.values()) if (run.isOpen && !run.owner.isKilled) await model.end(run.owner, run);
  await Promise.all(agents.map((owner) => owner.ask(({ recorder }) => recorder.close())));
  const recorder = await Recorder.open(home, options);
  // A backend may give a silent owner some time before it is dead.
  for (const { id } of await recorder.registry.list({ state: 'running' })) await recorder.registry.wait(id);
  await recorder.reconcile();
  await model.check(recorder);
  await recorder.close();
  t.diagnostic(`seed ${seed}: ${model.runs.size} runs`);
}

module.exports = { playModel };
