//! Putting rows into groups by one or more keys.

use super::{Column, Dimension, Labels};
use crate::Text;
use crate::hash::Map;
use crate::names::{Name, Names, PerName};
use crate::time::{Calendar, Zone, day_key, month_key};

/// Where one key of a row comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Grouping {
    /// The first of these columns that it has.
    Columns(&'static [Column]),
    /// The day of its time in the query's zone.
    Day,
    /// The month of that day.
    Month,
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
            Dimension::Role => &[Column::Role],
            Dimension::Stage => &[Column::Stage],
            Dimension::Host => &[Column::Host],
            Dimension::Day => return Self::Day,
            Dimension::Month => return Self::Month,
        })
    }
}

impl Grouping {
    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Columns(columns) => columns,
            Self::Day | Self::Month => &[],
        }
    }
}

/// The values of one key, numbered.
#[derive(Debug)]
struct Level {
    grouping: Grouping,
    keys: Names,
    /// The groups down to this key, in order of first appearance: each is a group of the level above and a key here.
    groups: Vec<(usize, Name)>,
    /// By the index of a key, the first group that has it. At the top level there is no other, so no hash is needed.
    first_groups: Vec<Option<u32>>,
    other_groups: Map<(usize, Name), usize>,
}

/// Some sum for each combination of keys, in order of first appearance.
#[derive(Debug)]
pub(crate) struct Groups<S> {
    levels: Vec<Level>,
    zone: Zone,
    /// The key of the rows that have none.
    default_key: Option<Text>,
    sums: Vec<S>,
}

impl<S: Default> Groups<S> {
    /// Groups by at least one key.
    pub fn new(groupings: &[Grouping], zone: Zone, default_key: Option<Text>) -> Self {
        Self { levels: groupings.iter().copied().map(Level::new).collect(), zone, default_key, sums: Vec::new() }
    }

    /// Gives `add` the sum of each row's group, with the row's index in `rows`.
    #[inline]
    pub fn add(&mut self, labels: &Labels, rows: &[usize], mut add: impl FnMut(&mut S, usize)) {
        let mut groups = vec![0; rows.len()];
        for level in &mut self.levels {
            let keys = level.keys_of(labels, rows, &self.zone, self.default_key.as_ref());
            level.first_groups.resize(level.keys.table_length(), None);
            for (group, key) in groups.iter_mut().zip(keys) {
                *group = level.group(*group, key);
            }
        }
        self.sums.resize_with(self.levels.last().map_or(1, |level| level.groups.len()), S::default);
        for (index, group) in groups.into_iter().enumerate() {
            add(&mut self.sums[group], index);
        }
    }

    /// The sum of each group.
    pub fn sums(&self) -> &[S] {
        &self.sums
    }

    /// A key of the group with this index in [`Groups::sums`]: the first for a `depth` of 0.
    pub fn key(&self, mut group: usize, depth: usize) -> Option<&Text> {
        for below in self.levels[depth + 1..].iter().rev() {
            (group, _) = below.groups[group];
        }
        let level = &self.levels[depth];
        let (_, key) = level.groups[group];
        level.keys.get(key)
    }

    /// All keys of that group.
    pub fn keys(&self, group: usize) -> impl Iterator<Item = Option<&Text>> {
        (0..self.levels.len()).map(move |depth| self.key(group, depth))
    }
}

impl Level {
    fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            keys: Names::default(),
            groups: Vec::new(),
            first_groups: Vec::new(),
            other_groups: Map::default(),
        }
    }

    /// The group with this key within a group of the level above. It may be new.
    #[inline]
    fn group(&mut self, above: usize, key: Name) -> usize {
        let new = self.groups.len();
        let first = *self.first_groups[key.index()].get_or_insert(new as u32) as usize;
        let is_first = self.groups.get(first).is_none_or(|&(above_first, _)| above_first == above);
        let group = if is_first { first } else { *self.other_groups.entry((above, key)).or_insert(new) };
        if group == new {
            self.groups.push((above, key));
        }
        group
    }

    fn keys_of(&mut self, labels: &Labels, rows: &[usize], zone: &Zone, default_key: Option<&Text>) -> Vec<Name> {
        let Grouping::Columns(columns) = self.grouping else { return self.dates_of(labels, rows, zone) };
        let mut known = PerName::new(&labels.names);
        let key_of = |&row: &usize| {
            let name = columns.iter().map(|&column| labels.name(column, row)).find(|&name| name != Name::NONE);
            known.get(name.unwrap_or(Name::NONE), |text| self.keys.share(text.or(default_key)))
        };
        rows.iter().map(key_of).collect()
    }

    fn dates_of(&mut self, labels: &Labels, rows: &[usize], zone: &Zone) -> Vec<Name> {
        let date_key = if self.grouping == Grouping::Month { month_key } else { day_key };
        let mut calendar = Calendar::new(zone);
        let mut last_day = None;
        let mut last_key = Name::NONE;
        let key_of = |&row: &usize| {
            let day = calendar.day(labels.times[row]);
            if day != last_day {
                last_day = day;
                last_key = self.keys.share(day.map(date_key).as_ref());
            }
            last_key
        };
        rows.iter().map(key_of).collect()
    }
}
