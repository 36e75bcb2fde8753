//! What a search has found, before it is made into an answer.

use super::runs::Runs;
use super::summary::{RunKind, Tallying, Totals};
use super::{Grouping, Plan, Row, RowView, Rows, Summary};
use crate::Text;
use crate::hash::{Map, OrderedSet};
use crate::json::Skipped;
use crate::time::Zone;

/// The runs that a [`Search`](super::Search) found, newest first.
#[derive(Debug)]
pub struct Found {
    pub(super) plan: Plan,
    pub(super) runs: Runs,
    /// The indexes of those that are part of the answer.
    pub(super) listed: Vec<u32>,
    /// As in [`Rows`].
    pub covered: bool,
    /// As in [`Rows`].
    pub skipped: Skipped,
}

impl Found {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.listed.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// The runs, without a copy of their text.
    #[doc(hidden)]
    #[inline]
    pub fn views(&self) -> impl DoubleEndedIterator<Item = RowView<'_>> + ExactSizeIterator {
        self.listed.iter().map(|&run| self.runs.view(run, &self.plan))
    }

    #[inline]
    pub(crate) fn view(&self, index: usize) -> RowView<'_> {
        self.runs.view(self.listed[index], &self.plan)
    }

    /// Puts the oldest run first.
    pub(crate) fn reverse(&mut self) {
        self.listed.reverse();
    }

    pub(crate) fn zone(&self) -> &Zone {
        &self.plan.zone
    }

    /// Drops the runs that are not to be kept.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&RowView) -> bool) {
        self.listed.retain(|&run| keep(&self.runs.view(run, &self.plan)));
    }

    /// The runs as rows.
    pub fn into_rows(self) -> Rows {
        Rows { rows: self.views().map(RowView::to_row).collect(), covered: self.covered, skipped: self.skipped }
    }

    /// The row of each of these runs, from its last end.
    pub fn rows_of(&self, run_ids: &[Text]) -> Vec<Option<Row>> {
        let mut rows = Map::from_iter(run_ids.iter().map(|id| (id.clone(), None)));
        for view in self.views() {
            if let Some(row) = view.run_id.string().and_then(|id| rows.get_mut(&*id)) {
                row.get_or_insert_with(|| view.to_row());
            }
        }
        run_ids.iter().map(|id| rows[id].clone()).collect()
    }

    /// The runs, counted by group.
    pub fn into_summary(self, by: impl Into<Grouping>) -> Summary {
        let mut tallying = Tallying::new(by.into(), &self.plan.zone);
        let mut seen = OrderedSet::default();
        let mut kinds = Vec::new();
        for (&index, row) in self.listed.iter().zip(self.views()) {
            let run = &self.runs.all[index as usize];
            let (kind, is_new) = seen.insert_full([run.source, run.model, run.host, run.stage, run.result]);
            if is_new {
                kinds.push(RunKind::of(&row));
            }
            tallying.add(kind as u32, &Totals::of(&row));
        }
        let (groups, total) = tallying.finish(|kind| kinds.get(kind as usize));
        Summary { groups, total, covered: self.covered, skipped: self.skipped }
    }
}
