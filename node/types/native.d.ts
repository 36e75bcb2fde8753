// What the addon exports. None of it is public. The Rust file of the same name says what each part of an answer is.

import type { DshAddon } from './native-dsh';
import type { RegistryAddon } from './native-registry';
import type { Column, LogState, ResultClass, Tally } from './tumwater';

/** Many values, as `src/cells.rs` describes. */
export type Cells = [Float64Array, Uint16Array];

/** Many rows, as `src/columns.rs` describes. */
export type Columns = [rows: number, numbers: Float64Array, integers: Int32Array, text: string, names: any[]];
/** An answer as JSON, and apart from it its groups if they are many. */
export type Grouped = [answer: string, groups: Columns[]];
export type RowSink = (rows: Columns) => void;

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
  summary(...query: Query): Promise<Grouped>;
  follow(...query: Query): { poll(): Promise<[rows: Columns[], skipped: string, more: boolean]> };
}

export interface NativeLog {
  append(event: string, now: number): void;
  read(...query: Query): Promise<[string[], string, string]>;
  follow(start: string, ...query: Query): NativeFollower;
}

export interface NativeFollower {
  poll(options?: string): [string[], string | null, boolean, boolean];
  nextEvent(): string | null;
  hasWaiting(): boolean;
  isBehind(): boolean;
  cursor(): string;
  skipped(): string;
  resets(): number;
}

export interface NativeLedger {
  append(row: string, now: number): void;
  rollup(...query: Query): Promise<Grouped>;
  calls(...query: Query): Promise<[calls: string[], skipped: string]>;
}

/** The line for standard error, or else a value. */
type OrRefusal<T> = [string | null, T | null];

interface TumwaterLogs {
  append(root: string, event: string): string | null;
  tail(root: string, limit: number): [string[], number];
  window(root: string, day: string, tz: Tz): [string[], boolean, number, LogState];
  state(root: string): LogState;
  since(root: string, ms: number, now: number, tz: Tz): [number, string[], boolean];
  lastRows(root: string, limit: number, roles: Roles, tz: Tz, sink: RowSink): void;
  rowsSince(root: string, window: [number, number | null], roles: Roles, now: number, tz: Tz, sink: RowSink): boolean;
  command(root: string, args: readonly string[], roleIds: readonly string[] | undefined): OrRefusal<TumwaterCommand>;
}

export interface TumwaterCommand {
  mode(): 'once' | 'follow' | 'live-summary';
  print(now: number, tz: Tz, isTerminal: boolean, write: (text: string) => void): void;
}

interface TumwaterEvents {
  addToJoin(...events: Cells): void;
  add(...events: Cells): void;
  rows(limit: number, roles: Roles, tz: Tz, sink: RowSink): void;
}

export interface TumwaterMerges {
  addPins(...pins: Cells): void;
  addOutcomes(...outcomes: Cells): void;
  resolve(
    ended: number, isHeld: boolean, started: number, floor: number, top: number | undefined,
  ): [claimed: number, pin: number | null, outcome: number | null] | null;
  oddSha(pin: number): string;
  verdict(outcome: number): string;
}

type TumwaterGroup = Omit<Tally, 'lastChangeTs'> & { name?: string; lastChangeTs?: number };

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
  /** Runs the command to its end, and gives its exit status. */
  main(args: string[]): number;

  NativeHistory: Class<NativeHistory>;
  openHistory(file: string): NativeHistory;
  historyOfBytes(bytes: Uint8Array): NativeHistory;
  NativeLog: Class<NativeLog>;
  openLog(file: string, options: string): NativeLog;
  NativeLedger: Class<NativeLedger>;
  openLedger(file: string, options: string): NativeLedger;
  ledgerOfBytes(bytes: Uint8Array, options: string): NativeLedger;

  TumwaterLogs: Class<TumwaterLogs>;
  TumwaterEvents: Class<TumwaterEvents, [floor: number | undefined]>;
  TumwaterRows: Class<{ add(...rows: Cells): void; summarize(byModel: boolean): unknown }>;
  TumwaterMerges: Class<TumwaterMerges>;
  tumwaterConstants(): string;
  tumwaterEventTypes(): string;
  tumwaterColumns(): Column[];
  tumwaterParseClasses(raw: string | undefined): OrRefusal<string>;
  tumwaterParseModels(raw: string | undefined): OrRefusal<string>;
  tumwaterParseClass(name: string): ResultClass | null;
  tumwaterClass(result: string): ResultClass;
  tumwaterEdits(line: string): string | null;
  tumwaterRenderSummary(groups: TumwaterGroup[], total: TumwaterGroup, byModel: boolean, tz: Tz): string;
  tumwaterWidths(...rows: Cells): number[];
  tumwaterRenderRow(...rowAndWidths: Cells): string;
  tumwaterRowCells(...row: Cells): string[];
  tumwaterLine(time: string, cells: string[], detail: string): string;
  tumwaterHaystack(...row: Cells): string;
  tumwaterGrep(...rows: [...Cells, pattern: string]): boolean[];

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
