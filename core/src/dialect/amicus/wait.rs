//! Waiting for a run to end, and telling the client about it once.

use serde::Serialize;

use super::Arguments;
use crate::Text;
use crate::hash::OrderedSet;
use crate::json::{Field, Object, Printer, ToJson, Value};

const SHORTEST_WINDOW_MS: f64 = 1000.0;
const TIMEOUT_HINT: &str =
    "Run still in progress when the wait window closed. Call amicus_wait again to continue waiting.";

/// The answer of `validateOnComplete`, as JSON.
pub fn validate_on_complete(value: Field) -> Vec<u8> {
    const REFUSAL: &str = "onComplete over MCP supports only 'mcp-notify'; exec commands are not accepted over MCP.";
    let mut out = Printer::default();
    out.object(|answer| {
        if value.is_nullish() || value.is("mcp-notify") {
            answer.field("ok", &true).field("mode", &value);
        } else {
            answer.field("ok", &false).field("error", REFUSAL);
        }
    });
    out.finish()
}

/// The runs whose end is still to be announced.
#[derive(Debug, Default)]
pub struct Marks(OrderedSet<Vec<u8>>);

impl Marks {
    /// Marks a run. Twice is once.
    pub fn request(&mut self, id: Field) {
        self.0.insert(id.to_json_bytes());
    }

    /// Takes a run's mark away, and says whether it had one.
    pub fn consume(&mut self, id: Field) -> bool {
        self.0.swap_remove(&id.to_json_bytes())
    }
}

/// The lengths of a wait. In JSON they have the names that amicus exports them under.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub struct WaitLimits {
    default_wait_ms: f64,
    max_wait_ms: f64,
    wait_poll_interval_ms: f64,
}

crate::prints_as_serialized!(WaitLimits, Step);

impl WaitLimits {
    /// The limits, with what the variables of an environment override.
    pub fn new(environment: &Arguments) -> Self {
        Self {
            default_wait_ms: number_or(environment.get("AMICUS_WAIT_DEFAULT_MS"), 50_000.0),
            max_wait_ms: number_or(environment.get("AMICUS_WAIT_MAX_MS"), 110_000.0),
            wait_poll_interval_ms: number_or(environment.get("AMICUS_WAIT_POLL_INTERVAL_MS"), 2000.0),
        }
    }

    /// How long a wait with this `timeoutMs` lasts.
    pub fn window(&self, timeout_ms: f64) -> f64 {
        if timeout_ms.is_finite() && timeout_ms > 0.0 {
            timeout_ms.min(self.max_wait_ms).max(SHORTEST_WINDOW_MS)
        } else {
            self.default_wait_ms.min(self.max_wait_ms)
        }
    }
}

/// JavaScript's `Number(value) || default`.
fn number_or(value: Field, default: f64) -> f64 {
    Some(value.js_number()).filter(|&number| Field::Number(number).is_truthy()).unwrap_or(default)
}

/// What a wait does next.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Step {
    /// Sleeps for this many milliseconds, then asks again.
    Sleep { sleep: f64 },
    /// Ends in an error with this text.
    Fail { failure: Text },
    /// Ends with a doc, and perhaps an event to notify the client of. Both are JSON text.
    Finish { doc: Text, notify: Option<Text> },
}

/// One call of `runWait`.
#[derive(Debug)]
pub struct Wait {
    id: Value,
    start: f64,
    deadline: f64,
    poll_interval: f64,
    /// The latest snapshot, or else what went wrong last.
    latest: Result<Object, Vec<u8>>,
}

impl Wait {
    /// The text of the error for an input with no id.
    pub const NO_ID: &str = "amicus_wait requires 'taskId' (or 'waveId').";

    /// From `id`, `timeoutMs`, `pollIntervalMs` and `now`.
    pub fn new(input: &Arguments, limits: WaitLimits) -> Self {
        let start = input.get("now").js_number();
        Self {
            id: input.get("id").to_value().unwrap_or_default(),
            start,
            deadline: start + limits.window(input.get("timeoutMs").js_number()),
            poll_interval: number_or(input.get("pollIntervalMs"), limits.wait_poll_interval_ms),
            latest: Err(Vec::new()),
        }
    }

