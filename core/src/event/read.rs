//! From a chunk of a log to its events.

use std::borrow::Cow;

use super::prefilter::Prefilter;
use super::projection::Projection;
use super::{Event, Head, Mark, Policy, envelope, legacy, likely_lines};
use crate::json::{Chunk, Faults, Field, Framing, Place, Raw, Reason, Scanner, Skipped};
use crate::scan::BlockReader;
use crate::time::Window;
use crate::{Text, text};

/// The keys that are picked out of each line. The old vocabulary looks up a few more, for a few types.
const KEYS: [&str; 12] =
    ["ts", "type", "source", "loop", "event", "id", "runId", "tick", "run", "role", "scope", "reason"];

/// One line that is a JSON object, with the values of [`KEYS`].
struct Scanned<'f, 'a> {
    text: &'a [u8],
    ts: Field<'a>,
    head: Head<'f, 'a>,
    run_id: Field<'a>,
    fields: &'f [Field<'a>; KEYS.len()],
}

impl<'f, 'a> Scanned<'f, 'a> {
    #[inline]
    fn new(text: &'a [u8], fields: &'f [Field<'a>; KEYS.len()]) -> Self {
        let [ts, kind, source, old_source, event, id, run_id, ..] = fields;
        Self { text, ts: *ts, head: Head { kind, source, old_source, event, id }, run_id: *run_id, fields }
    }

    fn get(&self, key: &str) -> Field<'a> {
        match KEYS.iter().position(|&known| known == key) {
            Some(index) => self.fields[index],
            None => Raw::member(self.text, key).map(Raw::field).unwrap_or_default(),
        }
    }

    /// The event as UTF-8, in the flat envelope and today's vocabulary. Most lines are that already.
    fn normalised(&self, policy: Policy, ts: f64) -> Cow<'a, [u8]> {
        let edits =
            if self.head.may_be_old(policy) { legacy::edits(|key| self.get(key)) } else { legacy::Edits::new() };
        let json = if edits.is_empty() { text::mend_utf8(self.text) } else { legacy::apply(self.text, &edits).into() };
        let time = Some(ts).filter(|ts| !ts.is_nan());
        if self.head.is_versioned(policy) || (self.ts.is_string() && time.is_some()) {
            return envelope::flatten(&json, time).into();
        }
        json
    }
}

/// Turns chunks into [`Block`]s. One reader serves any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    /// `None` leaves every object as it is written.
    pub(crate) policy: Option<Policy>,
    pub(crate) window: Window,
    pub(crate) types: Option<Vec<Text>>,
    pub(crate) sources: Option<Vec<Text>>,
    pub(crate) prefilter: Option<Prefilter>,
    pub(crate) run_id: Option<Text>,
    pub(crate) projection: Option<Projection>,
}

/// The wanted events of one chunk.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The lines that have a wanted event, and the damaged ones, which have none.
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
        Self {
            policy: None,
            window: Window::default(),
            types: None,
            sources: None,
            prefilter: None,
            run_id: None,
            projection: None,
        }
    }

    /// Reads one chunk.
    pub fn read(&self, chunk: Chunk) -> Block {
        let Some(prefilter) = &self.prefilter else { return self.parse(chunk) };
        let candidates = prefilter.candidates(chunk.bytes);
        let mut block = self.parse(Chunk { bytes: &candidates.bytes, ..chunk });
        for (line, _) in &mut block.lines {
            line.start = candidates.offset_in_chunk(line.start as usize) as u32;
        }
        for (offset, _) in &mut block.faults {
            *offset = candidates.offset_in_chunk(*offset);
        }
        block
    }

    fn parse(&self, chunk: Chunk) -> Block {
        let mut block = Block { lines: Vec::with_capacity(likely_lines(chunk.bytes)), ..Block::default() };
        let framing = self.policy.map_or(Framing::Trimmed, |policy| policy.framing);
        Scanner::picking(KEYS, |_| self.policy.is_some()).lines(chunk, framing, |line| {
            let text = &chunk.bytes[line.span.clone()];
            let undated = || Mark::new(&line.span, f64::NAN);
            match (line.fields, self.policy) {
                (Err(reason), _) => {
                    block.faults.push((line.span.start, reason));
                    block.lines.push((undated(), None));
                }
                (Ok(_), None) => block.lines.push((undated(), Some(Event::from_json(&text::mend_utf8(text))))),
                (Ok(fields), Some(policy)) => {
                    let scanned = Scanned::new(text, fields);
                    let ts = policy.time(scanned.ts);
                    if ts.is_nan() && !scanned.ts.is_nullish() {
                        block.faults.push((line.span.start, Reason::NotATime));
                    }
                    if self.wants(policy, &scanned, ts) {
                        block.lines.push((Mark::new(&line.span, ts), Some(self.event(policy, &scanned, ts))));
                    }
                }
            }
        });
        block
    }

    #[inline]
    fn wants(&self, policy: Policy, line: &Scanned, ts: f64) -> bool {
        self.window.contains(ts)
            && self.sources.as_ref().is_none_or(|sources| is_one_of(line.head.source(policy), sources))
            && self.types.as_ref().is_none_or(|types| is_one_of(line.head.kind(policy), types))
            && self.run_id.as_ref().is_none_or(|id| is_one_of(line.run_id, std::slice::from_ref(id)))
    }

    fn event(&self, policy: Policy, line: &Scanned, ts: f64) -> Event {
        match (line.normalised(policy, ts), &self.projection) {
            (json, Some(projection)) => projection.of(&json),
            (Cow::Borrowed(json), None) => Event::from_line(json, line.ts, *line.head.source, *line.head.kind),
            (Cow::Owned(json), None) => Event::from_vec(json),
        }
    }
}

impl BlockReader for Reader {
    type Block = Block;

    fn read(&self, chunk: Chunk) -> Block {
        self.read(chunk)
    }
}

#[inline]
fn is_one_of(field: Field, wanted: &[Text]) -> bool {
    field.string().is_some_and(|text| wanted.iter().any(|wanted| **wanted == *text))
}
