'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, History } = require('runcore');
const tumwater = require('runcore/tumwater');
const { scratch, lines, child, runcore } = require('../support');

const T = Date.UTC(2026, 9, 26, 12);
const start = (at, run, more) => ({ ts: T + at, source: 'qa', type: 'run_start', run, model: 'big', ...more });
const end = (at, run, result, more) => ({ ts: T + at, source: 'qa', type: 'run_end', run, result, ...more });
const pin = (at, commit, more) => ({ ts: T + at, source: 'qa', type: 'merge_queued', commit, ...more });
const outcome = (at, commit, result, more) => ({ ts: T + at, source: 'qa', type: result === 'changed' ? 'merge_done' : 'merge_failed', commit, result, ...more });
const padding = (at) => Array.from({ length: 300 }, () => ({ ts: T + at, type: 'wake', text: 'x'.repeat(1000) }));
const historyOf = (events) => History.fromBytes(Buffer.from(lines(events)));
const column = async (history, key, query) => (await history.rows(query)).rows.map((row) => row[key]);

function workload(t, ...flags) {
  const root = scratch(t);
  execFileSync(process.execPath, [path.join(__dirname, '..', 'workloads/tumwater-log.cjs'), root, ...flags]);
  return [root, path.join(root, '.tumwater/log/events.jsonl')];
}

test('a row holds data, and null for what is not known', async () => {
  const log = [{ type: 'run_end' }, start(0, 1), pin(5, 'c0de'), end(5, 1, 'queued', { summary: 'Fix  it', tokens: 10, costUsd: 0.5 }), outcome(9, 'c0de', 'changed')];
  const unknown = { ts: null, role: null, run: null, runId: null, model: null, result: null, class: 'problems', durationMs: null, tokens: null, costUsd: null, unpricedCalls: null, summary: null, error: null, commit: null };
  assert.deepEqual(await historyOf(log).rows(), {
    rows: [{ ...unknown, ts: T + 5, role: 'qa', run: 1, model: 'big', result: 'changed', class: 'changes', durationMs: 5, tokens: 10, costUsd: 0.5, summary: 'Fix  it', commit: 'c0de' }, unknown],
    covered: true,
    skipped: { count: 0, lines: [] },
  });
});

for (const flags of [[], ['--legacy']]) {
  test(`the general rows are tumwater's on its own log ${flags}`, async (t) => {
    const [root, file] = workload(t, '--mb', '1', ...flags);
    const facts = (row) => [row.ts, row.role, row.run, row.result, row.model, row.durationMs, row.tokens ?? 0, row.costUsd ?? 0];
    const history = new History(file), expected = tumwater.readRunRows(root, Infinity, null);
    assert.ok(expected.length > 500);
    assert.deepEqual((await history.rows()).rows.map(facts), expected.map(facts));
    assert.deepEqual((await history.rows({ last: 30, classes: ['problems'], roles: ['feature'] })).rows.map(facts),
      expected.filter((row) => row.role === 'feature' && tumwater.summarizeRunRows([row]).total.problems).slice(0, 30).map(facts));
    const { groups } = await history.summary({ by: 'role' });
    // The general sums are exact, and tumwater's are floating-point.
    const shared = ({ runs, changes, none, refused, problems, tokens, costUsd, lastChangeTs, durationMs }) => (
      { runs, changes, none, refused, problems, tokens, cost: costUsd.toFixed(9), lastChangeTs, durationMs });
    const { roles } = tumwater.summarizeRunRows(expected);
    assert.deepEqual(groups.map((group) => [group.key, shared(group)]), roles.map((group) => [group.role, shared(group)]));
  });
}

