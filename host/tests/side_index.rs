//! Whatever happens to the records or to the side index, every answer is the one that a scan with no index gives.

mod sim;

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use runcore::history::SummaryQuery;
use runcore::json::from_slice;
use runcore_host::disk::{Access, Disk};
use runcore_host::log::{self, Rotation};
use runcore_host::recorder::Begin;
use runcore_host::registry::State;
use runcore_host::{Context, EventLog, History, Ledger, Recorder, Result, ToJson, spend};
use serde_json::{Value, json};
use sim::{Fault, Machine, Process, at_each_operation};

const HOME: &str = "/home";
const LOG: &str = "/home/events.jsonl";
const LEDGER: &str = "/home/spend-ledger.jsonl";
const INDEX_FOLDERS: [&str; 2] = ["/home/.runcore-index/events.jsonl", "/home/.runcore-index/spend-ledger.jsonl"];

const START: u64 = 1_790_000_000_000;
const MINUTE: u64 = 60_000;

/// The handles of one process.
struct Handles {
    log: EventLog,
    history: History,
    ledger: Ledger,
}

impl Handles {
    fn of(process: &Process) -> Self {
        let context = Context { block_bytes: Some(700), threads: Some(1), index_step_bytes: 1, ..process.context() };
        let options = log::Options { rotate: Some(Rotation { bytes: 6000, keep: Some(3) }), ..Default::default() };
        Self {
            log: EventLog::with_context(LOG, options, context.clone()).unwrap(),
            history: History::with_context(LOG, context.clone()).unwrap(),
            ledger: Ledger::with_context(LEDGER, spend::Options::default(), context).unwrap(),
        }
    }

    fn build_index(&self) -> Result<()> {
        self.history.build_index(|_| {})?;
        self.ledger.build_index(|_| {}).map(drop)
    }

    /// Records a run with its calls. Numbers that repeat give repeated keys, late verdicts and clocks that step back.
    fn record(&self, number: u64) {
        let id = format!("run-{number}");
        let ts = START + number * 11 * MINUTE;
        let event = |offset: u64, kind: &str, mut fields: Value| {
            let head =
                json!({ "ts": ts + offset, "source": format!("role-{}", number % 3), "type": kind, "runId": id });
            fields.as_object_mut().unwrap().extend(head.as_object().unwrap().clone());
            self.log.append(&fields).unwrap();
        };
        let model = format!("model-{}", number % 2);
        event(0, "run_start", json!({ "run": number, "model": model, "parentRunId": format!("run-{}", number / 3) }));
        for call in 0..number % 4 {
            let key = format!("key-{}", (number + call) % 23);
            let tokens = json!({ "input": 100 + call });
            let row = json!({ "ts": ts + call * 7 * MINUTE, "runId": id, "model": model, "key": key, "tokens": tokens, "cost": 0.125 });
            self.ledger.append(&row).unwrap();
        }
        let result = ["queued", "error", "no_change", "queued", "queued"][number as usize % 5];
        if result == "queued" {
            event(MINUTE, "merge_queued", json!({ "commit": id }));
        }
        event(MINUTE, "run_end", json!({ "run": number, "result": result, "costUsd": 0.25, "tokens": 300 }));
        if result == "queued" && number.is_multiple_of(2) {
            event(2 * MINUTE, "merge_done", json!({ "commit": id }));
        }
    }

    fn answers(&self) -> Vec<String> {
        let since = START + 95 * MINUTE;
        let until = START + 301 * MINUTE;
        let bytes = |query: &Value| query.to_string().into_bytes();
        let mut answers = Vec::new();
        for query in [
            json!({}),
            json!({ "by": "day", "timeZone": "Asia/Kolkata", "since": since }),
            json!({ "since": since, "until": until, "budget": 5 }),
            json!({ "by": "run", "where": { "run": "run-2" } }),
            json!({ "where": { "failed": true } }),
        ] {
            answers.push(self.ledger.rollup(&from_slice("query", &bytes(&query)).unwrap()).map(|sums| sums.to_json()));
        }
        for query in [json!({}), json!({ "by": "model", "since": since, "until": until })] {
            let SummaryQuery { by, runs } = SummaryQuery::from_json(&bytes(&query)).unwrap();
            answers.push(self.history.summary(by, &runs).map(|summary| summary.to_json()));
        }
        let window = bytes(&json!({ "since": since, "until": until }));
        answers.push(self.history.rows(&from_slice("query", &window).unwrap()).map(|rows| rows.to_json()));
        answers.push(self.history.pending_merges().map(|merges| merges.to_json()));
        for query in [window, bytes(&json!({ "runId": "run-4" }))] {
            let read = self.log.read(&from_slice("query", &query).unwrap());
            answers.push(read.map(|read| read.events.to_json() + &read.skipped.to_json()));
        }
        answers.into_iter().map(|answer| answer.unwrap_or_else(|error| error.to_string())).collect()
    }
}

