'use strict';
// `npm test`: installs and builds what the tests need, then runs those of every language.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const root = path.join(__dirname, '..');

/** @param {string} program @param {string[]} args */
function run(program, ...args) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: 'inherit' });
  if (error) console.error(`runcore: ${program} did not start (${error.message})`);
  if (status !== 0) process.exit(1);
}

if (!fs.existsSync(path.join(root, 'node_modules', '@modelcontextprotocol'))) {
  run(process.execPath, String(process.env.npm_execpath), 'ci', '--ignore-scripts', '--include=dev');
}
run(process.execPath, path.join('node', 'build.js'));
run('cargo', 'test', '--workspace', '--locked');
const files = fs.readdirSync(path.join(root, 'tests'), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.js') && !name.startsWith('slow'));
run(process.execPath, '--test', '--test-reporter=spec', ...files.map((name) => path.join('tests', name)));
