export type Event = Record<string, any>;
export type Tokens = Record<'input' | 'output' | 'reasoning' | 'cacheRead' | 'cacheWrite', number>;
export type Follow = { onEvent(event: Event): unknown } | null | undefined;

export interface Cost {
  amount: number | null;
  currency?: string;
  source: string;
}

/** What the child sessions of a leg's subagents used. It is billed apart from the leg. */
export interface Subtree {
  sessions?: number;
  tokens?: Partial<Tokens> | null;
  cost?: Cost | null;
}

export interface Usage {
  tokens?: Partial<Tokens> | null;
  cost?: Cost | null;
  subtree?: Subtree | null;
  /** Whether there may be child sessions whose cost is not known. */
  subtreeUnknown?: boolean;
}

/** What a running leg has reported so far. */
export interface ProgressUsage {
  tokens?: Partial<Tokens> | null;
  costReported?: number | null;
  subtree?: { sessions?: number; tokens?: Partial<Tokens> | null; costReported?: number | null } | null;
  subtreeUnknown?: boolean;
}

/** The cost of a wave. Its `amount` includes the `subtreeCost`. */
export interface WaveCost extends Cost {
  reportedLegs: number;
  estimatedLegs: number;
  unpricedLegs: number;
  subtreeUnknownLegs: number;
  subtreeCost: number;
  subtreeSessions: number;
}

export type SpendRow = Record<string, any>;
export type RowCounts = Record<'runs' | 'unpricedRows' | 'unattributedSubtreeRows', number>;

export interface SpendGroup extends RowCounts {
  key: string;
  amount: number;
  tokens: Tokens;
  sourceMix: Record<'reported' | 'estimated' | 'unknown', number>;
}

export interface Wasted extends RowCounts {
  amount: number;
  tokens: Tokens;
  byStatus: Record<string, { amount: number } & RowCounts>;
}

export interface RowFilters extends Partial<Record<'wave' | 'council' | 'project' | 'model' | 'op', string>> {
  failed?: boolean;
  /** A number of days before `now`. There is no window unless both are given. */
  since?: number | null;
  /** Epoch milliseconds. */
  now?: number;
}

export interface Leg {
  model?: string | null;
  usage?: Usage | null;
}

export type LegEnd = Leg & { status?: string; durationMs?: number };

export interface WaveEnd {
  status?: string;
  counts?: Record<string, number>;
  usage?: Usage | null;
  exitCode?: number | null;
}

export interface ToolResult {
  content: { type: 'text'; text: string }[];
  isError?: boolean;
  [field: string]: unknown;
}

/** The only calls back into amicus. */
export interface Hooks {
  /** Dollars per token. It is asked each time an estimate is needed. */
  lookupPricing?: ((modelId: string) => { prompt: number; completion: number } | null | undefined) | null;
  /** A second block of text for the result of a wait. */
  versionWarning?: (() => string | null | undefined) | null;
  /** The ledger's folder, for a call that names none. Without it, the environment decides. */
  getConfigDir?: (() => string | null | undefined) | null;
  /** Is told of a write that failed. */
  logDebug?: ((message: string, fields: { taskId?: unknown; error: string | undefined }) => unknown) | null;
}

export interface NotifyPayload {
  level: 'info';
  logger: 'amicus';
  data: Event;
}

export interface SpendInput
  extends Partial<Record<'since' | 'wave' | 'council' | 'filterProject' | 'model' | 'op' | 'groupBy', string>> {
  failed?: boolean;
  rows?: boolean;
}

export interface SpendContext {
  dir?: string;
  cwd?: string;
  now?: () => number;
}

export const EVENTS_FILE: string;
export const EVENTS_SCHEMA_VERSION: number;
export const TERMINAL: Set<string>;
export const GROUP_DIMS: string[];
export const ROWS_CAP: number;
export const SPEND_LEDGER_FILE: string;
export const SPEND_LEDGER_SCHEMA_VERSION: number;
export const DEFAULT_WAIT_MS: number;
export const MAX_WAIT_MS: number;
export const WAIT_POLL_INTERVAL_MS: number;

/** The definition of the `amicus_spend` tool, as MCP's `tools/list` gives it. `registerTool` cannot take it. */
export const SPEND_TOOL: {
  name: string;
  description: string;
  annotations: Record<'readOnlyHint' | 'destructiveHint' | 'idempotentHint' | 'openWorldHint', boolean>;
  inputSchema: { type: 'object'; properties: Record<string, { type: string; description: string; enum?: string[] }> };
};

/** Replaces the hooks that it names. It throws for a name that is no hook. */
export function configure(hooks?: Hooks): void;

