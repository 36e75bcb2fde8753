'use strict';
// Homes and child processes for the tests of the registry and of runcore/dsh.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const readline = require('node:readline');
const dsh = require('runcore/dsh');
const { scratch } = require('./index.js');

/** Makes `Registry` and `dsh` known to a script that runs elsewhere. */
const PRELUDE = `
  const { Registry } = require(${JSON.stringify(require.resolve('runcore'))});
  const dsh = require(${JSON.stringify(require.resolve('runcore/dsh'))});`;

/** An empty folder that goes when the test ends, and the index in it. */
function newHome(t) {
  const home = scratch(t);
  const file = path.join(home, 'runs.json');
  const rows = () => JSON.parse(fs.readFileSync(file, 'utf8')).runs;
  const put = (runs) => fs.writeFileSync(file, JSON.stringify({ schemaVersion: 2, runs }, null, 2));
  return { home, file, rows, put, names: () => fs.readdirSync(home).sort() };
}

/** A registry of `runcore/dsh` on real files. */
const newDshRegistry = (home, options) => dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home, ...options });

/** Locks the run index as another program would. The claim names this process, so it never goes stale. */
const holdLock = (home) => fs.writeFileSync(path.join(home, 'runs.json.lock'), `${process.pid}:0a1b2c3d`);

/** Runs the body of an async function in a child. It has `home`, `say(value)`, and `told()` to wait for `tell()`. */
function start(t, home, body, command = [process.execPath]) {
  const script = `${PRELUDE}
    const home = ${JSON.stringify(home)};
    const say = (value) => console.log(JSON.stringify(value));
    const told = () => new Promise((resolve) => process.stdin.ref().once('data', () => resolve(process.stdin.unref())));
    (async () => { ${body} })();`;
  const child = spawn(command[0], [...command.slice(1), '-e', script], { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit').then(([code]) => code);
  const lines = readline.createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  t.after(kill);
  const hear = async () => JSON.parse((await lines.next()).value);
  const tell = () => child.stdin.write('.');
  return { child, exited, kill, hear, tell };
}

/** For each way in, a script that begins a run, says its id, and lets it succeed when told to. */
const OWNERS = {
  Registry: `const run = await new Registry(home).begin('merge');
    say(run.id); await told(); await run.settle({ state: 'succeeded' });`,
  dsh: `const registry = dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home });
    const { id } = await registry.begin('merge');
    say(id); await told(); await registry.settle(id, { state: 'succeeded' });`,
};

module.exports = { PRELUDE, OWNERS, holdLock, newDshRegistry, newHome, start };
