//! `runcore/amicus`.

use std::path::Path;
use std::sync::Arc;

use napi::bindgen_prelude::Float64ArraySlice;
use napi_derive::napi;
use runcore::dialect::amicus::{self as rules, LegCost, Marks, SpendQuery, Step, Tick, Wait, WaitLimits, WaveUsage};
use runcore::json::Printer;
use runcore_host::Present;
use runcore_host::dialect::amicus::{EventTail, Files};

use crate::bridge::{Answer, Promise, Str, answer, event_array, guarded, promise};
use crate::cells;

/// The lists and words that JavaScript needs, as JSON.
#[napi]
pub fn amicus_tables() -> Answer<Str> {
    guarded(|| {
        let mut out = Printer::default();
        out.object(|tables| {
            tables
                .field("EVENTS_FILE", runcore::LOG_FILE)
                .field("EVENTS_SCHEMA_VERSION", &rules::EVENTS_SCHEMA_VERSION);
            tables.field("GROUP_DIMS", &rules::GROUP_DIMS[..]).field("ROWS_CAP", &(rules::ROWS_CAP as u64));
            tables.field("terminal", &rules::TERMINAL[..]).field("sources", &WaveUsage::SOURCES[..]);
            tables.field("eventFields", &rules::EVENT_FIELDS[..]).field("docFields", &rules::DOC_FIELDS[..]);
            tables.field("queryFields", &SpendQuery::FIELDS[..]).field("waitVariables", &WaitLimits::VARIABLES[..]);
            tables.key(b"runKeys").array(rules::run_keys());
        });
        Str(out.finish())
    })
}

/// The text of a tool result, and whether it is an error.
type ToolText = (Str, bool);

#[napi]
#[derive(Default)]
pub struct AmicusFiles(Arc<Files>);

#[napi]
impl AmicusFiles {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn append_event(&self, folder: String, payload: String, now: f64) -> Answer<()> {
        answer(|| self.0.append_event(Path::new(&folder), payload.as_bytes(), now))
    }

    #[napi]
    pub fn append_spend(&self, folder: String, run: String, now: f64) -> Answer<()> {
        answer(|| self.0.append_spend(Path::new(&folder), run.as_bytes(), now))
    }

    #[napi]
    pub fn spend_rows(&self, folder: String) -> Answer<Vec<Str>> {
        answer(|| self.0.spend_rows(Path::new(&folder), event_array))
    }

    fn spend_job(
        &self,
        input: &[f64],
        text: &[u16],
        folder: String,
        present: Present,
    ) -> impl FnOnce() -> runcore::Result<ToolText> + use<> {
        let (files, query) = (Arc::clone(&self.0), cells::read_array(input, text, SpendQuery::parse));
        move || match query {
            Ok(query) => Ok((Str(files.spend(Path::new(&folder), &query, &present)?), false)),
            Err(doc) => Ok((Str(doc), true)),
        }
    }

    #[napi]
    pub fn spend(&self, input: &[f64], text: &[u16], folder: String, now: f64, tz: Option<String>) -> Answer<ToolText> {
        answer(self.spend_job(input, text, folder, Present { now, tz }))
    }

    #[napi]
    pub fn spend_later(
        &self,
        input: &[f64],
        text: &[u16],
        folder: String,
        now: f64,
        tz: Option<String>,
    ) -> Promise<ToolText> {
        promise(self.spend_job(input, text, folder, Present { now, tz }))
    }

    #[napi]
    pub fn tail(&self, file: String) -> Answer<AmicusTail> {
        guarded(|| AmicusTail(self.0.tail(file.into())))
    }
}

#[napi]
pub struct AmicusTail(EventTail);

#[napi]
impl AmicusTail {
    #[napi]
    pub fn poll(&mut self) -> Answer<Option<Vec<Str>>> {
        guarded(|| self.0.poll(event_array))
    }
}

#[napi]
pub fn amicus_ledger_folder(config: Option<String>, home: Option<String>, profile: Option<String>) -> Answer<String> {
    let folder = || rules::ledger_folder([&config, &home, &profile].map(Option::as_deref));
    answer(|| Ok(folder()?.to_string_lossy().into_owned()))
}

