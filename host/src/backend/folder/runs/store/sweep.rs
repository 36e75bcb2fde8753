//! Removing what dead writers left beside a file. It is tidying only, so a failure never stops a write.

use std::path::{Path, PathBuf};

use runcore::registry::lock::Leftover;

use super::{Copies, Store, discard};
use crate::clock::now;
use crate::disk::folder_of;
use crate::process::pid_exists;

impl Store {
    /// The files whose names make them leftovers of `target`.
    pub(super) fn leftovers(&self, target: &Path) -> Vec<(PathBuf, Leftover)> {
        let folder = folder_of(target);
        let own_name = target.file_name().unwrap_or_default().as_encoded_bytes();
        let names = self.disk.list(folder).unwrap_or_default();
        let leftovers = names.into_iter().filter_map(|name| {
            let leftover =
                Leftover::from_suffix(str::from_utf8(name.as_encoded_bytes().strip_prefix(own_name)?).ok()?)?;
            (leftover != Leftover::Copy || self.copies == Copies::Expire).then(|| (folder.join(name), leftover))
        });
        leftovers.collect()
    }

    /// Removes those that nobody can still need. The caller holds the lock.
    pub(super) fn sweep(&self, leftovers: Vec<(PathBuf, Leftover)>) {
        for (path, leftover) in leftovers {
            let may_go = match leftover {
                Leftover::Ticket => self.inspect(&path).map(|ticket| ticket.is_leftover_ticket(pid_exists)),
                _ => self.disk.stat(&path).map(|stat| leftover.has_expired(now() - stat.modified, pid_exists)),
            };
            if may_go.unwrap_or(false) {
                discard(&*self.disk, &path);
            }
        }
    }
}
