'use strict';

const { spawn, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const ROOT = path.join(__dirname, '..', '..');

/** Removes a test's folder. Windows may refuse while a handle that the test left open still has a file in it. */
function removeFolder(folder) {
  try {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: process.platform === 'win32' ? 0 : 5 });
  } catch (error) {
    if (process.platform !== 'win32') throw error;
  }
}

/** A folder that is removed when the test ends. */
function scratch(t) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-test-')));
  t.after(() => removeFolder(folder));
  return folder;
}

/** Values as JSON lines. A string stands as it is. */
function lines(values) {
  return values.map((value) => `${typeof value === 'string' ? value : JSON.stringify(value)}\n`).join('');
}

/** Seeded randomness. */
function seeded(seed) {
  let state = seed * 2654435761;
  const unit = () => {
    state = (state + 0x9e3779b9) | 0;
    const x = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return (Math.imul(x ^ (x >>> 15), 0x735a2d97) >>> 0) / 2 ** 32;
  };
  const below = (n) => Math.floor(unit() * n);
  return { below, chance: (p) => unit() < p, pick: (...options) => options[below(options.length)] };
}

/** Starts a Node process on a function, which gets the arguments and may `require('runcore')`. The process is ended
 * with the test. `answer()` waits for it, and gives what the function returned. */
function child(t, body, ...args) {
  const script = `Promise.resolve((${body})(...JSON.parse(process.argv[1]))).then((value) => {
    if (value !== undefined) console.log(JSON.stringify(value));
  })`;
  const options = { cwd: ROOT, stdio: ['pipe', 'pipe', 'inherit'] };
  const spawned = spawn(process.execPath, ['-e', script, JSON.stringify(args)], options);
  let output = '';
  spawned.stdout.setEncoding('utf8').on('data', (text) => { output += text; });
  t.after(() => spawned.kill('SIGKILL'));
  const closed = new Promise((resolve) => spawned.on('close', (code) => resolve({ code, output })));
  const answer = async () => {
    const { code } = await closed;
    if (code !== 0) throw new Error(`a child ended with ${code}`);
    return output ? JSON.parse(output.trim().split('\n').at(-1)) : undefined;
  };
  return Object.assign(spawned, { closed, answer, output: () => output });
}

const COMMAND = path.join(ROOT, 'node', 'bin', 'runcore.js');

/** Runs the `runcore` command. */
function runcore(args, options) {
  const env = { ...process.env, TZ: 'UTC', ...options?.env };
  return spawnSync(process.execPath, [COMMAND, ...args], { encoding: 'utf8', timeout: 30_000, ...options, env });
}

/** Waits until something is true. Unlike a wait for a run's signal, this keeps the process alive. */
async function until(check) {
  const deadline = Date.now() + 20_000;
  while (!(await check())) {
    if (Date.now() > deadline) throw new Error(`never true: ${check}`);
    await sleep(5);
  }
}

/** The plain JavaScript reference for a drop-in, if RUNCORE_BASELINE names a folder of them. */
function baseline(name) {
  const folder = process.env.RUNCORE_BASELINE;
  return folder && require(path.resolve(folder, `${name}.cjs`));
}

const needsBaseline = { skip: !process.env.RUNCORE_BASELINE && 'RUNCORE_BASELINE is not set' };

module.exports = { ROOT, COMMAND, scratch, lines, seeded, child, runcore, until, baseline, needsBaseline };
