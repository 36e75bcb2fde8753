//! tumwater's words for names, numbers and durations, and its measure of text.

use crate::json::{push_fixed, push_number, round};
use crate::text;
use crate::time::{DAY, HOUR, MINUTE, SECOND};

/// What stands for a value that is not known.
pub(super) const DASH: &[u8] = "—".as_bytes();

/// How many columns of a terminal the text takes, by tumwater's table.
pub(super) fn width(text: &[u8]) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    let is_wide = |point| {
        matches!(point,
            0x1100..=0x115f | 0x2e80..=0x303e | 0x3041..=0x4dbf | 0x4e00..=0xa4cf | 0xa960..=0xa97f | 0xac00..=0xd7a3
            | 0xf900..=0xfaff | 0xfe10..=0xfe19 | 0xfe30..=0xfe6f | 0xff00..=0xff60 | 0xffe0..=0xffe6
            | 0x1f300..=0x1f64f | 0x1f680..=0x1f6ff | 0x1f900..=0x1f9ff | 0x20000..=0x3fffd)
    };
    text::code_points(text).map(|(point, _)| 1 + usize::from(is_wide(point))).sum()
}

/// Appends spaces for as much as a cell is narrower than its column.
pub(super) fn push_padding(out: &mut Vec<u8>, cell_width: usize, column_width: usize) {
    out.resize(out.len() + column_width.saturating_sub(cell_width), b' ');
}

/// Appends text without its control characters. A line feed or tab becomes what `spacing` makes of it.
fn push_without_controls(out: &mut Vec<u8>, mut text: &[u8], spacing: impl Fn(u8) -> u8) {
    const C1_LEAD_BYTE: u8 = 0xc2;
    loop {
        let plain = text::prefix_without(text, |byte| (byte < 0x20) | (byte == 0x7f) | (byte == C1_LEAD_BYTE));
        out.extend_from_slice(&text[..plain]);
        let Some((point, length)) = text::first_code_point(&text[plain..]) else { return };
        match point {
            0x09 | 0x0a => out.push(spacing(point as u8)),
            _ if text::is_control(point) => {}
            _ => out.extend_from_slice(&text[plain..plain + length]),
        }
        text = &text[plain + length..];
    }
}

/// Appends text that must stay on one line and move no cursor.
pub(super) fn push_clean(out: &mut Vec<u8>, text: &[u8]) {
    push_without_controls(out, text, |_| b' ');
}

/// Text for a terminal. Its line feeds and tabs stay.
pub(super) fn without_controls(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    push_without_controls(&mut out, text, |spacing| spacing);
    out
}

const DETAIL_UNITS: usize = 72;

/// Appends text as one line of at most 72 UTF-16 units, with each run of white space as one space.
pub(super) fn push_detail(out: &mut Vec<u8>, text: &[u8]) {
    let text = text::trim(text);
    let head = &text[..text.len().min(DETAIL_UNITS + 1)];
    let cut = if is_plain(head) {
        let start = out.len();
        out.extend_from_slice(head);
        (head.len() > DETAIL_UNITS).then_some(start + DETAIL_UNITS - 1)
    } else {
        push_with_single_spaces(out, text)
    };
    if let Some(cut) = cut {
        out.truncate(cut);
        if out.ends_with(b" ") {
            out.pop();
        }
        out.extend_from_slice("…".as_bytes());
    }
}

/// Whether text is ASCII with single spaces, as most is. It has no early exit, so that it tests many bytes at once.
fn is_plain(text: &[u8]) -> bool {
    let has_special = text.iter().fold(false, |found, byte| found | !(b' '..0x80).contains(byte));
    let pairs = text.iter().zip(text.iter().skip(1));
    let has_two_spaces = pairs.fold(false, |found, (&a, &b)| found | ((a == b' ') & (b == b' ')));
    !has_special && !has_two_spaces
}

