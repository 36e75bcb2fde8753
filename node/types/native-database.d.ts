// The addon's side of `lib/database.js`.

import type { NativeFollower } from './native';

export type Topic = 'log' | 'runs' | 'requests';

export interface NativeSubscription {
  cancel(): void;
}

export interface NativeDatabase {
  storeEvents(): Promise<void>;
  storeCalls(): Promise<void>;
  abandon(): void;
  endOfLog(): Promise<string>;
  readAhead(follower: NativeFollower): Promise<NativeFollower>;
  poll(follower: NativeFollower, options?: string): Promise<[NativeFollower, ReturnType<NativeFollower['poll']>]>;
  subscribe(topic: Topic, callback: () => void): NativeSubscription;
}
