'use strict';
// Unpacks the groups of an answer that has many, for which JSON would take several times as long.

/** @import { Columns } from '../types/native' */

/** Gives the values of one batch in order. `src/columns.rs` describes their encoding. */
class BatchReader {
  #numbers;
  #integers;
  #text;
  #nextNumber = 0;
  #nextInteger = 0;
  #textEnd = 0;

  /** @param {Columns} batch */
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

/** @param {BatchReader} values */
function summaryGroup(values) {
  return {
    key: values.groupKey(),
    runs: values.count(),
    changes: values.count(),
    merged: values.count(),
    pending: values.count(),
    none: values.count(),
    refused: values.count(),
    problems: values.count(),
    tokens: values.count(),
    costUsd: values.number(),
    unpricedCalls: values.count(),
    lastChangeTs: values.number(),
    durationMs: values.count(),
  };
}

/** @param {BatchReader} values */
function rollupGroup(values) {
  return {
    key: values.groupKey(),
    amount: values.number(),
    tokens: {
      input: values.count(),
      output: values.count(),
      reasoning: values.count(),
      cacheRead: values.count(),
      cacheWrite: values.count(),
    },
    calls: values.count(),
    unpricedCalls: values.count(),
  };
}

/** @param {Columns[]} batches @param {(values: BatchReader) => object} readGroup */
function groupsIn(batches, readGroup) {
  const groups = [];
  for (const batch of batches) {
    const values = new BatchReader(batch);
    for (let left = batch[0]; left > 0; left--) groups.push(readGroup(values));
  }
  return groups;
}

/** @param {Columns[]} batches */
const summaryGroups = (batches) => groupsIn(batches, summaryGroup);

/** @param {Columns[]} batches */
const rollupGroups = (batches) => groupsIn(batches, rollupGroup);

module.exports = { rollupGroups, summaryGroups };
