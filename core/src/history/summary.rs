//! Counting runs by role, model or day.

use super::runs::Runs;
use super::{Class, Plan, RunView};
use crate::choice::words;
use crate::json::{Field, Printer, Skipped, ToJson};
use crate::names::{Name, Names, PerName};
use crate::time::{self, Calendar};
use crate::{Text, text};

/// How a summary groups runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    /// By who ran them.
    Role,
    /// By model.
    Model,
    /// By the local day on which they ended.
    Day,
}

words!(GroupBy { "role" => Role, "model" => Model, "day" => Day });

/// The counts and sums of some runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// How many runs there are.
    pub runs: u64,
    /// How many are in [`Class::Changes`].
    pub changes: u64,
    /// How many are in [`Class::None`].
    pub none: u64,
    /// How many are in [`Class::Refused`].
    pub refused: u64,
    /// How many are in [`Class::Problems`].
    pub problems: u64,
    /// The tokens they used.
    pub tokens: f64,
    /// What they cost, in dollars.
    pub cost_usd: f64,
    /// When the latest run with a change ended.
    pub last_change_ts: Option<f64>,
    /// The time taken by those whose start is known.
    pub duration_ms: Option<f64>,
}

/// What one run adds to a [`Tally`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counted {
    pub class: Class,
    pub ts: f64,
    pub tokens: f64,
    pub cost_usd: f64,
    pub duration_ms: Option<f64>,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, run: &Counted) {
        self.runs += 1;
        self.changes += u64::from(run.class == Class::Changes);
        self.none += u64::from(run.class == Class::None);
        self.refused += u64::from(run.class == Class::Refused);
        self.problems += u64::from(run.class == Class::Problems);
        self.tokens += run.tokens;
        self.cost_usd += run.cost_usd;
        if self.last_change_ts.is_none_or(|last| run.ts > last) && run.class == Class::Changes && time::is_valid(run.ts)
        {
            self.last_change_ts = Some(run.ts);
        }
        if let Some(ms) = run.duration_ms {
            self.duration_ms = Some(self.duration_ms.unwrap_or(0.0) + ms);
        }
    }

    pub(crate) const KEYS: [&str; 9] =
        ["runs", "changes", "none", "refused", "problems", "tokens", "costUsd", "lastChangeTs", "durationMs"];

    /// The counts and sums in the order of the fields.
    pub fn values(&self) -> [Field<'static>; 9] {
        let [runs, changes, none, refused, problems] =
            [self.runs, self.changes, self.none, self.refused, self.problems].map(|count| Some(count as f64));
        let (tokens, cost) = (Some(self.tokens), Some(self.cost_usd));
        [runs, changes, none, refused, problems, tokens, cost, self.last_change_ts, self.duration_ms]
            .map(|number| number.map_or(Field::Null, Field::Number))
    }
}

impl ToJson for Tally {
    fn write_json(&self, out: &mut Printer) {
        out.object(|tally| _ = tally.present(Self::KEYS, self.values()));
    }
}

/// The runs of one role, model or day.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The role, the model or the day as `YYYY-MM-DD`. It is `None` for the runs where that is not known.
    pub key: Option<Text>,
    /// Their counts and sums.
    pub tally: Tally,
}

impl ToJson for Group {
    fn write_json(&self, out: &mut Printer) {
        out.object(|group| _ = group.field("key", &self.key).present(Tally::KEYS, self.tally.values()));
    }
}

/// The answer to a summary query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The groups in the order of their keys, the unknown one last.
    pub groups: Vec<Group>,
    /// All runs together.
    pub total: Tally,
    /// As in [`Rows`](super::Rows).
    pub covered: bool,
    /// As in [`Rows`](super::Rows).
    pub skipped: Skipped,
}

impl ToJson for Summary {
    fn write_json(&self, out: &mut Printer) {
        out.object(|answer| {
            answer.field("groups", &self.groups).field("total", &self.total);
            answer.field("covered", &self.covered).field("skipped", &self.skipped);
        });
    }
}

/// A summary in the making.
#[derive(Debug, Default)]
pub(crate) struct Tallies {
    keys: Names,
    /// By the index of a key.
    groups: Vec<Tally>,
    total: Tally,
}

impl Tallies {
    pub(super) fn of_runs(runs: &Runs, listed: &[u32], by: GroupBy, no_role: Option<&[u8]>, plan: &Plan) -> Self {
        let (mut tallies, mut calendar) = (Self::default(), Calendar::new(&plan.zone));
        let (mut by_name, mut last_day) = (PerName::new(&runs.names), None);
        for &index in listed {
            let (run, view) = (&runs.all[index as usize], runs.view(index, plan));
            let group = match by {
                GroupBy::Role => by_name.get(run.source, |_| tallies.group(view.role.map(|role| &**role).or(no_role))),
                GroupBy::Model => by_name.get(run.model(), |model| tallies.group(model.map(|model| &**model))),
                GroupBy::Day => match (calendar.day(view.ms()), last_day) {
                    (day, Some((last, group))) if day == last => group,
                    (day, _) => last_day.insert((day, tallies.group(day.map(time::day_key).as_deref()))).1,
                },
            };
            tallies.add(group, &Counted::from(&view));
        }
        tallies
    }

    /// The group with a key, which may be new.
    #[inline]
    pub fn group(&mut self, key: Option<&[u8]>) -> Name {
        let group = self.keys.add_some(key);
        self.groups.resize(self.keys.table_length(), Tally::default());
        group
    }

    #[inline(always)]
    pub fn add(&mut self, group: Name, run: &Counted) {
        self.groups[group.index()].add(run);
        self.total.add(run);
    }

    pub fn finish(self) -> (Vec<Group>, Tally) {
        let groups = self.keys.iter().zip(self.groups).filter(|(_, tally)| tally.runs > 0);
        let mut groups: Vec<Group> = groups.map(|(key, tally)| Group { key: key.cloned(), tally }).collect();
        groups.sort_unstable_by(|a, b| match (&a.key, &b.key) {
            (Some(a), Some(b)) => text::compare(a, b),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
        (groups, self.total)
    }
}

impl From<&RunView<'_>> for Counted {
    #[inline]
    fn from(run: &RunView) -> Self {
        let (tokens, cost_usd) = (run.tokens.unwrap_or(0.0), run.cost_usd.unwrap_or(0.0));
        Self { class: run.class, ts: run.ms(), tokens, cost_usd, duration_ms: run.duration_ms }
    }
}
