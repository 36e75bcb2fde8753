//! From a chunk of a log to its events.

use super::{Event, Head, Mark, Policy, envelope, legacy};
use crate::json::{Chunk, Faults, Field, Framing, Place, Raw, Reason, Scanner, Skipped};
use crate::time::Window;
use crate::{Text, text};

/// The keys that most events are judged by. The old vocabulary looks up a few more, for a few types.
const KEYS: [&str; 11] = ["ts", "type", "source", "loop", "event", "id", "tick", "run", "role", "scope", "reason"];

/// Turns chunks into [`Block`]s. One reader serves any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    /// `None` leaves every object as it is written.
    pub(crate) policy: Option<Policy>,
    pub(crate) window: Window,
    pub(crate) types: Option<Vec<Text>>,
}

/// The lines of one chunk, each with its event if it has one that is wanted.
#[derive(Debug, Default)]
pub struct Block {
    pub(crate) lines: Vec<(Mark, Option<Event>)>,
    pub(crate) faults: Faults,
}

impl Block {
    /// Adds its faults to those of the chunks before it.
    pub fn report(&self, skipped: &mut Skipped, place: Place) {
        skipped.push_back(&self.faults, place);
    }

    /// Where the record starts that the chunk ends in the middle of, if it does.
    pub fn torn_at(&self) -> Option<usize> {
        self.faults.last().filter(|(_, reason)| *reason == Reason::Torn).map(|&(offset, _)| offset)
    }

    /// Where each event ends in the chunk.
    pub fn event_ends(&self) -> impl Iterator<Item = usize> {
        self.lines.iter().filter(|(_, event)| event.is_some()).map(|(line, _)| (line.start + line.bytes - 1) as usize)
    }

    /// The events in order.
    pub fn into_events(self) -> impl Iterator<Item = Event> {
        self.lines.into_iter().filter_map(|(_, event)| event)
    }
}

impl Reader {
    /// A reader of every event.
    pub fn new(policy: Policy) -> Self {
        Self { policy: Some(policy), ..Self::verbatim() }
    }

    /// A reader of every line that is a JSON object, which it leaves as it is.
    pub fn verbatim() -> Self {
        Self { policy: None, window: Window::default(), types: None }
    }

    /// Reads one chunk.
    pub fn read(&self, chunk: Chunk) -> Block {
        let mut block = Block::default();
        let mut scanner = Scanner::picking(KEYS, |_| self.policy.is_some());
        scanner.lines(chunk, self.policy.map_or(Framing::Trimmed, |policy| policy.framing), |line| {
            let (ts, event) = match (line.fields, self.policy) {
                (Err(reason), _) => {
                    block.faults.push((line.span.start, reason));
                    (f64::NAN, None)
                }
                (Ok(_), None) => (f64::NAN, Some(Event::from_json(&text::mend_utf8(&chunk.bytes[line.span.clone()])))),
                (Ok(fields @ [written, ..]), Some(policy)) => {
                    let ts = policy.time(*written);
                    if ts.is_nan() && !written.is_nullish() {
                        block.faults.push((line.span.start, Reason::NotATime));
                    }
                    (ts, self.event(policy, &chunk.bytes[line.span.clone()], fields, ts))
                }
            };
            block.lines.push((Mark::new(&line.span, ts), event));
        });
        block
    }

    fn event(&self, policy: Policy, line: &[u8], fields: &[Field; KEYS.len()], ts: f64) -> Option<Event> {
        let [written_ts, kind, source, old_source, event, id, ..] = fields;
        let head = Head { kind, source, old_source, event, id };
        let is_of =
            |types: &Vec<Text>| head.kind(policy).string().is_some_and(|kind| types.iter().any(|t| **t == *kind));
        if !self.window.contains(ts) || !self.types.as_ref().is_none_or(is_of) {
            return None;
        }
        let edits = if head.may_be_old(policy) { edits_of(line, fields) } else { legacy::Edits::new() };
        let needs_flattening = head.is_versioned(policy) || (written_ts.is_string() && !ts.is_nan());
        if edits.is_empty() && !needs_flattening {
            return Some(Event::from_line(line, [*written_ts, *source, *kind]));
        }
        let mut json = if edits.is_empty() { text::mend_utf8(line) } else { legacy::apply(line, &edits).into() };
        if needs_flattening {
            json = envelope::flatten(&json, (!ts.is_nan()).then_some(ts)).into();
        }
        Some(Event::from_json(&json))
    }
}

fn edits_of<'a>(line: &'a [u8], fields: &[Field<'a>; KEYS.len()]) -> legacy::Edits {
    legacy::edits(|key| match KEYS.iter().position(|&known| known == key) {
        Some(index) => fields[index],
        None => Raw::member(line, key).map(Raw::field).unwrap_or_default(),
    })
}
