'use strict';
// Unpacks the answers that have groups. There may be one for each run, and JSON would take several times as long.

/** Gives the values of one batch in order. `src/columns.rs` describes their encoding. */
class BatchReader {
  #numbers;
  #integers;
  #text;
  #nextNumber = 0;
  #nextInteger = 0;
  #textEnd = 0;

  /** @param {import('../types/native').Columns} batch */
  constructor(batch) {
    this.#numbers = batch[1];
    this.#integers = batch[2];
    this.#text = batch[3];
  }

  number() {
    const number = this.#numbers[this.#nextNumber++];
    return Number.isNaN(number) ? null : number;
  }

  count() {
    const count = this.#integers[this.#nextInteger++];
    return count < 0 ? this.number() : count;
  }

  text() {
    const end = this.#integers[this.#nextInteger++];
    if (end < 0) return null;
    const text = this.#text.slice(this.#textEnd, end);
    this.#textEnd = end;
    return text;
  }

  groupKey() {
    const length = this.#integers[this.#nextInteger++];
    if (length === 0) return this.text();
    const keys = [];
    while (keys.length < length) keys.push(this.text());
    return keys;
  }
}

/** @param {import('../types/native').Grouped} grouped @param {(values: BatchReader) => object} readGroup */
function withGroups([json, batches], readGroup) {
  const answer = JSON.parse(json);
  for (const batch of batches) {
    const values = new BatchReader(batch);
    for (let left = batch[0]; left > 0; left--) answer.groups.push(readGroup(values));
  }
  return answer;
}

module.exports = { BatchReader, withGroups };
