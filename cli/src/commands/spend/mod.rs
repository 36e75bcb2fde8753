mod calls;
mod rollup;

use clap::Args;
use runcore_host::spend::{Dimension, Query, Tokens, Where};
use runcore_host::{Ledger, Text};

use crate::args::{self, List, TableFlags, WindowFlags};
use crate::exit::{Failure, Result, Status};
use crate::output::{self, Format};
use crate::records::{self, PathOperand, Records};
use crate::table::{Cell, Column, Table};

/// What the calls to models cost, and how much of that was wasted
#[derive(Args)]
#[command(after_help = "A call with no known amount is unpriced, not free.

Examples:
  runcore spend --since today --budget 25
  runcore spend --by day,model --since 30d --tz Europe/Berlin --csv
  runcore spend --by run --failed")]
pub struct Spend {
    #[command(flatten)]
    path: PathOperand,
    /// Group by any of model, day, month, role, stage, host, run, tag, project, op, wave and council
    #[arg(long, value_name = "A,B", value_parser = args::words::<Dimension>, default_value = "model")]
    by: List<Dimension>,
    /// Each call in place of sums
    #[arg(long, conflicts_with_all = ["by", "budget"])]
    calls: bool,
    #[command(flatten)]
    window: WindowFlags,
    /// Only models whose name starts with this
    #[arg(long, value_name = "PREFIX", value_parser = args::text)]
    model: Option<Text>,
    /// Only the run whose id starts so, and its descendants
    #[arg(long, value_name = "ID", value_parser = args::text)]
    run: Option<Text>,
    /// Only this role
    #[arg(long, value_parser = args::text)]
    role: Option<Text>,
    /// Only this stage
    #[arg(long, value_parser = args::text)]
    stage: Option<Text>,
    /// Only this machine
    #[arg(long, value_parser = args::text)]
    host: Option<Text>,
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
        let records = self.path.records()?;
        let ledger = records.ledger()?;
        let query = self.query(&records, &ledger)?;
        if self.calls { self.list(&ledger, &query) } else { self.sum(&ledger, &query) }
    }

    fn list(&self, ledger: &Ledger, query: &Query) -> Result<Status> {
        let answer = ledger.calls(query)?;
        match self.output.format() {
            Format::Json => output::print_json(&answer)?,
            Format::Text if answer.calls.is_empty() => output::print_line("no calls")?,
            format => calls::table(&self.window.zone.calendar()?).print(format, &answer.calls)?,
        }
        output::report_skipped(&answer.skipped);
        Ok(Status::DONE)
    }

    fn sum(&self, ledger: &Ledger, query: &Query) -> Result<Status> {
        let answer = ledger.rollup(query)?;
        let printed = match self.output.format() {
            Format::Json => output::print_json(&answer),
            format => rollup::print(&answer, &self.by.0, &self.window, format),
        };
        output::report_skipped(&answer.skipped);
        let is_overspent = answer.budget.is_some_and(|budget| budget.remaining < 0.0);
        Status::alert_if(is_overspent).after(printed)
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
            role: self.role.clone(),
            stage: self.stage.clone(),
            host: self.host.clone(),
            tag: self.tag.clone(),
            project,
            op: self.op.clone(),
            wave: self.wave.clone(),
            council: self.council.clone(),
            failed: self.failed,
            ..Where::default()
        };
        Ok(Query {
            by: self.by.0[0],
            by_each: if self.by.0.len() > 1 { self.by.0.clone() } else { Vec::new() },
            since: self.window.since.clone(),
            until: self.window.until.clone(),
            time_zone: self.window.zone.name.clone(),
            filter,
            budget: self.budget,
        })
    }
}

/// The id that `--run` means. A ledger may be all that knows a run, but that is the slowest place to look.
fn whole_id(name: &Text, records: &Records, ledger: &Ledger) -> Result<Text> {
    if let Some(id) = records.id_beside_ledger(name)? {
        return Ok(id);
    }
    let spenders = ledger.rollup(&Query { by: Dimension::Run, ..Query::default() })?.groups;
    let ids = spenders.into_iter().filter_map(|group| group.key).filter(|id| id.starts_with(name));
    Ok(records::only_id(name, ids.collect())?.unwrap_or_else(|| name.clone()))
}

/// Gives CSV a column for each kind of token, since each has its own price.
fn add_token_columns<'a, Row: 'a>(table: &mut Table<'a, Row>, tokens_of: fn(&Row) -> &Tokens) {
    let mut add = |title, count: fn(&Tokens) -> u64| {
        table.add(Column::csv_only(title), move |row| Cell::count(count(tokens_of(row))));
    };
    add("input_tokens", |tokens| tokens.input);
    add("output_tokens", |tokens| tokens.output);
    add("reasoning_tokens", |tokens| tokens.reasoning);
    add("cache_read_tokens", |tokens| tokens.cache_read);
    add("cache_write_tokens", |tokens| tokens.cache_write);
}
