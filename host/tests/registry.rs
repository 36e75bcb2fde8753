//! The Rust registry on real files.

use std::thread;
use std::time::Duration;

use runcore::json::{ToJson, from_slice};
use runcore_host::ErrorCode;
use runcore_host::registry::*;
use tempfile::{TempDir, tempdir};

fn open(home: &TempDir) -> Registry {
    Registry::new(home, RegistryOptions::default()).unwrap()
}

fn begin(registry: &Registry) -> Run {
    registry.begin("merge", &BeginOptions::default()).unwrap()
}

#[test]
fn options_and_answers_are_json() {
    let home = tempdir().unwrap();
    let options = from_slice("options", br#"{"total":3,"parentRunId":"p","meta":{"half":"\ud83e"}}"#).unwrap();
    let run = open(&home).begin("merge", &options).unwrap();
    let waited = open(&home).wait(run.id().clone(), &WaitOptions { timeout: Some(Duration::ZERO) }).unwrap();
    let json = waited.to_json();
    for part in [r#"{"done":0,"total":3}"#, r#""meta":{"half":"\ud83e"}"#, r#""owner":"alive""#, r#""timedOut":true"#] {
        assert!(json.contains(part), "{part} is not in {json}");
    }
    let error = from_slice::<BeginOptions>("options", br#"{"timeout":5}"#).unwrap_err();
    assert!(error.to_string().starts_with("options.timeout: unknown field"), "{error}");
}

#[test]
fn a_dropped_run_fails_and_a_dropped_registry_ends_nothing() {
    let home = tempdir().unwrap();
    let run = begin(&open(&home));
    let id = run.id().clone();
    assert_eq!(open(&home).find(id.clone()).unwrap().unwrap().owner, Some(Liveness::Alive));
    drop(run);
    let row = open(&home).find(id).unwrap().unwrap().row;
    assert_eq!((row.state, row.failure), (State::Failed, Some("its owner dropped it without ending it".into())));
    assert_eq!(home.path().join("owners").read_dir().unwrap().count(), 0);
}

#[test]
fn another_registry_cancels_and_waits() {
    let home = tempdir().unwrap();
    let (run, other) = (begin(&open(&home)), open(&home));
    assert!(!run.cancel_requested().unwrap());
    thread::scope(|threads| {
        let waiter = threads.spawn(|| other.wait(run.id().clone(), &WaitOptions::default()).unwrap());
        assert_eq!(other.cancel(run.id().clone()).unwrap(), CancelAnswer::Requested);
        run.stage("decide", None).unwrap();
        assert_eq!(run.stop_reason().unwrap(), Some(StopReason::Cancelled));
        run.settle(&State::Cancelled.into()).unwrap();
        assert_eq!(waiter.join().unwrap().run.row.state, State::Cancelled);
    });
}

#[test]
fn a_time_budget_and_a_close_ask_a_run_to_stop() {
    let home = tempdir().unwrap();
    let registry = open(&home);
    let within = |ms| {
        registry.begin("merge", &BeginOptions { timeout: Some(Duration::from_millis(ms)), ..BeginOptions::default() })
    };
    let (short, long) = (within(0).unwrap(), within(1_000_000).unwrap());
    assert_eq!((short.stop_reason().unwrap(), long.stop_reason().unwrap()), (Some(StopReason::TimedOut), None));
    registry.close().unwrap();
    assert!(long.cancel_requested().unwrap());
    assert_eq!(within(1).unwrap_err().code(), ErrorCode::Closed);
}

#[test]
fn a_wait_for_a_run_or_for_the_lock_can_be_interrupted() {
    let home = tempdir().unwrap();
    let registry = open(&home);
    let run = begin(&registry);
    let lock = home.path().join("runs.json.lock");
    std::fs::write(&lock, format!("{}:0a1b2c3d", std::process::id())).unwrap();
    thread::scope(|threads| {
        let waits = [
            threads.spawn(|| registry.wait(run.id().clone(), &WaitOptions::default()).map(drop)),
            threads.spawn(|| run.stage("decide", None)),
        ];
        while !waits.iter().all(|wait| wait.is_finished()) {
            registry.interrupt();
            thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(waits.map(|wait| wait.join().unwrap().unwrap_err().code()), [ErrorCode::Interrupted; 2]);
    });
    std::fs::remove_file(lock).unwrap();
}

#[test]
fn threads_share_one_registry_and_lose_nothing() {
    let home = tempdir().unwrap();
    let registries = [open(&home), open(&home)];
    thread::scope(|threads| {
        for registry in registries.iter().cycle().take(8) {
            threads.spawn(|| (0..5).for_each(|_| begin(registry).settle(&State::Succeeded.into()).unwrap()));
        }
    });
    let succeeded = Filter { state: Some(State::Succeeded), kind: None };
    assert_eq!(open(&home).list(&succeeded).unwrap().len(), 40);
}
