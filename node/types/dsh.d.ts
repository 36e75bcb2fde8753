// The drop-in for dsh-evolution-core.

import type { RunState, Steps } from './registry';

/** The `schemaVersion` that every write declares. */
export const RUNS_SCHEMA_VERSION: 2;
/** How many ended runs of each kind are kept by default. */
export const DEFAULT_RUN_RECORDS: 50;

/** Gets a file's text, or `null` if it is missing, and gives the new text, or `null` to delete it. It may run again. */
export type Task = (current: string | null) => string | null | Promise<string | null>;

/** All that a registry needs of an io. */
export interface Io {
  readText(path: string): Promise<string | null>;
  writeText(path: string, text: string): Promise<void>;
  remove(path: string): Promise<void>;
  transact?(path: string, task: Task): Promise<void>;
}

/** The io on real files. Its writes are locked, atomic and durable. `null` means that the path is missing. */
export interface NodeIo extends Io {
  transact(path: string, task: Task): Promise<void>;
  /** Rejects with `EEXIST` if the file is there. */
  createTextIfAbsent(path: string, text: string): Promise<void>;
  list(path: string): Promise<string[]>;
  exists(path: string): Promise<boolean>;
  size(path: string): Promise<number | null>;
  mtime(path: string): Promise<number | null>;
  isSymlink(path: string): Promise<boolean | null>;
  rename(path: string, to: string): Promise<void>;
  copy(path: string, to: string): Promise<void>;
}

/** A run. The registry updates this object in place; do not change it. */
export interface RunRecord {
  readonly id: string;
  readonly kind: string;
  readonly state: RunState;
  readonly startedAt: number;
  readonly command?: string;
  readonly stage?: string;
  readonly progress?: Steps;
  readonly pid?: number;
  readonly endedAt?: number;
  readonly resultRef?: string;
  readonly failure?: string;
  readonly supersededAt?: number;
  readonly parentRunId?: string;
}

/** What `begin` gives. The signal aborts on `cancel`. */
export interface RunHandle {
  id: string;
  kind: string;
  signal: AbortSignal;
  startedAt: number;
  command?: string;
  parentRunId?: string;
}

/** How a run ended. */
export interface RunOutcome {
  state: Exclude<RunState, 'running'>;
  resultRef?: string;
  failure?: string;
}

export interface BeginOptions {
  command?: string;
  total?: number;
  parentRunId?: string;
  /** Reject with `run-kind-active:KIND` if a run of the kind is alive, in any process. */
  exclusive?: boolean;
}

/** The index as a store holds it. */
export interface RunIndexDocument {
  schemaVersion: number;
  runs: RunRecord[];
  /** The elements of a file's `runs` that are not rows. */
  foreign?: unknown[];
}

/** A place for the index other than a file. `null` means that there is no index yet. */
export interface Store {
  read(): Promise<RunIndexDocument | null>;
  /** One transaction. It may run the task again. */
  write(task: (current: RunIndexDocument | null) => Promise<RunIndexDocument | null>): Promise<unknown>;
}

/** A lock of the host's, which is held around each transaction on the file. */
export interface Fence {
  run<T>(body: () => Promise<T>): Promise<T>;
}

/** Any other option is a `TypeError`. */
export interface RunRegistryOptions {
  io: Io;
  home: string;
  /** Is told of a failed write, and of a damaged index. */
  warn?: (message: string) => void;
  now?: () => number;
  /** How many ended runs of each kind are kept. */
  maxRecords?: number;
  /** Replaces the file. Then `io` and the fences are not used. */
  store?: Store;
  fence?: Fence;
  /** Is asked before each transaction. Its answer, if it has one, is used in place of `fence`. */
  resolveFence?: () => Fence | undefined;
}

