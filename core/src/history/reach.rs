//! When a backward read may stop.
//!
//! **The stopping rule.** A read stops at the first line at which it has all of its rows, and no earlier line
//! could change one of them. It has all once it has as many as `last` asks for, or a side index says that it is past its
//! window. Otherwise a clock may have been set back, and any line may be a row.
//!
//! An earlier line can change a row only by being its missing start, the pin that it has yet to claim, or an outcome of
//! a pin that has none. Each such gap says how far back it could still be filled, and the [`Need`] is the furthest of
//! those. All of this is decided line by line, so the size of a chunk changes no answer.

use crate::event::OlderStretch;

/// How many bytes lie between a line's start and the end of the log.
pub(super) type Depth = u64;

/// How far "a little before an event" goes, for the searches that may give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// 64 KiB. Whatever lies further is ignored even if it is read, so no row depends on the query.
    Bytes,
    /// Until 64 KiB of lines in a row are older than the event. Whatever is read counts.
    OlderLines,
}

impl Reach {
    /// Whether a line counts for a search that may give up a little before another.
    pub(super) fn admits(self, line: Depth, other: Depth) -> bool {
        self == Self::OlderLines || line <= other + OlderStretch::CONVINCING_BYTES
    }
}

/// How much more of the log could change the rows found so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Need {
    /// Everything to this depth.
    pub depth: Depth,
    /// And everything up to a convincing stretch of lines that are older than this.
    pub time: f64,
}

impl Need {
    pub const NOTHING: Self = Self { depth: 0, time: f64::INFINITY };
    pub const EVERYTHING: Self = Self { depth: Depth::MAX, time: f64::INFINITY };

    pub fn extend_to(&mut self, depth: Depth) {
        self.depth = self.depth.max(depth);
    }

    /// Extends it to a little before the event with this time and depth.
    pub fn extend_past(&mut self, ts: f64, depth: Depth, reach: Reach) {
        match reach {
            Reach::Bytes => self.extend_to(depth + OlderStretch::CONVINCING_BYTES),
            Reach::OlderLines if ts.is_nan() => self.extend_to(Depth::MAX),
            Reach::OlderLines => self.time = self.time.min(ts),
        }
    }

    /// Whether a read has met it, given its depth and whether its last lines are a convincing stretch.
    pub fn is_met(self, depth: Depth, is_convincing: bool) -> bool {
        depth >= self.depth && (is_convincing || self.time == f64::INFINITY)
    }
}

/// How far back there can be anything for a run to find. A follower may know that; any other search does not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Horizon {
    /// The depth of the first start that it could take, or of the first pin that has its id.
    pub own_events: Depth,
    /// The depth of its source's first pin.
    pub pins: Depth,
}

impl Horizon {
    pub const UNKNOWN: Self = Self { own_events: Depth::MAX, pins: Depth::MAX };
}
