//! Answering from a log's index. Each answer is exactly what a scan gives, or else `None`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::layout::{
    FaultList, Header, ID_PREFIX_BYTES, Key, Line, Lines, PendingMerge, PeriodTotals, RunEntry, Span, Table, coalesce,
    for_each, get, number_in, position_in, read_evidence, read_lines, runs_of_day,
};
use super::totals::{days_in, keys_of, tally};
use crate::event::{Event, Reader};
use crate::hash::{Digest, Map};
use crate::history::reach::Depth;
use crate::history::summary::{RunKind, Tallying};
use crate::history::{Children, Found, Grouping, Lookup, Merge, NamedRuns, Plan, RunEvents, Search, Summary};
use crate::index::{Entries, Input, Position, damaged};
use crate::json::{Chunk, Place, Skipped, SkippedLine};
use crate::scan::{BlockReader, Reducer};
use crate::time::Window;
use crate::{Result, Text};

/// A log's index, as it is at one moment.
pub struct LogIndex<'a> {
    entries: &'a dyn Entries,
    header: Header,
    /// How many bytes at the end of the log it lacks.
    lag: u64,
}

/// How far before its window a bounded search first checks the stopping rule, since its first runs began earlier.
const HEAD_START: Depth = 8 << 10;

/// A low guess at what one run adds to a log.
const BYTES_OF_A_RUN: u64 = 500;
const MOST_RUNS_RESERVED: u64 = 4096;

/// The kinds of run that a query has met, by their numbers. One that it does not ask for is `None`.
type Kinds = Map<u32, Option<RunKind>>;

impl<'a> LogIndex<'a> {
    /// The index that has these entries.
    pub fn open(entries: &'a dyn Entries) -> Result<Self> {
        Self::lagging(entries, 0)
    }

    /// An index that lacks the last bytes of its log. It serves only [`LogIndex::recent`], whose search reads them.
    pub fn lagging(entries: &'a dyn Entries, lag: u64) -> Result<Self> {
        Ok(Self { entries, header: get(entries, &Key::new(Table::Header))?.unwrap_or_default(), lag })
    }

    fn has_rows_for(&self, plan: &Plan) -> bool {
        // A kind of run does not tell an empty role from none.
        !self.header.lacks_rows && !plan.roles.iter().flatten().any(|role| role.is_empty())
    }

    /// What a search would find that has taken nothing yet, from the lines of its runs alone.
    pub fn find(&self, search: &Search) -> Result<Option<Found>> {
        if !self.has_rows_for(&search.plan) {
            return Ok(None);
        }
        let Some(lines) = self.lines_of_rows(&search.plan)? else { return Ok(None) };
        self.finish(self.search_lines(Search::new(search.plan.clone()), &lines)?)
    }

    /// The lines of the runs that may be among a search's rows, unless they are so many that a scan is quicker.
    fn lines_of_rows(&self, plan: &Plan) -> Result<Option<Vec<Line>>> {
        let most_bytes = (self.entries.end(Input::Log) / 3).max(1 << 20);
        // Whether a run passes `grep` is known only once it is read.
        let last = plan.last.filter(|_| plan.filter.grep.is_none());
        if !plan.window.is_bounded() && !plan.filters_kinds() && last.is_none() {
            return Ok(None);
        }
        let mut kinds = Kinds::default();
        let mut is_wanted = |kind| Ok(!plan.filters_kinds() || self.kind(kind, plan, &mut kinds)?.is_some());

        // The lines of each run, by the position of its end.
        let mut runs: BTreeMap<Position, Lines> = BTreeMap::new();
        let mut bytes = 0;
        for (last_end, day) in self.days_with_runs(plan.window, &mut is_wanted)? {
            let has_enough = last == Some(runs.len());
            if has_enough && runs.first_key_value().is_none_or(|(&first_end, _)| first_end > last_end) {
                break;
            }
            for_each(self.entries, runs_of_day(day), |key, RunEntry { figures, lines }| {
                if plan.window.contains(figures.totals.latest_ts.unwrap_or(f64::NAN)) && is_wanted(figures.kind)? {
                    bytes += lines.0.iter().map(|line| u64::from(line.bytes)).sum::<u64>();
                    runs.insert(position_in(key), lines);
                }
                if last.is_some_and(|last| runs.len() > last) {
                    runs.pop_first();
                }
                Ok(())
            })?;
            if bytes > most_bytes {
                return Ok(None);
            }
        }
        Ok(Some(in_order(runs.into_values().flat_map(|lines| lines.0).collect())))
    }

