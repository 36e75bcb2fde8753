//! The lines of the log and of the ledger.

use runcore::json::Chunk;
use runcore::prune::Splice;
use runcore_host::backend::{Durability, Editor, Lines, Segment, Tail};

use super::Connect;

fn bytes_of(segment: &Segment) -> Vec<u8> {
    let mut bytes = vec![0; (segment.end - segment.start) as usize];
    segment.read(&mut bytes, segment.start).unwrap();
    bytes
}

/// All that is there now.
pub fn all(lines: &dyn Lines) -> Vec<u8> {
    lines.newest().unwrap().as_ref().map(bytes_of).unwrap_or_default()
}

pub fn new_records_are_empty(connect: Connect) {
    assert_eq!(all(&*connect().log()), b"");
    assert_eq!(all(&*connect().ledger()), b"");
}

pub fn bytes_come_back_exactly(connect: Connect) {
    let odd = b"{ \"b\": \"\\ud83e \\u0000\", \"a\": 1.50 }\r\n\0\0\xff not json\n";
    let long = format!("{{\"text\":\"{}\"}}\n", "x".repeat(300_000));
    let writer = connect();
    writer.log().append(odd, Durability::Crash).unwrap();
    writer.log().append(long.as_bytes(), Durability::PowerLoss).unwrap();
    writer.ledger().append(b"{}\n", Durability::Crash).unwrap();
    writer.ledger().sync().unwrap();

    let reader = connect();
    assert!(all(&*reader.log()) == [odd, long.as_bytes()].concat());
    assert_eq!(all(&*reader.ledger()), b"{}\n");
    let mut across_two_appends = [0; 8];
    reader.log().newest().unwrap().unwrap().read(&mut across_two_appends, odd.len() as u64 - 5).unwrap();
    assert_eq!(&across_two_appends, b"json\n{\"t");
}

pub fn a_segment_does_not_see_later_appends(connect: Connect) {
    let log = connect().log();
    log.append(b"{\"n\":1}\n", Durability::Crash).unwrap();
    let earlier = log.newest().unwrap().unwrap();
    connect().log().append(b"{\"n\":2}\n", Durability::Crash).unwrap();
    assert_eq!(bytes_of(&earlier), b"{\"n\":1}\n");
    assert_eq!(all(&*log), b"{\"n\":1}\n{\"n\":2}\n");
}

pub fn appends_at_once_stay_whole_and_in_order(connect: Connect) {
    const WRITERS: usize = 4;
    const APPENDS: usize = 50;
    let pair = |writer, number| format!("{{\"writer\":{writer},\"first\":{number}}}\n{{\"second\":{number}}}\n");
    std::thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                let log = connect().log();
                for number in 0..APPENDS {
                    log.append(pair(writer, number).as_bytes(), Durability::Crash).unwrap();
                }
            });
        }
    });
    let text = String::from_utf8(all(&*connect().log())).unwrap();
    let mut rest = text.trim_start();
    let mut next = [0; WRITERS];
    while !rest.is_empty() {
        let writer = (0..WRITERS).find(|&writer| rest.starts_with(&pair(writer, next[writer])));
        let writer = writer.unwrap_or_else(|| panic!("no writer's next append starts {rest:.80}"));
        rest = rest[pair(writer, next[writer]).len()..].trim_start();
        next[writer] += 1;
    }
    assert_eq!(next, [APPENDS; WRITERS]);
}

pub fn appends_keep_the_lineage(connect: Connect) {
    let lineage = |lines: &dyn Lines| lines.lineage(&[lines.newest().unwrap().unwrap()]).unwrap();
    let log = connect().log();
    log.append(b"{}\n", Durability::Crash).unwrap();
    log.track_lineage();
    let before = lineage(&*log);
    for _ in 0..3 {
        connect().log().append(b"{}\n", Durability::Crash).unwrap();
    }
    assert_eq!(lineage(&*connect().log()), before);
}

/// Removes the lines that are `old`, and has another writer append while it does.
struct RemoveOld<'a>(&'a dyn Lines);

impl Editor for RemoveOld<'_> {
    fn edit(&mut self, block: Chunk) -> runcore::Result<Vec<Splice>> {
        let starts = (0..block.bytes.len()).filter(|&at| block.bytes[at..].starts_with(b"old\n"));
        Ok(starts.map(|at| Splice { range: at..at + 4, replacement: Vec::new() }).collect())
    }

    fn before_commit(&mut self) -> runcore::Result<()> {
        self.0.append(b"meanwhile\n", Durability::Crash)
    }
}

pub fn a_rewrite_keeps_later_appends_and_moves_cursors(connect: Connect) {
    let log = connect().log();
    let append = |line: &str| {
        log.append(line.as_bytes(), Durability::Crash).unwrap();
        log.cursor_after(&log.newest().unwrap().unwrap()).unwrap()
    };
    let cursors = ["old\n", "kept\n", "old\n"].map(append);
    let lineage = || log.lineage(&[log.newest().unwrap().unwrap()]).unwrap();
    let lineage_before = lineage();
    connect().log().rewrite(&mut RemoveOld(&*log)).unwrap();
    assert_ne!(lineage(), lineage_before);
    append("old\n");
    connect().log().rewrite(&mut RemoveOld(&*log)).unwrap();
    assert_eq!(all(&*log), b"kept\nmeanwhile\nmeanwhile\n");

    let offsets = cursors.map(|cursor| {
        let mut tail = Tail::from(cursor);
        let mut reset = false;
        connect().log().locate(&mut tail, &mut reset).unwrap().unwrap();
        assert!(!reset);
        tail.cursor.offset()
    });
    assert_eq!(offsets, [0, 5, 5]);
}
