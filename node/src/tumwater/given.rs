//! `runcore/tumwater`: the calls that take the caller's own events, rows and summaries.

use std::mem::take;

use napi::Env;
use napi::bindgen_prelude::{Null, Object};
use napi_derive::napi;
use runcore::Text;
use runcore::dialect::tumwater::{
    self as rules, By, Column, GivenEvents, Group, JoinEvents, MergeIndex, QueuedRun, RowSearch, Shown, Summarizing,
    Summary, Tally, Widths, with_given_row,
};
use runcore::history::Pattern;
use runcore::json::{Field, Printer};

use super::{Sink, hand_over, local_zone, texts};
use crate::bridge::{Answer, Str, answer, guarded, guarded_callback};
use crate::cells;
use crate::columns::Columns;

/// The keys that matter in each type of event, as JSON. A type's place in it is its code.
#[napi]
pub fn tumwater_event_types() -> Answer<Str> {
    guarded(|| {
        let mut out = Printer::default();
        out.object(|types| {
            for (name, keys) in rules::event_types() {
                types.field(name, keys);
            }
        });
        Str(out.finish())
    })
}

/// The arguments of `runRows`. The events of its `join` come first.
#[napi]
#[derive(Default)]
pub struct TumwaterEvents {
    join: Option<JoinEvents>,
    events: GivenEvents,
}

#[napi]
impl TumwaterEvents {
    /// `floor` is there if there is a `join`, and NaN if that has none.
    #[napi(constructor)]
    pub fn new(floor: Option<f64>) -> Self {
        Self { join: floor.map(JoinEvents::new), events: GivenEvents::default() }
    }

    #[napi]
    pub fn add_to_join(&mut self, events: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            if let Some(join) = &mut self.join {
                cells::read(events, text, |events| join.add(events));
            }
        })
    }

    #[napi]
    pub fn add(&mut self, events: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            if let Some(join) = self.join.take() {
                self.events = GivenEvents::with_join(join);
            }
            cells::read(events, text, |events| self.events.add(events));
        })
    }

    #[napi]
    pub fn rows(
        &mut self,
        limit: f64,
        roles: Option<Vec<Str>>,
        tz: Option<String>,
        sink: Sink<Columns>,
    ) -> napi::Result<Answer<()>> {
        guarded_callback(|| {
            let search = RowSearch::last(limit, roles.map(texts), &local_zone(tz));
            hand_over(&take(&mut self.events).rows(search), sink)
        })
    }
}

/// The index of the pin that a run claims. Then, if it has a verdict, those of the pin and the outcome that give it.
type Claim = (u32, Option<u32>, Option<u32>);

#[napi]
#[derive(Default)]
pub struct TumwaterMerges(MergeIndex);

#[napi]
impl TumwaterMerges {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn add_pins(&mut self, pins: &[f64], text: &[u16]) -> Answer<()> {
        let add = |values: &[Field]| {
            for &[ts, commit, summary] in values.as_chunks().0 {
                self.0.add_pin(ts, commit, summary);
            }
        };
        guarded(|| cells::read(pins, text, add))
    }

    #[napi]
    pub fn add_outcomes(&mut self, outcomes: &[f64], text: &[u16]) -> Answer<()> {
        let add = |values: &[Field]| {
            for &[ts, commit, result, is_done] in values.as_chunks().0 {
                self.0.add_outcome(ts, commit, result, is_done.is_truthy());
            }
        };
        guarded(|| cells::read(outcomes, text, add))
    }

    /// Gives nothing if the run claims no pin.
    #[napi]
    pub fn resolve(
        &mut self,
        ended: f64,
        is_held: bool,
        started: f64,
        floor: f64,
        top: Option<f64>,
    ) -> Answer<Option<Claim>> {
        guarded(|| {
            let resolution = self.0.resolve(QueuedRun { ended, is_held, started, floor, top })?;
            let (pin, outcome) = resolution.verdict.unzip();
            Some((resolution.claimed as u32, pin, outcome))
        })
    }

    #[napi]
    pub fn odd_sha(&self, pin: u32) -> Answer<Option<Str>> {
        guarded(|| self.0.odd_sha(pin).map(|sha| Str(sha.to_vec())))
    }

    #[napi]
    pub fn verdict(&self, outcome: u32) -> Answer<Option<Str>> {
        guarded(|| self.0.verdict(outcome).map(|verdict| Str(verdict.to_vec())))
    }
}

fn grouping(by_model: bool) -> By {
    if by_model { By::Model } else { By::Role }
}

/// JSON would lose a sum that is not finite, so a group is made here.
fn group_object<'env>(env: &'env Env, group: &Group, by: By) -> napi::Result<Object<'env>> {
    let mut object = Object::new(env)?;
    for (key, value) in group.members(by) {
        match value {
            Field::Number(number) => object.set(key, number)?,
            Field::Text(name) => object.set(key, Str(name.to_vec()))?,
            _ => object.set(key, Null)?,
        }
    }
    Ok(object)
}

