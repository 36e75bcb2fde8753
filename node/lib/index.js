'use strict';
// The general API. Every file adds to a program's start, so a class is loaded only when its name is first read.

// A missing addon must fail the `require` itself, where a host with a fallback catches it.
require('./native.js');
const { BudgetError, RuncoreError } = require('./errors.js');

/** Holds the place of an export until `exportLazily` defines it. */
const LAZY = undefined;

/** @param {string} name @param {() => any} load gives the module that has the export */
function exportLazily(name, load) {
  /** Makes the export an ordinary property. @param {unknown} value */
  function set(value) {
    Object.defineProperty(module.exports, name, { value, writable: true });
  }
  /** @type {unknown} */
  let loaded;
  Object.defineProperty(module.exports, name, { get: () => (loaded ??= load()[name]), set });
}

// Node finds the names for `import` only in a plain list like this.
module.exports = {
  BudgetError, EventLog: LAZY, Follower: LAZY, History: LAZY, Ledger: LAZY, Recorder: LAZY, Registry: LAZY, RuncoreError,
};

exportLazily('EventLog', () => require('./log.js'));
exportLazily('Follower', () => require('./log.js'));
exportLazily('History', () => require('./history.js'));
exportLazily('Ledger', () => require('./ledger.js'));
exportLazily('Recorder', () => require('./recorder.js'));
exportLazily('Registry', () => require('./registry.js'));
