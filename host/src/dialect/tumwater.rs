//! tumwater's files. Its readers never fail: a file that cannot be read has no events.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use runcore::dialect::tumwater::{
    self as rules, Command, DayWindow, LiveTable, Output, Refusal, RowSearch, Rows, Widths, WindowEvents,
};
use runcore::event::legacy::Edits;
use runcore::event::{Event, Gathering, Reader};
use runcore::scan::{Flow, FnReducer, Route};
use runcore::time::Clock;
use runcore::{ErrorCode, Result, Text};

use super::is_absence;
use crate::backend::folder::{AppendPolicy, Appender, Archives, FileLines, LineFile, Rotation, Shift, open_segment};
use crate::backend::{Durability, Segment, Stream};
use crate::history::NewRuns;
use crate::scan::{Driver, in_batches};

/// tumwater's own readers look only at `.1` to `.5`, and it ignores a rotation that fails.
const APPENDING: AppendPolicy =
    AppendPolicy { creates_folder: true, shift: Shift::AllKept, syncs_archives: false, reports_failed_rotation: false };

/// The logs of any number of projects, with one cache.
#[derive(Clone, Default)]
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
        LineFile::new(rules::log_path(root), Archives::UpTo(rules::ARCHIVES), self.driver.context.clone())
    }

    /// Appends an event, and gives the edits that brought it up to date.
    pub fn append(&self, root: &Path, event: Vec<u8>) -> Result<Edits> {
        let (line, edits) = rules::event_line(event)?;
        let rotation = Rotation { bytes: rules::ROTATE_BYTES, keep: Some(rules::ARCHIVES) };
        Appender::new(self.file(root), Some(rotation), APPENDING).append(&line, Durability::Crash)?;
        Ok(edits)
    }

    /// The last events of the live file's whole lines, and the offset at which those end.
    pub fn tail(&self, root: &Path, limit: f64) -> (Vec<Event>, u64) {
        let limit = rules::count(limit);
        let mut gathering = Gathering::new(limit);
        let end = if limit == 0 { None } else { self.gather_tail(root, &mut gathering) };
        let (events, _) = gathering.finish();
        (events, end.unwrap_or(0))
    }

    fn gather_tail(&self, root: &Path, gathering: &mut Gathering) -> Option<u64> {
        let live = self.file(root).open_live().ok()??;
        let end = live.line_end().ok()??;
        let mut reducer = FnReducer::new(Reader::new(rules::POLICY), Route::Recent, |block, place| {
            gathering.take(Arc::unwrap_or_clone(block), place)
        });
        self.driver.drive([Ok(live.part(live.start..end))], &mut reducer).ok()?;
        Some(end)
    }

    /// The events of a window, and the offset at which those of the live file end.
    pub fn window(&self, root: &Path, window: DayWindow) -> (WindowEvents, u64) {
        let file = self.file(root);
        let (live, archives) = generations(&file);
        let has_live = live.is_some();
        let mut events = WindowEvents::new(window);
        let mut live_end = 0;
        for (age, segment) in live.into_iter().chain(archives).enumerate() {
            let end = segment.and_then(|segment| self.gather_window(segment, &mut events)).ok();
            if has_live && age == 0 {
                live_end = end.unwrap_or(0);
            }
            if events.end_file(end.is_some()).is_break() {
                break;
            }
        }
        (events, live_end)
    }

    /// Reads one file into a window, and says where its last line feed or its last event ends, whichever is later.
    fn gather_window(&self, segment: Segment, events: &mut WindowEvents) -> Result<u64> {
        let line_end = segment.line_end()?.unwrap_or(0);
        let mut end = line_end;
        let mut reducer = FnReducer::new(Reader::new(rules::POLICY), Route::Backwards, |block, place| {
            if let Some(event_end) = block.event_ends().last() {
                end = end.max(place.offset + event_end as u64);
            }
            events.take(Arc::unwrap_or_clone(block), line_end.saturating_sub(place.offset))
        });
        self.driver.drive([Ok(segment)], &mut reducer)?;
        Ok(end)
    }

    /// The rows that a search finds.
    pub fn rows(&self, root: &Path, search: RowSearch) -> Rows {
        let file = self.file(root);
        let (live, archives) = generations(&file);
        let live = live.map(|live| if search.takes_unterminated_line() { live } else { live?.whole_lines() });
        self.rows_in(live.into_iter().chain(archives), search)
    }

    fn rows_in(&self, segments: impl Iterator<Item = Result<Segment>>, mut search: RowSearch) -> Rows {
        for segment in segments.flatten() {
            let _ = self.driver.drive([Ok(segment)], &mut search);
            if !search.wants_older_file() {
                break;
            }
        }
        search.finish()
    }

    /// The text of a project's settings.
    fn config(&self, root: &Path) -> Option<Vec<u8>> {
        let config = open_segment(&*self.driver.context.disk, &rules::config_path(root)).ok()??;
        let mut text = vec![0; (config.end - config.start).min(runcore::json::MAX_LINE_BYTES as u64) as usize];
        config.read(&mut text, config.start).ok()?;
        Some(text)
    }

    /// Reads the flags of `tumwater history`. It also refuses a log in UTF-16, which would pass for one with no runs.
    pub fn command(&self, root: &Path, arguments: &[Text], role_ids: Option<Vec<Text>>) -> Result<Command, Refusal> {
        let command = Command::parse(arguments, role_ids, || self.config(root))?;
        match self.file(root).open_live() {
            Err(error) if error.code() == ErrorCode::Encoding => Err(error.to_string().into()),
            _ => Ok(command),
        }
    }

    /// What `tumwater history -f` prints at once, and the means to go on.
    pub fn follow(&self, root: &Path, command: Command, clock: &Clock) -> (Vec<u8>, Following) {
        let file = self.file(root);
        let live = file.open_live().ok().flatten().and_then(|live| live.whole_lines().ok());
        let newest = live.or_else(|| file.before(None).next()?.ok());
        let log = Stream::new(Arc::new(FileLines::new(file, None, APPENDING)), self.driver.clone());
        let tail = log.cursor_after(newest.as_ref()).unwrap_or_default().into();
        let past = self.rows_in(log.newest_first(newest.as_ref()), command.search(clock));
        let new_runs = NewRuns { log, feed: command.search(clock).into_feed(), tail };
        let mut table = LiveTable::new(command);
        (table.lines(past), Following { new_runs, table })
    }
}

