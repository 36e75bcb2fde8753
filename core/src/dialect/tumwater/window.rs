//! tumwater reads a time window from the start of a local day, and one file at a time.

use crate::event::{Block, Event, Flow, Mark, OlderStretch};
use crate::history::Evidence;
use crate::json::Reason;
use crate::time::{self, Clock, Iso, Zone};

/// Decides, line by line and backwards, what lies in a window and where reading may stop.
#[derive(Clone, Copy, Debug)]
pub struct DayWindow {
    day_start: f64,
    /// Lines of the day that are older than this are passed over.
    from: f64,
    stretch: OlderStretch,
    /// Whether the earliest dated line so far is older than the day.
    covers: bool,
    earliest_inside: Option<f64>,
}

impl DayWindow {
    /// The window from the start of a local day, given as `YYYY-MM-DD`.
    pub fn from_day(day: &[u8], zone: &Zone) -> Self {
        let start = Iso::parse(&[day, b"T00:00:00"].concat()).map(|midnight| midnight.as_javascript_reads_it(zone));
        Self::new(start.unwrap_or(f64::NAN), f64::NEG_INFINITY)
    }

    /// The window from a time on.
    pub(super) fn from_time(from: f64, zone: &Zone) -> Self {
        Self::new(zone.day_start(from), from)
    }

    /// The window of the last `ms`, and the time at which it starts.
    pub fn of_last(ms: f64, clock: &Clock) -> (Self, f64) {
        let cutoff = clock.now - ms;
        (Self::from_time(cutoff, &clock.zone), cutoff)
    }

    /// A window that reads every file whole and keeps no event, for the [`LogState`] alone.
    pub fn for_state() -> Self {
        Self::new(f64::NEG_INFINITY, f64::INFINITY)
    }

    fn new(day_start: f64, from: f64) -> Self {
        Self { day_start, from, stretch: OlderStretch::default(), covers: false, earliest_inside: None }
    }

    /// Takes the line before those taken so far, and says whether to go on.
    #[inline]
    pub(super) fn pass(&mut self, line: Mark) -> Flow {
        if !line.ts.is_nan() {
            self.covers = line.ts < self.day_start;
            if !self.covers {
                self.earliest_inside = Some(line.ts);
            }
        }
        if self.stretch.extend(line, self.day_start) { Flow::Break(()) } else { Flow::Continue(()) }
    }

    /// The same for all lines of a chunk. Gives the one at which to stop, if any.
    pub(super) fn pass_chunk(&mut self, evidence: &Evidence) -> Option<usize> {
        let mut lines = &evidence.lines[..];
        if !evidence.may_have_older(self.day_start)
            && let Some(first_dated) = lines.iter().position(|line| !line.ts.is_nan())
        {
            // With no older line in the chunk, only its first dated line and those before it can change the state.
            lines = &lines[..=first_dated];
        }
        lines.iter().rposition(|&line| self.pass(line).is_break())
    }

    #[inline]
    pub(super) fn contains(&self, ts: f64) -> bool {
        let is_before_day = ts < self.day_start;
        time::is_valid(ts) && ts >= self.from && !is_before_day
    }

    /// Whether the file read last begins before the day, so that no older one is needed.
    pub fn covers(&self) -> bool {
        self.covers
    }

    /// Whether the log reaches back to a time in the window.
    pub fn reaches(&self, cutoff: f64) -> bool {
        self.covers || self.earliest_inside.is_none_or(|earliest| earliest <= cutoff)
    }
}

/// What the files that were read are like. A later state beats an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogState {
    /// No whole line.
    Empty,
    /// An event.
    Ok,
    /// A file with lines and no event, or one that cannot be read.
    Unreadable,
}

impl LogState {
    /// tumwater's word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Ok => "ok",
            Self::Unreadable => "unreadable",
        }
    }
}

/// The events of a [`DayWindow`], collected last block first.
#[derive(Debug)]
pub struct WindowEvents {
    /// Which events are kept, and whether the files so far reach back to its start.
    pub window: DayWindow,
    /// The state of the files that have been finished.
    pub state: LogState,
    newest_first: Vec<Event>,
    /// The state of the present file so far. Within one file, an event beats damage.
    file_state: LogState,
}

impl WindowEvents {
    /// Nothing has been read yet.
    pub fn new(window: DayWindow) -> Self {
        Self { window, state: LogState::Empty, newest_first: Vec::new(), file_state: LogState::Empty }
    }

    /// Takes the block before those taken so far. `line_end` is the offset in it just past the file's last line feed.
    pub fn take(&mut self, block: Block, line_end: u64) -> Flow {
        let is_damage = |&(offset, reason): &(usize, Reason)| reason != Reason::NotATime && (offset as u64) < line_end;
        if self.file_state == LogState::Empty && block.faults.iter().any(is_damage) {
            self.file_state = LogState::Unreadable;
        }
        for (line, event) in block.lines.into_iter().rev() {
            if event.is_some() {
                self.file_state = LogState::Ok;
            }
            self.window.pass(line)?;
            self.newest_first.extend(event.filter(|_| self.window.contains(line.ts)));
        }
        Flow::Continue(())
    }

    /// Ends a file, and says whether to go on to the archive before it.
    pub fn end_file(&mut self, was_readable: bool) -> Flow {
        let state = if was_readable { self.file_state } else { LogState::Unreadable };
        self.file_state = LogState::Empty;
        self.state = self.state.max(state);
        if self.window.covers() { Flow::Break(()) } else { Flow::Continue(()) }
    }

    /// The events, oldest first.
    pub fn into_events(mut self) -> Vec<Event> {
        self.newest_first.reverse();
        self.newest_first
    }
}
