'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, Ledger } = require('runcore');
const amicus = require('runcore/amicus');
const { scratch, lines, child, seeded } = require('../support');
const { ledgerLines, writeLines } = require('../workloads/amicus-ledger.cjs');

function ledgerOf(t, rows, options) {
  const file = path.join(scratch(t), 'spend-ledger.jsonl');
  const ledger = new Ledger(file, options);
  rows.forEach((row) => ledger.append(row));
  return [ledger, file];
}
const stored = (rows, options) => Ledger.fromBytes(Buffer.from(lines(rows)), options);
const writeLog = (ledgerFile, events) => fs.writeFileSync(path.join(ledgerFile, '../events.jsonl'), lines(events));
const amounts = ({ groups }) => groups.map(({ key, amount }) => [key, amount]);

test("a row is written in amicus's format", (t) => {
  t.mock.method(Date, 'now', () => 5000);
  const [, file] = ledgerOf(t, [{ model: 'm', tokens: { input: 3 }, cost: 0.5, op: 'leg' }]);
  const usage = { tokens: { input: 3 }, cost: { amount: 0.5, currency: 'USD', source: 'reported' } };
  amicus.appendSpend({ model: 'm', op: 'leg', usage }, { dir: path.dirname(file) });
  const [ours, theirs] = fs.readFileSync(file, 'utf8').split('\n');
  assert.equal(ours, theirs);
});

test("the sums are amicus's on its own ledger, but for its rounding errors", async (t) => {
  const [ledger, file] = ledgerOf(t, []);
  writeLines(file, ledgerLines({ rows: 5000 }));
  const isNear = (a, b) => Math.abs(a - b) < 1e-8;
  for (const by of amicus.GROUP_DIMS) {
    const result = amicus.buildSpendResult({ groupBy: by, model: 'openrouter/' }, { dir: path.dirname(file) });
    const doc = JSON.parse(result.content[0].text);
    const rollup = await ledger.rollup({ by, where: { model: 'openrouter/' }, timeZone: 'UTC' });
    const ours = new Map(rollup.groups.map((group) => [group.key ?? '(unattributed)', group]));
    assert.equal(ours.size, doc.groups.length);
    for (const { key, amount, tokens, runs, unpricedRows } of doc.groups) {
      const group = ours.get(key);
      assert.deepEqual([group.tokens, group.calls, group.unpricedCalls], [tokens, runs, unpricedRows]);
      assert.ok(isNear(group.amount, amount), key);
    }
    assert.ok(isNear(rollup.total.amount, doc.total.amount) && isNear(rollup.wasted.amount, doc.wasted.amount));
    assert.equal(rollup.skipped.count, 0);
  }
});

test('ten dimes are a dollar, and nothing is left of a budget of one', async (t) => {
  const [ledger] = ledgerOf(t, Array(10).fill({ cost: 0.1 }));
  assert.deepEqual((await ledger.rollup({ budget: 1 })).budget, { limit: 1, spent: 1, remaining: 0, unpricedCalls: 0 });
});

test('no order or grouping of rows changes a sum', async () => {
  const prices = { b: { input: 1e-6 / 3, output: 7e-6 } };
  for (let seed = 1; seed <= 25; seed++) {
    const { below, chance, pick } = seeded(seed);
    const rows = Array.from({ length: 200 }, () => ({
      ts: Date.UTC(2026, 0, 1 + below(90), below(24)),
      model: pick('a', 'b', 'c'),
      role: pick('qa', 'plan', undefined),
      status: pick('complete', 'error'),
      tokens: { input: below(1e6), output: below(1e4) },
      cost: { amount: chance(0.2) ? null : below(1e6) / 10 ** (6 + below(9)) },
    }));
    const shuffled = rows.map((row) => [below(1e9), row]).sort(([a], [b]) => a - b).map(([, row]) => row);
    const { total } = await stored(rows, { prices }).rollup();
    for (const by of ['model', 'role', 'day', 'month', ['role', 'model', 'month']]) {
      const rollup = await stored(rows, { prices }).rollup({ by });
      assert.deepEqual(await stored(shuffled, { prices }).rollup({ by }), rollup, `seed ${seed}`);
      const subtotals = stored(rollup.groups.map(({ amount, tokens }) => ({ cost: { amount }, tokens })));
      const again = (await subtotals.rollup()).total;
      assert.deepEqual([again.amount, again.tokens], [total.amount, total.tokens], `seed ${seed}`);
    }
  }
});

