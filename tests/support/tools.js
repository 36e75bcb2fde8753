'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');

/** Runs a program that must succeed, and gives its output. */
function run(program, args, options) {
  const defaults = { encoding: 'utf8', timeout: 900_000, maxBuffer: Infinity };
  const { error, status, signal, stdout, stderr } = spawnSync(program, args, { ...defaults, ...options });
  assert.ifError(error);
  assert.equal(status, 0, `${program} ${args.join(' ')} ended with ${signal ?? status}\n${stdout}${stderr}`);
  return stdout;
}

const has = (tool) => !spawnSync(tool, ['--version']).error;

/** Options for a test that is skipped without these tools, except in CI, where it fails. */
function needs(...tools) {
  const missing = tools.filter((tool) => !has(tool));
  return { skip: missing.length > 0 && !process.env.CI && `${missing.join(' and ')} not installed` };
}

module.exports = { run, needs };
