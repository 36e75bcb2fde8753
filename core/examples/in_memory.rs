//! A harness's records in three vectors, with no other crate: one run that merges, and one whose owner dies.

use runcore::Result;
use runcore::history::{self, Search};
use runcore::json::Chunk;
use runcore::recorder::{
    Begin, Counters, End, Ending, MergeUpdate, Ownerless, Record, Replay, RunEventReader, followed_to,
};
use runcore::registry::Index;
use runcore::scan::BlockReader;
use runcore::spend::{self, Prices, Pricing};
use runcore::time::{Clock, Zone};

#[derive(Default)]
struct Records {
    index: Index,
    log: Vec<u8>,
    ledger: Vec<u8>,
    now: f64,
}

impl Records {
    /// Brings the index up to date with the log. Here a place in the log is just an offset.
    fn follow_log(&mut self) {
        let from = followed_to(&self.index).and_then(|place| place.to_str().parse().ok()).unwrap_or(0);
        let mut replay = Replay::of_rest(&self.index, 50);
        replay.take(RunEventReader::default().read(Chunk::new(&self.log[from..])));
        replay.apply(&mut self.index, Ownerless::Leave, self.log.len().to_string().into());
    }

    fn begin(&mut self, id: &str, begin: &Begin) -> Result<Record> {
        self.follow_log();
        let number = Counters::stored(&self.index).highest(&begin.role).unwrap_or(0) + 1;
        let mut row = begin.row(id.into(), self.now)?;
        let record = begin.admit(&mut row, number, None, &self.index);
        self.log.extend(record.start_line(&row)?);
        self.index.put(row);
        Ok(record)
    }

    fn spend(&mut self, run: &Record, call: &str) -> Result<()> {
        self.ledger.extend(run.spend_line(call.as_bytes(), None, &Pricing::default(), self.now)?);
        Ok(())
    }

    /// Without an ending, the run's owner is dead.
    fn end(&mut self, run: &Record, ending: Option<Ending>) -> Result<()> {
        self.follow_log();
        let own_calls = spend::Where { runs: Some(vec![run.id.clone()]), ..Default::default() };
        let query = spend::Query { filter: own_calls, ..Default::default() };
        let clock = Clock { now: self.now, zone: Zone::UTC };
        let spent = query.rollup(&self.ledger, &self.log, &Prices::default(), &clock)?.total;
        let end = End { ending, stop: None, at: self.now };
        if let Some(lines) = self.index.edit(&run.id, |row| run.end_lines(row, &end, &spent)) {
            self.log.extend(lines?);
        }
        Ok(())
    }

    fn update_merge(&mut self, run: &Record, update: &MergeUpdate) -> Result<()> {
        let state = Search::for_run(&run.id).run(&self.log)?.merge();
        let (lines, _) = update.lines(&run.id, state, self.now)?;
        self.log.extend(lines);
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut records = Records::default();
    let merged = records.begin("a", &Begin::of("feature"))?;
    let crashed = records.begin("b", &Begin::of("feature"))?;
    records.spend(&merged, r#"{"model":"large","tokens":{"input":900},"cost":0.5}"#)?;
    records.spend(&crashed, r#"{"model":"large","tokens":{"input":400},"cost":0.25}"#)?;
    records.now += 60_000.0;
    records.end(&merged, Some(Ending::with_commit("c0ffee")))?;
    records.update_merge(&merged, &MergeUpdate::Done)?;
    records.end(&crashed, None)?;

    let clock = Clock { now: records.now, zone: Zone::UTC };
    let rows = history::Query::default().rows(&records.log, &clock)?.rows;
    let facts = Vec::from_iter(rows.iter().map(|row| (row.run, row.result.clone(), row.cost_usd)));
    assert_eq!(facts, [(Some(2), Some("aborted".into()), Some(0.25)), (Some(1), Some("changed".into()), Some(0.5))]);
    let rollup = spend::Query::default().rollup(&records.ledger, &records.log, &Prices::default(), &clock)?;
    assert_eq!((rollup.total.amount, rollup.wasted.amount, records.index.running().count()), (0.75, 0.25, 0));
    Ok(())
}
