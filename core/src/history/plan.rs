//! What a search looks for, and by which rules.

use memchr::memmem::Finder;

use super::fields::is_role;
use super::reach::{Horizon, Reach};
use super::{Class, RowView};
use crate::event::Policy;
use crate::hash::Digest;
use crate::json::{Field, push_number};
use crate::time::{Window, Zone};
use crate::{Text, text};

/// The rules of the join that differ between the programs whose logs runcore reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JoinPolicy {
    pub events: Policy,
    pub reach: Reach,
    /// Whether the search for any run's start may give up a little before its source's previous end. If not, only
    /// that of a skipped run with no id may, since those never log a start. Any other may have begun long ago.
    pub starts_are_optional: bool,
    /// Whether all before `since` is forgotten: those runs claim no pin, and those starts give no duration.
    pub clips_to_window: bool,
}

impl JoinPolicy {
    pub const GENERAL: Self =
        Self { events: Policy::GENERAL, reach: Reach::Bytes, starts_are_optional: false, clips_to_window: false };
}

/// How much of each run a search keeps. Each level has all that the one before it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Keep {
    /// What sums need.
    Figures,
    /// Its number, id, commit and merge.
    Identity,
    /// Its summary and error.
    Everything,
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub policy: JoinPolicy,
    pub keep: Keep,
    pub roles: Option<Vec<Text>>,
    pub window: Window,
    pub last: Option<usize>,
    pub zone: Zone,
    pub run_id: Option<Digest>,
    pub filter: Filter,
    pub horizon: Horizon,
}

impl Plan {
    /// For every run.
    pub fn new(policy: JoinPolicy, keep: Keep) -> Self {
        Self {
            policy,
            keep,
            roles: None,
            window: Window::default(),
            last: None,
            zone: Zone::UTC,
            run_id: None,
            filter: Filter::default(),
            horizon: Horizon::UNKNOWN,
        }
    }

    /// Whether runs from a source are asked for, given its name.
    pub fn wants_source(&self, source: Option<&[u8]>) -> bool {
        let Some(roles) = &self.roles else { return true };
        source.is_some_and(|source| is_role(source) && roles.iter().any(|role| **role == *source))
    }

    /// Whether it asks for only some roles, classes or models.
    pub(super) fn filters_kinds(&self) -> bool {
        self.roles.is_some() || self.filter.classes.is_some() || self.filter.models.is_some()
    }

    /// Whether an event at this time has a say, although it may be outside the window.
    pub(super) fn remembers(&self, ts: f64) -> bool {
        !self.policy.clips_to_window || self.window.since.is_none_or(|since| ts >= since)
    }
}

/// The filters that can be applied only once a run has its start and verdict.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub grep: Option<Pattern>,
    pub classes: Option<Vec<Class>>,
    pub models: Option<Vec<Text>>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.grep.is_none() && self.classes.is_none() && self.models.is_none()
    }

    pub fn accepts_kind(&self, class: Class, model: Option<&Text>) -> bool {
        self.classes.as_ref().is_none_or(|classes| classes.contains(&class))
            && self.models.as_ref().is_none_or(|models| model.is_some_and(|model| models.contains(model)))
    }

    pub fn accepts(&self, row: &RowView) -> bool {
        self.accepts_kind(row.class(), row.model) && self.grep.as_ref().is_none_or(|grep| grep.is_in_fields(row))
    }
}

/// Text to look for, whatever its case.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Pattern(Finder<'static>);

impl Pattern {
    pub fn new(text: &[u8]) -> Self {
        Self(Finder::new(&text::lowercase(text)).into_owned())
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        self.0.find(&text::lowercase(text)).is_some()
    }

    fn is_in_fields(&self, row: &RowView) -> bool {
        let mut name = row.role.map(|role| role.to_vec()).unwrap_or_default();
        if let Some(number) = row.run {
            name.push(b'#');
            push_number(&mut name, number);
        }
        let result = row.result.map_or(&[][..], |result| result);
        let result_in_words: Vec<u8> = result.iter().map(|&byte| if byte == b'_' { b' ' } else { byte }).collect();
        let model = row.model.map_or(&[][..], |model| model);
        let mut texts = [row.summary, row.error, row.commit, row.run_id].into_iter().filter_map(Field::string);
        [&name, result, &result_in_words, model].into_iter().any(|field| self.is_in(field))
            || texts.any(|field| self.is_in(&field))
    }
}
