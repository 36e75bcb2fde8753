//! A Recorder's owner fails or dies at every step of a run's life, and its three records still agree.
#![cfg(unix)]

mod sim;

use std::sync::mpsc;
use std::thread;

use runcore::{LEDGER_FILE, LOG_FILE};
use runcore_host::log::Rotation;
use runcore_host::recorder::{Begin, Ending, Failure, Options, RecordedRun, Retry};
use runcore_host::registry::{RegistryOptions, State};
use runcore_host::spend::{self, Where};
use runcore_host::{Context, EventLog, Recorder, Registry, Result, Text, log};
use serde_json::json;
use sim::{Fault, Machine, Names, Process, at_each_operation};

const HOME: &str = "/a/home";

/// Each write to the log rotates it.
const ROTATING: Option<Rotation> = Some(Rotation { bytes: 1, keep: None });

fn open(process: &Process, rotate: Option<Rotation>) -> Result<Recorder> {
    Recorder::with_context(HOME, Options { rotate, ..Options::default() }, process.context())
}

/// A new process, late enough for the lock file of a dead one to be stale.
fn restart(machine: &Machine) -> Process {
    machine.pass_time(60_000.0);
    machine.spawn()
}

fn pay(run: &RecordedRun, dollars: f64) -> Result<()> {
    run.spend(&json!({ "model": "m", "tokens": { "input": 10 }, "cost": dollars, "key": format!("{dollars}") }))
}

/// What an owner has been told of a run.
struct Told {
    id: Text,
    /// The results that history may show for it.
    results: &'static [&'static str],
    /// Its cost, once its end has been acknowledged.
    cost: Option<f64>,
}

/// Two overlapping runs of one role, one with a merge that is retried. A call that fails is made once more.
fn live(process: &Process, rotate: Option<Rotation>, told: &mut Vec<Told>) -> Result<()> {
    fn twice<T>(call: impl Fn() -> Result<T>) -> Result<T> {
        call().or_else(|_| call())
    }
    let recorder = twice(|| open(process, rotate))?;
    let mut begin = |results| {
        let run = twice(|| recorder.begin(&Begin::of("feature")));
        run.inspect(|run| told.push(Told { id: run.id().clone(), results, cost: None }))
    };
    let first = begin(&["aborted", "queued"])?;
    twice(|| pay(&first, 0.25))?;
    let second = begin(&["aborted", "user_aborted"])?;
    twice(|| pay(&second, 1.0))?;
    twice(|| first.stage("test", None))?;
    twice(|| pay(&first, 0.5))?;
    assert!(twice(|| first.end(Ending::with_commit("c0ffee")))?.is_some());
    (told[0].results, told[0].cost) = (&["queued", "conflict"], Some(0.75));
    twice(|| recorder.merge_failed(first.id(), Failure { reason: "conflict".into(), is_final: false }))?;
    told[0].results = &["conflict", "queued"];
    twice(|| recorder.retry_merge(first.id(), Retry { commit: Some("decade".into()) }))?;
    told[0].results = &["queued", "changed"];
    twice(|| recorder.merge_done(first.id()))?;
    told[0].results = &["changed"];
    twice(|| recorder.close())?;
    (told[1].results, told[1].cost) = (&["user_aborted"], Some(1.0));
    Ok(())
}

