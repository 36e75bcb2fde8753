//! The grammar. Each function takes the position where a token starts and gives the one just past it, or `None`.

use smallvec::SmallVec;
use wide::{i8x32, u8x32};

use super::Field;

/// Whether a line feed is white space or the end of the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Line,
    Document,
}

/// How many bytes are looked at in one step.
pub(super) const WINDOW: usize = 32;

/// What `look` makes of the first bytes. Past the end they are NULs, which no token may contain.
/// Only the result leaves the two branches, so that the bytes can stay in registers.
#[inline(always)]
fn peek<const N: usize, T>(bytes: &[u8], look: impl FnOnce([u8; N]) -> T) -> T {
    #[cold]
    #[inline(never)]
    fn near_end<const N: usize, T>(bytes: &[u8], look: impl FnOnce([u8; N]) -> T) -> T {
        let mut window = [0; N];
        window[..bytes.len()].copy_from_slice(bytes);
        look(window)
    }
    match bytes.first_chunk() {
        Some(&window) => look(window),
        None => near_end(bytes, look),
    }
}

#[inline(always)]
pub(super) fn space(bytes: &[u8], mut at: usize, extent: Extent) -> usize {
    while let Some(&byte) = bytes.get(at)
        && byte <= b' '
        && (matches!(byte, b' ' | b'\t' | b'\r') || (byte == b'\n' && extent == Extent::Document))
    {
        at += 1;
    }
    at
}

#[inline(always)]
fn equal(window: u8x32, byte: u8) -> u8x32 {
    window.simd_eq(u8x32::splat(byte))
}

#[inline(always)]
fn controls(window: u8x32) -> u8x32 {
    window.min(u8x32::splat(0x1f)).simd_eq(window)
}

/// The bits up to and including the lowest that is set, or all of them.
#[inline(always)]
fn through_first(bits: u32) -> u32 {
    bits ^ bits.wrapping_sub(1)
}

/// A string that the bytes start with, from its opening quote. `keep` gets its value.
#[inline(always)]
pub(super) fn string<'a>(bytes: &'a [u8], keep: impl FnOnce(Field<'a>)) -> Option<usize> {
    let mut rest = bytes.get(1..)?;
    let inside = rest;
    let plain = loop {
        let stops = peek(rest, |window| {
            // Taken as signed, a byte that is not ASCII is below a space too.
            let window = u8x32::from_array(window).cast_signed();
            let [quote, backslash, space] = b"\"\\ ".map(|byte| i8x32::splat(byte.cast_signed()));
            (window.simd_eq(quote) | window.simd_eq(backslash) | window.simd_lt(space)).to_bitmask()
        });
        if stops != 0 {
            break inside.len() - rest.len() + stops.trailing_zeros() as usize;
        }
        rest = rest.get(WINDOW..)?;
    };
    if *inside.get(plain)? == b'"' {
        keep(Field::Text(&inside[..plain]));
        return Some(plain + 2);
    }
    let close = closing_quote(inside, plain)?;
    keep(Field::Escaped(inside.get(..close)?));
    Some(close + 2)
}

/// The end of a string that is not plain ASCII. All the escapes in a window are checked together.
#[cold]
#[inline(never)]
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ODD_BITS: u32 = 0xaaaa_aaaa;
    let mut first_is_escaped = 0;
    loop {
        let [backslashes, quotes, controls] = peek(bytes.get(at..)?, |window| {
            let window = u8x32::from_array(window);
            [equal(window, b'\\'), equal(window, b'"'), controls(window)].map(u8x32::to_bitmask)
        });
        if backslashes | quotes | controls | first_is_escaped == 0 {
            at += WINDOW;
            continue;
        }
        // In a run of backslashes every other one escapes the byte after it. Subtracting the run from alternating
        // bits makes that pattern start wherever the run does.
        let runs = backslashes & !first_is_escaped;
        let escapers_and_ends = ((runs << 1) | ODD_BITS).wrapping_sub(runs) ^ ODD_BITS;
        let escaped = escapers_and_ends ^ (backslashes | first_is_escaped);
        let ends = quotes & !escaped;
        let inside = through_first(ends);
        let letters = escaped & inside & !(backslashes | quotes);
        if controls & inside != 0 || (letters != 0 && !are_escapes(bytes, at, letters)) {
            return None;
        }
        if ends != 0 {
            return Some(at + ends.trailing_zeros() as usize);
        }
        first_is_escaped = (escapers_and_ends & backslashes) >> (WINDOW - 1);
        at += WINDOW;
    }
}

/// Whether these bytes of a window may each follow a backslash.
#[inline(always)]
fn are_escapes(bytes: &[u8], at: usize, letters: u32) -> bool {
    let simple = peek(&bytes[at..], |window| {
        let window = u8x32::from_array(window);
        b"bfnrt".iter().fold(equal(window, b'/'), |all, &letter| all | equal(window, letter)).to_bitmask()
    });
    bits(letters & !simple).all(|bit| bytes.get(at + bit - 1..).and_then(escaped_unit).is_some())
}

/// The position of each bit that is set.
#[inline(always)]
pub(super) fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// The UTF-16 unit of a leading `\uXXXX`.
#[inline]
pub(super) fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    let digits: &[u8; 4] = bytes.strip_prefix(b"\\u")?.first_chunk()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// How many digits the bytes start with, up to eight.
#[inline(always)]
fn some_digits(bytes: &[u8]) -> usize {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let values = peek(bytes, u64::from_le_bytes) ^ (EACH * 0x30);
    ((values.wrapping_add(EACH * 0x76) | values) & (EACH * 0x80)).trailing_zeros() as usize / 8
}

