//! What new lines of a ledger can add to a total.

use super::{Column, Money, Pricing, Reader};
use crate::json::Chunk;
use crate::scan::BlockReader;

/// The most that each row can add to a total, unless it is unpriced. It adds less if it shares its key with another.
/// With these, a budget needs an exact total only when it may have run out.
pub fn charges(lines: Chunk, pricing: &Pricing) -> Vec<Option<Money>> {
    let block = Reader::checked([], pricing).read(lines);
    let charge = |index| {
        let mut item = block.item(index, false);
        item.price(block.labels.text(Column::Model, index).and_then(|model| pricing.rates(model)));
        (item.totals.unpriced_calls == 0).then_some(item.totals.amount)
    };
    (0..block.rows.len()).map(charge).collect()
}
