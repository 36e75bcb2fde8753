//! A row as a line of text.

use super::format::{self, push_padding, width};
use crate::history::Pattern;
use crate::json::{Field, MAX_LINE_BYTES};
use crate::{Error, Result, Text, text};

/// The part of a row that its line is made from.
#[derive(Clone, Copy, Debug)]
pub struct Shown<'a> {
    /// The local time of its end.
    pub time: &'a [u8],
    /// Who ran it.
    pub role: &'a [u8],
    /// Its number.
    pub run: Field<'a>,
    /// Its result or verdict.
    pub result: &'a [u8],
    /// The model that its start names.
    pub model: Option<&'a [u8]>,
    /// The time from its start to its end.
    pub duration_ms: Option<f64>,
    /// Its tokens and cost, in words.
    pub usage: &'a [u8],
    /// Its summary or error, on one short line.
    pub detail: &'a [u8],
}

/// One of the cells between a line's time and its detail. These are the ones that are padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each shows the field of that name")]
pub enum Column {
    Role,
    Run,
    Result,
    Model,
    Duration,
    Usage,
}

impl Column {
    /// In the order of a line.
    pub const ALL: [Self; 6] = [Self::Role, Self::Run, Self::Result, Self::Model, Self::Duration, Self::Usage];

    /// Its key in an object of widths or cells.
    pub fn key(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::Run => "run",
            Self::Result => "result",
            Self::Model => "model",
            Self::Duration => "duration",
            Self::Usage => "usage",
        }
    }
}

/// The width of each [`Column`], in their order.
pub type Widths = [usize; Column::ALL.len()];

/// Appends a line, without a line feed. `push_cell` appends each of the cells in the middle.
#[inline]
fn push_line(out: &mut Vec<u8>, time: &[u8], detail: &[u8], mut push_cell: impl FnMut(&mut Vec<u8>, Column)) {
    let start = out.len();
    out.extend_from_slice(time);
    for column in Column::ALL {
        out.extend_from_slice(if column == Column::Run { b"  #" } else { b"  " });
        push_cell(out, column);
    }
    out.extend_from_slice(b"  ");
    out.extend_from_slice(detail);
    // Padding is the usual end of a line, and ASCII is much quicker to trim.
    let line = out[start..].trim_ascii_end();
    let line = if line.last().is_some_and(u8::is_ascii_graphic) { line } else { text::trim_end(line) };
    out.truncate(start + line.len());
}

/// The line with these cells in the middle, one for each [`Column`].
pub fn line_of_cells(time: &[u8], cells: &[Text], detail: &[u8]) -> Vec<u8> {
    let mut line = Vec::new();
    push_line(&mut line, time, detail, |out, column| {
        out.extend_from_slice(cells.get(column as usize).map_or(&[], |cell| cell));
    });
    line
}

impl Shown<'_> {
    /// Appends one cell, unpadded. That of the run has no `#`.
    #[inline]
    pub fn push_cell(&self, out: &mut Vec<u8>, column: Column) {
        match column {
            Column::Role => format::push_role(out, self.role),
            Column::Run => self.run.push_js_string(out),
            Column::Result => format::push_result(out, self.result),
            Column::Model => format::push_clean(out, self.model.unwrap_or_default()),
            Column::Duration => format::push_run_duration(out, self.duration_ms),
            Column::Usage => out.extend_from_slice(self.usage),
        }
    }

    /// Widens the columns that are too narrow for it. It makes its cells in `buffer`.
    pub fn widen(&self, widths: &mut Widths, buffer: &mut Vec<u8>) {
        for (column, widest) in Column::ALL.into_iter().zip(widths) {
            buffer.clear();
            self.push_cell(buffer, column);
            *widest = width(buffer).max(*widest);
        }
    }

    /// Its line, padded to these widths. It fails if one is absurd.
    pub fn line(&self, widths: &Widths) -> Result<Vec<u8>> {
        if widths.iter().any(|&width| width > MAX_LINE_BYTES) {
            return Err(Error::invalid(format!("widths: a column is at most {MAX_LINE_BYTES} wide")));
        }
        let mut line = Vec::with_capacity(192);
        self.push_padded_line(&mut line, widths);
        Ok(line)
    }

    #[inline]
    pub(super) fn push_padded_line(&self, out: &mut Vec<u8>, widths: &Widths) {
        push_line(out, self.time, self.detail, |out, column| {
            let start = out.len();
            self.push_cell(out, column);
            push_padding(out, width(&out[start..]), widths[column as usize]);
        });
    }

    /// The text in which `--grep` looks.
    pub fn haystack(&self) -> Vec<u8> {
        let mut line = Vec::with_capacity(192);
        push_line(&mut line, self.time, self.detail, |out, column| self.push_cell(out, column));
        [b"run_end", &*line, self.role, self.result].join(&b' ')
    }

    /// Whether `--grep` keeps it.
    pub fn matches(&self, pattern: &Pattern) -> bool {
        pattern.is_in(&self.haystack())
    }
}
