//! The commands: each has its options and a `run`.

mod cancel;
mod completions;
mod copy;
mod exec;
mod follow;
mod history;
mod index;
mod merges;
mod prune;
mod record;
mod report;
mod runs;
mod show;
mod spend;
mod wait;

use std::time::Duration;

use clap::Subcommand;

use crate::exit::{Result, Status};

#[derive(Subcommand)]
pub enum Command {
    History(history::History),
    Show(show::Show),
    Spend(spend::Spend),
    Runs(runs::Runs),
    Merges(merges::Merges),
    Report(report::Report),
    Follow(follow::Follow),
    Exec(exec::Exec),
    Record(record::Record),
    Wait(wait::Wait),
    Cancel(cancel::Cancel),
    Index(index::Index),
    Prune(prune::Prune),
    Copy(copy::Copy),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(&self) -> Result<Status> {
        match self {
            Self::History(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Spend(command) => command.run(),
            Self::Runs(command) => command.run(),
            Self::Merges(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Follow(command) => command.run(),
            Self::Exec(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Wait(command) => command.run(),
            Self::Cancel(command) => command.run(),
            Self::Index(command) => command.run(),
            Self::Prune(command) => command.run(),
            Self::Copy(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}

/// How many rows or events are shown unless the user says otherwise.
const DEFAULT_ROWS: usize = 20;

/// How long a follower that has caught up waits before it looks again.
const FOLLOWER_PAUSE: Duration = Duration::from_millis(100);
