//! Run numbers.

use crate::Text;
use crate::hash::OrderedMap;
use crate::json::Value;
use crate::registry::Index;

/// The top-level keys of the index under which they are kept.
const COUNTERS: &str = "runCounters";
const ARE_PARTIAL: &str = "runCountersPartial";

/// The index is rewritten whole, so it keeps the numbers of only this many roles. The log has the others.
const MAX_STORED_ROLES: usize = 200;

/// The highest run number of each role, in the order in which the roles were last used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    highest: OrderedMap<Text, u64>,
    /// Whether a role that is missing may have had runs all the same.
    is_partial: bool,
}

impl Counters {
    /// Whether an index is one that a Recorder has written.
    pub fn are_in(index: &Index) -> bool {
        matches!(index.other.get(COUNTERS), Some(Value::Object(_)))
    }

    /// Those that an index keeps.
    pub fn stored(index: &Index) -> Self {
        let mut counters = Self { is_partial: index.other.get(ARE_PARTIAL).is_some(), ..Self::default() };
        if let Some(Value::Object(stored)) = index.other.get(COUNTERS) {
            for (role, number) in stored.iter() {
                match number.as_number() {
                    Some(number) => counters.raise(role, number as u64),
                    None => counters.is_partial = true,
                }
            }
        }
        counters
    }

    /// The highest number of a role, or `None` if only the log can tell.
    pub fn highest(&self, role: &[u8]) -> Option<u64> {
        match self.highest.get(role) {
            Some(&number) => Some(number),
            None if self.is_partial => None,
            None => Some(0),
        }
    }

    /// Notes that a role has had a run with this number.
    pub fn raise(&mut self, role: &Text, number: u64) {
        let highest = self.highest.entry(role.clone()).or_default();
        *highest = number.max(*highest);
    }

    /// Notes a new run, whose role is now the last to be dropped.
    pub fn note_begin(&mut self, role: &Text, number: u64) {
        self.highest.shift_remove(role);
        self.raise(role, number);
    }

    /// Takes in the numbers that a stretch of the log shows. For a dropped role, an earlier stretch may have higher.
    pub(super) fn merge(&mut self, logged: &Self) {
        for (role, &number) in &logged.highest {
            if self.highest(role).is_some() {
                self.raise(role, number);
            }
        }
    }

    /// Keeps them in an index.
    pub fn store(&self, index: &mut Index) {
        let dropped = self.highest.len().saturating_sub(MAX_STORED_ROLES);
        let kept = self.highest.iter().skip(dropped).map(|(role, &number)| (role.clone(), Value::from(number as f64)));
        index.other.set(COUNTERS, Value::Object(kept.collect()));
        if self.is_partial || dropped > 0 {
            index.other.set(ARE_PARTIAL, Value::Bool(true));
        }
    }
}
