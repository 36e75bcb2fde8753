#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use clap::Args;
use runcore_host::recorder::{Begin, Ending, RecordedRun};
use runcore_host::registry::{State, StopReason};
use runcore_host::{ErrorCode, Recorder, Text};

use crate::args;
use crate::exit::{Failure, Result, Status};
use crate::output;
use crate::records::{self, HOME_VARIABLE, Home, RUN_VARIABLE};
use system::Signals;

/// How often the program is checked for its end, and the run for a reason to stop.
const PROGRAM_PAUSE: Duration = Duration::from_millis(10);
const RECORDS_PAUSE: Duration = Duration::from_millis(200);

/// Tells a nested `exec` how many milliseconds it has between SIGTERM and SIGKILL.
const GRACE_VARIABLE: &str = "RUNCORE_KILL_AFTER_MS";

/// As if SIGTERM had ended the program.
const STOPPED: Status = Status(128 + 15);
/// `EX_TEMPFAIL`: a limit kept the program from starting, and a later try may work.
const REFUSED: Status = Status(75);
/// As a shell has them.
const NOT_EXECUTABLE: Status = Status(126);
const NOT_FOUND: Status = Status(127);

/// Record any program as a run
#[derive(Args)]
#[command(after_help = "\
The program gets RUNCORE_HOME and RUNCORE_RUN_ID, so `runcore record` in it adds to this run, and a nested `runcore \
exec` is a child. A cancel, the timeout or a spent budget sends it SIGTERM, and later SIGKILL. The exit status is the \
program's, or 75 if a limit kept it from starting.

Examples:
  runcore exec --role nightly --timeout 2h --budget 20 -- python3 agent.py
  runcore exec --role review --home ~/records --max-concurrent 1 -- ./review.sh")]
