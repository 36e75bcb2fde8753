//! The decisions of the lock-file protocol, which `docs/registry.md` describes.

use super::valid_pid;
use crate::json::Field;
use crate::time::{DAY, HOUR, MINUTE, SECOND};

/// What the token of a claim starts with if its writer also holds the operating system's lock on the file.
const SIGNATURE: &str = "c0de";

/// How long to sleep before trying again at a rename that has been refused for this long, or `None` to give up.
///
/// On some file systems any reader is in the way. Tries are frequent and irregular, to fall between a poller's looks.
pub fn rename_pause_ms(refused_ms: f64, random: u8) -> Option<f64> {
    const PATIENCE_MS: f64 = 2350.0;
    (refused_ms < PATIENCE_MS).then(|| f64::from(random) / 128.0 + refused_ms / 256.0)
}

/// The body of a lock or ticket of ours.
pub fn claim(pid: u32, random: u16) -> Vec<u8> {
    format!("{pid}:{SIGNATURE}{random:04x}").into_bytes()
}

/// What is added to a file's name to name a temporary file of ours.
pub fn temporary_suffix(pid: u32, random: u64) -> String {
    format!(".{pid}.{:012x}.tmp", random & 0xffff_ffff_ffff)
}

/// A lock or ticket that somebody made.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// Its contents.
    pub body: Vec<u8>,
    /// The time since it was written.
    pub age_ms: f64,
    /// Whether the operating system's lock on it is held.
    pub os_locked: bool,
}

/// Whom a claim names.
#[derive(PartialEq)]
enum Holder {
    Nobody,
    Dead,
    Alive,
}

impl Found {
    fn holder(&self, pid_exists: impl FnOnce(u32) -> bool) -> Holder {
        // The peer reads the pid with JavaScript's `Number`.
        match Field::Text(self.body.split(|&byte| byte == b':').next().unwrap_or_default()).js_number() {
            number if number < 1.0 || number.fract() != 0.0 => Holder::Nobody,
            number if valid_pid(number).is_some_and(pid_exists) => Holder::Alive,
            _ => Holder::Dead,
        }
    }

    fn is_signed(&self) -> bool {
        let token = self.body.splitn(2, |&byte| byte == b':').nth(1);
        token.is_some_and(|token| token.len() == 8 && token.starts_with(SIGNATURE.as_bytes()))
    }

    /// Whether this lock may be broken.
    pub fn is_stale_lock(&self, pid_exists: impl FnOnce(u32) -> bool) -> bool {
        !self.os_locked
            && match self.holder(pid_exists) {
                Holder::Alive => self.is_signed() && self.age_ms > SECOND,
                Holder::Dead => self.is_signed() || self.age_ms > SECOND,
                Holder::Nobody if self.body.is_empty() => self.age_ms > 30.0 * SECOND,
                Holder::Nobody => self.age_ms > HOUR,
            }
    }

    /// Whether someone who wants to break the lock may remove this ticket.
    pub fn is_stale_ticket(&self, pid_exists: impl FnOnce(u32) -> bool) -> bool {
        let is_forsaken = || !self.body.is_empty() && self.holder(pid_exists) != Holder::Alive;
        !self.os_locked && (self.age_ms > 5.0 * SECOND || is_forsaken())
    }

    /// Whether the lock's holder may remove this ticket.
    pub fn is_leftover_ticket(&self, pid_exists: impl FnOnce(u32) -> bool) -> bool {
        self.age_ms > SECOND || self.holder(pid_exists) != Holder::Alive
    }
}

/// One writer's wait for the lock.
#[derive(Clone, Debug)]
pub struct Patience {
    limit_ms: f64,
    /// The claim in the way, if it could be read, and how long we had waited when it appeared.
    blocker: Option<(Option<Vec<u8>>, f64)>,
}

impl Patience {
    /// A wait that gives each holder this long.
    pub fn new(limit_ms: f64) -> Self {
        Self { limit_ms, blocker: None }
    }

    /// How long to sleep after finding this claim in the way, or `None` to give up.
    pub fn pause_ms(&mut self, claim: Option<&[u8]>, waited_ms: f64) -> Option<f64> {
        let since = match &self.blocker {
            Some((blocker, since)) if blocker.as_deref() == claim => *since,
            _ => self.blocker.insert((claim.map(Vec::from), waited_ms)).1,
        };
        let blocked_ms = waited_ms - since;
        // A write takes about a millisecond, so looks start frequent. They thin out for a slow holder, and a little
        // in a long queue, whose looking would otherwise take the processor from the holder.
        let pause_ms = 0.05 + (blocked_ms / 16.0).min(10.0) + (waited_ms / 64.0).min(0.5);
        (blocked_ms < self.limit_ms && waited_ms < self.limit_ms + 5.0 * MINUTE).then_some(pause_ms)
    }
}

/// A file that an earlier write left beside its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leftover {
    /// The temporary file of the process with this pid.
    Temporary(f64),
    /// A copy of a damaged target.
    Copy,
    /// The ticket for breaking the lock.
    Ticket,
}

impl Leftover {
    /// What a file is, given what follows the target's name in its own.
    pub fn from_suffix(suffix: &str) -> Option<Self> {
        let is_in = |radix, text: &str| {
            !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix) && !digit.is_ascii_uppercase())
        };
        match Vec::from_iter(suffix.split('.'))[..] {
            ["", "lock", "next"] => Some(Self::Ticket),
            ["", pid, token, "tmp"] if is_in(10, pid) && is_in(16, token) => pid.parse().ok().map(Self::Temporary),
            ["", "corrupt"] => Some(Self::Copy),
            ["", "corrupt", number] if is_in(10, number) => Some(Self::Copy),
            ["", name] => {
                let (time, token) = name.strip_prefix("corrupt-")?.split_once('-')?;
                (is_in(10, time) && is_in(36, token)).then_some(Self::Copy)
            }
            _ => None,
        }
    }

    /// Whether its age alone lets it go. A ticket is judged by [`Found::is_leftover_ticket`].
    pub fn has_expired(self, age_ms: f64, pid_exists: impl FnOnce(u32) -> bool) -> bool {
        match self {
            Self::Temporary(pid) => age_ms > HOUR && !valid_pid(pid).is_some_and(pid_exists),
            Self::Copy => age_ms > 7.0 * DAY,
            Self::Ticket => false,
        }
    }
}
