//! The tables against a `BTreeMap`, with an indexer whose lines are `KEY=VALUE` to put and `KEY` to delete.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use runcore::Result;
use runcore::index::{Changes, Entries, Indexer, Input, Placed};
use runcore::json::Chunk;
use runcore::scan::Flow;

use super::{Effort, SideIndex};
use crate::Context;
use crate::backend::{Backend, Durability, Folder, Stream};
use crate::scan::Driver;

struct Assignments;

impl Indexer for Assignments {
    const VERSION: u32 = 1;
    const INPUTS: &[Input] = &[Input::Log];
    type Block = String;

    fn read(_: Input, chunk: Chunk) -> String {
        String::from_utf8(chunk.bytes.to_vec()).unwrap()
    }

    fn add(_: Input, blocks: Vec<Placed<String>>, _: &dyn Entries, changes: &mut Changes) -> Result<()> {
        for line in blocks.iter().flat_map(|placed| placed.block.lines()) {
            match line.split_once('=') {
                Some((key, value)) => changes.put(key.as_bytes(), value.as_bytes()),
                None => changes.delete(line.as_bytes()),
            }
        }
        Ok(())
    }
}

/// Keys with a long shared start, and values that fill pages quickly, so that the trees get several levels.
fn assignment() -> impl Strategy<Value = (String, Option<String>)> {
    let key = (0..300, prop_oneof![9 => Just(0), 1 => 0..900usize]);
    let value = proptest::option::weighted(0.8, (0..2500usize, 0..100));
    (key, value).prop_map(|((number, padding), value)| {
        (format!("k{number}{}", "-".repeat(padding)), value.map(|(length, mark)| format!("{mark:length$}")))
    })
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_index_holds_the_last_value_of_each_key(
        rounds in prop::collection::vec((prop::collection::vec(assignment(), 1..120), any::<bool>()), 1..12),
    ) {
        let home = tempfile::tempdir().unwrap();
        let context = Context { index_step_bytes: 1, block_bytes: Some(5000), ..Context::default() };
        let lines = Folder::new(home.path(), None, &context).unwrap().log();
        let index = SideIndex::<Assignments>::new(vec![Stream::new(lines.clone(), Driver::new(context))]);
        let mut model = BTreeMap::new();
        for (assignments, is_stored) in rounds {
            for (key, value) in assignments {
                let line = value.as_ref().map_or(format!("{key}\n"), |value| format!("{key}={value}\n"));
                lines.append(line.as_bytes(), Durability::Crash).unwrap();
                model.insert(key.into_bytes(), value.map(String::into_bytes));
            }
            let ask = || index.ask(|view| {
                let mut listed = Vec::new();
                view.range(&b"k1"[..]..b"k7", &mut |key, value| {
                    listed.push((key.to_vec(), value.to_vec()));
                    Ok(Flow::Continue(()))
                })?;
                Ok(Some((listed, model.keys().map(|key| view.get(key)).collect::<Result<Vec<_>>>()?)))
            });
            // An index that lacks more than it has is not used.
            if is_stored || ask().is_none() {
                index.keep_up(Effort::Brief);
            }
            let (listed, values) = ask().expect("the index is usable");
            let in_range = model.range(b"k1".to_vec()..b"k7".to_vec());
            let present = in_range.filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
            prop_assert_eq!(listed, Vec::from_iter(present));
            prop_assert_eq!(values, Vec::from_iter(model.values().cloned()));
        }
    }
}