test('rows with one key are one call, and the last wins before any filter', async (t) => {
  const call = (output, key, model = 'm') => ({ model, tokens: { output }, key });
  const [ledger] = ledgerOf(t, [call(1, 'k1', 'early'), call(40, 'k1'), call(10, 'k2'), call(5), call(5)]);
  const { total, duplicates } = await ledger.rollup();
  assert.deepEqual([total.tokens.output, total.calls, duplicates], [60, 4, 1]);
  assert.equal((await ledger.rollup({ where: { model: 'early' } })).total.calls, 0);
});

test('across runs, a key with the same counts is a replay, and with others a call of its own', async (t) => {
  const call = (runId, output, cost) => ({ runId, key: 'chatcmpl-57', model: 'm', tokens: { output }, cost });
  for (const [rows, expected, duplicates] of [
    [[call('a', 400, 4), call('b', 25, 0.25)], [['a', 4], ['b', 0.25]], 0],
    [[call('a', 400, 4), call('b', 400, 4)], [['a', 4]], 1],
    [[call('a', 400, 4), call('b', 400, 4), call('a', 400, 4)], [['a', 4]], 2],
    [[call('a', 400, 4), call('b', 1, 0.01), call('b', 400, 4)], [['a', 4]], 2],
    [[call('a', 400, 4), { ...call('b', 400, 1), model: 'other' }], [['a', 4], ['b', 1]], 0],
    [[call('a', 0, 4), call('b', 0, 0.25), call('c', 0, 4)], [['a', 4], ['b', 0.25]], 1],
  ]) {
    const rollup = await ledgerOf(t, rows)[0].rollup({ by: 'run' });
    assert.deepEqual([amounts(rollup), rollup.duplicates], [expected, duplicates]);
  }
});

test('prices fill in missing amounts, and what has no price is never free', async (t) => {
  const prices = { paid: { input: 5e-4, output: 2e-3, cacheRead: 2.5e-4 }, free: { input: 0, output: 0 } };
  const [ledger] = ledgerOf(t, [
    { model: 'paid', tokens: { input: 2000, output: 600, reasoning: 400, cacheRead: 4000 } },
    { model: 'paid', tokens: { input: 99 }, cost: 0 },
    { model: 'paid', tokens: { cacheWrite: 1 } },
    { model: 'free', tokens: { input: 9 } },
    { model: 'other', tokens: { input: 9 } },
  ], { prices });
  const { groups, budget } = await ledger.rollup({ budget: 3 });
  assert.deepEqual(
    groups.map(({ key, amount, calls, unpricedCalls }) => [key, amount, calls, unpricedCalls]),
    [['paid', 4, 3, 1], ['free', 0, 1, 0], ['other', 0, 1, 1]],
  );
  assert.deepEqual(budget, { limit: 3, spent: 4, remaining: -1, unpricedCalls: 2 });
});

