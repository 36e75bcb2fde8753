'use strict';
// `history`, `spend` and `follow`.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { EventLog, History, Ledger, Recorder } = require('runcore');
const { ROOT, scratch, lines, until } = require('../support');
const { SAMPLE, commandTest, recordsOf, rowsOf } = require('./support.js');

const NOON = Date.UTC(2026, 2, 10, 12);
const DAY = 86_400_000;

function ledgerOf(t, rows) {
  const file = path.join(scratch(t), 'costs.jsonl');
  const ledger = new Ledger(file);
  rows.forEach((row) => ledger.append(row));
  return file;
}

commandTest('history shows the id, the role as it is, and an error before a summary', (t, runcore) => {
  const home = scratch(t);
  const end = { type: 'run_end', tokens: 12_345, costUsd: 0.5 };
  fs.writeFileSync(path.join(home, 'events.jsonl'), lines([
    { ...end, ts: NOON, source: 'ci', run: 1, result: 'error', summary: 'Fix it', error: 'boom', runId: 'aaaaaaaa-1' },
    { ...end, ts: NOON, source: 'feature-2', run: 12, result: 'no_change', runId: 'bbbbbbbb-2', unpricedCalls: 3 },
  ]));
  assert.equal(runcore(['history', home, '--tz', 'Asia/Tokyo']).stdout, lines([
    'time                 id        role       run  result     took  tokens   cost  unpriced  detail',
    '2026-03-10 21:00:00  bbbbbbbb  feature-2  #12  no change     —   12.3k  $0.50         3',
    '2026-03-10 21:00:00  aaaaaaaa  ci         #1   error         —   12.3k  $0.50            boom · Fix it',
  ]));
  const [ci, feature, total] = rowsOf(runcore(['history', home, '--summary']));
  assert.match(ci, /^ci +1 +0 +0 +0 +1 /);
  assert.match(feature, /^feature-2 +1 +0 +1 .* \$0\.50 +3 /);
  assert.match(total, /^total +2 .* \$1\.00 +3 /);
  assert.equal(runcore(['history', home, '--grep', '--watch']).stdout, 'no runs match\n');
});

commandTest('history tells a run whose owner died from one that its owner ended as interrupted', (t, runcore) => {
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, lines(['aborted', 'interrupted'].map((result) => ({ ts: NOON, type: 'run_end', result }))));
  assert.deepEqual(runcore(['history', file]).stdout.match(/aborted|interrupted/g), ['interrupted', 'aborted']);
});

commandTest("history finds a tumwater project's log, has no caps, and counts what it skipped", (t, runcore) => {
  const root = scratch(t);
  const file = path.join(root, '.tumwater/log/events.jsonl');
  const generator = path.join(ROOT, 'tests/workloads/tumwater-log.cjs');
  execFileSync(process.execPath, [generator, root, '--mb', '1', '--days', '30']);
  fs.appendFileSync(file, 'damaged\n{"ts":\n');
  for (const place of [root, path.dirname(file), file]) {
    assert.equal(rowsOf(runcore(['history', place, '-n', '500'])).length, 500);
  }
  const result = runcore(['history', root, '--since', '20d']);
  assert.equal(result.status, 0);
  assert.ok(rowsOf(result).length > 400);
  assert.match(result.stderr, /^runcore: skipped 2 damaged lines/);
});

commandTest('PATH defaults to RUNCORE_HOME, and then to the current folder', (t, runcore) => {
  const expected = runcore(['history', SAMPLE]).stdout;
  assert.equal(runcore(['history'], { cwd: scratch(t), env: { RUNCORE_HOME: SAMPLE } }).stdout, expected);
  assert.equal(runcore(['history'], { cwd: SAMPLE }).stdout, expected);
  assert.equal(runcore(['history', SAMPLE], { env: { RUNCORE_HOME: scratch(t) } }).stdout, expected);
});

commandTest("--json is the library's answer as it is", async (t, runcore) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: 'qa' });
  run.spend({ model: 'm', cost: 1, tag: 'x' });
  await run.end({ state: 'failed', error: 'half of an emoji, "{}" and [\\]: \ud83e' });
  await (await recorder.begin({ role: 'feature' })).end({ state: 'succeeded', commit: 'c0ffee' });
  const query = { by: 'tag', where: { failed: true }, budget: 5, timeZone: 'UTC' };
  for (const [args, answer] of [
    [['history'], await new History(path.join(home, 'events.jsonl')).rows({ last: 20 })],
    [['history', '--summary'], await recorder.history.summary({ by: 'role' })],
    [['spend', '--by', 'tag', '--failed', '--budget', '5'], await recorder.ledger.rollup(query)],
    [['runs'], await recorder.registry.list()],
    [['show', run.id], await recorder.describe(run.id)],
    [['merges'], await recorder.pendingMerges()],
    [['wait', run.id], await recorder.registry.wait(run.id)],
    [['cancel', run.id], 'already-ended'],
  ]) {
    const { stdout } = runcore([...args, '--json'], { cwd: home });
    assert.deepEqual(JSON.parse(stdout), answer);
    assert.equal(stdout, `${JSON.stringify(JSON.parse(stdout), null, 2)}\n`);
  }
  await recorder.close();
});

