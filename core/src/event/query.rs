//! Picking events out of a log.

use serde::Deserialize;

use super::prefilter::Prefilter;
use super::projection::Projection;
use super::{Block, Event, Flow, Policy, Reader};
use crate::json::{Chunk, Place, Skipped};
use crate::time::{Clock, Moment, Window};
use crate::{Result, Text};

/// Which events to read. The default is all of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Query {
    /// Only this many, the last that pass the other filters.
    pub last: Option<usize>,
    /// Only those from this time on.
    pub since: Option<Moment>,
    /// Only those before this time.
    pub until: Option<Moment>,
    /// Only those of these types.
    pub types: Option<Vec<Text>>,
    /// Only those from these sources. A line that names none of them is only checked to start and end as an object
    /// does, so damage inside it may go unreported.
    pub sources: Option<Vec<Text>>,
    /// Only those whose `runId` is this.
    pub run_id: Option<Text>,
    /// Of each event only these top-level keys, in this order. The filters still see the whole event.
    pub fields: Option<Vec<Text>>,
}

impl Query {
    /// The events of a whole log in memory, oldest first, and what could not be read.
    ///
    /// # Errors
    ///
    /// `since` or `until` is not a time, or the log is UTF-16 or over 4 GiB.
    pub fn run(&self, log: &[u8], clock: &Clock) -> Result<(Vec<Event>, Skipped)> {
        let (reader, mut gathering) = self.plan(clock)?;
        let _ = gathering.take(reader.read(Chunk::whole(log)?), Place::default());
        Ok(gathering.finish())
    }

    /// The two halves of a read in pieces: chunks go through the reader, and its blocks to the gathering.
    ///
    /// # Errors
    ///
    /// `since` or `until` is not a time.
    pub fn plan(&self, clock: &Clock) -> Result<(Reader, Gathering)> {
        Ok((self.reader(clock)?, Gathering::new(self.last.unwrap_or(usize::MAX))))
    }

    /// The reader of the events that pass every filter but `last`.
    ///
    /// # Errors
    ///
    /// `since` or `until` is not a time.
    pub fn reader(&self, clock: &Clock) -> Result<Reader> {
        Ok(Reader {
            policy: Some(Policy::GENERAL),
            window: Window::new(&self.since, &self.until, clock)?,
            types: self.types.clone(),
            sources: self.sources.clone(),
            prefilter: self.sources.as_deref().filter(|_| self.run_id.is_none()).and_then(Prefilter::new),
            run_id: self.run_id.clone(),
            projection: self.fields.as_deref().map(Projection::new),
        })
    }
}

/// Collects the last events of a log from its blocks, last block first.
#[derive(Debug)]
pub struct Gathering {
    limit: usize,
    newest_first: Vec<Event>,
    skipped: Skipped,
}

impl Gathering {
    /// Collects at most `limit` events.
    pub fn new(limit: usize) -> Self {
        Self { limit, newest_first: Vec::new(), skipped: Skipped::default() }
    }

    /// Takes the block before those taken so far.
    pub fn take(&mut self, mut block: Block, place: Place) -> Flow {
        let mut read_from = usize::MAX;
        while self.newest_first.len() < self.limit
            && let Some((mark, event)) = block.lines.pop()
        {
            self.newest_first.extend(event);
            read_from = mark.start as usize;
        }
        if self.newest_first.len() < self.limit {
            self.skipped.push_front(&block.faults, 0, place);
            return Flow::Continue(());
        }
        self.skipped.push_front(&block.faults, read_from, place);
        Flow::Break(())
    }

    /// The events, oldest first, and the faults among them.
    pub fn finish(mut self) -> (Vec<Event>, Skipped) {
        self.newest_first.reverse();
        (self.newest_first, self.skipped)
    }
}
