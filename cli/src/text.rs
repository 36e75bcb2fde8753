//! Text that is safe on a terminal, and numbers that people can read.

use std::borrow::Cow;
use std::fmt::Write;

use runcore_host::spend::Budget;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What stands for a value that is not known.
pub const DASH: &str = "—";

/// Whether a terminal would act on a character instead of showing it. That includes those that reorder a line.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with no control characters. Those that separate words become one space.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if !is_control(character) {
            line.push(character);
        } else if character.is_whitespace() && !line.ends_with(' ') {
            line.push(' ');
        }
    }
    line.into()
}

/// The text with each control character written as JSON would, such as `\u001b`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// How many columns of a terminal clean text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Clean text in at most this many columns, with an ellipsis if it had to be cut.
pub fn truncate(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let mut head = String::new();
    let mut used = 0;
    for character in text.chars() {
        used += character.width().unwrap_or(0);
        if used >= columns {
            break;
        }
        head.push(character);
    }
    // An emoji can be wider than the sum of its characters.
    while !head.is_empty() && width(&head) >= columns {
        head.pop();
    }
    format!("{}…", head.trim_end()).into()
}

/// Clean text in lines of at most this many columns, broken at spaces where it has any.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for character in text.chars() {
        line.push(character);
        if width(line.trim_end()) > columns {
            let last = line.len() - character.len_utf8();
            let rest = line.split_off(line.rfind(' ').map_or(last, |space| space + 1));
            lines.push(std::mem::replace(&mut line, rest));
        }
    }
    lines.push(line);
    lines.iter().map(|line| line.trim_end().into()).collect()
}

/// The start of a run's id, which is enough to name it.
pub fn short_id(id: &str) -> String {
    id.chars().take(8).collect()
}

/// `1 call`, `2 calls`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `9999`, `12.3k`, `4.5M`, `6.7B`.
pub fn tokens(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}B", count as f64 / 1e9),
    }
}

/// `512 B`, `1.5 kB`, `2.3 GB`.
pub fn bytes(count: u64) -> String {
    match count {
        ..1000 => format!("{count} B"),
        1000..999_950 => format!("{:.1} kB", count as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.1} GB", count as f64 / 1e9),
    }
}

/// Cents, or more digits for an amount that would otherwise look free.
pub fn dollars(amount: f64) -> String {
    match amount.abs() {
        0.0 => "$0.00".into(),
        ..0.0001 => "<$0.0001".into(),
        ..0.01 => format!("${amount:.4}"),
        _ => format!("${amount:.2}"),
    }
}

/// How spend stands against a budget.
pub fn budget(budget: &Budget) -> String {
    let limit = dollars(budget.limit);
    if budget.remaining < 0.0 {
        return format!("{} over a budget of {limit}", dollars(-budget.remaining));
    }
    let left = format!("{} left of a budget of {limit}", dollars(budget.remaining));
    match budget.unpriced_calls {
        0 => left,
        calls => format!("{left}, not counting {}", counted(calls, "unpriced call")),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A duration as a round number of the largest unit of which it has at least two.
pub fn span(ms: f64) -> String {
    let seconds = ms / 1000.0;
    match seconds {
        ..120.0 => format!("{}s", seconds.round()),
        ..7200.0 => format!("{}m", (seconds / 60.0).round()),
        ..172_800.0 => format!("{}h", (seconds / 3600.0).round()),
        _ => format!("{}d", (seconds / 86_400.0).round()),
    }
}

/// A bar of `cells` columns, of which a share between 0 and 1 is filled.
pub fn bar(share: f64, cells: usize) -> String {
    let filled = ((share * cells as f64).round() as usize).min(cells);
    "█".repeat(filled) + &"░".repeat(cells - filled)
}

/// A run's result in everyday words.
pub fn result_label(result: &str) -> String {
    match result {
        "changed" => "merged".into(),
        "queued" => "waiting to merge".into(),
        "rejected" => "rejected in review".into(),
        "review_error" => "review failed".into(),
        "quiet_killed" => "stalled, resumed".into(),
        "user_aborted" => "stopped by you".into(),
        other => other.replace('_', " "),
    }
}
