//! The entries of a log's index.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Result;
use crate::event::{Mark, Policy};
use crate::hash::Digest;
use crate::history::summary::Totals;
use crate::history::{Evidence, Merge};
use crate::index::{Entries, Input, Position, decode};
use crate::json::Chunk;
use crate::scan::Flow;
use crate::time::{self, DAY};

/// The first byte of a key. Each line says what follows it in the key, and then what the value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Table {
    /// Nothing: the [`Header`].
    Header = 1,
    /// Nothing: the [`FaultList`] that a history query reports.
    HistoryFaults,
    /// Nothing: the one that a read of events reports.
    EventFaults,
    /// A day and a position: the [`Span`] of that day's lines that starts there.
    Spans,
    /// A run's id: the [`Lines`] of the events that history reads.
    RunLines,
    /// The hash of a run's id, and a position: the lines of its other events, from there on.
    OtherLines,
    /// The hash of a run's id, and a position: the starts of its children, from there on.
    ChildLines,
    /// The hash of `role#run`, and a position: the starts and ends that have it and an id, from there on.
    NamedLines,
    /// The time and the position of a `run_end`: its [`RunEntry`].
    Runs,
    /// A day: the [`PeriodTotals`] of the runs that ended on it.
    Days,
    /// The same for [`DAYS_IN_A_STRETCH`].
    Stretches,
    /// A number: the `RunKind` that it stands for.
    Kinds,
    /// The hash of a `RunKind`: its number.
    KindNumbers,
    /// A run's id: its [`PendingMerge`].
    Pending,
}

/// The key of an entry. Numbers in it sort in their own order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(SmallVec<[u8; 24]>);

const POSITION_BYTES: usize = 6;

/// A key has this much of an id as it is, for a search by its start. The rest is hashed.
pub(super) const ID_PREFIX_BYTES: usize = 12;

impl Key {
    pub fn new(table: Table) -> Self {
        Self(SmallVec::from_slice(&[table as u8]))
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn id(self, id: &[u8]) -> Self {
        match id.get(..ID_PREFIX_BYTES).filter(|prefix| prefix.len() < id.len()) {
            Some(prefix) => self.bytes(prefix).bytes(&Digest::of(id).short().to_be_bytes()),
            None => self.bytes(id),
        }
    }

    /// A hash that may collide, for an entry whose lines are checked when they are read.
    pub fn hash(self, digest: Digest) -> Self {
        self.bytes(&digest.short().to_be_bytes()[..5])
    }

    pub fn position(self, position: Position) -> Self {
        self.bytes(&position.to_be_bytes()[size_of::<Position>() - POSITION_BYTES..])
    }

    pub fn number(self, number: i64) -> Self {
        self.bytes(&number.wrapping_sub(i64::MIN).to_be_bytes())
    }

    /// A time in whole milliseconds. One that is not known comes last.
    pub fn time(self, ts: f64) -> Self {
        self.number(if ts.is_nan() { i64::MAX } else { ts.floor() as i64 })
    }

    /// All keys that start with this one.
    pub fn and_longer(self) -> Range<Self> {
        self.clone()..self.bytes(&[u8::MAX; 24])
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// The position that ends a key.
pub(super) fn position_in(key: &[u8]) -> Position {
    let bytes = &key[key.len().saturating_sub(POSITION_BYTES)..];
    bytes.iter().fold(0, |position, &byte| position << 8 | Position::from(byte))
}

/// The number that follows a key's table.
pub(super) fn number_in(key: &[u8]) -> i64 {
    let bytes = key.get(1..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
    i64::from_be_bytes(bytes).wrapping_add(i64::MIN)
}

pub(super) fn get<T: DeserializeOwned>(entries: &dyn Entries, key: &Key) -> Result<Option<T>> {
    entries.get(key)?.map(|value| decode(&value)).transpose()
}

/// Visits the entries in a range of keys.
pub(super) fn for_each<T: DeserializeOwned>(
    entries: &dyn Entries,
    keys: Range<Key>,
    mut visit: impl FnMut(&[u8], T) -> Result<()>,
) -> Result<()> {
    entries.range(&keys.start[..]..&keys.end[..], &mut |key, value| {
        visit(key, decode(value)?)?;
        Ok(Flow::Continue(()))
    })
}

/// What holds for the whole log.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Header {
    /// The time of its first line that has one.
    pub first_ts: Option<f64>,
    /// The depth of its first line.
    pub depth: u64,
    /// How many kinds of run there are.
    pub kinds: u32,
    /// Whether a row may depend on more than a few lines of its own run. The entries about rows are then not kept up.
    pub lacks_rows: bool,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct FaultList {
    pub count: u64,
    /// As many as an answer lists, each with its reason.
    pub first: Vec<(Position, String)>,
}

/// A stretch of the log in which some lines are dated on one day.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Span {
    /// From the start of the first such line to the end of the last.
    pub bytes: u64,
    /// How much of [`Header::depth`] comes before it.
    pub depth_before: u64,
    pub earliest_ts: f64,
    pub latest_ts: f64,
}

/// Where an event is, without its line feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub position: Position,
    pub bytes: u32,
}

impl Line {
    pub fn new(chunk: Position, mark: Mark) -> Self {
        Self { position: chunk + Position::from(mark.start), bytes: mark.bytes - 1 }
    }

    pub fn positions(self) -> Range<Position> {
        self.position..self.position + Position::from(self.bytes)
    }
}

/// Some lines in the order of the log. Each is stored as its distance from the one before, and its length.
#[derive(Clone, Debug, Default)]
pub(super) struct Lines(pub SmallVec<[Line; 4]>);

impl Serialize for Lines {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let gap = |index: usize| self.0[index].position - index.checked_sub(1).map_or(0, |last| self.0[last].position);
        serializer.collect_seq((0..self.0.len()).map(|index| (gap(index), self.0[index].bytes)))
    }
}

impl<'de> Deserialize<'de> for Lines {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut position: Position = 0;
        let line = |(gap, bytes): (Position, u32)| {
            position = position.saturating_add(gap);
            Line { position, bytes }
        };
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().map(line).collect()))
    }
}

