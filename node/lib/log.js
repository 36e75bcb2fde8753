'use strict';

const { optionsArgument, pathArgument, queryArguments, recordArgument, splitSignal } = require('./arguments.js');
const { native, parseArrays } = require('./native.js');
const { pause } = require('./pause.js');

/** How many events a follower hands out before it lets the event loop turn. */
const EVENTS_PER_TURN = 256;

/** @param {ReturnType<import('../types/native').NativeFollower['poll']>} polled */
function batchOf([events, skipped, reset, more]) {
  return { events: parseArrays(events), skipped: skipped ? JSON.parse(skipped) : { count: 0, lines: [] }, reset, more };
}

class Follower {
  #follower;
  #signal;

  /** @param {import('../types/native').NativeFollower} follower @param {AbortSignal} [signal] */
  constructor(follower, signal) {
    this.#follower = follower;
    this.#signal = signal;
  }

  get cursor() {
    return this.#follower.cursor();
  }

  get skipped() {
    return JSON.parse(this.#follower.skipped());
  }

  get resets() {
    return this.#follower.resets();
  }

  /** @param {{ maxBytes?: number }} [options] */
  poll(options) {
    return batchOf(this.#follower.poll(options === undefined ? undefined : optionsArgument('options', options)));
  }

  async *[Symbol.asyncIterator]() {
    for (let count = 1; !this.#signal?.aborted; count++) {
      const event = this.#follower.nextEvent();
      if (event !== null) yield JSON.parse(event);
      if (event === null) await pause(this.#follower.isBehind(), this.#signal);
      else if (count % EVENTS_PER_TURN === 0) await pause(true, this.#signal);
    }
  }
}

class EventLog {
  #log;

  /** @param {import('../types/index').Path | import('../types/native').NativeLog} file @param {import('../types/index').EventLogOptions} [options] */
  constructor(file, options) {
    this.#log = file instanceof native.NativeLog ? file : native.openLog(pathArgument('file', file), optionsArgument('options', options));
  }

  /** @param {object} event */
  append(event) {
    this.#log.append(recordArgument('event', event), Date.now());
  }

  /** @param {import('../types/index').EventQuery} [query] */
  async read(query) {
    const [events, cursor, skipped] = await this.#log.read(...queryArguments(query));
    return { events: parseArrays(events), cursor, skipped: JSON.parse(skipped) };
  }

  /** @param {import('../types/index').FollowOptions} [options] */
  follow(options) {
    const [signal, { from, ...query }] = splitSignal(options);
    return new Follower(this.#log.follow(optionsArgument('options', { from }), ...queryArguments(query)), signal);
  }
}

module.exports = { EventLog, Follower, batchOf };
