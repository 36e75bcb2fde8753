'use strict';
// A Recorder in a process of its own, which a test tells what to do.

const { fork } = require('node:child_process');
const { once } = require('node:events');

/**
 * Starts a process that opens a Recorder. `ask(body, ...args)` runs a function there and gives its answer. The function
 * gets `{ recorder, runs }` first, where `runs` is a Map for it to keep its runs in.
 */
async function agent(t, home, options = {}) {
  const child = fork(__filename, [home, JSON.stringify(options)], { execArgv: ['--no-warnings'] });
  const exited = once(child, 'exit');
  const waiting = new Map();
  let asked = 0;
  child.on('message', ({ number, value, error }) => {
    const { resolve, reject } = waiting.get(number);
    waiting.delete(number);
    if (error) reject(Object.assign(new Error(error.message), { code: error.code }));
    else resolve(value);
  });
  child.on('close', () => {
    for (const { reject } of waiting.values()) reject(Object.assign(new Error('it has died'), { code: 'died' }));
  });
  const ask = (body, ...args) => new Promise((resolve, reject) => {
    waiting.set(++asked, { resolve, reject });
    child.send({ number: asked, body: String(body), args }, (error) => {
      if (error) reject(Object.assign(error, { code: 'died' }));
    });
  });
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  t.after(kill);
  await ask(() => {});

  /** Begins a run there, and gives its id. */
  const begin = (beginOptions) => ask(async ({ recorder, runs }, given) => {
    const run = await recorder.begin(given);
    runs.set(run.id, run);
    return run.id;
  }, beginOptions);
  /** Calls a method of such a run. */
  const call = (id, ...methodAndArguments) => ask(
    ({ runs }, runId, method, ...args) => runs.get(runId)[method](...args), id, ...methodAndArguments,
  );
  /** Waits for such a run's signal, and gives the name of its reason. */
  const stopped = (id) => ask(async ({ runs }, runId) => {
    const { signal } = runs.get(runId);
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
    return signal.reason.name;
  }, id);
  return { ask, begin, call, stopped, kill, pid: child.pid };
}

function serve([home, options]) {
  const opened = require('runcore').Recorder.open(home, JSON.parse(options));
  const runs = new Map();
  process.on('message', async ({ number, body, args }) => {
    try {
      const run = new Function('require', `return ${body}`)(require);
      process.send({ number, value: await run({ recorder: await opened, runs }, ...args) });
    } catch ({ message, code }) {
      process.send({ number, error: { message, code } });
    }
  });
}

if (require.main === module) serve(process.argv.slice(2));

module.exports = { agent };
