'use strict';
// Loading the addon: when it is missing or does not fit, and when only workers load it.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { version } = require('../../package.json');
const { ROOT, child, scratch } = require('../support');
const { needs, run } = require('../support/tools.js');

const PLATFORM = `${process.platform}-${process.arch}`;
const ADDON = process.env.RUNCORE_ADDON ?? [`${PLATFORM}`, `${PLATFORM}-musl`].map((name) => path.join(ROOT, 'node', `runcore.${name}.node`)).find(fs.existsSync);
const onLinux = { skip: process.platform === 'linux' ? needs('cc').skip : 'only Linux has two C libraries' };

/** A copy of the package with no addon. */
function bareCopy(t) {
  const root = scratch(t);
  fs.cpSync(path.join(ROOT, 'node', 'lib'), path.join(root, 'node', 'lib'), { recursive: true });
  fs.copyFileSync(path.join(ROOT, 'package.json'), path.join(root, 'package.json'));
  const script = `try { require(process.argv[1]); console.log('null'); }
    catch ({ code, message, cause }) { console.log(JSON.stringify({ code, message, cause: cause?.message })); }`;
  return {
    root,
    addon: (suffix = '') => path.join(root, 'node', `runcore.${PLATFORM}${suffix}.node`),
    failure: (chosen = '', entry = 'runcore') => JSON.parse(run(process.execPath, ['-e', script, entry], { cwd: root, env: { ...process.env, RUNCORE_ADDON: chosen } })),
  };
}

/** Builds a library that needs a C library which this system does not have. */
function buildForAnotherLibc(folder, file) {
  const libc = path.join(folder, 'libc.other.so.1');
  run('cc', ['-shared', '-x', 'c', '/dev/null', '-Wl,-soname,libc.other.so.1', '-o', libc]);
  run('cc', ['-shared', '-Wl,--no-as-needed', libc, '-o', file]);
  fs.rmSync(libc);
}

test('a missing addon is one error that names the platform, the paths and how to build', (t) => {
  const { addon, failure } = bareCopy(t);
  for (const entry of ['runcore', 'runcore/tumwater', 'runcore/amicus', 'runcore/dsh']) {
    const { code, message, cause } = failure('', entry);
    assert.equal(code, 'addon-unavailable');
    for (const part of [`for ${PLATFORM}`, addon(), 'npm run build', 'RUNCORE_ADDON']) assert.ok(message.includes(part), `${part} in ${message}`);
    assert.ok(cause);
  }
});

test('an addon for another libc is reported with its true cause, under either name', onLinux, (t) => {
  for (const suffix of ['', '-musl']) {
    const { root, addon, failure } = bareCopy(t);
    buildForAnotherLibc(root, addon(suffix));
    const { code, message, cause } = failure();
    assert.equal(code, 'addon-unavailable');
    assert.match(message.split('\n').find((line) => line.includes(`${addon(suffix)}:`)), /libc\.other\.so\.1/);
    assert.match(cause, /libc\.other\.so\.1/);
  }
});

test('of two addons, the one for this libc is loaded', onLinux, (t) => {
  const { root, addon, failure } = bareCopy(t);
  buildForAnotherLibc(root, addon());
  fs.copyFileSync(ADDON, addon('-musl'));
  assert.equal(failure(), null);
});

/** Puts the optional package for this platform into a folder's `node_modules`. */
function addPlatformPackage(folder, version) {
  const home = path.join(folder, 'node_modules', `runcore-${PLATFORM}`);
  fs.cpSync(ADDON, path.join(home, 'addon.node'));
  fs.writeFileSync(path.join(home, 'package.json'), JSON.stringify({ version, main: 'addon.node' }));
}

test("the platform's package is loaded, but only if it is of the same version", (t) => {
  for (const [packaged, expected] of [[version, /^loaded$/], ['0.0.1', /it is version 0\.0\.1, and runcore is/]]) {
    const { root, failure } = bareCopy(t);
    addPlatformPackage(root, packaged);
    assert.match(failure()?.message ?? 'loaded', expected);
  }
});

test("a loader that a bundler has moved says so, and still finds the platform's package", (t) => {
  const { root, failure } = bareCopy(t);
  const bundle = path.join(root, 'node', 'lib', 'bundle.js');
  fs.renameSync(path.join(root, 'node', 'lib', 'native.js'), bundle);
  assert.match(failure('', bundle).message, /Mark it as external/);
  addPlatformPackage(root, version);
  assert.equal(failure('', bundle), null);
});

