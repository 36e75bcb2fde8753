//! Every file operation of every write fails in turn, in every way.
#![cfg(unix)]

mod sim;

use std::path::Path;
use std::time::Duration;

use runcore::dialect::dsh::{Findings, Purpose};
use runcore::json::Value;
use runcore::registry::Index;
use runcore_host::dialect::dsh::{Attempted, Io, LockWait, Plane};
use runcore_host::registry::{BeginOptions, Registry, RegistryOptions, Row, Run, Selection, State};
use runcore_host::{ErrorCode, Result, Text};
use sim::{Fault, Machine, Names, Process};

const INDEX: &str = "/a/home/runs.json";
const ZEROS: [u8; 2000] = [0; 2000];

struct Scene {
    machine: Machine,
    process: Process,
    registry: Registry,
    /// Acknowledged runs of `registry`.
    runs: Vec<Run>,
}

fn registry_on(process: &Process) -> Registry {
    let options = RegistryOptions { lock_timeout: Some(Duration::from_millis(200)), ..RegistryOptions::default() };
    Registry::with_context("/a/home", options, &process.context()).unwrap()
}

impl Scene {
    fn empty() -> Self {
        let machine = Machine::default();
        let process = machine.spawn();
        Self { registry: registry_on(&process), machine, process, runs: Vec::new() }
    }

    fn with_a_run() -> Self {
        let mut scene = Self::empty();
        scene.begin().unwrap();
        scene
    }

    fn damaged() -> Self {
        let scene = Self::empty();
        scene.machine.put(INDEX, &ZEROS);
        scene
    }

    fn behind_a_stale_lock() -> Self {
        let scene = Self::with_a_run();
        scene.machine.put(format!("{INDEX}.lock"), b"999999999:c0de0000");
        scene
    }

    fn begin(&mut self) -> Result<()> {
        self.registry.begin("merge", &BeginOptions::default()).map(|run| self.runs.push(run))
    }

    fn id(&self) -> Text {
        self.runs[0].id().clone()
    }

    /// The stored rows. There are none in a missing or damaged index, and any other must be whole.
    fn rows(&self) -> Vec<Row> {
        let bytes = self.machine.get(INDEX).filter(|bytes| *bytes != ZEROS);
        bytes.map_or_else(Vec::new, |bytes| Index::parse(&bytes).unwrap().rows().cloned().collect())
    }

    fn assert_runs_are_stored(&self, case: &str) {
        let rows = self.rows();
        assert!(self.runs.iter().all(|run| rows.iter().any(|row| row.id == *run.id())), "{case}: a run is lost");
    }

    fn litter(&self) -> Vec<String> {
        let is_litter = |name: &String| name.contains(".lock") || name.ends_with(".tmp");
        self.machine.names("/a/home").into_iter().filter(is_litter).collect()
    }
}

