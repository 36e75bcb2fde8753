//! A Recorder's log and ledger.

use std::path::Path;
use std::sync::Arc;

use runcore::recorder::{Closing, Counters, Ending, Places, Record, Trail};
use runcore::scan::{Flow, FnReducer, Route};
use runcore::{Result, Text};

use super::Options;
use crate::backend::{Backend, Cursor, Durability, Folder, Stream, Tail};
use crate::registry::{Recovery, Row, Transaction};
use crate::scan::Driver;
use crate::{Context, EventLog, History, Ledger, now, spend};

pub(super) struct Books {
    pub log: EventLog,
    pub history: History,
    pub ledger: Ledger,
}

/// A place that cannot be read is the start, which is slow but never wrong.
fn tail_at(place: &Text) -> Tail {
    place.to_str().parse::<Cursor>().unwrap_or_default().into()
}

/// The recovery for a registry that has no Recorder of its own, in a folder where somebody's may have died.
/// Only under its usual name is an index known to go with the log beside it.
pub(crate) fn recovery_beside(index: &Path, context: &Context) -> Option<Recovery> {
    let home = index.parent().filter(|_| index.ends_with(runcore::INDEX_FILE))?;
    let (home, context) = (home.to_owned(), context.clone());
    Some(Arc::new(move |all, row| Books::new(&home, Options::default(), &context)?.recover(all, row)))
}

impl Books {
    pub fn new(home: &Path, Options { prices, price_list, rotate, .. }: Options, context: &Context) -> Result<Self> {
        let backend = Folder::new(home, rotate, context)?;
        let log = Stream::new(backend.log(), Driver::new(context.clone()));
        let ledger = Stream::new(backend.ledger(), Driver::new(context.clone()));
        let history = History::on(log.clone());
        let ledger = Ledger::on(ledger, Some(history.clone()), spend::Options { prices, price_list })?;
        Ok(Self { log: EventLog::on(log), history, ledger })
    }

    /// Makes the files that are missing, so that readers can tell a new Recorder from a wrong path.
    pub fn create(&self) -> Result<()> {
        if self.log.log.lines.newest()?.is_none() {
            self.log_durably(&[])?;
        }
        if self.ledger.ledger.lines.newest()?.is_none() {
            self.ledger.ledger.lines.sync()?;
        }
        Ok(())
    }

    /// Ends a dead owner's run as the log says.
    pub fn recover(&self, all: &mut Transaction, row: &Row) -> Result<()> {
        let Some(record) = Record::of(row) else { return Ok(()) };
        let closing = self.close(&record, None, self.trail(&record)?)?;
        all.settle(&record.id, &closing.outcome, closing.ended_at).map(drop)
    }

    pub fn places(&self) -> Result<Places> {
        let end = |stream: &Stream| stream.end().map(|cursor| cursor.to_string().into());
        Ok(Places { log: end(&self.log.log)?, ledger: end(&self.ledger.ledger)? })
    }

    pub fn counters(&self) -> Result<Counters> {
        let log = &self.log.log;
        let mut counters = Counters::default();
        for segment in log.newest_first(log.lines.newest()?.as_ref()) {
            log.driver.for_each_block(&segment?, Counters::in_log, |more, _| counters.merge(more))?;
        }
        Ok(counters)
    }

    /// Appends lines, if there are any, and syncs the log in any case.
    pub fn log_durably(&self, lines: &[u8]) -> Result<()> {
        if lines.is_empty() {
            self.log.log.lines.sync()
        } else {
            self.log.log.lines.append(lines, Durability::PowerLoss)
        }
    }

    /// What the log holds of a run.
    pub fn trail(&self, run: &Record) -> Result<Trail> {
        let mut trail = Trail::default();
        let mut reducer = FnReducer::new(Trail::reader(), Route::Forwards, |block, _| {
            trail.take(run, Arc::unwrap_or_clone(block));
            Flow::Continue(())
        });
        self.log.log.drive_after(&mut tail_at(&run.places.log), &mut reducer)?;
        Ok(trail)
    }

    /// Makes a run's spend durable, and then its end. What is left is to settle its row.
    pub fn close(&self, run: &Record, ending: Option<&Ending>, trail: Trail) -> Result<Closing> {
        let start = run.places.ledger.to_str().parse::<Cursor>().unwrap_or_default();
        let spent = self.ledger.run_totals(std::slice::from_ref(&run.id), Some(&start))?[0].sums;
        if spent.calls > 0 {
            self.ledger.ledger.lines.sync()?;
        }
        let closing = run.close(ending, &trail, &spent, now())?;
        self.log_durably(&closing.lines).map(|()| closing)
    }
}
