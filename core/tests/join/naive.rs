//! The rules of the join, as plain loops over a whole log. This is slow, and the real join must agree with it.

use serde_json::Value;

/// How far "a little before" goes, in bytes.
const REACH: usize = 64 << 10;

pub struct Event {
    pub fields: Value,
    /// Where its line starts in the log.
    pub offset: usize,
}

impl Event {
    fn text(&self, key: &str) -> Option<&str> {
        self.fields[key].as_str()
    }

    fn is(&self, kind: &str) -> bool {
        self.text("type") == Some(kind)
    }

    fn ts(&self) -> f64 {
        self.fields["ts"].as_f64().unwrap_or(f64::NAN)
    }

    fn shares(&self, key: &str, other: &Self) -> bool {
        self.fields[key] == other.fields[key]
    }

    fn is_recovery(&self) -> bool {
        self.text("summary").is_some_and(|summary| summary.starts_with("recovered leftover work from "))
    }

    fn is_outcome_of(&self, pin: &Self) -> bool {
        (self.is("merge_done") || self.is("merge_failed")) && self.shares("source", pin) && self.shares("commit", pin)
    }

    fn verdict(&self) -> Option<&str> {
        self.text("result").or(self.is("merge_done").then_some("changed")).filter(|verdict| !verdict.is_empty())
    }
}

fn is_final(verdict: &str) -> bool {
    verdict == "changed" || verdict == "rejected"
}

/// What the join adds to a `run_end`.
#[derive(Debug, PartialEq)]
pub struct Row {
    pub result: Option<String>,
    pub model: Option<String>,
    pub duration_ms: Option<f64>,
    pub commit: Option<String>,
}

/// A row for each `run_end`, last in the log first.
pub fn rows(log: &[Event]) -> Vec<Row> {
    let mut claimed = Vec::new();
    let mut rows = Vec::new();
    for end in log.iter().rev().filter(|event| event.is("run_end")) {
        let start = start_of(end, log);
        let is_queued = end.text("result") == Some("queued") && end.fields["heldOnBranch"] != true;
        let claim = is_queued.then(|| by_id(end, start, log).or_else(|| by_time(end, start, log, &mut claimed)));
        let (pin, verdict) = claim.flatten().unzip();
        rows.push(Row {
            result: verdict.flatten().or(end.text("result")).map(String::from),
            model: start.and_then(|start| start.text("model")).map(String::from),
            duration_ms: start.filter(|_| !end.ts().is_nan()).map(|start| (end.ts() - start.ts()).max(0.0)),
            commit: pin.and_then(|pin| pin.text("commit")).or(end.text("commit")).map(String::from),
        });
    }
    rows
}

/// The nearest earlier start with the run's id or, where either lacks one, its source and number.
fn start_of<'a>(end: &Event, log: &'a [Event]) -> Option<&'a Event> {
    let mut earlier = log.iter().rev().filter(|event| event.offset < end.offset);
    let previous_end = earlier.clone().find(|event| event.is("run_end") && event.shares("source", end));
    let pairs = |start: &Event| match (start.text("runId"), end.text("runId")) {
        (Some(start_id), Some(end_id)) => start_id == end_id,
        _ => start.shares("source", end) && start.shares("run", end),
    };
    let start = earlier.find(|event| event.is("run_start") && !event.ts().is_nan() && pairs(event))?;
    // A skipped run seldom has a start, so that search gives up a little before its source's previous end.
    let may_give_up = end.text("runId").is_none() && end.text("result") == Some("skipped");
    let is_too_far = may_give_up && previous_end.is_some_and(|previous| start.offset + REACH < previous.offset);
    (!is_too_far).then_some(start)
}

/// The pin that a run's result is about, and its verdict.
type Claim<'a> = (&'a Event, Option<&'a str>);

fn pins_of<'a>(end: &Event, log: &'a [Event]) -> Vec<&'a Event> {
    log.iter().filter(|event| event.is("merge_queued") && event.shares("source", end)).collect()
}

/// A run with an id takes the pins that have it, since its start. Their outcomes go by the order of the log.
fn by_id<'a>(end: &Event, start: Option<&Event>, log: &'a [Event]) -> Option<Claim<'a>> {
    let id = end.text("runId")?;
    let mut pins = pins_of(end, log);
    pins.retain(|pin| pin.text("runId") == Some(id) && start.is_none_or(|start| pin.offset > start.offset));
    // An end that was written twice leaves a pin too many.
    while pins.get(1).is_some_and(|next| !next.is_recovery()) {
        pins.remove(0);
    }
    let outcome_of = |pin: &Event| {
        let is_for_run = |outcome: &Event| outcome.text("runId").is_none_or(|other| other == id);
        log.iter().rfind(|event| event.is_outcome_of(pin) && is_for_run(event) && event.offset > pin.offset)
    };
    Some(end_of_chain(&pins, outcome_of).unwrap_or((pins.first()?, None)))
}

/// Any other takes its source's latest free pin that is neither after its end nor before its start.
fn by_time<'a>(
    end: &Event,
    start: Option<&Event>,
    log: &'a [Event],
    claimed: &mut Vec<&'a Event>,
) -> Option<Claim<'a>> {
    let pins = pins_of(end, log);
    let is_free = |pin: &Event| claimed.iter().all(|taken| !taken.shares("source", pin) || pin.offset < taken.offset);
    let is_after_end = |pin: &Event| pin.ts() > end.ts();
    let index = pins.iter().rposition(|pin| is_free(pin) && !is_after_end(pin))?;
    let pin = pins[index];
    let has_another_id = end.text("runId").is_some() && pin.text("runId").is_some();
    if has_another_id || start.is_some_and(|start| pin.offset < start.offset) {
        return None;
    }
    claimed.push(pin);

    let outcome_of = |pin: &Event, up_to: f64| {
        let last = log.iter().rfind(|event| event.is_outcome_of(pin) && event.ts() >= pin.ts() && event.ts() <= up_to);
        last.filter(|outcome| outcome.offset + REACH >= pin.offset)
    };
    // A retry's own run shows the failure that made it retry.
    if let [.., failed, _] = pins[..=index]
        && pin.is_recovery()
        && let Some(verdict) = outcome_of(failed, pin.ts()).and_then(Event::verdict)
        && !is_final(verdict)
    {
        return Some((failed, Some(verdict)));
    }
    Some(end_of_chain(&pins[index..], |pin| outcome_of(pin, f64::INFINITY)).unwrap_or((pin, None)))
}

/// Goes from pin to pin for as long as the verdict is not final and a recovery pin comes next.
fn end_of_chain<'a>(pins: &[&'a Event], outcome_of: impl Fn(&Event) -> Option<&'a Event>) -> Option<Claim<'a>> {
    let mut claim = None;
    for (index, &pin) in pins.iter().enumerate() {
        let Some(verdict) = outcome_of(pin)?.verdict() else { break };
        claim = Some((pin, Some(verdict)));
        if is_final(verdict) || !pins.get(index + 1).is_some_and(|next| next.is_recovery()) {
            break;
        }
    }
    claim
}