test('days and months follow the zone, also where its clocks change', async (t) => {
  const times = ['2026-10-24T22:30:00Z', '2026-10-25T22:30:00Z', '2026-10-25T23:00:00Z', '2026-10-31T23:30:00Z'];
  const [ledger] = ledgerOf(t, times.map((ts, index) => ({ ts, cost: 2 ** index })));
  const berlin = await ledger.rollup({ by: 'day', timeZone: 'europe/berlin' });
  assert.deepEqual(amounts(berlin), [['2026-11-01', 8], ['2026-10-26', 4], ['2026-10-25', 3]]);
  assert.equal(berlin.timeZone, 'Europe/Berlin');
  const timeZone = 'Europe/Berlin';
  assert.equal((await ledger.rollup({ since: '2026-10-25', until: '2026-10-26', timeZone })).total.amount, 3);
  assert.deepEqual(amounts(await ledger.rollup({ by: 'month', timeZone })), [['2026-11', 8], ['2026-10', 7]]);
});

test('by takes a list, and equal amounts come in the order of their keys', async (t) => {
  const [ledger] = ledgerOf(t, [
    { role: 'qa', cost: 1 },
    { role: 'qa', stage: 'test', host: 'one', cost: 1 },
    { role: 'plan', stage: 'read', cost: 1 },
    { role: 'qa', stage: 'cut \ud83e', cost: 3 },
  ]);
  assert.deepEqual(
    amounts(await ledger.rollup({ by: ['role', 'stage'] })),
    [[['qa', 'cut \ud83e'], 3], [['plan', 'read'], 1], [['qa', 'test'], 1], [['qa', null], 1]],
  );
  assert.deepEqual(amounts(await ledger.rollup({ by: ['host'], where: { stage: 'test' } })), [[['one'], 1]]);
  await assert.rejects(ledger.rollup({ by: [] }), { code: 'invalid-argument', message: /by/ });
});

test('a run takes in its descendants', async (t) => {
  const paths = [['a'], ['a', 'b'], ['a', 'b', 'c'], ['ab']];
  const [ledger] = ledgerOf(t, paths.map((runPath, n) => ({ runId: runPath.at(-1), runPath, cost: 2 ** n, tag: 't' })));
  assert.deepEqual(amounts(await ledger.rollup({ by: 'run', where: { run: 'b' } })), [['c', 4], ['b', 2]]);
  assert.deepEqual(amounts(await ledger.rollup({ by: 'tag', where: { run: 'a' } })), [['t', 7]]);
  assert.deepEqual(amounts(await ledger.rollup({ by: 'run', where: { runs: ['a', 'c'] } })), [['c', 4], ['a', 1]]);
});

test('a tree is whole though paths are short or missing, and a loop of parents does no harm', async (t) => {
  const [ledger, file] = ledgerOf(t, [
    { runId: 'great-grandchild', runPath: ['grandchild', 'great-grandchild'], cost: 100 },
    { runId: 'grandchild', runPath: ['child', 'grandchild'], cost: 10 },
    { runId: 'child', cost: 1 },
    { runId: 'stranger', cost: 1000 },
  ]);
  const start = (runId, parentRunId) => ({ ts: 1, source: 'qa', type: 'run_start', runId, parentRunId });
  writeLog(file, [start('planner', 'great-grandchild'), start('child', 'planner')]);
  assert.equal((await ledger.rollup({ where: { run: 'planner' } })).total.amount, 111);
});

test("a call is wasted as its run was, or else by a status that means failure", async (t) => {
  const [ledger, file] = ledgerOf(t, [
    ...['succeeded', 'ok', 'complete', 'end_turn', '200'].map((status) => ({ status, cost: 100 })),
    { status: 'FAILED', cost: 1 },
    { status: 'error', runId: 'good', cost: 100 },
    { status: 'complete', runId: 'bad', cost: 2 },
  ]);
  const end = (runId, result) => ({ ts: 1, source: 'qa', type: 'run_end', runId, result });
  writeLog(file, [end('good', 'no_change'), end('bad', 'error')]);
  assert.equal((await ledger.rollup()).wasted.amount, 3);
  assert.deepEqual((await ledger.calls({ where: { failed: true } })).calls.map(({ cost }) => cost.amount), [1, 2]);
});

