'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { gunzipSync, gzipSync } = require('node:zlib');
const { History, Ledger, Recorder } = require('runcore');
const { child, lines, scratch, until } = require('../support');

const LOG = 'events.jsonl';
const LEDGER = 'spend-ledger.jsonl';

/** Later than any run of a test has ended. */
const soon = () => Date.now() + 60_000;

async function open(t, home = scratch(t), options = undefined) {
  const recorder = await Recorder.open(home, options);
  t.after(() => recorder.close().catch(() => {}));
  return recorder;
}

/** Records a run that costs a dollar, and gives its id. */
async function finished(recorder, options, ending = {}) {
  const run = await recorder.begin({ role: 'qa', ...options });
  run.spend({ model: 'm', cost: 1 });
  await run.end({ state: 'succeeded', ...ending });
  return run.id;
}

const idsIn = async (history) => (await history.rows()).rows.map(({ runId }) => runId).reverse();
const spent = async (ledger, where) => (await ledger.rollup({ where })).total.amount;

test('old runs go to the archive with their events and calls, and all else stays', async (t) => {
  const [home, archive] = [scratch(t), path.join(scratch(t), 'old')];
  const recorder = await open(t, home);
  const merged = await finished(recorder, {}, { commit: 'a' });
  await recorder.mergeDone({ runId: merged });
  const pending = await finished(recorder, {}, { commit: 'b' });
  const plain = await finished(recorder);
  const running = await recorder.begin({ role: 'docs' });
  running.spend({ model: 'm', cost: 1 });
  recorder.log.append({ type: 'wake' });
  recorder.ledger.append({ model: 'm', cost: 1 });
  await until(async () => Date.now() > (await recorder.history.rows()).rows[0].ts);
  const before = Date.now();
  const recent = await finished(recorder, { role: 'docs' });

  const { bytes, ...pruned } = await recorder.prune({ before, archive });
  assert.deepEqual(pruned, { runs: 2, events: 6, calls: 2, spared: 1, dryRun: false });
  assert.equal(bytes, fs.statSync(path.join(archive, LOG)).size + fs.statSync(path.join(archive, LEDGER)).size);
  assert.deepEqual(await idsIn(new History(path.join(archive, LOG))), [merged, plain]);
  assert.equal(await spent(new Ledger(path.join(archive, LEDGER))), 2);

  running.spend({ model: 'm', cost: 1 });
  await running.end({ state: 'succeeded' });
  assert.deepEqual(await idsIn(recorder.history), [pending, recent, running.id]);
  assert.deepEqual((await recorder.registry.list()).map(({ id }) => id).sort(), [pending, recent, running.id].sort());
  assert.deepEqual([await spent(recorder.ledger), (await recorder.history.rows()).rows[0].costUsd], [5, 2]);
  assert.equal((await recorder.log.read({ types: ['wake'] })).events.length, 1);
  assert.equal((await recorder.mergeDone((await recorder.pendingMerges())[0])).runId, pending);
});

test('no run number is used twice, even if the index is lost after every prune', async (t) => {
  const home = scratch(t);
  for (let number = 1; number <= 3; number++) {
    const recorder = await Recorder.open(home);
    const run = await recorder.begin({ role: 'qa' });
    assert.equal(run.number, number);
    await run.end({ state: 'succeeded' });
    await recorder.prune({ before: soon() });
    const { events } = await recorder.log.read({ fields: ['source', 'type', 'run'] });
    assert.deepEqual(events, [{ source: 'qa', type: 'runs_pruned', run: number }]);
    await recorder.close();
    fs.rmSync(path.join(home, 'runs.json'));
  }
});

test('an old run stays if it links two that stay, or counts towards a budget that is in use', async (t) => {
  const recorder = await open(t);
  const root = await recorder.begin({ role: 'plan' });
  const link = await finished(recorder, { parentRunId: root.id });
  await finished(recorder, { parentRunId: root.id });
  const leaf = await finished(recorder, { parentRunId: link }, { commit: 'a' });
  const limited = await recorder.begin({ role: 'plan', budgetUsd: 10 });
  const charged = await finished(recorder, { parentRunId: limited.id });
  await finished(recorder, { parentRunId: await finished(recorder, { budgetUsd: 10 }) });

  assert.equal((await recorder.prune({ before: soon() })).runs, 3);
  assert.deepEqual(await idsIn(recorder.history), [link, leaf, charged]);
  assert.equal(await spent(recorder.ledger, { run: root.id }), 2);
  assert.equal(await spent(recorder.ledger, { run: limited.id }), 1);
});

test('an old run stays while a replay of its call does, so that no run gets dearer', async (t) => {
  const recorder = await open(t);
  const ids = [];
  for (const [calls, commit] of [[['a']], [['a', 'b']], [['c']], [['c']], [['b', 'd'], 'pending']]) {
    const run = await recorder.begin({ role: 'qa' });
    for (const key of calls) run.spend({ model: 'm', key, tokens: { input: 1 }, cost: 1 });
    await run.end({ state: 'succeeded', commit });
    ids.push(run.id);
  }
  assert.equal((await recorder.prune({ before: soon() })).runs, 2);
  assert.deepEqual(await idsIn(recorder.history), [ids[0], ids[1], ids[4]]);
  assert.deepEqual([await spent(recorder.ledger), await spent(recorder.ledger, { run: ids[4] })], [3, 1]);
});

