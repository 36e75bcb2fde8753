use anstyle::Style;
use clap::Args;
use runcore_host::Text;
use runcore_host::history::{Class, GroupBy, Query, Row, Tally};

use super::{DEFAULT_ROWS, FOLLOWER_PAUSE};
use crate::args::{self, List, TableFlags, WindowFlags};
use crate::calendar::Calendar;
use crate::exit::{Failure, Result, Status};
use crate::output::{self, ACCENT, BAD, FAINT, Format, GOOD, HEADING, PLAIN, WARNING};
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
    /// Group the summary by role, model or day
    #[arg(long, value_name = "KEY")]
    by: Option<GroupBy>,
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
        let history = self.path.records().history()?;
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
        let by = self.by.unwrap_or(GroupBy::Role);
        let answer = history.summary(by, &self.query())?;
        match self.output.format() {
            Format::Json => output::print_json(&answer)?,
            Format::Text if answer.total.runs == 0 => self.print_none()?,
            format => {
                let groups = answer.groups.iter();
                let mut lines = Vec::from_iter(groups.map(|group| Line::Group(group.key.as_ref(), &group.tally)));
                // In a spreadsheet, a total would be summed with the rest.
                if format == Format::Text {
                    lines.push(Line::Total(&answer.total));
                }
                summary_table(by, calendar).print(format, &lines)?;
            }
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
    table.add(Column::text("role", 12), |row| row.role.as_ref().map_or(Cell::labelled("?", ""), Cell::text));
    table.add(Column::fixed("run").expendable(4), |row| Cell::run_number(row.run));
    table.add(Column::text("result", 18), |row| match &row.result {
        Some(result) => result_cell(&result.to_str(), row.class),
        None => Cell::labelled("?", "").styled(BAD),
    });
    table.add(Column::text("model", 16).unless_empty().expendable(2), |row| Cell::optional_text(row.model.as_ref()));
    table.add(Column::number("took").in_csv_as("duration_ms").expendable(3), |row| {
        Cell::if_known(row.duration_ms.map(Value::Span))
    });
    table.add(Column::number("tokens").unless_empty().expendable(1), |row| {
        Cell::optional(row.tokens.map(Value::Tokens))
    });
    table.add(Column::number("cost").in_csv_as("cost_usd").unless_empty(), |row| {
        Cell::optional(row.cost_usd.map(Value::Dollars))
    });
    table.add(Column::text("detail", 20).not_in_csv().expendable(6), |row| match (&row.error, &row.summary) {
        (Some(error), Some(summary)) => Cell::error(format!("{error} · {summary}")),
        (Some(error), None) => Cell::error(error),
        (None, summary) => Cell::optional_text(summary.as_ref()),
    });
    table.add(Column::csv_only("summary"), |row| Cell::optional_text(row.summary.as_ref()));
    table.add(Column::csv_only("error"), |row| Cell::optional_text(row.error.as_ref()));
    table.add(Column::csv_only("commit"), |row| Cell::optional_text(row.commit.as_ref()));
    table
}

fn result_cell(result: &str, class: Class) -> Cell {
    Cell::labelled(result_label(result), result).styled(result_style(result, class))
}

/// A run's result in everyday words.
pub fn result_label(result: &str) -> String {
    match result {
        "changed" => "merged".into(),
        "queued" => "waiting to merge".into(),
        "rejected" => "rejected in review".into(),
        "review_error" => "review failed".into(),
        "aborted" => "interrupted".into(),
        "quiet_killed" => "stalled, resumed".into(),
        "user_aborted" => "stopped by you".into(),
        other => other.replace('_', " "),
    }
}

fn result_style(result: &str, class: Class) -> Style {
    match class {
        Class::Changes if result == "queued" => ACCENT,
        Class::Changes => GOOD,
        Class::None => FAINT,
        Class::Refused => WARNING,
        Class::Problems => BAD,
    }
}

/// A line of the summary.
enum Line<'a> {
    Group(Option<&'a Text>, &'a Tally),
    Total(&'a Tally),
}

impl Line<'_> {
    fn cell(&self, cell_of: impl Fn(&Tally) -> Cell) -> Cell {
        match self {
            Self::Group(_, tally) => cell_of(tally).styled(PLAIN),
            Self::Total(tally) => cell_of(tally).styled(HEADING),
        }
    }
}

fn summary_table<'a>(by: GroupBy, calendar: &'a Calendar) -> Table<'a, Line<'a>> {
    let mut table = Table::<Line>::new(calendar);
    table.add(Column::text(by.as_str(), 20), |line| match line {
        Line::Group(Some(key), _) => Cell::text(key),
        Line::Group(None, _) => Cell::labelled("(unknown)", ""),
        Line::Total(_) => Cell::text("total").styled(HEADING),
    });
    let mut add = |column, cell_of: fn(&Tally) -> Cell| table.add(column, move |line| line.cell(cell_of));
    add(Column::number("runs"), |tally| Cell::count(tally.runs));
    add(Column::number("changes").expendable(7), |tally| Cell::count(tally.changes));
    add(Column::number("none").expendable(6), |tally| Cell::count(tally.none));
    add(Column::number("refused").expendable(5), |tally| Cell::count(tally.refused));
    add(Column::number("problems").expendable(8), |tally| Cell::count(tally.problems));
    add(Column::number("tokens").expendable(3), |tally| Value::Tokens(tally.tokens as u64).into());
    add(Column::number("cost").in_csv_as("cost_usd"), |tally| Value::Dollars(tally.cost_usd).into());
    add(Column::number("time").in_csv_as("duration_ms").expendable(2), |tally| {
        Cell::if_known(tally.duration_ms.map(Value::Span))
    });
    add(Column::time("last change").in_csv_as("last_change").expendable(1), |tally| Cell::time(tally.last_change_ts));
    table
}
