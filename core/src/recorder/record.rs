//! One run's lines, from its start to its end, and the notes in its row.

use super::ending::end_as_logged;
use super::{End, Limit, Scope};
use crate::history::Merge;
use crate::json::{Members, Object, ToJson, Value, write_line};
use crate::registry::{Row, State, Steps, check_text};
use crate::spend::{Entry, Money, Pricing, Sums};
use crate::{Result, Text};

const OPEN_IN_LOG: &str = "openInLog";

const KEYS_OF_ROW_AND_START: [&str; 5] = ["meta", "timeoutAt", "detached", "ownerProcess", "ownerLock"];

/// Whether a replay has seen the run's start in the log, and no end yet.
pub fn is_open_in_log(row: &Row) -> bool {
    row.recorder().is_some_and(|notes| notes.get(OPEN_IN_LOG).is_some())
}

pub(super) fn note_open_in_log(row: &mut Row, is_open: bool) {
    let Some(mut notes) = row.recorder().cloned() else { return };
    if is_open {
        notes.set(OPEN_IN_LOG, Value::Bool(true));
    } else {
        notes.remove(OPEN_IN_LOG);
    }
    row.set_recorder(notes);
}

/// What is fixed about a recorded run when it begins. Its row and its `run_start` both hold all of this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// Its id.
    pub id: Text,
    /// Its role.
    pub role: Text,
    /// Its number among its role's runs.
    pub number: u64,
    /// The default model of its calls.
    pub model: Option<Text>,
    /// The machine that it began on.
    pub host: Option<Text>,
    /// The default project of its calls.
    pub project: Option<Text>,
    /// The default tag of its calls.
    pub tag: Option<Text>,
    /// What it and its descendants may spend.
    pub budget_usd: Option<f64>,
    /// Its nearest ancestors, with its parent last.
    pub(super) ancestors: Vec<Text>,
    /// The budgets of its ancestors that can stop it, by the id of each.
    pub(super) inherited_budgets: Vec<(Text, f64)>,
}

/// One of a Recorder's events, with its line feed.
pub(super) fn event_line(
    ts: f64,
    role: &Text,
    kind: &str,
    run_id: &Text,
    fill: impl FnOnce(&mut Members),
) -> Result<Vec<u8>> {
    write_line("event", |event| {
        event.field("ts", &ts).field("source", role).field("type", kind);
        fill(event);
        event.field("runId", run_id);
    })
}

impl Record {
    /// The record of a row that has no notes.
    pub(super) fn bare(row: &Row) -> Self {
        Self::read(row, &Object::default())
    }

    /// The record in a row, if that is a Recorder's.
    pub fn of(row: &Row) -> Option<Self> {
        row.recorder().map(|notes| Self::read(row, notes))
    }

    /// Reads a row's notes or a `run_start`, which have the same keys.
    fn read(row: &Row, keys: &Object) -> Self {
        let text = |key| keys.get(key).and_then(Value::as_text).cloned();
        let number = |key| keys.get(key).and_then(Value::as_number);
        let ancestors = match keys.get("ancestors") {
            Some(Value::Array(ids)) => ids.iter().filter_map(Value::as_text).cloned().collect(),
            _ => Vec::from_iter(row.parent_run_id.clone()),
        };
        let inherited_budgets = match keys.get("inheritedBudgets") {
            Some(Value::Object(budgets)) => {
                budgets.iter().filter_map(|(id, dollars)| Some((id.clone(), dollars.as_number()?))).collect()
            }
            _ => Vec::new(),
        };
        Self {
            id: row.id.clone(),
            role: row.kind.clone(),
            number: number("run").unwrap_or(0.0) as u64,
            model: text("model"),
            host: text("host"),
            project: text("project"),
            tag: text("tag"),
            budget_usd: number("budgetUsd"),
            ancestors,
            inherited_budgets,
        }
    }

    /// The keys that its notes and its `run_start` share.
    fn keys(&self) -> Object {
        let mut keys = Object::default();
        keys.set("run", self.number as f64);
        let texts = [("model", &self.model), ("host", &self.host), ("project", &self.project), ("tag", &self.tag)];
        for (key, text) in texts {
            if let Some(text) = text {
                keys.set(key, text.clone());
            }
        }
        if let Some(dollars) = self.budget_usd {
            keys.set("budgetUsd", dollars);
        }
        if !self.inherited_budgets.is_empty() {
            let budgets = self.inherited_budgets.iter().map(|(id, dollars)| (id.clone(), Value::from(*dollars)));
            keys.set("inheritedBudgets", Value::Object(budgets.collect()));
        }
        keys
    }

    pub(super) fn notes(&self) -> Object {
        let mut notes = self.keys();
        if !self.ancestors.is_empty() {
            notes.set("ancestors", Value::Array(self.ancestors.iter().cloned().map(Value::Text).collect()));
        }
        notes
    }

    /// The budgets that can stop it. Its own is left out if an ancestor's is no larger, and so is always spent first.
    pub(super) fn budgets(&self) -> Vec<(Text, f64)> {
        let mut budgets = self.inherited_budgets.clone();
        let own = self.budget_usd.filter(|own| budgets.iter().all(|(_, inherited)| inherited > own));
        budgets.extend(own.map(|dollars| (self.id.clone(), dollars)));
        budgets
    }

    /// Whether its own budget or an ancestor's covers it.
    pub fn has_budget(&self) -> bool {
        self.budget_usd.is_some() || !self.inherited_budgets.is_empty()
    }

