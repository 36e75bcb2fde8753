'use strict';
// A Recorder on a database that works. Faults are in postgres-faults.test.js.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { EventLog, History, Ledger, Recorder, Registry } = require('runcore');
const { ROOT, child, runcore, scratch, until } = require('../support');
const { open, withServer } = require('../support/postgres.js');
const { proxyTo, sharedSessionPooler } = require('../support/proxy.js');

const test = withServer();
const aborted = (run) => run.signal.aborted || once(run.signal, 'abort');

test('a run that one handle records is there for another', async (t, url) => {
  const writer = await open(t, url);
  const reader = await open(t, url);
  const run = await writer.begin({ role: 'feature', model: 'big', meta: { ticket: 7 } });
  await run.stage('edit');
  await run.spend({ tokens: { input: 250 }, cost: 0.25 });
  assert.equal((await reader.ledger.rollup()).total.amount, 0.25);
  assert.deepEqual((await reader.registry.list()).map((row) => [row.stage, row.owner]), [['edit', 'alive']]);

  run.spend({ tokens: { output: 1 }, cost: 9, key: 'k' });
  run.spend({ tokens: { output: 50 }, cost: 0.5, key: 'k' });
  await run.end({ state: 'succeeded', commit: 'c0de' });
  await reader.mergeDone((await reader.pendingMerges())[0]);
  const { rows } = await writer.history.rows();
  assert.deepEqual(rows.map((row) => [row.run, row.result, row.costUsd]), [[1, 'changed', 0.75]]);
  assert.deepEqual((await reader.describe(run.id)).meta, { ticket: 7 });
});

test('every handle lists runs of the same millisecond in one order', async (t, url) => {
  const writer = await open(t, url);
  const runs = await Promise.all(Array.from({ length: 40 }, () => writer.begin({ role: 'qa' })));
  const early = await open(t, url);
  await early.registry.list();
  for (const run of runs.reverse()) await run.end({ state: 'succeeded' });
  const late = await open(t, url);

  const listed = await writer.registry.list();
  assert.ok(new Set(listed.map((row) => row.startedAt)).size < listed.length, 'no two runs began together');
  assert.deepEqual(await early.registry.list(), listed);
  assert.deepEqual(await late.registry.list(), listed);
});

test('text stays text, with NULs and half surrogates', async (t, url, server) => {
  const text = "'); DROP SCHEMA runcore CASCADE; -- \0 \ud83e \\u0000 🤔";
  const run = await (await open(t, url)).begin({ role: text, meta: { text } });
  run.spend({ model: text, cost: 1, key: text });
  await run.end({ state: 'succeeded', summary: text });

  const reader = await open(t, url);
  assert.equal((await reader.registry.list())[0].kind, text);
  assert.equal((await reader.history.rows()).rows[0].summary, text);
  assert.equal((await reader.ledger.rollup({ by: 'model' })).groups[0].key, text);
  assert.equal(server.psql(url, 'SELECT summary FROM runcore.runs'), text.toWellFormed().replace('\0', '\ufffd'));
});

test('run numbers and maxConcurrent hold across processes', async (t, url) => {
  const work = async (home) => {
    const recorder = await require('runcore').Recorder.open(home);
    const numbers = [];
    while (numbers.length < 10) {
      const run = await recorder.begin({ role: 'qa', maxConcurrent: 1 }).catch((error) => {
        if (error.code !== 'busy') throw error;
      });
      if (!run) continue;
      numbers.push(run.number);
      await run.end({ state: 'succeeded' });
    }
    return numbers;
  };
  const numbers = await Promise.all([1, 2, 3].map(() => child(t, work, url).answer()));
  assert.deepEqual(numbers.flat().sort((a, b) => a - b), Array.from({ length: 30 }, (_, index) => index + 1));
  const { events } = await (await open(t, url)).log.read();
  assert.deepEqual(events.map((event) => event.type), Array(30).fill(['run_start', 'run_end']).flat());
});

test('a cancel and a wait reach across handles', async (t, url) => {
  const run = await (await open(t, url)).begin({ role: 'qa' });
  const { registry } = await open(t, url);
  const waited = registry.wait(run.id);
  await registry.cancel(run.id);
  await aborted(run);
  await run.end({ state: 'cancelled' });
  assert.equal((await waited).run.state, 'cancelled');
});

