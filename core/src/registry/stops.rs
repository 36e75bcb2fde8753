//! Why a run should stop, and how a stop reaches its descendants.
//!
//! A stop is never copied down a tree. Each owner walks up from its own runs, so that a descendant which begins later
//! finds it too. Before an ended ancestor leaves the index, the rows below it are linked past it.

use super::{Index, Row};
use crate::Text;
use crate::choice::words;
use crate::hash::{Map, OrderedSet};
use crate::json::Value;

/// In place of `parentRunId`: the nearest ancestor that is still in the index, or `null`.
const STOPS_WITH: &str = "stopsWith";
/// Why an ancestor that has left the index had been asked to stop.
const INHERITED_STOP: &str = "inheritedStop";

/// Why an owner is asked to stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// Someone cancelled it or an ancestor, or its registry was closed.
    Cancelled,
    /// It or an ancestor has outlived its time budget.
    TimedOut,
    /// A budget that covers it is spent.
    OverBudget,
    /// Its owner was taken for dead, and somebody else has ended it.
    Fenced,
}

words!(StopReason {
    "cancelled" => Cancelled,
    "timed-out" => TimedOut,
    "over-budget" => OverBudget,
    "fenced" => Fenced,
});

impl Row {
    /// The next run up whose stop would reach this one.
    pub(crate) fn stops_with(&self) -> Option<&Text> {
        if self.is_detached() {
            return None;
        }
        self.other.get(STOPS_WITH).map_or(self.parent_run_id.as_ref(), Value::as_text)
    }

    fn inherited_stop(&self) -> Option<StopReason> {
        self.word(INHERITED_STOP)?.parse().ok()
    }
}

/// Answers why runs should stop, and visits each ancestor once however many of them share it.
pub struct Stops<'a, IsOverdue> {
    index: &'a Index,
    is_overdue: IsOverdue,
    known: Map<&'a Text, Option<StopReason>>,
}

impl<'a, IsOverdue: Fn(&Row) -> bool> Stops<'a, IsOverdue> {
    /// `is_overdue` judges a running row's time budget. An owner goes by the time that has passed for its own runs,
    /// and by [`Row::is_overdue`] for others.
    pub fn new(index: &'a Index, is_overdue: IsOverdue) -> Self {
        Self { index, is_overdue, known: Map::default() }
    }

    /// Why this run should stop, for a reason of its own or of an ancestor.
    pub fn of(&mut self, row: &'a Row) -> Option<StopReason> {
        let mut visited = Vec::new();
        let mut next = Some(row);
        let mut reason = None;
        while reason.is_none()
            && let Some(row) = next
        {
            if let Some(&known) = self.known.get(&row.id) {
                reason = known;
                break;
            }
            // This entry also ends a loop of parents.
            self.known.insert(&row.id, None);
            visited.push(&row.id);
            reason = row.own_stop(row.is_running() && (self.is_overdue)(row)).or(row.inherited_stop());
            next = row.stops_with().and_then(|id| self.index.get(id));
        }
        self.known.extend(visited.into_iter().map(|id| (id, reason)));
        reason
    }
}

impl Index {
    /// Links each row below these ended runs to its nearest ancestor that stays, and hands down any stop of theirs.
    pub(super) fn link_past(&mut self, leaving: &OrderedSet<Text>) {
        let mut links = Vec::new();
        for row in self.rows().filter(|row| !leaving.contains(&row.id)) {
            let mut above = row.stops_with();
            let mut stop = row.inherited_stop();
            let mut steps = 0;
            while let Some(gone) = above.filter(|id| leaving.contains(*id)).and_then(|id| self.get(id)) {
                stop = stop.or(gone.own_stop(false)).or(gone.inherited_stop());
                steps += 1;
                // More steps than rows means a loop of parents.
                above = gone.stops_with().filter(|_| steps <= leaving.len());
            }
            if steps > 0 {
                links.push((row.id.clone(), above.cloned(), stop));
            }
        }
        for (id, above, stop) in links {
            self.edit(&id, |row| {
                row.other.set(STOPS_WITH, above.map_or(Value::Null, Value::Text));
                if let Some(reason) = stop {
                    row.other.set(INHERITED_STOP, reason.as_str());
                }
            });
        }
    }
}
