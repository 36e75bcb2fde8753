//! Beginning a run: its options, and what it inherits from its ancestors.

use std::time::Duration;

use serde::Deserialize;

use super::{Limit, Record, checked_budget};
use crate::hash::OrderedSet;
use crate::json::Value;
use crate::registry::{BeginOptions, Index, Row, any_json, check_text, milliseconds};
use crate::{Error, Result, Text};

/// How many of a run's ancestors its row and its calls name. The log links it to the others.
const NAMED_ANCESTORS: usize = 7;

/// What a recorded run is given when it begins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Begin {
    /// Who runs it. This is its `kind` in the registry and its `source` in the log.
    pub role: Text,
    /// The model it runs on, which is also the default for its spend.
    pub model: Option<Text>,
    /// The project that it works on, which is also the default for its spend.
    pub project: Option<Text>,
    /// A label of the caller's, which is also the default for its spend.
    pub tag: Option<Text>,
    /// The run that led to it. When that run is asked to stop, so is this one.
    pub parent_run_id: Option<Text>,
    /// Whether it goes on when an ancestor is cancelled, or runs out of time or money.
    #[serde(default)]
    pub detached: bool,
    /// Any JSON of the caller's, of at most 64 KiB and 64 levels.
    #[serde(skip)]
    pub meta: Option<serde_json::Value>,
    /// `meta` as JSON text gave it, which may hold half of a surrogate pair.
    #[doc(hidden)]
    #[serde(default, rename = "meta", deserialize_with = "any_json")]
    pub exact_meta: Option<Value>,
    /// Its time budget, after which its owner is asked to stop.
    #[serde(default, rename = "timeoutMs", deserialize_with = "milliseconds")]
    pub timeout: Option<Duration>,
    /// The dollars that it and its descendants may spend, after which their owners are asked to stop.
    pub budget_usd: Option<f64>,
    /// The run is refused as busy if this many of its role are alive.
    pub max_concurrent: Option<usize>,
}

impl Begin {
    /// A run of this role, with nothing else given.
    pub fn of(role: impl Into<Text>) -> Self {
        Self { role: role.into(), ..Self::default() }
    }

    /// The row of a run that starts now, before it has an owner and a number.
    ///
    /// # Errors
    ///
    /// If there is no role, an option is out of range, or a text is too long.
    pub fn row(&self, id: Text, now: f64) -> Result<Row> {
        if self.role.is_empty() {
            return Err(Error::invalid("role: must not be empty"));
        }
        check_text("role", Some(&self.role))?;
        check_text("model", self.model.as_ref())?;
        check_text("project", self.project.as_ref())?;
        check_text("tag", self.tag.as_ref())?;
        checked_budget("budgetUsd", self.budget_usd)?;
        let options = BeginOptions {
            parent_run_id: self.parent_run_id.clone(),
            detached: self.detached,
            meta: self.meta.clone(),
            exact_meta: self.exact_meta.clone(),
            timeout: self.timeout,
            ..BeginOptions::default()
        };
        Row::begin(id, self.role.clone(), &options, now)
    }

    /// Makes that row a Recorder's: gives it its number, its machine and what it inherits from its ancestors in the
    /// index.
    pub fn admit(&self, row: &mut Row, number: u64, host: Option<Text>, index: &Index) -> Record {
        let mut record = Record {
            number,
            host,
            model: self.model.clone(),
            project: self.project.clone(),
            tag: self.tag.clone(),
            budget_usd: self.budget_usd,
            ..Record::bare(row)
        };
        inherit(&mut record, row, index);
        row.set_recorder(record.notes());
        record
    }
}

/// The budgets of its ancestors that would cover a new run.
#[doc(hidden)]
pub fn inherited_limits(row: &Row, index: &Index) -> Vec<Limit> {
    let mut record = Record::bare(row);
    inherit(&mut record, row, index);
    record.limits()
}

/// The nearest recorded ancestor knows of all those above it, even of those that have left the index.
fn inherit(record: &mut Record, row: &Row, index: &Index) {
    let mut ancestors = OrderedSet::default();
    let mut is_detached = row.is_detached();
    let mut next = row.parent_run_id.as_ref();
    while let Some(id) = next.take()
        && ancestors.insert(id.clone())
        && let Some(ancestor) = index.get(id)
    {
        match Record::of(ancestor) {
            Some(recorded) => {
                if !is_detached {
                    record.inherited_budgets = recorded.budgets();
                }
                ancestors.extend(recorded.ancestors.into_iter().rev());
            }
            None => {
                is_detached |= ancestor.is_detached();
                next = ancestor.parent_run_id.as_ref();
            }
        }
    }
    record.ancestors = ancestors.into_iter().take(NAMED_ANCESTORS).rev().collect();
}
