//! `runcore/tumwater`.

use std::mem::take;
use std::ops::Range;
use std::path::Path;

use napi::bindgen_prelude::{Float64ArraySlice, FnArgs, Function};
use napi_derive::napi;
use runcore::Text;
use runcore::dialect::tumwater::{
    self as rules, Command, DayWindow, GivenEvents, GivenRows, MergeIndex, Refusal, RowSearch, Side,
};
use runcore::event::Flow;
use runcore::history::{Found, GroupBy};
use runcore::json::{Field, Printer, ToJson};
use runcore::time::Clock;
use runcore_host::Present;
use runcore_host::dialect::in_batches;
use runcore_host::dialect::tumwater::{Following, Logs, ROWS_AT_ONCE};

use crate::bridge::{Answer, Str, answer, event_arrays, guarded, guarded_callback};
use crate::cells;
use crate::columns::Columns;
use crate::history::pack_tally;

fn local(now: f64, tz: Option<String>) -> Clock {
    Present { now, tz }.local()
}

fn texts(list: Vec<Str>) -> Vec<Text> {
    list.iter().map(|text| Text::from_wtf8(text)).collect()
}

/// The line for standard error, or else a value.
type OrRefusal<T> = (Option<Str>, Option<T>);

/// Takes some rows, the index of the first, and how many there are in all.
type RowSink<'a> = Function<'a, FnArgs<(Columns, f64, f64)>, ()>;

/// Hands rows over in batches, so that JavaScript makes objects of one while other threads word the next.
fn hand_over(found: &Found, sink: RowSink) -> napi::Result<()> {
    let pack = |runs: Range<usize>| {
        let mut rows = Columns::with_capacity(runs.len());
        rules::each_row(
            found,
            runs.clone(),
            |[ts, time, tokens, cost, role, run, result, model, duration, usage, detail]| {
                // A `ts` that is no number goes as JSON text, which is empty for `undefined`.
                match ts {
                    Field::Number(_) => rows.name(Field::Null),
                    Field::Missing => rows.name(Field::Text(b"")),
                    Field::Nested(json) => rows.name(Field::Text(json)),
                    other => rows.name(Field::Text(&other.to_json_bytes())),
                };
                rows.double(ts).text(time).whole(tokens).double(cost).name(role).whole(run).name(result).name(model);
                rows.whole(duration).text(usage).text(detail);
            },
        );
        (rows, runs.start as f64, found.len() as f64)
    };
    let mut outcome = Ok(());
    let _ = in_batches(found.len(), ROWS_AT_ONCE, pack, |batch| {
        outcome = sink.call(batch.into());
        if outcome.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
    });
    outcome
}

/// The lists and words that `lib/tumwater.js` needs, as JSON.
#[napi]
pub fn tumwater_tables() -> Answer<Str> {
    guarded(|| {
        let mut out = Printer::default();
        out.object(|tables| {
            tables.field("groupFields", &rules::GROUP_FIELDS[..]).field("widthColumns", &rules::WIDTH_COLUMNS[..]);
            tables.field("missingValueTexts", &rules::MISSING_VALUE_TEXTS[..]);
        });
        Str(out.finish())
    })
}

/// The same for `lib/tumwater-events.js`.
#[napi]
pub fn tumwater_event_tables() -> Answer<Str> {
    guarded(|| {
        let mut out = Printer::default();
        out.object(|tables| {
            tables.key(b"eventTypes").object(|types| {
                for (name, fields, side) in rules::event_types() {
                    let side = side.map(|side| if side == Side::Pins { "pins" } else { "outcomes" });
                    types.key(name.as_bytes()).object(|kind| _ = kind.field("fields", fields).field("side", &side));
                }
            });
            tables.field("recoveryPrefix", MergeIndex::RECOVERY_PREFIX);
        });
        Str(out.finish())
    })
}

#[napi]
#[derive(Default)]
pub struct TumwaterLogs(Logs);

