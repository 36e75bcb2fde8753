//! The `runcore` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    runcore_cli::run(std::env::args_os().skip(1)).into()
}
