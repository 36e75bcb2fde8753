//! The runs that one registry began. For these its memory is the truth, and every write lays them over the file.

use super::{Index, Outcome, Progress, Row, Steps, StopReason, check_text, retention};
use crate::hash::{OrderedMap, OrderedSet};
use crate::json::Value;
use crate::{Result, Text};

/// An owner's rows, in the order in which they began.
#[derive(Debug, Default)]
pub struct Owned {
    rows: OrderedMap<Text, Row>,
    /// Runs whose `begin` failed. A write may have stored them all the same.
    withdrawn: Vec<Text>,
}

impl Owned {
    /// Takes on a new run.
    pub fn begin(&mut self, row: Row) {
        self.rows.insert(row.id.clone(), row);
    }

    /// Takes back a run whose `begin` failed, so that the next write leaves no trace of it.
    pub fn withdraw(&mut self, id: &Text) {
        self.rows.shift_remove(id);
        self.withdrawn.push(id.clone());
    }

    /// The row with this id.
    pub fn get(&self, id: &[u8]) -> Option<&Row> {
        self.rows.get(id)
    }

    /// Changes the row with this id, if there is one.
    pub fn edit<T>(&mut self, id: &[u8], change: impl FnOnce(&mut Row) -> T) -> Option<T> {
        self.rows.get_mut(id).map(change)
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    /// The rows that have not ended.
    pub fn running(&self) -> impl Iterator<Item = &Row> {
        self.rows().filter(|row| row.is_running())
    }

    /// Moves a running run to a stage, and says whether there was one. Fails if the steps are out of range.
    pub fn stage(&mut self, id: &[u8], name: Text, steps: Option<Steps>, now: f64) -> Result<bool> {
        check_text("name", Some(&name))?;
        let progress = steps.map(Steps::checked).transpose()?;
        let Some(row) = self.enter_stage(id, Some(name.into()), progress) else { return Ok(false) };
        row.note_activity(now);
        Ok(true)
    }

    /// Without new progress, the old stays.
    pub(crate) fn enter_stage(
        &mut self,
        id: &[u8],
        stage: Option<Value>,
        progress: Option<Progress>,
    ) -> Option<&mut Row> {
        let row = self.rows.get_mut(id).filter(|row| row.is_running())?;
        row.stage = stage;
        row.progress = progress.or(row.progress.take());
        Some(row)
    }

    /// Ends a running run, and says whether there was one.
    pub fn settle(&mut self, id: &[u8], outcome: &Outcome, now: f64) -> bool {
        self.edit(id, |row| row.end(outcome, now)) == Some(true)
    }

    /// The same for a caller's outcome, which is checked first. `stop` is why the run had been asked to stop.
    pub fn end(&mut self, id: &[u8], outcome: &Outcome, stop: Option<StopReason>, now: f64) -> Result<bool> {
        let ended = self.settle(id, &outcome.checked()?, now);
        if ended && let Some(reason) = stop.filter(|&reason| reason != StopReason::Cancelled) {
            self.edit(id, |row| row.note_stop(reason));
        }
        Ok(ended)
    }

    /// Cancels the running runs and counts them.
    pub fn close(&mut self, now: f64) -> u64 {
        let closed = Outcome::closed();
        let mut count = 0;
        for row in self.rows.values_mut() {
            if row.end(&closed, now) {
                count += 1;
            }
        }
        count
    }

    /// Fencing: a run ends once. For a run whose own end has not been stored, an end that the index has stands, such
    /// as the verdict of someone who took its owner for dead.
    pub fn accept_stored_end(&mut self, id: &[u8], index: &Index) {
        if let Some(stored) = index.get(id).filter(|stored| !stored.is_running()) {
            self.edit(id, |row| row.clone_from(stored));
        }
    }

    /// Takes in the marks that others may leave in an owner's rows, `supersededAt` and `cancelRequestedAt`. Gives the
    /// ids of the rows that changed.
    pub fn take_marks(&mut self, index: &Index) -> Vec<Text> {
        let changed = |row: &mut Row| take_marks(row, index.get(&row.id)?).then(|| row.id.clone());
        self.rows.values_mut().filter_map(changed).collect()
    }

    /// Takes the marks, then puts every row into the index. Gives the ids of the rows that took a mark.
    pub fn lay_over(&mut self, index: &mut Index) -> Vec<Text> {
        let marked = self.take_marks(index);
        for row in self.rows() {
            match index.get(&row.id) {
                Some(stored) if row.is_reflected_in(stored) => {}
                Some(stored) => index.put(row.laid_over(stored)),
                None => index.put(row.clone()),
            }
        }
        for id in &self.withdrawn {
            index.remove(id);
        }
        marked
    }

    /// The runs that need not be remembered once the present rows are stored: the withdrawn, and those past the cap.
    pub fn spent(&self, cap: usize) -> Vec<Text> {
        let outranked = retention::outranked(&Vec::from_iter(self.rows()), cap);
        outranked.into_iter().map(|row| &row.id).chain(&self.withdrawn).cloned().collect()
    }

    /// Forgets runs that [`Owned::spent`] named.
    pub fn forget(&mut self, spent: &[Text]) {
        if !spent.is_empty() {
            let spent = OrderedSet::from_iter(spent);
            self.rows.retain(|id, _| !spent.contains(id));
            self.withdrawn.retain(|id| !spent.contains(id));
        }
    }
}

fn take_marks(row: &mut Row, stored: &Row) -> bool {
    let before = (row.superseded_at, row.cancel_requested_at());
    row.superseded_at = stored.superseded_at.or(row.superseded_at);
    if let Some(requested) = stored.cancel_requested_at() {
        row.request_cancel(requested);
    }
    before != (row.superseded_at, row.cancel_requested_at())
}
