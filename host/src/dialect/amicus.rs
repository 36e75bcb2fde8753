//! amicus's files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use runcore::Result;
use runcore::dialect::amicus::{self as rules, SpendQuery};
use runcore::event::{Event, Reader};
use runcore::json::Chunk;
use runcore::scan::Flow;
use runcore::time::Zone;

use super::is_absence;
use crate::Present;
use crate::backend::folder::{AppendPolicy, Appender, Archives, FileLines, LineFile};
use crate::backend::{Durability, Segment, Tail};
use crate::scan::{Driver, in_batches};

/// The event logs and ledgers in any number of folders, with one cache.
#[derive(Default)]
pub struct Files {
    driver: Driver,
}

impl Files {
    fn file(&self, path: PathBuf) -> LineFile {
        LineFile::new(path, Archives::None, self.driver.context.clone())
    }

    fn ledger(&self, folder: &Path) -> Result<Option<Segment>> {
        let ledger = self.file(folder.join(runcore::LEDGER_FILE)).open_live();
        if ledger.as_ref().is_err_and(is_absence) { Ok(None) } else { ledger }
    }

    /// Appends an event to the log in a folder that exists.
    pub fn append_event(&self, folder: &Path, payload: &[u8], now: f64) -> Result<()> {
        let line = rules::event_line(payload, now)?;
        Appender::new(self.file(folder.join(runcore::LOG_FILE)), None, AppendPolicy::IN_EXISTING_FOLDER)
            .append(&line, Durability::Crash)
    }

    /// Appends a run to the ledger in a folder.
    pub fn append_spend(&self, folder: &Path, run: &[u8], now: f64) -> Result<()> {
        let line = rules::spend_line(run, now)?;
        Appender::new(self.file(folder.join(runcore::LEDGER_FILE)), None, AppendPolicy::GENERAL)
            .append(&line, Durability::Crash)
    }

    /// What `pack` makes of the rows of the ledger in a folder, many at a time.
    pub fn spend_rows<T: Send>(&self, folder: &Path, pack: impl Fn(&[Event]) -> T + Sync) -> Result<Vec<T>> {
        self.ledger(folder)?.map_or(Ok(Vec::new()), |ledger| objects(&self.driver, &ledger, pack))
    }

    /// The text of the spend doc.
    pub fn spend(&self, folder: &Path, query: &SpendQuery, present: &Present) -> Result<Vec<u8>> {
        let zone = if query.has_window() { present.local().zone } else { Zone::UTC };
        let mut sums = query.sums(present.now, zone);
        let Some(ledger) = self.ledger(folder)? else { return Ok(query.doc(&sums, &[])) };
        self.driver.drive([Ok(ledger.clone())], &mut sums)?;
        Ok(query.doc(&sums, &listed_rows(&ledger, sums.listed_rows())?))
    }

    /// A tail that has read nothing yet.
    pub fn tail(&self, file: PathBuf) -> EventTail {
        EventTail {
            lines: FileLines::new(self.file(file), None, AppendPolicy::GENERAL),
            driver: self.driver.uncached(),
            tail: Tail::default(),
        }
    }
}

/// The rows at these places, as the doc lists them. Rewriting them takes a tenth of a query, so it uses every core.
fn listed_rows(ledger: &Segment, places: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
    const ROWS_IN_A_BATCH: usize = 100;
    let read_row = |place: &Range<u64>| {
        let mut line = vec![0; (place.end - place.start) as usize];
        ledger.read(&mut line, place.start)?;
        Ok(SpendQuery::listed_row(&line))
    };
    let mut rows = Vec::new();
    let read_batch = |batch: Range<usize>| Vec::from_iter(places[batch].iter().map(read_row));
    let _ = in_batches(places.len(), ROWS_IN_A_BATCH, read_batch, |batch| {
        rows.extend(batch);
        Flow::Continue(())
    });
    rows.into_iter().filter_map(Result::transpose).collect()
}

/// What `pack` makes of the objects in each block of a segment.
fn objects<T: Send>(driver: &Driver, segment: &Segment, pack: impl Fn(&[Event]) -> T + Sync) -> Result<Vec<T>> {
    let reader = Reader::verbatim();
    let mut packed = Vec::new();
    let read = |chunk: Chunk| pack(&Vec::from_iter(reader.read(chunk).into_events()));
    driver.for_each_block(segment, read, |block, _| packed.push(block))?;
    Ok(packed)
}

/// Follows one file, whatever its objects are.
pub struct EventTail {
    lines: FileLines,
    driver: Driver,
    tail: Tail,
}

impl EventTail {
    /// What `pack` makes of the new events, many at a time. What cannot be read now is tried again at the next poll.
    pub fn poll<T: Send>(&mut self, pack: impl Fn(&[Event]) -> T + Sync) -> Option<Vec<T>> {
        if self.lines.file().looks_idle(&self.tail) {
            return None;
        }
        let mut tail = self.tail;
        let news = tail.advance(&self.lines, u64::MAX).ok()??;
        let packed = objects(&self.driver, &news.lines, pack).ok()?;
        self.tail = tail;
        Some(packed)
    }
}
