//! Times, which are epoch milliseconds in a double, as in JavaScript.

mod duration;
mod iso;
mod moment;
mod zone;

pub(crate) use duration::UNITS;
pub use duration::{parse_duration, parse_span};
pub use iso::to_iso;
pub(crate) use iso::{Iso, stored_time};
pub(crate) use moment::Window;
pub use moment::{Clock, Moment};
pub use zone::Zone;
pub(crate) use zone::{Calendar, Date, day_key, month_key};

pub(crate) const SECOND: f64 = 1000.0;
pub(crate) const MINUTE: f64 = 60.0 * SECOND;
pub(crate) const HOUR: f64 = 60.0 * MINUTE;
pub(crate) const DAY: f64 = 24.0 * HOUR;

/// Whether a time is in the 15 weeks of 1970 where epoch seconds from 2001 to 2286 land when taken for milliseconds.
#[inline]
fn looks_like_seconds(ms: f64) -> bool {
    (1e9..1e10).contains(&ms)
}

/// Whether a JavaScript `Date` can hold this time.
#[inline]
pub(crate) fn is_valid(ms: f64) -> bool {
    ms.abs() <= 8.64e15
}
