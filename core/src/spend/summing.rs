//! Adding rows up in file order.

use std::ops::Range;

use super::{Calls, Column, Dimension, Price, Prices, Reader, Rules, Sums, Times, Where};
use crate::Text;
use crate::hash::{Digest, DigestMap};
use crate::history::Evidence;
use crate::json::{Place, Raw, Skipped};
use crate::names::{Name, Names, PerName};
use crate::time::{Calendar, Window, Zone, day_key};

/// How rows are put into buckets.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Grouping {
    /// By the first of these columns that a row has.
    Columns(&'static [Column]),
    /// By the day of its time in the query's zone.
    LocalDay,
    /// The wasted rows alone, by their status.
    WastedByStatus,
}

impl From<Dimension> for Grouping {
    fn from(dimension: Dimension) -> Self {
        Self::Columns(match dimension {
            Dimension::Model => &[Column::Model],
            Dimension::Wave => &[Column::Wave],
            Dimension::Council => &[Column::CouncilRun, Column::CouncilName],
            Dimension::Project => &[Column::Project],
            Dimension::Op => &[Column::Op],
            Dimension::Run => &[Column::Run],
            Dimension::Tag => &[Column::Tag],
            Dimension::Day => return Self::LocalDay,
        })
    }
}

impl Grouping {
    fn columns(&self) -> &'static [Column] {
        match self {
            Self::Columns(columns) => columns,
            Self::LocalDay => &[],
            Self::WastedByStatus => &[Column::Status],
        }
    }
}

/// What a [`Summing`] adds up.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Each with the key for the rows that lack one, if they get any.
    pub groupings: Vec<(Grouping, Option<Text>)>,
    pub filter: Where,
    pub window: Window,
    pub times: Times,
    pub zone: Zone,
    pub prices: Prices,
    pub rules: Rules,
    /// Of how many kept rows the place is wanted.
    pub listed_rows: usize,
}

/// One filter: a row passes if any of these columns passes the test.
struct Condition<'a> {
    columns: &'static [Column],
    value: &'a Text,
}

impl Condition<'_> {
    fn holds(&self, column: Column, text: &Text) -> bool {
        match column {
            Column::Model => text.starts_with(self.value),
            Column::RunPath => {
                let ids = Raw::parse(text).and_then(Raw::items).unwrap_or_default();
                ids.iter().any(|id| id.field().string().as_deref() == Some(self.value))
            }
            _ => text == self.value,
        }
    }
}

impl Plan {
    fn conditions(&self) -> impl Iterator<Item = Condition<'_>> {
        let Where { wave, council, project, model, op, run, tag, failed: _ } = &self.filter;
        let all: [(&'static [Column], _); 7] = [
            (&[Column::Wave], wave),
            (&[Column::CouncilRun, Column::CouncilName], council),
            (&[Column::Project], project),
            (&[Column::Model], model),
            (&[Column::Op], op),
            (&[Column::Run, Column::RunPath], run),
            (&[Column::Tag], tag),
        ];
        all.into_iter().filter_map(|(columns, value)| Some(Condition { columns, value: value.as_ref()? }))
    }

    pub fn reader(&self) -> Reader {
        let mut columns = vec![Column::Status];
        columns.extend((self.rules == Rules::General).then_some(Column::Run));
        columns.extend((!self.prices.0.is_empty()).then_some(Column::Model));
        columns.extend(self.groupings.iter().flat_map(|(grouping, _)| grouping.columns()));
        columns.extend(self.conditions().flat_map(|condition| condition.columns));
        columns.sort_by_key(|&column| column as u8);
        columns.dedup();
        let needs_times = self.window.is_bounded() || self.groupings.iter().any(|(by, _)| *by == Grouping::LocalDay);
        Reader {
            columns,
            times: needs_times.then(|| self.times.clone()),
            rules: self.rules,
            spans: self.listed_rows > 0,
        }
    }
}

/// How the runs of a log ended, by their ids. Of two ends with one id, the later stands.
#[derive(Debug, Default)]
pub struct Endings(DigestMap<bool>);

