//! What a plain registry does with a Recorder's rows.
#![cfg(unix)]

mod sim;

use std::path::Path;

use runcore::dialect::dsh::{Findings, Purpose};
use runcore::registry::Index;
use runcore_host::dialect::dsh::{Io, LockWait, Plane};
use runcore_host::recorder::{Begin, Options};
use runcore_host::registry::*;
use runcore_host::{Recorder, Text};
use sim::{Machine, Process};

const HOME: &str = "/home";
const INDEX: &str = "/home/runs.json";

fn plain(process: &Process) -> Registry {
    Registry::with_context(HOME, RegistryOptions::default(), &process.context()).unwrap()
}

/// A recorded run whose owner has been killed.
fn abandoned_run() -> (Machine, Text) {
    let machine = Machine::default();
    let owner = machine.spawn();
    let recorder = Recorder::with_context(HOME, Options::default(), owner.context()).unwrap();
    let run = recorder.begin(&Begin::of("feature")).unwrap();
    owner.kill();
    (machine, run.id().clone())
}

fn stored(machine: &Machine) -> Index {
    Index::parse(&machine.get(INDEX).unwrap()).unwrap()
}

#[test]
fn a_dead_recorders_run_is_shown_as_failed_and_stored_as_running() {
    let (machine, id) = abandoned_run();
    let process = machine.spawn();
    let registry = plain(&process);
    drop(registry.begin("merge", &BeginOptions::default()).unwrap());
    let seen = registry.find(id.clone()).unwrap().unwrap();
    assert_eq!((seen.row.state, seen.owner), (State::Failed, Some(Liveness::Dead)));

    let (plane, io) = (Plane::new(&process.context(), Path::new(INDEX), 50.0), Io::new(&process.context(), 1.0));
    for _ in 0..2 {
        let load = plane.load(&plane.read(&io).unwrap().unwrap(), 5.0);
        assert_eq!((load.rules.findings().unwrap().note(), plane.memory().in_flight(None)), (None, None));
        plane.write(Purpose::Save(Findings::default()), 6.0).save(&io, &mut LockWait::default()).unwrap();
    }
    assert!(stored(&machine).get(&id).unwrap().is_running());
}

#[test]
fn wait_and_cancel_recover_and_reads_do_not() {
    let calls: [fn(&Registry, Text); 2] = [
        |registry, id| assert_eq!(registry.wait(id, &WaitOptions::default()).unwrap().run.row.state, State::Failed),
        |registry, id| assert_eq!(registry.cancel(id).unwrap(), CancelAnswer::AlreadyEnded),
    ];
    for call in calls {
        let (machine, id) = abandoned_run();
        let registry = plain(&machine.spawn());
        assert!(registry.find(id.clone()).unwrap().unwrap().awaits_recovery());
        assert!(stored(&machine).get(&id).unwrap().is_running());
        call(&registry, id.clone());
        let row = stored(&machine).get(&id).unwrap().clone();
        assert_eq!((row.state, row.ended_at), (State::Failed, Some(row.started_at)));
        assert!(String::from_utf8(machine.get("/home/events.jsonl").unwrap()).unwrap().contains("aborted"));
    }
}
