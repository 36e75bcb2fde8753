//! ISO times, as `Date.parse` reads them and `toISOString` writes them.

use super::{DAY, Date, HOUR, MINUTE, Zone, is_valid, looks_like_seconds, zone};
use crate::json::Field;

/// A parsed ISO time. Each holds the milliseconds since 1970 that its clock shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Iso {
    /// A time with an offset, turned into UTC.
    Instant(f64),
    /// A time with no offset.
    Local(f64),
    /// The midnight of a bare date.
    Date(f64),
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline(always)]
    fn eat<const N: usize>(&mut self, any_of: &[u8; N]) -> Option<u8> {
        let (&byte, rest) = self.0.split_first().filter(|(byte, _)| any_of.iter().any(|one| one == *byte))?;
        self.0 = rest;
        Some(byte)
    }

    #[inline(always)]
    fn number<const DIGITS: usize>(&mut self, most: i32) -> Option<i32> {
        let (digits, rest) = self.0.split_first_chunk::<DIGITS>()?;
        self.0 = rest;
        let number = digits.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit & 0x0f));
        (digits.iter().all(u8::is_ascii_digit) && number <= most).then_some(number)
    }

    fn date(&mut self) -> Option<Date> {
        let year = match self.eat(b"+-") {
            Some(b'-') => -self.number::<6>(i32::MAX).filter(|&year| year > 0)?,
            Some(_) => self.number::<6>(i32::MAX)?,
            None => self.number::<4>(i32::MAX)?,
        };
        let month = if self.eat(b"-").is_some() { self.number::<2>(12)? } else { 1 };
        let day = if self.eat(b"-").is_some() { self.number::<2>(31)? } else { 1 };
        (month > 0 && day > 0).then_some(Date { year, month: month as i8, day: day as i8 })
    }

    fn time_of_day(&mut self) -> Option<f64> {
        let hours = self.number::<2>(24)?;
        self.eat(b":")?;
        let mut ms = (hours * 60 + self.number::<2>(59)?) * 60_000;
        if self.eat(b":").is_some() {
            ms += self.number::<2>(59)? * 1000;
            if self.eat(b".").is_some() {
                ms += self.number::<1>(9)? * 100;
                let mut place = 10;
                while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
                    ms += i32::from(digit - b'0') * place;
                    place /= 10;
                    self.0 = rest;
                }
            }
        }
        Some(ms.into()).filter(|&ms| ms <= DAY)
    }

    fn offset(&mut self) -> Option<f64> {
        let sign = match self.eat(b"Zz+-")? {
            b'+' => 1.0,
            b'-' => -1.0,
            _ => return Some(0.0),
        };
        let hours = self.number::<2>(23)?;
        self.eat(b":");
        Some(sign * (f64::from(hours) * HOUR + f64::from(self.number::<2>(59)?) * MINUTE))
    }
}

impl Iso {
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(text);
        let midnight = cursor.date()?.days() as f64 * DAY;
        let time = match cursor.eat(b"Tt ").map(|_| cursor.time_of_day()) {
            None => Self::Date(midnight),
            Some(time) if cursor.0.is_empty() => Self::Local(midnight + time?),
            Some(time) => Self::Instant(midnight + time? - cursor.offset()?),
        };
        let (Self::Instant(ms) | Self::Local(ms) | Self::Date(ms)) = time;
        (cursor.0.is_empty() && is_valid(ms)).then_some(time)
    }

    /// What `Date.parse` makes of it: a bare date is in UTC, but a bare time is local.
    pub(crate) fn as_javascript_reads_it(self, zone: &Zone) -> f64 {
        match self {
            Self::Instant(ms) | Self::Date(ms) => ms,
            Self::Local(ms) => zone.instant(ms),
        }
    }
}

/// The time in a stored `ts`. One with no offset is refused, because the writer's zone is not known.
/// So is one that was meant as seconds.
#[inline(always)]
pub(crate) fn stored_time(ts: Field) -> Option<f64> {
    let of_text = |ts: Field| match Iso::parse(&ts.string()?)? {
        Iso::Instant(ms) | Iso::Date(ms) => Some(ms),
        Iso::Local(_) => None,
    };
    match ts {
        Field::Number(ms) => (is_valid(ms) && !looks_like_seconds(ms)).then_some(ms),
        _ => of_text(ts),
    }
}

/// `new Date(ms).toISOString()`, or `None` where that throws.
pub fn to_iso(ms: f64) -> Option<String> {
    let ms = is_valid(ms).then_some(ms as i64)?;
    let date = Date::from_days(ms.div_euclid(DAY as i64));
    let of_day = ms.rem_euclid(DAY as i64);
    let mut out = Vec::with_capacity(27);
    date.push_iso(&mut out);
    out.push(b'T');
    zone::push_time_of_day(&mut out, of_day / 1000);
    out.extend([b'.', b'0' + (of_day % 1000 / 100) as u8]);
    out.extend(zone::two_digits(of_day % 100));
    out.push(b'Z');
    String::from_utf8(out).ok()
}
