//! A prune meets a fault, or another process at work, at each of its file operations.
#![cfg(unix)]

mod sim;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use runcore_host::disk::{Access, Disk, Lock, Owner};
use runcore_host::log::{Cursor, Event, Query, Rotation, Start};
use runcore_host::prune::{Prune, Pruned};
use runcore_host::recorder::{Begin, Ending, Options};
use runcore_host::registry::State;
use runcore_host::{Context, ErrorCode, EventLog, Present, Recorder};
use serde_json::json;
use sim::{Fault, Machine, Names, Process, at_each_operation};

const HOME: &str = "/home";
const LOG: &str = "/home/events.jsonl";
const LEDGER: &str = "/home/spend-ledger.jsonl";
const CUTOFF: f64 = 1000.0;

fn context(process: &Process) -> Context {
    Context { threads: Some(1), ..process.context() }
}

fn open(process: &Process) -> Recorder {
    let options = Options { rotate: Some(Rotation { bytes: 400, keep: None }), ..Options::default() };
    Recorder::with_context(HOME, options, context(process)).unwrap()
}

fn file(machine: &Machine, path: &str) -> EventLog {
    EventLog::with_context(path, Default::default(), context(&machine.spawn())).unwrap()
}

fn texts(events: &[Event]) -> Vec<String> {
    events.iter().map(Event::json).collect()
}

/// Every record of a log or ledger.
fn records(machine: &Machine, path: &str) -> Vec<String> {
    texts(&file(machine, path).read(&Query::default()).unwrap().events)
}

fn is_old(record: &str) -> bool {
    record.contains("\"old-")
}

fn kept(records: &[String]) -> Vec<String> {
    records.iter().filter(|record| !is_old(record) && !record.contains("runs_pruned")).cloned().collect()
}

/// Three old runs among others, in a log with two archives, and a cursor at the start and after each event.
struct Scene {
    machine: Machine,
    events: Vec<String>,
    calls: Vec<String>,
    cursors: Vec<Cursor>,
}

impl Scene {
    fn new() -> Self {
        let event = |ts: u32, source: &str, kind: &str, id: &str, rest: serde_json::Value| {
            let mut event = json!({ "ts": ts, "source": source, "type": kind, "runId": id });
            event.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
            format!("{event}\n")
        };
        let queued = |run: u32| json!({ "run": run, "result": "queued", "commit": "c" });
        let oldest = [
            event(1, "qa", "run_start", "old-1", json!({ "run": 1 })),
            event(2, "qa", "run_end", "old-1", json!({ "run": 1, "result": "no_change" })),
        ];
        let archive = [
            event(3, "docs", "run_start", "pending", json!({ "run": 1 })),
            event(4, "qa", "run_start", "old-2", json!({ "run": 2 })),
            event(5, "docs", "merge_queued", "pending", json!({ "commit": "c" })),
            event(5, "docs", "run_end", "pending", queued(1)),
            event(6, "qa", "merge_queued", "old-2", json!({ "commit": "c" })),
            event(6, "qa", "run_end", "old-2", queued(2)),
            event(7, "qa", "run_start", "old-3", json!({ "run": 3 })),
        ];
        let live = [
            "{\"ts\":8,\"type\":\"wake\"}\n".to_owned(),
            event(9, "qa", "merge_done", "old-2", json!({ "commit": "c" })),
            event(10, "docs", "run_start", "recent", json!({ "run": 2 })),
            event(11, "qa", "run_end", "old-3", json!({ "run": 3, "result": "error" })),
            event(2000, "docs", "run_end", "recent", json!({ "run": 2, "result": "no_change" })),
        ];
        let call = |id| format!("{}\n", json!({ "model": "m", "cost": { "amount": 1 }, "runId": id }));
        let machine = Machine::default();
        machine.put("/home/events.jsonl.2", oldest.concat().as_bytes());
        machine.put("/home/events.jsonl.1", archive.concat().as_bytes());
        machine.put(LOG, live.concat().as_bytes());
        machine.put(LEDGER, ["old-1", "old-1", "pending", "old-2", "recent", "old-3"].map(call).concat().as_bytes());

        let mut follower = file(&machine, LOG).follow(Start::Beginning).unwrap();
        let mut cursors = vec![follower.cursor()];
        while follower.next_event().unwrap().is_some() {
            cursors.push(follower.cursor());
        }
        Self { events: records(&machine, LOG), calls: records(&machine, LEDGER), machine, cursors }
    }

