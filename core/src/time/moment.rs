use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer};

use super::{DAY, Date, Iso, Zone, is_valid, looks_like_seconds, parse_span};
use crate::{Error, Result};

/// The present, and the zone in which days are cut.
#[derive(Clone, Debug)]
pub struct Clock {
    /// The time now, in epoch milliseconds.
    pub now: f64,
    /// The zone.
    pub zone: Zone,
}

impl Clock {
    /// Refuses a query's `timeZone` unless it is this clock's, since this crate cannot look a zone up.
    pub(crate) fn check_zone(&self, name: Option<&str>) -> Result<()> {
        match name {
            Some(name) if !name.eq_ignore_ascii_case(self.zone.name()) => Err(Error::invalid(format!(
                "timeZone: the query names {name:?}, but its clock is in {}; give a clock in that zone",
                self.zone.name()
            ))),
            _ => Ok(()),
        }
    }
}

/// One end of a query's window.
#[derive(Clone, Debug, PartialEq)]
pub enum Moment {
    /// Epoch milliseconds.
    At(f64),
    /// `today`, a duration before now such as `7d` or `1h30m`, or an ISO date or time. One with no offset is in the
    /// query's zone.
    Written(String),
}

impl From<f64> for Moment {
    fn from(ms: f64) -> Self {
        Self::At(ms)
    }
}

impl From<&str> for Moment {
    fn from(text: &str) -> Self {
        Self::Written(text.into())
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Moment;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("epoch milliseconds or a string")
            }

            fn visit_f64<E>(self, ms: f64) -> Result<Moment, E> {
                Ok(Moment::At(ms))
            }

            fn visit_i64<E>(self, ms: i64) -> Result<Moment, E> {
                Ok(Moment::At(ms as f64))
            }

            fn visit_u64<E>(self, ms: u64) -> Result<Moment, E> {
                Ok(Moment::At(ms as f64))
            }

            fn visit_str<E>(self, text: &str) -> Result<Moment, E> {
                Ok(text.into())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl FromStr for Moment {
    type Err = Error;

    /// Checks a written time, which is still read by the clock of the query that it is given to.
    fn from_str(text: &str) -> Result<Self> {
        match Self::read(text.trim(), &Clock { now: 0.0, zone: Zone::UTC }) {
            Some(_) => Ok(text.into()),
            None => Err(Error::invalid(format!("{text:?} {NOT_A_TIME}"))),
        }
    }
}

const NOT_A_TIME: &str = "is not a time; use one like 7d, 1h30m, today or 2027-01-31";

impl Moment {
    /// The time in epoch milliseconds.
    ///
    /// # Errors
    ///
    /// If it is not a time. The message calls it `argument`.
    pub fn resolve(&self, argument: &str, clock: &Clock) -> Result<f64> {
        let (ms, given) = match self {
            Self::At(ms) if looks_like_seconds(*ms) => {
                return Err(Error::invalid(format!("{argument}: {ms} looks like seconds; use epoch milliseconds")));
            }
            Self::At(ms) => (is_valid(*ms).then_some(*ms), ms.to_string()),
            Self::Written(text) => (Self::read(text.trim(), clock), format!("{text:?}")),
        };
        ms.ok_or_else(|| Error::invalid(format!("{argument}: {given} {NOT_A_TIME}")))
    }

    fn read(text: &str, clock: &Clock) -> Option<f64> {
        if text == "today" {
            return Some(clock.zone.day_start(clock.now));
        }
        if let Some(ago) = parse_span(text) {
            return Some(clock.now - ago.as_millis() as f64);
        }
        // JavaScript would also take a bare year, or February 30th. From a person, those are slips.
        let day = text.get(..10)?;
        let Some(Iso::Date(midnight)) = Iso::parse(day.as_bytes()) else { return None };
        let day_of_month = Date::from_days((midnight / DAY) as i64).day;
        if !day.ends_with(&format!("{day_of_month:02}")) {
            return None;
        }
        Some(match Iso::parse(text.as_bytes())? {
            Iso::Instant(ms) => ms,
            Iso::Local(shown) | Iso::Date(shown) => clock.zone.instant(shown),
        })
    }
}

/// The times from `since` on, and before `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Window {
    pub since: Option<f64>,
    pub until: Option<f64>,
}

impl Window {
    pub(crate) fn new(since: &Option<Moment>, until: &Option<Moment>, clock: &Clock) -> Result<Self> {
        let resolve = |name, end: &Option<Moment>| end.as_ref().map(|end| end.resolve(name, clock)).transpose();
        Ok(Self { since: resolve("since", since)?, until: resolve("until", until)? })
    }

    pub(crate) fn is_bounded(self) -> bool {
        self != Self::default()
    }

    /// A time that is not known (NaN) is only in a window with no ends.
    #[inline]
    pub(crate) fn contains(self, ms: f64) -> bool {
        self.since.is_none_or(|since| ms >= since) && self.until.is_none_or(|until| ms < until)
    }
}
