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
        let record = Record {
            number,
            host,
            model: self.model.clone(),
            project: self.project.clone(),
            tag: self.tag.clone(),
            budget_usd: self.budget_usd,
            ancestors: ancestors(row, index),
            inherited_budgets: inherited_budgets(row, index),
            ..Record::bare(row)
        };
        row.set_recorder(record.notes());
        record
    }
}

/// The budgets of its ancestors that would cover a new run.
#[doc(hidden)]
pub fn inherited_limits(row: &Row, index: &Index) -> Vec<Limit> {
    Record { inherited_budgets: inherited_budgets(row, index), ..Record::bare(row) }.limits()
}

/// Its nearest ancestors, with its parent last. A recorded one names those above it, even if they have left the index.
fn ancestors(row: &Row, index: &Index) -> Vec<Text> {
    let mut nearest_first = OrderedSet::default();
    let mut run = row;
    while let Some(parent) = &run.parent_run_id
        && nearest_first.insert(parent.clone())
        && let Some(ancestor) = nearest_in_index(run, index)
    {
        nearest_first.insert(ancestor.id.clone());
        if let Some(record) = Record::of(ancestor) {
            nearest_first.extend(record.ancestors.into_iter().rev());
            break;
        }
        run = ancestor;
    }
    nearest_first.into_iter().take(NAMED_ANCESTORS).rev().collect()
}

/// The budgets of the nearest ancestor that has noted them.
fn inherited_budgets(row: &Row, index: &Index) -> Vec<(Text, f64)> {
    nearest_noted(row, index).map_or_else(|_| Vec::new(), |record| record.budgets())
}

/// The ancestor that the index must be given before a new run can begin, if it lacks one that matters.
#[doc(hidden)]
pub fn missing_ancestor<'a>(row: &'a Row, index: &'a Index) -> Option<&'a Text> {
    let is_missing = |id: &&Text| index.get(id).is_none();
    let above_furthest = || nearest_noted(row, index).err()?.parent_run_id.as_ref().filter(is_missing);
    furthest_unrecorded(row, index).parent_run_id.as_ref().filter(is_missing).or_else(above_furthest)
}

/// The last of the plain runs straight above a run, or that run itself. No such run names its ancestors.
fn furthest_unrecorded<'a>(row: &'a Row, index: &'a Index) -> &'a Row {
    let mut visited = OrderedSet::default();
    let mut run = row;
    while let Some(parent) = run.parent_run_id.as_ref().and_then(|id| index.get(id))
        && !parent.is_recorded()
        && visited.insert(&parent.id)
    {
        run = parent;
    }
    run
}

/// The nearest ancestor that has noted its budgets, or else the furthest run that was reached. A plain registry notes
/// none, and neither did 0.1.0, whose records are known by their lack of a `host`.
fn nearest_noted<'a>(row: &'a Row, index: &'a Index) -> Result<Record, &'a Row> {
    let mut visited = OrderedSet::default();
    let mut run = row;
    while !run.is_detached()
        && let Some(ancestor) = nearest_in_index(run, index)
        && visited.insert(&ancestor.id)
    {
        if let Some(record) = Record::of(ancestor)
            && (record.host.is_some() || record.has_budget())
        {
            return Ok(record);
        }
        run = ancestor;
    }
    Err(run)
}

/// A run's nearest ancestor in the index. A parent that left the index may have been put back since.
fn nearest_in_index<'a>(row: &Row, index: &'a Index) -> Option<&'a Row> {
    index.get(row.parent_run_id.as_ref()?).or_else(|| index.get(row.stops_with()?))
}