pub struct Exec {
    /// Who runs it
    #[arg(long, value_parser = args::text)]
    role: Text,
    /// The records, which are made if need be [default: RUNCORE_HOME, or the current folder]
    #[arg(long, value_name = "PATH")]
    home: Option<PathBuf>,
    /// The model that it runs on, which is also the default for its calls
    #[arg(long, value_parser = args::text)]
    model: Option<Text>,
    /// The project of its calls
    #[arg(long, value_parser = args::text)]
    project: Option<Text>,
    /// The tag of its calls
    #[arg(long, value_parser = args::text)]
    tag: Option<Text>,
    /// Stop it once it and its descendants have spent this much
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    budget: Option<f64>,
    /// Do not start it while this many runs of the role are alive
    #[arg(long, value_name = "N", value_parser = args::at_least::<1>)]
    max_concurrent: Option<usize>,
    /// Stop it after this long: 30, 90s, 1h30m
    #[arg(long, value_name = "TIME", value_parser = args::span)]
    timeout: Option<Duration>,
    /// How long it has between SIGTERM and SIGKILL
    #[arg(long, value_name = "TIME", value_parser = args::span, default_value = "5s")]
    kill_after: Duration,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Why a program was told to stop.
#[derive(Clone, Copy)]
enum Stop {
    /// Its run was cancelled, or passed a limit.
    Records(StopReason),
    /// This process was signalled.
    Signal,
}

impl Exec {
    pub fn run(&self) -> Result<Status> {
        let home = Home::new(self.home.as_deref())?;
        let recorder = home.open()?;
        let signals = Signals::catch().map_err(|error| Failure::io("catch signals", error))?;
        let run = match recorder.begin(&self.begin(&recorder)?) {
            Ok(run) => run,
            Err(error) if matches!(error.code(), ErrorCode::Busy | ErrorCode::OverBudget) => {
                output::remark(&error.to_string());
                recorder.close()?;
                return Ok(REFUSED);
            }
            Err(error) => return Err(error.into()),
        };
        // The program has run by now, so its status matters more than a failure to record its end.
        let end = |ending: Ending| {
            if let Err(error) = run.end(ending).and_then(|_| recorder.close()) {
                output::remark(&format!("the end of run {} was not recorded: {error}", run.id()));
            }
        };

        output::report_warnings(recorder.registry().take_warnings());
        if let Ok(Some(reason)) = run.stop_reason() {
            output::remark(&format!("not starting {}: {}", self.command[0].display(), in_words(reason)));
            end(ending_for(reason));
            return Ok(REFUSED);
        }
        let child = match self.spawn(&home, &run) {
            Ok(child) => child,
            Err(error) => {
                let problem = format!("cannot run {}: {error}", self.command[0].display());
                output::remark(&problem);
                end(Ending::because(State::Failed, problem));
                return Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE });
            }
        };
        let (exit, stop) = self.supervise(child, &run, signals).map_err(|error| Failure::io("wait", error))?;
        end(ending(exit, stop));
        match stop {
            Some(Stop::Records(_)) if exit.success() => return Ok(STOPPED),
            Some(Stop::Records(_)) => {}
            Some(Stop::Signal) | None => system::die_as_child_did(exit),
        }
        Ok(system::status_of(exit))
    }

    fn begin(&self, recorder: &Recorder) -> Result<Begin> {
        // A home can be spelled in many ways, so the records say whether the enclosing run is one of theirs.
        let parent = records::enclosing_run().map(|id| recorder.registry().find(id)).transpose()?.flatten();
        Ok(Begin {
            model: self.model.clone(),
            parent_run_id: parent.map(|parent| parent.row.id),
            project: self.project.clone(),
            tag: self.tag.clone(),
            // Its arguments are left out, since they often hold keys.
            meta: Some(serde_json::json!({ "program": self.command[0].to_string_lossy() })),
            timeout: self.timeout,
            budget_usd: self.budget,
            max_concurrent: self.max_concurrent,
            ..Begin::of(self.role.clone())
        })
    }

    /// A nested `exec` must kill its program before it is killed itself, or that program would run on.
    fn grace(&self) -> Duration {
        let outer = std::env::var(GRACE_VARIABLE).ok().and_then(|ms| ms.parse().ok()).map(Duration::from_millis);
        outer.map_or(self.kill_after, |outer| self.kill_after.min(outer / 2))
    }

    fn spawn(&self, home: &Home, run: &RecordedRun) -> io::Result<Child> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command.env(HOME_VARIABLE, home.absolute()?).env(RUN_VARIABLE, run.id().to_string());
        command.env(GRACE_VARIABLE, self.grace().as_millis().to_string());
        system::pass_streams();
        command.spawn()
    }

    /// Waits for the program to end, passing signals on to it and stopping it when its run should stop.
    fn supervise(
        &self,
        mut child: Child,
        run: &RecordedRun,
        mut signals: Signals,
    ) -> io::Result<(ExitStatus, Option<Stop>)> {
        let mut stop = None;
        let mut terminated_at: Option<Instant> = None;
        let mut checked_at = Instant::now();
        loop {
            // A signal from the terminal may end the program before this process has seen it.
            let exit = child.try_wait()?;
            if signals.pass_on(exit.is_none().then_some(&child)) {
                stop.get_or_insert(Stop::Signal);
            }
            if let Some(exit) = exit {
                return Ok((exit, stop));
            }
            if terminated_at.is_some_and(|since| since.elapsed() >= self.grace()) {
                child.kill()?;
            } else if terminated_at.is_none() && checked_at.elapsed() >= RECORDS_PAUSE {
                checked_at = Instant::now();
                // Records that cannot be read for a moment are no reason to stop the program.
                if let Ok(Some(reason)) = run.stop_reason() {
                    output::remark(&format!("stopping {}: {}", self.command[0].display(), in_words(reason)));
                    system::terminate(&mut child);
                    terminated_at = Some(Instant::now());
                    stop = Some(Stop::Records(reason));
                }
            }
            std::thread::sleep(PROGRAM_PAUSE);
        }
    }
}

fn in_words(reason: StopReason) -> &'static str {
    match reason {
        StopReason::Cancelled => "the run was cancelled",
        StopReason::TimedOut => "the run's time is up",
        StopReason::OverBudget => "the run's budget is spent",
        StopReason::Fenced => "the run was taken for dead, and has been ended",
        _ => "the run was asked to stop",
    }
}

/// A program that exits with 0 after it was stopped for a limit or a cancel has tidied up, and has not succeeded.
fn ending(exit: ExitStatus, stop: Option<Stop>) -> Ending {
    match stop {
        Some(Stop::Records(reason)) => ending_for(reason),
        _ if exit.success() => State::Succeeded.into(),
        Some(Stop::Signal) => Ending::because(State::Cancelled, system::describe(exit)),
        None => Ending::because(State::Failed, system::describe(exit)),
    }
}

fn ending_for(reason: StopReason) -> Ending {
    let state = if reason == StopReason::Cancelled { State::Cancelled } else { State::Failed };
    Ending::because(state, in_words(reason))
}
