'use strict';
// The registry as a guest in a busy process: crowds of runs and waits, held locks, odd arguments and other users.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Recorder, Registry } = require('runcore');
const { child, lines, scratch, until } = require('../support');
const { agent } = require('../support/agent.js');
const { holdLock } = require('../support/registry.js');

const linux = { skip: process.platform !== 'linux' && 'it counts in /proc' };
const unix = { skip: process.platform === 'win32' };
const asRoot = { skip: process.getuid?.() !== 0 && 'it needs root' };

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const ioCount = (name) => Number(new RegExp(`${name}: (\\d+)`).exec(fs.readFileSync('/proc/self/io', 'utf8'))[1]);

test('every wait that saw its run alive gets its result, however many end at once', async (t) => {
  const home = scratch(t);
  const registry = new Registry(home, { maxRecords: 5 });
  const runs = await Promise.all(times(60, () => registry.begin('merge')));
  const waiter = child(t, async (folder, ids) => {
    const own = new (require('runcore').Registry)(folder);
    const waits = ids.map((id) => own.wait(id));
    await own.wait(ids[0], { timeoutMs: 0 });
    console.log('waiting');
    return (await Promise.all(waits)).map(({ run }) => run.state);
  }, home, runs.map((run) => run.id));
  await until(() => waiter.output() !== '');
  await Promise.all(runs.map((run) => run.settle({ state: 'succeeded' })));
  assert.deepEqual(await waiter.answer(), Array(60).fill('succeeded'));

  await registry.begin('other');
  assert.equal((await registry.list({ kind: 'merge' })).length, 5);
  await registry.close();
  assert.deepEqual(fs.readdirSync(path.join(home, 'owners')), []);
});

test('runs that ended while the clock was ahead do not crowd out those that end now', async (t) => {
  const home = scratch(t);
  const ahead = Date.now() + 7_200_000;
  const ended = { kind: 'merge', state: 'failed', startedAt: ahead, endedAt: ahead };
  const runs = times(50, (index) => ({ id: `${index}`, ...ended }));
  fs.writeFileSync(path.join(home, 'runs.json'), JSON.stringify({ runs }));
  const registry = new Registry(home);
  const run = await registry.begin('merge');
  await run.settle({ state: 'succeeded' });
  assert.equal((await new Registry(home).wait(run.id)).run.state, 'succeeded');
  assert.equal((await registry.list()).length, 50);
});

test('what an abort listener records when the recorder is closed still counts', async (t) => {
  const recorder = await Recorder.open(scratch(t));
  const run = await recorder.begin({ role: 'qa' });
  run.signal.addEventListener('abort', async () => {
    run.spend({ cost: 1 });
    await Promise.resolve();
    run.spend({ cost: 2 });
  });
  const late = recorder.begin({ role: 'late' });
  await recorder.registry.close();
  const { rows } = await recorder.history.rows();
  const facts = rows.map((row) => [row.role, row.result, row.costUsd]);
  assert.deepEqual(facts.sort(), [['late', 'user_aborted', 0], ['qa', 'user_aborted', 3]]);
  assert.equal((await late).signal.aborted, true);
  assert.throws(() => run.spend({ cost: 4 }), { code: 'closed' });
});

test('runs that begin and end at once share their writes', linux, async (t) => {
  const recorder = await Recorder.open(scratch(t));
  const before = ioCount('syscw');
  await Promise.all(times(300, async () => (await recorder.begin({ role: 'qa' })).end({ state: 'succeeded' })));
  assert.ok(ioCount('syscw') - before < 100, `${ioCount('syscw') - before} writes`);
  assert.deepEqual(new Set((await recorder.history.rows()).rows.map((row) => row.run)).size, 300);
  assert.equal((await recorder.registry.list()).length, 50);
});

test('a hundred dead runs are recovered in one pass over the records', linux, async (t) => {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const owner = await agent(t, home);
  await Promise.all(times(100, async () => owner.call(await owner.begin({ role: 'qa' }), 'spend', { cost: 1 })));
  await owner.kill();
  const filler = lines([{ text: 'x'.repeat(1000) }]).repeat(2000);
  for (const name of ['events.jsonl', 'spend-ledger.jsonl']) fs.appendFileSync(path.join(home, name), filler);

  const before = ioCount('rchar');
  assert.equal((await recorder.reconcile()).length, 100);
  assert.ok(ioCount('rchar') - before < 10 * filler.length, `${ioCount('rchar') - before} bytes were read`);
  assert.equal((await recorder.ledger.rollup()).wasted.amount, 100);
});

test('waits for a held lock leave the thread pool free, and keep no process from exiting', async (t) => {
  const home = scratch(t);
  const run = await new Registry(home).begin('merge');
  holdLock(home);
  const blocked = child(t, async (folder, id) => {
    const { Registry: Own } = require('runcore');
    let failures = 0;
    for (let count = 0; count < 16; count++) {
      new Own(folder, { lockTimeoutMs: 3_600_000 }).begin('blocked').catch(() => failures++);
    }
    const { timedOut } = await new Own(folder).wait(id, { timeoutMs: 100 });
    await require('node:fs/promises').readdir(folder);
    console.log(JSON.stringify({ timedOut, failures }));
    process.exit(0);
  }, home, run.id);
  assert.deepEqual(await blocked.answer(), { timedOut: true, failures: 0 });
});

