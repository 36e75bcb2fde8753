'use strict';
// Prints Markdown tables, a row at a time.

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** @param {number} ms */
function time(ms) {
  const [value, unit] = ms < 1 ? [ms * 1000, 'µs'] : [ms, 'ms'];
  return `${value.toFixed(value < 100 ? 1 : 0)} ${unit}`;
}

/** @param {number} theirs @param {number} ours */
function ratio(theirs, ours) {
  const times = theirs / ours;
  return `${times.toFixed(times < 10 ? 2 : 0)}x`;
}

/** @param {...string} cells */
const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);

/** @param {string} title @param {...string} columns */
function table(title, ...columns) {
  console.log(`\n### ${title}\n`);
  row(...columns);
  row(...columns.map((_, index) => (index === 0 ? '---' : '--:')));
}

module.exports = { median, time, ratio, row, table };
