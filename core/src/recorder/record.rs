//! One run's lines, from its start to its end.

use serde::Deserialize;

use super::{Merge, Places};
use crate::event::{Block, Event, Policy, Reader};
use crate::json::{MAX_LINE_BYTES, Members, ToJson, Value, write_line};
use crate::registry::{Outcome, Row, State};
use crate::spend::{Entry, Pricing, Sums};
use crate::{Error, ErrorCode, Result, Text};

/// How its owner ends a run.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Ending {
    /// Any state but `Running`.
    pub state: State,
    /// The change that it made. If it succeeded, this is queued to merge.
    pub commit: Option<Text>,
    /// What it did.
    pub summary: Option<Text>,
    /// What went wrong.
    pub error: Option<Text>,
}

impl From<State> for Ending {
    fn from(state: State) -> Self {
        Self { state, commit: None, summary: None, error: None }
    }
}

impl Ending {
    /// A success with a change that is to merge.
    pub fn with_commit(commit: impl Into<Text>) -> Self {
        Self { commit: Some(commit.into()), ..State::Succeeded.into() }
    }

    /// An end in this state, for this reason.
    pub fn because(state: State, error: impl Into<Text>) -> Self {
        Self { error: Some(error.into()), ..state.into() }
    }

    /// The end of a run whose owner let go of it.
    pub fn dropped() -> Self {
        let Outcome { state, failure, .. } = Outcome::dropped();
        Self { error: failure, ..state.into() }
    }

    /// The end of a run that was still going when its recorder was closed.
    pub fn closed() -> Self {
        Self::because(State::Cancelled, "its recorder was closed")
    }

    /// Fails for a state that ends no run, an empty commit, or more text than a line holds.
    pub fn check(&self) -> Result<()> {
        Outcome::from(self.state).check()?;
        if self.commit.as_ref().is_some_and(|commit| commit.is_empty()) {
            return Err(Error::invalid("commit: must not be empty"));
        }
        // Half of a line, which leaves room for the rest of it.
        const MOST: usize = MAX_LINE_BYTES / 2;
        let bytes = vec![&self.commit, &self.summary, &self.error].to_json_bytes().len();
        let refusal = || format!("end: its texts may take {} MiB, and these take {bytes} bytes", MOST >> 20);
        if bytes > MOST { Err(Error::new(ErrorCode::TooLarge, refusal())) } else { Ok(()) }
    }
}

/// What a run's row in the index says about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// Its id.
    pub id: Text,
    /// Its role.
    pub role: Text,
    /// Its number among its role's runs.
    pub number: f64,
    /// Where to look for its lines.
    pub places: Places,
    model: Option<Text>,
    started_at: f64,
    /// The root of its tree first.
    pub(super) ancestors: Vec<Text>,
}

/// What the log already holds of a run.
#[derive(Clone, Debug, Default)]
pub struct Trail {
    started: bool,
    end: Option<Event>,
}

/// What is left to do at the end of a run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Closing {
    /// What to append to the log in one write, and sync. It is empty if the log has the run's end already.
    pub lines: Vec<u8>,
    /// What to settle its row with afterwards.
    pub outcome: Outcome,
    /// When it ended.
    pub ended_at: f64,
    /// Its merge, if it queued one.
    pub merge: Option<Merge>,
}

impl Trail {
    /// That of a run whose owner has logged its start and has not yet tried to end it.
    pub const STARTED: Self = Self { started: true, end: None };

    /// The reader whose blocks [`Trail::take`] wants.
    pub fn reader() -> Reader {
        Reader { types: Some(vec!["run_start".into(), "run_end".into()]), ..Reader::new(Policy::GENERAL) }
    }

    /// Takes a block of the log from the run's place on.
    pub fn take(&mut self, run: &Record, block: Block) {
        for event in block.into_events().filter(|event| event.get("runId").string().as_deref() == Some(&run.id)) {
            self.started = true;
            if event.get("type").is("run_end") {
                self.end.get_or_insert(event);
            }
        }
    }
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
        fill(event.field("ts", &ts).field("source", role).field("type", kind));
        event.field("runId", run_id);
    })
}

