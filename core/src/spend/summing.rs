//! Answering a spend query by reading the whole ledger.
//!
//! A later row can take an earlier one's place, or link an earlier one's run to the tree that is asked for. The first
//! pass sums as if none did, which is usually so. If one did, a second pass sums with that knowledge.

use std::sync::Arc;

use super::keys::Keys;
use super::runs::{RunKey, RunSet};
use super::tally::{Plan, Tally, Want};
use super::{Calls, Column, Pricing, Reader, Rollup, Rows, RunTotal, Runs, Selection};
use crate::Text;
use crate::hash::DigestSet;
use crate::json::{Chunk, Place, Skipped};
use crate::scan::{BlockReader, Flow, Reducer, Route};
use crate::time::Zone;

/// What is to follow one reading of the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// The answer is complete.
    Done,
    /// The same blocks must be given once more.
    Again,
    /// Some rows belong to runs. Read the log into [`Runs`], give them to [`Summing::set_runs`], and start again.
    NeedsRuns,
}

#[derive(Debug)]
enum Stage {
    First(Keys),
    /// The first pass met a row of a run before the log was read.
    Interrupted,
    Second,
    /// An index has answered, and has counted this many duplicates.
    Indexed(u64),
}

/// A spend query under way.
#[derive(Debug)]
pub struct Summing {
    tally: Tally,
    stage: Stage,
    runs: Option<Runs>,
    /// If this is set, only the rows with these keys are checked for duplicates.
    only_keys: Option<DigestSet>,
    /// For [`Summing::of_runs`], the keys that the rows of those runs have.
    own_keys: DigestSet,
    /// How many rows this pass has seen.
    rows_seen: u64,
    /// The numbers of the rows that do not count, by the rule for keys. They are sorted for the second pass.
    duplicates: Vec<u64>,
    skipped: Skipped,
}

impl Summing {
    pub(super) fn new(plan: Plan, mut runs: Option<Runs>) -> Self {
        let tree = plan.tree.map(|root| runs.as_mut().map_or(RunSet::from_iter([root]), |runs| runs.tree(root)));
        let members = plan.members(tree);
        Self {
            tally: Tally::new(plan, members),
            stage: Stage::First(Keys::default()),
            runs,
            only_keys: None,
            own_keys: DigestSet::default(),
            rows_seen: 0,
            duplicates: Vec::new(),
            skipped: Skipped::default(),
        }
    }

