import type { Registry, RunRow, RunState, Steps } from './registry';

export * from './registry';

/** A path, or a `file:` URL. */
export type Path = string | URL;

/** Epoch milliseconds, a `Date`, an ISO date or time, `'today'`, or a duration before now such as `'7d'` or `'1h30m'`. */
export type Moment = number | Date | string;

export type ErrorCode =
  | 'invalid-argument' | 'io' | 'encoding' | 'too-large' | 'corrupt' | 'lock-timeout' | 'unknown-run' | 'closed'
  | 'interrupted' | 'busy' | 'over-budget' | 'unpriced' | 'internal' | 'addon-unavailable';

/** What runcore throws or rejects with. */
export class RuncoreError extends Error {
  constructor(code: ErrorCode, message: string, details?: { path?: string; cause?: unknown });
  code: ErrorCode;
  path?: string;
  /** The system's error, with a `code` such as `EACCES`. */
  cause?: Error & { code?: string; errno?: number };
}

/** What a run's signal aborts with once a budget that covers it is spent. Its `code` is `over-budget`. */
export class BudgetError extends RuncoreError {
  constructor(message: string);
}

/** The lines and values that a read could not use. The first 100 are listed. */
export interface Skipped {
  count: number;
  lines: { file: string | null; offset: number; reason: string }[];
}

export interface Event {
  ts?: number;
  source?: string;
  type?: string;
  [field: string]: any;
}

export interface Rotation {
  /** The live file becomes `.1` once it is larger than this. */
  bytes: number;
  /** The most archives to keep. Without it, none is deleted. */
  keep?: number;
}

export interface EventLogOptions {
  /** `flat`, the default, is `{ts, source, type, ...}`. `versioned` is amicus's envelope. Both are always read. */
  envelope?: 'flat' | 'versioned';
  rotate?: Rotation;
  /** Wait for the disk at each append, so that it survives a power loss. */
  sync?: boolean;
}

export interface EventQuery {
  /** Only this many, the last that pass the other keys. */
  last?: number;
  since?: Moment;
  until?: Moment;
  types?: readonly string[];
  sources?: readonly string[];
  runId?: string;
  /** Of each event only these top-level keys. The other keys of the query still see the whole event. */
  fields?: readonly string[];
}

/** To go on from a `read`, give its query again with its cursor as `from`. `last` is then ignored, and otherwise refused. */
export interface FollowOptions extends EventQuery {
  /** `'start'`, which is the default, `'end'`, or a cursor. */
  from?: 'start' | 'end' | (string & {});
  /** Ends a `for await` loop. */
  signal?: AbortSignal;
}

/** Nothing on a folder, where the line is written at once. On a database, a promise that is fulfilled once it is stored. */
export type Stored = void | Promise<void>;

/** A file of events that any number of processes append to. */
export class EventLog {
  constructor(file: Path, options?: EventLogOptions);
  /** Appends an event. It is stamped with the time unless it has a `ts`. */
  append(event: { ts?: number | Date | string; source?: string; type?: string; [field: string]: unknown }): Stored;
  /** Reads events, oldest first, from the archives too. */
  read(query?: EventQuery): Promise<{ events: Event[]; cursor: string; skipped: Skipped }>;
  follow(options?: FollowOptions): Follower;
}

/** Gives each event of a log once and in order, through rotations. */
export class Follower implements AsyncIterable<Event> {
  private constructor();
  /** The place after the last event that was handed out. It can be saved, and used in another process. */
  readonly cursor: string;
  /** What `for await` has passed over so far. */
  readonly skipped: Skipped;
  /** How often `for await` has found the log cut or replaced. */
  readonly resets: number;
  /** The new events, without waiting. It reads at most `maxBytes` (64 MiB), and sets `more` if it stopped there.
   * On a database this gives a promise, so code for both awaits it. */
  poll(options?: { maxBytes?: number }): { events: Event[]; skipped: Skipped; reset: boolean; more: boolean };
  [Symbol.asyncIterator](): AsyncIterator<Event>;
}

export type ResultClass = 'changes' | 'none' | 'refused' | 'problems';

/** The results that runcore itself logs. Any other is another writer's word, or the reason why a merge failed. */
export type RunResult =
  | 'changed' | 'queued' | 'rejected' | 'no_change' | 'skipped' | 'user_aborted' | 'refused'
  | 'error' | 'aborted' | 'interrupted' | 'timed_out' | 'over_budget' | (string & {});

