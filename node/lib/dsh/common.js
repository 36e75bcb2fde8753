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

module.exports = { constants, describe, compact };
