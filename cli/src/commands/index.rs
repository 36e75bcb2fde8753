use std::collections::BTreeMap;

use clap::Args;
use runcore_host::{IndexProgress, Indexed};

use crate::args::JsonFlag;
use crate::exit::{Result, Status};
use crate::output::{self, Format, ProgressBar};
use crate::records::PathOperand;
use crate::text;

/// Build the side index that keeps queries on a large log or ledger quick
#[derive(Args)]
#[command(after_help = "A Recorder keeps its own index. This is for records that another program wrote.

Examples:
  runcore index ~/project
  runcore index costs.jsonl")]
pub struct Index {
    #[command(flatten)]
    path: PathOperand,
    #[command(flatten)]
    output: JsonFlag,
}

impl Index {
    pub fn run(&self) -> Result<Status> {
        let (history, ledger) = self.path.records()?.history_or_ledger()?;
        let mut built: BTreeMap<&str, Indexed> = BTreeMap::new();
        if let Some(history) = history {
            built.insert("log", history.build_index(show_progress("indexing the log"))?);
        }
        if let Some(ledger) = ledger {
            built.insert("ledger", ledger.build_index(show_progress("indexing the ledger"))?);
        }
        if self.output.format() == Format::Json {
            output::print_json_text(&serde_json::json!(built).to_string())?;
            return Ok(Status::DONE);
        }
        for (name, indexed) in built {
            let records = text::bytes(indexed.record_bytes);
            let index = text::bytes(indexed.index_bytes);
            output::print_line(&format!("the {name} has {records}, and its index {index}"))?;
        }
        Ok(Status::DONE)
    }
}

fn show_progress(activity: &'static str) -> impl FnMut(IndexProgress) {
    let mut bar = ProgressBar::new(activity);
    move |progress| bar.update(progress.done_bytes, progress.total_bytes)
}
