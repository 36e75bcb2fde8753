//! Reading the rows of one block of a ledger.

use std::borrow::Cow;
use std::ops::Range;

use super::keys::Keyed;
use super::prices::Circumstances;
use super::runs::{Link, RunKey};
use super::tokens::MAX_COUNT;
use super::usage::Usage;
use super::{Column, Labels, Money, Pricing, Tokens};
use crate::hash::{Digest, DigestMap};
use crate::json::{Chunk, Faults, Field, Framing, Raw, Reason, Scanner};
use crate::names::trim;
use crate::scan::BlockReader;
use crate::text;
use crate::time::{Iso, Zone, stored_time};

/// The field of each [`Column`] in its order, and then the others.
const FIELDS: [&str; 31] = [
    "model",
    "project",
    "op",
    "tag",
    "role",
    "stage",
    "host",
    "waveId",
    "councilRunId",
    "councilName",
    "status",
    "runId",
    "ts",
    "tokens",
    "tokens.input",
    "tokens.output",
    "tokens.reasoning",
    "tokens.cacheRead",
    "tokens.cacheWrite",
    "cost",
    "cost.amount",
    "cost.source",
    "subtreeUnknown",
    "cost.currency",
    "cost.beyondCounts",
    "currency",
    "key",
    "runPath",
    "usage",
    "provider",
    "serviceTier",
];
const MODEL: usize = Column::Model as usize;
const RUN_ID: usize = Column::Run as usize;
const TS: usize = 12;
const TOKENS: usize = 13;
const COUNTS: Range<usize> = 14..19;
const COST: usize = 19;
const AMOUNT: usize = 20;
const SOURCE: usize = 21;
const SUBTREE_UNKNOWN: usize = 22;
const CURRENCY: usize = 23;
const BEYOND_COUNTS: usize = 24;
const ROW_CURRENCY: usize = 25;
const KEY: usize = 26;
const RUN_PATH: usize = 27;
const USAGE: usize = 28;
const PROVIDER: usize = 29;
const SERVICE_TIER: usize = 30;

type Fields<'a> = [Field<'a>; FIELDS.len()];

/// How much is made of a row.
#[derive(Clone, Debug)]
pub(crate) enum Reading {
    /// Damage is salvaged, wrong values are reported, and keys and runs are noted. A `usage` that has no `tokens`
    /// beside it is read, and priced in this way.
    Checked(Pricing),
    /// Any finite number counts as it stands, and whatever else is on a line is passed over in silence.
    Literal,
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
    #[inline]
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
        block.rows.reserve((chunk.bytes.len() / 300).min(1024));
        let mut linked_paths = DigestMap::default();
        let mut scanner = Scanner::picking(FIELDS, |field| self.needs(field));
        match &self.reading {
            Reading::Literal => scanner.lines(chunk, Framing::Trimmed, |line| {
                if let Ok(fields) = line.fields {
                    block.rows.push(literal_row(line.span, fields));
                    self.label(&mut block.labels, fields);
                }
            }),
            Reading::Checked(pricing) => scanner.lines(chunk, Framing::Salvage, |line| match line.fields {
                Ok(fields) => {
                    self.add_checked(&mut block, line.span, fields, pricing);
                    if self.links {
                        add_links(&mut block.links, &mut linked_paths, fields);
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
        let pricing = match reading {
            Reading::Checked(pricing) => Some(pricing.digest()),
            Reading::Literal => None,
        };
        (!text).then(|| Digest::of(format!("spend {columns:?} {times:?} {pricing:?} {links}").as_bytes()))
    }

    fn weight(block: &Rows) -> usize {
        block.weight
    }
}

impl Reader {
    fn needs(&self, field: usize) -> bool {
        let is_checked = matches!(self.reading, Reading::Checked(_));
        let is_column = self.columns.iter().any(|&column| column as usize == field);
        match field {
            MODEL | RUN_ID => is_column || is_checked,
            TS => is_column || !matches!(self.times, Times::Unread),
            ..TS => is_column,
            TOKENS..=SUBTREE_UNKNOWN => true,
            _ => is_checked,
        }
    }

    #[inline]
    fn label(&self, labels: &mut Labels, fields: &Fields) {
        let time = match &self.times {
            Times::Unread => None,
            Times::Stored => stored_time(fields[TS]),
            Times::AsJavaScript(zone) => {
                fields[TS].string().and_then(|ts| Iso::parse(&ts)).map(|ts| ts.as_javascript_reads_it(zone))
            }
        };
        labels.push(time.unwrap_or(f64::NAN));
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
    fn add_checked(&self, block: &mut Rows, span: Range<usize>, fields: &Fields, pricing: &Pricing) {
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
            let run = run_id(fields).map_or(RunKey::NONE, |id| RunKey::of(&id));
            // What the row states, which no caller's prices can change.
            let stated = fields[AMOUNT].finite();
            let model = fields[MODEL].name().unwrap_or_default();
            block.keyed.push(Keyed::new(block.rows.len(), &key, run, &model, Tokens::rounded(row.counts), stated));
        }
        block.rows.push(row);
    }
}

#[inline]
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

#[inline]
fn run_id<'a>(fields: &Fields<'a>) -> Option<Cow<'a, [u8]>> {
    fields[RUN_ID].name().or_else(|| path_ids(fields).pop())
}

fn path_ids<'a>(fields: &Fields<'a>) -> Vec<Cow<'a, [u8]>> {
    let Field::Nested(path) = fields[RUN_PATH] else { return Vec::new() };
    let items = Raw::parse(path).and_then(Raw::items).unwrap_or_default();
    items.into_iter().filter_map(|id| id.field().name()).collect()
}

