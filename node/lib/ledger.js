'use strict';

const { bytesArgument, optionsArgument, pathArgument, queryArguments, recordArgument } = require('./arguments.js');
const { native } = require('./native.js');

/** A row for the ledger, as JSON. @param {import('../types/index').SpendRow} row */
function rowArgument(row) {
  const json = recordArgument('row', row);
  if (!json.includes('null')) return json;
  // JSON writes NaN as `null`, which means "not known". As text, Rust refuses it by name.
  return recordArgument('row', row, function (key, value) {
    const isSummed = this === row ? key === 'ts' || key === 'cost' : this === row.tokens || this === row.cost;
    return isSummed && typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
  });
}

/** @param {import('../types/native').Columns[]} batches */
function makeGroups(batches) {
  const groups = [];
  for (const [n, amounts, text, , none] of batches) {
    for (let i = 0, d = 0, at = 0; i < n.length; i += 8) {
      groups.push({
        key: n[i] === none ? null : text.slice(at, at = n[i]),
        amount: amounts[d++],
        tokens: { input: n[i + 1], output: n[i + 2], reasoning: n[i + 3], cacheRead: n[i + 4], cacheWrite: n[i + 5] },
        calls: n[i + 6],
        unpricedCalls: n[i + 7],
      });
    }
  }
  return groups;
}

class Ledger {
  #ledger;

  /** @param {import('../types/index').Path | import('../types/native').NativeLedger} file @param {import('../types/index').LedgerOptions} [options] */
  constructor(file, options) {
    this.#ledger = file instanceof native.NativeLedger ? file : native.openLedger(pathArgument('file', file), optionsArgument('options', options));
  }

  /** @param {Uint8Array} bytes @param {import('../types/index').LedgerOptions} [options] */
  static fromBytes(bytes, options) {
    return new Ledger(native.ledgerOfBytes(bytesArgument(bytes), optionsArgument('options', options)));
  }

  /** @param {import('../types/index').SpendRow} row */
  append(row) {
    this.#ledger.append(rowArgument(row), Date.now());
  }

  /** @param {import('../types/index').SpendQuery} [query] */
  async rollup(query) {
    const [answer, groups] = await this.#ledger.rollup(...queryArguments(query));
    return { ...JSON.parse(answer), groups: makeGroups(groups) };
  }
}

module.exports = { Ledger, rowArgument };
