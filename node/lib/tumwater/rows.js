'use strict';
// Makes tumwater's row objects from what Rust hands over.

/** @typedef {import('../../types/tumwater').RunRow} RunRow */

/** @param {string} json The text of a `ts` that is no number. It is empty for one that is missing. */
const parseOddTs = (json) => (json === '' ? undefined : JSON.parse(json));

/**
 * Makes the rows of one batch, whose encoding `src/columns.rs` describes. It is one loop with no helpers, because a
 * short-lived process runs most of it before V8 has optimised it.
 * @param {RunRow[]} rows
 * @param {import('../../types/native').Columns} columns
 */
function addRows(rows, [count, numbers, integers, text, names]) {
  let number = 0;
  let integer = 0;
  let textEnd = 0;
  for (let left = count; left > 0; left--) {
    const oddTs = names[integers[integer++]];
    const ms = numbers[number++];
    const ts = oddTs === null ? ms : parseOddTs(oddTs);
    const time = text.slice(textEnd, textEnd = integers[integer++]);
    let tokens = integers[integer++];
    if (tokens < 0) tokens = numbers[number++];
    const costUsd = numbers[number++];
    let peakContextTokens = integers[integer++];
    if (peakContextTokens < 0) peakContextTokens = numbers[number++];
    const role = names[integers[integer++]];
    let run = integers[integer++];
    if (run < 0) run = numbers[number++];
    const result = names[integers[integer++]];
    const model = names[integers[integer++]];
    let duration = integers[integer++];
    if (duration < 0) duration = numbers[number++];
    const durationMs = duration >= 0 ? duration : null;
    const usage = text.slice(textEnd, textEnd = integers[integer++]);
    const detail = text.slice(textEnd, textEnd = integers[integer++]);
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
