'use strict';

const { native } = require('../native.js');

const constants = native.dshConstants();

/** @param {unknown} thrown */
function describe(thrown) {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Removes the keys whose value is `undefined`. @template {Record<string, unknown>} T @param {T} object */
function compact(object) {
  for (const key in object) if (object[key] === undefined) delete object[key];
  return object;
}

/** Throws if an option that we do not know is set. A later revision may rely on it, as on `exclusive`.
 * @param {string} call @param {Record<string, unknown>} unknown what is left once the known options are taken out */
function refuseUnknown(call, unknown) {
  const name = Object.keys(unknown).find((key) => unknown[key] !== undefined);
  if (name !== undefined) throw new TypeError(`${call}: runcore/dsh does not know the option ${JSON.stringify(name)}`);
}

module.exports = { constants, describe, compact, refuseUnknown };
