//! A ledger's side index gives exactly the answers of a scan, however its records grew.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use runcore::json::from_slice;
use runcore_host::spend::{Options, Query};
use runcore_host::{Context, LEDGER_FILE, LOG_FILE, Ledger, ToJson};
use serde_json::{Value, json};

/// 1972-01-06T23:00Z. Monrovia's days started at 00:44:30 UTC until the next morning.
const START: i64 = 63_586_800_000;
const QUARTER: i64 = 900_000;

struct Dice(TestRng);

impl Dice {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn below(&mut self, limit: i64) -> i64 {
        self.0.random_range(0..limit)
    }

    /// One of the items of a JSON array.
    fn pick(&mut self, choices: Value) -> Value {
        let choices = choices.as_array().unwrap();
        choices[self.below(choices.len() as i64) as usize].clone()
    }

    fn rarely(&mut self, rare: Value, usual: Value) -> Value {
        if self.below(12) == 0 { self.pick(rare) } else { usual }
    }

    fn run(&mut self) -> Value {
        format!("run-{}", self.below(12)).into()
    }

    /// Near the start or some spans away, and often just on the edge of a quarter.
    fn time(&mut self) -> i64 {
        let quarters = if self.below(2) == 0 { self.below(12) - 96 * self.below(2) } else { self.below(5000) };
        START + quarters * QUARTER + if self.below(3) == 0 { self.below(3) - 1 } else { self.below(QUARTER) }
    }

    fn row(&mut self, has_statuses: bool) -> String {
        let time = self.time().into();
        let run = self.run();
        let path = json!([self.run(), run]);
        let tokens = json!({ "input": self.below(3), "cacheRead": self.below(2) });
        let key = format!("key-{}", self.below(40));
        let amount = self.below(1_000_000) as f64 / 7e5;
        let statuses = if has_statuses { json!([null, "error", "complete"]) } else { json!([null]) };
        let row = json!({
            "ts": self.rarely(json!([null, "never", -0.5, -90_000_000]), time),
            "model": self.pick(json!(["linear", "linear", "thirds", "unlisted", null])),
            "role": self.pick(json!(["qa", "plan", null])),
            "stage": self.pick(json!(["edit", null])),
            "waveId": self.pick(json!(["w1", "w2"])),
            "status": self.pick(statuses),
            "tokens": self.rarely(json!([null, { "input": -1 }, { "words": 3 }]), tokens),
            "usage": { "input_tokens": 5, "output_tokens": 1 },
            "cost": { "amount": self.pick(json!([amount, amount, null])) },
            "key": self.pick(json!([key, key, "key-0", null])),
            "runPath": self.rarely(json!([path]), Value::Null),
            "runId": self.rarely(json!([null]), run),
            "padding": self.rarely(json!(["x".repeat(9000)]), Value::Null),
        });
        match self.below(30) {
            0 => "{\"torn\n".into(),
            1 => format!(" {row}\0\0{row}\r\n"),
            _ => format!("{row}\n"),
        }
    }

    fn event(&mut self) -> String {
        let event = json!({
            "type": self.pick(json!(["run_start", "run_end", "run_end"])),
            "runId": self.run(),
            "parentRunId": self.run(),
            "result": self.pick(json!(["error", "no_change"])),
        });
        format!("{event}\n")
    }

    fn query(&mut self) -> Query {
        let [since, until] = [self.time(), self.time()];
        let [run, other] = [self.run(), self.run()];
        let by = json!(["model", "day", "day", "month", "wave", "run", ["role", "stage"], ["day", "model"]]);
        let by_field = self.pick(json!([{ "failed": true }, { "model": "l" }, { "role": "qa" }]));
        let by_run = self.pick(json!([{ "run": run }, { "runs": [run, other] }]));
        let query = json!({
            "by": self.pick(by),
            "since": self.pick(json!([null, null, since.min(until), 0])),
            "until": self.pick(json!([null, null, until])),
            "timeZone": self.pick(json!(["UTC", "Asia/Kathmandu", "Africa/Monrovia"])),
            "where": self.pick(json!([{}, {}, by_field, by_run])),
        });
        from_slice("query", query.to_string().as_bytes()).unwrap()
    }
}

fn append(file: &Path, text: &str) {
    OpenOptions::new().create(true).append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn the_index_answers_as_a_scan_does() {
    let seeds = std::env::var("RUNCORE_SEEDS").map_or(12, |seeds| seeds.parse().unwrap_or(u8::MAX));
    for seed in 0..seeds {
        let mut dice = Dice::new(seed);
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        let prices = json!([{}, {}, { "linear": { "input": 3e-6 } }, { "thirds": { "input": 1e-6 / 3.0 } }]);
        let options: Options = serde_json::from_value(json!({ "prices": dice.pick(prices) })).unwrap();
        let context = Context { block_bytes: Some(200 + dice.below(20_000) as usize), ..Context::default() };
        let [indexed, scanned] = folders.each_ref().map(|folder| {
            Ledger::with_context(folder.path().join(LEDGER_FILE), options.clone(), context.clone()).unwrap()
        });

        for step in 0..10 {
            let has_statuses = seed % 2 == 0 && step > 2;
            let mut rows: String =
                (0..dice.below(if step == 0 { 150 } else { 25 })).map(|_| dice.row(has_statuses)).collect();
            if dice.below(5) == 0 {
                rows.truncate(rows.len().saturating_sub(1 + 20 * dice.below(2) as usize));
            }
            let events: String = (0..dice.below(4)).map(|_| dice.event()).collect();
            let is_rotated = dice.below(4) == 0;
            for folder in &folders {
                if is_rotated && step > 0 {
                    let archive = format!("{LEDGER_FILE}-2027010{step}");
                    fs::rename(folder.path().join(LEDGER_FILE), folder.path().join(archive)).unwrap();
                }
                append(&folder.path().join(LEDGER_FILE), &rows);
                append(&folder.path().join(LOG_FILE), &events);
            }
            if step == 0 || dice.below(3) == 0 {
                indexed.build_index(|_| {}).unwrap();
            }
            for _ in 0..8 {
                let query = dice.query();
                let lists_calls = dice.below(5) == 0;
                let answers = |ledger: &Ledger, folder: &Path| {
                    let answer = match lists_calls {
                        true => ledger.calls(&query).unwrap().to_json(),
                        false => ledger.rollup(&query).unwrap().to_json(),
                    };
                    answer.replace(folder.file_name().unwrap().to_str().unwrap(), "")
                };
                let is_same = answers(&indexed, folders[0].path()) == answers(&scanned, folders[1].path());
                assert!(is_same, "seed {seed}, step {step}: {query:?}");
            }
        }
    }
}

#[test]
fn a_key_that_thousands_of_rows_share_counts_once_in_each_run() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(LEDGER_FILE);
    let ledger = Ledger::new(&file, Options::default()).unwrap();
    let row = |run: i32, output: i32| {
        format!("{}\n", json!({ "runId": run.to_string(), "key": "same", "tokens": { "output": output } }))
    };
    fs::write(&file, (1..=3000).map(|output| row(0, output)).collect::<String>()).unwrap();
    ledger.build_index(|_| {}).unwrap();
    // The first thousand of these replay what run 0 had.
    append(&file, &(1..=2000).map(|run| row(run, 2000 + run)).collect::<String>());
    let rollup = ledger.rollup(&Query::default()).unwrap();
    assert_eq!((rollup.total.calls, rollup.duplicates), (1001, 3999));
}
