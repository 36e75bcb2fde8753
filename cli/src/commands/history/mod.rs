mod summary;

use clap::Args;
use runcore_host::Text;
use runcore_host::history::{Class, GroupBy, Query, Row};

use super::{DEFAULT_ROWS, FOLLOWER_PAUSE};
use crate::args::{self, List, TableFlags, WindowFlags};
use crate::calendar::Calendar;
use crate::exit::{Failure, Result, Status};
use crate::output::{self, Format};
use crate::records::PathOperand;
use crate::table::{Cell, Column, Table, Value};

/// One row for each finished run, with its merge verdict
#[derive(Args)]
#[command(after_help = "Examples:
  runcore history
  runcore history ~/project --since 7d --summary --by model
  runcore history --role feature --result problems -n 500 --csv
  runcore history -f")]
pub struct History {
    #[command(flatten)]
    path: PathOperand,
    /// The newest N runs that match [default: 20, or all with --since or --summary]
    #[arg(short = 'n', long, value_name = "N", value_parser = args::at_least::<1>)]
    last: Option<usize>,
    #[command(flatten)]
    window: WindowFlags,
    /// Only these roles
    #[arg(long, value_name = "A,B", value_parser = args::texts)]
    role: Option<List<Text>>,
    /// Only these of merged, none, refused, problems
    #[arg(long, value_name = "A,B", value_parser = args::words::<Class>)]
    result: Option<List<Class>>,
    /// Only these models
    #[arg(long, value_name = "A,B", value_parser = args::texts)]
    model: Option<List<Text>>,
    /// Only runs that mention this, whatever its case
    #[arg(long, value_name = "TEXT", value_parser = args::text, allow_hyphen_values = true)]
    grep: Option<Text>,
    /// Counts and sums in place of rows
    #[arg(long, conflicts_with = "follow")]
    summary: bool,
    /// Group the summary by any of role, model, day, month, host and stage [default: role]
    #[arg(long, value_name = "A,B", value_parser = args::words::<GroupBy>)]
    by: Option<List<GroupBy>>,
    /// Oldest first, and then each run as it ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    output: TableFlags,
}

impl History {
    pub fn run(&self) -> Result<Status> {
        if self.by.is_some() && !self.summary {
            return Err(Failure::new("--by needs --summary"));
        }
        let history = self.path.records()?.history()?;
        let calendar = self.window.zone.calendar()?;
        if self.follow {
            self.follow(&history, &calendar)?;
        } else if self.summary {
            self.summarise(&history, &calendar)?;
        } else {
            self.list(&history, &calendar)?;
        }
        Ok(Status::DONE)
    }

    fn query(&self) -> Query {
        let takes_all = self.window.since.is_some() || self.summary;
        Query {
            last: self.last.or((!takes_all).then_some(DEFAULT_ROWS)),
            since: self.window.since.clone(),
            until: self.window.until.clone(),
            time_zone: self.window.zone.name.clone(),
            roles: List::items(&self.role),
            classes: List::items(&self.result),
            models: List::items(&self.model),
            grep: self.grep.clone(),
        }
    }

    fn list(&self, history: &runcore_host::History, calendar: &Calendar) -> Result<()> {
        let answer = history.rows(&self.query())?;
        match self.output.format() {
            Format::Json => output::print_json(&answer)?,
            Format::Text if answer.rows.is_empty() => self.print_none()?,
            format => row_table(calendar).print(format, &answer.rows)?,
        }
        output::report_skipped(&answer.skipped);
        self.report_coverage(answer.covered);
        Ok(())
    }

    fn summarise(&self, history: &runcore_host::History, calendar: &Calendar) -> Result<()> {
        let by = List::items(&self.by).unwrap_or_else(|| vec![GroupBy::Role]);
        let answer = match by[..] {
            [only] => history.summary(only, &self.query())?,
            _ => history.summary(by.clone(), &self.query())?,
        };
        match self.output.format() {
            Format::Json => output::print_json(&answer)?,
            Format::Text if answer.total.runs == 0 => self.print_none()?,
            format => summary::print(&answer, &by, format, calendar)?,
        }
        output::report_skipped(&answer.skipped);
        self.report_coverage(answer.covered);
        Ok(())
    }

    fn follow(&self, history: &runcore_host::History, calendar: &Calendar) -> Result<()> {
        let mut follower = history.follow(&self.query())?;
        let mut table = row_table(calendar);
        loop {
            let ended = follower.poll()?;
            match self.output.format() {
                Format::Json => output::print_json_lines(&ended.rows)?,
                format => table.print(format, &ended.rows)?,
            }
            output::report_skipped(&ended.skipped);
            if !ended.more {
                std::thread::sleep(FOLLOWER_PAUSE);
            }
        }
    }

    fn print_none(&self) -> Result<()> {
        let has_filter = self.role.is_some() || self.result.is_some() || self.model.is_some() || self.grep.is_some();
        output::print_line(if has_filter || self.window.is_bounded() { "no runs match" } else { "no runs yet" })
    }

    fn report_coverage(&self, is_covered: bool) {
        if !is_covered && self.output.format() != Format::Json {
            output::remark("the log begins inside this window, so any earlier runs are not counted");
        }
    }
}

fn row_table(calendar: &Calendar) -> Table<'_, Row> {
    let mut table = Table::<Row>::new(calendar);
    table.add(Column::time("time").expendable(5), |row| Cell::time(row.ts));
    table.add(Column::fixed("id").unless_empty(), |row| row.run_id.as_ref().map_or(Cell::EMPTY, Cell::id));
    table.add(Column::text("role", 12), |row| Cell::key(row.role.as_ref(), "?"));
    table.add(Column::fixed("run").expendable(4), |row| Cell::run_number(row.run));
    table.add(Column::text("result", 18), |row| Cell::result(row.result.as_ref()));
    table.add(Column::text("model", 16).unless_empty().expendable(2), |row| Cell::optional_text(row.model.as_ref()));
    table.add(Column::took().expendable(3), |row| Cell::if_known(row.duration_ms.map(Value::Span)));
    table.add(Column::number("tokens").unless_empty().expendable(1), |row| {
        Cell::optional(row.tokens.map(Value::Tokens))
    });
    table.add(Column::cost().unless_empty(), |row| match row.unpriced_calls {
        Some(1..) => Cell::cost(row.cost_usd),
        _ => Cell::optional(row.cost_usd.map(Value::Dollars)),
    });
    table.add(Column::unpriced().unless_empty(), |row| row.unpriced_calls.map_or(Cell::EMPTY, Cell::unpriced));
    table.add(Column::text("detail", 20).not_in_csv().expendable(6), |row| {
        Cell::detail(row.error.as_ref(), row.summary.as_ref())
    });
    table.add(Column::csv_only("summary"), |row| Cell::optional_text(row.summary.as_ref()));
    table.add(Column::csv_only("error"), |row| Cell::optional_text(row.error.as_ref()));
    table.add(Column::csv_only("commit"), |row| Cell::optional_text(row.commit.as_ref()));
    table
}
