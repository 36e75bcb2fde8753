//! Which runs have replayed the calls of which others. A replay would start to count if its original were removed.

use super::runs::RunKey;
use super::{Pricing, Reader};
use crate::hash::{Digest, Map, OrderedSet};
use crate::json::Place;
use crate::scan::{BlockOf, Flow, Reducer, Route};

/// Takes a whole ledger, and finds the replays of some runs' calls.
#[doc(hidden)]
#[derive(Debug)]
pub struct Replays {
    reader: Reader,
    /// The digest of the id of each run that is asked about.
    asked: Map<RunKey, Digest>,
    /// Which of those had each call first, by a hash of the call's key, model and counts.
    first_runs: Map<u64, RunKey>,
    /// The run that replayed a call, and the run that had it first.
    pairs: OrderedSet<(RunKey, RunKey)>,
}

/// That one run has replayed a call of another.
pub(crate) struct Replay {
    /// `None` for any run that was not asked about, and for the rows of no run.
    pub by: Option<Digest>,
    pub of: Digest,
}

impl Replays {
    /// A search for the replays of the runs whose ids have these digests.
    pub(crate) fn of(ids: impl IntoIterator<Item = Digest>, pricing: &Pricing) -> Self {
        Self {
            reader: Reader::checked([], pricing),
            asked: ids.into_iter().map(|id| (RunKey(id.short()), id)).collect(),
            first_runs: Map::default(),
            pairs: OrderedSet::default(),
        }
    }

    /// Whether no run is asked about, so that the ledger need not be read.
    pub fn is_empty(&self) -> bool {
        self.asked.is_empty()
    }

    pub(crate) fn found(&self) -> impl Iterator<Item = Replay> {
        self.pairs.iter().map(|(by, of)| Replay { by: self.asked.get(by).copied(), of: self.asked[of] })
    }
}

impl Reducer for Replays {
    type Reader = Reader;

    fn reader(&self) -> Reader {
        self.reader.clone()
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, block: BlockOf<Self>, _: Place) -> Flow {
        for keyed in &block.keyed {
            let call = keyed.key.short() ^ keyed.identity.content;
            let run = keyed.identity.run;
            match self.first_runs.get(&call) {
                Some(&first) if first != run => {
                    self.pairs.insert((run, first));
                }
                None if self.asked.contains_key(&run) => {
                    self.first_runs.insert(call, run);
                }
                _ => {}
            }
        }
        Flow::Continue(())
    }
}
