'use strict';
// Loads the addon, and helps to unpack its answers.

/** @import { Addon } from '../types/native' */

/** Where an addon was looked for, and why it was not loaded. @typedef {{ place: string, error: Error }} Attempt */

const PLATFORM = `${process.platform}-${process.arch}`;

/** Trying the addons for both C libraries is quicker than asking which one this Node uses. */
const BUILDS = process.platform === 'linux' ? [PLATFORM, `${PLATFORM}-musl`] : [PLATFORM];

/** A bundler moves this code into a file of its own, which in an ES module does not even know its name. */
const HERE = typeof __filename === 'string' ? __filename : process.argv[1];
const IS_BUNDLED = !/[\\/]lib[\\/]native\.js$/.test(HERE);

/** The addon's file in the optional package for a build. @param {string} name */
function fileInPackage(name) {
  // Unlike `require` itself, this is left alone by bundlers.
  const requireHere = require('node:module').createRequire(HERE);
  const { version } = require('../../package.json');
  const found = requireHere(`${name}/package.json`).version;
  if (found !== version) throw new Error(`it is version ${found}, and runcore is ${version}`);
  return requireHere.resolve(name);
}

/** The places to look, in order. @returns {{ file?: string, packageName?: string }[]} */
function places() {
  const chosen = process.env.RUNCORE_ADDON;
  if (chosen) return [{ file: require('node:path').resolve(chosen) }];
  const packages = BUILDS.map((build) => ({ packageName: `runcore-${build}` }));
  if (IS_BUNDLED) return packages;
  const folder = HERE.slice(0, -'lib/native.js'.length);
  return [...BUILDS.map((build) => ({ file: `${folder}runcore.${build}.node` })), ...packages];
}

/** @param {Attempt[]} attempts */
function unavailable(attempts) {
  const tried = attempts.map(({ place, error }) => {
    const [reason] = error.message.replace(`${place}: `, '').split('\n');
    return `  ${place}: ${reason}`;
  });
  const advice = IS_BUNDLED
    ? 'runcore has been bundled. Mark it as external in the bundler, and install it beside the bundle.'
    : 'Install runcore with its optional dependencies, or install Rust and run `npm run build` in a checkout of it.';
  const lines = [`runcore could not load its addon for ${PLATFORM}. Tried:`, ...tried, advice];
  lines.push('RUNCORE_ADDON can name the file to load.');
  // A file that is there and does not load says more than one that is missing.
  const { error: cause } = attempts.find(({ place }) => require('node:fs').existsSync(place)) ?? attempts[0];
  const { RuncoreError } = require('./errors.js');
  return new RuncoreError('addon-unavailable', lines.join('\n'), { cause });
}

/** @returns {Addon} */
function load() {
  /** @type {Attempt[]} */
  const attempts = [];
  for (const { file, packageName } of places()) {
    let place = String(file ?? packageName);
    try {
      if (packageName) place = fileInPackage(packageName);
      const addon = { exports: /** @type {Addon} */ ({}) };
      // Windows loads from a long path only in this form.
      process.dlopen(addon, process.platform === 'win32' ? require('node:path').toNamespacedPath(place) : place);
      addon.exports.setErrorFactory((failure) => require('./errors.js').errorFrom(failure));
      return addon.exports;
    } catch (error) {
      attempts.push({ place, error: /** @type {Error} */ (error) });
    }
  }
  throw unavailable(attempts);
}

/** The items of several JSON arrays. @param {string[]} arrays @returns {any[]} */
function parseArrays(arrays) {
  const items = arrays.length > 0 ? JSON.parse(arrays[0]) : [];
  for (let i = 1; i < arrays.length; i++) for (const item of JSON.parse(arrays[i])) items.push(item);
  return items;
}

module.exports = { native: load(), parseArrays };