test('a budget covers the spend of other handles', async (t, url) => {
  const parent = await (await open(t, url)).begin({ role: 'plan', budgetUsd: 1 });
  const other = await open(t, url);
  const run = await other.begin({ role: 'feature', parentRunId: parent.id });
  await run.spend({ cost: 1.5 });
  assert.equal(run.signal.reason?.name, 'BudgetError');
  await aborted(parent);
  await assert.rejects(other.begin({ role: 'qa', parentRunId: parent.id }), { code: 'over-budget' });
});

test('a follower from the end gets exactly what comes after, and can go on from its cursor', async (t, url) => {
  const { log } = await open(t, url);
  log.append({ type: 'earlier' });
  const follower = log.follow({ from: 'end' });
  log.append({ type: 'own' });
  const events = follower[Symbol.asyncIterator]();
  assert.equal((await events.next()).value.type, 'own');

  const other = await open(t, url);
  const next = events.next();
  await other.log.append({ type: 'foreign' });
  assert.equal((await next).value.type, 'foreign');
  await events.return();
  await other.log.append({ type: 'last' });
  const batch = await other.log.follow({ from: follower.cursor }).poll();
  assert.deepEqual([batch.events.map((event) => event.type), batch.reset], [['last'], false]);
});

test('spend and append check their argument and return while the network is silent', async (t, url) => {
  const proxy = await proxyTo(url);
  const recorder = await open(t, proxy.url, { dailyBudgetUsd: 100 });
  const run = await recorder.begin({ role: 'qa', budgetUsd: 50 });
  proxy.fallSilent();
  assert.throws(() => run.spend({ cost: -1 }), { code: 'invalid-argument' });
  const { ledger, log } = recorder;
  const stored = Promise.all([run.spend({ cost: 1 }), ledger.append({ cost: 2 }), log.append({ type: 'x' })]);
  assert.equal(await Promise.race([stored, sleep(100, 'waiting')]), 'waiting');
  proxy.cutOff();
  proxy.mend();
  await stored;
  assert.equal((await recorder.ledger.rollup()).total.amount, 3);
});

test('the queue is bounded', async (t, url) => {
  const proxy = await proxyTo(url);
  const { log } = await open(t, proxy.url);
  proxy.cutOff();
  const event = { type: 'large', text: 'x'.repeat(24 << 20) };
  const stored = [log.append(event), log.append(event)];
  assert.throws(() => log.append(event), { code: 'too-large', message: /queue is full/ });
  proxy.mend();
  await Promise.all(stored);
});

test('close and the end of a process wait for what is queued', async (t, url, server) => {
  const closed = await Recorder.open(url);
  closed.ledger.append({ cost: 1 });
  await closed.close();
  assert.equal(server.psql(url, 'SELECT sum(cost_usd) FROM runcore.calls'), '1');
  const others = `SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'runcore'`;
  await until(() => server.psql(url, others) === '0');

  const work = async (home) => void (await require('runcore').Recorder.open(home)).ledger.append({ cost: 2 });
  await child(t, work, url).answer();
  assert.equal((await closed.ledger.rollup()).total.amount, 3);
});

test('the views agree with the library', async (t, url, server) => {
  const recorder = await open(t, url);
  const first = await recorder.begin({ role: 'feature', model: 'big' });
  first.spend({ tokens: { input: 1 }, cost: 5, key: 'corrected' });
  first.spend({ tokens: { input: 2 }, cost: 1, key: 'corrected' });
  first.spend({ tokens: { input: 3 }, cost: 2, key: 'shared' });
  first.spend({ cost: 0, key: 'no counts' });
  const merge = await first.end({ state: 'succeeded', commit: 'c0de' });
  await recorder.mergeFailed(merge, { reason: 'merge_conflict' });
  await recorder.mergeDone(await recorder.retryMerge(merge, { commit: 'beef' }));
  const second = await recorder.begin({ role: 'qa', model: 'big', parentRunId: first.id });
  second.spend({ tokens: { input: 3 }, cost: 2, key: 'shared' });
  second.spend({ tokens: { input: 4 }, cost: 4, key: 'corrected' });
  second.spend({ cost: 8, key: 'no counts' });
  await second.spend({ tokens: { input: 5 } });

  const { total } = await recorder.ledger.rollup();
  assert.equal(total.amount, 15);
  const sums = server.psql(url, 'SELECT count(*), sum(cost_usd), sum(input_tokens), count(ts) FROM runcore.calls');
  assert.equal(sums, [total.calls, total.amount, total.tokens.input, total.calls].join('|'));
  const runs = 'SELECT role, number, result, cost_usd, is_running, parent_run_id FROM runcore.runs ORDER BY role';
  assert.equal(server.psql(url, runs), `feature|1|changed|3|f|\nqa|1|||t|${first.id}`);
  assert.equal(server.psql(url, 'SELECT commit FROM runcore.runs WHERE NOT is_running'), 'beef');
  const types = (await recorder.log.read()).events.map((event) => event.type);
  assert.deepEqual(server.psql(url, 'SELECT type FROM runcore.events ORDER BY position').split('\n'), types);
});

