//! Adding runs up by group. A scan adds them one at a time, and the side index many at once.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::fields::count;
use super::result::Standing;
use super::{Group, GroupBy, Grouping, RowView, Tally};
use crate::hash::OrderedMap;
use crate::spend::Money;
use crate::time::{self, Calendar, Zone};
use crate::{Text, text};

/// All that decides a run's group and class, but for its time.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash, Serialize)]
pub(super) struct RunKind {
    pub role: Option<Text>,
    pub model: Option<Text>,
    pub host: Option<Text>,
    pub stage: Option<Text>,
    pub standing: Standing,
}

impl RunKind {
    pub fn of(row: &RowView) -> Self {
        Self {
            role: row.role.cloned(),
            model: row.model.cloned(),
            host: row.host.cloned(),
            stage: row.stage.cloned(),
            standing: row.standing(),
        }
    }
}

/// The sums of some runs of one kind. They are whole numbers, so that the order of adding does not matter.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Totals {
    pub runs: u64,
    tokens: u64,
    pico_dollars: i128,
    unpriced_calls: u64,
    micros: Option<u64>,
    /// The latest of their times that is valid.
    pub latest_ts: Option<f64>,
}

impl Totals {
    #[inline]
    pub fn of(row: &RowView) -> Self {
        Self {
            runs: 1,
            tokens: row.tokens.and_then(count).unwrap_or(0),
            pico_dollars: row.cost_usd.and_then(Money::from_dollars).unwrap_or_default().picos(),
            unpriced_calls: row.unpriced_calls.and_then(count).unwrap_or(0),
            micros: row.duration_ms.map(|ms| (ms * 1000.0 + 0.5) as u64),
            latest_ts: time::is_valid(row.ts).then_some(row.ts),
        }
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.pico_dollars = self.pico_dollars.saturating_add(other.pico_dollars);
        self.unpriced_calls = self.unpriced_calls.saturating_add(other.unpriced_calls);
        if let Some(micros) = other.micros {
            self.micros = Some(self.micros.unwrap_or(0).saturating_add(micros));
        }
        self.latest_ts = later(self.latest_ts, other.latest_ts);
    }
}

fn later(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    if b > a { b } else { a }
}

/// The [`Tally`] of one group, while its sums are still whole numbers.
#[derive(Default)]
struct GroupTotals {
    counts: Tally,
    sums: Totals,
}

impl GroupTotals {
    fn add(&mut self, standing: Standing, totals: &Totals) {
        let counts = &mut self.counts;
        match standing {
            Standing::Merged => counts.merged += totals.runs,
            Standing::Pending => counts.pending += totals.runs,
            Standing::Unchanged | Standing::Cancelled => counts.none += totals.runs,
            Standing::Refused => counts.refused += totals.runs,
            Standing::Problem => counts.problems += totals.runs,
        }
        if matches!(standing, Standing::Merged | Standing::Pending) {
            counts.last_change_ts = later(counts.last_change_ts, totals.latest_ts);
        }
        self.sums.add(totals);
    }

    fn tally(&self) -> Tally {
        Tally {
            runs: self.sums.runs,
            changes: self.counts.merged + self.counts.pending,
            tokens: self.sums.tokens,
            cost_usd: Money::from_picos(self.sums.pico_dollars).dollars(),
            unpriced_calls: self.sums.unpriced_calls,
            duration_ms: self.sums.micros.map(|micros| micros as f64 / 1000.0),
            ..self.counts
        }
    }
}

/// A summary in the making.
pub(super) struct Tallying<'z> {
    by: Grouping,
    /// If it groups by day or month.
    calendar: Option<Calendar<'z>>,
    /// By the number of a [`RunKind`] and, if there is a calendar, the local day.
    totals: OrderedMap<(u32, Option<i64>), Totals>,
}

impl<'z> Tallying<'z> {
    pub fn new(by: Grouping, zone: &'z Zone) -> Self {
        let is_by_time = by.as_slice().iter().any(|by| matches!(by, GroupBy::Day | GroupBy::Month));
        Self { by, calendar: is_by_time.then(|| Calendar::new(zone)), totals: OrderedMap::default() }
    }

    /// Adds runs that all fall into the same group.
    #[inline]
    pub fn add(&mut self, kind: u32, totals: &Totals) {
        let day = self.calendar.as_mut().zip(totals.latest_ts).and_then(|(calendar, ts)| calendar.day(ts));
        self.totals.entry((kind, day)).or_default().add(totals);
    }

    /// Whether runs of one kind fall into the same group at any time from the first to the last.
    pub fn is_one_period(&mut self, first: f64, last: f64) -> bool {
        let Some(calendar) = &mut self.calendar else { return true };
        let Some(days) = calendar.days_between(first, last) else { return false };
        let is_by_day = self.by.as_slice().contains(&GroupBy::Day);
        days.start() == days.end() || (!is_by_day && time::month_key(*days.start()) == time::month_key(*days.end()))
    }

    /// The numbers of the kinds that have been added. One may come several times.
    pub fn kinds(&self) -> impl Iterator<Item = u32> {
        self.totals.keys().map(|&(kind, _)| kind)
    }

    /// The groups and their total, given the kind that each number stands for. Runs with none are left out.
    pub fn finish<'k>(self, kind_of: impl Fn(u32) -> Option<&'k RunKind>) -> (Vec<Group>, Tally) {
        let by = self.by.as_slice();
        let mut keys = Vec::with_capacity(self.totals.len() * by.len());
        let mut parts = Vec::with_capacity(self.totals.len());
        for (&(kind, day), totals) in &self.totals {
            let Some(kind) = kind_of(kind) else { continue };
            keys.extend(by.iter().map(|&by| key(by, kind, day)));
            parts.push((kind.standing, totals));
        }
        let keys_of = |part: usize| &keys[part * by.len()..][..by.len()];

        let mut total = GroupTotals::default();
        let mut groups = OrderedMap::<_, GroupTotals>::with_capacity_and_hasher(parts.len(), Default::default());
        for (part, (standing, totals)) in parts.into_iter().enumerate() {
            groups.entry(keys_of(part)).or_default().add(standing, totals);
            total.add(standing, totals);
        }
        let mut groups = Vec::from_iter(&groups);
        groups.sort_by(|(a, _), (b, _)| {
            let mut orders = a.iter().zip(**b).map(|(a, b)| compare_keys(a.as_deref(), b.as_deref()));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        let group = |(keys, totals): (&&[Option<Text>], &GroupTotals)| Group {
            key: keys.first().cloned().flatten(),
            keys: if matches!(self.by, Grouping::Each(_)) { keys.to_vec() } else { Vec::new() },
            tally: totals.tally(),
        };
        (groups.into_iter().map(group).collect(), total.tally())
    }
}

fn key(by: GroupBy, kind: &RunKind, day: Option<i64>) -> Option<Text> {
    match by {
        GroupBy::Role => kind.role.clone(),
        GroupBy::Model => kind.model.clone(),
        GroupBy::Host => kind.host.clone(),
        GroupBy::Stage => kind.stage.clone(),
        GroupBy::Day => day.map(time::day_key),
        GroupBy::Month => day.map(time::month_key),
    }
}

/// JavaScript's order of strings, with an unknown key last.
pub(crate) fn compare_keys(a: Option<&[u8]>, b: Option<&[u8]>) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) => text::compare(a, b),
        _ => a.is_none().cmp(&b.is_none()),
    }
}
