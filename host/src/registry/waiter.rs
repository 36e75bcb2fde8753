//! Waiting for runs. Any number of waits share one look at the index.

use std::sync::Arc;
use std::time::{Duration, Instant};

use runcore::hash::OrderedSet;
use runcore::registry::{Liveness, Row, RunInfo, Waited};
use runcore::{ErrorCode, Result, Text};

use super::Engine;
use crate::clock::now;

/// How long a look tries to log the end of a dead owner's run. The answer is the same if it cannot.
const RECOVERY_PATIENCE: Duration = Duration::from_millis(100);

/// One wait, at the time of a look.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    /// The run that it is for.
    pub id: Text,
    /// Whether its time is up, so that it takes the run as it is.
    pub is_due: bool,
}

/// Looks on behalf of waits.
pub struct Waiter {
    engine: Arc<Engine>,
    /// The runs that no log has, which writers have been asked not to drop before we have seen their ends.
    announced: OrderedSet<Text>,
    announcement: Option<Box<dyn Send + Sync>>,
}

impl Waiter {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, announced: OrderedSet::default(), announcement: None }
    }

    /// Gives the answer of each wait that is over.
    pub fn look(&mut self, waits: &[Wait]) -> Result<Vec<Option<Result<Waited>>>> {
        let engine = self.engine.clone();
        let ids = OrderedSet::from_iter(waits.iter().map(|wait| &wait.id));
        let is_awaited = |row: &Row| ids.contains(&row.id);
        let (mut index, mut owners) = engine.survey(is_awaited)?;

        let lasting = waits.iter().filter(|wait| !wait.is_due).filter_map(|wait| index.get(&wait.id));
        let unlogged = Vec::from_iter(lasting.filter(|row| row.is_running() && !row.is_recorded()));
        let is_news = unlogged.iter().any(|row| !self.announced.contains(&row.id));
        if is_news {
            let present = waits.iter().map(|wait| &wait.id).filter(|id| self.announced.contains(*id));
            self.announce(present.chain(unlogged.iter().map(|row| &row.id)).cloned().collect());
        }
        let is_abandoned = |row: &Row| row.is_recorded() && is_awaited(row) && owners.liveness(row) == Liveness::Dead;
        let has_abandoned = index.running().any(is_abandoned);
        if has_abandoned {
            self.recover();
        }
        if is_news || has_abandoned {
            (index, owners) = engine.survey(is_awaited)?;
        }

        let answer = |wait: &Wait| {
            let goes_on = |row: &Row| row.is_running() && !wait.is_due && owners.liveness(row) != Liveness::Dead;
            if index.get(&wait.id).is_some_and(goes_on) {
                return None;
            }
            let run = match engine.row(&index, &wait.id) {
                Ok(Some(row)) => RunInfo::new(&row, |row| owners.liveness(row), now()),
                Ok(None) => return Some(Err(self.unknown(&wait.id))),
                Err(error) => return Some(Err(error)),
            };
            (wait.is_due || !run.row.is_running()).then(|| Ok(Waited::from(run)))
        };
        let mut answers = Vec::from_iter(waits.iter().map(answer));
        engine.note_last_calls(answers.iter_mut().flatten().flatten().map(|waited| &mut waited.run));
        if answers.iter().all(Option::is_some) {
            self.announce(OrderedSet::default());
        }
        Ok(answers)
    }

    fn announce(&mut self, ids: OrderedSet<Text>) {
        let list = Vec::from_iter(ids.iter().cloned());
        self.announcement = if list.is_empty() { None } else { self.engine.store.announce_waits(&list) };
        self.announced = ids;
    }

    fn recover(&self) {
        let Some(journal) = &self.engine.journal else { return };
        let reply = journal.request_recovery();
        let started = Instant::now();
        loop {
            self.engine.commit_if_idle();
            if reply.is_answered() || started.elapsed() > RECOVERY_PATIENCE {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn unknown(&self, id: &Text) -> runcore::Error {
        let problem = format!("there is no run {id}, or it has ended and is no longer among the latest of its kind");
        self.engine.error(ErrorCode::UnknownRun, problem)
    }
}