fn files_in(machine: &Machine, folder: &str) -> Vec<PathBuf> {
    let names = machine.names(folder).into_iter().filter(|name| !name.starts_with('.'));
    names.map(|name| Path::new(folder).join(name)).collect()
}

fn index_files(machine: &Machine) -> Vec<PathBuf> {
    INDEX_FOLDERS.iter().flat_map(|folder| files_in(machine, folder)).collect()
}

/// The answers for the same records on a machine that has no index.
fn scanned(machine: &Machine) -> Vec<String> {
    let bare = Machine::default();
    for path in files_in(machine, HOME) {
        bare.put(&path, &machine.get(&path).unwrap());
    }
    Handles::of(&bare.spawn()).answers()
}

#[derive(Clone, Debug)]
enum Step {
    Record(Vec<u64>),
    BuildIndex,
    /// A build that meets a fault after so many operations.
    FailToBuild(usize, Fault),
    /// Something happens to one of the record files, at some fraction of its length.
    HarmRecords(prop::sample::Index, Harm, f64),
    HarmIndex(prop::sample::Index, Harm, f64),
    Backup,
    RestoreRecords,
    RestoreIndex,
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    /// One byte changes in place, so that the size stays.
    Edit,
    Cut,
    /// Another program appends a copy of some of the bytes, which may start and end in the middle of a line.
    Append,
    /// The same bytes in a new file.
    Resave,
    Delete,
}

fn harm(process: &Process, machine: &Machine, path: &Path, harm: Harm, fraction: f64) {
    let bytes = machine.get(path).unwrap();
    let at = (bytes.len() as f64 * fraction) as usize;
    match harm {
        Harm::Edit => {
            let digit = bytes[at..].iter().position(u8::is_ascii_digit).map_or(at, |further| at + further);
            let new = bytes.get(digit).map_or(b'1', |old| old ^ 1);
            process.open(path, Access::Update).unwrap().write_all_at(&[new], digit as u64).unwrap();
        }
        Harm::Cut => machine.cut(path, at),
        Harm::Append => {
            let copy = &bytes[at..bytes.len().min(at + 600)];
            process.open(path, Access::Append).unwrap().write_all(copy).unwrap();
        }
        Harm::Resave => machine.put(path, &bytes),
        Harm::Delete => process.remove(path).unwrap(),
    }
}

fn step() -> impl Strategy<Value = Step> {
    let harm = || {
        let harms =
            prop::sample::select(&[Harm::Edit, Harm::Edit, Harm::Cut, Harm::Append, Harm::Resave, Harm::Delete]);
        (any::<prop::sample::Index>(), harms, 0.0..1.0)
    };
    let fault = prop::sample::select(&[Fault::Full, Fault::Io, Fault::Kill, Fault::Short]);
    prop_oneof![
        6 => prop::collection::vec(0..40u64, 1..6).prop_map(Step::Record),
        5 => Just(Step::BuildIndex),
        2 => (0..150usize, fault).prop_map(|(operations, fault)| Step::FailToBuild(operations, fault)),
        3 => harm().prop_map(|(file, harm, fraction)| Step::HarmRecords(file, harm, fraction)),
        3 => harm().prop_map(|(file, harm, fraction)| Step::HarmIndex(file, harm, fraction)),
        1 => Just(Step::Backup),
        1 => Just(Step::RestoreRecords),
        1 => Just(Step::RestoreIndex),
    ]
}

fn cases() -> u32 {
    std::env::var("RUNCORE_SEEDS").map_or(24, |count| count.parse().unwrap())
}

proptest! {
    #![proptest_config(Config { cases: cases(), rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_state_of_the_index_changes_an_answer(steps in prop::collection::vec(step(), 5..25)) {
        let machine = Machine::default();
        let process = machine.spawn();
        let kept = Handles::of(&process);
        (0..12).for_each(|number| kept.record(number));
        kept.build_index().unwrap();
        let copy = |paths: Vec<PathBuf>| Vec::from_iter(paths.into_iter().map(|path| (machine.get(&path).unwrap(), path)));
        let restore = |backup: &[(Vec<u8>, PathBuf)]| backup.iter().for_each(|(bytes, path)| machine.put(path, bytes));
        let mut records_backup = copy(files_in(&machine, HOME));
        let mut index_backup = copy(index_files(&machine));

        for step in steps {
            let harm_one = |files: Vec<PathBuf>, file: &prop::sample::Index, kind, fraction| {
                if !files.is_empty() {
                    harm(&process, &machine, &files[file.index(files.len())], kind, fraction);
                }
            };
            match &step {
                Step::Record(numbers) => numbers.iter().for_each(|&number| kept.record(number)),
                Step::BuildIndex => kept.build_index().unwrap(),
                &Step::FailToBuild(operations, fault) => {
                    let builder = machine.spawn();
                    builder.fail_after(operations, fault);
                    let _ = Handles::of(&builder).build_index();
                    builder.kill();
                }
                Step::HarmRecords(file, kind, fraction) => harm_one(files_in(&machine, HOME), file, *kind, *fraction),
                Step::HarmIndex(file, kind, fraction) => harm_one(index_files(&machine), file, *kind, *fraction),
                Step::Backup => {
                    records_backup = copy(files_in(&machine, HOME));
                    index_backup = copy(index_files(&machine));
                }
                Step::RestoreRecords => restore(&records_backup),
                Step::RestoreIndex => restore(&index_backup),
            }
            let expected = scanned(&machine);
            prop_assert_eq!(&kept.answers(), &expected, "a kept handle, after {:?}", step);
            prop_assert_eq!(&Handles::of(&machine.spawn()).answers(), &expected, "a new handle, after {:?}", step);
        }
    }
}

