//! tumwater's summaries. Unlike the general ones, they add floating-point numbers in the order of the rows.

use super::format::{self, DASH, push_padding, width};
use super::rows::{peak_of, result_of, role_of};
use crate::Text;
use crate::history::{Class, Found, compare_keys};
use crate::json::{Field, Printer, ToJson, push_number};
use crate::names::Names;
use crate::time::{self, Calendar, Zone};

/// The classes, in the order in which tumwater lists them.
pub const CLASSES: [Class; 4] = [Class::Changes, Class::None, Class::Refused, Class::Problems];

/// The class of a result. Any word that is not tumwater's own is a problem.
#[inline]
pub fn class_of(result: &[u8]) -> Class {
    match result {
        b"changed" | b"queued" => Class::Changes,
        b"no_change" | b"skipped" | b"user_aborted" => Class::None,
        b"refused" => Class::Refused,
        _ => Class::Problems,
    }
}

/// What a summary groups rows by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// Who ran them.
    Role,
    /// Their model.
    Model,
}

impl By {
    pub(super) const ALL: [Self; 2] = [Self::Role, Self::Model];

    /// The key of a group's name, which is also the value of `--by`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::Model => "model",
        }
    }

    /// The key of the list of groups.
    pub fn list_key(self) -> &'static str {
        match self {
            Self::Role => "roles",
            Self::Model => "models",
        }
    }
}

/// The counts and sums of some rows, as JavaScript's numbers.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the keys of tumwater's groups")]
pub struct Tally {
    pub runs: f64,
    pub changes: f64,
    pub none: f64,
    pub refused: f64,
    pub problems: f64,
    pub tokens: f64,
    pub cost_usd: f64,
    pub last_change_ts: Option<f64>,
    pub duration_ms: Option<f64>,
    pub peak_context_tokens: Option<f64>,
    /// Whether a row had a peak before any had a duration. That is the order of the two keys.
    pub has_peak_first: bool,
}

/// What one row adds to a [`Tally`].
#[derive(Clone, Copy, Debug)]
struct Counted {
    class: Class,
    ts: f64,
    tokens: f64,
    cost_usd: f64,
    duration_ms: Option<f64>,
    peak_context_tokens: Option<f64>,
}

impl Tally {
    #[inline]
    fn add(&mut self, row: &Counted) {
        self.runs += 1.0;
        match row.class {
            Class::Changes => self.changes += 1.0,
            Class::None => self.none += 1.0,
            Class::Refused => self.refused += 1.0,
            Class::Problems => self.problems += 1.0,
        }
        self.tokens += row.tokens;
        self.cost_usd += row.cost_usd;
        let is_change = row.class == Class::Changes && time::is_valid(row.ts);
        if is_change && self.last_change_ts.is_none_or(|last| row.ts > last) {
            self.last_change_ts = Some(row.ts);
        }
        if let Some(ms) = row.duration_ms {
            self.duration_ms = Some(self.duration_ms.unwrap_or(0.0) + ms);
        }
        if let Some(peak) = row.peak_context_tokens {
            self.has_peak_first |= self.duration_ms.is_none();
            let highest = self.peak_context_tokens.get_or_insert(0.0);
            // As in JavaScript, the maximum of NaN and a number is NaN.
            if peak > *highest || peak.is_nan() {
                *highest = peak;
            }
        }
    }
}

/// The rows of one role or model, or all of them.
#[derive(Clone, Debug)]
pub struct Group {
    /// It is `None` for the rows with no model.
    pub name: Option<Text>,
    /// Their counts and sums.
    pub tally: Tally,
}

impl Group {
    /// Its keys and values, in order.
    pub fn members(&self, by: By) -> impl Iterator<Item = (&'static str, Field<'_>)> {
        let tally = &self.tally;
        let always = [
            (by.key(), Field::from(&self.name)),
            ("runs", Field::Number(tally.runs)),
            ("changes", Field::Number(tally.changes)),
            ("none", Field::Number(tally.none)),
            ("refused", Field::Number(tally.refused)),
            ("problems", Field::Number(tally.problems)),
            ("tokens", Field::Number(tally.tokens)),
            ("costUsd", Field::Number(tally.cost_usd)),
            ("lastChangeTs", tally.last_change_ts.map_or(Field::Null, Field::Number)),
        ];
        let duration = tally.duration_ms.map(|ms| ("durationMs", Field::Number(ms)));
        let peak = tally.peak_context_tokens.map(|peak| ("peakContextTokens", Field::Number(peak)));
        let optional = if tally.has_peak_first { [peak, duration] } else { [duration, peak] };
        always.into_iter().chain(optional.into_iter().flatten())
    }
}

/// A summary in the making.
#[derive(Debug, Default)]
pub struct Summarizing {
    names: Names,
    /// By the index of a name.
    groups: Vec<Tally>,
    total: Tally,
}

impl Summarizing {
    #[inline]
    fn add(&mut self, name: Option<&[u8]>, row: &Counted) {
        let group = self.names.add_some(name).index();
        if group >= self.groups.len() {
            self.groups.resize(group + 1, Tally::default());
        }
        self.groups[group].add(row);
        self.total.add(row);
    }

