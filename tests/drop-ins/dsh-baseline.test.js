'use strict';
// runcore/dsh against a plain JavaScript reference, on seeded random sequences of calls and outside edits.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { child, needsBaseline, scratch, seeded } = require('../support');
const { run } = require('../support/tools.js');

const RUNNER = require.resolve('../contracts/check-dsh.cjs');
const SEEDS = Number(process.env.RUNCORE_SEEDS ?? 60);
const END_STATES = ['succeeded', 'failed', 'cancelled', 'interrupted'];
const ORPHAN = 'no live owner process — the run was interrupted before it settled (orphan)';

/** A case for the contract's runner: two registries on one index, which somebody else edits too. */
function randomCase(seed) {
  const { below, chance, pick } = seeded(seed);
  const onStore = chance(0.2);
  const plane = () => ({
    ...(onStore ? { store: true } : { io: pick('node', 'own', 'host', 'plain'), fence: pick(undefined, 'fence') }),
    maxRecords: pick(1, 2, 5, 50),
  });
  const ids = ['nobody', 'e0', 'e1', 'e2'];
  const id = () => pick(...ids.slice(0, 4), ...ids.slice(-6));
  const kind = () => pick('merge', 'merge', 'maintain');
  const anyKind = () => pick([], [kind()]);
  const outcome = () => ({
    state: pick(...END_STATES),
    resultRef: pick(undefined, 'r'),
    failure: pick(undefined, 'f'),
  });
  const outsideRow = () => ({
    id: `e${below(3)}`,
    kind: kind(),
    state: pick('running', 'running', 'paused', ...END_STATES),
    startedAt: 900 + below(400),
    pid: pick('$live', '$dead', '$dead', undefined),
    endedAt: pick(undefined, 950 + below(400)),
    failure: pick(undefined, ORPHAN, 'f'),
  });
  const begin = () => {
    const as = `r${ids.length}`;
    ids.push(`$${as}`);
    return { op: 'begin', as, args: [kind(), { exclusive: chance(0.4), total: pick(undefined, 0, 3) }] };
  };
  const outsideEdit = () => onStore
    ? { op: 'putDoc', args: [{ schemaVersion: 2, runs: [outsideRow(), outsideRow()], foreign: [7] }] }
    : { op: 'append', args: [outsideRow()] };
  const step = () => pick(
    begin,
    begin,
    outsideEdit,
    () => ({ op: 'stage', args: [id(), 'decide', pick(null, { done: 1, total: 2 })] }),
    () => ({ op: pick('settle', 'settleRecovered'), args: [id(), outcome()] }),
    () => ({ op: pick('settle', 'settleRecovered'), args: [id(), outcome()] }),
    () => ({ op: pick('settleOrphan', 'hasOwner', 'find'), args: [id()] }),
    () => pick({ op: 'supersede', args: [[id(), id()]] }, { op: 'supersedeKind', args: [kind()] }),
    () => ({ op: pick('load', 'ensureLoaded') }),
    () => ({ op: pick('runs', 'inFlight', 'findActive', 'lastSettledAt'), args: anyKind() }),
    () => ({ op: pick(onStore ? 'doc' : 'file', 'fences', 'warned') }),
  )();
  const steps = Array.from({ length: 80 }, () => ({ ...step(), on: pick('A', 'B') }));
  return { name: `seed ${seed}`, planes: { A: plane(), B: plane() }, steps };
}

/** Writes the reference's answers into a file of cases, as what is expected. */
async function record(runner, reference, file) {
  const fs = require('node:fs');
  const cases = JSON.parse(fs.readFileSync(file, 'utf8'));
  for (const testCase of cases) {
    await require(runner).runCase(require(reference), reference, testCase, (step, answer) => { step.expect = answer; });
  }
  fs.writeFileSync(file, JSON.stringify(cases));
  // The runner keeps a process of its own alive.
  process.exit(0);
}

test('runcore/dsh answers random calls as the reference does', needsBaseline, async (t) => {
  const file = path.join(scratch(t), 'random.json');
  fs.writeFileSync(file, JSON.stringify(Array.from({ length: SEEDS }, (_, index) => randomCase(index + 1))));
  await child(t, record, RUNNER, path.resolve(process.env.RUNCORE_BASELINE, 'dsh.cjs'), file).answer();
  assert.equal(run(process.execPath, [RUNNER, require.resolve('runcore/dsh'), file]), `${SEEDS} passed, 0 failed\n`);
});
