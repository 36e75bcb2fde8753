//! Times and days as the user's zone has them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use runcore_host::{Clock, Moment, Present};

use crate::args::WindowFlags;
use crate::exit::Result;

/// A stray date in 1970 must not add 20,000 empty days to a table.
const LONGEST_FILLED_GAP: usize = 366;

/// The present, and the zone in which times are shown.
pub struct Calendar {
    clock: Clock,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(zone: Option<&str>) -> Result<Self> {
        let clock = Present::system().clock(zone)?;
        Ok(Self { zone: clock.zone.clone().into(), clock })
    }

    /// A time of the user's in epoch milliseconds. An error names the option.
    pub fn resolve(&self, option: &str, time: &Moment) -> Result<f64> {
        Ok(time.resolve(option, &self.clock)?)
    }

    /// The local time at these epoch milliseconds.
    pub fn local(&self, ms: f64) -> Option<DateTime> {
        timestamp(ms).map(|instant| self.zone.to_datetime(instant))
    }

    /// The same as RFC 3339 text, with its offset.
    pub fn exact(&self, ms: f64) -> Option<String> {
        timestamp(ms).map(|instant| instant.display_with_offset(self.zone.to_offset(instant)).to_string())
    }

    /// The days of a window in order: those that are `known`, and those between them and the window's ends.
    pub fn days(&self, window: &WindowFlags, known: impl IntoIterator<Item = Date>) -> Result<Vec<Date>> {
        let since = window.since.as_ref().map(|since| self.resolve("--since", since)).transpose()?;
        let until = window.until.as_ref().map(|until| self.resolve("--until", until)).transpose()?;
        let mut marks = Vec::from_iter(known);
        let last_moment = until.map_or(self.clock.now, |until| self.clock.now.min(until - 1.0));
        if window.is_bounded() && since.is_none_or(|since| since <= last_moment) {
            let ends = since.into_iter().chain([last_moment]);
            marks.extend(ends.filter_map(|end| self.local(end)).map(|end| end.date()));
        }
        marks.sort_unstable();
        marks.dedup();

        let mut days: Vec<Date> = Vec::new();
        for mark in marks {
            let after_last = days.last().into_iter().flat_map(|last| last.series(1.day()).skip(1));
            let gap: Vec<Date> = after_last.take_while(|day| *day < mark).take(LONGEST_FILLED_GAP + 1).collect();
            if gap.len() <= LONGEST_FILLED_GAP {
                days.extend(gap);
            }
            days.push(mark);
        }
        Ok(days)
    }
}

fn timestamp(ms: f64) -> Option<Timestamp> {
    Timestamp::from_millisecond(ms as i64).ok().filter(|_| ms.is_finite())
}
