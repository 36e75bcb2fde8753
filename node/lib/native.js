'use strict';
// Loads the addon, and helps to unpack its answers.

const { RuncoreError, errorFrom } = require('./errors');

/** @returns {import('../types/native').Addon} */
function load() {
  const platform = `${process.platform}-${process.arch}`;
  const stem = `${__dirname.slice(0, -'lib'.length)}runcore.${platform}`;
  const chosen = process.env.RUNCORE_ADDON;
  const paths = chosen ? [require('node:path').resolve(chosen)] : [`${stem}.node`];
  if (!chosen && process.platform === 'linux') paths.push(`${stem}-musl.node`);
  const failures = [];
  for (const path of paths) {
    try {
      const addon = { exports: /** @type {import('../types/native').Addon} */ ({}) };
      process.dlopen(addon, path);
      addon.exports.setErrorFactory(errorFrom);
      return addon.exports;
    } catch (error) {
      failures.push(/** @type {Error} */ (error));
    }
  }
  const tried = failures.map(({ message }, i) => `\n  ${paths[i]}: ${message.replace(`${paths[i]}: `, '')}`).join('');
  const advice = 'To build it, install Rust and run `npm run build` in a checkout of runcore. RUNCORE_ADDON can name the file to load.';
  // A file that is there and does not load says more than one that is missing.
  const cause = failures.find((_, i) => require('node:fs').existsSync(paths[i])) ?? failures[0];
  throw new RuncoreError('addon-unavailable', `runcore could not load its addon for ${platform}. Tried:${tried}\n${advice}`, { cause });
}

/** The items of several JSON arrays. @param {string[]} arrays @returns {any[]} */
function parseArrays(arrays) {
  const items = arrays.length > 0 ? JSON.parse(arrays[0]) : [];
  for (let i = 1; i < arrays.length; i++) for (const item of JSON.parse(arrays[i])) items.push(item);
  return items;
}

/** A double from Rust, where NaN stands for `null`. @param {number} number */
const known = (number) => (Number.isNaN(number) ? null : number);

module.exports = { native: load(), parseArrays, known };
