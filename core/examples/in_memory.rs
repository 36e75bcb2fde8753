//! A harness's records in three vectors, with no other crate: one run that merges, and one whose owner dies.

use runcore::history::{self, Search};
use runcore::json::Chunk;
use runcore::recorder::{Begin, Counters, Ending, MergeUpdate, Places, Record, Trail};
use runcore::registry::{Index, Liveness, Row};
use runcore::spend::{self, Prices, Pricing, Summing};
use runcore::time::{Clock, Zone};
use runcore::{Result, Text};

#[derive(Default)]
struct Records {
    index: Index,
    log: Vec<u8>,
    ledger: Vec<u8>,
    now: f64,
}

/// The bytes from a place on. Here a place is just an offset.
fn since<'a>(bytes: &'a [u8], place: &Text) -> Chunk<'a> {
    Chunk::new(&bytes[place.to_str().parse().unwrap_or(0)..])
}

impl Records {
    fn begin(&mut self, id: &str, begin: &Begin) -> Result<Record> {
        let rebuilt = || Some(Counters::in_log(Chunk::new(&self.log)));
        let mut counters = Counters::of(&self.index, rebuilt).unwrap_or_default();
        let places = Places { log: self.log.len().to_string().into(), ledger: self.ledger.len().to_string().into() };
        let mut row = Row::begin(id.into(), begin.role.clone(), &begin.options()?, self.now)?;
        row.set_recorder(begin.notes(&self.index, &mut counters, &places));
        let record = Record::of(&row).expect("the row has just been given its notes");
        self.index.other.set(Counters::KEY, counters.to_value());
        self.index.put(row);
        self.log.extend(record.start_line()?);
        Ok(record)
    }

    fn spend(&mut self, run: &Record, call: &str) -> Result<()> {
        self.ledger.extend(run.spend_line(call.as_bytes(), &Pricing::default(), self.now)?);
        Ok(())
    }

    fn end(&mut self, run: &Record, ending: Option<&Ending>) -> Result<()> {
        let mut trail = Trail::default();
        trail.take(run, Trail::reader().read(since(&self.log, &run.places.log)));
        let mut spent = Summing::of_runs([&run.id], &Pricing::default());
        spent.take_whole(since(&self.ledger, &run.places.ledger), Chunk::default());
        let closing = run.close(ending, &trail, &spent.into_run_totals()[0].sums, self.now)?;
        self.log.extend(closing.lines);
        self.index.edit(&run.id, |row| row.end(&closing.outcome, closing.ended_at));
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
    records.end(&merged, Some(&Ending::with_commit("c0ffee")))?;
    records.update_merge(&merged, &MergeUpdate::Done)?;
    for row in records.index.abandoned(|_| Liveness::Dead) {
        records.end(&Record::of(&row).expect("only a Recorder's rows are abandoned"), None)?;
    }

    let clock = Clock { now: records.now, zone: Zone::UTC };
    let rows = history::Query::default().rows(&records.log, &clock)?.rows;
    let facts = Vec::from_iter(rows.iter().map(|row| (row.run, row.result.clone(), row.cost_usd)));
    assert_eq!(facts, [(Some(2), Some("aborted".into()), Some(0.25)), (Some(1), Some("changed".into()), Some(0.5))]);
    let rollup = spend::Query::default().rollup(&records.ledger, &records.log, &Prices::default(), &clock)?;
    assert_eq!((rollup.total.amount, rollup.wasted.amount, records.index.running().count()), (0.75, 0.25, 0));
    Ok(())
}
