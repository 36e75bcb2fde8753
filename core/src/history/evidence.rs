//! What history needs from one chunk of a log, in a compact form that can be cached.

use std::borrow::Cow;

use super::Class;
use super::texts::{TextRef, Texts};
use crate::Text;
use crate::event::{Head, Mark, Rules};
use crate::hash::Digest;
use crate::json::{Chunk, Faults, Field, Place, Reason, Scanner, Skipped};
use crate::names::{Name, Names, trim};
use crate::verdict::{self, Finality, Stamp, Stamps};

/// The fields that history reads. Only the general rules read the last three.
pub(crate) const FIELDS: [&str; 18] = [
    "ts",
    "type",
    "source",
    "loop",
    "run",
    "tick",
    "model",
    "result",
    "status",
    "summary",
    "error",
    "tokens",
    "costUsd",
    "heldOnBranch",
    "commit",
    "event",
    "id",
    "runId",
];

/// The types of event that history reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    Start,
    End,
    Pin,
    Done,
    Failed,
}

impl EventKind {
    pub const NAMES: [(&str, Self); 5] = [
        ("run_start", Self::Start),
        ("run_end", Self::End),
        ("merge_queued", Self::Pin),
        ("merge_done", Self::Done),
        ("merge_failed", Self::Failed),
    ];

    #[inline]
    pub fn of(kind: Field) -> Option<Self> {
        let kind = kind.string()?;
        Self::NAMES.iter().find(|(name, _)| *name.as_bytes() == *kind).map(|&(_, kind)| kind)
    }

    /// The fields that matter in such an event.
    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Start => &["ts", "source", "run", "model"],
            Self::End => {
                &["ts", "source", "run", "result", "status", "summary", "error", "tokens", "costUsd", "heldOnBranch"]
            }
            Self::Pin => &["ts", "source", "commit", "summary"],
            Self::Done | Self::Failed => &["ts", "source", "commit", "result"],
        }
    }
}

/// One event that history reads.
#[derive(Debug)]
pub(super) struct Record {
    pub ts: Stamp,
    /// What pairs it with another: `source#run` for a start or end, the source and commit for a pin or outcome.
    pub key: Digest,
    pub run_id: Option<TextRef>,
    pub line: u32,
    /// How much of [`Evidence::bytes`] comes before it.
    pub bytes_before: u32,
    pub source: Name,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Detail {
    Start { model: Name },
    End { index: u32 },
    Pin { recovery: bool, commit: Option<TextRef> },
    Outcome { verdict: Name, finality: Finality },
}

/// The fields of a `run_end`. A number that is not known is NaN.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub run: f64,
    pub tokens: f64,
    pub cost_usd: f64,
    pub result: Name,
    /// Whether its result is `queued` and its change was not held on a branch.
    pub awaits_verdict: bool,
    pub was_skipped: bool,
    pub summary: Option<TextRef>,
    pub error: Option<TextRef>,
    pub commit: Option<TextRef>,
}

/// One event in the life of a run's change.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MergeStep<'a> {
    Pinned { role: &'a Text, commit: Field<'a> },
    Ended { queued: bool },
    Judged(&'a Text),
}

/// Put before a source that is not a string, so that `5` and `"5"` stay apart. No text holds this byte.
const NOT_A_STRING: u8 = 0xff;

/// The role that a source's name stands for, if it is a string.
#[inline]
pub(super) fn role_of(source: Option<&Text>) -> Option<&Text> {
    source.filter(|name| name.first() != Some(&NOT_A_STRING))
}

pub(super) fn has_role(roles: Option<&[Text]>, source: Option<&Text>) -> bool {
    roles.is_none_or(|roles| role_of(source).is_some_and(|role| roles.contains(role)))
}

/// What history needs from one chunk of a log.
#[derive(Debug, Default)]
pub struct Evidence {
    pub(super) lines: Vec<Mark>,
    /// The length of those lines together.
    pub(super) bytes: u32,
    pub(super) records: Vec<Record>,
    pub(super) ends: Vec<End>,
    pub(super) names: Names,
    pub(super) texts: Texts,
    pub(super) stamps: Stamps,
    pub(super) faults: Faults,
    scratch: Vec<u8>,
    weight: usize,
}

