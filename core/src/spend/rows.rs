//! Reading the rows of one block of a ledger.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use super::fields::{
    AMOUNT, BEYOND_COUNTS, COUNTS, FIELDS, Fields, KEY, RUN_ID, RUN_PATH, SOURCE, SUBTREE_UNKNOWN, TOKENS, TS, USAGE,
    check_cost, check_counts, read_usage,
};
use super::keys::Keyed;
use super::runs::{Link, RunKey};
use super::{Column, Labels, Pricing, Tokens};
use crate::hash::{Digest, Map};
use crate::json::{Chunk, Faults, Field, Framing, Raw, Reason, Scanner, field_at, skip_space};
use crate::names::trim;
use crate::scan::BlockReader;
use crate::text;
use crate::time::{Iso, Zone, stored_time};

/// How much is made of a row.
#[derive(Clone, Debug)]
pub(crate) enum Reading {
    /// Damage is salvaged, wrong values are reported, and keys are noted. A `usage` that has no `tokens` beside it is
    /// read, and priced in this way. See [`Reader::checked`].
    Checked(Pricing),
    /// Any finite number counts as it stands, and whatever else is on a line is passed over in silence.
    Literal {
        /// A block whose rows are all dated before this time, or not at all, may be read as empty.
        skips_before: Option<f64>,
    },
}

/// How the time of a row is read.
#[derive(Clone, Debug)]
pub(crate) enum Times {
    Unread,
    /// As everywhere in runcore.
    Stored,
    /// As `Date.parse` reads it in this zone.
    AsJavaScript(Zone),
}

/// Where an amount comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Reported,
    Estimated,
    Unknown,
}

impl Source {
    #[inline(always)]
    pub fn of(source: Field) -> Self {
        match source.string().as_deref() {
            Some(b"reported") => Self::Reported,
            Some(b"estimated") => Self::Estimated,
            _ => Self::Unknown,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reported => "reported",
            Self::Estimated => "estimated",
            Self::Unknown => "unknown",
        }
    }
}

/// What a caller's prices can do to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// Nothing: it has an amount, or its counts cannot give one.
    Settled,
    /// It has no amount, and a price can give it one by its counts.
    Counts,
    /// They have been applied already, as its `usage` was read.
    Usage,
}

/// The numbers of one row.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// Dollars, or NaN if they are not known.
    pub amount: f64,
    /// In the order of [`Tokens::KEYS`].
    pub counts: [f64; 5],
    /// Where its text lies in the block.
    pub span: Range<u32>,
    pub source: Source,
    pub basis: Basis,
    /// Whether it says that its amount leaves out what its subagents spent.
    pub is_partial: bool,
}

/// Turns blocks into [`Rows`], with just the columns that one query needs. It serves any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) columns: Vec<Column>,
    pub(crate) times: Times,
    pub(crate) reading: Reading,
    /// Whether each `runPath` is read for the links between runs.
    pub(crate) links: bool,
    /// Whether a copy of the block is kept.
    pub(crate) text: bool,
}

/// The rows of one block of a ledger.
#[derive(Debug, Default)]
pub struct Rows {
    pub(crate) rows: Vec<Row>,
    pub(crate) labels: Labels,
    pub(super) keyed: Vec<Keyed>,
    pub(super) links: Vec<Link>,
    pub(super) faults: Faults,
    text: Vec<u8>,
    weight: usize,
}

impl Rows {
    /// The text of a row, if the reader kept it.
    pub(super) fn line(&self, row: usize) -> &[u8] {
        let span = &self.rows[row].span;
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }
}

impl BlockReader for Reader {
    type Block = Rows;

