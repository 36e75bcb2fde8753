'use strict';
// Makes tumwater's row objects from what Rust hands over.

const { readRows } = require('../columns.js');

/** @typedef {import('../../types/tumwater').RunRow} RunRow */

/** @param {string} json The text of a `ts` that is no number. It is empty for one that is missing. */
const parseOddTs = (json) => (json === '' ? undefined : JSON.parse(json));

/** @param {InstanceType<typeof import('../columns.js').ColumnReader>} next @returns {RunRow} */
function readRow(next) {
  const oddTs = next.name();
  const ms = next.number();
  const ts = oddTs === null ? ms : parseOddTs(oddTs);
  const time = next.text();
  const tokens = next.number();
  const costUsd = next.number();
  const peakContextTokens = next.numberOrNull();
  const role = next.name();
  const run = next.number();
  const result = next.name();
  const model = next.name();
  const durationMs = next.numberOrNull();
  const usage = next.text();
  const detail = next.text();
  // The order of the keys counts, and a spread would be several times slower.
  return peakContextTokens === null
    ? { ts, time, tokens, costUsd, role, run, result, model, durationMs, usage, detail }
    : { ts, time, tokens, costUsd, peakContextTokens, role, run, result, model, durationMs, usage, detail };
}

/** @param {import('../../types/native').Columns[]} batches */
const makeRows = (batches) => readRows(batches, readRow);

/** @param {import('../../types/tumwater').Role} role */
function roleList(role) {
  return role === null || role === undefined ? null : [role].flat().filter((id) => typeof id === 'string');
}

module.exports = { makeRows, roleList };
