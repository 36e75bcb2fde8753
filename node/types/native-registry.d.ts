// What the addon exports for the registry. None of it is public.

import type { CancelAnswer } from './registry';

export interface RegistryHandle {
  begin(kind: string, options: string): string;
  withdraw(id: string): void;
  stage(id: string, name: string, progress: string): void;
  settle(id: string, outcome: string): void;
  startClosing(): void;
  stopReason(id: string): 'cancelled' | 'timed-out' | null;
  takeWarnings(): string | null;
  flush(): Promise<void>;
  lookForRequests(): Promise<void>;
  list(filter: string): Promise<string>;
  find(id: string): Promise<string>;
  lookAt(id: string): Promise<string>;
  cancel(id: string): Promise<CancelAnswer>;
  supersede(selection: string): Promise<number>;
  close(): Promise<void>;
}

export interface RegistryAddon {
  openRegistry(home: string, options: string): RegistryHandle;
  waitPause(options: string, waitedMs: number): number | null;
}