test('in a database of another encoding, a view has every line or fails', async (t, url, server) => {
  server.admin("CREATE DATABASE latin OWNER runcore ENCODING 'LATIN1' TEMPLATE template0");
  const latin = new URL('/latin', url).href;
  const { ledger } = await open(t, latin);
  const count = () => server.psql(latin, 'SELECT count(*) FROM runcore.calls');
  await ledger.append({ model: 'é', cost: 1 });
  assert.equal(count(), '1');
  await ledger.append({ model: '🧾', cost: 1 });
  assert.throws(count, /LATIN1/);
  assert.equal((await ledger.rollup()).total.calls, 2);
});

/** The answers to the usual questions. */
async function answersOf(t, home) {
  const { history, ledger, log, registry } = await open(t, home);
  return {
    rows: (await history.rows({ last: 1000 })).rows,
    summary: (await history.summary()).groups,
    spend: (await ledger.rollup({ by: 'model' })).groups,
    events: (await log.read()).events,
    runs: (await registry.list()).map(({ id, state }) => `${id} ${state}`).sort(),
  };
}

async function fewDaysIn(t) {
  const home = scratch(t);
  execFileSync(process.execPath, [path.join(ROOT, 'tests/workloads/recorder-year.cjs'), home, '--days', '0.5']);
  const recorder = await Recorder.open(home);
  await (await recorder.begin({ role: 'qa' })).end({ state: 'failed', error: 'half \ud83e' });
  await recorder.close();
  return home;
}

test('a folder that is copied there and back gives the same answers', async (t, url) => {
  const home = await fewDaysIn(t);
  const backup = path.join(scratch(t), 'backup');
  for (const [from, to] of [[home, url], [url, backup]]) {
    const { status, stdout, stderr } = runcore(['copy', from, to]);
    assert.equal(status, 0, stderr);
    assert.ok(!(stdout + stderr).includes(new URL(url).password));
  }
  for (const name of ['events.jsonl', 'spend-ledger.jsonl']) {
    assert.ok(fs.readFileSync(path.join(backup, name)).equals(fs.readFileSync(path.join(home, name))), name);
  }
  const expected = await answersOf(t, home);
  assert.deepEqual(await answersOf(t, url), expected);
  assert.deepEqual(await answersOf(t, backup), expected);
  assert.equal(runcore(['history', url, '--json']).stdout, runcore(['history', home, '--json']).stdout);
});

test('a copy can be brought up to date, and never overwrites other records', async (t, url) => {
  const backup = scratch(t);
  const recorder = await open(t, url);
  for (const cost of [1, 2]) {
    const run = await recorder.begin({ role: 'qa' });
    run.spend({ cost });
    await run.end({ state: 'succeeded' });
    assert.equal(runcore(['copy', url, backup]).status, 0);
  }
  assert.deepEqual(await answersOf(t, backup), await answersOf(t, url));
  await recorder.log.append({ type: 'newer' });
  assert.match(runcore(['copy', backup, url]).stderr, /has records of its own/);
});

