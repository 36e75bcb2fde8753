//! A scan in a service's sandbox. It is a program of its own, since a filter that is tripped kills the process.
#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "std has no seccomp")]

use runcore_host::{Context, History};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity, set_no_new_privs};

/// Kills the process if this thread, or one that it starts, changes its affinity or asks about the filter.
fn start_filter() {
    let step = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip = |value, if_equal, if_not| step(libc::BPF_JMP | libc::BPF_JEQ, value, if_equal, if_not);
    let (call, first_argument) = (load(0), load(16));
    let mut steps = [
        call,
        skip(libc::SYS_sched_setaffinity as u32, 3, 0),
        skip(libc::SYS_prctl as u32, 0, 3),
        first_argument,
        skip(libc::PR_GET_SECCOMP as u32, 0, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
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
    start_filter();
    assert_eq!(history.rows(&Default::default()).unwrap().rows.len(), 1000);
}