#[napi]
pub fn amicus_plain_line(event: &[f64], text: &[u16]) -> Answer<Str> {
    guarded(|| Str(cells::read_array(event, text, rules::plain_line)))
}

#[napi]
pub fn amicus_doc_line(doc: &[f64], text: &[u16]) -> Answer<Str> {
    guarded(|| Str(cells::read_array(doc, text, rules::doc_line)))
}

/// The amount and its source, or `null` if the model's price must be given too.
#[napi]
pub fn amicus_leg_cost(leg: &[f64], text: &[u16]) -> Answer<Option<(Option<f64>, &'static str)>> {
    guarded(|| match cells::read(leg, text, LegCost::of) {
        LegCost::NeedsPrice => None,
        LegCost::Known(amount, source) => Some((amount, source)),
    })
}

/// Writes over the legs: five counts of tokens, the amount or NaN, the source, and three counts of legs.
#[napi]
pub fn amicus_wave_usage(mut legs: Float64ArraySlice, count: u32) -> Answer<()> {
    guarded(|| {
        let all = legs.as_chunks().0;
        let WaveUsage { tokens, amount, source, legs: counts } = WaveUsage::of(&all[..all.len().min(count as usize)]);
        let ([a, b, c, d, e], [reported, estimated, unpriced]) = (tokens.counts(), counts.map(|count| count as f64));
        cells::overwrite(
            &mut legs,
            &[a, b, c, d, e, amount.unwrap_or(f64::NAN), source as f64, reported, estimated, unpriced],
        );
    })
}

#[napi]
pub fn amicus_validate_on_complete(value: &[f64], text: &[u16]) -> Answer<Str> {
    guarded(|| Str(cells::read_array(value, text, |&[value]| rules::validate_on_complete(value))))
}

/// One of: how long to sleep; the text of an error; the doc, perhaps with an event to notify of.
type NextStep = (Option<f64>, Option<Str>, Option<(Str, Option<Str>)>);

/// The notify-once marks, and the limits of a wait.
#[napi]
pub struct AmicusWaits {
    marks: Marks,
    limits: WaitLimits,
}

#[napi]
impl AmicusWaits {
    #[napi(constructor, catch_unwind)]
    pub fn new(variables: &[f64], text: &[u16]) -> Self {
        Self { marks: Marks::default(), limits: cells::read_array(variables, text, |&values| WaitLimits::new(values)) }
    }

    #[napi]
    pub fn request(&mut self, id: &[f64], text: &[u16]) -> Answer<()> {
        guarded(|| {
            cells::read_array(id, text, |&[id]| self.marks.request(id));
        })
    }

    #[napi]
    pub fn consume(&mut self, id: &[f64], text: &[u16]) -> Answer<bool> {
        guarded(|| cells::read_array(id, text, |&[id]| self.marks.consume(id)))
    }

    /// The text of an error, or else the wait.
    #[napi]
    pub fn start(&self, input: &[f64], text: &[u16]) -> Answer<(Option<&'static str>, Option<AmicusWait>)> {
        guarded(|| {
            let wait = cells::read_array(input, text, |&input| Wait::new(input, self.limits));
            wait.map_or_else(|error| (Some(error), None), |wait| (None, Some(AmicusWait(wait))))
        })
    }

    #[napi]
    pub fn observe(&mut self, wait: &mut AmicusWait, threw: bool, text: Str, now: f64) -> Answer<NextStep> {
        guarded(|| {
            match wait.0.observe(if threw { Tick::Threw(&text) } else { Tick::Text(&text) }, now, &mut self.marks) {
                Step::Sleep(ms) => (Some(ms), None, None),
                Step::Fail(text) => (None, Some(Str(text)), None),
                Step::Finish { doc, notify } => (None, None, Some((Str(doc), notify.map(Str)))),
            }
        })
    }
}

#[napi]
pub struct AmicusWait(Wait);