/// Joins the ranges that are so near that one read is quicker than two. They come in the order of their starts.
pub(super) fn coalesce(ranges: impl IntoIterator<Item = Range<Position>>) -> Vec<Range<Position>> {
    const NEAR: Position = 2048;
    let mut joined: Vec<Range<Position>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start <= last.end + NEAR => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}

/// The text of some lines, which come in the order of the log, each with a line feed.
pub(super) fn read_lines(entries: &dyn Entries, lines: &[Line]) -> Result<Vec<u8>> {
    let mut text = Vec::with_capacity(lines.iter().map(|line| line.bytes as usize + 1).sum());
    let mut lines = lines.iter().peekable();
    for range in coalesce(lines.clone().map(|line| line.positions())) {
        let bytes = entries.read(Input::Log, range.clone())?;
        while let Some(line) = lines.next_if(|line| line.position < range.end) {
            let start = (line.position - range.start) as usize;
            text.extend_from_slice(&bytes[start..start + line.bytes as usize]);
            text.push(b'\n');
        }
    }
    Ok(text)
}

/// The same as evidence, in pieces of a few megabytes. Each comes with its own lines.
pub(super) fn read_evidence<'a>(
    entries: &'a dyn Entries,
    lines: &'a [Line],
) -> impl DoubleEndedIterator<Item = Result<(&'a [Line], Evidence)>> {
    const PIECE_BYTES: u64 = 4 << 20;
    let mut pieces = Vec::new();
    let mut rest = lines;
    while let Some(first) = rest.first() {
        let (piece, later) = rest.split_at(rest.partition_point(|line| line.position < first.position + PIECE_BYTES));
        pieces.push(piece);
        rest = later;
    }
    pieces.into_iter().map(move |piece| {
        let text = read_lines(entries, piece)?;
        Ok((piece, Evidence::read(Chunk::new(&text), Policy::GENERAL)))
    })
}

/// What sums need of one run.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct RunFigures {
    pub kind: u32,
    pub totals: Totals,
}

/// One run. Its stored form starts with its [`RunFigures`], which can be decoded alone.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct RunEntry {
    pub figures: RunFigures,
    /// All that its row is made from.
    pub lines: Lines,
}

/// The runs that ended in a period.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct PeriodTotals {
    /// The position of the last of their ends.
    pub last_end: Position,
    /// Their sums, one for each kind of run.
    pub by_kind: Vec<RunFigures>,
}

pub(super) const DAYS_IN_A_STRETCH: i64 = 32;

/// The day that stands for the runs whose time is not known. It has a stretch to itself.
pub(super) const NO_DAY: i64 = 1 << 36;

/// The UTC day of a time, counted from 1970.
pub(super) fn day_of(ts: f64) -> i64 {
    if time::is_valid(ts) { (ts.floor() as i64).div_euclid(DAY as i64) } else { NO_DAY }
}

/// The keys of the runs that ended on a day.
pub(super) fn runs_of_day(day: i64) -> Range<Key> {
    let start_of = |day: i64| Key::new(Table::Runs).number(day * DAY as i64);
    if day == NO_DAY { Key::new(Table::Runs).time(f64::NAN).and_longer() } else { start_of(day)..start_of(day + 1) }
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct PendingMerge {
    pub merge: Merge,
    /// The position of its latest pin or outcome.
    pub latest_news: Position,
}
