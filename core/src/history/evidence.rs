//! What history needs from one chunk of a log, in a compact form that can be cached.

use std::borrow::Cow;
use std::ops::Range;

use super::Class;
use super::texts::{TextRef, Texts};
use crate::Text;
use crate::event::{Head, Mark, Policy};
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

type Fields<'a> = [Field<'a>; FIELDS.len()];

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
    /// In the order of the variants.
    pub const NAMES: [(&str, Self); 5] = [
        ("run_start", Self::Start),
        ("run_end", Self::End),
        ("merge_queued", Self::Pin),
        ("merge_done", Self::Done),
        ("merge_failed", Self::Failed),
    ];

    #[inline(always)]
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
    /// What pairs it with another: `source#run` for a start or end, the commit for a pin or outcome.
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

/// JavaScript's `String(source)`, given its name.
fn source_text(name: &[u8]) -> &[u8] {
    name.strip_prefix(&[NOT_A_STRING]).unwrap_or(name)
}

/// The key of `source#run` where the run is a number, which need not be printed for it.
#[inline]
fn numbered(source: Digest, run: f64) -> Digest {
    source.and(if run.is_nan() { f64::NAN } else { run + 0.0 }.to_bits())
}

/// A key that is the same wherever the text `source#run` is.
#[inline(never)]
fn run_key(source: &[u8], run: Field) -> Digest {
    let text = [source, b"#", &run.js_string()].concat();
    let (source, run) = text.split_at(memchr::memrchr(b'#', &text).unwrap_or_default());
    let number = Field::Text(&run[1..]).js_number();
    if *Field::Number(number).js_string() == run[1..] {
        numbered(Digest::of(source), number)
    } else {
        Digest::of(&text)
    }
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
    /// The earliest of their times.
    oldest_ts: Option<f64>,
    pub(super) records: Vec<Record>,
    pub(super) ends: Vec<End>,
    pub(super) names: Names,
    pub(super) texts: Texts,
    pub(super) stamps: Stamps,
    pub(super) faults: Faults,
    /// The digest of each name's text, by its index. They are dropped once the chunk is read.
    digests: Vec<Digest>,
    weight: usize,
}

impl Evidence {
    /// Reads one chunk.
    pub fn read(chunk: Chunk, rules: Policy) -> Self {
        let mut evidence = Self::default();
        let likely_lines = (chunk.bytes.len() / 160).min(4096);
        evidence.lines.reserve(likely_lines);
        evidence.records.reserve(likely_lines / 2);
        evidence.ends.reserve(likely_lines / 6);
        evidence.texts.reserve(likely_lines * 8);
        let mut scanner = Scanner::picking(FIELDS, |field| rules.run_ids || field < FIELDS.len() - 3);
        scanner.lines(chunk, rules.framing, |line| match line.fields {
            Ok(fields) => evidence.add(line.span, fields, rules),
            Err(reason) => {
                evidence.faults.push((line.span.start, reason));
                evidence.push_line(Mark::new(&line.span, f64::NAN));
            }
        });
        evidence.trimmed()
    }

    #[inline(always)]
    fn add(&mut self, span: Range<usize>, fields: &Fields, rules: Policy) {
        let [written_ts, kind, source, old_source, .., event, id, _] = fields;
        let head = Head { kind, source, old_source, event, id };
        let ts = rules.time(*written_ts);
        if let Some(kind) = EventKind::of(head.kind(rules)) {
            let [_, _, _, _, run, old_run, ..] = fields;
            let run = if run.is_missing() && head.may_be_old(rules) { old_run } else { run };
            if rules.run_ids {
                self.check_types(span.start, kind, fields, ts);
            }
            let stamp = if rules.run_ids { ts.into() } else { self.stamps.add(*written_ts) };
            self.add_record(kind, stamp, head.source(rules), run, fields, rules);
        }
        self.push_line(Mark::new(&span, ts));
    }

    /// Adds an event that is in today's vocabulary and comes from no file.
    pub(crate) fn add_parsed(&mut self, kind: EventKind, fields: &Fields, rules: Policy) {
        let [ts, _, source, _, run, ..] = fields;
        let ts = self.stamps.add(*ts);
        self.add_record(kind, ts, *source, run, fields, rules);
        self.push_line(Mark::new(&(0..0), f64::NAN));
    }

