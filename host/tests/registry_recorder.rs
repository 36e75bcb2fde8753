//! What a Recorder relies on: marked rows, transactions and recovery.
#![cfg(unix)]

mod sim;

use std::path::Path;
use std::sync::Arc;

use runcore::dialect::dsh::{Findings, Purpose};
use runcore::json::{Object, Value};
use runcore::registry::Index;
use runcore_host::dialect::dsh::{Io, Plane};
use runcore_host::registry::*;
use runcore_host::{Error, ErrorCode, Text};
use sim::{Machine, Process};

const HOME: &str = "/home";
const INDEX: &str = "/home/runs.json";

fn plain(process: &Process) -> Registry {
    Registry::with_context(HOME, &RegistryOptions::default(), &process.context()).unwrap()
}

/// Its recovery finds that every run had succeeded.
fn recovering(process: &Process) -> Registry {
    let recovery: Recovery = Arc::new(|all, row| all.settle(&row.id, &State::Succeeded.into(), 7.0).map(drop));
    Registry::with_recovery(Path::new(HOME), &RegistryOptions::default(), &process.context(), recovery).unwrap()
}

fn notes(role: &str) -> Object {
    Object::from_iter([("role".into(), role.into())])
}

fn begin_marked(registry: &Registry) -> Run {
    let row = registry.transact(|all| all.begin("run".into(), &BeginOptions::default(), notes("feature")));
    registry.attach(row.unwrap().id)
}

fn abandoned_run() -> (Machine, Text) {
    let machine = Machine::default();
    let owner = machine.spawn();
    let run = begin_marked(&plain(&owner));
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
        plane.write(Purpose::Save(Findings::default()), 6.0).save(&io).unwrap();
    }
    assert!(stored(&machine).get(&id).unwrap().is_running());
}

#[test]
fn wait_and_cancel_recover_and_reads_do_not() {
    let calls: [fn(&Registry, Text); 2] = [
        |registry, id| assert_eq!(registry.wait(id, &WaitOptions::default()).unwrap().run.row.state, State::Succeeded),
        |registry, id| assert_eq!(registry.cancel(id).unwrap(), CancelAnswer::AlreadyEnded),
    ];
    for call in calls {
        let (machine, id) = abandoned_run();
        let registry = recovering(&machine.spawn());
        assert!(registry.find(id.clone()).unwrap().unwrap().awaits_recovery());
        assert!(stored(&machine).get(&id).unwrap().is_running());
        call(&registry, id.clone());
        let row = stored(&machine).get(&id).unwrap().clone();
        assert_eq!((row.state, row.ended_at), (State::Succeeded, Some(7.0)));
    }
}

#[test]
fn a_marked_run_is_left_to_recovery_by_drop_and_close() {
    let machine = Machine::default();
    let (first, second) = (recovering(&machine.spawn()), recovering(&machine.spawn()));
    drop(begin_marked(&first));
    assert_eq!(second.transact(|all| all.recover()).unwrap(), []);
    first.close().unwrap();
    assert_eq!(second.transact(|all| all.recover()).unwrap().len(), 1);
    assert_eq!(second.transact(|all| all.recover()).unwrap(), []);
    assert_eq!(first.transact(|_| Ok(())).unwrap_err().code(), ErrorCode::Closed);
}

#[test]
fn a_transaction_counts_whole_or_not_at_all() {
    let machine = Machine::default();
    let registry = plain(&machine.spawn());
    let (other, ended) = (begin_marked(&registry), begin_marked(&registry));
    let change = |all: &mut Transaction| {
        let count = all.index().other.get("count").and_then(Value::as_number).unwrap_or(0.0);
        all.set_key("count", (count + 1.0).into());
        all.begin("extra".into(), &BeginOptions::default(), notes("steward"))?;
        all.settle(ended.id(), &State::Cancelled.into(), 9.0)
    };
    let before = machine.get(INDEX);
    registry.transact(|all| change(all).and(Err::<(), _>(Error::invalid("no")))).unwrap_err();
    assert_eq!(machine.get(INDEX), before);

    assert!(registry.transact(change).unwrap());
    ended.settle(&State::Succeeded.into()).unwrap();
    other.stage("later", None).unwrap();
    let index = stored(&machine);
    assert_eq!((index.other.get("count"), index.rows().count()), (Some(&1.0.into()), 3));
    assert_eq!(index.get(ended.id()).unwrap().state, State::Cancelled);
}