commandTest('spend shows shares, and what is wasted or unpriced', (t, runcore) => {
  const file = ledgerOf(t, [
    { model: 'a', cost: 3, tokens: { input: 20_000 } }, { model: 'b', cost: 1, status: 'error' }, { model: 'c' },
  ]);
  assert.equal(runcore(['spend', file, '--budget', '3']).stdout, lines([
    'model   calls  unpriced  tokens   cost   share',
    'a           1         0   20.0k  $3.00   75.0%  ███████████████░░░░░',
    'b           1         0       0  $1.00   25.0%  █████░░░░░░░░░░░░░░░',
    'c           1         1       0      ?       —',
    'total       3         1   20.0k  $4.00  100.0%  ████████████████████',
    'wasted      1         0       0  $1.00   25.0%  █████░░░░░░░░░░░░░░░',
    '$1.00 over a budget of $3.00',
  ]));
  assert.match(runcore(['spend', file, '--budget', '5']).stdout, /\$1\.00 left of .*, not counting 1 unpriced call\n$/);
});

commandTest('spend exits with 1 only when it is over its budget, in every format', (t, runcore) => {
  const file = ledgerOf(t, Array(10).fill({ model: 'a', cost: 0.1 }));
  for (const format of [[], ['--json'], ['--csv']]) {
    const status = (budget) => runcore(['spend', file, '--budget', budget, ...format]).status;
    assert.deepEqual(['0.99', '1', '2'].map(status), [1, 0, 0]);
  }
});

commandTest('spend by day shows the days with no spend, up to the ends of its window', (t, runcore) => {
  const file = ledgerOf(t, [{ ts: NOON, cost: 1 }, { ts: NOON + 2 * DAY, cost: 2 }]);
  assert.match(rowsOf(runcore(['spend', file, '--by', 'day']))[1], /^2026-03-11 +0 .* no spend$/);
  const window = ['--since', '2026-03-09', '--until', '2026-03-14'];
  const days = recordsOf(runcore(['spend', file, '--by', 'day', ...window, '--csv']));
  assert.deepEqual(days.map(({ day, cost_usd: cost }) => `${day} ${cost}`), [
    '2026-03-09 0', '2026-03-10 1', '2026-03-11 0', '2026-03-12 2', '2026-03-13 0',
  ]);
  const stray = ledgerOf(t, [{ ts: 5000, cost: 1 }, { ts: NOON, cost: 1 }]);
  assert.equal(recordsOf(runcore(['spend', stray, '--by', 'day', '--csv'])).length, 2);
});

commandTest('spend and the summary group by several keys, and spend lists single calls', (t, runcore) => {
  const csv = (...args) => recordsOf(runcore([...args, SAMPLE, '--csv']));
  const groups = csv('spend', '--by', 'role,stage', '--role', 'bugfix');
  assert.deepEqual(groups.map(({ role, stage }) => `${role} ${stage}`), ['bugfix edit', 'bugfix reproduce']);
  const summary = csv('history', '--summary', '--by', 'role,model', '--role', 'bugfix');
  assert.deepEqual(summary.map(({ model, runs }) => `${model} ${runs}`), ['medium 6', 'small 2']);
  const calls = csv('spend', '--calls', '--run', 'feature#42', '--stage', 'review');
  assert.deepEqual(calls.map(({ role, cost_usd: cost }) => `${role} ${cost}`), ['qa 0.016', 'qa 0.024']);
});

commandTest('a new Recorder has no runs and no calls, and --run takes the start of an id', async (t, runcore) => {
  const project = scratch(t);
  const recorder = await Recorder.open(path.join(project, '.tumwater/log'));
  const said = ['history', 'spend', 'runs', 'merges'].map((command) => runcore([command, project]).stdout);
  assert.deepEqual(said, ['no runs yet\n', 'no calls\n', 'no runs\n', 'no pending merges\n']);
  assert.match(runcore(['spend', project, '--budget', '5']).stdout, /\$5\.00 left/);
  const parent = await recorder.begin({ role: 'lead' });
  const run = await recorder.begin({ role: 'qa', parentRunId: parent.id });
  run.spend({ tokens: { input: 1 }, cost: 2 });
  for (const { id } of [parent, run]) {
    assert.equal(runcore.json(['spend', project, '--run', id.slice(0, 8)]).total.amount, 2);
  }
  await recorder.close();
});

for (const line of ['follow', 'follow --json', 'history -f', 'history -f --json', 'history -f --csv']) {
  commandTest(`${line} prints what arrives, and ends quietly on Ctrl-C`, async (t, runcore) => {
    const home = scratch(t);
    const log = new EventLog(path.join(home, 'events.jsonl'), { rotate: { bytes: 10 } });
    const end = (summary) => log.append({ source: 'qa', type: 'run_end', result: 'error', summary });
    end('earlier');
    const command = runcore.start([...line.split(' '), home]);
    await until(() => command.seen.stdout.includes('earlier'));
    end('later');
    await until(() => command.seen.stdout.includes('later'));
    command.kill('SIGINT');
    await command.closed;
    assert.deepEqual(command.seen.stdout.match(/earlier|later/g), ['earlier', 'later']);
    assert.equal(command.seen.stderr, '');
  });
}
