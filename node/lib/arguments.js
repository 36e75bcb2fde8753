'use strict';
// Turns the general API's arguments into what Rust takes. Rust checks their contents.

const { RuncoreError } = require('./errors.js');

/** @param {string} message @param {unknown} [cause] */
const invalid = (message, cause) => new RuncoreError('invalid-argument', message, { cause });

/** @param {string} name @param {unknown} value */
function pathArgument(name, value) {
  if (typeof value === 'string' && value !== '') return value;
  if (value instanceof URL && value.protocol === 'file:') return require('node:url').fileURLToPath(value);
  if (value instanceof URL && /^postgres(ql)?:$/.test(value.protocol)) return value.href;
  throw invalid(`${name}: expected a path`);
}

/** @param {unknown} bytes */
function bytesArgument(bytes) {
  if (typeof bytes === 'string') return Buffer.from(bytes);
  if (bytes instanceof ArrayBuffer) return new Uint8Array(bytes);
  if (!ArrayBuffer.isView(bytes)) throw invalid('bytes: expected a Buffer or Uint8Array');
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** A record of the caller's, as JSON.
 * @param {string} name @param {unknown} value
 * @param {(this: any, key: string, value: unknown) => unknown} [replacer] */
function recordArgument(name, value, replacer) {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw invalid(`${name}: expected an object`);
  try {
    return String(JSON.stringify(value, replacer));
  } catch (error) {
    throw invalid(`${name}: ${/** @type {Error} */ (error).message}`, error);
  }
}

/** Options or a query, as JSON. `null` is the same as leaving a key out, and an error is its message.
 * What JSON would turn into `null` is refused. @param {string} name @param {unknown} value */
function optionsArgument(name, value) {
  if (value === undefined || value === null) return '{}';
  return recordArgument(name, value, function (key, item) {
    const given = this[key];
    if (given === null || given === undefined) return undefined;
    if (given instanceof Error) return given.message;
    if (typeof item === 'function') throw new Error(`${key} cannot be a function`);
    const becomesNull = item === null || (typeof item === 'number' && !Number.isFinite(item));
    if (becomesNull) throw new Error(`${key} cannot be ${given}`);
    return item;
  });
}

/** A query with the caller's time and zone.
 * @param {unknown} query @returns {[string, number, string | undefined]} */
const queryArguments = (query) => [optionsArgument('query', query), Date.now(), process.env.TZ];

/** Takes the signal out of some options.
 * @template {{ signal?: AbortSignal }} T @param {T | undefined} options
 * @returns {[AbortSignal | undefined, Omit<T, 'signal'>]} */
function splitSignal(options) {
  if (typeof (options ?? {}) !== 'object') throw invalid('options: expected an object');
  const { signal, ...rest } = options ?? /** @type {T} */ ({});
  if (signal && !(signal instanceof AbortSignal)) throw invalid('options.signal: expected an AbortSignal');
  return [signal, rest];
}

/** @param {string} name @param {unknown} value */
function stringArgument(name, value) {
  if (typeof value !== 'string') throw invalid(`${name}: expected a string`);
  return value;
}

/** The options of `begin` as JSON. Only `meta` is the caller's own data, in which a `null` means itself.
 * @param {{ meta?: unknown }} [options] */
function beginArgument(options) {
  if (options?.meta === undefined) return optionsArgument('options', options);
  const { meta, ...rest } = options;
  return recordArgument('options', { ...JSON.parse(optionsArgument('options', rest)), meta });
}

/** @param {string} name @param {import('../types/registry').Steps} [progress]
 * @returns {[string, string]} */
function stageArguments(name, progress) {
  return [stringArgument('name', name), progress ? optionsArgument('progress', progress) : 'null'];
}

/** Anything that was thrown, in words. @param {any} thrown */
function describeThrown(thrown) {
  if (typeof thrown === 'string') return thrown;
  try {
    if (typeof thrown.message === 'string' && thrown.message !== '') return thrown.message;
    return thrown instanceof Error ? String(thrown) : require('node:util').inspect(thrown, { breakLength: Infinity });
  } catch {
    return 'an error that cannot be shown';
  }
}

/** An outcome or ending as JSON. Under `key` it may have anything that was thrown.
 * @param {string} name @param {any} ending @param {string} key */
function endingArgument(name, ending, key) {
  const thrown = ending?.[key];
  if (thrown === undefined || thrown === null) return optionsArgument(name, ending);
  return optionsArgument(name, { ...ending, [key]: describeThrown(thrown) });
}

module.exports = {
  invalid, pathArgument, bytesArgument, recordArgument, optionsArgument, queryArguments, splitSignal,
  stringArgument, beginArgument, stageArguments, endingArgument,
};
