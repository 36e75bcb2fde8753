//! What spend needs to know of runs: how each ended, and which descends from which.

use std::sync::Arc;

use crate::event::{Head, Policy};
use crate::hash::{Digest, Map, OrderedSet};
use crate::history;
use crate::json::{Chunk, Framing, Place, Scanner};
use crate::recorder::LINKED_EVENT;
use crate::scan::{BlockReader, Flow, Reducer, Route};

/// A hash that stands for a run's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RunKey(pub u64);

impl RunKey {
    /// That of the rows which belong to no run.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn of(id: &[u8]) -> Self {
        Self(Digest::of(id).short())
    }
}

pub(super) type RunSet = OrderedSet<RunKey>;

/// That one run descends from another, by a `parentRunId` in the log or a `runPath` in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Link {
    pub parent: RunKey,
    pub child: RunKey,
}

/// A run and all that descend from it. A loop of parents does no harm.
pub(super) fn tree<E>(root: RunKey, mut children: impl FnMut(RunKey) -> Result<Vec<RunKey>, E>) -> Result<RunSet, E> {
    let mut tree = RunSet::from_iter([root]);
    let mut visited = 0;
    while let Some(&run) = tree.get_index(visited) {
        tree.extend(children(run)?);
        visited += 1;
    }
    Ok(tree)
}

/// Whether the `status` of a row says that its call was for nothing. A word that is not known does not.
pub(super) fn is_failure(status: &[u8]) -> bool {
    const FAILURES: [&str; 19] = [
        "aborted",
        "canceled",
        "cancelled",
        "crashed",
        "error",
        "errored",
        "failed",
        "failure",
        "idle-timeout",
        "incomplete",
        "interrupted",
        "killed",
        "over_budget",
        "partial",
        "timed-out",
        "timed_out",
        "timedout",
        "timeout",
        "user_aborted",
    ];
    FAILURES.iter().any(|word| status.eq_ignore_ascii_case(word.as_bytes()))
}

/// What one block of a log says of runs that have an id.
#[derive(Debug, Default)]
pub struct RunFacts {
    /// In order, each run that ended and whether it did so in vain.
    pub(super) endings: Vec<(RunKey, bool)>,
    pub(super) links: Vec<Link>,
}

/// Turns the blocks of a log into what [`Runs`] takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunsReader;

impl BlockReader for RunsReader {
    type Block = RunFacts;

    fn read(&self, chunk: Chunk) -> RunFacts {
        let mut facts = RunFacts::default();
        let keys = ["type", "source", "loop", "event", "id", "runId", "parentRunId", "result", "status"];
        Scanner::new(keys).lines(chunk, Framing::Salvage, |line| {
            let Ok([kind, source, old_source, event, id, run_id, parent_id, result, status]) = line.fields else {
                return;
            };
            let Some(run) = run_id.name().map(|id| RunKey::of(&id)) else { return };
            let kind = Head { kind, source, old_source, event, id }.kind(Policy::GENERAL);
            if kind.is("run_end") {
                let result = result.string().or_else(|| status.string());
                facts.endings.push((run, history::wastes_spend(result.as_deref())));
            } else if (kind.is("run_start") || kind.is(LINKED_EVENT))
                && let Some(parent) = parent_id.name()
            {
                facts.links.push(Link { parent: RunKey::of(&parent), child: run });
            }
        });
        facts
    }

    fn cache_key(&self) -> Option<Digest> {
        Some(Digest::of(b"runs of a ledger"))
    }

    fn weight(facts: &RunFacts) -> usize {
        size_of_val(&*facts.endings) + size_of_val(&*facts.links)
    }
}

/// How the runs of a log ended, and their parents. Of two ends with one id, the later stands.
#[derive(Debug, Default)]
pub struct Runs {
    pub(super) ended_in_vain: Map<RunKey, bool>,
    pub(super) links: Vec<Link>,
}

impl Reducer for Runs {
    type Reader = RunsReader;

    fn reader(&self) -> RunsReader {
        RunsReader
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, facts: Arc<RunFacts>, _: Place) -> Flow {
        self.ended_in_vain.extend(facts.endings.iter().copied());
        self.links.extend_from_slice(&facts.links);
        Flow::Continue(())
    }
}

impl Runs {
    /// A run and its descendants, by the links so far.
    pub(super) fn tree(&mut self, root: RunKey) -> RunSet {
        self.links.sort_unstable();
        self.links.dedup();
        let children = |parent| {
            let first = self.links.partition_point(|link| link.parent < parent);
            let links = self.links[first..].iter().take_while(|link| link.parent == parent);
            Ok::<_, std::convert::Infallible>(links.map(|link| link.child).collect())
        };
        let Ok(tree) = tree(root, children);
        tree
    }
}
