//! The `runcore` command. The binary and the npm package's command both call [`run`].

mod args;
mod calendar;
mod commands;
mod dialect;
mod exit;
mod output;
mod records;
mod table;
mod text;
mod usage;

use std::ffi::OsString;

use exit::{Failure, Result, Status};
use usage::Request;

/// Runs the command on this process's standard streams, and gives its exit status. The arguments are those after the
/// program's name.
///
/// It expects to be all that the process does: `exec` installs signal handlers, and may end the process by a signal.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let status = dispatch(arguments).unwrap_or_else(|failure| {
        if !matches!(failure, Failure::ClosedPipe) {
            output::remark(&failure.to_string());
        }
        failure.status()
    });
    status.0
}

fn dispatch(arguments: impl IntoIterator<Item = OsString>) -> Result<Status> {
    match usage::parse(arguments)? {
        Request::Run(command) => command.run(),
        Request::Print(text) => {
            output::print(&text)?;
            Ok(Status::DONE)
        }
    }
}