/// Links each run of a row's path to the next, and the last to the row's own run, once for each path in a block.
fn add_links(links: &mut Vec<Link>, linked_paths: &mut DigestMap<RunKey>, fields: &Fields) {
    let (Field::Nested(path), Some(run)) = (fields[RUN_PATH], run_id(fields)) else { return };
    let run = RunKey::of(&run);
    if linked_paths.insert(Digest::of(path), run) == Some(run) {
        return;
    }
    let mut chain: Vec<RunKey> = path_ids(fields).iter().map(|id| RunKey::of(id)).collect();
    chain.push(run);
    chain.dedup();
    links.extend(chain.windows(2).map(|pair| Link { parent: pair[0], child: pair[1] }));
}

/// Reports the counts that are wrong and makes them 0. Says whether all were right.
#[inline]
fn check_counts(row: &mut Row, fields: &Fields, report: &mut impl FnMut(Reason)) -> bool {
    let tokens = match fields[TOKENS] {
        Field::Missing | Field::Null => return true,
        Field::Nested(tokens @ [b'{', ..]) => tokens,
        _ => {
            report(Reason::FieldNotAnObject("tokens"));
            return false;
        }
    };
    let mut is_sound = true;
    let mut known_keys = 0;
    for (count, field) in row.counts.iter_mut().zip(COUNTS) {
        known_keys += usize::from(!fields[field].is_missing());
        if let Some(reason) = wrong_number(fields, field, MAX_COUNT) {
            report(reason);
            *count = 0.0;
            is_sound = false;
        }
    }
    // Each key has a colon, so nearly every object is seen to be in order without being taken apart.
    let colons = tokens.iter().filter(|&&byte| byte == b':').count();
    if colons != known_keys && unknown_count(tokens).is_some() {
        report(Reason::UnknownCount);
        is_sound = false;
    }
    is_sound
}

/// The first key in the text of a `tokens` that is none of the five.
pub(super) fn unknown_count(tokens: &[u8]) -> Option<crate::Text> {
    let members = Raw::parse(tokens)?.members()?;
    members.into_iter().map(|(key, _)| key).find(|key| !Tokens::KEYS.iter().any(|known| key == known))
}

/// Reports what is wrong with the cost, and says whether nothing is.
#[inline]
fn check_cost(fields: &Fields, report: &mut impl FnMut(Reason)) -> bool {
    let reason = match fields[COST] {
        _ if !is_dollars(fields[CURRENCY]) => Some(Reason::NotDollars(FIELDS[CURRENCY])),
        _ if !is_dollars(fields[ROW_CURRENCY]) => Some(Reason::NotDollars(FIELDS[ROW_CURRENCY])),
        Field::Missing | Field::Null | Field::Nested([b'{', ..]) => wrong_number(fields, AMOUNT, Money::MAX_DOLLARS),
        _ => Some(Reason::FieldNotAnObject("cost")),
    };
    reason.map(report).is_none()
}

/// Whether a currency is US dollars, as it is when none is named.
#[inline]
pub(super) fn is_dollars(currency: Field) -> bool {
    currency.is_nullish() || currency.string().is_some_and(|code| code.eq_ignore_ascii_case(b"USD"))
}

#[inline]
fn wrong_number(fields: &Fields, field: usize, most: f64) -> Option<Reason> {
    match fields[field] {
        Field::Missing | Field::Null => None,
        Field::Number(number) if (0.0..=most).contains(&number) => None,
        Field::Number(number) if number.is_finite() && number < 0.0 => Some(Reason::Negative(FIELDS[field])),
        Field::Number(number) if number.is_finite() => Some(Reason::TooLarge(FIELDS[field])),
        _ => Some(Reason::NotANumber(FIELDS[field])),
    }
}

/// Gives a row the counts of its `usage`, and an amount if there is a `pricing`. It is `None` for no known usage.
#[cold]
fn read_usage(row: &mut Row, fields: &Fields, time: f64, pricing: Option<&Pricing>) -> Option<()> {
    let Field::Nested(json) = fields[USAGE] else { return None };
    let [model, provider, tier] = [MODEL, PROVIDER, SERVICE_TIER].map(|field| lossy_name(fields[field]));
    let call =
        Circumstances { model: model.as_deref(), provider: provider.as_deref(), service_tier: tier.as_deref(), time };
    let usage = Usage::read(json, call).ok()?;
    row.counts = usage.tokens.counts().map(|count| count as f64);
    if let Some(pricing) = pricing {
        row.basis = Basis::Usage;
        if let Some((amount, source)) = pricing.cost(&usage, call) {
            row.amount = amount.dollars();
            row.source = source;
        }
    }
    Some(())
}

pub(super) fn lossy_name(field: Field) -> Option<String> {
    field.name().map(|name| text::lossy(&name).into_owned())
}
