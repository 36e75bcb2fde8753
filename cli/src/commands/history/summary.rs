//! A summary as a table.

use runcore_host::history::{Group, GroupBy, Summary, Tally};

use crate::calendar::Calendar;
use crate::exit::Result;
use crate::output::{Format, HEADING};
use crate::table::{Cell, Column, Table, Value};

enum Line<'a> {
    Group(&'a Group),
    Total(&'a Tally),
}

impl Line<'_> {
    fn key_cell(&self, place: usize) -> Cell {
        match self {
            Self::Group(group) => Cell::key(group.keys.get(place).unwrap_or(&group.key).as_ref(), "(unknown)"),
            Self::Total(_) if place == 0 => Cell::text("total").styled(HEADING),
            Self::Total(_) => Cell::EMPTY,
        }
    }

    fn tally_cell(&self, cell_of: impl Fn(&Tally) -> Cell) -> Cell {
        match self {
            Self::Group(group) => cell_of(&group.tally),
            Self::Total(tally) => cell_of(tally).styled(HEADING),
        }
    }
}

pub fn print(summary: &Summary, by: &[GroupBy], format: Format, calendar: &Calendar) -> Result<()> {
    let mut lines = Vec::from_iter(summary.groups.iter().map(Line::Group));
    // In a spreadsheet, a total would be summed with the rest.
    if format == Format::Text {
        lines.push(Line::Total(&summary.total));
    }
    let mut table = Table::<Line>::new(calendar);
    for (place, key) in by.iter().enumerate() {
        table.add(Column::text(key.as_str(), 20), move |line| line.key_cell(place));
    }
    let mut add = |column, cell_of: fn(&Tally) -> Cell| table.add(column, move |line| line.tally_cell(cell_of));
    add(Column::number("runs"), |tally| Cell::count(tally.runs));
    add(Column::number("changes").expendable(7), |tally| Cell::count(tally.changes));
    add(Column::number("none").expendable(6), |tally| Cell::count(tally.none));
    add(Column::number("refused").expendable(5), |tally| Cell::count(tally.refused));
    add(Column::number("problems").expendable(8), |tally| Cell::count(tally.problems));
    add(Column::number("merged").expendable(4), |tally| Cell::count(tally.merged));
    add(Column::number("pending").expendable(4), |tally| Cell::count(tally.pending));
    add(Column::number("tokens").expendable(3), |tally| Value::Tokens(tally.tokens).into());
    add(Column::cost(), |tally| Value::Dollars(tally.cost_usd).into());
    add(Column::unpriced().unless_empty(), |tally| Cell::unpriced(tally.unpriced_calls));
    add(Column::number("time").in_csv_as("duration_ms").expendable(2), |tally| {
        Cell::if_known(tally.duration_ms.map(Value::Span))
    });
    add(Column::time("last change").in_csv_as("last_change").expendable(1), |tally| Cell::time(tally.last_change_ts));
    table.print(format, &lines)
}