test('a window changes no duration or verdict', async () => {
  const history = historyOf([start(0, 1), pin(1, 'a'), ...padding(2), start(3, 2), end(4, 2, 'error'), ...padding(5), end(9e7, 1, 'queued'), outcome(2e8, 'a', 'rejected')]);
  const [row] = (await history.rows()).rows;
  assert.deepEqual([row.result, row.durationMs], ['rejected', 9e7]);
  for (const query of [{ last: 1 }, { since: T + 9e7 }, { since: new Date(T + 100), until: T + 1e8 }]) assert.deepEqual((await history.rows(query)).rows, [row]);
});

test('a clock that was set back for long hides no run from since', async () => {
  assert.deepEqual(await column(historyOf([end(0, 1, 'error'), ...padding(-9e9), end(1, 2, 'error')]), 'run', { since: T }), [2, 1]);
});

test('the last rows of a log with skipped runs and a waiting merge leave its start unread', async () => {
  const log = ['damaged', ...padding(0), start(1, 1), end(2, 1, 'error'), end(3, 2, 'skipped'), start(4, 3), pin(5, 'a'), end(5, 3, 'queued')];
  assert.equal((await historyOf(log).rows({ last: 2 })).skipped.count, 0);
  assert.equal((await historyOf(log).rows()).skipped.count, 1);
});

test('run ids keep overlapping runs of one role apart, even on one commit', async () => {
  const [a, b] = [{ runId: 'a' }, { runId: 'b' }];
  const history = historyOf([start(0, 1, a), start(1, 1, b), pin(5, 'c', a), pin(5, 'c', b), end(5, 1, 'queued', a), end(6, 1, 'queued', b), outcome(7, 'c', 'rejected', b), outcome(8, 'c', 'changed', a)]);
  assert.deepEqual((await history.rows()).rows.map((row) => [row.runId, row.result, row.durationMs]), [['b', 'rejected', 5], ['a', 'changed', 5]]);
});

test('an outcome with no run id still reaches a pin that has one', async () => {
  assert.deepEqual(await column(historyOf([pin(1, 'c', { runId: 'a' }), end(1, 1, 'queued', { runId: 'a' }), outcome(2, 'c', 'changed')]), 'result'), ['changed']);
});

test('days are cut in the zone that is asked for', async () => {
  const history = historyOf([end(0, 1, 'error'), end(11 * 3_600_000, 2, 'error')]);
  const days = async (timeZone) => (await history.summary({ by: 'day', timeZone })).groups.map(({ key, runs }) => [key, runs]);
  assert.deepEqual(await days('UTC'), [['2026-10-26', 2]]);
  assert.deepEqual(await days('Asia/Tokyo'), [['2026-10-26', 1], ['2026-10-27', 1]]);
  assert.deepEqual(await column(history, 'run', { since: '2026-10-27', timeZone: 'Asia/Tokyo' }), [2]);
});

test('durations and today count back from the present', async (t) => {
  t.mock.method(Date, 'now', () => T + 3_600_000);
  const history = historyOf([end(-2 * 86_400_000, 1, 'error'), end(-3_600_000, 2, 'error'), end(0, 3, 'error')]);
  assert.deepEqual(await column(history, 'run', { since: '1h30m' }), [3]);
  assert.deepEqual(await column(history, 'run', { since: 'today', until: '1h', timeZone: 'UTC' }), [2]);
  assert.deepEqual([(await history.rows({ since: '1d' })).covered, (await history.rows({ since: '30d' })).covered], [true, false]);
});

test('grep searches the whole summary, whatever its case', async () => {
  const history = historyOf([end(0, 1, 'error', { summary: `${'x'.repeat(200)} ÜBER` }), end(1, 2, 'no_change')]);
  assert.deepEqual(await column(history, 'run', { grep: 'über', last: 1 }), [1]);
  assert.deepEqual(await column(history, 'run', { grep: 'no change' }), [2]);
});

test('half an emoji comes back as the same code unit', async () => {
  const [row] = (await historyOf([end(0, 1, 'no_change', { summary: 'ok \ud83e', costUsd: 0.25 })]).rows()).rows;
  assert.deepEqual([row.summary, row.costUsd], ['ok \ud83e', 0.25]);
});

