//! Tables, as aligned text or as CSV.

mod cell;
mod layout;

pub use cell::{Cell, Value};
pub use layout::Column;

use std::borrow::Cow;

use anstyle::Style;

use crate::calendar::Calendar;
use crate::exit::Result;
use crate::output::{self, Format, HEADING, Screen};
use crate::text;
use layout::{Align, GAP, Slot};

type CellOf<'a, Row> = Box<dyn Fn(&Row) -> Cell + 'a>;

/// How to print rows of some type. Its columns only widen, so it can print rows as they come.
pub struct Table<'a, Row> {
    calendar: &'a Calendar,
    columns: Vec<Column>,
    cell_of: Vec<CellOf<'a, Row>>,
    /// The width of each column's widest cell so far.
    widest_cells: Vec<usize>,
    /// The columns that the latest header named.
    header: Option<Vec<usize>>,
}

/// A cell in words.
struct Shown {
    text: String,
    style: Style,
    is_urgent: bool,
}

impl<'a, Row> Table<'a, Row> {
    pub fn new(calendar: &'a Calendar) -> Self {
        Self { calendar, columns: Vec::new(), cell_of: Vec::new(), widest_cells: Vec::new(), header: None }
    }

    /// Adds a column, with the way to get its cell from a row.
    pub fn add(&mut self, column: Column, cell_of: impl Fn(&Row) -> Cell + 'a) {
        self.columns.push(column);
        self.cell_of.push(Box::new(cell_of));
        self.widest_cells.push(0);
    }

    /// Prints rows as CSV if that is the format, and otherwise as text.
    pub fn print(&mut self, format: Format, rows: &[Row]) -> Result<()> {
        let lines = if format == Format::Csv { self.csv(rows) } else { self.text(rows, &Screen::detect()) };
        output::print(&lines)
    }

    /// The lines for these rows, after a header unless the last one still holds.
    pub fn text(&mut self, rows: &[Row], screen: &Screen) -> String {
        let rows: Vec<Vec<Shown>> = rows.iter().map(|row| self.show(row)).collect();
        for row in &rows {
            for (widest, cell) in self.widest_cells.iter_mut().zip(row) {
                *widest = text::width(&cell.text).max(*widest);
            }
        }
        let slots = layout::fit(&self.columns, &self.widest_cells, screen.columns);

        let mut lines = String::new();
        let header = Some(slots.iter().map(|slot| slot.column).collect());
        if self.header != header {
            self.header = header;
            let title = |column: &Column| Shown { text: column.title.into(), style: HEADING, is_urgent: false };
            self.push_row(&mut lines, &Vec::from_iter(self.columns.iter().map(title)), &slots, screen);
        }
        for row in &rows {
            self.push_row(&mut lines, row, &slots, screen);
        }
        lines
    }

    fn show(&self, row: &Row) -> Vec<Shown> {
        let show = |(column, cell_of): (&Column, &CellOf<Row>)| {
            let cell = if column.is_in_text { cell_of(row) } else { Cell::EMPTY };
            Shown { text: cell.value.for_people(self.calendar), style: cell.style, is_urgent: cell.is_urgent }
        };
        self.columns.iter().zip(&self.cell_of).map(show).collect()
    }

    fn push_row(&self, lines: &mut String, row: &[Shown], slots: &[Slot], screen: &Screen) {
        let is_whole = |column: usize| slots.iter().any(|slot| slot.column == column && slot.holds(&row[column].text));
        let goes_below = |column: usize| row[column].is_urgent && !is_whole(column);
        for slot in slots {
            let cell = &row[slot.column];
            let column = &self.columns[slot.column];
            let text = if goes_below(slot.column) { Cow::from("") } else { column.shorten(&cell.text, slot.width) };
            let padding = slot.width.saturating_sub(text::width(&text));
            let before = if column.align == Align::Right { padding } else { 0 };
            lines.extend(std::iter::repeat_n(' ', before));
            lines.push_str(&screen.paint(cell.style, &text));
            lines.extend(std::iter::repeat_n(' ', padding - before + GAP));
        }
        lines.truncate(lines.trim_end_matches(' ').len());
        lines.push('\n');

        for cell in (0..row.len()).filter(|&column| goes_below(column)).map(|column| &row[column]) {
            let line = format!("  ↳ {}", cell.text);
            lines.push_str(&screen.paint(cell.style, &text::truncate(&line, screen.columns.unwrap_or(usize::MAX))));
            lines.push('\n');
        }
    }

    /// The records for these rows, after the header unless that has been given.
    fn csv(&mut self, rows: &[Row]) -> String {
        const IN_MEMORY: &str = "records of one length can always be written to memory";
        let columns: Vec<usize> = (0..self.columns.len()).filter(|&at| self.columns[at].csv_title.is_some()).collect();
        let mut writer = csv::Writer::from_writer(Vec::new());
        if self.header.is_none() {
            writer.write_record(self.columns.iter().filter_map(|column| column.csv_title)).expect(IN_MEMORY);
        }
        for row in rows {
            let fields = columns.iter().map(|&column| self.cell_of[column](row).value.for_spreadsheets(self.calendar));
            writer.write_record(fields).expect(IN_MEMORY);
        }
        self.header = Some(columns);
        String::from_utf8_lossy(&writer.into_inner().expect(IN_MEMORY)).into_owned()
    }
}
