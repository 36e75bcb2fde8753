//! The index in memory, and the changes that anyone may make to it.

use std::sync::Arc;

use super::{CancelAnswer, Entry, Filter, Liveness, Outcome, Row, RunInfo, Selection, newest_first};
use crate::Text;
use crate::hash::{OrderedMap, OrderedSet};
use crate::json::{Object, Value};

/// Rows by their ids, in the file's order.
pub(crate) type Entries = OrderedMap<Text, Arc<Entry>>;

/// The contents of `runs.json`. The default is an empty one.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Copied on write, so that a clone costs nothing, and nor does reading a file whose rows are as they were.
    pub(crate) entries: Arc<Entries>,
    /// Rows that lost to a repeat of their id.
    pub(crate) shadowed: Vec<Arc<Entry>>,
    pub(crate) schema_version: Option<f64>,
    /// Elements of `runs` that are not rows. They are only carried along.
    pub(crate) unknown: Vec<Value>,
    /// The top-level keys besides `schemaVersion` and `runs`.
    pub other: Object,
}

impl Index {
    pub(super) fn entries_mut(&mut self) -> &mut Entries {
        Arc::make_mut(&mut self.entries)
    }

    /// What to tell a reader about the elements of `runs` that are not rows, if there are any.
    pub fn note_on_unread_rows(&self) -> Option<String> {
        const NEEDS: &str = "a run needs a string id and kind, a known state and a numeric startedAt";
        let count = self.unknown.len();
        (count > 0).then(|| format!("{count} of its rows cannot be read, and stay as they are: {NEEDS}"))
    }

    /// The row with this id.
    pub fn get(&self, id: &[u8]) -> Option<&Row> {
        self.entries.get(id).map(|entry| &***entry)
    }

    /// Every row, in the file's order.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.entries.values().map(|entry| &***entry)
    }

    /// The rows that have not ended.
    pub fn running(&self) -> impl Iterator<Item = &Row> {
        self.rows().filter(|row| row.is_running())
    }

    /// Adds a row, or replaces the one with its id.
    pub fn put(&mut self, row: Row) {
        self.entries_mut().insert(row.id.clone(), Entry::new(row));
    }

    /// Removes the row with this id, if there is one.
    pub fn remove(&mut self, id: &[u8]) {
        if self.entries.contains_key(id) {
            self.entries_mut().shift_remove(id);
        }
    }

    /// Orders the rows by start, run number and id. A store that keeps each row by itself has no order of its own, and
    /// its readers would otherwise disagree about runs that began in the same millisecond.
    pub fn sort(&mut self) {
        self.entries_mut().sort_by(|_, a, _, b| {
            newest_first(b.started_at, a.started_at)
                .then_with(|| a.run_number().cmp(&b.run_number()))
                .then_with(|| a.id[..].cmp(&b.id[..]))
        });
    }

    /// The rows that were added or changed since this index was cloned from `earlier`. A store that keeps each row by
    /// itself writes only these.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Row> {
        let is_same = |entry: &Arc<Entry>| earlier.entries.get(&entry.id).is_some_and(|old| Arc::ptr_eq(old, entry));
        self.entries.values().filter(move |entry| !is_same(entry)).map(|entry| &***entry)
    }

    /// The ids of the rows that `earlier` has and this index lacks.
    pub fn removed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Text> {
        earlier.entries.keys().filter(|id| !self.entries.contains_key(*id))
    }

    /// Changes the row with this id, if there is one.
    pub fn edit<T>(&mut self, id: &[u8], change: impl FnOnce(&mut Row) -> T) -> Option<T> {
        let place = self.entries.get_index_of(id)?;
        let entry = &mut self.entries_mut()[place];
        let mut row = Row::clone(entry);
        let answer = change(&mut row);
        *entry = Entry::new(Row { id: entry.id.clone(), ..row });
        Some(answer)
    }

    /// The running rows that are due the orphan's verdict: their owner is dead, and they are not a Recorder's.
    pub fn orphans(&self, mut liveness: impl FnMut(&Row) -> Liveness) -> Vec<Text> {
        let dead = self.running().filter(|row| !row.is_recorded() && liveness(row) == Liveness::Dead);
        dead.map(|row| row.id.clone()).collect()
    }

    /// Gives these rows that verdict.
    pub fn end_orphans(&mut self, ids: &[Text], now: f64) {
        for id in ids {
            self.edit(id, |row| row.end(&Outcome::orphan(), now));
        }
    }

    /// Marks the selected rows that have no mark, and gives their ids.
    pub fn supersede(&mut self, selection: &Selection, now: f64) -> Vec<Text> {
        let ids: Option<OrderedSet<&Text>> = selection.ids.as_ref().map(|ids| ids.iter().collect());
        let selected = |row: &&Row| {
            selection.kind.as_ref().is_none_or(|kind| *kind == row.kind)
                && ids.as_ref().is_none_or(|ids| ids.contains(&row.id))
        };
        let unmarked = self.rows().filter(|row| row.superseded_at.is_none());
        let marked: Vec<Text> = unmarked.filter(selected).map(|row| row.id.clone()).collect();
        for id in &marked {
            self.edit(id, |row| row.supersede(now));
        }
        marked
    }

    /// Leaves a cancel request in a row, if its owner would find it.
    pub fn request_cancel(&mut self, id: &[u8], now: f64) -> CancelAnswer {
        let answer = CancelAnswer::for_row(self.get(id));
        if answer == CancelAnswer::Requested {
            self.edit(id, |row| row.request_cancel(now));
        }
        answer
    }

    /// The runs that a reader sees, newest start first.
    pub fn list(&self, filter: &Filter, mut liveness: impl FnMut(&Row) -> Liveness, now: f64) -> Vec<RunInfo> {
        // A running row may yet be shown as failed.
        let candidates = self.rows().filter(|row| row.is_running() || filter.admits(row));
        let seen = candidates.map(|row| RunInfo::new(row, &mut liveness, now));
        let mut runs: Vec<RunInfo> = seen.filter(|run| filter.admits(&run.row)).collect();
        runs.sort_by(|a, b| newest_first(a.row.started_at, b.row.started_at));
        runs
    }
}
