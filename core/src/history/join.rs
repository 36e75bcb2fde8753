//! Pairing each run's end with its start and its merge, from records that come newest first.
//!
//! `core/tests/join/naive.rs` has the same rules as plain loops over a whole log. Read that first.

use super::claims::{Claims, MergeLog, OutcomeDetails, PinDetails};
use super::evidence::{Detail, End, Evidence, Record};
use super::reach::{Depth, Need};
use super::runs::{Details, Run, Runs, Spot, Start};
use super::starts::AwaitingStart;
use super::texts::TextRef;
use super::{Keep, Plan};
use crate::hash::Digest;
use crate::names::Name;
use crate::verdict::{Outcome, Pin};

/// A chunk's evidence, with the numbers that its names have in a [`Join`].
pub(super) struct Adopted<'a> {
    evidence: &'a Evidence,
    names: Vec<Name>,
}

impl Adopted<'_> {
    fn name(&self, in_chunk: Name) -> Name {
        self.names[in_chunk.index()]
    }
}

#[derive(Clone, Copy, Debug)]
struct Source {
    is_wanted: bool,
    /// The run of its earliest end so far, if that is kept.
    earliest_run: Option<u32>,
}

/// A run that awaits a verdict, with what it shows while it has none.
#[derive(Debug)]
struct Queued {
    run: u32,
    /// The number of its id, from [`MergeLog::number`].
    id: Option<u32>,
    result: Name,
    commit: Option<TextRef>,
}

#[derive(Debug, Default)]
pub(super) struct Join {
    pub runs: Runs,
    /// How many of the runs are listed.
    pub listed: usize,
    /// By the index of a name.
    sources: Vec<Source>,
    awaiting_start: AwaitingStart,
    queued: Vec<Queued>,
    merges: MergeLog,
}

impl Join {
    /// Makes room for this many runs, so that a short query does not spend its time on growing vectors.
    pub fn reserve(&mut self, runs: usize, plan: &Plan) {
        const TEXTS_OF_A_RUN: usize = 4;
        const TEXT_BYTES_OF_A_RUN: usize = 128;
        self.runs.all.reserve(runs);
        if plan.keep >= Keep::Identity {
            self.runs.details.reserve(runs);
            self.runs.texts.reserve(TEXTS_OF_A_RUN * runs, TEXT_BYTES_OF_A_RUN * runs);
        }
    }