impl Evidence {
    /// Reads one chunk.
    pub fn read(chunk: Chunk, rules: Rules) -> Self {
        let mut evidence = Self::default();
        let likely_lines = (chunk.bytes.len() / 160).min(4096);
        evidence.lines.reserve(likely_lines);
        evidence.records.reserve(likely_lines / 2);
        evidence.ends.reserve(likely_lines / 6);
        evidence.texts.reserve(likely_lines * 8);
        let mut scanner = Scanner::picking(FIELDS, |field| rules == Rules::General || field < FIELDS.len() - 3);
        scanner.lines(chunk, rules.framing(), |line| match line.fields {
            Ok(fields) => evidence.add(line.span, fields, rules),
            Err(reason) => {
                evidence.faults.push((line.span.start, reason));
                evidence.push_line(Mark::new(&line.span, f64::NAN));
            }
        });
        evidence.trimmed()
    }

    #[inline]
    fn add(&mut self, span: std::ops::Range<usize>, fields: &[Field; FIELDS.len()], rules: Rules) {
        let &[written_ts, kind, source, old_source, .., event, id, _] = fields;
        let head = Head { kind, source, old_source, event, id };
        let ts = rules.time(written_ts);
        if let Some(kind) = EventKind::of(head.kind(rules)) {
            let old_run = if head.may_be_old(rules) { fields[5] } else { Field::Missing };
            if rules == Rules::General {
                self.check_types(span.start, kind, fields, ts);
            }
            let stamp = if rules == Rules::General { ts.into() } else { self.stamps.add(written_ts) };
            self.add_record(kind, stamp, head.source(rules), old_run, fields, rules);
        }
        self.push_line(Mark::new(&span, ts));
    }

    /// Adds an event that is in today's vocabulary and comes from no file.
    pub(crate) fn add_parsed(&mut self, kind: EventKind, fields: &[Field; FIELDS.len()]) {
        let &[ts, _, source, ..] = fields;
        let ts = self.stamps.add(ts);
        self.add_record(kind, ts, source, Field::Missing, fields, Rules::Tumwater);
        self.push_line(Mark::new(&(0..0), f64::NAN));
    }

    fn check_types(&mut self, offset: usize, kind: EventKind, fields: &[Field; FIELDS.len()], ts: f64) {
        let &[written_ts, .., tokens, cost_usd, _, _, _, _, _] = fields;
        if ts.is_nan() && !written_ts.is_nullish() {
            self.faults.push((offset, Reason::NotATime));
        }
        for (key, field) in [("tokens", tokens), ("costUsd", cost_usd)] {
            if kind == EventKind::End && field.finite().is_none() && !field.is_nullish() {
                self.faults.push((offset, Reason::NotANumber(key)));
            }
        }
    }

    #[inline]
    fn add_record(
        &mut self,
        kind: EventKind,
        ts: Stamp,
        source: Field,
        old_run: Field,
        fields: &[Field; FIELDS.len()],
        rules: Rules,
    ) {
        let &[_, _, _, _, run, _, model, result, status, summary, error, tokens, cost_usd, held, commit, _, _, run_id] =
            fields;
        let run = if run == Field::Missing { old_run } else { run };
        let is_merge = !matches!(kind, EventKind::Start | EventKind::End);
        // In JavaScript an object equals no other, so a merge whose source is one belongs to no run.
        if (kind == EventKind::Start && !ts.ms().is_finite()) || (is_merge && matches!(source, Field::Nested(_))) {
            return;
        }
        let shown_commit = if rules == Rules::General { commit } else { Field::Missing };
        let detail = match kind {
            EventKind::Start => Detail::Start { model: self.names.add_field(model) },
            EventKind::Pin => {
                Detail::Pin { recovery: verdict::is_recovery(summary), commit: self.texts.add(shown_commit) }
            }
            EventKind::Done | EventKind::Failed => {
                let verdict = verdict::verdict_of(result, kind == EventKind::Done);
                Detail::Outcome { finality: Finality::of(verdict.as_deref()), verdict: self.names.add_some(verdict) }
            }
            EventKind::End => {
                let result = result.string().or_else(|| status.string());
                let [run, tokens, cost_usd] = [run, tokens, cost_usd].map(|field| field.finite().unwrap_or(f64::NAN));
                self.ends.push(End {
                    run,
                    tokens,
                    cost_usd,
                    awaits_verdict: result.as_deref() == Some(b"queued") && held != Field::Bool(true),
                    was_skipped: result.as_deref() == Some(b"skipped"),
                    result: self.names.add_some(result),
                    summary: self.texts.add(summary),
                    error: self.texts.add(error),
                    commit: self.texts.add(shown_commit),
                });
                Detail::End { index: self.ends.len() as u32 - 1 }
            }
        };
        let key = &mut self.scratch;
        key.clear();
        key.extend((!source.is_string()).then_some(NOT_A_STRING));
        let text_start = key.len();
        source.push_js_string(key);
        let source = self.names.add(key);
        let key = if is_merge {
            key.push(NOT_A_STRING);
            key.extend_from_slice(&verdict::sha(commit));
            Digest::of(key)
        } else {
            key.push(b'#');
            run.push_js_string(key);
            Digest::of(&key[text_start..])
        };
        let run_id = if run_id.is_truthy() { self.texts.add(run_id) } else { None };
        self.records.push(Record {
            ts,
            key,
            run_id,
            line: self.lines.len() as u32,
            bytes_before: self.bytes,
            source,
            detail,
        });
    }

