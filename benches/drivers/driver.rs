//! Times one job through the Rust API. `benches/features.js` describes the arguments and the output.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use runcore_host::history::{self, GroupBy};
use runcore_host::log::{self, Start};
use runcore_host::recorder::{Begin, Ending};
use runcore_host::spend::{self, Dimension};
use runcore_host::{EventLog, History, Ledger, Recorder, Registry, Result, now};

const EVENT: &[u8] = br#"{"source":"feature","type":"wake","reason":"main moved"}"#;
const CALL: &[u8] = br#"{"model":"large","tokens":{"input":1200,"output":300},"cost":0.0125}"#;

type Job = Box<dyn FnMut() -> Result<usize>>;

fn prepare(job: &str, home: &Path) -> Result<Job> {
    let history = History::new(home.join("events.jsonl"))?;
    let log = EventLog::new(home.join("events.jsonl"), Default::default())?;
    let ledger = Ledger::new(home.join("spend-ledger.jsonl"), Default::default())?;
    let registry = Registry::new(
        home,
        runcore_host::registry::RegistryOptions { max_records: Some(1 << 30), ..Default::default() },
    )?;
    let runs = move |last| history::Query { last, ..Default::default() };
    let events = move |last| log::Query { last, ..Default::default() };
    Ok(match job {
        "summary" => Box::new(move || Ok(history.summary(GroupBy::Role, &runs(None))?.total.runs as usize)),
        "rows" => Box::new(move || Ok(history.rows(&runs(None))?.rows.len())),
        "last-rows" => Box::new(move || Ok(history.rows(&runs(Some(20)))?.rows.len())),
        "events" => Box::new(move || Ok(log.read(&events(None))?.events.len())),
        "last-events" => Box::new(move || Ok(log.read(&events(Some(200)))?.events.len())),
        "follow" => Box::new(move || {
            let (mut follower, mut count, mut more) = (log.follow(Start::Beginning)?, 0, true);
            while more {
                let batch = follower.poll(Some(4 << 20))?;
                (count, more) = (count + batch.events.len(), batch.more);
            }
            Ok(count)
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
        "append-spend" => Box::new(move || ledger.append_json(CALL, now()).map(|()| 1)),
        "list" => Box::new(move || Ok(registry.list(&Default::default())?.len())),
        "find" => Box::new(move || Ok(registry.find("run-7")?.iter().len())),
        "stage" => {
            let run = registry.begin("merge", &Default::default())?;
            Box::new(move || run.stage("decide", None).map(|()| 1))
        }
        "record" | "pending" => {
            let recorder = Recorder::open(home, Default::default())?;
            match job {
                "pending" => Box::new(move || Ok(recorder.pending_merges()?.len())),
                _ => Box::new(move || {
                    let run = recorder.begin(&Begin::of("feature"))?;
                    run.spend_json(CALL, now())?;
                    run.end(Ending::with_commit("c0ffee"))?
                        .map_or(Ok(0), |merge| recorder.merge_done(&merge.run_id).map(|_| 1))
                }),
            }
        }
        _ => panic!("there is no job {job}"),
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, job, home, calls, grown @ ..] = &arguments[..] else {
        return Err("usage: driver JOB HOME CALLS [FILE LINE]".into());
    };
    let (mut call, calls) = (prepare(job, Path::new(home))?, calls.parse::<u32>()?);
    let (mut answer, mut ms) = (0, 0.0);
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
