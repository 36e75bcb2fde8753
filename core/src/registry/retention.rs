//! Which rows are kept, and in what order. Every sort is stable.

use std::cmp::Ordering;
use std::ops::Deref;

use super::{Index, Row};
use crate::Text;
use crate::hash::{OrderedMap, OrderedSet};

/// How many ended runs of each kind are kept, unless the caller says otherwise.
pub const DEFAULT_MAX_RECORDS: usize = 50;

/// The ended runs of at most this many of a Recorder's roles are kept, or as many as the cap if that is more.
const MAX_ROLES: usize = 100;

/// An end that is further ahead than this was stamped before the clock was set back.
const CLOCK_SKEW_MS: f64 = 5000.0;

impl Index {
    /// Drops the ended runs of each kind beyond the `cap` that ended last, and the ended runs of a Recorder's least
    /// recent roles. Its log still has those. A run that no log has stays while it is among the `awaited`.
    /// Gives the ids of those that it has dropped.
    pub fn trim(&mut self, cap: usize, now: f64, awaited: impl FnOnce() -> Vec<Text>) -> Vec<Text> {
        let end_of = |row: &Row| {
            let end = row.ended_at.unwrap_or(row.started_at);
            if end > now + CLOCK_SKEW_MS { f64::NEG_INFINITY } else { end }
        };
        let mut ended = Vec::from_iter(self.rows().filter(|row| !row.is_running()).map(|row| (end_of(row), row)));
        ended.sort_by(|a, b| newest_first(a.0, b.0));

        let mut counts = OrderedMap::<&Text, usize>::default();
        let mut surplus = Vec::new();
        for (_, row) in ended {
            let kind = counts.entry(&row.kind);
            let is_stale_role = kind.index() >= MAX_ROLES.max(cap) && row.is_recorded();
            let count = kind.or_default();
            *count += 1;
            if *count > cap || is_stale_role {
                surplus.push(row);
            }
        }
        if surplus.iter().any(|row| !row.is_recorded()) {
            let awaited = OrderedSet::from_iter(awaited());
            surplus.retain(|row| !awaited.contains(&row.id));
        }
        let ids = Vec::from_iter(surplus.into_iter().map(|row| row.id.clone()));
        self.drop_ended(&ids);
        ids
    }

    /// Drops those of these runs that have ended. A stop of theirs still reaches the runs below them.
    pub fn drop_ended(&mut self, ids: &[Text]) {
        let has_ended = |id: &&Text| self.get(id).is_some_and(|row| !row.is_running());
        let leaving = OrderedSet::from_iter(ids.iter().filter(has_ended).cloned());
        if !leaving.is_empty() {
            self.link_past(&leaving);
            self.entries_mut().retain(|id, _| !leaving.contains(id));
        }
    }
}

/// Orders two times. Adding 0 makes −0 equal to 0.
pub(crate) fn newest_first(a: f64, b: f64) -> Ordering {
    (b + 0.0).total_cmp(&(a + 0.0))
}

/// The ended rows of each kind, latest end first. The kinds are in the order of their latest ends.
fn rank<'a, R: Deref<Target = Row> + 'a>(rows: impl Iterator<Item = &'a R>) -> impl Iterator<Item = Vec<&'a R>> {
    let ended = rows.filter(|row| !row.is_running());
    let mut ranking: Vec<_> = ended.map(|row| (row.ended_at.unwrap_or(row.started_at), row)).collect();
    ranking.sort_by(|a, b| newest_first(a.0, b.0));
    let mut kinds = OrderedMap::<&[u8], Vec<&R>>::default();
    for (_, row) in ranking {
        kinds.entry(&row.kind).or_default().push(row);
    }
    kinds.into_values()
}

/// Every running row and the `cap` of each kind that ended last, newest start first.
pub(crate) fn retain<'a, R: Deref<Target = Row>>(rows: impl Iterator<Item = &'a R> + Clone, cap: usize) -> Vec<&'a R> {
    let running = rows.clone().filter(|row| row.is_running());
    let ended = rank(rows).flat_map(|kind| kind.into_iter().take(cap));
    let mut kept: Vec<_> = running.chain(ended).map(|row| (row.started_at, row)).collect();
    kept.sort_by(|a, b| newest_first(a.0, b.0));
    kept.into_iter().map(|(_, row)| row).collect()
}

/// The rows that [`retain`] leaves out.
pub(super) fn outranked<'a>(rows: &[&'a Row], cap: usize) -> Vec<&'a Row> {
    if rows.len() <= cap {
        return Vec::new();
    }
    rank(rows.iter()).flat_map(|kind| kind.into_iter().skip(cap).copied()).collect()
}
