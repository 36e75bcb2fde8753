//! Finding the lines of the runs that go.

use std::ops::Range;

use super::survey::digest_of;
use super::{Pruned, RUN_NUMBER_EVENT, Splice};
use crate::Text;
use crate::event::{Head, Policy};
use crate::hash::{Digest, DigestMap, DigestSet, Map};
use crate::index::Input;
use crate::json::{Chunk, Field, Printer, Scanner};
use crate::text::trim_start;

/// The runs that a prune removes.
#[doc(hidden)]
#[derive(Debug)]
pub struct Plan {
    pub(super) going: DigestSet,
    pub(super) highest_numbers: Map<Text, RunNumber>,
    pub(super) spared: u64,
    pub(super) before: f64,
}

/// The highest number of a role.
#[derive(Debug)]
pub(super) struct RunNumber {
    pub number: u64,
    /// The run that would take this number out of the log.
    pub goes_with: Option<Digest>,
}

impl Plan {
    /// Whether no run goes.
    pub fn is_empty(&self) -> bool {
        self.going.is_empty()
    }

    /// Whether this run goes.
    pub fn removes(&self, run_id: &[u8]) -> bool {
        self.going.contains(&Digest::of(run_id))
    }

    /// The answer, before any line has been counted.
    pub fn answer(&self, dry_run: bool) -> Pruned {
        Pruned { runs: self.going.len() as u64, spared: self.spared, dry_run, ..Pruned::default() }
    }

    /// Starts on the lines of the log or of the ledger.
    pub fn removal(&self, input: Input) -> Removal<'_> {
        Removal { plan: self, input, archived: DigestMap::default(), lines: 0, bytes: 0 }
    }

    /// Visits each record of a chunk that goes.
    fn find(&self, input: Input, chunk: Chunk, mut visit: impl FnMut(Found)) {
        const KEYS: [&str; 8] = ["runId", "ts", "type", "source", "loop", "event", "id", "run"];
        let policy = Policy::GENERAL;
        let mut scanner = Scanner::picking(KEYS, |index| input == Input::Log || matches!(KEYS[index], "runId" | "ts"));
        scanner.lines(chunk, policy.framing, |line| {
            let Ok([run_id, ts, kind, source, old_source, event, id, number]) = line.fields else { return };
            let head = Head { kind, source, old_source, event, id };
            let highest = || self.highest_numbers.get(&*head.source(policy).string()?);
            match digest_of(*run_id) {
                Some(run) if !self.going.contains(&run) => {}
                // This call was appended after the survey, or its run would have stayed.
                Some(_) if input == Input::Ledger && policy.time(*ts) >= self.before => {}
                Some(run) => {
                    let mut replacement = Vec::new();
                    if head.kind(policy).is("run_end")
                        && let Some(highest) = highest()
                        && highest.goes_with == Some(run)
                    {
                        replacement = run_number_line(policy.time(*ts), head.source(policy), highest.number);
                    }
                    visit(Found::Record { span: line.span, replacement });
                }
                None => {
                    if kind.is(RUN_NUMBER_EVENT)
                        && let Some(highest) = highest()
                        && number.finite().is_some_and(|own| own < highest.number as f64)
                    {
                        visit(Found::OutdatedRunNumber(line.span));
                    }
                }
            }
        });
    }
}

enum Found {
    /// An event or call of a run that goes.
    Record { span: Range<usize>, replacement: Vec<u8> },
    /// What an earlier prune left, and a higher number has made needless.
    OutdatedRunNumber(Range<usize>),
}

fn run_number_line(ts: f64, role: Field, number: u64) -> Vec<u8> {
    let mut out = Printer::default();
    out.object(|event| {
        event.field("ts", &ts).field("source", &role).field("type", RUN_NUMBER_EVENT).field("run", &number);
    });
    out.verbatim(b"\n");
    out.finish()
}

/// A [`Plan`] at work on one input.
#[doc(hidden)]
#[derive(Debug)]
pub struct Removal<'a> {
    plan: &'a Plan,
    input: Input,
    /// How often the archive has each record already, from a prune that was interrupted.
    archived: DigestMap<u32>,
    lines: u64,
    bytes: u64,
}

impl Removal<'_> {
    /// Takes a block of the archive, so that no record is added to it twice.
    pub fn note_archived(&mut self, chunk: Chunk) {
        self.plan.find(self.input, chunk, |found| {
            if let Found::Record { span, .. } = found {
                *self.archived.entry(Digest::of(&chunk.bytes[span])).or_default() += 1;
            }
        });
    }

    /// The changes to a block, in order. The lines that an archive still lacks are added to `for_archive`.
    pub fn splices(&mut self, chunk: Chunk, mut for_archive: Option<&mut Vec<u8>>) -> Vec<Splice> {
        let mut splices = Vec::new();
        self.plan.find(self.input, chunk, |found| match found {
            Found::OutdatedRunNumber(span) => {
                splices.push(Splice { range: whole_line(chunk.bytes, span), replacement: Vec::new() });
            }
            Found::Record { span, replacement } => {
                if let Some(lines) = &mut for_archive {
                    let record = &chunk.bytes[span.clone()];
                    match self.archived.get_mut(&Digest::of(record)) {
                        Some(count @ 1..) => *count -= 1,
                        _ => {
                            lines.extend_from_slice(record);
                            lines.push(b'\n');
                        }
                    }
                }
                let range = whole_line(chunk.bytes, span);
                self.lines += 1;
                self.bytes += range.len() as u64;
                splices.push(Splice { range, replacement });
            }
        });
        splices
    }

    /// Adds what it has removed to the answer.
    pub fn report(&self, pruned: &mut Pruned) {
        match self.input {
            Input::Log => pruned.events += self.lines,
            Input::Ledger => pruned.calls += self.lines,
        }
        pruned.bytes += self.bytes;
    }
}

/// A record's line with its line feed, or only the record if damage shares the line with it.
fn whole_line(bytes: &[u8], record: Range<usize>) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &bytes[..record.start]).map_or(0, |at| at + 1);
    let end = memchr::memchr(b'\n', &bytes[record.end..]).map_or(bytes.len(), |at| record.end + at + 1);
    let is_blank = |range: Range<usize>| trim_start(&bytes[range]).is_empty();
    if is_blank(start..record.start) && is_blank(record.end..end) { start..end } else { record }
}