    /// Learns the names of a chunk.
    pub fn adopt<'a>(&mut self, evidence: &'a Evidence, plan: &Plan) -> Adopted<'a> {
        let names = self.runs.names.adopt(&evidence.names);
        for name in self.runs.names.iter_from(self.sources.len()) {
            let is_wanted = plan.wants_source(name.map(|name| &**name));
            self.sources.push(Source { is_wanted, earliest_run: None });
        }
        Adopted { evidence, names }
    }

    /// How many records a call to `resolve` goes through.
    pub fn size(&self) -> usize {
        self.runs.all.len() + self.merges.len()
    }

    /// Takes the record before those taken so far.
    #[inline(always)]
    pub fn take(&mut self, record: &Record, depth: Depth, chunk: &Adopted, plan: &Plan) {
        let source = chunk.name(record.source);
        let id = chunk.evidence.digest_of(record.run_id);
        let spot = Spot { ts: record.ts, depth };
        match record.detail {
            // A start with an id can pair with another source's end.
            Detail::Start { model, host, .. } => self.awaiting_start.pair(record.key, id, |run| {
                let run = &mut self.runs.all[run as usize];
                give_start(run, spot, chunk.name(model), chunk.name(host), plan);
            }),
            _ if !self.sources[source.index()].is_wanted => {}
            Detail::End { index } => self.take_end(record, &chunk.evidence.ends[index as usize], id, spot, chunk, plan),
            Detail::Pin { is_recovery, commit } => {
                let pin = Pin { ts: record.ts, commit: self.merges.number(source, record.key), is_recovery };
                let run = id.map(|id| self.merges.number(source, id));
                let commit = commit.filter(|_| plan.keep >= Keep::Identity);
                let commit = self.runs.texts.adopt(&chunk.evidence.texts, commit);
                self.merges.add_pin(pin, PinDetails { depth, source, run, commit });
            }
            Detail::Outcome { verdict, finality } => {
                let outcome = Outcome { ts: record.ts, commit: self.merges.number(source, record.key), finality };
                let run = id.map(|id| self.merges.number(source, id));
                self.merges.add_outcome(outcome, OutcomeDetails { depth, run, verdict: chunk.name(verdict) });
            }
        }
    }

    #[inline(always)]
    fn take_end(&mut self, record: &Record, end: &End, id: Option<Digest>, spot: Spot, chunk: &Adopted, plan: &Plan) {
        let source = chunk.name(record.source);
        if let Some(next_run) = self.sources[source.index()].earliest_run.take()
            && let start @ Start::Optional = &mut self.runs.all[next_run as usize].start
        {
            *start = Start::OptionalUntil(spot);
        }

        let is_listed = plan.window.contains(spot.ts) && (plan.run_id.is_none() || plan.run_id == id);
        let claims_a_pin = end.awaits_verdict && plan.remembers(spot.ts);
        if !is_listed && !claims_a_pin {
            return;
        }
        let run = self.runs.all.len() as u32;
        self.sources[source.index()].earliest_run = Some(run);
        self.listed += usize::from(is_listed);
        self.awaiting_start.add(record.key, id, run);

        let may_lack_start = plan.policy.starts_are_optional || (id.is_none() && end.was_skipped);
        let result = chunk.name(end.result);
        self.runs.all.push(Run {
            ts: spot.ts,
            usage: end.usage,
            source,
            model: Name::NONE,
            host: chunk.name(end.host),
            stage: chunk.name(end.stage),
            result,
            is_listed,
            start: if may_lack_start { Start::Optional } else { Start::Sought },
        });
        if plan.keep >= Keep::Identity {
            let mut keep = |text: Option<TextRef>, level: Keep| {
                let text = text.filter(|_| is_listed && plan.keep >= level);
                self.runs.texts.adopt(&chunk.evidence.texts, text)
            };
            let details = Details {
                depth: spot.depth,
                number: end.number,
                id: keep(record.run_id, Keep::Identity),
                odd_ts: keep(end.odd_ts, Keep::Everything),
                summary: keep(end.summary, Keep::Everything),
                error: keep(end.error, Keep::Everything),
                commit: keep(end.commit, Keep::Identity),
                merge: None,
            };
            self.runs.details.push(details);
        }
        if end.awaits_verdict {
            let id = id.map(|id| self.merges.number(source, id));
            let commit = self.runs.details.last().and_then(|details| details.commit);
            self.queued.push(Queued { run, id, result, commit });
        }
    }

    /// Gives the runs their verdicts, newest first, and each that is listed to `keep` for as long as that wants more.
    /// It says how far back a line could still change one of those.
    pub fn resolve(&mut self, plan: &Plan, mut keep: impl FnMut(&Runs, u32) -> bool) -> Need {
        let runs = &mut self.runs;
        let mut claims = Claims::new(&self.merges, plan, self.sources.len());
        let mut queued = self.queued.iter().peekable();
        // A run that is older than every listed one cannot change them.
        let last_listed = runs.all.iter().rposition(|run| run.is_listed);
        for index in 0..last_listed.map_or(0, |last| last + 1) {
            let run = &mut runs.all[index];
            match run.start {
                Start::Found(_) => {}
                Start::OptionalUntil(previous_end) if plan.horizon.own_events > 0 => {
                    claims.need.extend_past(previous_end.ts, previous_end.depth, plan.policy.reach);
                }
                _ => claims.need.extend_to(plan.horizon.own_events),
            }
            if let Some(queued) = queued.next_if(|queued| queued.run as usize == index) {
                let claim = claims.claim(run, queued.id);
                run.result = claim.as_ref().and_then(|claim| claim.verdict).unwrap_or(queued.result);
                if let Some(details) = runs.details.get_mut(index) {
                    details.commit = claim.as_ref().and_then(|claim| claim.commit).or(queued.commit);
                    details.merge = claim.and_then(|claim| claim.merge);
                }
            }
            if run.is_listed && !keep(runs, index as u32) {
                break;
            }
        }
        claims.need
    }
}

/// Gives a run a start that pairs with it, unless it has a nearer one or has given up.
fn give_start(run: &mut Run, start: Spot, model: Name, host: Name, plan: &Plan) {
    match run.start {
        Start::Found(_) => return,
        Start::OptionalUntil(previous_end) if !plan.policy.reach.admits(start.depth, previous_end.depth) => return,
        _ => {}
    }
    run.start = Start::Found(start);
    run.model = model;
    // Another machine may have logged the end of a run whose owner died.
    if host != Name::NONE {
        run.host = host;
    }
}