test('calls gives the rows that a rollup sums, with the amounts that it counts', async (t) => {
  const [ledger, file] = ledgerOf(t, [
    { model: 'm', key: 'k', tokens: { input: 1 } },
    { model: 'm', key: 'k', tokens: { input: 500 }, note: 'cut \ud83e' },
    { model: 'other', cost: 2 },
  ], { prices: { m: { input: 1e-3 } } });
  fs.appendFileSync(file, 'torn\n{"model":"m","cost":{"amount":70,"currency":"CNY"}}\n{"model":"m"}\n');
  const { calls, skipped } = await ledger.calls({ where: { model: 'm' } });
  assert.deepEqual(calls.map(({ cost, note }) => [cost.amount, cost.source, note]), [
    [0.5, 'estimated', 'cut \ud83e'],
    [null, 'unknown', undefined],
    [null, 'unknown', undefined],
  ]);
  assert.equal(skipped.count, 2);
});

test('amounts, counts and times of the wrong type are reported', async () => {
  const { total, skipped } = await stored([
    { cost: { amount: '0.5' } },
    { cost: 0.5 },
    { tokens: { input: '12', output: 3 } },
    { ts: '2026-10-25 10:00' },
    '{"cost":{"amount":1e999}}',
  ]).rollup();
  assert.deepEqual([total.calls, total.unpricedCalls, total.tokens.output], [5, 5, 3]);
  const fields = skipped.lines.map(({ reason }) => reason.split(' ')[0]);
  assert.deepEqual(fields, ['cost.amount', 'cost', 'tokens.input', 'ts', 'cost.amount']);
});

test('a stored row that an append would refuse is reported, and is unpriced unless it has a bill', async () => {
  const misspelt = { input: 100, cache_read: 2e6 };
  const { total, skipped } = await stored([
    { model: 'm', tokens: misspelt },
    { model: 'm', tokens: misspelt, cost: { amount: 0.1, source: 'estimated' } },
    { model: 'm', tokens: { input: -99_990, output: 5 } },
    { model: 'm', tokens: { input: 1 }, cost: { amount: -3000 } },
    { model: 'm', tokens: { input: 1 }, cost: { amount: 70, currency: 'CNY' } },
    { model: 'm', usage: { words: 12 } },
    { model: 'm', tokens: misspelt, cost: { amount: 2, source: 'reported' } },
  ], { prices: { m: { input: 1e-3, output: 1e-3 } } }).rollup();
  assert.deepEqual([total.amount, total.calls, total.unpricedCalls, total.tokens.input], [2, 7, 6, 302]);
  assert.deepEqual(
    skipped.lines.map(({ reason }) => reason.split(' ')[0]),
    ['tokens', 'tokens', 'tokens.input', 'cost.amount', 'cost.currency', 'usage', 'tokens'],
  );
});

test('a wrong row or query is refused by name', async (t) => {
  const [ledger, file] = ledgerOf(t, []);
  for (const [row, message] of [
    [{ cost: '1' }, /cost/],
    [{ cost: NaN }, /cost/],
    [{ cost: -1 }, /cost/],
    [{ cost: { amount: 70, currency: 'CNY' } }, /cost\.currency/],
    [{ cost: 70, currency: 'CNY' }, /currency/],
    [{ costUsd: 2 }, /costUsd/],
    [{ tokens: 5 }, /tokens/],
    [{ tokens: { prompt_tokens: 5 } }, /tokens\.prompt_tokens.*usage/],
    [{ tokens: { input: 1, cache_read: 5 } }, /tokens\.cache_read.*did you mean cacheRead/],
    [{ tokens: { input: NaN } }, /tokens\.input/],
    [{ tokens: { output: -1 } }, /tokens\.output/],
    [{ model: 5 }, /model/],
  ]) {
    assert.throws(() => ledger.append(row), { code: 'invalid-argument', message });
  }
  await assert.rejects(ledger.rollup({ by: 'modle' }), { message: /model, wave, .*, month; did you mean model/ });
  await assert.rejects(ledger.rollup({ timeZone: 'America/NewYork' }), { message: /did you mean America\/New_York/ });
  await assert.rejects(ledger.rollup({ where: { modle: 'm' } }), { message: /where.*modle/ });
  assert.throws(() => new Ledger(file, { prices: { m: { input: -1 } } }), { message: /prices\.m/ });
  assert.throws(() => new Ledger(file, { prices: { m: { output: 15 } } }), { message: /m\.output.*per million/ });
  assert.equal(fs.existsSync(file), false);
});

