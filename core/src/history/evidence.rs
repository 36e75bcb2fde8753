//! What history needs from one chunk of a log, in a compact form that can be cached.

use std::ops::Range;

use super::fields::{EventFields, EventKind, KEYS, RECORDER_KEYS, count, run_key, source_name};
use super::reach::Depth;
use super::texts::{TextRef, Texts};
use crate::event::{Mark, Policy, likely_lines};
use crate::hash::Digest;
use crate::json::{Chunk, Faults, Field, Place, Reason, Scanner, Skipped, ToJson};
use crate::names::{Name, Names, trim};
use crate::spend::Money;
use crate::text;
use crate::verdict::{self, Finality};

/// One event that history reads. A number that is not known is NaN.
#[derive(Debug)]
pub(super) struct Record {
    pub ts: f64,
    /// What pairs it with another: `source#run` for a start or end, the commit for a pin or outcome.
    pub key: Digest,
    pub run_id: Option<TextRef>,
    /// Its index in [`Evidence::lines`].
    pub line: u32,
    /// How much of [`Evidence::bytes`] comes before it.
    pub bytes_before: u32,
    pub source: Name,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Detail {
    Start {
        model: Name,
        host: Name,
        parent: Option<TextRef>,
    },
    /// Its fields are in [`Evidence::ends`].
    End {
        index: u32,
    },
    Pin {
        is_recovery: bool,
        commit: Option<TextRef>,
    },
    Outcome {
        verdict: Name,
        finality: Finality,
    },
}

/// The fields of a `run_end`.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub number: f64,
    pub usage: Usage,
    pub result: Name,
    pub host: Name,
    pub stage: Name,
    pub awaits_verdict: bool,
    pub was_skipped: bool,
    pub summary: Option<TextRef>,
    pub error: Option<TextRef>,
    pub commit: Option<TextRef>,
    /// The JSON text of a `ts` that is no number. It is empty for one that is missing.
    pub odd_ts: Option<TextRef>,
}

/// What a run says that it used. A number that is not known is NaN.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    pub tokens: f64,
    pub peak_context_tokens: f64,
    pub cost_usd: f64,
    pub unpriced_calls: f64,
}

/// An event of any other type that names a run.
#[derive(Debug)]
pub(super) struct Mention {
    pub run_id: Option<TextRef>,
    pub line: u32,
}

/// What history needs from one chunk of a log.
#[derive(Debug, Default)]
pub struct Evidence {
    /// Every line that is not blank.
    pub(crate) lines: Vec<Mark>,
    /// The length of those lines together.
    pub(super) bytes: u32,
    /// The earliest of their times.
    oldest_ts: Option<f64>,
    pub(super) records: Vec<Record>,
    pub(super) ends: Vec<End>,
    pub(super) mentions: Vec<Mention>,
    pub(super) names: Names,
    pub(super) texts: Texts,
    pub(super) faults: Faults,
    /// Where the lines of other types start whose `ts` is not a time. History does not report those.
    misdated: Vec<usize>,
    /// Room in which to make a key.
    buffer: Vec<u8>,
    weight: usize,
}

/// The head of an event, in today's vocabulary.
struct Heading<'a> {
    kind: EventKind,
    ts: f64,
    source: Field<'a>,
    run: Field<'a>,
}

fn finite_or_nan(field: &Field) -> f64 {
    field.finite().unwrap_or(f64::NAN)
}

impl Evidence {
    /// Reads one chunk.
    pub fn read(chunk: Chunk, policy: Policy) -> Self {
        let mut evidence = Self::default();
        let likely_lines = likely_lines(chunk.bytes);
        evidence.lines.reserve(likely_lines);
        evidence.records.reserve(likely_lines);
        evidence.ends.reserve(likely_lines / 3);
        evidence.texts.reserve(likely_lines * 2, likely_lines * 80);
        let mut scanner = Scanner::picking(KEYS, |key| policy.run_ids || !RECORDER_KEYS.contains(&KEYS[key]));
        scanner.lines(chunk, policy.framing, |line| match line.fields {
            Ok(fields) => evidence.add_line(line.span, &EventFields::new(fields), policy),
            Err(reason) => {
                evidence.faults.push((line.span.start, reason));
                evidence.push_mark(Mark::new(&line.span, f64::NAN));
            }
        });
        evidence.trimmed()
    }

    #[inline(always)]
    fn add_line(&mut self, span: Range<usize>, fields: &EventFields, policy: Policy) {
        let head = fields.head();
        let time = policy.time(*fields.ts);
        if let Some(kind) = EventKind::of(head.kind(policy)) {
            self.check_types(span.start, kind, fields, time);
            let ts = if policy.iso_times { time } else { fields.ts.number().unwrap_or(f64::NAN) };
            let run = if fields.run.is_missing() && head.may_be_old(policy) { fields.old_run } else { fields.run };
            self.add_record(Heading { kind, ts, source: head.source(policy), run: *run }, fields);
        } else {
            if time.is_nan() && !fields.ts.is_nullish() {
                self.misdated.push(span.start);
            }
            if fields.run_id.is_truthy() {
                let run_id = self.texts.add(*fields.run_id);
                self.mentions.push(Mention { run_id, line: self.lines.len() as u32 });
            }
        }
        self.push_mark(Mark::new(&span, time));
    }

    /// Adds a flat event that is in today's vocabulary and comes from no file.
    pub(crate) fn add_parsed(&mut self, kind: EventKind, fields: &EventFields) {
        let ts = fields.ts.number().unwrap_or(f64::NAN);
        self.add_record(Heading { kind, ts, source: *fields.source, run: *fields.run }, fields);
        self.push_mark(Mark::new(&(0..0), f64::NAN));
    }

