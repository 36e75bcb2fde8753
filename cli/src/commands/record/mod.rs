mod input;
mod response;

use std::io;

use clap::Args;
use runcore_host::recorder::Attached;
use runcore_host::{ErrorCode, Ledger, Text};
use serde_json::value::to_raw_value;

use crate::args;
use crate::exit::{Failure, Result, Status};
use crate::output;
use crate::records::{self, PathOperand, RUN_VARIABLE};
use input::Items;

/// Record calls to models, from JSON lines on standard input
#[derive(Args)]
#[command(after_help = "\
A line is a row of the ledger, or a provider's whole response, of which only the id, the model and the usage are \
kept. A line that cannot be used is named, the others are stored, and the exit status is then 1.

Examples:
  runcore record < responses.jsonl
  echo '{\"model\":\"large\",\"tokens\":{\"input\":1200},\"cost\":0.25}' | runcore record")]
pub struct Record {
    #[command(flatten)]
    path: PathOperand,
    /// The whole id of the run that made the calls [default: RUNCORE_RUN_ID]
    #[arg(long, value_name = "ID", value_parser = args::text)]
    run: Option<Text>,
    /// The model of the calls that name none [default: the run's]
    #[arg(long, value_parser = args::text)]
    model: Option<Text>,
}

/// Where calls go.
enum Account {
    Run(Attached),
    NoRun(Ledger),
}

impl Record {
    pub fn run(&self) -> Result<Status> {
        let recorder = self.path.home()?.open()?;
        let account = match self.run.clone().or_else(records::enclosing_run) {
            Some(id) => Account::Run(recorder.attach(id)?),
            None => {
                output::remark(&format!("{RUN_VARIABLE} is not set, so these calls belong to no run"));
                Account::NoRun(recorder.ledger().clone())
            }
        };
        let mut items = Items::new(io::stdin().lock());
        let mut status = Status::DONE;
        while let Some(item) = items.next().map_err(|error| Failure::io("read standard input", error))? {
            output::report_warnings(recorder.registry().take_warnings());
            let row = item.text.map_err(String::from).and_then(|json| self.row_of(&json));
            let problem = match row {
                Ok(row) => match account.add(&row) {
                    Ok(()) => continue,
                    Err(error) if is_fault_of_line(&error) => error.to_string(),
                    Err(error) => return Err(Failure::new(format!("stopped at line {}: {error}", item.line))),
                },
                Err(problem) => problem,
            };
            output::remark(&format!("line {} was not recorded: {problem}", item.line));
            status = Status::ALERT;
        }
        recorder.close()?;
        output::report_warnings(recorder.registry().take_warnings());
        Ok(status)
    }

    fn row_of(&self, json: &[u8]) -> Result<response::Object, String> {
        let mut row = response::row_of(json)?;
        if let Some(model) = self.model.as_ref().filter(|_| !row.contains_key("model")) {
            row.insert("model".into(), to_raw_value(model).map_err(|error| error.to_string())?);
        }
        Ok(row)
    }
}

fn is_fault_of_line(error: &runcore_host::Error) -> bool {
    matches!(error.code(), ErrorCode::InvalidArgument | ErrorCode::TooLarge)
}

impl Account {
    fn add(&self, row: &response::Object) -> runcore_host::Result<()> {
        match self {
            Self::Run(run) => run.spend(row),
            Self::NoRun(ledger) => ledger.append(row),
        }
    }
}
