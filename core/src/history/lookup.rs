//! Questions about runs that need no join: their events, their children and their names.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Evidence;
use super::evidence::{Detail, Record};
use crate::Text;
use crate::event::{Event, Policy, Reader};
use crate::hash::{Digest, OrderedSet};
use crate::json::{Chunk, Place, Scanner};
use crate::scan::{BlockOf, BlockReader, Flow, Reducer, Route};

/// A question that every chunk of a log has a say in.
pub trait Lookup {
    /// What it answers.
    type Answer;

    /// Takes the chunk before those taken so far.
    fn take(&mut self, evidence: &Evidence);

    /// The answer, once it has taken all that matter.
    fn finish(self) -> Self::Answer;
}

impl Evidence {
    fn run_id(&self, record: &Record) -> Option<Text> {
        self.texts.get(record.run_id).string().map(|id| Text::from_wtf8(&id))
    }
}

/// The ids of the runs whose start names a parent, in the order in which they began.
#[derive(Debug)]
pub struct Children {
    pub(super) parent: Text,
    newest_first: Vec<Text>,
}

impl Children {
    /// Those of this run.
    pub fn of(parent: Text) -> Self {
        Self { parent, newest_first: Vec::new() }
    }
}

impl Lookup for Children {
    type Answer = Vec<Text>;

    fn take(&mut self, evidence: &Evidence) {
        for record in evidence.records.iter().rev() {
            if let Detail::Start { parent, .. } = record.detail
                && evidence.texts.get(parent).string().is_some_and(|parent| *parent == *self.parent)
            {
                self.newest_first.extend(evidence.run_id(record));
            }
        }
    }

    fn finish(self) -> Vec<Text> {
        OrderedSet::from_iter(self.newest_first.into_iter().rev()).into_iter().collect()
    }
}

/// The ids of the runs that a person may mean by a name, in ascending order. The name is the start of an id, or a role
/// and a number such as `feature#12`.
#[derive(Debug)]
pub struct NamedRuns {
    pub(super) name: Text,
    ids: BTreeSet<Text>,
}

impl NamedRuns {
    /// Those with this name.
    pub fn new(name: Text) -> Self {
        Self { name, ids: BTreeSet::new() }
    }
}

impl Lookup for NamedRuns {
    type Answer = Vec<Text>;

    fn take(&mut self, evidence: &Evidence) {
        let key = Digest::of(&self.name);
        for record in &evidence.records {
            let is_start_or_end = matches!(record.detail, Detail::Start { .. } | Detail::End { .. });
            let has_prefix = || evidence.texts.get(record.run_id).string().is_some_and(|id| id.starts_with(&self.name));
            if is_start_or_end && (record.key == key || has_prefix()) {
                self.ids.extend(evidence.run_id(record));
            }
        }
    }

    fn finish(self) -> Vec<Text> {
        self.ids.into_iter().collect()
    }
}

/// The events that have one of some ids as their `runId`, in the order of the log.
#[derive(Debug)]
pub struct RunEvents {
    reader: RunEventReader,
    events: Vec<Event>,
}

/// The reader of [`RunEvents`].
#[derive(Clone, Debug)]
pub struct RunEventReader(OrderedSet<Text>);

impl RunEvents {
    /// Those of these runs.
    pub fn of(run_ids: &[Text]) -> Self {
        Self { reader: RunEventReader(run_ids.iter().cloned().collect()), events: Vec::new() }
    }

    /// The events, once it has taken the whole log.
    pub fn finish(self) -> Vec<Event> {
        self.events
    }
}

impl BlockReader for RunEventReader {
    type Block = Vec<Event>;

    fn read(&self, chunk: Chunk) -> Vec<Event> {
        let mut lines = Vec::new();
        Scanner::new(["runId"]).lines(chunk, Policy::GENERAL.framing, |line| {
            if line.fields.is_ok_and(|[id]| id.string().is_some_and(|id| self.0.contains(&*id))) {
                lines.extend_from_slice(&chunk.bytes[line.span]);
                lines.push(b'\n');
            }
        });
        Reader::new(Policy::GENERAL).read(Chunk::new(&lines)).into_events().collect()
    }
}

impl Reducer for RunEvents {
    type Reader = RunEventReader;

    fn reader(&self) -> RunEventReader {
        self.reader.clone()
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, events: BlockOf<Self>, _: Place) -> Flow {
        self.events.extend(Arc::unwrap_or_clone(events));
        Flow::Continue(())
    }
}
