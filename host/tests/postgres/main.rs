//! The conformance suite on PostgreSQL, and what only a Rust program can do to it. The faults are tested from Node.

mod server;
#[path = "../backends/suite/mod.rs"]
mod suite;

use std::sync::Arc;
use std::time::Duration;

use runcore_host::Recorder;
use runcore_host::backend::{Connecting, Postgres};
use runcore_host::recorder::{Begin, Ending, Options};
use runcore_host::registry::{State, WaitOptions};
use serde_json::json;

conformance!(|case: suite::Case| {
    let Some(url) = server::new_database() else { return };
    let connecting = Connecting { grace: Some(Duration::ZERO), ..Connecting::default() };
    case(&|| Arc::new(Postgres::open(&url, connecting).unwrap()));
});

#[test]
fn a_spend_is_stored_when_it_returns_and_a_wait_sees_the_end() {
    let Some(url) = server::new_database() else { return };
    let owner = Recorder::open(&url, Options::default()).unwrap();
    let other = Recorder::open(&url, Options::default()).unwrap();
    let run = owner.begin(&Begin::of("feature")).unwrap();
    run.spend(&json!({ "cost": 0.25 })).unwrap();
    assert_eq!(other.ledger().rollup(&Default::default()).unwrap().total.amount, 0.25);

    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| other.registry().wait(run.id(), &WaitOptions::default()).unwrap());
        run.end(Ending::with_commit("c0ffee")).unwrap();
        assert_eq!(waiter.join().unwrap().run.row.state, State::Succeeded);
    });
}

#[test]
fn it_works_inside_an_async_runtime() {
    let Some(url) = server::new_database() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let recorder = Recorder::open(&url, Options::default()).unwrap();
        for number in 1..=50 {
            assert_eq!(recorder.begin(&Begin::of("qa")).unwrap().number(), number);
        }
        recorder.close().unwrap();
    });
}

#[test]
fn no_handle_prints_the_password() {
    let Some(url) = server::new_database() else { return };
    let (_, password) = url.split_once('@').unwrap().0.rsplit_once(':').unwrap();
    let recorder = Recorder::open(&url, Options::default()).unwrap();
    let printed = format!("{recorder:?} {:?} {:?} {:?}", recorder.log(), recorder.ledger(), recorder.history());
    assert!(printed.contains("postgres://runcore@127.0.0.1") && !printed.contains(password), "{printed}");
}