fn assert_records_agree(machine: &Machine, told: &[Told], case: &str) {
    let recorder = open(&restart(machine), None).unwrap_or_else(|error| panic!("{case}: {error}"));
    let (rows, pending) =
        (recorder.history().rows(&Default::default()).unwrap().rows, recorder.pending_merges().unwrap());
    for Told { id, results, cost } in told {
        let [row] = Vec::from_iter(rows.iter().filter(|row| row.run_id.as_ref() == Some(id)))[..] else {
            panic!("{case}: run {id} is not once in {rows:#?}");
        };
        let result = &*row.result.clone().unwrap().to_string();
        assert!(results.contains(&result), "{case}: {result} is none of {results:?}");
        let state = match result {
            "aborted" => State::Failed,
            "user_aborted" => State::Cancelled,
            _ => State::Succeeded,
        };
        let stored = recorder.registry().find(id.clone()).unwrap().unwrap().row;
        assert_eq!((stored.state, stored.ended_at), (state, row.ts), "{case}");
        assert!(row.duration_ms.is_some(), "{case}: its start is lost");

        let of_run = spend::Query { filter: Where { run: Some(id.clone()), ..Where::default() }, ..Default::default() };
        let spend::Rollup { total, wasted, .. } = recorder.ledger().rollup(&of_run).unwrap();
        assert_eq!((row.cost_usd, row.tokens), (Some(total.amount), Some(total.tokens.total())), "{case}");
        assert_eq!(wasted.amount, if state == State::Succeeded { 0.0 } else { total.amount }, "{case}");
        assert!(cost.is_none_or(|cost| cost == total.amount), "{case}: {cost:?} became {}", total.amount);
        let is_pending = pending.iter().any(|merge| merge.run_id == *id);
        assert_eq!(is_pending, matches!(result, "queued" | "conflict"), "{case}: {result}");
    }
    let mut numbers = Vec::from_iter(rows.iter().map(|row| row.run.unwrap() as u32));
    numbers.sort_unstable();
    assert!(numbers.is_sorted_by(|a, b| a < b), "{case}: a run number is repeated in {numbers:?}");
}

/// Another process logs an event of its own, and rotates the log in doing so.
fn rotate_meanwhile(machine: &Machine) {
    let options = log::Options { rotate: ROTATING, ..Default::default() };
    let log = EventLog::with_context(format!("{HOME}/events.jsonl"), options, machine.spawn().context());
    log.unwrap().append(&json!({ "type": "wake" })).unwrap();
}

fn fail_each_operation(fault: Fault, rotate: Option<Rotation>) {
    at_each_operation(|operations| {
        let (case, machine) = (format!("{fault:?} after {operations} operations"), Machine::default());
        let (owner, mut told) = (machine.spawn(), Vec::new());
        owner.fail_after(operations, fault);
        let answer = live(&owner, rotate, &mut told);
        assert!(answer.is_ok() || owner.is_dead(), "{case}: the next call gave {answer:?}");
        assert_eq!(machine.locks_held(), 0, "{case}");
        if owner.is_dead() {
            rotate_meanwhile(&machine);
            assert_records_agree(&machine, &told, &case);
        }
        machine.lose_power(Names::Lost);
        assert_records_agree(&machine, &told, &format!("{case}, and a power loss"));
        owner.heal()
    });
}

#[test]
fn an_owner_is_killed_at_every_step() {
    fail_each_operation(Fault::Kill, None);
    fail_each_operation(Fault::Kill, ROTATING);
}

#[test]
fn the_power_fails_at_every_step() {
    fail_each_operation(Fault::PowerLoss(Names::Lost), None);
    fail_each_operation(Fault::PowerLoss(Names::Kept), ROTATING);
}

#[test]
fn the_disk_is_full_at_every_step() {
    fail_each_operation(Fault::Full, None);
}

#[test]
#[ignore = "part of the long tests"]
fn every_fault_comes_at_every_step() {
    for fault in Fault::ERRORS.into_iter().chain(Fault::CRASHES) {
        fail_each_operation(fault, None);
        fail_each_operation(fault, ROTATING);
    }
}

/// A run that has spent, and whose owner is killed after this many operations of its end.
fn abandoned(operations: usize) -> (Machine, [Told; 1], Process) {
    let machine = Machine::default();
    let owner = machine.spawn();
    let run = open(&owner, None).unwrap().begin(&Begin::of("feature")).unwrap();
    pay(&run, 0.25).unwrap();
    owner.fail_after(operations, Fault::Kill);
    let _ = run.end(Ending::with_commit("c0ffee"));
    owner.kill();
    (machine, [Told { id: run.id().clone(), results: &["aborted", "queued"], cost: None }], owner)
}