test('a thousand idle waits share one look', linux, async (t) => {
  const home = scratch(t);
  const registry = new Registry(home);
  const run = await registry.begin('merge');
  const before = ioCount('syscr');
  const answers = await Promise.all(times(1000, () => registry.wait(run.id, { timeoutMs: 200 })));
  assert.ok(answers.every((answer) => answer.timedOut));
  assert.ok(ioCount('syscr') - before < 1000, `${ioCount('syscr') - before} reads`);
  await registry.close();
});

test('closing frees its descriptors', linux, async (t) => {
  const home = scratch(t);
  const kept = [];
  const cycle = async () => {
    const recorder = await Recorder.open(home);
    await recorder.begin({ role: 'qa' });
    await recorder.close();
    kept.push(recorder);
    return fs.readdirSync('/proc/self/fd').length;
  };
  const first = await cycle();
  for (let count = 0; count < 10; count++) assert.ok(await cycle() <= first);
});

test('a write replaces what the index is a link to, and keeps its mode', unix, async (t) => {
  const [home, elsewhere] = [scratch(t), scratch(t)];
  const target = path.join(elsewhere, 'runs.json');
  await (await new Registry(elsewhere).begin('first')).settle({ state: 'succeeded' });
  fs.chmodSync(target, 0o660);
  fs.symlinkSync(target, path.join(home, 'runs.json'));
  await (await new Registry(home).begin('second')).settle({ state: 'succeeded' });
  assert.ok(fs.lstatSync(path.join(home, 'runs.json')).isSymbolicLink());
  assert.equal((await new Registry(elsewhere).list()).length, 2);
  assert.equal(fs.statSync(target).mode & 0o777, 0o660);
});

test("root's writes in a service's private folder leave every file the service's", asRoot, async (t) => {
  const NOBODY = 65534;
  const home = scratch(t);
  fs.chownSync(home, NOBODY, NOBODY);
  const service = child(t, async (folder, user) => {
    const { Registry: Own } = require('runcore');
    const registry = new Own(folder);
    process.umask(0o077);
    process.setgid(user);
    process.setuid(user);
    const run = await registry.begin('merge');
    console.log(JSON.stringify(run.id));
    const alive = setInterval(() => {}, 1000);
    await new Promise((resolve) => run.signal.addEventListener('abort', resolve));
    clearInterval(alive);
    await run.settle({ state: 'cancelled' });
    return (await registry.list()).length;
  }, home, NOBODY);
  await until(() => service.output().includes('\n'));
  const registry = new Registry(home);
  await registry.begin('audit');
  assert.equal(await registry.cancel(JSON.parse(service.output())), 'requested');
  assert.equal(await service.answer(), 2);
  const owners = fs.readdirSync(home, { recursive: true }).map((name) => fs.statSync(path.join(home, name)).uid);
  assert.deepEqual(new Set(owners), new Set([NOBODY]));
  await registry.close();
});

test('a huge text harms at most its own call', async (t) => {
  const registry = new Registry(scratch(t));
  const huge = 'x'.repeat(2 << 20);
  const run = await registry.begin('merge');
  const calls = [
    () => registry.begin(huge),
    () => registry.begin('merge', { command: huge }),
    () => run.stage(huge),
    () => run.settle({ state: 'succeeded', resultRef: huge }),
  ];
  for (const call of calls) await assert.rejects(call, { code: 'too-large' });
  await run.settle({ state: 'failed', failure: huge });
  assert.equal((await registry.find(run.id)).failure, huge.slice(0, 65_536));
});

test('a call that is refused fails alone, although the calls made with it share a write', async (t) => {
  const registry = new Registry(scratch(t));
  const commands = ['before', 'x'.repeat(2 << 20), 'after'];
  const begins = await Promise.allSettled(commands.map((command) => registry.begin('merge', { command })));
  assert.deepEqual(begins.map(({ reason }) => reason?.code), [undefined, 'too-large', undefined]);
  assert.deepEqual((await registry.list()).map(({ command }) => command).sort(), ['after', 'before']);
  await registry.close();
});

test('anything that was thrown can be an error', async (t) => {
  const recorder = await Recorder.open(scratch(t));
  const circular = { status: 500 };
  circular.self = circular;
  const unreadable = new Proxy({}, { get() { throw new Error('no'); } });
  const cases = [
    [{ message: 'overloaded', status: 529 }, /^overloaded$/], [circular, /status: 500/], [new TypeError(), /TypeError/],
    [42, /^42$/], [10n, /^10n$/], [Symbol('odd'), /odd/], [Object.create(null), /null prototype/], [unreadable, /./],
  ];
  for (const [thrown, expected] of cases) {
    const recorded = await recorder.begin({ role: 'qa' });
    await recorded.end({ state: 'failed', error: thrown });
    const plain = await recorder.registry.begin('merge');
    await plain.settle({ state: 'failed', failure: thrown });
    for (const { id } of [recorded, plain]) assert.match((await recorder.registry.find(id)).failure, expected);
  }
});
