//! What the log says of each run, and the choice of those that go.

use super::plan::{Plan, RunNumber};
use super::{LateCalls, RUN_NUMBER_EVENT};
use crate::Text;
use crate::event::{Head, Policy};
use crate::hash::{Digest, DigestMap, DigestSet, Map};
use crate::json::{Chunk, Field, Place, Scanner};
use crate::recorder::EVICTED_EVENT;
use crate::scan::{BlockOf, BlockReader, Flow, Reducer, Route};
use crate::spend::{Pricing, Replays};

/// Takes a whole log, and then decides which of its runs go.
#[doc(hidden)]
#[derive(Debug)]
pub struct Survey {
    before: f64,
    runs: DigestMap<Run>,
    /// For each role, the highest run number on the lines that have no `runId`.
    numbers_without_id: Map<Text, u64>,
}

#[derive(Debug, Default)]
struct Run {
    parent: Option<Digest>,
    number: Option<(Text, u64)>,
    has_start: bool,
    has_budget: bool,
    /// The time of its latest end. One with no time counts as later than any.
    ended_at: Option<f64>,
    /// The same for its latest verdict.
    judged_at: Option<f64>,
}

impl Run {
    /// A verdict with neither start nor end is what an interrupted prune leaves of a run.
    fn ended_at(&self) -> Option<f64> {
        self.ended_at.or(self.judged_at.filter(|_| !self.has_start))
    }
}

/// One event that matters to a survey.
#[derive(Debug)]
pub struct SurveyedEvent {
    step: Step,
    run: Option<Digest>,
    ts: f64,
    /// The role and the run's number.
    number: Option<(Text, u64)>,
}

#[derive(Debug)]
enum Step {
    Start { parent: Option<Digest>, has_budget: bool },
    End,
    Eviction { parent: Option<Digest> },
    Verdict,
    RunNumber,
}

/// Finds the [`SurveyedEvent`]s in a block.
#[derive(Debug)]
pub struct SurveyReader;

impl BlockReader for SurveyReader {
    type Block = Vec<SurveyedEvent>;

    fn read(&self, chunk: Chunk) -> Self::Block {
        const KEYS: [&str; 10] =
            ["ts", "type", "source", "loop", "event", "id", "run", "runId", "parentRunId", "budgetUsd"];
        let policy = Policy::GENERAL;
        let mut events = Vec::new();
        Scanner::new(KEYS).lines(chunk, policy.framing, |line| {
            let Ok([ts, kind, source, old_source, event, id, number, run_id, parent, budget]) = line.fields else {
                return;
            };
            let head = Head { kind, source, old_source, event, id };
            let step = match head.kind(policy).string().as_deref() {
                Some(b"run_start") => Step::Start { parent: digest_of(*parent), has_budget: !budget.is_nullish() },
                Some(b"run_end") => Step::End,
                Some(b"merge_done" | b"merge_failed") => Step::Verdict,
                Some(kind) if kind == EVICTED_EVENT.as_bytes() => Step::Eviction { parent: digest_of(*parent) },
                Some(kind) if kind == RUN_NUMBER_EVENT.as_bytes() => Step::RunNumber,
                _ => return,
            };
            let role = head.source(policy).string().map(|role| Text::from_wtf8(&role));
            let ts = policy.time(*ts);
            events.push(SurveyedEvent {
                step,
                run: digest_of(*run_id),
                ts: if ts.is_nan() { f64::INFINITY } else { ts },
                number: role.zip(number.finite().map(|number| number as u64)),
            });
        });
        events
    }
}

/// What stands for a run's id, if the field is one.
pub(super) fn digest_of(id: Field) -> Option<Digest> {
    id.name().map(|id| Digest::of(&id))
}

impl Reducer for Survey {
    type Reader = SurveyReader;

    fn reader(&self) -> SurveyReader {
        SurveyReader
    }

    fn route(&self) -> Route {
        Route::Backwards
    }

    fn reduce(&mut self, block: BlockOf<Self>, _: Place) -> Flow {
        for event in block.iter() {
            self.note(event);
        }
        Flow::Continue(())
    }
}

impl Survey {
    pub(super) fn new(before: f64) -> Self {
        Self { before, runs: DigestMap::default(), numbers_without_id: Map::default() }
    }

    fn note(&mut self, event: &SurveyedEvent) {
        let Some(id) = event.run else {
            if let Some((role, number)) = &event.number {
                raise(&mut self.numbers_without_id, role, *number);
            }
            return;
        };
        let run = self.runs.entry(id).or_default();
        let latest = |known: Option<f64>| Some(known.map_or(event.ts, |known| known.max(event.ts)));
        match event.step {
            Step::Start { parent, has_budget } => {
                run.has_start = true;
                run.parent = parent;
                run.has_budget = has_budget;
            }
            Step::End => run.ended_at = latest(run.ended_at),
            Step::Eviction { parent } => {
                run.parent = parent;
                run.ended_at = latest(run.ended_at);
            }
            Step::Verdict => run.judged_at = latest(run.judged_at),
            Step::RunNumber => {}
        }
        if run.number.is_none() {
            run.number.clone_from(&event.number);
        }
    }