    fn read(&self, chunk: Chunk) -> Rows {
        let mut block = Rows::default();
        if let Reading::Literal { skips_before: Some(time) } = self.reading
            && !self.may_have_row_since(chunk.bytes, time)
        {
            return block;
        }
        let likely_rows = (chunk.bytes.len() / 300).min(1024);
        block.rows.reserve(likely_rows);
        block.labels.reserve(likely_rows);
        let mut hashes = NameHashes::default();
        let mut linked_paths = Map::default();
        let mut scanner = Scanner::picking(FIELDS, |field| self.needs(field));
        match &self.reading {
            Reading::Literal { .. } => scanner.lines(chunk, Framing::Trimmed, |line| {
                if let Ok(fields) = line.fields {
                    block.rows.push(literal_row(line.span, fields));
                    self.label(&mut block.labels, fields);
                }
            }),
            Reading::Checked(pricing) => scanner.lines(chunk, Framing::Salvage, |line| match line.fields {
                Ok(fields) => {
                    self.add_checked(&mut block, line.span, fields, pricing, &mut hashes);
                    if self.links
                        && let Some(run) = hashes.of(&block.labels, Column::Run, block.rows.len() - 1)
                    {
                        add_links(&mut block.links, &mut linked_paths, fields, RunKey(run));
                    }
                }
                Err(reason) => block.faults.push((line.span.start, reason)),
            }),
        }
        if self.text {
            block.text = chunk.bytes.to_vec();
        }
        block.weight = trim(&mut block.rows) + block.labels.trim() + trim(&mut block.keyed);
        block.weight += trim(&mut block.links) + trim(&mut block.faults) + block.text.len();
        block
    }

    fn cache_key(&self) -> Option<Digest> {
        let Self { columns, times, reading, links, text } = self;
        let reading = match reading {
            Reading::Checked(pricing) => format!("checked {:?}", pricing.digest()),
            Reading::Literal { skips_before } => format!("literal {skips_before:?}"),
        };
        (!text).then(|| Digest::of(format!("spend {columns:?} {times:?} {reading} {links}").as_bytes()))
    }

    fn weight(block: &Rows) -> usize {
        block.weight
    }
}

impl Reader {
    /// A reader by the general rules. They need each row's model, run, status and time, besides these columns.
    pub(super) fn checked(columns: impl IntoIterator<Item = Column>, pricing: &Pricing) -> Self {
        let mut columns = Vec::from_iter(columns.into_iter().chain([Column::Model, Column::Run, Column::Status]));
        columns.sort_unstable();
        columns.dedup();
        Self { columns, times: Times::Stored, reading: Reading::Checked(pricing.clone()), links: false, text: false }
    }

    fn needs(&self, field: usize) -> bool {
        let is_checked = matches!(self.reading, Reading::Checked(_));
        let is_column = self.columns.iter().any(|&column| column as usize == field);
        match field {
            TS => is_column || !matches!(self.times, Times::Unread),
            ..TS => is_column,
            TOKENS..=SUBTREE_UNKNOWN => true,
            _ => is_checked,
        }
    }

    /// Looks only at what follows each `"ts"`, which is several times quicker than parsing the lines.
    fn may_have_row_since(&self, lines: &[u8], since: f64) -> bool {
        const KEY: &[u8] = br#""ts""#;
        /// How the escapes for `t` and `s` start, with which the key could be spelled too.
        const ESCAPED_LETTER: &[u8] = br"\u007";
        let time_after = |key: usize| {
            let colon = skip_space(lines, key + KEY.len());
            let start = skip_space(lines, colon + 1);
            if lines.get(colon) != Some(&b':') || matches!(lines.get(start)?, b'{' | b'[') {
                return None;
            }
            let (ts, _) = field_at(lines, start)?;
            self.time(ts)
        };
        memmem::find_iter(lines, KEY).any(|key| time_after(key).is_some_and(|time| time >= since))
            || memmem::find(lines, ESCAPED_LETTER).is_some()
    }

    #[inline(always)]
    fn time(&self, ts: Field) -> Option<f64> {
        match &self.times {
            Times::Unread => None,
            Times::Stored => stored_time(ts),
            Times::AsJavaScript(zone) => Some(Iso::parse(&ts.string()?)?.as_javascript_reads_it(zone)),
        }
    }

    #[inline(always)]
    fn label(&self, labels: &mut Labels, fields: &Fields) {
        labels.push(self.time(fields[TS]).unwrap_or(f64::NAN));
        for &column in &self.columns {
            let text = match column {
                Column::Run => run_id(fields),
                Column::WrittenDay => fields[TS].string().map(|ts| text::first_units(ts, 10)),
                _ => fields[column as usize].name(),
            };
            if let Some(text) = text {
                let name = labels.names.add(&text);
                labels.set(column, name);
            }
        }
    }