/// A run of at least one digit.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut end = start;
    loop {
        match some_digits(bytes.get(end..)?) {
            8 => end += 8,
            count => return Some(end + count).filter(|&end| end > start),
        }
    }
}

/// The value of the first `count` bytes, which are one to eight digits. They are taken together, with no branch.
#[inline(always)]
fn digits_value(bytes: &[u8], count: usize) -> u64 {
    let ones = peek(bytes, u64::from_le_bytes).wrapping_shl(64 - 8 * count as u32) & 0x0f0f_0f0f_0f0f_0f0f;
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// A number that the bytes start with, from its first digit. `keep` gets its value, if that is `WANTED`.
#[inline(always)]
pub(super) fn magnitude<const WANTED: bool>(bytes: &[u8], keep: impl FnOnce(f64)) -> Option<usize> {
    let mut count = some_digits(bytes);
    if (*bytes.first()? == b'0') & (count > 1) {
        return None;
    }
    if count == 8 {
        count = 8 + some_digits(bytes.get(8..)?);
    }
    if matches!(bytes.get(count), Some(b'.' | b'e' | b'E')) || count == 16 {
        let (number, end) = if WANTED { float(bytes, count)? } else { (0.0, long_number(bytes, count)?) };
        keep(number);
        return Some(end);
    }
    let whole = match count.checked_sub(9) {
        _ if !WANTED => 0,
        None => digits_value(bytes, count),
        Some(high) => digits_value(bytes, high + 1) * 100_000_000 + digits_value(&bytes[high + 1..], 8),
    };
    keep(whole as i64 as f64);
    Some(count)
}

/// A number that is known to start with so many digits.
#[cold]
#[inline(never)]
fn long_number(bytes: &[u8], known: usize) -> Option<usize> {
    let mut at = if known < 16 { known } else { digits(bytes, 0)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// As [`long_number`], with the value too.
#[cold]
#[inline(never)]
fn float(bytes: &[u8], known: usize) -> Option<(f64, usize)> {
    let whole = if known < 16 { known } else { digits(bytes, 0)? };
    // The library would take `1.`, which JSON does not. It stops before an exponent that has no digits.
    if bytes.get(whole) == Some(&b'.') && !bytes.get(whole + 1)?.is_ascii_digit() {
        return None;
    }
    fast_float2::parse_partial(bytes).ok()
}

#[inline(always)]
fn past(bytes: &[u8], at: usize, byte: u8) -> Option<usize> {
    (*bytes.get(at)? == byte).then_some(at + 1)
}

/// Any value, and its end. Unless it is `WANTED`, only the end means anything.
#[inline(always)]
pub(super) fn value<const WANTED: bool>(bytes: &[u8], at: usize, extent: Extent) -> Option<(Field<'_>, usize)> {
    let mut field = Field::Missing;
    let rest = bytes.get(at..)?;
    let length = match *rest {
        [b'"', ..] => string(rest, |text| field = text)?,
        [b'0'..=b'9', ..] => magnitude::<WANTED>(rest, |number| field = Field::Number(number))?,
        [b'-', b'0'..=b'9', ..] => 1 + magnitude::<WANTED>(&rest[1..], |number| field = Field::Number(-number))?,
        [b'n', b'u', b'l', b'l', ..] => return Some((Field::Null, at + 4)),
        [b't', b'r', b'u', b'e', ..] => return Some((Field::Bool(true), at + 4)),
        [b'f', b'a', b'l', b's', b'e', ..] => return Some((Field::Bool(false), at + 5)),
        [b'{' | b'[', ..] => return container(bytes, at, extent).map(|(end, _)| (Field::Nested(&bytes[at..end]), end)),
        _ => return None,
    };
    Some((field, at + length))
}

/// A key with its colon, up to the start of the value.
#[inline(always)]
pub(super) fn key(bytes: &[u8], at: usize, extent: Extent) -> Option<(Field<'_>, usize)> {
    let mut key = Field::Missing;
    past(bytes, at, b'"')?;
    let end = at + string(&bytes[at..], |text| key = text)?;
    let after_colon = past(bytes, space(bytes, end, extent), b':')?;
    Some((key, space(bytes, after_colon, extent)))
}

/// An object or array: its end and its depth. The stack is explicit, so that no depth can overflow the real one.
#[inline(never)]
pub(super) fn container(bytes: &[u8], mut at: usize, extent: Extent) -> Option<(usize, usize)> {
    let mut closers = SmallVec::<[u8; 32]>::new();
    let mut depth = 0;
    loop {
        let mut wants_item = false;
        if let opener @ (b'{' | b'[') = *bytes.get(at)? {
            let closer = opener + 2;
            closers.push(closer);
            depth = depth.max(closers.len());
            at = space(bytes, at + 1, extent);
            wants_item = *bytes.get(at)? != closer;
        } else {
            at = value::<false>(bytes, at, extent)?.1;
        }
        while !wants_item {
            let Some(&closer) = closers.last() else { return Some((at, depth)) };
            at = space(bytes, at, extent);
            match *bytes.get(at)? {
                b',' => {
                    at = space(bytes, at + 1, extent);
                    wants_item = true;
                }
                byte if byte == closer => {
                    closers.pop();
                    at += 1;
                }
                _ => return None,
            }
        }
        if closers.last() == Some(&b'}') {
            at = key(bytes, at, extent)?.1;
        }
    }
}