test('counts and times of the wrong type are reported', async () => {
  const { rows, skipped } = await historyOf([end(0, 1, 'error', { ts: 'noon', tokens: '12', costUsd: '0,5' })]).rows();
  assert.deepEqual([rows[0].ts, rows[0].tokens, rows[0].costUsd], [null, null, null]);
  assert.deepEqual(skipped.lines.map(({ reason }) => reason.split(' ')[0]), ['ts', 'tokens', 'costUsd']);
});

test("a harness's own words are not taken for tumwater's old ones", async () => {
  const history = historyOf([{ ts: 1, loop: 'dry', type: 'tick_end', tick: 4 }, { ts: 2, source: 'telemetry', type: 'run_end', loop: 'outer' }]);
  assert.deepEqual((await history.rows()).rows.map(({ role, run }) => [role, run]), [['telemetry', null], ['dedupe', 4]]);
});

test('a wrong argument or an unreadable path is named', async (t) => {
  const history = historyOf([]);
  for (const [query, message] of [
    [{ last: -1 }, /last/], [{ last: NaN }, /last/], [{ lst: 1 }, /lst/], [{ since: 'soon' }, /since.*soon/], [{ until: '2026-02-30' }, /until/], [{ since: new Date(NaN) }, /since/],
    [{ roles: 'qa' }, /roles/], [{ classes: ['problem'] }, /classes.*did you mean problems/], [{ timeZone: 'Berlin' }, /Europe\/Berlin/], [7, /query/],
  ]) await assert.rejects(history.rows(query), { code: 'invalid-argument', message });
  await assert.rejects(history.summary({ by: 'week' }), { message: /role, model, day/ });
  assert.throws(() => new History(), { code: 'invalid-argument', message: /logFile/ });
  const folder = scratch(t);
  await assert.rejects(new History(folder).rows(), (error) => error.code === 'io' && error.path === folder && error.cause.code === 'EISDIR');
  assert.deepEqual((await new History(path.join(folder, 'none/events.jsonl')).rows()).rows, []);
  assert.deepEqual(fs.readdirSync(folder), []);
});

test('follow gives each run as it ends, across rotations', async (t) => {
  const file = path.join(scratch(t), 'events.jsonl'), log = new EventLog(file, { rotate: { bytes: 150 } });
  [start(0, 1), end(1, 1, 'error'), start(2, 2)].forEach((event) => log.append(event));
  const stop = new AbortController();
  const [live, withPast] = [{ classes: ['problems'] }, { last: 5 }].map((query) => new History(file).follow({ ...query, signal: stop.signal }));
  [end(7, 2, 'error'), end(8, 3, 'no_change'), start(9, 4), end(10, 4, 'error')].forEach((event) => log.append(event));
  const next = async (rows) => (await rows.next()).value;
  assert.deepEqual([(await next(live)).durationMs, (await next(live)).run], [5, 4]);
  for (const run of [1, 2, 3, 4]) assert.equal((await next(withPast)).run, run);
  const waiting = live.next();
  stop.abort();
  assert.equal((await waiting).done, true);
});

const measurable = { skip: process.platform === 'win32' && 'the bound is for an optimised addon, which Wine does not get' };

test('a week of a 16 MiB log is summarised in under 40 MB more than an idle process takes', measurable, async (t) => {
  const [, file] = workload(t, '--mb', '16');
  const idle = await child(t, () => process.resourceUsage().maxRSS).answer();
  const [runs, peak] = await child(t, async (log) => {
    const { total } = await new (require('runcore').History)(log).summary({ since: '7d' });
    return [total.runs, process.resourceUsage().maxRSS];
  }, file).answer();
  assert.ok(runs > 10_000 && peak - idle < 40_000, `${runs} runs took ${peak - idle} kB`);
});

