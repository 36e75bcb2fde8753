'use strict';

const POLL_MS = 50;

/** An abort only cuts the sleep short. @param {number} ms @param {AbortSignal} [signal] */
function sleep(ms, signal) {
  const timers = require('node:timers/promises');
  return timers.setTimeout(ms, undefined, { signal: signal || undefined }).catch(() => {});
}

/** Lets the event loop turn between two polls: once if there is `more`, else for a while or until the signal aborts.
 * @param {boolean} more @param {AbortSignal} [signal] @returns {Promise<void>} */
function pause(more, signal) {
  return more || signal?.aborted ? new Promise((resolve) => setImmediate(resolve)) : sleep(POLL_MS, signal);
}

module.exports = { pause, sleep };
