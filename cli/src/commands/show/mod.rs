mod facts;
mod tables;

use clap::Args;
use runcore_host::Text;
use runcore_host::recorder::Description;

use crate::args::{self, TableFlags, ZoneFlag};
use crate::calendar::Calendar;
use crate::exit::{Result, Status};
use crate::output::{self, Format, Screen};
use crate::records::{self, PathOperand};

/// One run: its stages with time and cost, its children, its merge and its error
#[derive(Args)]
#[command(after_help = "With --csv, it prints the stages.

Examples:
  runcore show 3f2a
  runcore show feature#12 ~/harness --json")]
pub struct Show {
    /// Any unique start of a run's id, or its role and number, as in feature#12
    #[arg(value_parser = args::text)]
    id: Text,
    #[command(flatten)]
    path: PathOperand,
    #[command(flatten)]
    zone: ZoneFlag,
    #[command(flatten)]
    output: TableFlags,
}

impl Show {
    pub fn run(&self) -> Result<Status> {
        let recorder = self.path.records()?.visitor()?;
        let id = records::find_id(&self.id, recorder.registry(), recorder.history())?;
        let description = recorder.describe(id.ok_or_else(|| records::unknown_run(&self.id))?)?;
        output::report_warnings(recorder.registry().take_warnings());
        let calendar = self.zone.calendar()?;
        match self.output.format() {
            Format::Json => output::print_json(&description)?,
            Format::Csv => tables::stages(&calendar).print(Format::Csv, &description.stages)?,
            Format::Text => output::print(&account(&description, &calendar))?,
        }
        Ok(Status::DONE)
    }
}

fn account(description: &Description, calendar: &Calendar) -> String {
    let screen = Screen::detect();
    let mut parts = vec![facts::text(description, calendar, &screen)];
    if !description.stages.is_empty() {
        parts.push(tables::stages(calendar).text(&description.stages, &screen));
    }
    if !description.children.is_empty() {
        parts.push(tables::children(calendar).text(&description.children, &screen));
    }
    if !description.merges.is_empty() {
        parts.push(tables::merge_attempts(calendar).text(&description.merges, &screen));
    }
    parts.join("\n")
}
