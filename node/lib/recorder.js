'use strict';

const {
  beginArgument, endingArgument, invalid, optionsArgument, pathArgument, stageArguments, stringArgument,
} = require('./arguments.js');
const { History } = require('./history.js');
const { Ledger, rowArgument } = require('./ledger.js');
const { native } = require('./native.js');

/** @import { Owner } from './owner.js' */
/** @import * as api from '../types/index' */
/** @import { NativeAttached, NativeRecordedRun, NativeRecorder } from '../types/native-registry' */

/** @implements {api.AttachedRun} */
class AttachedRun {
  #owner;
  #run;

  /** @param {Owner} owner @param {NativeAttached} run @param {string} id */
  constructor(owner, run, id) {
    this.#owner = owner;
    this.#run = run;
    this.id = id;
  }

  /** @param {string} name @param {api.Steps} [progress] */
  async stage(name, progress) {
    await this.#owner.committed(this.#run.stage(...stageArguments(name, progress)));
  }

  /** @param {api.SpendRow} row */
  spend(row) {
    if (this.#run.spend(rowArgument(row), Date.now())) this.#owner.passOnNews();
    return this.#owner.database?.calls.stored();
  }
}

/** @implements {api.RecordedRun} */
class RecordedRun extends AttachedRun {
  #owner;
  #run;

  /** @param {Owner} owner @param {NativeRecordedRun} run */
  constructor(owner, run) {
    super(owner, run, run.id());
    this.#owner = owner;
    this.#run = run;
    this.number = run.number();
    this.signal = owner.watch(run);
  }

  /** @param {api.Ending} ending */
  async end(ending) {
    const merge = await this.#owner.write(this.#run.end(endingArgument('ending', ending, 'error')));
    this.#owner.unwatch(this.#run);
    return merge ?? undefined;
  }
}

/** @param {Pick<api.Merge, 'runId'>} merge */
function runIdOf(merge) {
  if (typeof merge?.runId !== 'string') throw invalid('merge: expected what `end` or `pendingMerges` gave');
  return merge.runId;
}

class Recorder {
  #recorder;
  #owner;
  /** @type {api.RunRow[]} */
  recovered = [];

  /** @param {NativeRecorder} recorder */
  constructor(recorder) {
    if (!(recorder instanceof native.NativeRecorder)) {
      throw invalid('a Recorder is made by `await Recorder.open(home)`');
    }
    // Loaded here, so that a program which opens no Recorder starts sooner.
    const { EventLog } = require('./log.js');
    const { Owner } = require('./owner.js');
    const { Registry } = require('./registry.js');

    const [registry, log, history, ledger] = recorder.parts();
    this.#recorder = recorder;
    this.#owner = new Owner(registry);
    this.registry = new Registry(this.#owner);
    this.history = new History(history);
    const database = native.databaseOf(recorder);
    if (database) {
      const { Database, DatabaseLedger, DatabaseLog } = require('./database.js');
      this.#owner.database = new Database(database, () => this.#owner.passOnNews());
      this.log = new DatabaseLog(log, this.#owner.database);
      this.ledger = new DatabaseLedger(ledger, this.#owner.database);
    } else {
      this.log = new EventLog(log);
      this.ledger = new Ledger(ledger);
    }
  }

  /** @param {api.Path} home @param {api.RecorderOptions} [options] */
  static async open(home, options) {
    const handle = await native.openRecorder(pathArgument('home', home), optionsArgument('options', options));
    const recorder = new Recorder(handle);
    recorder.recovered = await recorder.#owner.write(handle.finishOpening());
    return recorder;
  }

  /** @param {api.RecordedRunOptions} options */
  async begin(options) {
    return new RecordedRun(this.#owner, await this.#owner.committed(this.#recorder.begin(beginArgument(options))));
  }

  /** @param {string} runId */
  async attach(runId) {
    return new AttachedRun(this.#owner, await this.#recorder.attach(stringArgument('runId', runId)), runId);
  }

  /** @param {string} runId */
  async describe(runId) {
    return this.#owner.read(this.#recorder.describe(stringArgument('runId', runId)));
  }

  /** @param {Pick<api.Merge, 'runId'>} merge */
  async mergeDone(merge) {
    return this.#owner.write(this.#recorder.mergeDone(runIdOf(merge)));
  }

  /** @param {Pick<api.Merge, 'runId'>} merge @param {{ reason?: string, final?: boolean }} failure */
  async mergeFailed(merge, failure) {
    return this.#owner.write(this.#recorder.mergeFailed(runIdOf(merge), optionsArgument('options', failure)));
  }

  /** @param {Pick<api.Merge, 'runId'>} merge @param {{ commit?: string }} [retry] */
  async retryMerge(merge, retry) {
    return this.#owner.write(this.#recorder.retryMerge(runIdOf(merge), optionsArgument('options', retry)));
  }

  async pendingMerges() {
    return this.#owner.read(this.#recorder.pendingMerges());
  }

  /** @param {api.PruneOptions} options */
  async prune(options) {
    const archive = options?.archive;
    const hasArchive = archive !== undefined && archive !== null;
    const given = hasArchive ? { ...options, archive: pathArgument('archive', archive) } : options;
    return JSON.parse(await this.#recorder.prune(optionsArgument('options', given), Date.now(), process.env.TZ));
  }

  async reconcile() {
    return this.#owner.write(this.#recorder.reconcile());
  }

  close() {
    return this.#owner.close();
  }
}

module.exports = { Recorder };
