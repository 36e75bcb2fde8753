// What the addon exports. None of it is public. The Rust file of the same name says what each part of an answer is.

import type { DshAddon } from './native-dsh';
import type { RegistryAddon, RegistryHandle } from './native-registry';
import type { Widths } from './tumwater';

/** Many values, as `src/cells.rs` describes. */
export type Cells = [Float64Array, Uint16Array];

/** Many records, as `src/columns.rs` describes. */
export type Columns = [wholes: Int32Array | Float64Array, doubles: Float64Array, text: string, names: any[], none: number];

/** An error's fields, as `src/errors.rs` describes. */
export interface Failure { code: import('./index').ErrorCode; message: string; path?: string; cause?: SystemFailure }
export interface SystemFailure { message: string; errno?: number; code: string }

type Tz = string | undefined;
type Roles = string[] | null;
/** A query as JSON, and the caller's time and zone. */
type Query = [query: string, now: number, tz: Tz];
type Class<T, Arguments extends unknown[] = []> = new (...parameters: Arguments) => T;

export interface NativeHistory {
  rows(...query: Query): Promise<[Columns[], boolean, string]>;
  summary(...query: Query): Promise<[string, Columns[]]>;
  rowsTable(...query: [...Query, coloured: boolean]): [string, number, boolean];
  summaryTable(...query: [...Query, coloured: boolean]): [string, number, boolean];
  follow(...query: [...Query, coloured: boolean]): {
    poll(): Promise<[Columns[], boolean]>;
    pollTable(): [string, number, boolean];
    skipped(): string;
  };
}

export interface NativeLog {
  append(event: string, now: number): void;
  read(...query: Query): Promise<[string[], string, string]>;
  follow(start: string, ...query: Query): NativeFollower;
}

export interface NativeFollower {
  poll(options?: string): [string[], string | null, boolean, boolean];
  nextEvent(): string | null;
  isBehind(): boolean;
  cursor(): string;
  skipped(): string;
  resets(): number;
}

export interface NativeLedger {
  append(row: string, now: number): void;
  rollup(...query: Query): Promise<string>;
  calls(...query: Query): Promise<[calls: string[], skipped: string]>;
}

export interface NativeRecorder {
  parts(): [RegistryHandle, NativeLog, NativeHistory, NativeLedger, string];
  begin(options: string): Promise<NativeRecordedRun>;
  reconcile(): Promise<string>;
  pendingMerges(): Promise<string>;
  mergeDone(runId: string): Promise<string>;
  mergeFailed(runId: string, failure: string): Promise<string>;
  retryMerge(runId: string, retry: string): Promise<string>;
  close(): Promise<void>;
}

export interface NativeRecordedRun {
  names(): [string, number];
  spend(row: string, now: number): void;
  decide(ending: string): void;
  end(ending: string): Promise<string>;
}

export interface TumwaterTables {
  groupFields: string[];
  widthColumns: (keyof Widths)[];
  missingValueTexts: string[];
}

export interface TumwaterEventTables {
  eventTypes: Record<string, { fields: string[]; side: 'pins' | 'outcomes' | null }>;
  recoveryPrefix: string;
}

export type RowSink = (rows: Columns, first: number, total: number) => void;

interface TumwaterLogs {
  append(root: string, event: string): string | null;
  tail(root: string, limit: number): [string[], number];
  window(root: string, day: string, tz: Tz): [string[], boolean, number, 'ok' | 'empty' | 'unreadable'];
  since(root: string, ms: number, now: number, tz: Tz): [number, string[], boolean];
  lastRows(root: string, limit: number, roles: Roles, tz: Tz, sink: RowSink): void;
  rowsSince(root: string, window: [number, number | null], roles: Roles, now: number, tz: Tz, sink: RowSink): boolean;
  command(
    root: string, args: readonly string[], roleIds: readonly string[] | undefined, now: number, tz: Tz,
  ): [string | null, [string[], { poll(): string } | null] | null];
}

