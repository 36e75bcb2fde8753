'use strict';
// The owner's side of a registry: the commits that serve its writes, and the signals of its runs.

const { BudgetError } = require('./errors.js');
const { sleep } = require('./pause.js');

/** @import { Queued, RegistryHandle, StopReason, Stoppable } from '../types/native-registry' */

const WATCH_MS = 100;

/** A database notifies us of cancel requests, so only budgets and fencing need polling, which can be less often. */
const DATABASE_LOOK_MS = 400;

/** @type {Record<StopReason, () => Error>} */
const ABORT_REASONS = {
  cancelled: () => new DOMException('the run was cancelled', 'AbortError'),
  'timed-out': () => new DOMException('the run has used up its time', 'TimeoutError'),
  'over-budget': () => new BudgetError('a budget that covers the run is spent'),
  fenced: () => new DOMException('the run has been ended by somebody who took its owner for dead', 'AbortError'),
};

/** @param {{ message: string, code?: string }} warning */
function warn({ message, code }) {
  process.emitWarning(message, { type: 'RuncoreWarning', code });
}

class Owner {
  /** The writes that have no answer yet.
   * @type {Set<{ queued: Queued<any>, resolve: (answer: any) => void, reject: (error: unknown) => void }>} */
  #writes = new Set();
  #isCommitting = false;
  /** @type {Map<Stoppable, AbortController>} */
  #running = new Map();
  /** The timer that looks for stops. It also keeps this object from being collected while runs are open, which would
   * free the lock that shows them to be alive.
   * @type {NodeJS.Timeout | undefined} */
  #watch;
  #isLooking = false;
  #isClosed = false;
  /** Why the last look failed, so that a lasting failure gives one warning. @type {string | undefined} */
  #lastComplaint;
  #nextLookAt = 0;
  /** @type {import('../types/native-database').NativeSubscription | undefined} */
  #requests;
  /** Only a Recorder on a database has one. @type {import('./database.js').Database | undefined} */
  database;

  /** @param {RegistryHandle} handle */
  constructor(handle) {
    this.handle = handle;
  }

  /** The answer of a queued write, from a commit that it shares with all others that are waiting.
   * @template T @param {Queued<T>} queued @returns {Promise<T>} */
  committed(queued) {
    return new Promise((resolve, reject) => {
      this.#writes.add({ queued, resolve, reject });
      if (this.#isCommitting) return;
      this.#isCommitting = true;
      queueMicrotask(() => this.#commitAll());
    });
  }

  /** The same for an answer in JSON. @param {Queued<string>} queued */
  async write(queued) {
    return JSON.parse(await this.committed(queued));
  }

  /** The answer to a read, after any warnings that the read gave. @param {Promise<string>} reading */
  async read(reading) {
    try {
      return JSON.parse(await reading);
    } finally {
      this.reportWarnings();
    }
  }

  /** Commits until every write has its answer. It waits for the lock on a timer, because a wait in the thread pool
   * would hold a thread and delay `process.exit`. */
  async #commitAll() {
    try {
      while (this.#writes.size > 0) {
        const pauseMs = await this.handle.commit();
        this.#deliverAnswers();
        this.passOnNews();
        if (pauseMs !== null && this.#writes.size > 0) await sleep(pauseMs);
      }
    } catch (error) {
      for (const { reject } of this.#writes) reject(error);
      this.#writes.clear();
    }
    this.#isCommitting = false;
  }

  #deliverAnswers() {
    for (const write of this.#writes) {
      try {
        const answer = write.queued.take();
        if (answer === null) continue;
        write.resolve(answer);
      } catch (error) {
        write.reject(error);
      }
      this.#writes.delete(write);
    }
  }

  /** Gives a run its signal. @param {Stoppable} run */
  watch(run) {
    const controller = new AbortController();
    abortIfStopped(run, controller);
    if (!this.#isClosed) {
      this.#running.set(run, controller);
      this.#watch ??= setInterval(() => this.#look(), WATCH_MS).unref();
      this.#requests ??= this.database?.subscribe('requests', this, Owner.#lookAtOnce);
    }
    return controller.signal;
  }

  /** @param {Owner} owner */
  static #lookAtOnce(owner) {
    owner.#nextLookAt = 0;
    if (owner.#running.size > 0) owner.#look();
  }

  /** @param {Stoppable} run */
  unwatch(run) {
    this.#running.delete(run);
    if (this.#running.size > 0) return;
    clearInterval(this.#watch);
    this.#watch = undefined;
  }

  /** Aborts the signals of the runs that are known to have a reason to stop, and emits any warnings. */
  passOnNews() {
    this.reportWarnings();
    for (const [run, controller] of this.#running) abortIfStopped(run, controller);
  }

  reportWarnings() {
    const warnings = this.handle.takeWarnings();
    if (warnings !== null) JSON.parse(warnings).forEach(warn);
  }

  /** Aborts every signal, and then ends the runs. Until then a listener can still record what a run has spent. */
  async close() {
    this.handle.startClosing();
    this.#isClosed = true;
    this.passOnNews();
    // A listener may get its last usage from a promise that the abort has just settled.
    if (this.#running.size > 0) await new Promise(setImmediate);
    this.#requests?.cancel();
    if (this.database) await this.database.storeAll();
    await this.committed(this.handle.close());
    for (const run of this.#running.keys()) this.unwatch(run);
  }

  /** Reads the records for reasons to stop. A time budget runs out even while that is slow or fails. */
  async #look() {
    this.passOnNews();
    if (this.#isLooking || performance.now() < this.#nextLookAt) return;
    this.#isLooking = true;
    if (this.database) this.#nextLookAt = performance.now() + DATABASE_LOOK_MS;
    try {
      const look = () => this.handle.lookForStops();
      await (this.database ? this.database.inBackground(look) : look());
      this.#lastComplaint = undefined;
    } catch (error) {
      const { message, code } = /** @type {NodeJS.ErrnoException} */ (error);
      if (message !== this.#lastComplaint) warn({ message: `cannot look for cancel requests: ${message}`, code });
      this.#lastComplaint = message;
    }
    this.#isLooking = false;
    this.passOnNews();
  }
}

/** @param {Stoppable} run @param {AbortController} controller */
function abortIfStopped(run, controller) {
  const reason = controller.signal.aborted ? null : run.stopReason();
  if (reason !== null) controller.abort(ABORT_REASONS[reason]());
}

module.exports = { Owner, warn };
