//! What other programs and file systems do to a log's files: holding them open, linking them, reusing their numbers.
#![cfg(unix)]

mod sim;

use std::ops::Range;
use std::path::Path;

use runcore_host::disk::{Access, Disk, FileId, Lock, Owner};
use runcore_host::log::{Event, Options, Query, Rotation, Start};
use runcore_host::recorder::{Begin, Ending};
use runcore_host::{EventLog, Follower, Recorder};
use serde_json::json;
use sim::{Fault, Machine, Process, at_each_operation};

const HOME: &str = "/home";
const LOG: &str = "/home/events.jsonl";

/// Each event gets a file of its own.
fn rotating(process: &Process, keep: Option<u64>) -> EventLog {
    let options = Options { rotate: Some(Rotation { bytes: 1, keep }), ..Options::default() };
    EventLog::with_context(LOG, options, process.context()).unwrap()
}

fn plain(process: &Process) -> EventLog {
    EventLog::with_context(LOG, Options::default(), process.context()).unwrap()
}

fn append_all(log: &EventLog, numbers: Range<u32>) {
    for n in numbers {
        log.append(&json!({ "ts": 1, "n": n })).unwrap();
    }
}

fn numbers(events: &[Event]) -> Vec<u32> {
    events.iter().map(|event| event.get("n").finite().unwrap() as u32).collect()
}

fn stored(machine: &Machine) -> Vec<u32> {
    numbers(&plain(&machine.spawn()).read(&Query::default()).unwrap().events)
}

fn poll(follower: &mut Follower) -> (Vec<u32>, bool) {
    let batch = follower.poll(None).unwrap();
    (numbers(&batch.events), batch.reset)
}

#[test]
fn rotation_waits_for_a_file_that_another_program_has_open() {
    for held in [LOG, "/home/events.jsonl.2", "/home/events.jsonl.3"] {
        let machine = Machine::default();
        let log = rotating(&machine.spawn(), Some(3));
        append_all(&log, 0..4);
        let names = machine.names(HOME);
        machine.pin(held, true);
        append_all(&log, 4..12);
        assert_eq!((stored(&machine), machine.names(HOME)), (Vec::from_iter(0..12), names.clone()), "{held}");
        machine.pin(held, false);
        append_all(&log, 12..13);
        assert_eq!((stored(&machine), machine.names(HOME)), (Vec::from_iter(1..13), names), "{held}");
    }
}

#[test]
fn a_rotation_that_is_refused_at_any_step_and_however_often_deletes_no_more_than_one() {
    at_each_operation(|operations| {
        let machine = Machine::default();
        let process = machine.spawn();
        let log = rotating(&process, Some(3));
        append_all(&log, 0..4);
        process.fail_after(operations, Fault::Busy);
        let _ = log.append(&json!({ "ts": 1, "n": 4 }));
        let came_too_late = process.heal();
        let before = stored(&machine);
        process.refuse("rename", 100, Fault::Busy);
        append_all(&log, 5..12);
        assert_eq!(stored(&machine), [&before[..], &Vec::from_iter(5..12)].concat());
        assert!(before[0] <= 1, "after {operations}: {before:?}");
        came_too_late
    });
}

#[test]
fn a_new_file_takes_after_the_one_before_it_whoever_makes_it() {
    let service = Owner { user: 7, group: 8 };
    at_each_operation(|operations| {
        let machine = Machine::default();
        let owner = machine.spawn_as(service);
        append_all(&plain(&owner), 0..1);
        owner.open(Path::new(LOG), Access::Read).unwrap().set_mode(0o660).unwrap();
        let root = machine.spawn();
        let other = plain(&machine.spawn());
        let same_machine = machine.clone();
        root.pause_after(operations, move || {
            if same_machine.get(LOG).is_none() {
                append_all(&other, 1..2);
            }
        });
        append_all(&rotating(&root, None), 2..3);
        for name in machine.names(HOME) {
            let stat = owner.stat(&Path::new(HOME).join(name)).unwrap();
            assert_eq!((stat.owner, stat.mode), (service, 0o660), "after {operations}");
        }
        root.heal()
    });
}

#[test]
fn a_file_that_root_makes_belongs_to_the_owner_of_its_folder() {
    let service = Owner { user: 7, group: 8 };
    let machine = Machine::default();
    machine.spawn_as(service).create_dirs(Path::new(HOME)).unwrap();
    append_all(&plain(&machine.spawn()), 0..1);
    assert_eq!(machine.spawn().stat(Path::new(LOG)).unwrap().owner, service);
}