    /// The budgets that can stop it, as limits for a [`Meter`](super::Meter).
    #[doc(hidden)]
    pub fn limits(&self) -> Vec<Limit> {
        let limit = |(id, dollars)| Some(Limit { scope: Scope::Tree(id), amount: Money::from_dollars(dollars)? });
        self.budgets().into_iter().filter_map(limit).collect()
    }

    /// Its `run_start`, from which [`Replay`](super::Replay) can make its row again.
    ///
    /// # Errors
    ///
    /// If the line would be too long.
    pub fn start_line(&self, row: &Row) -> Result<Vec<u8>> {
        event_line(row.started_at, &self.role, "run_start", &self.id, |event| {
            event.all(&self.keys());
            event.optional("parentRunId", &row.parent_run_id).optional("pid", &row.pid);
            for key in KEYS_OF_ROW_AND_START {
                event.optional(key, &row.other.get(key));
            }
        })
    }

    /// The running row that a `run_start` describes.
    pub(super) fn row_of_start(id: Text, role: Text, event: &Object) -> Row {
        let number = |key| event.get(key).and_then(Value::as_number);
        let mut row = Row::running(id, role, number("ts").unwrap_or(0.0));
        row.pid = number("pid");
        row.parent_run_id = event.get("parentRunId").and_then(Value::as_text).cloned();
        for key in KEYS_OF_ROW_AND_START {
            if let Some(value) = event.get(key) {
                row.other.set(key, value.clone());
            }
        }
        row.set_recorder(Self::read(&row, event).notes());
        row
    }

    /// Its `run_stage`.
    ///
    /// # Errors
    ///
    /// If the steps are out of range, or the name is too long.
    pub fn stage_line(&self, stage: &Text, steps: Option<Steps>, now: f64) -> Result<Vec<u8>> {
        check_text("name", Some(stage))?;
        let progress = steps.map(Steps::checked).transpose()?.unwrap_or_default();
        event_line(now, &self.role, "run_stage", &self.id, |event| {
            event.field("stage", stage).optional("done", &progress.done).optional("total", &progress.total);
        })
    }

    /// The ledger's line for one of its calls, given as an [`Entry`]. An estimate is written down, so that the
    /// ledger agrees with the run's end for every reader and whatever prices come later.
    ///
    /// # Errors
    ///
    /// If the call is not a valid one.
    pub fn spend_line(&self, call: &[u8], stage: Option<&Text>, pricing: &Pricing, now: f64) -> Result<Vec<u8>> {
        let id = self.id.to_json_bytes();
        let path = Vec::from_iter(self.ancestors.iter().chain([&self.id])).to_json_bytes();
        let defaults = [
            ("taskId", Some(&self.id)),
            ("model", self.model.as_ref()),
            ("project", self.project.as_ref()),
            ("tag", self.tag.as_ref()),
            ("role", Some(&self.role)),
            ("stage", stage),
            ("host", self.host.as_ref()),
        ];
        let defaults = defaults.map(|(key, value)| (key, value.map(ToJson::to_json_bytes)));
        let mut entry = Entry::parse(call)?;
        for (key, value) in &defaults {
            if let Some(value) = value {
                entry.set_default(key, value);
            }
        }
        entry.set("runId", &id);
        entry.set("runPath", &path);
        entry.price(pricing);
        entry.line(now)
    }

    /// Ends its row, and gives what to append to the log in one write: its start if the log lacks that, the pin of its
    /// merge if it queues one, and its `run_end`. `spent` is the sum of its own calls.
    ///
    /// # Errors
    ///
    /// If a line would be too long.
    pub fn end_lines(&self, row: &mut Row, end: &End, spent: &Sums) -> Result<Vec<u8>> {
        let mut lines = if is_open_in_log(row) { Vec::new() } else { self.start_line(row)? };
        lines.extend(self.end_lines_after_start(row, end, spent)?);
        Ok(lines)
    }

    /// The same for a run whose start is in the log, or on its way there.
    #[doc(hidden)]
    pub fn end_lines_after_start(&self, row: &mut Row, end: &End, spent: &Sums) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        let ending = end.ending.as_ref();
        let commit = ending.and_then(|ending| ending.commit.as_ref());
        let summary = ending.and_then(|ending| ending.summary.as_ref());
        let error = ending.and_then(|ending| ending.error.as_ref());
        if end.result() == "queued" {
            lines.extend(event_line(end.at, &self.role, "merge_queued", &self.id, |pin| {
                pin.field("commit", &commit).optional("summary", &summary);
            })?);
        }
        let line = event_line(end.at, &self.role, "run_end", &self.id, |event| {
            event.field("run", &self.number).field("result", end.result());
            event.optional("state", &end.state_to_log()).optional("stopReason", &end.stop);
            event.optional("summary", &summary).optional("error", &error).optional("commit", &commit);
            event.optional("stage", &row.stage).field("durationMs", &(end.at - row.started_at).max(0.0));
            event.field("tokens", &spent.tokens.total()).optional("costUsd", &spent.known_amount());
            event.field("unpricedCalls", &spent.unpriced_calls);
        })?;
        end_as_logged(row, &Value::parse(&line).unwrap_or_default());
        lines.extend(line);
        Ok(lines)
    }

    /// The merge that its end queued, going by its ended row.
    pub fn merge(&self, row: &Row) -> Option<Merge> {
        let commit = row.result_ref.clone().filter(|_| row.state == State::Succeeded)?;
        Some(Merge { run_id: self.id.clone(), role: self.role.clone(), commit, attempts: 1, last_result: None })
    }
}
