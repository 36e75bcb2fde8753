'use strict';
// Ways to time calls in this process.

const { median } = require('./report.js');

/** The mean time of many calls in a row, each of which is given its index.
 * @param {number} count @param {(index: number) => unknown} call */
async function meanTime(count, call) {
  const start = performance.now();
  for (let index = 0; index < count; index++) {
    const result = call(index);
    // Awaiting any other value would add a microtask to each call.
    if (result instanceof Promise) await result;
  }
  return (performance.now() - start) / count;
}

/** The median time of each job, over rounds in which they take turns.
 * @param {number} rounds @param {...() => Promise<number>} jobs each gives its own time */
async function inTurns(rounds, ...jobs) {
  const times = jobs.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const [side, job] of jobs.entries()) times[side].push(await job());
  }
  return times.map(median);
}

module.exports = { meanTime, inTurns };
