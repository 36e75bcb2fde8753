//! Single calls as a table.

use runcore_host::spend::Call;

use crate::calendar::Calendar;
use crate::table::{Cell, Column, Table, Value};

pub fn table(calendar: &Calendar) -> Table<'_, Call> {
    let mut table = Table::<Call>::new(calendar);
    table.add(Column::time("time").expendable(5), |call| Cell::time(call.ts));
    table.add(Column::fixed("run").in_csv_as("run_id").unless_empty().expendable(4), |call| {
        call.run_id.as_ref().map_or(Cell::EMPTY, Cell::id)
    });
    table.add(Column::text("role", 12).unless_empty().expendable(3), |call| Cell::optional_text(call.role.as_ref()));
    table.add(Column::text("stage", 12).unless_empty().expendable(1), |call| Cell::optional_text(call.stage.as_ref()));
    table.add(Column::text("model", 24), |call| Cell::optional_text(call.model.as_ref()));
    table.add(Column::csv_only("key"), |call| Cell::optional_text(call.key.as_ref()));
    table.add(Column::number("tokens").expendable(2), |call| Value::Tokens(call.tokens.total()).into());
    table.add(Column::cost(), |call| Cell::cost(call.amount));
    super::add_token_columns(&mut table, |call| &call.tokens);
    table
}