/** One finished run. What the log does not say is `null`. */
export interface Row {
  ts: number | null;
  role: string | null;
  run: number | null;
  runId: string | null;
  model: string | null;
  /** For a change, the merge's verdict, or `queued` while there is none. */
  result: RunResult | null;
  class: ResultClass;
  durationMs: number | null;
  tokens: number | null;
  costUsd: number | null;
  /** How many of its calls have no price, and so are missing from `costUsd`. */
  unpricedCalls: number | null;
  summary: string | null;
  error: string | null;
  commit: string | null;
}

export interface HistoryQuery {
  /** Only this many, the newest that pass the other filters. */
  last?: number;
  since?: Moment;
  until?: Moment;
  roles?: readonly string[];
  classes?: readonly (ResultClass | 'merged')[];
  models?: readonly string[];
  /** Text in the run's `role#run`, model, result, summary, error, commit or id, whatever its case. */
  grep?: string;
  /** An IANA name. The default is the local zone. */
  timeZone?: string;
}

/** `stage` is the one that a run ended in. */
export type RunGrouping = 'role' | 'model' | 'day' | 'month' | 'host' | 'stage';

export interface SummaryQuery extends HistoryQuery {
  by?: RunGrouping;
}

export interface Summary<Key = string | null> {
  groups: (Tally & { key: Key })[];
  total: Tally;
  /** False if the log begins after `since`. */
  covered: boolean;
  skipped: Skipped;
}

export interface Tally extends Record<'runs' | ResultClass | 'tokens' | 'costUsd', number> {
  /** How many of the `changes` have merged. */
  merged: number;
  /** How many of the `changes` wait for a verdict. */
  pending: number;
  /** How many calls have no price, and so are missing from `costUsd`. */
  unpricedCalls: number;
  lastChangeTs: number | null;
  durationMs: number | null;
}

/** The finished runs of a log. Keep it: a repeated query parses only what has changed. */
export class History {
  constructor(logFile: Path);
  static fromBytes(bytes: Uint8Array): History;
  /** Newest first. `covered` is false if the log begins after `since`. */
  rows(query?: HistoryQuery): Promise<{ rows: Row[]; covered: boolean; skipped: Skipped }>;
  summary(query?: SummaryQuery): Promise<Summary>;
  /** With a list for `by`, each `key` is a list in the same order. */
  summary(query: HistoryQuery & { by: readonly RunGrouping[] }): Promise<Summary<(string | null)[]>>;
  /** Rows as runs end, from now on. With `last` or `since`, those runs of the past come first. */
  follow(options?: HistoryQuery & { signal?: AbortSignal }): AsyncGenerator<Row, void> & { readonly skipped: Skipped };
}

/** Counts of tokens. No token is in two of them, so they add up to the provider's total. */
export type Tokens = Record<'input' | 'output' | 'reasoning' | 'cacheRead' | 'cacheWrite', number>;

/** Dollars for one token. A call that uses something with no price here is unpriced. */
export interface Price {
  input?: number;
  /** Also for reasoning. */
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** For a token that a `usage` says was cached for an hour. */
  cacheWrite1h?: number;
  /** Dollars for one web search that a `usage` reports. */
  webSearch?: number;
}

/** Prices by the exact name of a model. */
export type Prices = Record<string, Price>;

/** A list of providers and prices in the format of genai-prices: its JSON text, or that text parsed. */
export type PriceList = string | readonly object[];

export interface LedgerOptions {
  /** Prices for the calls that have no amount. They go before any list. */
  prices?: Prices;
  /** The list that prices a `usage`, in place of the built-in one. */
  priceList?: PriceList;
}

/** One call to a model. */
export interface SpendRow {
  model?: string;
  /** The usage object that the provider's SDK returned. It gives the row its tokens and its cost. */
  usage?: object | null;
  /** Your own counts. With these, a `usage` is only kept. */
  tokens?: Partial<Tokens>;
  /** US dollars, or a cost object as the ledger has it. */
  cost?: number | { amount: number | null; currency?: string; source?: string } | null;
  /** Who served the model, if its name does not tell. */
  provider?: string;
  /** `flex`, `priority` or `batch`, if the `usage` does not tell. */
  serviceTier?: string | null;
  /** A later row of the same run with this key replaces this one. */
  key?: string;
  tag?: string;
  ts?: number | Date | string;
  [field: string]: unknown;
}

/**
 * A row of the ledger, with the `tokens` and `cost` that a rollup counts for it. These are the types of a row that
 * runcore wrote. One from another program always has `cost.amount`, but its other keys may be missing or differ.
 */
export interface Call {
  ts: string;
  model: string | null;
  tokens: Partial<Tokens> | null;
  /** The amount is `null` if the call is unpriced. */
  cost: { amount: number | null; currency: string; source: string };
  usage?: object;
  key?: string;
  tag?: string | null;
  runId?: string;
  role?: string;
  stage?: string;
  host?: string;
  [field: string]: unknown;
}

