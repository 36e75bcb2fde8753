//! The account of one run, put together from its row, its events and its calls.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Record;
use crate::Text;
use crate::event::Event;
use crate::hash::Map;
use crate::history::{self, RunResult, Verdict};
use crate::json::{Printer, ToJson, Value};
use crate::registry::{Row, RunInfo, State, span_of};
use crate::spend::{Budget, Call, Sums};

/// All that is known of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The run itself.
    pub run: RunSummary,
    /// The `meta` that it began with, with U+FFFD for any half of a surrogate pair.
    pub meta: Option<serde_json::Value>,
    /// Its stages in order. One that it came back to is there once for each visit.
    pub stages: Vec<Stage>,
    /// What it cost.
    pub spend: RunSpend,
    /// The runs that it led to directly, in the order in which they began.
    pub children: Vec<RunSummary>,
    /// The attempts to merge its change, in order.
    pub merges: Vec<MergeAttempt>,
    #[serde(skip)]
    exact_meta: Option<Value>,
}

/// A run that may still be running. The fields that a row of history has mean the same here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub run_id: Text,
    /// Its role.
    pub role: Text,
    /// Its number among its role's runs.
    pub run: Option<u64>,
    /// Its state in the registry.
    pub state: State,
    /// Its result, once it has ended. For a change, that is the merge's verdict, or `Queued` while there is none.
    pub result: Option<RunResult>,
    /// Its latest stage.
    pub stage: Option<Text>,
    /// The model that it began with.
    pub model: Option<Text>,
    /// The machine that it began on.
    pub host: Option<Text>,
    /// The project that it began with.
    pub project: Option<Text>,
    /// The tag that it began with.
    pub tag: Option<Text>,
    /// The run that led to it.
    pub parent_run_id: Option<Text>,
    /// When it began, in epoch milliseconds.
    pub started_at: f64,
    /// When it ended, in epoch milliseconds.
    pub ended_at: Option<f64>,
    /// How long it took, or has taken so far, in milliseconds. See also [`RunSummary::duration`].
    pub duration_ms: f64,
    /// The tokens of its own calls.
    pub tokens: u64,
    /// The dollars of its own calls, unless it made calls and none had a price.
    pub cost_usd: Option<f64>,
    /// How many of its own calls have no price.
    pub unpriced_calls: u64,
    /// What it says it did.
    pub summary: Option<Text>,
    /// What went wrong.
    pub error: Option<Text>,
    /// The commit of its change.
    pub commit: Option<Text>,
}

/// One visit to a stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stage {
    /// Its name.
    pub name: Text,
    /// When the run entered it, in epoch milliseconds.
    pub started_at: f64,
    /// The time until the next stage, the run's end or now, in milliseconds. See also [`Stage::duration`].
    pub duration_ms: f64,
    /// The run's own calls in it.
    pub spend: Sums,
}

/// What a run cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSpend {
    /// Its own calls.
    pub own: Sums,
    /// Those and the calls of all its descendants.
    pub total: Sums,
    /// That total against its budget, if it has one.
    pub budget: Option<Budget>,
}

/// One attempt to merge a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MergeAttempt {
    /// The commit that was tried.
    pub commit: Option<Text>,
    /// When it was queued, in epoch milliseconds.
    pub queued_at: Option<f64>,
    /// Its latest verdict, if it has one.
    pub result: Option<Verdict>,
    /// Why it failed or was rejected.
    pub reason: Option<Text>,
    /// When it got that verdict, in epoch milliseconds.
    pub judged_at: Option<f64>,
}

crate::prints_as_serialized!(RunSummary, Stage, RunSpend, MergeAttempt);

impl RunSummary {
    /// A run as the registry shows it, with its row in history if it has ended, and the sum of its own calls.
    #[doc(hidden)]
    pub fn new(info: &RunInfo, ended: Option<history::Row>, own: &Sums, now: f64) -> Self {
        let row = &info.row;
        let record = Record::of(row).unwrap_or_else(|| Record::bare(row));
        let mut summary = Self {
            run_id: record.id,
            role: record.role,
            run: row.run_number(),
            state: row.state,
            result: info.awaits_recovery().then(|| "aborted".into()),
            stage: row.stage.as_ref().and_then(Value::as_text).cloned(),
            model: record.model,
            host: record.host,
            project: record.project,
            tag: record.tag,
            parent_run_id: row.parent_run_id.clone(),
            started_at: row.started_at,
            ended_at: row.ended_at,
            duration_ms: (row.ended_at.unwrap_or(now) - row.started_at).max(0.0),
            tokens: own.tokens.total(),
            cost_usd: own.known_amount(),
            unpriced_calls: own.unpriced_calls,
            summary: None,
            error: row.failure.clone(),
            commit: row.result_ref.clone(),
        };
        if let Some(ended) = ended {
            summary.result = ended.result;
            summary.summary = ended.summary;
            summary.error = ended.error.or(summary.error);
            summary.commit = ended.commit.or(summary.commit);
        }
        summary
    }

