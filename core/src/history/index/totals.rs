//! The sums for each day and each stretch of days: keeping them up, and answering from them.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use super::layout::{
    DAYS_IN_A_STRETCH, Key, NO_DAY, PeriodTotals, RunFigures, Table, day_of, for_each, number_in, position_in,
    runs_of_day,
};
use crate::Result;
use crate::history::summary::{Tallying, Totals};
use crate::index::{Changes, Entries, Position, encode};
use crate::time::{DAY, Window};

/// [`PeriodTotals`] in the making.
#[derive(Default)]
struct Period {
    last_end: Position,
    by_kind: BTreeMap<u32, Totals>,
}

impl Period {
    fn add(&mut self, last_end: Position, figures: &[RunFigures]) {
        self.last_end = self.last_end.max(last_end);
        for figures in figures {
            self.by_kind.entry(figures.kind).or_default().add(&figures.totals);
        }
    }

    fn finish(self) -> PeriodTotals {
        let by_kind = self.by_kind.into_iter().map(|(kind, totals)| RunFigures { kind, totals });
        PeriodTotals { last_end: self.last_end, by_kind: by_kind.collect() }
    }
}

/// The runs whose entries a batch has put, by their day and the position of their end.
#[derive(Default)]
pub(super) struct ChangedRuns(BTreeMap<i64, BTreeMap<Position, RunFigures>>);

impl ChangedRuns {
    pub fn add(&mut self, ts: f64, position: Position, figures: RunFigures) {
        self.0.entry(day_of(ts)).or_default().insert(position, figures);
    }

    /// Sums their days and stretches again. A run's old figures are not subtracted, since a latest time cannot be.
    pub fn sum_again(self, known: &dyn Entries, changes: &mut Changes) -> Result<()> {
        let mut stretches: BTreeMap<i64, Period> = BTreeMap::new();
        for (&day, changed) in &self.0 {
            let mut totals = Period::default();
            for (&end, &run) in changed {
                totals.add(end, &[run]);
            }
            for_each(known, runs_of_day(day), |key, run: RunFigures| {
                let end = position_in(key);
                if !changed.contains_key(&end) {
                    totals.add(end, &[run]);
                }
                Ok(())
            })?;
            let totals = totals.finish();
            changes.put(&Key::new(Table::Days).number(day), &encode(&totals));
            stretches.entry(day.div_euclid(DAYS_IN_A_STRETCH)).or_default().add(totals.last_end, &totals.by_kind);
        }
        for (stretch, mut totals) in stretches {
            for_each(known, keys_of(Table::Days, days_of_stretch(stretch)), |key, day: PeriodTotals| {
                if !self.0.contains_key(&number_in(key)) {
                    totals.add(day.last_end, &day.by_kind);
                }
                Ok(())
            })?;
            changes.put(&Key::new(Table::Stretches).number(stretch), &encode(&totals.finish()));
        }
        Ok(())
    }
}

fn days_of_stretch(stretch: i64) -> RangeInclusive<i64> {
    stretch * DAYS_IN_A_STRETCH..=(stretch + 1) * DAYS_IN_A_STRETCH - 1
}

pub(super) fn keys_of(table: Table, periods: RangeInclusive<i64>) -> Range<Key> {
    Key::new(table).number(*periods.start())..Key::new(table).number(periods.end() + 1)
}

/// The days that a window touches. Only one with no ends has the runs whose time is not known.
pub(super) fn days_in(window: Window) -> RangeInclusive<i64> {
    let last = if window.is_bounded() { NO_DAY - 1 } else { NO_DAY };
    // An end that is too far off to be a date is beyond every run.
    let day = |ts: f64| (ts.floor() as i64).div_euclid(DAY as i64).clamp(-NO_DAY, last);
    window.since.map_or(-NO_DAY, day)..=window.until.map_or(last, day)
}

/// Adds the runs of a window to a summary. It takes the sums of each period that lies wholly in the window and in one
/// group, and goes into the parts of any other.
pub(super) fn tally(entries: &dyn Entries, window: Window, tallying: &mut Tallying) -> Result<()> {
    let days = days_in(window);
    let stretches = days.start().div_euclid(DAYS_IN_A_STRETCH)..=days.end().div_euclid(DAYS_IN_A_STRETCH);
    let mut summing = Summing { entries, window, tallying };
    for stretch in summing.take_whole(Table::Stretches, stretches, DAYS_IN_A_STRETCH)? {
        let all = days_of_stretch(stretch);
        let touched = *all.start().max(days.start())..=*all.end().min(days.end());
        for day in summing.take_whole(Table::Days, touched, 1)? {
            summing.take_runs(day)?;
        }
    }
    Ok(())
}

struct Summing<'a, 'z> {
    entries: &'a dyn Entries,
    window: Window,
    tallying: &'a mut Tallying<'z>,
}

impl Summing<'_, '_> {
    /// Takes the periods that can be taken whole, and gives the others that have runs.
    fn take_whole(&mut self, table: Table, periods: RangeInclusive<i64>, days: i64) -> Result<Vec<i64>> {
        let mut others = Vec::new();
        for_each(self.entries, keys_of(table, periods), |key, totals: PeriodTotals| {
            let period = number_in(key);
            if self.is_whole(period * days, days) {
                for figures in &totals.by_kind {
                    self.tallying.add(figures.kind, &figures.totals);
                }
            } else {
                others.push(period);
            }
            Ok(())
        })?;
        Ok(others)
    }

    fn is_whole(&mut self, first_day: i64, days: i64) -> bool {
        if first_day == NO_DAY {
            return !self.window.is_bounded();
        }
        let first = first_day as f64 * DAY;
        let last = ((first_day + days) as f64 * DAY).next_down();
        self.window.contains(first) && self.window.contains(last) && self.tallying.is_one_period(first, last)
    }

    fn take_runs(&mut self, day: i64) -> Result<()> {
        for_each(self.entries, runs_of_day(day), |_, run: RunFigures| {
            if self.window.contains(run.totals.latest_ts.unwrap_or(f64::NAN)) {
                self.tallying.add(run.kind, &run.totals);
            }
            Ok(())
        })
    }
}