/// `call` gets each fault at each of its operations. `done` tells from the rows whether it took effect.
fn fail_each_operation(set_up: fn() -> Scene, call: fn(&mut Scene) -> Result<()>, done: fn(&Scene, &[Row]) -> bool) {
    let mut told = 0;
    for fault in Fault::ERRORS.into_iter().chain(Fault::CRASHES) {
        for (operation, retries) in (0..).flat_map(|operation| [(operation, false), (operation, true)]) {
            let case = format!("{fault:?} after {operation} operations");
            let mut scene = set_up();
            let was_damaged = scene.machine.get(INDEX).is_some_and(|bytes| bytes == ZEROS);
            let found_there = scene.litter();
            scene.process.fail_after(operation, fault);
            let mut answer = call(&mut scene);
            if scene.process.heal() {
                assert!(operation > 10 && answer.is_ok(), "{case}: {answer:?}");
                break;
            }
            if let Err(error) = &answer {
                told += 1;
                assert!(fault != Fault::Short, "{case}: {error}");
                assert!(
                    error.path().is_some() && (error.cause().is_some() || scene.process.is_dead()),
                    "{case}: {error}"
                );
            }
            if !scene.process.is_dead() {
                let is_untouched = answer.is_err() && scene.litter() == found_there;
                assert!(scene.litter().is_empty() || is_untouched, "{case}: {:?}", scene.litter());
                assert!(scene.machine.locks_held() <= 1, "{case}: only the owner's lock may stay");
                if retries && answer.is_err() {
                    answer = call(&mut scene);
                    assert!(answer.is_ok(), "{case}: the next call gave {answer:?}");
                }
            }
            scene.machine.lose_power(Names::Lost);
            scene.assert_runs_are_stored(&case);
            assert!(answer.is_err() || done(&scene, &scene.rows()), "{case}: acknowledged, but not stored");
            let has_zeros = |name| scene.machine.get(name).is_some_and(|bytes| bytes == ZEROS);
            assert!(!was_damaged || has_zeros(INDEX) || has_zeros("/a/home/runs.json.corrupt"), "{case}: no copy");

            scene.machine.pass_time(60_000.0);
            scene.registry = registry_on(&scene.machine.spawn());
            scene.begin().unwrap_or_else(|error| panic!("{case}: after a restart, {error}"));
            scene.assert_runs_are_stored(&case);
        }
    }
    assert!(told > 50, "only {told} faults reached the caller");
}

/// A `begin` that failed has left no row behind.
fn has_only_acknowledged_runs(scene: &Scene, rows: &[Row]) -> bool {
    rows.len() == scene.runs.len()
}

#[test]
fn first_begin_in_a_new_home() {
    fail_each_operation(Scene::empty, Scene::begin, has_only_acknowledged_runs);
}

#[test]
fn begin() {
    fail_each_operation(Scene::with_a_run, Scene::begin, has_only_acknowledged_runs);
}

#[test]
fn begin_on_a_damaged_index() {
    fail_each_operation(Scene::damaged, Scene::begin, has_only_acknowledged_runs);
}

#[test]
fn begin_behind_a_stale_lock() {
    fail_each_operation(Scene::behind_a_stale_lock, Scene::begin, has_only_acknowledged_runs);
}

#[test]
fn stage() {
    let call = |scene: &mut Scene| scene.runs[0].stage("decide", None);
    fail_each_operation(Scene::with_a_run, call, |_, rows| rows[0].stage == Some("decide".into()));
}

#[test]
fn settle() {
    let call = |scene: &mut Scene| scene.runs[0].settle(&State::Succeeded.into());
    fail_each_operation(Scene::with_a_run, call, |_, rows| rows[0].state == State::Succeeded);
}

#[test]
fn cancel() {
    let call = |scene: &mut Scene| registry_on(&scene.process).cancel(scene.id()).map(drop);
    fail_each_operation(Scene::with_a_run, call, |_, rows| rows[0].cancel_requested_at().is_some());
}

#[test]
fn supersede() {
    let call =
        |scene: &mut Scene| scene.registry.supersede(&Selection { ids: Some(vec![scene.id()]), kind: None }).map(drop);
    fail_each_operation(Scene::with_a_run, call, |_, rows| rows[0].superseded_at.is_some());
}

#[test]
fn close() {
    fail_each_operation(Scene::with_a_run, |scene| scene.registry.close(), |_, rows| rows[0].state == State::Cancelled);
}

fn dsh_begin(scene: &mut Scene) -> Result<()> {
    let context = scene.process.context();
    let plane = Plane::new(&context, Path::new(INDEX), 50.0);
    plane.memory().begin(plane.new_row("dsh".into(), &Value::Null, 1.0));
    let io = Io::new(&context, 4.0);
    let mut write = plane.write(Purpose::Save(Findings::default()), 2.0);
    let mut wait = LockWait::default();
    let unsynced = loop {
        match write.save(&io, &mut wait)? {
            Attempted::Done(unsynced) => break unsynced,
            Attempted::RetryAfter(pause) => std::thread::sleep(pause),
        }
    };
    unsynced.map_or(Ok(()), Err)
}

