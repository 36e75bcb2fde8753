//! `runcore/amicus`. A caller's values arrive as a JSON object, by name.

use std::path::Path;
use std::sync::Arc;

use napi_derive::napi;
use runcore::dialect::amicus::{self as rules, Arguments, Marks, SpendQuery, Wait, WaitLimits};
use runcore::json::Printer;
use runcore_host::Present;
use runcore_host::dialect::amicus::{EventTail, Files};

use crate::bridge::{Answer, Promise, Str, answer, event_array, guarded, promise};

/// The constants that amicus exports, and the words that JavaScript needs, as JSON.
#[napi]
pub fn amicus_tables(environment: String) -> Answer<Str> {
    guarded(|| {
        let mut out = Printer::default();
        out.object(|tables| {
            tables.key(b"constants").object(|constants| {
                constants.field("EVENTS_FILE", runcore::LOG_FILE);
                constants.field("EVENTS_SCHEMA_VERSION", &rules::EVENTS_SCHEMA_VERSION);
                constants.field("SPEND_LEDGER_FILE", runcore::LEDGER_FILE);
                constants.field("SPEND_LEDGER_SCHEMA_VERSION", &rules::LEDGER_SCHEMA_VERSION);
                constants.field("GROUP_DIMS", &rules::GROUP_DIMS[..]);
                constants.field("ROWS_CAP", &(rules::ROWS_CAP as u64));
            });
            tables.field("waitLimits", &WaitLimits::new(&arguments(&environment)));
            tables.field("terminal", &rules::TERMINAL[..]);
            tables.field("noWaitId", Wait::NO_ID);
            tables.key(b"runKeys").array(rules::run_keys());
        });
        Str(out.finish())
    })
}

fn arguments(json: &str) -> Arguments<'_> {
    Arguments::parse(json.as_bytes())
}

/// The text of a tool result, and whether it is an error.
type ToolText = (Str, bool);

fn spend(files: &Files, input: &str, folder: &str, present: &Present) -> runcore::Result<ToolText> {
    match SpendQuery::parse(&arguments(input)) {
        Ok(query) => Ok((Str(files.spend(Path::new(folder), &query, present)?), false)),
        Err(doc) => Ok((Str(doc), true)),
    }
}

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

    #[napi]
    pub fn spend(&self, input: String, folder: String, now: f64, tz: Option<String>) -> Answer<ToolText> {
        answer(|| spend(&self.0, &input, &folder, &Present { now, tz }))
    }

    #[napi]
    pub fn spend_later(&self, input: String, folder: String, now: f64, tz: Option<String>) -> Promise<ToolText> {
        let files = Arc::clone(&self.0);
        promise(move || spend(&files, &input, &folder, &Present { now, tz }))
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
    answer(|| {
        let folder = rules::ledger_folder(config.as_deref(), home.as_deref(), profile.as_deref())?;
        Ok(folder.to_string_lossy().into_owned())
    })
}

#[napi]
pub fn amicus_filter_rows(rows: String, filters: String, tz: Option<String>) -> Answer<Vec<u32>> {
    answer(|| {
        let zone = Present { now: 0.0, tz }.local().zone;
        let kept = rules::filter_rows(rows.as_bytes(), &arguments(&filters), zone)?;
        Ok(kept.into_iter().map(|index| index as u32).collect())
    })
}

#[napi]
pub fn amicus_group_rows(rows: String, given: String) -> Answer<Str> {
    answer(|| rules::group_rows(rows.as_bytes(), arguments(&given).get("dimension")).map(Str))
}

#[napi]
pub fn amicus_compute_wasted(rows: String) -> Answer<Str> {
    answer(|| rules::compute_wasted(rows.as_bytes()).map(Str))
}

#[napi]
pub fn amicus_plain_line(event: String) -> Answer<Str> {
    guarded(|| Str(rules::plain_line(&arguments(&event))))
}

#[napi]
pub fn amicus_doc_line(doc: String) -> Answer<Str> {
    guarded(|| Str(rules::doc_line(&arguments(&doc))))
}

#[napi]
pub fn amicus_leg_costs(facts: String) -> Answer<Option<Str>> {
    guarded(|| rules::leg_costs(&arguments(&facts)).map(Str))
}

#[napi]
pub fn amicus_validate_on_complete(given: String) -> Answer<Str> {
    guarded(|| Str(rules::validate_on_complete(arguments(&given).get("value"))))
}

#[napi]
pub fn amicus_clamp_timeout(timeout_ms: f64, environment: String) -> Answer<f64> {
    guarded(|| WaitLimits::new(&arguments(&environment)).window(timeout_ms))
}

#[napi]
pub fn amicus_is_terminal_snapshot(snapshot: String) -> Answer<bool> {
    guarded(|| rules::is_terminal_snapshot(snapshot.as_bytes()))
}

#[napi]
pub fn amicus_wait_doc(snapshot: String, timed_out: bool, waited_ms: f64) -> Answer<Str> {
    guarded(|| Str(rules::wait_doc(snapshot.as_bytes(), timed_out, waited_ms).to_vec()))
}

#[napi]
pub fn amicus_start_wait(input: String, environment: String) -> Answer<AmicusWait> {
    guarded(|| AmicusWait(Wait::new(&arguments(&input), WaitLimits::new(&arguments(&environment)))))
}

#[napi]
pub struct AmicusWait(Wait);

/// The notify-once marks.
#[napi]
#[derive(Default)]
pub struct AmicusMarks(Marks);

#[napi]
impl AmicusMarks {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn request(&mut self, given: String) -> Answer<()> {
        guarded(|| self.0.request(arguments(&given).get("id")))
    }

    #[napi]
    pub fn consume(&mut self, given: String) -> Answer<bool> {
        guarded(|| self.0.consume(arguments(&given).get("id")))
    }

    /// Gives a wait the text of a status, or the message of what was thrown. The answer is its next step, as JSON.
    #[napi]
    pub fn observe(&mut self, wait: &mut AmicusWait, threw: bool, text: Str, now: f64) -> Answer<Str> {
        let status = if threw { Err(&*text) } else { Ok(&*text) };
        guarded(|| Str::json(&wait.0.observe(status, now, &mut self.0)))
    }
}
