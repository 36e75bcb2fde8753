use std::path::PathBuf;

use clap::Args;
use runcore_host::backend::redacted;

use crate::args::JsonFlag;
use crate::exit::{Result, Status};
use crate::output::{self, Format, ProgressBar};
use crate::records::Home;
use crate::text;

/// Copy records between folders and databases
#[derive(Args)]
#[command(after_help = "Run again, it finishes a copy that was interrupted, or brings one up to date.

Examples:
  runcore copy ~/harness postgres://harness@db.example/records
  runcore copy postgres://harness@db.example/records ~/backup")]
pub struct Copy {
    /// A folder or a postgres:// URL, which is only read
    from: PathBuf,
    /// An empty one, or an earlier copy
    to: PathBuf,
    #[command(flatten)]
    output: JsonFlag,
}

impl Copy {
    pub fn run(&self) -> Result<Status> {
        let from = Home::new(Some(&self.from))?;
        let to = Home::new(Some(&self.to))?;
        let mut bar = ProgressBar::new("copying");
        let copied = runcore_host::copy(from.path(), to.path(), move |progress| {
            bar.update(progress.done_bytes, progress.total_bytes);
        })?;
        if self.output.format() == Format::Json {
            output::print_json(&copied)?;
        } else {
            let log = text::bytes(copied.log_bytes);
            let ledger = text::bytes(copied.ledger_bytes);
            output::print_line(&format!("{} now has a log of {log} and a ledger of {ledger}", redacted(to.path())))?;
        }
        Ok(Status::DONE)
    }
}
