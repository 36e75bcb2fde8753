//! What amicus alone needs: its words, the cost of a leg, its wait and its spend doc.

mod events;
mod ledger;
mod live;
mod spend;
mod sums;
mod wait;

pub use events::{EVENTS_SCHEMA_VERSION, doc_line, event_line, plain_line};
pub use ledger::{LEDGER_SCHEMA_VERSION, config_folder, ledger_folder, run_keys, spend_line};
pub use live::{TERMINAL, leg_costs};
pub use spend::{GROUP_DIMS, ROWS_CAP, SpendQuery, compute_wasted, filter_rows, group_rows};
pub use sums::SpendSums;
pub use wait::{Marks, Wait, WaitLimits, is_terminal_snapshot, validate_on_complete, wait_doc};

use crate::json::{Field, Object, Raw};

/// A caller's values by name. amicus takes values of any type, and judges them as JavaScript would.
#[derive(Debug, Default)]
pub struct Arguments<'a>(Object<Raw<'a>>);

impl<'a> Arguments<'a> {
    /// The members of a JSON object. Any other text has none.
    pub fn parse(json: &'a [u8]) -> Self {
        Self(Raw::parse(json).and_then(Raw::members).unwrap_or_default())
    }

    /// One value, which may be missing.
    pub fn get(&self, key: &str) -> Field<'a> {
        self.0.get(key).map(|raw| raw.field()).unwrap_or_default()
    }

    /// The members of one value.
    fn within(&self, key: &str) -> Self {
        Self(self.0.get(key).and_then(|raw| raw.members()).unwrap_or_default())
    }
}
