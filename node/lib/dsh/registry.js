'use strict';
// `newRunRegistry`: joins the addon's plane, which is one registry's memory, to the host's storage, clock and signals.

const { join } = require('node:path');
const { native } = require('../native.js');
const { quietly } = require('../quietly.js');
const { refuseUnknown } = require('../unknown-options.js');
const { compact, constants, describe } = require('./common.js');
const { Rows } = require('./rows.js');
const { fileStorage, storeStorage } = require('./storage.js');

/** @import { DshWrite } from '../../types/native-dsh' */
/** @import { RunOutcome, RunRegistry, RunRegistryOptions } from '../../types/dsh' */

/** @param {string} home */
function runsFile(home) {
  return join(home, 'runs.json');
}

/** @param {unknown} kind */
function checkKind(kind) {
  if (typeof kind !== 'string') throw new TypeError('the kind of a run is a string');
}

/** An outcome as JSON. Throws unless its state ends a run. @param {RunOutcome} outcome */
function outcomeArgument({ state, resultRef, failure }) {
  if (!constants.endStates.includes(state)) {
    throw new TypeError(`a run settles as one of ${constants.endStates.join(', ')}, not as ${String(state)}`);
  }
  return JSON.stringify({ state, resultRef, failure });
}

/** @param {RunRegistryOptions} options @returns {RunRegistry} */
function newRunRegistry({ io, home, warn, now = Date.now, maxRecords, store, fence, resolveFence, ...unknown }) {
  refuseUnknown('newRunRegistry', unknown);
  const file = runsFile(store ? home ?? '' : home);
  const plane = native.dshPlane(file, typeof maxRecords === 'number' ? maxRecords : NaN);
  const rows = new Rows(plane);
  /** @param {string} message */
  const tell = (message) => quietly(() => warn?.(message));
  const storage = store
    ? storeStorage(plane, store, tell)
    : fileStorage(plane, { io, file, fence, resolveFence, warn: tell });
  /** The controllers of the owned running runs, in order of `begin`. @type {Map<string, AbortController>} */
  const controllers = new Map();
  /** The exclusive `begin`s under way that `cancelAll` has not reached. @type {Set<string>} */
  const uncancelledClaims = new Set();

  /** @param {DshWrite} write @param {boolean} [isRoutine] */
  async function commit(write, isRoutine = false) {
    try {
      await storage.write(write, isRoutine);
    } finally {
      rows.refresh();
    }
  }

  /** @param {unknown} error */
  const warnOfFailure = (error) => tell(`evolution-core: could not persist the run index (${describe(error)})`);

  /** Shows a change of the plane's memory in the row objects, and stores it. @param {number} time */
  function save(time) {
    rows.refresh();
    return commit(plane.save(time), true).catch(warnOfFailure);
  }

  /** @param {string} kind @param {string} seed @param {number} time @param {AbortController} controller */
  async function beginExclusively(kind, seed, time, controller) {
    let id;
    try {
      id = plane.claim(kind, seed, time);
      uncancelledClaims.add(id);
      await commit(plane.storeClaim(id, time));
    } catch (error) {
      if (id !== undefined) {
        uncancelledClaims.delete(id);
        plane.dropClaim(id);
      }
      const { RuncoreError } = require('../errors.js');
      if (error instanceof RuncoreError && error.code === 'busy') throw new Error(`run-kind-active:${kind}`);
      throw error;
    }
    plane.confirmClaim(id);
    rows.refresh();
    controllers.set(id, controller);
    const wasCancelled = !uncancelledClaims.delete(id);
    if (wasCancelled) cancel(id);
    return id;
  }

  /** Ends an owned running run, and says whether there was one. @param {string} id @param {string} outcome */
  async function settleOwned(id, outcome) {
    if (!controllers.has(id)) return false;
    const time = now();
    plane.settle(id, outcome, time);
    controllers.delete(id);
    await save(time);
    return true;
  }

  /** @param {string} id @param {number} time */
  function cancelAt(id, time) {
    const controller = controllers.get(id);
    if (!controller) return false;
    plane.cancel(id, time);
    controllers.delete(id);
    rows.refresh();
    controller.abort();
    save(time);
    return true;
  }

  /** @param {string} id */
  function cancel(id) {
    return controllers.has(id) && cancelAt(id, now());
  }

  /** @param {() => number} clock @returns {ReturnType<RunRegistry['load']>} */
  async function load(clock) {
    let index;
    try {
      index = await storage.read();
    } catch (error) {
      return { ok: false, note: `run index unreadable: ${describe(error)}` };
    }
    if (index === null) return { ok: false, note: constants.notAnIndex };
    const repair = plane.load(index, clock());
    rows.refresh();
    if (repair.isNeeded()) await commit(repair).catch(warnOfFailure);
    return compact({ ok: true, note: repair.note() ?? undefined });
  }

  async function ensureLoaded() {
    const { ok, note } = await load(now);
    if (!ok) throw new Error(note);
  }

  return {
    async begin(kind, { command, total, parentRunId, exclusive, ...unknown } = {}) {
      checkKind(kind);
      refuseUnknown('begin', unknown);
      const seed = JSON.stringify({ command, total, parentRunId });
      const startedAt = now();
      const controller = new AbortController();
      let id;
      if (exclusive === true) {
        id = await beginExclusively(kind, seed, startedAt, controller);
      } else {
        id = plane.begin(kind, seed, startedAt);
        controllers.set(id, controller);
        await save(startedAt);
      }
      return compact({ id, kind, signal: controller.signal, startedAt, command, parentRunId });
    },

    async stage(id, stage, steps) {
      if (!controllers.has(id)) return;
      const time = now();
      const progress = steps ? { done: steps.done, total: steps.total } : undefined;
      plane.stage(id, JSON.stringify({ stage, progress }));
      await save(time);
    },

    async settle(id, outcome) {
      await settleOwned(id, outcomeArgument(outcome));
    },

    settleOrphan: (id) => settleOwned(id, outcomeArgument({ state: 'failed', failure: 'orphan' })),

    async settleRecovered(id, result) {
      const outcome = outcomeArgument(result);
      if (typeof id !== 'string') return false;
      if (plane.owns(id)) {
        const row = rows.find(id);
        await settleOwned(id, outcome);
        return row?.state === result.state;
      }
      const time = now();
      const write = plane.recover(id, outcome, time);
      await commit(write);
      if (write.changedRows() === 0) return false;
      await load(() => time);
      return true;
    },

    cancel,

    cancelAll() {
      const time = now();
      let count = uncancelledClaims.size;
      uncancelledClaims.clear();
      // The ids are copied, since a listener of a signal may begin or end runs.
      for (const id of [...controllers.keys()]) {
        if (cancelAt(id, time)) count++;
      }
      return count;
    },

    async supersede(ids) {
      const time = now();
      const named = [...ids].filter((id) => typeof id === 'string');
      if (plane.supersede(named, time)) await save(time);
    },

    async supersedeKind(kind) {
      checkKind(kind);
      const write = plane.supersedeKind(kind, now());
      await commit(write);
      return write.changedRows();
    },

    inFlight: (kind) => rows.inFlight(kind),
    lastSettledAt: (kind) => rows.lastSettledAt(kind),
    runs: (kind) => rows.runs(kind),
    find: (id) => rows.find(id),
    load: () => load(now),
    ensureLoaded,

    async findActive(kind) {
      await ensureLoaded();
      return rows.inFlight(kind);
    },

    async hasOwner(id) {
      await ensureLoaded();
      return rows.find(id)?.state === 'running';
    },
  };
}

module.exports = { newRunRegistry, runsFile };
