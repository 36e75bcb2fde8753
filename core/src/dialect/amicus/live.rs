//! What a leg has cost so far.

use super::Arguments;
use crate::json::{Field, Members, Printer};
use crate::spend::Source;

/// The statuses of a run that has ended.
pub const TERMINAL: [&str; 8] =
    ["complete", "partial", "error", "crashed", "aborted", "timeout", "timed-out", "idle-timeout"];

/// The `cost` of a leg and, if it has a subtree, the `subtreeCost`, as JSON.
///
/// The facts are `model`, `input`, `output`, `costReported` and `subtree: {sessions, costReported}`. The answer is
/// `None` if they must also have the model's `price: {prompt, completion}`, which may be `null`.
pub fn leg_costs(facts: &Arguments) -> Option<Vec<u8>> {
    let count = |key| Some(facts.get(key)).filter(|count| count.is_truthy()).map_or(0.0, Field::js_number);
    let input = count("input");
    let output = count("output");
    let mut cost = reported(facts);
    if cost.is_none() && facts.get("model").is_truthy() && (input > 0.0 || output > 0.0) {
        if facts.get("price").is_missing() {
            return None;
        }
        let price = facts.within("price");
        let estimate = input * price.get("prompt").js_number() + output * price.get("completion").js_number();
        cost = (estimate >= 0.0).then_some((estimate, Source::Estimated));
    }

    let subtree = facts.within("subtree");
    let mut out = Printer::default();
    out.object(|costs| {
        write_cost(costs, "cost", cost);
        if positive(subtree.get("sessions")).is_some() {
            write_cost(costs, "subtreeCost", reported(&subtree));
        }
    });
    Some(out.finish())
}

fn positive(value: Field) -> Option<f64> {
    value.finite().filter(|&number| number > 0.0)
}

fn reported(progress: &Arguments) -> Option<(f64, Source)> {
    positive(progress.get("costReported")).map(|amount| (amount, Source::Reported))
}

fn write_cost(out: &mut Members, key: &str, known: Option<(f64, Source)>) {
    let (amount, source) = known.unzip();
    out.key(key.as_bytes()).object(|cost| {
        cost.field("amount", &amount).field("currency", "USD");
        cost.field("source", source.unwrap_or(Source::Unknown).as_str());
    });
}
