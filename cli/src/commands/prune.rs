use std::path::PathBuf;

use clap::Args;
use runcore_host::prune::Pruned;
use runcore_host::{Moment, Present};

use crate::args::{self, JsonFlag, ZoneFlag};
use crate::exit::{Result, Status};
use crate::output::{self, Format, ProgressBar};
use crate::records::PathOperand;
use crate::text;

/// Remove the runs that ended before some time, with their events and calls
#[derive(Args)]
#[command(after_help = "It is safe while a harness is at work. Running runs, pending merges and recent calls stay.

Examples:
  runcore prune --before 90d --dry-run
  runcore prune ~/harness --before 2027-01-01 --archive ~/harness-2026")]
pub struct Prune {
    #[command(flatten)]
    path: PathOperand,
    /// Runs that ended earlier go: 90d, today or an ISO date
    #[arg(long, value_name = "TIME", value_parser = args::moment)]
    before: Moment,
    /// Move their lines to the records in this folder, and do not delete them
    #[arg(long, value_name = "PATH")]
    archive: Option<PathBuf>,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    zone: ZoneFlag,
    #[command(flatten)]
    output: JsonFlag,
}

impl Prune {
    pub fn run(&self) -> Result<Status> {
        let records = self.path.records()?;
        let recorder = if self.dry_run { records.visitor()? } else { records.writer()? };
        let prune = runcore_host::prune::Prune {
            before: Some(self.zone.calendar()?.resolve("--before", &self.before)?.into()),
            archive: self.archive.clone(),
            dry_run: self.dry_run,
        };
        let mut bar = ProgressBar::new("pruning");
        let pruned = recorder.prune_with_progress(&prune, &Present::system(), &mut |progress| {
            bar.update(progress.done_bytes, progress.total_bytes);
        })?;
        drop(bar);
        if self.output.format() == Format::Json {
            output::print_json(&pruned)?;
        } else {
            output::print_line(&self.in_words(&pruned))?;
        }
        Ok(Status::DONE)
    }

    fn in_words(&self, pruned: &Pruned) -> String {
        let verb = match (self.dry_run, self.archive.is_some()) {
            (true, true) => "would archive",
            (true, false) => "would delete",
            (false, true) => "archived",
            (false, false) => "deleted",
        };
        let runs = text::counted(pruned.runs, "run");
        let events = text::counted(pruned.events, "event");
        let calls = text::counted(pruned.calls, "call");
        let mut words = format!("{verb} {runs}, {events} and {calls} ({})", text::bytes(pruned.bytes));
        if pruned.spared > 0 {
            let spared = text::counted(pruned.spared, "old run");
            words += &format!(", and kept {spared} for a pending merge, a recent call, a budget or a tree");
        }
        words
    }
}
