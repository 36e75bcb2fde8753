//! The run store, by itself and under a Registry and a Recorder.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use runcore::json::Value;
use runcore::registry::Index;
use runcore_host::backend::{Edit, RunStore, Save};
use runcore_host::recorder::{Begin, Ending, Options};
use runcore_host::registry::{BeginOptions, Liveness, RegistryOptions, Row, State, StopReason, WaitOptions};
use runcore_host::{Context, Error, ErrorCode, Recorder, Registry};
use serde_json::json;

use super::Connect;
use super::lines::all;

const OWNER: &str = "0123456789abcdef0123456789abcdef";

fn row(id: &str) -> Row {
    let json = format!(r#"{{"id":"{id}","kind":"k","state":"running","startedAt":1,"ownerLock":"{OWNER}"}}"#);
    Row::from_json(json.as_bytes()).unwrap()
}

/// An update that waits its turn, as a registry's does.
fn update(store: &dyn RunStore, mut edit: impl FnMut(&mut Index) -> Edit) {
    loop {
        match store.update(Duration::from_millis(10), &mut |index| Ok(edit(index))) {
            Err(error) if error.code() == ErrorCode::LockTimeout => {}
            outcome => return outcome.unwrap(),
        }
    }
}

fn recorder(connect: Connect) -> Recorder {
    Recorder::on(connect(), Options { max_records: Some(2), ..Options::default() }, Context::default()).unwrap()
}

pub fn rows_and_keys_come_back_exactly(connect: Connect) {
    let odd = br#"{"id":"\ud83e","kind":"k","state":"failed","startedAt":1.5,"meta":{"z":"\u0000","a":[]}}"#;
    let odd = Row::from_json(odd).unwrap();
    assert_eq!(connect().runs().read().unwrap().rows().count(), 0);
    update(&*connect().runs(), |index| {
        index.put(row("gone"));
        index.put(odd.clone());
        index.other.set("mine", 7.0);
        Save::Durably.into()
    });
    update(&*connect().runs(), |index| {
        index.remove(b"gone");
        Save::Atomically.into()
    });
    let index = connect().runs().read().unwrap();
    assert_eq!(Vec::from_iter(index.rows()), [&odd]);
    assert_eq!(index.other.get("mine"), Some(&Value::from(7.0)));
}

pub fn an_update_stores_only_what_it_asks_for(connect: Connect) {
    let store = connect().runs();
    let failed = store.update(Duration::from_secs(1), &mut |index| {
        index.put(row("a"));
        Err(Error::invalid("no"))
    });
    assert_eq!(failed.unwrap_err().code(), ErrorCode::InvalidArgument);
    update(&*store, |index| {
        index.put(row("b"));
        Edit { save: Save::No, lines: b"{}\n".to_vec() }
    });
    assert_eq!(store.read().unwrap().rows().count(), 0);
    assert_eq!(all(&*connect().log()), b"{}\n");
}

pub fn updates_at_once_lose_nothing(connect: Connect) {
    let count = |index: &Index| index.other.get("count").and_then(Value::as_number).unwrap_or(0.0);
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let store = connect().runs();
                for _ in 0..10 {
                    update(&*store, |index| {
                        index.other.set("count", count(index) + 1.0);
                        Save::Atomically.into()
                    });
                }
            });
        }
    });
    assert_eq!(count(&connect().runs().read().unwrap()), 40.0);
}

pub fn a_holder_keeps_writers_out_and_lets_readers_in(connect: Connect) {
    let (entered, is_inside) = mpsc::channel();
    let (leave, may_leave) = mpsc::channel::<()>();
    let other = connect().runs();
    thread::scope(|threads| {
        threads.spawn(move || {
            update(&*connect().runs(), |_| {
                entered.send(()).unwrap();
                let _ = may_leave.recv();
                Save::No.into()
            });
        });
        is_inside.recv().unwrap();
        let attempt = || other.update(Duration::from_millis(1), &mut |_| Ok(Save::No.into())).unwrap_err();
        let errors = [attempt(), attempt()];
        let read = other.read();
        drop(leave);
        assert_eq!(errors[0].code(), ErrorCode::LockTimeout);
        assert_eq!(errors[0].to_string(), errors[1].to_string(), "one holder has one name");
        assert!(read.is_ok());
    });
}

