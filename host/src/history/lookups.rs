//! Questions about single runs, and about merges.

use runcore::event::{Event, Policy};
use runcore::history::{Children, EvidenceReader, Lookup, Merge, MergeState, NamedRuns, Row, RunEvents, Search};
use runcore::scan::{Flow, FnReducer, Route};
use runcore::{Result, Text};

use super::History;

/// Each of these fails only if the log cannot be read, or is UTF-16.
impl History {
    /// The row of a run, if it has ended.
    pub fn row_of(&self, run_id: impl Into<Text>) -> Result<Option<Row>> {
        Ok(self.scan(Search::for_run(&run_id.into()))?.into_rows().rows.pop())
    }

    /// How a run's merge stands, if the run queued one.
    pub fn merge_of(&self, run_id: impl Into<Text>) -> Result<Option<MergeState>> {
        Ok(self.scan(Search::for_run(&run_id.into()))?.merge())
    }

    /// The merges of runs with an id that have no final verdict, the one with the oldest news first.
    pub fn pending_merges(&self) -> Result<Vec<Merge>> {
        Ok(self.scan(Search::for_merges())?.pending_merges())
    }

    /// Every event that has one of these ids as its `runId`, in the order of the log.
    pub fn events_of(&self, run_ids: &[Text]) -> Result<Vec<Event>> {
        let mut events = RunEvents::of(run_ids);
        self.log.drive(&mut events)?;
        Ok(events.finish())
    }

    /// The ids of the runs whose start names this one as their parent, in the order in which they began.
    pub fn children_of(&self, run_id: impl Into<Text>) -> Result<Vec<Text>> {
        self.look_up(Children::of(run_id.into()))
    }

    /// The ids of the runs, ended or not, that a person may mean by a name. That is the start of an id, or a role and
    /// a number such as `feature#12`.
    pub fn find_ids(&self, name: impl Into<Text>) -> Result<Vec<Text>> {
        self.look_up(NamedRuns::new(name.into()))
    }

    fn look_up<L: Lookup>(&self, mut lookup: L) -> Result<L::Answer> {
        self.log.drive(&mut FnReducer::new(EvidenceReader(Policy::GENERAL), Route::Backwards, |evidence, _| {
            lookup.take(&evidence);
            Flow::Continue(())
        }))?;
        Ok(lookup.finish())
    }
}
