'use strict';
// The two routes to the command, so that every test runs against both.

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { ROOT, COMMAND, scratch } = require('../support');
const { run } = require('../support/tools.js');

const SAMPLE = path.join(ROOT, 'examples', 'sample');

function buildBinary() {
  const args = ['build', '--locked', '-q', '-p', 'runcore-cli', '--message-format=json-render-diagnostics'];
  const messages = run('cargo', args, { cwd: ROOT });
  const artifacts = messages.trim().split('\n').map((line) => JSON.parse(line));
  return artifacts.findLast(({ executable }) => executable).executable;
}

const ROUTES = { binary: [process.env.RUNCORE_BINARY ?? buildBinary()], npm: [process.execPath, COMMAND] };

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** A function that runs the command to its end, with more ways to run it as its properties. */
function commandFor(t, [program, ...before]) {
  const bin = scratch(t);
  const script = `#!/bin/sh\nexec ${[program, ...before].map(quoted).join(' ')} "$@"\n`;
  fs.writeFileSync(path.join(bin, 'runcore'), script, { mode: 0o755 });
  const settings = (options) => ({
    ...options,
    env: {
      ...process.env,
      PATH: `${bin}${path.delimiter}${process.env.PATH}`,
      TZ: 'UTC', COLUMNS: '', NO_COLOR: '', RUNCORE_HOME: '', RUNCORE_RUN_ID: '',
      ...options?.env,
    },
  });
  const toEnd = (file, args, options) => spawnSync(file, args, {
    encoding: 'utf8', timeout: 30_000, ...settings(options),
  });

  const runcore = (args, options) => toEnd(program, [...before, ...args], options);
  return Object.assign(runcore, {
    json: (args, options) => JSON.parse(runcore([...args, '--json'], options).stdout),

    /** Runs a script in which `runcore` is this route. */
    shell: (text, options) => toEnd('sh', ['-ec', text], options),

    /** The same on a terminal, whose lines end in CRLF. */
    terminal: (text, options) => toEnd('script', ['-qec', text, '/dev/null'], {
      ...options, env: { TERM: 'xterm', ...options?.env },
    }),

    /** Starts it. The child has what it has printed so far as `seen`, and a promise of its end as `closed`. */
    start: (args, options) => started(t, spawn(program, [...before, ...args], settings(options))),

    startInTerminal: (text, options) => started(t, spawn('script', ['-qec', text, '/dev/null'], settings({
      ...options, env: { TERM: 'xterm', ...options?.env },
    }))),
  });
}

function started(t, child) {
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => { seen[name] += text; });
  }
  t.after(() => child.kill('SIGKILL'));
  return Object.assign(child, { seen, closed: once(child, 'close') });
}

/** Like `test`, once for each route. The body gets the test and the command. */
function commandTest(name, ...rest) {
  const body = rest.pop();
  for (const [route, words] of Object.entries(ROUTES)) {
    test(`${name} (${route})`, rest[0] ?? {}, (t) => body(t, commandFor(t, words)));
  }
}

const onUnix = { skip: process.platform === 'win32' && 'needs a Unix shell and signals' };
const hasScript = spawnSync('script', ['-qec', 'true', '/dev/null']).status === 0;
const inTerminal = { skip: !hasScript && 'needs util-linux script' };

/** The lines of a table, without its header. */
const rowsOf = ({ stdout }) => stdout.trimEnd().split('\n').slice(1);

/** The records of CSV, as objects. */
function recordsOf({ stdout }) {
  const unquoted = (field) => (field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field);
  const fieldsOf = (line) => [...`${line},`.matchAll(/("(?:[^"]|"")*"|[^,]*),/g)].map(([, field]) => unquoted(field));
  const [names, ...records] = stdout.trimEnd().split('\n').map(fieldsOf);
  return records.map((fields) => Object.fromEntries(names.map((name, index) => [name, fields[index]])));
}

module.exports = { SAMPLE, commandTest, onUnix, inTerminal, rowsOf, recordsOf };
