//! One round of questions about who is alive.

use std::collections::HashMap;

use runcore::registry::{Liveness, Row};

/// Asks about each owner once.
pub(crate) struct LivenessCache<'a> {
    ask: Box<dyn Fn(&Row) -> Liveness + 'a>,
    answers: HashMap<String, Liveness>,
}

impl<'a> LivenessCache<'a> {
    pub fn new(ask: impl Fn(&Row) -> Liveness + 'a) -> Self {
        Self { ask: Box::new(ask), answers: HashMap::new() }
    }

    pub fn liveness(&mut self, row: &Row) -> Liveness {
        *self.answers.entry(row.owner_key()).or_insert_with(|| (self.ask)(row))
    }

    /// Asks about the owners of these rows before a lock is taken, so that it need not be held for that. Only signs of
    /// life are kept: a death must be judged with the rows as they are under the lock.
    pub fn ask_ahead<'r>(&mut self, rows: impl Iterator<Item = &'r Row>) {
        for row in rows {
            self.liveness(row);
        }
        self.answers.retain(|_, liveness| *liveness == Liveness::Alive);
    }

    /// Asks about the owners of these rows, and says whether one of them has only now been found dead.
    pub fn finds_a_new_death<'r>(&mut self, rows: impl Iterator<Item = &'r Row>) -> bool {
        let mut is_found = false;
        for row in rows {
            let asked_before = self.answers.len();
            let liveness = self.liveness(row);
            is_found |= liveness == Liveness::Dead && self.answers.len() > asked_before;
        }
        is_found
    }
}
