use std::collections::HashMap;

use anstyle::Style;
use clap::Args;
use jiff::civil::Date;
use runcore_host::spend::{Budget, Dimension, Query, Rollup, Sums, Where};
use runcore_host::{Ledger, Text};

use crate::args::{self, TableFlags, WindowFlags};
use crate::calendar::Calendar;
use crate::exit::{Failure, Result, Status};
use crate::output::{self, ACCENT, BAD, FAINT, Format, GOOD, HEADING, PLAIN, Screen, WARNING};
use crate::records::{self, PathOperand, Records};
use crate::table::{Cell, Column, Table, Value};
use crate::text;

const BAR_CELLS: usize = 20;

/// What the calls to models cost, and how much of that was wasted
#[derive(Args)]
#[command(after_help = "A call with no known amount is unpriced, not free.

Examples:
  runcore spend --since today --budget 25
  runcore spend --by day --since 30d --tz Europe/Berlin --csv
  runcore spend --by run --failed")]
pub struct Spend {
    #[command(flatten)]
    path: PathOperand,
    /// Group by model, day, run, tag, project, op, wave or council
    #[arg(long, value_name = "KEY", default_value = "model")]
    by: Dimension,
    #[command(flatten)]
    window: WindowFlags,
    /// Only models whose name starts with this
    #[arg(long, value_name = "PREFIX", value_parser = args::text)]
    model: Option<Text>,
    /// Only the run whose id starts so, and its descendants
    #[arg(long, value_name = "ID", value_parser = args::text)]
    run: Option<Text>,
    /// Only this tag
    #[arg(long, value_parser = args::text)]
    tag: Option<Text>,
    /// Only this project, as it was recorded; . is the current folder
    #[arg(long, value_name = "PATH", value_parser = args::text)]
    project: Option<Text>,
    /// Only this operation
    #[arg(long, value_parser = args::text)]
    op: Option<Text>,
    /// Only this wave
    #[arg(long, value_name = "ID", value_parser = args::text)]
    wave: Option<Text>,
    /// Only this council, by its run or its name
    #[arg(long, value_name = "ID", value_parser = args::text)]
    council: Option<Text>,
    /// Only what was wasted
    #[arg(long)]
    failed: bool,
    /// Say what is left of this amount, and exit with 1 if it is overspent
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    budget: Option<f64>,
    #[command(flatten)]
    output: TableFlags,
}

impl Spend {
    pub fn run(&self) -> Result<Status> {
        let records = self.path.records();
        let ledger = records.ledger()?;
        let rollup = ledger.rollup(&self.query(&records, &ledger)?)?;
        let printed = match self.output.format() {
            Format::Json => output::print_json(&rollup),
            format => self.print_table(format, &rollup),
        };
        let status = Status::alert_if(rollup.budget.is_some_and(|budget| budget.remaining < 0.0));
        output::report_skipped(&rollup.skipped);
        status.after(printed)
    }

    fn query(&self, records: &Records, ledger: &Ledger) -> Result<Query> {
        let project = match &self.project {
            Some(project) if *project == "." => {
                let folder = std::env::current_dir().map_err(|error| Failure::io("find the current folder", error))?;
                Some(folder.to_string_lossy().into_owned().into())
            }
            other => other.clone(),
        };
        let filter = Where {
            model: self.model.clone(),
            run: self.run.as_ref().map(|start| whole_id(start, records, ledger)).transpose()?,
            tag: self.tag.clone(),
            project,
            op: self.op.clone(),
            wave: self.wave.clone(),
            council: self.council.clone(),
            failed: self.failed,
            ..Where::default()
        };
        Ok(Query {
            by: self.by,
            since: self.window.since.clone(),
            until: self.window.until.clone(),
            time_zone: self.window.zone.name.clone(),
            filter,
            budget: self.budget,
            ..Query::default()
        })
    }

    fn print_table(&self, format: Format, rollup: &Rollup) -> Result<()> {
        let calendar = self.window.zone.calendar()?;
        let mut lines = Vec::from_iter(rollup.groups.iter().map(|group| Line::new(group.key.clone(), group.sums)));
        if self.by == Dimension::Day {
            lines = with_every_day(lines, &self.window, &calendar)?;
        }
        let mut table = table(self.by, rollup.total.amount, &calendar);
        // In a spreadsheet, totals would be summed with the rest.
        if format == Format::Csv {
            return table.print(format, &lines);
        }
        if lines.is_empty() && rollup.budget.is_none() {
            return output::print_line("no calls");
        }
        lines.push(Line { style: HEADING, bar_style: FAINT, ..Line::new(Some("total".into()), rollup.total) });
        lines.push(Line { bar_style: BAD, ..Line::new(Some("wasted".into()), rollup.wasted) });
        table.print(format, &lines)?;
        rollup.budget.map_or(Ok(()), |budget| print_budget(&budget, rollup.total.unpriced_calls))
    }
}

