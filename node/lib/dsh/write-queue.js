'use strict';

/** Runs jobs one after another, so that a waiting write costs a promise and not a thread of the pool. */
class WriteQueue {
  /** @type {Promise<unknown>} */
  #tail = Promise.resolve();
  /** The last job, if it has not started and others may share it.
   * @type {{ key: unknown, result: Promise<any> } | undefined} */
  #shareable;
  #onIdle;

  /** @param {() => void} [onIdle] called whenever the last job has ended */
  constructor(onIdle) {
    this.#onIdle = onIdle;
  }

  /**
   * @template T
   * @param {() => Promise<T>} job
   * @param {unknown} [key] if the last job has the same key and has not started, it stands for this one too
   * @returns {Promise<T>}
   */
  add(job, key) {
    if (key !== undefined && this.#shareable?.key === key) return this.#shareable.result;
    /** @type {Promise<T>} */
    const result = this.#tail.then(() => {
      if (this.#shareable?.result === result) this.#shareable = undefined;
      return job();
    });
    const ended = () => {
      if (this.#tail === tail) this.#onIdle?.();
    };
    const tail = result.then(ended, ended);
    this.#tail = tail;
    this.#shareable = key === undefined ? undefined : { key, result };
    return result;
  }
}

module.exports = { WriteQueue };
