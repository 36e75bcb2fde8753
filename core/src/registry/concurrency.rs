//! The limit on how many runs of one kind are alive at once.

use super::{Liveness, Row};
use crate::{Error, ErrorCode, Result};

/// Checks that `candidate` may begin beside `rows`, if at most `limit` runs of its kind may be alive.
///
/// A run is alive while it is running and its owner is not known to be dead. The candidate's own row is not counted,
/// so `rows` may already hold it. The answer holds only if the candidate is stored in the same transaction.
///
/// # Errors
///
/// [`ErrorCode::Busy`] if `limit` other runs of the kind are alive.
pub fn check_concurrency<'a>(
    candidate: &Row,
    limit: usize,
    rows: impl IntoIterator<Item = &'a Row>,
    mut liveness: impl FnMut(&Row) -> Liveness,
) -> Result<()> {
    let rivals =
        rows.into_iter().filter(|row| row.is_running() && row.kind == candidate.kind && row.id != candidate.id);
    let alive = rivals.filter(|row| liveness(row) != Liveness::Dead).take(limit).count();
    if alive < limit {
        return Ok(());
    }
    let kind = candidate.kind.to_str();
    Err(Error::new(ErrorCode::Busy, format!("cannot begin another {kind} run: at most {limit} may be alive at once")))
}