/** Appends to `dir/events.jsonl`, and never throws. Each `emit` function does so too, and then tells `follow`. */
export function appendEvent(dir: string, payload?: Event): void;
export function emitWaveStarted(dir: string, id: string, models?: string[], legIds?: string[], follow?: Follow): void;
export function emitLegStarted(
  dir: string, id: string, legId?: string, model?: string, modelInput?: string, follow?: Follow,
): void;
export function emitLegTerminal(
  dir: string, id: string, legId?: string, leg?: LegEnd, follow?: Follow,
): void;
export function emitWaveTerminal(
  dir: string, id: string, wave?: WaveEnd, follow?: Follow,
): void;
export function emitRunStarted(
  dir: string, id: string, run?: { bench?: string[]; chair?: string }, follow?: Follow,
): void;
export function emitStageStarted(dir: string, id: string, stage?: string, waveId?: string, follow?: Follow): void;
export function emitStageTerminal(
  dir: string, id: string, stage?: string, status?: string, waveId?: string, follow?: Follow,
): void;
export function emitRunTerminal(
  dir: string, id: string, status?: string, exitCode?: number | null, follow?: Follow,
): void;

/** Each poll gives the events whose line has been completed since the last. */
export function createEventTail(file: string): { poll(): Event[] };
export function createFollowPrinter(
  options?: { json?: boolean; stream?: { write(text: string): unknown } },
): { onEvent(event: Event): undefined };
export function renderPlainLines(events?: readonly Event[] | null, doc?: Record<string, any> | null): string[];

/** A copy of the leg with its `usage`, or the leg itself if there are no tokens yet. */
export function enrichLegUsage<T extends Leg>(leg: T, progressUsage?: ProgressUsage | null): T & Leg;
/** Sets `view: 'live'` on a doc that has not ended, and returns it. */
export function markLive<T>(doc: T): T;
export function rollupWaveUsage(legs?: readonly (Leg | null | undefined)[] | null): { tokens: Tokens; cost: WaveCost };

export function validateOnComplete(
  value: unknown,
): { ok: true; mode: 'mcp-notify' | null } | { ok: false; error: string };
export function buildNotifyPayload(event: Event): NotifyPayload;
export function requestMcpNotify(id: string): void;
export function consumeMcpNotify(id: string): boolean;

/** Asks `statusFn` until the run has ended or the window has closed. */
export function runWait(
  input: { taskId?: string; waveId?: string; timeoutMs?: number; project?: string },
  project: string | undefined,
  deps: {
    statusFn(
      input: { taskId: string; project: string | undefined }, project: string | undefined,
    ): ToolResult | Promise<ToolResult>;
    sleep?: (ms: number) => unknown;
    now?: () => number;
    pollIntervalMs?: number;
    notify?: (payload: NotifyPayload) => unknown;
  },
): Promise<ToolResult>;
export function registerInProcessRun(id: string): void;
/** Ends the sleep of the waits for a registered run, and unregisters it. */
export function settleInProcessRun(id: string): void;
export function hasInProcessRun(id: string): boolean;
/** How long a wait with this `timeoutMs` lasts. */
export function clampTimeout(ms?: unknown): number;
/** Whether a status ends a wait. */
export function isTerminalSnapshot(snapshot?: Record<string, any> | null): boolean;
/** The parsed text of a tool result, or `null`. */
export function parseStatusPayload(result?: ToolResult | null): any;
export function buildWaitResult(snapshot: Record<string, any>, timedOut: boolean, waitedMs: number): ToolResult;

/** Appends a row to the ledger if the run has a `usage`, and never throws. */
export function appendSpend(run: { usage?: Usage | null; [field: string]: unknown }, options?: { dir?: string }): void;
export function readSpendRows(dir?: string): SpendRow[];
/** The spend doc for the ledger as it is now, or an error doc for a wrong input. */
export function buildSpendResult(input?: SpendInput, context?: SpendContext): ToolResult;
/** The same answer, worked out off the event loop. */
export function amicus_spend(
  input: SpendInput | null | undefined, project?: string, context?: Omit<SpendContext, 'cwd'>,
): Promise<ToolResult>;

/** The rows that pass the filters, as the same objects. */
export function filterRows<T extends SpendRow>(rows: readonly T[], filters?: RowFilters): T[];
/** The `groups` of a spend doc. */
export function groupRows(rows: readonly SpendRow[], dimension: string): SpendGroup[];
/** The `wasted` of a spend doc. */
export function computeWasted(rows: readonly SpendRow[]): Wasted;
export function emptyTokens(): Tokens;
/** Adds to each key that `into` has. */
export function addTokens(into: Record<string, number>, tokens?: Record<string, unknown> | null): void;
