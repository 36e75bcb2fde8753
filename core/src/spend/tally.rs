//! Adding up the rows that count. A scan and the side index differ only in how they find those.

use std::cmp::Reverse;

use super::calls::CallReader;
use super::prices::Rates;
use super::rows::Basis;
use super::runs::{RunKey, RunSet, is_failure};
use super::sums::Totals;
use super::{
    Budget, Call, Calls, Column, Group, Grouping, Groups, Labels, Money, Pricing, Reader, Rollup, Rows, RunTotal,
    Selection, Tokens,
};
use crate::Text;
use crate::hash::Map;
use crate::json::Skipped;
use crate::names::PerName;
use crate::time::Zone;

/// What a query asks for.
#[derive(Clone, Debug)]
pub(super) enum Want {
    Rollup {
        groupings: Vec<Grouping>,
        has_list_keys: bool,
        budget: Option<f64>,
    },
    Calls,
    /// The own calls of each of these runs.
    RunTotals(Vec<RunKey>),
}

/// A checked query.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub want: Want,
    pub selection: Selection,
    /// Only the calls of this run and its descendants.
    pub tree: Option<RunKey>,
    /// Only the own calls of these runs.
    pub runs: Option<RunSet>,
    pub only_wasted: bool,
    pub zone: Zone,
    pub pricing: Pricing,
}

impl Plan {
    pub fn groupings(&self) -> &[Grouping] {
        match &self.want {
            Want::Rollup { groupings, .. } => groupings,
            Want::Calls | Want::RunTotals(_) => &[],
        }
    }

    /// The columns that it filters or groups by.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.groupings().iter().flat_map(|grouping| grouping.columns()).copied().chain(self.selection.columns())
    }

    pub fn reader(&self) -> Reader {
        let reader = Reader::checked(self.columns(), &self.pricing);
        Reader { links: self.tree.is_some(), text: matches!(self.want, Want::Calls), ..reader }
    }

    /// The runs whose calls it asks for, given the members of its tree. It is `None` for all calls.
    pub fn members(&self, tree: Option<RunSet>) -> Option<RunSet> {
        match (tree, &self.runs) {
            (Some(tree), Some(runs)) => Some(tree.intersection(runs).copied().collect()),
            (tree, runs) => tree.or_else(|| runs.clone()),
        }
    }
}

/// One call, or a subtotal of calls that agree in all that the query looks at.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub totals: Totals,
    pub basis: Basis,
    pub is_wasted: bool,
}

impl Item {
    /// Estimates its amount, if it has none and the rates cover its counts.
    #[inline]
    pub fn price(&mut self, rates: Option<&Rates>) {
        if self.basis == Basis::Counts
            && let Some(amount) = rates.and_then(|rates| rates.estimate(&self.totals.tokens))
        {
            self.totals.amount = amount;
            self.totals.unpriced_calls = 0;
        }
    }
}

impl Rows {
    #[inline]
    pub(super) fn item(&self, index: usize, is_wasted: bool) -> Item {
        let row = &self.rows[index];
        let totals = Totals::of_call(Money::from_dollars(row.amount), Tokens::rounded(row.counts));
        Item { totals, basis: row.basis, is_wasted }
    }

    /// For each of these rows, whether it was wasted: as its run was if that has ended, and otherwise by its status.
    pub(super) fn wasted(&self, rows: &[usize], mut ended_in_vain: impl FnMut(RunKey) -> Option<bool>) -> Vec<bool> {
        let mut by_run = PerName::new(&self.labels.names);
        let mut by_status = PerName::new(&self.labels.names);
        let is_wasted = |&row: &usize| {
            let of_run = by_run.get(self.labels.name(Column::Run, row), |id| ended_in_vain(RunKey::of(id?)));
            let status = self.labels.name(Column::Status, row);
            of_run.unwrap_or_else(|| by_status.get(status, |status| status.is_some_and(|word| is_failure(word))))
        };
        rows.iter().map(is_wasted).collect()
    }
}

/// An answer in the making.
#[derive(Debug)]
pub(super) struct Tally {
    pub plan: Plan,
    /// See [`Plan::members`].
    pub members: Option<RunSet>,
    wasted: Totals,
    groups: Groups<Totals>,
    calls: Vec<Call>,
    by_run: Map<RunKey, (Totals, Option<f64>)>,
}

impl Tally {
    pub fn new(plan: Plan, members: Option<RunSet>) -> Self {
        Self {
            groups: Groups::new(plan.groupings(), plan.zone.clone(), None),
            plan,
            members,
            wasted: Totals::default(),
            calls: Vec::new(),
            by_run: Map::default(),
        }
    }

    /// Keeps those of the rows that are of the right runs, times and text fields.
    pub fn retain(&self, labels: &Labels, rows: &mut Vec<usize>) {
        if let Some(members) = &self.members {
            let mut known = PerName::new(&labels.names);
            let is_member = |id: Option<&Text>| id.is_some_and(|id| members.contains(&RunKey::of(id)));
            rows.retain(|&row| known.get(labels.name(Column::Run, row), is_member));
        }
        self.plan.selection.retain(labels, rows);
    }

