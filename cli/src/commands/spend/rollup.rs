//! A rollup as a table.

use std::collections::HashSet;

use anstyle::Style;
use jiff::civil::Date;
use runcore_host::Text;
use runcore_host::spend::{Budget, Dimension, Group, Rollup, Sums};

use crate::args::WindowFlags;
use crate::calendar::Calendar;
use crate::exit::Result;
use crate::output::{self, ACCENT, BAD, FAINT, Format, HEADING, PLAIN, Screen, WARNING};
use crate::table::{Cell, Column, Table, Value};
use crate::text;

const BAR_CELLS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Group,
    /// A day with no calls.
    Quiet,
    Total,
    Wasted,
}

struct Line {
    kind: Kind,
    keys: Vec<Option<Text>>,
    sums: Sums,
}

impl Line {
    fn of_group(group: &Group) -> Self {
        let keys = if group.keys.is_empty() { vec![group.key.clone()] } else { group.keys.clone() };
        Self { kind: Kind::Group, keys, sums: group.sums }
    }

    fn named(kind: Kind, name: impl Into<Text>, sums: Sums) -> Self {
        Self { kind, keys: vec![Some(name.into())], sums }
    }

    fn day(&self) -> Option<Date> {
        self.keys[0].as_ref()?.to_str().parse().ok()
    }

    fn style(&self) -> Style {
        match self.kind {
            Kind::Group | Kind::Wasted => PLAIN,
            Kind::Quiet => FAINT,
            Kind::Total => HEADING,
        }
    }
}

pub fn print(rollup: &Rollup, by: &[Dimension], window: &WindowFlags, format: Format) -> Result<()> {
    let calendar = window.zone.calendar()?;
    let mut lines = Vec::from_iter(rollup.groups.iter().map(Line::of_group));
    if by[0] == Dimension::Day {
        lines.extend(quiet_days(&lines, window, &calendar)?);
    }
    if matches!(by[0], Dimension::Day | Dimension::Month) {
        lines.sort_by_key(|line| (line.keys[0].is_none(), line.keys[0].clone()));
    }
    let mut table = table(by, rollup.total.amount, &calendar);
    // In a spreadsheet, totals would be summed with the rest.
    if format == Format::Csv {
        return table.print(format, &lines);
    }
    if lines.is_empty() && rollup.budget.is_none() {
        return output::print_line("no calls");
    }
    lines.push(Line::named(Kind::Total, "total", rollup.total));
    lines.push(Line::named(Kind::Wasted, "wasted", rollup.wasted));
    table.print(format, &lines)?;
    rollup.budget.as_ref().map_or(Ok(()), print_budget)
}

fn quiet_days(lines: &[Line], window: &WindowFlags, calendar: &Calendar) -> Result<Vec<Line>> {
    let busy: HashSet<Date> = lines.iter().filter_map(Line::day).collect();
    let quiet = calendar.days(window, busy.iter().copied())?.into_iter().filter(|day| !busy.contains(day));
    Ok(quiet.map(|day| Line::named(Kind::Quiet, day.to_string(), Sums::default())).collect())
}

fn table<'a>(by: &[Dimension], total: f64, calendar: &'a Calendar) -> Table<'a, Line> {
    let share = move |line: &Line| Some(line.sums.known_amount()? / total).filter(|share| share.is_finite());
    let mut table = Table::<Line>::new(calendar);
    for (place, dimension) in by.iter().enumerate() {
        table.add(Column::text(dimension.as_str(), 24), move |line| match line.keys.get(place) {
            Some(key) => Cell::key(key.as_ref(), "(none)").styled(line.style()),
            None => Cell::EMPTY,
        });
    }
    table.add(Column::number("calls").expendable(4), |line| Cell::count(line.sums.calls).styled(line.style()));
    table.add(Column::unpriced(), |line| {
        Cell::count(line.sums.unpriced_calls).styled(if line.sums.unpriced_calls > 0 { WARNING } else { FAINT })
    });
    table.add(Column::number("tokens").expendable(2), |line| {
        Cell::from(Value::Tokens(line.sums.tokens.total())).styled(line.style())
    });
    table.add(Column::cost(), |line| Cell::cost(line.sums.known_amount()).styled(line.style()));
    table.add(Column::number("share").expendable(3), move |line| {
        Cell::if_known(share(line).map(Value::Share)).styled(line.style())
    });
    table.add(Column::fixed("").not_in_csv().expendable(1), move |line| {
        let bar = Cell::optional_text(share(line).map(|share| text::bar(share, BAR_CELLS)));
        match line.kind {
            Kind::Group => bar.styled(ACCENT),
            Kind::Quiet => Cell::text("no spend").styled(FAINT),
            Kind::Total => bar.styled(FAINT),
            Kind::Wasted => bar.styled(BAD),
        }
    });
    super::add_token_columns(&mut table, |line| &line.sums.tokens);
    table
}

fn print_budget(budget: &Budget) -> Result<()> {
    output::print(&format!("{}\n", Screen::detect().paint(output::budget_style(budget), &text::budget(budget))))
}
