'use strict';
// `nodeEvolutionIo` and `transactIo`. The addon reads, locks and replaces; Node's own functions do the rest.

const fs = require('node:fs');
const { dirname, resolve } = require('node:path');
const { native } = require('../native.js');
const { WriteQueue } = require('./write-queue.js');
const { describe } = require('./common.js');

/** @import { DshIo, DshWait, PauseOr } from '../../types/native-dsh' */
/** @import { Io, NodeIo, Task } from '../../types/dsh' */

/** The paths that have a write under way, whichever io it came from. @type {Map<string, WriteQueue>} */
const queues = new Map();

/** The addon's side of each node io, and its methods as they were made.
 * @type {WeakMap<object, { files: DshIo, made: NodeIo }>} */
const natives = new WeakMap();

/** @param {string} path */
function queueFor(path) {
  const key = resolve(path);
  let queue = queues.get(key);
  if (!queue) {
    queue = new WriteQueue(() => queues.delete(key));
    queues.set(key, queue);
  }
  return queue;
}

/** The addon's side of an io, if it is ours and the host has replaced none of the methods that a registry calls.
 * @param {Io} io */
function nativeOf(io) {
  const { files, made } = (io.transact && natives.get(io.transact)) ?? {};
  return io.readText === made?.readText && io.writeText === made?.writeText ? files : undefined;
}

/** Throws an error of the addon's with the system's code in front, as Node's file functions have it.
 * @param {any} error @returns {never} */
function throwAsNode(error) {
  const code = error?.code === 'io' ? error.cause?.code : undefined;
  if (code) Object.assign(error, { code, message: `${code}: ${error.message}` });
  throw error;
}

/** Repeats an attempt until it gets its lock. The wait is a timer, so that it holds no thread of the pool.
 * @template T @param {DshIo} files @param {(wait: DshWait) => Promise<PauseOr<T>>} attempt */
async function whenUnlocked(files, attempt) {
  const wait = files.newWait();
  for (;;) {
    const [pauseMs, answer] = await attempt(wait).catch(throwAsNode);
    if (pauseMs === null) return answer;
    await require('node:timers/promises').setTimeout(pauseMs);
  }
}

/** @param {string} why */
function warnUnsynced(why) {
  console.warn(`evolution-core: the file was written, but its directory was not synced (${why})`);
}

/** Waits for a write. If the file was replaced and only its directory's sync failed, that is just a warning.
 * @param {() => unknown} write */
async function landed(write) {
  try {
    await write();
  } catch (error) {
    if (/** @type {any} */ (error)?.committed !== true) throw error;
    warnUnsynced(describe(error));
  }
}

/** @template T, Missing @param {Promise<T>} call @param {Missing} missing */
async function unlessMissing(call, missing) {
  try {
    return await call;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(/** @type {any} */ (error).code)) return missing;
    throw error;
  }
}

/** Runs a task under a file's lock and stores its answer, again if the lock was lost meanwhile.
 * @param {DshIo} files @param {string} path @param {Task} task @param {boolean} reads whether it needs the text */
function underLock(files, path, task, reads) {
  return queueFor(path).add(async () => {
    for (;;) {
      const [lock, current] = await whenUnlocked(files, (wait) => files.lock(path, reads, wait));
      try {
        const next = await task(current);
        const isRemoval = reads && next === null;
        if (typeof next !== 'string' && !isRemoval) throw new TypeError(`the text for ${path} is not a string`);
        if (next === current) return;
        const [done, unsynced] = await lock.commit(next).catch(throwAsNode);
        if (unsynced !== null) throw Object.assign(new Error(unsynced), { code: 'EIO', committed: true });
        if (done) return;
      } finally {
        lock.release();
      }
    }
  });
}

/** Creates a file that must not exist. If it cannot be filled it is removed, or it would block the next attempt.
 * @param {string} path @param {string} text */
async function createExclusively(path, text) {
  const file = await fs.promises.open(path, 'wx');
  try {
    await file.writeFile(text);
    await file.sync();
  } catch (error) {
    await fs.promises.rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

/** @returns {NodeIo} */
function nodeEvolutionIo(lockAttempts = 40) {
  if (typeof lockAttempts !== 'number') throw new TypeError('nodeEvolutionIo: lockAttempts is a number');
  const files = native.dshIo(lockAttempts);
  /** @param {string} path */
  const makeParents = async (path) => fs.promises.mkdir(dirname(path), { recursive: true });
  /** @type {NodeIo} */
  const made = {
    readText: async (path) => files.read(path).catch(throwAsNode),
    writeText: async (path, text) => underLock(files, path, () => text, false),
    createTextIfAbsent: (path, text) => makeParents(path).then(() => createExclusively(path, text)),
    transact: async (path, task) => underLock(files, path, task, true),
    list: (path) => unlessMissing(fs.promises.readdir(path), []),
    exists: async (path) => await unlessMissing(fs.promises.stat(path), null) !== null,
    size: async (path) => (await unlessMissing(fs.promises.stat(path), null))?.size ?? null,
    mtime: async (path) => (await unlessMissing(fs.promises.stat(path), null))?.mtimeMs ?? null,
    isSymlink: async (path) => (await unlessMissing(fs.promises.lstat(path), null))?.isSymbolicLink() ?? null,
    remove: (path) => unlessMissing(fs.promises.rm(path, { recursive: true }), undefined),
    rename: async (path, to) => makeParents(to).then(() => fs.promises.rename(path, to)),
    copy: async (path, to) => makeParents(to).then(() => fs.promises.cp(path, to, { recursive: true })),
  };
  natives.set(made.transact, { files, made });
  return { ...made };
}

/** @param {Io} io @param {string} path @param {Task} task */
function transactIo(io, path, task) {
  return landed(async () => {
    if (io.transact) return io.transact(path, task);
    const before = await io.readText(path);
    const after = await task(before);
    if (after === null) return io.remove(path);
    if (after !== before) return io.writeText(path, after);
  });
}

module.exports = { nodeEvolutionIo, transactIo, landed, nativeOf, queueFor, throwAsNode, warnUnsynced, whenUnlocked };