    #[inline]
    fn add_checked(
        &self,
        block: &mut Rows,
        span: Range<usize>,
        fields: &Fields,
        pricing: &Pricing,
        hashes: &mut NameHashes,
    ) {
        let offset = span.start;
        let mut report = |reason| block.faults.push((offset, reason));
        self.label(&mut block.labels, fields);
        let time = block.labels.times[block.rows.len()];
        if time.is_nan() && !fields[TS].is_nullish() {
            report(Reason::NotATime);
        }

        let mut row = literal_row(span, fields);
        let has_sound_counts = check_counts(&mut row, fields, &mut report);
        let has_sound_cost = check_cost(fields, &mut report);
        // An estimate is no better than the counts that it was made from. A bill stands without them.
        if !has_sound_cost || (!has_sound_counts && row.source == Source::Estimated) {
            row.amount = f64::NAN;
        }
        let is_open = row.amount.is_nan() && has_sound_cost && has_sound_counts;
        if fields[TOKENS].is_nullish() && !fields[USAGE].is_nullish() {
            if read_usage(&mut row, fields, time, is_open.then_some(pricing)).is_none() {
                report(Reason::UnknownUsage);
            }
        } else if is_open && !fields[BEYOND_COUNTS].is_truthy() {
            row.basis = Basis::Counts;
        }

        if let Some(key) = fields[KEY].text().filter(|key| !key.is_empty()) {
            let index = block.rows.len();
            let run = hashes.of(&block.labels, Column::Run, index).map_or(RunKey::NONE, RunKey);
            let model = hashes.of(&block.labels, Column::Model, index).unwrap_or(0);
            // What the row states, which no caller's prices can change.
            let stated = fields[AMOUNT].finite();
            block.keyed.push(Keyed::new(index, &key, run, model, Tokens::rounded(row.counts), stated));
        }
        block.rows.push(row);
    }
}

/// The hash of each name of a block, by its index. That of a run's id is its [`RunKey`].
#[derive(Default)]
struct NameHashes(Vec<Option<u64>>);

impl NameHashes {
    #[inline]
    fn of(&mut self, labels: &Labels, column: Column, row: usize) -> Option<u64> {
        let name = labels.name(column, row);
        let text = labels.names.get(name)?;
        self.0.resize(labels.names.table_length(), None);
        Some(*self.0[name.index()].get_or_insert_with(|| RunKey::of(text).0))
    }
}

#[inline(always)]
fn literal_row(span: Range<usize>, fields: &Fields) -> Row {
    Row {
        amount: fields[AMOUNT].finite().unwrap_or(f64::NAN),
        counts: std::array::from_fn(|index| fields[COUNTS.start + index].finite().unwrap_or(0.0)),
        span: span.start as u32..span.end as u32,
        source: Source::of(fields[SOURCE]),
        basis: Basis::Settled,
        is_partial: fields[SUBTREE_UNKNOWN].is_truthy(),
    }
}

#[inline(always)]
fn run_id<'a>(fields: &Fields<'a>) -> Option<Cow<'a, [u8]>> {
    match fields[RUN_PATH] {
        Field::Nested(_) => fields[RUN_ID].name().or_else(|| path_ids(fields).pop()),
        _ => fields[RUN_ID].name(),
    }
}

fn path_ids<'a>(fields: &Fields<'a>) -> Vec<Cow<'a, [u8]>> {
    let Field::Nested(path) = fields[RUN_PATH] else { return Vec::new() };
    let items = Raw::parse(path).and_then(Raw::items).unwrap_or_default();
    items.into_iter().filter_map(|id| id.field().name()).collect()
}

/// Links each run of a row's path to the next, and the last to the row's own run, unless that run's last row did so.
fn add_links<'a>(links: &mut Vec<Link>, linked_paths: &mut Map<RunKey, &'a [u8]>, fields: &Fields<'a>, run: RunKey) {
    let Field::Nested(path) = fields[RUN_PATH] else { return };
    if linked_paths.insert(run, path) == Some(path) {
        return;
    }
    let mut chain: Vec<RunKey> = path_ids(fields).iter().map(|id| RunKey::of(id)).collect();
    chain.push(run);
    chain.dedup();
    links.extend(chain.windows(2).map(|pair| Link { parent: pair[0], child: pair[1] }));
}
