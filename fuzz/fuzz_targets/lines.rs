//! Any bytes as a log and a ledger: lines are judged as serde_json judges them, and no answer depends on the cuts.
#![no_main]

use runcore::event::{self, Policy};
use runcore::history::{self, Evidence};
use runcore::json::{Chunk, Framing, Place, Scanner, ToJson, is_utf16};
use runcore::spend::{self, Dimension, Prices};
use runcore::time::{Clock, Zone};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    judge_as_serde_json(bytes);
    if !is_utf16(bytes) {
        query(bytes, &Clock { now: 0.0, zone: Zone::UTC });
    }
});

fn judge_as_serde_json(bytes: &[u8]) {
    let mut ours = Vec::new();
    Scanner::new(["type", "a"]).lines(Chunk::new(bytes), Framing::Strict, |line| {
        ours.extend(line.fields.is_ok().then(|| bytes[line.span].trim_ascii()));
    });
    // A value that is ignored is checked for its syntax alone, as `JSON.parse` checks it.
    let is_json = |line: &[u8]| serde_json::from_str::<serde::de::IgnoredAny>(&String::from_utf8_lossy(line)).is_ok();
    let theirs = bytes.split(|&byte| byte == b'\n').filter(|line| is_json(line)).map(<[u8]>::trim_ascii);
    assert_eq!(ours, Vec::from_iter(theirs.filter(|line| line.starts_with(b"{"))));
}

fn query(bytes: &[u8], clock: &Clock) {
    let (events, _) = event::Query::default().run(bytes, clock).unwrap();
    events.iter().for_each(|event| _ = event.parse::<serde::de::IgnoredAny>().unwrap());
    spend::Query { by: Dimension::Day, ..Default::default() }.rollup(bytes, bytes, &Prices::default(), clock).unwrap();

    let rows = |last, chunks: &mut dyn Iterator<Item = &[u8]>| {
        let mut search = history::Query { last, ..Default::default() }.search_for_rows(clock).unwrap();
        let evidence = chunks.map(|chunk| Evidence::read(Chunk::new(chunk), Policy::GENERAL));
        let _ = evidence.into_iter().try_for_each(|evidence| search.take(&evidence, Place::default()));
        Vec::from_iter(search.finish().into_rows().rows.iter().map(ToJson::to_json_bytes))
    };
    let (all, by_line) = (rows(None, &mut [bytes].into_iter()), || bytes.split_inclusive(|&byte| byte == b'\n').rev());
    assert_eq!(rows(None, &mut by_line()), all);
    assert_eq!(rows(Some(2), &mut by_line()), all[..all.len().min(2)]);
}
