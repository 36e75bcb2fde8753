'use strict';
// `npm run bench [-- PART... --seed N]`, which runs every part unless some are named.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { parseArgs } = require('node:util');

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { seed: { type: 'string', default: '1' } },
  });
  execFileSync(process.execPath, [path.join(__dirname, '..', 'node', 'build.js')], { stdio: 'inherit' });
  if (!fs.existsSync(path.join(__dirname, 'node_modules'))) {
    execFileSync(process.execPath, [String(process.env.npm_execpath), 'ci'], { cwd: __dirname, stdio: ['ignore', 2, 2] });
  }
  /** @type {Record<string, (scratch: string, seed: number) => unknown>} */
  const parts = {
    ...require('./rivals.js'),
    ...require('./features.js'),
    ...require('./fields.js'),
    ...require('./spend.js'),
    ...require('./year.js').parts,
    ...require('./runs.js'),
    ...require('./postgres.js').parts,
    ...require('./command.js'),
  };
  const unknown = positionals.find((name) => !Object.hasOwn(parts, name));
  if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(parts).join(', ')}`);

  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-bench-'));
  process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
  const machine = `${os.availableParallelism()} cores of ${os.cpus()[0].model}, ${process.platform}`;
  console.log(`${machine}, Node ${process.version}, seed ${values.seed}`);
  const chosen = positionals.length > 0 ? positionals : Object.keys(parts);
  for (const name of chosen) await parts[name](scratch, Number(values.seed));
}

main();
