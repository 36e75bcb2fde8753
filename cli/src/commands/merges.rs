use clap::Args;
use runcore_host::history::Merge;

use crate::args::TableFlags;
use crate::calendar::Calendar;
use crate::exit::{Result, Status};
use crate::output::{self, ACCENT, Format, WARNING};
use crate::records::PathOperand;
use crate::table::{Cell, Column, Table};
use crate::text;

/// The changes that still wait for a final verdict
#[derive(Args)]
#[command(after_help = "Examples:
  runcore merges
  runcore merges ~/harness --json")]
pub struct Merges {
    #[command(flatten)]
    path: PathOperand,
    #[command(flatten)]
    output: TableFlags,
}

impl Merges {
    pub fn run(&self) -> Result<Status> {
        let history = self.path.records()?.history()?;
        let merges = history.pending_merges()?;
        output::report_warnings(history.unread_archives()?);
        match self.output.format() {
            Format::Json => output::print_json(&merges)?,
            Format::Text if merges.is_empty() => output::print_line("no pending merges")?,
            format => table(&Calendar::new(None)?).print(format, &merges)?,
        }
        Ok(Status::DONE)
    }
}

fn table(calendar: &Calendar) -> Table<'_, Merge> {
    let mut table = Table::<Merge>::new(calendar);
    table.add(Column::fixed("id"), |merge| Cell::id(&merge.run_id));
    table.add(Column::text("role", 12), |merge| Cell::text(&merge.role));
    table.add(Column::text("commit", 12), |merge| Cell::commit(&merge.commit));
    table.add(Column::number("attempts").expendable(1), |merge| Cell::count(merge.attempts));
    table.add(Column::text("last result", 18).in_csv_as("last_result"), |merge| match &merge.last_result {
        Some(result) => Cell::labelled(text::result_label(&result.to_string()), result).styled(WARNING),
        None => Cell::labelled("none yet", "").styled(ACCENT),
    });
    table
}
