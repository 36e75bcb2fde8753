'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, scratch } = require('./index.js');
const { run } = require('./tools.js');

const SAMPLE = path.join(ROOT, 'examples', 'sample', 'events.jsonl');
const EXAMPLE = path.join(ROOT, 'examples', 'history.js');

/** The environment without what `npm test` and the tests' own settings add to it. */
function userEnvironment() {
  const added = /^(npm_(?!config_(registry|cache)$)|RUNCORE_|NODE_TEST)/;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !added.test(name)));
}

/** An empty npm project outside the checkout, which then installs `source`. */
function projectWith(t, source, env, ...flags) {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'package.json'), '{ "private": true }');
  run('npm', ['install', '--no-audit', '--no-fund', ...flags, source], { cwd, env });
  return cwd;
}

/** Checks a program's output for the sample against that of the checkout. */
function assertSampleRows(program, args, options) {
  const expected = run(process.execPath, [EXAMPLE, SAMPLE]);
  assert.match(expected, /^feature #41 changed /m);
  assert.equal(run(program, [...args, SAMPLE], options), expected);
}

/** Runs the history example and the command in a project that has installed runcore. */
function assertMainJob(cwd, env) {
  fs.copyFileSync(EXAMPLE, path.join(cwd, 'history.js'));
  assertSampleRows(process.execPath, ['history.js'], { cwd, env });
  const command = path.join(cwd, 'node_modules', '.bin', 'runcore');
  assert.match(run(command, ['history', SAMPLE], { cwd, env }), /feature +#41 +merged/);
}

module.exports = { userEnvironment, projectWith, assertSampleRows, assertMainJob };
