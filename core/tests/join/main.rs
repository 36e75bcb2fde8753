//! The join gives what [`naive`] gives, however much of the log it reads and however that is cut.

mod logs;
mod naive;

use logs::{Dice, Ids};
use runcore::history::{Evidence, GroupBy, Query, Row, RowFeed, Rows, RunResult, Search, Summary};
use runcore::json::{Chunk, MAX_LINE_BYTES, Place};
use runcore::scan::Flow;
use runcore::time::{Clock, Zone};
use serde_json::{Value, json};

const CLOCK: Clock = Clock { now: 0.0, zone: Zone::UTC };

struct Log {
    text: String,
    events: Vec<naive::Event>,
}

/// In one log out of four, long lines put some events beyond the reach of a search.
fn log(seed: u32) -> Log {
    let mut dice = Dice::new(seed);
    let ids = dice.pick(&[Ids::None, Ids::Some, Ids::All]);
    let mut log = Log { text: String::new(), events: Vec::new() };
    for mut fields in logs::events(&mut dice, 16, ids, 30) {
        if seed.is_multiple_of(4) && dice.one_in(8) {
            fields["padding"] = "x".repeat(40_000).into();
        }
        let offset = log.text.len();
        log.text += &format!("{fields}\n");
        log.events.push(naive::Event { fields, offset });
    }
    log
}

fn joined(rows: &[Row]) -> Vec<naive::Row> {
    let row = |row: &Row| naive::Row {
        result: row.result.as_ref().map(ToString::to_string),
        model: row.model.as_ref().map(ToString::to_string),
        duration_ms: row.duration_ms,
        commit: row.commit.as_ref().map(ToString::to_string),
    };
    rows.iter().map(row).collect()
}

/// The log in chunks of a few lines.
fn chunks(log: &Log, search: &Search) -> Vec<Evidence> {
    let lines: Vec<&str> = log.text.split_inclusive('\n').collect();
    lines.chunks(7).map(|lines| Evidence::read(Chunk::new(lines.concat().as_bytes()), search.rules())).collect()
}

fn search(query: &Query) -> Search {
    query.search_for_rows(&CLOCK).unwrap()
}

#[test]
fn all_rows_and_any_number_of_the_last_are_the_naive_ones() {
    for seed in 0..200 {
        let log = log(seed);
        let expected = naive::rows(&log.events);
        let all = Query::default().rows(log.text.as_bytes(), &CLOCK).unwrap();
        assert_eq!(joined(&all.rows), expected, "seed {seed}");

        let chunks = chunks(&log, &search(&Query::default()));
        for last in 0..expected.len() {
            let mut search = search(&Query { last: Some(last), ..Query::default() });
            let _ = chunks.iter().rev().try_for_each(|chunk| search.take(chunk, Place::default()));
            assert_eq!(joined(&search.finish().into_rows().rows), expected[..last], "seed {seed}, last {last}");
        }
    }
}

#[test]
fn a_window_or_a_role_changes_no_row() {
    for seed in 0..200 {
        let log = log(seed);
        let [since, until] = [300, 700].map(|ms| (logs::START + ms) as f64);
        let query = Query {
            since: Some(since.into()),
            until: Some(until.into()),
            roles: Some(vec!["qa".into()]),
            ..Query::default()
        };
        let mut expected = Query::default().rows(log.text.as_bytes(), &CLOCK).unwrap().rows;
        expected.retain(|row| row.ts.is_some_and(|ts| ts >= since && ts < until) && row.role == Some("qa".into()));
        assert_eq!(query.rows(log.text.as_bytes(), &CLOCK).unwrap().rows, expected, "seed {seed}");
    }
}

#[test]
fn a_followed_row_is_the_naive_one_of_the_log_up_to_its_end() {
    for seed in (0..400).step_by(4) {
        let log = log(seed);
        let chunks = chunks(&log, &search(&Query::default()));
        let mut feed = RowFeed::new(search(&Query::default()));
        let mut rows = Vec::new();
        for (index, chunk) in chunks.iter().enumerate() {
            let found = feed.take(chunk, &mut |take| Ok(chunks[..index].iter().rev().try_for_each(take)));
            rows.extend(found.unwrap().into_iter().flat_map(|found| found.into_rows().rows));
        }
        let ends = (0..log.events.len()).filter(|&index| log.events[index].fields["type"] == "run_end");
        let expected: Vec<_> = ends.map(|end| naive::rows(&log.events[..=end]).remove(0)).collect();
        assert_eq!(joined(&rows), expected, "seed {seed}");
    }
}

