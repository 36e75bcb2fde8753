'use strict';

const { bytesArgument, pathArgument, queryArguments, splitSignal } = require('./arguments.js');
const { native } = require('./native.js');

/** @typedef {import('../types/index').Row} Row */

/** @param {number} number */
const orNull = (number) => (Number.isNaN(number) ? null : number);

/**
 * Makes the rows of one batch, whose encoding `src/columns.rs` describes. A usual row calls no helper, because a
 * first query runs all of it before V8 has optimised it.
 * @param {Row[]} rows
 * @param {import('../types/native').Columns} columns
 */
function addRows(rows, [rowCount, numbers, integers, text, names]) {
  let number = 0;
  let integer = 0;
  let textEnd = 0;
  for (let left = rowCount; left > 0; left--) {
    const ts = numbers[number++];
    const role = names[integers[integer++]];
    /** @type {number | null} */
    let run = integers[integer++];
    if (run < 0) run = orNull(numbers[number++]);
    const runIdEnd = integers[integer++];
    const model = names[integers[integer++]];
    const result = names[integers[integer++]];
    const resultClass = names[integers[integer++]];
    /** @type {number | null} */
    let durationMs = integers[integer++];
    if (durationMs < 0) durationMs = orNull(numbers[number++]);
    /** @type {number | null} */
    let tokens = integers[integer++];
    if (tokens < 0) tokens = orNull(numbers[number++]);
    const costUsd = numbers[number++];
    /** @type {number | null} */
    let unpricedCalls = integers[integer++];
    if (unpricedCalls < 0) unpricedCalls = orNull(numbers[number++]);
    const summaryEnd = integers[integer++];
    const errorEnd = integers[integer++];
    const commitEnd = integers[integer++];
    rows.push({
      ts: Number.isNaN(ts) ? null : ts,
      role,
      run,
      runId: runIdEnd < 0 ? null : text.slice(textEnd, textEnd = runIdEnd),
      model,
      result,
      class: resultClass,
      durationMs,
      tokens,
      costUsd: Number.isNaN(costUsd) ? null : costUsd,
      unpricedCalls,
      summary: summaryEnd < 0 ? null : text.slice(textEnd, textEnd = summaryEnd),
      error: errorEnd < 0 ? null : text.slice(textEnd, textEnd = errorEnd),
      commit: commitEnd < 0 ? null : text.slice(textEnd, textEnd = commitEnd),
    });
  }
}

/** @param {import('../types/native').Columns[]} batches */
function makeRows(batches) {
  /** @type {Row[]} */
  const rows = [];
  for (const batch of batches) addRows(rows, batch);
  return rows;
}

class History {
  #history;

  /** @param {import('../types/index').Path | import('../types/native').NativeHistory} logFile */
  constructor(logFile) {
    this.#history = logFile instanceof native.NativeHistory
      ? logFile
      : native.openHistory(pathArgument('logFile', logFile));
  }

  /** @param {Uint8Array} bytes */
  static fromBytes(bytes) {
    return new History(native.historyOfBytes(bytesArgument(bytes)));
  }

  /** @param {import('../types/index').HistoryQuery} [query] */
  async rows(query) {
    const [rows, covered, skipped] = await this.#history.rows(...queryArguments(query));
    return { rows: makeRows(rows), covered, skipped: JSON.parse(skipped) };
  }

  /** @param {import('../types/index').SummaryQuery} [query] */
  async summary(query) {
    const [json, batches] = await this.#history.summary(...queryArguments(query));
    const summary = JSON.parse(json);
    if (batches.length > 0) summary.groups = require('./groups.js').summaryGroups(batches);
    return summary;
  }

  /** @param {import('../types/index').HistoryQuery & { signal?: AbortSignal }} [options] */
  follow(options) {
    const { pause } = require('./pause.js');
    const [signal, query] = splitSignal(options);
    const follower = this.#history.follow(...queryArguments(query));
    let skipped = '{"count":0,"lines":[]}';
    async function* rows() {
      while (!signal?.aborted) {
        const [ended, skippedSoFar, more] = await follower.poll();
        skipped = skippedSoFar;
        for (const row of makeRows(ended)) {
          if (signal?.aborted) return;
          yield row;
        }
        await pause(more, signal);
      }
    }
    const iterator = Object.defineProperty(rows(), 'skipped', { get: () => JSON.parse(skipped) });
    return /** @type {ReturnType<import('../types/index').History['follow']>} */ (iterator);
  }
}

module.exports = { History };
