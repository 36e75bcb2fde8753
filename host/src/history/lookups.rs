//! Questions about single runs, and about merges.

use runcore::event::{Event, Policy};
use runcore::history::{
    Children, EvidenceReader, Found, LogIndex, Lookup, Merge, MergeState, NamedRuns, Row, RunEvents, Search,
};
use runcore::scan::{Flow, FnReducer, Reducer, Route};
use runcore::{Error, Result, Text};

use super::History;

impl History {
    /// The row of a run, if it has ended.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn row_of(&self, run_id: impl Into<Text>) -> Result<Option<Row>> {
        Ok(self.run(&run_id.into())?.into_rows().rows.pop())
    }

    /// The same for many runs, with at most one scan.
    pub(crate) fn rows_of(&self, run_ids: &[Text]) -> Result<Vec<Option<Row>>> {
        let look_up = |index: &LogIndex, id| Ok(index.run(id)?.map(|found| found.into_rows().rows.pop()));
        if let Some(rows) = self.ask(|index| run_ids.iter().map(|id| look_up(index, id)).collect()) {
            return Ok(rows);
        }
        Ok(self.scan(Search::for_all_runs())?.rows_of(run_ids))
    }

    /// How a run's merge stands, if the run queued one.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn merge_of(&self, run_id: impl Into<Text>) -> Result<Option<MergeState>> {
        Ok(self.run(&run_id.into())?.merge())
    }

    /// The same for a run that is likely to be near the end of the log, where reading is quicker than the index.
    pub(crate) fn recent_merge_of(&self, run_id: &Text) -> Result<Option<MergeState>> {
        const NEAR_BLOCKS: usize = 4;
        let mut search = Search::for_run(run_id);
        let mut blocks = 0;
        self.log.drive(&mut FnReducer::new(search.reader(), Route::Recent, |evidence, place| {
            search.take(&evidence, place)?;
            blocks += 1;
            if blocks == NEAR_BLOCKS { Flow::Break(()) } else { Flow::Continue(()) }
        }))?;
        if blocks == NEAR_BLOCKS { self.merge_of(run_id) } else { Ok(search.finish().merge()) }
    }

    fn run(&self, run_id: &Text) -> Result<Found> {
        self.ask(|index| index.run(run_id)).map_or_else(|| self.scan(Search::for_run(run_id)), Ok)
    }

    /// The merges of runs with an id that have no final verdict, the one with the oldest news first.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn pending_merges(&self) -> Result<Vec<Merge>> {
        match self.ask(|index| index.pending_merges()) {
            Some(pending) => Ok(pending),
            None => Ok(self.scan(Search::for_merges())?.pending_merges()),
        }
    }

    /// A warning for each archive that cannot be read, and so is missing from the answers that have no `skipped`.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn unread_archives(&self) -> Result<Vec<Error>> {
        self.log.unread_archives()
    }

    /// Every event that has one of these ids as its `runId`, in the order of the log.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn events_of(&self, run_ids: &[Text]) -> Result<Vec<Event>> {
        if let Some(events) = self.ask(|index| index.events_of(run_ids).map(Some)) {
            return Ok(events);
        }
        let mut events = RunEvents::of(run_ids);
        self.log.drive(&mut events)?;
        Ok(events.finish())
    }

    /// The ids of the runs whose start names this one as their parent, in the order in which they began.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn children_of(&self, run_id: impl Into<Text>) -> Result<Vec<Text>> {
        let run_id = run_id.into();
        match self.ask(|index| index.children(&run_id).map(Some)) {
            Some(children) => Ok(children),
            None => self.look_up(Children::of(run_id)),
        }
    }

    /// The ids of the runs, ended or not, that a person may mean by a name. That is the start of an id, or a role and
    /// a number such as `feature#12`.
    ///
    /// # Errors
    ///
    /// The log cannot be read, or is UTF-16.
    pub fn find_ids(&self, name: impl Into<Text>) -> Result<Vec<Text>> {
        let name = name.into();
        match self.ask(|index| index.named_runs(&name).map(Some)) {
            Some(ids) => Ok(ids),
            None => self.look_up(NamedRuns::new(name)),
        }
    }

    fn look_up<L: Lookup>(&self, mut lookup: L) -> Result<L::Answer> {
        self.log.drive(&mut FnReducer::new(EvidenceReader(Policy::GENERAL), Route::Backwards, |evidence, _| {
            lookup.take(&evidence);
            Flow::Continue(())
        }))?;
        Ok(lookup.finish())
    }
}
