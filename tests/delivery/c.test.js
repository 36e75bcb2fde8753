'use strict';
// The C library as its users get it: installed, then linked into the programs of tests/c.
// RUNCORE_PROFILE names another Cargo profile than `release`.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');
const { Server, reasonToSkip } = require('../../scripts/postgres.js');
const { functionsOf, program } = require('../c/arguments.js');
const { needs, run } = require('../support/tools.js');
const { ROOT, child, scratch, until } = require('../support');

const SOURCES = path.join(__dirname, '..', 'c');
const SAMPLE = path.join(ROOT, 'examples', 'sample', 'events.jsonl');
const HEADER = fs.readFileSync(path.join(ROOT, 'include', 'runcore.h'), 'utf8');
const VALGRIND = ['-q', '--error-exitcode=99', '--leak-check=full', '--errors-for-leak-kinds=definite,indirect', '--show-leak-kinds=definite,indirect', '--fair-sched=yes'];

describe('the C library', { skip: process.platform === 'linux' ? needs('make').skip : 'elsewhere, tests/c/CMakeLists.txt tests it' }, () => {
  let work, prefix, lib, programs = 0;

  before(() => {
    work = fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-c-'));
    run('make', ['-C', path.join(ROOT, 'ffi'), 'install', `DESTDIR=${work}`, 'PREFIX=/staged', `PROFILE=${process.env.RUNCORE_PROFILE ?? 'release'}`]);
    // A release is unpacked anywhere, so nothing may depend on where it was installed.
    prefix = path.join(work, 'moved');
    lib = path.join(prefix, 'lib');
    fs.renameSync(path.join(work, 'staged'), prefix);
  });
  after(() => fs.rmSync(work, { recursive: true, force: true }));

  const shared = () => [`-I${prefix}/include`, `-L${lib}`, '-lcore', '-pthread'];
  const pkgConfig = (...args) => run('pkg-config', [...args, 'runcore'], { env: { ...process.env, PKG_CONFIG_PATH: `${lib}/pkgconfig` } }).trim().split(/\s+/);
  const linksShared = (file) => run('readelf', ['-d', file]).includes('[libcore.so.0]');

  /** Builds a program from a file of tests/c, or from any other by its full path. */
  function compile(source, flags = shared()) {
    const [compiler, standard] = source.endsWith('.cpp') ? ['g++', '-std=c++17'] : ['cc', '-std=c99'];
    const built = path.join(work, `program-${programs++}`);
    run(compiler, [standard, '-Wall', '-Wextra', '-Werror', '-pedantic', '-g', `-I${SOURCES}`, path.resolve(SOURCES, source), ...flags, `-Wl,-rpath,${lib}`, '-o', built]);
    return built;
  }

  function compileText(name, text) {
    fs.writeFileSync(path.join(work, name), text);
    return compile(path.join(work, name));
  }

  function rustExample(name) {
    const messages = run('cargo', ['build', '--locked', '--workspace', '--example', name, '--message-format=json'], { cwd: ROOT });
    return messages.trim().split('\n').map((line) => JSON.parse(line)).findLast(({ executable }) => executable).executable;
  }

  /** Tests a program as it is, and again under Valgrind. */
  function testTwice(name, options, build) {
    test(name, options, async (t) => {
      const built = build();
      run(built, [], { cwd: scratch(t) });
      await t.test('is clean under Valgrind', needs('valgrind'), () => {
        run('valgrind', [...VALGRIND, `--suppressions=${prefix}/share/runcore/valgrind.supp`, built], { cwd: scratch(t) });
      });
    });
  }

  test('installs under its SONAME, and exports just the functions of the header', () => {
    assert.equal(fs.readlinkSync(`${lib}/libcore.so`), 'libcore.so.0');
    assert.match(run('readelf', ['-d', `${lib}/libcore.so`]), /SONAME.*\[libcore\.so\.0\]/);
    const exported = run('nm', ['-D', '--defined-only', `${lib}/libcore.so`]).trim().split('\n').map((line) => line.split(' ').at(-1));
    assert.deepEqual(exported.sort(), functionsOf(HEADER).map(({ name }) => name).sort());
  });

  test('has the version of the npm package, and runcore.hpp leaves out no function', () => {
    assert.ok(HEADER.includes(`#define RUNCORE_VERSION "${require('../../package.json').version}"`));
    const parts = fs.readdirSync(`${prefix}/include`, { recursive: true }).filter((name) => name.endsWith('.hpp'));
    const used = new Set(parts.flatMap((name) => fs.readFileSync(`${prefix}/include/${name}`, 'utf8').match(/\w+/g)));
    assert.deepEqual(functionsOf(HEADER).filter(({ name }) => !used.has(name)), []);
  });

  testTwice('serves a C99 host', {}, () => compile('api.c'));
  testTwice('serves a C++17 host', needs('g++'), () => compile('api.cpp'));
  testTwice('takes typed options from C++', needs('g++'), () => compile('options.cpp'));
  testTwice('names each argument that is NULL or not UTF-8, and leaves the output alone', {}, () => compileText('arguments.c', program(HEADER)));
  testTwice('lets threads share handles and answers', {}, () => compile('threads.c'));

  for (const [source, ...tools] of [['api.c'], ['api.cpp', 'g++']]) {
    test(`links ${source} through pkg-config, shared and static`, needs('pkg-config', ...tools), (t) => {
      const built = ['--libs', '--variable=static_libs'].map((libs) => compile(source, [...pkgConfig('--cflags'), ...pkgConfig(libs)]));
      assert.deepEqual(built.map(linksShared), [true, false]);
      for (const file of built) run(file, [], { cwd: scratch(t) });
    });
  }

  test('links both languages through CMake, shared and static', needs('cmake', 'g++'), (t) => {
    const cwd = scratch(t);
    run('cmake', [SOURCES, `-DCMAKE_PREFIX_PATH=${prefix}`], { cwd });
    run('cmake', ['--build', '.', '--parallel', '2'], { cwd });
    assert.deepEqual(['c_runcore', 'c_static', 'cpp_runcore', 'cpp_static'].map((name) => linksShared(path.join(cwd, name))), [true, false, true, false]);
    assert.match(run('ctest', ['--output-on-failure'], { cwd }), /0 tests failed out of 4/);
  });

  test('can be unloaded by a thread that then exits', (t) => {
    const built = compile('dlclose.c', [`-I${prefix}/include`, '-pthread', '-ldl']);
    assert.equal(linksShared(built), false);
    assert.match(run('readelf', ['-d', `${lib}/libcore.so.0`]), /NODELETE/);
    run(built, [`${lib}/libcore.so.0`], { cwd: scratch(t) });
  });

  test('neither hangs a forked child nor lets it keep a dead parent alive', (t) => {
    run(compile('fork.c'), [], { cwd: scratch(t) });
  });

  test('stays flat in memory, descriptors and threads', (t) => {
    assert.match(run(compile('soak.c'), ['20000', '500'], { cwd: scratch(t) }), /^20000 events, 500 runs: \d+ KiB/m);
  });

  test('comes with the command', () => {
    assert.match(run(path.join(prefix, 'bin', 'runcore'), ['history', SAMPLE]), /feature +#41 +merged/);
  });

  test('prints the same rows for the sample as Rust and Node', () => {
    const fromNode = run(process.execPath, [path.join(ROOT, 'examples', 'history.js'), SAMPLE]);
    assert.match(fromNode, /^feature #41 changed [0-9a-f]{7} \$0\.61$/m);
    assert.equal(run(compile(path.join(ROOT, 'examples', 'history.c')), [SAMPLE]), fromNode);
    assert.equal(run(rustExample('history'), [SAMPLE]), fromNode);
  });

  test('writes to one folder at once with Rust and Node, and all see the same runs', (t) => recordTogether(t, scratch(t)));

  test('does the same in one database', { skip: reasonToSkip() }, async (t) => {
    const server = await Server.create();
    t.after(() => server.stop());
    await recordTogether(t, server.newDatabase());
  });

  async function recordTogether(t, home) {
    const RUNS = 30;
    const native = [compile('peer.c'), rustExample('peer')].map((file) => spawn(file, [home, RUNS], { stdio: ['pipe', 'pipe', 'inherit'] }));
    const peers = [...native, child(t, async (home, runs) => {
      const meet = () => new Promise((resolve) => { process.stdin.once('data', resolve); console.log('ready'); });
      const recorder = await require('runcore').Recorder.open(home, { maxRecords: 1000 });
      await meet();
      for (let i = 0; i < runs; i++) {
        const recorded = await recorder.begin({ role: 'peer', model: 'node' });
        recorded.spend({ cost: 0.25 });
        await recorder.mergeDone(await recorded.end({ state: 'succeeded', commit: 'c0ffee' }));
      }
      await meet();
      return Promise.all([recorder.registry.list(), recorder.history.rows(), recorder.ledger.rollup()]);
    }, home, RUNS)];
    const outputs = peers.map(() => '');
    peers.forEach((peer, i) => {
      t.after(() => peer.kill('SIGKILL'));
      peer.stdout.on('data', (text) => { outputs[i] += text; });
    });
    const printed = (count) => until(() => outputs.every((output) => output.split('\n').length > count));
    for (const meeting of [1, 2]) {
      await printed(meeting);
      for (const peer of peers) peer.stdin.write('\n');
    }
    await printed(3);

    const [c, rust, node] = outputs.map((output) => JSON.parse(output.split('\n')[2]));
    assert.deepEqual([c, rust], [node, node]);
    const [runs, { rows }, { groups }] = c;
    assert.deepEqual(rows.map((row) => [row.run, row.result]).sort(([a], [b]) => a - b), Array.from({ length: 3 * RUNS }, (_, i) => [i + 1, 'changed']));
    assert.deepEqual(runs.map(({ id, state }) => [id, state]).sort(), rows.map(({ runId }) => [runId, 'succeeded']).sort());
    assert.deepEqual(groups.map(({ key, amount }) => [key, amount]).sort(), ['c', 'node', 'rust'].map((key) => [key, RUNS / 4]));
  }

  for (const [language, ...tools] of [['c'], ['cpp', 'g++']]) {
    test(`runs the manual's ${language} examples, which print what it says`, needs(...tools), (t) => {
      const page = fs.readFileSync(path.join(ROOT, 'docs', 'c.md'), 'utf8');
      const examples = [...page.matchAll(new RegExp(`^\`\`\`${language}\\n([^\`]*)\`\`\`\\n(?:\\n\`\`\`text\\n([^\`]*))?`, 'gm'))];
      assert.ok(examples.length > 0);
      assert.equal(examples.length, page.split(`\`\`\`${language}\n`).length - 1);
      for (const [, source, output] of examples) assert.equal(run(compileText(`manual.${language}`, source), [], { cwd: scratch(t) }), output);
    });
  }
});
