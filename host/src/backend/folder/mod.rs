//! Records in a folder: files of JSON lines with their archives, which any number of processes share.

mod append;
mod content;
mod generations;
mod gzip;
mod index_folder;
mod journal;
mod lineage;
mod listing;
mod locate;
mod lock;
mod names;
mod replace;
mod rotate;
pub(crate) mod runs;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use append::{AppendPolicy, Appender};
pub(crate) use content::open_segment;
pub(crate) use generations::{Archives, LineFile};
pub use rotate::Rotation;
pub(crate) use rotate::Shift;
use runcore::{Error, INDEX_FILE, LEDGER_FILE, LOG_FILE, Result};

use super::{
    Backend, Cursor, Durability, Editor, IndexStore, Lines, Relocation, RunStore, Segment, Segments, TRIES, Tail,
    Whereabouts,
};
use crate::Context;
use crate::disk::{folder_of, if_present, uninterrupted};
use index_folder::IndexFolder;
use runs::FileRuns;

/// The records in a folder.
#[derive(Clone, Debug)]
pub struct Folder {
    log: Arc<FileLines>,
    ledger: Arc<FileLines>,
    runs: Arc<FileRuns>,
}

impl Folder {
    /// The records in a folder, which is not touched yet. Only the log is ever rotated.
    pub fn new(home: &Path, rotation: Option<Rotation>, context: &Context) -> Result<Self> {
        let log = Arc::new(FileLines::log(&home.join(LOG_FILE), rotation, context)?);
        Ok(Self {
            runs: Arc::new(FileRuns::new(&home.join(INDEX_FILE), log.clone(), context)?),
            log,
            ledger: Arc::new(FileLines::ledger(&home.join(LEDGER_FILE), context)?),
        })
    }
}

impl Backend for Folder {
    fn log(&self) -> Arc<dyn Lines> {
        self.log.clone()
    }

    fn ledger(&self) -> Arc<dyn Lines> {
        self.ledger.clone()
    }

    fn runs(&self) -> Arc<dyn RunStore> {
        self.runs.clone()
    }
}

/// A live file and its archives.
pub(crate) struct FileLines {
    appender: Appender,
    index: IndexFolder,
}

impl FileLines {
    pub fn new(file: LineFile, rotation: Option<Rotation>, policy: AppendPolicy) -> Self {
        let index = IndexFolder::new(file.context.disk.clone(), file.path.clone());
        Self { appender: Appender::new(file, rotation, policy), index }
    }

    /// An event log that the caller names.
    pub fn log(path: &Path, rotation: Option<Rotation>, context: &Context) -> Result<Self> {
        if rotation.is_some_and(|rotation| rotation.bytes == 0) {
            return Err(Error::invalid("rotate.bytes: expected a size above 0"));
        }
        Ok(Self::new(LineFile::named(path, Archives::Any, context.clone())?, rotation, AppendPolicy::GENERAL))
    }

    /// A ledger that the caller names. It is not rotated here, but another program may have done that.
    pub fn ledger(path: &Path, context: &Context) -> Result<Self> {
        Ok(Self::new(LineFile::named(path, Archives::Any, context.clone())?, None, AppendPolicy::GENERAL))
    }

    /// Makes the live file and its folder unless they are there, with the mode and owner of another file.
    pub fn create_like(&self, model: Option<&Path>) -> Result<()> {
        let LineFile { context, path, .. } = self.file();
        let disk = &*context.disk;
        let create = || {
            uninterrupted(|| disk.create_dirs(folder_of(path)))?;
            let model = model.map(|model| if_present(uninterrupted(|| disk.stat(model)))).transpose()?;
            rotate::create_like(disk, path, model.flatten().as_ref())
        };
        create().map_err(|error| Error::io("create", path, error))
    }

    pub fn file(&self) -> &LineFile {
        &self.appender.file
    }
}

impl Lines for FileLines {
    fn append(&self, lines: &[u8], durability: Durability) -> Result<()> {
        self.appender.append(lines, durability)
    }

    fn sync(&self) -> Result<()> {
        self.appender.sync()
    }

    fn newest(&self) -> Result<Option<Segment>> {
        self.file().newest()
    }

    fn size(&self) -> Result<u64> {
        let LineFile { context, path, .. } = self.file();
        let stat = if_present(context.disk.stat(path)).map_err(|cause| Error::io("read", path, cause))?;
        Ok(stat.map_or(0, |stat| stat.size))
    }

    fn before(&self, newer: &Segment) -> Segments<'_> {
        Box::new(self.file().before(Some(newer.id)))
    }

    fn cursor_after(&self, newest: &Segment) -> Result<Cursor> {
        self.file().cursor_after(newest)
    }

    fn locate(&self, tail: &mut Tail, reset: &mut bool) -> Result<Option<Whereabouts>> {
        self.file().locate(tail, reset)
    }

    fn rewrite(&self, editor: &mut dyn Editor) -> Result<()> {
        self.appender.rewrite(editor)
    }

    fn relocations(&self) -> Result<Vec<Relocation>> {
        self.file().relocations()
    }

    fn index_store(&self) -> &dyn IndexStore {
        &self.index
    }

    fn lineage(&self, segments: &[Segment]) -> Result<u64> {
        self.appender.note.lineage(&*self.file().context.disk, segments)
    }

    fn track_lineage(&self) {
        // Without the note, each append starts a new lineage, which costs time and nothing else.
        let _ = self.appender.note.start(&*self.file().context.disk);
    }
}

impl fmt::Debug for FileLines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.file().path.fmt(f)
    }
}
