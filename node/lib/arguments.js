'use strict';
// Turns the general API's arguments into what Rust takes. Rust checks their contents.

const { RuncoreError } = require('./errors');

/** @param {string} message @param {unknown} [cause] */
const invalid = (message, cause) => new RuncoreError('invalid-argument', message, { cause });

/** @param {string} name @param {unknown} value */
function pathArgument(name, value) {
  if (value instanceof URL && value.protocol === 'file:') return require('node:url').fileURLToPath(value);
  if (value instanceof URL && /^postgres(ql)?:$/.test(value.protocol)) return value.href;
  if (typeof value !== 'string' || value === '') throw invalid(`${name}: expected a path`);
  return value;
}

/** @param {unknown} bytes */
function bytesArgument(bytes) {
  if (typeof bytes === 'string') return Buffer.from(bytes);
  if (bytes instanceof ArrayBuffer) return new Uint8Array(bytes);
  if (!ArrayBuffer.isView(bytes)) throw invalid('bytes: expected a Buffer or Uint8Array');
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** A record of the caller's, as JSON.
 * @param {string} name @param {unknown} value @param {(this: any, key: string, value: unknown) => unknown} [replacer] */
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
  return recordArgument(name, value ?? {}, function (key, item) {
    const given = this[key];
    if (given === null || given === undefined) return undefined;
    if (given instanceof Error) return given.message;
    if (item === null || typeof item === 'function' || (typeof item === 'number' && !Number.isFinite(item))) {
      throw new Error(`${key} cannot be ${typeof item === 'function' ? 'a function' : given}`);
    }
    return item;
  });
}

/** A query with the caller's time and zone. @param {unknown} query @returns {[string, number, string | undefined]} */
const queryArguments = (query) => [optionsArgument('query', query), Date.now(), process.env.TZ];

/** Takes the signal out of some options.
 * @template {{ signal?: AbortSignal }} T @param {T | undefined} options @returns {[AbortSignal | undefined, Omit<T, 'signal'>]} */
function splitSignal(options) {
  if (typeof (options ?? {}) !== 'object') throw invalid('options: expected an object');
  const { signal, ...rest } = options ?? /** @type {T} */ ({});
  if (signal && !(signal instanceof AbortSignal)) throw invalid('options.signal: expected an AbortSignal');
  return [signal, rest];
}

module.exports = { invalid, pathArgument, bytesArgument, recordArgument, optionsArgument, queryArguments, splitSignal };
