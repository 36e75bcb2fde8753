//! The Rust Recorder on real files.

use std::time::Duration;

use runcore_host::recorder::{Begin, Description, Ending, Options, Recorder};
use runcore_host::registry::{Filter, RunInfo, State, StopReason};
use runcore_host::{ErrorCode, ToJson};
use serde_json::json;
use tempfile::{TempDir, tempdir};

fn open(home: &TempDir) -> Recorder {
    Recorder::open(home, Options::default()).unwrap()
}

#[test]
fn closing_its_registry_closes_the_recorder() {
    let home = tempdir().unwrap();
    let recorder = open(&home);
    let run = recorder.begin(&Begin::of("qa")).unwrap();
    recorder.registry().close().unwrap();
    assert_eq!(run.stop_reason().unwrap(), Some(StopReason::Cancelled));
    assert_eq!(recorder.begin(&Begin::of("qa")).unwrap_err().code(), ErrorCode::Closed);

    let reopened = open(&home);
    assert_eq!(reopened.recovered(), []);
    assert_eq!(reopened.describe(run.id()).unwrap().run.result, Some("user_aborted".into()));
}

#[test]
fn an_owner_that_never_looks_still_logs_why_it_should_have_stopped() {
    let home = tempdir().unwrap();
    let recorder = open(&home);
    let other = open(&home);
    let late = other.begin(&Begin { timeout: Some(Duration::ZERO), ..Begin::of("plan") }).unwrap();
    let dear = other.begin(&Begin { budget_usd: Some(1.0), ..Begin::of("plan") }).unwrap();
    for (parent, result) in [(&late, "timed_out"), (&dear, "over_budget")] {
        let child = recorder.begin(&Begin { parent_run_id: Some(parent.id().into()), ..Begin::of("step") }).unwrap();
        parent.spend(&json!({ "cost": 1 })).unwrap();
        child.end(State::Failed).unwrap();
        assert_eq!(recorder.describe(child.id()).unwrap().run.result, Some(result.into()));
    }
}

#[test]
fn answers_go_through_serde_and_back() {
    let home = tempdir().unwrap();
    let recorder = open(&home);
    let meta = json!({ "ticket": 7, "labels": ["a", null] });
    let run = recorder.begin(&Begin { meta: Some(meta.clone()), ..Begin::of("feature") }).unwrap();
    run.stage("edit", None).unwrap();
    run.spend(&json!({ "cost": 0.25 })).unwrap();

    let runs = recorder.registry().list(&Filter::default()).unwrap();
    assert_eq!((runs[0].row.meta(), runs[0].row.pid()), (Some(meta), Some(std::process::id())));
    assert_eq!(serde_json::from_value::<Vec<RunInfo>>(json!(runs)).unwrap()[0].idle, runs[0].idle);
    assert_eq!(serde_json::from_str::<Vec<RunInfo>>(&serde_json::to_string(&runs).unwrap()).unwrap(), runs);

    run.end(Ending::with_commit("c0ffee")).unwrap();
    let account = recorder.describe(run.id()).unwrap();
    let parsed: Description = serde_json::from_str(&serde_json::to_string(&account).unwrap()).unwrap();
    assert_eq!((&parsed.run, &parsed.meta, &parsed.stages), (&account.run, &account.meta, &account.stages));
    assert_eq!(serde_json::from_str::<Description>(&account.to_json()).unwrap(), parsed);
}

#[test]
fn a_visitor_reads_and_makes_nothing() {
    let home = tempdir().unwrap();
    let missing = home.path().join("missing");
    assert_eq!(Recorder::visit(&missing, Options::default()).unwrap().pending_merges().unwrap(), []);
    assert!(!missing.exists());

    let run = open(&home).begin(&Begin::of("qa")).unwrap();
    let visitor = Recorder::visit(&home, Options::default()).unwrap();
    assert_eq!(visitor.describe(run.id()).unwrap().run.state, State::Running);
    assert_eq!(visitor.reconcile().unwrap_err().code(), ErrorCode::Closed);
}

#[test]
fn threads_share_one_recorder_and_each_run_ends_once() {
    let home = tempdir().unwrap();
    let recorders = [open(&home), open(&home)];
    std::thread::scope(|threads| {
        for recorder in recorders.iter().cycle().take(8) {
            threads.spawn(|| {
                for _ in 0..10 {
                    let run = recorder.begin(&Begin { budget_usd: Some(5.0), ..Begin::of("qa") }).unwrap();
                    run.stage("edit", None).unwrap();
                    run.spend(&json!({ "cost": 1 })).unwrap();
                    assert_eq!(run.stop_reason().unwrap(), None);
                    run.end(Ending::with_commit("c0ffee")).unwrap();
                    recorder.merge_done(run.id()).unwrap();
                }
            });
        }
    });
    let rows = open(&home).history().rows(&Default::default()).unwrap().rows;
    let mut numbers = Vec::from_iter(rows.iter().filter_map(|row| row.run));
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(1..=80));
    assert!(rows.iter().all(|row| row.result == Some("changed".into()) && row.cost_usd == Some(1.0)));
    assert!(recorders.iter().all(|recorder| recorder.registry().take_warnings().is_empty()));
}
