'use strict';
// Carries many values to Rust in one crossing. `src/cells.rs` describes the encoding.

const UNDEFINED = 0;
const NULL = 1;
const BOOLEAN = 2;
const NUMBER = 3;
const STRING = 4;
const JSON_TEXT = 5;
const END = 6;

const CELLS_AT_ONCE = 2048;
/** More than any one object or call needs. */
const SPARE_CELLS = 32;

const FIRST_UNITS = 1 << 15;
/** A writer whose text has grown past this is not kept for the next call. */
const MOST_SPARE_UNITS = 1 << 20;
/** A longer string is copied faster by Node than by a loop. */
const SHORT_UNITS = 24;

/** The writer that calls share. It is taken while in use, since a caller's getter may call in again.
 * @type {CellWriter | undefined} */
let spare;

/** Values on their way to Rust. Writing them makes no garbage, which would cost more to collect than they do to send. */
class CellWriter {
  /** An empty writer, with room for one batch. */
  static take() {
    const writer = spare ?? new CellWriter();
    spare = undefined;
    writer.length = 0;
    writer.units = 0;
    return writer;
  }

  constructor() {
    this.cells = new Float64Array(2 * (CELLS_AT_ONCE + SPARE_CELLS));
    this.length = 0;
    this.text = new Uint16Array(FIRST_UNITS);
    this.textBytes = Buffer.from(this.text.buffer);
    this.units = 0;
  }

  /** Adds to the text, and gives its end. @param {string} string */
  write(string) {
    const start = this.units;
    const { length } = string;
    if (start + length > this.text.length) this.grow(2 * (start + length));
    if (length > SHORT_UNITS) {
      this.textBytes.write(string, 2 * start, 'utf16le');
    } else {
      const { text } = this;
      for (let i = 0; i < length; i++) text[start + i] = string.charCodeAt(i);
    }
    this.units = start + length;
    return this.units;
  }

  /** @param {number} units */
  grow(units) {
    const text = new Uint16Array(units);
    text.set(this.text);
    this.text = text;
    this.textBytes = Buffer.from(text.buffer);
  }

  /** @param {unknown} value */
  push(value) {
    let tag = UNDEFINED;
    let number = 0;
    if (typeof value === 'number') {
      tag = NUMBER;
      number = value;
    } else if (typeof value === 'string') {
      tag = STRING;
      number = this.write(value);
    } else if (value === null) {
      tag = NULL;
    } else if (typeof value === 'boolean') {
      tag = BOOLEAN;
      number = +value;
    } else if (value !== undefined) {
      tag = JSON_TEXT;
      number = this.write(jsonOrEmpty(value));
    }
    this.cells[this.length++] = tag;
    this.cells[this.length++] = number;
    return this;
  }

  /** Ends the list. The cells must go to Rust before a writer is taken again. */
  end() {
    this.cells[this.length] = END;
    this.cells[this.length + 1] = this.units;
    if (this.text.length <= MOST_SPARE_UNITS) spare = this;
    return this.cells;
  }
}

/** Sends a list to Rust in batches that stay within the processor's cache.
 * @template T @param {readonly T[]} items @param {number} from The first item to send.
 * @param {(cells: CellWriter, item: T) => unknown} write
 * @param {(...cells: import('../types/native').Cells) => void} send */
function sendInBatches(items, from, write, send) {
  for (let i = from; i < items.length;) {
    const cells = CellWriter.take();
    while (i < items.length && cells.length < 2 * CELLS_AT_ONCE) write(cells, items[i++]);
    send(cells.end(), cells.text);
  }
}

/** @param {unknown} value */
function jsonOrEmpty(value) {
  try {
    return JSON.stringify(value) ?? '{}';
  } catch {
    return '{}';
  }
}

module.exports = { CellWriter, sendInBatches };
