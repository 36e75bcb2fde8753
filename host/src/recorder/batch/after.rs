//! What a batch does once its commit has landed or failed.

use runcore::recorder::Ending;
use runcore::registry::{Index, State};
use runcore::{Error, ErrorCode};

use crate::recorder::open_run::Storage;

use super::LogBatch;

impl LogBatch<'_> {
    pub(super) fn follow(&self, index: &Index) {
        let engine = self.engine;
        for run in self.open.iter().chain(&self.begun) {
            let id = &run.record.id;
            let storage = run.progress().storage.clone();
            let merge = match index.get(id) {
                Some(row) if row.is_running() => continue,
                Some(row) => run.record.merge(row),
                // Its start never reached the log.
                None => None,
            };
            if storage == Storage::Started {
                let problem =
                    format!("run {id} was ended by somebody who took its owner for dead, and that end stands");
                engine.warn(Error::new(ErrorCode::Closed, problem));
            }
            run.progress().storage = Storage::Ended(merge);
            engine.forget(id);
        }
        let mut queue = self.journal.queue();
        queue.open.extend(self.begun.iter().map(|run| (run.record.id.clone(), run.clone())));
        queue.open.retain(|_, run| run.answer_to_end().is_none());
        drop(queue);
        if self.begun.iter().any(|run| !run.limits.is_empty()) {
            self.start_metering();
        }
    }

    fn start_metering(&self) {
        let mut budgets = self.journal.budgets();
        for run in self.begun.iter().filter(|run| run.record.budget_usd.is_some()) {
            // Without this head start, the first check sums the ledger.
            let _ = budgets.open(&run.record.id);
        }
        budgets.note_new_run();
    }

    /// A run whose `begin` failed may be in the log. If the next commit finds it there, it ends it.
    pub(super) fn disown_begun(&self, error: &Error) {
        for run in &self.begun {
            run.decide(Ending::because(State::Failed, format!("it could not begin: {error}")));
            run.progress().storage = Storage::Doubtful;
            self.journal.queue().open.insert(run.record.id.clone(), run.clone());
        }
    }
}
