//! tumwater's files. Its readers never fail: a file that cannot be read has no events.

use std::path::Path;
use std::sync::Arc;

use runcore::dialect::tumwater::{
    self as rules, Command, DayWindow, LiveTable, Output, RowSearch, TablePart, WindowEvents,
};
use runcore::event::legacy::Edits;
use runcore::event::{Event, Flow, Gathering, Reader};
use runcore::history::{Found, Search};
use runcore::scan::{FnReducer, Reducer, Route};
use runcore::time::Clock;
use runcore::{ErrorCode, Result};

use super::is_absence;
use crate::History;
use crate::backend::folder::{AppendPolicy, Appender, Archives, FileLines, LineFile, Rotation, Shift, open_segment};
use crate::backend::{Durability, Segment, Stream, Tail};
use crate::scan::{Driver, in_batches};

/// How many rows are put into words as one piece of work. Their text stays within the processor's cache.
pub const ROWS_AT_ONCE: usize = 2048;

/// tumwater's own readers look only at `.1` to `.5`, and it ignores a rotation that fails.
const APPENDING: AppendPolicy =
    AppendPolicy { creates_folder: true, shift: Shift::AllKept, syncs_archives: false, reports_failed_rotation: false };

/// Text for standard output, in pieces.
pub type Printed = Box<dyn Iterator<Item = Vec<u8>>>;

/// The logs of any number of projects, with one cache.
#[derive(Default)]
pub struct Logs {
    driver: Driver,
}

/// The live file, if it is there, and the archives before it.
fn generations(file: &LineFile) -> (Option<Result<Segment>>, impl Iterator<Item = Result<Segment>>) {
    let live = file.open_live().transpose().filter(|live| !live.as_ref().is_err_and(is_absence));
    let id = live.as_ref().and_then(|live| live.as_ref().ok()).map(|live| live.id);
    (live, file.before(id))
}

impl Logs {
    fn file(&self, root: &Path) -> LineFile {
        LineFile {
            context: self.driver.context.clone(),
            path: rules::log_path(root),
            archives: Archives::UpTo(rules::ARCHIVES),
        }
    }

    /// Appends an event, and gives the edits that brought it up to date.
    pub fn append(&self, root: &Path, event: Vec<u8>) -> Result<Edits> {
        let (line, edits) = rules::event_line(event)?;
        let rotation = Rotation { bytes: rules::ROTATE_BYTES, keep: Some(rules::ARCHIVES) };
        Appender::new(self.file(root), Some(rotation), APPENDING).append(&line, Durability::Crash).map(|()| edits)
    }

    /// The last events of the live file's whole lines, and the offset at which those end.
    pub fn tail(&self, root: &Path, limit: f64) -> (Vec<Event>, u64) {
        let (limit, reader) = (rules::count(limit), Reader::new(rules::POLICY));
        let mut gathering = Gathering::new(limit);
        let mut read = || {
            let live = self.file(root).open_live().ok()?.filter(|_| limit > 0)?;
            let end = live.line_end().ok()??;
            let mut reducer = FnReducer::new(reader.clone(), Route::Recent, |block, place| {
                gathering.take(Arc::unwrap_or_clone(block), place)
            });
            self.driver.drive([Ok(live.part(live.start..end))], &mut reducer).ok().map(|()| end)
        };
        let end = read().unwrap_or(0);
        (gathering.finish().0, end)
    }

    /// The events of a window, and the offset at which those of the live file end.
    pub fn window(&self, root: &Path, window: DayWindow) -> (WindowEvents, u64) {
        let (file, reader) = (self.file(root), Reader::new(rules::POLICY));
        let (mut events, mut live_end) = (WindowEvents::new(window), 0);
        let (live, archives) = generations(&file);
        for (segment, is_live) in
            live.map(|live| (live, true)).into_iter().chain(archives.map(|archive| (archive, false)))
        {
            let end = segment.and_then(|segment| {
                let mut end = segment.line_end()?.unwrap_or(0);
                let line_end = end;
                let mut reducer = FnReducer::new(reader.clone(), Route::Backwards, |block, place| {
                    end = end.max(block.event_ends().last().map_or(0, |at| place.offset + at as u64));
                    events.take(Arc::unwrap_or_clone(block), line_end.saturating_sub(place.offset))
                });
                self.driver.drive([Ok(segment)], &mut reducer)?;
                Ok(end)
            });
            live_end = if is_live { *end.as_ref().unwrap_or(&0) } else { live_end };
            if events.end_file(end.is_ok()).is_break() {
                break;
            }
        }
        (events, live_end)
    }

