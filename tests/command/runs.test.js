'use strict';
// `runs`, `wait`, `cancel`, `show` and `merges`.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Recorder, Registry } = require('runcore');
const { scratch, child, until } = require('../support');
const { commandTest, inTerminal, recordsOf, rowsOf } = require('./support.js');

commandTest('runs shows stages, owners, and children under their parent', async (t, runcore) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const parent = await registry.begin('session');
  await child(t, async (folder) => (await new (require('runcore').Registry)(folder).begin('lost')).id, home).answer();
  await (await registry.begin('step', { parentRunId: parent.id })).stage('edit', { done: 1, total: 2 });
  const [lost, session, step] = rowsOf(runcore(['runs', home]));
  assert.match(lost, /lost +failed .*no live owner/);
  assert.match(session, new RegExp(`^${parent.id.slice(0, 8)} +session +running +alive +\\d+s`));
  assert.match(step, /^└ \w{8} +step +running +edit +█████░░░░░ 1\/2 +alive/);
  await registry.close();
});

commandTest("runs lists two runs that are each other's parent", (t, runcore) => {
  const file = path.join(scratch(t), 'old.json');
  const row = (id, parentRunId) => ({ id, kind: 'k', state: 'failed', startedAt: 1, parentRunId });
  fs.writeFileSync(file, JSON.stringify({ runs: [row('a', 'b'), row('b', 'a')] }));
  assert.equal(rowsOf(runcore(['runs', file])).length, 2);
});

commandTest("runs shows a run's number and cost, and that it is overdue", async (t, runcore) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: 'qa', timeoutMs: 1 });
  run.spend({ cost: 1.25 });
  run.spend({ model: 'unheard-of', tokens: { input: 1 } });
  await until(() => run.signal.aborted);
  assert.match(rowsOf(runcore(['runs', home]))[0], / qa +#1 +running, overdue .* \$1\.25 +1\b/);
  const [record] = recordsOf(runcore(['runs', home, '--csv']));
  const expected = { id: run.id, run: '1', state: 'running', overdue: 'true', cost_usd: '1.25', unpriced_calls: '1' };
  assert.deepEqual(record, { ...record, ...expected });
  await recorder.close();
});

commandTest('runs --stuck exits with 1 only while a run is idle for that long', async (t, runcore) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('slow');
  await until(async () => (await registry.find(run.id)).idleMs > 1);
  const stuck = runcore(['runs', home, '--stuck', '1ms']);
  assert.equal(stuck.status, 1);
  assert.match(stuck.stdout, /slow +running/);
  assert.equal(runcore(['runs', home, '--stuck', '1h']).status, 0);
  await run.settle({ state: 'succeeded' });
  const { status, stdout } = runcore(['runs', home, '--stuck', '1ms']);
  assert.deepEqual([status, stdout], [0, 'no stuck runs\n']);
  await registry.close();
});

commandTest('runs -f prints a run again each time that it changes', async (t, runcore) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('k');
  const { seen } = runcore.start(['runs', '-f', '--json', home]);
  await until(() => seen.stdout.includes('running'));
  await run.stage('edit');
  await until(() => seen.stdout.includes('edit'));
  await run.settle({ state: 'succeeded' });
  await until(() => seen.stdout.includes('succeeded'));
  const rows = seen.stdout.trim().split('\n').map((line) => JSON.parse(line));
  assert.deepEqual(rows.map(({ state }) => state), ['running', 'running', 'succeeded']);
  await registry.close();
});

commandTest('runs -f redraws a terminal', inTerminal, async (t, runcore) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('k');
  const terminal = runcore.startInTerminal('stty rows 24 cols 100; exec runcore runs -f', { cwd: home });
  await until(() => terminal.seen.stdout.includes('running'));
  await run.settle({ state: 'succeeded' });
  await until(() => terminal.seen.stdout.includes('succeeded'));
  terminal.stdin.write('\x03');
  await terminal.closed;
  assert.doesNotMatch(terminal.seen.stdout.split('\x1b[H').at(-1), /running/);
  await registry.close();
});

commandTest('wait tells success, failure and timeout apart, and cancel reaches the owner', async (t, runcore) => {
  const home = scratch(t);
  const registry = new Registry(home, { maxRecords: 1000 });
  await Promise.all(Array.from({ length: 60 }, async () => (await registry.begin('k')).settle({ state: 'succeeded' })));
  const [done] = await registry.list();
  const run = await registry.begin('k');
  const start = run.id.slice(0, 8);
  await registry.find(run.id);
  assert.deepEqual([done.id, start].map((id) => runcore(['wait', id, home, '--timeout', '50ms']).status), [0, 124]);
  assert.equal(runcore(['cancel', start, home]).status, 0);
  assert.equal((await registry.list()).length, 61);
  await until(() => run.signal.aborted);

  const waiting = runcore.start(['wait', start, home]);
  await run.settle({ state: 'cancelled' });
  assert.equal((await waiting.closed)[0], 1);
  assert.equal(waiting.seen.stdout, `${run.id} cancelled\n`);
  const initials = (await registry.list()).map(({ id }) => id[0]);
  const crowded = initials.find((initial, index) => initials.indexOf(initial) < index);
  assert.match(runcore(['cancel', crowded, home]).stderr, /ambiguous/);
  await registry.close();
});