/** Reads answer from memory. Other instances' runs appear there on `load`. */
export interface RunRegistry {
  begin(kind: string, options?: BeginOptions): Promise<RunHandle>;
  stage(id: string, stage: string, progress?: Steps): Promise<void>;
  /** The first outcome stands. Rejects with a `TypeError` for a state that does not end a run. */
  settle(id: string, outcome: RunOutcome): Promise<void>;
  /** Fails a running run of this instance's with the word `orphan`, and says whether there was one. */
  settleOrphan(id: string): Promise<boolean>;
  /** Gives a dead owner's run its real result, and says whether the run has it. Rejects if the write fails. */
  settleRecovered(id: string, outcome: RunOutcome): Promise<boolean>;
  /** Ends a running run of this instance's and aborts its signal. The write is not waited for. */
  cancel(id: string): boolean;
  cancelAll(): number;
  /** Marks this instance's runs among these. */
  supersede(ids: Iterable<string>): Promise<void>;
  /** Marks everybody's runs of a kind, and counts them. Rejects if the write fails. */
  supersedeKind(kind: string): Promise<number>;
  inFlight(kind?: string): RunRecord | undefined;
  lastSettledAt(kind?: string): number | undefined;
  runs(kind?: string): RunRecord[];
  find(id: string): RunRecord | undefined;
  /** Reads the index, and records the runs of dead owners as failed. */
  load(): Promise<{ ok: boolean; note?: string }>;
  /** The same, but a failure rejects. It reads the index on every call. */
  ensureLoaded(): Promise<void>;
  /** `inFlight`, after a load. */
  findActive(kind?: string): Promise<RunRecord | undefined>;
  /** Whether the run is running, after a load. */
  hasOwner(id: string): Promise<boolean>;
}

export type ChannelKind = 'reviewer' | 'maintainer';

export interface Unavailable {
  kind: 'unavailable';
  code: string;
  reason: string;
}

/** One reply of a subagent. */
export interface Turn {
  childId: string;
  stopReason: string;
  text: string;
  structured?: unknown;
  diagnostic?: unknown;
}

export type Answer = { kind: 'ok'; childId: string; turn: Turn } | { kind: 'aborted' } | Unavailable;

/** What the host's `startActivation` gives. */
export interface Activation {
  childId: string;
  result: Promise<{ stopReason: string; output?: unknown; structured?: unknown; diagnostic?: unknown }>;
  dispose(): unknown;
}

/** The two functions that stay in the host package. */
export interface ChannelHooks {
  probeChannelState(ctx: any, kind: ChannelKind): Unavailable | { kind: string };
  ensureRestrictedPreset(
    ctx: any,
    request: { kind: ChannelKind; parentPresetId: string; allow: readonly string[] },
  ): Promise<{ kind?: string; reason?: string; presetId?: string }>;
}

export interface OpenRequest {
  kind: ChannelKind;
  label: string;
  promptText: string;
  allow: readonly string[];
  parent: { ctx: unknown };
  timeoutMs: number;
  signal?: AbortSignal;
  cwd?: string;
  maxDepth?: number;
  agentOptions?: unknown;
}

export interface SubagentChannel {
  /** What the probe said of the kind that was opened last. */
  readonly state: Unavailable | { kind: string };
  /** Starts a subagent and waits for its first reply. */
  open(request: OpenRequest): Promise<Answer>;
  /** Sends another message and waits for the reply, by default for two minutes. Dispose after a timeout. */
  continueTurn(childId: string, promptText: string, options?: { signal?: AbortSignal; timeoutMs?: number }): Promise<Answer>;
  dispose(childId: string): Promise<void>;
}

/** The path of a home's index. */
export function runsFile(home: string): string;
/** Makes a registry. This does no I/O. */
export function newRunRegistry(options: RunRegistryOptions): RunRegistry;
/** A new document with no runs. */
export function emptyRunIndex(): Required<RunIndexDocument>;
/** The text of `runs.json` as a document. Throws if it is not an index. */
export function parseRunIndexDocument(text: string | null): Required<RunIndexDocument>;
/** Makes an io that waits for one holder of a lock for `lockAttempts` (default 40) times 50 ms. */
export function nodeEvolutionIo(lockAttempts?: number): NodeIo;
/** Reads, changes and writes a file through any io. */
export function transactIo(io: Io, path: string, task: Task): Promise<void>;
/** Whether some process has this pid. */
export function isProcessAlive(pid: number): boolean;
/** The value if it is a finite number within the range, else the fallback. */
export function clampedNumber(value: unknown, fallback: number, range?: { min?: number; max?: number }): number;
/** Makes a channel for conversations with subagents. */
export function createSubagentChannel(ctx: any, hooks: ChannelHooks): SubagentChannel;