    /// The runs that a search finds, and whether the log reaches back to the start of its window.
    pub fn rows(&self, root: &Path, search: RowSearch) -> (Found, bool) {
        let file = self.file(root);
        let (live, archives) = generations(&file);
        let live = live.map(|live| if search.takes_unterminated_line() { live } else { live?.whole_lines() });
        self.rows_in(live.into_iter().chain(archives), search)
    }

    fn rows_in(&self, segments: impl Iterator<Item = Result<Segment>>, mut search: RowSearch) -> (Found, bool) {
        for segment in segments.flatten() {
            search.search.expect(segment.end);
            let mut flow = Flow::Continue(());
            let mut reducer = FnReducer::new(search.search.reader(), search.search.route(), |evidence, _| {
                flow = search.take(&evidence);
                flow
            });
            let _ = self.driver.drive([Ok(segment)], &mut reducer);
            if flow.is_break() || search.end_file().is_break() {
                break;
            }
        }
        search.finish()
    }

    /// The text of a project's settings.
    pub fn config(&self, root: &Path) -> Option<Vec<u8>> {
        let config = open_segment(&*self.driver.context.disk, &rules::config_path(root)).ok()??;
        let mut text = vec![0; (config.end - config.start).min(runcore::json::MAX_LINE_BYTES as u64) as usize];
        config.read(&mut text, config.start).ok().map(|()| text)
    }

    /// What `tumwater history` prints at once, and the means to go on if it follows. It fails only for a log in
    /// UTF-16, which would otherwise pass for one with no runs.
    pub fn command(&self, root: &Path, command: Command, clock: &Clock) -> Result<(Printed, Option<Following>)> {
        let file = self.file(root);
        let live = match file.open_live() {
            Err(error) if error.code() == ErrorCode::Encoding => return Err(error),
            live => live.ok().flatten(),
        };
        if !command.follow {
            let (found, covered) = self.rows(root, command.search(clock));
            let (Output { table, text }, mut parts) = (command.output(found, covered), Vec::new());
            if let Some(found) = &table {
                let _ = in_batches(
                    found.len(),
                    ROWS_AT_ONCE,
                    |runs| TablePart::new(found, runs),
                    |part| {
                        parts.push(part);
                        Flow::Continue(())
                    },
                );
            }
            return Ok((Box::new(TablePart::join(parts).chain([text])), None));
        }
        let live = live.and_then(|live| live.whole_lines().ok()).or_else(|| file.before(None).next()?.ok());
        let log = Stream::new(Arc::new(FileLines::new(file, None, APPENDING)), self.driver.clone());
        let tail = log.cursor_after(live.as_ref()).unwrap_or_default().into();
        let (found, _) = self.rows_in(log.newest_first(live.as_ref()), command.search(clock));
        let history = History { log };
        let (filters, mut table) = (command.search(clock).search, LiveTable::new(command));
        Ok((Box::new([table.lines(found)].into_iter()), Some(Following { history, filters, table, tail })))
    }
}

/// A `tumwater history -f` under way.
pub struct Following {
    history: History,
    filters: Search,
    table: LiveTable,
    tail: Tail,
}

impl Following {
    /// The lines for the runs that have ended since the last call. What cannot be read now is tried again then.
    pub fn poll(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        loop {
            let (mut tail, mut runs) = (self.tail, Vec::new());
            let Ok(ended) = self.history.ended_since(&mut tail, &self.filters, |found| runs.push(found)) else {
                return text;
            };
            self.tail = tail;
            text.extend(runs.into_iter().flat_map(|found| self.table.lines(found)));
            if !ended.more {
                return text;
            }
        }
    }
}
