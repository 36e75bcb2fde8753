//! A row as a line of text, and rows as a table.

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
        push_line(&mut line, self.time, self.detail, |out, column| {
            let start = out.len();
            self.push_cell(out, column);
            push_padding(out, width(&out[start..]), widths[column as usize]);
        });
        Ok(line)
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

/// The size of one cell of a [`RowTable`].
#[derive(Clone, Copy, Debug)]
struct Cell {
    bytes: usize,
    width: usize,
}

/// How the text of one row of a [`RowTable`] falls into its parts.
#[derive(Debug)]
struct Layout {
    time_bytes: usize,
    detail_bytes: usize,
    cells: [Cell; Column::ALL.len()],
}

/// Rows in columns. Its columns only ever widen, so it can print rows as they come.
#[derive(Debug, Default)]
pub(super) struct RowTable {
    widths: Widths,
    /// For each row that is yet to be printed: its time, its detail and its cells.
    text: Vec<u8>,
    layouts: Vec<Layout>,
}

impl RowTable {
    #[inline]
    pub fn push(&mut self, row: &Shown) {
        self.text.extend_from_slice(row.time);
        self.text.extend_from_slice(row.detail);
        let cells = Column::ALL.map(|column| {
            let start = self.text.len();
            row.push_cell(&mut self.text, column);
            let cell = Cell { bytes: self.text.len() - start, width: width(&self.text[start..]) };
            self.widths[column as usize] = cell.width.max(self.widths[column as usize]);
            cell
        });
        self.layouts.push(Layout { time_bytes: row.time.len(), detail_bytes: row.detail.len(), cells });
    }

    /// The lines of the rows that were pushed since the last call, each with its line feed.
    pub fn take_lines(&mut self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.text.len() * 3 / 2);
        let mut rest = &*self.text;
        let mut next = |bytes: usize| rest.split_off(..bytes).expect("the layout is that of the text");
        for layout in self.layouts.drain(..) {
            let time = next(layout.time_bytes);
            let detail = next(layout.detail_bytes);
            push_line(&mut out, time, detail, |out, column| {
                let cell = layout.cells[column as usize];
                out.extend_from_slice(next(cell.bytes));
                push_padding(out, cell.width, self.widths[column as usize]);
            });
            out.push(b'\n');
        }
        self.text.clear();
        out
    }
}
