'use strict';
// Makes tumwater's row objects from what Rust hands over.

/** @typedef {import('../../types/tumwater').RunRow} RunRow */

/** @param {string} json The text of a `ts` that is no number. It is empty for one that is missing. */
const parseOddTs = (json) => (json === '' ? undefined : JSON.parse(json));

/** V8 boxes each number that comes from a Float64Array, unless it is made into a small integer. @param {number} number */
const unboxed = (number) => (Object.is(number, number | 0) ? number | 0 : number);

/**
 * This is one loop with no calls to speak of, since a command runs most of it before V8 has optimised it.
 * @param {RunRow[]} rows
 * @param {import('../../types/native').Columns} columns
 */
function addRows(rows, [count, numbers, strings, text, names]) {
  let number = 0;
  let string = 0;
  let textEnd = 0;
  for (let left = count; left > 0; left--) {
    const oddTs = names[strings[string++]];
    const ms = numbers[number++];
    const ts = oddTs === null ? ms : parseOddTs(oddTs);
    const time = text.slice(textEnd, textEnd = strings[string++]);
    const tokens = unboxed(numbers[number++]);
    const costUsd = numbers[number++];
    const peakContextTokens = unboxed(numbers[number++]);
    const role = names[strings[string++]];
    const run = unboxed(numbers[number++]);
    const result = names[strings[string++]];
    const model = names[strings[string++]];
    const duration = numbers[number++];
    const durationMs = duration >= 0 ? unboxed(duration) : null;
    const usage = text.slice(textEnd, textEnd = strings[string++]);
    const detail = text.slice(textEnd, textEnd = strings[string++]);
    // The order of the keys counts, and a spread would be several times slower.
    rows.push(peakContextTokens > 0
      ? { ts, time, tokens, costUsd, peakContextTokens, role, run, result, model, durationMs, usage, detail }
      : { ts, time, tokens, costUsd, role, run, result, model, durationMs, usage, detail });
  }
}

/** The rows that a native call hands to its sink. @param {(sink: import('../../types/native').RowSink) => void} call */
function collectRows(call) {
  /** @type {RunRow[]} */
  const rows = [];
  call((columns) => addRows(rows, columns));
  return rows;
}

/** @param {import('../../types/tumwater').Role} role */
function roleList(role) {
  return role === null || role === undefined ? null : [role].flat().filter((id) => typeof id === 'string');
}

module.exports = { collectRows, roleList };
