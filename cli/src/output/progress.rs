//! A line on standard error that shows how far a long job has come.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crate::text;

const REDRAW_PAUSE: Duration = Duration::from_millis(100);
const BAR_CELLS: usize = 20;
const ERASE_LINE: &str = "\r\x1b[K";

/// It is drawn only on a terminal, and erased when it is dropped.
pub struct ProgressBar {
    activity: &'static str,
    is_visible: bool,
    drawn_at: Option<Instant>,
}

impl ProgressBar {
    pub fn new(activity: &'static str) -> Self {
        Self { activity, is_visible: super::takes_escapes(&io::stderr()), drawn_at: None }
    }

    pub fn update(&mut self, done_bytes: u64, total_bytes: u64) {
        if !self.is_visible || self.drawn_at.is_some_and(|time| time.elapsed() < REDRAW_PAUSE) {
            return;
        }
        self.drawn_at = Some(Instant::now());
        let share = (done_bytes as f64 / total_bytes.max(1) as f64).min(1.0);
        let bar = text::bar(share, BAR_CELLS);
        let line = format!("{} {bar} {:.0}% of {}", self.activity, share * 100.0, text::bytes(total_bytes));
        // A line that wraps cannot be erased.
        let columns = terminal_size::terminal_size_of(io::stderr()).map_or(usize::MAX, |(width, _)| width.0.into());
        let _ = write!(io::stderr(), "{ERASE_LINE}{}", text::truncate(&line, columns - 1));
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.drawn_at.is_some() {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
    }
}