/// Appends text until it proves too long for a detail, and then says where `out` is to be cut.
fn push_with_single_spaces(out: &mut Vec<u8>, text: &[u8]) -> Option<usize> {
    let mut units = 0;
    let mut cut = out.len();
    for (point, bytes) in text::code_points(text) {
        if !text::is_space(point) {
            out.extend_from_slice(bytes);
        } else if out.ends_with(b" ") {
            continue;
        } else {
            out.push(b' ');
        }
        units += if point > 0xffff { 2 } else { 1 };
        if units > DETAIL_UNITS {
            return Some(cut);
        }
        if units < DETAIL_UNITS {
            cut = out.len();
        }
    }
    None
}

/// Appends the name that people know a role by.
pub(super) fn push_role(out: &mut Vec<u8>, role: &[u8]) {
    let is_second_or_later =
        |number: &[u8]| matches!(number, [b'2'..=b'9', ..] | [b'1', _, ..]) && number.iter().all(u8::is_ascii_digit);
    let number = role.strip_prefix(b"feature-").or_else(|| role.strip_prefix(b"bugfix-"));
    match number.filter(|number| is_second_or_later(number)) {
        Some(number) => {
            out.extend_from_slice(&role[..role.len() - number.len() - 1]);
            out.extend_from_slice(b" #");
            out.extend_from_slice(number);
        }
        None if role == b"ci" => out.extend_from_slice(b"CI"),
        None => push_clean(out, role),
    }
}

/// Appends the words that people know a result by.
pub(super) fn push_result(out: &mut Vec<u8>, result: &[u8]) {
    let label: &[u8] = match result {
        b"changed" => b"merged",
        b"queued" => b"waiting to merge",
        b"rejected" => b"rejected in review",
        b"review_error" => b"review failed",
        b"aborted" => b"interrupted",
        b"quiet_killed" => b"stalled, resumed",
        b"user_aborted" => b"stopped by you",
        b"withdrawn" => b"entry withdrawn, dropped",
        other => other,
    };
    let start = out.len();
    push_clean(out, label);
    for byte in &mut out[start..] {
        if *byte == b'_' {
            *byte = b' ';
        }
    }
}

/// Appends a count of tokens: `9999`, `12.3k`, `4.5M`.
pub(super) fn push_tokens(out: &mut Vec<u8>, tokens: f64) {
    let (size, unit) = match tokens {
        1e6.. => (1e6, b'M'),
        1e4.. => (1e3, b'k'),
        _ => return push_number(out, tokens),
    };
    push_fixed(out, tokens / size, 1);
    out.push(unit);
}

/// Appends an amount such as `$0.25`.
pub(super) fn push_cost(out: &mut Vec<u8>, dollars: f64) {
    out.push(b'$');
    push_fixed(out, dollars, 2);
}

fn push_rounded(out: &mut Vec<u8>, ms: f64, unit_ms: f64, unit: u8) {
    push_number(out, round(ms / unit_ms));
    out.push(unit);
}

/// Appends the duration of one run.
pub(super) fn push_run_duration(out: &mut Vec<u8>, ms: Option<f64>) {
    match ms {
        None => out.extend_from_slice(DASH),
        Some(ms) if ms < 2.0 * MINUTE => push_rounded(out, ms, SECOND, b's'),
        Some(ms) => push_rounded(out, ms, MINUTE, b'm'),
    }
}

/// Appends the duration of many runs, in the smallest unit that does not round up to the next.
pub(super) fn push_total_duration(out: &mut Vec<u8>, ms: Option<f64>) {
    match ms {
        None => out.extend_from_slice(DASH),
        Some(ms) if round(ms / SECOND) < 60.0 => push_rounded(out, ms, SECOND, b's'),
        Some(ms) if round(ms / MINUTE) < 60.0 => push_rounded(out, ms, MINUTE, b'm'),
        Some(ms) if round(ms / HOUR) < 24.0 => push_rounded(out, ms, HOUR, b'h'),
        Some(ms) => push_rounded(out, ms, DAY, b'd'),
    }
}
