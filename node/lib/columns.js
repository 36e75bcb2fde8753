'use strict';
// Takes many rows from Rust in one crossing. `src/columns.rs` describes the encoding.

/** Reads the values of a batch of rows, in the order in which Rust added them. */
class ColumnReader {
  /** @param {import('../types/native').Columns} columns */
  constructor([rows, numbers, strings, allText, names]) {
    this.rows = rows;
    this.numbers = numbers;
    this.strings = strings;
    this.allText = allText;
    this.names = names;
    this.numbersRead = 0;
    this.stringsRead = 0;
    this.textRead = 0;
  }

  /** The next number, which is NaN if it is missing. */
  number() {
    return this.numbers[this.numbersRead++];
  }

  numberOrNull() {
    const number = this.number();
    return Number.isNaN(number) ? null : number;
  }

  /** @returns {any} A string, or `null`. */
  name() {
    return this.names[this.strings[this.stringsRead++]];
  }

  /** @returns {any} A string, or `null`. */
  text() {
    const end = this.strings[this.stringsRead++];
    if (end < 0) return null;
    const text = this.allText.slice(this.textRead, end);
    this.textRead = end;
    return text;
  }
}

/**
 * @template T
 * @param {import('../types/native').Columns[]} batches
 * @param {(next: ColumnReader) => T} readRow
 */
function readRows(batches, readRow) {
  /** @type {T[]} */
  const rows = [];
  for (const batch of batches) {
    const reader = new ColumnReader(batch);
    for (let left = reader.rows; left > 0; left--) rows.push(readRow(reader));
  }
  return rows;
}

module.exports = { ColumnReader, readRows };
