'use strict';
// The general `Registry`: promises and signals around the addon's.

const { invalid, optionsArgument, pathArgument, recordArgument, splitSignal } = require('./arguments');
const { native } = require('./native');
const { Owner } = require('./owner');
const { Waits } = require('./waits');

/** @import { NativeRun } from '../types/native-registry' */
/** @import * as api from '../types/registry' */

/** @param {string} name @param {unknown} value */
function stringArgument(name, value) {
  if (typeof value !== 'string') throw invalid(`${name}: expected a string`);
  return value;
}

/** The options of `begin` as JSON. Only `meta` is the caller's own data, in which a `null` means itself.
 * @param {{ meta?: unknown }} [options] */
function beginArgument(options) {
  if (options?.meta === undefined) return optionsArgument('options', options);
  const { meta, ...rest } = options;
  return recordArgument('options', { ...JSON.parse(optionsArgument('options', rest)), meta });
}

/** @param {string} name @param {api.Steps} [progress] @returns {[string, string]} */
function stageArguments(name, progress) {
  return [stringArgument('name', name), progress ? optionsArgument('progress', progress) : 'null'];
}

/** Anything that was thrown, in words. @param {any} thrown */
function describeThrown(thrown) {
  if (typeof thrown === 'string') return thrown;
  try {
    if (typeof thrown.message === 'string' && thrown.message !== '') return thrown.message;
    return thrown instanceof Error ? String(thrown) : require('node:util').inspect(thrown, { breakLength: Infinity });
  } catch {
    return 'an error that cannot be shown';
  }
}

/** An outcome or ending as JSON. Under `key` it may have anything that was thrown.
 * @param {string} name @param {any} ending @param {string} key */
function endingArgument(name, ending, key) {
  const thrown = ending?.[key];
  if (thrown === undefined || thrown === null) return optionsArgument(name, ending);
  return optionsArgument(name, { ...ending, [key]: describeThrown(thrown) });
}

/** @implements {api.Run} */
class Run {
  #owner;
  #run;

  /** @param {Owner} owner @param {NativeRun} run */
  constructor(owner, run) {
    this.#owner = owner;
    this.#run = run;
    this.id = run.id();
    this.signal = owner.watch(run);
  }

  /** @param {string} name @param {api.Steps} [progress] */
  async stage(name, progress) {
    await this.#owner.committed(this.#run.stage(...stageArguments(name, progress)));
  }

  /** @param {api.Outcome} outcome */
  async settle(outcome) {
    await this.#owner.committed(this.#run.settle(endingArgument('outcome', outcome, 'failure')));
    this.#owner.unwatch(this.#run);
  }
}

class Registry {
  #owner;
  #waits;

  /** @param {string | URL | Owner} home a Recorder gives its own owner @param {api.RegistryOptions} [options] */
  constructor(home, options) {
    const open = () => native.openRegistry(pathArgument('home', home), optionsArgument('options', options));
    this.#owner = home instanceof Owner ? home : new Owner(open());
    this.#waits = new Waits(this.#owner);
  }

  /** @param {string} kind @param {api.BeginOptions} [options] */
  async begin(kind, options) {
    const [run, stored] = this.#owner.handle.begin(stringArgument('kind', kind), beginArgument(options));
    await this.#owner.committed(stored);
    return new Run(this.#owner, run);
  }

  /** @param {api.RunFilter} [filter] @returns {Promise<api.RunRow[]>} */
  async list(filter) {
    return this.#answer(await this.#owner.handle.list(optionsArgument('filter', filter)));
  }

  /** @param {string} id @returns {Promise<api.RunRow | undefined>} */
  async find(id) {
    return this.#answer(await this.#owner.handle.find(stringArgument('id', id))) ?? undefined;
  }

  /** The answer to a read, after any warnings that the read gave. @param {string} json */
  #answer(json) {
    this.#owner.reportWarnings();
    return JSON.parse(json);
  }

  /** @param {string} id @param {api.WaitOptions} [options] */
  async wait(id, options) {
    const [signal, rest] = splitSignal(options);
    return this.#waits.add(stringArgument('id', id), optionsArgument('options', rest), signal);
  }

  /** @param {string} id @returns {Promise<api.CancelAnswer>} */
  async cancel(id) {
    return this.#owner.write(this.#owner.handle.cancel(stringArgument('id', id)));
  }

  /** @param {api.Selection} selection @returns {Promise<number>} */
  async supersede(selection) {
    return this.#owner.write(this.#owner.handle.supersede(optionsArgument('selection', selection)));
  }

  close() {
    return this.#owner.close();
  }
}

module.exports = { Registry, beginArgument, endingArgument, stageArguments, stringArgument };
