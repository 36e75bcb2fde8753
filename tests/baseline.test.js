'use strict';
// The drop-ins against plain JavaScript references, on seeded random files and arguments.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const amicus = require('runcore/amicus');
const tumwater = require('runcore/tumwater');
const { scratch, lines, seeded, baseline, needsBaseline } = require('./support');

const NOW = Date.UTC(2026, 9, 26, 15);
const HOUR = 3_600_000;
const SEEDS = Number(process.env.RUNCORE_SEEDS ?? 60);
const ZONES = ['UTC', 'Europe/Berlin', 'America/Santiago', 'Asia/Kathmandu', 'Australia/Lord_Howe'];
const TEXTS = ['Fix the parser', ' two  spaces\n\there ', '日本語 🚀'.repeat(14), `${'x'.repeat(70)}🚀 more`, `${'y'.repeat(70)} z z`, 'cut \ud83e', 'İSTANBUL ΟΔΟΣ', '\u001b[31mred\u0085', ''];

function randomLog({ below, chance, pick }) {
  const odd = (usual) => (chance(0.03) ? pick(undefined, null, 5, '5', '', true, [1], { a: 1 }, -1.5, 1e21) : usual);
  const runs = {};
  let ts = NOW - below(200) * HOUR;
  const count = pick(5, 40, 400);
  const step = (NOW - ts) / count;
  return Array.from({ length: count }, () => {
    ts += chance(0.03) ? -below(step) : chance(0.2) ? 0 : below(2.5 * step);
    const source = pick('feature', 'feature', 'feature-2', 'ci', 'dry', 'harness');
    const commit = odd(pick('a', 'b', `c${below(9)}`));
    const event = { ts: chance(0.02) ? pick(String(ts), new Date(ts).toISOString(), undefined, null, 1e16) : ts, source: odd(source), ...pick(
      () => ({ type: pick('run_start', 'tick_start'), run: odd(runs[source] = chance(0.1) ? 1 : (runs[source] ?? 0) + 1), model: odd(pick('big', 'small', 'm\n2')) }),
      () => ({ type: 'merge_queued', commit, summary: chance(0.4) ? 'recovered leftover work from x' : odd('a change') }),
      () => ({ type: pick('merge_done', 'merge_failed', 'landed'), commit, result: odd(pick('changed', 'rejected', 'review_error', 'main_red', 'withdrawn')) }),
      () => ({ type: pick('run_end', 'tick_end'), [pick('run', 'tick')]: odd(runs[source]), result: odd(pick('queued', 'queued', 'no_change', 'error', 'refused', 'ok')),
        summary: odd(pick(undefined, ...TEXTS)), error: pick(undefined, ...TEXTS), tokens: odd(below(10 ** below(8))), costUsd: odd(below(4000) / 800), heldOnBranch: chance(0.05) || undefined,
        peakContextTokens: odd(pick(undefined, 0, below(10 ** below(8)))) }),
      () => ({ type: pick('wake', 'restart', 'claim', 'slot_wait'), loop: pick(undefined, 'telemetry'), drainedMs: 1, purpose: 'vet' }),
    )() };
    return chance(0.02) ? JSON.stringify(event).slice(0, below(40)) : event;
  });
}

function randomFlags({ chance, pick }) {
  const maybe = (p, ...flag) => (chance(p) ? flag : []);
  return [
    ...pick([], ['-n', pick('1', '3', '200', '0', '201', '--json')], ['--since', pick('1h', '2d', '7d', '1d12h', '8d', 'x', '--x')], ['--since', '5d', '--until', pick('1d', '90m', '6d')]),
    ...maybe(0.3, '--role', pick('feature', 'ci,dry', 'featur', '--by')), ...maybe(0.3, '--result', pick('merged', 'none,problems', 'nome')),
    ...maybe(0.2, '--model', pick('big', 'small,big')), ...maybe(0.3, '--grep', pick('PARSER', 'merged', 'i̇s', 'ος', '#1', '--json')),
    ...maybe(0.3, '--summary', ...maybe(0.5, '--by', pick('model', 'role', 'mode', '--role'))), ...maybe(0.3, '--json'),
  ];
}

/** What a command prints, and whether it ends the process. It must do all of that before it first yields. */
function printed(module, root, flags) {
  const saved = [process.stdout.write, process.stderr.write, process.exit];
  let text = '';
  process.stdout.write = process.stderr.write = (chunk) => { text += chunk; };
  process.exit = (code) => { text += `exit ${code}`; throw new Error('exit'); };
  module.cmdHistory(root, flags).catch(() => {});
  [process.stdout.write, process.stderr.write, process.exit] = saved;
  return text;
}

function resolveAll(module, events) {
  const { mergeQueuedByRunner, outcomeByRunner } = module.bucketMergeEvents(events);
  const claimTop = new Map();
  const verdicts = events.filter(({ result }) => result === 'queued').reverse()
    .map((end) => module.resolveQueuedResult(end, mergeQueuedByRunner, outcomeByRunner, claimTop, new Map([['feature#2', 5]]), 9));
  return [verdicts, [...claimTop]];
}

