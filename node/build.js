'use strict';
// Builds the addon and puts it where lib/native.js looks. An argument names another Cargo profile than `release`.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`runcore: ${message}`);
  process.exit(1);
}

/** The flags with which this platform links its C library. */
function linkFlags() {
  // Otherwise the addon needs VCRUNTIME140.dll, which Windows does not come with.
  if (process.platform === 'win32') return '-Ctarget-feature=+crt-static';
  const { header } = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  // Rust makes no shared library for musl unless musl is linked dynamically.
  if (process.platform === 'linux' && !header.glibcVersionRuntime) return '-Ctarget-feature=-crt-static';
  return undefined;
}

/** Gives the path of the shared library. @param {string} profile */
function build(profile) {
  const flags = linkFlags();
  const env = flags ? { ...process.env, RUSTFLAGS: `${flags} ${process.env.RUSTFLAGS ?? ''}` } : process.env;
  const args = ['build', '--locked', '-p', 'runcore-node', '--profile', profile];
  const cargo = spawnSync('cargo', [...args, '--message-format=json-render-diagnostics'], {
    cwd: __dirname, env, stdio: ['ignore', 'pipe', 'inherit'], encoding: 'utf8', maxBuffer: Infinity,
  });
  if (cargo.error) fail(`building the addon needs Rust, and cargo did not start (${cargo.error.message})`);
  if (cargo.status !== 0) fail('cargo could not build the addon');

  /** @type {{ target?: { name: string }, filenames?: string[] }[]} */
  const messages = cargo.stdout.trim().split('\n').map((line) => JSON.parse(line));
  const files = messages.findLast(({ target }) => target?.name === 'runcore_node')?.filenames;
  return files?.find((name) => /\.(so|dylib|dll)$/.test(name)) ?? fail('cargo built no shared library');
}

// npm also runs this in an unpacked tarball, which has its addon and no source.
if (fs.existsSync(path.join(__dirname, 'Cargo.toml'))) {
  const library = build(process.argv[2] ?? 'release');
  // A new file is renamed into place, since writing over a library that is loaded crashes the processes that use it.
  const addon = path.join(__dirname, `runcore.${process.platform}-${process.arch}.node`);
  fs.copyFileSync(library, `${addon}.${process.pid}`);
  fs.renameSync(`${addon}.${process.pid}`, addon);
}
