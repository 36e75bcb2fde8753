'use strict';
// The general `Registry`: promises and signals around the addon's.

const {
  beginArgument, endingArgument, optionsArgument, pathArgument, splitSignal, stageArguments, stringArgument,
} = require('./arguments.js');
const { native } = require('./native.js');
const { Owner } = require('./owner.js');

/** @import { NativeRun } from '../types/native-registry' */
/** @import * as api from '../types/registry' */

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
  /** Made by the first wait. @type {import('./waits.js').Waits | undefined} */
  #waits;

  /** @param {string | URL | Owner} home a Recorder gives its own owner @param {api.RegistryOptions} [options] */
  constructor(home, options) {
    if (home instanceof Owner) {
      this.#owner = home;
    } else {
      this.#owner = new Owner(native.openRegistry(pathArgument('home', home), optionsArgument('options', options)));
    }
  }

  /** @param {string} kind @param {api.BeginOptions} [options] */
  async begin(kind, options) {
    const [run, stored] = this.#owner.handle.begin(stringArgument('kind', kind), beginArgument(options));
    await this.#owner.committed(stored);
    return new Run(this.#owner, run);
  }

  /** @param {api.RunFilter} [filter] @returns {Promise<api.RunRow[]>} */
  async list(filter) {
    return this.#owner.read(this.#owner.handle.list(optionsArgument('filter', filter)));
  }

  /** @param {string} id @returns {Promise<api.RunRow | undefined>} */
  async find(id) {
    return (await this.#owner.read(this.#owner.handle.find(stringArgument('id', id)))) ?? undefined;
  }

  /** @param {string} id @param {api.WaitOptions} [options] */
  async wait(id, options) {
    const [signal, rest] = splitSignal(options);
    const { Waits } = require('./waits.js');
    this.#waits ??= new Waits(this.#owner);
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

module.exports = { Registry };