    #[inline]
    fn push_line(&mut self, line: Mark) {
        self.bytes += line.bytes;
        self.lines.push(line);
    }

    /// The digest of a run's id, if that is a string.
    pub(super) fn id(&self, run_id: TextRef) -> Option<Digest> {
        self.texts.get(Some(run_id)).string().map(|id| Digest::of(&id))
    }

    pub(crate) fn lines(&self) -> &[Mark] {
        &self.lines
    }

    fn run_ends(&self) -> impl DoubleEndedIterator<Item = (&Record, &End)> {
        self.records.iter().filter_map(|record| match record.detail {
            Detail::End { index } => Some((record, &self.ends[index as usize])),
            _ => None,
        })
    }

    /// For each `run_end` of these roles, how many lines there are up to and including it.
    pub(crate) fn lines_to_each_end(&self, roles: Option<&[Text]>) -> Vec<usize> {
        let wanted = self.run_ends().filter(|(record, _)| has_role(roles, self.names.get(record.source)));
        wanted.map(|(record, _)| record.line as usize + 1).collect()
    }

    /// The id of each run that ended here, the last first, and whether it ended without doing its job.
    pub(crate) fn endings(&self) -> impl Iterator<Item = (Digest, bool)> {
        self.run_ends().rev().filter_map(|(record, end)| {
            let result = self.names.get(end.result).map(|result| &**result);
            let in_vain = Class::of(result) == Class::Problems || result == Some(b"user_aborted");
            Some((self.id(record.run_id?)?, in_vain))
        })
    }

    /// The steps in the merges of runs that have an id, with that id, last step first.
    pub(crate) fn merge_steps(&self) -> impl Iterator<Item = (Cow<'_, [u8]>, MergeStep<'_>)> {
        self.records.iter().rev().filter_map(|record| {
            let id = self.texts.get(record.run_id).string()?;
            let step = match record.detail {
                Detail::Start { .. } => return None,
                Detail::End { index } => MergeStep::Ended { queued: self.ends[index as usize].awaits_verdict },
                Detail::Outcome { verdict, .. } => MergeStep::Judged(self.names.get(verdict)?),
                Detail::Pin { commit, .. } => {
                    MergeStep::Pinned { role: role_of(self.names.get(record.source))?, commit: self.texts.get(commit) }
                }
            };
            Some((id, step))
        })
    }

    /// Adds its faults to those of the chunks before it.
    pub fn report(&self, skipped: &mut Skipped, place: Place) {
        skipped.push_back(&self.faults, place);
    }

    fn trimmed(mut self) -> Self {
        self.weight = trim(&mut self.lines) + trim(&mut self.records) + trim(&mut self.ends) + self.names.weight();
        self.weight += self.texts.trim() + self.stamps.weight() + trim(&mut self.faults) + trim(&mut self.scratch);
        self
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }
}
