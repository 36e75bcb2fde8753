//! Times one job through the Rust API. `benches/features.js` describes the arguments and the output.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use runcore_host::history::{self, GroupBy};
use runcore_host::log::{self, Start};
use runcore_host::prune::Prune;
use runcore_host::recorder::{Begin, Ending};
use runcore_host::registry::RegistryOptions;
use runcore_host::spend::{self, Dimension};
use runcore_host::{EventLog, History, Ledger, Recorder, Registry, Result, now};

const EVENT: &[u8] = br#"{"source":"feature","type":"wake","reason":"main moved"}"#;
const CALL: &[u8] = br#"{"model":"large","tokens":{"input":1200,"output":300},"cost":0.0125}"#;
const USAGE_CALL: &[u8] =
    br#"{"model":"claude-sonnet-4-5","usage":{"input_tokens":1200,"cache_read_input_tokens":20000,"output_tokens":800}}"#;

type Job = Box<dyn FnMut() -> Result<usize>>;

#[derive(Clone)]
struct Handles {
    history: History,
    log: EventLog,
    ledger: Ledger,
    registry: Registry,
    recorder: Option<Recorder>,
}

fn open_files(home: &Path) -> Result<Handles> {
    Ok(Handles {
        history: History::new(home.join("events.jsonl"))?,
        log: EventLog::new(home.join("events.jsonl"), Default::default())?,
        ledger: Ledger::new(home.join("spend-ledger.jsonl"), Default::default())?,
        registry: Registry::new(home, RegistryOptions { max_records: Some(1 << 30), ..Default::default() })?,
        recorder: None,
    })
}

fn open_recorder(home: &Path) -> Result<Handles> {
    let recorder = Recorder::open(home, Default::default())?;
    Ok(Handles {
        history: recorder.history().clone(),
        log: recorder.log().clone(),
        ledger: recorder.ledger().clone(),
        registry: recorder.registry().clone(),
        recorder: Some(recorder),
    })
}

fn prepare(job: &str, handles: &Handles) -> Result<Job> {
    let Handles { history, log, ledger, registry, recorder } = handles.clone();
    let runs = move |last| history::Query { last, ..Default::default() };
    let events = move |last| log::Query { last, ..Default::default() };
    let needed_recorder = || recorder.expect("this job needs THROUGH_RECORDER");
    let argument = std::env::var("JOB_ARGUMENT").unwrap_or_default();
    Ok(match job {
        "summary" => Box::new(move || Ok(history.summary(GroupBy::Role, &runs(None))?.total.runs as usize)),
        "rows" => Box::new(move || Ok(history.rows(&runs(None))?.rows.len())),
        "last-rows" => Box::new(move || Ok(history.rows(&runs(Some(20)))?.rows.len())),
        "events" => Box::new(move || Ok(log.read(&events(None))?.events.len())),
        "last-events" => Box::new(move || Ok(log.read(&events(Some(200)))?.events.len())),
        "filtered-events" => {
            let query = log::Query {
                sources: Some(vec!["feature".into()]),
                types: Some(vec!["run_end".into()]),
                fields: Some(vec!["run".into(), "result".into()]),
                ..Default::default()
            };
            Box::new(move || Ok(log.read(&query)?.events.len()))
        }
        "follow" => Box::new(move || {
            let mut follower = log.follow(Start::Beginning)?;
            let mut count = 0;
            loop {
                let batch = follower.poll(Some(4 << 20))?;
                count += batch.events.len();
                if !batch.more {
                    return Ok(count);
                }
            }
        }),
        "idle-poll" => {
            let mut follower = log.follow(Start::End)?;
            Box::new(move || Ok(follower.poll(None)?.events.len()))
        }
        "append" => Box::new(move || log.append_json(EVENT, now()).map(|()| 1)),
        "rollup" | "rollup-days" => {
            let query = spend::Query {
                by: if job == "rollup" { Dimension::Model } else { Dimension::Day },
                ..Default::default()
            };
            Box::new(move || Ok(ledger.rollup(&query)?.total.calls as usize))
        }
        "calls" => {
            let query = spend::Query { since: Some(argument.as_str().into()), ..Default::default() };
            Box::new(move || Ok(ledger.calls(&query)?.calls.len()))
        }
        "append-usage" => Box::new(move || ledger.append_json(USAGE_CALL, now()).map(|()| 1)),
        "append-spend" => Box::new(move || ledger.append_json(CALL, now()).map(|()| 1)),
        "list" => Box::new(move || Ok(registry.list(&Default::default())?.len())),
        "find" => Box::new(move || Ok(registry.find("run-7")?.iter().len())),
        "stage" => {
            let run = registry.begin("merge", &Default::default())?;
            Box::new(move || run.stage("decide", None).map(|()| 1))
        }
        "describe" => {
            let recorder = needed_recorder();
            Box::new(move || Ok(recorder.describe(argument.as_str())?.children.len()))
        }
        "pending" => {
            let recorder = needed_recorder();
            Box::new(move || Ok(recorder.pending_merges()?.len()))
        }
        "prune" => {
            let recorder = needed_recorder();
            let prune = Prune::before(argument.as_str());
            Box::new(move || Ok(recorder.prune(&prune)?.runs as usize))
        }
        "record" => {
            let recorder = needed_recorder();
            Box::new(move || {
                let run = recorder.begin(&Begin::of("feature"))?;
                run.spend_json(CALL, now())?;
                let Some(merge) = run.end(Ending::with_commit("c0ffee"))? else { return Ok(0) };
                recorder.merge_done(&merge.run_id).map(|_| 1)
            })
        }
        _ => panic!("there is no job {job}"),
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, job, home, calls, grown @ ..] = &arguments[..] else {
        return Err("usage: driver JOB HOME CALLS [FILE LINE]".into());
    };
    let open = if std::env::var_os("THROUGH_RECORDER").is_some() { open_recorder } else { open_files };
    let handles = open(Path::new(home))?;
    let mut call = prepare(job, &handles)?;
    let calls: u32 = calls.parse()?;
    let mut answer = 0;
    let mut ms = 0.0;
    for index in 0..=calls {
        if let ([file, line], 1..) = (grown, index) {
            File::options().append(true).open(file)?.write_all(line.as_bytes())?;
        }
        let start = Instant::now();
        answer = call()?;
        if index > 0 || calls == 0 {
            ms += start.elapsed().as_secs_f64() * 1000.0 / f64::from(calls.max(1));
        }
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{ms} {} {answer}", peak.unwrap_or("0"));
    Ok(())
}
