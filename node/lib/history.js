'use strict';

const { bytesArgument, pathArgument, queryArguments, splitSignal } = require('./arguments.js');
const { readRows } = require('./columns.js');
const { native } = require('./native.js');
const { pause } = require('./pause.js');

/** @param {import('../types/native').Columns[]} batches @returns {import('../types/index').Row[]} */
function makeRows(batches) {
  return readRows(batches, (next) => ({
    ts: next.numberOrNull(),
    role: next.name(),
    run: next.numberOrNull(),
    runId: next.text(),
    model: next.name(),
    result: next.name(),
    class: next.name(),
    durationMs: next.numberOrNull(),
    tokens: next.numberOrNull(),
    costUsd: next.numberOrNull(),
    unpricedCalls: next.numberOrNull(),
    summary: next.text(),
    error: next.text(),
    commit: next.text(),
  }));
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
