//! The storage of a side index.

use std::sync::Arc;

use runcore_host::backend::{Durability, Lines};

use super::Connect;

fn log_with_a_line(connect: Connect) -> Arc<dyn Lines> {
    let log = connect().log();
    log.append(b"{}\n", Durability::Crash).unwrap();
    log
}

fn read_table(lines: &dyn Lines, id: u64, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    lines.index_store().table(id).ok()?.read(&mut bytes, offset).ok()?;
    Some(bytes)
}

pub fn what_is_published_is_read_by_others(connect: Connect) {
    let log = log_with_a_line(connect);
    assert_eq!(log.index_store().manifest().unwrap(), None);
    let table = Vec::from_iter((0..400_000u32).map(|number| (number % 251) as u8));
    let mut writer = log.index_store().writer().unwrap().unwrap();
    for piece in table.chunks(270_001) {
        writer.append(u64::MAX, piece).unwrap();
    }
    writer.append(u64::MAX, &[]).unwrap();
    assert!(read_table(&*log, u64::MAX, 0, table.len()).unwrap() == table, "a writer reads its own table");
    writer.publish(b"a first, long manifest").unwrap();
    writer.publish(b"a second").unwrap();

    let other = connect();
    assert!(other.log().index_store().manifest().unwrap().unwrap().starts_with(b"a second"));
    assert_eq!(read_table(&*other.log(), u64::MAX, 269_990, 20).unwrap(), table[269_990..270_010]);
    assert_eq!(read_table(&*other.log(), u64::MAX, 399_999, 2), None, "a read past the end fails");
    assert_eq!(other.ledger().index_store().manifest().unwrap(), None);
}

pub fn there_is_one_writer_at_a_time(connect: Connect) {
    let log = log_with_a_line(connect);
    let other = connect().log();
    let writer = log.index_store().writer().unwrap();
    assert!(writer.is_some());
    assert!(other.index_store().writer().unwrap().is_none());
    assert!(log.index_store().writer().unwrap().is_none());
    drop(writer);
    assert!(other.index_store().writer().unwrap().is_some());
}

pub fn only_the_named_tables_are_retained(connect: Connect) {
    let log = log_with_a_line(connect);
    let mut writer = log.index_store().writer().unwrap().unwrap();
    writer.append(1, b"old").unwrap();
    writer.append(2, b"new").unwrap();
    writer.retain(&[2]).unwrap();

    let other = connect().log();
    assert_eq!(read_table(&*other, 1, 0, 3), None);
    assert_eq!(read_table(&*other, 2, 0, 3).unwrap(), b"new");
}
