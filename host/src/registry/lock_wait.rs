//! Waiting for the index's lock in brief attempts, with the caller's own sleep between them.

use std::time::{Duration, Instant};

use runcore::registry::lock::Patience;
use runcore::{Error, ErrorCode};

/// How long an attempt waits for a holder of the lock that it has not met before. Most are done by then.
const FIRST_PATIENCE: Duration = Duration::from_millis(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// What lasts from one attempt to the next. In the calls here, `limit` is how long one holder is waited for in all.
#[derive(Debug, Default)]
pub struct LockWait {
    blockage: Option<Blockage>,
}

/// A wait that has taken more than one attempt.
#[derive(Debug)]
struct Blockage {
    patience: Patience,
    since: Instant,
    last_attempt: Instant,
}

impl LockWait {
    /// How long the next attempt may wait for the lock.
    pub(crate) fn patience(&mut self, limit: Duration) -> Duration {
        // A blockage that nobody has been waiting out is no longer known to be the same one.
        self.blockage.take_if(|blockage| blockage.last_attempt.elapsed() >= 20 * LONGEST_PAUSE);
        if self.blockage.is_some() { Duration::ZERO } else { FIRST_PATIENCE.min(limit) }
    }

    /// How long to sleep before trying again, after an attempt with this error or with none. It is `None` if the
    /// attempt's outcome is final.
    pub(crate) fn pause_after(&mut self, error: Option<&Error>, limit: Duration) -> Option<Duration> {
        let earlier = self.blockage.take();
        let timeout = error.filter(|error| error.code() == ErrorCode::LockTimeout)?;
        let now = Instant::now();
        let mut blockage = earlier.unwrap_or_else(|| Blockage {
            patience: Patience::new(limit.as_secs_f64() * 1000.0),
            since: now,
            last_attempt: now,
        });
        let waited = now - blockage.since;
        // The message names the holder, so a new holder is given the whole limit again.
        blockage.patience.pause_ms(Some(timeout.to_string().as_bytes()), waited.as_secs_f64() * 1000.0)?;
        blockage.last_attempt = now;
        self.blockage = Some(blockage);
        Some((waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}
