//! `runcore/tumwater`: the calls that read and write its files.

mod given;

use std::ops::Range;
use std::path::Path;

use napi::bindgen_prelude::{Function, JsValuesTupleIntoVec};
use napi_derive::napi;
use runcore::Text;
use runcore::dialect::tumwater::{self as rules, Command, DayWindow, Mode, Refusal, RowSearch, Rows};
use runcore::json::Field;
use runcore::scan::Flow;
use runcore::time::{Clock, Zone};
use runcore_host::Present;
use runcore_host::dialect::tumwater::{Following, Logs, in_pieces, print};

use crate::bridge::{Answer, Str, answer, event_arrays, guarded, guarded_callback};
use crate::columns::Columns;

fn local_clock(now: f64, tz: Option<String>) -> Clock {
    Present { now, tz }.local()
}

fn local_zone(tz: Option<String>) -> Zone {
    local_clock(0.0, tz).zone
}

fn texts(list: Vec<Str>) -> Vec<Text> {
    list.into_iter().map(Text::from).collect()
}

/// The line for standard error, or else a value.
type OrRefusal<T> = (Option<Str>, Option<T>);

fn or_refusal<T>(outcome: Result<T, Refusal>) -> OrRefusal<T> {
    match outcome {
        Ok(value) => (None, Some(value)),
        Err(refusal) => (Some(Str(refusal.line())), None),
    }
}

/// A JavaScript function that takes an answer in pieces.
type Sink<'a, T> = Function<'a, T, ()>;

/// Runs `produce` with a function that calls a sink, and that breaks once the sink has thrown.
fn feed<T: JsValuesTupleIntoVec>(
    sink: Sink<T>,
    produce: impl FnOnce(&mut dyn FnMut(T) -> Flow) -> Flow,
) -> napi::Result<()> {
    let mut outcome = Ok(());
    let _ = produce(&mut |piece| {
        outcome = sink.call(piece);
        if outcome.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
    });
    outcome
}

fn hand_over(rows: &Rows, sink: Sink<Columns>) -> napi::Result<()> {
    feed(sink, |take| in_pieces(rows, |range| pack(rows, range), take))
}

/// `addRows` in `lib/tumwater/rows.js` reads the values in this order.
fn pack(rows: &Rows, range: Range<usize>) -> Columns {
    let mut batch = Columns::with_capacity(range.len());
    rows.for_each(range, |row| {
        // A `ts` that is no number goes as JSON text, which is empty for `undefined`.
        let odd_ts = match row.ts {
            Field::Nested(json) => Some(json),
            Field::Missing => Some(&[][..]),
            _ => None,
        };
        batch
            .row()
            .name(odd_ts)
            .number(row.ts.number())
            .text(Field::Text(row.shown.time))
            .count(Some(row.tokens))
            .number(Some(row.cost_usd))
            .count(row.peak_context_tokens.or(Some(0.0)))
            .name(Some(row.shown.role))
            .count(row.shown.run.number())
            .name(Some(row.shown.result))
            .name(row.shown.model)
            .count(row.shown.duration_ms)
            .text(Field::Text(row.shown.usage))
            .text(Field::Text(row.shown.detail));
    });
    batch
}

