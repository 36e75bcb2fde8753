'use strict';

const { bytesArgument, pathArgument, queryArguments, splitSignal } = require('./arguments.js');
const { known, native } = require('./native.js');
const { pause } = require('./pause.js');

/** @param {import('../types/native').Columns[]} batches */
function makeRows(batches) {
  /** @type {import('../types/index').Row[]} */
  const rows = [];
  for (const [n, doubles, text, names, none] of batches) {
    for (let i = 0, d = 0, at = 0; i < n.length; i += 11, d += 2) {
      rows.push({
        ts: known(doubles[d]),
        role: names[n[i]],
        run: n[i + 1] === none ? null : n[i + 1],
        runId: n[i + 2] === none ? null : text.slice(at, at = n[i + 2]),
        model: names[n[i + 3]],
        result: names[n[i + 4]],
        class: names[n[i + 5]],
        durationMs: n[i + 6] === none ? null : n[i + 6],
        tokens: n[i + 7] === none ? null : n[i + 7],
        costUsd: known(doubles[d + 1]),
        summary: n[i + 8] === none ? null : text.slice(at, at = n[i + 8]),
        error: n[i + 9] === none ? null : text.slice(at, at = n[i + 9]),
        commit: n[i + 10] === none ? null : text.slice(at, at = n[i + 10]),
      });
    }
  }
  return rows;
}

/** @param {import('../types/native').Columns[]} batches */
function makeGroups(batches) {
  const groups = [];
  for (const [n, doubles, text, , none] of batches) {
    for (let i = 0, d = 0, at = 0; i < n.length; i += 8, d += 3) {
      groups.push({
        key: n[i] === none ? null : text.slice(at, at = n[i]),
        runs: n[i + 1], changes: n[i + 2], none: n[i + 3], refused: n[i + 4], problems: n[i + 5], tokens: n[i + 6],
        costUsd: doubles[d], lastChangeTs: known(doubles[d + 1]), durationMs: n[i + 7] ? doubles[d + 2] : null,
      });
    }
  }
  return groups;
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
    const [answer, groups] = await this.#history.summary(...queryArguments(query));
    return { ...JSON.parse(answer), groups: makeGroups(groups) };
  }

  /** @param {import('../types/index').HistoryQuery & { signal?: AbortSignal }} [options] */
  follow(options) {
    const [signal, query] = splitSignal(options);
    const follower = this.#history.follow(...queryArguments(query));
    async function* rows() {
      while (!signal?.aborted) {
        const [ended, more] = await follower.poll();
        for (const row of makeRows(ended)) {
          if (signal?.aborted) return;
          yield row;
        }
        await pause(more, signal);
      }
    }
    const iterator = Object.defineProperty(rows(), 'skipped', { get: () => JSON.parse(follower.skipped()) });
    return /** @type {ReturnType<import('../types/index').History['follow']>} */ (iterator);
  }
}

module.exports = { History };
