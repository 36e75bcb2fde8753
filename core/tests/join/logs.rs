//! Seeded logs with all that goes wrong in real ones: lost and repeated lines, reused numbers and a wandering clock.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

/// 2026-10-24T00:00Z, the day before Europe's clocks go back.
pub const START: i64 = 1_792_800_000_000;

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u32) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(8)))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// Which events have a `runId`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ids {
    None,
    Some,
    All,
}

/// The id of a run. Some are short, and the others share a long start.
pub fn run_id(run: usize) -> String {
    if run.is_multiple_of(3) { format!("r{run}") } else { format!("a-rather-long-id-{run}") }
}

/// The events of one run, in order, without their times.
fn story(run: usize, dice: &mut Dice) -> Vec<Value> {
    let source = dice.pick(&["qa", "plan"]);
    let number = if dice.one_in(5) { dice.below(4) } else { run };
    let mut commit = format!("c{}", if dice.one_in(4) { dice.below(3) } else { 10 + run });
    let result = dice.pick(&["queued", "queued", "queued", "skipped", "ok", "error", "refused", "user_aborted"]);
    let mut events = Vec::new();
    if result != "skipped" || dice.one_in(3) {
        let mut start = json!({ "type": "run_start", "run": number, "model": dice.pick(&["big", "small"]) });
        start["host"] = dice.pick(&[json!("here"), json!("there"), Value::Null]);
        start["parentRunId"] = run_id(dice.below(4)).into();
        events.push(start);
    }
    events.push(json!({ "type": "run_stage", "stage": "edit" }));
    if result == "queued" {
        events.push(json!({ "type": "merge_queued", "commit": commit }));
    }
    events.push(json!({
        "type": "run_end",
        "run": number,
        "result": result,
        "heldOnBranch": dice.one_in(15),
        "stage": dice.pick(&["edit", "test"]),
        "summary": dice.pick(&["Fix the parser", "Add a test"]),
        "tokens": dice.below(1000),
        "costUsd": dice.below(1000) as f64 / 700.0,
        "unpricedCalls": dice.below(2),
    }));
    while result == "queued" && !dice.one_in(6) {
        let verdict = dice.pick(&[json!("conflict"), json!("conflict"), json!("rejected"), json!(""), Value::Null]);
        let kind = if verdict.is_null() { "merge_done" } else { "merge_failed" };
        events.push(json!({ "type": kind, "commit": commit, "result": verdict }));
        if dice.one_in(2) {
            break;
        }
        if dice.one_in(2) {
            commit.push('f');
        }
        events.push(json!({ "type": "merge_queued", "commit": commit, "summary": "recovered leftover work from qa" }));
    }
    let id = run_id(if dice.one_in(12) { dice.below(4) } else { run });
    for event in &mut events {
        event["source"] = source.into();
        event["runId"] = id.clone().into();
    }
    events
}

/// The events of some runs that overlap. Each comes up to `step_ms` after the one before.
pub fn events(dice: &mut Dice, runs: usize, ids: Ids, step_ms: usize) -> Vec<Value> {
    let mut stories: Vec<_> = (0..runs).map(|run| story(run, dice).into_iter()).collect();
    let mut now = START;
    let mut log = Vec::new();
    while !stories.is_empty() {
        let story = dice.below(stories.len().min(3));
        let Some(mut event) = stories[story].next() else {
            drop(stories.remove(story));
            continue;
        };
        now += if dice.one_in(25) { -5 * step_ms as i64 } else { (dice.below(4) * step_ms / 3) as i64 };
        if !dice.one_in(30) {
            event["ts"] = now.into();
        }
        if ids == Ids::None || (ids == Ids::Some && dice.one_in(3)) {
            event.as_object_mut().unwrap().remove("runId");
        }
        let copies = dice.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 2]);
        log.extend(std::iter::repeat_n(event, copies));
    }
    log
}
