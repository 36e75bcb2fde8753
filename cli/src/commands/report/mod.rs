mod charts;
mod facts;
mod numbers;
mod page;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;

use crate::args::WindowFlags;
use crate::exit::{Failure, Result, Status};
use crate::output;
use crate::records::PathOperand;
use facts::Facts;

/// Write one HTML page about spend and outcomes
#[derive(Args)]
#[command(after_help = "The page stands alone: it needs no network and no script.

Examples:
  runcore report -o report.html
  runcore report ~/harness --since 2027-01-01 --until 2027-02-01 --title January -o january.html")]
pub struct Report {
    #[command(flatten)]
    path: PathOperand,
    /// The file to write [default: standard output, unless that is a terminal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    window: WindowFlags,
    /// The page's heading
    #[arg(long, value_name = "TEXT", default_value = "Agent spend and outcomes")]
    title: String,
}

impl Report {
    pub fn run(&self) -> Result<Status> {
        if self.output.is_none() && io::stdout().is_terminal() {
            return Err(Failure::new("-o is missing: name the file to write, as in -o report.html"));
        }
        if let Some(file) = &self.output
            && self.path.home()?.may_keep_records_in(file)
        {
            return Err(Failure::new(format!("-o names {}, which holds records; name another file", file.display())));
        }
        let calendar = self.window.zone.calendar()?;
        let facts = Facts::gather(&self.path.records()?, &self.window, &calendar)?;
        let page = page::render(&self.title, &facts, &calendar).into_string();
        match self.output.as_ref().filter(|file| file.as_os_str() != "-") {
            Some(file) => {
                fs::write(file, page).map_err(|error| Failure::io(format!("write {}", file.display()), error))?
            }
            None => output::print(&page)?,
        }
        output::report_skipped(&facts.spend.skipped);
        output::report_skipped(&facts.outcomes.skipped);
        Ok(Status::DONE)
    }
}
