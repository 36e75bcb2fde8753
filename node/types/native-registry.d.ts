// What the addon exports for the registry and the recorder. None of it is public.

import type { NativeHistory, NativeLedger, NativeLog } from './native';
import type { NativeDatabase } from './native-database';

/** A write that waits for a commit. */
export interface Queued<T> {
  /** Its answer, or `null` while it has none. It throws if the write has failed. */
  take(): T | null;
}

export type StopReason = 'cancelled' | 'timed-out' | 'over-budget' | 'fenced';

export interface Stoppable {
  stopReason(): StopReason | null;
}

export interface NativeRun extends Stoppable {
  id(): string;
  stage(name: string, progress: string): Queued<string>;
  settle(outcome: string): Queued<string>;
}

export interface RegistryHandle {
  begin(kind: string, options: string): [NativeRun, Queued<string>];
  cancel(id: string): Queued<string>;
  supersede(selection: string): Queued<string>;
  startClosing(): void;
  close(): Queued<string>;
  commit(): Promise<number | null>;
  lookForStops(): Promise<void>;
  takeWarnings(): string | null;
  list(filter: string): Promise<string>;
  find(id: string): Promise<string>;
  lookForWaits(waits: string): Promise<string>;
}

export interface NativeAttached {
  stage(name: string, progress: string): Queued<string>;
  spend(row: string, now: number): boolean;
}

export interface NativeRecordedRun extends NativeAttached, Stoppable {
  id(): string;
  number(): number;
  end(ending: string): Queued<string>;
}

export interface NativeRecorder {
  parts(): [RegistryHandle, NativeLog, NativeHistory, NativeLedger];
  finishOpening(): Queued<string>;
  begin(options: string): Queued<NativeRecordedRun>;
  attach(runId: string): Promise<NativeAttached>;
  describe(runId: string): Promise<string>;
  reconcile(): Queued<string>;
  pendingMerges(): Promise<string>;
  prune(options: string, now: number, tz: string | undefined): Promise<string>;
  mergeDone(runId: string): Queued<string>;
  mergeFailed(runId: string, failure: string): Queued<string>;
  retryMerge(runId: string, retry: string): Queued<string>;
}

export interface RegistryAddon {
  openRegistry(home: string, options: string): RegistryHandle;
  waitPause(options: string, waitedMs: number): number | null;
  NativeRecorder: abstract new () => NativeRecorder;
  databaseOf(recorder: NativeRecorder): NativeDatabase | null;
  openRecorder(home: string, options: string): Promise<NativeRecorder>;
}
