'use strict';
// Where a registry keeps its index: in a file, through our io or the host's, or in the host's store.

const { WriteQueue } = require('./write-queue.js');
const { landed, nativeOf, queueFor, throwAsNode, transactIo, warnUnsynced, whenUnlocked } = require('./io.js');

/** @import { DshIndex, DshIo, DshPlane, DshWrite } from '../../types/native-dsh' */
/** @import { Fence, Io, RunIndexDocument, Store } from '../../types/dsh' */

/**
 * @typedef {object} Storage
 * @property {() => Promise<DshIndex | null>} read gives `null` for text that is not an index
 * @property {(write: DshWrite, isRoutine: boolean) => Promise<void>} write one transaction. A routine write only saves
 *   the plane's runs, so one that is still waiting can stand in for it.
 */

/** @typedef {(message: string) => void} Warn */

/**
 * The task for a host's transaction, which may run it several times. It gives the text to store.
 * @param {DshWrite} write
 * @param {(text: string, warning: string) => Promise<void>} onDamage is called once for each text that is not an index
 */
function taskFor(write, onDamage) {
  /** @type {string | undefined} */
  let reported;
  return async (/** @type {string | null} */ text) => {
    const warning = write.start(text);
    if (warning !== null && text !== null && text !== reported) {
      await onDamage(text, warning);
      reported = text;
    }
    return write.draft() ?? text;
  };
}

/**
 * @param {DshPlane} plane
 * @param {{ io: Io, file: string, fence?: Fence, resolveFence?: () => Fence | undefined, warn: Warn }} options
 * @returns {Storage}
 */
function fileStorage(plane, { io, file, fence, resolveFence, warn }) {
  const copy = `${file}.corrupt`;
  /** Keeps this plane's writes apart on an io that has no `transact` to do so. */
  const ownQueue = new WriteQueue();

  /** @param {string} warning */
  const warnOfDamage = (warning) => warn(`${warning}, and the old text is in ${copy}`);

  /** @param {DshWrite} write @param {DshIo} files */
  async function writeNatively(write, files) {
    try {
      const unsynced = await whenUnlocked(files, (wait) => write.save(files, wait));
      if (unsynced !== null) warnUnsynced(unsynced);
    } finally {
      write.takeWarnings().forEach(warnOfDamage);
    }
  }

  /** @param {DshWrite} write */
  async function writeThroughHost(write) {
    await transactIo(io, file, taskFor(write, async (text, warning) => {
      await landed(() => io.writeText(copy, text));
      warnOfDamage(warning);
    }));
    write.committed();
  }

  /** @type {Storage['write']} */
  function transact(write, isRoutine) {
    const key = isRoutine ? plane : undefined;
    const files = nativeOf(io);
    if (files) return queueFor(file).add(() => writeNatively(write, files), key);
    return io.transact ? writeThroughHost(write) : ownQueue.add(() => writeThroughHost(write), key);
  }

  return {
    async read() {
      const files = nativeOf(io);
      return files ? plane.read(files).catch(throwAsNode) : plane.parse(await io.readText(file));
    },

    async write(write, isRoutine) {
      const lock = resolveFence?.() ?? fence;
      await (lock ? lock.run(() => transact(write, isRoutine)) : transact(write, isRoutine));
    },
  };
}

/** @param {RunIndexDocument | null | undefined} document */
const textOf = (document) => (document === null || document === undefined ? null : JSON.stringify(document));

/** @param {DshPlane} plane @param {Store} store @param {Warn} warn @returns {Storage} */
function storeStorage(plane, store, warn) {
  return {
    read: async () => plane.parse(textOf(await store.read())),

    async write(write) {
      const task = taskFor(write, async (_, warning) => warn(warning));
      await store.write(async (document) => JSON.parse(await task(textOf(document)) ?? 'null'));
      write.committed();
    },
  };
}

module.exports = { fileStorage, storeStorage };