    /// Adds the caller's rows, as a flat list of the values that are named here.
    pub fn add_given(&mut self, values: &[Field]) {
        for &[name, result, ts, tokens, cost_usd, duration_ms, peak_context_tokens] in values.as_chunks().0 {
            let row = Counted {
                class: class_of(&result.string().unwrap_or_default()),
                ts: ts.number().unwrap_or(f64::NAN),
                tokens: tokens.js_number(),
                cost_usd: cost_usd.js_number(),
                duration_ms: duration_ms.number(),
                peak_context_tokens: peak_context_tokens.number(),
            };
            let name = (!name.is_nullish()).then(|| name.js_string());
            self.add(name.as_deref(), &row);
        }
    }

    /// The groups in the order of their names, the one with none last.
    pub fn finish(self, by: By) -> Summary {
        let tallies = self.names.iter().zip(self.groups).filter(|(_, tally)| tally.runs > 0.0);
        let mut groups: Vec<Group> = tallies.map(|(name, tally)| Group { name: name.cloned(), tally }).collect();
        groups.sort_unstable_by(|a, b| compare_keys(a.name.as_deref(), b.name.as_deref()));
        Summary { by, groups, total: Group { name: Some("total".into()), tally: self.total } }
    }
}

/// Rows, counted by group.
#[derive(Debug)]
pub struct Summary {
    /// What the groups are.
    pub by: By,
    /// One for each role or model.
    pub groups: Vec<Group>,
    /// All rows together. Its name is under the key `role` in either kind of summary.
    pub total: Group,
}

const HEADINGS: [&str; 10] =
    ["runs", "changes", "none", "refused", "problems", "tokens", "peak ctx", "cost", "time", "last change"];

impl Summary {
    pub(super) fn of(found: &Found, by: By) -> Self {
        let mut summarizing = Summarizing::default();
        for run in found.views() {
            let row = Counted {
                class: class_of(result_of(&run)),
                ts: run.ts,
                tokens: run.tokens.unwrap_or(0.0),
                cost_usd: run.cost_usd.unwrap_or(0.0),
                duration_ms: run.duration_ms,
                peak_context_tokens: peak_of(&run),
            };
            let name = match by {
                By::Role => Some(role_of(&run)),
                By::Model => run.model.map(|model| &**model),
            };
            summarizing.add(name, &row);
        }
        summarizing.finish(by)
    }

    /// The summary as a table, without a last line feed.
    pub fn table(&self, zone: &Zone) -> Vec<u8> {
        let mut calendar = Calendar::new(zone);
        let header = [self.by.key()].into_iter().chain(HEADINGS).map(|heading| heading.as_bytes().to_vec());
        let mut rows = vec![Vec::from_iter(header)];
        rows.extend(self.groups.iter().map(|group| cells(self.label(group), &group.tally, &mut calendar)));
        rows.push(cells(b"total".to_vec(), &self.total.tally, &mut calendar));

        let widest = |column: usize| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0);
        let widths: Vec<usize> = (0..HEADINGS.len()).map(widest).collect();
        let lines: Vec<Vec<u8>> = rows.iter().map(|row| aligned(row, &widths)).collect();
        lines.join(&b'\n')
    }

    fn label(&self, group: &Group) -> Vec<u8> {
        cell(|out| match (&group.name, self.by) {
            (None, _) => out.extend_from_slice(b"(unknown)"),
            (Some(role), By::Role) => format::push_role(out, role),
            (Some(model), By::Model) => format::push_clean(out, model),
        })
    }
}

fn cell(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut text = Vec::new();
    write(&mut text);
    text
}

/// The label, and a cell for each of the [`HEADINGS`].
fn cells(label: Vec<u8>, tally: &Tally, calendar: &mut Calendar) -> Vec<Vec<u8>> {
    let count = |count: f64| cell(|out| push_number(out, count));
    let tokens = |tokens: f64| cell(|out| format::push_tokens(out, tokens));
    vec![
        label,
        count(tally.runs),
        count(tally.changes),
        count(tally.none),
        count(tally.refused),
        count(tally.problems),
        tokens(tally.tokens),
        tally.peak_context_tokens.map_or(DASH.to_vec(), tokens),
        cell(|out| format::push_cost(out, tally.cost_usd)),
        cell(|out| format::push_total_duration(out, tally.duration_ms)),
        cell(|out| calendar.push_time(out, tally.last_change_ts.unwrap_or(f64::NAN))),
    ]
}

/// The first cell is aligned to the left, and the others to the right. The last has no width, and is not padded.
fn aligned(cells: &[Vec<u8>], widths: &[usize]) -> Vec<u8> {
    let mut line = cells[0].clone();
    push_padding(&mut line, width(&cells[0]), widths[0]);
    for (column, cell) in cells.iter().enumerate().skip(1) {
        line.extend_from_slice(b"  ");
        push_padding(&mut line, width(cell), widths.get(column).copied().unwrap_or(0));
        line.extend_from_slice(cell);
    }
    line
}

impl ToJson for Summary {
    fn write_json(&self, out: &mut Printer) {
        out.object(|summary| {
            let groups = self.groups.iter().map(|group| NamedGroup { group, by: self.by });
            summary.key(self.by.list_key().as_bytes()).array(groups);
            summary.field("total", &NamedGroup { group: &self.total, by: By::Role });
        });
    }
}

struct NamedGroup<'a> {
    group: &'a Group,
    by: By,
}

impl ToJson for NamedGroup<'_> {
    fn write_json(&self, out: &mut Printer) {
        out.object(|group| {
            for (key, value) in self.group.members(self.by) {
                group.field(key, &value);
            }
        });
    }
}