impl Record {
    /// The record in a row, if that is a Recorder's.
    pub fn of(row: &Row) -> Option<Self> {
        let notes = row.recorder()?;
        let text = |key| notes.get(key).and_then(Value::as_text).cloned();
        let ancestors = if let Some(Value::Array(ids)) = notes.get("ancestors") { &ids[..] } else { &[] };
        Some(Self {
            id: row.id.clone(),
            role: row.kind.clone(),
            number: notes.get("run").and_then(Value::as_number).unwrap_or(0.0),
            places: Places { log: text("log").unwrap_or_default(), ledger: text("ledger").unwrap_or_default() },
            model: text("model"),
            started_at: row.started_at,
            ancestors: ancestors.iter().filter_map(Value::as_text).cloned().collect(),
        })
    }

    /// Its `run_start`.
    pub fn start_line(&self) -> Result<Vec<u8>> {
        event_line(self.started_at, &self.role, "run_start", &self.id, |event| {
            event
                .field("run", &self.number)
                .optional("model", &self.model)
                .optional("parentRunId", &self.ancestors.last());
        })
    }

    /// The ledger's line for one of its calls, given as an [`Entry`]. An estimate is written down, so that the
    /// ledger agrees with the run's end for every reader and whatever prices come later.
    pub fn spend_line(&self, row: &[u8], pricing: &Pricing, now: f64) -> Result<Vec<u8>> {
        let path = Vec::from_iter(self.ancestors.iter().chain([&self.id])).to_json_bytes();
        let (id, model) = (self.id.to_json_bytes(), self.model.to_json_bytes());
        let mut entry = Entry::parse(row)?;
        entry.set_default("taskId", &id);
        entry.set_default("model", &model);
        entry.set("runId", &id);
        entry.set("runPath", &path);
        entry.price(pricing);
        entry.line(now)
    }

    /// Ends it as its owner says, or as `aborted` if its owner is dead. An end that is in the log already stands.
    pub fn close(&self, ending: Option<&Ending>, trail: &Trail, own: &Sums, now: f64) -> Result<Closing> {
        if let Some(end) = &trail.end {
            return Ok(self.closing(Vec::new(), end, now));
        }
        let mut lines = if trail.started { Vec::new() } else { self.start_line()? };
        let (summary, error, commit) =
            ending.map_or((&None, &None, &None), |end| (&end.summary, &end.error, &end.commit));
        let result = match ending.map(|ending| ending.state) {
            Some(State::Succeeded) if commit.is_some() => "queued",
            Some(State::Succeeded) => "no_change",
            Some(State::Failed) => "error",
            Some(State::Cancelled) => "user_aborted",
            Some(State::Interrupted) => "interrupted",
            Some(State::Running) | None => "aborted",
        };
        if result == "queued" {
            lines.extend(event_line(now, &self.role, "merge_queued", &self.id, |pin| {
                pin.field("commit", commit).optional("summary", summary);
            })?);
        }
        let end = event_line(now, &self.role, "run_end", &self.id, |end| {
            end.field("run", &self.number)
                .field("result", result)
                .optional("summary", summary)
                .optional("error", error);
            end.optional("commit", commit).field("durationMs", &(now - self.started_at).max(0.0));
            end.field("tokens", &own.tokens.total()).optional("costUsd", &own.known_amount());
        })?;
        lines.extend_from_slice(&end);
        Ok(self.closing(lines, &Event::from_json(&end), now))
    }

    /// The row follows from the logged end alone, so that it is the same whoever settles it.
    fn closing(&self, lines: Vec<u8>, end: &Event, now: f64) -> Closing {
        let text = |key| end.get(key).string().map(|text| Text::from_wtf8(&text));
        let (result, commit) = (text("result").unwrap_or_default(), text("commit"));
        let outcome = |state| Outcome { state, result_ref: commit.clone(), failure: text("error").map(abridged) };
        let outcome = match &*result {
            b"queued" | b"no_change" => outcome(State::Succeeded),
            b"user_aborted" => outcome(State::Cancelled),
            b"interrupted" => outcome(State::Interrupted),
            b"aborted" => Outcome::orphan(),
            _ => outcome(State::Failed),
        };
        let merge = commit.filter(|_| result == "queued").map(|commit| Merge {
            run_id: self.id.clone(),
            role: self.role.clone(),
            commit,
            attempts: 1,
            last_result: None,
        });
        Closing { lines, outcome, ended_at: end.ts().unwrap_or(now), merge }
    }
}

/// The index is rewritten whole at every change, so it gets only the start of a long error. The log has all of it.
fn abridged(error: Text) -> Text {
    const MOST_UNITS: usize = 2000;
    Text::from_wtf8(&crate::text::first_units(error[..].into(), MOST_UNITS))
}
