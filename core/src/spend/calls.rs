//! The rows of one chunk of a ledger, in columns that can be cached.

use std::ops::Range;

use super::Usage;
use super::usage::UsageList;
use crate::hash::Digest;
use crate::json::{Chunk, Faults, Field, Framing, Reason, Scanner};
use crate::names::{Name, Names, trim};
use crate::text;
use crate::time::{Iso, Zone, stored_time};

/// A text field of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Column {
    Model,
    Wave,
    CouncilRun,
    CouncilName,
    Project,
    Op,
    Status,
    Tag,
    Run,
    /// The ids of a run's ancestors and its own, as the text of a JSON array.
    RunPath,
    /// The first ten UTF-16 units of `ts`.
    WrittenDay,
}

impl Column {
    const ALL: [Self; 11] = [
        Self::Model,
        Self::Wave,
        Self::CouncilRun,
        Self::CouncilName,
        Self::Project,
        Self::Op,
        Self::Status,
        Self::Tag,
        Self::Run,
        Self::RunPath,
        Self::WrittenDay,
    ];
}

/// The field of each [`Column`], then the rest.
const FIELDS: [&str; 21] = [
    "model",
    "waveId",
    "councilRunId",
    "councilName",
    "project",
    "op",
    "status",
    "tag",
    "runId",
    "runPath",
    "ts",
    "key",
    "tokens",
    "tokens.input",
    "tokens.output",
    "tokens.reasoning",
    "tokens.cacheRead",
    "tokens.cacheWrite",
    "cost",
    "cost.amount",
    "cost.source",
];
const TS: usize = 10;
const KEY: usize = 11;
const TOKENS: usize = 12;
const COST: usize = 18;

/// Which rules a ledger is read by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rules {
    /// Rows have keys and belong to runs, damage is salvaged, and wrong types are reported.
    General,
    /// None of that.
    Amicus,
}

/// How the time of a row is read.
#[derive(Clone, Debug)]
pub(crate) enum Times {
    /// As everywhere in runcore.
    Stored,
    /// As `Date.parse` reads it in this zone.
    AsJavaScript(Zone),
}

/// Turns chunks into [`Calls`], with just the columns that one query needs. It serves any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(super) columns: Vec<Column>,
    pub(super) times: Option<Times>,
    pub(super) rules: Rules,
    /// Whether the place of each row is kept.
    pub(super) spans: bool,
}

/// The rows of one chunk of a ledger.
#[derive(Debug, Default)]
pub struct Calls {
    pub(super) usage: UsageList,
    pub(super) names: Names,
    /// A column that no row has is empty.
    columns: [Vec<Name>; Column::ALL.len()],
    pub(super) times: Vec<f64>,
    /// The rows that have a key, by their index.
    pub(super) keys: Vec<(usize, Digest)>,
    pub(super) spans: Vec<Range<u32>>,
    pub(super) faults: Faults,
    weight: usize,
}

impl Reader {
    /// Tells readers apart that make different things of the same bytes.
    pub fn kind(&self) -> Digest {
        let columns = self.columns.iter().fold(0, |set, &column| set | 1 << column as u16);
        let times = match &self.times {
            None => "",
            Some(Times::Stored) => "stored",
            Some(Times::AsJavaScript(zone)) => &format!("{zone:?}"),
        };
        Digest::of(format!("spend {columns} {:?} {} {times}", self.rules, self.spans).as_bytes())
    }

    fn is_general(&self) -> bool {
        self.rules == Rules::General
    }

    /// Reads one chunk.
    pub fn read(&self, chunk: Chunk) -> Calls {
        let likely_rows = (chunk.bytes.len() / 300).min(1024);
        let mut calls = Calls { usage: UsageList::with_capacity(likely_rows), ..Calls::default() };
        let wanted = |field| match field {
            TS if self.is_general() || self.times.is_some() => true,
            KEY => self.is_general(),
            _ => field > KEY || self.columns.contains(&Column::ALL[field]),
        };
        let framing = if self.is_general() { Framing::Salvage } else { Framing::Trimmed };
        Scanner::picking(FIELDS, wanted).lines(chunk, framing, |line| match line.fields {
            Ok(fields) => self.add(&mut calls, line.span, fields),
            Err(reason) => calls.faults.extend(self.is_general().then_some((line.span.start, reason))),
        });
        calls.trimmed()
    }

    #[inline]
    fn add(&self, calls: &mut Calls, span: Range<usize>, fields: &[Field; FIELDS.len()]) {
        let row = calls.usage.len();
        let &[.., input, output, reasoning, cache_read, cache_write, _, amount, source] = fields;
        calls.usage.push(Usage::new([input, output, reasoning, cache_read, cache_write], amount, source));
        for &column in &self.columns {
            let name = match (column, fields[column as usize]) {
                (_, Field::Missing | Field::Null) => continue,
                (Column::RunPath, Field::Nested(json)) => calls.names.add(json),
                (Column::WrittenDay, ts) => calls.names.add_some(ts.string().map(|ts| text::first_units(ts, 10))),
                (_, field) => calls.names.add_field(field),
            };
            let names = &mut calls.columns[column as usize];
            names.resize(row, Name::NONE);
            names.push(name);
        }
        let time = self.times.as_ref().map(|times| match times {
            Times::Stored => stored_time(fields[TS]),
            Times::AsJavaScript(zone) => Some(Iso::parse(&fields[TS].string()?)?.as_javascript_reads_it(zone)),
        });
        calls.times.extend(time.map(|time| time.unwrap_or(f64::NAN)));
        calls.spans.extend(self.spans.then_some(span.start as u32..span.end as u32));
        if self.is_general() {
            calls.keys.extend(fields[KEY].text().filter(|key| !key.is_empty()).map(|key| (row, Digest::of(&key))));
            let has_time = time.unwrap_or_else(|| stored_time(fields[TS])).is_some();
            wrong_types(fields, has_time, |reason| calls.faults.push((span.start, reason)));
        }
    }
}

#[inline]
fn wrong_types(fields: &[Field; FIELDS.len()], has_time: bool, mut report: impl FnMut(Reason)) {
    if !has_time && !fields[TS].is_nullish() {
        report(Reason::NotATime);
    }
    let mut check = |field: usize| match (field, &fields[field]) {
        (TOKENS | COST, Field::Nested([b'{', ..])) | (_, Field::Missing | Field::Null) => {}
        (TOKENS | COST, _) => report(Reason::FieldNotAnObject(FIELDS[field])),
        (_, count) if count.finite().is_none() => report(Reason::NotANumber(FIELDS[field])),
        _ => {}
    };
    check(TOKENS);
    (TOKENS + 1..COST).for_each(&mut check);
    check(COST);
    check(COST + 1);
}

impl Calls {
    #[inline]
    pub(super) fn name(&self, column: Column, row: usize) -> Name {
        self.columns[column as usize].get(row).copied().unwrap_or(Name::NONE)
    }

    /// Whether any row names the run it belongs to.
    pub fn has_run_ids(&self) -> bool {
        !self.columns[Column::Run as usize].is_empty()
    }

    fn trimmed(mut self) -> Self {
        self.weight = self.columns.iter_mut().map(trim).sum::<usize>() + self.usage.trim() + self.names.weight();
        self.weight += trim(&mut self.times) + trim(&mut self.keys) + trim(&mut self.spans) + trim(&mut self.faults);
        self
    }

    /// Roughly the memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }
}
