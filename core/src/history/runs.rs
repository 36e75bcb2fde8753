//! The runs that a search keeps, in little memory: there may be millions.

use super::claims::MergeFacts;
use super::evidence::Usage;
use super::fields::is_role;
use super::reach::Depth;
use super::texts::{TextRef, Texts};
use super::{Plan, RowView};
use crate::names::{Name, Names};

/// Where a line is in the log, and its time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub ts: f64,
    pub depth: Depth,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Found(Spot),
    /// It may be anywhere in the rest of the log.
    Sought,
    /// It may be absent. The search will give up a little before the source's previous end, which is yet to come.
    Optional,
    /// The same, once that end has been read.
    OptionalUntil(Spot),
}

/// What every query needs of a run. A number that is not known is NaN.
#[derive(Debug)]
pub(super) struct Run {
    pub ts: f64,
    pub usage: Usage,
    pub source: Name,
    pub model: Name,
    pub host: Name,
    pub stage: Name,
    /// For a queued run, its verdict as far as that is known.
    pub result: Name,
    /// Whether it is asked for. Any other is kept only because it claims a pin.
    pub is_listed: bool,
    pub start: Start,
}

/// What sums do not need.
#[derive(Clone, Copy, Debug)]
pub(super) struct Details {
    pub depth: Depth,
    pub number: f64,
    pub id: Option<TextRef>,
    pub odd_ts: Option<TextRef>,
    pub summary: Option<TextRef>,
    pub error: Option<TextRef>,
    pub commit: Option<TextRef>,
    pub merge: Option<MergeFacts>,
}

impl Details {
    const NONE: Self = Self {
        depth: 0,
        number: f64::NAN,
        id: None,
        odd_ts: None,
        summary: None,
        error: None,
        commit: None,
        merge: None,
    };
}

/// Runs, newest first.
#[derive(Debug, Default)]
pub(super) struct Runs {
    pub all: Vec<Run>,
    /// One for each run, or none at all.
    pub details: Vec<Details>,
    pub names: Names,
    pub texts: Texts,
}

fn known(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}

impl Run {
    pub fn start_depth(&self) -> Option<Depth> {
        if let Start::Found(start) = self.start { Some(start.depth) } else { None }
    }

    #[inline]
    fn duration_ms(&self, plan: &Plan) -> Option<f64> {
        match self.start {
            Start::Found(start) if self.ts.is_finite() && plan.remembers(start.ts) => {
                Some((self.ts - start.ts).max(0.0))
            }
            _ => None,
        }
    }
}

impl Runs {
    #[inline(always)]
    pub fn view(&self, index: u32, plan: &Plan) -> RowView<'_> {
        let run = &self.all[index as usize];
        let details = self.details.get(index as usize).unwrap_or(&Details::NONE);
        RowView {
            ts: run.ts,
            odd_ts: self.texts.get(details.odd_ts),
            role: self.names.get(run.source).filter(|role| !role.is_empty() && is_role(role)),
            run: known(details.number),
            run_id: self.texts.get(details.id),
            model: self.names.get(run.model),
            host: self.names.get(run.host),
            stage: self.names.get(run.stage),
            result: self.names.get(run.result),
            duration_ms: run.duration_ms(plan),
            tokens: known(run.usage.tokens),
            peak_context_tokens: known(run.usage.peak_context_tokens),
            cost_usd: known(run.usage.cost_usd),
            unpriced_calls: known(run.usage.unpriced_calls),
            summary: self.texts.get(details.summary),
            error: self.texts.get(details.error),
            commit: self.texts.get(details.commit),
        }
    }
}
