//! Subtotals. A cell is the rows that agree in their text fields, in whether they were wasted and in what a price could
//! do to them. Each cell has totals for every quarter of an hour and every span in which it has rows.

use serde::{Deserialize, Serialize};

use super::layout::{Key, Kind};
use crate::Result;
use crate::hash::Map;
use crate::index::{Changes, Entries, decode, encode};
use crate::names::Name;
use crate::spend::rows::Basis;
use crate::spend::sums::Totals;
use crate::spend::tally::Item;
use crate::spend::{Column, Money, Rows};

/// The columns that have few values. Those that change least come first, since keys share their prefixes.
pub(super) const COLUMNS: [Column; 7] =
    [Column::Host, Column::Project, Column::Op, Column::Tag, Column::Role, Column::Model, Column::Stage];

/// Every zone's days now start on a quarter of an hour.
pub(super) const QUARTER_MS: f64 = 900_000.0;
/// A span is about eleven days.
pub(super) const QUARTERS_IN_A_SPAN: u64 = 1024;

/// Quarters are numbered so that every valid time has one, well above this quarter of the rows with no time.
pub(super) const NO_TIME: u64 = 0;
const QUARTER_OF_1970: i64 = 1 << 39;
/// Further from 1970 than any valid time, in milliseconds.
pub(super) const BEYOND_ALL_TIMES: f64 = 1e16;

pub(super) fn quarter_of(time: f64) -> u64 {
    if time.is_nan() {
        return NO_TIME;
    }
    let ms = time.clamp(-BEYOND_ALL_TIMES, BEYOND_ALL_TIMES).floor() as i64;
    (QUARTER_OF_1970 + ms.div_euclid(QUARTER_MS as i64)) as u64
}

pub(super) fn start_of(quarter: u64) -> f64 {
    if quarter == NO_TIME { f64::NAN } else { (quarter as i64 - QUARTER_OF_1970) as f64 * QUARTER_MS }
}

/// What a price could do to the rows of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Openness {
    Settled,
    /// A bit for each count that is not 0. A price that covers one such row covers them all, and their sum.
    Counts(u8),
    Usage,
}

/// A cell as it stands in a key. A missing field is empty.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Cell<'a> {
    #[serde(borrow)]
    pub texts: [&'a [u8]; COLUMNS.len()],
    openness: Openness,
    is_wasted: bool,
}

impl Cell<'_> {
    pub fn item(&self, totals: Totals) -> Item {
        let basis = match self.openness {
            Openness::Settled => Basis::Settled,
            Openness::Counts(_) => Basis::Counts,
            Openness::Usage => Basis::Usage,
        };
        Item { totals, basis, is_wasted: self.is_wasted }
    }

    /// The same with no text fields, but for the model where a price may need it.
    fn bare(mut self) -> Self {
        for (text, column) in self.texts.iter_mut().zip(COLUMNS) {
            if column != Column::Model || !matches!(self.openness, Openness::Counts(_)) {
                *text = b"";
            }
        }
        self
    }
}

pub(super) fn decode_totals(bytes: &[u8]) -> Result<Totals> {
    let (picos, counts, calls, unpriced_calls): (i128, [u64; 5], u64, u64) = decode(bytes)?;
    Ok(Totals { amount: Money::from_picos(picos), tokens: counts.into(), calls, unpriced_calls })
}

fn encode_totals(totals: &Totals) -> Vec<u8> {
    encode(&(totals.amount.picos(), totals.tokens.counts(), totals.calls, totals.unpriced_calls))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Add,
    Subtract,
}

/// A quarter and a cell, by the names of one block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CellInBlock {
    quarter: u64,
    names: [Name; COLUMNS.len()],
    openness: Openness,
    is_wasted: bool,
}

/// What a batch adds to subtotals or takes from them.
#[derive(Default)]
pub(super) struct Differences(Map<Key, Totals>);

impl Differences {
    /// Takes some rows of a block, each with whether it is wasted.
    pub fn take(&mut self, sign: Sign, block: &Rows, rows: impl Iterator<Item = (usize, bool)>) {
        let labels = &block.labels;
        let mut cells = Map::<CellInBlock, Totals>::default();
        for (row, is_wasted) in rows {
            let Item { totals, basis, .. } = block.item(row, is_wasted);
            let used = || totals.tokens.counts().into_iter().fold(0, |bits, count| bits << 1 | u8::from(count > 0));
            let openness = match basis {
                Basis::Settled => Openness::Settled,
                Basis::Counts => Openness::Counts(used()),
                Basis::Usage => Openness::Usage,
            };
            let names = COLUMNS.map(|column| labels.name(column, row));
            let cell = CellInBlock { quarter: quarter_of(labels.times[row]), names, openness, is_wasted };
            cells.entry(cell).or_default().add(&totals);
        }
        for (CellInBlock { quarter, names, openness, is_wasted }, totals) in cells {
            let totals = if sign == Sign::Add { totals } else { totals.negated() };
            let texts = names.map(|name| labels.names.get(name).map_or(&[][..], |text| text));
            let cell = Cell { texts, openness, is_wasted };
            let in_key = encode(&cell);
            for key in [
                Key::new(Kind::Subtotal).period(quarter).bytes(&in_key),
                Key::new(Kind::SpanSubtotal).period(quarter / QUARTERS_IN_A_SPAN).bytes(&in_key),
                Key::new(Kind::BareSubtotal).period(quarter).bytes(&encode(&cell.bare())),
            ] {
                self.0.entry(key).or_default().add(&totals);
            }
        }
    }

    pub fn apply(self, known: &dyn Entries, changes: &mut Changes) -> Result<()> {
        for (key, mut totals) in self.0 {
            let old = known.get(&key)?;
            if let Some(old) = &old {
                totals.add(&decode_totals(old)?);
            }
            if totals.calls > 0 {
                changes.put(&key, &encode_totals(&totals));
            } else if old.is_some() {
                changes.delete(&key);
            }
        }
        Ok(())
    }
}
