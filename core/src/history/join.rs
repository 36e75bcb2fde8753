//! Pairing each run's end with its start and its merge, from records that come newest first.

use std::num::NonZeroU64;

use super::claims::{Claims, Lane, MergeLog, OutcomePlace, PinPlace};
use super::evidence::{Detail, End, Evidence, Record, has_role};
use super::runs::{Depth, Details, Run, Runs, Start};
use super::starts::Starts;
use super::texts::TextRef;
use super::{Class, Plan};
use crate::event::{OlderStretch, Policy};
use crate::hash::Digest;
use crate::names::{Key, Name};
use crate::verdict::{Outcome, Pin};

/// How much more of the log could change the runs resolved so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Need {
    /// Everything to this depth.
    pub depth: Depth,
    /// And everything up to a convincing stretch of lines that are older than this.
    pub time: f64,
}

impl Need {
    pub const NOTHING: Self = Self { depth: 0, time: f64::INFINITY };
    pub const EVERYTHING: Self = Self { depth: Depth::MAX, time: f64::INFINITY };

    /// A search that may end a little before an event. tumwater measures that by time. The general rules measure it by
    /// position and never look further, so that no row depends on how much else was read.
    pub fn a_little_before(&mut self, ts: f64, depth: Depth, rules: Policy) {
        match rules.run_ids {
            true => self.depth = self.depth.max(depth + OlderStretch::CONVINCING_BYTES),
            false if ts.is_nan() => *self = Self::EVERYTHING,
            false => self.time = self.time.min(ts),
        }
    }
}

pub(super) fn is_within_reach(depth: Depth, of: Depth) -> bool {
    depth <= of + OlderStretch::CONVINCING_BYTES
}

#[derive(Clone, Copy, Debug)]
struct Source {
    wanted: bool,
    lane: Lane,
    /// Its earliest run so far, if that is kept.
    earliest_run: Option<u32>,
}

/// A run that awaits a verdict, with what it shows while it has none.
#[derive(Debug)]
struct Queued {
    run: u32,
    id: Option<Key>,
    result: Name,
    commit: Option<TextRef>,
}

/// A chunk's evidence, with the numbers that its names have in a [`Join`].
pub(super) struct Met<'a> {
    evidence: &'a Evidence,
    names: Vec<Name>,
}

#[derive(Debug, Default)]
pub(super) struct Join {
    pub runs: Runs,
    /// How many of the runs are in the window.
    pub listed: usize,
    /// By the index of a name.
    sources: Vec<Source>,
    starts: Starts,
    queued: Vec<Queued>,
    merges: MergeLog,
}

