//! A scan in a service's sandbox. It is a program of its own, since a filter that is tripped kills the process.
#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "std has no seccomp")]

use runcore_host::{Context, History};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity, set_no_new_privs};

/// What systemd's `SystemCallFilter=~@resources` does, to this thread and those that it starts.
fn forbid_changes_of_affinity() {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_sched_setaffinity as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_KILL_PROCESS),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    set_no_new_privs(true).unwrap();
    // SAFETY: the program and its steps outlive the call.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) }, 0);
}

#[test]
fn a_scan_on_several_threads_is_not_killed_by_a_seccomp_filter() {
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&log, "{\"type\":\"run_end\"}\n".repeat(1000)).unwrap();
    let context = Context { threads: Some(2), block_bytes: Some(100), cache_bytes: 0, ..Context::default() };
    let history = History::with_context(&log, context).unwrap();
    // With one core, every new thread starts on its parent's and would like to leave.
    let mut only = CpuSet::new();
    only.set(sched_getcpu());
    sched_setaffinity(None, &only).unwrap();

    assert_eq!(history.rows(&Default::default()).unwrap().rows.len(), 1000);
    forbid_changes_of_affinity();
    assert_eq!(history.rows(&Default::default()).unwrap().rows.len(), 1000);
}
