'use strict';
// The ways to install that compile runcore, each from a repository of the working tree's files.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { before, test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { version } = require('../../package.json');
const { ROOT, scratch } = require('../support');
const { assertMainJob, assertSampleRows, projectWith, userEnvironment } = require('../support/packages.js');
const { run } = require('../support/tools.js');

// Both places are the same each time, so that Cargo keeps its dependencies and one copy of the repository.
const TARGET = path.join(path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? 'target'), 'packages');
const REPOSITORY = path.join(TARGET, 'repository');

// What is tested is that the right files arrive, so the optimiser is left out.
const env = { ...userEnvironment(), CARGO_TARGET_DIR: TARGET, CARGO_PROFILE_RELEASE_OPT_LEVEL: '0', CARGO_PROFILE_RELEASE_LTO: 'off', CARGO_PROFILE_RELEASE_CODEGEN_UNITS: '16' };

before(() => {
  fs.rmSync(REPOSITORY, { recursive: true, force: true });
  const files = run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT }).split('\0');
  for (const file of files.filter((file) => file && fs.existsSync(path.join(ROOT, file)))) {
    fs.cpSync(path.join(ROOT, file), path.join(REPOSITORY, file), { verbatimSymlinks: true });
  }
  const git = (...args) => run('git', ['-c', 'user.name=test', '-c', 'user.email=', '-c', 'commit.gpgsign=false', ...args], { cwd: REPOSITORY });
  git('init');
  git('add', '.');
  git('commit', '--no-verify', '-m', 'The working tree');
});

/** Runs the history example as a crate of its own, whose manifest ends with this. */
function assertRustMainJob(t, dependencies) {
  const cwd = scratch(t);
  fs.cpSync(path.join(ROOT, 'host', 'examples', 'history.rs'), path.join(cwd, 'src', 'main.rs'));
  fs.writeFileSync(path.join(cwd, 'Cargo.toml'), `[package]\nname = "user"\nedition = "2024"\n\n[dependencies]\n${dependencies}\n`);
  assertSampleRows('cargo', ['run', '--quiet', '--release', '--'], { cwd, env });
}

test('the main job runs from an npm git dependency', (t) => {
  assertMainJob(projectWith(t, `git+${pathToFileURL(REPOSITORY)}`, env, '--allow-git=all'), env);
});

test('the main job runs from a Cargo git dependency', (t) => {
  assertRustMainJob(t, `runcore-host = { git = "${pathToFileURL(REPOSITORY)}" }`);
});

test('`cargo install` gives the command', (t) => {
  const root = scratch(t);
  run('cargo', ['install', '--locked', '--path', 'cli', '--root', root], { cwd: REPOSITORY, env });
  assert.match(run(path.join(root, 'bin', 'runcore'), ['history', path.join(ROOT, 'examples', 'sample')]), /feature +#41 +merged/);
});

test("the main job runs from `cargo package`'s crates, which have a licence and a readme", (t) => {
  const folder = scratch(t), crates = ['runcore', 'runcore-postgres', 'runcore-host'];
  run('cargo', ['package', '--locked', '--no-verify', ...crates.flatMap((name) => ['-p', name])], { cwd: REPOSITORY, env });
  const patches = crates.map((name) => {
    const unpacked = path.join(folder, `${name}-${version}`);
    run('tar', ['-xmzf', path.join(TARGET, 'package', `${name}-${version}.crate`), '-C', folder]);
    for (const file of ['LICENSE', 'README.md']) assert.deepEqual(fs.readFileSync(path.join(unpacked, file)), fs.readFileSync(path.join(ROOT, file)));
    return `${name} = { path = ${JSON.stringify(unpacked)} }`;
  });
  assertRustMainJob(t, `runcore-host = "${version}"\n\n[patch.crates-io]\n${patches.join('\n')}`);
});
