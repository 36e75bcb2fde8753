//! The lists in a run's account.

use runcore_host::history::RunResult;
use runcore_host::recorder::{MergeAttempt, RunSummary, Stage};

use crate::calendar::Calendar;
use crate::output;
use crate::table::{Cell, Column, Table, Value};

pub fn stages(calendar: &Calendar) -> Table<'_, Stage> {
    let mut table = Table::<Stage>::new(calendar);
    table.add(Column::text("stage", 20), |stage| Cell::text(&stage.name));
    table.add(Column::time("started").expendable(2), |stage| Cell::time(Some(stage.started_at)));
    table.add(Column::took(), |stage| Value::Span(stage.duration_ms).into());
    table.add(Column::number("calls").expendable(3), |stage| Cell::count(stage.spend.calls));
    table.add(Column::number("tokens").expendable(1), |stage| Value::Tokens(stage.spend.tokens.total()).into());
    table.add(Column::cost(), |stage| Cell::cost(stage.spend.known_amount()));
    table.add(Column::unpriced().unless_empty(), |stage| Cell::unpriced(stage.spend.unpriced_calls));
    table
}

pub fn children(calendar: &Calendar) -> Table<'_, RunSummary> {
    let mut table = Table::<RunSummary>::new(calendar);
    table.add(Column::fixed("child"), |child| Cell::id(&child.run_id));
    table.add(Column::text("role", 12), |child| Cell::text(&child.role));
    table.add(Column::fixed("run").unless_empty().expendable(2), |child| Cell::run_number(child.run));
    table.add(Column::text("result", 18), |child| match &child.result {
        Some(result) => Cell::result(Some(result)),
        None => Cell::text(child.state).styled(output::state_style(child.state)),
    });
    table.add(Column::took().expendable(1), |child| Value::Span(child.duration_ms).into());
    table.add(Column::cost(), |child| Cell::cost(child.cost_usd));
    table.add(Column::unpriced().unless_empty(), |child| Cell::unpriced(child.unpriced_calls));
    table.add(Column::text("detail", 20).unless_empty().expendable(3), |child| {
        Cell::detail(child.error.as_ref(), child.summary.as_ref())
    });
    table
}

pub fn merge_attempts(calendar: &Calendar) -> Table<'_, MergeAttempt> {
    let mut table = Table::<MergeAttempt>::new(calendar);
    table.add(Column::text("merge of", 12), |attempt| attempt.commit.as_ref().map_or(Cell::EMPTY, Cell::commit));
    table.add(Column::time("queued").expendable(2), |attempt| Cell::time(attempt.queued_at));
    table.add(Column::time("judged").expendable(1), |attempt| Cell::time(attempt.judged_at));
    table.add(Column::text("result", 18), |attempt| {
        let result = attempt.result.as_ref().map(|verdict| RunResult::from(verdict.to_string().as_str()));
        Cell::result(Some(&result.unwrap_or(RunResult::Queued)))
    });
    table.add(Column::text("reason", 20).unless_empty().expendable(3), |attempt| {
        // A failure that is not final has its reason as its result.
        let result = attempt.result.as_ref().map(ToString::to_string);
        attempt.reason.as_ref().filter(|reason| Some(reason.to_string()) != result).map_or(Cell::EMPTY, Cell::error)
    });
    table
}