test('a start and an end pair when `source#run` is the same text, whatever the types', async () => {
  const names = [
    ['qa', 7], ['qa', '7'], ['qa', '07'], ['qa', [7]], ['qa', 0], ['qa', '-0'], ['qa', 1e21], ['qa', '1e+21'], ['qa', ''], ['qa', undefined],
    ['qa', 'undefined'], ['qa', 'NaN'], ['qa', '1#7'], ['qa#1', 7], ['qa#1', 'x'], ['qa', '1#x'], [5, 7], ['5', 7], [undefined, 7],
  ];
  for (const [source, run] of names) {
    for (const [otherSource, otherRun] of names) {
      const [duration] = await column(historyOf([start(0, run, { source }), end(5, otherRun, 'error', { source: otherSource })]), 'durationMs');
      assert.equal(duration, `${source}#${run}` === `${otherSource}#${otherRun}` ? 5 : null, JSON.stringify([source, run, otherSource, otherRun]));
    }
  }
});

test('every run of a long chain of retries gets its verdict', async () => {
  const retry = { summary: 'recovered leftover work from qa' };
  const attempt = (n, result, ends) => [pin(10 * n, `c${n}`, n > 0 && retry), ...(ends ? [end(10 * n, n, 'queued')] : []), outcome(10 * n + 5, `c${n}`, result)];
  const chain = (ends) => historyOf(Array.from({ length: 12 }, (_, n) => attempt(n, n < 11 ? 'main_red' : 'changed', ends(n))).flat());
  assert.deepEqual(await column(chain(() => true), 'result'), [...Array(11).fill('main_red'), 'changed']);
  assert.deepEqual(await column(chain((n) => n === 0), 'result'), ['changed']);
});

test('numbers of any size come through, beside those that are not known', async () => {
  for (const tokens of [-(2 ** 31), 2 ** 31 - 1, 2 ** 31, -1, 0.5, -1e300]) {
    const log = [end(0, undefined, 'error'), start(1, tokens), end(2, tokens, 'error', { tokens }), end(3, undefined, 'error')];
    const { rows } = await historyOf(log).rows();
    assert.deepEqual(rows.map((row) => [row.run, row.tokens, row.durationMs]), [[null, null, null], [tokens, tokens, 1], [null, null, null]]);
    assert.deepEqual(tumwater.runRows(log, 3, null).map((row) => [row.run, row.tokens, row.durationMs]), [[0, 0, null], [tokens, tokens, 1], [0, 0, null]]);
  }
});

test('an id is not taken for a `source#run` that it spells', async () => {
  assert.deepEqual(await column(historyOf([start(0, 1, { runId: 'qa#1' }), end(5, 1, 'error', { runId: 'other' })]), 'durationMs'), [null]);
});

test("tumwater sums whatever durations a caller's rows have, and buckets any iterable", () => {
  for (const durationMs of [-Infinity, NaN, 0]) {
    const [row] = tumwater.runRows([end(0, 1, 'error')], 1, null);
    assert.equal(tumwater.summarizeRunRows([{ ...row, durationMs }]).total.durationMs, durationMs);
  }
  assert.equal(tumwater.bucketMergeEvents(new Set([pin(0, 'c')])).mergeQueuedByRunner.size, 1);
});

test("other harnesses' words for success are no problem, although they are for tumwater", async () => {
  const results = ['ok', 'Success', 'completed', 'cancelled', 'timed_out', 'over_budget', 'exploded'];
  const history = historyOf(results.map((result, run) => end(run, run, result)).reverse());
  assert.deepEqual(await column(history, 'class'), ['none', 'none', 'none', 'none', 'problems', 'problems', 'problems']);
  assert.equal(tumwater.historyClass('ok'), 'problems');
});

