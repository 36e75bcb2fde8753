'use strict';
// The drop-in for dsh-evolution-core.

const { native } = require('./native.js');
const { constants } = require('./dsh/common.js');
const { nodeEvolutionIo, transactIo } = require('./dsh/io.js');
const { newRunRegistry, runsFile } = require('./dsh/registry.js');

const RUNS_SCHEMA_VERSION = constants.schemaVersion;
const DEFAULT_RUN_RECORDS = constants.defaultRecords;

/** @param {number} pid */
function isProcessAlive(pid) {
  return typeof pid === 'number' && native.dshIsProcessAlive(pid);
}

/** @param {unknown} value @param {number} fallback @param {{ min?: number, max?: number }} [range] */
function clampedNumber(value, fallback, range) {
  return typeof value === 'number' && native.dshIsWithin(value, range?.min, range?.max) ? value : fallback;
}

/** @param {string | null} text @returns {import('../types/dsh').RunIndexDocument} */
function parseRunIndexDocument(text) {
  const document = text === null || typeof text === 'string' ? native.dshDocument(text) : null;
  if (document === null) throw new Error('run-registry: index is not a run document');
  return JSON.parse(document);
}

function emptyRunIndex() {
  return parseRunIndexDocument(null);
}

/** Loads the channel on first use, since most hosts keep their own.
 * @type {typeof import('./dsh/channel.js').createSubagentChannel} */
const createSubagentChannel = (ctx, hooks) => require('./dsh/channel.js').createSubagentChannel(ctx, hooks);

module.exports = {
  RUNS_SCHEMA_VERSION,
  DEFAULT_RUN_RECORDS,
  runsFile,
  newRunRegistry,
  emptyRunIndex,
  parseRunIndexDocument,
  nodeEvolutionIo,
  transactIo,
  isProcessAlive,
  clampedNumber,
  createSubagentChannel,
};
