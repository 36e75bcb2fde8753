//! What the report asks of the records.

use std::collections::HashMap;

use jiff::civil::Date;
use runcore_host::history::{self, GroupBy, Row, Summary};
use runcore_host::spend::{self, Dimension, Rollup};
use runcore_host::{Ledger, Text};

use crate::args::WindowFlags;
use crate::calendar::Calendar;
use crate::exit::Result;
use crate::records::Records;

const DEAREST_RUNS: usize = 10;

pub struct Facts {
    /// By model, dearest first.
    pub spend: Rollup,
    /// By role.
    pub outcomes: Summary,
    /// Every day of the period, in order.
    pub days: Vec<Day>,
    pub dearest_runs: Vec<Row>,
}

pub struct Day {
    pub date: Date,
    pub spend: Vec<ModelSpend>,
}

pub struct ModelSpend {
    pub model: Option<Text>,
    pub dollars: f64,
}

impl Facts {
    pub fn gather(records: &Records, window: &WindowFlags, calendar: &Calendar) -> Result<Self> {
        let (history, ledger) = records.history_and_ledger()?;
        let calls = spend::Query {
            since: window.since.clone(),
            until: window.until.clone(),
            time_zone: window.zone.name.clone(),
            ..Default::default()
        };
        let runs = history::Query {
            since: window.since.clone(),
            until: window.until.clone(),
            time_zone: window.zone.name.clone(),
            ..Default::default()
        };
        let rows = history.rows(&runs)?.rows;
        let mut spend_by_day = spend_by_day(&ledger, &calls)?;
        let run_times = rows.iter().filter_map(|row| row.ts);
        let ends = [run_times.clone().min_by(f64::total_cmp), run_times.max_by(f64::total_cmp)];
        let run_days = ends.into_iter().filter_map(|ms| calendar.local(ms?)).map(|time| time.date());
        let dates = calendar.days(window, run_days.chain(spend_by_day.keys().copied()))?;
        let day = |date| Day { date, spend: spend_by_day.remove(&date).unwrap_or_default() };
        Ok(Self {
            spend: ledger.rollup(&calls)?,
            outcomes: history.summary(GroupBy::Role, &runs)?,
            days: dates.into_iter().map(day).collect(),
            dearest_runs: dearest(&rows),
        })
    }
}

fn spend_by_day(ledger: &Ledger, calls: &spend::Query) -> Result<HashMap<Date, Vec<ModelSpend>>> {
    let query = spend::Query { by_each: vec![Dimension::Day, Dimension::Model], ..calls.clone() };
    let mut days: HashMap<Date, Vec<ModelSpend>> = HashMap::new();
    for group in ledger.rollup(&query)?.groups {
        if let [Some(day), model] = &group.keys[..]
            && let Ok(date) = day.to_str().parse()
        {
            days.entry(date).or_default().push(ModelSpend { model: model.clone(), dollars: group.sums.amount });
        }
    }
    Ok(days)
}

fn dearest(rows: &[Row]) -> Vec<Row> {
    let cost = |row: &Row| row.cost_usd.unwrap_or(0.0);
    let mut priced: Vec<&Row> = rows.iter().filter(|row| cost(row) > 0.0).collect();
    priced.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    priced.into_iter().take(DEAREST_RUNS).cloned().collect()
}