impl Join {
    /// Learns the names of a chunk.
    pub fn meet<'a>(&mut self, evidence: &'a Evidence, plan: &Plan) -> Met<'a> {
        let names = self.runs.names.adopt(&evidence.names);
        for (name, text) in names.iter().zip(evidence.names.iter()) {
            if name.index() == self.sources.len() {
                let wanted = has_role(plan.roles.as_deref(), text);
                self.sources.push(Source { wanted, lane: Lane::default(), earliest_run: None });
                self.runs.classes.push(Class::of(text.map(|text| &**text)));
            }
        }
        Met { evidence, names }
    }

    /// Makes room for about as many runs as this many bytes of a log hold, which spares the copies of growing.
    pub fn expect(&mut self, bytes: u64, plan: &Plan) {
        let runs = (bytes / 1000).min(100_000) as usize;
        // glibc keeps freed memory only up to twice the largest allocation. Without the factor, which is never touched,
        // a repeated query spends a quarter of its time on page faults.
        self.runs.all.reserve(4 * runs);
        self.runs.details.reserve(if plan.texts { runs } else { 0 });
        self.runs.texts.reserve(if plan.texts { runs * 80 } else { 0 });
        self.queued.reserve(runs / 2);
        self.merges.reserve(runs / 2);
    }

    /// How many records a call to `resolve` goes through.
    pub fn size(&self) -> usize {
        self.runs.all.len() + self.merges.len()
    }

    /// Takes the record before those taken so far.
    #[inline(always)]
    pub fn take(&mut self, record: &Record, depth: Depth, met: &Met, plan: &Plan) {
        let Met { evidence, names } = met;
        let source = names[record.source.index()];
        let id = record.run_id.and_then(|id| evidence.id(id));
        match record.detail {
            Detail::Start { model } => {
                let start = (record.ts.ms(), depth, names[model.index()]);
                self.starts.offer(record.key, id, start, &mut self.runs.all, plan.rules);
            }
            _ if !self.sources[source.index()].wanted => {}
            Detail::End { index } => self.take_end(record, &evidence.ends[index as usize], id, depth, met, plan),
            Detail::Pin { recovery, commit } => {
                let (ts, run) = (self.runs.stamps.adopt(&evidence.stamps, record.ts), self.merges.run_key(source, id));
                let shown = commit.filter(|_| plan.texts).and_then(|text| self.runs.texts.adopt(&evidence.texts, text));
                let pin = Pin { ts, commit: self.merges.key(source, record.key), recovery };
                let lane = self.merges.assign(&mut self.sources[source.index()].lane);
                self.merges.add_pin(pin, PinPlace { depth, lane, run, commit: shown });
            }
            Detail::Outcome { verdict, finality } => {
                let (ts, run) = (self.runs.stamps.adopt(&evidence.stamps, record.ts), self.merges.run_key(source, id));
                let outcome = Outcome { ts, commit: self.merges.key(source, record.key), finality };
                self.merges.add_outcome(outcome, OutcomePlace { depth, run, verdict: names[verdict.index()] });
            }
        }
    }

    #[inline(always)]
    fn take_end(&mut self, record: &Record, end: &End, id: Option<Digest>, depth: Depth, met: &Met, plan: &Plan) {
        let (runs, Met { evidence, names }) = (&mut self.runs, met);
        let (source, result, ended) = (names[record.source.index()], names[end.result.index()], record.ts.ms());
        let earliest_run = &mut self.sources[source.index()].earliest_run;
        if let Some(later) = earliest_run.take()
            && let Start::Sought { previous, .. } = &mut runs.all[later as usize].start
        {
            *previous = NonZeroU64::new(depth).map(|depth| (ended, depth));
        }
        let listed = plan.window.contains(ended);
        let claims = end.awaits_verdict && plan.claims_outside_window(ended);
        if !listed && !claims {
            return;
        }
        let (run, mut commit) = (runs.all.len() as u32, None);
        *earliest_run = Some(run);
        self.listed += usize::from(listed);
        self.starts.seek(record.key, id, run);
        if plan.texts {
            let mut keep = |text: Option<_>| runs.texts.adopt(&evidence.texts, text.filter(|_| listed)?);
            let (id, summary, error) = (keep(record.run_id), keep(end.summary), keep(end.error));
            commit = keep(end.commit);
            runs.details.push(Details { number: end.run, id, summary, error, commit });
        }
        // Skipped runs never log a start, so a long search for one would be in vain. Any other may have begun long
        // ago, where runs can overlap.
        let may_be_absent = !plan.rules.run_ids || (id.is_none() && end.was_skipped);
        let (ts, start) =
            (runs.stamps.adopt(&evidence.stamps, record.ts), Start::Sought { previous: None, may_be_absent });
        runs.all.push(Run { ts, tokens: end.tokens, cost_usd: end.cost_usd, source, result, start });
        if end.awaits_verdict {
            self.queued.push(Queued { run, id: self.merges.run_key(source, id), result, commit });
        }
    }

    /// Gives the runs their verdicts, newest first, and each that is in the window to `keep` while that wants more.
    #[inline]
    pub fn resolve(&mut self, plan: &Plan, mut keep: impl FnMut(&Runs, u32) -> bool) -> Need {
        let (mut claims, runs) = (Claims::new(&self.merges, plan.rules), &mut self.runs);
        let mut queued = self.queued.iter().peekable();
        for index in 0..runs.all.len() {
            let run = &mut runs.all[index];
            match run.start {
                Start::Found { .. } => {}
                Start::Sought { previous: Some((ts, depth)), may_be_absent: true } => {
                    claims.need.a_little_before(ts, depth.get(), plan.rules)
                }
                Start::Sought { .. } => claims.need = Need::EVERYTHING,
            }
            if let Some(queued) = queued.next_if(|queued| queued.run as usize == index) {
                let lane = self.sources[run.source.index()].lane;
                let (commit, verdict) = claims.claim(run, lane, queued.id, &runs.stamps).unwrap_or_default();
                run.result = verdict.unwrap_or(queued.result);
                if let Some(details) = runs.details.get_mut(index) {
                    details.commit = commit.or(queued.commit);
                }
            }
            if plan.window.contains(run.ts.ms()) && !keep(runs, index as u32) {
                break;
            }
        }
        claims.need
    }
}
