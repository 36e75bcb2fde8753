use std::time::Duration;

use super::{DAY, HOUR, MINUTE, SECOND};

/// The units of a duration, in the order they must come.
pub(crate) const UNITS: [(u8, f64); 4] = [(b'd', DAY), (b'h', HOUR), (b'm', MINUTE), (b's', SECOND)];

/// The milliseconds in a duration such as `45s` or `1h30m`, if each of its counts is at least `least`.
///
/// ```
/// use runcore::time::parse_duration;
///
/// assert_eq!(parse_duration(b"1h30m", 0.0), Some(5_400_000.0));
/// assert_eq!(parse_duration(b"30m1h", 0.0), None);
/// ```
pub fn parse_duration(text: &[u8], least: f64) -> Option<f64> {
    let mut units = UNITS.iter();
    let mut total = None;
    for part in text.split_inclusive(|byte| !byte.is_ascii_digit()) {
        let (letter, digits) = part.split_last()?;
        let (_, size) = units.find(|(unit, _)| unit == letter)?;
        let count = fast_float2::parse::<f64, _>(digits).ok().filter(|&count| count >= least)?;
        total = Some(total.unwrap_or(0.0) + count * size);
    }
    total
}

/// A span as people write it: `500ms`, `45s` or `1h30m`.
///
/// ```
/// use std::time::Duration;
///
/// assert_eq!(runcore::time::parse_span("500ms"), Some(Duration::from_millis(500)));
/// ```
pub fn parse_span(text: &str) -> Option<Duration> {
    let ms = match text.strip_suffix("ms") {
        Some(digits) => digits.parse().ok()?,
        None => parse_duration(text.as_bytes(), 0.0)? as u64,
    };
    Some(Duration::from_millis(ms))
}
