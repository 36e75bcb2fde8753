//! Adding a batch of lines to a log's index.

use std::collections::BTreeMap;

use indexmap::map::Entry;

use super::layout::{
    FaultList, Header, Key, Line, Lines, PendingMerge, RunEntry, RunFigures, Span, Table, day_of, get, read_evidence,
};
use super::totals::ChangedRuns;
use crate::Result;
use crate::hash::{Digest, Map, OrderedMap};
use crate::history::evidence::Detail;
use crate::history::reach::Depth;
use crate::history::summary::{RunKind, Totals};
use crate::history::{Evidence, Found, Search};
use crate::index::{Changes, Entries, Placed, Position, damaged, encode};
use crate::json::{Place, Reason, Skipped};

/// A run with more lines than this would cost too much each time that it got another.
const MOST_LINES_OF_A_RUN: usize = 1000;

/// The lines of a span start within this many bytes.
const SPAN_BYTES: u32 = 32 << 10;

pub(super) fn add(blocks: &[Placed<Evidence>], known: &dyn Entries, changes: &mut Changes) -> Result<()> {
    let header = get(known, &Key::new(Table::Header))?.unwrap_or_default();
    let mut update = Update { blocks, known, changes, header };
    update.add_faults(Table::HistoryFaults, |evidence| evidence.faults.clone())?;
    update.add_faults(Table::EventFaults, Evidence::event_faults)?;
    for block in blocks {
        update.add_spans(block);
    }
    update.add_lists();
    let runs = update.add_run_lines()?;
    if !update.header.lacks_rows && !runs.is_empty() {
        update.add_rows(&runs)?;
    }
    update.changes.put(&Key::new(Table::Header), &encode(&update.header));
    Ok(())
}

struct Update<'a> {
    blocks: &'a [Placed<Evidence>],
    known: &'a dyn Entries,
    changes: &'a mut Changes,
    header: Header,
}

/// A run that has a line in the batch.
struct TouchedRun {
    /// Its id, as it stands in keys.
    key: Key,
    lines: Lines,
    /// How many of those come before the batch.
    earlier: usize,
}

/// By the digest of an id.
type TouchedRuns = OrderedMap<Digest, TouchedRun>;

fn line_in(block: &Placed<Evidence>, line: u32) -> Line {
    Line::new(block.position, block.block.lines[line as usize])
}