test('RUNCORE_ADDON names the only file to try', (t) => {
  const { root, addon, failure } = bareCopy(t);
  fs.copyFileSync(ADDON, path.join(root, 'elsewhere.node'));
  assert.equal(failure('elsewhere.node'), null);

  fs.copyFileSync(ADDON, addon());
  fs.writeFileSync(path.join(root, 'text.node'), 'not a library\n'.repeat(10));
  const { code, message } = failure('text.node');
  assert.deepEqual([code, message.includes(path.join(root, 'text.node')), message.includes(addon())], ['addon-unavailable', true, false]);
});

test('`require` and `import` give the same classes, of which a Recorder is made', async (t) => {
  const required = require('runcore');
  const { default: whole, ...named } = await import('runcore');
  assert.equal(whole, required);
  const names = ['BudgetError', 'EventLog', 'Follower', 'History', 'Ledger', 'Recorder', 'Registry', 'RuncoreError'];
  assert.deepEqual(Object.keys(required), names);
  for (const name of names) {
    assert.equal(required[name].name, name);
    assert.equal(named[name], required[name]);
  }

  const recorder = await required.Recorder.open(scratch(t));
  assert.ok(recorder.registry instanceof required.Registry);
  assert.ok(recorder.log instanceof required.EventLog);
  assert.ok(recorder.log.follow() instanceof required.Follower);
  await recorder.close();
});

test('a program that only reads history and spend loads no other class', async (t) => {
  const files = await child(t, async (home) => {
    const { History, Ledger } = require('runcore');
    await new History(`${home}/events.jsonl`).rows();
    await new Ledger(`${home}/spend-ledger.jsonl`).rollup();
    return Object.keys(require.cache);
  }, scratch(t)).answer();
  const names = files.map((file) => path.basename(file, '.js'));
  assert.ok(names.includes('history'));
  assert.deepEqual(names.filter((name) => ['log', 'owner', 'recorder', 'registry'].includes(name)), []);
});

test("a host's test can put a stand-in in the place of a class", async (t) => {
  const replaced = await child(t, () => {
    require('runcore').Recorder = 'a stand-in';
    return require('runcore').Recorder;
  }).answer();
  assert.equal(replaced, 'a stand-in');
});

/** Runs each body in a worker of its own, in a process whose main thread never loads the addon. */
async function workInTurn(file, bodies) {
  const { Worker } = require('node:worker_threads'), { once } = require('node:events');
  for (const [n, body] of bodies.entries()) {
    const worker = new Worker(`const { EventLog, History } = require('runcore'), { parentPort, workerData: { file, n } } = require('node:worker_threads');
      const log = new EventLog(file), terminateMe = () => parentPort.postMessage(n);
      (async () => { ${body} })();`, { eval: true, workerData: { file, n } });
    worker.once('message', () => setTimeout(() => worker.terminate(), n % 5));
    const [code] = await once(worker, 'exit');
    if (code !== Number(body.includes('terminateMe'))) throw new Error(`worker ${n} ended with ${code}`);
  }
}

const eventsIn = (file) => fs.readFileSync(file, 'utf8').split('\n').slice(0, -1).map((line) => JSON.parse(line));

test('50 workers in turn load the addon, append and exit', { timeout: 120_000 }, async (t) => {
  const file = path.join(scratch(t), 'events.jsonl');
  await child(t, workInTurn, file, Array(50).fill('log.append({ n }); await log.read();')).answer();
  assert.deepEqual(eventsIn(file).map(({ n }) => n), [...Array(50).keys()]);
});

test('workers that are terminated while following leave a valid log and no lock', { timeout: 120_000 }, async (t) => {
  const file = path.join(scratch(t), 'events.jsonl');
  const end = `log.append({ source: 'qa', type: 'run_end', run: n });`;
  const followers = [
    `${end} for await (const event of log.follow()) terminateMe();`,
    `${end} for await (const event of log.follow()) { terminateMe(); ${end} }`,
    `${end} for await (const row of new History(file).follow({ last: 1 })) { terminateMe(); ${end} }`,
  ];
  await child(t, workInTurn, file, [...Array(5).fill(followers).flat(), `log.append({ type: 'last' });`]).answer();
  // An append that cannot get the lock puts an empty line first, which would not parse here.
  const events = eventsIn(file);
  assert.deepEqual([new Set(events.slice(0, -1).map(({ run }) => run)).size, events.at(-1).type], [15, 'last']);
});