/// The id that `--run` means. The index knows parents that spent nothing, and the ledger the runs that it has dropped.
fn whole_id(start: &Text, records: &Records, ledger: &Ledger) -> Result<Text> {
    let spenders = ledger.rollup(&Query { by: Dimension::Run, ..Query::default() })?.groups;
    let mut ids = records::listed_ids(&records.registry_of_ledger()?).unwrap_or_default();
    ids.extend(spenders.into_iter().filter_map(|group| group.key));
    Ok(records::complete_id(start, ids)?.unwrap_or_else(|| start.clone()))
}

struct Line {
    key: Option<Text>,
    sums: Sums,
    style: Style,
    bar_style: Style,
}

impl Line {
    fn new(key: Option<Text>, sums: Sums) -> Self {
        Self { key, sums, style: PLAIN, bar_style: ACCENT }
    }

    fn day(&self) -> Option<Date> {
        self.key.as_ref()?.to_str().parse().ok()
    }
}

/// The lines in the order of their days, with one for each day on which nothing was spent.
fn with_every_day(lines: Vec<Line>, window: &WindowFlags, calendar: &Calendar) -> Result<Vec<Line>> {
    let mut by_day = HashMap::new();
    let mut undated = Vec::new();
    for line in lines {
        match line.day() {
            Some(day) => drop(by_day.insert(day, line)),
            None => undated.push(line),
        }
    }
    let days = calendar.days(window, by_day.keys().copied())?;
    let quiet = |day: Date| Line { style: FAINT, ..Line::new(Some(day.to_string().into()), Sums::default()) };
    Ok(days.into_iter().map(|day| by_day.remove(&day).unwrap_or_else(|| quiet(day))).chain(undated).collect())
}

fn table(by: Dimension, total: f64, calendar: &Calendar) -> Table<'_, Line> {
    let share = move |line: &Line| Some(line.sums.known_amount()? / total).filter(|share| share.is_finite());
    let mut table = Table::<Line>::new(calendar);
    table.add(Column::text(by.as_str(), 24), |line| {
        line.key.as_ref().map_or(Cell::labelled("(none)", ""), Cell::text).styled(line.style)
    });
    table.add(Column::number("calls").expendable(4), |line| Cell::count(line.sums.calls).styled(line.style));
    table.add(Column::number("unpriced").in_csv_as("unpriced_calls"), |line| {
        Cell::count(line.sums.unpriced_calls).styled(if line.sums.unpriced_calls > 0 { WARNING } else { FAINT })
    });
    table.add(Column::number("tokens").expendable(2), |line| {
        Cell::from(Value::Tokens(line.sums.tokens.total() as u64)).styled(line.style)
    });
    table.add(Column::number("cost").in_csv_as("cost_usd"), |line| {
        Cell::cost(line.sums.known_amount()).styled(line.style)
    });
    table.add(Column::number("share").expendable(3), move |line| {
        Cell::if_known(share(line).map(Value::Share)).styled(line.style)
    });
    table.add(Column::fixed("").not_in_csv().expendable(1), move |line| match share(line) {
        _ if line.style == FAINT => Cell::text("no spend").styled(FAINT),
        share => Cell::optional_text(share.map(|share| text::bar(share, BAR_CELLS))).styled(line.bar_style),
    });
    table
}

fn print_budget(budget: &Budget, unpriced_calls: u64) -> Result<()> {
    let is_over = budget.remaining < 0.0;
    let difference = text::dollars(budget.remaining.abs());
    let relation = if is_over { "over" } else { "left of" };
    let mut line = format!("{difference} {relation} a budget of {}", text::dollars(budget.limit));
    if unpriced_calls > 0 && !is_over {
        line += &format!(", not counting {}", text::counted(unpriced_calls, "unpriced call"));
    }
    output::print(&format!("{}\n", Screen::detect().paint(if is_over { BAD } else { GOOD }, &line)))
}
