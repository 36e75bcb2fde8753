//! Any flags of `tumwater history`, split at NULs, give a command that runs or a refusal that is safe to print.
#![no_main]

use runcore::Text;
use runcore::dialect::tumwater::Command;
use runcore::history::Evidence;
use runcore::json::Chunk;
use runcore::time::{Clock, Zone};

const LOG: &[u8] = include_bytes!("../../examples/sample/events.jsonl");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (config, flags) = text.split_once('\u{1}').unwrap_or(("", text));
    let arguments = Vec::from_iter(flags.split_terminator('\0').map(Text::from));
    match Command::parse(&arguments, None, || Some(config.into())) {
        Err(refusal) => assert!(refusal.line().starts_with(b"tumwater: ") && !refusal.line().contains(&0x1b)),
        Ok(command) => {
            let mut search = command.search(&Clock { now: 1.8e12, zone: Zone::UTC });
            let _ = search.take(&Evidence::read(Chunk::new(LOG), runcore::dialect::tumwater::POLICY));
            if let Some(rows) = command.output(search.finish()).table {
                let mut widths = Default::default();
                rows.widen(0..rows.count(), &mut widths);
                assert!(!rows.lines(0..rows.count(), &widths).contains(&0x1b));
            }
        }
    }
});