test('runcore/tumwater answers as the reference does', needsBaseline, (t) => {
  t.mock.method(Date, 'now', () => NOW);
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = seeded(seed), root = scratch(t), log = randomLog(random);
    process.env.TZ = random.pick(...ZONES);
    fs.mkdirSync(path.join(root, '.tumwater/log'), { recursive: true });
    for (const suffix of ['.2', '.1', '']) {
      const text = lines(log.splice(0, suffix ? random.below(log.length) : Infinity));
      if (text) fs.writeFileSync(path.join(root, `.tumwater/log/events.jsonl${suffix}`), random.chance(0.2) ? text.slice(0, -1) : text);
    }
    const same = (call) => assert.equal(JSON.stringify(call(tumwater)), JSON.stringify(call(baseline('tumwater'))), `seed ${seed}: ${call}`);
    const [limit, since] = [random.pick(1, 2.5, 20, Infinity), random.below(200) * HOUR];
    const events = tumwater.readEvents(root, Infinity), rows = tumwater.runRows(events, Infinity, null);
    same((m) => [m.readEventsTailWithEnd(root, limit), m.readWindowEvents(root, '2026-10-24'), m.readEventsSince(root, since)]);
    same((m) => [m.runRows(events, limit, null), m.readRunRows(root, limit, ['feature', 'ci']), m.readRunRowsSince(root, since, null, HOUR)]);
    same((m) => [m.summarizeRunRows(rows), m.renderModelSummary(m.summarizeRunRowsByModel(rows)), rows.map((row) => m.renderRow(row, m.widestWidths(rows)))]);
    same((m) => resolveAll(m, events));
    same((m) => m.eventLogState(root));
    same((m) => rows.map((row) => [m.runRowCells(row), m.runRowLine(row, (key, cell) => `${key}=${cell} `)]));
    same((m) => rows.map((row) => [m.runRowGrepHaystack(row), m.historyClass(row.result)]));
    same((m) => [m.runRowsMatchingGrep(rows, 'PARSER'), m.runRowsOnModels(rows, ['big'])]);
    const someEvents = () => events.slice(random.below(events.length)).filter(() => random.chance(0.9));
    for (const floorTs of [null, NOW - since]) {
      const own = someEvents();
      const join = { events: random.pick(events, someEvents()), floorTs };
      same((m) => [m.runRows(own, Infinity, null, join), m.runRows(own, limit, 'feature', join)]);
    }
    for (let i = 0; i < 12; i++) {
      const flags = randomFlags(random);
      assert.equal(printed(tumwater, root, flags), printed(baseline('tumwater'), root, flags), `seed ${seed}: ${flags.join(' ')}`);
    }
  }
});

test('runcore/amicus answers as the reference does', needsBaseline, (t) => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { below, chance, pick } = seeded(seed), dir = scratch(t);
    process.env.TZ = pick(...ZONES);
    const odd = (usual) => (chance(0.08) ? pick(undefined, null, 5, '5', '', true, [1], { a: 1 }, 'unknown', '(unattributed)', '\ud800', '__proto__') : usual);
    const time = () => new Date(NOW - below(200) * HOUR - below(1000)).toISOString();
    const row = () => ({
      ts: chance(0.05) ? pick(undefined, null, 5, '', 'never', 'é🚀é🚀é🚀🚀') : pick(time(), time().slice(0, 10), time().slice(0, 19), time().replace('Z', '+05:30')),
      model: odd(pick('a/big', 'a/big-2', '小')), waveId: odd(`w${below(5)}`), councilRunId: odd(pick(null, 'c1')), councilName: odd(pick(null, 'c1', 'budget')),
      project: odd(pick('/srv', 'C:\\src')), op: odd(pick('leg', 'start')), status: odd(pick('complete', 'complete', 'error', 'timeout')),
      tokens: odd({ input: odd(below(1e5)), output: odd(below(99) / 4), cacheRead: odd(-below(9)) }), cost: odd({ amount: odd(below(1e6) * 1e-7), source: odd(pick('reported', 'estimated')) }),
    });
    const rows = Array.from({ length: pick(0, 30, 1500) }, row);
    const framed = rows.map((value) => (chance(0.05) ? pick('\ufeff', '\u00a0', ' ', '{', '\0') + JSON.stringify(value) + pick('\r', '\u2003', '') : value));
    fs.writeFileSync(path.join(dir, 'spend-ledger.jsonl'), lines(framed).slice(0, pick(undefined, -1, -9)));
    const same = (call) => assert.equal(JSON.stringify(call(amicus)), JSON.stringify(call(baseline('amicus'))), `seed ${seed}: ${call}`);
    same((m) => [m.readSpendRows(dir), m.createEventTail(path.join(dir, 'spend-ledger.jsonl')).poll()]);
    same((m) => m.rollupWaveUsage(rows.map((usage, i) => (i % 7 ? { usage } : null))));
    const events = rows.slice(0, 30).map((fields) => ({ ...fields, event: odd(pick('wave-started', 'leg-terminal', 'run-terminal')), id: odd('w\n1'), models: odd(['a', null, [1, 2]]) }));
    same((m) => m.renderPlainLines(events, { status: 'running', legsTotal: 3, usage: rows[0] }));
    for (let i = 0; i < 10; i++) {
      const maybe = (...values) => (chance(0.25) ? pick(...values) : undefined);
      const input = {
        groupBy: pick(undefined, ...amicus.GROUP_DIMS, 'tag'), since: maybe('1d', ' 3D ', '0d', '1w', null), wave: maybe('w1', ''), council: maybe('c1', null),
        filterProject: maybe('.', 'C:\\src'), model: maybe('a/big', '\ud800'), op: maybe('leg'), failed: maybe(true, 0), rows: maybe(true),
      };
      same((m) => m.buildSpendResult(input, { dir, cwd: '/srv', now: () => NOW }));
    }
  }
});
