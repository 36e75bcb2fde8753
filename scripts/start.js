'use strict';
// `npm start`: builds the addon if it is out of date, then runs the command. With no command, it shows the sample.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const root = path.join(__dirname, '..');

const HINT = `
More to try on the sample:
  npm start -- show feature#42 examples/sample
  npm start -- spend examples/sample --by day
  npm start -- report examples/sample -o report.html`;

/** @param {string} file */
const changedAt = (file) => fs.statSync(path.join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Cargo cannot be asked, since the addon may have been built with another profile. */
function isUpToDate() {
  const addons = fs.readdirSync(path.join(root, 'node')).filter((name) => name.endsWith('.node'));
  const builtAt = Math.max(0, ...addons.map((name) => changedAt(`node/${name}`)));
  const crates = fs.readdirSync(root).filter((name) => fs.existsSync(path.join(root, name, 'Cargo.toml')));
  const folders = crates.map((crate) => `${crate}/src`).filter((folder) => changedAt(folder) > 0);
  const sources = folders.flatMap((folder) => fs.readdirSync(path.join(root, folder), { recursive: true })
    .map((name) => `${folder}/${name}`));
  return ['Cargo.toml', 'Cargo.lock', ...sources].every((file) => changedAt(file) < builtAt);
}

if (!isUpToDate()) {
  const build = spawnSync(process.execPath, [path.join(root, 'node', 'build.js'), 'start'], { stdio: 'inherit' });
  if (build.status !== 0) process.exit(1);
}

const showsSample = process.argv.length === 2;
if (showsSample) process.argv.push('history', path.join(root, 'examples', 'sample'), '-n', '7');
// npm moves to the package's folder, but a relative path is meant from where it was started.
process.chdir(process.env.INIT_CWD ?? '.');
require('../node/bin/runcore.js');
if (showsSample) console.error(HINT);
