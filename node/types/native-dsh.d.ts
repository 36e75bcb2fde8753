// What the addon exports for runcore/dsh. None of it is public. `src/dsh` says what each call does.

export type DshWait = object;
export type PauseOr<T> = [pauseMs: number | null, answer: T];

export interface DshIo {
  read(path: string): Promise<string | null>;
  newWait(): DshWait;
  lock(path: string, read: boolean, wait: DshWait): Promise<PauseOr<[DshLock, string | null]>>;
}

export interface DshLock {
  commit(text: string | null): Promise<[done: boolean, unsynced: string | null]>;
  release(): void;
}

export type DshIndex = object;

export interface DshPlane {
  begin(kind: string, seed: string, now: number): string;
  claim(kind: string, seed: string, now: number): string;
  confirmClaim(id: string): void;
  dropClaim(id: string): void;
  stage(id: string, change: string): void;
  settle(id: string, outcome: string, now: number): void;
  cancel(id: string, now: number): void;
  supersede(ids: string[], now: number): boolean;
  owns(id: string): boolean;
  find(id: string): number | null;
  inFlight(kind?: string): number | null;
  lastSettledAt(kind?: string): number | null;
  runs(kind?: string): string;
  takeUpdates(): string | null;
  read(io: DshIo): Promise<DshIndex | null>;
  parse(text: string | null): DshIndex | null;
  load(index: DshIndex, now: number): DshWrite;
  save(now: number): DshWrite;
  storeClaim(id: string, now: number): DshWrite;
  supersedeKind(kind: string, now: number): DshWrite;
  recover(id: string, outcome: string, now: number): DshWrite;
}

export interface DshWrite {
  save(io: DshIo, wait: DshWait): Promise<PauseOr<string | null>>;
  takeWarnings(): string[];
  start(text: string | null): string | null;
  draft(): string | null;
  committed(): void;
  changedRows(): number;
  isNeeded(): boolean;
  note(): string | null;
}

export interface DshAddon {
  dshConstants(): { schemaVersion: number; defaultRecords: number; notAnIndex: string; endStates: string[] };
  dshIsWithin(value: number, min?: number, max?: number): boolean;
  dshIsProcessAlive(pid: number): boolean;
  dshDocument(text: string | null): string | null;
  dshIo(lockAttempts: number): DshIo;
  dshPlane(file: string, maxRecords: number): DshPlane;
}