test('grep searches fields, and not the words of a table', async () => {
  const history = historyOf([
    start(0, 1),
    end(1, 1, 'error', { tokens: 500, costUsd: 1, error: 'no disk' }),
    end(2, 2, 'no_change', { tokens: 500, source: 'ci', runId: 'f00d', summary: 'Count tokens' }),
  ]);
  const expected = { tok: [2], $1: [], 2026: [], BIG: [1], disk: [1], 'ci#2': [2], f00d: [2], no_change: [2] };
  for (const [grep, runs] of Object.entries(expected)) assert.deepEqual(await column(history, 'run', { grep }), runs, grep);
});

test('a summary has exact sums, unpriced calls, and its changes as merged or pending', async () => {
  const dimes = Array.from({ length: 8 }, (_, run) => end(run, run, 'no_change', { costUsd: 0.1, unpricedCalls: 1 }));
  const history = historyOf([
    ...dimes,
    pin(10, 'a'),
    end(10, 10, 'queued', { costUsd: 0.1 }),
    outcome(11, 'a', 'changed'),
    pin(12, 'b'),
    end(12, 12, 'queued', { costUsd: 0.1, unpricedCalls: 2 }),
  ]);
  assert.deepEqual((await history.summary()).total, {
    runs: 10, changes: 2, merged: 1, pending: 1, none: 8, refused: 0, problems: 0,
    tokens: 0, costUsd: 1, unpricedCalls: 10, lastChangeTs: T + 12, durationMs: null,
  });
  assert.deepEqual(await column(history, 'unpricedCalls', { last: 3 }), [2, null, 1]);
});

test('tokens that are no count are reported, and left out of sums', async () => {
  const { total, skipped } = await historyOf([3, -1, 0.5].map((tokens) => end(0, 1, 'error', { tokens }))).summary();
  assert.equal(total.tokens, 3);
  assert.deepEqual(skipped.lines.map(({ reason }) => reason), ['tokens is not a count', 'tokens is not a count']);
});

test('runs are grouped by host, month and stage, and by a list', async () => {
  const week = 7 * 86_400_000;
  const history = historyOf([
    start(0, 1, { host: 'a' }),
    end(1, 1, 'error', { stage: 'test', host: 'the one that found it dead' }),
    start(week, 2, { host: 'a' }),
    end(week, 2, 'error', { stage: 'edit' }),
    end(week, 3, 'error', { stage: 'edit' }),
  ]);
  const groups = async (by) => (await history.summary({ by, timeZone: 'UTC' })).groups.map(({ key, runs }) => [key, runs]);
  assert.deepEqual(await groups('host'), [['a', 2], [null, 1]]);
  assert.deepEqual(await groups('month'), [['2026-10', 1], ['2026-11', 2]]);
  assert.deepEqual(await groups(['stage']), [[['edit'], 2], [['test'], 1]]);
  assert.deepEqual(await groups(['month', 'host']), [[['2026-10', 'a'], 1], [['2026-11', 'a'], 1], [['2026-11', null], 1]]);
  await assert.rejects(history.summary({ by: [] }), { code: 'invalid-argument', message: /by/ });
  await assert.rejects(history.summary({ by: ['role', 'week'] }), { code: 'invalid-argument', message: /by.*week/ });
});

test("a follower's skipped is that of its last poll, and does not wait for the next", async (t) => {
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, lines(['damaged', end(0, 1, 'error')]));
  const rows = new History(file).follow({ since: T });
  const first = rows.next();
  assert.deepEqual(rows.skipped, { count: 0, lines: [] });
  await first;
  assert.equal(rows.skipped.count, 1);
  await rows.return();
});

const countsReads = { skip: process.platform !== 'linux' && 'only Linux says how much a process has read' };

async function countReads(question, file) {
  const api = require('runcore');
  const readSoFar = () => Number(/rchar: (\d+)/.exec(require('node:fs').readFileSync('/proc/self/io', 'utf8'))[1]);
  const before = readSoFar();
  await question(api, file);
  return readSoFar() - before;
}

