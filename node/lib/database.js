'use strict';
// What differs for a Recorder on a database, where nothing may wait for the network on the event loop.

const { optionsArgument, queryArguments, splitSignal } = require('./arguments.js');
const { Ledger } = require('./ledger.js');
const { EventLog, batchOf } = require('./log.js');
const { warn } = require('./owner.js');

/** @import * as api from '../types/index' */
/** @import { NativeFollower, NativeLedger, NativeLog } from '../types/native' */
/** @import { NativeDatabase, Topic } from '../types/native-database' */

/** A follower is woken by the server. It also looks this often, in case a writer died before it had told anybody. */
const FOLLOW_MS = 1000;

const ignore = () => {};

/** Gives the promises of queued lines. Those that are queued together share one, and one wait on the thread pool. */
class Receipts {
  #store;
  /** The latest wait, which never fails. @type {Promise<unknown>} */
  #latest = Promise.resolve();
  /** The wait that has not begun yet. @type {Promise<void> | undefined} */
  #next;

  /** @param {() => Promise<void>} store */
  constructor(store) {
    this.#store = store;
  }

  /** Fulfilled once all that is queued now is stored. A failure is also a warning, as nobody need await it. */
  stored() {
    if (this.#next) return this.#next;
    this.#next = this.#latest.then(() => {
      this.#next = undefined;
      return this.#store();
    });
    this.#latest = this.#next.catch(warn);
    return this.#next;
  }
}

/** @type {Set<WeakRef<NativeDatabase>>} */
const handles = new Set();

// An exit waits for the thread pool, where a call may be waiting for a server that is away.
process.once('exit', () => {
  for (const handle of handles) handle.deref()?.abandon();
});

/** @param {NativeDatabase} handle */
function abandonAtExit(handle) {
  for (const other of handles) {
    if (!other.deref()) handles.delete(other);
  }
  handles.add(new WeakRef(handle));
}

class Database {
  /** The latest job in the background, which never fails. @type {Promise<unknown>} */
  #latest = Promise.resolve();

  /** @param {NativeDatabase} handle @param {() => void} passOnNews tells runs that their budgets are spent */
  constructor(handle, passOnNews) {
    this.handle = handle;
    this.events = new Receipts(() => this.inBackground(() => handle.storeEvents()));
    this.calls = new Receipts(() => this.inBackground(() => handle.storeCalls()).then(passOnNews));
    abandonAtExit(handle);
  }

  /**
   * Runs background jobs one at a time, so that they cannot fill the thread pool while the server is unreachable.
   * @template T @param {() => Promise<T>} job
   */
  inBackground(job) {
    const done = this.#latest.then(job);
    this.#latest = done.catch(ignore);
    return done;
  }

  async storeAll() {
    await Promise.all([this.events.stored(), this.calls.stored()]);
  }

  /**
   * Calls `wake` on a target after each change. The addon's hold on it is weak, so that the target can be collected.
   * @template {object} T @param {Topic} topic @param {T} target @param {(target: T) => void} wake
   */
  subscribe(topic, target, wake) {
    return this.handle.subscribe(topic, weakly(new WeakRef(target), wake));
  }
}

/** @template {object} T @param {WeakRef<T>} reference @param {(target: T) => void} wake */
const weakly = (reference, wake) => () => {
  const target = reference.deref();
  if (target) wake(target);
};

/** Lets one loop sleep until there is news, even news that came just before it fell asleep. */
class Alarm {
  #hasRung = false;
  #wake = ignore;

  ring() {
    this.#hasRung = true;
    this.#wake();
  }

  /** @param {number} ms @param {AbortSignal} [signal] */
  async sleep(ms, signal) {
    if (!this.#hasRung && !signal?.aborted) {
      await new Promise((resolve) => {
        const timer = setTimeout(() => this.#wake(), ms);
        const wake = () => {
          clearTimeout(timer);
          signal?.removeEventListener('abort', wake);
          resolve(undefined);
        };
        signal?.addEventListener('abort', wake);
        this.#wake = wake;
      });
    }
    this.#hasRung = false;
  }
}

/** @param {Alarm} alarm */
const ring = (alarm) => alarm.ring();

/** Each read is made by a copy of the native follower, which then takes its place. */
class DatabaseFollower {
  #database;
  #follower;
  #signal;
  /** Whether it is to start at the end of the log, and does not know yet where that is. */
  #seeksEnd;
  /** The search for the end. If that fails, so does every read. @type {Promise<void> | undefined} */
  #start;

  /**
   * @param {Database} database @param {(from?: string) => NativeFollower} followFrom
   * @param {string | undefined} from @param {AbortSignal} [signal]
   */
  constructor(database, followFrom, from, signal) {
    this.#database = database;
    this.#signal = signal;
    this.#seeksEnd = from === 'end';
    this.#follower = followFrom(this.#seeksEnd ? 'start' : from);
    if (this.#seeksEnd) {
      this.#start = database.handle.endOfLog().then((cursor) => {
        this.#follower = followFrom(cursor);
        this.#seeksEnd = false;
      });
      this.#start.catch(ignore);
    }
  }

  get cursor() {
    return this.#seeksEnd ? 'end' : this.#follower.cursor();
  }

  get skipped() {
    return JSON.parse(this.#follower.skipped());
  }

  get resets() {
    return this.#follower.resets();
  }

  /** @template T @param {() => Promise<T>} read */
  #inTurn(read) {
    return this.#database.inBackground(() => (this.#start ? this.#start.then(read) : read()));
  }

  /** @param {{ maxBytes?: number }} [options] */
  poll(options) {
    const json = options === undefined ? undefined : optionsArgument('options', options);
    return this.#inTurn(async () => {
      const [follower, polled] = await this.#database.handle.poll(this.#follower, json);
      this.#follower = follower;
      return batchOf(polled);
    });
  }

  async *[Symbol.asyncIterator]() {
    const alarm = new Alarm();
    const subscription = this.#database.subscribe('log', alarm, ring);
    try {
      while (!this.#signal?.aborted) {
        await this.#inTurn(async () => {
          this.#follower = await this.#database.handle.readAhead(this.#follower);
        });
        while (this.#follower.hasWaiting() && !this.#signal?.aborted) {
          yield JSON.parse(String(this.#follower.nextEvent()));
        }
        if (!this.#follower.isBehind()) await alarm.sleep(FOLLOW_MS, this.#signal);
      }
    } finally {
      subscription.cancel();
    }
  }
}

class DatabaseLog extends EventLog {
  #log;
  #database;

  /** @param {NativeLog} log @param {Database} database */
  constructor(log, database) {
    super(log);
    this.#log = log;
    this.#database = database;
  }

  /** @override @param {object} event */
  append(event) {
    super.append(event);
    return this.#database.events.stored();
  }

  /** @override @param {api.FollowOptions} [options] @returns {any} its `poll` gives a promise */
  follow(options) {
    const [signal, { from, ...query }] = splitSignal(options);
    const queryAsGiven = queryArguments(query);
    /** @param {string} [start] */
    const followFrom = (start) => this.#log.follow(optionsArgument('options', { from: start }), ...queryAsGiven);
    return new DatabaseFollower(this.#database, followFrom, from, signal);
  }
}

class DatabaseLedger extends Ledger {
  #database;

  /** @param {NativeLedger} ledger @param {Database} database */
  constructor(ledger, database) {
    super(ledger);
    this.#database = database;
  }

  /** @override @param {api.SpendRow} row */
  append(row) {
    super.append(row);
    return this.#database.calls.stored();
  }
}

module.exports = { Database, DatabaseLedger, DatabaseLog };
