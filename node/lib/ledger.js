'use strict';

const { bytesArgument, optionsArgument, pathArgument, queryArguments, recordArgument } = require('./arguments.js');
const { native, parseArrays } = require('./native.js');

/** A row for the ledger, as JSON. @param {import('../types/index').SpendRow} row */
function rowArgument(row) {
  const json = recordArgument('row', row);
  if (!json.includes('null')) return json;
  // JSON writes NaN as `null`, which means "not known". As text, Rust refuses it by name.
  return recordArgument('row', row, function (key, value) {
    if (typeof value !== 'number' || Number.isFinite(value)) return value;
    const isTimeOrCost = this === row && (key === 'ts' || key === 'cost');
    const isInTokensOrCost = this === row.tokens || this === row.cost;
    return isTimeOrCost || isInTokensOrCost ? String(value) : value;
  });
}

class Ledger {
  #ledger;

  /** @param {import('../types/index').Path | import('../types/native').NativeLedger} file
   * @param {import('../types/index').LedgerOptions} [options] */
  constructor(file, options) {
    this.#ledger = file instanceof native.NativeLedger
      ? file
      : native.openLedger(pathArgument('file', file), optionsArgument('options', options));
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
    const [json, batches] = await this.#ledger.rollup(...queryArguments(query));
    const rollup = JSON.parse(json);
    if (batches.length > 0) rollup.groups = require('./groups.js').rollupGroups(batches);
    return rollup;
  }

  /** @param {import('../types/index').SpendQuery} [query] */
  async calls(query) {
    const [calls, skipped] = await this.#ledger.calls(...queryArguments(query));
    return { calls: parseArrays(calls), skipped: JSON.parse(skipped) };
  }
}

module.exports = { Ledger, rowArgument };
