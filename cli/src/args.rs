//! The options that several commands share, and the parsers of their values.

use std::time::Duration;

use clap::Args;
use runcore_host::{Moment, Text};

use crate::calendar::Calendar;
use crate::exit::Result;
use crate::output::Format;

#[derive(Args)]
pub struct JsonFlag {
    /// Print the library's answer as JSON
    #[arg(long)]
    json: bool,
}

impl JsonFlag {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { Format::Text }
    }
}

#[derive(Args)]
pub struct TableFlags {
    #[command(flatten)]
    json: JsonFlag,
    /// Print CSV, with whole ids and texts and unrounded numbers
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl TableFlags {
    pub fn format(&self) -> Format {
        if self.csv { Format::Csv } else { self.json.format() }
    }
}

#[derive(Args)]
pub struct ZoneFlag {
    /// An IANA time zone, in place of the local one
    #[arg(long = "tz", value_name = "ZONE", value_parser = zone_name)]
    pub name: Option<String>,
}

impl ZoneFlag {
    pub fn calendar(&self) -> Result<Calendar> {
        Calendar::new(self.name.as_deref())
    }
}

#[derive(Args)]
pub struct WindowFlags {
    /// From this time on: 7d, 1h30m, today or an ISO date
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Moment>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Moment>,
    #[command(flatten)]
    pub zone: ZoneFlag,
}

impl WindowFlags {
    pub fn is_bounded(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }
}

/// The value of an option such as `--role a,b`.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T: Clone> List<T> {
    pub fn items(list: &Option<Self>) -> Option<Vec<T>> {
        list.as_ref().map(|list| list.0.clone())
    }
}

fn list<T>(typed: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<List<T>, String> {
    let items = typed.split(',').map(str::trim).filter(|item| !item.is_empty());
    let items: Vec<T> = items.map(parse).collect::<Result<_, _>>()?;
    if items.is_empty() { Err("needs a value".into()) } else { Ok(List(items)) }
}

pub fn texts(typed: &str) -> Result<List<Text>, String> {
    list(typed, text)
}

/// A list of the library's words, such as classes of results.
pub fn words<T: std::str::FromStr<Err = runcore_host::Error>>(typed: &str) -> Result<List<T>, String> {
    list(typed, |word| word.parse().map_err(|error: runcore_host::Error| error.to_string()))
}

/// Refuses empty text, which usually comes from a shell variable that was never set.
pub fn text(typed: &str) -> Result<Text, String> {
    if typed.is_empty() { Err("needs a value".into()) } else { Ok(typed.into()) }
}

pub fn at_least<const LEAST: usize>(typed: &str) -> Result<usize, String> {
    let is_whole = !typed.is_empty() && typed.bytes().all(|byte| byte.is_ascii_digit());
    // A number too large to parse is as good as the largest.
    match typed.parse::<u32>().unwrap_or(u32::MAX) as usize {
        count if is_whole && count >= LEAST => Ok(count),
        _ => Err(format!("{typed:?} is not a whole number, {LEAST} or more")),
    }
}

fn decimal(typed: &str) -> Option<f64> {
    let is_plain = typed.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    typed.parse().ok().filter(|number: &f64| is_plain && number.is_finite())
}

pub fn dollars(typed: &str) -> Result<f64, String> {
    decimal(typed).ok_or_else(|| format!("{typed:?} is not an amount in dollars, such as 25 or 0.50"))
}

pub fn span(typed: &str) -> Result<Duration, String> {
    let span = match decimal(typed) {
        Some(seconds) => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => runcore_host::parse_span(typed),
    };
    span.ok_or_else(|| format!("{typed:?} is neither seconds nor a duration like 500ms, 90s or 1h30m"))
}

pub fn moment(typed: &str) -> Result<Moment, String> {
    typed.parse().map_err(|error: runcore_host::Error| error.to_string())
}

fn zone_name(typed: &str) -> Result<String, String> {
    match runcore_host::zone(typed) {
        Ok(_) => Ok(typed.into()),
        Err(error) => Err(error.to_string().trim_start_matches("timeZone: ").into()),
    }
}
