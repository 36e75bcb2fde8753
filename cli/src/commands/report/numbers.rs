//! Numbers and dates for the report, which has commas between thousands and names for months.

use jiff::civil::Date;

use crate::text;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// The text with a comma between the thousands of its first number.
fn with_commas(text: &str) -> String {
    let start = text.find(|character: char| character.is_ascii_digit()).unwrap_or(text.len());
    let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let mut grouped = text.to_owned();
    for from_end in (3..digits).step_by(3) {
        grouped.insert(start + digits - from_end, ',');
    }
    grouped
}

pub fn count(count: u64) -> String {
    with_commas(&count.to_string())
}

pub fn counted(count: u64, noun: &str) -> String {
    with_commas(&text::counted(count, noun))
}

pub fn dollars(amount: f64) -> String {
    with_commas(&text::dollars(amount))
}

/// An amount with as many decimals as the steps of its axis need.
pub fn axis_dollars(amount: f64, step: f64) -> String {
    let decimals = match step {
        1.0.. => 0,
        0.01.. => 2,
        _ => 3,
    };
    with_commas(&format!("${amount:.decimals$}"))
}

/// `part / whole` as `form` writes it, or a dash if `whole` is 0.
pub fn ratio(part: f64, whole: f64, form: fn(f64) -> String) -> String {
    if whole > 0.0 { form(part / whole) } else { text::DASH.into() }
}

fn month_name(date: Date) -> &'static str {
    MONTHS[date.month() as usize - 1]
}

/// `31 Jan`.
pub fn day(date: Date) -> String {
    format!("{} {}", date.day(), month_name(date))
}

/// `Jan 2027`.
pub fn month(date: Date) -> String {
    format!("{} {}", month_name(date), date.year())
}

/// `31 Jan 2027`.
pub fn date(date: Date) -> String {
    format!("{} {}", day(date), date.year())
}