/// The constants to export, as JSON.
#[napi]
pub fn tumwater_constants() -> Answer<Str> {
    guarded(|| Str(rules::constants()))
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
            let edits = self.0.append(Path::new(&root), event.into())?;
            Ok((!edits.is_empty()).then(|| Str::json(&&edits[..])))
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
            let (read, end) = self.0.window(Path::new(&root), DayWindow::from_day(&day, &local_zone(tz)));
            let covers = read.window.covers();
            let state = read.state.as_str();
            (event_arrays(&read.into_events()), covers, end as f64, state)
        })
    }

    #[napi]
    pub fn state(&self, root: String) -> Answer<&'static str> {
        guarded(|| self.0.window(Path::new(&root), DayWindow::for_state()).0.state.as_str())
    }

    /// The cutoff, the events and `covered`.
    #[napi]
    pub fn since(&self, root: String, ms: f64, now: f64, tz: Option<String>) -> Answer<(f64, Vec<Str>, bool)> {
        guarded(|| {
            let (window, cutoff) = DayWindow::of_last(ms, &local_clock(now, tz));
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
        sink: Sink<Columns>,
    ) -> napi::Result<Answer<()>> {
        guarded_callback(|| {
            let search = RowSearch::last(limit, roles.map(texts), &local_zone(tz));
            hand_over(&self.0.rows(Path::new(&root), search), sink)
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
        sink: Sink<Columns>,
    ) -> napi::Result<Answer<bool>> {
        guarded_callback(|| {
            let (since_ms, until_ms) = window;
            let search = RowSearch::since(since_ms, until_ms, roles.map(texts), &local_clock(now, tz));
            let rows = self.0.rows(Path::new(&root), search);
            hand_over(&rows, sink)?;
            Ok(rows.covered)
        })
    }

    /// Reads the flags of `tumwater history`.
    #[napi]
    pub fn command(
        &self,
        root: String,
        arguments: Vec<Str>,
        role_ids: Option<Vec<Str>>,
    ) -> Answer<OrRefusal<TumwaterCommand>> {
        guarded(|| {
            let command = self.0.command(Path::new(&root), &texts(arguments), role_ids.map(texts));
            or_refusal(command.map(|command| TumwaterCommand { logs: self.0.clone(), root, command, following: None }))
        })
    }
}

#[napi]
pub struct TumwaterCommand {
    logs: Logs,
    root: String,
    command: Command,
    following: Option<Following>,
}

#[napi]
impl TumwaterCommand {
    #[napi]
    pub fn mode(&self) -> &'static str {
        match self.command.mode {
            Mode::Once => "once",
            Mode::Follow => "follow",
            Mode::LiveSummary => "live-summary",
        }
    }

    /// Gives `write` what it prints now. If it follows, that is the past at the first call, and then what is new.
    #[napi]
    pub fn print(
        &mut self,
        now: f64,
        tz: Option<String>,
        is_terminal: bool,
        write: Sink<Str>,
    ) -> napi::Result<Answer<()>> {
        guarded_callback(|| {
            if let Some(following) = &mut self.following {
                return write.call(Str(following.poll()));
            }
            let root = Path::new(&self.root);
            let clock = local_clock(now, tz);
            let rows = || self.logs.rows(root, self.command.search(&clock));
            match self.command.mode {
                Mode::Once => feed(write, |write| print(self.command.output(rows()), |text| write(Str(text)))),
                Mode::LiveSummary => write.call(Str(self.command.frame(rows(), is_terminal))),
                Mode::Follow => {
                    let (past, following) = self.logs.follow(root, self.command.clone(), &clock);
                    self.following = Some(following);
                    write.call(Str(past))
                }
            }
        })
    }
}

/// The classes that a value of `--result` names, as JSON.
#[napi]
pub fn tumwater_parse_classes(raw: Option<Str>) -> Answer<OrRefusal<Str>> {
    guarded(|| or_refusal(rules::parse_classes(raw.map(Text::from).as_ref()).map(|classes| Str::json(&classes))))
}

/// The models that a value of `--model` names, as JSON.
#[napi]
pub fn tumwater_parse_models(raw: Option<Str>) -> Answer<OrRefusal<Str>> {
    guarded(|| or_refusal(rules::parse_models(raw.map(Text::from).as_ref()).map(|models| Str::json(&models))))
}

#[napi]
pub fn tumwater_parse_class(name: Str) -> Answer<Option<&'static str>> {
    guarded(|| rules::parse_class(&name).map(|class| class.as_str()))
}

#[napi]
pub fn tumwater_class(result: Str) -> Answer<&'static str> {
    guarded(|| rules::class_of(&result).as_str())
}

/// The edits that bring a line up to date, unless it is no event.
#[napi]
pub fn tumwater_edits(line: String) -> Answer<Option<Str>> {
    guarded(|| rules::edits(line.as_bytes()).map(|edits| Str::json(&&edits[..])))
}