    /// A query for what each of these runs spent itself. It needs no log. See [`Summing::into_run_totals`].
    pub fn of_runs<'a>(ids: impl IntoIterator<Item = &'a Text>, pricing: &Pricing) -> Self {
        let runs: Vec<RunKey> = ids.into_iter().map(|id| RunKey::of(id)).collect();
        let plan = Plan {
            runs: Some(runs.iter().copied().collect()),
            want: Want::RunTotals(runs),
            selection: Selection::default(),
            tree: None,
            only_wasted: false,
            zone: Zone::UTC,
            pricing: pricing.clone(),
        };
        Self::new(plan, Some(Runs::default()))
    }

    /// After [`Summing::of_runs`] has been given only the rows since those runs began: the same query for the whole
    /// ledger, if any of their rows has a key and so may be a replay of an earlier one. It remembers no other keys.
    pub fn for_earlier_keys(&mut self) -> Option<Self> {
        let keys = Some(std::mem::take(&mut self.own_keys)).filter(|keys| !keys.is_empty())?;
        Some(Self { only_keys: Some(keys), ..Self::new(self.tally.plan.clone(), Some(Runs::default())) })
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.tally.plan
    }

    /// Takes the answer that an index gave.
    pub(super) fn set_answer(&mut self, tally: Tally, duplicates: u64, skipped: Skipped) {
        self.tally = tally;
        self.stage = Stage::Indexed(duplicates);
        self.skipped = skipped;
    }

    /// Starts afresh with what the log says of runs.
    pub fn set_runs(&mut self, runs: Runs) {
        *self = Self::new(self.tally.plan.clone(), Some(runs));
    }

    /// Ends one reading of the ledger.
    pub fn end_pass(&mut self) -> Pass {
        match self.stage {
            Stage::First(_) => {}
            Stage::Interrupted => return Pass::NeedsRuns,
            Stage::Second | Stage::Indexed(_) => return Pass::Done,
        }
        let mut second = Self::new(self.tally.plan.clone(), self.runs.take());
        second.stage = Stage::Second;
        let size = |summing: &Self| summing.tally.members.as_ref().map(RunSet::len);
        if self.duplicates.is_empty() && size(&second) == size(self) {
            self.stage = Stage::Second;
            return Pass::Done;
        }
        second.own_keys = std::mem::take(&mut self.own_keys);
        second.duplicates = std::mem::take(&mut self.duplicates);
        second.duplicates.sort_unstable();
        *self = second;
        Pass::Again
    }

    /// Makes every pass over a ledger and a log in memory.
    pub fn take_whole(&mut self, ledger: Chunk, log: Chunk) {
        let block = Arc::new(self.reader().read(ledger));
        loop {
            let _ = self.reduce(Arc::clone(&block), Place::default());
            match self.end_pass() {
                Pass::Done => return,
                Pass::Again => {}
                Pass::NeedsRuns => {
                    let mut runs = Runs::default();
                    let _ = runs.reduce(Arc::new(runs.reader().read(log)), Place::default());
                    self.set_runs(runs);
                }
            }
        }
    }

    /// The answer of [`Query::summing`](super::Query::summing), once a pass has ended in [`Pass::Done`].
    pub fn into_rollup(self) -> Rollup {
        let duplicates = if let Stage::Indexed(count) = self.stage { count } else { self.duplicates.len() as u64 };
        self.tally.into_rollup(duplicates, self.skipped)
    }

    /// The answer of [`Query::listing`](super::Query::listing), once a pass has ended in [`Pass::Done`].
    pub fn into_calls(self) -> Calls {
        self.tally.into_calls(self.skipped)
    }

    /// The answer of [`Summing::of_runs`], in the order of its ids, once a pass has ended in [`Pass::Done`].
    pub fn into_run_totals(self) -> Vec<RunTotal> {
        self.tally.into_run_totals()
    }
}

impl Reducer for Summing {
    type Reader = Reader;

    fn reader(&self) -> Reader {
        self.tally.plan.reader()
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, block: Arc<Rows>, place: Place) -> Flow {
        if self.runs.is_none() && block.labels.has(Column::Run) {
            self.stage = Stage::Interrupted;
        }
        let first_row = self.rows_seen;
        self.rows_seen += block.rows.len() as u64;
        let mut rows: Vec<usize> = (0..block.rows.len()).collect();
        match &mut self.stage {
            Stage::Interrupted | Stage::Indexed(_) => return Flow::Break(()),
            Stage::First(keys) => {
                if let Some(runs) = &mut self.runs {
                    runs.links.extend_from_slice(&block.links);
                }
                for keyed in &block.keyed {
                    if self.only_keys.as_ref().is_some_and(|keys| !keys.contains(&keyed.key)) {
                        continue;
                    }
                    if self.tally.plan.runs.as_ref().is_some_and(|runs| runs.contains(&keyed.identity.run)) {
                        self.own_keys.insert(keyed.key);
                    }
                    let row = first_row + keyed.row as u64;
                    self.duplicates.extend(keys.take(keyed, row).duplicates(row));
                }
                // The second pass is certain now, so these sums would be thrown away.
                if !self.duplicates.is_empty() {
                    return Flow::Continue(());
                }
            }
            Stage::Second => {
                let earlier = self.duplicates.partition_point(|&row| row < first_row);
                let mut duplicates = self.duplicates[earlier..].iter().copied().peekable();
                rows.retain(|&row| duplicates.next_if_eq(&(first_row + row as u64)).is_none());
            }
        }
        self.skipped.push_back(&block.faults, place);
        self.tally.retain(&block.labels, &mut rows);
        let wasted = block.wasted(&rows, |run| self.runs.as_ref()?.ended_in_vain.get(&run).copied());
        self.tally.add_rows(&block, rows, &wasted);
        Flow::Continue(())
    }
}