    /// Takes rows that count by the rule for keys and were [retained](Self::retain), with whether each was wasted.
    pub fn add_rows(&mut self, block: &Rows, mut rows: Vec<usize>, wasted: &[bool]) {
        let labels = &block.labels;
        let mut items: Vec<Item> = rows.iter().zip(wasted).map(|(&row, &wasted)| block.item(row, wasted)).collect();
        self.refine(labels, &mut rows, &mut items);
        match self.plan.want {
            Want::Rollup { .. } => self.sum(labels, &rows, &items),
            Want::Calls => {
                let mut reader = CallReader::new();
                for (&row, item) in rows.iter().zip(&items) {
                    self.calls.push(reader.call(block.line(row), &block.rows[row], &item.totals));
                }
            }
            Want::RunTotals(_) => self.sum_by_run(labels, &rows, &items),
        }
    }

    /// Takes subtotals that were made with nobody's prices. It takes none and says `false` if the caller's prices
    /// would give their rows other amounts one by one than together.
    pub fn add_subtotals(&mut self, labels: &Labels, all: &[Item]) -> bool {
        let pricing = &self.plan.pricing;
        let mut rows: Vec<usize> = (0..all.len()).collect();
        self.retain(labels, &mut rows);
        let is_exact = |&row: &usize| match all[row].basis {
            Basis::Settled => true,
            Basis::Counts => {
                labels.text(Column::Model, row).and_then(|model| pricing.rates(model)).is_none_or(Rates::is_linear)
            }
            Basis::Usage => pricing.digest().is_none(),
        };
        if !rows.iter().all(is_exact) {
            return false;
        }
        let mut items = rows.iter().map(|&row| all[row]).collect();
        self.refine(labels, &mut rows, &mut items);
        self.sum(labels, &rows, &items);
        true
    }

    /// Leaves out what is not wasted, if the query asks so, and applies the caller's prices.
    fn refine(&self, labels: &Labels, rows: &mut Vec<usize>, items: &mut Vec<Item>) {
        if self.plan.only_wasted {
            let mut wasted = items.iter().map(|item| item.is_wasted);
            rows.retain(|_| wasted.next() == Some(true));
            items.retain(|item| item.is_wasted);
        }
        if self.plan.pricing.has_rates() {
            let mut rates = PerName::new(&labels.names);
            for (&row, item) in rows.iter().zip(items) {
                item.price(rates.get(labels.name(Column::Model, row), |model| self.plan.pricing.rates(model?)));
            }
        }
    }

    fn sum(&mut self, labels: &Labels, rows: &[usize], items: &[Item]) {
        for item in items.iter().filter(|item| item.is_wasted) {
            self.wasted.add(&item.totals);
        }
        self.groups.add(labels, rows, |sums, index| sums.add(&items[index].totals));
    }

    fn sum_by_run(&mut self, labels: &Labels, rows: &[usize], items: &[Item]) {
        for (&row, item) in rows.iter().zip(items) {
            let run = labels.text(Column::Run, row).map_or(RunKey::NONE, |id| RunKey::of(id));
            let (totals, last_time) = self.by_run.entry(run).or_default();
            totals.add(&item.totals);
            let time = labels.times[row];
            if !time.is_nan() && last_time.is_none_or(|last| time > last) {
                *last_time = Some(time);
            }
        }
    }

    pub fn into_rollup(self, duplicates: u64, skipped: Skipped) -> Rollup {
        let (has_list_keys, budget) = match self.plan.want {
            Want::Rollup { has_list_keys, budget, .. } => (has_list_keys, budget),
            Want::Calls | Want::RunTotals(_) => (false, None),
        };
        let mut total = Totals::default();
        for totals in self.groups.sums() {
            total.add(totals);
        }
        Rollup {
            total: total.to_sums(),
            groups: ranked(&self.groups, has_list_keys),
            wasted: self.wasted.to_sums(),
            duplicates,
            time_zone: self.plan.zone.name().into(),
            budget: budget.map(|limit| Budget::new(limit, &total)),
            skipped,
        }
    }

    pub fn into_calls(self, skipped: Skipped) -> Calls {
        Calls { calls: self.calls, skipped }
    }

    pub fn into_run_totals(self) -> Vec<RunTotal> {
        let Want::RunTotals(runs) = &self.plan.want else { return Vec::new() };
        let total = |run| {
            let (totals, last_ts) = self.by_run.get(run).copied().unwrap_or_default();
            RunTotal { sums: totals.to_sums(), last_ts }
        };
        runs.iter().map(total).collect()
    }
}

/// The groups with the largest amount first, and equal ones in the order of their keys.
fn ranked(groups: &Groups<Totals>, has_list_keys: bool) -> Vec<Group> {
    let group = |(group, totals): (usize, &Totals)| Group {
        key: groups.key(group, 0).cloned(),
        keys: if has_list_keys { groups.keys(group).map(Option::<&Text>::cloned).collect() } else { Vec::new() },
        sums: totals.to_sums(),
    };
    let mut ranked = Vec::from_iter(groups.sums().iter().enumerate().map(group));
    // No amount is negative, so their bits are in the same order as they are.
    ranked.sort_by_cached_key(|group| Reverse(group.sums.amount.to_bits()));
    for tied in ranked.chunk_by_mut(|a, b| a.sums.amount == b.sums.amount) {
        tied.sort_unstable_by(|a, b| {
            let by_list = || a.keys.iter().map(missing_last).cmp(b.keys.iter().map(missing_last));
            missing_last(&a.key).cmp(&missing_last(&b.key)).then_with(by_list)
        });
    }
    ranked
}

/// What a key is sorted by.
fn missing_last(key: &Option<Text>) -> (bool, Option<&Text>) {
    (key.is_none(), key.as_ref())
}
