//! The registry's rules, on bytes in memory.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runcore::json::{ToJson, Value};
use runcore::registry::lock::{Found, Leftover, Patience};
use runcore::registry::*;

fn index_of(rows: &str) -> String {
    format!(r#"{{"schemaVersion":2,"runs":[{rows}]}}"#)
}

fn running(keys: &str) -> String {
    format!(r#"{{"id":"x","kind":"merge","state":"running","startedAt":1{keys}}}"#)
}

#[test]
fn nesting_is_taken_to_128_and_refused_beyond() {
    let nest = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
    let places: [&dyn Fn(usize) -> String; 3] = [
        &|depth| format!(r#"{{"runs":[],"top":{}}}"#, nest(depth - 1)),
        &|depth| index_of(&nest(depth - 2)),
        &|depth| index_of(&running(&format!(r#","meta":{}"#, nest(depth - 3)))),
    ];
    for place in places {
        let printed = Index::parse(place(128).as_bytes()).unwrap().print(50).unwrap();
        assert_eq!(Value::parse(&printed).unwrap().to_json().matches('[').count(), place(128).matches('[').count());
        for depth in [129, 200_000] {
            assert_eq!(Index::parse(place(depth).as_bytes()).unwrap_err(), Unreadable::TooDeep);
        }
    }
}

#[test]
fn an_index_is_never_printed_that_could_not_be_read() {
    let mut index = Index::parse(index_of(&running("")).as_bytes()).unwrap();
    index.edit(b"x", |row| row.stage = Some((0..126).fold(Value::Null, |inner, _| Value::Array(vec![inner]))));
    assert_eq!(index.print(50).unwrap_err(), Unreadable::TooDeep);
    index.edit(b"x", |row| row.stage = Some("x".repeat(MAX_INDEX_BYTES).as_str().into()));
    assert_eq!(index.print(50).unwrap_err(), Unreadable::TooLarge);
}

#[test]
fn size_is_taken_to_256_mib_and_refused_beyond() {
    let mut bytes = index_of(&running("")).into_bytes();
    bytes.resize(MAX_INDEX_BYTES, b' ');
    assert_eq!(Index::parse(&bytes).unwrap().rows().count(), 1);
    bytes.push(b' ');
    assert_eq!(Index::parse(&bytes).unwrap_err(), Unreadable::TooLarge);
}

#[test]
fn a_repeated_key_takes_its_last_value() {
    let rows = |text: &str| Index::parse(text.as_bytes()).map(|index| index.rows().cloned().collect::<Vec<_>>());
    assert_eq!(rows(&format!(r#"{{"runs":[{}],"runs":[]}}"#, running(""))), Ok(vec![]));
    assert_eq!(rows(r#"{"runs":[],"runs":7}"#), Err(Unreadable::NotAnIndex));
    assert_eq!(rows(&index_of(&running(r#","state":7"#))), Ok(vec![]));
    assert_eq!(rows(&index_of(&running(r#","pid":7,"pid":"7""#))).unwrap()[0].pid(), None);
}

fn any_index() -> impl Strategy<Value = String> {
    use prop::sample::select;
    let more = select(&["", r#","endedAt":3"#, r#","pid":1e999"#, r#","7":[{}]"#, r#","progress":5"#, r#","id":1"#]);
    let row = (0..6, select(&["running", "failed", "paused"]), 0..3, more).prop_map(|(id, state, start, more)| {
        format!(r#"{{"id":"{id}","kind":"k{}","state":"{state}","startedAt":{start}{more}}}"#, id % 2)
    });
    prop::collection::vec(row, 0..10).prop_map(|rows| index_of(&rows.join(",")))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_was_read_before_never_changes_what_is_read_now(before in any_index(), now in any_index(), cut in 0..2000usize) {
        let earlier = Index::parse(before.as_bytes()).unwrap();
        let printed = earlier.print(2).unwrap();
        let contents = |index: Index| (index.rows().cloned().collect::<Vec<_>>(), index.print(2));
        for text in [now.as_bytes(), before.as_bytes(), &printed, &before.as_bytes()[..cut.min(before.len())]] {
            prop_assert_eq!(earlier.reparse(text).map(contents), Index::parse(text).map(contents));
        }
        let mut indented = runcore::json::Printer::indented(0);
        Value::parse(&printed).unwrap().write_json(&mut indented);
        prop_assert_eq!(indented.finish(), printed);
    }
}

/// Pid 10 started at 500, pid 11 may not be looked at, pid 12 has exited unnoticed, and there are no others.
struct System {
    identity: ProcessIdentity,
    lock: OwnerLock,
}

impl Evidence for System {
    fn owner_lock(&self, _: &str) -> OwnerLock {
        self.lock
    }

    fn own_identity(&self) -> &ProcessIdentity {
        &self.identity
    }

    fn pid_exists(&self, pid: u32) -> bool {
        (10..=12).contains(&pid)
    }

    fn sight(&self, pid: u32) -> Sighting {
        [Sighting::Started("500".into()), Sighting::Hidden, Sighting::Exited][pid as usize - 10].clone()
    }
}

#[test]
fn the_best_evidence_decides() {
    use Liveness::{Alive, Dead, Unknown};
    use OwnerLock::{Copied, Held, Missing, Released};
    let cases = [
        ("a held lock outranks a missing pid", Held, 99.0, "boot/here/500", Alive),
        ("a free lock outranks a live pid", Released, 10.0, "boot/here/500", Dead),
        ("a live pid outranks the free lock of a copy", Copied { age_ms: 1e9 }, 10.0, "boot/here/500", Alive),
        ("a copy, and a missing process", Copied { age_ms: 0.0 }, 99.0, "boot/here/500", Dead),
        ("a new copy, and another pid namespace", Copied { age_ms: 0.0 }, 99.0, "boot/there/500", Unknown),
        ("a copy that nobody has come to lock", Copied { age_ms: 60e3 }, 99.0, "boot/there/500", Dead),
        ("the same process", Missing, 10.0, "boot/here/500", Alive),
        ("a reused pid", Missing, 10.0, "boot/here/499", Dead),
        ("an earlier boot", Missing, 10.0, "earlier/there/500", Dead),
        ("another pid namespace", Missing, 99.0, "boot/there/500", Unknown),
        ("a process that may not be probed", Missing, 11.0, "boot/here/500", Unknown),
        ("a zombie", Missing, 12.0, "boot/here/500", Dead),
        ("a missing process", Missing, 99.0, "boot/here/500", Dead),
        ("a bare live pid", Missing, 11.0, "", Alive),
        ("a bare missing pid", Missing, 99.0, "", Dead),
        ("a fraction", Missing, 10.5, "", Dead),
    ];
    for (case, lock, pid, process, expected) in cases {
        let keys = format!(r#","pid":{pid},"ownerProcess":"{process}","ownerLock":"{}""#, "a".repeat(32));
        let index = Index::parse(index_of(&running(&keys)).as_bytes()).unwrap();
        let identity = ProcessIdentity { boot: "boot".into(), namespace: "here".into(), start: "1".into() };
        assert_eq!(Liveness::of(index.get(b"x").unwrap(), &System { identity, lock }), expected, "{case}");
    }
}

#[test]
fn a_lock_name_cannot_lead_out_of_its_folder() {
    let index = Index::parse(index_of(&running(r#","ownerLock":"../../../../../../../../../../aa""#)).as_bytes());
    assert_eq!(index.unwrap().get(b"x").unwrap().owner_lock(), None);
}

#[test]
fn a_lock_is_stale_just_past_its_threshold() {
    let is_stale =
        |body: &str, age_ms, os_locked| Found { body: body.into(), age_ms, os_locked }.is_stale_lock(|pid| pid == 10);
    for (body, threshold) in
        [("99:0a1b2c3d", 1e3), ("99", 1e3), ("10:c0de0001", 1e3), ("", 30e3), ("junk", 3600e3), ("0:a", 3600e3)]
    {
        assert_eq!([threshold, threshold + 1.0].map(|age| is_stale(body, age, false)), [false, true], "{body:?}");
        assert!(!is_stale(body, 1e12, true), "{body:?} with its OS lock held");
    }
    assert!(is_stale("99:c0de0001", 0.0, false));
    assert!(!is_stale("10:0a1b2c3d", 1e12, false));
}

#[test]
fn patience_starts_again_with_each_holder_but_not_for_ever() {
    let mut patience = Patience::new(100.0);
    let looks = [("a", 0.0), ("a", 99.0), ("b", 150.0), ("b", 249.0), ("b", 250.0), ("c", 251.0), ("d", 400_000.0)];
    let goes_on = looks.map(|(claim, waited)| patience.pause_ms(Some(claim.as_bytes()), waited).is_some());
    assert_eq!(goes_on, [true, true, true, true, false, true, false]);
}

#[test]
fn only_a_files_own_leftovers_are_recognised() {
    for suffix in [".12.ab01.tmp", ".corrupt", ".corrupt.5", ".corrupt-17-z9", ".lock.next"] {
        assert!(Leftover::from_suffix(suffix).is_some(), "{suffix}");
    }
    for suffix in ["", ".lock", ".bak.12.ab01.tmp", ".12.xy.tmp", ".corrupt.md", ".corrupt-notes", "2.corrupt"] {
        assert_eq!(Leftover::from_suffix(suffix), None, "{suffix}");
    }
}
