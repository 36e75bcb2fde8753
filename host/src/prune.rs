//! Removing old runs from a [`Recorder`]'s records, while other processes go on writing to them.
//!
//! ```
//! use runcore_host::prune::Prune;
//! use runcore_host::recorder::{Options, Recorder};
//!
//! # let home = tempfile::tempdir()?;
//! let recorder = Recorder::open(&home, Options::default())?;
//! let pruned = recorder.prune(&Prune { archive: Some(home.path().join("old")), ..Prune::before("90d") })?;
//! assert_eq!(pruned.runs, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`runcore::prune`] has the rule of what goes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use runcore::index::Input;
use runcore::json::Chunk;
use runcore::prune::{Plan, Removal, Splice, Survey};
use runcore::registry::Index;
use runcore::{Error, LEDGER_FILE, LOG_FILE, Result, Text};
use serde::{Deserialize, Serialize};

pub use runcore::prune::{Prune, Pruned};

use crate::backend::folder::FileLines;
use crate::backend::{Cuts, Durability, Editor, Lines, Stream, is_url};
use crate::index::Effort;
use crate::{Present, Recorder};

/// How far a prune has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// How much of the records it has gone through.
    pub done_bytes: u64,
    /// How large they are.
    pub total_bytes: u64,
}

/// The ledger is first, since only the log can tell the next prune what an interrupted one meant to remove.
const ORDER: [Input; 2] = [Input::Ledger, Input::Log];

impl Recorder {
    /// Removes the runs that ended before a time, with their events and calls. Other processes may go on writing and
    /// following. Running runs, pending merges, later calls, run numbers and saved cursors survive it.
    ///
    /// # Errors
    ///
    /// `before` is missing or no time; the archive is this recorder's own folder; another prune is under way
    /// ([`ErrorCode::Busy`](crate::ErrorCode::Busy)); the recorder is closed; or a file or archive cannot be read or
    /// replaced.
    /// Some of the old lines may have gone by then, and the same call removes the rest.
    pub fn prune(&self, prune: &Prune) -> Result<Pruned> {
        self.prune_with_progress(prune, &Present::system(), &mut |_| {})
    }

    /// The same, for a caller with a clock of its own who wants to hear how far it is.
    ///
    /// # Errors
    ///
    /// As for [`Recorder::prune`].
    pub fn prune_with_progress(
        &self,
        prune: &Prune,
        present: &Present,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Pruned> {
        if !prune.dry_run {
            self.registry().0.check_open()?;
        }
        let survey = prune.survey(&present.local())?;
        // What stays depends on every record. And a backup is known only by starting as the live file does.
        for input in ORDER {
            if let Some(unread) = self.stream(input).unread_archives()?.pop() {
                return Err(Error::new(unread.code(), format!("{unread}; move it out of the folder to prune")));
            }
        }
        let open_archive =
            |input| prune.archive.as_deref().map(|folder| Archive::open(folder, self, input)).transpose();
        let archives = ORDER.into_iter().map(open_archive).collect::<Result<Vec<_>>>()?;

        let (plan, index) = self.plan_prune(survey)?;
        let mut pruned = plan.answer(prune.dry_run);
        if plan.is_empty() {
            return Ok(pruned);
        }

        let mut progress = Progress { done_bytes: 0, total_bytes: self.record_bytes()? };
        if !prune.dry_run {
            let going: Vec<Text> = index.rows().map(|row| row.id.clone()).filter(|id| plan.removes(id)).collect();
            self.forget_runs(&going)?;
        }
        for (input, archive) in ORDER.into_iter().zip(archives) {
            let stream = self.stream(input);
            let archive = archive.filter(|_| !prune.dry_run);
            let mut editor = Remover { removal: plan.removal(input), archive, progress: &mut progress, report };
            if prune.dry_run {
                show(stream, &mut editor)?;
            } else {
                stream.lines.rewrite(&mut editor)?;
            }
            editor.removal.report(&mut pruned);
        }
        if !prune.dry_run {
            self.history().keep_index(Effort::Thorough);
            self.ledger().keep_index(Effort::Thorough);
        }
        report(Progress { done_bytes: progress.total_bytes, ..progress });
        Ok(pruned)
    }

    /// Reads the records to decide which runs go. Also gives the run index as it was then.
    fn plan_prune(&self, mut survey: Survey) -> Result<(Plan, Arc<Index>)> {
        self.stream(Input::Log).drive(&mut survey)?;
        let (mut late_calls, mut replays) = survey.ledger_searches(&self.ledger().pricing);
        if !replays.is_empty() {
            let ledger = self.stream(Input::Ledger);
            let ledger = Stream::new(ledger.lines.clone(), ledger.driver.uncached());
            ledger.drive(&mut late_calls)?;
            ledger.drive(&mut replays)?;
        }
        let index = self.registry().0.read()?;
        let running: Vec<Text> = index.running().map(|row| row.id.clone()).collect();
        let pending: Vec<Text> = self.pending_merges()?.into_iter().map(|merge| merge.run_id).collect();
        Ok((survey.plan(&running, &pending, &late_calls, &replays), index))
    }

    fn stream(&self, input: Input) -> &Stream {
        match input {
            Input::Log => &self.log().log,
            Input::Ledger => &self.ledger().ledger,
        }
    }

    fn record_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for stream in ORDER.map(|input| self.stream(input)) {
            for segment in stream.newest_first(stream.lines.newest()?.as_ref()) {
                bytes += segment?.end;
            }
        }
        Ok(bytes)
    }
}

