#![expect(unsafe_code, reason = "std cannot look at a process that it did not start")]

use std::io::{self, ErrorKind};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use runcore::registry::Sighting;
use windows_sys::Win32::Foundation::{FILETIME, STILL_ACTIVE};
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
};

/// A start time is a time of day, which no other boot repeats, and there are no pid namespaces.
pub(super) fn boot_and_namespace() -> (String, String) {
    Default::default()
}

/// Whether some running process has this pid, even one that we may not open.
pub(crate) fn pid_exists(pid: u32) -> bool {
    open(pid).map_or_else(|error| error.kind() == ErrorKind::PermissionDenied, |process| !has_exited(&process))
}

pub(crate) fn sight(pid: u32) -> Sighting {
    match open(pid) {
        Ok(process) if has_exited(&process) => Sighting::Exited,
        Ok(process) => start_of(&process).map_or(Sighting::Hidden, |start| Sighting::Started(start.to_string())),
        Err(_) => Sighting::Hidden,
    }
}

fn open(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointers.
    let handle = unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid) };
    if handle.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// A process can still be opened after its end, for as long as anyone has a handle to it.
fn has_exited(process: &OwnedHandle) -> bool {
    let mut code = 0;
    // SAFETY: the handle is open, and `code` is valid for writing.
    let known = unsafe { GetExitCodeProcess(process.as_raw_handle(), &mut code) } != 0;
    known && code != STILL_ACTIVE as u32
}

fn start_of(process: &OwnedHandle) -> Option<u64> {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and all four are valid for writing.
    let known = unsafe { GetProcessTimes(process.as_raw_handle(), &mut start, &mut end, &mut kernel, &mut user) } != 0;
    known.then(|| u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime))
}
