'use strict';
// A registry's waits. However many there are, they share one timer and one look at the index.

const { RuncoreError } = require('./errors.js');
const { native } = require('./native.js');

/** @import { Owner } from './owner.js' */
/** @import { Waited } from '../types/registry' */

/** @typedef {object} Wait
 * @property {string} id
 * @property {string} options its options as JSON
 * @property {number} started
 * @property {(waited: Waited) => void} resolve
 * @property {(error: unknown) => void} reject */

/** How long a wait may sleep, or `null` if its time is up. @param {Wait} wait */
const pauseOf = (wait) => native.waitPause(wait.options, performance.now() - wait.started);

class Waits {
  #owner;
  /** @type {Set<Wait>} */
  #waits = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #isLooking = false;
  /** Whether a wait has come or gone since the present look began. */
  #hasChanged = false;
  /** @type {import('../types/native-database').NativeSubscription | undefined} */
  #changes;

  /** @param {Owner} owner */
  constructor(owner) {
    this.#owner = owner;
  }

  /** @param {string} id @param {string} options @param {AbortSignal} [signal] @returns {Promise<Waited>} */
  async add(id, options, signal) {
    signal?.throwIfAborted();
    let giveUp = () => {};
    try {
      return await new Promise((resolve, reject) => {
        const wait = { id, options, started: performance.now(), resolve, reject };
        // Wrong options throw here, and not in the look that this wait would share with others.
        pauseOf(wait);
        giveUp = () => {
          this.#waits.delete(wait);
          reject(signal?.reason);
          this.#lookSoon();
        };
        signal?.addEventListener('abort', giveUp);
        this.#waits.add(wait);
        this.#changes ??= this.#owner.database?.subscribe('runs', this, Waits.#wake);
        this.#lookSoon();
      });
    } finally {
      signal?.removeEventListener('abort', giveUp);
    }
  }

  /** @param {Waits} waits */
  static #wake(waits) {
    waits.#lookSoon();
  }

  #lookSoon() {
    this.#hasChanged = true;
    if (this.#isLooking) return;
    this.#isLooking = true;
    clearTimeout(this.#timer);
    queueMicrotask(() => this.#keepLooking());
  }

  async #keepLooking() {
    while (this.#hasChanged) {
      this.#hasChanged = false;
      await this.#look([...this.#waits]);
    }
    this.#isLooking = false;
    let pauseMs = Infinity;
    for (const wait of this.#waits) pauseMs = Math.min(pauseMs, pauseOf(wait) ?? 0);
    if (this.#waits.size > 0) {
      this.#timer = setTimeout(() => this.#lookSoon(), Math.ceil(pauseMs));
    } else {
      this.#changes?.cancel();
      this.#changes = undefined;
    }
  }

  /** @param {Wait[]} waits */
  async #look(waits) {
    try {
      const questions = waits.map((wait) => ({ id: wait.id, isDue: pauseOf(wait) === null }));
      const answers = JSON.parse(await this.#owner.handle.lookForWaits(JSON.stringify(questions)));
      this.#owner.reportWarnings();
      for (const [index, wait] of waits.entries()) {
        if (answers[index] === null) continue;
        const { waited, error } = answers[index];
        this.#waits.delete(wait);
        if (error) wait.reject(new RuncoreError(error.code, error.message, { path: error.path }));
        else wait.resolve(waited);
      }
    } catch (error) {
      for (const wait of waits) {
        this.#waits.delete(wait);
        wait.reject(error);
      }
    }
  }
}

module.exports = { Waits };
