/** Where a run stands. It starts as `running` and moves once. */
export type RunState = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'interrupted';

/** What is known of a run's owner. Only `dead` makes an orphan. */
export type Liveness = 'alive' | 'dead' | 'unknown';

/** What came of asking for a run to be cancelled. */
export type CancelAnswer = 'requested' | 'already-ended' | 'not-cancellable' | 'unknown-run';

export interface RegistryOptions {
  /** How many ended runs of each kind the run index, `runs.json`, keeps. Default 50. */
  maxRecords?: number;
  /** How long a write waits for one holder of the run index's lock. Default 10,000. */
  lockTimeoutMs?: number;
}

export interface BeginOptions {
  /** What started the run. */
  command?: string;
  /** How many steps it has. */
  total?: number;
  /** The run that led to it. When that run is asked to stop, so is this one. */
  parentRunId?: string;
  /** Whether it goes on when an ancestor is cancelled or runs out of time. */
  detached?: boolean;
  /** `begin` fails with `busy` if this many runs of the kind are alive. */
  maxConcurrent?: number;
  /** Any JSON of your own, of at most 64 KiB and 64 levels. */
  meta?: unknown;
  /** Its time budget, after which its signal aborts. */
  timeoutMs?: number;
}

/** How far a run has come. */
export interface Steps {
  done: number;
  total: number;
}

/** How a run ended. */
export interface Outcome {
  state: Exclude<RunState, 'running'>;
  /** Where its result is. */
  resultRef?: string;
  /** Why it did not succeed: anything that was thrown. Of an `Error`, its message is kept. */
  failure?: unknown;
}

export interface RunFilter {
  kind?: string;
  state?: RunState;
}

/** Which runs to supersede. At least one key is needed; with both, a run must match both. */
export interface Selection {
  ids?: string[];
  kind?: string;
}

export interface WaitOptions {
  /** The longest wait. By default it lasts until the run ends. */
  timeoutMs?: number;
  /** Makes the wait reject with the signal's reason. */
  signal?: AbortSignal;
}

export interface Waited {
  run: RunRow;
  /** Whether the run was still running when the time was up. */
  timedOut: boolean;
}

/** A row of the run index, with any other keys that it has there. Times are epoch milliseconds. */
export interface RunRow {
  id: string;
  kind: string;
  state: RunState;
  startedAt: number;
  command?: string;
  stage?: string;
  progress?: Steps;
  pid?: number;
  endedAt?: number;
  resultRef?: string;
  failure?: string;
  supersededAt?: number;
  parentRunId?: string;
  meta?: unknown;
  timeoutAt?: number;
  cancelRequestedAt?: number;
  detached?: boolean;
  /** Present if the run index has the run as running. If it is `dead`, the run is shown as a failed orphan. */
  owner?: Liveness;
  /** The time since a running run's last stage or call, or else since it began. */
  idleMs?: number;
  /** Whether a running run has outlived its `timeoutMs`. */
  overdue?: boolean;
  [other: string]: unknown;
}

/** A run that this process owns. After a failed write the change is remembered, and any later write stores it. */
export interface Run {
  readonly id: string;
  /** Aborts with an `AbortError` on `cancel` or `close`, or a `TimeoutError` after `timeoutMs`. */
  readonly signal: AbortSignal;
  /** Records the stage that the run has reached and, if given, its progress. An ended run stays as it is. */
  stage(name: string, progress?: Steps): Promise<void>;
  /** Ends the run. The first outcome stands. */
  settle(outcome: Outcome): Promise<void>;
}

/** The runs of one folder, shared by any number of processes. A write is durable when its promise resolves. */
export class Registry {
  /** The first write makes the folder. */
  constructor(home: string | URL, options?: RegistryOptions);
  /** Starts a run. If this rejects, there is no run. */
  begin(kind: string, options?: BeginOptions): Promise<Run>;
  /** The runs, newest start first. Never writes or waits for a lock. */
  list(filter?: RunFilter): Promise<RunRow[]>;
  /** The run with this id. Never writes or waits for a lock. */
  find(id: string): Promise<RunRow | undefined>;
  /** Waits until anybody's run has ended or its owner has died. Rejects with `unknown-run` if there is none. */
  wait(id: string, options?: WaitOptions): Promise<Waited>;
  /** Asks a run's owner, in whatever process, to stop it. The request reaches its descendants too. */
  cancel(id: string): Promise<CancelAnswer>;
  /** Marks runs as made obsolete, and counts those that had no mark. It stops none of them. */
  supersede(selection: Selection): Promise<number>;
  /** Aborts this registry's running runs and ends them as cancelled. Afterwards it can only read. */
  close(): Promise<void>;
}
