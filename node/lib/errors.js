'use strict';

/** @import { ErrorCode } from '../types' */

/** What the general API throws or rejects with. */
class RuncoreError extends Error {
  /** @param {ErrorCode} code @param {string} message @param {{ path?: string, cause?: unknown }} [details] */
  constructor(code, message, { path, cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    if (path !== undefined) this.path = path;
  }

  static {
    Object.defineProperty(this.prototype, 'name', { value: 'RuncoreError', writable: true, configurable: true });
  }
}

/** What a run's signal aborts with once a budget that covers it is spent. */
class BudgetError extends RuncoreError {
  /** @param {string} message */
  constructor(message) {
    super('over-budget', message);
  }

  static {
    Object.defineProperty(this.prototype, 'name', { value: 'BudgetError', writable: true, configurable: true });
  }
}

/** The system's error, with the `code` and `errno` that Node's own file functions would give it.
 * @param {import('../types/native').SystemFailure} failure */
function systemError({ message, errno, code }) {
  if (errno === undefined) return Object.assign(new Error(message), { code });
  return Object.assign(new Error(message), { code: systemErrorName(errno), errno });
}

/** @param {number} errno */
function systemErrorName(errno) {
  const name = require('node:util').getSystemErrorName(errno);
  if (/^[A-Z0-9_]+$/.test(name)) return name;
  // libuv has no name for some numbers that the system has one for, such as EDQUOT.
  const known = Object.entries(require('node:os').constants.errno).find(([, number]) => number === -errno);
  return known?.[0] ?? 'UNKNOWN';
}

/** The addon calls this to make each error that it throws. @param {import('../types/native').Failure} failure */
function errorFrom({ code, message, path, cause }) {
  return new RuncoreError(code, message, { path, cause: cause && systemError(cause) });
}

module.exports = { BudgetError, RuncoreError, errorFrom };
