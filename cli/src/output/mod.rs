//! The standard streams, and what the terminal behind them can do.

mod json;
mod progress;

pub use json::{print_json, print_json_lines, print_json_text};
pub use progress::ProgressBar;

use std::env;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use runcore_host::history::{Class, RunResult};
use runcore_host::registry::State;
use runcore_host::spend::Budget;
use runcore_host::{Error, Skipped};

use crate::exit::{Failure, Result};
use crate::text;

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

pub fn state_style(state: State) -> Style {
    match state {
        State::Running => ACCENT,
        State::Succeeded => GOOD,
        State::Failed => BAD,
        State::Cancelled | State::Interrupted => WARNING,
    }
}

pub fn result_style(result: &RunResult) -> Style {
    match result.class() {
        Class::Changes if *result == RunResult::Queued => ACCENT,
        Class::Changes => GOOD,
        Class::None => FAINT,
        Class::Refused => WARNING,
        Class::Problems => BAD,
    }
}

pub fn budget_style(budget: &Budget) -> Style {
    if budget.remaining < 0.0 { BAD } else { GOOD }
}

/// The form in which an answer is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Csv,
    Json,
}

/// What standard output leads to.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    /// How long a line may be, if there is a limit.
    pub columns: Option<usize>,
    /// How many lines it shows, if it is a terminal that can be redrawn.
    pub lines: Option<usize>,
    has_colour: bool,
}

impl Screen {
    pub fn detect() -> Self {
        let size = terminal_size::terminal_size_of(io::stdout());
        let chosen_columns = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let takes_escapes = takes_escapes(&io::stdout());
        Self {
            columns: chosen_columns.filter(|&columns| columns > 0).or(size.map(|(width, _)| width.0.into())),
            lines: size.filter(|_| takes_escapes).map(|(_, height)| height.0.into()),
            has_colour: takes_escapes && !anstyle_query::no_color(),
        }
    }

    /// Clean text in a style.
    pub fn paint(&self, style: Style, text: &str) -> String {
        if self.has_colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }
}

fn takes_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
        && anstyle_query::windows::enable_ansi_colors() != Some(false)
}

/// Writes to standard output, and waits for a slow reader.
pub fn print(text: &str) -> Result<()> {
    write_patiently(&mut io::stdout().lock(), text.as_bytes()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::io("write the output", error),
    })
}

/// `write_all` and `flush`, for a pipe that another process may have made non-blocking.
fn write_patiently(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let written = if bytes.is_empty() { stream.flush().map(|()| 0) } else { stream.write(bytes) };
        match written {
            Ok(_) if bytes.is_empty() => return Ok(()),
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(error) => return Err(error),
        }
    }
}

/// Prints a line that may hold users' text.
pub fn print_line(line: &str) -> Result<()> {
    print(&format!("{}\n", text::escape(line)))
}

/// Says something on standard error. If that fails, there is nowhere to say so.
pub fn remark(message: &str) {
    let line = format!("runcore: {}\n", text::escape(&without_passwords(message)));
    let _ = write_patiently(&mut io::stderr().lock(), line.as_bytes());
}

/// A URL in the wrong place on the command line gets quoted like any other argument. Its password may hold any
/// character, so this would rather hide too much.
fn without_passwords(message: &str) -> String {
    let Some((before, url)) = message.split_once("://") else { return message.into() };
    let url = match url.rsplit_once('@') {
        Some((credentials, rest)) if credentials.contains(':') => format!("…@{rest}"),
        _ => url.into(),
    };
    match url.split_once("password=") {
        Some((start, _)) => format!("{before}://{start}password=…"),
        None => format!("{before}://{url}"),
    }
}

/// Says how much of the files could not be used, and what the first fault was.
pub fn report_skipped(skipped: &Skipped) {
    let what = match skipped.count {
        0 => return,
        1 => "1 damaged line or value".into(),
        count => format!("{count} damaged lines or values"),
    };
    let first = skipped.lines.first().map(|line| {
        let file = line.file.as_deref().unwrap_or("the records");
        format!(", from byte {} of {file}: {}", line.offset, line.reason)
    });
    remark(&format!("skipped {what}{}", first.unwrap_or_default()));
}

pub fn report_warnings(warnings: Vec<Error>) {
    for warning in warnings {
        remark(&warning.to_string());
    }
}