export type SpendDimension =
  | 'model' | 'wave' | 'council' | 'project' | 'op' | 'day' | 'month' | 'run' | 'tag' | 'role' | 'stage' | 'host';

export interface SpendFilters
  extends Partial<Record<'wave' | 'council' | 'project' | 'op' | 'tag' | 'role' | 'stage' | 'host', string>> {
  /** A prefix of the model's name. */
  model?: string;
  /** A run and its descendants. */
  run?: string;
  /** Exactly these runs, without their descendants. */
  runs?: readonly string[];
  /** Only the calls that were wasted. */
  failed?: boolean;
}

export interface SpendQuery<By = SpendDimension> {
  /** With a list, each group's `key` is a list too. The default is `model`. */
  by?: By;
  since?: Moment;
  until?: Moment;
  where?: SpendFilters;
  /** An IANA name. The default is the local zone. */
  timeZone?: string;
  /** A limit in dollars to hold the total against. */
  budget?: number;
}

export interface Sums {
  amount: number;
  tokens: Tokens;
  calls: number;
  /** Calls whose amount is not known. They are not free. */
  unpricedCalls: number;
}

export interface Rollup<Key = string | null> {
  total: Sums;
  /** Largest amount first. */
  groups: (Sums & { key: Key })[];
  /** The calls of runs that failed or were stopped. */
  wasted: Sums;
  /** How many rows of the whole ledger do not count, because another row with their `key` stands for them. */
  duplicates: number;
  timeZone: string;
  budget?: { limit: number; spent: number; remaining: number; unpricedCalls: number };
  skipped: Skipped;
}

/** A file with a row for each call to a model. Keep it: a repeated query parses only what has changed. */
export class Ledger {
  constructor(file: Path, options?: LedgerOptions);
  static fromBytes(bytes: Uint8Array, options?: LedgerOptions): Ledger;
  append(row: SpendRow): Stored;
  rollup(query?: SpendQuery): Promise<Rollup>;
  rollup(query: SpendQuery<readonly SpendDimension[]>): Promise<Rollup<(string | null)[]>>;
  /** The rows that a rollup would sum, in the order of the ledger. */
  calls(query?: SpendQuery<SpendDimension | readonly SpendDimension[]>): Promise<{ calls: Call[]; skipped: Skipped }>;
}

export interface RecorderOptions {
  /** Prices for the calls that are recorded with no amount. */
  prices?: Prices;
  /** The list that prices a `usage`, in place of the built-in one. */
  priceList?: PriceList;
  /** When to rotate the log. By default it only grows. */
  rotate?: Rotation;
  /** How many ended runs of each role the run index keeps. Default 50. History is not affected. */
  maxRecords?: number;
  /** How long a write waits for one holder of the run index's lock. Default 10,000. */
  lockTimeoutMs?: number;
  /** On a database, how long an owner may be without a connection before it is taken for dead. Default 30,000. */
  graceMs?: number;
  /** The dollars that all calls of one day may cost. Then this recorder's runs are stopped, and it begins no more. */
  dailyBudgetUsd?: number;
  /** The IANA name of the zone in which that day is cut. The default is the local zone. */
  timeZone?: string;
}

export interface RecordedRunOptions {
  role: string;
  /** Also the default for the run's spend, as are `project` and `tag`. */
  model?: string;
  project?: string;
  tag?: string;
  /** The run that led to it. When that run is asked to stop, so is this one. */
  parentRunId?: string;
  /** Whether it goes on when an ancestor is cancelled, or runs out of time or money. */
  detached?: boolean;
  /** Any JSON of your own, of at most 64 KiB and 64 levels. */
  meta?: unknown;
  /** Its time budget, after which its signal aborts. */
  timeoutMs?: number;
  /** The dollars that it and its descendants may spend, after which their signals abort. */
  budgetUsd?: number;
  /** `begin` fails with `busy` if this many runs of the role are alive. */
  maxConcurrent?: number;
}

export interface Ending {
  state: Exclude<RunState, 'running'>;
  /** The change that the run made. If the run succeeded, it is queued to merge. */
  commit?: string;
  summary?: string;
  /** What went wrong: anything that was thrown. Of an `Error`, its message is kept. */
  error?: unknown;
}

/** A change on its way to being merged. */
export interface Merge {
  runId: string;
  role: string;
  /** The commit of the latest attempt. */
  commit: string;
  attempts: number;
  lastResult: string | null;
}