export interface TumwaterMerges {
  addPins(...pins: Cells): void;
  addOutcomes(...outcomes: Cells): void;
  resolve(run: Float64Array, text?: Uint16Array): boolean;
  sha(pin: number): string;
  verdict(outcome: number): string;
}

export interface AmicusTables {
  constants: Record<'EVENTS_FILE' | 'SPEND_LEDGER_FILE', string> & { GROUP_DIMS: string[] }
    & Record<'EVENTS_SCHEMA_VERSION' | 'SPEND_LEDGER_SCHEMA_VERSION' | 'ROWS_CAP', number>;
  waitLimits: Record<'DEFAULT_WAIT_MS' | 'MAX_WAIT_MS' | 'WAIT_POLL_INTERVAL_MS', number>;
  terminal: string[];
  noWaitId: string;
  runKeys: string[];
}

type SpendArguments = [input: string, folder: string, now: number, tz: Tz];

export interface AmicusFiles {
  appendEvent(folder: string, payload: string, now: number): void;
  appendSpend(folder: string, run: string, now: number): void;
  spendRows(folder: string): string[];
  spend(...query: SpendArguments): [string, boolean];
  spendLater(...query: SpendArguments): Promise<[string, boolean]>;
  tail(file: string): { poll(): string[] | null };
}

interface AmicusMarks {
  request(given: string): void;
  consume(given: string): boolean;
  observe(wait: object, threw: boolean, text: string, now: number): string;
}

export interface Addon extends DshAddon, RegistryAddon {
  setErrorFactory(factory: (failure: Failure) => Error): void;
  locate(path: string, records: 'log' | 'ledger' | 'index'): string;
  parseDuration(text: string): number | null;

  NativeHistory: Class<NativeHistory>;
  openHistory(file: string): NativeHistory;
  historyOfBytes(bytes: Uint8Array): NativeHistory;
  NativeLog: Class<NativeLog>;
  openLog(file: string, options: string): NativeLog;
  NativeLedger: Class<NativeLedger>;
  openLedger(file: string, options: string): NativeLedger;
  ledgerOfBytes(bytes: Uint8Array, options: string): NativeLedger;
  NativeRecorder: Class<NativeRecorder>;
  openRecorder(home: string, options: string): Promise<NativeRecorder>;
  openIndex(file: string): RegistryHandle;
  runsTableOf(registry: RegistryHandle, filter: string, zone: string | undefined, now: number, tz: Tz, coloured: boolean): string;

  TumwaterLogs: Class<TumwaterLogs>;
  TumwaterEvents: Class<{ add(...events: Cells): void; rows(limit: number, roles: Roles, tz: Tz, sink: RowSink): void }>;
  TumwaterRows: Class<{ add(...rows: Cells): void; summarize(): Columns }>;
  TumwaterMerges: Class<TumwaterMerges>;
  tumwaterTables(): string;
  tumwaterEventTables(): string;
  tumwaterList(ofModels: boolean, raw: string | undefined): [string | null, string | null];
  tumwaterEdits(line: string): string | null;
  tumwaterRenderSummary(...groups: [...Cells, byModel: boolean, tz: Tz]): string;
  tumwaterWidths(...rows: Cells): number[];
  tumwaterRenderRow(...row: Cells): string;

  AmicusFiles: Class<AmicusFiles>;
  amicusLedgerFolder(config?: string, home?: string, profile?: string): string;
  AmicusMarks: Class<AmicusMarks>;
  amicusTables(environment: string): string;
  amicusFilterRows(rows: string, filters: string, tz: Tz): number[];
  amicusGroupRows(rows: string, given: string): string;
  amicusComputeWasted(rows: string): string;
  amicusPlainLine(event: string): string;
  amicusDocLine(doc: string): string;
  amicusLegCosts(facts: string): string | null;
  amicusValidateOnComplete(given: string): string;
  amicusClampTimeout(timeoutMs: number, environment: string): number;
  amicusIsTerminalSnapshot(snapshot: string): boolean;
  amicusWaitDoc(snapshot: string, timedOut: boolean, waitedMs: number): string;
  amicusStartWait(input: string, environment: string): object;
}