impl Endings {
    /// Takes a chunk of the log. The last chunk comes first.
    pub fn take(&mut self, evidence: &Evidence) {
        for (run, in_vain) in evidence.endings() {
            self.0.entry(run).or_insert(in_vain);
        }
    }
}

/// Sums by key, in order of first appearance.
#[derive(Debug, Default)]
struct Buckets {
    keys: Names,
    /// The index in `sums` for each key, by its own index.
    places: Vec<Option<u32>>,
    sums: Vec<(Name, Sums)>,
}

impl Buckets {
    fn place(&mut self, key: Option<&Text>) -> u32 {
        let key = self.keys.share(key);
        self.places.resize(self.keys.table_length(), None);
        *self.places[key.index()].get_or_insert_with(|| {
            self.sums.push((key, Sums::default()));
            self.sums.len() as u32 - 1
        })
    }
}

/// What is to follow one reading of the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// The sums are complete.
    Done,
    /// Some keys were repeated. The same rows must be given once more, and those that lost are then left out.
    Again,
}

/// A spend query under way.
#[derive(Debug)]
pub struct Summing {
    pub(crate) plan: Plan,
    endings: Option<Endings>,
    /// How many rows this pass has seen.
    rows: u64,
    /// During the first pass, the latest row that has each key.
    latest: Option<DigestMap<u64>>,
    /// The rows that a later one with the same key replaces.
    pub(super) replaced: Vec<u64>,
    pub(crate) total: Sums,
    pub(crate) wasted: Sums,
    buckets: Vec<Buckets>,
    listed: Vec<Range<u64>>,
    pub(super) skipped: Skipped,
}

impl Summing {
    pub(crate) fn new(plan: Plan) -> Self {
        Self {
            buckets: plan.groupings.iter().map(|_| Buckets::default()).collect(),
            plan,
            endings: None,
            rows: 0,
            latest: Some(DigestMap::default()),
            replaced: Vec::new(),
            total: Sums::default(),
            wasted: Sums::default(),
            listed: Vec::new(),
            skipped: Skipped::default(),
        }
    }

    /// The reader that its chunks must go through.
    pub fn reader(&self) -> Reader {
        self.plan.reader()
    }

    /// Whether it must be told how runs ended before it takes these calls.
    pub fn needs_endings(&self, calls: &Calls) -> bool {
        self.endings.is_none() && calls.has_run_ids()
    }

    /// Tells it how runs ended. A row of a run that has ended is wasted if the run was, whatever its own status.
    pub fn set_endings(&mut self, endings: Endings) {
        self.endings = Some(endings);
    }

    /// Takes the chunk after those taken so far.
    pub fn take(&mut self, calls: &Calls, place: Place) {
        let first_row = self.rows;
        self.rows += calls.usage.len() as u64;
        let mut kept: Vec<usize> = (0..calls.usage.len()).collect();
        if let Some(latest) = &mut self.latest {
            self.replaced
                .extend(calls.keys.iter().filter_map(|&(row, key)| latest.insert(key, first_row + row as u64)));
            if !self.replaced.is_empty() {
                return;
            }
        } else {
            let mut replaced = self.replaced[self.replaced.partition_point(|&row| row < first_row)..].iter().peekable();
            kept.retain(|&row| replaced.next_if_eq(&&(first_row + row as u64)).is_none());
        }
        self.skipped.push_back(&calls.faults, place);
        self.filter(calls, &mut kept);
        let wasted = self.wasted_among(calls, &kept);
        let kept = if self.plan.filter.failed { &wasted } else { &kept };
        self.add(calls, kept, &wasted);
        let spans = kept.iter().take(self.plan.listed_rows - self.listed.len()).map(|&row| &calls.spans[row]);
        self.listed.extend(spans.map(|span| place.offset + u64::from(span.start)..place.offset + u64::from(span.end)));
    }

    fn filter(&self, calls: &Calls, rows: &mut Vec<usize>) {
        if self.plan.window.is_bounded() {
            rows.retain(|&row| self.plan.window.contains(calls.times[row]));
        }
        for condition in self.plan.conditions() {
            let mut known: Vec<_> =
                condition.columns.iter().map(|&column| (column, PerName::new(&calls.names))).collect();
            rows.retain(|&row| {
                known.iter_mut().any(|(column, known)| {
                    known.get(calls.name(*column, row), |text| text.is_some_and(|text| condition.holds(*column, text)))
                })
            });
        }
    }

