//! amicus's spend query and its doc, and the parts of it that serve rows which the caller holds.

use std::sync::Arc;

use super::Arguments;
use super::sums::{Filter, SpendSums, write_ranked};
use crate::json::{Chunk, Field, Object, Place, Printer, ToJson, Value};
use crate::scan::{BlockReader, Reducer};
use crate::spend::{Column, Dimension, Grouping, Selection, Where};
use crate::time::{DAY, Window, Zone};
use crate::{Result, Text, text};

/// What the query can group by.
pub const GROUP_DIMS: [Dimension; 7] = [
    Dimension::Model,
    Dimension::Wave,
    Dimension::Council,
    Dimension::Project,
    Dimension::Op,
    Dimension::Day,
    Dimension::Tag,
];

/// The most rows that a doc lists.
pub const ROWS_CAP: usize = 1000;

const DOC_VERSION: u64 = 2;

/// A spend query whose input is in order.
#[derive(Clone, Debug)]
pub struct SpendQuery {
    by: Dimension,
    window_days: Option<f64>,
    lists_rows: bool,
    filter: Where,
    /// The filters as they were given.
    echo: Object,
}

impl SpendQuery {
    /// Checks the tool's input, with the `cwd` that a `filterProject` of `.` stands for. The error is the text of
    /// amicus's error doc.
    pub fn parse(input: &Arguments) -> Result<Self, Vec<u8>> {
        let by = match input.get("groupBy") {
            by if by.is_truthy() => dimension(by).ok_or_else(|| {
                let known = GROUP_DIMS.map(Dimension::as_str).join("|");
                bad_args("groupBy", by, &format!("groupBy one of: {known}"))
            })?,
            _ => Dimension::Model,
        };
        let since = input.get("since");
        let window_days = since.string().and_then(|since| match text::trim(&since) {
            [digits @ .., b'd' | b'D'] if digits.iter().all(u8::is_ascii_digit) => fast_float2::parse(digits).ok(),
            _ => None,
        });
        if window_days.is_none() && !since.is_missing() {
            return Err(bad_args("since", since, "since must be an integer followed by 'd' (e.g. '7d')"));
        }
        let project = input.get(if input.get("filterProject").is(".") { "cwd" } else { "filterProject" });
        let filter = filters(input, project);

        let mut echo = Object::default();
        let given = ["wave", "council", "model", "op"].map(|key| (key, input.get(key)));
        for (key, value) in given.into_iter().chain([("failed", Field::Bool(filter.failed)), ("project", project)]) {
            if let Some(value) = value.to_value() {
                echo.set(key, value);
            }
        }
        Ok(Self { by, window_days, lists_rows: input.get("rows").is_truthy(), filter, echo })
    }

    /// Whether the answer depends on the time and the local zone.
    pub fn has_window(&self) -> bool {
        self.window_days.is_some()
    }

    /// The start of its sums.
    pub fn sums(&self, now: f64, zone: Zone) -> SpendSums {
        let filter = filter(&self.filter, self.window_days.map(|days| now - days * DAY), zone);
        SpendSums::new(filter, grouping(self.by), if self.lists_rows { ROWS_CAP } else { 0 })
    }

    /// A listed row as the doc has it: parsed, and written again.
    pub fn listed_row(line: &[u8]) -> Option<Vec<u8>> {
        Value::parse(line).map(|row| row.to_json_bytes())
    }

    /// The text of the doc, given the finished sums and their [listed rows](Self::listed_row).
    pub fn doc(&self, sums: &SpendSums, rows: &[Vec<u8>]) -> Vec<u8> {
        let mut out = Printer::default();
        out.object(|doc| {
            doc.field("schemaVersion", &DOC_VERSION).field("type", "spend").field("windowDays", &self.window_days);
            doc.key(b"total").object(|total| sums.total.write(total));
            write_ranked(doc.key(b"byModel"), "model", &sums.by_model);
            doc.field("credit", &Value::Null).field("filters", &self.echo).field("groupBy", &self.by);
            write_ranked(doc.key(b"groups"), "key", &sums.groups);
            sums.write_wasted(doc.key(b"wasted"));
            if self.lists_rows {
                doc.key(b"rows").verbatim(&[b"[", &*rows.join(&b','), b"]"].concat());
                doc.field("rowsTruncated", &(sums.total.runs > ROWS_CAP as u64));
            }
        });
        out.finish()
    }
}

/// The indexes of the rows that `filterRows` keeps. The rows are lines of JSON objects.
pub fn filter_rows(rows: &[u8], given: &Arguments, zone: Zone) -> Result<Vec<usize>> {
    let has_window = !given.get("since").is_nullish() && !given.get("now").is_missing();
    let since = has_window.then(|| given.get("now").js_number() - given.get("since").js_number() * DAY);
    let filter = filter(&filters(given, given.get("project")), since, zone);
    Ok(filter.kept(&filter.reader(&[]).read(Chunk::whole(rows)?).labels))
}

/// The answer of `groupRows`, as JSON.
pub fn group_rows(rows: &[u8], by: Field) -> Result<Vec<u8>> {
    let sums = sum_all(rows, dimension(by).map_or(Grouping::Columns(&[]), grouping))?;
    let mut out = Printer::default();
    write_ranked(&mut out, "key", &sums.groups);
    Ok(out.finish())
}

/// The answer of `computeWasted`, as JSON.
pub fn compute_wasted(rows: &[u8]) -> Result<Vec<u8>> {
    let mut out = Printer::default();
    sum_all(rows, Grouping::Columns(&[]))?.write_wasted(&mut out);
    Ok(out.finish())
}

fn sum_all(rows: &[u8], grouping: Grouping) -> Result<SpendSums> {
    let mut sums = SpendSums::new(filter(&Where::default(), None, Zone::UTC), grouping, 0);
    let block = sums.reader().read(Chunk::whole(rows)?);
    let _ = sums.reduce(Arc::new(block), Place::default());
    Ok(sums)
}

fn dimension(word: Field) -> Option<Dimension> {
    GROUP_DIMS.into_iter().find(|dimension| word.is(dimension.as_str()))
}

/// amicus's day is the one that is written in a row, in whatever zone.
fn grouping(dimension: Dimension) -> Grouping {
    if dimension == Dimension::Day { Grouping::Columns(&[Column::WrittenDay]) } else { dimension.into() }
}

/// The filters that are truthy.
fn filters(given: &Arguments, project: Field) -> Where {
    let text = |value: Field| value.is_truthy().then(|| Text::from_wtf8(&value.js_string()));
    Where {
        wave: text(given.get("wave")),
        council: text(given.get("council")),
        model: text(given.get("model")),
        op: text(given.get("op")),
        project: text(project),
        failed: given.get("failed").is_truthy(),
        ..Where::default()
    }
}

fn filter(filters: &Where, since: Option<f64>, zone: Zone) -> Filter {
    Filter { selection: Selection::new(filters, Window { since, until: None }), only_failed: filters.failed, zone }
}

fn bad_args(name: &str, value: Field, hint: &str) -> Vec<u8> {
    let message = Text::from_wtf8(&[b"invalid ", name.as_bytes(), b" '", &value.js_string(), b"'"].concat());
    let mut out = Printer::default();
    out.object(|doc| {
        doc.field("schemaVersion", &DOC_VERSION).field("type", "error").field("ok", &false);
        doc.key(b"error").object(|error| {
            error.field("code", "BAD_ARGS").field("message", &message);
            error.field("hint", hint).field("command", &Value::Null);
        });
    });
    out.finish()
}
