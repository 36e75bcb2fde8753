//! What a registry needs from above for the runs whose truth is in a log. The recorder implements it.

use std::sync::Arc;

use runcore::registry::{Index, Row};
use runcore::{Result, Text};

use super::{Engine, LivenessCache, Reply};
use crate::backend::Edit;

/// The log and the ledger beside an index.
pub(crate) trait Journal: Send + Sync {
    /// The stored index with what the log has said since. This never writes.
    fn view(&self, stored: Arc<Index>) -> Result<Arc<Index>>;

    /// The row of a run that this index lacks.
    fn find(&self, index: &Index, id: &Text) -> Result<Option<Row>>;

    /// What to log for these rows, which a plain registry has just put into an index.
    fn link_lines(&self, index: &Index, rows: &[&Row]) -> Vec<u8>;

    /// What to log for these rows, which the cap has taken out of an index.
    fn eviction_lines(&self, index: &Index, rows: &[&Row]) -> Vec<u8>;

    /// When each of these runs last made a call.
    fn last_calls(&self, ids: &[Text]) -> Result<Vec<Option<f64>>>;

    /// Asks the runs whose budgets are spent to stop.
    fn check_budgets(&self) -> Result<()>;

    /// Whether the stored index has lagged behind this process's stages for long enough to be worth a write.
    fn is_index_stale(&self) -> bool;

    /// Has the next commit end the runs whose owners have died.
    fn request_recovery(&self) -> Reply<Vec<Row>>;

    /// Takes up what is waiting for a commit. `is_closing` ends every open run.
    fn batch<'a>(&'a self, engine: &'a Engine, is_closing: bool) -> Box<dyn Batch + 'a>;

    /// Frees what it has cached.
    fn release_memory(&self);
}

/// A journal's part in one commit.
pub(crate) trait Batch {
    /// Does what needs no lock, and above all every scan that may be long. Says whether the index is needed.
    fn prepare(&mut self) -> Result<bool>;

    /// Brings the index up to date with the log, then applies its own changes. `is_shared` says that the registry has
    /// changes of its own to make.
    fn apply(&mut self, transaction: &mut Transaction, is_shared: bool) -> Result<Applied>;

    /// The lock is taken, and the commit will be tried again later.
    fn postpone(self: Box<Self>);

    /// Answers its callers. The commit has failed, or gives the index if it read one.
    fn conclude(self: Box<Self>, outcome: &Result<Option<Index>>);
}

/// What came of [`Batch::apply`].
pub(crate) enum Applied {
    /// It is done. It has these lines for the log, and needs the index stored at least this well.
    Done(Edit),
    /// It needs a scan. The lock is given up, and it is prepared again.
    Unprepared,
}

/// The index while its exclusive section is held.
pub(crate) struct Transaction<'a> {
    /// As it is stored, and stays if the commit fails.
    pub stored: &'a Index,
    pub index: &'a mut Index,
    pub owners: LivenessCache<'a>,
}