/** A run that may still be running. The fields that a row of history has mean the same here. */
export interface RunSummary {
  runId: string;
  role: string;
  run: number | null;
  state: RunState;
  /** `null` while it is running. */
  result: Row['result'];
  stage: string | null;
  model: string | null;
  host: string | null;
  project: string | null;
  tag: string | null;
  parentRunId: string | null;
  startedAt: number;
  endedAt: number | null;
  /** How long it took, or has taken so far. */
  durationMs: number;
  tokens: number;
  costUsd: number | null;
  unpricedCalls: number;
  summary: string | null;
  error: string | null;
  commit: string | null;
}

/** All that is known of one run. */
export interface Description {
  run: RunSummary;
  /** The `meta` that it began with, or `null`. */
  meta: any;
  /** In order. A stage that it came back to is there once for each visit. */
  stages: { name: string; startedAt: number; durationMs: number; spend: Sums }[];
  /** Its own calls, those of its whole tree, and the latter against its `budgetUsd`. */
  spend: { own: Sums; total: Sums; budget: NonNullable<Rollup['budget']> | null };
  /** The runs that it led to directly, in the order in which they began. */
  children: RunSummary[];
  /** The attempts to merge its change, in order. */
  merges: { commit: string; queuedAt: number; result: string | null; reason: string | null; judgedAt: number | null }[];
}

/** A recorded run that this process works for. */
export interface AttachedRun {
  readonly id: string;
  /** Logs the stage that the run has reached and, if given, its progress. Its later calls carry that stage. */
  stage(name: string, progress?: Steps): Promise<void>;
  /** Records a call, even one that is over a budget. */
  spend(row: SpendRow): Stored;
}

/** A recorded run that this process owns. Once it has been ended, `spend` throws `closed`. */
export interface RecordedRun extends AttachedRun {
  /** Its number among its role's runs. */
  readonly number: number;
  /** Aborts with an `AbortError` on `cancel` or `close`, a `TimeoutError` after `timeoutMs`, or a `BudgetError`. */
  readonly signal: AbortSignal;
  /** Ends the run durably. The first ending stands, and after a failure this can be called again. */
  end(ending: Ending): Promise<Merge | undefined>;
}

export interface PruneOptions {
  /** Runs that ended before this time go. */
  before: Moment;
  /** A folder to whose log and ledger the removed lines are added. Without one they are deleted. */
  archive?: Path;
  /** Only count what would go. */
  dryRun?: boolean;
}

/** What a prune removed or, in a dry run, would remove. */
export interface Pruned {
  runs: number;
  events: number;
  calls: number;
  bytes: number;
  /** The runs that were old enough and stayed, for a pending merge, a recent call or the sums of runs that stay. */
  spared: number;
  dryRun: boolean;
}

/** The records of a harness: `runs.json`, `events.jsonl` and `spend-ledger.jsonl` in a folder, or a database. */
export class Recorder {
  private constructor();
  /** `home` is a folder or a `postgres://` URL. This makes the folder or schema if need be, and ends the runs whose owners have died. */
  static open(home: Path, options?: RecorderOptions): Promise<Recorder>;
  readonly registry: Registry;
  readonly log: EventLog;
  readonly history: History;
  readonly ledger: Ledger;
  /** The runs of dead owners that `open` ended. */
  readonly recovered: RunRow[];
  /** Rejects with `over-budget` or `busy` if a limit forbids the run, which then leaves no trace. */
  begin(options: RecordedRunOptions): Promise<RecordedRun>;
  /** For a process that works for a run which it does not own. Rejects with `unknown-run` if no Recorder began it. */
  attach(runId: string): Promise<AttachedRun>;
  /** The account of any run, running or however old. Rejects with `unknown-run` if there is none. */
  describe(runId: string): Promise<Description>;
  /** Records that the change has merged, which is final. Gives the merge as it then stands. */
  mergeDone(merge: Pick<Merge, 'runId'>): Promise<Merge>;
  /**
   * Records that an attempt failed. With `final: true` the run's result is `rejected`. Otherwise `reason` is required
   * and becomes its result, and the merge stays pending. After a final verdict this changes nothing.
   */
  mergeFailed(merge: Pick<Merge, 'runId'>, failure: { reason?: string; final?: boolean }): Promise<Merge>;
  /** Queues another attempt, with a new commit if one is given. After a final verdict this changes nothing. */
  retryMerge(merge: Pick<Merge, 'runId'>, retry?: { commit?: string }): Promise<Merge>;
  /** The merges that have no final verdict, so that a restarted harness can go on with them. */
  pendingMerges(): Promise<Merge[]>;
  /** Ends the runs whose owners have died, and gives their rows. */
  reconcile(): Promise<RunRow[]>;
  /** Removes old runs with their events and calls, while other processes go on writing. */
  prune(options: PruneOptions): Promise<Pruned>;
  /** Ends this recorder's running runs as cancelled. Afterwards `begin`, verdicts and `prune` fail with `closed`. */
  close(): Promise<void>;
}