#[test]
fn dsh_write() {
    fail_each_operation(Scene::with_a_run, dsh_begin, |_, rows| rows.iter().any(|row| row.kind == "dsh"));
}

#[test]
fn dsh_write_on_a_damaged_index() {
    fail_each_operation(Scene::damaged, dsh_begin, |_, rows| rows.iter().any(|row| row.kind == "dsh"));
}

#[test]
fn a_rename_that_is_refused_three_times_is_saved() {
    let mut scene = Scene::with_a_run();
    scene.process.refuse("rename", 3, Fault::Busy);
    scene.begin().unwrap();
    assert!(!scene.process.heal());
    assert_eq!((scene.rows().len(), scene.litter()), (2, vec![]));
}

#[test]
fn a_file_system_without_hard_links_serves() {
    let mut scene = Scene::empty();
    scene.process.refuse("link", 100, Fault::Permission);
    scene.begin().and_then(|()| scene.begin()).unwrap();
    assert_eq!((scene.rows().len(), scene.litter()), (2, vec![]));
}

#[test]
fn a_lock_that_could_not_be_removed_does_not_block_its_own_writer() {
    let mut scene = Scene::with_a_run();
    let sync = |scene: &Scene| scene.process.log().iter().rposition(|&operation| operation == "sync").unwrap();
    let before = scene.process.log().len();
    scene.runs[0].stage("one", None).unwrap();
    let process = scene.process.clone();
    scene.process.pause_after(sync(&scene) - before, move || process.refuse("remove", 2, Fault::Io));
    scene.runs[0].stage("two", None).unwrap();
    assert_eq!(scene.litter(), ["runs.json.lock"]);
    scene.begin().unwrap();
    assert_eq!((scene.rows().len(), scene.litter()), (2, vec![]));
}

#[test]
fn a_stopped_writer_keeps_its_lock_and_its_run_for_an_hour() {
    let scene = Scene::with_a_run();
    let (machine, id) = (scene.machine.clone(), scene.id());
    scene.process.pause_after(12, move || {
        assert!(machine.get(format!("{INDEX}.lock")).is_some());
        machine.pass_time(3_700_000.0);
        let other = registry_on(&machine.spawn());
        assert_eq!(other.begin("merge", &BeginOptions::default()).unwrap_err().code(), ErrorCode::LockTimeout);
        assert!(other.find(id).unwrap().unwrap().row.is_running());
    });
    scene.runs[0].settle(&State::Succeeded.into()).unwrap();
    assert!(!scene.process.heal());
    assert_eq!(Vec::from_iter(scene.rows().iter().map(|row| row.state)), [State::Succeeded]);
}

#[test]
fn an_owner_that_settles_and_exits_during_a_read_is_no_orphan() {
    for operation in 0.. {
        let Scene { machine, process, mut runs, .. } = Scene::with_a_run();
        let (reader, run) = (machine.spawn(), runs.remove(0));
        let id = run.id().clone();
        reader.pause_after(operation, move || {
            run.settle(&State::Succeeded.into()).unwrap();
            process.kill();
        });
        assert_ne!(registry_on(&reader).find(id).unwrap().unwrap().row.state, State::Failed);
        if reader.heal() {
            return assert!(operation > 4);
        }
    }
}

#[test]
fn changes_that_wait_for_one_write_share_the_next() {
    let scene = Scene::with_a_run();
    let renames = || scene.process.log().into_iter().filter(|&operation| operation == "rename").count();
    let before = renames();
    let queue = |_| scene.registry.queue_begin("merge".into(), &BeginOptions::default()).unwrap();
    let queued = Vec::from_iter((0..20).map(queue));
    std::thread::scope(|threads| {
        for (_, stored) in queued {
            threads.spawn(|| stored.wait().unwrap());
        }
    });
    assert_eq!((scene.rows().len(), renames() - before), (21, 1));
}
