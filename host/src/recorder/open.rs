//! From a home to its backend, and from a backend to the handles.
//!
//! A plain [`Registry`] is made here too. In a Recorder's folder it needs the log, of which the registry knows nothing.

use std::borrow::Borrow;
use std::path::Path;
use std::sync::Arc;

use runcore::{Error, INDEX_FILE, LEDGER_FILE, LOG_FILE, Result};

use super::journal::{Role, RunJournal};
use super::{Options, Recorder};
use crate::backend::folder::FileLines;
use crate::backend::folder::runs::FileRuns;
use crate::backend::{Backend, Connecting, Folder, check_home, connect, is_url, refuse_url};
use crate::disk::{Access, ExistingFolder, folder_of, if_present, uninterrupted};
use crate::registry::{Journal, RegistryOptions};
use crate::{Context, Registry};

/// A step of a side index takes a dozen round trips to a database, so this many are taken as one.
const REMOTE_INDEX_STEPS: u64 = 16;

/// The backend that a home names.
pub(crate) fn backend_of(home: &Path, options: &Options, context: &Context, role: Role) -> Result<Arc<dyn Backend>> {
    if home.as_os_str().is_empty() {
        return Err(Error::invalid("home: must not be empty"));
    }
    check_home(home)?;
    if is_url(home) {
        if options.rotate.is_some() {
            return Err(Error::invalid("rotate: a database's log is not rotated; prune it instead"));
        }
        let only_reads = role == Role::Visitor;
        return connect(home, Connecting { only_reads, grace: options.grace, queues_appends: context.queues_appends });
    }
    let home = std::path::absolute(home).map_err(|error| Error::io("find", home, error))?;
    let folder = Folder::new(&home, options.rotate, context)?;
    if role == Role::Visitor {
        return Ok(Arc::new(folder));
    }
    // With both files there, readers can tell a new Recorder from a wrong path.
    for lines in [folder.log(), folder.ledger()] {
        if lines.newest()?.is_none() {
            lines.sync()?;
        }
    }
    // Opening may write nothing, but a harness that cannot write should find out before its first run.
    for name in [LOG_FILE, LEDGER_FILE] {
        let path = home.join(name);
        let open_if_there = || context.disk.stat(&path).and_then(|_| context.disk.open(&path, Access::Append));
        let opened = if_present(uninterrupted(open_if_there));
        opened.map_err(|cause| Error::io("append to", &path, cause))?;
    }
    let disk = Arc::new(ExistingFolder { disk: context.disk.clone(), folder: home.clone() });
    Ok(Arc::new(Folder::new(&home, options.rotate, &Context { disk, ..context.clone() })?))
}

impl Recorder {
    /// Opens the records in a folder, making it if need be, and ends the runs whose owners have died.
    ///
    /// With the Cargo feature `postgres`, `home` may be a `postgres://` URL instead.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or the records cannot be read or written.
    pub fn open(home: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::with_context(home, options, Context::default())
    }

    /// The same, on another disk or with other tuning.
    ///
    /// # Errors
    ///
    /// As [`Recorder::open`].
    pub fn with_context(home: impl AsRef<Path>, options: Options, context: Context) -> Result<Self> {
        Self::unreconciled(home.as_ref(), &options, &context)?.reconciled()
    }

    /// A recorder that only reads. It makes no file and ends no run, and its calls that write fail as closed.
    ///
    /// # Errors
    ///
    /// If the path is empty or an option is out of range.
    pub fn visit(home: impl AsRef<Path>, options: Options) -> Result<Self> {
        options.check()?;
        let context = Context::default();
        let backend = backend_of(home.as_ref(), &options, &context, Role::Visitor)?;
        let recorder = Self::assemble(&*backend, &options, &context, Role::Visitor)?;
        recorder.registry.start_closing()?;
        Ok(recorder)
    }

    fn assemble(backend: &dyn Backend, options: &Options, context: &Context, role: Role) -> Result<Self> {
        let mut context = context.clone();
        let is_remote = backend.runs().is_remote();
        if is_remote {
            context.index_step_bytes *= REMOTE_INDEX_STEPS;
        }
        let journal = Arc::new(RunJournal::new(backend, options, &context, role)?);
        if is_remote {
            journal.indexing.stagger();
        }
        let registry = Registry::on_store(backend.runs(), &options.registry(), Some(journal.clone()))?;
        if role == Role::Keeper {
            journal.indexing.on_open();
        }
        Ok(Self { registry, journal, recovered: Arc::default() })
    }

    fn reconciled(self) -> Result<Self> {
        let recovered = self.queue_opening()?.wait()?;
        Ok(Self { recovered: recovered.into(), ..self })
    }
}

#[doc(hidden)]
impl Recorder {
    /// Opens the records of any backend.
    pub fn on(backend: Arc<dyn Backend>, options: Options, context: Context) -> Result<Self> {
        options.check()?;
        Self::assemble(&*backend, &options, &context, Role::Keeper)?.reconciled()
    }

    /// The first half of [`Recorder::open`], which takes no lock. [`Recorder::queue_opening`] is the second.
    pub fn unreconciled(home: &Path, options: &Options, context: &Context) -> Result<Self> {
        options.check()?;
        let backend = backend_of(home, options, context, Role::Keeper)?;
        Self::assemble(&*backend, options, context, Role::Keeper)
    }
}

impl Registry {
    /// The registry in this folder, which the first write makes.
    ///
    /// # Errors
    ///
    /// If the path is empty or an option is out of range.
    pub fn new(home: impl AsRef<Path>, options: impl Borrow<RegistryOptions>) -> Result<Self> {
        Self::with_context(home, options, &Context::default())
    }

    /// The same, on the disk of a [`Context`].
    ///
    /// # Errors
    ///
    /// As [`Registry::new`].
    pub fn with_context(
        home: impl AsRef<Path>,
        options: impl Borrow<RegistryOptions>,
        context: &Context,
    ) -> Result<Self> {
        refuse_url(home.as_ref())?;
        let backend = backend_of(home.as_ref(), &Options::default(), context, Role::Visitor)?;
        Self::on(backend, options.borrow(), context)
    }

    /// The registry of any backend.
    #[doc(hidden)]
    pub fn on(backend: Arc<dyn Backend>, options: &RegistryOptions, context: &Context) -> Result<Self> {
        let journal: Arc<dyn Journal> =
            Arc::new(RunJournal::new(&*backend, &Options::default(), context, Role::Visitor)?);
        Self::on_store(backend.runs(), options, Some(journal))
    }

    /// The registry in an index of any name. Only under its usual name is an index known to go with the log beside it.
    ///
    /// # Errors
    ///
    /// If the path is empty.
    pub fn of_file(index: &Path) -> Result<Self> {
        if index.ends_with(INDEX_FILE) {
            return Self::new(folder_of(index), RegistryOptions::default());
        }
        let context = Context::default();
        let unused_log = Arc::new(FileLines::log(&index.with_file_name(LOG_FILE), None, &context)?);
        Self::on_store(Arc::new(FileRuns::new(index, unused_log, &context)?), &RegistryOptions::default(), None)
    }
}