    /// Reports the values that are there, and cannot be used.
    #[inline(always)]
    fn check_types(&mut self, offset: usize, kind: EventKind, fields: &EventFields, time: f64) {
        if time.is_nan() && !fields.ts.is_nullish() {
            self.faults.push((offset, Reason::NotATime));
        }
        if kind != EventKind::End {
            return;
        }
        for (key, field) in [("tokens", fields.tokens), ("unpricedCalls", fields.unpriced_calls)] {
            match field.finite() {
                None if !field.is_nullish() => self.faults.push((offset, Reason::NotANumber(key))),
                Some(number) if count(number).is_none() => self.faults.push((offset, Reason::NotACount(key))),
                _ => {}
            }
        }
        let is_amount = fields.cost_usd.number().is_some_and(|cost| cost.abs() <= Money::MAX_DOLLARS);
        if !is_amount && !fields.cost_usd.is_nullish() {
            self.faults.push((offset, Reason::NotANumber("costUsd")));
        }
    }

    #[inline(always)]
    fn add_record(&mut self, heading: Heading, fields: &EventFields) {
        let Heading { kind, ts, source, run } = heading;
        let run_id = if fields.run_id.is_truthy() { self.texts.add(*fields.run_id) } else { None };
        let line = self.lines.len() as u32;
        if kind.is_void(ts, source) {
            self.mentions.push(Mention { run_id, line });
            return;
        }
        let detail = match kind {
            EventKind::Start => Detail::Start {
                model: self.names.add_field(*fields.model),
                host: self.names.add_field(*fields.host),
                parent: self.texts.add(*fields.parent_run_id),
            },
            EventKind::End => self.add_end(run, fields),
            EventKind::Pin => Detail::Pin {
                is_recovery: verdict::is_recovery(*fields.summary),
                commit: self.texts.add(*fields.commit),
            },
            EventKind::Done | EventKind::Failed => {
                let verdict = verdict::verdict_of(*fields.result, kind == EventKind::Done);
                Detail::Outcome { finality: Finality::of(verdict.as_deref()), verdict: self.names.add_some(verdict) }
            }
        };
        let key = if kind.is_about_a_merge() {
            Digest::of(&verdict::sha(*fields.commit))
        } else {
            run_key(source, run, &mut self.buffer)
        };
        let source = self.names.add(&source_name(source));
        self.records.push(Record { ts, key, run_id, line, bytes_before: self.bytes, source, detail });
    }

    #[inline(always)]
    fn add_end(&mut self, run: Field, fields: &EventFields) -> Detail {
        let result = fields.end_result();
        let odd_ts = match *fields.ts {
            Field::Number(_) => None,
            Field::Missing => self.texts.add(Field::Text(b"")),
            Field::Nested(json) => self.texts.add(Field::Text(&text::mend_utf8(json))),
            other => self.texts.add(Field::Text(&other.to_json_bytes())),
        };
        self.ends.push(End {
            number: finite_or_nan(&run),
            usage: Usage {
                tokens: finite_or_nan(fields.tokens),
                peak_context_tokens: finite_or_nan(fields.peak_context_tokens),
                cost_usd: finite_or_nan(fields.cost_usd),
                unpriced_calls: finite_or_nan(fields.unpriced_calls),
            },
            awaits_verdict: fields.awaits_verdict(),
            was_skipped: result.as_deref() == Some(b"skipped"),
            result: self.names.add_some(result),
            host: self.names.add_field(*fields.host),
            stage: self.names.add_field(*fields.stage),
            summary: self.texts.add(*fields.summary),
            error: self.texts.add(*fields.error),
            commit: self.texts.add(*fields.commit),
            odd_ts,
        });
        Detail::End { index: self.ends.len() as u32 - 1 }
    }

    #[inline]
    fn push_mark(&mut self, line: Mark) {
        self.bytes += line.bytes;
        self.lines.push(line);
    }

    fn trimmed(mut self) -> Self {
        self.buffer = Vec::new();
        self.oldest_ts = self.lines.iter().map(|line| line.ts).reduce(f64::min);
        self.weight = trim(&mut self.lines) + trim(&mut self.records) + trim(&mut self.ends) + trim(&mut self.mentions);
        self.weight += self.names.weight() + self.texts.trim() + trim(&mut self.faults) + trim(&mut self.misdated);
        self
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Adds its faults to those of the chunks before it.
    pub fn report(&self, skipped: &mut Skipped, place: Place) {
        skipped.push_back(&self.faults, place);
    }

    /// Whether a line may be dated before a time.
    pub(crate) fn may_have_older(&self, time: f64) -> bool {
        self.oldest_ts.is_none_or(|oldest| oldest < time)
    }

    /// The faults that a read of the chunk's events reports.
    pub(super) fn event_faults(&self) -> Faults {
        let is_about_a_figure = |reason| matches!(reason, Reason::NotANumber(_) | Reason::NotACount(_));
        let mut faults: Faults =
            self.faults.iter().copied().filter(|&(_, reason)| !is_about_a_figure(reason)).collect();
        faults.extend(self.misdated.iter().map(|&offset| (offset, Reason::NotATime)));
        faults.sort_by_key(|&(offset, _)| offset);
        faults
    }

    /// The digest of one of its texts.
    #[inline]
    pub(super) fn digest_of(&self, text: Option<TextRef>) -> Option<Digest> {
        self.texts.get(text).string().map(|text| Digest::of(&text))
    }

    /// The depth of a record, given that of the chunk's end.
    #[inline]
    pub(super) fn depth_of(&self, record: &Record, chunk_end: Depth) -> Depth {
        chunk_end + Depth::from(self.bytes - record.bytes_before)
    }
}
