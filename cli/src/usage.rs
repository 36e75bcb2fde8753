//! Reading the command line, and saying in one line what is wrong with it.

use std::error::Error as _;
use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::exit::{Failure, Result};

/// Records, explains and reports the runs of an agent harness.
#[derive(Parser)]
#[command(name = "runcore", version, propagate_version = true, after_help = NOTES)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
}

const NOTES: &str = "\
PATH is a folder of records, one of its files, or a postgres:// URL.
It defaults to RUNCORE_HOME, and then to the current folder.

Examples:
  runcore history --since 7d --summary
  runcore show feature#12
  runcore spend --by day --csv
  runcore exec --role nightly --budget 20 -- python3 agent.py";

/// What a command line asks for.
pub enum Request {
    Run(Box<Command>),
    /// The help or the version.
    Print(String),
}

/// The commands and their options.
pub fn grammar() -> clap::Command {
    CommandLine::command().mut_subcommands(|command| command.mut_args(be_lenient))
}

/// Lets a switch be repeated, and a negative number reach the parser that can say what is wrong with it.
fn be_lenient(argument: clap::Arg) -> clap::Arg {
    match argument.get_action() {
        ArgAction::SetTrue => {
            let itself = argument.get_id().clone();
            argument.overrides_with(itself)
        }
        _ => argument.allow_negative_numbers(true),
    }
}

pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Request> {
    let mut grammar = grammar();
    let whole_line = std::iter::once("runcore".into()).chain(arguments);
    let matches = grammar.try_get_matches_from_mut(whole_line);
    match matches.and_then(|matches| CommandLine::from_arg_matches(&matches)) {
        Ok(CommandLine { command: Some(command) }) => Ok(Request::Run(Box::new(command))),
        Ok(CommandLine { command: None }) => Ok(Request::Print(grammar.render_help().to_string())),
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp => Ok(Request::Print(error.to_string())),
            ErrorKind::DisplayVersion => Ok(Request::Print(format!("{}\n", env!("CARGO_PKG_VERSION")))),
            _ => Err(Failure::new(in_one_line(&error))),
        },
    }
}

/// clap's own messages take several lines, and cron's mail or a log shows one.
fn in_one_line(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let argument = context(ContextKind::InvalidArg);
    let flag = flag_of(&argument);
    let value = context(ContextKind::InvalidValue);
    let advice = |suggestion, otherwise: &str| match context(suggestion) {
        nearest if nearest.is_empty() => otherwise.to_owned(),
        nearest => format!("did you mean {nearest}?"),
    };
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let advice = advice(ContextKind::SuggestedSubcommand, "--help lists the commands");
            format!("unknown command {}; {advice}", context(ContextKind::InvalidSubcommand))
        }
        ErrorKind::UnknownArgument if argument.starts_with('-') => {
            format!("unknown option {argument}; {}", advice(ContextKind::SuggestedArg, "--help lists the options"))
        }
        ErrorKind::UnknownArgument => format!("unexpected argument {argument}; --help shows the usage"),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation if value.is_empty() => format!("{flag} needs a value"),
        ErrorKind::InvalidValue => format!("{flag}: {value:?} is not one of {}", context(ContextKind::ValidValue)),
        ErrorKind::ValueValidation => format!("{flag}: {}", error.source().map_or(value, ToString::to_string)),
        ErrorKind::TooManyValues => format!("{flag} takes no value"),
        ErrorKind::MissingRequiredArgument => format!("{flag} is missing; --help shows the usage"),
        ErrorKind::ArgumentConflict => match context(ContextKind::PriorArg) {
            prior if prior == argument => format!("{flag} is given twice"),
            prior => format!("{flag} cannot be combined with {}", flag_of(&prior)),
        },
        kind => format!("{kind}; --help shows the usage"),
    }
}

/// `--since` of `--since <TIME>`, and `ID` of `<ID>`.
fn flag_of(argument: &str) -> &str {
    let name = argument.split(' ').next().unwrap_or(argument);
    match name.trim_matches(['<', '>', '[', ']', '.', ',']) {
        "--last" => "-n (--last)",
        name => name,
    }
}
