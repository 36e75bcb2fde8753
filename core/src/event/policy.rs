//! The choices that differ between the programs whose logs runcore reads.

use crate::hash::Digest;
use crate::json::{Field, Framing};
use crate::time::stored_time;

/// How the lines of a log are read as events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Policy {
    /// How much may surround the object on a line.
    pub(crate) framing: Framing,
    pub(crate) old_vocabulary: OldVocabulary,
    /// Whether the versioned envelope is unpacked. If not, such an event is a flat one of the type `event`.
    pub(crate) versioned_envelope: bool,
    /// Whether a `ts` may be an ISO time, as well as epoch milliseconds.
    pub(crate) iso_times: bool,
    /// Whether the fields that a Recorder adds, such as `runId`, have a meaning.
    pub(crate) run_ids: bool,
}

/// Which events are translated from the [old vocabulary](super::legacy).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OldVocabulary {
    /// Those that have `loop` in place of `source`. In any other, `dry` or `landed` may be the writer's own word.
    WhereMarked,
    Everywhere,
}

impl Policy {
    /// runcore's own: both envelopes, run ids, and as much as can be saved from damage.
    pub const GENERAL: Self = Self {
        framing: Framing::Salvage,
        old_vocabulary: OldVocabulary::WhereMarked,
        versioned_envelope: true,
        iso_times: true,
        run_ids: true,
    };

    /// What tells blocks that were read by this policy from others in a cache.
    #[doc(hidden)]
    pub fn digest(self) -> Digest {
        let Self { framing, old_vocabulary, versioned_envelope, iso_times, run_ids } = self;
        Digest::of(&[framing as u8, old_vocabulary as u8, versioned_envelope.into(), iso_times.into(), run_ids.into()])
    }

    /// The time of an event, or NaN.
    #[inline(always)]
    pub(crate) fn time(self, ts: Field) -> f64 {
        let time = if self.iso_times { stored_time(ts) } else { ts.finite() };
        time.unwrap_or(f64::NAN)
    }
}