    /// The searches of the ledger that [`Survey::plan`] needs, once the log has been taken.
    pub fn ledger_searches(&self, pricing: &Pricing) -> (LateCalls, Replays) {
        let old = self.select(|_, run| self.is_old(run));
        (LateCalls::new(old.clone(), self.before), Replays::of(old, pricing))
    }

    /// Decides, given the runs that the index has as running and those whose merge is pending. Both must have been
    /// looked up after the log was read.
    pub fn plan(self, running: &[Text], pending: &[Text], late_calls: &LateCalls, replays: &Replays) -> Plan {
        let running = DigestSet::from_iter(running.iter().map(|id| Digest::of(id)));
        let pending = DigestSet::from_iter(pending.iter().map(|id| Digest::of(id)));
        let is_running = |id: &Digest, run: &Run| run.ended_at().is_none() || running.contains(id);
        let is_recent = |id: &Digest, run: &Run| !self.is_old(run) || late_calls.has_one_of(id);

        let mut budgets_in_use = self.with_ancestors(self.select(is_running));
        budgets_in_use.retain(|id| self.runs[id].has_budget);
        let mut staying = self.with_descendants(budgets_in_use);
        staying.extend(self.select(|id, run| is_running(id, run) || is_recent(id, run) || pending.contains(id)));
        // A link may have replayed a call, and an original may need links, so repeat until nothing is added.
        loop {
            let count = staying.len();
            staying = self.with_links(with_originals(staying, replays));
            if staying.len() == count {
                break;
            }
        }

        let spared = staying.iter().filter(|id| self.is_old(&self.runs[*id])).count() as u64;
        let going = self.select(|id, _| !staying.contains(id));
        let highest_numbers = self.highest_numbers(&going);
        Plan { going, highest_numbers, spared, before: self.before }
    }

    fn is_old(&self, run: &Run) -> bool {
        run.ended_at().is_some_and(|time| time < self.before)
    }

    /// These runs, and those that have both an ancestor and a descendant among them.
    fn with_links(&self, ids: DigestSet) -> DigestSet {
        let above = self.with_ancestors(ids.clone());
        let mut below = self.with_descendants(ids);
        below.retain(|id| above.contains(id));
        below
    }

    fn select(&self, is_wanted: impl Fn(&Digest, &Run) -> bool) -> DigestSet {
        self.runs.iter().filter(|(id, run)| is_wanted(id, run)).map(|(&id, _)| id).collect()
    }

    fn parent_of(&self, id: &Digest) -> Option<Digest> {
        self.runs[id].parent.filter(|parent| self.runs.contains_key(parent))
    }

    fn with_ancestors(&self, ids: DigestSet) -> DigestSet {
        closure(ids, |id| self.parent_of(id))
    }

    fn with_descendants(&self, ids: DigestSet) -> DigestSet {
        let mut children = DigestMap::<Vec<Digest>>::default();
        for id in self.runs.keys() {
            if let Some(parent) = self.parent_of(id) {
                children.entry(parent).or_default().push(*id);
            }
        }
        closure(ids, |id| children.remove(id).unwrap_or_default())
    }

    /// For each role, its highest number, and the run that has it if no line with that number stays.
    fn highest_numbers(&self, going: &DigestSet) -> Map<Text, RunNumber> {
        let mut staying = self.numbers_without_id.clone();
        let numbered = || self.runs.iter().filter_map(|(id, run)| Some((id, run.number.as_ref()?)));
        for (_, (role, number)) in numbered().filter(|(id, _)| !going.contains(*id)) {
            raise(&mut staying, role, *number);
        }
        let mut highest: Map<Text, RunNumber> =
            staying.into_iter().map(|(role, number)| (role, RunNumber { number, goes_with: None })).collect();
        for (id, (role, number)) in numbered().filter(|(id, _)| going.contains(*id)) {
            if highest.get(role).is_none_or(|known| known.number < *number) {
                highest.insert(role.clone(), RunNumber { number: *number, goes_with: Some(*id) });
            }
        }
        highest
    }
}

/// These runs, and those whose calls have been replayed by one of them or by any that is not old.
fn with_originals(mut ids: DigestSet, replays: &Replays) -> DigestSet {
    let mut originals = DigestMap::<Vec<Digest>>::default();
    for replay in replays.found() {
        match replay.by {
            Some(by) => originals.entry(by).or_default().push(replay.of),
            None => {
                ids.insert(replay.of);
            }
        }
    }
    closure(ids, |id| originals.remove(id).unwrap_or_default())
}

/// These runs, and all that can be reached from them by steps of `next`.
fn closure<Next: IntoIterator<Item = Digest>>(mut ids: DigestSet, mut next: impl FnMut(&Digest) -> Next) -> DigestSet {
    let mut unvisited: Vec<Digest> = ids.iter().copied().collect();
    while let Some(id) = unvisited.pop() {
        for reached in next(&id) {
            if ids.insert(reached) {
                unvisited.push(reached);
            }
        }
    }
    ids
}

fn raise(highest: &mut Map<Text, u64>, role: &Text, number: u64) {
    let known = highest.entry(role.clone()).or_default();
    *known = number.max(*known);
}
