//! How merges stand. This comes from the same claims as the rows' verdicts, so the two cannot disagree.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::fields::is_role;
use super::reach::Depth;
use super::{Found, JoinPolicy, Keep, Plan, Search, Verdict};
use crate::Text;
use crate::hash::{Digest, OrderedSet};

/// A change on its way to being merged.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Merge {
    /// The run that made it.
    pub run_id: Text,
    /// That run's role.
    pub role: Text,
    /// The commit of the latest attempt.
    pub commit: Text,
    /// How often it has been queued.
    pub attempts: u64,
    /// The latest verdict, if there has been one.
    pub last_result: Option<Verdict>,
}

crate::prints_as_serialized!(Merge);

impl Merge {
    /// Whether it has merged or been rejected. Until then it is pending.
    pub fn is_final(&self) -> bool {
        self.last_result.as_ref().is_some_and(Verdict::is_final)
    }
}

/// A merge, with what else it takes to log news of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeState {
    /// The merge.
    pub merge: Merge,
    /// Whether its latest attempt has a verdict.
    pub is_judged: bool,
}

impl Search {
    /// A search for the last end of one run, which gives its row and [`Found::merge`].
    pub fn for_run(run_id: &Text) -> Self {
        let all = Plan::new(JoinPolicy::GENERAL, Keep::Everything);
        Self::new(Plan { run_id: Some(Digest::of(run_id)), last: Some(1), ..all })
    }

    /// A search for [`Found::rows_of`].
    pub fn for_all_runs() -> Self {
        Self::new(Plan::new(JoinPolicy::GENERAL, Keep::Everything))
    }

    /// A search for [`Found::pending_merges`].
    pub fn for_merges() -> Self {
        Self::new(Plan::new(JoinPolicy::GENERAL, Keep::Identity))
    }
}

impl Found {
    /// The merge of the run that was searched for, if it queued one.
    pub fn merge(&self) -> Option<MergeState> {
        self.merge_of(*self.listed.first()?).map(|(state, _)| state)
    }

    /// The merges that have no final verdict, the one with the oldest news first.
    pub fn pending_merges(&self) -> Vec<Merge> {
        let mut pending = self.pending_with_depths();
        pending.sort_by_key(|&(_, latest_news)| Reverse(latest_news));
        pending.into_iter().map(|(merge, _)| merge).collect()
    }

    /// The same in no order, each with the depth of its latest pin or outcome.
    pub(super) fn pending_with_depths(&self) -> Vec<(Merge, Depth)> {
        let mut ids = OrderedSet::default();
        // Of a run that ended twice, the last end stands.
        let is_last_end = |&run: &u32| {
            let id = self.runs.texts.get(self.runs.details[run as usize].id);
            id.string().is_some_and(|id| ids.insert(Digest::of(&id)))
        };
        let is_pending = |&run: &u32| {
            let merge = self.runs.details[run as usize].merge;
            let verdict = merge.and_then(|merge| self.runs.names.get(merge.last_verdict));
            !verdict.is_some_and(|verdict| Verdict::from(verdict.clone()).is_final())
        };
        let runs = self.listed.iter().copied().filter(is_last_end).filter(is_pending);
        runs.filter_map(|run| self.merge_of(run)).map(|(state, depth)| (state.merge, depth)).collect()
    }

    fn merge_of(&self, run: u32) -> Option<(MergeState, Depth)> {
        let runs = &self.runs;
        let details = runs.details.get(run as usize)?;
        let facts = details.merge?;
        let text = |text| Text::from_wtf8(&runs.texts.get(text).string().unwrap_or_default());
        let merge = Merge {
            run_id: text(details.id),
            role: runs.names.get(runs.all[run as usize].source).filter(|source| is_role(source))?.clone(),
            commit: text(facts.commit),
            attempts: facts.attempts.into(),
            last_result: runs.names.get(facts.last_verdict).cloned().map(Verdict::from),
        };
        Some((MergeState { merge, is_judged: facts.is_judged }, facts.latest_news))
    }
}
