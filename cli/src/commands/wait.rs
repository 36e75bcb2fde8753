use std::time::Duration;

use clap::Args;
use runcore_host::Text;
use runcore_host::registry::{State, WaitOptions};

use crate::args::{self, JsonFlag};
use crate::exit::{Result, Status};
use crate::output::{self, Format};
use crate::records::PathOperand;

/// Wait for a run to end
#[derive(Args)]
#[command(after_help = "The exit status is 0 if the run succeeded, 1 if it ended otherwise, and 124 on a timeout.

Examples:
  runcore wait 3f2a
  runcore wait 3f2a ~/harness --timeout 10m && echo done")]
pub struct Wait {
    /// Any unique start of a run's id, or its role and number, as in feature#12
    #[arg(value_parser = args::text)]
    id: Text,
    #[command(flatten)]
    path: PathOperand,
    /// Give up after this long: 30, 90s, 1h30m
    #[arg(long, value_name = "TIME", value_parser = args::span)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: JsonFlag,
}

impl Wait {
    pub fn run(&self) -> Result<Status> {
        let records = self.path.records()?;
        let registry = records.writing_registry()?;
        let id = records.registered_id(&self.id)?;
        let options = WaitOptions { timeout: self.timeout };
        let waited = registry.wait(id.clone(), &options)?;
        let row = &waited.run.row;
        if self.output.format() == Format::Json {
            output::print_json(&waited)?;
        } else {
            let state = if waited.timed_out { "is still running" } else { row.state.as_str() };
            let reason = row.failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
            output::print_line(&format!("{id} {state}{reason}"))?;
        }
        Ok(if waited.timed_out { Status::TIMED_OUT } else { Status::alert_if(row.state != State::Succeeded) })
    }
}