test('pruning keeps what is newer, and saved cursors', async (t, url) => {
  assert.equal(runcore(['copy', await fewDaysIn(t), url]).status, 0);
  const recorder = await open(t, url);
  const { cursor } = await recorder.log.read({ last: 1 });
  const before = Date.now() - 3_600_000;
  const kept = (await recorder.history.rows({ since: before, last: 1000 })).rows;
  assert.ok((await recorder.prune({ before })).runs > 100);

  const other = await open(t, url);
  assert.deepEqual((await other.history.rows({ since: before, last: 1000 })).rows, kept);
  await other.log.append({ type: 'after' });
  const batch = await other.log.follow({ from: cursor }).poll();
  assert.deepEqual([batch.events.map((event) => event.type), batch.reset], [['after'], false]);
});

test('a wrong URL is an error that names the cause, and not the password', async (t, url, server) => {
  const newer = server.newDatabase();
  await open(t, newer);
  server.psql(newer, 'UPDATE runcore.version SET version = 99');
  const closed = await proxyTo(url);
  closed.cutOff();
  const withPassword = (password) => url.replace(server.password, password);
  for (const [home, cause] of [
    [withPassword('s3cret'), /password authentication failed/],
    [withPassword('s3cret@s3cret'), /password authentication failed/],
    [withPassword('s3cret/s3cret'), /%2F/],
    [withPassword('s3cret?s3cret'), /unknown parameter/],
    [`${url}_absent`, /does not exist/],
    [`${url}?sslmode=sometimes`, /sslmode/],
    [`${url}?sslmode=require`, /TLS/],
    [`${url}?sslrootcert=system`, /TLS/],
    [closed.url, /cannot open postgres:\/\/runcore@127\.0\.0\.1/],
    [newer, /newer runcore/],
    [await sharedSessionPooler(), /pooler/],
  ]) {
    const error = await Recorder.open(home).then(() => assert.fail(`${home} opened`), (thrown) => thrown);
    assert.match(error.message, cause);
    assert.doesNotMatch(require('node:util').inspect(error), new RegExp(`s3cret|${server.password}`));
  }
});

test('a call that takes only a path refuses a URL', (t, url, server) => {
  for (const Handle of [EventLog, History, Ledger, Registry]) {
    const isRefusal = (error) => error.code === 'invalid-argument' && !error.message.includes(server.password);
    assert.throws(() => new Handle(url), isRefusal);
    assert.throws(() => new Handle(path.join(url, 'events.jsonl')), isRefusal);
  }
});

test('a query changes nothing, and needs only the right to read', async (t, url, server) => {
  assert.match(runcore(['history', url]).stderr, /no records/);
  assert.equal(server.psql(url, "SELECT count(*) FROM pg_namespace WHERE nspname = 'runcore'"), '0');

  await (await open(t, url)).begin({ role: 'visible' });
  server.admin("CREATE ROLE viewer LOGIN PASSWORD 'viewer'");
  server.psql(url, 'GRANT USAGE ON SCHEMA runcore TO viewer; GRANT SELECT ON ALL TABLES IN SCHEMA runcore TO viewer');
  const { stdout, stderr } = runcore(['runs', url.replace(`runcore:${server.password}`, 'viewer:viewer')]);
  assert.match(stdout, /visible/, stderr);
});

test('a role that was only given the schema can use it, and several can open it at once', async (t, url, server) => {
  const database = new URL(url).pathname.slice(1);
  server.admin(`ALTER DATABASE ${database} OWNER TO admin; CREATE SCHEMA runcore AUTHORIZATION runcore`, database);
  const recorders = await Promise.all([1, 2, 3].map(() => open(t, url)));
  const runs = await Promise.all(recorders.map((recorder) => recorder.begin({ role: 'qa' })));
  assert.deepEqual(runs.map((run) => run.number).sort(), [1, 2, 3]);
});

test('a database that the first version of the schema wrote still opens', async (t, url, server) => {
  server.psql(url, fs.readFileSync(path.join(__dirname, '..', 'fixtures/postgres/version-1.sql'), 'utf8'));
  const recorder = await open(t, url);
  const { rows } = await recorder.history.rows();
  const outcomes = rows.map((row) => [row.role, row.result, row.costUsd]);
  assert.deepEqual(outcomes, [['qa', 'error', 0.5], ['feature', 'changed', 0.25]]);
  assert.equal((await recorder.registry.list()).length, 2);
  assert.equal((await recorder.begin({ role: 'qa' })).number, 2);
});
