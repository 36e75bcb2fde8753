//! Rows from the caller's own events, and the caller's own rows.
//!
//! There may be tens of thousands of those objects, so they arrive in batches, each a flat list of their values.

use super::rows::Joined;
use super::{MergeIndex, QueuedRun, RowSearch, Rows, Shown};
use crate::Text;
use crate::hash::{Digest, DigestMap, Map};
use crate::history::{EventFields, EventKind, Evidence, KEYS, run_key, source_name};
use crate::json::Field;

/// Each type of event that history reads, with the keys that matter in it. Its place in this list is its code.
pub fn event_types() -> [(&'static str, &'static [&'static str]); EventKind::NAMES.len()] {
    EventKind::NAMES.map(|(name, kind)| {
        let keys: &[&str] = match kind {
            EventKind::Start => &["ts", "source", "run", "model"],
            EventKind::End => &[
                "ts",
                "source",
                "run",
                "result",
                "status",
                "summary",
                "error",
                "tokens",
                "costUsd",
                "peakContextTokens",
                "heldOnBranch",
            ],
            EventKind::Pin => &["ts", "source", "commit", "summary"],
            EventKind::Done | EventKind::Failed => &["ts", "source", "commit", "result"],
        };
        (name, keys)
    })
}

/// Visits the events of a batch. Each is its code from [`event_types`], and then the values of its keys.
fn for_each_event(mut values: &[Field], mut visit: impl FnMut(EventKind, &EventFields)) {
    let slot = |key: &&str| KEYS.iter().position(|known| known == key).expect("history reads that key");
    let slots_by_code = event_types().map(|(_, keys)| keys.iter().map(slot).collect::<Vec<_>>());
    while let Some(code) = values.split_off_first().map(|code| code.js_number() as usize)
        && let Some(slots) = slots_by_code.get(code)
    {
        let mut fields = [Field::Missing; KEYS.len()];
        for (&slot, &value) in slots.iter().zip(values.split_off(..slots.len()).unwrap_or_default()) {
            fields[slot] = value;
        }
        let (_, kind) = EventKind::NAMES[code];
        visit(kind, &EventFields::new(&fields));
    }
}

/// Gives a function one of the caller's rows, from the values that are named here.
#[inline]
pub fn with_given_row<T>(values: &[Field; 8], body: impl FnOnce(&Shown) -> T) -> T {
    let &[time, role, run, result, model, duration_ms, usage, detail] = values;
    fn text(field: Field<'_>) -> std::borrow::Cow<'_, [u8]> {
        if field.is_nullish() { Default::default() } else { field.js_string() }
    }
    body(&Shown {
        time: &text(time),
        role: &text(role),
        run,
        result: &text(result),
        model: Some(&text(model)),
        duration_ms: (duration_ms != Field::Null).then(|| duration_ms.js_number()),
        usage: &text(usage),
        detail: &text(detail),
    })
}

/// The events that `runRows` makes rows of.
#[derive(Debug, Default)]
pub struct GivenEvents {
    batches: Vec<Evidence>,
    /// Its `join` argument, if it has one.
    join: Option<JoinEvents>,
    /// If so, each `run_end`.
    ends: Vec<GivenEnd>,
}

#[derive(Debug)]
struct GivenEnd {
    identity: EndIdentity,
    ts: f64,
    source: Text,
    awaits_verdict: bool,
}

impl GivenEvents {
    /// For runs that take their models and verdicts from other events than their own.
    pub fn with_join(join: JoinEvents) -> Self {
        Self { join: Some(join), ..Self::default() }
    }

    /// Adds the next batch.
    pub fn add(&mut self, values: &[Field]) {
        let mut evidence = Evidence::default();
        for_each_event(values, |kind, fields| {
            if self.join.is_none() || !kind.is_about_a_merge() {
                evidence.add_parsed(kind, fields);
            }
            if self.join.is_some() && kind == EventKind::End {
                self.ends.push(GivenEnd {
                    identity: EndIdentity::of(fields),
                    ts: time_of(fields),
                    source: Text::from_wtf8(&source_name(*fields.source)),
                    awaits_verdict: fields.awaits_verdict(),
                });
            }
        });
        self.batches.push(evidence);
    }

    /// The rows that a search finds among them.
    pub fn rows(self, mut search: RowSearch) -> Rows {
        let plan = search.plan_mut().clone();
        for evidence in self.batches.iter().rev() {
            if search.take(evidence).is_break() {
                break;
            }
        }
        let mut rows = search.finish();
        if let Some(mut join) = self.join {
            let ends = self.ends.iter().rev().filter(|end| plan.wants_source(Some(&end.source)));
            rows.joined = ends.take(rows.found.len()).map(|end| join.resolve(end)).collect();
        }
        rows
    }
}

fn time_of(fields: &EventFields) -> f64 {
    fields.ts.number().unwrap_or(f64::NAN)
}

/// What a `run_end` is known by in another list: its `source#run` and its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct EndIdentity {
    key: Digest,
    ts_bits: Option<u64>,
}

impl EndIdentity {
    fn of(fields: &EventFields) -> Self {
        let ts = time_of(fields);
        // Adding zero makes -0 into 0.
        let ts_bits = (!ts.is_nan()).then(|| (ts + 0.0).to_bits());
        Self { key: run_key(*fields.source, *fields.run, &mut Vec::new()), ts_bits }
    }
}

#[derive(Clone, Debug)]
struct JoinStart {
    ts: f64,
    model: Option<Text>,
    /// How many pins of any source come before it.
    pins_before: usize,
}

#[derive(Debug, Default)]
struct JoinSource {
    merges: MergeIndex,
    /// For each of its pins, how many of any source come before it.
    pins_before: Vec<usize>,
    /// The index of its highest pin that is still free, once a run has claimed one.
    top: Option<f64>,
}

/// The `join` argument of `runRows`.
#[derive(Debug, Default)]
pub struct JoinEvents {
    /// A queued run that began before this claims nothing.
    floor: f64,
    /// The last start under each `source#run`.
    starts: DigestMap<JoinStart>,
    start_of_end: Map<EndIdentity, Option<JoinStart>>,
    sources: Map<Text, JoinSource>,
    pins: usize,
}

impl JoinEvents {
    /// No events yet. Without a floor, `floor` is NaN.
    pub fn new(floor: f64) -> Self {
        Self { floor, ..Self::default() }
    }

    /// Adds the next batch.
    pub fn add(&mut self, values: &[Field]) {
        for_each_event(values, |kind, fields| self.add_event(kind, fields));
    }

    fn add_event(&mut self, kind: EventKind, fields: &EventFields) {
        let ts = time_of(fields);
        if kind.is_void(ts, *fields.source) {
            return;
        }
        match kind {
            EventKind::Start => {
                let model = fields.model.name().map(|model| Text::from_wtf8(&model));
                self.starts.insert(EndIdentity::of(fields).key, JoinStart { ts, model, pins_before: self.pins });
            }
            EventKind::End => {
                let identity = EndIdentity::of(fields);
                self.start_of_end.insert(identity, self.starts.get(&identity.key).cloned());
            }
            EventKind::Pin => {
                let pins_before = self.pins;
                self.pins += 1;
                let source = self.source(fields);
                source.merges.add_pin(*fields.ts, *fields.commit, *fields.summary);
                source.pins_before.push(pins_before);
            }
            EventKind::Done | EventKind::Failed => {
                let merges = &mut self.source(fields).merges;
                merges.add_outcome(*fields.ts, *fields.commit, *fields.result, kind == EventKind::Done);
            }
        }
    }

    fn source(&mut self, fields: &EventFields) -> &mut JoinSource {
        self.sources.entry(Text::from_wtf8(&source_name(*fields.source))).or_default()
    }

    /// The model and the verdict of a run. The newest run comes first.
    fn resolve(&mut self, end: &GivenEnd) -> Joined {
        // A run that is not among these events stands at their end.
        let start = match self.start_of_end.get(&end.identity) {
            Some(start) => start.as_ref(),
            None => self.starts.get(&end.identity.key),
        };
        let source = self.sources.get_mut(&end.source).filter(|_| end.awaits_verdict);
        Joined {
            model: start.and_then(|start| start.model.clone()),
            verdict: source.and_then(|source| source.claim(end.ts, start, self.floor)),
        }
    }
}

impl JoinSource {
    /// Lets a queued run claim its pin, and gives its verdict.
    fn claim(&mut self, ended: f64, start: Option<&JoinStart>, floor: f64) -> Option<Text> {
        let started = start.map_or(f64::NAN, |start| start.ts);
        let resolution = self.merges.resolve(QueuedRun { ended, is_held: false, started, floor, top: self.top })?;
        if start.is_some_and(|start| self.pins_before[resolution.claimed] < start.pins_before) {
            return None;
        }
        self.top = Some(resolution.claimed as f64 - 1.0);
        let (_, outcome) = resolution.verdict?;
        self.merges.verdict(outcome).cloned()
    }
}
