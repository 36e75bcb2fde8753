#![expect(unsafe_code, reason = "only libproc has a process's start time")]

use std::mem::MaybeUninit;

use runcore::registry::Sighting;

/// A start time is a time of day, which no other boot repeats, and there are no pid namespaces.
pub(super) fn boot_and_namespace() -> (String, String) {
    Default::default()
}

pub(crate) fn sight(pid: u32) -> Sighting {
    const ZOMBIES_TOO: u64 = 1;
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: the buffer has the size that is given.
    let filled =
        unsafe { libc::proc_pidinfo(pid as i32, libc::PROC_PIDTBSDINFO, ZOMBIES_TOO, info.as_mut_ptr().cast(), size) };
    // SAFETY: it holds only integers, for which any bytes are valid.
    let info = unsafe { info.assume_init() };
    match info.pbi_status {
        _ if filled != size => Sighting::Hidden,
        libc::SZOMB => Sighting::Exited,
        _ => Sighting::Started(format!("{}.{:06}", info.pbi_start_tvsec, info.pbi_start_tvusec)),
    }
}