    /// Each cursor leads to what is left of the events after it, and then to the new ones.
    fn assert_cursors_hold(&self, case: &str) {
        let present = records(&self.machine, LOG);
        for (seen, cursor) in self.cursors.iter().enumerate() {
            let batch = file(&self.machine, LOG).follow(Start::At(*cursor)).unwrap().poll(None).unwrap();
            let is_event = |event: &String| !event.contains("runs_pruned");
            let is_unseen = |event: &String| is_event(event) && !self.events[..seen].contains(event);
            let expected: Vec<String> = present.iter().filter(|event| is_unseen(event)).cloned().collect();
            let followed: Vec<String> = texts(&batch.events).into_iter().filter(is_event).collect();
            assert_eq!((followed, batch.reset), (expected, false), "{case}, after {seen} events");
        }
    }

    fn assert_pruned(&self, case: &str) {
        for (path, before) in [(LOG, &self.events), (LEDGER, &self.calls)] {
            let after = records(&self.machine, path);
            assert!(!after.iter().any(|record| is_old(record)), "{case}: {after:?}");
            assert!(kept(&after).starts_with(&kept(before)), "{case}: {after:?}");
            let removed: Vec<String> = before.iter().filter(|record| is_old(record)).cloned().collect();
            assert_eq!(records(&self.machine, &path.replace(HOME, "/archive")), removed, "{case}");
        }
        assert!(self.machine.names(HOME).iter().all(|name| !name.ends_with(".draft")), "{case}");
        self.assert_cursors_hold(case);
    }
}

fn archiving() -> Prune {
    Prune { archive: Some("/archive".into()), ..Prune::before(CUTOFF) }
}

/// Each operation of a prune, with the faults that can make a difference there.
fn mishaps() -> Vec<(usize, Fault)> {
    let process = Scene::new().machine.spawn();
    let recorder = open(&process);
    let opening = process.log().len();
    recorder.prune(&archiving()).unwrap();
    let mut mishaps = Vec::new();
    for (operations, name) in process.log()[opening..].iter().enumerate() {
        mishaps.push((operations, Fault::Full));
        // A crash before a read leaves what a crash before the next change does.
        if !["open", "stat", "read_at", "read_link", "list", "try_lock", "unlock"].contains(name) {
            mishaps.extend(Fault::CRASHES.into_iter().chain([Fault::Short]).map(|fault| (operations, fault)));
        }
    }
    mishaps
}

#[test]
fn a_prune_that_stops_at_any_step_loses_nothing_and_the_next_one_finishes_it() {
    for (operations, fault) in mishaps() {
        let case = format!("{fault:?} after {operations} operations");
        let scene = Scene::new();
        let process = scene.machine.spawn();
        let recorder = open(&process);
        process.fail_after(operations, fault);
        let answer = recorder.prune(&archiving());
        assert!(!process.heal(), "{case}: the fault never came");
        if answer.is_ok() {
            scene.machine.lose_power(Names::Lost);
            scene.assert_pruned(&case);
            continue;
        }
        assert_ne!(fault, Fault::Short, "{case}: {answer:?}");
        assert_eq!(kept(&records(&scene.machine, LOG)), kept(&scene.events), "{case}");
        assert_eq!(kept(&records(&scene.machine, LEDGER)), kept(&scene.calls), "{case}");
        scene.assert_cursors_hold(&case);

        process.kill();
        scene.machine.pass_time(60_000.0);
        let next = open(&scene.machine.spawn());
        assert!(next.recovered().is_empty(), "{case}");
        next.prune(&archiving()).unwrap_or_else(|error| panic!("{case}: {error}"));
        scene.assert_pruned(&case);
        assert_eq!(next.pending_merges().unwrap().len(), 1, "{case}");
        assert_eq!(next.begin(&Begin::of("qa")).unwrap().number(), 4, "{case}");
    }
}

