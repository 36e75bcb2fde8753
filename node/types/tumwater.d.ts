/** One line of the log. Any field may be absent or of any type. */
export type Event = Record<string, any>;

/** One role id, several, or `null` for all. */
export type Role = string | readonly string[] | null | undefined;

export interface RunRow {
  ts: any;
  time: string;
  tokens: number;
  costUsd: number;
  /** It is there only if it is above 0. */
  peakContextTokens?: number;
  role: string;
  run: number;
  result: string;
  model: string | null;
  durationMs: number | null;
  usage: string;
  detail: string;
}

export interface Tally extends Record<'runs' | 'changes' | 'none' | 'refused' | 'problems' | 'tokens' | 'costUsd', number> {
  lastChangeTs: number | null;
  durationMs?: number;
  /** The highest of the rows'. */
  peakContextTokens?: number;
}

export interface RoleSummary {
  roles: (Tally & { role: string })[];
  total: Tally & { role: string };
}

export interface ModelSummary {
  models: (Tally & { model: string | null })[];
  total: Tally & { role: string };
}

export type Column = 'role' | 'run' | 'result' | 'model' | 'duration' | 'usage';
export type Widths = Record<Column, number>;
export type ResultClass = 'changes' | 'none' | 'refused' | 'problems';
export type LogState = 'ok' | 'empty' | 'unreadable';

export interface Seams {
  /** The valid values of `--role`, in place of the built-in and configured ones. */
  roleIds?: readonly string[];
  /** The parent's pid. With `-f`, the command ends once that changes. */
  ppid?: () => number;
  /** How often the parent is checked and a live summary is painted. The default is 2,000. */
  intervalMs?: number;
  /** Whether a live summary clears the screen. The default is `process.stdout.isTTY`. */
  tty?: boolean;
}

/** Appends an event, stamped with the time unless it has a `ts`, and gives it as it was written. */
export function logEvent(root: string, event: Event): Event;
/** The event on a line, in today's vocabulary. */
export function parseEventLine(line: string): Event | null;
/** The last events of the live file, oldest first. */
export function readEvents(root: string, limit?: number): Event[];
/** The same, with the offset just past the file's last line feed. */
export function readEventsTailWithEnd(root: string, limit: number): { events: Event[]; coveredEnd: number };
/** The events from the start of a local day (`YYYY-MM-DD`) on, from the archives too. */
export function readWindowEvents(root: string, fromKey: string): {
  events: Event[]; coversFullWindow: boolean; liveEnd: number; logState: LogState;
};
/** The events of the last so many milliseconds. */
export function readEventsSince(root: string, sinceMs: number): { cutoff: number; events: Event[]; covered: boolean };
/** The state of the live file and all archives. */
export function eventLogState(root: string): LogState;

/** A row for each `run_end`, newest first. With `join`, models and verdicts come from its events. */
export function runRows(
  events: readonly Event[], limit: number, role: Role, join?: { events: readonly Event[]; floorTs: number | null } | null,
): RunRow[];
/** The newest rows of the log and its archives. */
export function readRunRows(root: string, limit: number, role: Role): RunRow[];
/** The rows of the last `sinceMs`, less those of the last `untilMs`. */
export function readRunRowsSince(
  root: string, sinceMs: number, role: Role, untilMs?: number | null,
): { rows: RunRow[]; covered: boolean };

/** Each source's pins and outcomes, as the caller's own objects. */
export function bucketMergeEvents(events: readonly Event[]): {
  mergeQueuedByRunner: Map<string, Event[]>; outcomeByRunner: Map<string, Event[]>;
};
/**
 * The verdict of a queued run. Runs are resolved newest first, and share `claimTop`.
 * A list that this has seen may afterwards be changed only by appending.
 */
export function resolveQueuedResult(
  end: Event,
  mergeQueuedByRunner: Map<string, Event[]>,
  outcomeByRunner: Map<string, Event[]>,
  claimTop: Map<string, number>,
  joinStarts: Map<string, number> | null | undefined,
  floorTs: number | null,
): { result: string; sha: string; pin: Event; outcome: Event } | null;

export function historyClass(result: string): ResultClass;
/** The class that has this name, or has it for `--result`. */
export function parseHistoryResultClass(raw: string): ResultClass | null;
export function summarizeRunRows(rows: readonly RunRow[]): RoleSummary;
export function summarizeRunRowsByModel(rows: readonly RunRow[]): ModelSummary;

/** The width of each column's widest cell. */
export function widestWidths(rows: readonly RunRow[]): Widths;
export function widenWidths(a: Widths, b: Widths): Widths;
/** A row's line, padded. Like the two tables, it has no last line feed. */
export function renderRow(row: RunRow, widths: Widths): string;
export function renderSummary(summary: RoleSummary): string;
export function renderModelSummary(summary: ModelSummary): string;
/** A row's cells, unpadded. `run` has no `#`. */
export function runRowCells(row: RunRow): Record<Column, string>;
/** A row's line, with what `pad` makes of each cell. */
export function runRowLine(row: RunRow, pad?: (column: Column, cell: string) => string): string;
/** The text that `--grep` searches. */
export function runRowGrepHaystack(row: RunRow): string;
/** The rows that `--grep` keeps. */
export function runRowsMatchingGrep(rows: readonly RunRow[], pattern: string): RunRow[];
/** The rows that `--model` keeps. */
export function runRowsOnModels(rows: readonly RunRow[], models: readonly string[]): RunRow[];

/** Prints through `process.stdout`. A wrong flag goes to `process.stderr`, and ends the process. */
export function cmdHistory(root: string, args: readonly string[], seams?: Seams): Promise<void>;
/** The classes in a value of `--result`. A wrong one ends the process, as in the command. */
export function parseHistoryResultList(raw: string | undefined): ResultClass[];
/** The models in a value of `--model`, likewise. */
export function parseHistoryModelList(raw: string | undefined): string[];

export const HISTORY_GREP_VALUE_ERROR: string;
export const HISTORY_RESULT_VALUE_ERROR: string;
export const HISTORY_MODEL_VALUE_ERROR: string;
export const HISTORY_BY_VALUE_ERROR: string;
export const HISTORY_RESULT_CLASSES: readonly ResultClass[];
export const HISTORY_RESULT_FLAG_NAMES: Readonly<Record<ResultClass, string>>;
export const HISTORY_SUMMARY_GROUPS: readonly ('role' | 'model')[];
export const HISTORY_DEFAULT_RUNS: number;
export const HISTORY_MAX_RUNS: number;
/** For the host's own reads. No read here stops at it. */
export const HISTORY_SCAN_MAX_EVENTS: number;
export const EVENTS_MAX_BYTES: number;
export const EVENTS_KEEP: number;
export const DEFAULT_EVENT_TAIL: number;
export const SPARSE_WINDOW_NOTE: string;
