//! A small harness: it gives each task to a child process, under a daily budget, and merges what comes back.
//!
//! `cargo run -p runcore-host --example harness -- HOME [--budget DOLLARS] [--pace MS] [--crash]`
//!
//! While it runs, try `runcore runs HOME`, `runcore cancel ID HOME` and Ctrl-C. With `--crash` it dies in the middle
//! of its work; started again, it closes the runs that it left open and goes on with their merges.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, process, thread};

use runcore_host::recorder::{Begin, Ending, Failure, Merge, Options, RecordedRun, Recorder, Retry};
use runcore_host::registry::{State, Steps};
use runcore_host::spend::{Price, Prices, Query, Where};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const STAGES: [&str; 3] = ["plan", "edit", "check"];

struct Task {
    role: &'static str,
    model: &'static str,
    summary: &'static str,
    cancel_at: Option<&'static str>,
}

/// Each lane works through its tasks in turn. The docs task is given up halfway, and the bug fix conflicts once.
const LANES: [[Task; 2]; 2] = [
    [
        Task { role: "feature", model: "large", summary: "Add a --watch flag", cancel_at: None },
        Task { role: "docs", model: "small", summary: "Rewrite the guide", cancel_at: Some("edit") },
    ],
    [
        Task { role: "bugfix", model: "small", summary: "Fix the retry loop", cancel_at: None },
        Task { role: "feature", model: "large", summary: "Cache the parsed config", cancel_at: None },
    ],
];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

fn option(name: &str) -> Option<f64> {
    env::args().skip_while(|argument| argument != name).nth(1)?.parse().ok()
}

fn pause() {
    thread::sleep(Duration::from_millis(option("--pace").unwrap_or(700.0) as u64));
}

/// Stands in for a model at work: it reports each stage with the tokens that it used.
fn agent() {
    for (step, stage) in STAGES.iter().enumerate() {
        println!("{stage} {}", 20_000 * (step + 1));
        pause();
    }
}

fn land(recorder: &Recorder, merge: Merge) -> Outcome {
    pause();
    if env::args().any(|argument| argument == "--crash") {
        process::exit(137);
    }
    if merge.role == "bugfix" && merge.attempts == 1 {
        recorder.merge_failed(&merge.run_id, Failure { reason: "merge_conflict".into(), is_final: false })?;
        let rebased = format!("{}f", &merge.commit.to_str()[1..]);
        return land(recorder, recorder.retry_merge(&merge.run_id, Retry { commit: Some(rebased.into()) })?);
    }
    recorder.merge_done(&merge.run_id)?;
    println!("merged {} of {}, at attempt {}", merge.commit, merge.role, merge.attempts);
    Ok(())
}

/// Runs the child to its end, or until the run is told to stop.
fn supervise(recorder: &Recorder, run: &RecordedRun, task: &Task) -> Outcome<Ending> {
    let mut child =
        Command::new(env::current_exe()?).arg("--agent").args(env::args().skip(2)).stdout(Stdio::piped()).spawn()?;
    let should_stop = || Ok::<_, runcore_host::Error>(interrupted() || run.cancel_requested()?);
    for (step, line) in BufReader::new(child.stdout.take().ok_or("the agent has no output")?).lines().enumerate() {
        let line = line?;
        let (stage, input) = line.split_once(' ').ok_or("the agent said something odd")?;
        run.spend(&json!({ "tokens": { "input": input.parse::<u64>()?, "output": 1500 }, "op": stage }))?;
        run.stage(stage, Some(Steps { done: step as f64 + 1.0, total: STAGES.len() as f64 }))?;
        if task.cancel_at == Some(stage) {
            recorder.registry().cancel(run.id().clone())?;
        }
        if should_stop()? {
            child.kill()?;
        }
    }
    Ok(match child.wait()? {
        _ if should_stop()? => State::Cancelled.into(),
        status if status.success() => {
            Ending { summary: Some(task.summary.into()), ..Ending::with_commit(&run.id().to_str()[29..]) }
        }
        status => Ending::because(State::Failed, format!("the agent ended with {status}")),
    })
}

fn work_through(recorder: &Recorder, session: &RecordedRun, lane: &[Task]) -> Outcome {
    for task in lane {
        let today =
            Query { since: Some("today".into()), budget: option("--budget").or(Some(10.0)), ..Query::default() };
        if interrupted() || session.cancel_requested()? {
            break;
        }
        if recorder.ledger().rollup(&today)?.budget.is_some_and(|budget| budget.remaining <= 0.0) {
            println!("no budget left today for: {}", task.summary);
            break;
        }
        let (model, parent_run_id) = (Some(task.model.into()), Some(session.id().clone()));
        let run = recorder.begin(&Begin {
            model,
            parent_run_id,
            timeout: Some(Duration::from_secs(60)),
            ..Begin::of(task.role)
        })?;
        if let Some(merge) = run.end(supervise(recorder, &run, task)?)?.filter(|_| !interrupted()) {
            land(recorder, merge)?;
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let home = env::args().nth(1).ok_or("usage: harness HOME [--budget DOLLARS] [--pace MS] [--crash]")?;
    if home == "--agent" {
        agent();
        return Ok(());
    }
    let price = |input, output| Price { input: Some(input), output: Some(output), ..Price::default() };
    let prices = Prices::from_iter([("large", price(5e-6, 25e-6)), ("small", price(1e-6, 5e-6))]);
    let recorder = Recorder::open(home, Options { prices, ..Options::default() })?;
    ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
    for run in recorder.recovered() {
        println!("recovered {} {:.8}: {}", run.kind, run.id, run.state.as_str());
    }
    recorder.pending_merges()?.into_iter().try_for_each(|merge| land(&recorder, merge))?;

    let session = recorder.begin(&Begin::of("director"))?;
    thread::scope(|scope| {
        let lanes = LANES.each_ref().map(|lane| scope.spawn(|| work_through(&recorder, &session, lane)));
        lanes.into_iter().try_for_each(|lane| lane.join().expect("a lane does not panic"))
    })?;
    session.end(if interrupted() || session.cancel_requested()? { State::Cancelled } else { State::Succeeded })?;
    let own = Query { filter: Where { run: Some(session.id().clone()), ..Where::default() }, ..Query::default() };
    let total = recorder.ledger().rollup(&own)?.total;
    println!("this session cost ${:.2} in {} calls", total.amount, total.calls);
    Ok(recorder.close()?)
}
