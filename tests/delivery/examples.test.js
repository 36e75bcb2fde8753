'use strict';
// The example harnesses, and every JavaScript example in the manual.

const assert = require('node:assert/strict');
const { execFileSync, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Recorder, Registry } = require('runcore');
const { ROOT, scratch, runcore, until } = require('../support');
const { codeBlocks, readPage, startProject } = require('../support/manual.js');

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

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(markdown) {
  const headings = [...markdown.matchAll(/^#+ (.*)/gm)].map(([, heading]) => heading);
  return headings.map((heading) => heading.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-'));
}

// The guide's examples build on each other, so it has a test of its own.
for (const page of pages.filter((name) => name !== 'docs/guide.md')) {
  codeBlocks(readPage(page), 'js').forEach((code, index) => test(`example ${index + 1} of ${page} runs`, async (t) => {
    const project = await startProject(t);
    const file = /^(import|export) /m.test(code) ? 'example.mjs' : 'example.cjs';
    fs.writeFileSync(path.join(project.folder, file), code);
    const { status, stdout, stderr } = await project.node([file]);
    assert.equal(status, 0, stderr);
    // A comment of the form `// → text` promises a line of output.
    for (const [, promised] of code.matchAll(/\/\/ → (.*)/g)) {
      assert.ok(stdout.split('\n').includes(promised), `${promised} is not in ${stdout}`);
    }
  }));

  codeBlocks(readPage(page), 'console').forEach((session, index) => {
    test(`session ${index + 1} of ${page} is what the command prints`, () => {
      const commands = [...session.matchAll(/^\$ (?:runcore|npm start) ?(.*)\n((?:[^$].*\n)*)/gm)];
      assert.equal(commands.length, session.match(/^\$ /gm).length, 'it has a command that this test cannot run');
      for (const [, args, output] of commands) {
        assert.equal(runcore((args || 'history examples/sample -n 7').split(' '), { cwd: ROOT }).stdout, output);
      }
    });
  });
}

for (const page of [...pages, 'CHANGELOG.md']) {
  test(`the links of ${page} lead somewhere`, () => {
    for (const [, file, anchor] of readPage(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = file ? path.join(path.dirname(page), file) : page;
      assert.ok(fs.existsSync(path.join(ROOT, target)), `${target} is missing`);
      if (anchor) assert.ok(anchorsOf(readPage(target)).includes(anchor), `${target} has no heading for #${anchor}`);
    }
  });
}