#[test]
fn a_process_that_reconciles_fails_at_every_step() {
    for fault in [Fault::Full].into_iter().chain(Fault::CRASHES) {
        at_each_operation(|operations| {
            let (machine, told, _) = abandoned(0);
            let process = restart(&machine);
            process.fail_after(operations, fault);
            let _ = open(&process, ROTATING);
            assert_records_agree(&machine, &told, &format!("{fault:?} after {operations} operations"));
            process.heal()
        });
    }
}

/// Stops `first` after some operations. Then `second` runs to its end or, if the index is locked, up to its wait.
fn overlap<T: Send + 'static>(
    machine: &Machine,
    (process, operations, first): (&Process, usize, impl FnOnce() -> T),
    (rival, second): (&Process, impl FnOnce() -> T + Send + 'static),
) -> Option<[T; 2]> {
    let (machine, rival, (sender, threads)) = (machine.clone(), rival.clone(), mpsc::channel());
    process.pause_after(operations, move || {
        let is_locked = machine.get(format!("{HOME}/runs.json.lock")).is_some();
        let (before, thread) = (rival.log().len(), thread::spawn(second));
        while !(thread.is_finished() || is_locked && rival.log()[before..].contains(&"read_at")) {
            thread::yield_now();
        }
        sender.send(thread).unwrap();
    });
    let answer = first();
    (!process.heal()).then(|| [answer, threads.recv().unwrap().join().unwrap()])
}

fn reconcile_at_once(machine: &Machine, told: &[Told], operations: usize) -> Option<usize> {
    let (one, other) = (restart(machine), machine.spawn());
    let reconcile = |process: Process| move || open(&process, None).unwrap().recovered().len();
    let ended = overlap(machine, (&one, operations, reconcile(one.clone())), (&other, reconcile(other.clone())));
    assert_records_agree(machine, told, &format!("overlap after {operations} operations"));
    ended.map(|ended| ended.iter().sum())
}

#[test]
fn two_processes_reconcile_at_once_in_every_overlap() {
    at_each_operation(|operations| {
        let (machine, told, _) = abandoned(0);
        reconcile_at_once(&machine, &told, operations).inspect(|&ended| assert_eq!(ended, 1)).is_none()
    });
}

#[test]
fn two_processes_reconcile_at_once_after_a_death_at_every_step_of_an_end() {
    at_each_operation(|operations| {
        let (machine, told, owner) = abandoned(operations);
        assert!(reconcile_at_once(&machine, &told, 15).unwrap() <= 1);
        owner.heal()
    });
}

#[test]
fn of_two_final_verdicts_at_once_both_callers_and_history_get_the_same() {
    at_each_operation(|operations| {
        let (machine, [Told { id, .. }], _) = abandoned(usize::MAX / 2);
        let (one, other) = (machine.spawn(), machine.spawn());
        let (merger, rejecter, same_id) = (open(&one, None).unwrap(), open(&other, None).unwrap(), id.clone());
        let reject = move || rejecter.merge_failed(&same_id, Failure { reason: "no".into(), is_final: true }).unwrap();
        let merges = overlap(&machine, (&one, operations, || merger.merge_done(&id).unwrap()), (&other, reject));
        let result = merger.history().rows(&Default::default()).unwrap().rows.remove(0).result;
        assert!(
            merges
                .iter()
                .flatten()
                .all(|merge| merge.last_result.clone().map(Text::from) == result.clone().map(Text::from)),
            "{merges:?}, but {result:?}"
        );
        merges.is_none()
    });
}

#[test]
fn a_stage_that_has_returned_survives_a_power_loss() {
    for names in [Names::Lost, Names::Kept] {
        let machine = Machine::default();
        let run = open(&machine.spawn(), None).unwrap().begin(&Begin::of("feature")).unwrap();
        run.stage("test", None).unwrap();
        machine.lose_power(names);
        let reader = Registry::with_context(HOME, RegistryOptions::default(), &restart(&machine).context()).unwrap();
        assert_eq!(reader.list(&Default::default()).unwrap()[0].row.stage, Some("test".into()));
    }
}