    /// Takes one answer of the status function: the text that it gave, or the message of the error that it threw.
    pub fn observe(&mut self, answer: Result<&[u8], &[u8]>, now: f64, marks: &mut Marks) -> Step {
        let id = self.id.as_field().js_string();
        let snapshot = match answer {
            Err(message) => Err([b"amicus_wait: statusFn threw for ", &*id, b": ", message].concat()),
            Ok(text) => snapshot(text).ok_or_else(|| [b"amicus_wait: unparseable status for ", &*id, b"."].concat()),
        };
        if let Ok(snapshot) = &snapshot
            && is_over(snapshot)
        {
            // Legs can all end while the wave still says that it runs. That must not use up its one notification.
            let notifies = has_ended(snapshot) && marks.consume(self.id.as_field());
            let notify = notifies.then(|| self.terminal_event(snapshot));
            return Step::Finish { doc: doc(snapshot.clone(), false, now - self.start), notify };
        }
        if snapshot.is_ok() || self.latest.is_err() {
            self.latest = snapshot;
        }
        match &self.latest {
            _ if now < self.deadline => Step::Sleep { sleep: self.poll_interval.min(self.deadline - now) },
            Ok(snapshot) => Step::Finish { doc: doc(snapshot.clone(), true, now - self.start), notify: None },
            Err(problem) => Step::Fail { failure: Text::from_wtf8(problem) },
        }
    }

    fn terminal_event(&self, snapshot: &Object) -> Text {
        let is_council = field(snapshot, "type").is("council-run");
        let mut out = Printer::default();
        out.object(|event| {
            event.field("event", if is_council { "run-terminal" } else { "wave-terminal" }).field("id", &self.id);
            event.field("status", &snapshot.get("status"));
            event.optional("exitCode", &snapshot.get("exitCode").filter(|code| **code != Value::Null));
        });
        Text::from_wtf8(&out.finish())
    }
}

/// Whether a snapshot, given as JSON, ends a wait.
pub fn is_terminal_snapshot(json: &[u8]) -> bool {
    snapshot(json).is_some_and(|snapshot| is_over(&snapshot))
}

/// The text of the doc for a snapshot, given as JSON.
pub fn wait_doc(json: &[u8], timed_out: bool, waited_ms: f64) -> Text {
    doc(snapshot(json).unwrap_or_default(), timed_out, waited_ms)
}

fn field<'a>(snapshot: &'a Object, key: &str) -> Field<'a> {
    snapshot.get(key).map(Value::as_field).unwrap_or_default()
}

fn has_ended(snapshot: &Object) -> bool {
    let status = field(snapshot, "status");
    status.is_truthy() && !status.is("running") && !status.is("unknown")
}

fn is_over(snapshot: &Object) -> bool {
    let legs_complete = field(snapshot, "legsComplete").js_number();
    let has_no_leg_left = field(snapshot, "legsTotal").finite().is_some_and(|all| all > 0.0 && legs_complete >= all);
    has_ended(snapshot) || (field(snapshot, "type").is("wave") && has_no_leg_left)
}

fn doc(mut snapshot: Object, timed_out: bool, waited_ms: f64) -> Text {
    snapshot.remove("next_poll");
    snapshot.set("timedOut", Value::Bool(timed_out));
    snapshot.set("waitedMs", waited_ms);
    if timed_out {
        snapshot.set("hint", TIMEOUT_HINT);
    }
    Text::from_wtf8(&snapshot.to_json_bytes())
}

/// The keys of a status, if it parses to something truthy.
fn snapshot(text: &[u8]) -> Option<Object> {
    match Value::parse(text)? {
        Value::Object(object) => Some(object),
        Value::Array(items) => {
            Some(items.into_iter().enumerate().map(|(index, item)| (Text::from(index.to_string()), item)).collect())
        }
        scalar => scalar.as_field().is_truthy().then(Object::default),
    }
}