commandTest('wait finds in the log that a run succeeded before its owner died', async (t, runcore) => {
  const home = scratch(t);
  const id = await child(t, async (folder) => {
    const recorder = await require('runcore').Recorder.open(folder);
    const run = await recorder.begin({ role: 'qa' });
    recorder.log.append({ source: 'qa', type: 'run_end', run: 1, result: 'no_change', runId: run.id });
    return run.id;
  }, home).answer();
  const index = path.join(home, 'runs.json');
  const unsettled = fs.readFileSync(index);
  fs.writeFileSync(path.join(home, 'old.json'), unsettled);
  assert.equal(runcore(['wait', id, path.join(home, 'old.json')]).status, 1);
  assert.deepEqual(fs.readFileSync(index), unsettled);
  assert.equal(runcore(['wait', id, home]).stdout, `${id} succeeded\n`);
});

commandTest('show explains a run that has left the index, and writes nothing', async (t, runcore) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home, { maxRecords: 1 });
  const run = await recorder.begin({ role: 'feature', budgetUsd: 10, meta: { ticket: 7 } });
  await run.stage('edit');
  run.spend({ cost: 2 });
  const review = await recorder.begin({ role: 'qa', parentRunId: run.id });
  review.spend({ cost: 1 });
  await review.end({ state: 'failed', error: 'no reviewer' });
  await run.end({ state: 'failed', summary: 'Add a flag', error: 'first line\nsecond line' });
  await (await recorder.begin({ role: 'feature' })).end({ state: 'succeeded' });
  await recorder.close();

  const changes = () => ['.', ...fs.readdirSync(home)].map((name) => fs.statSync(path.join(home, name)).mtimeMs);
  const before = changes();
  const { stdout } = runcore(['show', 'feature#1', home]);
  for (const line of [
    /^run +feature #1$/m, /^error +first line\n +second line$/m, /^summary +Add a flag$/m, /^cost +\$2\.00 for 1 call/m,
    /^tree +\$3\.00/m, /^budget +\$7\.00 left/m, /^meta +{"ticket":7}$/m, /^edit .* \$2\.00$/m,
    /^\w{8} +qa +#1 +error .* \$1\.00 +no reviewer$/m,
  ]) assert.match(stdout, line);
  assert.equal(runcore(['show', run.id.slice(0, 8), home]).stdout, stdout);
  assert.deepEqual(recordsOf(runcore(['show', run.id, home, '--csv'])).map(({ stage }) => stage), ['edit']);
  assert.deepEqual(changes(), before);
  assert.equal(runcore(['wait', 'feature#1', home]).status, 1);
});

const asRoot = { skip: process.getuid?.() !== 0 && 'needs root' };

commandTest("root's cancel leaves a service's private folder to the service", asRoot, async (t, runcore) => {
  const SERVICE = 4321;
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: 'service' });
  await recorder.registry.find(run.id);
  const everything = () => ['.', ...fs.readdirSync(home, { recursive: true })].map((name) => path.join(home, name));
  for (const file of everything()) {
    fs.chownSync(file, SERVICE, SERVICE);
    fs.chmodSync(file, fs.statSync(file).isDirectory() ? 0o700 : 0o600);
  }
  assert.equal(runcore(['cancel', run.id, home]).status, 0);
  assert.deepEqual(everything().filter((file) => fs.statSync(file).uid !== SERVICE), []);
  assert.equal(fs.statSync(path.join(home, 'runs.json')).mode & 0o777, 0o600);
  await recorder.close();
});

commandTest('merges lists the changes that have no final verdict', async (t, runcore) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const change = async (commit) => (await recorder.begin({ role: 'feature' })).end({ state: 'succeeded', commit });
  await recorder.mergeDone(await change('aaa111'));
  const merge = await change('bbb222');
  await recorder.mergeFailed(merge, { reason: 'merge_conflict' });
  assert.deepEqual(rowsOf(runcore(['merges', home])).map((row) => row.split(/ {2,}/)), [
    [merge.runId.slice(0, 8), 'feature', 'bbb222', '1', 'merge conflict'],
  ]);
  await recorder.close();
});
