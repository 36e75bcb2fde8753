use std::fs;

use runcore::registry::Sighting;

pub(super) fn boot_and_namespace() -> (String, String) {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    // A time namespace shifts the start times that its members read.
    let namespaces = ["pid", "time"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap_or_default());
    let numbers = namespaces.map(|link| link.to_string_lossy().replace(|letter: char| !letter.is_ascii_digit(), ""));
    (boot.trim().into(), numbers.join("."))
}

pub(crate) fn sight(pid: u32) -> Sighting {
    // A /proc that was mounted for another pid namespace has other processes under our numbers.
    let is_ours = fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == &*std::process::id().to_string());
    let stat = is_ours.then(|| fs::read(format!("/proc/{pid}/stat")).ok()).flatten();
    stat.and_then(|stat| read_stat(&String::from_utf8_lossy(&stat))).unwrap_or(Sighting::Hidden)
}

fn read_stat(stat: &str) -> Option<Sighting> {
    // The second field is the program's name, which may hold spaces and brackets. These are numbered as in proc(5).
    let after_name = Vec::from_iter(stat.rsplit_once(')')?.1.split_ascii_whitespace());
    let [state, threads, start] = [3, 20, 22].map(|number| after_name.get(number - 3).copied());
    // A process whose first thread has ended shows as a zombie while the others run on.
    let has_exited = matches!(state?, "Z" | "X") && matches!(threads?, "0" | "1");
    Some(if has_exited { Sighting::Exited } else { Sighting::Started(start?.into()) })
}