fn evidence(events: &[Value]) -> Evidence {
    let text: String = events.iter().map(|event| format!("{event}\n")).collect();
    Evidence::read(Chunk::new(text.as_bytes()), search(&Query::default()).rules())
}

#[test]
fn a_follower_reads_a_log_with_no_starts_for_its_first_row_alone() {
    let run = |run: usize, id: Option<String>| {
        let end =
            |result| json!({ "ts": run, "source": "qa", "type": "run_end", "run": run, "result": result, "runId": id });
        let pin = json!({ "ts": run, "source": "qa", "type": "merge_queued", "commit": run, "runId": id });
        if run.is_multiple_of(2) { vec![end("error")] } else { vec![pin, end("queued")] }
    };
    for has_ids in [false, true] {
        let chunk = |runs: std::ops::Range<usize>| {
            evidence(&Vec::from_iter(runs.flat_map(|number| run(number, has_ids.then(|| format!("id-{number}"))))))
        };
        let past: Vec<Evidence> = (0..100).map(|part| chunk(part * 100..part * 100 + 100)).collect();
        let mut feed = RowFeed::new(search(&Query::default()));
        let mut chunks_read = 0;
        let found = feed.take(&chunk(10_000..10_020), &mut |take| {
            Ok(past.iter().rev().inspect(|_| chunks_read += 1).try_for_each(take))
        });
        assert_eq!(found.unwrap().len(), 20);
        // Twice through for the first row, and 64 KiB for an outcome of each pin that has no id.
        assert!(chunks_read <= 2 * past.len() + 10 * 8, "{chunks_read} chunks");
    }
}

#[test]
fn a_merge_has_the_verdict_of_its_row() {
    for seed in 0..150 {
        let log = log(seed);
        let pending = Search::for_merges().run(log.text.as_bytes()).unwrap().pending_merges();
        for id in (0..16).map(logs::run_id) {
            let found = Search::for_run(&id.as_str().into()).run(log.text.as_bytes()).unwrap();
            let merge = found.merge().map(|state| state.merge);
            let is_listed = pending.iter().find(|merge| merge.run_id == id.as_str());
            assert_eq!(is_listed, merge.as_ref().filter(|merge| !merge.is_final()), "seed {seed}, {id}");
            let result = found.into_rows().rows.pop().and_then(|row| row.result);
            if let (Some(merge), Some(result)) = (merge, result.filter(|result| *result != RunResult::Queued)) {
                assert_eq!(merge.last_result.unwrap().as_bytes(), result.as_bytes(), "seed {seed}, {id}");
            }
        }
    }
}

#[test]
fn an_overlong_line_counts_the_same_whether_it_is_read_or_not() {
    let before = b"{\"ts\":9,\"source\":\"qa\",\"type\":\"merge_done\",\"commit\":\"c\"}\n";
    let after = br#"{"ts":5,"source":"qa","type":"merge_queued","commit":"c"}
{"ts":5,"source":"qa","type":"run_end","result":"queued"}"#;
    let whole = [before, &vec![b'x'; MAX_LINE_BYTES + 1][..], b"\n", after].concat();
    let mut search = search(&Query::default());
    for chunk in [Chunk::new(after), Chunk { bytes: before, then_overlong: true }] {
        assert_eq!(search.take(&Evidence::read(chunk, search.rules()), Place::default()), Flow::Continue(()));
    }
    let rows = search.finish().into_rows().rows;
    assert_eq!(rows[0].result, Some(RunResult::Changed));
    assert_eq!(Query::default().rows(&whole, &CLOCK).unwrap().rows, rows);
}

#[test]
fn a_zone_that_is_not_the_clocks_is_refused() {
    let query = |zone: &str| Query { time_zone: Some(zone.into()), ..Query::default() };
    let error = query("Asia/Tokyo").summary(GroupBy::Day, b"", &CLOCK).unwrap_err();
    assert!(error.to_string().contains("Asia/Tokyo"), "{error}");
    assert!(query("UTC").summary(GroupBy::Day, b"", &CLOCK).is_ok());
}

#[test]
fn answers_survive_serde() {
    let log = log(1);
    let rows = Query::default().rows(log.text.as_bytes(), &CLOCK).unwrap();
    assert_eq!(serde_json::from_value::<Rows>(json!(rows)).unwrap(), rows);
    let one = Query::default().summary(GroupBy::Host, log.text.as_bytes(), &CLOCK).unwrap();
    let two = Query::default().summary([GroupBy::Host, GroupBy::Month], log.text.as_bytes(), &CLOCK).unwrap();
    for summary in [one, two] {
        assert_eq!(serde_json::from_str::<Summary>(&json!(summary).to_string()).unwrap(), summary);
    }
}