/// Gives `work` the rows a few at a time, on any thread, and `take` what that makes, in order on this one. Putting a
/// week's rows into words takes as long as finding them, and `take` is usually JavaScript, which has work of its own.
pub fn in_pieces<T: Send>(rows: &Rows, work: impl Fn(Range<usize>) -> T + Sync, take: impl FnMut(T) -> Flow) -> Flow {
    // The text of this many rows is a large object to V8, which its young collector does not copy.
    const ROWS_AT_ONCE: usize = 2048;
    in_batches(rows.count(), ROWS_AT_ONCE, work, take)
}

/// Gives a command's output to `write` in pieces, until that breaks.
pub fn print(Output { table, text }: Output, mut write: impl FnMut(Vec<u8>) -> Flow) -> Flow {
    if let Some(rows) = &table {
        let mut widths = Widths::default();
        let measure = |range| {
            let mut widths = Widths::default();
            rows.widen(range, &mut widths);
            widths
        };
        in_pieces(rows, measure, |of_piece| {
            widths = std::array::from_fn(|column| widths[column].max(of_piece[column]));
            Flow::Continue(())
        })?;
        in_pieces(rows, |range| rows.lines(range, &widths), &mut write)?;
    }
    write(text)
}

/// A `tumwater history -f` under way.
pub struct Following {
    new_runs: NewRuns,
    table: LiveTable,
}

impl Following {
    /// The lines for the runs that have ended since the last call. What cannot be read now is tried again then.
    pub fn poll(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        while let Ok((runs, ended)) = self.new_runs.poll() {
            for found in runs {
                text.extend(self.table.lines(found.into()));
            }
            if !ended.more {
                break;
            }
        }
        text
    }
}