#[napi]
impl TumwaterLogs {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The edits that were made to the event, if there were any.
    #[napi]
    pub fn append(&self, root: String, event: String) -> Answer<Option<Str>> {
        answer(|| {
            self.0
                .append(Path::new(&root), event.into())
                .map(|edits| (!edits.is_empty()).then(|| Str::json(&&edits[..])))
        })
    }

    /// The events and `coveredEnd`.
    #[napi]
    pub fn tail(&self, root: String, limit: f64) -> Answer<(Vec<Str>, f64)> {
        guarded(|| {
            let (events, end) = self.0.tail(Path::new(&root), limit);
            (event_arrays(&events), end as f64)
        })
    }

    /// The events, `coversFullWindow`, `liveEnd` and `logState`.
    #[napi]
    pub fn window(&self, root: String, day: Str, tz: Option<String>) -> Answer<(Vec<Str>, bool, f64, &'static str)> {
        guarded(|| {
            let (read, end) = self.0.window(Path::new(&root), DayWindow::from_day(&day, &local(0.0, tz).zone));
            let (covers, state) = (read.window.covers(), read.state.as_str());
            (event_arrays(&read.into_events()), covers, end as f64, state)
        })
    }

    /// The cutoff, the events and `covered`.
    #[napi]
    pub fn since(&self, root: String, ms: f64, now: f64, tz: Option<String>) -> Answer<(f64, Vec<Str>, bool)> {
        guarded(|| {
            let (window, cutoff) = DayWindow::of_last(ms, &local(now, tz));
            let (read, _) = self.0.window(Path::new(&root), window);
            let covered = read.window.reaches(cutoff);
            (cutoff, event_arrays(&read.into_events()), covered)
        })
    }

    #[napi]
    pub fn last_rows(
        &self,
        root: String,
        limit: f64,
        roles: Option<Vec<Str>>,
        tz: Option<String>,
        sink: RowSink,
    ) -> napi::Result<Answer<()>> {
        guarded_callback(|| {
            hand_over(
                &self.0.rows(Path::new(&root), RowSearch::last(limit, roles.map(texts), &local(0.0, tz).zone)).0,
                sink,
            )
        })
    }

    /// Gives `covered`.
    #[napi]
    pub fn rows_since(
        &self,
        root: String,
        window: (f64, Option<f64>),
        roles: Option<Vec<Str>>,
        now: f64,
        tz: Option<String>,
        sink: RowSink,
    ) -> napi::Result<Answer<bool>> {
        guarded_callback(|| {
            let search = RowSearch::since(window.0, window.1, roles.map(texts), &local(now, tz));
            let (found, covered) = self.0.rows(Path::new(&root), search);
            hand_over(&found, sink).map(|()| covered)
        })
    }

    /// The line for standard error if it fails, or else its output and the means to follow.
    #[napi]
    pub fn command(
        &self,
        root: String,
        arguments: Vec<Str>,
        role_ids: Option<Vec<Str>>,
        now: f64,
        tz: Option<String>,
    ) -> Answer<OrRefusal<(Vec<Str>, Option<TumwaterFollowing>)>> {
        guarded(|| {
            let root = Path::new(&root);
            let run = |command| {
                self.0.command(root, command, &local(now, tz)).map_err(|error| Refusal::from(error.to_string()))
            };
            match Command::parse(&texts(arguments), role_ids.map(texts), || self.0.config(root)).and_then(run) {
                Ok((output, following)) => (None, Some((output.map(Str).collect(), following.map(TumwaterFollowing)))),
                Err(refusal) => (Some(Str(refusal.line())), None),
            }
        })
    }
}

#[napi]
pub struct TumwaterFollowing(Following);

#[napi]
impl TumwaterFollowing {
    #[napi]
    pub fn poll(&mut self) -> Answer<Str> {
        guarded(|| Str(self.0.poll()))
    }
}

