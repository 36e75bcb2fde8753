//! When a Recorder keeps up the side indexes of its log and ledger.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::index::Effort;
use crate::{Context, History, Ledger};

/// About what one request adds to the log.
const BYTES_PER_REQUEST: u64 = 400;

pub(super) struct Indexing {
    history: History,
    ledger: Ledger,
    step_bytes: u64,
    /// Roughly what this process has appended since it last looked. Looking costs more than a whole call does.
    appended_bytes: AtomicU64,
}

impl Indexing {
    pub fn new(history: History, ledger: Ledger, context: &Context) -> Self {
        Self { history, ledger, step_bytes: context.index_step_bytes, appended_bytes: AtomicU64::new(0) }
    }

    /// Makes the first step come at a random point. A fleet that starts together would otherwise leave the indexes
    /// behind by a step for each of its processes, and then all try to catch up at once.
    pub fn stagger(&self) {
        let (random, _) = uuid::Uuid::new_v4().as_u64_pair();
        self.appended_bytes.store((random >> 32) % self.step_bytes.max(1), Ordering::Relaxed);
    }

    /// Builds an index that is missing, and does the large merges that no `end` should wait for.
    pub fn on_open(&self) {
        self.keep_up(Effort::Thorough);
    }

    pub fn note_call(&self, line: &[u8]) {
        self.appended_bytes.fetch_add(line.len() as u64, Ordering::Relaxed);
    }

    /// Takes a short step if one is due. The run index's lock is not held.
    pub fn after_commit(&self, requests: usize) {
        let logged = requests as u64 * BYTES_PER_REQUEST;
        if self.appended_bytes.fetch_add(logged, Ordering::Relaxed) + logged >= self.step_bytes {
            self.appended_bytes.store(0, Ordering::Relaxed);
            self.keep_up(Effort::Brief);
        }
    }

    fn keep_up(&self, effort: Effort) {
        self.history.keep_index(effort);
        self.ledger.keep_index(effort);
    }
}