#[test]
fn a_run_with_a_merge_takes_six_syncs() {
    let process = Machine::default().spawn();
    let recorder = open(&process, None).unwrap();
    let record = |dollars| {
        let run = recorder.begin(&Begin::of("feature")).unwrap();
        pay(&run, dollars).unwrap();
        run.end(Ending::with_commit("c0ffee")).unwrap();
        recorder.merge_done(run.id()).unwrap();
    };
    record(1.0);
    let before = process.log().len();
    record(2.0);
    // The log and the index at its start; the ledger, the log and the index at its end; the log for its verdict.
    let syncs = Vec::from_iter(process.log().split_off(before).into_iter().filter(|name| name.starts_with("sync")));
    assert_eq!(syncs, ["sync"; 6]);
}

/// How many reads a job makes in all, and how many of those under the run index's lock.
fn reads_of(process: &Process, job: impl FnOnce()) -> (usize, usize) {
    let before = process.log().len();
    job();
    let operations = process.log().split_off(before);
    let reads = |operations: &[&str]| operations.iter().filter(|&&name| name == "read_at").count();
    // A link takes the lock. The first removal after it is of the link's draft, and the second gives the lock up.
    let sections = operations.split(|&name| name == "link").skip(1);
    let locked = sections.map(|section| reads(section.split(|&name| name == "remove").nth(1).unwrap()));
    (reads(&operations), locked.sum())
}

#[test]
fn recovery_and_news_of_an_unknown_merge_scan_once_and_outside_the_lock() {
    const BLOCKS: usize = 200;
    let machine = Machine::default();
    let filler = format!("{}\n", json!({ "ts": 1, "source": "qa", "type": "note", "text": "x".repeat(960) }));
    for name in [LOG_FILE, LEDGER_FILE] {
        machine.put(format!("{HOME}/{name}"), filler.repeat(BLOCKS).as_bytes());
    }
    let process = machine.spawn();
    let unindexed = Context { block_bytes: Some(1000), index_step_bytes: u64::MAX, ..process.context() };
    let recorder = Recorder::with_context(HOME, Options::default(), unindexed).unwrap();
    let owner = machine.spawn();
    let context = Context { index_step_bytes: u64::MAX, ..owner.context() };
    let doomed = Recorder::with_context(HOME, Options::default(), context).unwrap();
    let runs = Vec::from_iter((0..10).map(|_| doomed.begin(&Begin::of("qa")).unwrap()));
    owner.kill();
    drop((runs, doomed));

    let recovery = reads_of(&process, || assert_eq!(recorder.reconcile().unwrap().len(), 10));
    let merge = reads_of(&process, || assert!(recorder.merge_done("unknown").is_err()));
    for (all, locked) in [recovery, merge] {
        assert!((BLOCKS..2 * BLOCKS).contains(&all), "{all} reads");
        assert!((1..BLOCKS / 4).contains(&locked), "{locked} reads under the lock");
    }
}

#[test]
fn a_close_at_any_step_of_a_begin_refuses_the_run_or_ends_it() {
    at_each_operation(|operations| {
        let (process, (sender, threads)) = (Machine::default().spawn(), mpsc::channel());
        let recorder = open(&process, None).unwrap();
        let same = recorder.clone();
        process.pause_after(operations, move || {
            sender.send(thread::spawn(move || same.close())).unwrap();
            // Time for a close that does not wait to get ahead.
            thread::sleep(std::time::Duration::from_millis(5));
        });
        let (run, came_too_late) = (recorder.begin(&Begin::of("feature")), process.heal());
        for closing in threads {
            closing.join().unwrap().unwrap();
            let rows = recorder.history().rows(&Default::default()).unwrap().rows;
            assert_eq!(rows.len(), usize::from(run.is_ok()), "after {operations} operations");
        }
        came_too_late
    });
}
