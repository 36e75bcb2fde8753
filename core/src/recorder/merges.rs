//! The lines that log news of a run's merge. How a merge stands is worked out in [`crate::history`].

use serde::Deserialize;

use super::record::event_line;
use crate::history::{Merge, MergeState, Verdict};
use crate::json::Members;
use crate::verdict::RECOVERY_PREFIX;
use crate::{Error, ErrorCode, Result, Text};

/// Why an attempt to merge failed.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Failure {
    /// A word such as `merge_conflict`. Unless the failure is final, this is the run's result until the next attempt.
    #[serde(default)]
    pub reason: Text,
    /// Whether the change is given up, so that the run's result is `rejected`. It is `final` in JSON.
    #[serde(default, rename = "final")]
    pub is_final: bool,
}

/// Another attempt to merge.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Retry {
    /// The commit to try, if it is another by now.
    pub commit: Option<Text>,
}

/// News of a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeUpdate {
    /// It has merged.
    Done,
    /// The latest attempt has failed.
    Failed(Failure),
    /// It is queued again.
    Retried(Retry),
}

impl MergeUpdate {
    /// The lines that log it, and the merge after them, given how a run's merge stands. A final verdict stands: after
    /// it, there is nothing to log.
    ///
    /// A reader that knows no run ids tells a retry from the failure before it by time alone, so a retry is stamped
    /// `now + 1`. The caller lets that millisecond pass.
    ///
    /// # Errors
    ///
    /// The run has no merge, or a failure that is not final has no reason of its own.
    pub fn lines(&self, run_id: &Text, state: Option<MergeState>, now: f64) -> Result<(Vec<u8>, Merge)> {
        let Some(MergeState { mut merge, is_judged }) = state else {
            return Err(Error::new(ErrorCode::UnknownRun, format!("the log has no merge of run {run_id}")));
        };
        if merge.is_final() {
            return Ok((Vec::new(), merge));
        }
        let lines = match self {
            Self::Done => judge(&mut merge, Verdict::Changed, None, now)?,
            Self::Failed(Failure { reason, is_final: true }) => {
                judge(&mut merge, Verdict::Rejected, Some(reason).filter(|reason| !reason.is_empty()), now)?
            }
            Self::Failed(Failure { reason, .. }) if matches!(&**reason, b"" | b"changed" | b"queued" | b"rejected") => {
                return Err(Error::invalid(
                    "reason: a failure that is not final needs one other than changed, queued or rejected",
                ));
            }
            Self::Failed(Failure { reason, .. }) => judge(&mut merge, reason.clone().into(), None, now)?,
            Self::Retried(Retry { commit }) => {
                // A chain goes on only from a verdict, so an attempt that never had one is closed first.
                let mut lines = if is_judged { Vec::new() } else { judge(&mut merge, "aborted".into(), None, now)? };
                if let Some(commit) = commit.as_ref().filter(|commit| !commit.is_empty()) {
                    merge.commit = commit.clone();
                }
                merge.attempts += 1;
                let summary = Text::from_wtf8(&[RECOVERY_PREFIX.as_bytes(), &merge.role].concat());
                lines.extend(merge_line(&merge, "merge_queued", now + 1.0, |pin| {
                    pin.field("summary", &summary);
                })?);
                lines
            }
        };
        Ok((lines, merge))
    }
}

/// Gives the latest attempt its verdict, and makes the line that says so.
fn judge(merge: &mut Merge, verdict: Verdict, reason: Option<&Text>, now: f64) -> Result<Vec<u8>> {
    let kind = if verdict == Verdict::Changed { "merge_done" } else { "merge_failed" };
    let line = merge_line(merge, kind, now, |outcome| {
        outcome.field("result", &verdict).optional("reason", &reason);
    })?;
    merge.last_result = Some(verdict);
    Ok(line)
}

fn merge_line(merge: &Merge, kind: &str, ts: f64, fill: impl FnOnce(&mut Members)) -> Result<Vec<u8>> {
    event_line(ts, &merge.role, kind, &merge.run_id, |event| fill(event.field("commit", &merge.commit)))
}
