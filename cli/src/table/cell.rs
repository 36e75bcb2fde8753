//! What a table's cells hold, and how each kind is written.

use std::fmt::Display;

use anstyle::Style;
use runcore_host::Text;
use runcore_host::history::RunResult;

use crate::calendar::Calendar;
use crate::output::{self, BAD, FAINT, PLAIN, WARNING};
use crate::text::{self, DASH};

/// The most columns that one cell takes, however wide the output may be.
const WIDEST_CELL: usize = 200;

pub enum Value {
    /// There is nothing to say.
    Empty,
    /// There is a value, and it is not known.
    Unknown,
    Text(String),
    /// Text that people are shown in other words, such as the start of an id.
    Labelled {
        label: String,
        exact: String,
    },
    Count(u64),
    Tokens(u64),
    Dollars(f64),
    /// Between 0 and 1.
    Share(f64),
    /// Milliseconds.
    Span(f64),
    /// Epoch milliseconds.
    Time(f64),
}

impl Value {
    /// Rounded, on one line, and with no control character.
    pub fn for_people(&self, calendar: &Calendar) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Unknown => DASH.into(),
            Self::Text(label) | Self::Labelled { label, .. } => {
                text::truncate(text::clean(label).trim_end(), WIDEST_CELL).into_owned()
            }
            Self::Count(count) => count.to_string(),
            Self::Tokens(count) => text::tokens(*count),
            Self::Dollars(amount) => text::dollars(*amount),
            Self::Share(share) => text::percent(*share),
            Self::Span(ms) => text::span(*ms),
            Self::Time(ms) => calendar.local(*ms).map_or(DASH.into(), |time| format!("{time:#.0}").replace('T', " ")),
        }
    }

    /// Whole and unrounded, with no control character, and never a formula.
    pub fn for_spreadsheets(&self, calendar: &Calendar) -> String {
        match self {
            Self::Empty | Self::Unknown => String::new(),
            Self::Text(exact) | Self::Labelled { exact, .. } => {
                let clean = text::clean(exact);
                let is_formula = clean.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
                if is_formula { format!("'{clean}") } else { clean.into_owned() }
            }
            Self::Count(count) | Self::Tokens(count) => count.to_string(),
            Self::Dollars(number) | Self::Span(number) => number.to_string(),
            Self::Share(share) => format!("{share:.6}"),
            Self::Time(ms) => calendar.exact(*ms).unwrap_or_default(),
        }
    }
}

pub struct Cell {
    pub(super) value: Value,
    pub(super) style: Style,
    /// Whether it gets a line of its own when its column is too narrow.
    pub(super) is_urgent: bool,
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        Self { value, ..Self::EMPTY }
    }
}

impl Cell {
    pub const EMPTY: Self = Self { value: Value::Empty, style: PLAIN, is_urgent: false };

    pub fn text(text: impl Display) -> Self {
        Value::Text(text.to_string()).into()
    }

    pub fn optional_text(text: Option<impl Display>) -> Self {
        text.map_or(Self::EMPTY, Self::text)
    }

    pub fn labelled(label: impl Into<String>, exact: impl Display) -> Self {
        Value::Labelled { label: label.into(), exact: exact.to_string() }.into()
    }

    /// What rows are grouped by, or words for its absence.
    pub fn key(key: Option<impl Display>, absent: &str) -> Self {
        key.map_or_else(|| Self::labelled(absent, ""), Self::text)
    }

    /// A value, or an empty cell.
    pub fn optional(value: Option<Value>) -> Self {
        value.unwrap_or(Value::Empty).into()
    }

    /// A value, or a dash.
    pub fn if_known(value: Option<Value>) -> Self {
        value.unwrap_or(Value::Unknown).into()
    }

    pub fn count(count: u64) -> Self {
        Value::Count(count).into()
    }

    pub fn time(ms: Option<f64>) -> Self {
        Self::if_known(ms.map(Value::Time)).styled(FAINT)
    }

    pub fn id(id: impl Display) -> Self {
        let id = id.to_string();
        Self::labelled(text::short_id(&id), id)
    }

    /// A commit, of which people see the start if it is a hash.
    pub fn commit(commit: impl Display) -> Self {
        let commit = commit.to_string();
        let is_hash = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { Self::labelled(&commit[..commit.len().min(12)], &commit) } else { Self::text(commit) }
    }

    /// A run's number among those of its role.
    pub fn run_number(number: Option<u64>) -> Self {
        number.map_or(Self::EMPTY, |number| Self::labelled(format!("#{number}"), number))
    }

    /// What some calls cost, or `?` if none of them has a price, since that is not the same as free.
    pub fn cost(amount: Option<f64>) -> Self {
        amount.map_or_else(|| Self::labelled("?", ""), |amount| Value::Dollars(amount).into())
    }

    /// A count of unpriced calls, which people see only if there are any.
    pub fn unpriced(calls: u64) -> Self {
        if calls == 0 { Self::labelled("", 0) } else { Self::count(calls).styled(WARNING) }
    }

    pub fn result(result: Option<&RunResult>) -> Self {
        let Some(result) = result else { return Self::labelled("?", "").styled(BAD) };
        Self::labelled(text::result_label(&result.to_string()), result).styled(output::result_style(result))
    }

    /// What went wrong.
    pub fn error(text: impl Display) -> Self {
        Self { is_urgent: true, ..Self::text(text).styled(BAD) }
    }

    /// What a run says about itself. Its error comes first, so that it is never cut off for the summary.
    pub fn detail(error: Option<&Text>, summary: Option<&Text>) -> Self {
        match (error, summary) {
            (Some(error), Some(summary)) => Self::error(format!("{error} · {summary}")),
            (Some(error), None) => Self::error(error),
            (None, summary) => Self::optional_text(summary),
        }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}