/// A machine with an index that lacks the last few runs.
fn partly_indexed(runs: u64) -> Machine {
    let machine = Machine::default();
    let handles = Handles::of(&machine.spawn());
    (0..runs).for_each(|number| handles.record(number));
    handles.build_index().unwrap();
    (runs..runs + 2).for_each(|number| handles.record(number));
    machine
}

#[test]
fn a_writer_may_fail_or_die_at_any_step() {
    for fault in [Fault::Full, Fault::Kill, Fault::PowerLoss(sim::Names::Kept)] {
        at_each_operation(|operations| {
            let machine = partly_indexed(5);
            let builder = machine.spawn();
            builder.fail_after(operations, fault);
            let _ = Handles::of(&builder).build_index();
            let came_too_late = builder.heal();
            builder.kill();

            let next = Handles::of(&machine.spawn());
            assert_eq!(next.answers(), scanned(&machine), "{fault:?} after {operations} operations");
            next.build_index().unwrap();
            came_too_late
        });
    }
}

#[test]
fn a_query_writes_nothing() {
    let machine = partly_indexed(12);
    let reader = machine.spawn();
    Handles::of(&reader).answers();
    let writes = ["write", "write_at", "rename", "remove", "create_dirs", "sync"];
    assert_eq!(reader.log().iter().find(|operation| writes.contains(operation)), None);
}

#[test]
fn only_a_foreign_change_has_the_records_read_again() {
    let machine = partly_indexed(400);
    let reads_for_the_total = || {
        let reader = machine.spawn();
        Handles::of(&reader).ledger.rollup(&spend::Query::default()).unwrap();
        reader.log().into_iter().filter(|&operation| operation == "read_at").count()
    };
    let blocks = machine.get(LEDGER).unwrap().len() / 700;
    let trusted = reads_for_the_total();
    assert!(trusted < blocks / 2, "{trusted} reads for {blocks} blocks");

    machine.put(LEDGER, &machine.get(LEDGER).unwrap());
    assert!(reads_for_the_total() > blocks);
    Handles::of(&machine.spawn()).build_index().unwrap();
    assert!(reads_for_the_total() < blocks / 2);
}

/// A query indexes the latest lines in memory, which is of no use to other processes.
#[test]
fn a_recorder_that_asks_after_every_run_still_stores_its_indexes() {
    let machine = Machine::default();
    let context = Context { index_step_bytes: 4000, ..machine.spawn().context() };
    let recorder = Recorder::with_context(HOME, Default::default(), context).unwrap();
    for _ in 0..400 {
        let run = recorder.begin(&Begin::of("feature")).unwrap();
        run.spend(&json!({ "cost": 0.5 })).unwrap();
        run.end(State::Succeeded).unwrap();
        recorder.ledger().rollup(&Default::default()).unwrap();
        recorder.pending_merges().unwrap();
    }

    let reader = machine.spawn();
    let handles = Handles::of(&reader);
    assert_eq!(handles.ledger.rollup(&Default::default()).unwrap().total.calls, 400);
    assert!(handles.history.pending_merges().unwrap().is_empty());
    let reads = reader.log().into_iter().filter(|&operation| operation == "read_at").count();
    let blocks = machine.get(LEDGER).unwrap().len() / 700;
    assert!(reads < blocks / 2, "{reads} reads for {blocks} blocks");
}

/// The sum at a run's end asks the index about the ledger alone.
#[test]
fn the_end_of_a_run_hides_no_edit_of_the_log() {
    let machine = Machine::default();
    let process = machine.spawn();
    let handles = Handles::of(&process);
    (0..8).for_each(|number| handles.record(number));
    handles.build_index().unwrap();
    let recorder = Recorder::with_context(HOME, Default::default(), process.context()).unwrap();
    let rollup = || recorder.ledger().rollup(&Default::default()).unwrap();
    let run = recorder.begin(&Begin::of("feature")).unwrap();
    run.spend(&json!({ "cost": 0.5 })).unwrap();
    let before = rollup();

    let log = String::from_utf8(machine.get(LOG).unwrap()).unwrap();
    machine.put(LOG, log.replace("no_change", "error").as_bytes());
    run.end(State::Succeeded).unwrap();

    assert_eq!(recorder.history().row_of(run.id()).unwrap().unwrap().cost_usd, Some(0.5));
    assert!(rollup().wasted.calls > before.wasted.calls);
    assert_eq!(rollup().to_json(), scanned(&machine)[0]);
}