#[test]
fn the_target_of_a_link_is_what_rotates() {
    let machine = Machine::default();
    machine.put("/home/events.jsonl.1", b"{\"n\":0}\n");
    machine.put("/big/log", b"{\"n\":1}\n");
    machine.put_link(LOG, "/big/log");
    let log = rotating(&machine.spawn(), None);
    let mut follower = log.follow(Start::End).unwrap();
    append_all(&log, 2..4);
    assert_eq!(machine.spawn().read_link(Path::new(LOG)).unwrap(), Some("/big/log".into()));
    assert_eq!(machine.names("/big"), ["log", "log.1", "log.2"]);
    assert_eq!((stored(&machine), poll(&mut follower)), (vec![0, 1, 2, 3], (vec![2, 3], false)));
}

#[test]
fn a_follower_is_not_misled_by_a_file_number_that_is_used_again() {
    let machine = Machine::default();
    let process = machine.spawn();
    let log = rotating(&process, Some(2));
    append_all(&log, 0..2);
    let mut follower = log.follow(Start::End).unwrap();
    let [own, previous] = [LOG, "/home/events.jsonl.1"].map(|path| process.stat(Path::new(path)).unwrap().id);
    append_all(&log, 2..6);
    machine.set_id(LOG, own);
    machine.set_id("/home/events.jsonl.1", previous);
    assert_eq!(poll(&mut follower), (vec![3, 4, 5], true));
}

#[test]
fn a_follower_is_not_misled_by_a_birth_time_that_changes() {
    for seen in [0, 2] {
        let machine = Machine::default();
        machine.put(LOG, b"");
        let id = FileId { device: 1, number: 99, born: 5 };
        machine.set_id(LOG, id);
        let log = plain(&machine.spawn());
        append_all(&log, 0..seen);
        let mut follower = log.follow(Start::End).unwrap();
        machine.set_id(LOG, FileId { born: 6, ..id });
        append_all(&log, 2..3);
        assert_eq!(poll(&mut follower), (vec![2], false));
    }
}

#[test]
fn a_process_waits_once_for_a_holder_that_has_stopped_and_again_for_the_next() {
    let machine = Machine::default();
    let process = machine.spawn();
    append_all(&plain(&process), 0..1);
    let holder = machine.spawn().open(Path::new(LOG), Access::Append).unwrap();
    let tries_of_append = |n: u32| {
        let tries = || process.log().into_iter().filter(|&name| name == "try_lock").count();
        let before = tries();
        append_all(&plain(&process), n..n + 1);
        tries() - before
    };
    assert!(holder.try_lock(Lock::Exclusive).unwrap());
    let first = tries_of_append(1);
    let later: usize = (2..5).map(tries_of_append).sum();
    assert!(later < first, "{later} tries after {first}");

    holder.unlock().unwrap();
    assert_eq!(tries_of_append(5), 1);
    assert!(holder.try_lock(Lock::Exclusive).unwrap());
    process.pause_after(30, move || drop(holder));
    append_all(&rotating(&process, None), 6..7);
    assert_eq!((stored(&machine), machine.names(HOME).len()), (Vec::from_iter(0..7), 2));
}

fn record_a_run(process: &Process) -> Recorder {
    let recorder = Recorder::with_context(HOME, Default::default(), process.context()).unwrap();
    let run = recorder.begin(&Begin::of("qa")).unwrap();
    run.spend(&json!({ "model": "m", "cost": 1 })).unwrap();
    run.end(Ending::with_commit("c0ffee")).unwrap();
    recorder
}

#[test]
fn a_recorder_works_where_a_lock_shuts_readers_out() {
    let machine = Machine::default();
    machine.let_locks_shut_readers_out();
    let _other = record_a_run(&machine.spawn());
    let process = machine.spawn();
    let recorder = record_a_run(&process);

    let appender = machine.spawn().open(Path::new(LOG), Access::Append).unwrap();
    assert!(appender.try_lock(Lock::Exclusive).unwrap());
    process.pause_after(20, move || drop(appender));
    assert_eq!(recorder.pending_merges().unwrap().len(), 2);
}

#[test]
fn the_index_is_saved_although_readers_are_in_the_way_of_many_renames() {
    let process = Machine::default().spawn();
    process.refuse("rename", 40, Fault::Busy);
    assert_eq!(record_a_run(&process).pending_merges().unwrap().len(), 1);
}