#[napi]
#[derive(Default)]
pub struct TumwaterRows(Summarizing);

#[napi]
impl TumwaterRows {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn add(&mut self, rows: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| cells::read(rows, text, |rows| self.0.add_given(rows)))
    }

    #[napi]
    pub fn summarize<'env>(&mut self, env: &'env Env, by_model: bool) -> napi::Result<Answer<Object<'env>>> {
        guarded_callback(|| {
            let Summary { by, groups, total } = take(&mut self.0).finish(grouping(by_model));
            let groups = groups.iter().map(|group| group_object(env, group, by));
            let mut summary = Object::new(env)?;
            summary.set(by.list_key(), groups.collect::<napi::Result<Vec<_>>>()?)?;
            summary.set("total", group_object(env, &total, By::Role)?)?;
            Ok(summary)
        })
    }
}

/// One group of the caller's summary. What is not there is `undefined`.
#[napi(object, object_to_js = false)]
pub struct TumwaterGroup {
    pub name: Option<Str>,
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
}

impl From<TumwaterGroup> for Group {
    fn from(group: TumwaterGroup) -> Self {
        let tally = Tally {
            runs: group.runs,
            changes: group.changes,
            none: group.none,
            refused: group.refused,
            problems: group.problems,
            tokens: group.tokens,
            cost_usd: group.cost_usd,
            last_change_ts: group.last_change_ts,
            duration_ms: group.duration_ms,
            peak_context_tokens: group.peak_context_tokens,
            has_peak_first: false,
        };
        Self { name: group.name.map(Text::from), tally }
    }
}

#[napi]
pub fn tumwater_render_summary(
    groups: Vec<TumwaterGroup>,
    total: TumwaterGroup,
    by_model: bool,
    tz: Option<String>,
) -> Answer<Str> {
    guarded(|| {
        let groups = groups.into_iter().map(Group::from).collect();
        Str(Summary { by: grouping(by_model), groups, total: total.into() }.table(&local_zone(tz)))
    })
}

/// Gives a function each of the caller's rows in a batch.
fn for_each_row(rows: &[f64], text: &[u16], mut visit: impl FnMut(&Shown)) {
    cells::read(rows, text, |values| {
        for row in values.as_chunks().0 {
            with_given_row(row, &mut visit);
        }
    });
}

/// The keys of an object of widths or cells.
#[napi]
pub fn tumwater_columns() -> Vec<&'static str> {
    Column::ALL.map(Column::key).into()
}

#[napi]
pub fn tumwater_widths(rows: &[f64], text: &[u16]) -> Answer<Vec<f64>> {
    guarded(|| {
        let mut widths = Widths::default();
        let mut buffer = Vec::new();
        for_each_row(rows, text, |row| row.widen(&mut widths, &mut buffer));
        widths.map(|width| width as f64).into()
    })
}

/// The values of a row are followed by its widths.
#[napi]
pub fn tumwater_render_row(values: &[f64], text: &[u16]) -> Answer<Str> {
    let render = |values: &[Field]| {
        let Some((row, widths)) = values.split_first_chunk() else { return Ok(Vec::new()) };
        let widths = std::array::from_fn(|column| widths.get(column).map_or(0, |width| width.js_number() as usize));
        with_given_row(row, |row| row.line(&widths))
    };
    answer(|| cells::read(values, text, render).map(Str))
}

#[napi]
pub fn tumwater_row_cells(row: &[f64], text: &[u16]) -> Answer<Vec<Str>> {
    guarded(|| {
        let mut cells = Vec::new();
        for_each_row(row, text, |row| {
            for column in Column::ALL {
                let mut cell = Vec::new();
                row.push_cell(&mut cell, column);
                cells.push(Str(cell));
            }
        });
        cells
    })
}

#[napi]
pub fn tumwater_line(time: Str, cells: Vec<Str>, detail: Str) -> Answer<Str> {
    guarded(|| Str(rules::line_of_cells(&time, &texts(cells), &detail)))
}

#[napi]
pub fn tumwater_haystack(row: &[f64], text: &[u16]) -> Answer<Str> {
    guarded(|| {
        let mut haystack = Vec::new();
        for_each_row(row, text, |row| haystack = row.haystack());
        Str(haystack)
    })
}

/// For each row, whether `--grep` keeps it.
#[napi]
pub fn tumwater_grep(rows: &[f64], text: &[u16], pattern: Str) -> Answer<Vec<bool>> {
    guarded(|| {
        let pattern = Pattern::new(&pattern);
        let mut matches = Vec::new();
        for_each_row(rows, text, |row| matches.push(row.matches(&pattern)));
        matches
    })
}
