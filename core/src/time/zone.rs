//! Local days and times, over the whole range of a JavaScript `Date`.

use std::ops::{Range, RangeInclusive};

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone, TimeZoneTransition};
use jiff::{SignedDuration, Timestamp};

use super::{DAY, is_valid};
use crate::Text;
use crate::json::push_number;

/// The calendar repeats after 400 years. That brings a `Date`'s 275,000 years within jiff's 9,999.
const CYCLE_DAYS: i64 = 146_097;
const CYCLE_YEARS: i64 = 400;
const CYCLES_IN_RANGE: i64 = 18;
const DAY_SECONDS: i64 = 86_400;

/// A time in jiff's range that is at the same place in the calendar, and how many cycles away it is.
fn in_range(seconds: i64) -> (Timestamp, i64) {
    let cycles = seconds / (CYCLE_DAYS * DAY_SECONDS);
    let moved = cycles - cycles.clamp(-CYCLES_IN_RANGE, CYCLES_IN_RANGE);
    let near = Timestamp::from_second(seconds - moved * CYCLE_DAYS * DAY_SECONDS);
    (near.expect("19 cycles from 1970 are within jiff's range"), moved)
}

fn utc_civil(seconds: i64) -> (DateTime, i64) {
    let (near, cycles) = in_range(seconds);
    (Offset::UTC.to_datetime(near), cycles)
}

/// A day of the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Date {
    pub year: i32,
    pub month: i8,
    pub day: i8,
}

impl Date {
    pub(crate) fn from_days(days: i64) -> Self {
        let (civil, cycles) = utc_civil(days * DAY_SECONDS);
        Self { year: i32::from(civil.year()) + (cycles * CYCLE_YEARS) as i32, month: civil.month(), day: civil.day() }
    }

    /// The days since 1970. A day past the end of its month runs into the next, as in JavaScript.
    #[inline]
    pub(crate) fn days(self) -> i64 {
        const MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;
        // In a year that starts in March the leap day comes last, and every five months have 153 days.
        let year = i64::from(self.year) - i64::from(self.month < 3);
        let months_since_march = i64::from(self.month + 9) % 12;
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        let day_of_year = (153 * months_since_march + 2) / 5 + i64::from(self.day) - 1;
        365 * year + leap_days + day_of_year - MARCH_OF_YEAR_0_TO_1970
    }

    fn push_month_and_day(self, out: &mut Vec<u8>) {
        for number in [self.month, self.day] {
            out.push(b'-');
            out.extend(two_digits(number.into()));
        }
    }

    /// Appends `YYYY-MM-DD`.
    pub(crate) fn push_iso(self, out: &mut Vec<u8>) {
        match i64::from(self.year) {
            year @ 0..=9999 => out.extend([two_digits(year / 100), two_digits(year % 100)].as_flattened()),
            year => out.extend(format!("{year:+07}").bytes()),
        }
        self.push_month_and_day(out);
    }
}

/// A day, counted from 1970, as `YYYY-MM-DD`.
pub(crate) fn day_key(days: i64) -> Text {
    let mut key = Vec::new();
    Date::from_days(days).push_iso(&mut key);
    Text::from_wtf8(&key)
}

/// The month of such a day, as `YYYY-MM`.
pub(crate) fn month_key(days: i64) -> Text {
    let date = day_key(days);
    Text::from_wtf8(&date[..date.len() - "-DD".len()])
}

pub(super) fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

/// Appends `HH:MM:SS`.
pub(super) fn push_time_of_day(out: &mut Vec<u8>, seconds: i64) {
    let [[h1, h2], [m1, m2], [s1, s2]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend([h1, h2, b':', m1, m2, b':', s1, s2]);
}

/// A time zone. `runcore-host` finds one by name.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl From<TimeZone> for Zone {
    fn from(zone: TimeZone) -> Self {
        Self(zone)
    }
}

impl From<Zone> for TimeZone {
    fn from(zone: Zone) -> Self {
        zone.0
    }
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(TimeZone::UTC);

    /// The IANA name, or `local` for a zone that has none.
    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("local")
    }

    /// The instant at which local clocks show this time: the first if they do so twice, the one after if never.
    pub(crate) fn instant(&self, shown_ms: f64) -> f64 {
        let (civil, _) = utc_civil((shown_ms as i64).div_euclid(1000));
        let offset = self.0.to_timestamp(civil).map(|instant| civil.duration_since(Offset::UTC.to_datetime(instant)));
        shown_ms - offset.unwrap_or(SignedDuration::ZERO).as_millis_f64()
    }

    /// The start of the local day that a time falls on. Not a number if the time is not valid.
    pub(crate) fn day_start(&self, ms: f64) -> f64 {
        Calendar::new(self).day(ms).map_or(f64::NAN, |day| self.instant(day as f64 * DAY))
    }
}

/// Turns many nearby times into local ones, by remembering the last offset and the last day.
pub(crate) struct Calendar<'a> {
    zone: &'a Zone,
    offset: i64,
    /// The epoch seconds for which the zone has that offset.
    offset_holds: Range<i64>,
    last_day: i64,
    last_date: Date,
}

impl<'a> Calendar<'a> {
    pub(crate) fn new(zone: &'a Zone) -> Self {
        Self { zone, offset: 0, offset_holds: 0..0, last_day: 0, last_date: Date { year: 1970, month: 1, day: 1 } }
    }

    #[inline]
    fn local_seconds(&mut self, ms: f64) -> Option<i64> {
        let seconds = is_valid(ms).then_some(ms as i64)?.div_euclid(1000);
        if !self.offset_holds.contains(&seconds) {
            let zone = &self.zone.0;
            let (near, _) = in_range(seconds);
            let seconds_until = |change: TimeZoneTransition| change.timestamp().as_second() - near.as_second();
            let since = zone.preceding(near + SignedDuration::from_secs(1)).next().map_or(i64::MIN, seconds_until);
            let until = zone.following(near).next().map_or(i64::MAX, seconds_until);
            self.offset = zone.to_offset(near).seconds().into();
            self.offset_holds = seconds.saturating_add(since)..seconds.saturating_add(until);
        }
        Some(seconds + self.offset)
    }

    /// The local day of a valid time, counted from 1970.
    #[inline]
    pub(crate) fn day(&mut self, ms: f64) -> Option<i64> {
        self.local_seconds(ms).map(|seconds| seconds.div_euclid(DAY_SECONDS))
    }

    /// The local days from one valid time to a later one, unless the clocks are changed in between.
    pub(crate) fn days_between(&mut self, first: f64, last: f64) -> Option<RangeInclusive<i64>> {
        let first_day = self.day(first)?;
        let offset_held = self.offset_holds.clone();
        let last_day = self.day(last)?;
        (self.offset_holds == offset_held).then_some(first_day..=last_day)
    }

    /// Appends local `YYYY-MM-DD HH:MM:SS`, or a dash if the time is not valid.
    pub(crate) fn push_time(&mut self, out: &mut Vec<u8>, ms: f64) {
        let Some(seconds) = self.local_seconds(ms) else { return out.extend_from_slice("—".as_bytes()) };
        let day = seconds.div_euclid(DAY_SECONDS);
        if self.last_day != day {
            self.last_day = day;
            self.last_date = Date::from_days(day);
        }
        push_number(out, self.last_date.year.into());
        self.last_date.push_month_and_day(out);
        out.push(b' ');
        push_time_of_day(out, seconds.rem_euclid(DAY_SECONDS));
    }
}
