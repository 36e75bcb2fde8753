'use strict';
// runcore/amicus against a plain JavaScript reference, on seeded random files and arguments.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const amicus = require('runcore/amicus');
const { scratch, lines, seeded, baseline, needsBaseline } = require('../support');

const NOW = Date.UTC(2026, 9, 26, 15);
const HOUR = 3_600_000;
const SEEDS = Number(process.env.RUNCORE_SEEDS ?? 60);
const ZONES = ['UTC', 'Europe/Berlin', 'America/Santiago', 'Asia/Kathmandu', 'Australia/Lord_Howe'];
const ODD_TEXTS = ['5', '', 'unknown', '(unattributed)', '\ud800', '__proto__'];
const ODD_VALUES = [undefined, null, 5, true, [1], { a: 1 }, ...ODD_TEXTS];

/** Random values of amicus's kinds, now and then of the wrong type. */
function makers(seed) {
  const { below, chance, pick } = seeded(seed);
  const odd = (usual) => (chance(0.08) ? pick(...ODD_VALUES) : usual);
  const maybe = (...values) => (chance(0.25) ? pick(...values) : undefined);
  const time = () => new Date(NOW - below(200) * HOUR - below(1000)).toISOString();
  const tokens = () => odd({ input: odd(below(1e5)), output: odd(below(99) / 4), cacheRead: odd(-below(9)) });
  const cost = () => odd({ amount: odd(below(1e6) * 1e-7), source: odd(pick('reported', 'estimated')) });
  const row = () => ({
    ts: chance(0.05)
      ? pick(undefined, null, 5, '', 'never', 'é🚀é🚀é🚀🚀')
      : pick(time(), time().slice(0, 10), time().slice(0, 19), time().replace('Z', '+05:30')),
    model: odd(pick('a/big', 'a/big-2', '小')),
    waveId: odd(`w${below(5)}`),
    councilRunId: odd(pick(null, 'c1')),
    councilName: odd(pick(null, 'c1', 'budget')),
    project: odd(pick('/srv', 'C:\\src')),
    op: odd(pick('leg', 'start')),
    status: odd(pick('complete', 'complete', 'error', 'timeout')),
    tag: odd(maybe('nightly', 'pr-7')),
    finish: odd(maybe('stop', 'length')),
    attempt: maybe(2, null),
    tokens: tokens(),
    cost: cost(),
    costReported: maybe(0, 0.5, -1, '1'),
    subtree: maybe({ sessions: odd(below(3)), tokens: tokens(), cost: cost(), costReported: odd(below(3) / 7) }),
    subtreeUnknown: odd(maybe(true, false)),
  });
  const filters = () => ({
    wave: maybe('w1', ''),
    council: maybe('c1', null),
    model: maybe('a/big', '\ud800'),
    op: maybe('leg'),
    failed: maybe(true, 0),
  });
  return { below, chance, pick, odd, maybe, row, filters };
}

/** Calls `check` for each seed, with a function that asserts that both modules give the same JSON. */
function forEachSeed(check) {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const make = makers(seed);
    process.env.TZ = make.pick(...ZONES);
    check(make, (call) => {
      assert.equal(JSON.stringify(call(amicus)), JSON.stringify(call(baseline('amicus'))), `seed ${seed}: ${call}`);
    });
  }
}

test('a ledger is read and summed as the reference does it', needsBaseline, (t) => {
  forEachSeed(({ chance, pick, maybe, row, filters }, same) => {
    const dir = scratch(t);
    const file = path.join(dir, 'spend-ledger.jsonl');
    const before = () => pick('\ufeff', '\u00a0', ' ', '{', '\0');
    const padded = (value) => before() + JSON.stringify(value) + pick('\r', '\u2003', '');
    const rows = Array.from({ length: pick(0, 30, 1500) }, () => (chance(0.05) ? padded(row()) : row()));
    fs.writeFileSync(file, lines(rows).slice(0, pick(undefined, -1, -9)));
    same((m) => [m.readSpendRows(dir), m.createEventTail(file).poll()]);
    for (let i = 0; i < 10; i++) {
      const input = {
        ...filters(),
        groupBy: pick(undefined, ...amicus.GROUP_DIMS, 'role'),
        since: maybe('1d', ' 3D ', '0d', '1w', null),
        filterProject: maybe('.', 'C:\\src'),
        rows: maybe(true),
      };
      same((m) => m.buildSpendResult(input, { dir, cwd: '/srv', now: () => NOW }));
    }
  });
});

test('rows that the caller holds are filtered, grouped and added as the reference does it', needsBaseline, () => {
  forEachSeed(({ pick, maybe, row, filters }, same) => {
    const rows = Array.from({ length: pick(0, 5, 200) }, row);
    for (const dimension of [...amicus.GROUP_DIMS, 'role']) {
      const given = { ...filters(), project: maybe('.', '/srv'), since: pick(undefined, null, 0, 3), now: maybe(NOW) };
      same((m) => m.filterRows(rows, given).map((kept) => rows.indexOf(kept)));
      same((m) => m.groupRows(rows, dimension));
    }
    same((m) => m.computeWasted(rows));
    same((m) => {
      const sum = m.emptyTokens();
      rows.forEach(({ tokens }) => m.addTokens(sum, tokens));
      return sum;
    });
  });
});

test('legs, plain lines, waits and appended rows are those of the reference', needsBaseline, (t) => {
  t.mock.method(Date, 'now', () => NOW);
  const lookupPricing = (model) => (model === 'a/big' ? { prompt: 3e-6, completion: 1.5e-5 } : null);
  [amicus, baseline('amicus')].forEach((module) => module.configure({ lookupPricing }));
  forEachSeed(({ below, pick, odd, row }, same) => {
    const rows = Array.from({ length: 30 }, row);
    same((m) => m.rollupWaveUsage(rows.map((usage, i) => (i % 7 ? { usage } : null))));
    same((m) => rows.map((progress) => m.enrichLegUsage({ model: progress.model }, progress)));

    const kinds = ['wave-started', 'leg-terminal', 'run-terminal'];
    const events = rows.map((fields) => (
      { ...fields, event: odd(pick(...kinds)), id: odd('w\n1'), models: odd(['a', null, [1, 2]]), exitCode: odd(NaN) }
    ));
    same((m) => m.renderPlainLines(events, { status: 'running', legsTotal: 3, usage: rows[0] }));

    const status = odd(pick('running', 'unknown', 'complete'));
    const snapshot = { next_poll: 1, type: odd('wave'), status, legsTotal: odd(below(3)), legsComplete: odd(below(3)) };
    const timeout = odd(below(200_000));
    same((m) => [m.isTerminalSnapshot(snapshot), m.buildWaitResult(snapshot, true, 5), m.clampTimeout(timeout)]);

    same((m) => {
      const dir = scratch(t);
      rows.forEach((run) => m.appendSpend({ ...run, usage: run }, { dir }));
      return fs.readFileSync(path.join(dir, 'spend-ledger.jsonl'), 'utf8');
    });
  });
});
