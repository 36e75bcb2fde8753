//! A small harness: it gives each task to a child process, under a daily budget, and merges what comes back.
//!
//! `cargo run -p runcore-host --example harness -- HOME [--budget DOLLARS] [--pace MS] [--crash]`
//!
//! While it runs, try `runcore runs HOME`, `runcore cancel ID HOME` and Ctrl-C. With `--crash` it dies in the middle
//! of its work; started again, it closes the runs that it left open and goes on with their merges.

use std::error::Error;
use std::process::Command;
use std::time::Duration;
use std::{env, process, thread};

use runcore_host::recorder::{Begin, Ending, Failure, Merge, Options, RecordedRun, Recorder, Retry};
use runcore_host::registry::{State, Steps};
use runcore_host::spend::{Price, Prices};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const STAGES: [&str; 3] = ["plan", "edit", "check"];

struct Task {
    role: &'static str,
    model: &'static str,
    summary: &'static str,
    budget_usd: Option<f64>,
}

/// Each lane works through its tasks in turn. The docs task runs out of money, and the bug fix conflicts once.
const LANES: [[Task; 2]; 2] = [
    [
        Task { role: "feature", model: "large", summary: "Add a --watch flag", budget_usd: None },
        Task { role: "docs", model: "small", summary: "Rewrite the guide", budget_usd: Some(0.02) },
    ],
    [
        Task { role: "bugfix", model: "small", summary: "Fix the retry loop", budget_usd: None },
        Task { role: "feature", model: "large", summary: "Cache the parsed config", budget_usd: None },
    ],
];

fn option(name: &str) -> Option<f64> {
    env::args().skip_while(|argument| argument != name).nth(1)?.parse().ok()
}

fn pause() {
    thread::sleep(Duration::from_millis(option("--pace").unwrap_or(700.0) as u64));
}

/// Stands in for a model at work. It records its own stages and calls, for the run that started it.
fn agent(recorder: &Recorder, run_id: String) -> Outcome {
    let run = recorder.attach(run_id)?;
    for (step, stage) in (1..).zip(STAGES) {
        run.stage(stage, Some(Steps { done: step.into(), total: STAGES.len() as f64 }))?;
        run.spend(&json!({ "tokens": { "input": 20_000 * step, "output": 1500 } }))?;
        pause();
    }
    Ok(())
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

/// Runs the agent to its end, or until a cancel, a timeout or a budget stops the run.
fn supervise(run: &RecordedRun, task: &Task) -> Outcome<Ending> {
    let mut child = Command::new(env::current_exe()?)
        .args(env::args().skip(1))
        .env("HARNESS_RUN_ID", &*run.id().to_str())
        .spawn()?;
    while child.try_wait()?.is_none() {
        if run.cancel_requested()? {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(match child.wait()? {
        _ if run.cancel_requested()? => State::Cancelled.into(),
        status if status.success() => {
            Ending { summary: Some(task.summary.into()), ..Ending::with_commit(&run.id().to_str()[29..]) }
        }
        status => Ending::because(State::Failed, format!("the agent ended with {status}")),
    })
}

fn work_through(recorder: &Recorder, session: &RecordedRun, lane: &[Task]) -> Outcome {
    for task in lane {
        if session.cancel_requested()? {
            break;
        }
        let run = recorder.begin(&Begin {
            model: Some(task.model.into()),
            parent_run_id: Some(session.id().clone()),
            timeout: Some(Duration::from_secs(60)),
            budget_usd: task.budget_usd,
            ..Begin::of(task.role)
        })?;
        if let Some(merge) = run.end(supervise(&run, task)?)? {
            land(recorder, merge)?;
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let home = env::args().nth(1).ok_or("usage: harness HOME [--budget DOLLARS] [--pace MS] [--crash]")?;
    let price = |input, output| Price { input: Some(input), output: Some(output), ..Price::default() };
    let prices = Prices::from_iter([("large", price(5e-6, 25e-6)), ("small", price(1e-6, 5e-6))]);
    let daily_budget_usd = option("--budget").or(Some(10.0));
    let recorder = Recorder::open(home, Options { prices, daily_budget_usd, ..Options::default() })?;
    if let Ok(run_id) = env::var("HARNESS_RUN_ID") {
        return agent(&recorder, run_id);
    }
    for run in recorder.recovered() {
        println!("recovered {} {:.8}: {}", run.kind, run.id, run.state);
    }
    for merge in recorder.pending_merges()? {
        land(&recorder, merge)?;
    }

    // One session at a time, and a cancel of the session reaches every task.
    let session = recorder.begin(&Begin { max_concurrent: Some(1), ..Begin::of("director") })?;
    let registry = recorder.registry().clone();
    let session_id = session.id().clone();
    ctrlc::set_handler(move || drop(registry.cancel(&session_id)))?;
    thread::scope(|scope| {
        let lanes = LANES.each_ref().map(|lane| scope.spawn(|| work_through(&recorder, &session, lane)));
        lanes.into_iter().try_for_each(|lane| lane.join().expect("a lane does not panic"))
    })?;
    session.end(if session.cancel_requested()? { State::Cancelled } else { State::Succeeded })?;
    let total = recorder.describe(session.id())?.spend.total;
    println!("this session cost ${:.2} in {} calls", total.amount, total.calls);
    Ok(recorder.close()?)
}
