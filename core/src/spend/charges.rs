//! What new lines of a ledger can add to a total.

use super::{Column, Money, Pricing, Reader};
use crate::Text;
use crate::json::Chunk;
use crate::scan::BlockReader;

/// The most that one row can add to a total. It adds less if it shares its key with another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Charge {
    /// The run that it belongs to.
    pub run: Option<Text>,
    /// Its time, in epoch milliseconds.
    pub ts: Option<f64>,
    /// Its amount, unless it is unpriced.
    pub amount: Option<Money>,
}

/// The charge of each row. With these, a budget needs an exact total only when it may have run out.
pub fn charges(lines: Chunk, pricing: &Pricing) -> Vec<Charge> {
    let block = Reader::checked([], pricing).read(lines);
    let charge = |index| {
        let mut item = block.item(index, false);
        item.price(block.labels.text(Column::Model, index).and_then(|model| pricing.rates(model)));
        Charge {
            run: block.labels.text(Column::Run, index).cloned(),
            ts: Some(block.labels.times[index]).filter(|time| !time.is_nan()),
            amount: (item.totals.unpriced_calls == 0).then_some(item.totals.amount),
        }
    };
    (0..block.rows.len()).map(charge).collect()
}