    #[inline(always)]
    fn check_types(&mut self, offset: usize, kind: EventKind, fields: &Fields, ts: f64) {
        let [written_ts, .., tokens, cost_usd, _, _, _, _, _] = fields;
        if ts.is_nan() && !written_ts.is_nullish() {
            self.faults.push((offset, Reason::NotATime));
        }
        for (key, field) in [("tokens", tokens), ("costUsd", cost_usd)] {
            if kind == EventKind::End && field.finite().is_none() && !field.is_nullish() {
                self.faults.push((offset, Reason::NotANumber(key)));
            }
        }
    }

    #[inline(always)]
    fn add_record(&mut self, kind: EventKind, ts: Stamp, source: Field, run: &Field, fields: &Fields, rules: Policy) {
        let [_, _, _, _, _, _, model, result, _, summary, .., commit, _, _, run_id] = fields;
        let is_merge = !matches!(kind, EventKind::Start | EventKind::End);
        // In JavaScript an object equals no other, so a merge whose source is one belongs to no run.
        if (kind == EventKind::Start && !ts.ms().is_finite()) || (is_merge && matches!(source, Field::Nested(_))) {
            return;
        }
        let shown_commit = if rules.run_ids { commit } else { &Field::Missing };
        let detail = match kind {
            EventKind::Start => Detail::Start { model: self.names.add_field(*model) },
            EventKind::End => self.add_end(run, shown_commit, fields),
            EventKind::Pin => {
                Detail::Pin { recovery: verdict::is_recovery(*summary), commit: self.texts.add(*shown_commit) }
            }
            EventKind::Done | EventKind::Failed => {
                let verdict = verdict::verdict_of(*result, kind == EventKind::Done);
                Detail::Outcome { finality: Finality::of(verdict.as_deref()), verdict: self.names.add_some(verdict) }
            }
        };
        let (source, source_digest) = self.add_source(source);
        let key = match run {
            _ if is_merge => Digest::of(&verdict::sha(*commit)),
            Field::Number(number) => numbered(source_digest, *number),
            other => run_key(self.names.get(source).map_or(&[], |name| source_text(name)), *other),
        };
        let run_id = if run_id.is_truthy() { self.texts.add(*run_id) } else { None };
        let (line, bytes_before) = (self.lines.len() as u32, self.bytes);
        self.records.push(Record { ts, key, run_id, line, bytes_before, source, detail });
    }

    #[inline(always)]
    fn add_end(&mut self, run: &Field, commit: &Field, fields: &Fields) -> Detail {
        let [.., result, status, summary, error, tokens, cost_usd, held, _, _, _, _] = fields;
        let result = result.string().or_else(|| status.string());
        let known = |field: &Field| field.finite().unwrap_or(f64::NAN);
        self.ends.push(End {
            run: known(run),
            tokens: known(tokens),
            cost_usd: known(cost_usd),
            awaits_verdict: matches!(result.as_deref(), Some(b"queued")) && !matches!(held, Field::Bool(true)),
            was_skipped: matches!(result.as_deref(), Some(b"skipped")),
            result: self.names.add_some(result),
            summary: self.texts.add(*summary),
            error: self.texts.add(*error),
            commit: self.texts.add(*commit),
        });
        Detail::End { index: self.ends.len() as u32 - 1 }
    }

    /// The name of a source, and the digest of its text.
    #[inline(always)]
    fn add_source(&mut self, source: Field) -> (Name, Digest) {
        let name = match source.string() {
            Some(text) => self.names.add(&text),
            None => self.names.add(&[&[NOT_A_STRING], &*source.js_string()].concat()),
        };
        if name.index() >= self.digests.len() {
            let new = self.names.iter_from(self.digests.len());
            self.digests.extend(new.map(|name| Digest::of(name.map_or(&[], |name| source_text(name)))));
        }
        (name, self.digests[name.index()])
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

    /// Whether a line may be dated before a time.
    pub(crate) fn may_have_older(&self, time: f64) -> bool {
        self.oldest_ts.is_none_or(|oldest| oldest < time)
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
        self.digests = Vec::new();
        self.oldest_ts = self.lines.iter().map(|line| line.ts).reduce(f64::min);
        self.weight = trim(&mut self.lines) + trim(&mut self.records) + trim(&mut self.ends) + self.names.weight();
        self.weight += self.texts.trim() + self.stamps.weight() + trim(&mut self.faults);
        self
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }
}
