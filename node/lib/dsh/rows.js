'use strict';

/** @import { DshPlane } from '../../types/native-dsh' */
/** @import { RunRecord } from '../../types/dsh' */

/** A plane's reads. It keeps the one live object of each run, and each answer until the plane next changes. */
class Rows {
  #plane;
  /** By the plane's serial number. @type {Map<number, any>} */
  #objects = new Map();
  /** @type {Map<unknown, RunRecord[]>} */
  #runs = new Map();
  /** @type {Map<unknown, RunRecord | undefined>} */
  #inFlight = new Map();

  /** @param {DshPlane} plane */
  constructor(plane) {
    this.#plane = plane;
  }

  /** To be called whenever the plane may have changed. */
  refresh() {
    if (this.#runs.size > 0) this.#runs.clear();
    if (this.#inFlight.size > 0) this.#inFlight.clear();
    this.#update();
  }

  /** @param {string} id */
  find(id) {
    return typeof id === 'string' ? this.#one(this.#plane.find(id)) : undefined;
  }

  /** @param {string} [kind] */
  inFlight(kind) {
    if (isKind(kind) && !this.#inFlight.has(kind)) this.#inFlight.set(kind, this.#one(this.#plane.inFlight(kind)));
    return this.#inFlight.get(kind);
  }

  /** @param {string} [kind] */
  lastSettledAt(kind) {
    return (isKind(kind) ? this.#plane.lastSettledAt(kind) : null) ?? undefined;
  }

  /** @param {string} [kind] */
  runs(kind) {
    if (isKind(kind) && !this.#runs.has(kind)) {
      /** @type {number[]} */
      const serials = JSON.parse(this.#plane.runs(kind));
      const dropped = this.#update();
      this.#runs.set(kind, serials.map((serial) => this.#objects.get(serial) ?? dropped?.get(serial)));
    }
    return this.#runs.get(kind)?.slice() ?? [];
  }

  /** @param {number | null} serial @returns {RunRecord | undefined} */
  #one(serial) {
    if (serial === null) return undefined;
    const dropped = this.#update();
    return this.#objects.get(serial) ?? dropped?.get(serial);
  }

  /** Brings the objects up to date. Gives those that were dropped, since a write on another thread may drop a row
   * just after the plane has answered with it. */
  #update() {
    const updates = this.#plane.takeUpdates();
    if (updates === null) return undefined;
    /** @type {Map<number, any>} */
    const dropped = new Map();
    for (const [serial, row] of JSON.parse(updates)) {
      const object = this.#objects.get(serial);
      if (!row) {
        dropped.set(serial, object);
        this.#objects.delete(serial);
      } else if (!object) {
        this.#objects.set(serial, row);
      } else {
        for (const key in object) if (!(key in row)) delete object[key];
        Object.assign(object, row);
      }
    }
    return dropped;
  }
}

/** Only `undefined` means any kind, and no row has a kind that is not a string. @param {unknown} kind */
function isKind(kind) {
  return kind === undefined || typeof kind === 'string';
}

module.exports = { Rows };
