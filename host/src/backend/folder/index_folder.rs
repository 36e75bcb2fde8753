//! A file's side index, in `.runcore-index/NAME/` beside it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::index::damaged;
use runcore::{Error, Result};

use super::content::OpenFile;
use crate::backend::{Content, IndexStore, IndexWriter};
use crate::disk::{Access, Disk, File, Lock, Stat, folder_of, if_present};

const FOLDER: &str = ".runcore-index";
const MANIFEST: &str = "manifest";
const TABLE_SUFFIX: &str = ".table";

/// More than any manifest, so that a huge file in its place costs nothing.
const LONGEST_MANIFEST: u64 = 64 << 10;

/// The folder that holds the index of a file.
pub(super) fn index_folder(records: &Path) -> PathBuf {
    folder_of(records).join(FOLDER).join(records.file_name().unwrap_or_default())
}

/// Makes the index's folder and an empty file in it, unless they are there. They get the owner and mode of the
/// records, because the index tells as much as those do, and whoever writes those must be able to keep it up.
pub(super) fn create_beside(disk: &dyn Disk, records: &Path, name: &str) -> io::Result<()> {
    let folder = index_folder(records);
    if if_present(disk.stat(&folder.join(name)))?.is_some() {
        return Ok(());
    }
    let model = disk.stat(records)?;
    let root = folder_of(&folder);
    if create_folder(disk, root, &model)? {
        create_file(disk, &root.join(".gitignore"), &model)?.write_all(b"*\n")?;
    }
    create_folder(disk, &folder, &model)?;
    match create_file(disk, &folder.join(name), &model) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created.map(drop),
    }
}

/// Says whether the folder is new.
fn create_folder(disk: &dyn Disk, folder: &Path, model: &Stat) -> io::Result<bool> {
    if if_present(disk.stat(folder))?.is_some() {
        return Ok(false);
    }
    disk.create_dirs(folder)?;
    // Whoever may read the records may enter. Not every system lets a folder be opened, or has owners.
    let mode = model.mode | 0o700 | (model.mode & 0o044) >> 2;
    let _ = disk.open(folder, Access::Read).and_then(|opened| opened.inherit(&Stat { mode, ..*model }));
    Ok(true)
}

fn create_file(disk: &dyn Disk, path: &Path, model: &Stat) -> io::Result<Box<dyn File>> {
    let mode = (model.mode & 0o666) | 0o600;
    let file = disk.open(path, Access::CreateNew { mode })?;
    file.inherit(&Stat { mode, ..*model })?;
    Ok(file)
}

pub(super) struct IndexFolder {
    disk: Arc<dyn Disk>,
    records: PathBuf,
}

impl IndexFolder {
    pub fn new(disk: Arc<dyn Disk>, records: PathBuf) -> Self {
        Self { disk, records }
    }

    fn path(&self, name: &str) -> PathBuf {
        index_folder(&self.records).join(name)
    }

    fn table_path(&self, id: u64) -> PathBuf {
        self.path(&format!("{id:016x}{TABLE_SUFFIX}"))
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::io("write the index in", &index_folder(&self.records), cause)
    }
}

impl IndexStore for IndexFolder {
    fn manifest(&self) -> Result<Option<Vec<u8>>> {
        let Some((file, stat)) = OpenFile::open(&*self.disk, &self.path(MANIFEST))? else { return Ok(None) };
        let mut bytes = vec![0; stat.size.min(LONGEST_MANIFEST) as usize];
        file.read(&mut bytes, 0)?;
        Ok(Some(bytes))
    }

    fn table(&self, id: u64) -> Result<Arc<dyn Content>> {
        let (file, _) = OpenFile::open(&*self.disk, &self.table_path(id))?.ok_or_else(damaged)?;
        Ok(Arc::new(file))
    }

    fn writer(&self) -> Result<Option<Box<dyn IndexWriter + '_>>> {
        let lock = || -> io::Result<Option<Box<dyn IndexWriter + '_>>> {
            create_beside(&*self.disk, &self.records, MANIFEST)?;
            let manifest = self.disk.open(&self.path(MANIFEST), Access::Update)?;
            let model = manifest.stat()?.regular()?;
            if !manifest.try_lock(Lock::Exclusive)? {
                return Ok(None);
            }
            Ok(Some(Box::new(Writer { folder: self, manifest, model, table: None })))
        };
        lock().map_err(|cause| self.failed(cause))
    }
}

struct Writer<'a> {
    folder: &'a IndexFolder,
    /// The lock is held on this file.
    manifest: Box<dyn File>,
    /// What new tables take their owner and mode from.
    model: Stat,
    /// The table that is being written.
    table: Option<(u64, Box<dyn File>)>,
}

impl IndexWriter for Writer<'_> {
    fn append(&mut self, table: u64, bytes: &[u8]) -> Result<()> {
        let folder = self.folder;
        let file = match self.table.take() {
            Some((id, file)) if id == table => Ok(file),
            _ => create_file(&*folder.disk, &folder.table_path(table), &self.model),
        };
        let (_, file) = self.table.insert((table, file.map_err(|cause| folder.failed(cause))?));
        file.write_all(bytes).map_err(|cause| folder.failed(cause))
    }

    /// It is written in place: on ext4, a rename over a file waits for the disk.
    fn publish(&mut self, manifest: &[u8]) -> Result<()> {
        self.manifest.write_all_at(manifest, 0).map_err(|cause| self.folder.failed(cause))
    }

    fn retain(&mut self, tables: &[u64]) -> Result<()> {
        self.table = None;
        let folder = self.folder;
        let names = folder.disk.list(&index_folder(&folder.records)).map_err(|cause| folder.failed(cause))?;
        let id_of = |name: &str| u64::from_str_radix(name.strip_suffix(TABLE_SUFFIX)?, 16).ok();
        for id in names.iter().filter_map(|name| id_of(name.to_str()?)).filter(|id| !tables.contains(id)) {
            // Windows may refuse while a reader has it open. The next writer tries again.
            let _ = folder.disk.remove(&folder.table_path(id));
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // Closing is not enough if a forked child shares the file.
        let _ = self.manifest.unlock();
    }
}