test('NaN is refused where it would be summed, and is null elsewhere', (t) => {
  const [ledger, file] = ledgerOf(t, []);
  assert.throws(() => ledger.append({ model: 'm', tokens: { input: NaN } }), /tokens\.input/);
  ledger.append({ model: 'm', tokens: { input: 1 }, latency: NaN });
  assert.equal(JSON.parse(fs.readFileSync(file, 'utf8')).latency, null);
});

test('a 600 MiB ledger is summed in under 150 MB while timers fire, and its last events cost its end', async (t) => {
  const [, file] = ledgerOf(t, []);
  const line = `${JSON.stringify({ model: 'm', tokens: { input: 3 }, pad: '' }).slice(0, -2).padEnd(1021, 'x')}"}\n`;
  fs.writeFileSync(file, `not JSON\n${line.repeat(1024)}`);
  for (let mib = 1; mib < 600; mib++) fs.appendFileSync(file, line.repeat(1024));
  for (const dropIn of [false, true]) {
    const seen = await child(t, async (name, asAmicus) => {
      let ticks = 0;
      const timer = setInterval(() => ticks++, 5);
      const dir = require('node:path').dirname(name);
      const { total } = asAmicus
        ? JSON.parse((await require('runcore/amicus').amicus_spend({}, '', { dir })).content[0].text)
        : await new (require('runcore').Ledger)(name).rollup();
      clearInterval(timer);
      return { tokens: total.tokens.input, ticks, kB: process.resourceUsage().maxRSS };
    }, file, dropIn).answer();
    assert.ok(seen.tokens === 1_843_200 && seen.ticks >= 3, JSON.stringify(seen));
    // Under Wine, the figure includes Wine itself.
    if (process.platform !== 'win32') assert.ok(seen.kB < 146_000, JSON.stringify(seen));
    t.diagnostic(JSON.stringify(seen));
  }
  const last = await new EventLog(file).read({ last: 10 });
  assert.deepEqual([last.events.length, last.skipped.count], [10, 0]);
});

test('thousands of groups come whole and in order, whatever their keys and counts', async () => {
  const models = ['\ud83e', 'é', '🧾', ...Array.from({ length: 2500 }, (_, index) => `model-${1000 + index}`)];
  const tokensOf = (index) => ({ input: 2 ** 31 + index, output: index, reasoning: 1, cacheRead: 2, cacheWrite: 3 });
  const expected = models.map((key, index) => (
    { key, amount: index < 3 ? 9 - index : 0.25 * (index % 3), tokens: tokensOf(index), calls: 1, unpricedCalls: 0 }
  ));
  const rows = expected.map(({ key, amount, tokens }) => ({ model: key, tokens, cost: { amount } }));
  const ledger = stored([{ op: 'leg' }, ...rows.toReversed()]);
  const none = { input: 0, output: 0, reasoning: 0, cacheRead: 0, cacheWrite: 0 };
  expected.sort((a, b) => b.amount - a.amount);
  expected.push({ key: null, amount: 0, tokens: none, calls: 1, unpricedCalls: 1 });
  assert.deepEqual((await ledger.rollup({ by: 'model' })).groups, expected);

  const listed = expected.map((group) => ({ ...group, key: [null, group.key] }));
  assert.deepEqual((await ledger.rollup({ by: ['tag', 'model'] })).groups, listed);
});
