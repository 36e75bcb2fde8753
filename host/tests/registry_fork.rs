//! A forked child and the handles that it inherits. It is a program of its own, since a fork copies only one thread.
#![cfg(unix)]
#![expect(unsafe_code, reason = "std has no fork")]

use std::io::{Read, Write, pipe};
use std::time::Duration;

use runcore_host::ErrorCode;
use runcore_host::registry::*;

unsafe extern "C" {
    safe fn fork() -> i32;
    safe fn _exit(status: i32) -> !;
}

/// Runs `child` in a forked process, which then exits.
fn in_child(child: impl FnOnce()) {
    if fork() == 0 {
        _exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err().into());
    }
}

#[test]
fn a_child_that_drops_its_handles_neither_ends_its_parents_runs_nor_keeps_them_alive() {
    let home = tempfile::tempdir().unwrap();
    let open = || Registry::new(&home, RegistryOptions::default()).unwrap();
    let [(mut reports, mut reporter), (mut parent_orders, mut to_parent), (mut child_orders, mut to_child)] =
        [(); 3].map(|()| pipe().unwrap());
    in_child(|| {
        let registry = open();
        let run = registry.begin("merge", &BeginOptions::default()).unwrap();
        let mut handles = Some((registry, run));
        in_child(|| {
            let (registry, run) = handles.take().unwrap();
            let errors =
                [run.settle(&State::Failed.into()), registry.close(), registry.list(&Filter::default()).map(drop)];
            let refused =
                errors.iter().all(|answer| answer.as_ref().is_err_and(|error| error.code() == ErrorCode::Closed));
            drop((registry, run));
            reporter.write_all(&[refused.into()]).unwrap();
            child_orders.read_exact(&mut [0]).unwrap();
        });
        parent_orders.read_exact(&mut [0]).unwrap();
        std::mem::forget(handles);
    });

    let mut refused = [0];
    reports.read_exact(&mut refused).unwrap();
    let before = open().list(&Filter::default());
    to_parent.write_all(&[0]).unwrap();
    let wait = |runs: &Vec<RunInfo>| {
        open().wait(runs[0].row.id.clone(), &WaitOptions { timeout: Some(Duration::from_secs(10)) })
    };
    let after = before.as_ref().map(wait);
    to_child.write_all(&[0]).unwrap();

    assert_eq!(refused, [1]);
    assert_eq!(after.unwrap().unwrap().run.owner, Some(Liveness::Dead));
    assert_eq!(before.unwrap()[0].owner, Some(Liveness::Alive));
}