/// The line for standard error if the value of `--result` or `--model` is wrong, or else its list as JSON.
#[napi]
pub fn tumwater_list(of_models: bool, raw: Option<Str>) -> Answer<OrRefusal<Str>> {
    guarded(|| {
        let raw = raw.map(Text::from);
        let list = match of_models {
            true => rules::parse_models(raw.as_ref()).map(|models| Str::json(&models)),
            false => rules::parse_classes(raw.as_ref()).map(|classes| Str::json(&classes)),
        };
        list.map_or_else(|refusal| (Some(Str(refusal.line())), None), |list| (None, Some(list)))
    })
}

/// The edits that bring a line up to date, unless it is no event.
#[napi]
pub fn tumwater_edits(line: String) -> Answer<Option<Str>> {
    guarded(|| rules::edits(line.as_bytes()).map(|edits| Str::json(&&edits[..])))
}

#[napi]
#[derive(Default)]
pub struct TumwaterEvents(GivenEvents);

#[napi]
impl TumwaterEvents {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn add(&mut self, events: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            cells::read(events, text, |events| self.0.add(events));
        })
    }

    #[napi]
    pub fn rows(
        &mut self,
        limit: f64,
        roles: Option<Vec<Str>>,
        tz: Option<String>,
        sink: RowSink,
    ) -> napi::Result<Answer<()>> {
        guarded_callback(|| {
            hand_over(&take(&mut self.0).runs(RowSearch::last(limit, roles.map(texts), &local(0.0, tz).zone)), sink)
        })
    }
}

#[napi]
#[derive(Default)]
pub struct TumwaterRows(GivenRows);

#[napi]
impl TumwaterRows {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn add(&mut self, rows: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            cells::read(rows, text, |rows| self.0.add(rows));
        })
    }

    #[napi]
    pub fn summarize(&mut self) -> Answer<Columns> {
        guarded(|| {
            let mut groups = Columns::with_capacity(0);
            take(&mut self.0).summarize(|name, values| pack_tally(groups.name(name), values));
            groups
        })
    }
}

#[napi]
pub fn tumwater_render_summary(groups: &[f64], text: &[u16], by_model: bool, tz: Option<String>) -> Answer<Str> {
    guarded(|| {
        let by = if by_model { GroupBy::Model } else { GroupBy::Role };
        Str(cells::read(groups, text, |groups| rules::render_summary(groups, by, &local(0.0, tz).zone)))
    })
}

#[napi]
pub fn tumwater_widths(rows: &[f64], text: &[u16]) -> Answer<Vec<f64>> {
    guarded(|| cells::read(rows, text, rules::widest_widths).map(|width| width as f64).into())
}

#[napi]
pub fn tumwater_render_row(row: &[f64], text: &[u16]) -> Answer<Str> {
    answer(|| cells::read(row, text, rules::render_row).map(Str))
}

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
        guarded(|| {
            cells::read(pins, text, |pins| self.0.add_pins(pins));
        })
    }

    #[napi]
    pub fn add_outcomes(&mut self, outcomes: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            cells::read(outcomes, text, |outcomes| self.0.add_outcomes(outcomes));
        })
    }

    /// Says whether the run claims a pin. If so, it writes over the cells the new top and the indexes of the pin and
    /// the outcome that give the verdict, or -1.
    #[napi]
    pub fn resolve(&mut self, mut run: Float64ArraySlice, text: Option<&[u16]>) -> Answer<bool> {
        guarded(|| {
            let text = text.unwrap_or_default();
            let Some(found) = cells::read_array(&run, text, |&run: &[Field; 5]| self.0.resolve(run)) else {
                return false;
            };
            let (pin, outcome) = found.verdict.map_or((-1.0, -1.0), |(pin, outcome)| (pin as f64, outcome as f64));
            cells::overwrite(&mut run, &[found.free as f64 - 1.0, pin, outcome]);
            true
        })
    }

    #[napi]
    pub fn sha(&self, pin: u32) -> Answer<Option<Str>> {
        guarded(|| self.0.odd_shas.get(&pin).map(|sha| Str(sha.to_vec())))
    }

    #[napi]
    pub fn verdict(&self, outcome: u32) -> Answer<Option<Str>> {
        guarded(|| self.0.odd_verdicts.get(&outcome).map(|verdict| Str(verdict.to_vec())))
    }
}