    fn wasted_among(&self, calls: &Calls, rows: &[usize]) -> Vec<usize> {
        let (mut by_status, mut by_run) = (PerName::new(&calls.names), PerName::new(&calls.names));
        let endings = self.endings.as_ref().filter(|_| calls.has_run_ids());
        let is_wasted = |&row: &usize| {
            let of_run = endings.and_then(|Endings(endings)| {
                by_run.get(calls.name(Column::Run, row), |id| endings.get(&Digest::of(id?)).copied())
            });
            let failed = |status: Option<&Text>| status.is_some_and(|status| status != "complete");
            of_run.unwrap_or_else(|| by_status.get(calls.name(Column::Status, row), failed))
        };
        rows.iter().copied().filter(is_wasted).collect()
    }

    fn add(&mut self, calls: &Calls, kept: &[usize], wasted: &[usize]) {
        let Self { plan, buckets, .. } = self;
        let mut usage = calls.usage.unpack();
        if !plan.prices.0.is_empty() {
            let mut prices = PerName::<Option<&Price>>::new(&calls.names);
            for &row in kept {
                let price = prices.get(calls.name(Column::Model, row), |model| plan.prices.get(model?));
                usage[row] = usage[row].priced_by(price);
            }
        }
        self.total = kept.iter().fold(self.total, |sums, &row| sums.plus(&usage[row]));
        self.wasted = wasted.iter().fold(self.wasted, |sums, &row| sums.plus(&usage[row]));
        for ((grouping, if_absent), buckets) in plan.groupings.iter().zip(buckets) {
            let (mut places, columns) = (PerName::new(&calls.names), grouping.columns());
            let (mut calendar, mut last_day) = (Calendar::new(&plan.zone), None);
            for &row in if *grouping == Grouping::WastedByStatus { wasted } else { kept } {
                let place = match columns {
                    [] => match (calendar.day(calls.times[row]), last_day) {
                        (day, Some((last, place))) if day == last => place,
                        (day, _) => last_day.insert((day, buckets.place(day.map(day_key).as_ref()))).1,
                    },
                    [first, others @ ..] => {
                        let or_next =
                            |name, &column: &Column| if name == Name::NONE { calls.name(column, row) } else { name };
                        let name = others.iter().fold(calls.name(*first, row), or_next);
                        places.get(name, |key| buckets.place(key.or(if_absent.as_ref())))
                    }
                };
                buckets.sums[place as usize].1.add(&usage[row]);
            }
        }
    }

    /// Ends one reading of the ledger.
    pub fn end_pass(&mut self) -> Pass {
        if self.latest.take().is_none() || self.replaced.is_empty() {
            return Pass::Done;
        }
        self.replaced.sort_unstable();
        let (replaced, endings) = (std::mem::take(&mut self.replaced), self.endings.take());
        *self = Self { replaced, endings, latest: None, ..Self::new(self.plan.clone()) };
        Pass::Again
    }

    /// Where the first kept rows are in the file, as far as the query wants them.
    pub fn listed_rows(&self) -> &[Range<u64>] {
        &self.listed
    }

    /// The buckets of one grouping, in order of first appearance.
    pub(crate) fn buckets(&self, grouping: usize) -> impl Iterator<Item = (Option<&Text>, &Sums)> {
        let Buckets { keys, sums, .. } = &self.buckets[grouping];
        sums.iter().map(|(key, sums)| (keys.get(*key), sums))
    }

    /// The same, largest amount first.
    pub(crate) fn ranked(&self, grouping: usize) -> impl Iterator<Item = (Option<&Text>, &Sums)> {
        let Buckets { keys, sums, .. } = &self.buckets[grouping];
        let mut order: Vec<_> = sums.iter().map(|(_, sums)| sums.amount).zip(0u32..).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        order.into_iter().map(|(_, index)| &sums[index as usize]).map(|(key, sums)| (keys.get(*key), sums))
    }
}