    /// How long it took, or has taken so far.
    pub fn duration(&self) -> Duration {
        span_of(self.duration_ms).unwrap_or_default()
    }
}

impl Stage {
    /// The time until the next stage, the run's end or now.
    pub fn duration(&self) -> Duration {
        span_of(self.duration_ms).unwrap_or_default()
    }
}

impl RunSpend {
    /// The sums of a run's own calls and of its tree's.
    #[doc(hidden)]
    pub fn new(own: Sums, total: Sums, budget: Option<Budget>) -> Self {
        Self { own, total, budget }
    }
}

impl Description {
    /// `events` and `calls` are all of the run's own, in order.
    #[doc(hidden)]
    pub fn new(
        row: &Row,
        run: RunSummary,
        events: &[Event],
        calls: &[Call],
        spend: RunSpend,
        children: Vec<RunSummary>,
    ) -> Self {
        Self {
            meta: row.meta(),
            exact_meta: row.exact_meta().cloned(),
            stages: stages(events, calls, run.started_at + run.duration_ms),
            merges: merge_attempts(events),
            run,
            spend,
            children,
        }
    }
}

impl ToJson for Description {
    fn write_json(&self, out: &mut Printer) {
        let parsed = || Value::parse(self.meta.as_ref()?.to_string().as_bytes());
        out.object(|description| {
            description.field("run", &self.run).field("meta", &self.exact_meta.clone().or_else(parsed));
            description.field("stages", &self.stages).field("spend", &self.spend);
            description.field("children", &self.children).field("merges", &self.merges);
        });
    }
}

fn text_of(event: &Event, key: &str) -> Option<Text> {
    event.get(key).string().map(|text| Text::from_wtf8(&text))
}

/// The run's visits to stages, each of which lasts until the next or until `end`.
fn stages(events: &[Event], calls: &[Call], end: f64) -> Vec<Stage> {
    let mut visits = Vec::<Stage>::new();
    let while_running = events.iter().take_while(|event| !event.get("type").is("run_end"));
    for event in while_running.filter(|event| event.get("type").is("run_stage")) {
        let (Some(name), Some(started_at)) = (text_of(event, "stage"), event.ts()) else { continue };
        // An event that only reports progress goes on with the same visit.
        if visits.last().is_none_or(|last| last.name != name) {
            visits.push(Stage { name, started_at, duration_ms: 0.0, spend: Sums::default() });
        }
    }

    let calls_by_visit = calls_by_visit(&visits, calls);
    let mut ended_at = end;
    for (visit, calls) in visits.iter_mut().zip(calls_by_visit).rev() {
        visit.duration_ms = (ended_at - visit.started_at).max(0.0);
        visit.spend = Sums::of_calls(calls);
        ended_at = visit.started_at;
    }
    visits
}

/// A call names its stage, and its time tells the visits to that stage apart.
fn calls_by_visit<'a>(visits: &[Stage], calls: &'a [Call]) -> Vec<Vec<&'a Call>> {
    let mut places_by_name = Map::<&Text, Vec<usize>>::default();
    for (place, visit) in visits.iter().enumerate() {
        places_by_name.entry(&visit.name).or_default().push(place);
    }
    let mut calls_by_visit = vec![Vec::new(); visits.len()];
    for call in calls {
        let Some(places) = call.stage.as_ref().and_then(|name| places_by_name.get(name)) else { continue };
        let begun = places.partition_point(|&place| call.ts.is_some_and(|ts| visits[place].started_at <= ts));
        calls_by_visit[places[begun.saturating_sub(1)]].push(call);
    }
    calls_by_visit
}

fn merge_attempts(events: &[Event]) -> Vec<MergeAttempt> {
    let mut attempts = Vec::<MergeAttempt>::new();
    let mut has_ended = false;
    for event in events {
        match event.get("type").string().as_deref() {
            Some(b"run_end") if !has_ended => {
                has_ended = true;
                // Only the pin of this very end counts. Any other was left by a write that was cut short.
                let own_pin = attempts.pop().filter(|_| event.get("result").is("queued"));
                attempts = Vec::from_iter(own_pin);
            }
            Some(b"merge_queued") => {
                let commit = text_of(event, "commit");
                attempts.push(MergeAttempt {
                    commit,
                    queued_at: event.ts(),
                    result: None,
                    reason: None,
                    judged_at: None,
                });
            }
            Some(b"merge_done" | b"merge_failed") => {
                let Some(attempt) = attempts.last_mut() else { continue };
                let result = text_of(event, "result");
                attempt.result = result.clone().map(Verdict::from);
                let is_final = attempt.result.as_ref().is_some_and(Verdict::is_final);
                attempt.reason = text_of(event, "reason").or(result.filter(|_| !is_final));
                attempt.judged_at = event.ts();
            }
            _ => {}
        }
    }
    attempts
}