/** How many bytes a new process reads for a question about a log. */
const bytesRead = (t, file, question) => child(t, `(file) => (${countReads})(${question}, file)`, file).answer();

/** A log of 2.5 MB or so: a run every hour, which ends in a merge if it has an id. */
function longLog(t, hasIds) {
  const run = (number) => {
    const at = (number - 2000) * 3_600_000;
    const id = hasIds ? { runId: `run-${number}` } : {};
    const texts = { ...id, summary: 'x'.repeat(500) };
    return [start(at, number, id), pin(at, number, texts), end(at, number, 'queued', texts), outcome(at, number, 'changed', id)];
  };
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, lines(Array.from({ length: 2000 }, (_, number) => run(number)).flat()));
  assert.equal(runcore(['index', file]).status, 0);
  return [file, fs.statSync(file).size];
}

test('with a side index, a question reads a small part of the log', countsReads, async (t) => {
  const [log, size] = longLog(t, true);
  for (const question of [
    ({ History }, file) => new History(file).rows({ since: '2026-09-01', until: '2026-09-02' }),
    ({ History }, file) => new History(file).summary({ since: '2026-08-10T10:00Z', by: ['role', 'month'] }),
    ({ EventLog }, file) => new EventLog(file).read({ since: '2026-09-01', until: '2026-09-02' }),
    ({ EventLog }, file) => new EventLog(file).read({ runId: 'run-7' }),
  ]) {
    const bytes = await bytesRead(t, log, question);
    assert.ok(bytes < size / 5, `${bytes} of ${size} bytes for ${question}`);
  }
});

test('with a side index, the last day of a log with no run ids reads only its end', countsReads, async (t) => {
  const [log, size] = longLog(t, false);
  const bytes = await bytesRead(t, log, ({ History }, file) => new History(file).rows({ since: '2026-10-25' }));
  assert.ok(bytes < size / 5, `${bytes} of ${size} bytes`);
});

test('following a log with no starts does not read it again for each row', countsReads, async (t) => {
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, lines(Array.from({ length: 2000 }, (_, run) => end(run, run, 'error', { error: 'x'.repeat(500) }))));
  const bytes = await bytesRead(t, file, async ({ EventLog, History }, log) => {
    const rows = new History(log).follow();
    for (let run = 2000; run < 2050; run++) new EventLog(log).append({ source: 'qa', type: 'run_end', run });
    for (let left = 50; left > 0; left--) await rows.next();
    await rows.return();
  });
  assert.ok(bytes < 3 * fs.statSync(file).size, `${bytes} bytes`);
});

test("a key of tumwater's join that is not known is refused", () => {
  assert.throws(() => tumwater.runRows([], 1, null, { events: [], floor: 5 }), { name: 'TypeError', message: /"floor"/ });
});

test("thousands of groups come whole, in JavaScript's order of their keys", async () => {
  const roles = ['\uff21', '🧾', 'é', 'e', 'ea', ...Array.from({ length: 2500 }, (_, index) => `role-${index}`)];
  const eventsOf = (source) => [start(0, 1, { source }), end(1.5, 1, 'changed', { source, tokens: 2 ** 32, costUsd: 0.5 })];
  const history = historyOf(roles.flatMap(eventsOf));
  const tally = {
    runs: 1, changes: 1, merged: 1, pending: 0, none: 0, refused: 0, problems: 0,
    tokens: 2 ** 32, costUsd: 0.5, unpricedCalls: 0, lastChangeTs: T + 1.5, durationMs: 1.5,
  };
  roles.sort();
  assert.deepEqual((await history.summary({ by: 'role' })).groups, roles.map((key) => ({ key, ...tally })));
  const listed = roles.map((role) => ({ key: [null, role], ...tally }));
  assert.deepEqual((await history.summary({ by: ['host', 'role'] })).groups, listed);
});
