//! The runs that a search keeps, in little memory: there may be millions.

use std::num::NonZeroU64;

use super::evidence::role_of;
use super::texts::{TextRef, Texts};
use super::{Class, Plan, RunView};
use crate::names::{Name, Names};
use crate::verdict::{Stamp, Stamps};

/// How many bytes lie between a line's start and the end of the log.
pub(super) type Depth = u64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Found {
        ts: f64,
        depth: Depth,
        model: Name,
    },
    Sought {
        /// The time and depth of its source's previous end.
        previous: Option<(f64, NonZeroU64)>,
        /// Whether the search may end a little before that.
        may_be_absent: bool,
    },
}

/// What every query needs of a run. A number that is not known is NaN.
#[derive(Debug)]
pub(super) struct Run {
    pub ts: Stamp,
    pub tokens: f64,
    pub cost_usd: f64,
    pub source: Name,
    /// For a queued run, its verdict as far as that is known.
    pub result: Name,
    pub start: Start,
}

/// What only a row needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Details {
    pub number: f64,
    pub id: Option<TextRef>,
    pub summary: Option<TextRef>,
    pub error: Option<TextRef>,
    pub commit: Option<TextRef>,
}

/// Runs, newest first.
#[derive(Debug, Default)]
pub(super) struct Runs {
    pub all: Vec<Run>,
    /// One for each run, or none at all.
    pub details: Vec<Details>,
    pub names: Names,
    /// For each name, its class if it is a result.
    pub classes: Vec<Class>,
    pub texts: Texts,
    pub stamps: Stamps,
}

fn known(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}

impl Run {
    #[inline]
    pub fn model(&self) -> Name {
        if let Start::Found { model, .. } = self.start { model } else { Name::NONE }
    }

    #[inline]
    pub fn duration_ms(&self, plan: &Plan) -> Option<f64> {
        let Start::Found { ts: started, .. } = self.start else { return None };
        known(self.ts.ms()).filter(|_| plan.shows_duration(started)).map(|ended| (ended - started).max(0.0))
    }
}

impl Runs {
    #[inline(always)]
    pub fn view(&self, index: u32, plan: &Plan) -> RunView<'_> {
        const NONE: Details = Details { number: f64::NAN, id: None, summary: None, error: None, commit: None };
        let (run, details) = (&self.all[index as usize], self.details.get(index as usize).unwrap_or(&NONE));
        RunView {
            ts: self.stamps.as_written(run.ts),
            role: role_of(self.names.get(run.source)).filter(|role| !role.is_empty()),
            run: known(details.number),
            run_id: self.texts.get(details.id),
            model: self.names.get(run.model()),
            result: self.names.get(run.result),
            class: self.classes[run.result.index()],
            duration_ms: run.duration_ms(plan),
            tokens: known(run.tokens),
            cost_usd: known(run.cost_usd),
            summary: self.texts.get(details.summary),
            error: self.texts.get(details.error),
            commit: self.texts.get(details.commit),
        }
    }
}