/// Shows every block to an editor, and changes nothing.
fn show(stream: &Stream, editor: &mut dyn Editor) -> Result<()> {
    for segment in stream.newest_first(stream.lines.newest()?.as_ref()) {
        Cuts::find(&segment?, editor)?;
    }
    Ok(())
}

/// Where the removed lines of the log, or of the ledger, are kept.
struct Archive {
    stream: Stream,
    file: Arc<FileLines>,
    /// The file that the lines come from. The archive is no more open to other users than that.
    source: Option<PathBuf>,
    is_prepared: bool,
}

impl Archive {
    /// This writes nothing yet.
    fn open(folder: &Path, recorder: &Recorder, input: Input) -> Result<Self> {
        if is_url(folder) {
            return Err(Error::invalid("archive: expected the path of a folder, not a URL"));
        }
        let source = recorder.stream(input);
        let name = if input == Input::Log { LOG_FILE } else { LEDGER_FILE };
        let file = Arc::new(FileLines::log(&folder.join(name), None, &source.driver.context)?);
        let live = source.lines.newest()?;
        if file.newest()?.zip(live.as_ref()).is_some_and(|(own, live)| own.id.is(live.id)) {
            return Err(Error::invalid("archive: this is the folder that is being pruned; give another"));
        }
        Ok(Self {
            stream: Stream::new(file.clone(), source.driver.uncached()),
            file,
            source: live.and_then(|live| live.path().map(Path::to_owned)),
            is_prepared: false,
        })
    }

    /// Makes the file, and finds what an interrupted prune has put there already.
    fn prepare(&mut self, removal: &mut Removal) -> Result<()> {
        struct Reader<'a, 'p>(&'a mut Removal<'p>);

        impl Editor for Reader<'_, '_> {
            fn edit(&mut self, block: Chunk) -> Result<Vec<Splice>> {
                self.0.note_archived(block);
                Ok(Vec::new())
            }
        }

        if !self.is_prepared {
            self.file.create_like(self.source.as_deref())?;
            show(&self.stream, &mut Reader(removal))?;
            self.is_prepared = true;
        }
        Ok(())
    }
}

struct Remover<'a> {
    removal: Removal<'a>,
    archive: Option<Archive>,
    progress: &'a mut Progress,
    report: &'a mut dyn FnMut(Progress),
}

impl Editor for Remover<'_> {
    fn edit(&mut self, block: Chunk) -> Result<Vec<Splice>> {
        self.progress.done_bytes += block.bytes.len() as u64;
        self.progress.total_bytes = self.progress.total_bytes.max(self.progress.done_bytes);
        (self.report)(*self.progress);

        let Some(archive) = &mut self.archive else { return Ok(self.removal.splices(block, None)) };
        // The archive is not read sooner, because only the rewrite's lock keeps other prunes from adding to it.
        archive.prepare(&mut self.removal)?;
        let mut lines = Vec::new();
        let splices = self.removal.splices(block, Some(&mut lines));
        if !lines.is_empty() {
            archive.file.append(&lines, Durability::Crash)?;
        }
        Ok(splices)
    }

    fn before_commit(&mut self) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), |archive| archive.file.sync())
    }
}