/// Whether somebody holds the lock of the log, the ledger or the index, so that a writer would wait.
fn is_locked(machine: &Machine) -> bool {
    let is_held = |path: &str| {
        let file = machine.spawn().open(Path::new(path), Access::Read);
        file.is_ok_and(|file| !file.try_lock(Lock::Shared).unwrap())
    };
    [LOG, LEDGER, "/home/runs.json.lock"].into_iter().any(is_held)
}

#[test]
fn a_run_that_ends_and_rotates_the_log_at_any_step_of_a_prune_is_kept_whole() {
    at_each_operation(|operations| {
        let case = format!("after {operations} operations");
        let scene = Scene::new();
        let writer = open(&scene.machine.spawn());
        let run = Arc::new(writer.begin(&Begin::of("qa")).unwrap());
        run.spend(&json!({ "model": "m", "cost": 2 })).unwrap();
        let pruner = scene.machine.spawn();
        let recorder = open(&pruner);
        let finish = {
            let run = run.clone();
            move || {
                if run.spend(&json!({ "model": "m", "cost": 1 })).is_ok() {
                    run.end(State::Succeeded).unwrap();
                }
            }
        };
        let machine = scene.machine.clone();
        let meanwhile = finish.clone();
        pruner.pause_after(operations, move || {
            if !is_locked(&machine) {
                meanwhile();
            }
        });
        assert_eq!(recorder.prune(&archiving()).unwrap_or_else(|error| panic!("{case}: {error}")).runs, 3);
        let came_too_late = pruner.heal();
        finish();
        scene.assert_pruned(&case);
        let row = writer.history().rows(&Default::default()).unwrap().rows.remove(0);
        assert_eq!((row.run, row.cost_usd), (Some(4), Some(3.0)), "{case}");
        came_too_late
    });
}

#[test]
fn a_prune_at_any_step_of_a_read_or_a_poll_hides_nothing_that_stays() {
    at_each_operation(|operations| {
        let scene = Scene::new();
        let recorder = open(&scene.machine.spawn());
        let reader = scene.machine.spawn();
        let log = EventLog::with_context(LOG, Default::default(), context(&reader)).unwrap();
        reader.pause_after(operations, move || {
            recorder.prune(&Prune::before(CUTOFF)).unwrap();
        });
        let read = log.read(&Query::default()).unwrap();
        let polled = log.follow(Start::Beginning).unwrap().poll(None).unwrap();
        let rest = log.follow(Start::At(read.cursor)).unwrap().poll(None).unwrap();
        for events in [&read.events, &polled.events] {
            assert_eq!(kept(&texts(events)), kept(&scene.events), "after {operations}");
        }
        assert_eq!((rest.events.len(), rest.reset, polled.reset), (0, false, false), "after {operations}");
        reader.heal()
    });
}

#[test]
fn a_line_from_a_program_that_takes_no_lock_is_kept_if_it_comes_before_the_folder_is_synced() {
    const LINE: &str = r#"{"model":"late"}"#;
    at_each_operation(|operations| {
        let scene = Scene::new();
        let pruner = scene.machine.spawn();
        let recorder = open(&pruner);
        let writer = scene.machine.spawn();
        pruner.pause_after(operations, {
            let pruner = pruner.clone();
            move || {
                // It opens the file now, and writes two of the pruner's operations later.
                let ledger = writer.open(Path::new(LEDGER), Access::Append).unwrap();
                pruner.pause_after(2, move || ledger.write_all(format!("{LINE}\n").as_bytes()).unwrap());
            }
        });
        recorder.prune(&Prune::before(CUTOFF)).unwrap();
        let came_too_late = pruner.heal();
        let copies = records(&scene.machine, LEDGER).into_iter().filter(|call| call == LINE).count();
        assert_eq!(copies, usize::from(!came_too_late), "after {operations}");
        came_too_late
    });
}

#[test]
fn an_old_run_stays_for_as_long_as_its_late_call_does() {
    let scene = Scene::new();
    let recorder = open(&scene.machine.spawn());
    recorder.attach("old-1").unwrap().spend(&json!({ "ts": CUTOFF, "cost": 5 })).unwrap();
    let pruned = recorder.prune(&Prune::before(CUTOFF)).unwrap();
    assert_eq!((pruned.runs, pruned.spared), (2, 2));
    assert_eq!(recorder.describe("old-1").unwrap().spend.own.amount, 7.0);

    let pruned = recorder.prune(&Prune::before(CUTOFF + 1.0)).unwrap();
    assert_eq!((pruned.runs, pruned.calls), (1, 3));
}

