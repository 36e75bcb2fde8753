'use strict';
// The example harnesses, and every JavaScript example in the manual.

const assert = require('node:assert/strict');
const { execFileSync, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Recorder, Registry } = require('runcore');
const { ROOT, scratch, runcore, until } = require('./support');

function rustExample(name) {
  const messages = execFileSync('cargo', ['build', '--locked', '-q', '-p', 'runcore-host', '--example', name, '--message-format=json'], { cwd: ROOT, encoding: 'utf8', maxBuffer: Infinity });
  return messages.trim().split('\n').map((line) => JSON.parse(line)).findLast(({ executable }) => executable).executable;
}

const withSignals = { skip: process.platform === 'win32' && 'there, a signal from another process only kills' };

for (const [language, command] of [['Node', () => [process.execPath, path.join(ROOT, 'examples/harness.js')]], ['Rust', () => [rustExample('harness')]]]) {
  test(`the ${language} harness survives a crash, a cancel, its budget and Ctrl-C`, withSignals, async (t) => {
    const [program, ...before] = command(), home = scratch(t);
    const run = (...flags) => spawnSync(program, [...before, home, '--pace', '100', ...flags], { encoding: 'utf8' });
    assert.notEqual(run('--crash').status, 0);
    const restarted = run();
    assert.match(restarted.stdout, /^recovered director \w{8}: failed\n/m);
    assert.match(restarted.stdout, /merged \w{7} of bugfix, at attempt 2/);
    assert.match(run('--budget', '1').stderr, /the daily budget, \$1, is spent/);

    const slow = spawn(program, [...before, home, '--pace', '300']);
    t.after(() => slow.kill('SIGKILL'));
    await until(async () => (await new Registry(home).list({ state: 'running' })).filter((row) => row.stage).length === 2);
    slow.kill('SIGINT');
    assert.deepEqual(await once(slow, 'close'), [0, null]);

    const recorder = await Recorder.open(home), { rows } = await recorder.history.rows();
    assert.deepEqual([recorder.recovered, await recorder.pendingMerges()], [[], []]);
    assert.deepEqual(rows.slice(0, 3).map((row) => row.result), Array(3).fill('user_aborted'));
    assert.equal(rows.find((row) => row.role === 'docs').result, 'over_budget');
    assert.ok(rows.filter((row) => row.result === 'changed').length >= 4);
  });
}

const pages = ['README.md', ...fs.readdirSync(path.join(ROOT, 'docs')).filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`)];
const blocks = (page, language) => [...fs.readFileSync(path.join(ROOT, page), 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code);

for (const page of pages) {
  blocks(page, 'js').forEach((code, index) => test(`example ${index + 1} of ${page} runs`, (t) => {
    const folder = scratch(t), file = path.join(folder, /^import /m.test(code) ? 'example.mjs' : 'example.cjs');
    fs.mkdirSync(path.join(folder, 'node_modules'));
    fs.symlinkSync(ROOT, path.join(folder, 'node_modules/runcore'), 'junction');
    fs.writeFileSync(file, code);
    const { status, stdout, stderr } = spawnSync(process.execPath, [file], { cwd: folder, encoding: 'utf8', timeout: 20_000 });
    assert.equal(status, 0, stderr);
    // A comment of the form `// → text` promises a line of output.
    for (const [, promised] of code.matchAll(/\/\/ → (.*)/g)) assert.ok(stdout.split('\n').includes(promised), `${promised} is not in ${stdout}`);
  }));

  blocks(page, 'console').forEach((session, index) => test(`session ${index + 1} of ${page} is what the command prints`, () => {
    for (const [, args, output] of session.matchAll(/^\$ (?:runcore|npm start) ?(.*)\n((?:[^$].*\n)*)/gm)) {
      assert.equal(runcore((args || 'history examples/sample -n 7').split(' '), { cwd: ROOT }).stdout, output);
    }
  }));

  test(`the links of ${page} lead somewhere`, () => {
    const links = [...fs.readFileSync(path.join(ROOT, page), 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, link]) => link);
    assert.deepEqual(links.filter((link) => !fs.existsSync(path.join(ROOT, path.dirname(page), link))), []);
  });
}
