'use strict';

const { bytesArgument, pathArgument, queryArguments, splitSignal } = require('./arguments.js');
const { native } = require('./native.js');
const { pause } = require('./pause.js');

/** @typedef {import('../types/index').Row} Row */

/** Makes the rows of one batch, whose encoding `src/columns.rs` describes.
 * @param {Row[]} rows @param {import('../types/native').Columns} columns */
function addRows(rows, [rowCount, numbers, integers, text, names]) {
  let numbersRead = 0;
  let integersRead = 0;
  let textRead = 0;
  const nextNumber = () => {
    const number = numbers[numbersRead++];
    return Number.isNaN(number) ? null : number;
  };
  const nextCount = () => {
    const count = integers[integersRead++];
    return count < 0 ? nextNumber() : count;
  };
  const nextName = () => names[integers[integersRead++]];
  const nextText = () => {
    const end = integers[integersRead++];
    return end < 0 ? null : text.slice(textRead, textRead = end);
  };
  for (let left = rowCount; left > 0; left--) {
    rows.push({
      ts: nextNumber(),
      role: nextName(),
      run: nextCount(),
      runId: nextText(),
      model: nextName(),
      result: nextName(),
      class: nextName(),
      durationMs: nextCount(),
      tokens: nextCount(),
      costUsd: nextNumber(),
      unpricedCalls: nextCount(),
      summary: nextText(),
      error: nextText(),
      commit: nextText(),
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
    this.#history = logFile instanceof native.NativeHistory ? logFile : native.openHistory(pathArgument('logFile', logFile));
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
    return JSON.parse(await this.#history.summary(...queryArguments(query)));
  }

  /** @param {import('../types/index').HistoryQuery & { signal?: AbortSignal }} [options] */
  follow(options) {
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
