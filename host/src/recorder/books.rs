//! A Recorder's log and ledger.

use std::path::Path;
use std::sync::Arc;

use runcore::event::Policy;
use runcore::recorder::{Closing, Counters, Ending, MergeSearch, Places, Record, Trail};
use runcore::spend::Endings;
use runcore::{Result, Text};

use super::Options;
use crate::files::{Cursor, Origin, Tail};
use crate::registry::{Recovery, Row, Transaction};
use crate::scan::{Cache, Route, scan_all};
use crate::{Context, EventLog, History, Ledger, log, now, spend};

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
    pub fn new(home: &Path, Options { prices, rotate, .. }: Options, context: &Context) -> Result<Self> {
        let ledger = Ledger::with_context(home.join(runcore::LEDGER_FILE), spend::Options { prices }, context.clone())?;
        Ok(Self {
            log: EventLog::with_context(
                home.join(runcore::LOG_FILE),
                log::Options { rotate, ..Default::default() },
                context.clone(),
            )?,
            history: ledger.history.clone().expect("a ledger in a file has a log beside it"),
            ledger,
        })
    }

    /// Makes the files that are missing, so that readers can tell a new Recorder from a wrong path.
    pub fn create(&self) -> Result<()> {
        if self.history.origin.newest()?.is_none() {
            self.log_durably(&[])?;
        }
        if self.ledger.origin.newest()?.is_none() {
            self.ledger.writer()?.sync()?;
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
        let end =
            |origin: &Origin| origin.end_cursor(origin.newest()?.as_ref()).map(|cursor| cursor.to_string().into());
        Ok(Places { log: end(&self.history.origin)?, ledger: end(&self.ledger.origin)? })
    }

    pub fn counters(&self) -> Result<Counters> {
        let (log, mut counters) = (&self.history.origin, Counters::default());
        for segment in log.backwards_from(log.newest()?) {
            scan_all(log.context(), &segment?, Counters::in_log, |more, _| {
                counters.merge(more);
            })?;
        }
        Ok(counters)
    }

    pub fn find_merges(&self, mut search: MergeSearch) -> Result<MergeSearch> {
        let newest = self.history.origin.newest()?;
        self.history.read_back(Policy::GENERAL, Route::RECENT, newest, |evidence, _| search.take(evidence))?;
        Ok(search)
    }

    /// Appends lines, if there are any, and syncs the log in any case.
    pub fn log_durably(&self, lines: &[u8]) -> Result<()> {
        if lines.is_empty() { self.log.writer()?.sync() } else { self.log.writer()?.append(lines, true) }
    }

    /// What the log holds of a run.
    pub fn trail(&self, run: &Record) -> Result<Trail> {
        let (log, reader, mut trail) = (self.history.origin.file("end")?, Trail::reader(), Trail::default());
        let mut tail = tail_at(&run.places.log);
        while let Some(news) = tail.advance_to_end(log)? {
            scan_all(
                &log.context,
                &news.lines,
                |chunk| reader.read(chunk),
                |block, _| {
                    trail.take(run, block);
                },
            )?;
            if !news.more {
                break;
            }
        }
        Ok(trail)
    }

    /// Makes a run's spend durable, and then its end. What is left is to settle its row.
    pub fn close(&self, run: &Record, ending: Option<&Ending>, trail: Trail) -> Result<Closing> {
        let (ledger, mut spent) = (self.ledger.origin.file("end")?, run.summing());
        if let Some(news) = tail_at(&run.places.ledger).advance_to_end(ledger)?.filter(|news| !news.lines.is_empty()) {
            self.ledger.writer()?.sync()?;
            let uncached = Context { cache_bytes: 0, ..ledger.context.clone() };
            spend::sum(&mut spent, &news.lines, &Cache::default(), &uncached, || Ok(Endings::default()))?;
        }
        let closing = run.close(ending, &trail, &spent, now())?;
        self.log_durably(&closing.lines).map(|()| closing)
    }
}