impl Update<'_> {
    fn add_faults(&mut self, table: Table, faults_of: impl Fn(&Evidence) -> Vec<(usize, Reason)>) -> Result<()> {
        let placed = |block: &Placed<Evidence>| {
            let position = block.position;
            faults_of(&block.block).into_iter().map(move |(offset, reason)| (position + offset as Position, reason))
        };
        let mut faults = self.blocks.iter().flat_map(placed).peekable();
        if faults.peek().is_none() {
            return Ok(());
        }
        let mut list: FaultList = get(self.known, &Key::new(table))?.unwrap_or_default();
        for (position, reason) in faults {
            list.count += 1;
            if list.first.len() < Skipped::LISTED {
                list.first.push((position, reason.to_string()));
            }
        }
        self.changes.put(&Key::new(table), &encode(&list));
        Ok(())
    }

    fn add_spans(&mut self, block: &Placed<Evidence>) {
        for lines in block.block.lines.chunk_by(|a, b| a.start / SPAN_BYTES == b.start / SPAN_BYTES) {
            let mut spans_by_day: BTreeMap<i64, (Position, Span)> = BTreeMap::new();
            for &mark in lines {
                let depth_before = self.header.depth;
                self.header.depth += Depth::from(mark.bytes);
                if mark.ts.is_nan() {
                    continue;
                }
                self.header.first_ts.get_or_insert(mark.ts);
                let line = Line::new(block.position, mark).positions();
                let new = Span { bytes: 0, depth_before, earliest_ts: mark.ts, latest_ts: mark.ts };
                let (start, span) = spans_by_day.entry(day_of(mark.ts)).or_insert((line.start, new));
                span.bytes = line.end - *start;
                span.earliest_ts = span.earliest_ts.min(mark.ts);
                span.latest_ts = span.latest_ts.max(mark.ts);
            }
            for (day, (start, span)) in spans_by_day {
                self.changes.put(&Key::new(Table::Spans).number(day).position(start), &encode(&span));
            }
        }
    }

    /// Adds to the lists that only ever grow. Each batch puts its own part of a list, so none is read or rewritten.
    fn add_lists(&mut self) {
        let mut lists: Map<Key, Lines> = Map::default();
        let mut add = |table, digest, line| lists.entry(Key::new(table).hash(digest)).or_default().0.push(line);
        for block in self.blocks {
            let evidence = &block.block;
            for mention in &evidence.mentions {
                if let Some(id) = evidence.digest_of(mention.run_id) {
                    add(Table::OtherLines, id, line_in(block, mention.line));
                }
            }
            for record in evidence.records.iter().filter(|record| record.run_id.is_some()) {
                if matches!(record.detail, Detail::Start { .. } | Detail::End { .. }) {
                    add(Table::NamedLines, record.key, line_in(block, record.line));
                }
                if let Detail::Start { parent, .. } = record.detail
                    && let Some(parent) = evidence.digest_of(parent)
                {
                    add(Table::ChildLines, parent, line_in(block, record.line));
                }
            }
        }
        for (key, mut lines) in lists {
            // The key has the first position, so the value need not.
            let first = lines.0[0].position;
            for line in &mut lines.0 {
                line.position -= first;
            }
            self.changes.put(&key.position(first), &encode(&lines));
        }
    }

    fn add_run_lines(&mut self) -> Result<TouchedRuns> {
        let mut runs = TouchedRuns::default();
        for block in self.blocks {
            for record in &block.block.records {
                let Some(id) = block.block.texts.get(record.run_id).string() else {
                    self.header.lacks_rows = true;
                    continue;
                };
                let run = match runs.entry(Digest::of(&id)) {
                    Entry::Occupied(run) => run.into_mut(),
                    Entry::Vacant(new) => {
                        let key = Key::new(Table::RunLines).id(&id);
                        let lines: Lines = get(self.known, &key)?.unwrap_or_default();
                        new.insert(TouchedRun { key, earlier: lines.0.len(), lines })
                    }
                };
                run.lines.0.push(line_in(block, record.line));
            }
        }
        for run in runs.values() {
            self.header.lacks_rows |= run.lines.0.len() > MOST_LINES_OF_A_RUN;
            self.changes.put(&run.key, &encode(&run.lines));
        }
        Ok(runs)
    }

    /// Joins the batch with the earlier lines of its runs.
    fn join(&self, runs: &TouchedRuns) -> Result<Joined> {
        let mut search = Search::for_merges();
        let mut positions = Vec::new();
        let mut take = |evidence: &Evidence, position_of: &dyn Fn(u32) -> Option<Position>| {
            for record in evidence.records.iter().rev() {
                positions
                    .push((evidence.depth_of(record, search.depth), position_of(record.line).ok_or_else(damaged)?));
            }
            let _ = search.take(evidence, Place::default());
            Result::<()>::Ok(())
        };
        for block in self.blocks.iter().rev() {
            take(&block.block, &|line| Some(line_in(block, line).position))?;
        }
        let mut earlier: Vec<Line> = runs.values().flat_map(|run| &run.lines.0[..run.earlier]).copied().collect();
        earlier.sort_unstable();
        for piece in read_evidence(self.known, &earlier).rev() {
            let (lines, evidence) = piece?;
            take(&evidence, &|line| lines.get(line as usize).map(|line| line.position))?;
        }
        Ok(Joined { found: search.finish(), positions })
    }

    /// Puts the row and the pending merge of each run that has a new line, and sums their days again.
    fn add_rows(&mut self, runs: &TouchedRuns) -> Result<()> {
        let joined = self.join(runs)?;
        let mut kinds = Map::default();
        let mut changed = ChangedRuns::default();
        for (&index, row) in joined.found.listed.iter().zip(joined.found.views()) {
            let id = row.run_id.string().unwrap_or_default();
            let run = runs.get(&Digest::of(&id)).ok_or_else(damaged)?;
            let kind = RunKind::of(&row);
            let kind = match kinds.get(&kind) {
                Some(&number) => number,
                None => {
                    let number = self.number_of(&kind)?;
                    kinds.insert(kind, number);
                    number
                }
            };
            let figures = RunFigures { kind, totals: Totals::of(&row) };
            let position = joined.position_at(joined.found.runs.details[index as usize].depth)?;
            let entry = RunEntry { figures, lines: run.lines.clone() };
            self.changes.put(&Key::new(Table::Runs).time(row.ts).position(position), &encode(&entry));
            changed.add(row.ts, position, figures);

            let pending = Key::new(Table::Pending).id(&id);
            if run.earlier > 0 && self.known.get(&pending)?.is_some() {
                self.changes.delete(&pending);
            }
        }
        for (merge, depth) in joined.found.pending_with_depths() {
            let key = Key::new(Table::Pending).id(&merge.run_id);
            self.changes.put(&key, &encode(&PendingMerge { merge, latest_news: joined.position_at(depth)? }));
        }
        changed.sum_again(self.known, self.changes)
    }

    /// The number that stands for a kind of run. This batch must not have asked for it before.
    fn number_of(&mut self, kind: &RunKind) -> Result<u32> {
        let encoded = encode(kind);
        let key = Key::new(Table::KindNumbers).bytes(&Digest::of(&encoded).short().to_be_bytes());
        if let Some(number) = get(self.known, &key)? {
            return Ok(number);
        }
        let number = self.header.kinds;
        self.header.kinds += 1;
        self.changes.put(&key, &encode(&number));
        self.changes.put(&Key::new(Table::Kinds).number(number.into()), &encoded);
        Ok(number)
    }
}

struct Joined {
    found: Found,
    /// Where each record of the search is in the log, by ascending depth.
    positions: Vec<(Depth, Position)>,
}

impl Joined {
    fn position_at(&self, depth: Depth) -> Result<Position> {
        let index = self.positions.binary_search_by_key(&depth, |&(depth, _)| depth).map_err(|_| damaged())?;
        Ok(self.positions[index].1)
    }
}
