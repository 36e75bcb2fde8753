use clap::Args;
use runcore_host::Text;
use runcore_host::registry::CancelAnswer;

use crate::args::{self, JsonFlag};
use crate::exit::{Result, Status};
use crate::output::{self, Format};
use crate::records::PathOperand;

/// Ask a run's owner to stop it
#[derive(Args)]
#[command(after_help = "No process is signalled. The exit status is 0 if the request was left, and 1 if not.

Examples:
  runcore cancel 3f2a
  runcore cancel 3f2a ~/harness && runcore wait 3f2a ~/harness")]
pub struct Cancel {
    /// Any unique start of a run's id, or its role and number, as in feature#12
    #[arg(value_parser = args::text)]
    id: Text,
    #[command(flatten)]
    path: PathOperand,
    #[command(flatten)]
    output: JsonFlag,
}

impl Cancel {
    pub fn run(&self) -> Result<Status> {
        let records = self.path.records()?;
        let registry = records.writing_registry()?;
        let id = records.registered_id(&self.id)?;
        let answer = registry.cancel(id.clone())?;
        if self.output.format() == Format::Json {
            output::print_json(&answer)?;
        } else {
            output::print_line(&format!("{id} {}", meaning(answer)))?;
        }
        Ok(Status::alert_if(answer != CancelAnswer::Requested))
    }
}

fn meaning(answer: CancelAnswer) -> &'static str {
    match answer {
        CancelAnswer::Requested => "cancel requested; its owner will end it",
        CancelAnswer::AlreadyEnded => "already ended",
        CancelAnswer::NotCancellable => "not cancellable: its owner does not look for requests",
        CancelAnswer::UnknownRun => "no longer in the index",
    }
}
