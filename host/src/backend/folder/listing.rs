//! Which files a log has, and in what order, even while another process rotates them.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::{Error, Result};

use super::names::Name;
use super::{Archives, LineFile, TRIES};
use crate::disk::{FileId, folder_of, follow_links, if_present, uninterrupted};

/// A folder with no more names than this is listed by one system call, which no rename comes in the middle of.
const LISTED_AT_ONCE: usize = 100;

/// The live file or an archive.
#[derive(Clone, Debug)]
pub(super) struct Generation {
    /// The path that its name adds to.
    pub base: Arc<Path>,
    pub name: Name,
    pub id: FileId,
}

impl Generation {
    pub fn path(&self) -> PathBuf {
        self.name.path(&self.base)
    }

    fn unread(self) -> Self {
        Self { name: Name::Unread(self.name.suffix()), ..self }
    }
}

impl LineFile {
    /// Where the live file really is. Archives are made beside it.
    pub(super) fn target(&self) -> Result<PathBuf> {
        follow_links(&*self.context.disk, &self.path).map_err(|error| Error::io("read", &self.path, error))
    }

    pub(super) fn id_at(&self, path: &Path) -> Result<Option<FileId>> {
        let stat = if_present(uninterrupted(|| self.context.disk.stat(path)));
        Ok(stat.map_err(|error| Error::io("read", path, error))?.map(|stat| stat.id))
    }

    pub(super) fn names_beside(&self, path: &Path) -> Result<Vec<OsString>> {
        let folder = folder_of(path);
        let names = if_present(uninterrupted(|| self.context.disk.list(folder)));
        Ok(names.map_err(|error| Error::io("list", folder, error))?.unwrap_or_default())
    }

    fn look_at(&self, base: &Arc<Path>, name: Name) -> Result<Option<Generation>> {
        Ok(self.id_at(&name.path(base))?.map(|id| Generation { base: base.clone(), name, id }))
    }

    /// Every generation once, newest first. The archives that cannot be put in order come last.
    pub(super) fn generations(&self) -> Result<Vec<Generation>> {
        let own: Arc<Path> = self.path.as_path().into();
        if self.archives == Archives::None {
            return Ok(Vec::from_iter(self.look_at(&own, Name::Live)?));
        }
        let target: Arc<Path> = self.target()?.into();
        let mut found = self.stable_list(&target)?;
        if target != own {
            // These are from before the name became a link.
            for older in self.stable_list(&own)? {
                if found.iter().all(|known| !known.id.is(older.id)) {
                    found.push(older);
                }
            }
        }
        Ok(found)
    }

    /// A rotation moves the live file last, so the order that a search finds holds as long as that has not moved.
    fn stable_list(&self, base: &Arc<Path>) -> Result<Vec<Generation>> {
        let first_archive = Name::Numbered(1).path(base);
        for _ in 0..TRIES {
            let live = self.look_at(base, Name::Live)?;
            let names = if self.archives == Archives::Any { self.names_beside(base)? } else { Vec::new() };
            let listed: Vec<Name> = names.iter().filter_map(|name| Name::of_archive(base, name)).collect();
            if self.archives == Archives::Any && listed.is_empty() && names.len() <= LISTED_AT_ONCE {
                return Ok(Vec::from_iter(live));
            }
            let before = [live.as_ref().map(|live| live.id), self.id_at(&first_archive)?];
            let mut found = Vec::from_iter(live);
            self.add_archives(base, listed, &mut found)?;
            if before == [self.id_at(base)?, self.id_at(&first_archive)?] {
                found.dedup_by(|older, newer| older.id.is(newer.id));
                return Ok(found);
            }
        }
        Err(self.too_busy())
    }

    fn add_archives(&self, base: &Arc<Path>, listed: Vec<Name>, found: &mut Vec<Generation>) -> Result<()> {
        if let Archives::UpTo(highest) = self.archives {
            for number in 1..=highest {
                found.extend(self.look_at(base, Name::Numbered(number))?);
            }
            return Ok(());
        }
        let mut search = Search { log: self, base, has_gzip: listed.iter().any(Name::is_gzip), unread: Vec::new() };
        let numbered = search.numbered(&listed)?;
        let dated = search.dated(&listed)?;
        let mut unread = search.unread;
        if numbered.is_empty() {
            found.extend(dated);
        } else {
            // Nothing says where among the numbered ones they belong.
            unread.extend(dated.into_iter().map(Generation::unread));
            found.extend(numbered);
        }
        for name in listed.into_iter().filter(|name| matches!(name, Name::Unread(_))) {
            unread.extend(self.look_at(base, name)?);
        }
        unread.sort_by_key(|file| Reverse(file.name.suffix()));
        found.extend(unread);
        Ok(())
    }
}

/// One look for the archives beside a file.
struct Search<'a> {
    log: &'a LineFile,
    base: &'a Arc<Path>,
    /// Whether the folder showed a compressed one.
    has_gzip: bool,
    unread: Vec<Generation>,
}

impl Search<'_> {
    /// An archive, compressed or not. If there are both, the compressed one may be unfinished or another.
    fn either_form(&mut self, name: &Name) -> Result<Option<Generation>> {
        let [plain, gzip] = name.plain_and_gzip();
        let Some(plain) = self.log.look_at(self.base, plain)? else { return self.log.look_at(self.base, gzip) };
        if self.has_gzip {
            self.unread.extend(self.log.look_at(self.base, gzip)?.map(Generation::unread));
        }
        Ok(Some(plain))
    }

    /// A rotation moves files to higher numbers, oldest first, and a listing made meanwhile can miss one. So this goes
    /// upwards by name, steps over the one gap that a rotation leaves, and uses the listing only for wider gaps.
    fn numbered(&mut self, listed: &[Name]) -> Result<Vec<Generation>> {
        let mut listed: Vec<u64> = listed.iter().filter_map(Name::number).collect();
        listed.sort_unstable_by_key(|&number| Reverse(number));
        let mut found = Vec::new();
        let mut number = 1;
        let mut search_to = 2;
        while number <= search_to {
            if let Some(archive) = self.either_form(&Name::Numbered(number))? {
                found.push(archive);
                search_to = number + 2;
            }
            number += 1;
            while number > search_to
                && let Some(next) = listed.pop()
            {
                number = number.max(next);
                search_to = search_to.max(next + 1);
            }
        }
        Ok(found)
    }

    fn dated(&mut self, listed: &[Name]) -> Result<Vec<Generation>> {
        let dated = listed.iter().filter(|name| matches!(name, Name::Dated(_)));
        let mut names: Vec<Name> = dated.map(Name::plain_and_gzip).map(|[plain, _gzip]| plain).collect();
        names.sort_by_cached_key(|name| Reverse((name.date(), name.suffix())));
        names.dedup();
        names.iter().filter_map(|name| self.either_form(name).transpose()).collect()
    }
}
