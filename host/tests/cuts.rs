//! No answer depends on blocks, threads, archives or the cache.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runcore::time::{Clock, Zone};
use runcore_host::history::{self, Class, GroupBy};
use runcore_host::log::{self, Start};
use runcore_host::spend::{self, Dimension};
use runcore_host::{Context, EventLog, History, Ledger, Skipped, ToJson};

const CLOCK: Clock = Clock { now: 0.0, zone: Zone::UTC };

fn config() -> ProptestConfig {
    let cases = std::env::var("RUNCORE_SEEDS").map_or(96, |seeds| seeds.parse().unwrap());
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// A line that both a log and a ledger can hold, or damage, with `TS` in place of its time.
fn line() -> impl Strategy<Value = String> {
    let kinds = [
        r#""type":"run_start","model":"big""#,
        r#""type":"merge_queued""#,
        r#""type":"merge_queued","summary":"recovered leftover work from a""#,
        r#""type":"run_end","result":"queued","summary":"é🚀\n""#,
        r#""type":"run_end","result":"skipped","status":"error""#,
        r#""type":"run_end","result":"error""#,
        r#""type":"merge_failed","result":"main_red""#,
        r#""type":"merge_done""#,
    ];
    let event = (proptest::sample::select(kinds.to_vec()), 0..2, 0..3, 0..12, any::<u16>()).prop_map(|(kind, role, run, id, cost)| {
        let ids = if id < 4 { format!(r#","runId":"r{id}","key":"k{id}""#) } else { String::new() };
        let cost = f64::from(cost) / 7e3;
        format!(r#"{{"ts":TS,"source":"s{role}",{kind},"run":{run},"commit":"c{run}","costUsd":{cost},"cost":{{"amount":{cost}}}{ids}}}"#)
    });
    prop_oneof![
        30 => event,
        2 => (0..40_000usize).prop_map(|length| format!(r#"{{"ts":TS,"text":"{}"}}"#, "x".repeat(length))),
        3 => proptest::sample::select(vec!["", "\r", "{\"ts\":", "\0\0{}\0", "7"]).prop_map(String::from),
    ]
}

fn lines() -> impl Strategy<Value = Vec<String>> {
    let stamp =
        |(index, (line, lag)): (usize, (String, usize))| line.replace("TS", &(index + 10 - lag).to_string()) + "\n";
    prop::collection::vec((line(), 0..3usize), 0..150)
        .prop_map(move |lines| lines.into_iter().enumerate().map(stamp).collect())
}

fn tuning() -> impl Strategy<Value = (usize, usize, usize)> {
    (prop_oneof![40..400usize, 400..70_000usize], 1..5usize, prop_oneof![Just(0), 1000..50_000usize, Just(64 << 20)])
}

fn context((block_bytes, threads, cache_bytes): (usize, usize, usize)) -> Context {
    Context { block_bytes: Some(block_bytes), threads: Some(threads), cache_bytes, ..Context::default() }
}

fn queries() -> Vec<history::Query> {
    let all = history::Query { time_zone: Some("UTC".into()), ..history::Query::default() };
    vec![
        history::Query { last: Some(1), ..all.clone() },
        history::Query { last: Some(4), roles: Some(vec!["s1".into()]), ..all.clone() },
        history::Query { last: Some(2), classes: Some(vec![Class::Problems]), ..all.clone() },
        history::Query { since: Some(40.0.into()), until: Some(90.0.into()), ..all.clone() },
        all,
    ]
}

/// Places differ between one file and several. The faults do not.
fn reasons(skipped: &Skipped) -> (u64, Vec<String>) {
    (skipped.count, skipped.lines.iter().map(|line| line.reason.clone()).collect())
}

fn assert_history_of(history: &History, text: &[u8]) {
    let all = history::Query::default().rows(text, &CLOCK).unwrap().rows;
    for query in queries() {
        let (got, expected) = (history.rows(&query).unwrap(), query.rows(text, &CLOCK).unwrap());
        assert_eq!(
            (&got.rows, got.covered, reasons(&got.skipped)),
            (&expected.rows, expected.covered, reasons(&expected.skipped))
        );
        assert!(got.rows.iter().all(|row| all.contains(row)), "a row depends on {query:?}");
        assert_eq!(
            history.summary(GroupBy::Role, &query).unwrap().groups,
            query.summary(GroupBy::Role, text, &CLOCK).unwrap().groups
        );
    }
}

fn assert_ledger_of(ledger: &Ledger, text: &[u8]) {
    for by in [Dimension::Model, Dimension::Run, Dimension::Day] {
        let query = spend::Query { by, time_zone: Some("UTC".into()), ..spend::Query::default() };
        let (mut got, expected) =
            (ledger.rollup(&query).unwrap(), query.rollup(text, text, &Default::default(), &CLOCK).unwrap());
        got.skipped.lines.iter_mut().for_each(|line| line.file = None);
        assert_eq!(got.to_json(), expected.to_json());
    }
}

fn write_generations(live: &Path, lines: &[String], cuts: &[prop::sample::Index]) {
    let mut rest = lines;
    for (age, cut) in cuts.iter().enumerate() {
        let archive = rest.split_off(..cut.index(rest.len() + 1)).unwrap();
        // Every other number is left out: people delete archives.
        fs::write(live.with_extension(format!("jsonl.{}", (cuts.len() - age) * 2 - 1)), archive.concat()).unwrap();
    }
    fs::write(live, rest.concat()).unwrap();
}

#[derive(Clone, Debug)]
enum Change {
    Append(Vec<String>),
    Truncate(prop::sample::Index),
    Overwrite(prop::sample::Index, u8),
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        lines().prop_map(Change::Append),
        any::<prop::sample::Index>().prop_map(Change::Truncate),
        (any::<prop::sample::Index>(), prop_oneof![b'1'..=b'9', Just(b'\n')])
            .prop_map(|(at, byte)| Change::Overwrite(at, byte)),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_log_reads_the_same_however_it_is_cut(
        lines in lines(),
        tuning in tuning(),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..4),
        max_bytes in 1..20_000u64,
    ) {
        let (folder, text) = (tempfile::tempdir().unwrap(), lines.concat().into_bytes());
        let file = folder.path().join("events.jsonl");
        write_generations(&file, &lines, &cuts);
        assert_history_of(&History::with_context(&file, context(tuning)).unwrap(), &text);

        let log = EventLog::with_context(&file, log::Options::default(), context(tuning)).unwrap();
        for query in [log::Query { last: Some(9), ..log::Query::default() }, log::Query::default()] {
            let (got, (events, skipped)) = (log.read(&query).unwrap(), query.run(&text, &CLOCK).unwrap());
            prop_assert_eq!((got.events, reasons(&got.skipped)), (events, reasons(&skipped)));
        }
        let (mut cursor, mut followed, mut more) = (Default::default(), Vec::new(), true);
        while more {
            let mut follower = log.follow(Start::At(cursor)).unwrap();
            let batch = follower.poll(Some(max_bytes)).unwrap();
            prop_assert!(!batch.reset);
            followed.extend(batch.events);
            (cursor, more) = (follower.cursor().to_string().parse().unwrap(), batch.more);
        }
        prop_assert_eq!(followed, log::Query::default().run(&text, &CLOCK).unwrap().0);
    }

    #[test]
    fn a_cached_answer_is_a_fresh_one_after_any_change(
        lines in lines(),
        tuning in tuning(),
        changes in prop::collection::vec(change(), 1..4),
    ) {
        let (folder, mut text) = (tempfile::tempdir().unwrap(), lines.concat().into_bytes());
        let file = folder.path().join("events.jsonl");
        let history = History::with_context(&file, context(tuning)).unwrap();
        let ledger = Ledger::with_context(&file, spend::Options::default(), context(tuning)).unwrap();
        for change in [Change::Append(Vec::new())].into_iter().chain(changes) {
            match change {
                Change::Append(more) => text.extend(more.concat().bytes()),
                Change::Truncate(at) => text.truncate(at.index(text.len() + 1)),
                Change::Overwrite(at, byte) => {
                    let from = at.index(text.len() + 1);
                    text[from..].iter_mut().filter(|old| old.is_ascii_digit()).take(1).for_each(|old| *old = byte);
                }
            }
            fs::write(&file, &text).unwrap();
            // Neither the size nor the time may be what gives a change away.
            fs::File::options().write(true).open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
            assert_history_of(&history, &text);
            assert_ledger_of(&ledger, &text);
        }
    }
}