pub fn an_owner_lives_while_it_holds_its_lease(connect: Connect) {
    let store = connect().runs();
    let other = connect().runs();
    let mut lease = None;
    update(&*store, |index| {
        lease = Some(store.enrol(OWNER, index).unwrap());
        index.put(row("a"));
        Save::Durably.into()
    });
    let mut lease = lease.unwrap();
    assert!(lease.renew().unwrap());
    assert!(other.has_owners());
    assert_eq!(other.liveness(&row("a")), Liveness::Alive);
    lease.release(true);
    assert_eq!(other.liveness(&row("a")), Liveness::Dead);
}

pub fn a_run_that_is_awaited_outlasts_the_cap(connect: Connect) {
    let options = RegistryOptions { max_records: Some(1), ..RegistryOptions::default() };
    let open = || Registry::on(connect(), &options, &Context::default()).unwrap();
    let owner = open();
    let runs = Vec::from_iter((0..3).map(|_| owner.begin("merge", &BeginOptions::default()).unwrap()));
    let mut waiter = open().waiter();
    let waits =
        Vec::from_iter(runs.iter().map(|run| runcore_host::registry::Wait { id: run.id().clone(), is_due: false }));
    assert!(waiter.look(&waits).unwrap().iter().all(Option::is_none));
    for run in &runs {
        run.settle(&State::Succeeded.into()).unwrap();
    }
    for answer in waiter.look(&waits).unwrap() {
        assert_eq!(answer.unwrap().unwrap().run.row.state, State::Succeeded);
    }
}

pub fn recorders_share_numbers_stops_and_budgets(connect: Connect) {
    let one = recorder(connect);
    let other = recorder(connect);
    let planner = one.begin(&Begin { budget_usd: Some(1.0), ..Begin::of("plan") }).unwrap();
    let child = Begin { parent_run_id: Some(planner.id().clone()), ..Begin::of("plan") };
    let worker = other.begin(&child).unwrap();
    assert_eq!(worker.number(), 2);
    assert_eq!(other.begin(&Begin { max_concurrent: Some(2), ..child.clone() }).unwrap_err().code(), ErrorCode::Busy);

    planner.spend(&json!({ "cost": 0.5 })).unwrap();
    worker.stage("edit", None).unwrap();
    worker.spend(&json!({ "cost": 0.5 })).unwrap();
    assert_eq!(planner.stop_reason().unwrap(), Some(StopReason::OverBudget));
    assert_eq!(one.begin(&child).unwrap_err().code(), ErrorCode::OverBudget);
    worker.end(State::Cancelled).unwrap();
    let merge = planner.end(Ending::with_commit("c0ffee")).unwrap().unwrap();
    other.merge_done(&merge.run_id).unwrap();

    let account = recorder(connect).describe(planner.id()).unwrap();
    assert_eq!((account.run.result, account.spend.total.amount), (Some("changed".into()), 1.0));
    assert_eq!(account.children[0].result, Some("over_budget".into()));
}

pub fn a_run_is_found_after_the_index_has_dropped_it(connect: Connect) {
    let recorder = recorder(connect);
    let finish = |_| {
        let run = recorder.begin(&Begin::of("qa")).unwrap();
        run.end(State::Succeeded).unwrap();
        run.id().clone()
    };
    let ids = Vec::from_iter((0..5).map(finish));
    assert_eq!(recorder.registry().list(&Default::default()).unwrap().len(), 2);
    for id in ids {
        assert_eq!(recorder.registry().wait(id, &WaitOptions::default()).unwrap().run.row.state, State::Succeeded);
    }
}