test('a saved cursor goes on after any number of prunes', async (t) => {
  const recorder = await open(t, scratch(t), { rotate: { bytes: 600 } });
  const saved = [];
  for (let n = 0; n < 6; n++) {
    await finished(recorder);
    saved.push((await recorder.log.read()).cursor);
    await finished(recorder);
    recorder.log.append({ type: 'wake', n });
    await recorder.prune({ before: soon() });
  }
  saved.forEach((from, seen) => {
    const { events, reset } = recorder.log.follow({ from, types: ['wake'] }).poll();
    assert.deepEqual([events.map(({ n }) => n), reset], [[0, 1, 2, 3, 4, 5].slice(seen), false]);
  });
});

test('compressed archives are pruned too, and damage and odd spacing stay as they are', async (t) => {
  const home = scratch(t);
  const end = (runId, ts) => JSON.stringify({ ts, type: 'run_end', runId });
  fs.writeFileSync(path.join(home, `${LOG}.2.gz`), gzipSync(lines([end('a', 1)])));
  fs.writeFileSync(path.join(home, `${LOG}.1.gz`), gzipSync(lines([end('b', 2), end('kept', 200)])));
  fs.writeFileSync(path.join(home, LOG), `\ufeff ${end('c', 3)}\r\n{"torn\n\0\0${end('d', 4)}\n${end('undated')}\r\n`);
  assert.equal((await (await open(t, home)).prune({ before: 100 })).runs, 4);
  assert.equal(fs.existsSync(path.join(home, `${LOG}.2.gz`)), false);
  assert.equal(`${gunzipSync(fs.readFileSync(path.join(home, `${LOG}.1.gz`)))}`, lines([end('kept', 200)]));
  assert.equal(fs.readFileSync(path.join(home, LOG), 'utf8'), `\ufeff{"torn\n\0\0\n${end('undated')}\r\n`);
});

test('a wrong option is refused by name, and nothing goes', async (t) => {
  const home = scratch(t);
  const recorder = await open(t, home);
  const id = await finished(recorder);
  for (const [options, message] of [
    [undefined, /^before/], [{ before: 'last spring' }, /^before/], [{ before: soon(), archive: true }, /^archive/],
    [{ before: soon(), archive: `${home}/.` }, /^archive/], [{ before: soon(), after: 1 }, /after/],
  ]) await assert.rejects(recorder.prune(options), { code: 'invalid-argument', message });
  await assert.rejects(recorder.prune({ before: soon(), archive: path.join(home, LOG, 'old') }), { code: 'io' });
  assert.deepEqual(await idsIn(recorder.history), [id]);
  await recorder.close();
  await assert.rejects(recorder.prune({ before: soon() }), { code: 'closed' });
});

test('writers in other processes and a follower lose nothing while prunes go on', async (t) => {
  const [home, archive] = [scratch(t), scratch(t)];
  const recorder = await open(t, home);
  const follower = recorder.log.follow({ types: ['wake'] });
  const writers = ['a', 'b', 'c'].map((role) => child(t, async (folder, source) => {
    const own = await require('runcore').Recorder.open(folder, { rotate: { bytes: 4000 } });
    for (let n = 0; n < 30; n++) {
      const run = await own.begin({ role: source });
      for (let call = 0; call < 5; call++) run.spend({ model: 'm', cost: 1 });
      own.log.append({ source, type: 'wake', n });
      await run.end({ state: 'succeeded' });
    }
    await own.close();
  }, home, role).answer());
  let isWriting = true;
  const done = Promise.all(writers).finally(() => { isWriting = false; });
  const followed = [];
  for (let more = true; more;) {
    more = isWriting;
    await recorder.prune({ before: soon(), archive });
    const { events, reset, skipped } = follower.poll();
    assert.deepEqual([reset, skipped.count], [false, 0]);
    followed.push(...events);
    await new Promise((resolve) => { setTimeout(resolve, 5); });
  }
  await done;
  const { rows } = await new History(path.join(archive, LOG)).rows();
  const thirty = Array.from({ length: 30 }, (_, n) => n);
  for (const role of ['a', 'b', 'c']) {
    assert.deepEqual(followed.filter(({ source }) => source === role).map(({ n }) => n), thirty);
    assert.deepEqual(rows.filter((row) => row.role === role).map(({ run }) => run - 1).sort((a, b) => a - b), thirty);
  }
  assert.ok(rows.every(({ costUsd }) => costUsd === 5));
  assert.deepEqual([await spent(new Ledger(path.join(archive, LEDGER))), await spent(recorder.ledger)], [450, 0]);
});
