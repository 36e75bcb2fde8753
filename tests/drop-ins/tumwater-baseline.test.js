'use strict';
// tumwater's drop-in against a plain JavaScript reference, on seeded random files and arguments.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tumwater = require('runcore/tumwater');
const { scratch, lines, seeded, baseline, needsBaseline } = require('../support');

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