    /// The days of a window that have runs of a wanted kind, each after the position of its last end, highest first.
    fn days_with_runs(
        &self,
        window: Window,
        is_wanted: &mut impl FnMut(u32) -> Result<bool>,
    ) -> Result<Vec<(Position, i64)>> {
        let mut days = Vec::new();
        for_each(self.entries, keys_of(Table::Days, days_in(window)), |key, totals: PeriodTotals| {
            for figures in &totals.by_kind {
                if is_wanted(figures.kind)? {
                    days.push((totals.last_end, number_in(key)));
                    break;
                }
            }
            Ok(())
        })?;
        days.sort_unstable_by_key(|&(last_end, _)| Reverse(last_end));
        Ok(days)
    }

    /// The kind of run that a number stands for, if a search asks for it.
    fn kind<'k>(&self, number: u32, plan: &Plan, kinds: &'k mut Kinds) -> Result<Option<&'k RunKind>> {
        let kind = match kinds.entry(number) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let kind: RunKind =
                    get(self.entries, &Key::new(Table::Kinds).number(number.into()))?.ok_or_else(damaged)?;
                let is_wanted = plan.wants_source(kind.role.as_deref())
                    && plan.filter.accepts_kind(kind.standing.class(), kind.model.as_ref());
                new.insert(is_wanted.then_some(kind))
            }
        };
        Ok(kind.as_ref())
    }

    fn search_lines(&self, mut search: Search, lines: &[Line]) -> Result<Search> {
        for piece in read_evidence(self.entries, lines).rev() {
            let (_, evidence) = piece?;
            if search.take(&evidence, Place::default()).is_break() {
                break;
            }
        }
        Ok(search)
    }

    /// A search like another, which knows where its window begins in the log and stops soon after. It serves any log.
    /// Once it has taken the log, it goes to [`LogIndex::finish`].
    pub fn bounded(&self, search: &Search) -> Result<Option<Search>> {
        Ok(self.bounded_with_bytes(search)?.map(|(bounded, _)| bounded))
    }

    /// The same, if the window is most of what lies between its start and the end of the log. Reading all of that,
    /// through the cache, is then quicker than [`LogIndex::find`]. The search gives up if it has to go much further.
    pub fn recent(&self, search: &Search) -> Result<Option<Search>> {
        if !self.has_rows_for(&search.plan) || search.plan.last.is_some() || self.header.first_ts.is_none() {
            return Ok(None);
        }
        let Some((mut bounded, window_bytes)) = self.bounded_with_bytes(search)? else { return Ok(None) };
        let wanted_bytes = if search.plan.filters_kinds() { 0 } else { window_bytes };
        if bounded.rows_end_at > 2 * wanted_bytes + self.lag + HEAD_START {
            return Ok(None);
        }
        bounded.gives_up_at = 2 * bounded.rows_end_at + 8 * HEAD_START;
        bounded.reserve((wanted_bytes / BYTES_OF_A_RUN).min(MOST_RUNS_RESERVED) as usize);
        Ok(Some(bounded))
    }

    /// A bounded search, and how many bytes of the log may be in its window.
    fn bounded_with_bytes(&self, search: &Search) -> Result<Option<(Search, u64)>> {
        if !search.plan.window.is_bounded() {
            return Ok(None);
        }
        let spans = self.spans(search.plan.window)?;
        let depth_before = spans.iter().map(|(_, span)| span.depth_before).min().unwrap_or(self.header.depth);
        let mut bounded = Search::new(search.plan.clone());
        bounded.rows_end_at = self.header.depth.checked_sub(depth_before).ok_or_else(damaged)? + self.lag + HEAD_START;
        Ok(Some((bounded, spans.iter().map(|(_, span)| span.bytes).sum())))
    }

    /// Ends a search that has read only part of the log, with what it would have learnt from the rest.
    pub fn finish(&self, search: Search) -> Result<Option<Found>> {
        if search.has_given_up() {
            return Ok(None);
        }
        let mut found = search.finish();
        // The lines that are not indexed may have those faults.
        if self.lag > 0 && found.skipped.count > 0 {
            return Ok(None);
        }
        let is_full = found.plan.last == Some(found.len());
        let Some(skipped) = self.skipped(Table::HistoryFaults, is_full)? else { return Ok(None) };
        found.skipped = skipped;
        found.covered = self.is_covered(&found.plan, found.len());
        Ok(Some(found))
    }

    fn is_covered(&self, plan: &Plan, rows: usize) -> bool {
        plan.is_covered(rows, self.header.first_ts.unwrap_or(f64::NAN))
    }

    /// The faults of the log. A scan that ends early reports only those that it met, and which they are is not known.
    fn skipped(&self, table: Table, scan_ends_early: bool) -> Result<Option<Skipped>> {
        let FaultList { count, first } = get(self.entries, &Key::new(table))?.unwrap_or_default();
        if scan_ends_early && count > 0 {
            return Ok(None);
        }
        let placed = |(position, reason)| {
            let Place { file, offset } = self.entries.place(Input::Log, position);
            SkippedLine { file: file.map(|file| file.to_string_lossy().into_owned()), offset, reason }
        };
        Ok(Some(Skipped { count, lines: first.into_iter().map(placed).collect() }))
    }

    /// The summary of what a search would find, from stored sums.
    pub fn summary(&self, search: &Search, by: &Grouping) -> Result<Option<Summary>> {
        let plan = &search.plan;
        if !self.has_rows_for(plan) || plan.last.is_some() || plan.filter.grep.is_some() {
            return Ok(None);
        }
        let mut tallying = Tallying::new(by.clone(), &plan.zone);
        tally(self.entries, plan.window, &mut tallying)?;
        let mut kinds = Kinds::default();
        for number in tallying.kinds() {
            self.kind(number, plan, &mut kinds)?;
        }
        let (groups, total) = tallying.finish(|number| kinds.get(&number)?.as_ref());
        let skipped = self.skipped(Table::HistoryFaults, false)?.unwrap_or_default();
        Ok(Some(Summary { groups, total, covered: self.is_covered(plan, total.runs as usize), skipped }))
    }

    /// What [`Search::for_run`] would find.
    pub fn run(&self, run_id: &Text) -> Result<Option<Found>> {
        if self.header.lacks_rows {
            return Ok(None);
        }
        Ok(Some(self.search_lines(Search::for_run(run_id), &self.run_lines(run_id)?)?.finish()))
    }

    /// What [`Found::pending_merges`] would give.
    pub fn pending_merges(&self) -> Result<Option<Vec<Merge>>> {
        if self.header.lacks_rows {
            return Ok(None);
        }
        let mut pending: Vec<PendingMerge> = Vec::new();
        for_each(self.entries, Key::new(Table::Pending).and_longer(), |_, merge| {
            pending.push(merge);
            Ok(())
        })?;
        pending.sort_unstable_by_key(|pending| pending.latest_news);
        Ok(Some(pending.into_iter().map(|pending| pending.merge).collect()))
    }

    /// What [`Children`] would answer.
    pub fn children(&self, parent: &Text) -> Result<Vec<Text>> {
        self.look_up(Children::of(parent.clone()), self.list(Table::ChildLines, parent)?)
    }

    /// What [`NamedRuns`] would answer.
    pub fn named_runs(&self, name: &Text) -> Result<Vec<Text>> {
        let mut lines = self.list(Table::NamedLines, name)?;
        let prefix = Key::new(Table::RunLines).bytes(&name[..name.len().min(ID_PREFIX_BYTES)]);
        for_each(self.entries, prefix.and_longer(), |_, of_run: Lines| {
            lines.extend(of_run.0);
            Ok(())
        })?;
        self.look_up(NamedRuns::new(name.clone()), lines)
    }

    fn look_up<L: Lookup>(&self, mut lookup: L, lines: Vec<Line>) -> Result<L::Answer> {
        for piece in read_evidence(self.entries, &in_order(lines)).rev() {
            let (_, evidence) = piece?;
            lookup.take(&evidence);
        }
        Ok(lookup.finish())
    }

    /// What [`RunEvents`] would give.
    pub fn events_of(&self, run_ids: &[Text]) -> Result<Vec<Event>> {
        let reader = RunEvents::of(run_ids).reader();
        let mut events = Vec::new();
        // Each line is at most 64 MiB, and a chunk must be under 4 GiB.
        for lines in self.lines_naming(run_ids)?.chunks(32) {
            events.extend(reader.read(Chunk::new(&read_lines(self.entries, lines)?)));
        }
        Ok(events)
    }

    /// The parts of the log that hold every event that a reader wants, in order, if it names a run or a window.
    pub fn parts_for(&self, reader: &Reader) -> Result<Option<Vec<Range<Position>>>> {
        if let Some(run_id) = &reader.run_id {
            let lines = self.lines_naming(std::slice::from_ref(run_id))?;
            return Ok(Some(coalesce(lines.into_iter().map(Line::positions))));
        }
        if !reader.window.is_bounded() {
            return Ok(None);
        }
        let mut spans = self.spans(reader.window)?;
        spans.sort_unstable_by_key(|&(start, _)| start);
        Ok(Some(coalesce(spans.into_iter().map(|(start, span)| start..start + span.bytes))))
    }

    /// What a read of events would report, given whether it found as many as its `last` asks for.
    pub fn skipped_events(&self, is_full: bool) -> Result<Option<Skipped>> {
        self.skipped(Table::EventFaults, is_full)
    }

    /// The spans that may have a line in a window, each with its position.
    fn spans(&self, window: Window) -> Result<Vec<(Position, Span)>> {
        let mut spans = Vec::new();
        for_each(self.entries, keys_of(Table::Spans, days_in(window)), |key, span: Span| {
            let is_too_early = window.since.is_some_and(|since| span.latest_ts < since);
            let is_too_late = window.until.is_some_and(|until| span.earliest_ts >= until);
            if !is_too_early && !is_too_late {
                spans.push((position_in(key), span));
            }
            Ok(())
        })?;
        Ok(spans)
    }

    fn run_lines(&self, run_id: &Text) -> Result<Vec<Line>> {
        let lines: Option<Lines> = get(self.entries, &Key::new(Table::RunLines).id(run_id))?;
        Ok(lines.unwrap_or_default().0.into_vec())
    }

    /// Every line that names one of these runs, and perhaps a few more.
    fn lines_naming(&self, run_ids: &[Text]) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for run_id in run_ids {
            lines.extend(self.run_lines(run_id)?);
            lines.extend(self.list(Table::OtherLines, run_id)?);
        }
        Ok(in_order(lines))
    }

    /// The lines that are listed under the hash of a name.
    fn list(&self, table: Table, name: &[u8]) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for_each(self.entries, Key::new(table).hash(Digest::of(name)).and_longer(), |key, part: Lines| {
            let first = position_in(key);
            lines.extend(part.0.into_iter().map(|line| Line { position: first + line.position, ..line }));
            Ok(())
        })?;
        Ok(lines)
    }
}

/// Each line once, in the order of the log.
fn in_order(mut lines: Vec<Line>) -> Vec<Line> {
    lines.sort_unstable();
    lines.dedup();
    lines
}
