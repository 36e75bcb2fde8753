//! A log's side index gives exactly the answers of a scan, however the log grew.

#[path = "../../core/tests/join/logs.rs"]
mod logs;

use std::fs;
use std::path::Path;

use logs::{Dice, Ids, START, run_id};
use runcore::json::from_slice;
use runcore_host::history::{GroupBy, Query};
use runcore_host::{Context, EventLog, History, LOG_FILE, Text, ToJson, log};
use serde_json::{Value, json};

const RUNS: usize = 24;
const HOUR: usize = 3_600_000;

struct Handles {
    history: History,
    log: EventLog,
}

impl Handles {
    fn new(folder: &Path, block_bytes: usize) -> Self {
        let context = Context { index_step_bytes: 1, block_bytes: Some(block_bytes), ..Context::default() };
        let file = folder.join(LOG_FILE);
        Self {
            history: History::with_context(&file, context.clone()).unwrap(),
            log: EventLog::with_context(&file, log::Options::default(), context).unwrap(),
        }
    }

    /// The answers to some questions, as JSON. The same seed asks the same questions.
    fn answers(&self, seed: u32, step_ms: usize) -> Vec<(Value, String)> {
        let dice = &mut Dice::new(seed);
        let history = &self.history;
        let mut answers = vec![(json!("pending"), history.pending_merges().unwrap().to_json())];
        for _ in 0..4 {
            let asked = history_query(dice, step_ms);
            let query: Query = from_slice("query", asked.to_string().as_bytes()).unwrap();
            answers.push((asked.clone(), history.rows(&query).unwrap().to_json()));
            let by = [GroupBy::Role, GroupBy::Model, GroupBy::Host, GroupBy::Stage, GroupBy::Day, GroupBy::Month];
            let by = [dice.pick(&by), dice.pick(&by)];
            answers.push((json!([by, asked]), history.summary(by, &query).unwrap().to_json()));

            let asked = event_query(dice, step_ms);
            let read = self.log.read(&from_slice("query", asked.to_string().as_bytes()).unwrap()).unwrap();
            answers.push((asked, json!([read.events, read.skipped]).to_string()));

            let id = Text::from(run_id(dice.below(RUNS + 1)));
            let name = dice.pick(&["r1", "a-rather", "a-rather-long-id-1", "qa#2", "plan#7", "nobody"]);
            let of_run = json!({
                "row": history.row_of(&id).unwrap(),
                "merge": format!("{:?}", history.merge_of(&id).unwrap()),
                "events": history.events_of(&[id.clone(), run_id(1).into()]).unwrap(),
                "children": history.children_of(run_id(dice.below(4))).unwrap(),
                "named": history.find_ids(name).unwrap(),
            });
            answers.push((json!([id, name]), of_run.to_string()));
        }
        answers
    }
}

/// A value one time in three, and otherwise `null`.
fn sometimes(dice: &mut Dice, value: impl FnOnce(&mut Dice) -> Value) -> Value {
    if dice.one_in(3) { value(dice) } else { Value::Null }
}

/// A time that events are likely to have, or one just beside it.
fn time(dice: &mut Dice, step_ms: usize) -> Value {
    json!((START + (dice.below(200) * step_ms / 3) as i64) as f64 + dice.pick(&[0.0, 0.0, 0.5, -1.0]))
}

fn history_query(dice: &mut Dice, step_ms: usize) -> Value {
    json!({
        "since": if dice.one_in(3) { Value::Null } else { time(dice, step_ms) },
        "until": sometimes(dice, |dice| time(dice, step_ms)),
        "last": sometimes(dice, |dice| json!(dice.below(12))),
        "roles": sometimes(dice, |_| json!(["qa"])),
        "models": sometimes(dice, |_| json!(["big"])),
        "classes": sometimes(dice, |_| json!(["changes", "problems"])),
        "grep": sometimes(dice, |dice| dice.pick(&[json!("parser"), Value::Null])),
        "timeZone": dice.pick(&["UTC", "Europe/Berlin", "Asia/Kolkata"]),
    })
}

fn event_query(dice: &mut Dice, step_ms: usize) -> Value {
    json!({
        "since": if dice.one_in(3) { Value::Null } else { time(dice, step_ms) },
        "until": sometimes(dice, |dice| time(dice, step_ms)),
        "last": sometimes(dice, |dice| json!(dice.below(12))),
        "runId": sometimes(dice, |dice| json!(run_id(dice.below(RUNS)))),
    })
}

/// A line for an event. In a damaged log it may have the wrong types, or zeros, spaces or rubbish around it.
fn line(mut event: Value, is_damaged: bool, dice: &mut Dice) -> String {
    match if is_damaged { dice.below(30) } else { usize::MAX } {
        0 => format!("\0\0{event}\0\n"),
        1 => format!("  {event}\r\n\n"),
        2 => format!("rubbish\n{event}\n"),
        3 => {
            event["ts"] = "noon".into();
            event["tokens"] = (-1).into();
            format!("{event}\n")
        }
        _ => format!("{event}\n"),
    }
}

#[test]
fn every_answer_is_that_of_a_scan() {
    for seed in 0..std::env::var("RUNCORE_SEEDS").map_or(24, |seeds| seeds.parse().unwrap()) {
        let dice = &mut Dice::new(seed);
        let ids = dice.pick(&[Ids::All, Ids::All, Ids::All, Ids::Some, Ids::None]);
        let step_ms = dice.pick(&[30, 3 * HOUR, 60 * HOUR]);
        let is_damaged = dice.one_in(2);
        let events = logs::events(dice, RUNS, ids, step_ms);
        let mut text: String = events.into_iter().map(|event| line(event, is_damaged, dice)).collect();
        let mut block_bytes = dice.pick(&[64, 300, 1 << 16]);
        if seed % 6 == 0 {
            // This puts a start so far before its end that a search of the log's end gives up.
            let last_end = text.rfind("run_end").and_then(|at| text[..at].rfind('\n')).unwrap() + 1;
            text.insert_str(last_end, &format!("{}\n", json!({ "type": "wake", "text": "x".repeat(100 << 10) })));
            block_bytes = 1 << 14;
        }

        let indexed_folder = tempfile::tempdir().unwrap();
        let plain_folder = tempfile::tempdir().unwrap();
        let folders = [indexed_folder.path(), plain_folder.path()];
        let indexed = Handles::new(folders[0], block_bytes);
        let plain = Handles::new(folders[1], 1 << 16);
        let mut written = 0;
        let mut live_start = 0;
        let mut archives = 0;
        while written < text.len() {
            // A step usually ends in the middle of a line.
            written = text.len().min(written + 1 + dice.below(text.len() / 3));
            let rotates = dice.one_in(4);
            for folder in folders {
                let live = folder.join(LOG_FILE);
                fs::write(&live, &text[live_start..written]).unwrap();
                if rotates {
                    fs::rename(&live, folder.join(format!("{LOG_FILE}-2027010{}", archives + 1))).unwrap();
                    fs::write(&live, "").unwrap();
                }
            }
            if rotates {
                live_start = written;
                archives += 1;
            }
            if !dice.one_in(3) {
                indexed.history.build_index(|_| {}).unwrap();
            }
            let questions = dice.below(1 << 30) as u32;
            let expected = plain.answers(questions, step_ms);
            for ((asked, answer), (_, expected)) in indexed.answers(questions, step_ms).into_iter().zip(expected) {
                let [own_name, other_name] = folders.map(|folder| folder.file_name().unwrap().to_str().unwrap());
                assert_eq!(answer.replace(own_name, other_name), expected, "seed {seed}, {written} bytes: {asked}");
            }
        }
    }
}
