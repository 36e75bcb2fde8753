use std::time::{SystemTime, UNIX_EPOCH};

use jiff::tz::{self, TimeZone};
use runcore::time::{Clock, Zone};
use runcore::{Error, Result, text};

/// The time, in whole epoch milliseconds.
pub fn now() -> f64 {
    epoch_ms(SystemTime::now()).floor()
}

pub(crate) fn epoch_ms(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).map_or(0.0, |since| since.as_nanos() as f64 / 1e6)
}

/// The zone with this IANA name.
///
/// # Errors
///
/// No zone has that name. The message suggests the nearest.
pub fn zone(name: &str) -> Result<Zone> {
    TimeZone::get(name).map(Zone::from).map_err(|_| {
        let known: Vec<String> = tz::db().available().map(|name| name.to_string()).collect();
        let advice = match text::nearest(name, &known) {
            Some(nearest) => format!("did you mean {nearest}?"),
            None => "use an IANA name such as UTC, Europe/Berlin or America/New_York".into(),
        };
        Error::invalid(format!("timeZone: unknown time zone {name:?}; {advice}"))
    })
}

/// The time and the `TZ` variable, as a query's caller sees them.
#[derive(Clone, Debug)]
pub struct Present {
    /// The time, in epoch milliseconds.
    pub now: f64,
    /// The value of `TZ`. Without one the system's zone is used, and UTC if it means nothing.
    pub tz: Option<String>,
}

impl Present {
    /// By the system's clock and this process's environment.
    pub fn system() -> Self {
        Self { now: now(), tz: std::env::var("TZ").ok() }
    }

    /// The clock in the local zone.
    pub fn local(&self) -> Clock {
        let zone = TimeZone::try_system_with_tz_env(self.tz.as_deref().map(str::as_bytes));
        Clock { now: self.now, zone: zone.map_or(Zone::UTC, Zone::from) }
    }

    /// The clock in a named zone, or else in the local one.
    ///
    /// # Errors
    ///
    /// No zone has that name.
    pub fn clock(&self, time_zone: Option<&str>) -> Result<Clock> {
        let Some(name) = time_zone else { return Ok(self.local()) };
        Ok(Clock { now: self.now, zone: zone(name)? })
    }
}
