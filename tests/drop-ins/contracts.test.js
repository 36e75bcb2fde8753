'use strict';

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const path = require('node:path');
const { test } = require('node:test');

/** These cases expect `/` in a path, a symbolic link, EISDIR from Node or a file mode, so they cannot pass on Windows. */
const UNIX_ONLY = [
  'faults.json: F1 a live holder lock outlasts the attempts',
  'faults.json: F1 a young empty lock outlasts the attempts',
  'faults.json: F1 a young garbled lock outlasts the attempts',
  'io.json: a directory is an error, not a missing file',
  'io.json: the file mode is kept',
  'io.json: write, read, copy, rename, remove',
  'registry.json: constants and runsFile',
];

for (const name of ['tumwater', 'amicus', 'dsh']) {
  test(`runcore/${name} passes every case of its contract`, async (t) => {
    const args = [path.join(__dirname, '..', 'contracts', `check-${name}.cjs`), require.resolve(`runcore/${name}`), path.join(__dirname, '..', 'contracts', name)];
    const output = await new Promise((resolve) => execFile(process.execPath, args, (_, stdout, stderr) => resolve(stdout + stderr)));
    const failures = [...output.matchAll(/^FAIL (.*)/gm)].map(([, title]) => title);
    const excused = process.platform === 'win32' ? failures.filter((title) => UNIX_ONLY.includes(title)) : [];
    assert.match(output, new RegExp(`^[1-9]\\d* passed, ${excused.length} failed\n$`, 'm'));
    t.diagnostic(output.trim().split('\n').at(-1));
  });
}

for (const entry of ['runcore', 'runcore/tumwater', 'runcore/amicus', 'runcore/dsh']) {
  test(`${entry} gives import the names that it gives require`, async () => {
    const imported = Object.keys(await import(entry)).filter((name) => !['default', 'module.exports'].includes(name));
    assert.deepEqual(imported, Object.keys(require(entry)).sort());
  });
}