#[test]
fn a_late_call_that_comes_at_any_step_of_a_prune_is_kept() {
    at_each_operation(|operations| {
        let scene = Scene::new();
        let attached = open(&scene.machine.spawn()).attach("old-1").unwrap();
        let pruner = scene.machine.spawn();
        let recorder = open(&pruner);
        let machine = scene.machine.clone();
        let has_spent = Arc::new(AtomicBool::new(false));
        pruner.pause_after(operations, {
            let has_spent = has_spent.clone();
            move || {
                if !is_locked(&machine) {
                    attached.spend(&json!({ "model": "late", "cost": 5 })).unwrap();
                    has_spent.store(true, Ordering::Relaxed);
                }
            }
        });
        recorder.prune(&Prune::before(CUTOFF)).unwrap();
        let came_too_late = pruner.heal();
        let is_kept = records(&scene.machine, LEDGER).iter().any(|call| call.contains("\"late\""));
        assert_eq!(is_kept, has_spent.load(Ordering::Relaxed), "after {operations}");
        came_too_late
    });
}

#[test]
fn a_second_prune_at_once_is_refused_and_nothing_is_archived_twice() {
    let scene = Scene::new();
    let other = open(&scene.machine.spawn());
    let mut refusals = Vec::new();
    let mut meanwhile = |_| {
        if refusals.is_empty() {
            refusals.push(other.prune(&archiving()).unwrap_err().code());
        }
    };
    open(&scene.machine.spawn()).prune_with_progress(&archiving(), &Present::system(), &mut meanwhile).unwrap();
    assert_eq!(refusals, [ErrorCode::Busy]);
    scene.assert_pruned("two at once");
}

#[test]
fn a_dry_run_gives_the_same_counts_with_progress_and_writes_nothing() {
    let scene = Scene::new();
    let process = scene.machine.spawn();
    let recorder = open(&process);
    let opening = process.log().len();
    let mut steps = Vec::new();
    let dry = Prune { dry_run: true, ..archiving() };
    let foreseen = recorder.prune_with_progress(&dry, &Present::system(), &mut |step| steps.push(step)).unwrap();
    assert!(process.log()[opening..].iter().all(|name| !["write", "rename", "create_dirs"].contains(name)));
    assert!(steps.is_sorted_by_key(|step| step.done_bytes) && steps[0].done_bytes < steps[0].total_bytes);

    let counts = |pruned: Pruned| [pruned.runs, pruned.events, pruned.calls, pruned.spared, pruned.bytes];
    assert_eq!(counts(foreseen)[..4], [3, 8, 4, 1]);
    assert_eq!(counts(recorder.prune(&archiving()).unwrap()), counts(foreseen));
}

#[test]
fn what_root_prunes_keeps_its_mode_its_owner_and_its_link() {
    let service = Owner { user: 7, group: 8 };
    let scene = Scene::new();
    let root = scene.machine.spawn();
    scene.machine.put("/big/ledger", &scene.machine.get(LEDGER).unwrap());
    scene.machine.put_link(LEDGER, "/big/ledger");
    let ledger = root.open(Path::new(LEDGER), Access::Read).unwrap();
    ledger.set_owner(service).and_then(|()| ledger.set_mode(0o600)).unwrap();
    let recorder = open(&root);
    recorder.begin(&Begin::of("qa")).unwrap().end(Ending::with_commit("c")).unwrap();
    recorder.prune(&archiving()).unwrap();
    scene.assert_pruned("through a link");
    assert!(root.read_link(Path::new(LEDGER)).unwrap().is_some());
    for path in ["/big/ledger", "/big/.ledger.pruned", "/archive/spend-ledger.jsonl"] {
        let stat = root.stat(Path::new(path)).unwrap();
        assert_eq!((stat.owner, stat.mode), (service, 0o600), "{path}");
    }
}
