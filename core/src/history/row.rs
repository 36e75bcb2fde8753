//! One finished run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fields::count;
use super::result::Standing;
use super::{Class, RunResult};
use crate::Text;
use crate::json::{Field, Skipped};

/// One finished run. What the log does not say is `None`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Row {
    /// When it ended, in epoch milliseconds.
    pub ts: Option<f64>,
    /// Who ran it.
    pub role: Option<Text>,
    /// Its number among its role's runs.
    pub run: Option<u64>,
    /// Its id in the registry.
    pub run_id: Option<Text>,
    /// The model that its start names.
    pub model: Option<Text>,
    /// Its result. For a change, that is the merge's verdict, or `Queued` while there is none.
    pub result: Option<RunResult>,
    /// The class of its result.
    pub class: Class,
    /// The time from its start to its end, in milliseconds. See also [`Row::duration`].
    pub duration_ms: Option<f64>,
    /// The tokens it used.
    pub tokens: Option<u64>,
    /// What it cost, in dollars.
    pub cost_usd: Option<f64>,
    /// How many of its calls have no price, and so are missing from its cost.
    pub unpriced_calls: Option<u64>,
    /// What it says it did.
    pub summary: Option<Text>,
    /// What it says went wrong.
    pub error: Option<Text>,
    /// The commit that the verdict is about.
    pub commit: Option<Text>,
}

pub(super) fn duration(ms: Option<f64>) -> Option<Duration> {
    ms.map(|ms| Duration::from_micros((ms * 1000.0).round() as u64))
}

impl Row {
    /// The time from its start to its end.
    pub fn duration(&self) -> Option<Duration> {
        duration(self.duration_ms)
    }
}

/// The answer to a history query.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rows {
    /// The runs, last in the log first.
    pub rows: Vec<Row>,
    /// False if the log begins after `since`, so that earlier runs of the window may have been rotated out.
    pub covered: bool,
    /// What could not be used in the part of the log that was read.
    pub skipped: Skipped,
}

crate::prints_as_serialized!(Row, Rows);

/// A run whose text is still where it was read, and whose numbers are as they were written.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct RowView<'a> {
    /// NaN if it is not known.
    pub ts: f64,
    /// The JSON text of a `ts` that is no number. It is empty for one that is missing.
    pub odd_ts: Field<'a>,
    pub role: Option<&'a Text>,
    pub run: Option<f64>,
    pub run_id: Field<'a>,
    pub model: Option<&'a Text>,
    pub host: Option<&'a Text>,
    pub stage: Option<&'a Text>,
    pub result: Option<&'a Text>,
    pub duration_ms: Option<f64>,
    pub tokens: Option<f64>,
    pub peak_context_tokens: Option<f64>,
    pub cost_usd: Option<f64>,
    pub unpriced_calls: Option<f64>,
    pub summary: Field<'a>,
    pub error: Field<'a>,
    pub commit: Field<'a>,
}

impl RowView<'_> {
    pub(super) fn standing(&self) -> Standing {
        Standing::of(self.result.map(|result| &**result))
    }

    pub fn class(&self) -> Class {
        self.standing().class()
    }

    pub(super) fn to_row(self) -> Row {
        let owned = |field: Field| field.string().map(|text| Text::from_wtf8(&text));
        Row {
            ts: self.ts.is_finite().then_some(self.ts),
            role: self.role.cloned(),
            run: self.run.and_then(count),
            run_id: owned(self.run_id),
            model: self.model.cloned(),
            result: self.result.cloned().map(RunResult::from),
            class: self.class(),
            duration_ms: self.duration_ms,
            tokens: self.tokens.and_then(count),
            cost_usd: self.cost_usd,
            unpriced_calls: self.unpriced_calls.and_then(count),
            summary: owned(self.summary),
            error: owned(self.error),
            commit: owned(self.commit),
        }
    }
}
